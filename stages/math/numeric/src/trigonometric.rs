//! `sin`, `cos`, `sinh` and `cosh` of slices, in vector instructions and within three units in the last place.

use fearless_simd::prelude::*;

use crate::elementary::SHIFTER;
use crate::{exp, fused, map_f64, polynomial, vectorised};

/// pi / 2 in three pieces.
const HALF_PI: [f64; 3] = [std::f64::consts::FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];
/// Up to here those pieces are enough.
const MAX_ANGLE: f64 = 1e5;
/// Up to here the exponential is finite.
const MAX_EXPONENT: f64 = 700.0;

/// `sign^(i + 1) / (first + 2 i)!`: a Taylor series in the square, after its first term.
const fn series<const N: usize>(first: usize, sign: f64) -> [f64; N] {
    let mut terms = [0.0; N];
    let mut factorial = 1.0;
    let mut power = sign;
    let mut n = 1;
    while n < first + 2 * N - 1 {
        factorial *= n as f64;
        if n >= first && (n - first).is_multiple_of(2) {
            terms[(n - first) / 2] = power / factorial;
            power *= sign;
        }
        n += 1;
    }
    terms
}

/// The sine of `x` plus so many quarter turns.
#[inline(always)]
fn turned_sine<S: Simd>(simd: S, x: S::f64s, quarters: u64) -> S::f64s {
    const SINE: [f64; 8] = series(3, -1.0);
    const COSINE: [f64; 8] = series(2, -1.0);
    let shifted = x * std::f64::consts::FRAC_2_PI + SHIFTER;
    let n = shifted - SHIFTER;
    let rest = fused(simd, n, -HALF_PI[2], fused(simd, n, -HALF_PI[1], fused(simd, n, -HALF_PI[0], x)));
    let square = rest * rest;
    let sine = fused(simd, rest * square, polynomial(simd, square, &SINE), rest);
    let cosine = fused(simd, square, polynomial(simd, square, &COSINE), S::f64s::splat(simd, 1.0));

    let quadrant = shifted.bitcast::<S::u64s>() + quarters;
    let value = (quadrant & 1).simd_eq(1).select(cosine, sine);
    (value.bitcast::<S::u64s>() ^ ((quadrant & 2) << 62)).bitcast()
}

#[inline(always)]
fn hyperbolic_sine<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    const SERIES: [f64; 9] = series(3, 1.0);
    let size = x.abs();
    let square = size * size;
    let small = fused(simd, size * square, polynomial(simd, square, &SERIES), size);
    let rising = exp(simd, size);
    let large = (rising - S::f64s::splat(simd, 1.0) / rising) * 0.5;
    size.simd_lt(1.0).select(small, large).copysign(x)
}

#[inline(always)]
fn hyperbolic_cosine<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    const SERIES: [f64; 9] = series(2, 1.0);
    let size = x.abs();
    let square = size * size;
    let one = S::f64s::splat(simd, 1.0);
    // The series never falls below 1, as a rounded sum of exponentials could.
    let small = fused(simd, square, polynomial(simd, square, &SERIES), one);
    let rising = exp(simd, size);
    size.simd_lt(1.0).select(small, (rising + one / rising) * 0.5)
}

/// Applies `fast` to all the values, but `exact` to the rare ones that are larger than `limit`.
#[inline(always)]
fn within(values: &mut [f64], limit: f64, exact: fn(f64) -> f64, fast: impl FnOnce(&mut [f64])) {
    let mut beyond = Vec::new();
    if values.iter().fold(false, |found, value| found | (value.abs() > limit)) {
        let large = values.iter().enumerate().filter(|(_, value)| value.abs() > limit);
        beyond.extend(large.map(|(position, &value)| (position, exact(value))));
    }
    fast(values);
    for (position, result) in beyond {
        values[position] = result;
    }
}

macro_rules! of_slices {
    ($name:ident, $limit:expr, $exact:expr, |$simd:ident, $x:ident| $kernel:expr) => {
        /// Replaces each value with the function's.
        pub fn $name(values: &mut [f64]) {
            vectorised!($simd => within(values, $limit, $exact, #[inline(always)] |values| {
                map_f64($simd, values, #[inline(always)] |$x| $kernel);
            }));
        }
    };
}

of_slices!(sines, MAX_ANGLE, libm::sin, |simd, x| turned_sine(simd, x, 0));
of_slices!(cosines, MAX_ANGLE, libm::cos, |simd, x| turned_sine(simd, x, 1));
of_slices!(hyperbolic_sines, MAX_EXPONENT, libm::sinh, |simd, x| hyperbolic_sine(simd, x));
of_slices!(hyperbolic_cosines, MAX_EXPONENT, libm::cosh, |simd, x| hyperbolic_cosine(simd, x));

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Rng, available_levels};

    fn inputs() -> Vec<f64> {
        let mut rng = Rng::new(4, 0);
        let mut inputs = vec![0.0, 5e-324, 1.0, 710.0, 1e300, f64::INFINITY, f64::NAN];
        for scale in [1e-3, 1.0, 7.0, 720.0, 2e5] {
            inputs.extend((0..20_000).map(|_| rng.between(-scale, scale)));
        }
        inputs.extend((1..60_000).step_by(7).map(|quarters| f64::from(quarters) * HALF_PI[0]));
        inputs
    }

    #[test]
    fn they_agree_with_libm() {
        let cases = [
            (sines as fn(&mut [f64]), libm::sin as fn(f64) -> f64),
            (cosines, libm::cos),
            (hyperbolic_sines, libm::sinh),
            (hyperbolic_cosines, libm::cosh),
        ];
        for (ours, theirs) in cases {
            let mut results = inputs();
            ours(&mut results);
            for (x, result) in inputs().into_iter().zip(results) {
                let is_near = result.to_bits().abs_diff(theirs(x).to_bits()) <= 3;
                assert!(is_near || (result.is_nan() && theirs(x).is_nan()), "at {x}: {result} against {}", theirs(x));
            }
        }
    }

    #[test]
    fn every_width_gives_the_same_bits() {
        let results = Vec::from_iter(available_levels().into_iter().map(|level| {
            let mut values = Vec::from_iter(inputs().into_iter().filter(|x| x.abs() < MAX_EXPONENT));
            vectorised!(level, simd => map_f64(simd, &mut values, |x| {
                turned_sine(simd, x, 1) * hyperbolic_sine(simd, x) / hyperbolic_cosine(simd, x)
            }));
            values
        }));
        assert!(results.iter().all(|result| *result == results[0]));
    }
}
