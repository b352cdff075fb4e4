//! Labels, classifiers and the choice of a cut.

use crate::Entry;

pub const KINDS: &[Entry] = &[];
