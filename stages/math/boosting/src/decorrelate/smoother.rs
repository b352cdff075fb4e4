//! Smooths a noisy curve over the cells, by keeping the significant terms of an orthogonal series.
//!
//! A map that followed the noise would itself make bumps in the background.

/// The series starts with powers of the mass. Cosines of the cell's number follow, which resolve the signal's peak.
const POWERS: usize = 3;
/// What each term must gain in chi-square, and what the first must gain besides.
const TERM_PRICE: f64 = 3.0;
const FIRST_PRICE: f64 = 6.0;

#[derive(Clone)]
pub struct Smoother {
    rows: Vec<f64>,
    /// Orthonormal under the weights `rows`. The first is constant.
    terms: Vec<Vec<f64>>,
}

impl Smoother {
    /// For at least two cells at these rising masses, with these effective rows.
    pub fn new(masses: &[f64], rows: Vec<f64>) -> Self {
        let count = masses.len();
        let across = |mass: f64| 2.0 * (mass - masses[0]) / (masses[count - 1] - masses[0]) - 1.0;
        let mut smoother = Self { rows, terms: Vec::new() };
        for power in 0..=POWERS {
            smoother.extend(masses.iter().map(|&mass| libm::pow(across(mass), power as f64)).collect());
        }
        for waves in 1..count {
            let phase = |cell: usize| std::f64::consts::PI * waves as f64 * (cell as f64 + 0.5) / count as f64;
            smoother.extend((0..count).map(|cell| libm::cos(phase(cell))).collect());
        }
        smoother
    }

    /// Adds what is new in a curve, unless that is only rounding.
    fn extend(&mut self, mut curve: Vec<f64>) {
        let before = self.product(&curve, &curve);
        for term in &self.terms {
            let overlap = self.product(term, &curve);
            for (value, term) in curve.iter_mut().zip(term) {
                *value -= overlap * term;
            }
        }
        let left = self.product(&curve, &curve);
        if left > 1e-8 * before {
            self.terms.push(curve.iter().map(|value| value / left.sqrt()).collect());
        }
    }

    fn product(&self, one: &[f64], other: &[f64]) -> f64 {
        self.rows.iter().zip(one).zip(other).map(|((rows, one), other)| rows * one * other).sum()
    }

    /// A cell's value has the `variance` of one row, divided by its rows.
    pub fn smooth(&self, values: &[f64], variance: f64) -> Vec<f64> {
        let sizes: Vec<f64> = self.terms.iter().map(|term| self.product(term, values)).collect();
        let mut kept = 1;
        let mut gain = -FIRST_PRICE * variance;
        for (term, size) in sizes.iter().enumerate().skip(1) {
            gain += size * size - TERM_PRICE * variance;
            if gain > 0.0 {
                kept = term + 1;
                gain = 0.0;
            }
        }
        (0..values.len())
            .map(|cell| self.terms[..kept].iter().zip(&sizes).map(|(term, size)| size * term[cell]).sum())
            .collect()
    }
}
