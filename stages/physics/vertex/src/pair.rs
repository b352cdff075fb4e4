//! The least-squares fit of two tracks to one vertex, and the errors of what it gives.
//!
//! The fit finds the corrections e to the tracks' given points and momenta that make the helices meet at the least
//! chi2 = sum e^T C^-1 e. Sliding along the tracks closes any gap in the plane of their momenta, so the only constraint
//! is on the gap g along the normal n = p1 x p2. With h = dg/de, the solution is e = -C h g / (h^T C h), and
//! chi2 = g^2 / (h^T C h) for one degree of freedom. No matrix is inverted or transported, and C may have rank 5.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Mask, Real, Simd};

use crate::helix::{Helix, Transport, turn_slightly};
use crate::space::Vector;
use crate::state::{Covariance, Parameters};

const MOST_ITERATIONS: usize = 20;
const FULL_STEPS: usize = 3;
const SHORT_STEP: f64 = 0.4;
/// The fit has converged when the terms that a step neglects are less than this many standard deviations, or this
/// fraction of the corrections.
const CONVERGENCE: f64 = 0.01;
/// Tracks are parallel if the sine of their angle is less than this.
const PARALLEL: f64 = 1e-6;

/// Two measured tracks.
pub struct Pair<S: Simd> {
    pub tracks: [Helix<S>; 2],
    pub covariances: [Covariance<S>; 2],
}

#[derive(Clone, Copy)]
pub struct Fit<S: Simd> {
    pub vertex: Vector<S>,
    pub momenta: [Vector<S>; 2],
    pub t: [Real<S>; 2],
    pub chi2: Real<S>,
}

/// The lanes that get past each way in which a fit can fail, and those before it.
pub struct Outcome<S: Simd> {
    pub not_parallel: Mask<S>,
    pub has_errors: Mask<S>,
    pub converged: Mask<S>,
}

/// The constraint, to first order about one place on each track.
struct Constraint<S: Simd> {
    normal: Vector<S>,
    /// Going on by `slides[i] . gap` along each track closes a gap in their plane.
    slides: [Vector<S>; 2],
    /// C h, with h the gradient of each track's position along the normal.
    gain: [Parameters<S>; 2],
    /// h^T C h, summed over the tracks.
    variance: Real<S>,
}

impl<S: Simd> Pair<S> {
    /// Fits from `t`, which is near the closest approach.
    #[inline(always)]
    pub fn fit(&self, simd: S, mut t: [Real<S>; 2]) -> (Fit<S>, Outcome<S>) {
        let mut corrected = [self.tracks[0].momentum, self.tracks[1].momentum];
        let mut iterations = 0;
        loop {
            let (fit, outcome, next) = self.iterate(t, corrected);
            let finished = outcome.converged | !outcome.has_errors;
            iterations += 1;
            if finished.all_true() || iterations == MOST_ITERATIONS {
                return (fit, outcome);
            }
            // Nearly parallel tracks overshoot, so later steps are shortened.
            let share = Real::splat(simd, if iterations < FULL_STEPS { 1.0 } else { SHORT_STEP });
            for i in 0..2 {
                // A finished lane repeats its last iteration, so that its result does not depend on its neighbours.
                t[i] = t[i].when(finished, (fit.t[i] - t[i]).mul_add(share, t[i]));
                corrected[i] = corrected[i].when(finished, (next[i] - corrected[i]).mul_add(share, corrected[i]));
            }
        }
    }

