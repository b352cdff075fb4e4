//! Histograms, fits, figures and reports.

use crate::Entry;

pub const KINDS: &[Entry] = &[];
