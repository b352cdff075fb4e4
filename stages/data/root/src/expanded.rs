//! Ranges of a column's records, from blocks that are expanded once for all the threads that read them.

use std::ops::{Deref, Range};
use std::sync::Arc;

use anyhow::{Result, ensure};
use cutflow_blocks::{Block, Shelf};

use crate::cursor::TOO_SHORT;
use crate::file::{File, Record};

/// A basket's table of offsets has a count in front and a spare entry behind, which nobody reads.
const NEVER_READ_BYTES: usize = 8;
/// One read of a page of doubles draws on eight places.
const SPARE_BLOCKS: usize = 9;

#[derive(Default)]
pub struct Expanded(Shelf<Vec<u8>, SPARE_BLOCKS>);

impl Block for Record {
    fn id(self) -> u64 {
        self.position
    }

    fn size(self) -> usize {
        self.length.saturating_sub(NEVER_READ_BYTES)
    }
}

/// A range of some shared bytes.
pub struct Bytes(Arc<Vec<u8>>, Range<usize>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0[self.1.clone()]
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        let all = 0..bytes.len();
        Self(Arc::new(bytes), all)
    }
}

/// The record so many places after the one in hand, in the same column.
pub type Following<'a> = &'a dyn Fn(usize) -> Option<Record>;

impl Expanded {
    /// A range of a record's expanded bytes.
    pub fn read(&self, file: &File, record: Record, range: Range<usize>, following: Following<'_>) -> Result<Bytes> {
        ensure!(range.start <= range.end && range.end <= record.length, TOO_SHORT);
        if !record.is_compressed() {
            return Ok(file.read(record.position.saturating_add(range.start as u64), range.len())?.into());
        }
        let blocks = file.blocks(record)?;
        let mut joined = Vec::new();
        let mut start = 0;
        for (index, &block) in blocks.iter().enumerate() {
            let end = start + block.length;
            let wanted = range.start.clamp(start, end) - start..range.end.clamp(start, end) - start;
            start = end;
            if wanted.is_empty() {
                continue;
            }
            let later = (1..).map_while(following).filter(Record::is_compressed);
            let later = later.flat_map(|record| file.blocks(record).unwrap_or_default());
            let later = blocks[index + 1..].iter().copied().chain(later);
            let bytes = self.0.get(block, wanted.len(), later, |block| file.expand(block))?;
            ensure!(bytes.len() == block.length, "the file changed while it was being read");
            if wanted.len() == range.len() {
                return Ok(Bytes(bytes, wanted));
            }
            joined.extend_from_slice(&bytes[wanted]);
        }
        Ok(joined.into())
    }
}
