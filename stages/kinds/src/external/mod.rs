//! Other programs as stages.

mod command;
pub mod process;
mod script;
mod software;

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<command::Command>()];
