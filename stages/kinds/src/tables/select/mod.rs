//! `select`: new columns, cuts and the cut flow.

mod best;
mod definitions;
mod explode;
mod leaders;
mod vary;

use std::collections::BTreeMap;

pub use best::Best;
use cutflow_table::{Computation, Mask, PART_ROWS, Passing};
use definitions::Computed;
use leaders::Leaders;
use vary::Variations;

use crate::shared::cut_flow::{CutFlow, Selection};
use crate::shared::cuts::{Cuts, Definitions};
use crate::shared::{patterns, weights};
use cutflow_api::prelude::*;

/// Up to this `limit`, each part gives only its own first rows, and no task has to hold the whole table.
const MAX_LIMIT_BY_PARTS: usize = PART_ROWS / 8;

/// Defines columns, applies cuts and counts what passes.
///
/// The steps come in this order: `define` and `vary`, `cuts`, `sample`, `best`, `sort`, `limit`, `explode`, `keep`,
/// `drop`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Select {
    /// New columns, as a map from name to expression. Each may use those before it, and may replace a column. They
    /// are computed when a later stage reads them, for the rows that passed.
    define: Definitions,
    /// Systematic variations, as a map from each one's name to the columns that it replaces: `{jes_up: {Jet_pt: Jet_pt *
    /// 1.03}}`. Each gives an instance on the axis `variation`, beside `nominal`. With `items: N`, or a list of indices,
    /// an entry stands for several, which differ by `$item.variation.index`.
    vary: Variations,
    /// Conditions that a row must meet, as a list or as a map that names each. A row for which one is unknown fails.
    cuts: Cuts,
    /// Each row's weight in the cut flow.
    weight: Option<Expr>,
    /// Keeps this fraction of the events, by a hash of `seed` and the id. With `event: none`, of the rows.
    sample: Option<f64>,
    /// Chooses another `sample`.
    seed: u64,
    /// Keeps one row of each event: `{highest: pt}` or `{lowest: chi2}`. The first of equals wins.
    best: Option<Best>,
    /// The columns that identify an event: by default, the table's own id.
    event: Event,
    /// Expressions to sort by, rising: `-pt` puts the highest first. Their values must fit in memory, unless
    /// `limit` is at most 8,192.
    sort: Vec<Expr>,
    /// Keeps only the first rows.
    limit: Option<usize>,
    /// Gives a row for each item of these collections or lists, by name or pattern, with its position as `item`. The
    /// other columns are repeated.
    explode: Vec<String>,
    /// The columns to keep, in this order, by name, by record or by a pattern such as `p?`. By default, all.
    keep: Option<Vec<String>>,
    /// The columns to leave out, by name, record or pattern.
    drop: Vec<String>,
    /// Units for axis labels and table headings, as a map from column to unit. No value is converted.
    units: BTreeMap<String, String>,
}

impl Kind for Select {
    const NAME: &'static str = "select";
    const INPUTS: &'static [Port] = &[Port::table("table", "The rows to select from.")];
    const OUTPUTS: &'static [Port] = &[
        Port::table("table", "The rows that pass."),
        Port::table(
            "cutflow",
            "A row for each `cut`: how many `passed`, the `efficiency` so far with its error, the efficiency \
             `relative` to the cut before, and for how many rows the cut was `unknown`. With `weight`, also `weighted`.",
        ),
    ];
    const VARIATIONS: Option<&'static str> = Some("vary");
    const UNIT_SETTINGS: &'static [&'static str] = &["define", "vary", "keep", "drop", "units"];

    fn plan(&self, plan: &mut Plan<'_>) {
        let mut computed = Computed::plan(plan, &self.define, &self.vary);
        for (index, (at, cut)) in self.cuts.placed("cuts").into_iter().enumerate() {
            computed.read_cut(plan, cut_column(index), cut, &at);
        }
        let best = self.best.as_ref().map(Best::expr);
        for (at, column, expr) in [("weight", WEIGHT, self.weight.as_ref()), ("best", MERIT, best)] {
            if let Some(ty) = expr.and_then(|expr| computed.read(plan, column.to_owned(), expr, at)) {
                plan.require(ty.is_number() || ty == Type::Bool, at, "this must be a number");
            }
        }
        for (index, expr) in self.sort.iter().enumerate() {
            let at = format!("sort.{index}");
            if let Some(ty) = computed.read(plan, key_column(index), expr, &at) {
                plan.require(ty.value_type().is_some(), at, format_args!("rows cannot be sorted by a {ty}"));
            }
        }
        plan.require(
            self.sample.is_none_or(|share| (0.0..=1.0).contains(&share)),
            "sample",
            "a fraction lies between 0 and 1",
        );
        explode::plan(plan, &mut computed, &self.explode);
        match self.output_schema(&computed.visible) {
            Ok(schema) => {
                computed.declare(plan, &schema, &self.event);
                plan.passed_output("table", schema);
            }
            Err(mistake) => plan.mistakes.push(mistake),
        }
        self.plan_split(plan);
        plan.output("cutflow", CutFlow::schema(self.weight.is_some()));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let input = task.table("table")?;
        let columns = self.compute(input)?;
        let mut selection = Selection::new(input.rows(), columns.weights.clone())?;
        for ((name, _), passing) in self.cuts.named().into_iter().zip(&columns.cuts) {
            selection.narrow(name, passing.clone())?;
        }
        if let Some(share) = self.sample {
            // Its own stream, or a sample would lie on one side of a later split with the same seed.
            let seed = cutflow_numeric::mix(self.seed, u64::from_le_bytes(*b"sampling"));
            let draws = task.event_id("table")?.draws(input, seed)?;
            let mask = Mask::from_fn(input.rows(), |row| draws[row] < share).and(&selection.mask);
            selection.narrow("sample", Passing { mask, unknown: 0 })?;
        }
        if let (Some(best), Some(merits)) = (&self.best, &columns.merits) {
            selection.narrow("best", best.winners(merits, task.events("table")?, &selection.mask)?)?;
        }

        let mut leaders = None;
        if self.sort.is_empty() && self.limit.is_none() && self.explode.is_empty() {
            if selection.mask.passing() == input.rows() {
                out.pass("table", None, Frame::new(input.rows()))?;
            } else {
                out.filter("table", selection.mask.clone(), Frame::new(selection.mask.passing()))?;
            }
        } else if self.limit_by_parts().is_some() {
            leaders = Some(Leaders::new(&columns, self.first_rows(&columns.keys, &selection.mask)?)?);
        } else {
            let rows = self.first_rows(&columns.keys, &selection.mask)?;
            if self.limit.is_some() {
                selection.narrow("limit", Passing { mask: Mask::from_rows(&rows, input.rows()), unknown: 0 })?;
            }
            if self.explode.is_empty() {
                let added = Frame::new(rows.len());
                out.pass("table", Some(rows), added)?;
            } else {
                explode::pass(input, &rows, out)?;
            }
        }
        out.partial(&Partial { flow: selection.flow, leaders })
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let mut flow = CutFlow::default();
        let mut leaders = Vec::new();
        for partial in partials.read::<Partial>()? {
            flow.add(&partial.flow);
            leaders.extend(partial.leaders);
        }
        if let Some(limit) = self.limit_by_parts() {
            let first = leaders::first_of_all(&leaders, limit)?;
            flow.0.push(first.step);
            let added = Frame::new(first.rows.len());
            out.pass("table", Some(first.rows), added)?;
        }
        if let Some(warning) = flow.warning() {
            out.warn(warning);
        }
        out.table("cutflow", flow.frame())
    }
}

