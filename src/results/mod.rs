//! What becomes of finished stages: published files, checks and comparisons.

pub mod about;
pub mod checks;
pub mod compare;
pub mod early;
pub mod export;
pub mod gate;
pub mod hepdata;
pub mod moved;
mod provenance;
pub mod publish;
mod root_file;
mod skim;
