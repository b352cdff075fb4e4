//! The settings of `scan`, their limits, and the columns that they read.

use std::borrow::Cow;

use cutflow_learn::{Goal, Keep};

use super::thresholds::{Given, MAX_THRESHOLDS};
use crate::learning::classes::{Classes, Sidebands, default_label};
use crate::learning::sculpting;
use cutflow_api::events::{FILE, MAX_ID_COLUMNS};
use cutflow_api::prelude::*;

const MAX_MATCH_COLUMNS: usize = MAX_ID_COLUMNS;

/// Moves a threshold along a variable, and counts the signal and the background rows that pass.
///
/// It gives the purity, the efficiency and their relatives at each threshold, the AUC, and a working point.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Scan {
    /// The column or expression to cut on. A row where it is NaN or null passes no threshold.
    pub(super) variable: Expr,
    /// The side of the threshold that passes.
    pub(super) keep: Keep,
    /// A list, or `{from, to, step}`. By default they are spread along the curve, and closer at its ends.
    pub(super) thresholds: Option<Given>,
    /// The most thresholds, if none are given.
    pub(super) max_thresholds: usize,
    /// Chooses the working point among all possible thresholds: `{purity: 0.95}`, `{efficiency: 0.99}`, `significance`,
    /// `{threshold: $in.best.threshold}`, `{baseline: purity}` and so on. By default it is no cut.
    pub(super) at: Option<Goal>,
    /// True or 1 for a signal row, and false, 0 or -1 for a background one. Or else the class of the row, as in `train`.
    pub(super) label: Expr,
    /// Of several classes, the one whose rows are signal. The variable `score` then stands for its column `score_NAME`. By
    /// default each class that has such a column is scanned against all others, and the results have a column `class`.
    pub(super) class: Option<String>,
    /// Each row's weight, which may be negative.
    weight: Option<Expr>,
    /// In place of labels, counts each row as signal with its `sweight_signal` and as background with its `sweight_background`.
    sweights: bool,
    /// In place of labels, subtracts sidebands: `{column: mass, window: [0.48, 0.52], low: [0.42, 0.46], high: [0.54,
    /// 0.58]}`. `false` is then the background in the window, and `true` the excess over it.
    sidebands: Option<Sidebands>,
    /// Scales each class to the yield that is expected before any threshold: `{signal: 1200, background: 50000}`.
    pub(super) expected: Option<Expected>,
    /// The weight of each row of `total`. By default it is `weight`.
    total_weight: Option<Expr>,
    /// The columns that tie a signal row to its particle in `total`, such as `[event, particle]`. The efficiency then
    /// counts distinct particles, so clones count once. The last column holds integers. An event's number brings the rest
    /// of its id along, such as the run.
    #[serde(rename = "match")]
    pub(super) matching: Vec<String>,
    /// Columns or expressions whose values each get their own scan. `total` is divided by those whose columns it has.
    pub(super) by: Vec<Expr>,
    /// Another selection of the same rows, as a condition. The scan then gives its gain over that, with paired errors.
    pub(super) baseline: Option<Expr>,
    /// The variable that the working point must not sculpt: by default the column `mass`, if there is one and it is not
    /// cut on. Say `none` to look at none.
    pub(super) mass: Option<Expr>,
    /// What is taken to be independent in the errors.
    pub(super) errors: Errors,
    /// Makes the errors of `.summary` those of "the value at this goal", which include the choice of the threshold. By
    /// default they are those of the chosen threshold, held fixed, unless the goal is the baseline's.
    pub(super) threshold_error: bool,
    /// With `errors: events`, the columns that identify an event: by default the table's own id.
    pub(super) event: Event,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Errors {
    /// Each row, but for the clones of one particle. The errors are binomial.
    Rows,
    /// Each event. Use it when an event's rows go together, as the ghosts of a busy event do.
    Events,
}

/// The yields that the two classes are scaled to, before any threshold.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    /// What the signal rows add up to. By default they keep their weights.
    pub signal: Option<f64>,
    /// What the background rows add up to.
    pub background: Option<f64>,
}

impl Expected {
    /// Brings each class to its yield, and gives the factors.
    pub fn scale(self, labels: &[bool], weights: &mut Option<Cow<'_, [f64]>>) -> [f64; 2] {
        let weights = weights.get_or_insert_with(|| vec![1.0; labels.len()].into()).to_mut();
        let factors = self.factors(labels, weights);
        for (weight, &label) in weights.iter_mut().zip(labels) {
            *weight *= factors[usize::from(label)];
        }
        factors
    }

    /// What multiplies the weights of the background and of the signal rows. NaN for a yield that is not above 0.
    pub fn factors(self, labels: &[bool], weights: &[f64]) -> [f64; 2] {
        let mut sums = [0.0; 2];
        for (&label, weight) in labels.iter().zip(weights) {
            sums[usize::from(label)] += weight;
        }
        let factor = |expected: f64, sum: f64| if expected >= 0.0 && sum > 0.0 { expected / sum } else { f64::NAN };
        [(self.background, sums[0]), (self.signal, sums[1])]
            .map(|(expected, sum)| expected.map_or(1.0, |expected| factor(expected, sum)))
    }
}

impl Default for Scan {
    fn default() -> Self {
        Self {
            variable: Expr::column("score"),
            keep: Keep::Above,
            thresholds: None,
            max_thresholds: 200,
            at: None,
            label: default_label(),
            class: None,
            weight: None,
            sweights: false,
            sidebands: None,
            expected: None,
            total_weight: None,
            matching: Vec::new(),
            by: Vec::new(),
            baseline: None,
            mass: None,
            errors: Errors::Rows,
            threshold_error: false,
            event: Event::default(),
        }
    }
}

