//! A map of the log odds that gives the background the same distribution at every mass.
//!
//! The background's quantiles are fitted in three steps: its mean, its width, and what is left at each level. The first two
//! use every row, so they are far more precise than a quantile in the tail.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Drift;
use super::profile::{Between, Profile, Row, rises, total};

/// The levels are even in their own log odds, and have from 98% down to 0.1% of the background above them.
const LEVELS: usize = 19;
const FIRST_LEVEL: f64 = -3.8;
const LEVEL_STEP: f64 = 0.6;
/// A cell's quantile is measured if it has this many rows beyond it.
const ROWS_BEYOND: f64 = 3.0;
/// The scores of trees come in lumps, so their quantiles vary more than those of a smooth distribution would.
const LUMPINESS: f64 = 2.0;
/// Quantiles lie at least this far apart, which single precision can still tell.
const LEAST_STEP: f64 = 1e-3;

/// At each mass, the background's quantiles are taken to the `outputs`, with straight lines between them and a slope of 1
/// beyond them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flattening {
    /// The place of the mass among the features.
    pub feature: usize,
    /// What is taken out of the other features before the trees see them, in their order.
    pub drifts: Vec<Drift>,
    /// Rising masses. The quantiles follow straight lines between them, and are flat beyond them.
    pub knots: Vec<f64>,
    /// For each knot, the rising log odds at each level.
    pub quantiles: Vec<Vec<f64>>,
    pub outputs: Vec<f64>,
}

impl Flattening {
    pub(crate) fn fits(&self, features: usize) -> bool {
        self.feature < features
            && self.drifts.iter().all(|drift| drift.fits(features) && drift.feature != self.feature)
            && self.drifts.is_sorted_by(|a, b| a.feature < b.feature)
            && rises(&self.knots)
            && rises(&self.outputs)
            && self.quantiles.len() == self.knots.len()
            && self.quantiles.iter().all(|quantiles| quantiles.len() == self.outputs.len() && rises(quantiles))
    }

    /// The features as the trees of a forest with this `flattening` see them.
    pub(crate) fn inputs<'a>(flattening: Option<&Self>, features: &[&'a [f64]]) -> Vec<Cow<'a, [f64]>> {
        let mut inputs: Vec<Cow<'a, [f64]>> = features.iter().map(|&values| values.into()).collect();
        if let Some(flattening) = flattening {
            for drift in &flattening.drifts {
                inputs[drift.feature] = drift.removed(features[drift.feature], features[flattening.feature]).into();
            }
        }
        inputs
    }

    /// A row whose mass is NaN keeps its sum.
    pub(crate) fn apply(&self, masses: &[f64], sums: &mut [f32]) {
        for (sum, &mass) in sums.iter_mut().zip(masses) {
            if !mass.is_nan() {
                *sum = self.map(mass, f64::from(*sum)) as f32;
            }
        }
    }

    fn map(&self, mass: f64, sum: f64) -> f64 {
        let between = Between::find(&self.knots, mass);
        let quantile = |level: usize| between.of(|knot| self.quantiles[knot][level]);
        let levels = self.outputs.len();
        let passed = (0..levels).filter(|&level| quantile(level) <= sum).count();
        let level = passed.saturating_sub(1);
        let mut slope = 1.0;
        if (1..levels).contains(&passed) {
            slope = (self.outputs[passed] - self.outputs[level]) / (quantile(passed) - quantile(level));
        }
        self.outputs[level] + slope * (sum - quantile(level))
    }

    /// From the log odds of `rows` and the `signal`, both in the order of their masses. The map changes nothing at the
    /// signal's median, nor anywhere if the rows are too few.
    pub(crate) fn fit(feature: usize, drifts: Vec<Drift>, rows: &[Row], signal: &[f64]) -> Self {
        let unit = vec![0.0, 1.0];
        let identity = Self { feature, drifts, knots: unit.clone(), quantiles: vec![unit.clone(); 2], outputs: unit };
        let Some(mut profile) = Profile::new(rows, signal) else { return identity };
        let [means, widths] = profile.standardise();
        let mut quantiles = smoothed_quantiles(&mut profile);
        for (knot, quantiles) in quantiles.iter_mut().enumerate() {
            let mut last = f64::MIN;
            for quantile in quantiles {
                *quantile = (means[knot] + widths[knot] * *quantile).max(last + LEAST_STEP);
                last = *quantile;
            }
        }
        let peak = Between::find(&profile.knots, signal[signal.len() / 2]);
        let outputs = (0..LEVELS).map(|level| peak.of(|knot| quantiles[knot][level])).collect();
        Self { knots: profile.knots, quantiles, outputs, ..identity }
    }
}

/// For each knot, the quantile at each level. A level too far out to measure moves as the nearest measured one does.
fn smoothed_quantiles(profile: &mut Profile) -> Vec<Vec<f64>> {
    let shares: Vec<f64> =
        (0..LEVELS).map(|level| 1.0 / (1.0 + libm::exp(-FIRST_LEVEL - LEVEL_STEP * level as f64))).collect();
    let pooled = quantiles(&mut profile.cells.concat(), &shares);
    let found: Vec<Vec<f64>> = profile.cells.iter_mut().map(|cell| quantiles(cell, &shares)).collect();
    let typical_rows = super::sorted(profile.sizes.iter().copied())[found.len() / 4].max(4.0 * ROWS_BEYOND);
    let first = shares.partition_point(|share| share * typical_rows < ROWS_BEYOND);
    let last = shares.partition_point(|share| (1.0 - share) * typical_rows >= ROWS_BEYOND) - 1;

    let mut smoothed = vec![pooled.clone(); profile.knots.len()];
    for level in 0..LEVELS {
        let measured = level.clamp(first, last);
        let below = measured.saturating_sub(1);
        let above = (measured + 1).min(LEVELS - 1);
        let sparseness = (pooled[above] - pooled[below]) / (shares[above] - shares[below]);
        let variance = LUMPINESS * shares[measured] * (1.0 - shares[measured]) * sparseness * sparseness;
        let shifts: Vec<f64> = found.iter().map(|quantiles| quantiles[measured] - pooled[measured]).collect();
        for (quantiles, shift) in smoothed.iter_mut().zip(profile.smooth(&shifts, variance)) {
            quantiles[level] += shift;
        }
    }
    smoothed
}

/// The values at which the running weight first reaches each of the rising `shares`.
fn quantiles(rows: &mut [Row], shares: &[f64]) -> Vec<f64> {
    rows.sort_by(|a, b| a.value.total_cmp(&b.value));
    let all = total(rows).weight;
    let mut place = 0;
    let mut running = rows[0].weight;
    let mut quantiles = Vec::new();
    for share in shares {
        while running < share * all && place + 1 < rows.len() {
            place += 1;
            running += rows[place].weight;
        }
        quantiles.push(rows[place].value);
    }
    quantiles
}
