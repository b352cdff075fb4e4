//! The sum of squares, and its minimum by the method of Levenberg and Marquardt, within bounds.

use std::ops::Range;

use cutflow_expr::Order;
use cutflow_stats::Failure;
use rayon::prelude::*;

use super::triangle::{Triangle, dot};
use super::{Curve, CurveFit, Points, Unknown};

/// Rows that are predicted together. Their derivatives stay in the processor's cache.
const BATCH: usize = 2048;
/// A row with a quadrature costs as much as some tens without.
const BATCH_WITH_QUADRATURE: usize = 64;
const MAX_ITERATIONS: usize = 1000;
const FIRST_DAMPING: f64 = 1e-3;
/// As a share of the length of each derivative.
const RETURN_DAMPING: f64 = 0.03;
const DAMPING: Range<f64> = 1e-30..1e12;
/// The distance from the minimum, in variances, at which the search ends.
const CONVERGED: f64 = 1e-12;
/// Within this distance, the undamped step is tried first.
const IN_VALLEY: f64 = 1e3;
/// When rounding allows no further step, a point this near still counts as the minimum.
const NEAR_ENOUGH: f64 = 1e-3;
/// Residuals below this share of the data are rounding errors.
const ROUNDING: f64 = 1e-13;

pub struct Squares<'a> {
    curve: Curve,
    /// The curve's derivative by x, if the points have errors in x.
    slope: Option<Curve>,
    points: Points<'a>,
    unknowns: &'a [Unknown],
    free: Vec<usize>,
    batches: Vec<Range<usize>>,
}

/// A point in the space of the parameters.
struct Trial {
    at: Vec<f64>,
    chi2: f64,
}

impl<'a> Squares<'a> {
    pub fn new(curve: &Curve, points: Points<'a>, unknowns: &'a [Unknown]) -> Self {
        let rows = points.y.len();
        let batch = if curve.has_quadrature(points.x) { BATCH_WITH_QUADRATURE } else { BATCH };
        Self {
            curve: curve.clone(),
            slope: points.x_errors.map(|_| curve.slope()),
            points,
            unknowns,
            free: (0..unknowns.len()).filter(|&i| !unknowns[i].fixed).collect(),
            batches: (0..rows).step_by(batch).map(|start| start..rows.min(start + batch)).collect(),
        }
    }

    /// Fits from the starting values. Of very many rows, a few from every batch find the way to near the minimum.
    pub fn search(&self) -> Result<CurveFit, Failure> {
        const ONE_IN: usize = 32;
        if self.batches.len() >= 2 * ONE_IN {
            let mut few = Self::new(&self.curve, self.points, self.unknowns);
            for rows in &mut few.batches {
                rows.end = rows.start + rows.len().div_ceil(ONE_IN);
            }
            if let Ok(fit) = few.best_of_two().and_then(|rough| self.minimise(rough.values)) {
                return Ok(fit);
            }
        }
        self.best_of_two()
    }

    /// A start of 1 for an amplitude of thousands sends the other parameters astray. So unless the first fit is good,
    /// a second starts with the amplitudes at their best values.
    fn best_of_two(&self) -> Result<CurveFit, Failure> {
        let start: Vec<f64> = self.unknowns.iter().map(|unknown| unknown.start).collect();
        let first = self.minimise(start.clone());
        if self.points.have_errors() && first.as_ref().is_ok_and(|fit| fit.chi2 < 2.0 * (fit.ndof + 1) as f64) {
            return first;
        }
        let Some(second) = self.with_amplitudes_fitted(start).and_then(|start| self.minimise(start).ok()) else {
            return first;
        };
        let margin = NEAR_ENOUGH * self.variance(second.chi2);
        match first {
            Ok(first) if first.chi2 <= second.chi2 + margin => Ok(first),
            _ => Ok(second),
        }
    }

    /// An amplitude is a parameter whose derivative does not depend on it. `None` unless only some parameters are such.
    fn with_amplitudes_fitted(&self, start: Vec<f64>) -> Option<Vec<f64>> {
        let rows = self.batches[0].clone();
        let count = rows.len();
        let x = self.points.x.slice(rows);
        let here = self.curve.evaluate(Order::Gradient, x, &start);
        let mut unknowns = Vec::new();
        for (i, unknown) in self.unknowns.iter().enumerate() {
            let mut moved = start.clone();
            moved[i] += 1.0 + start[i].abs();
            let there = self.curve.evaluate(Order::Gradient, x, &moved);
            let run = (1 + i) * count..(2 + i) * count;
            let is_amplitude = here[run.clone()] == there[run.clone()] && here[run].iter().any(|&slope| slope != 0.0);
            let fixed = unknown.fixed || !is_amplitude;
            unknowns.push(Unknown { name: unknown.name.clone(), start: unknown.start, bounds: unknown.bounds, fixed });
        }
        let mut amplitudes = Squares::new(&self.curve, self.points, &unknowns);
        if amplitudes.free.is_empty() || amplitudes.free.len() == self.free.len() {
            return None;
        }
        amplitudes.batches = self.batches.clone();
        amplitudes.minimise(start).ok().map(|fit| fit.values)
    }

