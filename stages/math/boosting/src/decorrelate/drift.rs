//! How a feature of the background moves with the mass. With that taken out, a cut on it keeps a like share everywhere.

use serde::{Deserialize, Serialize};

use super::profile::{Between, Profile, Row, rises, total};
use super::sorted;

/// Ranks are taken at so many shares, which are even in their log odds.
const RANKS: usize = 31;
const RANK_STEP: f64 = 0.5;
/// The shares at which a feature is cut to see whether its distribution depends on the mass.
const TESTED_SHARES: [f64; 7] = [0.01, 0.06, 0.25, 0.5, 0.75, 0.94, 0.99];
/// The rows that those cuts are placed by.
const PLACING_ROWS: usize = 4000;
/// What a drift must take from the chi-square of that test.
const LEAST_GAIN: f64 = 25.0;
/// Values that lie so many times further out than the usual ones would swamp those in a mean.
const FURTHEST: f64 = 1e4;

/// The trees see (y - mean) / width in place of the feature. All curves are straight between their knots, and flat beyond.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drift {
    pub feature: usize,
    /// Rising values of the feature, and the `y` of each.
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// Rising masses, and the mean and the width at each.
    pub knots: Vec<f64>,
    pub means: Vec<f64>,
    pub widths: Vec<f64>,
}

impl Drift {
    pub(crate) fn fits(&self, features: usize) -> bool {
        self.feature < features
            && rises(&self.x)
            && rises(&self.knots)
            && self.y.len() == self.x.len()
            && [self.means.len(), self.widths.len()] == [self.knots.len(); 2]
            && self.widths.iter().all(|&width| width > 0.0)
    }

    /// It is NaN where the value or the mass is. It has 32 bits, so that trees in ONNX of 32 bits cut it just as these do.
    pub(crate) fn removed(&self, values: &[f64], masses: &[f64]) -> Vec<f64> {
        let remove = |(&value, &mass): (&f64, &f64)| {
            let y = Between::find(&self.x, value).of(|knot| self.y[knot]);
            let between = Between::find(&self.knots, mass);
            let removed = (y - between.of(|knot| self.means[knot])) / between.of(|knot| self.widths[knot]);
            f64::from(removed as f32)
        };
        values.iter().zip(masses).map(remove).collect()
    }

    /// From `rows` and the `signal`, both in the order of their masses, and the feature's `range` in both classes.
    ///
    /// A feature may drift as it is, or in its ranks, which suits one that piles up at an edge. The better of the two is
    /// taken, or `None` if neither helps, as with a flag.
    pub(crate) fn fit(feature: usize, rows: &[Row], signal: &[f64], range: [f64; 2]) -> Option<Self> {
        let profile = Profile::new(rows, signal)?;
        let mut best = None;
        let mut to_beat = dependence(&profile) - LEAST_GAIN;
        let [x, y] = ranks(rows, range);
        let has_outliers = range[1] - range[0] > FURTHEST * (x[2 * x.len() / 3] - x[x.len() / 3]);
        let mut forms = vec![[x, y]];
        if !has_outliers {
            forms.push([range.to_vec(), range.to_vec()]);
        }
        for [x, y] in forms {
            if !rises(&x) {
                continue;
            }
            let mut changed = profile.clone();
            for row in changed.cells.iter_mut().flatten() {
                row.value = Between::find(&x, row.value).of(|knot| y[knot]);
            }
            let [means, widths] = changed.standardise();
            let left = dependence(&changed);
            if left < to_beat {
                to_beat = left;
                best = Some(Self { feature, x, y, knots: changed.knots, means, widths });
            }
        }
        best.filter(|drift| drift.fits(feature + 1))
    }
}

/// The knots of a map from a value to nearly its Gaussian quantile among the `rows`.
fn ranks(rows: &[Row], [lowest, highest]: [f64; 2]) -> [Vec<f64>; 2] {
    let values = sorted(rows.iter().map(|row| row.value));
    let mut x = vec![lowest];
    let mut y = vec![-4.5];
    for rank in 0..RANKS {
        let log_odds = RANK_STEP * (rank as f64 - (RANKS / 2) as f64);
        let share = 1.0 / (1.0 + libm::exp(-log_odds));
        let value = values[(share * values.len() as f64) as usize];
        if value > x[x.len() - 1] && value < highest {
            x.push(value);
            // Tukey's lambda distribution, which is within 0.01 of the Gaussian up to 2.5.
            y.push(4.91 * (libm::pow(share, 0.14) - libm::pow(1.0 - share, 0.14)));
        }
    }
    x.push(highest);
    y.push(4.5);
    [x, y]
}

/// The chi-square of the table of cells against ranges of the value.
fn dependence(profile: &Profile) -> f64 {
    let rows: usize = profile.cells.iter().map(Vec::len).sum();
    let values = sorted(profile.cells.iter().flatten().step_by(rows.div_ceil(PLACING_ROWS)).map(|row| row.value));
    let cuts = TESTED_SHARES.map(|share| values[(share * values.len() as f64) as usize]);
    let shares_of = |cell: &Vec<Row>| {
        let mut weights = [0.0; TESTED_SHARES.len() + 1];
        for row in cell {
            weights[cuts.iter().filter(|&&cut| cut < row.value).count()] += row.weight;
        }
        let all = total(cell).weight;
        weights.map(|weight| weight / all)
    };
    let shares: Vec<_> = profile.cells.iter().map(shares_of).collect();
    let mut chi2 = 0.0;
    for range in 0..=TESTED_SHARES.len() {
        let found = || shares.iter().map(|shares| shares[range]).zip(&profile.sizes);
        let mean = found().map(|(share, size)| share * size).sum::<f64>() / profile.sizes.iter().sum::<f64>();
        if mean > 0.0 {
            chi2 += found().map(|(share, size)| size * (share - mean) * (share - mean) / mean).sum::<f64>();
        }
    }
    chi2
}
