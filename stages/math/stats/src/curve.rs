//! Least-squares fits of any model, with numerical derivatives.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::matrix::Matrix;
use crate::minimise::{Objective, Parameter, minimise};
use crate::{Estimate, Failure};

/// In standard deviations.
const PRECISION: f64 = 1e-6;
/// The relative step of a central difference: about the cube root of the rounding error.
const STEP: f64 = 6e-6;
/// Residuals below this share of the data are rounding errors.
const ROUNDING: f64 = 1e-9;
/// Rows that are predicted together. Their derivatives stay in the processor's cache.
const BATCH: usize = 4096;

pub struct Unknown {
    pub name: String,
    pub start: f64,
    pub bounds: [f64; 2],
    pub fixed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CurveFit {
    pub values: Vec<f64>,
    pub chi2: f64,
    pub ndof: usize,
    covariance: Matrix,
    sizes: Vec<f64>,
}

/// Fits `model`, which gives some rows' predictions from the parameters. Without `errors`, all rows are given the one
/// error that makes chi2 equal to ndof.
pub fn fit(
    model: impl Fn(&[f64], Range<usize>) -> Vec<f64> + Sync,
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
    let sizes: Vec<f64> = start.iter().map(|&start| if start == 0.0 { 1.0 } else { start.abs() }).collect();
    let batches = (0..y.len()).step_by(BATCH).map(|start| start..y.len().min(start + BATCH)).collect();
    let squares = Squares { model: &model, y, errors, free, sizes: &sizes, batches };
    let minimum = minimise(&squares, &parameters, &squares.approach(&parameters, start), PRECISION);
    let (covariance, chi2) = (minimum.covariance?, 2.0 * squares.value(&minimum.at));
    Ok(CurveFit { values: minimum.at, chi2, ndof: y.len() - free, covariance, sizes })
}

impl CurveFit {
    pub fn estimates(&self) -> impl Iterator<Item = Estimate> {
        self.values.iter().enumerate().map(|(i, &value)| Estimate { value, error: self.covariance[(i, i)].sqrt() })
    }

    /// The fitted `model` at other rows, with the errors that the parameters give it.
    pub fn predict(&self, model: impl Fn(&[f64]) -> Vec<f64>) -> Vec<Estimate> {
        let free: Vec<usize> = (0..self.values.len()).filter(|&i| self.covariance[(i, i)] > 0.0).collect();
        let centre = model(&self.values);
        let slopes = slopes(&model, &self.values, &centre, &self.sizes, &free);
        let error = |row: usize| {
            let gradient: Vec<f64> = slopes.iter().map(|slope| slope.get(row).copied().unwrap_or(0.0)).collect();
            self.covariance.quadratic_form(&gradient).max(0.0).sqrt()
        };
        centre.iter().enumerate().map(|(row, &value)| Estimate { value, error: error(row) }).collect()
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

    pub fn positions(&self, bins: Range<usize>) -> &[f64] {
        &self.positions[bins.start * self.weights.len()..bins.end * self.weights.len()]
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

/// Each free parameter's derivative of every row. It is one-sided where the model ends. `centre` is `model(at)`.
fn slopes(
    model: impl Fn(&[f64]) -> Vec<f64>,
    at: &[f64],
    centre: &[f64],
    sizes: &[f64],
    free: &[usize],
) -> Vec<Vec<f64>> {
    let mut slopes = vec![Vec::new(); at.len()];
    let noise = ROUNDING * centre.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    for &i in free {
        let shifted =
            |step: f64| model(&(0..at.len()).map(|j| at[j] + if j == i { step } else { 0.0 }).collect::<Vec<f64>>());
        // A parameter near zero has no size of its own, and then takes its starting value's.
        let mut step = STEP * at[i].abs();
        let mut above = shifted(step);
        if !above.iter().zip(centre).any(|(a, c)| (a - c).abs() > noise) {
            step = (STEP * sizes[i]).max(100.0 * step);
            above = shifted(step);
        }
        let difference = |((above, below), centre): ((&f64, f64), &f64)| {
            let or = |best: f64, other: f64| if best.is_finite() { best } else { other };
            or(0.5 * (above - below), or(above - centre, or(centre - below, 0.0))) / step
        };
        slopes[i] = above.iter().zip(shifted(-step)).zip(centre).map(difference).collect();
    }
    slopes
}

struct Squares<'a, Model> {
    model: &'a Model,
    y: &'a [f64],
    errors: Option<&'a [f64]>,
    free: usize,
    sizes: &'a [f64],
    batches: Vec<Range<usize>>,
}

impl<Model: Fn(&[f64], Range<usize>) -> Vec<f64> + Sync> Squares<'_, Model> {
    /// Of very many rows, a few from every batch find the way from `start` to near the minimum.
    fn approach(&self, parameters: &[Parameter], start: Vec<f64>) -> Vec<f64> {
        const ONE_IN: usize = 32;
        if self.batches.len() < ONE_IN {
            return start;
        }
        let batches = self.batches.iter().map(|rows| rows.start..rows.start + rows.len().div_ceil(ONE_IN)).collect();
        let rough = minimise(&Self { batches, ..*self }, parameters, &start, 0.1);
        if rough.covariance.is_ok() && self.value(&rough.at).is_finite() { rough.at } else { start }
    }

    /// Adds up the batches' sums in their order, whichever threads made them.
    fn sum(&self, sums: impl Fn(Range<usize>) -> Vec<f64> + Send + Sync) -> Vec<f64> {
        let batches: Vec<Vec<f64>> = self.batches.par_iter().cloned().map(sums).collect();
        (0..batches[0].len()).map(|i| batches.iter().map(|batch| batch[i]).sum()).collect()
    }

    fn residuals(&self, mut predicted: Vec<f64>, rows: &Range<usize>) -> Vec<f64> {
        predicted.iter_mut().zip(&self.y[rows.clone()]).for_each(|(predicted, y)| *predicted -= y);
        predicted
    }

    fn weighted_dot(&self, a: &[f64], b: &[f64], rows: &Range<usize>) -> f64 {
        let products = a.iter().zip(b).map(|(a, b)| a * b);
        match self.errors {
            Some(errors) => products.zip(&errors[rows.clone()]).map(|(product, error)| product / (error * error)).sum(),
            None => products.sum(),
        }
    }
}

impl<Model: Fn(&[f64], Range<usize>) -> Vec<f64> + Sync> Objective for Squares<'_, Model> {
    fn value(&self, at: &[f64]) -> f64 {
        let squares = |rows: Range<usize>| {
            let residuals = self.residuals((self.model)(at, rows.clone()), &rows);
            vec![self.weighted_dot(&residuals, &residuals, &rows)]
        };
        0.5 * self.sum(squares)[0]
    }

