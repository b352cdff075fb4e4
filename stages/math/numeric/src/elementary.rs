//! `exp` and `ln` on vectors, within two units in the last place over the whole range, and a faster `exp` for fits.

use fearless_simd::prelude::*;

use crate::Real;

/// ln 2 in two pieces. The first has 21 trailing zero bits, so its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3fe6_2e42_fee0_0000);
const LN_2_LOW: f64 = f64::from_bits(0x3dea_39ef_3579_3c76);
/// Adding this leaves a small integer in the low bits of the sum.
pub const SHIFTER: f64 = (3u64 << 51) as f64;
const EXPONENT_BIAS: f64 = 1023.0;

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn fused<S: Simd, V: SimdFloat<S>>(simd: S, a: V, b: impl SimdInto<V, S>, c: V) -> V {
    // Emulated, it is some fifty instructions, and a large kernel with all of them inlined takes minutes to compile.
    #[inline(never)]
    fn called<S: Simd, V: SimdFloat<S>>(a: V, b: V, c: V) -> V {
        a.mul_add_precise(b, c)
    }
    if simd.level().is_fallback() { called(a, b.simd_into(simd), c) } else { a.mul_add_precise(b, c) }
}

/// Horner's rule, with the constant term first.
#[inline(always)]
pub fn polynomial<S: Simd, V: SimdFloat<S>, const N: usize>(simd: S, x: V, coefficients: &[V::Element; N]) -> V {
    let mut sum = V::splat(simd, coefficients[N - 1]);
    for i in (0..N - 1).rev() {
        sum = fused(simd, sum, x, V::splat(simd, coefficients[i]));
    }
    sum
}

#[inline(always)]
fn power_of_two<S: Simd>(n: S::f64s) -> S::f64s {
    ((n + (SHIFTER + EXPONENT_BIAS)).bitcast::<S::u64s>() << 52).bitcast()
}

#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    const TAYLOR: [f64; 14] = {
        let mut terms = [1.0; 14];
        let mut factorial = 1.0;
        let mut i = 1;
        while i < 14 {
            factorial *= i as f64;
            terms[i] = 1.0 / factorial;
            i += 1;
        }
        terms
    };
    let splat = |value: f64| S::f64s::splat(simd, value);
    let x = x.simd_gt(710.0).select(splat(710.0), x.simd_lt(-746.0).select(splat(-746.0), x));
    let n = (x * std::f64::consts::LOG2_E + SHIFTER) - SHIFTER;
    let reduced = fused(simd, n, -LN_2_LOW, fused(simd, n, -LN_2_HIGH, x));
    // Scaling in two halves reaches the subnormal numbers and infinity.
    let half = (n * 0.5 + SHIFTER) - SHIFTER;
    polynomial(simd, reduced, &TAYLOR) * power_of_two::<S>(half) * power_of_two::<S>(n - half)
}

/// The exponential to 14 digits, in half the time that full precision would take. It is zero where its square would be
/// subnormal, since some processors handle such numbers very slowly.
#[inline(always)]
pub fn fast_exp<S: Simd>(x: Real<S>) -> Real<S> {
    const REACH: [f64; 2] = [-300.0, 709.0];
    /// Adding this rounds a number to an integer, and leaves the bits of two to that power at the low end.
    const BIASED_SHIFTER: f64 = SHIFTER + EXPONENT_BIAS;
    const TAYLOR: [f64; 12] = {
        let mut terms = [1.0; 12];
        let mut i = 1;
        while i < terms.len() {
            terms[i] = terms[i - 1] / i as f64;
            i += 1;
        }
        terms
    };
    let shifted = x * std::f64::consts::LOG2_E + BIASED_SHIFTER;
    let reduced = (shifted - BIASED_SHIFTER).mul_add(x.constant(-std::f64::consts::LN_2), x);
    let power_of_two = Real((shifted.0.bitcast::<S::u64s>() << 52).bitcast());
    let value =
        x.constant(f64::INFINITY).when(x.above(x.constant(REACH[1])), reduced.polynomial(&TAYLOR) * power_of_two);
    x.constant(0.0).when(x.below(x.constant(REACH[0])), value)
}

