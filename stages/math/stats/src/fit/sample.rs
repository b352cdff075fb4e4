//! The data of a fit, and the choice of the likelihood that suits them.

use cutflow_histogram::{Bins, Count};
use cutflow_numeric::vectorised;
use serde::{Deserialize, Serialize};

use super::model::Observable;

/// Weights are taken to cancel if, in one of so many slices of the range, they add up to under so many of their errors.
const SLICES: usize = 16;
const CLEARLY_POSITIVE: f64 = 3.0;

/// The rows of an unbinned fit. All are inside the range and outside the gaps.
#[derive(Clone, Debug, Default)]
pub struct Unbinned {
    /// One for each observable.
    pub columns: Vec<Vec<f64>>,
    pub weights: Option<Vec<f64>>,
}

/// Bins that reach into a gap or past the range are not fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binned {
    /// Those of each observable.
    pub edges: Vec<Vec<f64>>,
    /// The last observable runs fastest.
    pub counts: Vec<Count>,
}

#[derive(Clone, Debug)]
pub enum Sample {
    Rows(Unbinned),
    Bins(Binned),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Method {
    Unbinned,
    /// Poisson's likelihood in each bin.
    Binned,
    /// For a subtracted spectrum, whose bins may be negative.
    LeastSquares,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unbinned => "unbinned",
            Self::Binned => "binned",
            Self::LeastSquares => "least_squares",
        }
    }
}

/// Whether each of some rows is in the range, and in no gap.
fn are_inside(observables: &[Observable], columns: &[&[f64]]) -> Vec<bool> {
    let mut are_inside = vec![true; columns[0].len()];
    for (Observable { range, gaps, .. }, values) in observables.iter().zip(columns) {
        let [low, high] = *range;
        vectorised!(_ => {
            for (is_inside, &x) in are_inside.iter_mut().zip(*values) {
                *is_inside &= (x >= low) & (x <= high);
            }
            for &[low, high] in gaps {
                for (is_inside, &x) in are_inside.iter_mut().zip(*values) {
                    *is_inside &= (x <= low) | (x >= high);
                }
            }
        });
    }
    are_inside
}

impl Unbinned {
    /// Those of some rows that are fitted. One of no weight is not.
    pub fn inside(observables: &[Observable], columns: &[&[f64]], weights: Option<&[f64]>) -> Self {
        let mut are_kept = are_inside(observables, columns);
        for (is_kept, &weight) in are_kept.iter_mut().zip(weights.unwrap_or_default()) {
            *is_kept &= weight != 0.0;
        }
        let count = are_kept.iter().filter(|&&is_kept| is_kept).count();
        let kept = |values: &[f64]| {
            if count == values.len() {
                return values.to_vec();
            }
            // Every value is written, and the next overwrites one that is not kept, so nothing is mispredicted.
            let mut kept = vec![0.0; count + 1];
            let mut next = 0;
            for (&value, &is_kept) in values.iter().zip(&are_kept) {
                kept[next] = value;
                next += usize::from(is_kept);
            }
            kept.truncate(count);
            kept
        };
        Self { columns: columns.iter().map(|values| kept(values)).collect(), weights: weights.map(kept) }
    }

    pub fn count_inside(observables: &[Observable], columns: &[&[f64]]) -> usize {
        are_inside(observables, columns).into_iter().filter(|&is_inside| is_inside).count()
    }

    pub fn count(&self) -> usize {
        self.columns[0].len()
    }

    pub fn binned(&self, bins: &[Bins]) -> Binned {
        let columns: Vec<&[f64]> = self.columns.iter().map(Vec::as_slice).collect();
        Binned::fill(bins, &columns, self.weights.as_deref())
    }

    /// Whether negative weights somewhere outweigh the others, or nearly. The likelihood of such rows has no maximum,
    /// since a negative row gains without limit as the density falls to zero.
    pub fn cancel(&self, observables: &[Observable]) -> bool {
        let Some(weights) = self.weights.as_ref().filter(|weights| weights.iter().any(|&weight| weight < 0.0)) else {
            return false;
        };
        let negative: Vec<f64> = weights.iter().map(|weight| weight.min(0.0)).collect();
        self.columns.iter().zip(observables).any(|(x, observable)| {
            let slices = Bins::uniform(SLICES, observable.range);
            let mut both = slices.fill(x, Some(weights)).into_iter().zip(slices.fill(x, Some(&negative)));
            both.any(|(all, negative)| negative.sum < 0.0 && all.sum < CLEARLY_POSITIVE * all.squares.sqrt())
        })
    }
}

