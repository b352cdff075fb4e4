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
