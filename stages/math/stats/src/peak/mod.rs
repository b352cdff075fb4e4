//! The extended maximum-likelihood fit of a peak on a background.
//!
//! The range is mapped to -1..1 and the yields to shares of the total, so that the fit is the same in any units.

mod binned;
mod likelihood;
mod sample;
mod shape;
mod start;

use binned::BinnedLikelihood;
use likelihood::{Density, Likelihood};
use sample::Sample;
use serde::{Deserialize, Serialize};
use shape::Unit;
pub use shape::{Background, Signal};
use start::{Bump, FINE_BINS, Fine};

use crate::histogram::Bins;
use crate::matrix::Matrix;
use crate::minimise::{Minimum, Parameter, minimise};
use crate::{Estimate, Failure};

/// The lengths, in standard deviations, of a Newton step that ends the search. The result is far nearer than that.
const PRECISION: f64 = 1e-4;
const LARGE_SAMPLE_PRECISION: f64 = 2e-2;
const BINNED_PRECISION: f64 = 3e-3;
/// A minimum without errors wins over one with errors only if its log-likelihood is higher by this much.
const FAILURE_PENALTY: f64 = 2.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Model {
    pub signal: Signal,
    pub background: Background,
}

impl Model {
    /// The parameters: `signal` and the peak's shape, then `background` and its shape.
    pub fn names(self) -> Vec<&'static str> {
        self.slots().iter().map(|slot| slot.name).collect()
    }
}

pub struct Problem<'a> {
    pub model: Model,
    pub range: [f64; 2],
    /// Those outside the range, and NaN, are left out.
    pub values: &'a [f64],
    pub weights: Option<&'a [f64]>,
    pub fix: &'a [(&'a str, f64)],
    pub start: &'a [(&'a str, f64)],
    /// Fits the counts in this many equal bins, in place of the rows.
    pub bins: Option<usize>,
}

/// Converts between the user's units and the fit's.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Units {
    centre: f64,
    half_width: f64,
    total: f64,
}

impl Units {
    #[inline]
    fn inward(self, unit: Unit, value: f64) -> f64 {
        match unit {
            Unit::Rows => value / self.total,
            Unit::Position => (value - self.centre) / self.half_width,
            Unit::Width => value / self.half_width,
            Unit::PerWidth => value * self.half_width,
            Unit::Reciprocal => 1.0 / value,
            Unit::Number => value,
        }
    }

    fn outward(self, unit: Unit, value: f64, error: f64) -> Estimate {
        let (offset, slope) = match unit {
            Unit::Rows => (0.0, self.total),
            Unit::Position => (self.centre, self.half_width),
            Unit::Width => (0.0, self.half_width),
            Unit::PerWidth => (0.0, 1.0 / self.half_width),
            Unit::Reciprocal => (0.0, 1.0 / (value * value)),
            Unit::Number => (0.0, 1.0),
        };
        Estimate { value: offset + slope * value, error: slope * error }
    }
}

