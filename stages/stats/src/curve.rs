//! Least-squares fits of any model, with numerical derivatives.

use crate::matrix::Matrix;
use crate::minimise::{Objective, Parameter, minimise};
use crate::{Estimate, Failure};

/// In standard deviations.
const PRECISION: f64 = 1e-6;
/// The relative step of a central difference: about the cube root of the rounding error.
const STEP: f64 = 6e-6;
/// Residuals below this share of the data are rounding errors.
const ROUNDING: f64 = 1e-9;

pub struct Unknown {
    pub name: String,
    pub start: f64,
    pub bounds: [f64; 2],
    pub fixed: bool,
}

pub struct CurveFit {
    pub values: Vec<f64>,
    pub chi2: f64,
    pub ndof: usize,
    covariance: Matrix,
    sizes: Vec<f64>,
}

/// Fits `model`, which gives every row's prediction from the parameters. Without `errors`, all rows are given the one
/// error that makes chi2 equal to ndof.
pub fn fit(
    model: impl Fn(&[f64]) -> Vec<f64>,
    y: &[f64],
    errors: Option<&[f64]>,
    unknowns: &[Unknown],
) -> Result<CurveFit, Failure> {
    let free = unknowns.iter().filter(|unknown| !unknown.fixed).count();
    if y.is_empty() {
        return Err(Failure::Empty);
    }
    if y.len() < free + usize::from(errors.is_none()) {
        return Err(Failure::TooFewRows { rows: y.len(), parameters: free });
    }
    let start: Vec<f64> = unknowns.iter().map(|unknown| unknown.start).collect();
    let parameters: Vec<Parameter> = unknowns
        .iter()
        .map(|Unknown { name, bounds, fixed, .. }| Parameter { name: name.clone(), bounds: *bounds, fixed: *fixed })
        .collect();
    let sizes = start.iter().map(|&start| if start == 0.0 { 1.0 } else { start.abs() }).collect();
    let squares = Squares { model, y, errors, ndof: y.len() - free, sizes };
    let minimum = minimise(&squares, &parameters, &start, PRECISION);
    let (covariance, chi2) = (minimum.covariance?, 2.0 * squares.value(&minimum.at));
    Ok(CurveFit { values: minimum.at, chi2, ndof: squares.ndof, covariance, sizes: squares.sizes })
}

impl CurveFit {
    pub fn estimates(&self) -> impl Iterator<Item = Estimate> {
        self.values.iter().enumerate().map(|(i, &value)| Estimate { value, error: self.covariance[(i, i)].sqrt() })
    }

    /// The fitted `model` at other rows, with the errors that the parameters give it.
    pub fn predict(&self, model: impl Fn(&[f64]) -> Vec<f64>) -> Vec<Estimate> {
        let free: Vec<usize> = (0..self.values.len()).filter(|&i| self.covariance[(i, i)] > 0.0).collect();
        let slopes = slopes(&model, &self.values, &self.sizes, &free);
        let error = |row: usize| {
            let gradient: Vec<f64> = slopes.iter().map(|slope| slope.get(row).copied().unwrap_or(0.0)).collect();
            self.covariance.quadratic_form(&gradient).max(0.0).sqrt()
        };
        model(&self.values).into_iter().enumerate().map(|(row, value)| Estimate { value, error: error(row) }).collect()
    }
}

/// The mean of a function in each bin, by the tanh-sinh rule, which also serves one that is infinite at an edge.
pub struct BinMeans {
    positions: Vec<f64>,
    weights: Vec<f64>,
}

impl BinMeans {
    pub fn new(bins: impl Iterator<Item = [f64; 2]>) -> Self {
        // The outermost nodes lie 3e-11 of a bin from its edges.
        let node = |step: i32| {
            let t = 0.25 * f64::from(step);
            let share = 1.0 / (1.0 + libm::exp(-std::f64::consts::PI * libm::sinh(t)));
            (share, libm::cosh(t) * share * (1.0 - share))
        };
        let (shares, weights): (Vec<f64>, Vec<f64>) = (-11..=11).map(node).unzip();
        Self {
            positions: bins
                .flat_map(|[low, high]| shares.iter().map(move |share| low + share * (high - low)))
                .collect(),
            weights,
        }
    }

