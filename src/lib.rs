//! cutflow as a library: pipeline file -> graph -> engine -> results.
//!
//! It knows no stage kind, parses no arguments and prints nothing. Its caller hands it the kinds as a
//! [`cutflow_api::Program`], and hears from it through a [`Frontend`]. [`workspace::Workspace`] is the way in.

#[allow(clippy::disallowed_methods, reason = "it writes only in the cache's scratch folder")]
pub mod cluster;
pub mod engine;
mod frontend;
pub mod graph;
pub mod panics;
pub mod pipeline;
pub mod results;
mod sharing;
pub mod wording;
pub mod workspace;

pub use frontend::Frontend;
