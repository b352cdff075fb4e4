//! Joining and summarising tables.

use crate::Entry;

pub const KINDS: &[Entry] = &[];
