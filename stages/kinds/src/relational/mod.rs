//! Joining and summarising tables.

mod aggregate;
mod join;
mod keys;
mod moments;
mod numbering;
mod statistic;
mod summary;
mod wide;

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<join::Join>(), entry::<aggregate::Aggregate>()];
