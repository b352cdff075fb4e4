//! The search for a start, in histograms of one observable at a time.
//!
//! The backgrounds are fitted alone first. Then each peak is tried at the best few bumps of what is left, and stays
//! where it gains most. A peak gains nothing in a histogram by being narrower than a bin, so none ends as a spike.

mod bumps;
mod formulas;
mod peaks;

use bumps::{Bump, COARSE_BINS, Spectrum};
pub use formulas::try_formulas;

use cutflow_histogram::Bins;

use super::channels::Channels;
use super::cost::Cost;
use super::model::{Model, Observable, Parameter, Role, Rule};
use super::shape::{Meaning, Shape};
use super::term::Term;
use super::{Likelihood, Method};
use crate::Failure;
use crate::newton::Goal;

const FINE_BINS: [usize; 2] = [256, 8192];
const ROWS_IN_FINE_BIN: usize = 8;
/// How near trial fits go to their minimum, in variances.
const TRIAL: Goal = Goal::Rough(0.05);
const FINAL: Goal = Goal::Rough(1e-3);
/// A width may shrink by this factor from one stage of the fit to the next.
const SHRINKAGE: f64 = 5.0;
/// It may shrink further if it is narrower than a bin, and its peak has more rows than this.
const PLENTY: f64 = 15.0;

pub(super) struct Start {
    pub values: Vec<f64>,
    /// Positions of widths, each with the least value that is not a spike.
    pub floors: Vec<(usize, f64)>,
}

impl From<Vec<f64>> for Start {
    fn from(values: Vec<f64>) -> Self {
        Self { values, floors: Vec::new() }
    }
}

/// The search in one observable.
struct Search<'a> {
    likelihood: &'a Likelihood<'a>,
    model: &'a Model,
    observable: usize,
    /// Whether it is the first to be searched, which gives the yields.
    is_first: bool,
    /// One for each term.
    spectra: Vec<Spectrum<'a>>,
    values: Vec<f64>,
    /// The values before the backgrounds were fitted alone.
    unfitted: Vec<f64>,
    bounds: Vec<[f64; 2]>,
    /// The positions that this observable can measure.
    free: Vec<usize>,
    /// Whether each position has its start. A peak's parameters get theirs as it is placed.
    is_placed: Vec<bool>,
}

impl Likelihood<'_> {
    pub(super) fn search(&self) -> Result<Start, Failure> {
        let model = self.model;
        let mut start = Start::from(model.starting_values());
        // A value that another fit failed to give is NaN.
        let is_missing = |parameter: &Parameter| {
            matches!(parameter.rule, Rule::Fixed(value) if value.is_nan())
                || parameter.constraint.is_some_and(|measured| (measured.value + measured.error).is_nan())
                || (parameter.is_free() && parameter.bounds.iter().flatten().any(|bound| bound.is_nan()))
        };
        if model.parameters.iter().any(is_missing) {
            return Err(Failure::BadStart);
        }
        let has_peak =
            |observable: usize| model.components.iter().any(|component| component.factors[observable].shape.is_peak());
        let mut observables = Vec::from_iter(0..model.observables.len());
        observables.sort_by_key(|&observable| !has_peak(observable));
        for (number, observable) in observables.into_iter().enumerate() {
            let bins = self.fine_bins(observable);
            let mut search = Search::new(self, observable, &bins, number == 0, start.values);
            search.guess();
            search.fit_backgrounds();
            for peak in search.peaks() {
                search.place(&peak);
            }
            start.floors.extend(search.finish()?);
            start.values = search.values;
        }
        Ok(start)
    }

    fn fine_bins(&self, axis: usize) -> Bins {
        let columns: Vec<&[f64]> = self.terms.iter().filter_map(|term| Some(&term.rows?.columns[axis][..])).collect();
        if columns.is_empty() {
            return Bins::new(self.terms[0].edges[axis].clone());
        }
        let rows: usize = columns.iter().map(|column| column.len()).sum();
        let count = (rows / ROWS_IN_FINE_BIN).clamp(FINE_BINS[0], FINE_BINS[1]);
        let mut observable = self.model.observables[axis].clone();
        // The rows of a single observable on a lattice would have come as bins.
        match (self.model.observables.len() > 1).then(|| Channels::of(&columns, observable.range)).flatten() {
            Some(channels) => {
                channels.align(&mut observable);
                channels.bins(count, observable.range)
            }
            None => Bins::uniform(count, observable.range),
        }
    }
}

