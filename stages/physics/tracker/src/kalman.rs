//! A linear Kalman filter and smoother for a track's departure from a reference path, with a track in each lane.
//!
//! The state is (x, y, ux, uy, q/p). The smoother is the adjoint form, which inverts no matrix
//! (Bierman's modified Bryson-Frazier smoother).

use cutflow_numeric::{Mask, Real, Simd};

use crate::field::Jacobian;

pub const X: usize = 0;
pub const Y: usize = 1;
pub const UX: usize = 2;
pub const UY: usize = 3;
pub const Q_OVER_P: usize = 4;

pub type Vector<S> = [Real<S>; 5];

/// Wide enough to add nothing to chi2, and narrow enough to cost few digits.
const PRIOR_SIGMA: [f64; 5] = [300.0, 300.0, 0.3, 0.3, 3.0];

/// One measured coordinate.
pub struct Measurement<S: Simd> {
    /// Its derivatives by x and y.
    pub gradient: [Real<S>; 2],
    /// Measured minus reference.
    pub residual: Real<S>,
    pub sigma: Real<S>,
}

/// What the smoother needs to remember of an update.
pub struct Update<S: Simd> {
    gradient: [Real<S>; 2],
    gain: Vector<S>,
    weighted_residual: Real<S>,
}

#[derive(Clone, Copy)]
pub struct Filter<S: Simd> {
    shift: Vector<S>,
    /// The lower triangle, row by row.
    covariance: [Real<S>; 15],
    pub chi2: Real<S>,
}

const fn element(i: usize, j: usize) -> usize {
    if i < j { j * (j + 1) / 2 + i } else { i * (i + 1) / 2 + j }
}

#[inline(always)]
fn transported<S: Simd>(Jacobian { x, y, ux }: &Jacobian<Real<S>>, v: Vector<S>) -> Vector<S> {
    [
        (v[X] + x[0] * v[UX]) + (x[1] * v[UY] + x[2] * v[Q_OVER_P]),
        (v[Y] + y[0] * v[UX]) + (y[1] * v[UY] + y[2] * v[Q_OVER_P]),
        v[UX] + *ux * v[Q_OVER_P],
        v[UY],
        v[Q_OVER_P],
    ]
}

#[inline(always)]
fn dot<S: Simd>(a: &Vector<S>, b: &Vector<S>) -> Real<S> {
    (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3] + a[4] * b[4])
}