#[derive(Serialize, Deserialize)]
struct Partial {
    flow: CutFlow,
    leaders: Option<Leaders>,
}

/// The columns through which tasks get the stage's expressions.
const WEIGHT: &str = "#weight";
const MERIT: &str = "#merit";

fn cut_column(index: usize) -> String {
    format!("#cut{index}")
}

fn key_column(index: usize) -> String {
    format!("#key{index}")
}

/// What the stage's expressions give for every row of a task.
struct Columns {
    cuts: Vec<Passing>,
    weights: Option<Column>,
    /// What `best` compares.
    merits: Option<Column>,
    /// What `sort` compares.
    keys: Frame,
}

impl Select {
    fn compute(&self, input: &Frame) -> Result<Columns> {
        let cuts = Vec::from_iter((0..self.cuts.conditions().len()).map(|index| Expr::column(&cut_column(index))));
        let cuts = input.compute(&Computation { cuts: cuts.iter().collect(), ..Computation::default() })?.cuts;
        let weights = self.weight.as_ref().map(|_| input.column(WEIGHT).cloned()).transpose()?;
        let merits = self.best.as_ref().map(|_| input.column(MERIT).cloned()).transpose()?;
        if let (Some(expr), Some(weights)) = (&self.weight, &weights) {
            weights::check(expr, &weights.floats()?)?;
        }
        let mut keys = Frame::new(input.rows());
        for name in (0..self.sort.len()).map(key_column) {
            keys.set(&name, input.column(&name)?.clone());
        }
        Ok(Columns { cuts, weights, merits, keys })
    }

    fn limit_by_parts(&self) -> Option<usize> {
        self.limit.filter(|&limit| limit <= MAX_LIMIT_BY_PARTS && self.best.is_none() && self.explode.is_empty())
    }

    fn plan_split(&self, plan: &mut Plan<'_>) {
        let by_event = self.best.is_some() || self.sample.is_some();
        let id = if by_event { self.event.plan(plan, "table") } else { Vec::new() };
        if self.sample.is_some() && id.is_empty() {
            for field in &plan.schema("table").fields {
                if field.ty.value_type().is_some() {
                    plan.read("table", &field.name, "sample");
                }
            }
        }
        let is_local = (self.sort.is_empty() && self.limit.is_none()) || self.limit_by_parts().is_some();
        match (self.best.is_some(), is_local) {
            (false, true) => plan.by_rows("table"),
            (false, false) => plan.whole("table"),
            (true, true) => plan.by_events(&["table"], id),
            (true, false) => plan.whole_by_events(&["table"], id),
        }
    }

    fn output_schema(&self, visible: &Schema) -> Result<Schema, Mistake> {
        let dropped = patterns::pick_with_records(visible, &self.drop, "drop")?;
        let mut schema = self
            .keep
            .as_ref()
            .map_or(Ok(visible.clone()), |keep| patterns::pick_with_records(visible, keep, "keep"))?;
        schema.fields.retain(|field| !dropped.has(&field.name));
        for (name, unit) in &self.units {
            let unknown = || Mistake::unknown(format!("units.{name}"), "column", name, schema.names()).at_key();
            let index = schema.position(name).ok_or_else(unknown)?;
            schema.fields[index].unit = Some(unit.clone());
        }
        Ok(schema)
    }

    /// The rows that pass, in the order of the keys, up to the limit.
    fn first_rows(&self, keys: &Frame, mask: &Mask) -> Result<Vec<u32>> {
        if self.sort.is_empty() && self.limit.is_none() {
            return Ok(mask.passing_rows());
        }
        let order = keys.filter(mask).first_sorted_rows(self.limit.unwrap_or(usize::MAX))?;
        if mask.passing() == mask.rows() {
            return Ok(order);
        }
        let rows = mask.passing_rows();
        Ok(order.into_iter().map(|at| rows[at as usize]).collect())
    }
}
