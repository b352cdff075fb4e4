//! Hits, tracks and ghosts.

use crate::Entry;

pub const KINDS: &[Entry] = &[];
