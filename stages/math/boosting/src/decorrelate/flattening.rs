//! A map of the log odds that gives the background the same distribution at every mass.
//!
//! The background's quantiles are fitted in three steps: its mean, its width, and what is left at each level. The first two
//! use every row, so they are far more precise than a quantile in the tail.

use serde::{Deserialize, Serialize};

use super::cells::Cells;
use super::smoother::Smoother;
use crate::classes::Class;

/// The levels are even in their own log odds, and have from 98% down to 0.1% of the background above them.
const LEVELS: usize = 19;
const FIRST_LEVEL: f64 = -3.8;
const LEVEL_STEP: f64 = 0.6;
const CELL_ROWS: usize = 100;
/// A cell's quantile is measured if it has this many rows beyond it.
const ROWS_BEYOND: f64 = 3.0;
/// Quantiles lie at least this far apart, which single precision can still tell.
const LEAST_STEP: f64 = 1e-3;

/// At each mass, the background's quantiles are taken to the `outputs`, with straight lines between them and a slope of 1
/// beyond them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flattening {
    /// The place of the mass among the features.
    pub feature: usize,
    /// Rising masses. The quantiles follow straight lines between them, and are flat beyond them.
    pub knots: Vec<f64>,
    /// For each knot, the rising log odds at each level.
    pub quantiles: Vec<Vec<f64>>,
    pub outputs: Vec<f64>,
}

/// A row of background.
#[derive(Clone, Copy)]
pub struct Scored {
    pub mass: f64,
    pub score: f64,
    pub weight: f64,
}

/// A place between two knots.
struct Between {
    below: usize,
    share_above: f64,
}

impl Between {
    fn find(knots: &[f64], mass: f64) -> Self {
        let below = knots[1..knots.len() - 1].partition_point(|&knot| knot <= mass);
        Self { below, share_above: ((mass - knots[below]) / (knots[below + 1] - knots[below])).clamp(0.0, 1.0) }
    }

    fn of(&self, at_knot: impl Fn(usize) -> f64) -> f64 {
        let low = at_knot(self.below);
        low + self.share_above * (at_knot(self.below + 1) - low)
    }
}

