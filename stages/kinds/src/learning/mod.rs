//! Labels, classifiers and the choice of a cut.

mod calibrate;
mod classes;
pub(crate) mod inputs;
mod label;
mod named;
mod optimise_cuts;
mod scan;
mod score;
mod sculpting;
mod train;

use cutflow_api::{Entry, entry};

pub use self::inputs::{collect_all, nullable};
pub use self::scan::keys::EventNumbers;

pub const KINDS: &[Entry] = &[
    entry::<label::Label>(),
    entry::<train::Train>(),
    entry::<optimise_cuts::OptimiseCuts>(),
    entry::<score::Score>(),
    entry::<calibrate::Calibrate>(),
    entry::<scan::Scan>(),
];