    pub fn positions(&self) -> &[f64] {
        &self.positions
    }

    /// `values` are the function's at [`Self::positions`].
    pub fn of(&self, values: &[f64]) -> Vec<f64> {
        let total: f64 = self.weights.iter().sum();
        let mean = |values: &[f64]| {
            values.iter().zip(&self.weights).map(|(value, weight)| value * weight).sum::<f64>() / total
        };
        values.chunks(self.weights.len()).map(mean).collect()
    }
}

/// Each free parameter's derivative of every row. It is one-sided where the model ends.
fn slopes(model: impl Fn(&[f64]) -> Vec<f64>, at: &[f64], sizes: &[f64], free: &[usize]) -> Vec<Vec<f64>> {
    let mut slopes = vec![Vec::new(); at.len()];
    let centre = model(at);
    let largest =
        |values: &mut dyn Iterator<Item = f64>| values.fold(0.0, |largest: f64, value| largest.max(value.abs()));
    for &i in free {
        let shifted =
            |step: f64| model(&(0..at.len()).map(|j| at[j] + if j == i { step } else { 0.0 }).collect::<Vec<f64>>());
        // A parameter near zero has no size of its own, and then takes its starting value's.
        let mut step = STEP * at[i].abs();
        let mut above = shifted(step);
        if largest(&mut above.iter().zip(&centre).map(|(a, c)| a - c))
            <= ROUNDING * largest(&mut centre.iter().copied())
        {
            step = (STEP * sizes[i]).max(100.0 * step);
            above = shifted(step);
        }
        let difference = |((above, below), centre): ((&f64, f64), &f64)| {
            [0.5 * (above - below), above - centre, centre - below].into_iter().find(|d| d.is_finite()).unwrap_or(0.0)
                / step
        };
        slopes[i] = above.iter().zip(shifted(-step)).zip(&centre).map(difference).collect();
    }
    slopes
}

struct Squares<'a, Model> {
    model: Model,
    y: &'a [f64],
    errors: Option<&'a [f64]>,
    ndof: usize,
    sizes: Vec<f64>,
}

impl<Model: Fn(&[f64]) -> Vec<f64>> Squares<'_, Model> {
    fn residuals(&self, at: &[f64]) -> Vec<f64> {
        (self.model)(at).iter().zip(self.y).map(|(predicted, y)| predicted - y).collect()
    }

    fn weighted_dot(&self, a: &[f64], b: &[f64]) -> f64 {
        let products = a.iter().zip(b).map(|(a, b)| a * b);
        match self.errors {
            Some(errors) => products.zip(errors).map(|(product, error)| product / (error * error)).sum(),
            None => products.sum(),
        }
    }
}

