//! The least-squares fit of two to six tracks or candidates to one vertex.
//!
//! At a fixed t, a track's position x is linear in what was measured, and has a covariance C. The track is free to slide
//! along its momentum, so its weight W is the inverse of C across that. Then the vertex is V = (sum W)^-1 sum W x, the
//! chi2 is sum (x - V)^T W (x - V), and each track is corrected by its covariance with x, times W (V - x) (Billoir and
//! Qian, NIM A 311, 139). Each then slides to the vertex, and all is repeated from there. The tracks' own covariances
//! are never inverted, and so may have rank 5.
//!
//! Nearly parallel tracks leave the vertex almost free along them, and the curvature of the chi2 that way then comes
//! from terms that a step neglects. So it is also measured from the last two gradients, and the larger is used.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Mask, Real, Simd};

use crate::apart;
use crate::constraints::Row;
use crate::helix::{Helix, turn_slightly};
use crate::medium::Mover;
use crate::space::{Matrix, Vector};
use crate::state::State;

/// The fit has converged when the terms that a step neglects are less than this fraction of the corrections.
const CONVERGENCE: f64 = 0.01;
/// Corrections count as having at least this chi2.
const LEAST_CHI2: f64 = 1e-6;
/// Tracks with a chi2 of more than this have nothing to do with one another.
const HOPELESS_CHI2: f64 = 1e3;
/// A fit that gets this far has run away.
const LARGEST_CHI2: f64 = 1e15;
/// With constraints, the chi2 must also have changed by less than this fraction.
const CHI2_CHANGE: f64 = 1e-3;
/// The last vertex counts as a measurement with this share of the tracks' weight, so that parallel tracks have one.
const RIDGE: f64 = 1e-10;
/// No step turns a track by more than this many radians.
const LARGEST_TURN: f64 = 0.5;
/// The gradients tell of the curvature only once the momenta have settled.
const PLAIN_STEPS: usize = 2;
/// A shortened step may be small by mistake, so it takes so many in a row to converge.
const SHORT_STEPS: f64 = 3.0;
/// After so many steps the momenta go only half of the way, which ends the swings of tracks that are far apart.
const FULL_STEPS: usize = 6;

/// A product at the vertex.
#[derive(Clone, Copy)]
pub struct Place<S: Simd> {
    pub t: Real<S>,
    pub momentum: Vector<S>,
    pub mass: Real<S>,
}

pub struct Leg<S: Simd> {
    pub given: State<S>,
    pub flies: bool,
    /// The step starts from here, and the fit ends here.
    pub place: Place<S>,
    /// The track as measured, at `place.t`.
    pub here: State<S>,
    pub weight: Matrix<S>,
    /// Where the step leads.
    pub next: Place<S>,
    /// W (x - V).
    force: Vector<S>,
    result: Place<S>,
}

/// The primary vertex that the parent must come from.
#[derive(Clone, Copy)]
pub struct Origin<S: Simd> {
    pub position: Vector<S>,
    pub covariance: Matrix<S>,
    pub fitted: Vector<S>,
}

pub struct Fitter<'a, S: Simd> {
    pub mover: Mover<'a, S>,
    pub legs: Vec<Leg<S>>,
    /// The step starts from here, and the fit ends here.
    pub vertex: Vector<S>,
    pub origin: Option<Origin<S>>,
    pub next_vertex: Vector<S>,
    /// Of the vertex, without the constraints.
    pub covariance: Matrix<S>,
    /// The weight of the last vertex as a measurement, and by how much the constraints have moved that.
    pub ridge: Real<S>,
    pub ridge_shift: Vector<S>,
    /// The constraints that this step has applied, and the chi2 of those.
    pub rows: Vec<Row<S>>,
    pub constraints_chi2: Real<S>,
}

pub struct Outcome<S: Simd> {
    pub chi2: Real<S>,
    pub has_errors: Mask<S>,
    /// Its chi2 was huge at every step.
    pub is_hopeless: Mask<S>,
    pub converged: Mask<S>,
}

/// What a step hands on to the next.
#[derive(Clone, Copy)]
struct History<S: Simd> {
    /// Along the tracks: how far the vertex moved, and the gradient of -chi2 / 2 before that.
    step: Real<S>,
    gradient: Real<S>,
    chi2: Real<S>,
    /// How many steps in a row have been small enough.
    small_steps: Real<S>,
}

impl<'a, S: Simd> Fitter<'a, S> {
    #[inline(always)]
    pub fn new(mover: Mover<'a, S>) -> Self {
        let (zero, nowhere) = (Real::splat(mover.simd, 0.0), Vector::zero(mover.simd));
        let place = Place { t: zero, momentum: nowhere, mass: zero };
        let state = State::zero(mover.simd);
        let weight = Matrix::diagonal(zero);
        let leg =
            |flies| Leg { given: state, flies, place, here: state, weight, next: place, force: nowhere, result: place };
        Self {
            mover,
            legs: mover.setup.products.iter().map(|product| leg(product.flies)).collect(),
            vertex: nowhere,
            origin: None,
            next_vertex: nowhere,
            covariance: weight,
            ridge: zero,
            ridge_shift: nowhere,
            rows: Vec::new(),
            constraints_chi2: zero,
        }
    }