impl<'a> Search<'a> {
    fn new(
        likelihood: &'a Likelihood<'a>,
        observable: usize,
        bins: &'a Bins,
        is_first: bool,
        values: Vec<f64>,
    ) -> Self {
        let model = likelihood.model;
        let along = &model.observables[observable];
        let spectrum = |term: &Term| {
            let mut counts = match term.rows {
                Some(rows) => bins.fill(&rows.columns[observable], rows.weights.as_deref()),
                None => term.projected(observable),
            };
            counts.resize(bins.count(), Default::default());
            for (count, _) in counts.iter_mut().zip(bins.spans()).filter(|(_, span)| !along.holds_bin(*span)) {
                *count = Default::default();
            }
            Spectrum { observable: along, edges: bins.edges(), counts }
        };
        let mut free = likelihood.free();
        free.retain(|&position| match model.role(model.owner(position).0) {
            Role::Yield { .. } | Role::Indirect => is_first,
            Role::Shape { observable: own, .. } | Role::Formula { observable: own, .. } => own == observable,
        });
        let is_placed = |position: usize| match model.role(model.owner(position).0) {
            Role::Yield { component } => !model.components[component].is_peak(),
            Role::Shape { component, observable, .. } => {
                !model.components[component].factors[observable].shape.is_peak()
            }
            Role::Formula { .. } => true,
            Role::Indirect => false,
        };
        Self {
            likelihood,
            model,
            observable,
            is_first,
            spectra: likelihood.terms.iter().map(spectrum).collect(),
            bounds: likelihood.all_bounds(),
            is_placed: (0..values.len()).map(is_placed).collect(),
            unfitted: Vec::new(),
            values,
            free,
        }
    }

