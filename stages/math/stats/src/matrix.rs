//! Small symmetric matrices.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// A pivot below this share of its diagonal element is rounding noise.
const SINGULAR: f64 = 1e-11;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matrix {
    pub size: usize,
    values: Vec<f64>,
}

impl Matrix {
    pub fn from_fn(size: usize, element: impl Fn(usize, usize) -> f64) -> Self {
        Self { size, values: (0..size * size).map(|i| element(i / size, i % size)).collect() }
    }

    pub fn zeros(size: usize) -> Self {
        Self { size, values: vec![0.0; size * size] }
    }

    /// The factor of these rows and columns with `ridge` added to their diagonal, if they are positive definite.
    pub fn cholesky(&self, among: &[usize], ridge: impl Fn(usize) -> f64) -> Option<Cholesky> {
        let mut factor = Cholesky::with_capacity(among.len());
        among.iter().all(|&i| factor.extend(self, i, ridge(i), 0.0)).then_some(factor)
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
            for &j in free.iter() {
                inverse[(k, j)] /= pivot;
            }
            for &i in free.iter().filter(|&&i| i != k) {
                let factor = std::mem::take(&mut inverse[(i, k)]);
                for &j in free.iter() {
                    inverse[(i, j)] -= factor * inverse[(k, j)];
                }
            }
        }
        Some(inverse)
    }
}

/// The lower triangle L of a matrix L L', which grows a row at a time.
pub struct Cholesky {
    /// The rows of the matrix that it holds.
    pub among: Vec<usize>,
    /// Row after row.
    lower: Vec<f64>,
}

impl Cholesky {
    pub fn with_capacity(size: usize) -> Self {
        Self { among: Vec::with_capacity(size), lower: Vec::with_capacity(size * (size + 1) / 2) }
    }

    /// Takes in one more row of `matrix`, unless its curvature is at most `least` once the earlier ones are free.
    pub fn extend(&mut self, matrix: &Matrix, row: usize, ridge: f64, least: f64) -> bool {
        let start = self.lower.len();
        self.lower.extend(self.among.iter().map(|&column| matrix[(row, column)]));
        let (earlier, new) = self.lower.split_at_mut(start);
        substitute_forwards(earlier, new);
        let diagonal = matrix[(row, row)] + ridge;
        let pivot = diagonal - new.iter().map(|x| x * x).sum::<f64>();
        if !(pivot > least.max(SINGULAR * diagonal) && pivot.is_finite()) {
            self.lower.truncate(start);
            return false;
        }
        self.lower.push(pivot.sqrt());
        self.among.push(row);
        true
    }

    /// The x for which L L' x is `vector`. Both are in the order of `among`.
    pub fn solve(&self, mut vector: Vec<f64>) -> Vec<f64> {
        substitute_forwards(&self.lower, &mut vector);
        for i in (0..vector.len()).rev() {
            let row = &self.lower[i * (i + 1) / 2..][..=i];
            vector[i] /= row[i];
            for j in 0..i {
                vector[j] -= row[j] * vector[i];
            }
        }
        vector
    }
}

fn substitute_forwards(lower: &[f64], vector: &mut [f64]) {
    // Most parameters of one category have nothing to do with those of the categories before.
    let first = vector.iter().position(|&x| x != 0.0).unwrap_or(vector.len());
    for i in first..vector.len() {
        let row = &lower[i * (i + 1) / 2..][..=i];
        let known: f64 = row[first..i].iter().zip(&vector[first..i]).map(|(a, b)| a * b).sum();
        vector[i] = (vector[i] - known) / row[i];
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline]
    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.values[row * self.size + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.values[row * self.size + column]
    }
}
