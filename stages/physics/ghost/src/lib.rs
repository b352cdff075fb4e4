//! Ghosts and clones in any detector. Here are the terms of the ghost likelihood (Needham, LHCb-2008-026), each as a
//! logarithm. [`Contest`] chooses among tracks that share hits, and [`performance`] measures the outcome.

mod chi2;
pub mod performance;
mod sharing;

use std::sync::LazyLock;

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::tails::{IncompleteBeta, ln_gamma};
use cutflow_numeric::{exp, ln, map_f64, vectorised};

pub use chi2::ln_chi2_tails;
pub use sharing::Contest;

/// ln P(chi2) divided by `weight`. With `beta`, P is first passed through that beta distribution (equation 3).
pub fn fit_term(chi2: &[f64], ndof: &[f64], weight: f64, beta: Option<[f64; 2]>) -> Vec<f64> {
    let ln_probabilities = ln_chi2_tails(chi2, ndof).into_iter();
    match beta.map(|[u1, u2]| IncompleteBeta::new(u1, u2)) {
        None => ln_probabilities.map(|ln_p| ln_p / weight).collect(),
        Some(beta) => ln_probabilities.map(|ln_p| beta.ln(ln_p) / weight).collect(),
    }
}

/// The binomial chance of so many hits found among those expected (equation 1), at the likeliest of `efficiencies`.
/// Hits beyond those expected count for nothing. Each efficiency is above 0 and below 1.
pub fn counting_term<T: Copy + Into<u32>>(found: &[T], expected: &[T], efficiencies: &[f64]) -> Vec<f64> {
    /// Tracks have few different counts, so the terms for those below this are worked out once each.
    const COMMON: u32 = 40;
    let logarithms: Vec<_> = efficiencies.iter().map(|&e| (libm::log(e), libm::log1p(-e))).collect();
    let term = |found: u32, expected: u32| {
        let ways = ln_factorial(expected) - ln_factorial(found) - ln_factorial(expected - found);
        let chance = |&(hit, miss): &(f64, f64)| f64::from(found) * hit + f64::from(expected - found) * miss;
        ways + logarithms.iter().map(chance).fold(f64::NEG_INFINITY, f64::max)
    };
    let common: Vec<f64> = (0..COMMON).flat_map(|all| (0..=all).map(move |some| term(some, all))).collect();
    let look_up = |found: u32, expected: u32| match expected {
        ..COMMON => common[(expected * (expected + 1) / 2 + found.min(expected)) as usize],
        _ => term(found.min(expected), expected),
    };
    found.iter().zip(expected).map(|(&found, &expected)| look_up(found.into(), expected.into())).collect()
}

fn ln_factorial(n: u32) -> f64 {
    static SMALL: LazyLock<[f64; 256]> = LazyLock::new(|| std::array::from_fn(|n| ln_gamma(n as f64 + 1.0)));
    SMALL.get(n as usize).copied().unwrap_or_else(|| ln_gamma(f64::from(n) + 1.0))
}

/// The density `floor + exp(slope |r| + offset)` of the distance r from a wire that gave no hit (equation 2).
pub struct MissTerm {
    pub floor: f64,
    pub slope: f64,
    pub offset: f64,
}

impl MissTerm {
    /// For each track, the sum over its misses, which are `distances[offsets[i]..offsets[i + 1]]`.
    pub fn ln(&self, offsets: &[usize], mut distances: Vec<f64>) -> Vec<f64> {
        vectorised!(simd => map_f64(simd, &mut distances, #[inline(always)] |r| self.ln_density(simd, r)));
        // A loop over each track's few misses would be mispredicted at every end.
        let mut ends = vec![0u32; distances.len() + 1];
        let mut sums = vec![0.0; offsets.len() - 1];
        let mut track = 0;
        for &end in offsets[1..].iter() {
            ends[end] += 1;
        }
        for (term, ends) in distances.into_iter().zip(ends) {
            track += ends as usize;
            sums[track] += term;
        }
        sums
    }

    #[inline(always)]
    fn ln_density<S: Simd>(&self, simd: S, r: S::f64s) -> S::f64s {
        /// Above this the exponential would overflow, and the floor is lost beside it.
        const STEEP: f64 = 700.0;
        let exponent = r.abs() * self.slope + self.offset;
        exponent.simd_gt(STEEP).select(exponent, ln(simd, exp(simd, exponent) + self.floor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRAW: MissTerm = MissTerm { floor: 0.261, slope: 5.1, offset: -11.87 };

    #[test]
    fn the_density_of_misses_is_normalised_over_a_straw() {
        let distances = (0..245).map(|step| (f64::from(step) + 0.5) / 100.0).collect();
        let densities = STRAW.ln(&(0..=245).collect::<Vec<_>>(), distances).into_iter().map(libm::exp);
        assert!((densities.sum::<f64>() / 100.0 - 1.0).abs() < 0.01);
    }

    #[test]
    fn a_far_miss_stays_finite_and_no_miss_is_nothing() {
        let terms = STRAW.ln(&[0, 0, 1, 2], vec![-1000.0, f64::NAN]);
        assert_eq!(terms[..2], [0.0, 5100.0 - 11.87]);
        assert!(terms[2].is_nan());
    }

    #[test]
    fn the_chances_of_all_counts_add_up_to_one() {
        for expected in [0, 1, 22, 39, 40, 255, 300] {
            let found: Vec<u32> = (0..=expected).collect();
            let terms = counting_term(&found, &vec![expected; found.len()], &[0.94]);
            let total: f64 = terms.into_iter().map(libm::exp).sum();
            assert!((total - 1.0).abs() < 1e-11, "{expected} expected");
        }
    }
}
