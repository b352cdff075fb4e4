//! Every stage kind, by subject. Adding one is a file in a subject's folder and a line in that folder's list.

pub mod external;
mod learning;
mod relational;
mod results;
mod tables;
mod tpc;
mod tracking;
mod v0;

use crate::Entry;

pub fn all_kinds() -> impl Iterator<Item = &'static Entry> {
    [
        tables::KINDS,
        relational::KINDS,
        tpc::KINDS,
        v0::KINDS,
        tracking::KINDS,
        learning::KINDS,
        results::KINDS,
        external::KINDS,
    ]
    .into_iter()
    .flatten()
}
