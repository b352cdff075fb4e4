//! Every stage kind, by subject. Adding one is a file in a subject's folder and a line in that folder's list.

mod conversions;
mod decays;
mod external;
mod learning;
mod relational;
mod results;
mod shared;
mod tables;
mod tpc;
mod tracking;

pub use conversions::CONVERSIONS;
use cutflow_api::Entry;
pub use decays::{StoredTracks, stored_tracks};
pub use results::comparison;
pub use tables::read_histogram as stored_histogram;

pub const SUBJECTS: &[&[Entry]] = &[
    tables::KINDS,
    relational::KINDS,
    tpc::KINDS,
    decays::KINDS,
    tracking::KINDS,
    learning::KINDS,
    results::KINDS,
    external::KINDS,
];
