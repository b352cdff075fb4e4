//! The extended maximum-likelihood fit of a sum of components, to rows or bins, in one or more categories.
//!
//! A [`Model`] and its [`Sample`]s make a [`Likelihood`]. `search` finds a start in histograms of the data, and `settle`
//! goes from there to the minimum, holds what cannot be fitted, and finds the errors. Beneath them, `cost` applies the
//! ties and constraints, `sums` passes over the data, and `curve` normalises a `shape`.

mod block;
mod channels;
mod cost;
mod curve;
mod density;
pub mod goodness;
mod model;
mod sample;
mod search;
mod settle;
mod shape;
mod sums;
mod sweights;
mod term;
#[cfg(test)]
mod tests;

pub use channels::{Channels, MAX_CHANNELS, repeated_values};
use cost::{Cost, FIRM};
use cutflow_histogram::{Bins, Count};
pub use density::Density;
pub use model::{Call, Circle, Component, Factor, Formula, Model, Observable, Parameter, Role, Rule};
use sample::Amount;
pub use sample::{Binned, Method, Sample, Unbinned};
pub use search::try_formulas;
use serde::{Deserialize, Serialize};
pub use shape::{Domain, MAX_DEGREE, Meaning, Shape, Slot, Template};
pub use sweights::SWeights;
use term::Term;

use crate::matrix::Matrix;
use crate::newton::Goal;
use crate::{Estimate, Failure};

/// Rows that cancel are put in bins of about so many, within these numbers of bins in all.
const ROWS_IN_BIN: usize = 25;
const SUBTRACTED_BINS: [usize; 2] = [40, 400];
/// A subtracted background is near zero, so its slope may be a large multiple of it.
const SUBTRACTED_REACH: f64 = 100.0;
/// A tail of a lower exponent, or a second Gaussian wider than this share of the range, is a pedestal.
const LEAST_EXPONENT: f64 = 1.0;
const WIDEST_TAIL: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fit {
    pub values: Vec<f64>,
    /// It has a row for every value. Those that were fixed or held have zeros, but for a held yield.
    pub covariance: Matrix,
    pub nll: f64,
    pub method: Method,
    /// The positions that were fitted to the end.
    pub free: Vec<usize>,
    /// Those that ended on a bound, that the data say nothing about, or that keep the density from being negative.
    pub held: Vec<usize>,
    /// For each category, why it has no answer.
    pub failures: Vec<Option<Failure>>,
}

impl Fit {
    /// A fixed parameter has an error of zero, and one that was held where nothing measures it has NaN.
    pub fn estimate(&self, position: usize) -> Estimate {
        let variance = self.covariance[(position, position)];
        let is_unknown = variance == 0.0 && self.held.contains(&position);
        Estimate { value: self.values[position], error: if is_unknown { f64::NAN } else { variance.max(0.0).sqrt() } }
    }
}

#[derive(Clone, Debug)]
pub struct Minimum {
    pub values: Vec<f64>,
    pub nll: f64,
}

pub struct Likelihood<'a> {
    model: &'a Model,
    method: Method,
    /// One for each category that has enough rows.
    terms: Vec<Term<'a>>,
    /// Why the others are left out.
    failures: Vec<Option<Failure>>,
    amounts: Vec<Amount>,
    /// For each category, about the most that a yield can be.
    sizes: Vec<f64>,
    /// The sum of the squared weights over that of the weights.
    unit: f64,
    /// For each position, the centre of its constraint, if not the model's.
    measurements: Option<Vec<f64>>,
}

