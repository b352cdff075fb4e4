//! Reading tables and selecting from them.

mod read;
mod select;

use crate::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<read::Read>(), entry::<select::Select>()];
