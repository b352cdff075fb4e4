//! Tells signal from background: by labels, or by counting each row as signal with one weight and background with another.

use std::borrow::Cow;

use cutflow_learn::{Fingerprints, Missing, Model, NamedClasses, Sample, check_finite, order_by_name};

use super::{inputs, named};
use crate::shared::weights;
use cutflow_api::prelude::*;

const SWEIGHTS: [&str; 2] = ["sweight_signal", "sweight_background"];

/// The background under a peak, as the line through the mean heights of the sidebands.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sidebands {
    /// The mass: a column or an expression.
    pub column: Expr,
    /// The range of the peak, in which signal and background are counted.
    window: [f64; 2],
    /// The sideband below it. With only one sideband, the background is taken to be flat.
    low: Option<[f64; 2]>,
    /// The sideband above it.
    high: Option<[f64; 2]>,
}

impl Sidebands {
    /// Each sideband, with the rows of background in the window that one of its rows stands for.
    fn bands(&self) -> Vec<([f64; 2], f64)> {
        let length = |[from, to]: [f64; 2]| to - from;
        let middle = |[from, to]: [f64; 2]| 0.5 * (from + to);
        let nearness = |band, other: Option<_>| {
            other.map_or(1.0, |other| (middle(other) - middle(self.window)) / (middle(other) - middle(band)))
        };
        let sides = [(self.low, self.high), (self.high, self.low)].into_iter();
        sides
            .filter_map(|(band, other)| {
                band.map(|band| (band, nearness(band, other) * length(self.window) / length(band)))
            })
            .collect()
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        plan.number("table", &self.column, "sidebands.column");
        plan.require(self.low.or(self.high).is_some(), "sidebands", "give `low`, `high` or both");
        // NaN comes from a stage that had no answer. It is no mistake, and no row lies in such a range.
        let ranges: Vec<[f64; 2]> = [self.low, Some(self.window), self.high].into_iter().flatten().collect();
        let ends = ranges.as_flattened();
        let is_wrong = ranges.iter().any(|range| range[0] == range[1])
            || ends.windows(2).any(|pair| pair[0] > pair[1])
            || ends.iter().any(|end| end.is_infinite());
        plan.require(
            !is_wrong,
            "sidebands",
            "`low`, `window` and `high` are finite ranges, in this order and with no overlap",
        );
    }

    fn weights(&self, frame: &Frame) -> Result<[Vec<f64>; 2]> {
        let bands = self.bands();
        let holds = |[from, to]: [f64; 2], mass: f64| from <= mass && mass < to;
        let weights = |&mass: &f64| match bands.iter().find(|&&(band, weight)| holds(band, mass) && weight.is_finite())
        {
            Some(&(_, weight)) => (-weight, weight),
            None if mass.is_nan() => (f64::NAN, f64::NAN),
            None => (f64::from(holds(self.window, mass)), 0.0),
        };
        Ok(frame.evaluate_floats(&self.column)?.iter().map(weights).unzip().into())
    }
}

/// How a stage tells signal from background.
#[derive(Clone, Copy)]
pub struct Classes<'a> {
    pub label: &'a Expr,
    pub weight: Option<&'a Expr>,
    pub sweights: bool,
    pub sidebands: Option<&'a Sidebands>,
}

/// Rows that each belong to one class.
pub struct Labelled<'a> {
    /// Of a mixture, each row as often as it has a weight in a class.
    pub table: Frame,
    pub labels: Vec<bool>,
    pub named: Option<NamedClasses>,
    pub weights: Option<Cow<'a, [f64]>>,
    pub mixture: Option<Mixture>,
    /// The rows that are left out because their sWeights or their mass are unknown.
    pub unclassed: usize,
}

pub struct Mixture {
    /// Each row's place in the table as it was given.
    pub rows: Vec<u32>,
    /// Whether it lies away from the peak.
    pub off_peak: Vec<bool>,
}

pub fn default_label() -> Expr {
    Expr::column("label")
}

