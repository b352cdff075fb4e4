//! Least-squares fits of a formula to points, with its exact gradient.

mod integral;
mod model;
mod squares;
mod triangle;

use cutflow_expr::Order;
use cutflow_stats::{Estimate, Failure};
use serde::{Deserialize, Serialize};

pub use integral::integral;
pub use model::{Curve, Positions};
use squares::Squares;

/// The quadrature within the model is refined until that moves no point by more than this share of its error.
const QUADRATURE_TOLERANCE: f64 = 1e-3;
const EXACT_ENOUGH: f64 = 1e-7;

pub struct Unknown {
    pub name: String,
    pub start: f64,
    pub bounds: [f64; 2],
    pub fixed: bool,
}

/// With no errors at all, every point is given the one error that makes chi2 equal to ndof.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub x: Positions<'a>,
    pub y: &'a [f64],
    pub x_errors: Option<&'a [f64]>,
    pub y_errors: Option<&'a [f64]>,
}

impl Points<'_> {
    pub fn have_errors(&self) -> bool {
        self.x_errors.is_some() || self.y_errors.is_some()
    }
}

#[derive(Serialize, Deserialize)]
pub struct CurveFit {
    pub values: Vec<f64>,
    /// The positions of the parameters that ended on a bound.
    pub held: Vec<usize>,
    pub chi2: f64,
    pub ndof: usize,
    /// The [`Curve::fineness`] that the points needed.
    pub fineness: u32,
    /// Whether even the finest quadrature was too coarse.
    pub is_rough: bool,
    /// Independent shifts of the parameters, each of one standard deviation. Errors that are propagated with these lose
    /// half as many digits to a strong correlation as with the covariance.
    shifts: Vec<Vec<f64>>,
}

pub fn fit(curve: &Curve, points: Points<'_>, unknowns: &[Unknown]) -> Result<CurveFit, Failure> {
    let rows = points.y.len();
    let free = unknowns.iter().filter(|unknown| !unknown.fixed).count();
    if rows == 0 {
        return Err(Failure::Empty);
    }
    if rows < free + usize::from(!points.have_errors()) {
        return Err(Failure::TooFewRows { rows, parameters: free });
    }
    // A bound that another fit failed to give is NaN.
    if unknowns.iter().any(|unknown| !unknown.fixed && unknown.bounds.iter().any(|bound| bound.is_nan())) {
        return Err(Failure::BadStart);
    }
    let mut squares = Squares::new(curve, points, unknowns);
    let mut fit = if points.x_errors.is_some() {
        // From far away, a fit with errors in x lowers chi2 by making the curve steep, so one without them goes first.
        let y_errors = points.y_errors.filter(|errors| errors.iter().all(|&error| error > 0.0));
        let plain = Squares::new(curve, Points { x_errors: None, y_errors, ..points }, unknowns).search();
        plain.and_then(|rough| squares.minimise(rough.values)).or_else(|_| squares.search())?
    } else {
        squares.search()?
    };
    while curve.has_quadrature(points.x) {
        let finer = Squares::new(&curve.with_fineness(fit.fineness + 1), points, unknowns);
        let tolerance = QUADRATURE_TOLERANCE * squares.variance(fit.chi2).sqrt();
        let [coarse, fine] = [&squares, &finer].map(|squares| squares.residuals(&fit.values, 0..rows));
        // Points that lie exactly on the curve have no scatter to compare with.
        let floor = |row: usize| if points.have_errors() { 0.0 } else { EXACT_ENOUGH * points.y[row].abs() };
        fit.is_rough = (0..rows).any(|row| (coarse[row] - fine[row]).abs() > tolerance.max(floor(row)));
        if !fit.is_rough || fit.fineness == Curve::FINEST {
            break;
        }
        squares = finer;
        fit = squares.minimise(fit.values)?;
    }
    Ok(fit)
}

impl CurveFit {
    /// Gives the covariance of two quantities that have these gradients by the parameters.
    pub fn covariance(&self, one: &[f64], other: &[f64]) -> f64 {
        // A parameter that is held may have an infinite derivative.
        let change = |shift: &[f64], gradient: &[f64]| -> f64 {
            shift.iter().zip(gradient).filter(|pair| *pair.0 != 0.0).map(|(a, b)| a * b).sum()
        };
        self.shifts.iter().fold(0.0, |sum, shift| sum + change(shift, one) * change(shift, other))
    }

    pub fn error(&self, gradient: &[f64]) -> f64 {
        self.covariance(gradient, gradient).sqrt()
    }

    pub fn estimate(&self, i: usize) -> Estimate {
        let variance = self.shifts.iter().fold(0.0, |sum, shift| sum + shift[i] * shift[i]);
        Estimate { value: self.values[i], error: variance.sqrt() }
    }

    /// The fitted curve, with the errors that the parameters give it.
    pub fn predict(&self, curve: &Curve, x: &[f64]) -> Vec<Estimate> {
        let runs = curve.with_fineness(self.fineness).evaluate(Order::Gradient, Positions::At(x), &self.values);
        let estimate = |row: usize| {
            let gradient: Vec<f64> = runs[row..].iter().step_by(x.len()).skip(1).copied().collect();
            Estimate { value: runs[row], error: self.error(&gradient) }
        };
        (0..x.len()).map(estimate).collect()
    }

    /// The points less the curve, over their errors, for one row in `stride`.
    pub fn pulls(&self, curve: &Curve, points: Points<'_>, stride: usize) -> Vec<f64> {
        let squares = Squares::new(&curve.with_fineness(self.fineness), points, &[]);
        (0..points.y.len()).step_by(stride).map(|row| -squares.residuals(&self.values, row..row + 1)[0]).collect()
    }
}

#[cfg(test)]
mod tests;