impl Flattening {
    pub(crate) fn fits(&self, features: usize) -> bool {
        let rises = |values: &[f64]| values.len() > 1 && values.is_sorted_by(|a, b| a < b);
        self.feature < features
            && rises(&self.knots)
            && rises(&self.outputs)
            && self.quantiles.len() == self.knots.len()
            && self.quantiles.iter().all(|quantiles| quantiles.len() == self.outputs.len() && rises(quantiles))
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

    /// From `rows` and the `signal`, both in the order of their masses. The map changes nothing at the signal's median.
    /// `None` if the rows fill only one cell.
    pub(crate) fn fit(feature: usize, rows: Vec<Scored>, signal: &[f64]) -> Option<Self> {
        let ranges = Cells::new(&Vec::from_iter(rows.iter().map(|row| row.mass)), signal, CELL_ROWS);
        let mut cells = vec![Vec::new(); ranges.count()];
        for row in rows {
            cells[ranges.find(row.mass)].push(row);
        }
        cells.retain(|cell| total(cell).weight > 0.0);
        if cells.len() < 2 {
            return None;
        }
        // Without the weights, since negative ones could take a mean out of its cell.
        let centre = |cell: &Vec<Scored>| cell.iter().map(|row| row.mass).sum::<f64>() / cell.len() as f64;
        let knots: Vec<f64> = cells.iter().map(centre).collect();
        let sizes: Vec<f64> = cells.iter().map(|cell| total(cell).effective_rows()).collect();
        let smoother = Smoother::new(&knots, sizes.clone());

        let means = smoothed_means(&smoother, &cells, |score| score);
        for row in cells.iter_mut().flatten() {
            row.score -= Between::find(&knots, row.mass).of(|knot| means[knot]);
        }
        let mut widths = smoothed_means(&smoother, &cells, f64::abs);
        let least_width = 0.05 * widths.iter().copied().fold(LEAST_STEP, f64::max);
        for width in &mut widths {
            *width = width.max(least_width);
        }
        for row in cells.iter_mut().flatten() {
            row.score /= Between::find(&knots, row.mass).of(|knot| widths[knot]);
        }
        let mut quantiles = smoothed_quantiles(&smoother, &mut cells, &sizes);
        for (knot, quantiles) in quantiles.iter_mut().enumerate() {
            let mut last = f64::MIN;
            for quantile in quantiles {
                *quantile = (means[knot] + widths[knot] * *quantile).max(last + LEAST_STEP);
                last = *quantile;
            }
        }
        let peak = Between::find(&knots, signal[signal.len() / 2]);
        let outputs = (0..LEVELS).map(|level| peak.of(|knot| quantiles[knot][level])).collect();
        Some(Self { feature, knots, quantiles, outputs }).filter(|map| map.fits(feature + 1))
    }
}

fn total(rows: &[Scored]) -> Class {
    let mut total = Class::default();
    for row in rows {
        total.add(row.weight);
    }
    total
}

/// The mean in each cell of some function of the score.
fn smoothed_means(smoother: &Smoother, cells: &[Vec<Scored>], of: impl Fn(f64) -> f64) -> Vec<f64> {
    let mut means = Vec::new();
    let mut squares = 0.0;
    for cell in cells {
        let mean = cell.iter().map(|row| row.weight * of(row.score)).sum::<f64>() / total(cell).weight;
        squares += cell.iter().map(|row| (of(row.score) - mean) * (of(row.score) - mean)).sum::<f64>();
        means.push(mean);
    }
    smoother.smooth(&means, squares / cells.iter().map(Vec::len).sum::<usize>() as f64)
}

/// For each cell, its quantile at each level. A level too far out to measure moves as the nearest measured one does.
fn smoothed_quantiles(smoother: &Smoother, cells: &mut [Vec<Scored>], sizes: &[f64]) -> Vec<Vec<f64>> {
    let shares: Vec<f64> =
        (0..LEVELS).map(|level| 1.0 / (1.0 + libm::exp(-FIRST_LEVEL - LEVEL_STEP * level as f64))).collect();
    let pooled = quantiles(&mut cells.concat(), &shares);
    let found: Vec<Vec<f64>> = cells.iter_mut().map(|cell| quantiles(cell, &shares)).collect();
    let typical_rows = super::sorted(sizes.iter().copied())[sizes.len() / 4].max(4.0 * ROWS_BEYOND);
    let first = shares.partition_point(|share| share * typical_rows < ROWS_BEYOND);
    let last = shares.partition_point(|share| (1.0 - share) * typical_rows >= ROWS_BEYOND) - 1;

    let mut smoothed = vec![pooled.clone(); cells.len()];
    for level in 0..LEVELS {
        let measured = level.clamp(first, last);
        let below = measured.saturating_sub(1);
        let above = (measured + 1).min(LEVELS - 1);
        let sparseness = (pooled[above] - pooled[below]) / (shares[above] - shares[below]);
        let variance = shares[measured] * (1.0 - shares[measured]) * sparseness * sparseness;
        let shifts: Vec<f64> = found.iter().map(|quantiles| quantiles[measured] - pooled[measured]).collect();
        for (quantiles, shift) in smoothed.iter_mut().zip(smoother.smooth(&shifts, variance)) {
            quantiles[level] += shift;
        }
    }
    smoothed
}

/// The scores at which the running weight first reaches each of the rising `shares`.
fn quantiles(rows: &mut [Scored], shares: &[f64]) -> Vec<f64> {
    rows.sort_by(|a, b| a.score.total_cmp(&b.score));
    let all = total(rows).weight;
    let mut place = 0;
    let mut running = rows[0].weight;
    let mut quantiles = Vec::new();
    for share in shares {
        while running < share * all && place + 1 < rows.len() {
            place += 1;
            running += rows[place].weight;
        }
        quantiles.push(rows[place].score);
    }
    quantiles
}