    #[inline(always)]
    pub fn is_constrained(&self) -> bool {
        self.mover.setup.collinear || self.origin.is_some()
    }

    /// Starts from the closest approach of the first two products, which are at `t` there, or from a resonance.
    #[inline(never)]
    pub fn start(&mut self, t: [Real<S>; 2]) {
        apart!(self.mover.simd, {
            let resonance = self.legs.iter().find(|leg| !leg.flies).map(|leg| leg.given.helix.position);
            let mut midpoint = Vector::zero(self.mover.simd);
            for (product, leg) in self.legs.iter_mut().enumerate() {
                let (given, target) = (&leg.given.helix, resonance.unwrap_or(midpoint));
                let is_placed = !leg.flies || (resonance.is_none() && product < 2);
                let t = if !leg.flies {
                    t[0].constant(0.0)
                } else if is_placed {
                    t[product]
                } else if self.mover.setup.medium.is_some() {
                    self.mover.nearest(given, target).t
                } else {
                    given.abreast_of(target)
                };
                let Helix { position, momentum, k, .. } = self.mover.helix_at(given, t);
                leg.place = Place { t, momentum, mass: leg.given.mass };
                if is_placed {
                    midpoint = position.mul_add(t.constant(0.5), midpoint);
                } else {
                    // One step along the tangent is near enough, since the fit slides the track anyway.
                    let slide = (target - position).dot(momentum) / momentum.square();
                    leg.place = Place { t: t + slide, momentum: turn_slightly(momentum, k * slide), ..leg.place };
                }
            }
            self.vertex = resonance.unwrap_or(midpoint);
        })
    }

    /// Each lane ends with the first of its steps that converges, whatever its neighbours do.
    #[inline(never)]
    pub fn fit(&mut self, most_steps: usize) -> Outcome<S> {
        apart!(self.mover.simd, {
            let zero = Real::splat(self.mover.simd, 0.0);
            let mut history = History { step: zero, gradient: zero, chi2: zero.constant(f64::MAX), small_steps: zero };
            let mut outcome = Outcome {
                chi2: zero,
                has_errors: zero.is_zero(),
                is_hopeless: zero.is_zero(),
                converged: zero.is_positive(),
            };
            let (mut vertex, mut primary) = (self.vertex, self.vertex);
            for step in 0..most_steps {
                let has_errors = self.linearise(false);
                if step == 0 {
                    outcome.has_errors = has_errors;
                }
                let converges = self.step(&mut history, step >= PLAIN_STEPS) & has_errors;

                outcome.is_hopeless &= !history.chi2.below(zero.constant(HOPELESS_CHI2));
                let done = outcome.converged;
                vertex = vertex.when(done, self.next_vertex);
                outcome.chi2 = outcome.chi2.when(done, history.chi2);
                if let Some(origin) = &self.origin {
                    primary = primary.when(done, origin.fitted);
                }
                for leg in &mut self.legs {
                    leg.result = leg.result.when(done, &leg.next);
                    if step >= FULL_STEPS {
                        let lag = turn_slightly(leg.place.momentum, leg.here.helix.k * (leg.next.t - leg.place.t));
                        leg.next.momentum = (lag + leg.next.momentum) * zero.constant(0.5);
                    }
                    leg.place = leg.next;
                }
                self.vertex = self.next_vertex;
                outcome.converged = done | (converges & outcome.has_errors);
                if (outcome.converged | !outcome.has_errors).all_true() {
                    break;
                }
            }
            self.vertex = vertex;
            if let Some(origin) = &mut self.origin {
                origin.fitted = primary;
            }
            for leg in &mut self.legs {
                leg.place = leg.result;
            }
            outcome
        })
    }

    /// Solves the fit to first order about the current places. Says where the errors allow that. With
    /// `for_errors`, it can then give [rows](Self::row).
    #[inline(never)]
    pub fn linearise(&mut self, for_errors: bool) -> Mask<S> {
        apart!(self.mover.simd, {
            let zero = Real::splat(self.mover.simd, 0.0);
            let is_brief = !for_errors && !self.is_constrained() && self.mover.setup.medium.is_none();
            let (mut total, mut has_errors) = (Matrix::diagonal(zero), zero.is_zero());
            for leg in &mut self.legs {
                if is_brief {
                    leg.here.take_for_step(&leg.given.at(leg.place.t));
                } else {
                    leg.here = self.mover.state_at(&leg.given, leg.place.t);
                }
                let covariance = &leg.here.covariance.position;
                leg.weight =
                    if leg.flies { covariance.inverse_across(leg.place.momentum) } else { covariance.inverse() };
                has_errors = has_errors & leg.weight.trace().is_positive() & leg.weight.trace().is_finite();
                total = total + leg.weight;
            }
            self.ridge = total.trace() * RIDGE;
            self.ridge_shift = Vector::zero(self.mover.simd);
            self.covariance = (total + Matrix::diagonal(self.ridge)).inverse();
            self.rows.clear();
            self.constraints_chi2 = zero;
            self.solve();
            if self.is_constrained() {
                self.constrain();
            }
            has_errors
        })
    }

