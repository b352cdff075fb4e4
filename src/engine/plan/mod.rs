//! From an instance as it is written to its key and its plan.

pub mod configure;
pub mod history;
pub mod manifest;
pub mod survey;
