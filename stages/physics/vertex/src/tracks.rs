//! Tracks as a table holds them.

use cutflow_numeric::{Real, Simd};

use crate::fit::Covariance;
use crate::helix::Helix;
use crate::lanes::{Rows, pick};
use crate::space::{Matrix, Vector};

/// Rounding to single precision may take a correlation this far past 1.
const LARGEST_CORRELATION: f64 = 1.001;

/// One point on each track, and its momentum there. A missing value is NaN.
pub struct Tracks<'a> {
    pub charge: &'a [f64],
    pub position: [&'a [f64]; 3],
    pub momentum: [&'a [f64]; 3],
    pub errors: Errors<'a>,
}

pub enum Errors<'a> {
    /// The upper triangle of the matrix of x, y, z, px, py, pz. What is not there is zero.
    Covariance(Box<[[Option<&'a [f64]>; 6]; 6]>),
    Resolution(Resolution),
}

/// The same errors for every track, at its given point.
#[derive(Clone, Copy, Debug)]
pub struct Resolution {
    /// Of each coordinate.
    pub position: f64,
    /// Of the direction, in each of two planes.
    pub angle: f64,
    /// Of the momentum's size, as a fraction of it.
    pub momentum: f64,
}

impl Tracks<'_> {
    /// Which tracks have finite values, some momentum, and a covariance that could be one.
    pub fn usable(&self) -> Vec<bool> {
        let [px, py, pz] = self.momentum;
        let [x, y, z] = self.position;
        let finite = |row: usize| {
            let p2 = px[row] * px[row] + py[row] * py[row] + pz[row] * pz[row];
            p2.is_normal() & (self.charge[row] + x[row] * x[row] + y[row] * y[row] + z[row] * z[row]).is_finite()
        };
        let mut usable: Vec<bool> = (0..self.charge.len()).map(finite).collect();
        let Errors::Covariance(matrix) = &self.errors else { return usable };
        for i in 0..6 {
            for j in i..6 {
                let (Some(values), Some(first), Some(second)) = (matrix[i][j], matrix[i][i], matrix[j][j]) else {
                    continue;
                };
                for (((usable, &value), &first), &second) in usable.iter_mut().zip(values).zip(first).zip(second) {
                    let bound = first * second * (LARGEST_CORRELATION * LARGEST_CORRELATION);
                    *usable &= (first >= 0.0) & (value * value <= bound) & bound.is_finite();
                }
            }
        }
        usable
    }

    /// The tracks in `rows`, turned into the field's `frame`. A unit charge has k = `bending`.
    #[inline(always)]
    pub(crate) fn helix<S: Simd>(&self, simd: S, rows: &Rows, frame: &Matrix<S>, bending: f64) -> Helix<S> {
        let k = pick(simd, self.charge, rows) * bending;
        Helix {
            position: frame.times(Vector::pick(simd, self.position, rows)),
            momentum: frame.times(Vector::pick(simd, self.momentum, rows)),
            k,
            inverse_k: k.recip().when(k.recip().is_finite(), k.constant(0.0)),
        }
    }

    #[inline(always)]
    pub(crate) fn covariance<S: Simd>(&self, simd: S, rows: &Rows, frame: &Matrix<S>) -> Covariance<S> {
        match &self.errors {
            Errors::Resolution(resolution) => {
                resolution.covariance(simd, frame.times(Vector::pick(simd, self.momentum, rows)))
            }
            Errors::Covariance(columns) => {
                let mut c = [[Real::splat(simd, 0.0); 6]; 6];
                for i in 0..6 {
                    for j in i..6 {
                        if let Some(column) = columns[i][j] {
                            c[i][j] = pick(simd, column, rows);
                            c[j][i] = c[i][j];
                        }
                    }
                }
                Covariance {
                    position: frame.rotate(&block(&c, 0, 0)),
                    mixed: frame.rotate(&block(&c, 0, 3)),
                    momentum: frame.rotate(&block(&c, 3, 3)),
                    is_round: false,
                }
            }
        }
    }
}

#[inline(always)]
fn block<S: Simd>(matrix: &[[Real<S>; 6]; 6], top: usize, left: usize) -> Matrix<S> {
    let (a, b, c) = (&matrix[top][left..], &matrix[top + 1][left..], &matrix[top + 2][left..]);
    Matrix([Vector::new(a[0], a[1], a[2]), Vector::new(b[0], b[1], b[2]), Vector::new(c[0], c[1], c[2])])
}

impl Resolution {
    #[inline(always)]
    fn covariance<S: Simd>(&self, simd: S, p: Vector<S>) -> Covariance<S> {
        let variance = self.position * self.position;
        let across = p.square() * (self.angle * self.angle);
        let along = p * across.constant(self.momentum * self.momentum - self.angle * self.angle);
        let (x, y, z) = (along * p.x, along * p.y, along * p.z);
        Covariance {
            position: Matrix::splat(simd, [[variance, 0.0, 0.0], [0.0, variance, 0.0], [0.0, 0.0, variance]]),
            mixed: Matrix::splat(simd, [[0.0; 3]; 3]),
            momentum: Matrix::symmetric([x.x + across, x.y, x.z, y.y + across, y.z, z.z + across]),
            is_round: true,
        }
    }
}
