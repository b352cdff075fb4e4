//! Shares a column's expanded blocks between the threads that read neighbouring entries.
//!
//! A basket or a page often spans many parts of a table. Its blocks are expanded once, and dropped when all their
//! bytes have been read. A thread that finds another at work on its block expands a later one meanwhile.

use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use anyhow::{Result, anyhow, ensure};

use crate::cursor::TOO_SHORT;
use crate::file::{File, Record};

/// A basket's table of offsets has a count in front and a spare entry behind, which nobody reads.
const NEVER_READ_BYTES: usize = 8;
/// Kept besides one block for each thread. One read of a page of doubles draws on eight places.
const SPARE_BLOCKS: usize = 9;

type Expanded = Arc<OnceLock<Result<Arc<Vec<u8>>, String>>>;

#[derive(Default)]
pub struct Shelf(Mutex<Vec<Slot>>);

struct Slot {
    position: u64,
    unread: usize,
    expanded: Expanded,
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

impl Shelf {
    /// A range of a record's expanded bytes.
    pub fn read(&self, file: &File, record: Record, range: Range<usize>, following: Following<'_>) -> Result<Bytes> {
        ensure!(range.start <= range.end && range.end <= record.length, TOO_SHORT);
        if !record.is_compressed() {
            return Ok(file.read(record.position.saturating_add(range.start as u64), range.len())?.into());
        }
        let blocks = file.blocks(record)?;
        let (mut joined, mut start) = (Vec::new(), 0);
        for (index, &block) in blocks.iter().enumerate() {
            let end = start + block.length;
            let wanted = range.start.clamp(start, end) - start..range.end.clamp(start, end) - start;
            start = end;
            if wanted.is_empty() {
                continue;
            }
            let later = (1..).map_while(following).filter(Record::is_compressed);
            let later = later.flat_map(|record| file.blocks(record).unwrap_or_default());
            let bytes = self.get(file, block, wanted.len(), blocks[index + 1..].iter().copied().chain(later))?;
            if wanted.len() == range.len() {
                return Ok(Bytes(bytes, wanted));
            }
            joined.extend_from_slice(&bytes[wanted]);
        }
        Ok(joined.into())
    }

    fn get(
        &self,
        file: &File,
        block: Record,
        used: usize,
        later: impl Iterator<Item = Record>,
    ) -> Result<Arc<Vec<u8>>> {
        let expand = |block| file.expand(block).map(Arc::new).map_err(|error| format!("{error:#}"));
        let (expanded, is_ours) = self.claim(block);
        if !is_ours {
            // A thread that expands a block waits for nothing, so helping cannot deadlock.
            while expanded.get().is_none() && rayon::yield_local() == Some(rayon::Yield::Executed) {}
            let mut later = later.take(rayon::current_num_threads());
            while expanded.get().is_none()
                && let Some(next) = later.next()
            {
                if let (ahead, true) = self.claim(next) {
                    ahead.get_or_init(|| expand(next));
                }
            }
        }
        let bytes = expanded.get_or_init(|| expand(block)).clone();
        self.slots().retain_mut(|slot| {
            if slot.position == block.position {
                slot.unread = slot.unread.saturating_sub(used);
            }
            slot.position != block.position || slot.unread > NEVER_READ_BYTES
        });
        bytes.map_err(|cause| anyhow!(cause)).and_then(|bytes| {
            ensure!(bytes.len() == block.length, "the file changed while it was being read");
            Ok(bytes)
        })
    }

    /// The block's place, and whether it is new.
    fn claim(&self, block: Record) -> (Expanded, bool) {
        let mut slots = self.slots();
        if let Some(slot) = slots.iter().find(|slot| slot.position == block.position) {
            return (slot.expanded.clone(), false);
        }
        if slots.len() >= rayon::current_num_threads() + SPARE_BLOCKS {
            slots.remove(0);
        }
        let expanded = Expanded::default();
        slots.push(Slot { position: block.position, unread: block.length, expanded: expanded.clone() });
        (expanded, true)
    }

    fn slots(&self) -> MutexGuard<'_, Vec<Slot>> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}
