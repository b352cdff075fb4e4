//! An open file, and the compressed records in it.

use std::ops::Range;

use anyhow::{Result, ensure};
use cutflow_blocks::SharedFile;

use crate::compression::{HEADER_BYTES, expand, lengths};

/// ROOT's own limit for one object.
const MAX_RECORD_BYTES: usize = 1 << 30;

pub struct File {
    file: SharedFile,
    pub length: u64,
}

/// Bytes in the file, which are compressed unless both lengths are equal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    pub position: u64,
    pub stored: usize,
    pub length: usize,
}

impl Record {
    pub fn range(&self) -> Range<u64> {
        self.position..self.position.saturating_add(self.stored as u64)
    }

    pub fn is_compressed(&self) -> bool {
        self.stored != self.length
    }
}

impl File {
    pub fn new(file: SharedFile) -> Self {
        Self { length: file.length(), file }
    }

    pub fn read(&self, position: u64, length: usize) -> Result<Vec<u8>> {
        let range = position..position.saturating_add(length as u64);
        self.file.require(&range)?;
        ensure!(length <= MAX_RECORD_BYTES, "a record is longer than the limit of 1 GiB");
        self.file.read(range)
    }

    pub fn read_at_most(&self, position: u64, length: usize) -> Result<Vec<u8>> {
        self.read(position, self.length.saturating_sub(position).min(length as u64) as usize)
    }

    /// The blocks of a compressed record, whose lengths must add up to its own.
    pub fn blocks(&self, record: Record) -> Result<Vec<Record>> {
        let mut blocks = Vec::new();
        let mut rest = record;
        while rest.length > 0 {
            let (stored, length) = lengths(&self.read(rest.position, HEADER_BYTES)?)?;
            ensure!(stored <= rest.stored && length <= rest.length, "a compressed block overruns its record");
            blocks.push(Record { position: rest.position, stored, length });
            let position = rest.position + stored as u64;
            rest = Record { position, stored: rest.stored - stored, length: rest.length - length };
        }
        Ok(blocks)
    }

    pub fn expand(&self, block: Record) -> Result<Vec<u8>> {
        let bytes = expand(&self.read(block.position, block.stored)?)?;
        ensure!(bytes.len() == block.length, "the file changed while it was being read");
        Ok(bytes)
    }

    pub fn whole(&self, record: Record) -> Result<Vec<u8>> {
        if !record.is_compressed() {
            return self.read(record.position, record.length);
        }
        ensure!(record.length <= MAX_RECORD_BYTES, "a record expands beyond the limit of 1 GiB");
        let mut bytes = Vec::new();
        for block in self.blocks(record)? {
            bytes.append(&mut self.expand(block)?);
        }
        Ok(bytes)
    }
}
