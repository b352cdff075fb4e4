//! The command line: its arguments, one module for each command, and all that is printed.

pub mod arguments;
pub mod commands;
pub mod complete;
mod preview;
mod templates;
pub mod terminal;
