//! The blake3 hash of a file's bytes. Its tree lets every thread read as well as hash, where reading takes as long.

use std::cell::RefCell;
use std::io::{self, Read};
use std::path::Path;

use blake3::hazmat::{ChainingValue, HasherExt, Mode, left_subtree_len, merge_subtrees_non_root, merge_subtrees_root};
use fs_err::File;
use fs_err::os::unix::fs::FileExt;

use crate::Hash;

/// Small enough to be hashed while it is still in the processor's cache.
const PIECE_BYTES: u64 = 256 << 10;

thread_local!(static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; PIECE_BYTES as usize]));

pub fn hash(path: &Path, size: u64) -> io::Result<Hash> {
    let file = File::open(path)?;
    if size <= PIECE_BYTES {
        let mut bytes = Vec::with_capacity(size as usize);
        return file.take(PIECE_BYTES).read_to_end(&mut bytes).map(|_| Hash::of(&bytes));
    }
    let [left, right] = halves(&file, 0, size)?;
    Ok(merge_subtrees_root(&left, &right, Mode::Hash).into())
}

fn halves(file: &File, start: u64, length: u64) -> io::Result<[ChainingValue; 2]> {
    let first = left_subtree_len(length);
    let (left, right) = rayon::join(|| subtree(file, start, first), || subtree(file, start + first, length - first));
    Ok([left?, right?])
}

fn subtree(file: &File, start: u64, length: u64) -> io::Result<ChainingValue> {
    if length > PIECE_BYTES {
        return halves(file, start, length).map(|[left, right]| merge_subtrees_non_root(&left, &right, Mode::Hash));
    }
    BUFFER.with_borrow_mut(|buffer| {
        let bytes = &mut buffer[..length as usize];
        file.read_exact_at(bytes, start)?;
        Ok(blake3::Hasher::new().set_input_offset(start).update(bytes).finalize_non_root())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_hash_of_the_whole() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for size in [0, 1, PIECE_BYTES, PIECE_BYTES + 1, 4 * PIECE_BYTES, 5 * PIECE_BYTES + 1025] {
            let bytes: Vec<u8> = (0..size).map(|at| (at % 251) as u8).collect();
            std::fs::write(&file, &bytes).unwrap();
            assert_eq!(hash(file.path(), size).unwrap(), Hash::of(&bytes), "{size}");
        }
    }
}
