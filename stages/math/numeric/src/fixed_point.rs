//! A number wide enough to hold any sum of floats exactly.

use serde::{Deserialize, Serialize};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// The unit is the smallest float, 2^-1074.
const UNIT_EXPONENT: i32 = -1074;
const DIGIT_BITS: u32 = u64::BITS;
/// Floats reach into 33 digits, and carries into two more.
const DIGITS: usize = 35;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FixedPoint {
    /// The digits that are in use, each with its place. They have room to take 2^63 terms without a carry.
    digits: Vec<(u8, i128)>,
    /// The sum of the terms that are infinite or NaN.
    non_finite: f64,
}

impl FixedPoint {
    pub fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.non_finite += term;
            return;
        }
        let bits = term.abs().to_bits();
        // Subnormal floats have no hidden bit, and share the scale of the smallest normal ones.
        let shift = ((bits >> FRACTION_BITS) as u32).saturating_sub(1);
        let mantissa = bits - (u64::from(shift) << FRACTION_BITS);
        let shifted = i128::from(mantissa) << (shift % DIGIT_BITS);
        let sign = if term < 0.0 { -1 } else { 1 };
        let place = (shift / DIGIT_BITS) as u8;
        self.add_at(place, sign * i128::from(shifted as u64));
        self.add_at(place + 1, sign * (shifted >> DIGIT_BITS));
    }

    fn add_at(&mut self, place: u8, amount: i128) {
        match self.digits.iter_mut().find(|(known, _)| *known == place) {
            Some((_, digit)) => *digit += amount,
            None => self.digits.push((place, amount)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.non_finite += other.non_finite;
        for &(place, digit) in &other.digits {
            self.add_at(place, digit);
        }
    }

    /// The float nearest to the sum of this number and `terms`. A tie goes to the even one.
    pub fn rounded_with(&self, terms: [f64; 2]) -> f64 {
        let mut total = self.clone();
        for term in terms {
            total.add(term);
        }
        if total.non_finite.is_nan() {
            return f64::NAN;
        }
        if total.non_finite != 0.0 {
            return total.non_finite;
        }
        let positive = total.carried(1);
        let is_negative = positive[DIGITS - 1] == u64::MAX;
        if is_negative { -nearest(&total.carried(-1)) } else { nearest(&positive) }
    }

    /// The number times `sign`, in two's complement, with the lowest digit first.
    fn carried(&self, sign: i128) -> [u64; DIGITS] {
        let mut wide = [0; DIGITS];
        for &(place, digit) in &self.digits {
            wide[usize::from(place)] = sign * digit;
        }
        let mut digits = [0; DIGITS];
        let mut carry = 0;
        for place in 0..DIGITS {
            carry += wide[place];
            digits[place] = carry as u64;
            carry >>= DIGIT_BITS;
        }
        digits
    }
}

fn nearest(digits: &[u64; DIGITS]) -> f64 {
    let lower = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).saturating_sub(1);
    let leading = u128::from(digits[lower + 1]) << DIGIT_BITS | u128::from(digits[lower]);
    // The digits below can only break a tie, and so can the last bit of the leading two.
    let has_more = digits[..lower].iter().any(|&digit| digit != 0);
    libm::scalbn((leading | u128::from(has_more)) as f64, lower as i32 * DIGIT_BITS as i32 + UNIT_EXPONENT)
}