impl<Model: Fn(&[f64]) -> Vec<f64>> Objective for Squares<'_, Model> {
    fn value(&self, at: &[f64]) -> f64 {
        let residuals = self.residuals(at);
        0.5 * self.weighted_dot(&residuals, &residuals)
    }

    /// The approximation of Gauss and Newton.
    fn derivatives(&self, at: &[f64], free: &[usize]) -> (Vec<f64>, Matrix) {
        let (slopes, residuals) = (slopes(&self.model, at, &self.sizes, free), self.residuals(at));
        let gradient = slopes.iter().map(|slope| self.weighted_dot(slope, &residuals)).collect();
        (gradient, Matrix::from_fn(at.len(), |i, j| self.weighted_dot(&slopes[i], &slopes[j])))
    }

    fn variance_scale(&self, value: f64) -> f64 {
        if self.errors.is_some() {
            return 1.0;
        }
        let floor = ROUNDING * ROUNDING * 1e-8 * self.weighted_dot(self.y, self.y);
        (2.0 * value).max(floor).max(f64::MIN_POSITIVE) / self.ndof as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unknowns(starts: &[f64]) -> Vec<Unknown> {
        let unknown = |(i, &start)| Unknown {
            name: format!("p{i}"),
            start,
            bounds: [f64::NEG_INFINITY, f64::INFINITY],
            fixed: false,
        };
        starts.iter().enumerate().map(unknown).collect()
    }

    #[test]
    fn a_line_has_the_textbook_values_and_errors() {
        let (x, y) = ([-2.0, -1.0, 0.0, 1.0, 2.0], [-4.1, -1.8, 0.0, 1.8, 4.1]);
        let line = |p: &[f64]| x.iter().map(|x| p[0] + p[1] * x).collect();
        let fitted = fit(line, &y, Some(&[0.2; 5]), &unknowns(&[1.0, 1.0])).unwrap();
        let [offset, slope] = fitted.estimates().collect::<Vec<_>>()[..] else { panic!() };
        assert!(offset.value.abs() < 1e-8 && (offset.error - 0.2 / 5f64.sqrt()).abs() < 1e-7);
        assert!((slope.value - 2.0).abs() < 1e-8 && (slope.error - 0.2 / 10f64.sqrt()).abs() < 1e-7);
        assert!((fitted.chi2 - 2.5).abs() < 1e-8 && fitted.ndof == 3);
        assert!((fitted.predict(line)[4].error - 0.2 * 0.6f64.sqrt()).abs() < 1e-7);

        let scaled = fit(line, &y, None, &unknowns(&[1.0, 1.0])).unwrap().estimates().nth(1).unwrap();
        assert!((scaled.error - (0.1f64 / 3.0 / 10.0).sqrt()).abs() < 1e-7);
    }

    #[test]
    fn exact_data_give_back_their_parameters_from_a_poor_start() {
        let model =
            |p: &[f64]| (0..25).map(|i| p[0] + libm::exp(p[1] * f64::from(i) / 10.0 - p[2])).collect::<Vec<f64>>();
        let truth = [0.261, 5.1, 11.87];
        let fitted = fit(model, &model(&truth), None, &unknowns(&[1.0; 3])).unwrap();
        assert!(fitted.values.iter().zip(truth).all(|(value, truth)| (value / truth - 1.0).abs() < 1e-7));
    }

    #[test]
    fn the_mean_in_a_bin_is_right_beside_a_pole() {
        let means = BinMeans::new([[0.0, 1.0], [1.0, 4.0]].into_iter());
        let found = means.of(&means.positions().iter().map(|x| 1.0 / x.sqrt()).collect::<Vec<f64>>());
        assert!((found[0] - 2.0).abs() < 1e-5 && (found[1] - 2.0 / 3.0).abs() < 1e-9, "{found:?}");
    }

    #[test]
    fn failures_say_why() {
        let y = [1.0, 2.1, 2.9];
        let failure =
            |model: fn(&[f64]) -> Vec<f64>, unknowns: &[Unknown]| fit(model, &y, None, unknowns).err().unwrap();
        assert_eq!(failure(|p| vec![p[0] + p[1]; 3], &unknowns(&[1.0, 1.0])), Failure::Undetermined("p1".into()));
        assert_eq!(failure(|p| vec![(-p[0]).sqrt(); 3], &unknowns(&[1.0])), Failure::BadStart);
        assert_eq!(failure(|_| vec![0.0; 3], &unknowns(&[1.0; 3])).status(), "too_few_rows");
        let bounded = Unknown { bounds: [0.0, 1.5], ..unknowns(&[1.0]).remove(0) };
        assert_eq!(failure(|p| vec![p[0]; 3], &[bounded]), Failure::AtBound("p0".into()));
    }
}
