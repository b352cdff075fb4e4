//! The least-squares fit of two tracks to one vertex, and the errors of what it gives.
//!
//! The fit finds the corrections e to the tracks' given points and momenta that make the helices meet at the least
//! chi2 = sum e^T C^-1 e. Sliding along the tracks closes any gap in the plane of their momenta, so the only constraint
//! is on the gap g along the normal n = p1 x p2. With h = dg/de, the solution is e = -C h g / (h^T C h), and
//! chi2 = g^2 / (h^T C h) for one degree of freedom. No matrix is inverted or transported, and C may have rank 5.

use cutflow_numeric::Simd;
use cutflow_numeric::simd::prelude::*;

use crate::helix::{Helix, Transport};
use crate::lanes::{Mask, Real, Record, Rows, WIDEST, gather};
use crate::space::{Matrix, Vector};

const MOST_ITERATIONS: usize = 12;
/// The fit has converged when a step changes chi2, and the gap squared over its variance, by less than this times
/// 1 + chi2.
const CONVERGENCE: f64 = 1e-3;
/// Tracks are parallel if the sine of their angle is less than this.
const PARALLEL: f64 = 1e-6;

/// A change of a track's given point and momentum, or a gradient with respect to them.
#[derive(Clone, Copy)]
struct Parameters<S: Simd> {
    position: Vector<S>,
    momentum: Vector<S>,
}

impl<S: Simd> Parameters<S> {
    #[inline(always)]
    fn dot(&self, other: &Self) -> Real<S> {
        self.position.dot(other.position) + self.momentum.dot(other.momentum)
    }

    #[inline(always)]
    fn times(&self, factor: Real<S>) -> Self {
        Self { position: self.position * factor, momentum: self.momentum * factor }
    }

    #[inline(always)]
    fn when(&self, mask: Mask<S>, other: &Self) -> Self {
        Self { position: self.position.when(mask, other.position), momentum: self.momentum.when(mask, other.momentum) }
    }
}

#[derive(Clone, Copy)]
pub struct Covariance<S: Simd> {
    pub position: Matrix<S>,
    /// A row for each coordinate, and a column for each component of the momentum.
    pub mixed: Matrix<S>,
    pub momentum: Matrix<S>,
}

impl<S: Simd> Covariance<S> {
    #[inline(always)]
    pub fn gather(simd: S, records: &[Vec<Record>; 3], rows: &Rows) -> Self {
        let [xx, xy, xz, yy, yz, zz, _, last] = gather(simd, &records[0], rows);
        let [a, b, c, d, e, f, g, h] = gather(simd, &records[1], rows);
        let [uu, uv, uw, vv, vw, ww, ..] = gather(simd, &records[2], rows);
        Self {
            position: Matrix::symmetric([xx, xy, xz, yy, yz, zz]),
            mixed: Matrix([Vector::new(a, b, c), Vector::new(d, e, f), Vector::new(g, h, last)]),
            momentum: Matrix::symmetric([uu, uv, uw, vv, vw, ww]),
        }
    }

    #[inline(always)]
    pub fn fields(&self) -> [[Real<S>; WIDEST]; 3] {
        let ([x, y, z], [a, b, c], [u, v, w]) = (self.position.0, self.mixed.0, self.momentum.0);
        let unused = x.x.constant(0.0);
        [
            [x.x, x.y, x.z, y.y, y.z, z.z, unused, c.z],
            [a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y],
            [u.x, u.y, u.z, v.y, v.z, w.z, unused, unused],
        ]
    }

    #[inline(always)]
    fn times(&self, h: &Parameters<S>) -> Parameters<S> {
        Parameters {
            position: self.position.times(h.position) + self.mixed.times(h.momentum),
            momentum: self.mixed.transposed().times(h.position) + self.momentum.times(h.momentum),
        }
    }
}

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
pub struct Constraint<S: Simd> {
    transports: [Transport<S>; 2],
    momenta: [Vector<S>; 2],
    normal: Vector<S>,
    /// Going on by `slides[i] . gap` along each track closes a gap in their plane.
    slides: [Vector<S>; 2],
    /// C h, with h the gradient of each track's position along the normal.
    gain: [Parameters<S>; 2],
    /// h^T C h, summed over the tracks.
    variance: Real<S>,
}

