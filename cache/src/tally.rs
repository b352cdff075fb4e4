//! A running total of the cache's size, since listing a large cache takes longer than all else that `status` does.
//!
//! It is a file of numbers that every process appends to. Nothing depends on it, so a failure is ignored.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The most that a killed run leaves uncounted.
const MAX_UNCOUNTED_BYTES: u64 = 64 << 20;

pub(crate) struct SizeTally {
    file: PathBuf,
    uncounted: AtomicU64,
}

impl SizeTally {
    pub fn of(root: &Path) -> Self {
        Self { file: root.join("sizes"), uncounted: AtomicU64::new(0) }
    }

    pub fn add(&self, bytes: u64) {
        if self.uncounted.fetch_add(bytes, Relaxed) + bytes > MAX_UNCOUNTED_BYTES {
            self.flush();
        }
    }

    fn flush(&self) {
        let bytes = self.uncounted.swap(0, Relaxed);
        if bytes > 0 {
            let file = std::fs::File::options().append(true).create(true).open(&self.file);
            let _ = file.and_then(|mut file| file.write_all(format!("{bytes}\n").as_bytes()));
        }
    }

    pub fn set(&self, bytes: u64) {
        // Where there is no cache, this makes none.
        let _ = std::fs::write(&self.file, format!("{bytes}\n"));
    }

    pub fn total(&self) -> u64 {
        let lines = std::fs::read_to_string(&self.file).unwrap_or_default();
        lines.lines().filter_map(|line| line.parse().ok()).fold(0, u64::saturating_add)
    }
}

impl Drop for SizeTally {
    fn drop(&mut self) {
        self.flush();
    }
}
