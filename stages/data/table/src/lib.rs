//! Columns and frames on Polars, and the files that hold them.
//!
//! This is the only crate that names Polars' types. Everything above it sees typed slices, and compiles in seconds.

mod codec;
mod column;
mod compute;
pub mod display;
pub mod errors;
mod frame;
mod in_order;
mod mask;
mod order;
pub mod read;
mod recut;
mod root;
mod scalar;
mod schema;
pub mod write;

pub use column::{Column, Lists, Number};
pub use compute::{Computation, Computed};
pub use cutflow_root::histogram as root_histogram;
pub use frame::Frame;
pub use mask::{Mask, Passing};
pub use scalar::Scalar;
pub use schema::{Field, Schema, Type};

/// Files are cut into parts of this many rows, whatever their own blocks.
pub const PART_ROWS: usize = 1 << 16;

/// The rows of each part of a table. One with no rows still has a part.
pub fn parts(rows: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..rows.max(1)).step_by(PART_ROWS).map(move |start| start..rows.min(start + PART_ROWS))
}

/// The one thread pool of the process. Its size is `POLARS_MAX_THREADS` when it is first used.
pub fn pool() -> &'static rayon::ThreadPool {
    &polars_core::runtime::THREAD_POOL
}
