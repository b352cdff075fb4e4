//! Elementary functions in single precision, for the inner loops of training.
//!
//! Those of one number use plain arithmetic, so that the compiler vectorises the loops that call them.

use std::f32::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;

use crate::fused;

/// exp(-|x|), to a few parts in a million. It falls no further beyond 30, so that no product with it is subnormal.
#[inline(always)]
pub fn falling_exp(x: f32) -> f32 {
    const LARGEST: f32 = 30.0;
    /// Adding this leaves a small integer in the low bits of the sum.
    const SHIFTER: f32 = (3u32 << 22) as f32;
    let x = if x.abs() < LARGEST { x.abs() } else { LARGEST };
    let twos = x * -LOG2_E;
    let shifted = twos + SHIFTER;
    let r = (twos - (shifted - SHIFTER)) * LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r / 720.0)))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// ln(1 + x), for x from 0 to 1.
#[inline(always)]
pub fn ln_1p(x: f32) -> f32 {
    // ln(1 + x) = 2 atanh s
    let s = x / (2.0 + x);
    let square = s * s;
    s * (2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0 + square * 0.244))))
}

/// ln x, for x from 1 up.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    let twos = (x.to_bits() >> 23) as i32 - 127;
    let mantissa = f32::from_bits(x.to_bits() & 0x007f_ffff | 1f32.to_bits());
    twos as f32 * LN_2 + ln_1p(mantissa - 1.0)
}

/// A minimax ratio of two quartics in x^2, within 4e-7 of tanh. The terms are paired to shorten the wait for them.
#[inline(always)]
pub fn tanh<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, x: V) -> V {
    const SATURATION: f32 = 8.5;
    const NUMERATOR: [f32; 4] = [0.134_158_6, 3.537_078_6e-3, 2.129_938_7e-5, 1.433_302_7e-8];
    const DENOMINATOR: [f32; 4] = [0.467_491_87, 2.603_449_1e-2, 3.353_772_6e-4, 8.171_889_5e-7];
    let x = x.max(V::splat(simd, -SATURATION)).min(V::splat(simd, SATURATION));
    let square = x * x;
    x * quartic(simd, square, NUMERATOR) / quartic(simd, square, DENOMINATOR)
}

/// 1 + c[0] u + ... + c[3] u^4
#[inline(always)]
fn quartic<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, u: V, c: [f32; 4]) -> V {
    let low = fused(simd, u, V::splat(simd, c[0]), V::splat(simd, 1.0));
    let middle = fused(simd, u, V::splat(simd, c[2]), V::splat(simd, c[1]));
    let square = u * u;
    fused(simd, square, fused(simd, square, V::splat(simd, c[3]), middle), low)
}

#[cfg(test)]
mod tests {
    use fearless_simd::f32x16;

    use super::*;
    use crate::{available_levels, vectorised};

    #[test]
    fn the_exponential_and_the_logarithm_agree_with_libm() {
        for x in (-2500..2500).map(|step| step as f32 / 100.0) {
            assert!((falling_exp(x) / libm::expf(-x.abs()) - 1.0).abs() < 1e-5, "at {x}");
        }
        for x in (100..25_600).map(|step| step as f32 / 100.0) {
            assert!((ln(x) - libm::logf(x)).abs() < 1e-5, "at {x}");
        }
    }

    #[test]
    fn tanh_agrees_with_libm_at_every_width() {
        for start in (-12_000..12_000).step_by(16) {
            let x: [f32; 16] = std::array::from_fn(|lane| (start + lane as i32) as f32 * 1e-3);
            let at_level = |level| vectorised!(level, simd => tanh(simd, f32x16::load_array(simd, x)).to_array());
            let results = Vec::from_iter(available_levels().into_iter().map(at_level));
            assert!(results.iter().all(|result| *result == results[0]), "near {}", x[0]);
            for (x, ours) in x.into_iter().zip(results[0]) {
                assert!((f64::from(ours) - libm::tanh(x.into())).abs() < 4e-7, "at {x}");
            }
        }
    }
}
