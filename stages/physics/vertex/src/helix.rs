//! A track in a uniform field along z.
//!
//! A place on it is named by t, the path from the given point divided by the momentum. Then dr/dt = p and
//! dp/dt = k p x z, with k = c q B, and at fixed t both r and p are linear in the given point and momentum. Nothing
//! here is singular for a straight track, or for one along the field.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, PI};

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

/// 1 / first!, -1 / (first + 2)!, ...
const fn alternating_series<const N: usize>(first: usize) -> [f64; N] {
    let mut terms = [1.0; N];
    let mut i = 1;
    while i < N {
        let n = (first + 2 * i) as f64;
        terms[i] = -terms[i - 1] / (n * (n - 1.0));
        i += 1;
    }
    terms
}

/// sin and 1 - cos, to 1e-13, and to the last bit for small angles.
#[inline(always)]
fn sin_versine<S: Simd>(angle: Real<S>) -> (Real<S>, Real<S>) {
    const SIN: [f64; 9] = alternating_series(1);
    const COS: [f64; 10] = alternating_series(0);
    /// Adding this rounds to an integer.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    // Both are products of two functions of the half angle, so that a half turn's change of sign cancels.
    let half = angle * 0.5;
    let turns = half.mul_add(half.constant(FRAC_1_PI), half.constant(SHIFTER)) - SHIFTER;
    let half = turns.mul_add(half.constant(-PI), half);
    let square = half.square();
    let sin = half * square.polynomial(&SIN);
    let cos = square.polynomial(&COS);
    ((sin + sin) * cos, (sin + sin) * sin)
}

/// Good enough to start a search. Gives 0 at the origin.
#[inline(always)]
fn rough_atan2<S: Simd>(y: Real<S>, x: Real<S>) -> Real<S> {
    // A minimax fit of atan(u) / u on [0, 1], in u^2.
    const ATAN: [f64; 5] = [0.99997, -0.3317007, 0.1852148, -0.091925, 0.0238625];
    let across = y.abs();
    let along = x.abs();
    let ratio = across.min(along) / across.max(along).at_least(f64::MIN_POSITIVE);
    let angle = ratio * ratio.square().polynomial(&ATAN);
    let angle = (x.constant(FRAC_PI_2) - angle).when(across.above(along), angle);
    (x.constant(PI) - angle).when(x.below(x.constant(0.0)), angle).copysign(y)
}
