//! Reads settings from a pipeline file, with `$params`, `$item` and `$in` filled in.
//!
//! References are filled in while deserialising, because only the wanted type tells how: spliced into text, but a
//! literal inside an expression or a number.

mod deserialise;
mod mistake;
pub mod numeral;
mod reference;

pub use deserialise::Setting;
pub use mistake::{AXIS, COLUMN, Mistake, MistakeKind};
pub use reference::{Found, Reference, Root, Scope, references, visit_references, whole_reference};

/// Ask for a newtype of this name to be handed a text as a list of [`Piece`], with no value spliced into its source.
pub const PIECES: &str = "Pieces";

#[derive(Debug, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    Source(String),
    /// A reference's value, or the items of a list.
    Words(Vec<String>),
    /// `$in.NAME` with no column.
    Input(String),
    /// Says that the words that follow are a value from this input.
    ValueOf(String),
}

/// Ask for a newtype of this name to be handed a map as a map, and anything else as a list.
pub const LIST_OR_MAP: &str = "ListOrMap";
