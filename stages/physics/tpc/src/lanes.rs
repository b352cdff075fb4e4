//! Several particles at once, one in each lane of a vector.
//!
//! Random numbers are drawn one particle at a time, in a fixed order. The arithmetic that no later draw waits for is
//! then done here, for a few particles together.

use std::ops::{Add, Mul};

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{MOST_LANES, Real};
use cutflow_particles::Vector;

/// One number of each of a few items. Spare lanes repeat the last item.
#[inline(always)]
pub fn gather<S: Simd, T>(simd: S, items: &[T], of: impl Fn(&T) -> f64) -> Real<S> {
    let mut values = [0.0; MOST_LANES];
    for lane in 0..Real::<S>::LANES {
        values[lane] = of(&items[lane.min(items.len() - 1)]);
    }
    Real::load(simd, &values)
}

#[derive(Clone, Copy)]
pub struct Vectors<S: Simd> {
    pub x: Real<S>,
    pub y: Real<S>,
    pub z: Real<S>,
}

impl<S: Simd> Vectors<S> {
    #[inline(always)]
    pub fn new(x: Real<S>, y: Real<S>, z: Real<S>) -> Self {
        Self { x, y, z }
    }

    #[inline(always)]
    pub fn gather<T>(simd: S, items: &[T], of: impl Fn(&T) -> Vector) -> Self {
        let x = gather(simd, items, |item| of(item).x);
        let y = gather(simd, items, |item| of(item).y);
        Self::new(x, y, gather(simd, items, |item| of(item).z))
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Vector {
        Vector::new(self.x.lanes()[lane], self.y.lanes()[lane], self.z.lanes()[lane])
    }

    #[inline(always)]
    pub fn squared(self) -> Real<S> {
        self.x * self.x + self.y * self.y + self.z * self.z
    }

    /// Of a momentum: 1 / (beta p), which scales the angle of multiple scattering.
    #[inline(always)]
    pub fn inverse_beta_p(self, mass: Real<S>) -> Real<S> {
        (mass * mass + self.squared()).sqrt() / self.squared()
    }
}

impl<S: Simd> Add for Vectors<S> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl<S: Simd> Mul<Real<S>> for Vectors<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: Real<S>) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

/// Within a few units in the last place, away from the origin.
#[inline(always)]
pub fn atan2<S: Simd>(y: Real<S>, x: Real<S>) -> Real<S> {
    use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};
    /// The Taylor series of the arc tangent after its first term, in the square of the tangent.
    const SERIES: [f64; 20] = {
        let mut terms = [0.0; 20];
        let mut i = 0;
        while i < terms.len() {
            terms[i] = [-1.0, 1.0][i % 2] / (2 * i + 3) as f64;
            i += 1;
        }
        terms
    };
    let low = y.abs().min(x.abs());
    let high = y.abs().max(x.abs());
    // Beyond pi / 8, the angle is taken from the diagonal.
    let steep = low.above(high * (SQRT_2 - 1.0));
    let tangent = (low - high).when(steep, low) / (low + high).when(steep, high);
    let angle = tangent + tangent * tangent.square() * tangent.square().polynomial(&SERIES);
    let angle = (angle + FRAC_PI_4).when(steep, angle);
    let angle = (-angle + FRAC_PI_2).when(y.abs().above(x.abs()), angle);
    (-angle + PI).when(x.below(x.constant(0.0)), angle).copysign(y)
}
