//! From a table or a histogram to the samples of a fit, in the form whose likelihood suits them.

use std::borrow::Cow;

use cutflow_api::histogram::{Bins, Count, Outside};
use cutflow_api::prelude::*;
use cutflow_stats::fit::{Binned, Channels, Observable, Sample, Unbinned};

use super::super::binned::Binning;
use super::super::groups::{self, Key};
use super::super::look::{Quantity, plan_range};
use super::{Setup, histograms};
use crate::shared::groups::evaluate_keys;
use crate::shared::weights;

pub const INPUT: &str = "table";
pub const MAX_CATEGORIES: usize = 100;
pub const MAX_OBSERVABLES: usize = 4;
const MAX_GAPS: usize = 100;
pub const MAX_CELLS: usize = 1_000_000;
/// A binned fit has by default so many bins in one observable, and in each of several.
const DEFAULT_BINS: [usize; 2] = [100, 20];
const FITTED_BINS: std::ops::RangeInclusive<usize> = 10..=10_000;
/// Values on a lattice of more channels than this, most of them empty, are as good as continuous.
const MANY_CHANNELS: usize = 1000;

/// An observable as the settings give it.
pub struct ObservableSettings {
    pub expr: Expr,
    pub name: String,
    pub range: Option<[f64; 2]>,
    pub gaps: Vec<[f64; 2]>,
    pub bins: Option<usize>,
    /// The paths of the settings that give it, its range and its gaps.
    pub at: [String; 3],
}

/// The settings that say what is fitted.
pub struct DataSettings<'a> {
    pub observables: Vec<ObservableSettings>,
    pub weight: Option<&'a Expr>,
    pub by: &'a [Expr],
    pub binned: bool,
}

pub struct Data {
    pub setup: Setup,
    /// One for each category, as are `entries`.
    pub samples: Vec<Sample>,
    pub entries: Vec<i64>,
    /// For each observable, the lattice that its values lie on.
    pub channels: Vec<Option<Channels>>,
    /// Whether rows were put in bins only because they lie on a lattice.
    pub is_in_channels: bool,
    pub warnings: Vec<String>,
    /// What to add if no row is in the range.
    pub hint: String,
}

/// The rows of a table, before any are left out.
pub struct Columns<'a> {
    pub values: Vec<Cow<'a, [f64]>>,
    pub weights: Option<Cow<'a, [f64]>>,
}

impl Columns<'_> {
    pub fn slices(&self) -> Vec<&[f64]> {
        self.values.iter().map(|values| &**values).collect()
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        let take = |values: &Cow<'_, [f64]>| Cow::Owned(rows.iter().map(|&row| values[row as usize]).collect());
        Self { values: self.values.iter().map(take).collect(), weights: self.weights.as_ref().map(take) }
    }

    /// The rows that are fitted. One of no weight is not.
    pub fn inside(&self, observables: &[Observable]) -> Unbinned {
        Unbinned::inside(observables, &self.slices(), self.weights.as_deref())
    }
}

