//! A fit held against histograms of its data: what the tables, the figure and the warnings are made from.

use cutflow_api::histogram::{Bins, Count};
use cutflow_api::prelude::*;
use cutflow_stats::fit::goodness::{self, Chi2};
use cutflow_stats::fit::{self as stats, Likelihood, Model, Observable, Role, Sample};
use cutflow_stats::{Estimate, Failure};

use super::super::groups::Key;
use super::super::look::Quantity;
use super::data::{Data, DataSettings};
use super::templates::FilledTemplate;

/// A histogram's own bins are shown up to this number.
const MOST_SHOWN_BINS: usize = 200;
/// The summary warns of a fit whose p-value is below this.
const BAD_P_VALUE: f64 = 1e-3;

/// What the data add to the settings to make a model.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setup {
    pub observables: Vec<Observable>,
    pub quantities: Vec<Quantity>,
    pub by: Vec<Field>,
    /// Each category's values of `by`.
    pub keys: Vec<Key>,
    pub templates: Vec<FilledTemplate>,
}

/// The data of one category in one observable.
#[derive(Clone, Serialize, Deserialize)]
pub struct Projection {
    pub bins: Bins,
    pub counts: Vec<Count>,
}

/// What a fit hands to its steps.
#[derive(Serialize, Deserialize)]
pub struct Fitted {
    pub fit: Result<stats::Fit, Failure>,
    pub setup: Setup,
    pub entries: Vec<i64>,
    /// For each category, one for each observable.
    pub projections: Vec<Vec<Projection>>,
    /// The parameters whose values must not be shown.
    pub hidden: Vec<usize>,
}

impl Fitted {
    pub fn new(model: &Model, source: &DataSettings, data: &Data) -> Self {
        let fit = Likelihood::new(model, &data.samples).fit();
        let projection = |category: usize, axis: usize| {
            let observable = &model.observables[axis];
            let sigma = fit.as_ref().ok().and_then(|fit| narrowest_peak(model, fit, category, axis));
            let asked = source.observables[axis].bins;
            let suitable = || bin_count(observable.range, data.entries[category] as usize, sigma);
            match &data.samples[category] {
                Sample::Rows(rows) => {
                    let bins = observable.bins_on(data.channels[axis], asked.unwrap_or_else(suitable));
                    let mut counts = bins.fill(&rows.columns[axis], rows.weights.as_deref());
                    counts.resize(bins.count(), Count::default());
                    Projection { bins, counts }
                }
                Sample::Bins(binned) => {
                    let counts = binned.projected(&model.observables, axis);
                    let wanted =
                        asked.unwrap_or_else(|| if data.is_in_channels { suitable() } else { MOST_SHOWN_BINS });
                    Projection::merged(observable, &binned.edges[axis], &counts, wanted)
                }
            }
        };
        let of_category = |category| (0..model.observables.len()).map(|axis| projection(category, axis)).collect();
        let projections = (0..model.categories).map(of_category).collect();
        Self { fit, setup: data.setup.clone(), entries: data.entries.clone(), projections, hidden: Vec::new() }
    }

    /// The fit, if it has an answer for this category.
    pub fn answer(&self, category: usize) -> Result<&stats::Fit, &Failure> {
        let fit = self.fit.as_ref()?;
        fit.failures[category].as_ref().map_or(Ok(fit), Err)
    }

