//! Lets one formula serve a single track, and a track in each lane of a vector.

use std::ops::{Add, Div, Mul, Sub};

use cutflow_numeric::{Real, Simd};

pub trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Mul<f64, Output = Self>
{
    /// `value` in as many lanes as this has.
    fn constant(self, value: f64) -> Self;
    fn sqrt(self) -> Self;
    fn at_least(self, floor: f64) -> Self;
}

impl Number for f64 {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn at_least(self, floor: f64) -> Self {
        if self > floor { self } else { floor }
    }
}

impl<S: Simd> Number for Real<S> {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        self.constant(value)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn at_least(self, floor: f64) -> Self {
        self.at_least(floor)
    }
}

#[inline(always)]
pub fn square<T: Number>(x: T) -> T {
    x * x
}

/// The places of the bits that are set, rising.
#[inline(always)]
pub fn each_lane(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if bits == 0 {
            return None;
        }
        let lane = bits.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(lane)
    })
}

/// To 1e-12, and 0 at the origin.
#[inline(always)]
pub fn atan2<S: Simd>(y: Real<S>, x: Real<S>) -> Real<S> {
    use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};
    const TAYLOR: [f64; 14] = {
        let mut terms = [0.0; 14];
        let mut i = 0;
        while i < terms.len() {
            terms[i] = [1.0, -1.0][i % 2] / (2 * i + 1) as f64;
            i += 1;
        }
        terms
    };
    let low = y.abs().min(x.abs());
    let high = y.abs().max(x.abs()).at_least(f64::MIN_POSITIVE);
    // Beyond pi / 8, the angle is taken from the diagonal.
    let steep = low.above(high * (SQRT_2 - 1.0));
    let tangent = (low - high).when(steep, low) / (low + high).when(steep, high);
    let angle = tangent * tangent.square().polynomial(&TAYLOR);
    let angle = (angle + FRAC_PI_4).when(steep, angle);
    let angle = (-angle + FRAC_PI_2).when(y.abs().above(x.abs()), angle);
    (-angle + PI).when(x.below(x.constant(0.0)), angle).copysign(y)
}

#[cfg(test)]
mod tests {
    use cutflow_numeric::{Rng, vectorised};

    use super::*;

    #[test]
    fn atan2_agrees_with_libm() {
        let mut rng = Rng::new(1, 0);
        for (y, x) in (0..10_000).map(|_| (rng.normal(), rng.normal())).chain([(0.0, 0.0), (1.0, 0.0), (0.0, -1.0)]) {
            let ours = vectorised!(simd => atan2(Real::splat(simd, y), Real::splat(simd, x)).lanes()[0]);
            assert!((ours - libm::atan2(y, x)).abs() < 1e-12, "at {x}, {y}");
        }
    }
}
