//! The path of a charged particle in a uniform field along y.
//!
//! Its direction in the bending plane is the angle phi from z towards x, which grows by the curvature for each cm of
//! arc. An arc is always measured in the bending plane.

use cutflow_particles::{RIGIDITY, Vector};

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
    pub fn new(position: Vector, momentum: Vector, charge: i8, field: f64) -> Self {
        let horizontal = (momentum.x * momentum.x + momentum.z * momentum.z).sqrt();
        let Vector { x: sin, y: slope, z: cos } = momentum * (1.0 / horizontal);
        Self { position, sin, cos, slope, curvature: -RIGIDITY * f64::from(charge) * field / horizontal, horizontal }
    }

    pub fn momentum(&self) -> Vector {
        Vector::new(self.sin, self.slope, self.cos) * self.horizontal
    }

    pub fn after(&self, arc: f64) -> Self {
        let (sin, cos) = libm::sincos(self.curvature * arc);
        self.turned(self.sin * cos + self.cos * sin, self.cos * cos - self.sin * sin, arc)
    }

    /// The arc to a plane across the beam, negative if it lies behind, and the helix there. Only a helix that heads
    /// downstream all the way has them.
    pub fn at_plane(&self, z: f64) -> Option<(f64, Self)> {
        let sin = self.sin + self.curvature * (z - self.position.z);
        if !(self.cos > 0.0 && sin.abs() < 1.0) {
            return None;
        }
        let cos = (1.0 - sin * sin).sqrt();
        let arc = self.arc_to(sin, cos);
        Some((arc, self.turned(sin, cos, arc)))
    }

    /// The arc after which the direction has this sine and cosine, within half a turn.
    pub fn arc_to(&self, sin: f64, cos: f64) -> f64 {
        libm::atan2(sin * self.cos - cos * self.sin, cos * self.cos + sin * self.sin) / self.curvature
    }

    fn turned(&self, sin: f64, cos: f64, arc: f64) -> Self {
        let radius = 1.0 / self.curvature;
        let step = Vector::new((self.cos - cos) * radius, self.slope * arc, (sin - self.sin) * radius);
        Self { position: self.position + step, sin, cos, ..*self }
    }
}