    pub fn status(&self, category: usize) -> &'static str {
        self.answer(category).err().map_or("converged", Failure::status)
    }

    pub fn estimate(&self, model: &Model, parameter: usize, category: usize) -> Option<Estimate> {
        Some(self.answer(category).ok()?.estimate(model.position(parameter, category)))
    }

    /// The names of the parameters that were held in a category.
    pub fn held<'a>(&self, model: &'a Model, category: usize) -> Option<Vec<&'a str>> {
        let fit = self.answer(category).ok()?;
        let held =
            (0..model.parameters.len()).filter(|&parameter| fit.held.contains(&model.position(parameter, category)));
        let held = held.filter(|parameter| !self.hidden.contains(parameter));
        Some(held.map(|parameter| model.parameters[parameter].name.as_str()).collect())
    }

    /// The rows that a projection's bins should hold. It is NaN for those that are not fitted.
    fn expected(&self, model: &Model, fit: &stats::Fit, category: usize, axis: usize) -> Vec<f64> {
        let bins = &self.projections[category][axis].bins;
        let counts = model.density(&fit.values, category).counts(axis, bins.edges());
        let in_bin = |(bin, span): (usize, [f64; 2])| {
            if model.observables[axis].holds_bin(span) {
                counts.iter().map(|of_one| of_one[bin]).sum()
            } else {
                f64::NAN
            }
        };
        bins.spans().enumerate().map(in_bin).collect()
    }

    pub fn pulls(&self, model: &Model, fit: &stats::Fit, category: usize, axis: usize) -> Vec<f64> {
        goodness::pulls(
            &self.projections[category][axis].counts,
            &self.expected(model, fit, category, axis),
            fit.method,
        )
    }

    /// How many parameters adapt to a projection. Those that are shared count for each category in part.
    pub fn free_in(model: &Model, fit: &stats::Fit, category: usize, axis: usize) -> usize {
        let share = |&position: &usize| {
            let (index, own) = model.owner(position);
            let parameter = &model.parameters[index];
            let is_elsewhere = match model.role(index) {
                Role::Shape { observable, .. } | Role::Formula { observable, .. } => observable != axis,
                Role::Yield { .. } | Role::Indirect => false,
            };
            match parameter.shared {
                _ if is_elsewhere || parameter.constraint.is_some() => 0.0,
                true => 1.0 / model.categories as f64,
                false => f64::from(own == category),
            }
        };
        fit.free.iter().map(share).sum::<f64>().round() as usize
    }

    pub fn test(&self, model: &Model, fit: &stats::Fit, category: usize, axis: usize) -> Chi2 {
        let expected = self.expected(model, fit, category, axis);
        goodness::test(
            &self.projections[category][axis].counts,
            &expected,
            Self::free_in(model, fit, category, axis),
            fit.method,
        )
    }

    /// The test of a category, which adds up those of its projections.
    pub fn goodness(&self, model: &Model, category: usize) -> Option<Chi2> {
        let fit = self.answer(category).ok()?;
        let tests = (0..model.observables.len()).map(|axis| self.test(model, fit, category, axis));
        tests.reduce(|a, b| Chi2 { chi2: a.chi2 + b.chi2, ndof: a.ndof + b.ndof })
    }

    /// What the summary says of the data and of each category.
    pub fn warnings(&self, model: &Model, source: &DataSettings, data: &Data) -> Vec<String> {
        let mut warnings = data.warnings.clone();
        if let Err(failure) = &self.fit {
            warnings.push(format!("the fit has no answer: {failure}{}", advice(model, failure, &data.hint)));
            return warnings;
        }
        for (category, key) in self.setup.keys.iter().enumerate() {
            let place = if key.is_empty() { String::new() } else { format!(" for {}", spell_key(source.by, key)) };
            if let Err(failure) = self.answer(category) {
                warnings.push(format!("the fit has no answer{place}: {failure}{}", advice(model, failure, "")));
            }
            if let Some(held) = self.held(model, category).filter(|held| !held.is_empty()) {
                warnings.push(format!(
                    "held{place}, on a bound or for want of rows that measure it: `{}`. The other errors take that as known",
                    held.join("`, `")
                ));
            }
            if let Some(Chi2 { chi2, ndof }) =
                self.goodness(model, category).filter(|test| test.p_value().is_some_and(|p| p < BAD_P_VALUE))
            {
                warnings.push(format!(
                    "the model does not describe the data{place}: chi2 is {chi2:.0} for {ndof} degrees of freedom, so the values \
                     and their errors cannot be trusted. Try other shapes or another range, and `exclude` any gap in the data"
                ));
            }
        }
        warnings
    }
}

