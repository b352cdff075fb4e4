//! The settings that give each axis of a histogram its bins.

use cutflow_api::histogram::Bins;

use super::super::binned::{Binning, MAX_BINS};
use super::entries::Entries;
use cutflow_api::prelude::*;

/// The bins of all the axes and groups of a histogram that is filled.
pub const MAX_ALL_BINS: usize = 10 * MAX_BINS;

/// A list of numbers that every axis shares, or a list with one such for each axis.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Vec<f64>>")]
pub struct PerAxis(Vec<Vec<f64>>);

impl From<Vec<Vec<f64>>> for PerAxis {
    /// A lone number is read as a list of one, so `[0, 1]` arrives as `[[0], [1]]`.
    fn from(lists: Vec<Vec<f64>>) -> Self {
        let is_flat = !lists.is_empty() && lists.iter().all(|list| list.len() == 1);
        Self(if is_flat { vec![lists.concat()] } else { lists })
    }
}

impl JsonSchema for PerAxis {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "PerAxis".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let forms = [generator.subschema_for::<Vec<f64>>(), generator.subschema_for::<Vec<Option<Vec<f64>>>>()];
        schemars::json_schema!({"anyOf": forms})
    }
}

/// An axis's entry in a setting that has one for each, or one for all.
pub fn of_axis<T>(setting: &[T], axis: usize) -> Option<&T> {
    setting.get(if setting.len() == 1 { 0 } else { axis })
}

/// Checks that a setting has one entry for each axis, or one for all.
pub fn plan_length(plan: &mut Plan<'_>, length: usize, axes: usize, at: &str) {
    let message =
        format_args!("there are {length} of these for {axes} axis or axes. Give one for each, or one for all");
    plan.require(length <= 1 || length == axes, at, message);
}

/// The path of a list's entry. A lone one may have been written without its brackets.
pub fn entry_path(setting: &str, position: usize, length: usize) -> String {
    if length == 1 { setting.to_owned() } else { format!("{setting}.{position}") }
}

#[derive(Clone, Copy)]
pub struct Binnings<'a> {
    pub counts: &'a [Option<usize>],
    pub ranges: &'a PerAxis,
    pub edges: &'a PerAxis,
    /// Whether the first axis is logarithmic.
    pub log: bool,
}

impl<'a> Binnings<'a> {
    pub fn of_axis(&self, axis: usize) -> Binning<'a> {
        let count = of_axis(self.counts, axis).copied().flatten();
        let range = of_axis(&self.ranges.0, axis).and_then(|range| range[..].try_into().ok());
        let edges = of_axis(&self.edges.0, axis).map_or(&[][..], Vec::as_slice);
        Binning { log: self.log && axis == 0, ..Binning::new(count, range, edges) }
    }

    /// The first of these settings that is given.
    pub fn first_given(&self) -> Option<&'static str> {
        self.lengths().into_iter().find(|(_, length)| *length > 0).map(|(name, _)| name)
    }

    fn lengths(&self) -> [(&'static str, usize); 3] {
        [("bins", self.counts.len()), ("range", self.ranges.0.len()), ("edges", self.edges.0.len())]
    }

    pub fn plan(&self, plan: &mut Plan<'_>, axes: usize) {
        let mistakes = plan.mistakes.len();
        for (at, length) in self.lengths() {
            plan_length(plan, length, axes, at);
        }
        let are_pairs = self.ranges.0.iter().all(|range| matches!(range.len(), 0 | 2));
        plan.require(are_pairs, "range", "a range is two numbers, the lowest and the highest edge");
        for axis in 0..axes {
            if plan.mistakes.len() == mistakes {
                self.of_axis(axis).plan_with_range(plan);
            }
        }
    }

    pub fn needs_data(&self, axes: usize) -> bool {
        (0..axes).any(|axis| self.of_axis(axis).needs_data())
    }

    /// The samples decide what the settings leave open.
    pub fn bins_for(&self, samples: &[&Entries], axes: usize) -> Result<Vec<Bins>> {
        let bins = |axis| self.of_axis(axis).bins_for(&Vec::from_iter(samples.iter().map(|one| &one.values[axis])));
        (0..axes).map(bins).collect()
    }
}
