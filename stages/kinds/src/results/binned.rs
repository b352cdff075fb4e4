//! Histograms as several kinds share them: choosing their bins, and scaling them.

use cutflow_api::histogram::{Axis, Bins, Count, Histogram, Storage};
use cutflow_figure::markup::literal;
use cutflow_figure::short_number;

use super::look::{Quantity, plan_range};
use cutflow_api::prelude::*;

pub const MAX_BINS: usize = 1_000_000;
const DEFAULT_BINS: usize = 50;
/// Integers that span no more than this get a bin each.
const INTEGER_SPAN: f64 = 150.0;

/// A repeated value that is further from all others than this many times their own range stands for a missing one.
const SENTINEL_DISTANCE: f64 = 3.0;
/// It takes so many other values to say that.
const SENTINEL_WITNESSES: usize = 10;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Normalise {
    #[default]
    None,
    /// The bins add up to one.
    Fraction,
    /// The area is one.
    #[serde(alias = "area")]
    Density,
    /// Each bin is divided by its width, which makes unequal bins comparable.
    #[serde(alias = "per_unit")]
    Width,
}

impl Normalise {
    /// The column of a `histogram`'s table that each gives.
    pub const COLUMNS: [(&str, Self); 4] =
        [("count", Self::None), ("fraction", Self::Fraction), ("density", Self::Density), ("per_unit", Self::Width)];

    pub fn column(self) -> &'static str {
        Self::COLUMNS[self as usize].0
    }

    /// Scales each group. A flow bin has no width, so it is emptied by a scaling that needs one.
    pub fn apply(self, histogram: &mut Histogram) {
        if self == Self::None {
            return;
        }
        let shape = histogram.emptied();
        let mut places = vec![0; shape.axes.len()];
        let mut volume = |cell| {
            shape.places(cell, &mut places);
            let width = |(axis, &place): (&Axis, &usize)| axis.bins.edges()[place] - axis.bins.edges()[place - 1];
            shape.is_inside(&places).then(|| shape.axes.iter().zip(&places).map(width).product::<f64>())
        };
        for group in &mut histogram.groups {
            let inside = group.cells.filled().filter(|(cell, count)| volume(*cell).is_some() && !count.sum.is_nan());
            let total: f64 = inside.map(|(_, count)| count.sum).sum();
            let mut scale = |cell, count: &mut Count| {
                let factor = match volume(cell) {
                    Some(volume) => self.factor(total, [0.0, volume]),
                    None if self == Self::Fraction && total != 0.0 => 1.0 / total,
                    None => 0.0,
                };
                *count = count.scaled(factor);
            };
            match &mut group.cells {
                Storage::Dense(counts) => {
                    for (cell, count) in (0..).zip(counts) {
                        scale(cell, count);
                    }
                }
                Storage::Sparse(filled) => {
                    for (cell, count) in filled {
                        scale(*cell, count);
                    }
                }
            }
        }
    }

    /// The one that gave this column of a `histogram`'s table.
    pub fn of_column(expr: &Expr) -> Option<Self> {
        Self::COLUMNS.into_iter().find(|(name, _)| expr.as_column() == Some(name)).map(|(_, normalise)| normalise)
    }

    /// What multiplies the count in a bin with these edges.
    pub fn factor(self, total: f64, [low, high]: [f64; 2]) -> f64 {
        match self {
            Self::None => 1.0,
            Self::Width => 1.0 / (high - low),
            _ if total == 0.0 => f64::NAN,
            Self::Fraction => 1.0 / total,
            Self::Density => 1.0 / (total * (high - low)),
        }
    }

    /// The label of a map's colour bar.
    pub fn map_label(self) -> &'static str {
        match self {
            Self::None => "Entries",
            Self::Fraction => "Fraction",
            Self::Density => "Density",
            Self::Width => "Entries / unit area",
        }
    }

    pub fn label(self, bins: &Bins, x: &Quantity) -> String {
        let per_bin = bins.width().map_or("bin".to_owned(), |width| match x.amount(&short_number(width, 3)) {
            amount if amount.contains(['/', '×']) => format!("({amount})"),
            amount => amount,
        });
        match (self, &x.unit) {
            (Self::None, _) => format!("Entries / {per_bin}"),
            (Self::Fraction, _) => format!("Fraction / {per_bin}"),
            (Self::Density, Some(unit)) if unit.contains('/') => format!("Density [1/({unit})]"),
            (Self::Density, Some(unit)) => format!("Density [1/{unit}]"),
            (Self::Density, None) => "Density".to_owned(),
            (Self::Width, Some(unit)) if unit.contains('/') => format!("Entries / ({unit})"),
            (Self::Width, Some(unit)) => format!("Entries / {unit}"),
            (Self::Width, None) => format!("Entries / unit of {}", literal(&x.name)),
        }
    }
}

