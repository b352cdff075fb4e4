//! Finding V0 decays.

use crate::Entry;

pub const KINDS: &[Entry] = &[];
