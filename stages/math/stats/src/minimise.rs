//! Newton's method with Marquardt's damping, within bounds.

use serde::{Deserialize, Serialize};

use crate::matrix::Matrix;

const MAX_ITERATIONS: usize = 400;
const DAMPING: std::ops::Range<f64> = 1e-9..1e12;
/// When rounding allows no further step, a point this near the minimum (in variances) still counts as it.
const NEAR_ENOUGH: f64 = 1e-3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

/// Why a fit has no answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error("there are no rows to fit")]
    Empty,
    #[error("{rows} rows are too few for {parameters} free parameters")]
    TooFewRows { rows: usize, parameters: usize },
    #[error("the model is not finite at the starting values")]
    BadStart,
    #[error("the fit did not converge")]
    NotConverged,
    #[error("the data do not determine `{0}`")]
    Undetermined(String),
    #[error("`{0}` ended on its bound")]
    AtBound(String),
}

impl Failure {
    /// One word for a table.
    pub fn status(&self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::TooFewRows { .. } => "too_few_rows",
            Self::BadStart | Self::NotConverged => "not_converged",
            Self::Undetermined(_) => "undetermined",
            Self::AtBound(_) => "at_bound",
        }
    }
}

/// Minus a log-likelihood.
pub(crate) trait Objective {
    /// NaN where the model is not allowed.
    fn value(&self, at: &[f64]) -> f64;

    /// The gradient and the second derivatives. Only the entries of `free` are used.
    fn derivatives(&self, at: &[f64], free: &[usize]) -> (Vec<f64>, Matrix);

    /// What multiplies the inverse of the second derivatives to give the covariance.
    fn variance_scale(&self, _value: f64) -> f64 {
        1.0
    }
}

/// [`Objective::derivatives`] from a `gradient` and its forward differences.
pub(crate) fn by_differences(
    gradient: impl Fn(&[f64]) -> Vec<f64>,
    at: &[f64],
    free: &[usize],
    step: impl Fn(usize) -> f64,
) -> (Vec<f64>, Matrix) {
    let (here, mut rows) = (gradient(at), vec![vec![0.0; at.len()]; at.len()]);
    for &i in free {
        let mut moved = at.to_vec();
        moved[i] += step(i);
        rows[i] = gradient(&moved).iter().zip(&here).map(|(a, b)| (a - b) / (moved[i] - at[i])).collect();
    }
    (here, Matrix::from_fn(at.len(), |i, j| 0.5 * (rows[i][j] + rows[j][i])))
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    pub bounds: [f64; 2],
    pub fixed: bool,
}

pub(crate) struct Minimum {
    pub at: Vec<f64>,
    pub value: f64,
    pub covariance: Result<Matrix, Failure>,
}

/// Stops when the next step is shorter than `precision` standard deviations, and takes that step.
pub(crate) fn minimise(objective: &impl Objective, parameters: &[Parameter], start: &[f64], precision: f64) -> Minimum {
    let free: Vec<usize> = (0..start.len()).filter(|&i| !parameters[i].fixed).collect();
    let bounded = |i: usize, x: f64| {
        if parameters[i].fixed { x } else { x.clamp(parameters[i].bounds[0], parameters[i].bounds[1]) }
    };
    let stepped = |at: &[f64], step: Vec<f64>| (0..at.len()).map(|i| bounded(i, at[i] - step[i])).collect::<Vec<f64>>();
    let mut at = stepped(start, vec![0.0; start.len()]);
    let mut value = objective.value(&at);
    if !value.is_finite() {
        return Minimum { at, value: f64::INFINITY, covariance: Err(Failure::BadStart) };
    }
    let (mut damping, mut stiffness) = (1e-3, vec![0.0_f64; at.len()]);
    for _ in 0..MAX_ITERATIONS {
        let (gradient, curvature) = objective.derivatives(&at, &free);
        let is_held = |i: usize| at[i] == parameters[i].bounds[usize::from(gradient[i] < 0.0)];
        let moving: Vec<usize> = free.iter().copied().filter(|&i| !is_held(i)).collect();
        let (inverse, scale) = (curvature.inverse(&moving), objective.variance_scale(value));
        let distance = inverse.as_ref().map_or(f64::INFINITY, |inverse| inverse.quadratic_form(&gradient) / scale);

        // The memory keeps a parameter damped whose curvature happens to pass through zero.
        free.iter().for_each(|&i| stiffness[i] = curvature[(i, i)].abs().max(0.3 * stiffness[i]));
        let mut improved = false;
        while !improved && damping < DAMPING.end && distance > precision * precision {
            let mut damped = curvature.clone();
            moving
                .iter()
                .for_each(|&i| damped[(i, i)] += damping * if stiffness[i] > 0.0 { stiffness[i] } else { 1.0 });
            if let Some(inverse) = damped.inverse(&moving) {
                let trial = stepped(&at, inverse.times(&gradient));
                let trial_value = objective.value(&trial);
                if trial_value < value && trial_value.is_finite() {
                    (at, value, improved) = (trial, trial_value, true);
                }
            }
            damping = if improved { (damping / 8.0).max(DAMPING.start) } else { damping * 4.0 };
        }
        if improved {
            continue;
        }
        let covariance = match (on_bound(parameters, &free, &at), inverse) {
            (Some(failure), _) => Err(failure),
            (None, Some(inverse)) if distance < NEAR_ENOUGH => {
                at = stepped(&at, inverse.times(&gradient));
                Ok(Matrix::from_fn(at.len(), |i, j| scale * inverse[(i, j)]))
            }
            (None, Some(_)) => Err(Failure::NotConverged),
            (None, None) => {
                let culprit = (1..=free.len()).find(|&count| curvature.inverse(&free[..count]).is_none());
                Err(culprit.map_or(Failure::NotConverged, |count| {
                    Failure::Undetermined(parameters[free[count - 1]].name.clone())
                }))
            }
        };
        return Minimum { at, value, covariance };
    }
    let failure = on_bound(parameters, &free, &at).unwrap_or(Failure::NotConverged);
    Minimum { at, value, covariance: Err(failure) }
}

fn on_bound(parameters: &[Parameter], free: &[usize], at: &[f64]) -> Option<Failure> {
    free.iter().find(|&&i| parameters[i].bounds.contains(&at[i])).map(|&i| Failure::AtBound(parameters[i].name.clone()))
}
