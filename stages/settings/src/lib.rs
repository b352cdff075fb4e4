//! Reads settings from a pipeline file, with `$params`, `$item` and `$in` filled in.
//!
//! References are filled in while deserialising, because only the wanted type tells how: spliced into text, but a
//! literal inside an expression or a number.

mod deserialise;
mod mistake;
mod reference;

pub use deserialise::Setting;
pub use mistake::Mistake;
pub use reference::{Found, Reference, Root, Scope, references, visit_references};

/// Ask for a newtype of this name to be handed a map as a map, and anything else as a list.
pub const LIST_OR_MAP: &str = "ListOrMap";
