//! The histograms of a ROOT file, by its path.

use std::path::Path;

use anyhow::Result;
use cutflow_blocks::{ReadAhead, open};
use cutflow_root::histogram::{self, Listed, Object};

pub fn read_histogram(path: &Path, name: &str) -> Result<Object> {
    histogram::read(ReadAhead::of(open(path)?), name)
}

/// All the bytes that [`read_histogram`] depends on.
pub fn stored_histogram(path: &Path, name: &str) -> Result<Vec<u8>> {
    histogram::stored_bytes(ReadAhead::of(open(path)?), name)
}

/// A summary of each. Other formats have none.
pub fn list_histograms<T: Send>(path: &Path, summarise: impl Fn(Object) -> T + Sync) -> Result<Vec<Listed<T>>> {
    let file = open(path)?;
    if cutflow_root::is_root(&super::magic(&*file)?) { histogram::list(file, summarise) } else { Ok(Vec::new()) }
}
