//! Carries tracks through a field that varies, and through thin planes of material.
//!
//! A track's k is here that of the setup's field, and the true field is a multiple of that. Near any one place the
//! track is still a helix, with the field's component along z there.

use std::sync::Arc;

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{MOST_LANES, Real, Simd};
use cutflow_particles::scattering_strength;

use crate::apart;
use crate::approach::Approach;
use crate::field_map::FieldMap;
use crate::helix::Helix;
use crate::primary::Nearest;
use crate::setup::Setup;
use crate::space::{Matrix, Vector};
use crate::state::{Motion, State};

/// A step is at most so many cm within a map, and so many radians, unless there would be more than `MOST_STEPS`.
const STEP_LENGTH: f64 = 10.0;
const STEP_TURN: f64 = 0.1;
const MOST_STEPS: usize = 100;
/// A search goes to where the local helices would end it, and begins again from there, so many times.
const ROUNDS: usize = 4;
/// Keeps the local helices circles where there is no field.
pub const LEAST_FIELD: f64 = 1e-9;

#[derive(Clone, Debug)]
pub struct Medium {
    /// Without one, the field is the setup's.
    pub map: Option<Arc<FieldMap>>,
    pub planes: Vec<Plane>,
}

/// Material across the z axis.
#[derive(Clone, Copy, Debug)]
pub struct Plane {
    pub z: f64,
    pub radiation_lengths: f64,
    /// It reaches so far from the axis.
    pub radius: f64,
}

/// Moves tracks as a setup says: in its medium, or else along their helices.
#[derive(Clone, Copy)]
pub struct Mover<'a, S: Simd> {
    pub simd: S,
    pub setup: &'a Setup,
    pub frame: &'a [[f64; 3]; 3],
}

/// A step of t, to third order in the angle and with no regard for the field's gradient.
struct Step<S: Simd> {
    t: Real<S>,
    /// The axis of the turn, times its angle.
    angle: Vector<S>,
}

impl<S: Simd> Motion<S> for Step<S> {
    #[inline(always)]
    fn displacement(&self, p: Vector<S>) -> Vector<S> {
        let inner = p.cross(self.angle).mul_add(self.t.constant(1.0 / 3.0), p);
        inner.cross(self.angle).mul_add(self.t.constant(0.5), p) * self.t
    }

    #[inline(always)]
    fn turn(&self, p: Vector<S>) -> Vector<S> {
        let inner = p.cross(self.angle).mul_add(self.t.constant(1.0 / 3.0), p);
        p + inner.cross(self.angle).mul_add(self.t.constant(0.5), p).cross(self.angle)
    }
}

