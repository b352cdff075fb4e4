//! A text file as chunks of whole lines in UTF-8, whatever its compression, encoding and line endings.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use cutflow_blocks::Stream;
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memchr2};

pub const MAX_LINE_BYTES: usize = 4_000_000;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// A header and two rows show what a table is like.
const LINES_IN_HEAD: usize = 3;

pub struct Chunks {
    source: BufReader<Box<dyn Read + Send>>,
    /// A chunk ends with the first line that reaches this length.
    pub bytes: usize,
}

impl Chunks {
    pub fn open(path: &Path, bytes: usize) -> Result<Self> {
        let mut file = BufReader::new(Stream::new(cutflow_blocks::open(path)?));
        let stored: Box<dyn Read + Send> = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
            true => Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::with_capacity(1 << 16, file))),
            false => Box::new(file),
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stored);
        Ok(Self { source: BufReader::new(Box::new(text)), bytes })
    }

    fn skip_lines(&mut self, skip: usize) -> Result<()> {
        for _ in 0..skip {
            if self.source.fill_buf()?.is_empty() {
                break;
            }
            self.finish_line(&mut Vec::new())?;
        }
        Ok(())
    }

    /// All the text after `skip` lines, however long its lines.
    pub fn rest_after(mut self, skip: usize) -> Result<Vec<u8>> {
        self.skip_lines(skip)?;
        let mut text = Vec::new();
        self.source.read_to_end(&mut text)?;
        Ok(text)
    }

    /// The first chunk after `skip` lines. It is longer than the others if it would hold little but comments.
    pub fn head(&mut self, skip: usize) -> Result<Vec<u8>> {
        self.skip_lines(skip)?;
        let mut head = Vec::new();
        let mut lines = 0;
        while lines < LINES_IN_HEAD && head.len() < MAX_LINE_BYTES {
            let chunk = self.read()?;
            if chunk.is_empty() {
                break;
            }
            let all_lines = chunk.split(|byte| matches!(byte, b'\n' | b'\r'));
            lines +=
                all_lines.filter(|line| line.first().is_some_and(|&first| first != b'#')).take(LINES_IN_HEAD).count();
            head.extend(chunk);
        }
        Ok(head)
    }

    /// Empty at the end of the file, and else it ends with a line end.
    fn read(&mut self) -> Result<Vec<u8>> {
        let mut chunk = Vec::with_capacity(self.bytes + self.bytes / 4);
        self.source.by_ref().take(self.bytes as u64).read_to_end(&mut chunk)?;
        if !chunk.is_empty() {
            self.finish_line(&mut chunk)?;
        }
        Ok(chunk)
    }

    /// A line that is past the limit is cut off some way beyond it.
    fn finish_line(&mut self, text: &mut Vec<u8>) -> Result<()> {
        let longest = text.len() + 2 * MAX_LINE_BYTES;
        while !matches!(text.last(), Some(b'\n' | b'\r')) {
            let ahead = self.source.fill_buf()?;
            if ahead.is_empty() || text.len() > longest {
                text.push(b'\n');
                break;
            }
            let length = memchr2(b'\n', b'\r', ahead).map_or(ahead.len(), |end| end + 1);
            text.extend_from_slice(&ahead[..length]);
            self.source.consume(length);
        }
        if text.ends_with(b"\r") && self.source.fill_buf()?.starts_with(b"\n") {
            text.push(b'\n');
            self.source.consume(1);
        }
        Ok(())
    }
}

impl Iterator for Chunks {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map(|chunk| (!chunk.is_empty()).then_some(chunk)).transpose()
    }
}

/// The positions of the line ends that are CR alone.
pub fn lone_returns(text: &[u8]) -> Vec<usize> {
    // This loop has no branch, and so is several times as quick on CRLF as looking at each CR.
    let pairs = text.iter().zip(text.get(1..).unwrap_or_default());
    let has_any = || pairs.fold(false, |any, (&byte, &next)| any | ((byte == b'\r') & (next != b'\n')));
    if memchr(b'\r', text).is_none() || !(text.ends_with(b"\r") || has_any()) {
        return Vec::new();
    }
    memchr_iter(b'\r', text).filter(|&position| text.get(position + 1) != Some(&b'\n')).collect()
}

/// The number of line ends, each of which is LF, CRLF or CR.
pub fn count_lines(text: &[u8]) -> u64 {
    (memchr_iter(b'\n', text).count() + lone_returns(text).len()) as u64
}
