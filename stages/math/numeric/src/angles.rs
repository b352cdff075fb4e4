//! The angles of helices and tracks, on a [`Real`]. The arc tangent comes in three precisions, each faster than the last.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use crate::{Mask, Real, SHIFTER, Simd};

/// 1 / first!, -1 / (first + 2)!, ...
const fn alternating_series<const N: usize>(first: usize) -> [f64; N] {
    let mut terms = [1.0; N];
    let mut i = 1;
    while i < N {
        let n = (first + 2 * i) as f64;
        terms[i] = -terms[i - 1] / (n * (n - 1.0));
        i += 1;
    }
    terms
}

/// sin and 1 - cos, to 1e-13, and to the last bit for small angles.
#[inline(always)]
pub fn sin_versine<S: Simd>(angle: Real<S>) -> (Real<S>, Real<S>) {
    const SIN: [f64; 9] = alternating_series(1);
    const COS: [f64; 10] = alternating_series(0);
    // Both are products of two functions of the half angle, so that a half turn's change of sign cancels.
    let half = angle * 0.5;
    let turns = half.mul_add(half.constant(FRAC_1_PI), half.constant(SHIFTER)) - SHIFTER;
    let half = turns.mul_add(half.constant(-PI), half);
    let square = half.square();
    let sin = half * square.polynomial(&SIN);
    let cos = square.polynomial(&COS);
    ((sin + sin) * cos, (sin + sin) * sin)
}

/// The Taylor series of atan(u) / u in u^2, from its term number `first` on.
const fn atan_series<const N: usize>(first: usize) -> [f64; N] {
    let mut terms = [0.0; N];
    let mut i = 0;
    while i < N {
        terms[i] = [1.0, -1.0][(first + i) % 2] / (2 * (first + i) + 1) as f64;
        i += 1;
    }
    terms
}

/// It is within a few units in the last place, and NaN at the origin.
#[inline(always)]
pub fn atan2<S: Simd>(y: Real<S>, x: Real<S>) -> Real<S> {
    const SERIES: [f64; 20] = atan_series(1);
    let (tangent, is_steep) = small_tangent(y.abs().min(x.abs()), y.abs().max(x.abs()));
    let angle = tangent + tangent * tangent.square() * tangent.square().polynomial(&SERIES);
    from_first_octant((angle + FRAC_PI_4).when(is_steep, angle), y, x)
}

/// It is within 1e-12, and 0 at the origin.
#[inline(always)]
pub fn fast_atan2<S: Simd>(y: Real<S>, x: Real<S>) -> Real<S> {
    const SERIES: [f64; 14] = atan_series(0);
    let (tangent, is_steep) = small_tangent(y.abs().min(x.abs()), y.abs().max(x.abs()).at_least(f64::MIN_POSITIVE));
    let angle = tangent * tangent.square().polynomial(&SERIES);
    from_first_octant((angle + FRAC_PI_4).when(is_steep, angle), y, x)
}

/// It is within 4e-5 of itself, which is enough to start a search, and 0 at the origin.
#[inline(always)]
pub fn rough_atan2<S: Simd>(y: Real<S>, x: Real<S>) -> Real<S> {
    // A minimax fit of atan(u) / u on [0, 1], in u^2.
    const FIT: [f64; 5] = [0.99997, -0.3317007, 0.1852148, -0.091925, 0.0238625];
    let tangent = y.abs().min(x.abs()) / y.abs().max(x.abs()).at_least(f64::MIN_POSITIVE);
    from_first_octant(tangent * tangent.square().polynomial(&FIT), y, x)
}

/// The tangent `low / high`. In the lanes of the mask its angle is beyond pi / 8, and is taken from the diagonal.
#[inline(always)]
fn small_tangent<S: Simd>(low: Real<S>, high: Real<S>) -> (Real<S>, Mask<S>) {
    let is_steep = low.above(high * (SQRT_2 - 1.0));
    ((low - high).when(is_steep, low) / (low + high).when(is_steep, high), is_steep)
}

/// The angle of (`x`, `y`), from its `angle` to the nearest axis.
#[inline(always)]
fn from_first_octant<S: Simd>(angle: Real<S>, y: Real<S>, x: Real<S>) -> Real<S> {
    let angle = (x.constant(FRAC_PI_2) - angle).when(y.abs().above(x.abs()), angle);
    (x.constant(PI) - angle).when(x.below(x.constant(0.0)), angle).copysign(y)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Rng, vectorised};

    #[test]
    fn each_arc_tangent_agrees_with_libm() {
        let mut rng = Rng::new(1, 0);
        for (y, x) in (0..10_000).map(|_| (rng.normal(), rng.normal())).chain([(0.0, 0.0), (1.0, 0.0), (0.0, -1.0)]) {
            let [precise, fast, rough] = vectorised!(simd => {
                let (y, x) = (Real::splat(simd, y), Real::splat(simd, x));
                [atan2(y, x), fast_atan2(y, x), rough_atan2(y, x)].map(|angle| angle.lanes()[0])
            });
            let exact = libm::atan2(y, x);
            assert!(exact == 0.0 || precise.to_bits().abs_diff(exact.to_bits()) <= 4, "at {x}, {y}");
            assert!((fast - exact).abs() < 1e-12, "at {x}, {y}");
            assert!((rough - exact).abs() <= 4e-5 * exact.abs(), "at {x}, {y}");
        }
    }

    #[test]
    fn the_sine_and_the_versine_agree_with_libm() {
        for angle in (-2000..2000).map(|step| f64::from(step) / 100.0) {
            let [sin, versine] = vectorised!(simd => {
                let (sin, versine) = sin_versine(Real::splat(simd, angle));
                [sin.lanes()[0], versine.lanes()[0]]
            });
            assert!((sin - libm::sin(angle)).abs() < 1e-12, "at {angle}");
            assert!((versine - (1.0 - libm::cos(angle))).abs() < 1e-12, "at {angle}");
        }
    }
}
