//! Reads histograms, profiles, efficiencies and graphs, in folders and in lists.
//!
//! Their classes have only ever gained members at their ends, and an object says how long it is. So they are read
//! without the file's descriptions of its classes, which take longer to read than most histograms do.

mod add;
mod binned;
mod classes;
mod efficiency;
mod find;
mod graph;
mod many_axes;
mod numbers;
mod profile;

use std::io::Cursor;

use anyhow::{Context, Result};
use cutflow_blocks::SharedFile;
use cutflow_histogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::Writer;
use crate::file::File;
pub use add::Total;
pub use efficiency::{Efficiency, Statistic};
pub use find::{Listed, Missing, list};
pub use graph::Graph;
pub use profile::Profile;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Object {
    Histogram(Histogram),
    Profile(Box<Profile>),
    Efficiency(Box<Efficiency>),
    Graph(Graph),
}

/// `path` is as `folder/list/name`. It reads the lists of keys on that path and one record, and no more of the file.
pub fn read(file: SharedFile, path: &str) -> Result<Object> {
    let file = File::new(file);
    let (key, within) = find::key(&file, path)?;
    find::object(&file, &key, within).with_context(|| format!("`{path}` cannot be read"))
}

/// All that [`read`] can depend on, as it is stored. It is the same wherever in the file the object lies.
pub fn stored_bytes(file: SharedFile, path: &str) -> Result<Vec<u8>> {
    let file = File::new(file);
    let (key, within) = find::key(&file, path)?;
    let mut bytes = file.read(key.object.position, key.object.stored)?;
    bytes.extend(format!("\0{}\0{}\0{}\0{within}", key.class, key.length, key.object.length).bytes());
    Ok(bytes)
}

/// A whole file of these histograms, each at its path. They must have no categories.
pub fn file_of(histograms: &[(String, Histogram)]) -> Result<Vec<u8>> {
    let mut file = Writer::new(Cursor::new(Vec::new()))?;
    for (path, histogram) in histograms {
        file.histogram(path, histogram)?;
    }
    Ok(file.finish()?.into_inner())
}
