//! Other programs as stages.

mod command;
pub mod process;
mod script;
mod software;

use crate::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<command::Command>()];
