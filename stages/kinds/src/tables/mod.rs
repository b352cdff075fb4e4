//! Reading tables and selecting from them.

mod file_mark;
mod read;
mod read_defaults;
mod read_efficiency;
mod read_friends;
mod read_function;
pub mod read_histogram;
mod read_text;
mod read_totals;
mod select;

pub use select::Best;

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<read::Read>(), entry::<select::Select>()];
