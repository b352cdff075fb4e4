//! The cross-entropy of one row and its slope, in plain single-precision arithmetic that compilers vectorise.

/// Beyond this margin a row is as sure as it gets, and no product is subnormal.
const SUREST: f32 = 30.0;

/// exp(-|x|), to a part in a million: of a margin, the odds of the less likely class.
#[inline(always)]
pub fn falling_exp(x: f32) -> f32 {
    /// Adding this leaves a small whole number in the low bits of the sum.
    const SHIFTER: f32 = (3u32 << 22) as f32;
    let x = if x.abs() < SUREST { x.abs() } else { SUREST };
    let twos = x * -std::f32::consts::LOG2_E;
    let shifted = twos + SHIFTER;
    let r = (twos - (shifted - SHIFTER)) * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r / 720.0)))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// For a row whose sum lies `margin` towards its own class, the probability of the other class.
#[inline(always)]
pub fn mistake(margin: f32, odds: f32) -> f32 {
    (if margin < 0.0 { 1.0 } else { odds }) / (1.0 + odds)
}

#[inline(always)]
pub fn loss(margin: f32, odds: f32) -> f32 {
    // ln(1 + odds) = 2 atanh s
    let s = odds / (2.0 + odds);
    let square = s * s;
    let logarithm = s * (2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0 + square * 0.244))));
    logarithm - if margin < 0.0 { margin } else { 0.0 }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_libm() {
        for margin in (-2500..2500).map(|step| f64::from(step) / 100.0) {
            let odds = super::falling_exp(margin as f32);
            let (mistake, loss) = (super::mistake(margin as f32, odds), super::loss(margin as f32, odds));
            assert!((f64::from(mistake) * (1.0 + libm::exp(margin)) - 1.0).abs() < 1e-5, "at {margin}");
            assert!((f64::from(loss) / libm::log1p(libm::exp(-margin)) - 1.0).abs() < 1e-5, "at {margin}");
        }
    }
}
