//! Identifies what a reader takes from a file, without reading the rest of it.

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use blake3::Hasher;
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::{ReadAt, SharedFile};

/// So many bytes are read and hashed at a time. They stay in the processor's cache.
const BATCH_BYTES: u64 = 256 << 10;

/// A file that hashes all that is read from it while a reader opens it, which one thread must do alone.
pub struct Described {
    file: SharedFile,
    hasher: Mutex<Hasher>,
    description: OnceLock<[u8; 32]>,
}

impl Described {
    pub fn new(file: SharedFile) -> Self {
        let mut hasher = Hasher::new();
        hasher.update(&file.length().to_le_bytes());
        Self { file, hasher: Mutex::new(hasher), description: OnceLock::new() }
    }

    /// The hash of the file's length, and of all that was read before this was first called.
    pub fn description(&self) -> [u8; 32] {
        *self.description.get_or_init(|| self.hasher.lock().finalize().into())
    }

    fn note(&self, ranges: &[Range<u64>], bytes: &[u8]) {
        if self.description.get().is_some() {
            return;
        }
        let mut hasher = self.hasher.lock();
        for range in ranges {
            hasher.update(&range.start.to_le_bytes());
            hasher.update(&range.end.to_le_bytes());
        }
        hasher.update(bytes);
    }
}

impl ReadAt for Described {
    fn length(&self) -> u64 {
        self.file.length()
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_at(position, buffer)?;
        let range = position..position + buffer.len() as u64;
        self.note(&[range], buffer);
        Ok(())
    }

    fn will_read(&self, ranges: &dyn Fn() -> Vec<Range<u64>>) {
        self.file.will_read(ranges);
    }

    fn fetch_ahead(&self) {
        self.file.fetch_ahead();
    }

    fn forget_ranges(&self) {
        self.file.forget_ranges();
    }

    fn read_ranges(&self, ranges: &[Range<u64>], buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_ranges(ranges, buffer)?;
        self.note(ranges, buffer);
        Ok(())
    }
}

/// A hash of the bytes that the ranges cover within the file. It does not depend on the number of threads.
pub fn hash_ranges(file: &dyn ReadAt, ranges: Vec<Range<u64>>) -> io::Result<[u8; 32]> {
    let hash_batch = |buffer: &mut Vec<u8>, batch: &Vec<Range<u64>>| {
        let length: u64 = batch.iter().map(|range| range.end - range.start).sum();
        buffer.resize(length as usize, 0);
        file.read_ranges(batch, buffer)?;
        Ok(blake3::hash(buffer).into())
    };
    file.will_read(&|| ranges.clone());
    let batches = batches(ranges, file.length());
    let hashes: Vec<[u8; 32]> = batches.par_iter().map_init(Vec::new, hash_batch).collect::<io::Result<_>>()?;
    Ok(blake3::hash(hashes.as_flattened()).into())
}

/// Each covered byte once, in the file's order, in full batches and a last one.
fn batches(mut ranges: Vec<Range<u64>>, length: u64) -> Vec<Vec<Range<u64>>> {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut batches = Vec::new();
    let mut batch: Vec<Range<u64>> = Vec::new();
    let mut room = BATCH_BYTES;
    let mut position = 0;
    for range in ranges {
        position = range.start.max(position);
        while position < range.end.min(length) {
            let end = range.end.min(length).min(position + room);
            match batch.last_mut() {
                Some(last) if last.end == position => last.end = end,
                _ => batch.push(position..end),
            }
            room -= end - position;
            position = end;
            if room == 0 {
                batches.push(std::mem::take(&mut batch));
                room = BATCH_BYTES;
            }
        }
    }
    batches.push(batch);
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_cover_each_byte_once_and_stay_within_the_file() {
        let end = BATCH_BYTES + 100;
        let found = batches(vec![50..u64::MAX, 0..10, 5..20, 7..9], end);
        assert_eq!(found[0], [0..20, 50..BATCH_BYTES + 30]);
        assert_eq!(found[1..].concat().pop(), Some(BATCH_BYTES + 30..end));
    }
}