    pub fn minimise(&self, start: Vec<f64>) -> Result<CurveFit, Failure> {
        let all: Vec<usize> = (0..self.free.len()).collect();
        let mut best = self.trial(self.stepped(&start, &all, &vec![0.0; all.len()]));
        if !best.chi2.is_finite() {
            return Err(Failure::BadStart);
        }
        let mut damping = FIRST_DAMPING;
        let mut stiffness = vec![0.0_f64; all.len()];
        for _ in 0..MAX_ITERATIONS {
            let linear = self.linearised(&best.at);
            let moving: Vec<usize> = all.iter().copied().filter(|&k| !self.is_held(k, &best.at, &linear)).collect();
            let undamped = linear.restricted(&moving, |_| 0.0);
            let dependent = undamped.first_dependent();
            let distance = if dependent.is_some() { f64::INFINITY } else { undamped.gain() / self.variance(best.chi2) };
            let improve = |weight: &dyn Fn(usize) -> f64, share: f64| {
                let mut trial = self.descended(&best.at, &linear, &moving, weight, share);
                // A long step leaves a curved valley, and a damped one from its end leads back to the floor.
                if trial.chi2 >= best.chi2 && trial.chi2.is_finite() && (1.0..IN_VALLEY).contains(&distance) {
                    let there = self.linearised(&trial.at);
                    let weight = |k: usize| weight(k).max(RETURN_DAMPING * there.length(k));
                    trial = self.descended(&trial.at, &there, &moving, &weight, 1.0);
                }
                (trial.chi2 < best.chi2).then_some(trial)
            };

            // The memory keeps a parameter damped whose derivative happens to pass through zero.
            for &k in &all {
                stiffness[k] = linear.length(k).max(0.55 * stiffness[k]);
            }
            let mut better = None;
            if distance > CONVERGED && (distance < IN_VALLEY || damping < FIRST_DAMPING * FIRST_DAMPING) {
                better = if dependent.is_none() { improve(&|_| 0.0, 1.0) } else { None };
            }
            // This near, a step that gains nothing is lost in the rounding of chi2, and a shorter one would be too.
            let is_rounding = distance * self.variance(best.chi2) < 1e-12 * best.chi2;
            while better.is_none() && distance > CONVERGED && !is_rounding && damping < DAMPING.end {
                let weight = |k: usize| damping.sqrt() * if stiffness[k] > 0.0 { stiffness[k] } else { 1.0 };
                better = improve(&weight, 1.0);
                damping = if better.is_some() { (damping / 8.0).max(DAMPING.start) } else { damping * 4.0 };
            }
            // Along a narrow valley, damped steps are too short to show in chi2.
            if better.is_none() && dependent.is_none() && distance > NEAR_ENOUGH {
                better = (0..20).find_map(|halvings| improve(&|_| 0.0, 1.0 / f64::from(1 << halvings)));
                damping = FIRST_DAMPING;
            }
            match (better, dependent) {
                (Some(better), _) => best = better,
                (None, Some(k)) => return Err(Failure::Undetermined(self.unknowns[self.free[moving[k]]].name.clone())),
                (None, None) if distance < NEAR_ENOUGH => return Ok(self.result(best, &moving, &undamped)),
                (None, None) => break,
            }
        }
        Err(Failure::NotConverged)
    }

    /// The last step is too short to show in chi2, and still mends the last digits.
    fn result(&self, best: Trial, moving: &[usize], linear: &Triangle) -> CurveFit {
        let last = self.trial(self.stepped(&best.at, moving, &linear.solve(linear.right_side())));
        let Trial { at, chi2 } =
            if last.chi2 < best.chi2 + NEAR_ENOUGH * self.variance(best.chi2) { last } else { best };
        let ndof = self.rows() - moving.len();
        let error = if self.points.have_errors() { 1.0 } else { (chi2 / ndof as f64).sqrt() };
        let mut shifts = Vec::new();
        for column in 0..moving.len() {
            let mut unit = vec![0.0; moving.len()];
            unit[column] = error;
            let mut shift = vec![0.0; at.len()];
            for (&k, change) in moving.iter().zip(linear.solve(&unit)) {
                shift[self.free[k]] = change;
            }
            shifts.push(shift);
        }
        let held = (0..self.free.len()).filter(|k| !moving.contains(k)).map(|k| self.free[k]).collect();
        CurveFit { values: at, held, chi2, ndof, fineness: self.curve.fineness, is_rough: false, shifts }
    }

    /// Whether the `k`th free parameter is on a bound, and chi2 falls beyond it.
    fn is_held(&self, k: usize, at: &[f64], linear: &Triangle) -> bool {
        let falls_upwards = dot(&linear.columns[k], linear.right_side()) < 0.0;
        at[self.free[k]] == self.unknowns[self.free[k]].bounds[usize::from(falls_upwards)]
    }

