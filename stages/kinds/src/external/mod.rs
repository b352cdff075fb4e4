//! Other programs as stages.

mod command;
mod environment;
mod function;
mod process;
mod python;
mod quoting;
mod salt;
mod script;
mod search;
mod software;
mod tables;
mod words;

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<command::Command>(), entry::<function::Function>()];