impl<S: Simd> Mover<'_, S> {
    /// A track after `t`, as the helix that it is there.
    #[inline(always)]
    pub fn state_at(&self, given: &State<S>, t: Real<S>) -> State<S> {
        if self.setup.medium.is_none() {
            return given.at(t);
        }
        let mut state = *given;
        let mut helix = given.helix;
        self.carry(&mut helix, Some(&mut state), t);
        State { helix: self.local(&helix), ..state }
    }

    /// As [`Self::state_at`], without the errors.
    #[inline(always)]
    pub fn helix_at(&self, given: &Helix<S>, t: Real<S>) -> Helix<S> {
        if self.setup.medium.is_none() {
            let (position, momentum) = given.at(t);
            return Helix { position, momentum, ..*given };
        }
        self.local(&self.carry_helix(given, t))
    }

    #[inline(always)]
    pub fn nearest(&self, given: &Helix<S>, point: Vector<S>) -> Nearest<S> {
        if self.setup.medium.is_none() {
            return given.nearest(point, Real::splat(self.simd, self.setup.tolerance()));
        }
        self.nearest_in_medium(given, point)
    }

    #[inline(never)]
    fn nearest_in_medium(&self, given: &Helix<S>, point: Vector<S>) -> Nearest<S> {
        apart!(self.simd, {
            let zero = Real::splat(self.simd, 0.0);
            let (mut helix, mut found) = (*given, Nearest { t: zero, distance: zero });
            for _ in 0..ROUNDS {
                let Nearest { t, distance } = self.local(&helix).nearest(point, zero.constant(self.setup.tolerance()));
                helix = self.carry_helix(&helix, t);
                found = Nearest { t: found.t + t, distance };
            }
            found
        })
    }

    /// The closest approach of two tracks, from the helices that they are at `t`.
    #[inline(never)]
    pub fn approach(&self, given: &[Helix<S>; 2], mut t: [Real<S>; 2]) -> Approach<S> {
        apart!(self.simd, {
            if self.setup.medium.is_none() {
                return Approach::search(self.simd, given, self.setup.tolerance());
            }
            let (mut helices, mut steps, mut distance) = (*given, t, t[0]);
            for _ in 0..ROUNDS {
                helices = [self.carry_helix(&helices[0], steps[0]), self.carry_helix(&helices[1], steps[1])];
                let local = [self.local(&helices[0]), self.local(&helices[1])];
                let approach = Approach::search(self.simd, &local, self.setup.tolerance());
                (steps, distance) = (approach.best.t, approach.distance());
                t = [t[0] + steps[0], t[1] + steps[1]];
            }
            Approach::ended(t, distance)
        })
    }

    /// The helix that a track is at its point.
    #[inline(always)]
    pub fn local(&self, helix: &Helix<S>) -> Helix<S> {
        if self.setup.medium.is_none() {
            return *helix;
        }
        let (Vector { z: strength, .. }, _) = self.field(helix.position);
        Helix::new(helix.position, helix.momentum, helix.k * strength.abs().at_least(LEAST_FIELD).copysign(strength))
    }

    /// The field, and how far one can go before it begins to change.
    #[inline(never)]
    fn field(&self, position: Vector<S>) -> (Vector<S>, Real<S>) {
        apart!(self.simd, {
            let Some(map) = self.setup.medium.as_ref().and_then(|medium| medium.map.as_deref()) else {
                return (Vector::splat(self.simd, [0.0, 0.0, 1.0]), Real::splat(self.simd, f64::INFINITY));
            };
            let frame = Matrix::splat(self.simd, *self.frame);
            let Vector { x, y, z } = frame.transposed().times(position);
            let mut found = [[0.0; MOST_LANES]; 4];
            for lane in 0..Real::<S>::LANES {
                let ([bx, by, bz], outside) = map.at([x.lanes()[lane], y.lanes()[lane], z.lanes()[lane]]);
                (found[0][lane], found[1][lane], found[2][lane], found[3][lane]) = (bx, by, bz, outside);
            }
            let [x, y, z, outside] = &found;
            let field = Vector::new(Real::load(self.simd, x), Real::load(self.simd, y), Real::load(self.simd, z));
            (frame.times(field), Real::load(self.simd, outside))
        })
    }

    #[inline(always)]
    fn carry_helix(&self, given: &Helix<S>, t: Real<S>) -> Helix<S> {
        let mut helix = *given;
        self.carry(&mut helix, None, t);
        helix
    }

    /// Takes the `helix` on by `t` in steps of Runge and Kutta, and with it the `errors`.
    #[inline(never)]
    fn carry(&self, helix: &mut Helix<S>, mut errors: Option<&mut State<S>>, t: Real<S>) {
        apart!(self.simd, {
            let per_length = helix.momentum.norm().recip();
            let (mut field, mut outside) = self.field(helix.position);
            let shortest = t.abs() / MOST_STEPS as f64;
            let mut left = t;
            for _ in 0..=MOST_STEPS {
                let moves = left.abs().is_positive();
                if moves.all_false() {
                    break;
                }
                let Helix { position: r, momentum: p, k, .. } = *helix;
                let (first, longest) = (field * k, outside.at_least(STEP_LENGTH * self.setup.cm) * per_length);
                let size = (first.norm().recip() * STEP_TURN).min(longest).max(shortest);
                let h = left.abs().min(size).copysign(left).when(moves, t.constant(0.0));
                let a1 = p.cross(first);
                let middle = self.field(a1.mul_add(h * 0.25, p).mul_add(h * 0.5, r)).0 * k;
                let a2 = a1.mul_add(h * 0.5, p).cross(middle);
                let a3 = a2.mul_add(h * 0.5, p).cross(middle);
                (field, outside) = self.field(a3.mul_add(h * 0.5, p).mul_add(h, r));
                let a4 = a3.mul_add(h, p).cross(field * k);
                helix.position = (a1 + a2 + a3).mul_add(h / 6.0, p).mul_add(h, r).when(moves, r);
                helix.momentum = (a1 + a2 + a2 + a3 + a3 + a4).mul_add(h / 6.0, p).when(moves, p);
                left = left - h;
                if let Some(state) = errors.as_deref_mut() {
                    // A lane that has arrived takes steps of zero, which change nothing.
                    *state = state.moved(&Step { t: h, angle: middle * h }, *helix);
                    self.scatter(state, r, h);
                }
            }
        })
    }

    /// Adds the scattering in each plane that a step of `t` has crossed since `before`.
    #[inline(always)]
    fn scatter(&self, state: &mut State<S>, before: Vector<S>, t: Real<S>) {
        let axis = Matrix::splat(self.simd, *self.frame).transposed().0[2];
        let Helix { position: after, momentum: p, .. } = state.helix;
        let from = before.dot(axis);
        let to = after.dot(axis);
        for plane in self.setup.medium.iter().flat_map(|medium| &medium.planes) {
            let z = t.constant(plane.z);
            let crosses = from.below(z) ^ to.below(z);
            if crosses.all_false() {
                continue;
            }
            let share = (to - z) / (to - from);
            let point = (before - after).mul_add(share, after);
            let hits = crosses & point.cross(axis).norm().below(t.constant(plane.radius));
            let charge = state.helix.k / self.setup.bending();
            let strength = charge * (scattering_strength(plane.radiation_lengths) * self.setup.gev);
            let obliquity = p.norm() / p.dot(axis).abs();
            let variance = strength.square() * obliquity * (p.square() + state.mass.square()) / p.square().square();
            let noise = (Matrix::diagonal(p.square()) - Matrix::outer(p, p)) * variance.when(hits, t.constant(0.0));
            let lever = (t * share).when(hits, t.constant(0.0));
            let covariance = &mut state.covariance;
            covariance.position = covariance.position + noise * lever.square();
            covariance.mixed = covariance.mixed + noise * lever;
            covariance.momentum = covariance.momentum + noise;
        }
    }
}