    fn stepped(&self, at: &[f64], moving: &[usize], step: &[f64]) -> Vec<f64> {
        let mut at = at.to_vec();
        for (&k, step) in moving.iter().zip(step) {
            let i = self.free[k];
            let [low, high] = self.unknowns[i].bounds;
            at[i] = (at[i] - step).clamp(low, high);
        }
        at
    }

    /// The end of a `share` of the linear problem's step, with each parameter damped by its `weight`.
    fn descended(
        &self,
        at: &[f64],
        linear: &Triangle,
        moving: &[usize],
        weight: &dyn Fn(usize) -> f64,
        share: f64,
    ) -> Trial {
        let problem = linear.restricted(moving, weight);
        let step: Vec<f64> = problem.solve(problem.right_side()).iter().map(|step| share * step).collect();
        self.trial(self.stepped(at, moving, &step))
    }

    fn trial(&self, at: Vec<f64>) -> Trial {
        Trial { chi2: self.chi2(&at), at }
    }

    fn rows(&self) -> usize {
        self.batches.iter().map(Range::len).sum()
    }

    /// Gives the variance of one residual: 1 if the points have errors, and else what their scatter says.
    pub fn variance(&self, chi2: f64) -> f64 {
        if self.points.have_errors() {
            return 1.0;
        }
        let y = &self.points.y[self.batches[0].clone()];
        let rounding = ROUNDING * ROUNDING * dot(y, y) / y.len() as f64;
        (chi2 / self.rows().saturating_sub(self.free.len()).max(1) as f64).max(rounding).max(f64::MIN_POSITIVE)
    }

    fn chi2(&self, at: &[f64]) -> f64 {
        let of_batch = |rows: &Range<usize>| {
            let residuals = self.residuals(at, rows.clone());
            dot(&residuals, &residuals)
        };
        self.batches.par_iter().map(of_batch).collect::<Vec<f64>>().iter().sum()
    }

    /// The derivatives of the residuals by the free parameters, with the residuals as the right-hand side.
    fn linearised(&self, at: &[f64]) -> Triangle {
        let linear = self.linearised_exactly(at);
        if linear.columns.iter().flatten().all(|value| value.is_finite()) {
            return linear;
        }
        // A derivative may be infinite at one value, as that of `sqrt(a)` is at 0, and is then taken just beside it.
        let mut beside = at.to_vec();
        for &i in &self.free {
            let step = 1e-9 * if at[i] == 0.0 { 1.0 } else { at[i].abs() };
            beside[i] += if at[i] == self.unknowns[i].bounds[1] { -step } else { step };
        }
        self.linearised_exactly(&beside)
    }

    fn linearised_exactly(&self, at: &[f64]) -> Triangle {
        let of_batch = |rows: &Range<usize>| {
            let mut runs = self.evaluate(Order::Gradient, at, rows.clone());
            let (residuals, derivatives) = runs.split_at_mut(rows.len());
            let derivatives = derivatives.chunks_mut(rows.len()).zip(self.unknowns);
            let free = derivatives.filter(|(_, unknown)| !unknown.fixed).map(|(run, _)| run);
            Triangle::of(free.chain([residuals]).collect())
        };
        Triangle::stacked(&self.batches.par_iter().map(of_batch).collect::<Vec<_>>())
    }

    /// The curve less the points, over their errors.
    pub fn residuals(&self, at: &[f64], rows: Range<usize>) -> Vec<f64> {
        self.evaluate(Order::Value, at, rows)
    }

    /// A run of residuals, and for a gradient one of their derivatives by each parameter.
    fn evaluate(&self, order: Order, at: &[f64], rows: Range<usize>) -> Vec<f64> {
        let count = rows.len();
        let x = self.points.x.slice(rows.clone());
        let mut runs = self.curve.evaluate(order, x, at);
        for (value, y) in runs.iter_mut().zip(&self.points.y[rows.clone()]) {
            *value -= y;
        }
        let y_errors = self.points.y_errors.map(|errors| &errors[rows.clone()]);
        if let (Some(slope), Some(x_errors)) = (&self.slope, self.points.x_errors) {
            // The effective variance depends on the parameters through the slope.
            let slopes = slope.evaluate(order, x, at);
            for (row, x_error) in x_errors[rows].iter().enumerate() {
                let y_error = y_errors.map_or(0.0, |errors| errors[row]);
                let from_x = if *x_error == 0.0 { 0.0 } else { slopes[row] * x_error };
                let error = (y_error * y_error + from_x * from_x).sqrt();
                runs[row] /= error;
                for i in (row..runs.len()).step_by(count).skip(1) {
                    let error_derivative = if from_x == 0.0 { 0.0 } else { from_x * slopes[i] * x_error / error };
                    runs[i] = (runs[i] - runs[row] * error_derivative) / error;
                }
            }
        } else if let Some(errors) = y_errors {
            let weights: Vec<f64> = errors.iter().map(|error| 1.0 / error).collect();
            for run in runs.chunks_mut(count) {
                for (value, weight) in run.iter_mut().zip(&weights) {
                    *value *= weight;
                }
            }
        }
        runs
    }
}
