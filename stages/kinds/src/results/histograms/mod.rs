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

use cutflow_api::histogram::{Category, Group, Histogram};
use cutflow_api::prelude::*;

/// The axis that `vary` makes. Each of its values holds the same events again, so they must never be added up.
pub const VARIATION: &str = "variation";

/// Fails if these groups of `histogram`, which are about to be added up, belong to several variations.
pub fn check_one_variation<'a>(
    histogram: &Histogram,
    groups: impl IntoIterator<Item = &'a Group>,
    advice: &str,
) -> Result<()> {
    let Some(position) = histogram.by.iter().position(|name| name == VARIATION) else { return Ok(()) };
    let variations = groups.into_iter().map(|group| &group.key[position]);
    let mut variations = variations.filter(|variation| **variation != Category::Null);
    let Some(first) = variations.next() else { return Ok(()) };
    match variations.find(|other| *other != first) {
        Some(other) => bail!("adding the variations `{first}` and `{other}` would count events twice. {advice}"),
        None => Ok(()),
    }
}
