//! The path of a charged particle in a uniform field along y.
//!
//! Its direction in the bending plane is the angle phi from z towards x, which grows by the curvature for each cm of
//! arc. An arc is always measured in the bending plane.

use cutflow_numeric::angles::atan2;
use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Mask, Real};
use cutflow_particles::{RIGIDITY, Vector};

use crate::lanes::{Vectors, gather};

#[derive(Clone, Copy, Debug)]
pub struct Helix {
    pub position: Vector,
    pub sin: f64,
    pub cos: f64,
    /// The rise in y for each cm of arc.
    pub slope: f64,
    pub curvature: f64,
    /// The momentum in the bending plane.
    pub horizontal: f64,
}

impl Helix {
    pub fn momentum(&self) -> Vector {
        Vector::new(self.sin, self.slope, self.cos) * self.horizontal
    }

    pub fn after(&self, arc: f64) -> Self {
        let (turn_sin, turn_cos) = libm::sincos(self.curvature * arc);
        let sin = self.sin * turn_cos + self.cos * turn_sin;
        let cos = self.cos * turn_cos - self.sin * turn_sin;
        let radius = 1.0 / self.curvature;
        let step = Vector::new((self.cos - cos) * radius, self.slope * arc, (sin - self.sin) * radius);
        Self { position: self.position + step, sin, cos, ..*self }
    }
}

/// A [`Helix`] in each lane.
#[derive(Clone, Copy)]
pub struct Helices<S: Simd> {
    pub position: Vectors<S>,
    pub sin: Real<S>,
    pub cos: Real<S>,
    pub slope: Real<S>,
    pub curvature: Real<S>,
    pub horizontal: Real<S>,
}

/// Where helices meet a plane across the beam.
pub struct Crossings<S: Simd> {
    /// Only a helix that heads downstream all the way does.
    pub reaches: Mask<S>,
    /// Negative if the plane lies behind.
    pub arc: Real<S>,
    pub there: Helices<S>,
}

impl<S: Simd> Helices<S> {
    #[inline(always)]
    pub fn new(position: Vectors<S>, momentum: Vectors<S>, charge: Real<S>, field: f64) -> Self {
        let horizontal = (momentum.x * momentum.x + momentum.z * momentum.z).sqrt();
        let Vectors { x: sin, y: slope, z: cos } = momentum * horizontal.recip();
        Self { position, sin, cos, slope, curvature: charge * -RIGIDITY * field / horizontal, horizontal }
    }

    #[inline(always)]
    pub fn gather<T>(simd: S, items: &[T], of: impl Fn(&T) -> &Helix) -> Self {
        Self {
            position: Vectors::gather(simd, items, |item| of(item).position),
            sin: gather(simd, items, |item| of(item).sin),
            cos: gather(simd, items, |item| of(item).cos),
            slope: gather(simd, items, |item| of(item).slope),
            curvature: gather(simd, items, |item| of(item).curvature),
            horizontal: gather(simd, items, |item| of(item).horizontal),
        }
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Helix {
        Helix {
            position: self.position.lane(lane),
            sin: self.sin.lanes()[lane],
            cos: self.cos.lanes()[lane],
            slope: self.slope.lanes()[lane],
            curvature: self.curvature.lanes()[lane],
            horizontal: self.horizontal.lanes()[lane],
        }
    }

    #[inline(always)]
    pub fn momentum(&self) -> Vectors<S> {
        Vectors::new(self.sin, self.slope, self.cos) * self.horizontal
    }

    #[inline(always)]
    pub fn at_plane(&self, z: Real<S>) -> Crossings<S> {
        let one = z.constant(1.0);
        let sin = self.sin + self.curvature * (z - self.position.z);
        let cos = (one - sin * sin).sqrt();
        let arc = atan2(sin * self.cos - cos * self.sin, cos * self.cos + sin * self.sin) / self.curvature;
        let radius = self.curvature.recip();
        let step = Vectors::new((self.cos - cos) * radius, self.slope * arc, (sin - self.sin) * radius);
        let there = Self { position: self.position + step, sin, cos, ..*self };
        Crossings { reaches: self.cos.is_positive() & sin.abs().below(one), arc, there }
    }
}

impl<S: Simd> Crossings<S> {
    /// The arc to the plane, and the helix there.
    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Option<(f64, Helix)> {
        if self.reaches.to_bitmask() >> lane & 1 == 0 {
            return None;
        }
        Some((self.arc.lanes()[lane], self.there.lane(lane)))
    }
}
