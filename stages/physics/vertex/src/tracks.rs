//! Tracks as a table holds them.

use cutflow_numeric::{Real, Simd};

use crate::helix::Helix;
use crate::lanes::{LaneRows, pick};
use crate::setup::{Mass, Product};
use crate::space::{Matrix, Vector};
use crate::state::{Change, Covariance, State};

/// Rounding to single precision may take a correlation this far past 1.
const LARGEST_CORRELATION: f64 = 1.001;
/// A neutral track is given this charge, which bends it by nothing. It is then a circle like any other to the search
/// for the closest approach.
const NEUTRAL: f64 = 1e-13;

/// One point on each track, and its momentum there. A missing value is NaN.
#[derive(Clone)]
pub struct Tracks<'a> {
    pub charge: &'a [f64],
    pub position: [&'a [f64]; 3],
    pub momentum: [&'a [f64]; 3],
    pub errors: Errors<'a>,
    /// Of earlier candidates.
    pub masses: Option<Masses<'a>>,
    /// Without it, they share no track with any other product.
    pub makeup: Option<Makeup<'a>>,
}

#[derive(Clone, Copy)]
pub struct Masses<'a> {
    pub value: &'a [f64],
    pub error: &'a [f64],
    /// The covariance of the mass with x, y, z, px, py and pz.
    pub with: [&'a [f64]; 6],
}

/// The ids of the tracks that each row is made of.
#[derive(Clone, Copy)]
pub struct Makeup<'a> {
    /// Where each row's start, and the last end. Without them, each row has one.
    pub offsets: Option<&'a [usize]>,
    pub ids: &'a [i64],
}

impl<'a> Makeup<'a> {
    #[inline]
    pub fn of(&self, row: u32) -> &'a [i64] {
        let row = row as usize;
        &self.ids[self.offsets.map_or(row..row + 1, |offsets| offsets[row]..offsets[row + 1])]
    }
}

#[derive(Clone)]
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
        if let Some(Masses { value, error, with }) = self.masses {
            for (row, usable) in usable.iter_mut().enumerate() {
                let sum = value[row] + error[row] + with.iter().map(|column| column[row]).sum::<f64>();
                *usable &= sum.is_finite() & (error[row] > 0.0);
            }
        }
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

    /// The tracks in `rows` as a `product`, turned into the field's `frame`. A unit charge has k = `bending`.
    #[inline(always)]
    pub(crate) fn helix<S: Simd>(
        &self,
        simd: S,
        rows: &LaneRows,
        frame: &Matrix<S>,
        bending: f64,
        product: &Product,
    ) -> Helix<S> {
        let charge = pick(simd, self.charge, rows);
        let scale = self.scale(simd, rows, product);
        let charge = charge.constant(NEUTRAL).when(charge.is_zero(), charge * scale);
        let position = frame.times(Vector::pick(simd, self.position, rows));
        Helix::new(position, frame.times(Vector::pick(simd, self.momentum, rows)) * scale, charge * bending)
    }

    /// The product's charge over the one that was measured.
    #[inline(always)]
    fn scale<S: Simd>(&self, simd: S, rows: &LaneRows, product: &Product) -> Real<S> {
        match product.charge {
            Some(charge) => Real::splat(simd, charge) / pick(simd, self.charge, rows).abs(),
            None => Real::splat(simd, 1.0),
        }
    }

    /// The `helix` of these rows with its errors and its mass, before any constraint.
    #[inline(always)]
    pub(crate) fn state<S: Simd>(
        &self,
        simd: S,
        rows: &LaneRows,
        frame: &Matrix<S>,
        helix: Helix<S>,
        product: &Product,
    ) -> State<S> {
        let mut covariance = self.covariance(simd, rows, frame);
        if product.charge.is_some() {
            let scale = self.scale(simd, rows, product);
            covariance.mixed = covariance.mixed * scale;
            covariance.momentum = covariance.momentum * scale.square();
        }
        if let Mass::Given(mass) = product.mass {
            return State { helix, covariance, mass: Real::splat(simd, mass), with_mass: Change::zero(simd) };
        }
        let Masses { value, error, with: [x, y, z, px, py, pz] } = self.masses.expect("candidates have masses");
        let with_mass = Change {
            position: frame.times(Vector::pick(simd, [x, y, z], rows)),
            momentum: frame.times(Vector::pick(simd, [px, py, pz], rows)),
            mass: pick(simd, error, rows).square(),
        };
        State { helix, covariance, mass: pick(simd, value, rows), with_mass }
    }

    #[inline(always)]
    fn covariance<S: Simd>(&self, simd: S, rows: &LaneRows, frame: &Matrix<S>) -> Covariance<S> {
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
                Covariance::in_frame(&c, frame)
            }
        }
    }
}

impl Resolution {
    #[inline(always)]
    fn covariance<S: Simd>(&self, simd: S, p: Vector<S>) -> Covariance<S> {
        let variance = self.position * self.position;
        let across = p.square() * (self.angle * self.angle);
        let along = p * across.constant(self.momentum * self.momentum - self.angle * self.angle);
        let x = along * p.x;
        let y = along * p.y;
        let z = along * p.z;
        Covariance {
            position: Matrix::splat(simd, [[variance, 0.0, 0.0], [0.0, variance, 0.0], [0.0, 0.0, variance]]),
            mixed: Matrix::splat(simd, [[0.0; 3]; 3]),
            momentum: Matrix::symmetric([x.x + across, x.y, x.z, y.y + across, y.z, z.z + across]),
            is_round: true,
        }
    }
}