impl DataSettings<'_> {
    /// Checks the settings, declares what is read, and gives each observable's unit and the columns of `by`.
    pub fn plan(&self, plan: &mut Plan<'_>) -> (Vec<Option<String>>, Vec<Field>) {
        for ObservableSettings { range, gaps, bins, at: [_, range_at, gaps_at], .. } in &self.observables {
            plan_range(plan, range.map_or([None; 2], |range| range.map(Some)), false, range_at);
            let is_finite = range
                .is_none_or(|[low, high]| !(low.is_infinite() || high.is_infinite() || (high - low).is_infinite()));
            plan.require(is_finite, range_at, "both ends must be finite");
            plan.require(gaps.len() <= MAX_GAPS, gaps_at, format_args!("there are at most {MAX_GAPS} gaps"));
            plan.require(!gaps.iter().any(|[low, high]| low >= high), gaps_at, "a gap goes from low to high");
            if let Some(range) = range.filter(|[low, high]| low < high) {
                let is_outside = |[low, high]: &[f64; 2]| *high <= range[0] || *low >= range[1];
                plan.require(!gaps.iter().any(is_outside), gaps_at, "the gap is outside the range");
                let left = Observable { name: String::new(), range, gaps: gaps.clone() }.spans();
                plan.require(!is_finite || !left.is_empty(), gaps_at, "nothing is left of the range");
            }
            Binning::new(*bins, None, &[]).plan(plan, "");
        }
        if self.binned {
            let (fewest, most) = FITTED_BINS.into_inner();
            let counts = || self.observables.iter().map(|asked| self.fitted_bins(asked));
            let cells = counts().fold(1, usize::saturating_mul);
            let can_fit = cells >= fewest && counts().all(|count| count <= most);
            plan.require(can_fit, "bins", format_args!("a binned fit takes from {fewest} to {most} bins"));
            let is_too_many = can_fit && cells > MAX_CELLS;
            plan.require(!is_too_many, "bins", format_args!("all observables together have at most {MAX_CELLS} bins"));
        }
        if histograms::is_meant(self, plan) {
            return histograms::plan(self, plan);
        }
        histograms::plan_table(self, plan);
        (self.plan_rows(plan), groups::plan_by(plan, INPUT, self.by, "by"))
    }

    /// Declares the observables and the weight as columns of rows, and gives the observables' units.
    pub fn plan_rows(&self, plan: &mut Plan<'_>) -> Vec<Option<String>> {
        let units = self.observables.iter().map(|asked| plan.number(INPUT, &asked.expr, &asked.at[0])?.unit).collect();
        if let Some(weight) = self.weight {
            plan.number(INPUT, weight, "weight");
        }
        units
    }

    pub fn fitted_bins(&self, asked: &ObservableSettings) -> usize {
        asked.bins.unwrap_or(DEFAULT_BINS[usize::from(self.observables.len() > 1)])
    }

    pub fn columns<'a>(&self, frame: &'a Frame) -> Result<Columns<'a>> {
        let values = self.observables.iter().map(|asked| frame.evaluate_floats(&asked.expr)).collect::<Result<_>>()?;
        Ok(Columns { values, weights: weights::of(frame, self.weight)? })
    }

    /// Each category's key and, if there are several, its rows.
    pub fn categories(&self, frame: &Frame) -> Result<Vec<(Key, Option<Vec<u32>>)>> {
        if self.by.is_empty() {
            return Ok(vec![(Vec::new(), None)]);
        }
        let (groups, keys) = groups::of(frame, self.by)?;
        check_categories(groups.count())?;
        let members = groups.members();
        let rows = (0..groups.count()).map(|group| Some(members.of(group as u32).to_vec()));
        let mut categories: Vec<_> = groups::values(&keys).into_iter().zip(rows).collect();
        groups::sort(&mut categories);
        Ok(categories)
    }

    pub fn gather(&self, task: &Task) -> Result<Data> {
        let frame = task.table(INPUT)?;
        let mut data = if task.has_histogram(INPUT) {
            histograms::gather(self, task.histogram(INPUT)?)?
        } else {
            self.gather_rows(frame)?
        };
        data.setup.by = evaluate_keys(&frame.slice(0..0), self.by)?.schema().fields.clone();
        Ok(data)
    }

    fn gather_rows(&self, frame: &Frame) -> Result<Data> {
        let all = self.columns(frame)?;
        let categories = self.categories(frame)?;
        if let Some(data) = histograms::gather_table(self, frame, &all, &categories)? {
            return Ok(data);
        }
        let mut data = Data::new(categories.iter().map(|(key, _)| key.clone()).collect());
        for (asked, values) in self.observables.iter().zip(&all.values) {
            let range = match asked.range {
                Some(range) => range,
                None => Binning::new(Some(1), None, &[]).bins(&[values])?.range(),
            };
            let mut observable = Observable { name: asked.name.clone(), range, gaps: asked.gaps.clone() };
            let is_telling =
                |channels: &Channels| self.binned || channels.count(range) <= MANY_CHANNELS.max(4 * values.len());
            let channels = Channels::of(&[values], range).filter(is_telling);
            if let Some(channels) = channels {
                channels.align(&mut observable);
            }
            data.note_unusable(asked, Bins::new(range.to_vec()).outside(values), || extremes(values));
            data.channels.push(channels);
            data.setup.observables.push(observable);
            data.setup.quantities.push(Quantity::of(frame, &asked.expr));
        }

        let bins = self.bins_of_fit(&data);
        data.is_in_channels = bins.is_some() && !self.binned;
        for (_, rows) in &categories {
            let taken = rows.as_ref().map(|rows| all.take(rows));
            let own = taken.as_ref().unwrap_or(&all);
            data.entries.push(Unbinned::count_inside(&data.setup.observables, &own.slices()) as i64);
            data.samples.push(match &bins {
                Some(bins) => Sample::Bins(Binned::fill(bins, &own.slices(), own.weights.as_deref())),
                None => Sample::Rows(own.inside(&data.setup.observables)),
            });
        }
        Ok(data)
    }

    /// The bins in which rows are fitted, if they are.
    fn bins_of_fit(&self, data: &Data) -> Option<Vec<Bins>> {
        let observables = self.observables.iter().zip(&data.setup.observables).zip(&data.channels);
        if self.binned {
            return Some(
                observables
                    .map(|((asked, observable), channels)| observable.bins_on(*channels, self.fitted_bins(asked)))
                    .collect(),
            );
        }
        let each =
            observables.map(|((_, observable), channels)| Some(observable.bins_on(Some((*channels)?), usize::MAX)));
        let bins: Vec<Bins> = each.collect::<Option<_>>()?;
        (bins.iter().map(Bins::count).fold(1, usize::saturating_mul) <= MAX_CELLS).then_some(bins)
    }
}