    fn along(&self) -> &'a Observable {
        &self.model.observables[self.observable]
    }

    fn category(&self, term: usize) -> usize {
        self.likelihood.terms[term].category
    }

    fn position(&self, parameter: usize, term: usize) -> usize {
        self.model.position(parameter, self.category(term))
    }

    fn all_terms(&self) -> Vec<usize> {
        (0..self.spectra.len()).collect()
    }

    fn is_subtracted(&self) -> bool {
        self.likelihood.method == Method::LeastSquares
    }

    fn total(&self, term: usize) -> f64 {
        let weight = self.likelihood.amounts[self.category(term)].weight;
        weight.sum.max(weight.squares.sqrt())
    }

    /// Whether it is ours to choose where a parameter starts.
    fn is_open(&self, parameter: usize) -> bool {
        let parameter = &self.model.parameters[parameter];
        parameter.is_free() && parameter.start.is_none() && parameter.constraint.is_none()
    }

    fn suggest(&self, values: &mut [f64], parameter: usize, term: usize, value: f64) {
        let position = self.position(parameter, term);
        if self.is_open(parameter) && self.free.contains(&position) && value.is_finite() {
            values[position] = value.max(self.bounds[position][0]).min(self.bounds[position][1]);
        }
    }

    fn pooled(&self, terms: &[usize]) -> Spectrum<'a> {
        let mut pooled = self.spectra[terms[0]].clone();
        for &term in &terms[1..] {
            pooled.add(&self.spectra[term]);
        }
        pooled
    }

    /// Sets the backgrounds from the totals, the means and the ends of the data.
    fn guess(&mut self) {
        let mut values = self.values.clone();
        let pooled = self.pooled(&self.all_terms());
        let range = self.along().range;
        let mean = pooled.whole().map_or(f64::NAN, |whole| whole.mean);
        let is_filled = |bin: &usize| pooled.counts[*bin].squares > 0.0;
        let first = (0..pooled.counts.len()).find(is_filled).map_or(range[0], |bin| pooled.span(bin)[0]);
        let last = (0..pooled.counts.len()).rfind(is_filled).map_or(range[1], |bin| pooled.span(bin)[1]);
        let backgrounds = self.model.components.iter().filter(|component| !component.is_peak()).count();
        for term in self.all_terms() {
            // Two components of one shape must not start alike.
            let mut stretch = 1.0;
            for component in &self.model.components {
                let size = if component.is_peak() { 0.0 } else { self.total(term) / backgrounds as f64 };
                self.suggest(&mut values, component.size, term, size);
                let factor = &component.factors[self.observable];
                let reach = stretch * (mean - range[0].max(0.0)).abs();
                let margin = 1e-3 * self.along().length();
                let guess = match factor.shape {
                    Shape::Exponential => {
                        (mean - 0.5 * (range[0] + range[1])) / ((mean - range[0]) * (range[1] - mean)) * 2.0 / stretch
                    }
                    Shape::Decay => reach,
                    Shape::Argus => last + margin,
                    Shape::Dstar => first - margin,
                    _ => continue,
                };
                self.suggest(&mut values, factor.slots[0], term, guess);
                stretch *= 0.4;
            }
        }
        self.model.resolve(&mut values);
        self.values = values;
    }

    /// The terms of a trial fit, in bins that resolve the peaks so far and these bumps.
    fn histograms(&self, terms: &[usize], bumps: &[Bump]) -> Vec<Term<'static>> {
        let of_term = |&term: &usize| {
            let mut peaks: Vec<[f64; 2]> = bumps.iter().map(|bump| [bump.mean, bump.sigma]).collect();
            for component in &self.model.components {
                let factor = &component.factors[self.observable];
                let p = self.model.arguments(factor, &self.values, self.category(term));
                let is_there = |&first: &usize| self.is_placed[self.position(first, term)] || !self.is_open(first);
                if let Some(sigma) = factor.shape.core_width(&p)
                    && factor.slots.first().is_some_and(is_there)
                {
                    peaks.push([p[0], sigma]);
                } else if matches!(factor.shape, Shape::Decay) {
                    peaks.push([p[2], p[1].max(0.3 * p[0])]);
                } else if matches!(factor.shape, Shape::Argus | Shape::Dstar) {
                    peaks.push([p[0], 0.3 * self.along().length() / COARSE_BINS]);
                }
            }
            let spectrum = &self.spectra[term];
            let binned = spectrum.merged(&spectrum.coarse_edges(&peaks));
            Term::of_bins(self.model, self.category(term), vec![self.observable], &binned, self.likelihood.method)
        };
        terms.iter().map(of_term).collect()
    }

    /// The free positions that are these terms' own, or shared. What others share stays, once it has been placed.
    fn free_in(&self, terms: &[usize], is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let is_theirs = |position: usize| {
            let (parameter, category) = self.model.owner(position);
            if self.model.parameters[parameter].shared {
                return terms.len() == self.spectra.len() || !self.is_placed[position];
            }
            terms.iter().any(|&term| self.category(term) == category)
        };
        self.free.iter().copied().filter(|&position| is_theirs(position) && is_wanted(position)).collect()
    }

    /// Gives the value at the minimum, and leaves `values` there.
    fn fit(
        &self,
        histograms: &[Term],
        values: &mut Vec<f64>,
        free: Vec<usize>,
        bounds: &[[f64; 2]],
        goal: Goal,
    ) -> f64 {
        let mut cost = Cost::new(self.likelihood, histograms, std::mem::take(values), free);
        let descent = cost.descend(bounds, goal);
        *values = cost.values;
        descent.map_or(f64::INFINITY, |descent| descent.last.value)
    }

    fn fit_backgrounds(&mut self) {
        let terms = self.all_terms();
        let histograms = self.histograms(&terms, &[]);
        let mut values = self.values.clone();
        try_formulas(self.model, self.observable, &mut values, |values| {
            Cost::new(self.likelihood, &histograms, values.to_vec(), Vec::new()).value()
        });
        self.unfitted = values.clone();
        // An endpoint is guessed well, and a background that has to stand in for a peak would only pull it away.
        let is_end =
            |position| matches!(self.likelihood.meaning(position), Some(Meaning::Endpoint | Meaning::Threshold));
        let free = self.free_in(&terms, |position| self.is_placed[position] && !is_end(position));
        self.fit(&histograms, &mut values, free, &self.bounds, TRIAL);
        self.values = values;
    }

    /// Fits all that is placed together, with its tails. Gives the floors of the widths.
    fn finish(&mut self) -> Result<Vec<(usize, f64)>, Failure> {
        let model = self.model;
        let terms = self.all_terms();
        let mut floors = Vec::new();
        let mut absent = Vec::new();
        let mut is_any_found = false;
        let peaks = self.peaks();
        for peak in &peaks {
            if self.is_placed[self.position(peak.factor.slots[0], peak.terms[0])] {
                is_any_found = true;
                continue;
            }
            for &term in &peak.terms {
                absent.extend(peak.factor.placing().iter().map(|&parameter| self.position(parameter, term)));
            }
        }
        if !is_any_found && let Some(last) = peaks.last() {
            let size = model.components[last.component].size;
            return Err(Failure::Undetermined(model.parameters[size].name.clone()));
        }

        let histograms = self.histograms(&terms, &[]);
        let free = self.free_in(&terms, |position| !absent.contains(&position) || self.is_placed[position]);
        let bounds = self.tethered(&self.values, None);
        let mut values = self.values.clone();
        let mut least = self.fit(&histograms, &mut values, free.clone(), &bounds, FINAL);
        for mut mirrored in self.mirrored(&values) {
            let value = self.fit(&histograms, &mut mirrored, free.clone(), &bounds, FINAL);
            if value < least {
                least = value;
                values = mirrored;
            }
        }

        let bin_width = self.along().length() / self.spectra[0].counts.len() as f64;
        let refined: &[usize] = if self.likelihood.method == Method::Unbinned { &self.free } else { &[] };
        for &position in refined {
            // The histogram cannot tell where in a bin the last row is.
            let [guess, margin] = [self.values[position], 0.3 * self.along().length() / COARSE_BINS];
            match self.likelihood.meaning(position) {
                Some(Meaning::Width) if values[position] > bin_width || !self.is_plentiful(position, &values) => {
                    floors.push((position, values[position] / SHRINKAGE))
                }
                Some(Meaning::Endpoint) => {
                    values[position] = values[position].max(guess.min(values[position] + margin))
                }
                Some(Meaning::Threshold) => {
                    values[position] = values[position].min(guess.max(values[position] - margin))
                }
                _ => {}
            }
        }
        self.values = values;
        Ok(floors)
    }

    /// Whether the peak with this parameter has rows enough to tell a width that the histogram cannot resolve.
    fn is_plentiful(&self, position: usize, values: &[f64]) -> bool {
        let (parameter, category) = self.model.owner(position);
        let Role::Shape { component, .. } = self.model.role(parameter) else { return true };
        values[self.model.position(self.model.components[component].size, category)] > PLENTY * self.likelihood.unit
    }

    /// A subtracted polynomial keeps its slope when its yield and its coefficients change sign together. No path leads
    /// from the one to the other, so both are tried.
    fn mirrored(&self, values: &[f64]) -> Vec<Vec<f64>> {
        if !(self.is_subtracted() && self.is_first) {
            return Vec::new();
        }
        let mut starts = Vec::new();
        for component in &self.model.components {
            let factor = &component.factors[self.observable];
            if !matches!(factor.shape, Shape::Legendre(1..) | Shape::Chebyshev(1..)) {
                continue;
            }
            for term in self.all_terms() {
                let mut mirrored = values.to_vec();
                let size = values[self.position(component.size, term)];
                let moved = -size.abs().max(0.1 * self.total(term)).copysign(size);
                self.suggest(&mut mirrored, component.size, term, moved);
                for &parameter in &factor.slots {
                    self.suggest(&mut mirrored, parameter, term, values[self.position(parameter, term)] * size / moved);
                }
                starts.push(mirrored);
            }
        }
        starts
    }
}
