//! Copies of what can be had elsewhere, under a name of the caller's choosing. They never leave this machine.
//!
//! Nothing links to them, so `gc` frees them all. They are large and read often, so their checksum is a quick one.

use std::io;
use std::path::Path;

use twox_hash::XxHash3_64;

use crate::{Cache, Hash, OBJECTS};

impl Cache {
    pub fn put_copy(&self, name: Hash, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let mut pieces: Vec<&[u8]> = pieces.iter().map(AsRef::as_ref).collect();
        let checksum = checksum(name, &pieces);
        pieces.push(&checksum);
        self.write(&self.path(OBJECTS, name), &pieces)
    }

    /// It may still be damaged.
    pub fn has_copy(&self, name: Hash) -> bool {
        self.path(OBJECTS, name).exists()
    }

    /// `None` if it is missing or damaged.
    pub fn copy(&self, name: Hash) -> Option<Vec<u8>> {
        read_copy(&self.path(OBJECTS, name), name)
    }
}

pub(crate) fn read_copy(path: &Path, name: Hash) -> Option<Vec<u8>> {
    let mut bytes = std::fs::read(path).ok()?;
    let (body, stored) = bytes.split_last_chunk()?;
    if checksum(name, &[body]) != *stored {
        return None;
    }
    bytes.truncate(body.len());
    Some(bytes)
}

fn checksum(name: Hash, pieces: &[&[u8]]) -> [u8; 8] {
    let mut hasher = XxHash3_64::with_seed(name.word());
    for piece in pieces {
        std::hash::Hasher::write(&mut hasher, piece);
    }
    std::hash::Hasher::finish(&hasher).to_le_bytes()
}