    /// `corrected` are the momenta at the given points. Also gives their next values.
    #[inline(always)]
    pub fn iterate(&self, t: [Real<S>; 2], corrected: [Vector<S>; 2]) -> (Fit<S>, Outcome<S>, [Vector<S>; 2]) {
        let [one, two] = &self.tracks;
        let transports = [one.transport(t[0]), two.transport(t[1])];
        let before = [transports[0].turn(corrected[0]), transports[1].turn(corrected[1])];
        let Constraint { normal, slides, gain, variance, .. } = self.constraint(transports, before);

        let measured =
            [transports[0].carry(one.position, one.momentum), transports[1].carry(two.position, two.momentum)];
        let miss = normal.dot(measured[0] - measured[1]);
        let multiplier = miss / variance;
        let first = transports[0].carry(gain[0].position, gain[0].momentum).mul_add(-multiplier, measured[0]);
        let second = transports[1].carry(gain[1].position, gain[1].momentum).mul_add(multiplier, measured[1]);
        let next =
            [gain[0].momentum.mul_add(-multiplier, one.momentum), gain[1].momentum.mul_add(multiplier, two.momentum)];
        let steps = [slides[0].dot(first - second), slides[1].dot(first - second)];
        let turned = [transports[0].turn(next[0]), transports[1].turn(next[1])];
        let fit = Fit {
            vertex: turned[0].mul_add(steps[0], first),
            momenta: [turn_slightly(turned[0], one.k * steps[0]), turn_slightly(turned[1], two.k * steps[1])],
            t: [t[0] + steps[0], t[1] + steps[1]],
            chi2: miss * multiplier,
        };

        // The step took the momenta as fixed. Their change leaves a gap, and tilts the normal.
        let changes = [fit.momenta[0] - before[0], fit.momenta[1] - before[1]];
        let gap_squared = changes[0].square().mul_add(steps[0].square(), changes[1].square() * steps[1].square());
        let tilt_squared = normal
            .dot(changes[0])
            .square()
            .mul_add(slides[0].square(), normal.dot(changes[1]).square() * slides[1].square());
        let normal_squared = normal.square();
        let tolerance = miss.constant(CONVERGENCE * CONVERGENCE);
        let not_parallel = normal_squared.above(before[0].square() * before[1].square() * (PARALLEL * PARALLEL));
        let has_errors = not_parallel & variance.is_positive();
        let converged = has_errors
            & (gap_squared * normal_squared).below(miss.mul_add(miss, variance) * tolerance)
            & tilt_squared.below(normal_squared * tolerance)
            & (fit.vertex.square() + fit.chi2).is_finite();
        (fit, Outcome { not_parallel, has_errors, converged }, next)
    }

    #[inline(always)]
    fn constraint(&self, transports: [Transport<S>; 2], momenta: [Vector<S>; 2]) -> Constraint<S> {
        let normal = momenta[0].cross(momenta[1]);
        let scale = normal.square().recip();
        let h = [
            Parameters { position: normal, momentum: transports[0].transposed().displacement(normal) },
            Parameters { position: normal, momentum: transports[1].transposed().displacement(normal) },
        ];
        let gain = [self.covariances[0].times(&h[0]), self.covariances[1].times(&h[1])];
        Constraint {
            normal,
            slides: [normal.cross(momenta[1]) * scale, normal.cross(momenta[0]) * scale],
            gain,
            variance: h[0].dot(&gain[0]) + h[1].dot(&gain[1]),
        }
    }

    /// The variance of a function of the fitted vertex and momenta, from its gradients with respect to them.
    #[inline(always)]
    pub fn variance(&self, fit: &Fit<S>, by_vertex: Vector<S>, by_momenta: [Vector<S>; 2]) -> Real<S> {
        let transports = [self.tracks[0].transport(fit.t[0]), self.tracks[1].transport(fit.t[1])];
        let Constraint { slides, gain, variance, .. } = self.constraint(transports, fit.momenta);
        let momenta = fit.momenta;
        // Any gap slides the vertex along the tracks, which turns their momenta too.
        let by_t = [
            by_vertex.dot(momenta[0]) + self.tracks[0].bending_along(by_momenta[0], momenta[0]),
            self.tracks[1].bending_along(by_momenta[1], momenta[1]),
        ];
        let by_gap = slides[0].mul_add(by_t[0], slides[1] * by_t[1]);
        let first = at_given_point(&transports[0], by_vertex + by_gap, by_momenta[0]);
        let second = at_given_point(&transports[1], -by_gap, by_momenta[1]);
        let free = first.dot(&self.covariances[0].times(&first)) + second.dot(&self.covariances[1].times(&second));
        let with_constraint = first.dot(&gain[0]) - second.dot(&gain[1]);
        free - with_constraint.square() / variance
    }
}

#[inline(always)]
fn at_given_point<S: Simd>(transport: &Transport<S>, by_position: Vector<S>, by_momentum: Vector<S>) -> Parameters<S> {
    let back = transport.transposed();
    Parameters { position: by_position, momentum: back.displacement(by_position) + back.turn(by_momentum) }
}
