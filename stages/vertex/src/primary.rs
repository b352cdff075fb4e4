//! Follows a helix back to a primary vertex.

use cutflow_numeric::Simd;
use cutflow_numeric::simd::prelude::*;

use crate::helix::{Helix, LARGEST_TURN};
use crate::lanes::Real;
use crate::space::Vector;

/// A search that takes longer ends where it is, which is still a place on the track.
const MOST_STEPS: usize = 24;

impl<S: Simd> Helix<S> {
    /// The least distance to `point`, on the turn that passes it nearest to the given point.
    #[inline(always)]
    pub fn distance_to(&self, point: Vector<S>, tolerance: Real<S>) -> Real<S> {
        let (d, p) = (point - self.position, self.momentum);
        let mut t = self.turn_towards(p.dot_xy(p) - self.k * d.cross_z(p), self.k * d.dot_xy(p));
        let (sag, stiffness) = (self.sag(), p.square());
        let mut steps = 0;
        loop {
            let (position, momentum) = self.at(t);
            let gap = position - point;
            let curvature = (stiffness + self.bending_along(gap, momentum)).max(stiffness * 1e-3);
            let step = -gap.dot(momentum) / curvature;
            let arrived = (sag * step.square()).below(tolerance);
            steps += 1;
            if arrived.all_true() || steps == MOST_STEPS {
                return momentum.mul_add(step, gap).when(arrived, gap).norm();
            }
            t = t.when(arrived, t + self.limited(step));
        }
    }

    /// Where the track, followed from `t`, meets the plane through `point` across the unit vector `normal`. One that
    /// turns back before the plane is taken where it turns.
    #[inline(always)]
    pub fn meet_plane(&self, mut t: Real<S>, point: Vector<S>, normal: Vector<S>, tolerance: Real<S>) -> Vector<S> {
        let p = self.momentum;
        // A track whose drift along the field outruns its circling may take any number of turns in one step.
        let drifts = (normal.z * p.z).square().above(normal.dot_xy(normal) * p.dot_xy(p) * 4.0);
        let sag = self.sag();
        let mut steps = 0;
        loop {
            let (position, momentum) = self.at(t);
            let (height, slope) = ((position - point).dot(normal), momentum.dot(normal));
            let bending = self.bending_along(normal, momentum);
            // The nearer root of the osculating parabola, or else its apex.
            let discriminant = slope.square() - height * bending * 2.0;
            let root = height * -2.0 / (slope + discriminant.sqrt().copysign(slope));
            let step = root.when(discriminant.is_positive(), -slope / bending);
            let step = step.when(step.is_finite(), step.constant(0.0));
            let arrived = (sag * step.square()).below(tolerance);
            steps += 1;
            if arrived.all_true() || steps == MOST_STEPS {
                return momentum.mul_add(step, position).when(arrived, position);
            }
            t = t.when(arrived, t + step.when(drifts, self.limited(step)));
        }
    }

    #[inline(always)]
    fn limited(&self, step: Real<S>) -> Real<S> {
        step * LARGEST_TURN / (step * self.k).abs().at_least(LARGEST_TURN)
    }
}
