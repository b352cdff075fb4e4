//! Classes without labels: each row counts as signal with one weight, and as background with another.

use super::inputs;
use crate::prelude::*;

const SWEIGHTS: [&str; 2] = ["sweight_signal", "sweight_background"];

/// The background under a peak, as the line through the mean heights of the sidebands.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sidebands {
    /// The mass: a column or an expression.
    pub column: Expr,
    /// The range of the peak, in which signal and background are counted.
    window: [f64; 2],
    /// The sideband below it. With only one sideband, the background is taken to be flat.
    low: Option<[f64; 2]>,
    /// The sideband above it.
    high: Option<[f64; 2]>,
}

impl Sidebands {
    /// Each sideband, with the rows of background in the window that one of its rows stands for.
    fn bands(&self) -> Vec<([f64; 2], f64)> {
        let (length, middle) = (|[from, to]: [f64; 2]| to - from, |[from, to]: [f64; 2]| 0.5 * (from + to));
        let nearness = |band, other: Option<_>| {
            other.map_or(1.0, |other| (middle(other) - middle(self.window)) / (middle(other) - middle(band)))
        };
        let sides = [(self.low, self.high), (self.high, self.low)].into_iter();
        sides
            .filter_map(|(band, other)| {
                band.map(|band| (band, nearness(band, other) * length(self.window) / length(band)))
            })
            .collect()
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        plan.number("table", &self.column, "sidebands.column");
        plan.require(self.low.or(self.high).is_some(), "sidebands", "give `low`, `high` or both");
        // NaN comes from a stage that had no answer. It is no mistake, and no row lies in such a range.
        let ranges: Vec<[f64; 2]> = [self.low, Some(self.window), self.high].into_iter().flatten().collect();
        let ends = ranges.as_flattened();
        let is_wrong = ranges.iter().any(|range| range[0] == range[1])
            || ends.windows(2).any(|pair| pair[0] > pair[1])
            || ends.iter().any(|end| end.is_infinite());
        plan.require(
            !is_wrong,
            "sidebands",
            "`low`, `window` and `high` are finite ranges, in this order and with no overlap",
        );
    }

    fn weights(&self, frame: &Frame) -> Result<[Vec<f64>; 2]> {
        let (bands, holds) = (self.bands(), |[from, to]: [f64; 2], mass: f64| from <= mass && mass < to);
        let weights = |&mass: &f64| match bands.iter().find(|band| holds(band.0, mass) && band.1.is_finite()) {
            Some(&(_, weight)) => (-weight, weight),
            None => (f64::from(holds(self.window, mass)), 0.0),
        };
        Ok(frame.evaluate_floats(&self.column)?.iter().map(weights).unzip().into())
    }
}

/// How a stage tells signal from background.
#[derive(Clone, Copy)]
pub struct Classes<'a> {
    pub label: &'a Expr,
    pub weight: Option<&'a Expr>,
    pub sweights: bool,
    pub sidebands: Option<&'a Sidebands>,
}

/// A table's rows, each as often as it has a weight in a class.
pub struct Unfolded {
    pub rows: Vec<u32>,
    pub labels: Vec<bool>,
    pub weights: Vec<f64>,
    /// Whether the row lies away from the peak.
    pub off_peak: Vec<bool>,
}

impl Classes<'_> {
    pub fn is_mixture(self) -> bool {
        self.sweights || self.sidebands.is_some()
    }

    pub fn plan(self, plan: &mut Plan<'_>) {
        if !self.is_mixture() {
            return inputs::plan_classes(plan, self.label, self.weight);
        }
        plan.require(
            self.label.as_column() == Some("label"),
            "label",
            "with `sweights` or `sidebands`, rows have no label",
        );
        plan.require(
            !(self.sweights && self.sidebands.is_some()),
            "sweights",
            "give this or `sidebands`, but not both",
        );
        self.weight.map(|weight| plan.number("table", weight, "weight"));
        match self.sidebands {
            Some(sidebands) => sidebands.plan(plan),
            None if SWEIGHTS.iter().all(|column| plan.schema("table").has(column)) => {
                SWEIGHTS.iter().for_each(|column| _ = plan.read_number("table", column, "sweights"));
            }
            None => plan.mistake("sweights", "the table has no sWeights: give the `.weights` of a `fit_mass` stage"),
        }
    }

    /// `None` for labelled rows. The null weights of a fit with no answer leave no rows.
    pub fn unfold(self, frame: &Frame) -> Result<Option<Unfolded>> {
        let shares = match self.sidebands {
            Some(sidebands) => sidebands.weights(frame)?,
            None if self.sweights => [frame.floats(SWEIGHTS[0])?.into_owned(), frame.floats(SWEIGHTS[1])?.into_owned()],
            None => return Ok(None),
        };
        let own = inputs::weights(frame, self.weight)?;
        let mut unfolded = Unfolded { rows: vec![], labels: vec![], weights: vec![], off_peak: vec![] };
        for (label, shares_of_class) in [true, false].into_iter().zip(&shares) {
            for (row, share) in shares_of_class.iter().enumerate().filter(|(_, share)| share.is_normal()) {
                unfolded.rows.push(row as u32);
                unfolded.labels.push(label);
                unfolded.weights.push(share * own.as_ref().map_or(1.0, |own| own[row]));
                unfolded
                    .off_peak
                    .push(shares[0][row] * shares[1][row] < 0.0 && shares[0][row].abs() <= shares[1][row].abs());
            }
        }
        Ok(Some(unfolded))
    }
}

/// The yields that the two classes are scaled to, before any threshold.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    /// What the true rows add up to. By default they keep their weights.
    pub signal: Option<f64>,
    /// What the false rows add up to.
    pub background: Option<f64>,
}

impl Expected {
    /// What multiplies the weights of the false and of the true rows. NaN for a yield that is not above 0.
    pub fn factors(self, labels: &[bool], weights: &[f64]) -> [f64; 2] {
        let mut sums = [0.0; 2];
        labels.iter().zip(weights).for_each(|(&label, weight)| sums[usize::from(label)] += weight);
        let factor = |expected: f64, sum: f64| if expected >= 0.0 && sum > 0.0 { expected / sum } else { f64::NAN };
        [(self.background, sums[0]), (self.signal, sums[1])]
            .map(|(expected, sum)| expected.map_or(1.0, |expected| factor(expected, sum)))
    }
}