impl<S: Simd> Filter<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = Real::splat(simd, 0.0);
        let mut covariance = [zero; 15];
        for i in 0..5 {
            covariance[element(i, i)] = Real::splat(simd, PRIOR_SIGMA[i] * PRIOR_SIGMA[i]);
        }
        Self { shift: [zero; 5], covariance, chi2: zero }
    }

    /// Forgets everything in some lanes.
    #[inline(always)]
    pub fn restart(&mut self, simd: S, lanes: Mask<S>) {
        let fresh = Self::new(simd);
        for i in 0..5 {
            self.shift[i] = fresh.shift[i].when(lanes, self.shift[i]);
        }
        for i in 0..15 {
            self.covariance[i] = fresh.covariance[i].when(lanes, self.covariance[i]);
        }
        self.chi2 = fresh.chi2.when(lanes, self.chi2);
    }

    pub fn covariance_in(&self, lane: usize) -> [[f64; 5]; 5] {
        std::array::from_fn(|i| std::array::from_fn(|j| self.covariance[element(i, j)].lanes()[lane]))
    }

    /// One row of the covariance.
    #[inline(always)]
    fn row(&self, i: usize) -> Vector<S> {
        let c = &self.covariance;
        [c[element(i, 0)], c[element(i, 1)], c[element(i, 2)], c[element(i, 3)], c[element(i, 4)]]
    }

    /// C -> F C F^T.
    #[inline(always)]
    pub fn transport(&mut self, jacobian: &Jacobian<Real<S>>) {
        self.shift = transported(jacobian, self.shift);
        let mut half = [self.shift; 5];
        for i in 0..5 {
            half[i] = transported(jacobian, self.row(i));
        }
        for j in 0..5 {
            let column = transported(jacobian, [half[0][j], half[1][j], half[2][j], half[3][j], half[4][j]]);
            for i in j..5 {
                self.covariance[element(i, j)] = column[i];
            }
        }
    }

    /// Adds a random deflection of this variance, across the direction (ux, uy).
    #[inline(always)]
    pub fn scatter(&mut self, variance: Real<S>, ux: Real<S>, uy: Real<S>) {
        let c = &mut self.covariance;
        let one = ux.constant(1.0);
        c[element(UX, UX)] = c[element(UX, UX)] + variance * (one - ux * ux);
        c[element(UY, UY)] = c[element(UY, UY)] + variance * (one - uy * uy);
        c[element(UX, UY)] = c[element(UX, UY)] - variance * ux * uy;
    }

    /// The other lanes stay as they are, whatever `measurement` has for them.
    #[inline(always)]
    pub fn update(&mut self, measurement: &Measurement<S>, lanes: Mask<S>) -> Update<S> {
        let Measurement { gradient, residual, sigma } = measurement;
        let zero = self.chi2.constant(0.0);
        let hx = gradient[0].when(lanes, zero);
        let hy = gradient[1].when(lanes, zero);
        let mut projected = [zero; 5];
        for i in 0..5 {
            projected[i] = hx * self.row(X)[i] + hy * self.row(Y)[i];
        }
        let weight = (sigma.square() + hx * projected[X] + hy * projected[Y]).recip().when(lanes, zero);
        let residual = residual.when(lanes, zero) - hx * self.shift[X] - hy * self.shift[Y];
        let mut gain = projected;
        for i in 0..5 {
            gain[i] = projected[i] * weight;
            self.shift[i] = self.shift[i] + gain[i] * residual;
            for j in 0..i + 1 {
                self.covariance[element(i, j)] = self.covariance[element(i, j)] - gain[i] * projected[j];
            }
        }
        self.chi2 = self.chi2 + residual * residual * weight;
        Update { gradient: [hx, hy], gain, weighted_residual: residual * weight }
    }
}

/// The pull of all later measurements on a filtered state. It retraces the filter's steps from the last to the first.
pub struct Smoother<S: Simd> {
    pull: Vector<S>,
}

impl<S: Simd> Smoother<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { pull: [Real::splat(simd, 0.0); 5] }
    }

    /// For the lanes whose filter ended here.
    #[inline(always)]
    pub fn restart(&mut self, lanes: Mask<S>) {
        for pull in &mut self.pull {
            *pull = pull.constant(0.0).when(lanes, *pull);
        }
    }

    #[inline(always)]
    pub fn smoothed(&self, filtered: &Filter<S>) -> Vector<S> {
        let mut shift = filtered.shift;
        for i in 0..5 {
            shift[i] = shift[i] + dot(&filtered.row(i), &self.pull);
        }
        shift
    }

    #[inline(always)]
    pub fn retrace_update(&mut self, update: &Update<S>) {
        let size = update.weighted_residual - dot(&update.gain, &self.pull);
        self.pull[X] = self.pull[X] + update.gradient[0] * size;
        self.pull[Y] = self.pull[Y] + update.gradient[1] * size;
    }

    #[inline(always)]
    pub fn retrace_transport(&mut self, Jacobian { x, y, ux }: &Jacobian<Real<S>>) {
        let old = self.pull;
        self.pull[UX] = old[UX] + x[0] * old[X] + y[0] * old[Y];
        self.pull[UY] = old[UY] + x[1] * old[X] + y[1] * old[Y];
        self.pull[Q_OVER_P] = old[Q_OVER_P] + x[2] * old[X] + y[2] * old[Y] + *ux * old[UX];
    }
}
