//! From an instance as it is written to its key and its plan, without reading a row.
//!
//! [`survey`] walks the graph in dependency order. For each instance, [`configure`] reads its settings and builds its
//! [`manifest`]. If the cache has a record under that key, the instance is done. If not, it is planned, which finds its
//! mistakes and gives the stages below an [`outline`] of its outputs. The [`history`] says why it has to run.

pub(super) mod called_names;
pub mod configure;
pub mod content;
pub mod history;
pub mod manifest;
pub mod outline;
mod scope;
pub mod survey;
