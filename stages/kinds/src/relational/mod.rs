//! Joining and summarising tables.

mod aggregate;
mod events;
mod join;
mod lookup;
mod moments;
mod pieces;
mod statistic;
mod summary;

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<join::Join>(), entry::<aggregate::Aggregate>()];
