//! What the readers of ROOT, Parquet and Arrow share: ranges of a file's bytes, their hashes, and decoded blocks.

mod bytes;
mod identity;
mod mounts;
mod read_ahead;
mod shelf;

pub use bytes::{LocalFile, ReadAt, SharedFile, Stream};
pub use identity::{Described, hash_ranges};
pub use mounts::{Mount, open};
pub use read_ahead::ReadAhead;
pub use shelf::{Block, Shelf, overlaps};