    #[inline(always)]
    pub fn solve(&mut self) {
        let mut pull = self.ridge_shift * self.ridge;
        for leg in &self.legs {
            pull = leg.weight.times_add(leg.here.helix.position - self.vertex, pull);
        }
        self.next_vertex = self.covariance.times_add(pull, self.vertex);
    }

    /// Corrects each track, and slides it to the next vertex. Gives the chi2. With `is_linear` the momenta turn to first
    /// order only, as the constraints take them to: until all are applied, the vertex may be metres away.
    #[inline(always)]
    pub fn follow(&mut self, is_linear: bool) -> Real<S> {
        let mut chi2 = self.constraints_chi2;
        for leg in &mut self.legs {
            let State { helix, covariance, mass, with_mass } = &leg.here;
            let gap = helix.position - self.next_vertex;
            let direction = leg.place.momentum;
            leg.force = leg.weight.times(gap);
            chi2 = chi2 + leg.force.dot(gap);
            let left = covariance.position.times_add(-leg.force, gap);
            let slide = if leg.flies { -left.dot(direction) / direction.square() } else { chi2.constant(0.0) };
            let momentum = covariance.mixed.transposed().times_add(-leg.force, helix.momentum);
            let angle = helix.k * slide;
            let sideways = Vector::new(direction.y, -direction.x, slide.constant(0.0));
            leg.next = Place {
                t: leg.place.t + slide,
                momentum: if is_linear { sideways.mul_add(angle, momentum) } else { turn_slightly(momentum, angle) },
                mass: *mass - with_mass.position.dot(leg.force),
            };
        }
        chi2
    }

    /// Shortens the step along the tracks if it must, and takes it. Says where the fit has converged.
    #[inline(always)]
    fn step(&mut self, history: &mut History<S>, may_shorten: bool) -> Mask<S> {
        let one = Real::splat(self.mover.simd, 1.0);
        let along = self.legs[0].place.momentum.unit();
        let full = along.dot(self.next_vertex - self.vertex);
        let spread = self.covariance.times(along);
        let variance = if self.is_constrained() { self.add_row_along(along) } else { along.dot(spread) };
        let gradient = full / variance;
        let mut shortening = one;
        if may_shorten {
            shortening = ((history.gradient - gradient) / history.step * variance).min(one * f64::MAX).max(one);
            shortening = one.when(history.step.is_zero(), shortening);
        }
        let mut bending = one.constant(0.0);
        for leg in &self.legs {
            bending = (leg.here.helix.k.square() / leg.place.momentum.square()).max(bending);
        }
        shortening = (full.abs() * bending.sqrt() / LARGEST_TURN).max(shortening);
        let step = full / shortening;
        if self.is_constrained() {
            self.apply_last_row(full - step);
        } else {
            self.next_vertex = spread.mul_add((step - full) / variance, self.next_vertex);
        }
        let chi2 = self.follow(false);

        // The step took the momenta as fixed. Their change leaves a gap, and a force along the tracks.
        let mut neglected = one.constant(0.0);
        for leg in &self.legs {
            if leg.flies {
                let change = leg.next.momentum - leg.place.momentum;
                let gap = change * (leg.next.t - leg.place.t);
                let force_squared = leg.force.dot(change).square() / leg.place.momentum.square();
                neglected = neglected + gap.dot(leg.weight.times(gap)) + force_squared * variance / shortening;
            }
        }
        let scale = chi2.abs() + LEAST_CHI2;
        let mut is_small = neglected.below(scale * (CONVERGENCE * CONVERGENCE));
        is_small = is_small & self.next_vertex.square().is_finite() & chi2.below(one * LARGEST_CHI2);
        if self.is_constrained() {
            is_small &= (chi2 - history.chi2).abs().below(scale * CHI2_CHANGE);
        }
        let small_steps = (history.small_steps + 1.0).when(is_small, one.constant(0.0));
        *history = History { step, gradient, chi2: chi2.abs(), small_steps };
        is_small & (shortening.below(one * 1.1) | !small_steps.below(one * SHORT_STEPS))
    }

    /// The parent where it decays, as the products are at their places.
    #[inline(always)]
    pub fn parent(&self) -> Helix<S> {
        let mut momentum = Vector::zero(self.mover.simd);
        let mut k = Real::splat(self.mover.simd, 0.0);
        for leg in &self.legs {
            momentum = momentum + leg.place.momentum;
            if self.mover.setup.parent_bends {
                k = k + leg.here.helix.k;
            }
        }
        Helix::new(self.vertex, momentum, k)
    }
}

impl<S: Simd> Place<S> {
    #[inline(always)]
    fn when(&self, mask: Mask<S>, other: &Self) -> Self {
        let momentum = self.momentum.when(mask, other.momentum);
        Self { t: self.t.when(mask, other.t), momentum, mass: self.mass.when(mask, other.mass) }
    }
}
