//! The Faddeeva function w(z) = exp(-z²) erfc(-iz) in the upper half plane, to about 13 digits.
//!
//! It is Weideman's rational approximation (1994): w = 2 p(Z) / (L - iz)² + 1 / (√π (L - iz)), with
//! Z = (L + iz) / (L - iz). It has no branches, so it suits vectors.

use std::f64::consts::{FRAC_2_SQRT_PI, PI, SQRT_2};
use std::sync::LazyLock;

use cutflow_numeric::{Real, Simd};

const TERMS: usize = 32;
const PER_ROOT_PI: f64 = 0.5 * FRAC_2_SQRT_PI;

pub struct Faddeeva {
    length: f64,
    /// Those of p, with the constant term first.
    coefficients: [f64; TERMS],
}

pub static FADDEEVA: LazyLock<Faddeeva> = LazyLock::new(|| {
    const POINTS: i32 = 2 * TERMS as i32;
    let length = (TERMS as f64 / SQRT_2).sqrt();
    let coefficient = |n: usize| {
        let term = |k: i32| {
            let angle = PI * f64::from(k) / f64::from(POINTS);
            let t = length * libm::tan(0.5 * angle);
            libm::exp(-t * t) * (length * length + t * t) * libm::cos((n + 1) as f64 * angle)
        };
        (1 - POINTS..POINTS).map(term).sum::<f64>() / f64::from(2 * POINTS)
    };
    Faddeeva { length, coefficients: std::array::from_fn(coefficient) }
});

impl Faddeeva {
    /// The real and the imaginary part of w(x + iy).
    #[inline(always)]
    pub fn at<S: Simd>(&self, x: Real<S>, y: f64) -> [Real<S>; 2] {
        let per_norm = (x.square() + (self.length + y) * (self.length + y)).recip();
        let reciprocal = [per_norm * (self.length + y), per_norm * x];
        let z = [reciprocal[0] * (2.0 * self.length) - 1.0, reciprocal[1] * (2.0 * self.length)];

        // Dividing by the real quadratic that has the root Z takes half the work of Horner's rule.
        let twice_real = z[0] * 2.0;
        let minus_norm = -(z[0].square() + z[1].square());
        let mut linear = x.constant(self.coefficients[TERMS - 1]);
        let mut constant = x.constant(self.coefficients[TERMS - 2]);
        for &coefficient in self.coefficients[..TERMS - 2].iter().rev() {
            let next = linear.mul_add(twice_real, constant);
            constant = linear.mul_add(minus_norm, x.constant(coefficient));
            linear = next;
        }
        let polynomial = [linear * z[0] + constant, linear * z[1]];
        let [real, imaginary] = product(polynomial, reciprocal);
        product([real * 2.0 + PER_ROOT_PI, imaginary * 2.0], reciprocal)
    }

    /// exp(y²) erfc(y), which is w(iy), for y that is not negative.
    #[inline(always)]
    pub fn scaled_erfc<S: Simd>(&self, y: Real<S>) -> Real<S> {
        let reciprocal = (y + self.length).recip();
        let z = reciprocal * (2.0 * self.length) - 1.0;
        (z.polynomial(&self.coefficients) * reciprocal * 2.0 + PER_ROOT_PI) * reciprocal
    }
}

#[inline(always)]
fn product<S: Simd>(a: [Real<S>; 2], b: [Real<S>; 2]) -> [Real<S>; 2] {
    [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]
}
