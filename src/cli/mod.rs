//! The command line: its arguments, one module for each command, and all that is printed.

pub mod arguments;
mod closing;
pub mod commands;
pub mod complete;
mod driver;
pub mod misuse;
mod preview;
mod revision;
mod stage_count;
mod starter;
mod stored_histograms;
mod templates;
pub mod terminal;