impl<'a> Likelihood<'a> {
    /// There is a sample for each category. They are all rows, or all have the same bins.
    pub fn new(model: &'a Model, samples: &'a [Sample]) -> Self {
        let amounts: Vec<Amount> = samples.iter().map(|sample| Amount::of(sample, &model.observables)).collect();
        let method = match samples.first() {
            _ if amounts.iter().any(|amount| amount.cancels) => Method::LeastSquares,
            Some(Sample::Bins(_)) => Method::Binned,
            _ => Method::Unbinned,
        };
        let all: Count = amounts.iter().map(|amount| amount.weight).sum();
        let unit = if method == Method::LeastSquares || !(all.sum > 0.0) { 1.0 } else { all.squares / all.sum };
        let size = |amount: &Amount| match amount.weight.sum.abs().max(3.0 * amount.weight.squares.sqrt()) {
            0.0 => unit,
            size => size,
        };
        let sizes = amounts.iter().map(size).collect();
        let failures = shortages(model, &amounts);

        let most_entries = amounts.iter().map(|amount| amount.entries).max().unwrap_or_default();
        let axes = Vec::from_iter(0..model.observables.len());
        let term = |category: usize| match &samples[category] {
            Sample::Bins(binned) => Term::of_bins(model, category, axes.clone(), binned, method),
            Sample::Rows(rows) if method == Method::LeastSquares => {
                let binned = rows.binned(&subtracted_bins(model, most_entries));
                Term::of_bins(model, category, axes.clone(), &binned, method)
            }
            Sample::Rows(rows) => Term::of_rows(model, category, rows),
        };
        let terms = (0..samples.len()).filter(|&category| failures[category].is_none()).map(term).collect();
        Self { model, method, terms, failures, amounts, sizes, unit, measurements: None }
    }

    /// With the constraints centred on these values, one for each position, as in a toy.
    pub fn with_measurements(self, measurements: Vec<f64>) -> Self {
        Self { measurements: Some(measurements), ..self }
    }

    pub fn method(&self) -> Method {
        self.method
    }

    /// Searches the data for a start, and fits from there.
    pub fn fit(&self) -> Result<Fit, Failure> {
        self.has_data()?;
        let start = self.search()?;
        let goal = if self.model.observables.len() == 1 { Goal::Polish } else { Goal::Precise };
        self.with_errors(self.settle_boldly(start, &[], goal)?)
    }

    /// Fits from `start`, with no search. The positions in `fixed` keep their values.
    pub fn refit(&self, start: &[f64], fixed: &[usize]) -> Result<Fit, Failure> {
        self.has_data()?;
        self.with_errors(self.settle_boldly(start.to_vec().into(), fixed, Goal::Precise)?)
    }

    /// As [`Self::refit`], without errors. It has an answer also where the signal is undetermined.
    pub fn minimum(&self, start: &[f64], fixed: &[usize]) -> Result<Minimum, Failure> {
        self.has_data()?;
        let settled = self.settle(start.to_vec().into(), fixed, self.cautious_bounds(start), Goal::Precise)?;
        Ok(Minimum { nll: settled.last.value, values: settled.cost.values })
    }

    /// Infinite where the model is not allowed. With weights it is scaled so that half a unit is about one error.
    pub fn nll(&self, values: &[f64]) -> f64 {
        Cost { give: FIRM, ..Cost::new(self, &self.terms, values.to_vec(), Vec::new()) }.value()
    }

    pub fn bounds(&self, position: usize) -> [f64; 2] {
        const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
        let model = self.model;
        let index = model.owner(position).0;
        let is_subtracted = self.method == Method::LeastSquares;
        let [low, high] = match model.role(index) {
            Role::Yield { component } => {
                // A narrow dip between two rows would raise the likelihood without limit.
                let component = &model.components[component];
                let is_known = |&i: &usize| !model.parameters[i].is_free() || model.parameters[i].constraint.is_some();
                let is_placed =
                    component.factors.iter().flat_map(|factor| factor.placing().iter().take(2)).all(is_known);
                let may_be_negative = if component.is_peak() { is_placed } else { is_subtracted };
                if may_be_negative { ANY } else { [0.0, f64::INFINITY] }
            }
            Role::Shape { component, observable, slot } => {
                let shape = &model.components[component].factors[observable].shape;
                let is_wide = is_subtracted && matches!(shape, Shape::Legendre(_) | Shape::Chebyshev(_));
                let bounds = slot.bounds(model.observables[observable].range);
                if is_wide { bounds.map(|bound| bound * SUBTRACTED_REACH) } else { bounds }
            }
            Role::Formula { .. } | Role::Indirect => ANY,
        };
        match model.parameters[index].bounds {
            [Some(low), Some(high)] => [low, high],
            [Some(low), None] => [low, high.max(low)],
            [None, Some(high)] => [low.min(high), high],
            [None, None] => [low, high],
        }
    }

