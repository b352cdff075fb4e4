//! Shares a column's decoded blocks between the threads that read neighbouring rows.
//!
//! A basket, a page or a row group often spans many parts of a table. It is decoded once, and dropped when all of it
//! has been read. A thread that finds another at work on its block decodes a later one meanwhile.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;

pub trait Block: Copy {
    /// Tells it from the column's other blocks.
    fn id(self) -> u64;
    /// How much of it will be read, in the unit of `used`.
    fn size(self) -> usize;
}

type Decoded<T> = Arc<OnceLock<Result<Arc<T>, String>>>;

/// It keeps a block for each thread at most, and `SPARE` more.
pub struct Shelf<T, const SPARE: usize>(Mutex<Vec<Slot<T>>>);

struct Slot<T> {
    id: u64,
    unread: usize,
    decoded: Decoded<T>,
}

impl<T, const SPARE: usize> Default for Shelf<T, SPARE> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T, const SPARE: usize> Shelf<T, SPARE> {
    /// A block, of which the caller reads `used`. `decode` must not wait for the thread pool.
    pub fn get<B: Block>(
        &self,
        block: B,
        used: usize,
        later: impl Iterator<Item = B>,
        decode: impl Fn(B) -> Result<T>,
    ) -> Result<Arc<T>> {
        let (decoded, is_ours) = self.claim(block);
        if !is_ours {
            // A thread that decodes a block waits for nothing, so helping cannot deadlock.
            while decoded.get().is_none() && rayon::yield_local() == Some(rayon::Yield::Executed) {}
            let mut later = later.take(rayon::current_num_threads());
            while decoded.get().is_none()
                && let Some(next) = later.next()
            {
                if let (ahead, true) = self.claim(next) {
                    fill(&ahead, || decode(next));
                }
            }
        }
        self.use_up(block, used, &decoded, decode)
    }

    /// As [`Self::get`], but it takes up no other work while it waits, so another shelf's `decode` may call it.
    pub fn get_alone<B: Block>(&self, block: B, used: usize, decode: impl Fn(B) -> Result<T>) -> Result<Arc<T>> {
        self.use_up(block, used, &self.claim(block).0, decode)
    }

    /// Drops a block whose readers keep their own count of what is left of it.
    pub fn forget(&self, block: impl Block) {
        self.0.lock().retain(|slot| slot.id != block.id());
    }

    fn use_up<B: Block>(
        &self,
        block: B,
        used: usize,
        place: &Decoded<T>,
        decode: impl Fn(B) -> Result<T>,
    ) -> Result<Arc<T>> {
        let result = fill(place, || decode(block)).clone();
        self.0.lock().retain_mut(|slot| {
            if slot.id == block.id() {
                slot.unread = slot.unread.saturating_sub(used);
            }
            slot.id != block.id() || slot.unread > 0
        });
        result.map_err(|cause| anyhow!(cause))
    }

    /// The block's place, and whether it is new.
    fn claim(&self, block: impl Block) -> (Decoded<T>, bool) {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.iter().find(|slot| slot.id == block.id()) {
            return (slot.decoded.clone(), false);
        }
        if slots.len() >= rayon::current_num_threads() + SPARE {
            slots.remove(0);
        }
        let decoded = Decoded::default();
        slots.push(Slot { id: block.id(), unread: block.size(), decoded: decoded.clone() });
        (decoded, true)
    }
}

fn fill<T>(place: &Decoded<T>, decode: impl FnOnce() -> Result<T>) -> &Result<Arc<T>, String> {
    place.get_or_init(|| decode().map(Arc::new).map_err(|error| format!("{error:#}")))
}

/// The blocks that hold some of `wanted`, each with the wanted rows counted from its own start.
pub fn overlaps<T>(
    blocks: &[T],
    span: impl Fn(&T) -> Range<usize>,
    wanted: Range<usize>,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let first = blocks.partition_point(|block| span(block).end <= wanted.start);
    let spans = (first..blocks.len()).map(move |index| (index, span(&blocks[index])));
    spans.take_while(move |(_, span)| span.start < wanted.end).filter(|(_, span)| !span.is_empty()).map(
        move |(index, span)| (index, wanted.start.max(span.start) - span.start..wanted.end.min(span.end) - span.start),
    )
}

/// The block at a position in a list, with its size.
impl Block for (usize, usize) {
    fn id(self) -> u64 {
        self.0 as u64
    }

    fn size(self) -> usize {
        self.1
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_block_is_decoded_once_and_dropped_when_all_of_it_is_read() {
        let shelf = Shelf::<usize, 1>::default();
        let decodings = Cell::new(0);
        let read =
            |used| *shelf.get((7, 10), used, [].into_iter(), |_| Ok(decodings.replace(decodings.get() + 1))).unwrap();
        assert_eq!([read(4), read(5), read(1), read(1)], [0, 0, 0, 1]);
    }
}