    /// The approximation of Gauss and Newton.
    fn derivatives(&self, at: &[f64], free: &[usize]) -> (Vec<f64>, Matrix) {
        // The lower triangle of the products of the slopes, with the residuals as one more row.
        let sums = self.sum(|rows| {
            let centre = (self.model)(at, rows.clone());
            let mut vectors = slopes(|at| (self.model)(at, rows.clone()), at, &centre, self.sizes, free);
            vectors.push(self.residuals(centre, &rows));
            let pairs = (0..=at.len()).flat_map(|i| (0..at.len().min(i + 1)).map(move |j| (i, j)));
            pairs.map(|(i, j)| self.weighted_dot(&vectors[i], &vectors[j], &rows)).collect()
        });
        let product = |i: usize, j: usize| sums[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)];
        ((0..at.len()).map(|j| product(at.len(), j)).collect(), Matrix::from_fn(at.len(), product))
    }

    fn variance_scale(&self, value: f64) -> f64 {
        if self.errors.is_some() {
            return 1.0;
        }
        let size = self.sum(|rows| vec![self.y[rows].iter().map(|y| y * y).sum()])[0];
        let ndof = self.batches.iter().map(Range::len).sum::<usize>() - self.free;
        (2.0 * value).max(ROUNDING * ROUNDING * 1e-8 * size).max(f64::MIN_POSITIVE) / ndof as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a model that predicts all rows at once.
    fn fit(
        model: impl Fn(&[f64]) -> Vec<f64> + Sync,
        y: &[f64],
        errors: Option<&[f64]>,
        unknowns: &[Unknown],
    ) -> Result<CurveFit, Failure> {
        super::fit(|at, rows| model(at)[rows].to_vec(), y, errors, unknowns)
    }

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
    fn many_batches_give_the_mean_and_its_error() {
        let y: Vec<f64> = (0..200_001).map(f64::from).collect();
        let fitted = super::fit(|p, rows| vec![p[0]; rows.len()], &y, None, &unknowns(&[1.0])).unwrap();
        let Estimate { value, error } = fitted.estimates().next().unwrap();
        assert!((value - 1e5).abs() < 1e-3 && (error - (200_002.0_f64 / 12.0).sqrt()).abs() < 1e-6, "{value} {error}");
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
        let found = means.of(&means.positions(0..2).iter().map(|x| 1.0 / x.sqrt()).collect::<Vec<f64>>());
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
