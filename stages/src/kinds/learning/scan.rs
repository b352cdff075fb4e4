//! `scan`: purity and efficiency against a threshold, and the choice of a working point.

use cutflow_learn::scan::{Curve, Rows, Thresholds, Total, evenly_spaced, scan};
use cutflow_learn::{Goal, Keep};
use rayon::prelude::*;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};

use super::inputs::{self, nullable};
use super::keys::{self, Groups, Numbering};
use super::mixture::{Classes, Expected, Sidebands};
use super::scan_columns::Layout;
use crate::prelude::*;

const MAX_THRESHOLDS: usize = 100_000;
const MAX_MATCH_COLUMNS: usize = 4;

/// Moves a threshold along a variable, and counts the true and the false rows that pass.
///
/// It gives the purity, the efficiency and their relatives at each threshold, the AUC, and a working point.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Scan {
    /// The column or expression to cut on. A row where it is NaN or null passes no threshold.
    variable: Expr,
    /// The side of the threshold that passes.
    keep: Keep,
    /// A list, or `{from, to, step}`. By default they are spread along the curve, and closer at its ends.
    thresholds: Option<Given>,
    /// The most thresholds, if none are given.
    points: usize,
    /// Chooses the working point among all possible thresholds: `{purity: 0.95}`, `{efficiency: 0.99}`, `significance`,
    /// `{threshold: $in.best.threshold}` and so on. By default it is no cut.
    at: Option<Goal>,
    /// True or 1 for a true row, and false, 0 or -1 for a false one.
    label: Expr,
    /// Each row's weight, which may be negative.
    weight: Option<Expr>,
    /// In place of labels, counts each row as true with its `sweight_signal` and as false with its `sweight_background`.
    sweights: bool,
    /// In place of labels, subtracts sidebands: `{column: mass, window: [0.48, 0.52], low: [0.42, 0.46], high: [0.54,
    /// 0.58]}`. `false` is then the background in the window, and `true` the excess over it.
    sidebands: Option<Sidebands>,
    /// Scales each class to the yield that is expected before any threshold: `{signal: 1200, background: 50000}`.
    expected: Option<Expected>,
    /// The weight of each row of `total`. By default it is `weight`.
    total_weight: Option<Expr>,
    /// The columns that tie a true row to its particle in `total`, such as `[event, particle]`. The efficiency then
    /// counts distinct particles, so clones count once. The last column holds whole numbers.
    #[serde(rename = "match")]
    matching: Vec<String>,
    /// Columns whose values each get their own scan. `total` is divided by those that it has.
    by: Vec<String>,
    /// Another selection of the same rows, as a condition. The scan then gives its gain over that, with paired errors.
    baseline: Option<Expr>,
    /// What is taken to be independent in the errors.
    errors: Errors,
    /// With `errors: events`, the columns that identify an event: by default `event`, with `run` if there is one.
    event: Event,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Errors {
    /// Each row, but for the clones of one particle. The errors are binomial.
    Rows,
    /// Each event. Use it when an event's rows go together, as the ghosts of a busy event do.
    Events,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Given {
    List(Vec<f64>),
    Steps(Steps),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Steps {
    /// The first threshold.
    from: f64,
    /// The last, if a whole number of steps reaches it.
    to: f64,
    /// The distance between thresholds.
    step: f64,
}

impl Default for Scan {
    fn default() -> Self {
        Self {
            variable: Expr::column("score"),
            keep: Keep::Above,
            thresholds: None,
            points: 200,
            at: None,
            label: inputs::default_label(),
            weight: None,
            sweights: false,
            sidebands: None,
            expected: None,
            total_weight: None,
            matching: Vec::new(),
            by: Vec::new(),
            baseline: None,
            errors: Errors::Rows,
            event: Event::default(),
        }
    }
}

impl Kind for Scan {
    const NAME: &'static str = "scan";
    const INPUTS: &'static [Port] = &[
        Port::table("table", "The labelled rows."),
        Port::table("total", "The particles that the efficiency is taken over. By default, the true rows.").optional(),
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "For each `threshold`: the `true` and `false` rows that pass, the particles `found` of the `total`, and the \
             `significance`. The fractions `purity`, `efficiency`, `ghost_rate`, `rejection` and `relative_efficiency` \
             each have `_error`, `_low` and `_high`. With `baseline`, also `baseline_purity`, `baseline_efficiency`, \
             `gain`, `purity_gain` and `false_ratio`, each with `_error`.",
        ),
        Port::table(
            "summary",
            "The `auc` with its error, and the same columns at the working point. They are null if it cannot be reached.",
        ),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        plan.number("table", &self.variable, "variable");
        self.classes().plan(plan);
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
        self.baseline.iter().for_each(|baseline| plan.condition("table", baseline, "baseline"));
        self.plan_total(plan);
        self.check_thresholds(plan);
        let mut keys = Schema::default();
        let columns = self.layout().frame(Frame::new(0), &[]);
        for (index, column) in self.by.iter().enumerate() {
            let Some(field) = plan.read("table", column, &format!("by.{index}")) else { continue };
            plan.require(field.ty.sort().is_some(), "by", format_args!("rows cannot be grouped by a {}", field.ty));
            let taken = columns.has(column) || keys.has(column) || ["auc", "auc_error"].contains(&column.as_str());
            plan.require(!taken, "by", format_args!("the result has another column `{column}`"));
            keys.set(field.clone());
            if plan.schema("total").has(column) {
                plan.read("total", column, "by");
            }
        }
        let (table, summary) = self.tables(&Frame::empty(&keys), &[]);
        plan.output("table", table.schema().clone());
        plan.output("summary", summary.schema().clone());
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let (table, total) = (task.table("table")?, task.table("total").ok());
        let groups = Groups::new(table, total, &self.by)?;
        let part = |frame: &Frame, rows: &Option<Vec<u32>>| {
            rows.as_ref().map_or_else(|| frame.clone(), |rows| frame.take(rows))
        };
        let curve =
            |[rows, total_rows]: &[_; 2]| self.curve(&part(table, rows), total.map(|total| part(total, total_rows)));
        let curves = groups.rows.par_iter().map(curve).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;

        let count = |fails: fn(&Curve) -> bool| match curves.iter().filter(|curve| fails(curve)).count() {
            0 => None,
            _ if self.by.is_empty() => Some(String::new()),
            failures => Some(format!(" in {failures} of {} groups", curves.len())),
        };
        if table.rows() == 0 {
            out.warn("the table has no rows, so there is no purity and no AUC".into());
        } else if let Some(place) = count(|curve| curve.auc.value.is_nan()) {
            out.warn(format!("there are no true rows or no false ones{place}, so there is no AUC"));
        }
        if let Some(place) = count(|curve| curve.working_point.is_none()) {
            out.warn(format!("no threshold meets the goal{place}, so the working point is null"));
        }
        let (table, summary) = self.tables(&groups.keys, &curves);
        out.table("table", table)?;
        out.table("summary", summary)
    }
}

