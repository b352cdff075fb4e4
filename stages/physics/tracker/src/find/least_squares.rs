//! Weighted linear least squares with a few parameters.

pub struct LeastSquares<const N: usize> {
    normal: [[f64; N]; N],
    right: [f64; N],
}

impl<const N: usize> LeastSquares<N> {
    pub fn new() -> Self {
        Self { normal: [[0.0; N]; N], right: [0.0; N] }
    }

    #[inline]
    pub fn add(&mut self, basis: [f64; N], value: f64, weight: f64) {
        for i in 0..N {
            self.right[i] += weight * basis[i] * value;
            for j in i..N {
                self.normal[i][j] += weight * basis[i] * basis[j];
            }
        }
    }

    /// By elimination on the upper triangle. `None` if the points do not fix every parameter.
    pub fn solve(mut self) -> Option<[f64; N]> {
        const SMALLEST_PIVOT: f64 = 1e-9;
        let diagonal: [f64; N] = std::array::from_fn(|i| self.normal[i][i]);
        for pivot in 0..N {
            if !(self.normal[pivot][pivot] > SMALLEST_PIVOT * diagonal[pivot]) {
                return None;
            }
            for i in pivot + 1..N {
                let factor = self.normal[pivot][i] / self.normal[pivot][pivot];
                self.right[i] -= factor * self.right[pivot];
                for j in i..N {
                    self.normal[i][j] -= factor * self.normal[pivot][j];
                }
            }
        }
        let mut solution = [0.0; N];
        for i in (0..N).rev() {
            let known: f64 = (i + 1..N).map(|j| self.normal[i][j] * solution[j]).sum();
            solution[i] = (self.right[i] - known) / self.normal[i][i];
        }
        Some(solution)
    }
}