/// As `charge=-1, year=2018`.
pub fn spell_key(by: &[Expr], key: &Key) -> String {
    Vec::from_iter(by.iter().zip(key).map(|(by, value)| format!("{by}={value}"))).join(", ")
}

fn advice(model: &Model, failure: &Failure, hint: &str) -> String {
    let advice = match failure {
        Failure::Empty => hint,
        Failure::BadStart => ". A value that another stage gives may be missing, or a formula may need a `start`",
        Failure::Undetermined(name) => match model.find(name).map(|parameter| model.role(parameter)) {
            Some(Role::Yield { component } | Role::Shape { component, .. })
                if model.components[component].is_peak() =>
            {
                ". There may be no peak: `fix` its position and its width to measure its size"
            }
            _ => ". Its shape is too like the others': give it a value in `fix`, or choose simpler shapes",
        },
        Failure::NotConverged => ". Give starting values in `start`, or choose simpler shapes",
        Failure::TooFewRows { .. } => "",
    };
    advice.to_owned()
}

/// The standard deviation of a peak, without its tails.
pub fn peak_width(model: &Model, fit: &stats::Fit, category: usize, factor: &stats::Factor) -> Option<f64> {
    match (&factor.shape, &model.arguments(factor, &fit.values, category)[..]) {
        (stats::Shape::DoubleGaussian, &[_, core, wide, fraction, ..]) => {
            Some((fraction * core * core + (1.0 - fraction) * wide * wide).sqrt())
        }
        (shape, p) => shape.core_width(p),
    }
}

fn narrowest_peak(model: &Model, fit: &stats::Fit, category: usize, axis: usize) -> Option<f64> {
    if fit.failures[category].is_some() {
        return None;
    }
    let widths =
        model.components.iter().filter_map(|component| peak_width(model, fit, category, &component.factors[axis]));
    widths.reduce(f64::min)
}

/// Enough bins to show the peak and no more than the rows can fill, of a round width if the range allows.
fn bin_count([low, high]: [f64; 2], entries: usize, sigma: Option<f64>) -> usize {
    let for_rows = 1.3 * (entries as f64).sqrt();
    let wanted = sigma.map_or(for_rows, |sigma| (for_rows * 2.0 * (high - low) / sigma).sqrt());
    let wanted = if wanted > 20.0 { wanted.min(100.0) } else { 20.0 };
    let is_round = |count: &usize| {
        ["1.00", "2.00", "2.50", "4.00", "5.00"].contains(&&format!("{:.2e}", (high - low) / *count as f64)[..4])
    };
    let mut candidates = Vec::from_iter((0.7 * wanted) as usize..=(1.35 * wanted) as usize);
    candidates.sort_by_key(|count| count.abs_diff(wanted as usize));
    candidates.into_iter().find(|count| (high - low).is_finite() && is_round(count)).unwrap_or(wanted as usize)
}

impl Projection {
    /// About `wanted` bins, each of as many of these, but where a gap begins or ends.
    fn merged(observable: &Observable, edges: &[f64], counts: &[Count], wanted: usize) -> Self {
        let each = (counts.len() as f64 / wanted as f64).round().max(1.0) as usize;
        let is_fitted = |bin: usize| observable.holds_bin([edges[bin], edges[bin + 1]]);
        let mut starts = Vec::new();
        let mut merged: Vec<Count> = Vec::new();
        for (bin, count) in counts.iter().enumerate() {
            match merged.last_mut() {
                Some(last) if bin % each != 0 && is_fitted(bin) == is_fitted(bin - 1) => *last += *count,
                _ => {
                    starts.push(edges[bin]);
                    merged.push(*count);
                }
            }
        }
        starts.push(edges[counts.len()]);
        Self { bins: Bins::new(starts), counts: merged }
    }
}