impl Scan {
    fn classes(&self) -> Classes<'_> {
        Classes {
            label: &self.label,
            weight: self.weight.as_ref(),
            sweights: self.sweights,
            sidebands: self.sidebands.as_ref(),
        }
    }

    fn total_weight(&self) -> Option<&Expr> {
        self.total_weight.as_ref().or(self.weight.as_ref())
    }

    fn plan_total(&self, plan: &mut Plan<'_>) {
        let id = if self.errors == Errors::Events { self.event.plan(plan, "table") } else { Vec::new() };
        plan.require(
            self.errors == Errors::Rows || !id.is_empty() || !plan.mistakes.is_empty(),
            "errors",
            "errors by event need an id",
        );
        plan.require(
            self.matching.len() <= MAX_MATCH_COLUMNS,
            "match",
            format_args!("name {MAX_MATCH_COLUMNS} columns at most"),
        );
        for input in ["table", "total"] {
            if plan.has(input) {
                id.iter().for_each(|column| _ = plan.read(input, column, "event"));
                if let Some((particle, event)) = self.matching.split_last() {
                    event.iter().for_each(|column| _ = plan.read(input, column, "match"));
                    plan.read_number(input, particle, "match");
                }
            }
        }
        match self.total_weight().filter(|_| plan.has("total")) {
            Some(weight)
                if self.total_weight.is_none()
                    && !weight.columns().iter().all(|name| plan.schema("total").has(name)) =>
            {
                plan.mistake(
                    "weight",
                    "`total` lacks the columns of this weight; give its rows theirs with `total_weight`, such as 1",
                );
            }
            Some(weight) => _ = plan.number("total", weight, "total_weight"),
            None => plan.require(self.total_weight.is_none(), "total_weight", "this needs the input `total`"),
        }
    }

    fn check_thresholds(&self, plan: &mut Plan<'_>) {
        let count = match self.thresholds {
            Some(Given::Steps(Steps { from, to, step })) => {
                plan.require(step > 0.0 && from <= to, "thresholds", "`step` must be above 0, and `from` at most `to`");
                if step > 0.0 { (to - from) / step } else { 0.0 }
            }
            Some(Given::List(ref list)) => list.len() as f64,
            None => 0.0,
        };
        plan.require(
            count <= MAX_THRESHOLDS as f64,
            "thresholds",
            format_args!("a scan takes {MAX_THRESHOLDS} thresholds at most"),
        );
        plan.require(
            (1..=MAX_THRESHOLDS).contains(&self.points),
            "points",
            format_args!("give from 1 to {MAX_THRESHOLDS}"),
        );
        self.at.map_or(Ok(()), Goal::check).unwrap_or_else(|mistake| plan.mistake("at", mistake));
    }

    fn curve(&self, table: &Frame, total: Option<Frame>) -> Result<Curve> {
        let unfolded = self.classes().unfold(table)?;
        let table = &unfolded.as_ref().map_or_else(|| table.clone(), |unfolded| table.take(&unfolded.rows));
        let values = table.evaluate_floats(&self.variable)?;
        // A row that counts in both classes is one unit in the errors.
        let (labels, mut weights, own_rows) = match unfolded {
            Some(unfolded) => (unfolded.labels, Some(unfolded.weights.into()), Some(unfolded.rows)),
            None => (inputs::labels(table, &self.label)?, inputs::weights(table, self.weight.as_ref())?, None),
        };
        let mut factors = [1.0; 2];
        if let Some(expected) = self.expected {
            let weights = weights.get_or_insert_with(|| vec![1.0; labels.len()].into()).to_mut();
            factors = expected.factors(&labels, weights);
            weights.iter_mut().zip(&labels).for_each(|(weight, &label)| *weight *= factors[usize::from(label)]);
        }
        let baseline = self.baseline.as_ref().map(|baseline| table.test(baseline)).transpose()?;
        let baseline = baseline.map(|truths| truths.iter().map(|&truth| truth == Truth::True).collect::<Vec<_>>());
        let total = match total {
            None if !self.matching.is_empty() => {
                Some(table.take(&keys::own_particles(table, &labels, &self.matching)?))
            }
            total => total,
        };

        let (mut numbering, id) = (Numbering::default(), self.event.columns(table.schema()));
        let mut events_of =
            |frame: &Frame| (self.errors == Errors::Events).then(|| numbering.of(frame, &id)).transpose();
        let events = events_of(table)?.or(own_rows);
        let (mut total_weights, mut total_events, mut particles) = (Vec::new(), None, None);
        if let Some(total) = &total {
            let weights = inputs::weights(total, self.total_weight()).context("in `total`")?;
            total_weights = weights.map_or_else(|| vec![1.0; total.rows()], |weights| weights.into_owned());
            total_weights.iter_mut().for_each(|weight| *weight *= factors[1]);
            // Without an id, the particles are taken to be independent of the rows.
            let after_rows =
                |rows: &Vec<u32>| (rows.iter().max().map_or(0, |last| last + 1)..).take(total.rows()).collect();
            total_events = events_of(total)?.or_else(|| events.as_ref().map(after_rows));
            particles = (!self.matching.is_empty())
                .then(|| keys::particles(table, &labels, total, &self.matching))
                .transpose()?;
        }
        let rows = Rows {
            values: &values,
            labels: &labels,
            weights: weights.as_deref(),
            baseline: baseline.as_deref(),
            events: events.as_deref(),
            total: total.map(|_| Total {
                weights: &total_weights,
                events: total_events.as_deref(),
                particles: particles.as_deref(),
            }),
        };
        let given = self.thresholds.as_ref().map(|given| match *given {
            Given::List(ref list) => list.clone(),
            Given::Steps(Steps { from, to, step }) => evenly_spaced(from, to, step).collect(),
        });
        Ok(scan(
            rows,
            self.keep,
            given.as_deref().map_or(Thresholds::Automatic(self.points), Thresholds::Given),
            self.at,
        ))
    }

    fn layout(&self) -> Layout {
        let punzi = if let Some(Goal::Punzi(sigmas)) = self.at { Some(sigmas) } else { None };
        Layout {
            weighted: self.total_weight().is_some() || self.classes().is_mixture() || self.expected.is_some(),
            baseline: self.baseline.is_some(),
            punzi,
        }
    }

    /// The main table and the summary, for groups with these keys.
    fn tables(&self, keys: &Frame, curves: &[Curve]) -> (Frame, Frame) {
        let groups: Vec<u32> =
            (0..).zip(curves).flat_map(|(group, curve)| std::iter::repeat_n(group, curve.points.len())).collect();
        // A threshold from a stage that had no answer is NaN, and has none either.
        let points: Vec<_> = curves
            .iter()
            .flat_map(|curve| &curve.points)
            .map(|point| Some(point).filter(|point| !point.threshold.is_nan()))
            .collect();
        let working_points: Vec<_> = curves.iter().map(|curve| curve.working_point.as_ref()).collect();
        let areas = keys
            .clone()
            .with("auc", nullable(curves.iter().map(|curve| curve.auc.value)))
            .with("auc_error", nullable(curves.iter().map(|curve| curve.auc.error)));
        (self.layout().frame(keys.take(&groups), &points), self.layout().frame(areas, &working_points))
    }
}

impl<'de> Deserialize<'de> for Given {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListOrMap;
        impl<'de> Visitor<'de> for ListOrMap {
            type Value = Given;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a list of thresholds, or a map with `from`, `to` and `step`")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Given, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(Given::List)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Given, A::Error> {
                Steps::deserialize(MapAccessDeserializer::new(map)).map(Given::Steps)
            }
        }
        deserializer.deserialize_newtype_struct(cutflow_settings::LIST_OR_MAP, ListOrMap)
    }
}
