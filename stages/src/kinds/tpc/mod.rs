//! The simulated time projection chamber.

use crate::Entry;

pub const KINDS: &[Entry] = &[];