impl Binned {
    /// Rows that are in no bin are left out.
    pub fn fill(bins: &[Bins], columns: &[&[f64]], weights: Option<&[f64]>) -> Self {
        let edges = bins.iter().map(|bins| bins.edges().to_vec()).collect();
        if let [bins] = bins {
            return Self { edges, counts: bins.fill(columns[0], weights) };
        }
        let cell_of = |row: usize| {
            bins.iter().zip(columns).try_fold(0, |cell, (bins, x)| {
                let bin = bins.find(x[row]);
                (bin < bins.count()).then_some(cell * bins.count() + bin)
            })
        };
        let cells: Vec<f64> =
            (0..columns[0].len()).map(|row| cell_of(row).map_or(-1.0, |cell| cell as f64 + 0.5)).collect();
        let count = bins.iter().map(Bins::count).product();
        Self { edges, counts: Bins::uniform(count, [0.0, count as f64]).fill(&cells, weights) }
    }

    /// The cells that are fitted, each with its bin in every observable.
    pub fn each_fitted(&self, observables: &[&Observable], mut visit: impl FnMut(&[usize], Count)) {
        let is_fitted = |(edges, observable): (&Vec<f64>, &&Observable)| {
            Vec::from_iter(edges.windows(2).map(|pair| observable.holds_bin([pair[0], pair[1]])))
        };
        let is_fitted: Vec<Vec<bool>> = self.edges.iter().zip(observables).map(is_fitted).collect();
        let mut bins = vec![0; self.edges.len()];
        for &count in &self.counts {
            if bins.iter().zip(&is_fitted).all(|(&bin, is_fitted)| is_fitted[bin]) {
                visit(&bins, count);
            }
            for (bin, edges) in bins.iter_mut().zip(&self.edges).rev() {
                *bin += 1;
                if *bin < edges.len() - 1 {
                    break;
                }
                *bin = 0;
            }
        }
    }

    /// The fitted cells, added up along all observables but one.
    pub fn projected(&self, observables: &[Observable], onto: usize) -> Vec<Count> {
        let mut counts = vec![Count::default(); self.edges[onto].len() - 1];
        self.each_fitted(&Vec::from_iter(observables), |bins, count| counts[bins[onto]] += count);
        counts
    }
}

/// How much one category holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Amount {
    pub weight: Count,
    /// The number of rows, or of bins that are not empty, whichever the parameters must not outnumber.
    pub entries: usize,
    /// The one weight of all its rows, if it is known to have one.
    pub common_weight: Option<f64>,
    pub cancels: bool,
}

impl Amount {
    pub fn of(sample: &Sample, observables: &[Observable]) -> Self {
        match sample {
            Sample::Rows(rows) => {
                let entries = rows.count();
                let Some(weights) = &rows.weights else {
                    let weight = Count::of_rows(entries as f64);
                    return Self { weight, entries, common_weight: Some(1.0), cancels: false };
                };
                let weight = weights.iter().map(|&sum| Count { sum, squares: sum * sum }).sum();
                let common_weight =
                    weights.first().copied().filter(|first| weights.iter().all(|weight| weight == first));
                Self { weight, entries, common_weight, cancels: rows.cancel(observables) }
            }
            Sample::Bins(binned) => {
                let mut amount = Self { common_weight: Some(1.0), ..Self::default() };
                let mut cells = 0;
                binned.each_fitted(&Vec::from_iter(observables), |_, count| {
                    amount.weight += count;
                    if count.sum != count.squares {
                        amount.common_weight = None;
                    }
                    amount.cancels |= count.sum < 0.0;
                    amount.entries += usize::from(count.squares > 0.0);
                    cells += 1;
                });
                if amount.common_weight.is_some() {
                    amount.entries = (amount.weight.sum.ceil() as usize).max(amount.entries).min(cells);
                }
                amount
            }
        }
    }
}
