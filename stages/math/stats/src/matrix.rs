//! Small symmetric matrices.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// A pivot below this share of its diagonal element is rounding noise.
const SINGULAR: f64 = 1e-11;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Matrix {
    pub size: usize,
    values: Vec<f64>,
}

impl Matrix {
    pub fn from_fn(size: usize, element: impl Fn(usize, usize) -> f64) -> Self {
        Self { size, values: (0..size * size).map(|i| element(i / size, i % size)).collect() }
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.size).map(|row| (0..self.size).map(|column| self[(row, column)] * vector[column]).sum()).collect()
    }

    /// vector' * self * vector
    pub fn quadratic_form(&self, vector: &[f64]) -> f64 {
        self.times(vector).iter().zip(vector).map(|(a, b)| a * b).sum()
    }

    /// self * filling * self
    pub fn sandwich(&self, filling: &Self) -> Self {
        let product =
            |a: &Self, b: &Self| Self::from_fn(a.size, |i, j| (0..a.size).map(|k| a[(i, k)] * b[(k, j)]).sum());
        product(&product(self, filling), self)
    }

    /// The inverse of the rows and columns in `free`, with zeros elsewhere, if that part is positive definite.
    pub fn inverse(&self, free: &[usize]) -> Option<Self> {
        let mut inverse =
            Self::from_fn(self.size, |i, j| if free.contains(&i) && free.contains(&j) { self[(i, j)] } else { 0.0 });
        // Gauss-Jordan elimination in place. A positive definite matrix needs no exchange of rows.
        for &k in free {
            let pivot = std::mem::replace(&mut inverse[(k, k)], 1.0);
            if !(pivot > SINGULAR * self[(k, k)].abs() && pivot.is_finite()) {
                return None;
            }
            free.iter().for_each(|&j| inverse[(k, j)] /= pivot);
            for &i in free.iter().filter(|&&i| i != k) {
                let factor = std::mem::take(&mut inverse[(i, k)]);
                free.iter().for_each(|&j| inverse[(i, j)] -= factor * inverse[(k, j)]);
            }
        }
        Some(inverse)
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.values[row * self.size + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.values[row * self.size + column]
    }
}