#[inline(always)]
pub fn ln<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    // ln m = 2 atanh s = 2 s + s^3 (2/3 + 2 s^2 / 5 + ...), with s = (m - 1) / (m + 1).
    const ATANH: [f64; 10] = {
        let mut terms = [0.0; 10];
        let mut i = 0;
        while i < 10 {
            terms[i] = 2.0 / (2 * i + 3) as f64;
            i += 1;
        }
        terms
    };
    const FRACTION: u64 = (1 << 52) - 1;
    const ROOT_HALF: u64 = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let splat = |value: f64| S::f64s::splat(simd, value);

    let subnormal = x.simd_lt(f64::MIN_POSITIVE);
    let bits = subnormal.select(x * (1u64 << 54) as f64, x).bitcast::<S::u64s>() + (1f64.to_bits() - ROOT_HALF);
    let biased = ((bits >> 52) | SHIFTER.to_bits()).bitcast::<S::f64s>() - SHIFTER;
    let n = biased - subnormal.select(splat(EXPONENT_BIAS + 54.0), splat(EXPONENT_BIAS));
    let f = ((bits & FRACTION) + ROOT_HALF).bitcast::<S::f64s>() - 1.0;

    let s = f / (f + 2.0);
    let tail = s * s * polynomial(simd, s * s, &ATANH);
    let result = fused(simd, n, LN_2_HIGH, f + fused(simd, s, tail - f, n * LN_2_LOW));

    let edge = x.simd_eq(0.0).select(splat(f64::NEG_INFINITY), x.simd_gt(0.0).select(x, splat(f64::NAN)));
    (x.simd_gt(0.0) & x.simd_lt(f64::INFINITY)).select(result, edge)
}

/// Replaces each value by `function` of it, a vector at a time.
#[inline(always)]
pub fn map_f64<S: Simd>(simd: S, values: &mut [f64], function: impl Fn(S::f64s) -> S::f64s) {
    let mut chunks = values.chunks_exact_mut(S::f64s::LEN);
    for chunk in &mut chunks {
        function(S::f64s::from_slice(simd, chunk)).store_slice(chunk);
    }
    let rest = chunks.into_remainder();
    if !rest.is_empty() {
        let padded = function(S::f64s::from_fn(simd, |lane| rest[lane.min(rest.len() - 1)]));
        rest.copy_from_slice(&padded.as_slice()[..rest.len()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Rng, available_levels};

    const EDGES: [f64; 11] =
        [0.0, -0.0, 1.0, -1.0, 5e-324, 709.7, 709.8, -745.0, f64::INFINITY, -f64::INFINITY, f64::NAN];

    fn assert_agrees(inputs: &[f64], results: Vec<Vec<f64>>, reference: fn(f64) -> f64) {
        for (i, &x) in inputs.iter().enumerate() {
            let ours = results[0][i];
            let theirs = reference(x);
            if theirs.is_nan() {
                assert!(results.iter().all(|result| result[i].is_nan()), "at {x}");
                continue;
            }
            assert!(ours.to_bits().abs_diff(theirs.to_bits()) <= 2, "at {x}: {ours} against {theirs}");
            assert!(results.iter().all(|result| result[i].to_bits() == ours.to_bits()), "widths differ at {x}");
        }
    }

    #[test]
    fn exp_agrees_with_libm_at_every_width() {
        let mut rng = Rng::new(1, 0);
        let inputs: Vec<f64> = (0..100_000).map(|_| rng.between(-750.0, 715.0)).chain(EDGES).collect();
        let results = available_levels().into_iter().map(|level| {
            let mut values = inputs.clone();
            crate::vectorised!(level, simd => map_f64(simd, &mut values, |x| exp(simd, x)));
            values
        });
        assert_agrees(&inputs, results.collect(), libm::exp);
    }

    #[test]
    fn ln_agrees_with_libm_at_every_width() {
        let mut rng = Rng::new(2, 0);
        let draw = |i| if i % 2 == 0 { f64::from_bits(rng.bits()) } else { rng.between(0.5, 2.0) };
        let inputs: Vec<f64> = (0..100_000).map(draw).chain(EDGES).collect();
        let results = available_levels().into_iter().map(|level| {
            let mut values = inputs.clone();
            crate::vectorised!(level, simd => map_f64(simd, &mut values, |x| ln(simd, x)));
            values
        });
        assert_agrees(&inputs, results.collect(), libm::log);
    }
}