impl<S: Simd> Pair<S> {
    /// Fits from the closest approach, which is at `t`.
    #[inline(always)]
    pub fn fit(&self, simd: S, mut t: [Real<S>; 2]) -> (Fit<S>, Outcome<S>) {
        let [one, two] = &self.tracks;
        let sag = [one.sag(), two.sag()];
        let zero = Vector::splat(simd, [0.0; 3]);
        let mut corrections = [Parameters { position: zero, momentum: zero }; 2];
        let mut previous_chi2 = zero.x;
        let mut iterations = 0;
        loop {
            let transports = [one.transport(t[0]), two.transport(t[1])];
            let momenta = [
                transports[0].turn(one.momentum + corrections[0].momentum),
                transports[1].turn(two.momentum + corrections[1].momentum),
            ];
            let constraint = self.constraint(transports, momenta);
            let measured = [
                one.position + transports[0].displacement(one.momentum),
                two.position + transports[1].displacement(two.momentum),
            ];
            let miss = constraint.normal.dot(measured[0] - measured[1]);
            let multiplier = miss / constraint.variance;
            let chi2 = miss * multiplier;
            let next = [constraint.gain[0].times(-multiplier), constraint.gain[1].times(multiplier)];
            let first = measured[0] + next[0].position + transports[0].displacement(next[0].momentum);
            let gap = first - (measured[1] + next[1].position + transports[1].displacement(next[1].momentum));
            let steps = [constraint.slides[0].dot(gap), constraint.slides[1].dot(gap)];
            let next_t = [t[0] + steps[0], t[1] + steps[1]];

            let normal_squared = constraint.normal.square();
            let not_parallel = normal_squared.above(momenta[0].square() * momenta[1].square() * (PARALLEL * PARALLEL));
            let has_errors = not_parallel & constraint.variance.is_positive();
            let allowed = (chi2 + 1.0) * CONVERGENCE;
            let bending = sag[0].mul_add(steps[0].square(), sag[1] * steps[1].square());
            let converged = has_errors
                & (chi2 - previous_chi2).abs().below(allowed)
                & ((gap.square() + bending.square()) * normal_squared).below(allowed * constraint.variance);
            let finished = converged | !has_errors;

            iterations += 1;
            if finished.all_true() || iterations == MOST_ITERATIONS {
                let momenta = [
                    turn_slightly(transports[0].turn(one.momentum + next[0].momentum), one.k * steps[0]),
                    turn_slightly(transports[1].turn(two.momentum + next[1].momentum), two.k * steps[1]),
                ];
                let vertex = constraint.momenta[0].mul_add(steps[0], first);
                let converged = converged & (vertex.square() + momenta[0].square() * momenta[1].square()).is_finite();
                return (Fit { vertex, momenta, t: next_t, chi2 }, Outcome { not_parallel, has_errors, converged });
            }
            // A finished lane repeats its last iteration, so that its result does not depend on its neighbours.
            t = [t[0].when(finished, next_t[0]), t[1].when(finished, next_t[1])];
            corrections = [corrections[0].when(finished, &next[0]), corrections[1].when(finished, &next[1])];
            previous_chi2 = previous_chi2.when(finished, chi2);
        }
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
            transports,
            momenta,
            normal,
            slides: [normal.cross(momenta[1]) * scale, normal.cross(momenta[0]) * scale],
            gain,
            variance: h[0].dot(&gain[0]) + h[1].dot(&gain[1]),
        }
    }

    #[inline(always)]
    pub fn constraint_at(&self, fit: &Fit<S>) -> Constraint<S> {
        self.constraint([self.tracks[0].transport(fit.t[0]), self.tracks[1].transport(fit.t[1])], fit.momenta)
    }

    /// The error of a function of the fitted vertex and momenta, from its gradients with respect to them.
    #[inline(always)]
    pub fn error(&self, constraint: &Constraint<S>, by_vertex: Vector<S>, by_momenta: [Vector<S>; 2]) -> Real<S> {
        let Constraint { transports, momenta, slides, gain, variance, .. } = constraint;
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
        (free - with_constraint.square() / *variance).at_least(0.0).sqrt()
    }
}

#[inline(always)]
fn at_given_point<S: Simd>(transport: &Transport<S>, by_position: Vector<S>, by_momentum: Vector<S>) -> Parameters<S> {
    let back = transport.transposed();
    Parameters { position: by_position, momentum: back.displacement(by_position) + back.turn(by_momentum) }
}

#[inline(always)]
fn turn_slightly<S: Simd>(p: Vector<S>, angle: Real<S>) -> Vector<S> {
    let cos = angle.constant(1.0) - angle.square() * 0.5;
    Vector::new(p.x.mul_add(cos, p.y * angle), p.y.mul_add(cos, -(p.x * angle)), p.z)
}