/// The finite values of some columns, less a lowest or highest one such as -999, which would squeeze all the others
/// into a bin or two.
pub fn without_sentinel(samples: &[&Column]) -> Result<Vec<f64>> {
    let mut values = Vec::new();
    for sample in samples {
        values.extend(sample.floats()?.iter().copied().filter(|value| value.is_finite()));
    }
    let ends = |values: &mut dyn Iterator<Item = f64>| {
        values.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
    };
    for suspect in ends(&mut values.iter().copied()) {
        let others = || values.iter().copied().filter(|&value| value != suspect);
        let [low, high] = ends(&mut others());
        let is_far = low < high && (low - suspect).max(suspect - high) > SENTINEL_DISTANCE * (high - low);
        // Zero is too often a true value.
        if is_far && suspect != 0.0 && (SENTINEL_WITNESSES..values.len() - 1).contains(&others().count()) {
            values.retain(|&value| value != suspect);
        }
    }
    Ok(values)
}

/// What the settings say about the bins. The data decide the rest.
#[derive(Clone, Copy)]
pub struct Binning<'a> {
    pub count: Option<usize>,
    pub range: [Option<f64>; 2],
    pub edges: &'a [f64],
    pub log: bool,
}

impl<'a> Binning<'a> {
    /// From the settings `bins`, `range` and `edges`.
    pub fn new(count: Option<usize>, range: Option<[f64; 2]>, edges: &'a [f64]) -> Self {
        Self { count, range: range.map_or([None; 2], |range| range.map(Some)), edges, log: false }
    }

    /// Checks those three settings.
    pub fn plan_with_range(&self, plan: &mut Plan<'_>) {
        self.plan(plan, "");
        plan_range(plan, self.range, self.log, "range");
        plan.require(self.edges.is_empty() || self.range == [None; 2], "range", "give `edges` or `range`, not both");
        plan.require(
            self.range.iter().flatten().all(|end| end.is_finite()),
            "range",
            "both ends must be finite. `edges` may be infinite",
        );
    }

    /// `parent` is the path of the settings, with its dot.
    pub fn plan(&self, plan: &mut Plan<'_>, parent: &str) {
        let is_usable = self.count.is_none_or(|count| (1..=MAX_BINS).contains(&count));
        plan.require(is_usable, format!("{parent}bins"), format_args!("there are 1 to {MAX_BINS} bins"));
        if let [first, ..] = self.edges {
            let at = format!("{parent}edges");
            let rise = self.edges.len() > 1 && self.edges.is_sorted_by(|a, b| a < b);
            plan.require(rise, &at, "edges are at least two numbers, each above the last");
            plan.require(self.count.is_none(), &at, "give `edges` or `bins`, not both");
            plan_range(plan, [Some(*first), None], self.log, &at);
        }
    }

    pub fn needs_data(&self) -> bool {
        self.edges.is_empty() && self.range.contains(&None)
    }

    /// As [`Self::bins`], for columns, which it reads only if the settings leave an end open.
    pub fn bins_for(&self, samples: &[&Column]) -> Result<Bins> {
        if !self.needs_data() {
            return self.bins(&[]);
        }
        let samples = samples.iter().map(|sample| sample.floats()).collect::<Result<Vec<_>>>()?;
        self.bins(&Vec::from_iter(samples.iter().map(|sample| &**sample)))
    }

    pub fn bins(&self, samples: &[&[f64]]) -> Result<Bins> {
        if !self.edges.is_empty() {
            return Ok(Bins::new(self.edges.to_vec()));
        }
        let [floor, ceiling] = [self.range[0].unwrap_or(f64::MIN), self.range[1].unwrap_or(f64::MAX)];
        let mut low = f64::INFINITY;
        let mut high = f64::NEG_INFINITY;
        let mut are_integers = !self.log && self.range == [None; 2];
        let samples = if self.needs_data() { samples } else { &[] };
        let values = samples.iter().flat_map(|values| values.iter());
        for &x in values.filter(|&&x| x >= floor && x <= ceiling && (x > 0.0 || !self.log)) {
            low = low.min(x);
            high = high.max(x);
            are_integers = are_integers && x == x.round();
        }
        if are_integers && self.count.is_none() && (0.0..=INTEGER_SPAN).contains(&(high - low)) && high.abs() < 1e15 {
            return Ok(Bins::uniform((high - low) as usize + 1, [low - 0.5, high + 0.5]));
        }
        low = self.range[0].unwrap_or(low);
        high = self.range[1].unwrap_or(high);
        if !(low < high) {
            let middle = [low, high, 1.0].into_iter().find(|end| end.is_finite()).unwrap_or(1.0);
            let reach = if middle == 0.0 { 0.5 } else { 0.5 * middle.abs() };
            low = self.range[0].unwrap_or(middle - reach);
            high = self.range[1].unwrap_or(middle + reach);
        }
        let count = self.count.unwrap_or(DEFAULT_BINS);
        let bins = match self.count {
            _ if self.log => Bins::logarithmic(count, [low, high]),
            None if self.range == [None; 2] => Bins::round(count, [low, high]),
            _ => Bins::uniform(count, [low, high]),
        };
        let is_sound = bins.edges().is_sorted_by(|a, b| a < b && (b - a).is_finite());
        ensure!(is_sound, "the range from {low:?} to {high:?} cannot be cut into {count} bins");
        Ok(bins)
    }
}
