//! Filling histograms, making one from another, and the kinds that do so.

mod arithmetic;
pub mod counting;
pub mod drawing;
pub mod efficiency;
pub mod entries;
mod filled;
pub mod flow;
pub mod histogram;
pub mod per_axis;
mod reshape;
pub mod reweight;
mod reweight_by_trees;
mod slices;

/// The axis that `vary` makes. Each of its values holds the same events again, so they must never be added up.
pub const VARIATION: &str = "variation";
