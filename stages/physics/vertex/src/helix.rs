//! A track in a uniform field along z.
//!
//! A place on it is named by t, the path from the given point divided by the momentum. Then dr/dt = p and
//! dp/dt = k p x z, with k = c q B, and at fixed t both r and p are linear in the given point and momentum. Nothing
//! here is singular for a straight track, or for one along the field.

use cutflow_numeric::angles::{rough_atan2, sin_versine};
use cutflow_numeric::{Real, Simd};

use crate::lanes::FIELDS;
use crate::space::Vector;

/// No step of a search turns a track by more than this many radians.
pub const LARGEST_TURN: f64 = 0.7;
/// A bound on the relative error of [`Helix::turn_towards`].
pub const ROUGHNESS: f64 = 4e-5;

#[derive(Clone, Copy)]
pub struct Helix<S: Simd> {
    pub position: Vector<S>,
    pub momentum: Vector<S>,
    pub k: Real<S>,
    /// 1 / k, but 0 for a straight track.
    pub inverse_k: Real<S>,
}

/// What going on by t does to any track of one charge.
#[derive(Clone, Copy)]
pub struct Transport<S: Simd> {
    t: Real<S>,
    cos: Real<S>,
    sin: Real<S>,
    /// sin kt / k
    forward: Real<S>,
    /// (1 - cos kt) / k
    sideways: Real<S>,
}

impl<S: Simd> Helix<S> {
    #[inline(always)]
    pub fn new(position: Vector<S>, momentum: Vector<S>, k: Real<S>) -> Self {
        Self { position, momentum, k, inverse_k: k.recip().when(k.recip().is_finite(), k.constant(0.0)) }
    }

    #[inline(always)]
    pub fn from_fields([x, y, z, px, py, pz, k, inverse_k]: [Real<S>; FIELDS]) -> Self {
        Self { position: Vector::new(x, y, z), momentum: Vector::new(px, py, pz), k, inverse_k }
    }

    #[inline(always)]
    pub fn fields(&self) -> [Real<S>; FIELDS] {
        let r = self.position;
        let p = self.momentum;
        [r.x, r.y, r.z, p.x, p.y, p.z, self.k, self.inverse_k]
    }

    #[inline(always)]
    pub fn transport(&self, t: Real<S>) -> Transport<S> {
        let (sin, versine) = sin_versine(self.k * t);
        let forward = t.when(self.inverse_k.is_zero(), sin * self.inverse_k);
        Transport { t, cos: t.constant(1.0) - versine, sin, forward, sideways: versine * self.inverse_k }
    }

    /// The position and momentum at t.
    #[inline(always)]
    pub fn at(&self, t: Real<S>) -> (Vector<S>, Vector<S>) {
        let transport = self.transport(t);
        (transport.carry(self.position, self.momentum), transport.turn(self.momentum))
    }

    /// `direction` . dp/dt, where the momentum is `momentum`.
    #[inline(always)]
    pub fn bending_along(&self, direction: Vector<S>, momentum: Vector<S>) -> Real<S> {
        self.k * direction.cross_z(momentum)
    }

    /// A step of t along the tangent misses the helix by at most this times t^2.
    #[inline(always)]
    pub fn sag(&self) -> Real<S> {
        self.k.abs() * self.momentum.dot_xy(self.momentum).sqrt() * 0.5
    }

    /// Roughly the t, within half a turn, at which (cos kt, sin kt) points along (`x`, `y`).
    #[inline(always)]
    pub fn turn_towards(&self, x: Real<S>, y: Real<S>) -> Real<S> {
        rough_atan2(y, x) * self.inverse_k
    }
}

impl<S: Simd> Transport<S> {
    /// How far a track goes that starts with momentum `p`.
    #[inline(always)]
    pub fn displacement(&self, p: Vector<S>) -> Vector<S> {
        Vector::new(
            p.x.mul_add(self.forward, p.y * self.sideways),
            p.y.mul_add(self.forward, -(p.x * self.sideways)),
            p.z * self.t,
        )
    }

    /// `r` plus the displacement.
    #[inline(always)]
    pub fn carry(&self, r: Vector<S>, p: Vector<S>) -> Vector<S> {
        Vector::new(
            p.x.mul_add(self.forward, p.y.mul_add(self.sideways, r.x)),
            p.y.mul_add(self.forward, p.x.mul_add(-self.sideways, r.y)),
            p.z.mul_add(self.t, r.z),
        )
    }

    #[inline(always)]
    pub fn turn(&self, p: Vector<S>) -> Vector<S> {
        Vector::new(p.x.mul_add(self.cos, p.y * self.sin), p.y.mul_add(self.cos, -(p.x * self.sin)), p.z)
    }

    /// The transposes of `displacement` and `turn`, which take a gradient back to the given point.
    #[inline(always)]
    pub fn transposed(&self) -> Self {
        Self { sin: -self.sin, sideways: -self.sideways, ..*self }
    }
}

#[inline(always)]
pub fn turn_slightly<S: Simd>(p: Vector<S>, angle: Real<S>) -> Vector<S> {
    let cos = angle.constant(1.0) - angle.square() * 0.5;
    Vector::new(p.x.mul_add(cos, p.y * angle), p.y.mul_add(cos, -(p.x * angle)), p.z)
}