/// The least and the greatest of the values that are not NaN.
pub fn extremes(values: &[f64]) -> [f64; 2] {
    [f64::min, f64::max].map(|extreme| values.iter().copied().fold(f64::NAN, extreme))
}

pub fn check_categories(count: usize) -> Result<()> {
    ensure!(
        count <= MAX_CATEGORIES,
        "`by` makes {count} categories, and the limit is {MAX_CATEGORIES}. For fits that share nothing, use `foreach`"
    );
    Ok(())
}

impl Data {
    pub fn new(keys: Vec<Key>) -> Self {
        Self {
            setup: Setup { keys, ..Setup::default() },
            samples: Vec::new(),
            entries: Vec::new(),
            channels: Vec::new(),
            is_in_channels: false,
            warnings: Vec::new(),
            hint: String::new(),
        }
    }

    /// Counts the values that no range can hold, and notes if all the others miss this one.
    pub fn note_unusable(&mut self, asked: &ObservableSettings, outside: Outside, extremes: impl Fn() -> [f64; 2]) {
        if outside.unknown > 0 {
            self.warnings
                .push(format!("`{}` is NaN or missing in {} row(s), which are left out", asked.expr, outside.unknown));
        }
        let infinite = outside.below + outside.above;
        if infinite > 0 && asked.range.is_none() {
            self.warnings.push(format!("`{}` is infinite in {infinite} row(s), which are left out", asked.expr));
        }
        let known = outside.of - outside.unknown;
        if known > 0 && outside.below.max(outside.above) == known {
            let [least, most] = extremes();
            self.hint = format!(". The values lie between {least} and {most}, outside the range");
        }
    }

    /// Adds a category that came as bins.
    pub fn push_bins(&mut self, binned: Binned) {
        let fitted = binned.projected(&self.setup.observables, 0);
        self.entries.push(fitted.into_iter().sum::<Count>().effective_rows().round() as i64);
        self.samples.push(Sample::Bins(binned));
    }
}

/// Pairs of ends. One pair may stand alone.
#[derive(Default, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Gaps(pub Vec<[f64; 2]>);

impl<'de> Deserialize<'de> for Gaps {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A lone value stands for a list of one, so `[a, b]` reads as `[[a], [b]]`.
        let lists = Vec::<Vec<f64>>::deserialize(deserializer)?;
        let lists =
            if lists.len() == 2 && lists.iter().all(|list| list.len() == 1) { vec![lists.concat()] } else { lists };
        let pair = |list: Vec<f64>| {
            list.try_into().map_err(|_| serde::de::Error::custom("a gap is its two ends, as in `[5.2, 5.35]`"))
        };
        lists.into_iter().map(pair).collect::<Result<_, _>>().map(Self)
    }
}
