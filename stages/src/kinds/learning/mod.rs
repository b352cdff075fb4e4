//! Labels, classifiers and the choice of a cut.

mod inputs;
mod keys;
mod label;
mod optimise_cuts;
mod scan;
mod scan_columns;
mod score;
mod train;
mod truth;

use crate::{Entry, entry};

pub const KINDS: &[Entry] = &[
    entry::<label::Label>(),
    entry::<train::Train>(),
    entry::<optimise_cuts::OptimiseCuts>(),
    entry::<score::Score>(),
    entry::<scan::Scan>(),
];
