//! The chance of so large a chi2, as a logarithm, for many tracks at once.

use std::f64::consts::FRAC_2_SQRT_PI;

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::tails::{ln_upper_gamma, scaled_erfc};
use cutflow_numeric::{MOST_LANES, Real, ln, vectorised};

/// Within these limits the closed form is short and cannot overflow.
const CLOSED_FORM_NDOF: usize = 200;
const CLOSED_FORM_CHI2: f64 = 2000.0;

/// Finite for any finite `chi2`, and NaN if that is negative or `ndof` is not above 0.
pub fn ln_chi2_tails(chi2: &[f64], ndof: &[f64]) -> Vec<f64> {
    let padded = |values: &[f64]| [values, &[0.0; MOST_LANES]].concat();
    let mut tails = padded(chi2);
    vectorised!(simd => closed_forms(simd, &mut tails, &padded(ndof)));
    tails.truncate(chi2.len());
    for ((tail, chi2), ndof) in tails.iter_mut().zip(chi2).zip(ndof).filter(|((tail, _), _)| tail.is_nan()) {
        *tail = ln_upper_gamma(0.5 * ndof, 0.5 * chi2);
    }
    tails
}

#[inline(always)]
fn closed_forms<S: Simd>(simd: S, chi2: &mut [f64], ndof: &[f64]) {
    for (chi2, ndof) in chi2.chunks_exact_mut(Real::<S>::LANES).zip(ndof.chunks_exact(Real::<S>::LANES)) {
        closed_form(simd, Real::load(simd, chi2), Real::load(simd, ndof)).store(chi2);
    }
}

/// Abramowitz and Stegun 26.4.4 and 26.4.5, with exp(-chi2 / 2) taken out. NaN where they do not serve.
#[inline(always)]
fn closed_form<S: Simd>(simd: S, chi2: Real<S>, ndof: Real<S>) -> Real<S> {
    let zero = chi2.constant(0.0);
    let one = chi2.constant(1.0);
    let terms = Real((ndof * 0.5).0.floor());
    let rest = ndof - terms * 2.0;
    let is_odd = (rest - one).is_zero();
    let serves = (is_odd | rest.is_zero())
        & (ndof.is_positive() & ndof.below(one + CLOSED_FORM_NDOF as f64))
        & (chi2.is_positive() & chi2.below(chi2.constant(CLOSED_FORM_CHI2)));
    let root = (chi2 * 0.5).sqrt();
    let terms = terms.when(serves, zero);
    let mut sum = scaled_erfc(root).when(is_odd, zero);
    let mut term = (root * FRAC_2_SQRT_PI).when(is_odd, one);
    let mut done = zero;
    while done.below(terms).any_true() {
        sum = (sum + term).when(done.below(terms), sum);
        done = done + one;
        term = term * (chi2 / (done + done + rest));
    }
    (Real(ln(simd, sum.0)) - chi2 * 0.5).min(zero).when(serves, chi2.constant(f64::NAN))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Among other tracks, which must not matter.
    fn tail(chi2: f64, ndof: f64) -> f64 {
        let tails = ln_chi2_tails(
            &[1999.0, chi2, -1.0, 3.0, 4.0, 5.0, 6.0, 7.0, chi2],
            &[200.0, ndof, 3.0, 1.0, 2.0, 3.0, 4.0, 5.0, ndof],
        );
        assert_eq!(tails[1].to_bits(), tails[8].to_bits());
        tails[1]
    }

    #[track_caller]
    fn assert_close(ours: f64, theirs: f64) {
        assert!((ours - theirs).abs() <= 1e-10 * theirs.abs().max(1.0), "{ours} against {theirs}");
    }

    #[test]
    fn chi2_tail_agrees_with_mpmath() {
        for (chi2, ndof, expected) in [
            (0.001, 1.0, -0.025550779355950622),
            (3.2, 1.0, -2.6085904139265486),
            (100000.0, 1.0, -50005.98226408488),
            (5.0, 2.0, -2.5),
            (12.5, 7.0, -2.4619410868123413),
            (30.0, 24.0, -1.6887419815886167),
            (0.001, 25.0, 0.0),
            (1500.0, 31.0, -680.5263570597543),
            (100000.0, 20.0, -49915.42364290779),
            (100000.0, 21.0, -49911.15254150325),
            (1e12, 60.0, -499999999290.0587),
            (900.0, 1000.0, -0.010775081338570533),
            (1100.0, 1001.0, -4.1701978925215295),
            (1003000.0, 1000000.0, -4.073555778205027),
            (4.2, 2.5, -1.7268304525889853),
            (80.0, 0.3, -44.98390202339444),
            (0.0001, 0.01, -3.0882722864340892),
            (0.0, 3.0, 0.0),
            (1e308, 3.0, -5e307),
        ] {
            assert_close(tail(chi2, ndof), expected);
        }
        assert!([(-1.0, 3.0), (1.0, 0.0), (f64::NAN, 3.0)].iter().all(|&(c, n)| tail(c, n).is_nan()));
    }

    #[test]
    fn closed_form_agrees_with_the_incomplete_gamma_function() {
        for ndof in 1..=CLOSED_FORM_NDOF {
            for chi2 in [1e-12, 0.01, 0.7, 3.0, 11.0, 40.0, 170.0, 600.0, 1999.0] {
                assert_close(tail(chi2, ndof as f64), ln_upper_gamma(0.5 * ndof as f64, 0.5 * chi2));
            }
        }
    }
}
