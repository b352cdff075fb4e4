//! Gives a text one kind of line ending, and keeps a spreadsheet's error values from passing for comments.

use std::io::{BufRead, Cursor, Read, Result};

const CHUNK_BYTES: u64 = 1 << 16;
/// A row may start with one of these.
const ERROR_VALUES: [&[u8]; 6] = [b"#N/A", b"#DIV/0!", b"#VALUE!", b"#NUM!", b"#REF!", b"#NAME?"];

pub struct Lines<R> {
    source: R,
    chunk: Cursor<Vec<u8>>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source, chunk: Cursor::default() }
    }

    fn next_chunk(&mut self) -> Result<Vec<u8>> {
        let mut chunk = Vec::with_capacity(2 * CHUNK_BYTES as usize);
        self.source.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        self.source.by_ref().take(CHUNK_BYTES).read_until(b'\n', &mut chunk)?;
        if chunk.ends_with(b"\r") && self.source.fill_buf()?.starts_with(b"\n") {
            chunk.pop();
        }
        if !chunk.contains(&b'\r') && !chunk.contains(&b'#') {
            return Ok(chunk);
        }
        let mut plain = Vec::with_capacity(chunk.len());
        for (index, &byte) in chunk.iter().enumerate() {
            let starts_line = || plain.last().is_none_or(|&last| last == b'\n');
            match byte {
                b'\r' if chunk.get(index + 1) == Some(&b'\n') => {}
                b'\r' => plain.push(b'\n'),
                b'#' if starts_line() && ERROR_VALUES.iter().any(|value| chunk[index..].starts_with(value)) => {
                    plain.extend(b" #");
                }
                _ => plain.push(byte),
            }
        }
        Ok(plain)
    }
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.chunk.fill_buf()?.is_empty() {
            self.chunk = Cursor::new(self.next_chunk()?);
        }
        self.chunk.read(buffer)
    }
}
