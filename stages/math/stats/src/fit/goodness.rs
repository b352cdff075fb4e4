//! How well a fit describes a histogram of its data.

use cutflow_histogram::Count;

use super::Method;
use cutflow_numeric::tails::ln_upper_gamma;

/// Bins are merged until they expect so many rows, from where their pulls are near enough to Gaussian.
const FEWEST_EXPECTED: f64 = 5.0;

#[derive(Clone, Copy, Debug)]
pub struct Chi2 {
    pub chi2: f64,
    pub ndof: i64,
}

impl Chi2 {
    /// Pulls that are NaN are left out.
    pub fn of(pulls: &[f64], free: usize) -> Self {
        let squares = || pulls.iter().filter(|pull| !pull.is_nan()).map(|pull| pull * pull);
        Self { chi2: squares().fold(0.0, |sum, square| sum + square), ndof: squares().count() as i64 - free as i64 }
    }

    pub fn p_value(&self) -> Option<f64> {
        (self.ndof > 0).then(|| libm::exp(ln_upper_gamma(0.5 * self.ndof as f64, 0.5 * self.chi2.min(f64::MAX))))
    }
}

/// The weight of a typical row.
fn unit(counts: &[Count]) -> f64 {
    let all: Count = counts.iter().copied().sum();
    if all.sum > 0.0 { all.squares / all.sum } else { 1.0 }
}

/// Each bin's signed root of the Poisson deviance, which stays Gaussian down to a few rows. With weights, its
/// difference over its error. It is NaN for a bin that tests nothing, as one whose `expected` is NaN.
pub fn pulls(counts: &[Count], expected: &[f64], method: Method) -> Vec<f64> {
    let unit = unit(counts);
    let is_weighted = counts.iter().any(|count| count.sum != count.squares);
    let pull = |(count, &expected): (&Count, &f64)| {
        let found = count.sum;
        if method == Method::LeastSquares {
            return if count.squares > 0.0 { (found - expected) / count.squares.sqrt() } else { f64::NAN };
        }
        // Far from a pure peak a bin is bound to be empty.
        if expected.is_nan() || (count.squares == 0.0 && expected < 0.1 * unit) {
            return f64::NAN;
        }
        if is_weighted {
            // A sparse bin's own weights say little about its error.
            return (found - expected) / count.squares.max(expected * unit).sqrt();
        }
        let deviance =
            expected - found + if found > 0.0 { found * libm::log(found / expected.max(1e-100)) } else { 0.0 };
        (2.0 * deviance.max(0.0)).sqrt().copysign(found - expected)
    };
    counts.iter().zip(expected).map(pull).collect()
}

/// The test of a fit with `free` parameters, in which sparse bins are merged with their neighbours.
pub fn test(counts: &[Count], expected: &[f64], free: usize, method: Method) -> Chi2 {
    if method == Method::LeastSquares {
        return Chi2::of(&pulls(counts, expected, method), free);
    }
    let fewest = FEWEST_EXPECTED * unit(counts);
    let mut merged: Vec<Count> = Vec::new();
    let mut sums: Vec<f64> = Vec::new();
    let mut remaining: f64 = expected.iter().filter(|expected| !expected.is_nan()).sum();
    for (&count, &expected) in counts.iter().zip(expected).filter(|(_, expected)| !expected.is_nan()) {
        match merged.last_mut().zip(sums.last_mut()) {
            Some((last, sum)) if *sum < fewest || remaining < fewest => {
                *last += count;
                *sum += expected;
            }
            _ => {
                merged.push(count);
                sums.push(expected);
            }
        }
        remaining -= expected;
    }
    Chi2::of(&pulls(&merged, &sums, method), free)
}