impl Classes<'_> {
    pub fn is_mixture(self) -> bool {
        self.sweights || self.sidebands.is_some()
    }

    pub fn plan(self, plan: &mut Plan<'_>) {
        if let Some(weight) = self.weight {
            plan.number("table", weight, "weight");
        }
        if !self.is_mixture() {
            plan.number("table", self.label, "label");
            return;
        }
        plan.require(
            self.label.as_column() == Some("label"),
            "label",
            "with `sweights` or `sidebands`, rows have no label",
        );
        plan.require(
            !(self.sweights && self.sidebands.is_some()),
            "sweights",
            "give this or `sidebands`, but not both",
        );
        match self.sidebands {
            Some(sidebands) => sidebands.plan(plan),
            None if SWEIGHTS.iter().all(|column| plan.schema("table").has(column)) => {
                for column in SWEIGHTS {
                    plan.read_number("table", column, "sweights");
                }
            }
            None => plan.mistake("sweights", "the table has no sWeights: give the `.weights` of a `fit_mass` stage"),
        }
    }

    pub fn warn_of_unclassed(self, rows: usize, out: &mut dyn Sink) {
        if rows == 0 {
            return;
        }
        let unknown = self.sidebands.map_or("an sWeight".to_owned(), |sidebands| format!("`{}`", sidebands.column));
        out.warn(format!("{rows} row(s) are left out, since {unknown} is NaN or null"));
    }

    /// As [`Self::plan`], where the label may also name classes. Gives its type, if it is not true or false.
    pub fn plan_any(self, plan: &mut Plan<'_>) -> Option<Type> {
        let mut trial = Plan::new(plan.inputs.clone(), plan.files);
        let ty = if !self.is_mixture() {
            trial.expression("table", self.label, "label").map(|field| field.ty)
        } else {
            None
        };
        if ty != Some(Type::Text) {
            self.plan(plan);
            return ty.filter(Type::is_number);
        }
        plan.expression("table", self.label, "label");
        if let Some(weight) = self.weight {
            plan.number("table", weight, "weight");
        }
        ty
    }

    /// As [`Self::label`], where the label may also name classes: those `listed`, or else those that it has.
    pub fn label_any<'f>(self, frame: &'f Frame, listed: &[String]) -> Result<Labelled<'f>> {
        if self.is_mixture() {
            return self.label(frame);
        }
        let Some(named) = named::classes(frame, self.label, listed)? else { return self.label(frame) };
        let has_background = named.names.first().is_some_and(|name| named::is_background(name));
        Ok(Labelled {
            table: frame.clone(),
            labels: named.of_rows.iter().map(|&class| class > 0 || !has_background).collect(),
            named: Some(named),
            weights: weights::of(frame, self.weight)?,
            mixture: None,
            unclassed: 0,
        })
    }

    /// The null weights of a fit with no answer leave no rows.
    pub fn label(self, frame: &Frame) -> Result<Labelled<'_>> {
        let shares = match self.sidebands {
            Some(sidebands) => sidebands.weights(frame)?,
            None if self.sweights => [frame.floats(SWEIGHTS[0])?.into_owned(), frame.floats(SWEIGHTS[1])?.into_owned()],
            None => {
                let (labels, weights) = rayon::join(|| labels(frame, self.label), || weights::of(frame, self.weight));
                return Ok(Labelled {
                    table: frame.clone(),
                    labels: labels?,
                    named: None,
                    weights: weights?,
                    mixture: None,
                    unclassed: 0,
                });
            }
        };
        let unclassed = shares[0].iter().zip(&shares[1]).filter(|&(signal, rest)| !(signal + rest).is_finite()).count();
        let own = weights::of(frame, self.weight)?;
        let mut rows = vec![];
        let mut labels = vec![];
        let mut weights = vec![];
        let mut off_peak = vec![];
        for (label, shares_of_class) in [true, false].into_iter().zip(&shares) {
            for (row, share) in shares_of_class.iter().enumerate().filter(|(_, share)| share.is_normal()) {
                rows.push(row as u32);
                labels.push(label);
                weights.push(share * own.as_ref().map_or(1.0, |own| own[row]));
                off_peak.push(shares[0][row] * shares[1][row] < 0.0 && shares[0][row].abs() <= shares[1][row].abs());
            }
        }
        let table = frame.take(&rows);
        let weights = Some(weights.into());
        Ok(Labelled { table, labels, named: None, weights, mixture: Some(Mixture { rows, off_peak }), unclassed })
    }
}

impl Labelled<'_> {
    /// With the `form` of the id absent, events play no part, and each row is its own.
    pub fn sample(&self, features: &[Expr], form: Option<&[String]>, missing: &Missing) -> Result<Sample<'_>> {
        let order = order_by_name(&Vec::from_iter(features.iter().map(Expr::to_string)));
        let features = inputs::features_with_gaps(&self.table, features, missing)?;
        let events = match form {
            Some(form) => inputs::event_hashes(&self.table, form, &features, &order)?,
            None => (0..self.table.rows() as u64).collect(),
        };
        let weights = self.weights.as_deref().unwrap_or_default().to_vec();
        Ok(Sample { features, labels: self.labels.clone(), named: self.named.clone(), weights, events })
    }

    /// Lets `score` recognise the rows of the `sample` that the model has learnt from.
    pub fn stamp(&self, model: &mut Model, sample: &Sample) {
        let origin = |row: usize| self.mixture.as_ref().map_or(row, |mixture| mixture.rows[row] as usize);
        let fingerprints = Fingerprints::new(&sample.columns(), origin, |row| model.fold(sample.events[row]));
        model.trained_on = Some(fingerprints);
    }
}

fn labels(frame: &Frame, label: &Expr) -> Result<Vec<bool>> {
    let column = frame.evaluate(label)?;
    if column.null_count() == 0
        && let Some(labels) = column.bools()
    {
        return Ok(labels);
    }
    let values = column.floats()?;
    check_finite(&label.to_string(), &values)?;
    if let Some(row) = values.iter().position(|value| ![1.0, 0.0, -1.0].contains(value)) {
        bail!(
            "the label `{label}` is {} in row {row}, but must be true or 1, or else false, 0 or -1. For one of several classes, say `label: {label} == {0}`",
            values[row]
        );
    }
    Ok(values.iter().map(|&value| value > 0.0).collect())
}