    /// All bounds, narrowed so that no tail which is not yet there spreads out into a pedestal. Such a tail is nearly
    /// degenerate with the background, and takes thousands of its rows for a gain that chance often gives.
    fn cautious_bounds(&self, values: &[f64]) -> Vec<[f64; 2]> {
        let model = self.model;
        let mut bounds = self.all_bounds();
        for (position, [low, high]) in bounds.iter_mut().enumerate() {
            let parameter = model.owner(position).0;
            let Role::Shape { component, observable, slot } = model.role(parameter) else { continue };
            if model.parameters[parameter].bounds != [None; 2] || model.components.len() == 1 {
                continue;
            }
            let is_double = matches!(model.components[component].factors[observable].shape, Shape::DoubleGaussian);
            let widest = WIDEST_TAIL * model.observables[observable].length();
            match slot.meaning {
                Meaning::Exponent if values[position] >= LEAST_EXPONENT => *low = LEAST_EXPONENT,
                Meaning::Width if is_double && values[position] <= widest => *high = widest,
                _ => {}
            }
        }
        bounds
    }

    fn all_bounds(&self) -> Vec<[f64; 2]> {
        (0..self.model.value_count()).map(|position| self.bounds(position)).collect()
    }

    fn meaning(&self, position: usize) -> Option<Meaning> {
        match self.model.role(self.model.owner(position).0) {
            Role::Shape { slot, .. } => Some(slot.meaning),
            _ => None,
        }
    }

    fn must_be_positive(&self) -> bool {
        self.method != Method::LeastSquares
    }

    fn has_data(&self) -> Result<(), Failure> {
        if !self.terms.is_empty() {
            return Ok(());
        }
        let failures = || self.failures.iter().flatten();
        Err(failures().find(|failure| **failure != Failure::Empty).cloned().unwrap_or(Failure::Empty))
    }

    /// The free positions, but for those of categories that are left out.
    fn free(&self) -> Vec<usize> {
        let mut free = self.model.free();
        free.retain(|&position| {
            let (parameter, category) = self.model.owner(position);
            self.model.parameters[parameter].shared || self.failures[category].is_none()
        });
        free
    }
}

/// For each category, whether it has too few rows for its own parameters, or all have too few for all.
fn shortages(model: &Model, amounts: &[Amount]) -> Vec<Option<Failure>> {
    let count = |shared: bool| {
        let is_counted = |parameter: &&Parameter| {
            parameter.is_free() && parameter.shared == shared && parameter.constraint.is_none()
        };
        model.parameters.iter().filter(is_counted).count()
    };
    let shortage = |rows: usize, parameters: usize| match rows {
        0 => Some(Failure::Empty),
        _ => (rows <= parameters).then_some(Failure::TooFewRows { rows, parameters }),
    };
    let [own, shared] = [count(false), count(true)];
    let in_all = shortage(amounts.iter().map(|amount| amount.entries).sum(), own + shared);
    let in_category = |amount: &Amount| if own > 0 { shortage(amount.entries, own) } else { None };
    amounts.iter().map(|amount| in_all.clone().or(in_category(amount))).collect()
}

fn subtracted_bins(model: &Model, rows: usize) -> Vec<Bins> {
    let axes = model.observables.len();
    let in_all = (rows / ROWS_IN_BIN).clamp(SUBTRACTED_BINS[0], SUBTRACTED_BINS[1] * axes * axes);
    let each = libm::pow(in_all as f64, 1.0 / axes as f64).round().max(10.0) as usize;
    model.observables.iter().map(|observable| observable.bins(each)).collect()
}
