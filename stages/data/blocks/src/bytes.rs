//! The one way in which readers get at a file: by ranges of its bytes.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use fs_err::os::unix::fs::FileExt;

/// A file, on this machine or elsewhere. Any number of threads may read from it at once.
pub trait ReadAt: Send + Sync {
    /// How many bytes it had when it was opened.
    fn length(&self) -> u64;

    /// Fills `buffer` with the bytes from `position` on.
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Says which ranges will soon be read, so that a file on a server can fetch them together. Others never ask.
    fn will_read(&self, _ranges: &dyn Fn() -> Vec<Range<u64>>) {}

    /// Starts to fetch the first of those, and does not wait for them.
    fn fetch_ahead(&self) {}

    /// Takes back what [`Self::will_read`] has said.
    fn forget_ranges(&self) {}

    /// Fills `buffer` with the ranges, end to end.
    fn read_ranges(&self, ranges: &[Range<u64>], mut buffer: &mut [u8]) -> io::Result<()> {
        for range in ranges {
            let (front, rest) = buffer.split_at_mut((range.end - range.start) as usize);
            self.read_at(range.start, front)?;
            buffer = rest;
        }
        Ok(())
    }
}

pub type SharedFile = Arc<dyn ReadAt>;

impl dyn ReadAt + '_ {
    /// Fails for a range that the file does not have, so that no memory is set aside for it.
    pub fn require(&self, range: &Range<u64>) -> Result<()> {
        let fits = range.start <= range.end && range.end <= self.length();
        ensure!(fits, "a record lies beyond the end of the file, which is cut short or damaged");
        Ok(())
    }

    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        self.require(&range)?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.read_at(range.start, &mut bytes)?;
        Ok(bytes)
    }
}

/// It is read and never mapped, because a mapped file that shrinks kills the process.
pub struct LocalFile {
    file: fs_err::File,
    length: u64,
}

impl LocalFile {
    pub fn open(path: &Path) -> io::Result<SharedFile> {
        let file = fs_err::File::open(path)?;
        let length = file.metadata()?.len();
        Ok(Arc::new(Self { file, length }))
    }
}

impl ReadAt for LocalFile {
    fn length(&self) -> u64 {
        self.length
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, position)
    }
}

impl ReadAt for Vec<u8> {
    fn length(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut rest = self.get(position as usize..).unwrap_or_default();
        rest.read_exact(buffer)
    }
}

/// A file from its start to its end, for libraries that want a stream.
pub struct Stream {
    file: SharedFile,
    position: u64,
}

impl Stream {
    pub fn new(file: SharedFile) -> Self {
        file.will_read(&|| std::iter::once(0..file.length()).collect());
        Self { file, position: 0 }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.length().saturating_sub(self.position).min(buffer.len() as u64);
        self.file.read_at(self.position, &mut buffer[..count as usize])?;
        self.position += count;
        Ok(count as usize)
    }
}
