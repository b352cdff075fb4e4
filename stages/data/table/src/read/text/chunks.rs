//! A text file as chunks of whole lines in UTF-8, whatever its compression, encoding and line endings.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr_iter, memchr2, memchr2_iter};

pub const MAX_LINE_BYTES: usize = 4_000_000;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// A row may start with one of a spreadsheet's error values, and is then no comment.
const ERROR_VALUES: [&[u8]; 6] = [b"#N/A", b"#DIV/0!", b"#VALUE!", b"#NUM!", b"#REF!", b"#NAME?"];

pub struct Chunks {
    source: BufReader<Box<dyn Read + Send>>,
    /// A chunk ends with the first line that reaches this length.
    pub bytes: usize,
}

impl Chunks {
    pub fn open(path: &Path, bytes: usize) -> Result<Self> {
        let mut file = BufReader::new(fs_err::File::open(path)?);
        let stored: Box<dyn Read + Send> = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
            true => Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::with_capacity(1 << 16, file))),
            false => Box::new(file),
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stored);
        Ok(Self { source: BufReader::new(Box::new(text)), bytes })
    }

    pub fn skip_lines(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            if self.source.skip_until(b'\n')? == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Empty at the end of the file. A line that is past the limit is cut off some way beyond it.
    pub fn read(&mut self) -> Result<Vec<u8>> {
        let mut chunk = Vec::with_capacity(self.bytes + self.bytes / 4);
        self.source.by_ref().take(self.bytes as u64).read_to_end(&mut chunk)?;
        while !matches!(chunk.last(), Some(b'\n' | b'\r')) && chunk.len() < self.bytes + 2 * MAX_LINE_BYTES {
            let ahead = self.source.fill_buf()?;
            let length = memchr2(b'\n', b'\r', ahead).map_or(ahead.len(), |end| end + 1);
            if length == 0 {
                break;
            }
            chunk.extend_from_slice(&ahead[..length]);
            self.source.consume(length);
        }
        if chunk.ends_with(b"\r") && self.source.fill_buf()?.starts_with(b"\n") {
            self.source.consume(1);
        }
        Ok(chunk)
    }
}

impl Iterator for Chunks {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map(|chunk| (!chunk.is_empty()).then_some(chunk)).transpose()
    }
}

/// A chunk whose lines all end in LF, and in which `#` starts only comments.
pub fn plain(mut chunk: Vec<u8>) -> Vec<u8> {
    if !matches!(chunk.last(), Some(b'\n' | b'\r')) {
        chunk.push(b'\n');
    }
    if memchr2(b'\r', b'#', &chunk).is_none() {
        return chunk;
    }
    let (mut plain, mut copied) = (Vec::with_capacity(chunk.len()), 0);
    for at in memchr2_iter(b'\r', b'#', &chunk) {
        plain.extend_from_slice(&chunk[copied..at]);
        let starts_line = plain.last().is_none_or(|&last| last == b'\n');
        match &chunk[at..] {
            [b'\r', b'\n', ..] => {}
            [b'\r', ..] => plain.push(b'\n'),
            rest if starts_line && ERROR_VALUES.iter().any(|value| rest.starts_with(value)) => plain.extend(b" #"),
            _ => plain.push(b'#'),
        }
        copied = at + 1;
    }
    plain.extend_from_slice(&chunk[copied..]);
    plain
}

pub fn count_lines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}
