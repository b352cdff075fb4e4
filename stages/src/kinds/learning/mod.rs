//! Labels, classifiers and the choice of a cut.

mod inputs;
mod keys;
mod label;
mod mixture;
mod model_file;
mod optimise_cuts;
mod review;
mod scan;
mod scan_columns;
mod score;
mod train;
mod train_settings;
mod train_tables;
mod truth;

use crate::{Entry, entry};

pub const KINDS: &[Entry] = &[
    entry::<label::Label>(),
    entry::<train_settings::Train>(),
    entry::<optimise_cuts::OptimiseCuts>(),
    entry::<score::Score>(),
    entry::<scan::Scan>(),
];