impl Scan {
    pub(super) fn classes(&self) -> Classes<'_> {
        let Self { label, weight, sweights, sidebands, .. } = self;
        Classes { label, weight: weight.as_ref(), sweights: *sweights, sidebands: sidebands.as_ref() }
    }

    pub(super) fn plan_settings(&self, plan: &mut Plan<'_>) {
        self.plan_targets(plan);
        plan.require(!self.classes().is_mixture() || self.matching.is_empty(), "match", "this needs labelled rows");
        if let Some(Expected { signal, background }) = self.expected {
            let is_wrong = [signal, background].into_iter().flatten().any(f64::is_infinite);
            plan.require(!is_wrong, "expected", "a yield is finite");
            plan.require(
                self.by.is_empty(),
                "expected",
                "one yield cannot serve the groups of `by`; use `foreach`, or a `weight`",
            );
        }
        if let Some(baseline) = &self.baseline {
            plan.condition("table", baseline, "baseline");
        }
        self.plan_events(plan);
        self.plan_total(plan);
        if let Some(thresholds) = &self.thresholds {
            thresholds.check(plan);
        }
        plan.require(
            (1..=MAX_THRESHOLDS).contains(&self.max_thresholds),
            "max_thresholds",
            format_args!("give from 1 to {MAX_THRESHOLDS}"),
        );
        if let Some(Err(mistake)) = self.at.map(Goal::check) {
            plan.mistake("at", mistake);
        }
        if let Some(Goal::Baseline(_)) = self.at {
            plan.require(self.baseline.is_some(), "at", "this goal needs the setting `baseline`");
        }
        let fixes_fraction = !matches!(self.at, None | Some(Goal::Significance | Goal::Punzi(_) | Goal::Threshold(_)));
        plan.require(
            fixes_fraction || !self.threshold_error,
            "threshold_error",
            "this needs a goal that fixes a fraction, such as `at: {purity: 0.95}`",
        );
    }

    pub(super) fn mass(&self, schema: &Schema) -> Option<Expr> {
        if (self.at.is_none() && self.mass.is_none()) || self.scans_each_class(schema) {
            return None;
        }
        sculpting::mass(self.mass.as_ref(), self.classes(), schema, [&self.variable])
    }

    pub(super) fn total_weight(&self) -> Option<&Expr> {
        self.total_weight.as_ref().or(self.weight.as_ref())
    }

    /// The columns of `match`, after those of the event `id` that go with them and that `total` has too.
    pub(super) fn match_columns(&self, id: &[String], in_total: impl Fn(&str) -> bool) -> Vec<String> {
        let mut columns = Vec::new();
        if id.last().is_some_and(|event| self.matching.contains(event)) {
            // The table and the total may come from different lists of files.
            let is_wanted = |column: &&String| !self.matching.contains(column) && *column != FILE && in_total(column);
            columns.extend(id.iter().filter(is_wanted).cloned());
        }
        columns.extend(self.matching.iter().cloned());
        columns
    }

    /// Declares the columns by which rows are matched and counted, and has an event that is in two files refused.
    fn plan_events(&self, plan: &mut Plan<'_>) {
        let by_event = self.errors == Errors::Events;
        let known = self.event.find(plan, "table").unwrap_or_default();
        let mut id = Vec::new();
        if by_event || known.last().is_some_and(|event| self.matching.contains(event)) {
            id = self.event.plan(plan, "table");
        }
        self.event.settle(plan);
        plan.require(!by_event || !id.is_empty() || !plan.mistakes.is_empty(), "errors", "errors by event need an id");
        let in_total =
            |column: &str| !plan.has("total") || plan.events("total").field(plan.schema("total"), column).is_some();
        let matching = self.match_columns(&id, in_total);
        let limit = format_args!("name {MAX_MATCH_COLUMNS} columns at most, with those of the event's id");
        plan.require(matching.len() <= MAX_MATCH_COLUMNS, "match", limit);

        for input in ["table", "total"] {
            if !plan.has(input) {
                continue;
            }
            let mut event = Vec::new();
            if let Some((particle, others)) = matching.split_last() {
                plan.read_number(input, particle, "match");
                for column in others.iter().filter(|column| !id.contains(column)) {
                    plan.read(input, column, "match");
                }
                // Particles that are numbered without their events are taken to be so through all files.
                event = others.to_vec();
            }
            if by_event {
                for column in &event {
                    plan.read_id(input, column);
                }
                event.clone_from(&id);
            }
            if !event.is_empty() {
                self.add_group_columns(plan.schema(input), &mut event);
                plan.distinct_events(input, &event);
            }
        }
    }

    /// Groups are scanned apart, so two of them may each have an event of one number.
    fn add_group_columns(&self, schema: &Schema, event: &mut Vec<String>) {
        for column in self.by.iter().flat_map(Expr::columns) {
            let is_label = schema.get(column).is_some_and(|field| field.ty == Type::Text || field.ty.is_whole());
            if is_label && event.len() < MAX_ID_COLUMNS && !event.iter().any(|known| known == column) {
                event.push(column.to_owned());
            }
        }
    }

    fn plan_total(&self, plan: &mut Plan<'_>) {
        if !plan.has("total") {
            return plan.require(self.total_weight.is_none(), "total_weight", "this needs the input `total`");
        }
        let Some(weight) = self.total_weight() else { return };
        if self.total_weight.is_some() || weight.columns().iter().all(|name| plan.schema("total").has(name)) {
            plan.number("total", weight, "total_weight");
        } else {
            plan.mistake(
                "weight",
                "`total` lacks the columns of this weight; give its rows theirs with `total_weight`, such as 1",
            );
        }
    }
}
