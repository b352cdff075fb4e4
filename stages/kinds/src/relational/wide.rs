//! Sums with twice the digits of an f64, so that the order of their terms all but never shows in the rounded result.

use std::ops::{Add, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

/// A number, or a vector of them, and what rounding it to f64 left out.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Wide<T = f64>(pub T, pub T);

impl Wide {
    pub fn rounded(self) -> f64 {
        // An infinite sum leaves NaN as its remainder.
        if self.1.is_finite() { self.0 + self.1 } else { self.0 }
    }

    pub fn divided_by(self, divisor: f64) -> f64 {
        let quotient = self.rounded() / divisor;
        let remainder = (self + Self::from(-quotient) * divisor.into()).rounded();
        Self(quotient, remainder / divisor).rounded()
    }
}

impl From<f64> for Wide {
    fn from(value: f64) -> Self {
        Self(value, 0.0)
    }
}

impl<T: Copy + Add<Output = T> + Sub<Output = T>> Add for Wide<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = self.0 + other.0;
        let added = sum - self.0;
        Self(sum, self.1 + (other.1 + ((self.0 - (sum - added)) + (other.0 - added))))
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = self.0 * other.0;
        Self(product, libm::fma(self.0, other.0, -product) + (self.0 * other.1 + self.1 * (other.0 + other.1)))
    }
}

impl Neg for Wide {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}