fn given(values: &[(&str, f64)], name: &str) -> Option<f64> {
    values.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

impl Problem<'_> {
    #[inline]
    fn holds(&self, x: f64) -> bool {
        x >= self.range[0] && x <= self.range[1]
    }

    /// The rows that enter the fit.
    fn sample(&self, units: Units) -> Sample {
        let values = self.values.iter().copied();
        let Some(weights) = self.weights else {
            // With room for the padding.
            let mut positions = Vec::with_capacity(self.values.len() + shape::BLOCK);
            positions.extend(values.filter(|&x| self.holds(x)).map(|x| units.inward(Unit::Position, x)));
            return Sample::new(positions, None);
        };
        let rows = values.zip(weights).filter(|&(x, &weight)| self.holds(x) && weight != 0.0);
        Sample::weighted(rows.map(|(x, &weight)| (units.inward(Unit::Position, x), weight)))
    }

    pub fn fit(&self) -> Result<PeakFit, Failure> {
        let (model, [low, high]) = (self.model, self.range);
        let mut units = Units { centre: 0.5 * (low + high), half_width: 0.5 * (high - low), total: 1.0 };
        let sample = self.sample(units);
        units.total = sample.total;
        let is_fixed =
            |name| given(self.fix, name).is_some() || (name == "background" && model.background == Background::None);
        let mut parameters: Vec<Parameter> = model
            .slots()
            .iter()
            .map(|slot| Parameter { name: slot.name.into(), bounds: slot.bounds, fixed: is_fixed(slot.name) })
            .collect();
        if !(is_fixed("mean") && is_fixed("sigma")) {
            // A narrow dip between two rows would raise the likelihood without limit.
            parameters[0].bounds[0] = 0.0;
        }
        let free = parameters.iter().filter(|parameter| !parameter.fixed).count();
        if !(sample.total > 0.0) {
            return Err(Failure::Empty);
        }
        if sample.rows <= free {
            return Err(Failure::TooFewRows { rows: sample.rows, parameters: free });
        }

        let fine = Fine::new(&sample);
        let exact = Likelihood { model, sample: &sample, per_weight: 1.0 / fine.mean_weight_size(sample.rows) };
        let is_large = sample.rows > 2 * FINE_BINS;
        let quick = Likelihood { sample: if is_large { &fine.coarse } else { &sample }, ..exact };
        let mean = given(self.fix, "mean").or(given(self.start, "mean")).map(|mean| units.inward(Unit::Position, mean));
        let minima =
            fine.bumps(mean).into_iter().map(|bump| self.descend(&quick, &parameters, self.start_at(bump, units)));
        let merit = |minimum: &Minimum| minimum.value + if minimum.covariance.is_ok() { 0.0 } else { FAILURE_PENALTY };
        let mut best = minima.min_by(|a, b| merit(a).total_cmp(&merit(b))).ok_or(Failure::NotConverged)?;
        let binned = self.bins.map(|count| {
            let counts = Bins::uniform(count, self.range).fill(self.values, self.weights);
            BinnedLikelihood::new(model, counts, exact.per_weight)
        });
        if let Some(binned) = &binned {
            best = minimise(binned, &parameters, &best.at, BINNED_PRECISION);
        } else if is_large && best.covariance.is_ok() {
            best = minimise(&exact, &parameters, &best.at, LARGE_SAMPLE_PRECISION);
        }

        let mut covariance = best.covariance?;
        if self.weights.is_some() && (0..sample.rows).any(|row| sample.row(row).1 != sample.row(0).1) {
            covariance = covariance.sandwich(&match &binned {
                Some(binned) => binned.gradient_covariance(&best.at, &parameters),
                None => exact.gradient_covariance(&best.at),
            });
        }
        let present: &[usize] = if model.background == Background::None { &[0] } else { &[0, 1] };
        let yield_covariance = Density::new(model, &best.at).yield_information(&sample).inverse(present);
        let yield_covariance = yield_covariance.ok_or_else(|| Failure::Undetermined("signal".to_owned()))?;
        let fixed = model.slots().iter().map(|slot| given(self.fix, slot.name)).collect();
        Ok(PeakFit { model, range: self.range, fixed, units, at: best.at, covariance, yield_covariance, free })
    }

    fn start_at(&self, bump: Bump, units: Units) -> Vec<f64> {
        let share = if self.model.background == Background::None { 1.0 } else { bump.share.clamp(1e-4, 0.95) };
        let chosen =
            |name, unit| given(self.fix, name).or(given(self.start, name)).map(|value| units.inward(unit, value));
        let start = |slot: &shape::Slot| match (chosen(slot.name, slot.unit), slot.name) {
            (_, "background") if self.model.background == Background::None => 0.0,
            (Some(value), _) => value,
            (None, "signal") => share,
            (None, "background") => 1.0 - share,
            (None, "mean") => bump.mean,
            (None, "sigma") => bump.sigma,
            (None, "sigma_wide") => 2.5 * chosen("sigma", Unit::Width).unwrap_or(bump.sigma),
            (None, _) => slot.start,
        };
        self.model.slots().iter().map(start).collect()
    }

    /// Frees the parameters in steps, so that none runs off to make up for another's poor start.
    fn descend(&self, likelihood: &Likelihood, parameters: &[Parameter], mut at: Vec<f64>) -> Minimum {
        const MEAN: usize = 1;
        const TAILS: usize = 3;
        let split = self.model.components()[1].start;
        for held in [MEAN..split, TAILS..split].into_iter().filter(|held| !held.is_empty()) {
            let hold = |(i, parameter): (usize, &Parameter)| Parameter {
                fixed: parameter.fixed || held.contains(&i),
                ..parameter.clone()
            };
            let rough = minimise(likelihood, &parameters.iter().enumerate().map(hold).collect::<Vec<_>>(), &at, 0.03);
            if rough.covariance.is_ok() {
                at = rough.at;
            }
        }
        let minimum = minimise(likelihood, parameters, &at, PRECISION);
        let can_swap =
            self.model.signal == Signal::DoubleGaussian && !parameters[2..5].iter().any(|parameter| parameter.fixed);
        if !(can_swap && minimum.at[2] > minimum.at[3]) {
            return minimum;
        }
        // `sigma` is the narrower of two Gaussians.
        let mut at = minimum.at;
        (at[2], at[3], at[4]) = (at[3], at[2], 1.0 - at[4]);
        minimise(likelihood, parameters, &at, PRECISION)
    }
}

