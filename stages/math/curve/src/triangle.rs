//! Linear least squares by orthogonalisation.
//!
//! The normal equations would square the condition number, and so lose a line through Unix times.

use cutflow_numeric::vectorised;

/// A column is a combination of those before it if this share of its length is left.
const DEPENDENT: f64 = 1e-12;
const LANES: usize = 16;

/// The R of a QR decomposition, by columns. Its columns have the lengths and the angles of the original ones. The last
/// is the right-hand side.
pub struct Triangle {
    pub columns: Vec<Vec<f64>>,
}

impl Triangle {
    /// By the modified Gram-Schmidt method, which overwrites the columns.
    pub fn of(mut columns: Vec<&mut [f64]>) -> Self {
        let size = columns.len();
        let mut triangle = vec![vec![0.0; size]; size];
        for k in 0..size {
            let (done, later) = columns.split_at_mut(k + 1);
            let pivot = &*done[k];
            let square = dot(pivot, pivot);
            triangle[k][k] = square.sqrt();
            if square == 0.0 {
                continue;
            }
            for (j, column) in (k + 1..).zip(later) {
                let factor = dot(pivot, column) / square;
                triangle[j][k] = factor * square.sqrt();
                vectorised!(_ => for (value, along) in column.iter_mut().zip(pivot) {
                    *value -= factor * along;
                });
            }
        }
        Self { columns: triangle }
    }

    pub fn of_owned(mut columns: Vec<Vec<f64>>) -> Self {
        Self::of(columns.iter_mut().map(Vec::as_mut_slice).collect())
    }

    /// Gives the triangle of all the parts' rows together.
    pub fn stacked(parts: &[Self]) -> Self {
        let column = |j: usize| parts.iter().flat_map(|part| part.columns[j].iter().copied()).collect();
        Self::of_owned((0..parts[0].columns.len()).map(column).collect())
    }

    fn unknowns(&self) -> usize {
        self.columns.len() - 1
    }

    pub fn right_side(&self) -> &[f64] {
        &self.columns[self.unknowns()]
    }

    pub fn length(&self, column: usize) -> f64 {
        dot(&self.columns[column], &self.columns[column]).sqrt()
    }

    /// The problem in some of the unknowns, each of which is also drawn to 0 with the weight in `damping`.
    pub fn restricted(&self, unknowns: &[usize], damping: impl Fn(usize) -> f64) -> Self {
        let mut columns = Vec::new();
        for &j in unknowns.iter().chain([&self.unknowns()]) {
            let mut column = self.columns[j].clone();
            column.extend(unknowns.iter().map(|&i| if i == j { damping(i) } else { 0.0 }));
            columns.push(column);
        }
        Self::of_owned(columns)
    }

    pub fn first_dependent(&self) -> Option<usize> {
        (0..self.unknowns()).find(|&k| !(self.columns[k][k] > DEPENDENT * self.length(k)))
    }

    /// By how much the solution lowers the sum of squares.
    pub fn gain(&self) -> f64 {
        let projected = &self.right_side()[..self.unknowns()];
        dot(projected, projected)
    }

    /// The x of R x = `right`.
    pub fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut x = right[..self.unknowns()].to_vec();
        for k in (0..x.len()).rev() {
            x[k] /= self.columns[k][k];
            for i in 0..k {
                x[i] -= self.columns[k][i] * x[k];
            }
        }
        x
    }
}

/// Summed in a fixed number of lanes, for the same bits at every vector width.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    vectorised!(_ => for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    });
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
