//! A linear Kalman filter and smoother for a track's departure from a reference path.
//!
//! The state is (x, y, ux, uy, q/p). The smoother is the adjoint form, which inverts no matrix
//! (Bierman's modified Bryson-Frazier smoother).

use crate::field::Jacobian;

pub const X: usize = 0;
pub const Y: usize = 1;
pub const UX: usize = 2;
pub const UY: usize = 3;
pub const Q_OVER_P: usize = 4;

pub type Vector = [f64; 5];
pub type Matrix = [Vector; 5];

/// Wide enough to add nothing to chi2, and narrow enough to cost few digits.
const PRIOR_SIGMA: Vector = [300.0, 300.0, 0.3, 0.3, 3.0];

/// One measured coordinate.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    /// Its derivatives by x and y.
    pub gradient: [f64; 2],
    /// Measured minus reference.
    pub residual: f64,
    pub variance: f64,
}

/// What the smoother needs to remember of an update.
#[derive(Clone, Copy, Debug, Default)]
pub struct Update {
    gradient: [f64; 2],
    gain: Vector,
    weighted_residual: f64,
}

#[derive(Clone, Debug)]
pub struct Filter {
    pub shift: Vector,
    pub covariance: Matrix,
    pub chi2: f64,
}

#[inline(always)]
fn transported(jacobian: &Jacobian, v: Vector) -> Vector {
    let along = |by: &[f64; 3]| by[0] * v[UX] + by[1] * v[UY] + by[2] * v[Q_OVER_P];
    [v[X] + along(&jacobian.x), v[Y] + along(&jacobian.y), v[UX] + jacobian.ux * v[Q_OVER_P], v[UY], v[Q_OVER_P]]
}

#[inline(always)]
fn dot(a: &Vector, b: &Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4]
}

impl Filter {
    pub fn new() -> Self {
        let mut covariance = [[0.0; 5]; 5];
        for i in 0..5 {
            covariance[i][i] = PRIOR_SIGMA[i] * PRIOR_SIGMA[i];
        }
        Self { shift: [0.0; 5], covariance, chi2: 0.0 }
    }

    /// C -> F C F^T, kept exactly symmetric.
    #[inline(always)]
    pub fn transport(&mut self, jacobian: &Jacobian) {
        self.shift = transported(jacobian, self.shift);
        let mut half = self.covariance;
        for row in &mut half {
            *row = transported(jacobian, *row);
        }
        for j in 0..5 {
            let column = transported(jacobian, [half[0][j], half[1][j], half[2][j], half[3][j], half[4][j]]);
            for i in j..5 {
                (self.covariance[i][j], self.covariance[j][i]) = (column[i], column[i]);
            }
        }
    }

    /// Adds a random deflection of this variance, across the direction (ux, uy).
    #[inline(always)]
    pub fn scatter(&mut self, variance: f64, ux: f64, uy: f64) {
        self.covariance[UX][UX] += variance * (1.0 - ux * ux);
        self.covariance[UY][UY] += variance * (1.0 - uy * uy);
        self.covariance[UX][UY] -= variance * ux * uy;
        self.covariance[UY][UX] = self.covariance[UX][UY];
    }

    #[inline(always)]
    pub fn update(&mut self, measurement: &Measurement) -> Update {
        let [hx, hy] = measurement.gradient;
        let projected: Vector = std::array::from_fn(|i| hx * self.covariance[X][i] + hy * self.covariance[Y][i]);
        let weight = 1.0 / (measurement.variance + hx * projected[X] + hy * projected[Y]);
        let residual = measurement.residual - hx * self.shift[X] - hy * self.shift[Y];
        let gain = projected.map(|value| value * weight);
        for i in 0..5 {
            self.shift[i] += gain[i] * residual;
            for j in 0..=i {
                self.covariance[i][j] -= gain[i] * projected[j];
                self.covariance[j][i] = self.covariance[i][j];
            }
        }
        self.chi2 += residual * residual * weight;
        Update { gradient: measurement.gradient, gain, weighted_residual: residual * weight }
    }
}

/// The pull of all later measurements on a filtered state. It retraces the filter's steps from the last to the first.
#[derive(Default)]
pub struct Smoother {
    pull: Vector,
}

impl Smoother {
    pub fn smoothed(&self, filtered: &Filter) -> Vector {
        std::array::from_fn(|i| filtered.shift[i] + dot(&filtered.covariance[i], &self.pull))
    }

    #[inline(always)]
    pub fn retrace_update(&mut self, update: &Update) {
        let size = update.weighted_residual - dot(&update.gain, &self.pull);
        self.pull[X] += update.gradient[0] * size;
        self.pull[Y] += update.gradient[1] * size;
    }

    #[inline(always)]
    pub fn retrace_transport(&mut self, jacobian: &Jacobian) {
        let old = self.pull;
        for (by, index) in [UX, UY, Q_OVER_P].into_iter().enumerate() {
            self.pull[index] += jacobian.x[by] * old[X] + jacobian.y[by] * old[Y];
        }
        self.pull[Q_OVER_P] += jacobian.ux * old[UX];
    }
}