#[derive(Serialize, Deserialize)]
pub struct PeakFit {
    model: Model,
    range: [f64; 2],
    /// For each parameter, the value at which the user held it.
    fixed: Vec<Option<f64>>,
    units: Units,
    at: Vec<f64>,
    covariance: Matrix,
    /// With the shapes taken as known, as sWeights need it.
    yield_covariance: Matrix,
    /// The number of parameters that were fitted.
    pub free: usize,
}

impl PeakFit {
    /// In the order of [`Model::names`]. A fixed parameter has an error of zero.
    pub fn estimates(&self) -> Vec<Estimate> {
        let estimate = |(i, slot): (usize, &shape::Slot)| match self.fixed[i] {
            Some(value) => Estimate { value, error: 0.0 },
            None => self.units.outward(slot.unit, self.at[i], self.covariance[(i, i)].sqrt()),
        };
        self.model.slots().iter().enumerate().map(estimate).collect()
    }

    fn yields_at(&self, at: &[f64], ends: [f64; 2]) -> [f64; 2] {
        let (model, ends) = (self.model, ends.map(|x| self.units.inward(Unit::Position, x).clamp(-1.0, 1.0)));
        [0, 1].map(|component| {
            let share = model.integral(component, at, ends) / model.integral(component, at, [-1.0, 1.0]);
            self.units.total * at[model.components()[component].start] * share
        })
    }

    /// The signal and the background between two values.
    pub fn yields(&self, ends: [f64; 2]) -> [f64; 2] {
        self.yields_at(&self.at, ends)
    }

    /// A function of those two yields, with its error.
    pub fn in_window(&self, ends: [f64; 2], function: impl Fn([f64; 2]) -> f64) -> Estimate {
        let gradient = self.model.gradient_of(&self.at, 0..self.at.len(), |at| function(self.yields_at(at, ends)));
        Estimate {
            value: function(self.yields(ends)),
            error: self.covariance.quadratic_form(&gradient).max(0.0).sqrt(),
        }
    }

    /// The signal and the background per unit of x.
    pub fn densities(&self, values: &[f64]) -> Vec<[f64; 2]> {
        let positions = values.iter().map(|&x| self.units.inward(Unit::Position, x));
        let [signal, background] = self.yields(self.range).map(|rows| rows / self.units.half_width);
        let [peak, beneath] = Density::new(self.model, &self.at).components(positions.collect());
        peak.iter().zip(beneath).map(|(s, b)| [signal * s, background * b]).collect()
    }

    /// These rows' weights as signal and as background (Pivk and Le Diberder 2005), times their own weights. A row
    /// outside the fit gets zero.
    pub fn sweights(&self, values: &[f64], weights: Option<&[f64]>) -> [Vec<f64>; 2] {
        let holds = |x: f64| x >= self.range[0] && x <= self.range[1];
        let position = |&x: &f64| if holds(x) { self.units.inward(Unit::Position, x) } else { 0.0 };
        let shares = self.model.components().map(|component| self.at[component.start]);
        let covariance = [0, 1].map(|i| [0, 1].map(|j| self.yield_covariance[(i, j)]));
        let [mut signal, mut background] =
            Density::new(self.model, &self.at).components(values.iter().map(position).collect());
        for (row, (s, b)) in signal.iter_mut().zip(&mut background).enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            let factor = weight / (shares[0] * *s + shares[1] * *b);
            let sweight = |[by_s, by_b]: [f64; 2]| factor * (by_s * *s + by_b * *b);
            let is_fitted = holds(values[row]) && weight != 0.0;
            (*s, *b) = if is_fitted { (sweight(covariance[0]), sweight(covariance[1])) } else { (0.0, 0.0) };
        }
        [signal, background]
    }
}
