//! `select`: new columns, cuts and the cut flow.

use std::collections::BTreeMap;

use crate::shared::cuts::{CutFlow, Cuts, Definitions, Selection};
use crate::shared::patterns;
use cutflow_api::events::{draw_by_event, draw_by_values};
use cutflow_api::prelude::*;

/// Defines columns, applies cuts and counts what passes.
///
/// The steps come in this order: `define`, `cuts`, `sample`, `best`, `sort`, `limit`, `keep`, `drop`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Select {
    /// New columns, as a map from name to expression. Each may use those before it, and may replace a column.
    define: Definitions,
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
    /// The columns that identify an event: by default `event`, with `run` if there is one.
    event: Event,
    /// Expressions to sort by, rising: `-pt` puts the highest first. The columns that they use must fit in memory.
    sort: Vec<Expr>,
    /// Keeps only the first rows.
    limit: Option<usize>,
    /// The columns to keep, in this order, by name or by a pattern such as `p?`. By default, all.
    keep: Option<Vec<String>>,
    /// The columns to leave out, by name or pattern.
    drop: Vec<String>,
    /// Units for axis labels and table headings, as a map from column to unit. No value is converted.
    units: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Best {
    /// The row where this is highest.
    Highest(Expr),
    /// The row where this is lowest.
    Lowest(Expr),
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

    fn plan(&self, plan: &mut Plan<'_>) {
        let visible = self.define.plan(plan, "table", plan.schema("table"));
        self.cuts.plan(plan, "table", &visible);
        let best = self.best.as_ref().map(|(Best::Highest(expr) | Best::Lowest(expr))| expr);
        for (at, expr) in [("weight", self.weight.as_ref()), ("best", best)] {
            if let Some(field) = expr.and_then(|expr| plan.expression_in("table", &visible, expr, at)) {
                plan.require(field.ty.is_number() || field.ty == Type::Bool, at, "this must be a number");
            }
        }
        for (index, expr) in self.sort.iter().enumerate() {
            let at = format!("sort.{index}");
            if let Some(field) = plan.expression_in("table", &visible, expr, &at) {
                plan.require(
                    field.ty.value_type().is_some(),
                    at,
                    format_args!("rows cannot be sorted by a {}", field.ty),
                );
            }
        }
        plan.require(
            self.sample.is_none_or(|share| (0.0..=1.0).contains(&share)),
            "sample",
            "a fraction lies between 0 and 1",
        );
        self.plan_split(plan);
        match self.output_schema(visible) {
            Ok(schema) => plan.output("table", schema),
            Err(mistake) => plan.mistakes.push(mistake),
        }
        plan.output("cutflow", CutFlow::schema(self.weight.is_some()));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let input = task.table("table")?;
        let mut frame = input.clone();
        self.define.apply(&mut frame)?;
        let weights = self.weight.as_ref().map(|weight| frame.evaluate_floats(weight)).transpose()?;
        if let Some(bad) = weights.iter().flat_map(|weights| weights.iter()).find(|weight| !weight.is_finite()) {
            bail!("`weight` is {bad} or missing in some rows. Cut those away in an earlier stage");
        }

        let mut selection = Selection::new(frame.rows(), weights.as_deref());
        self.cuts.apply(&frame, &mut selection)?;
        if let Some(share) = self.sample {
            let truths: Vec<Truth> = self.draws(input)?.iter().map(|&draw| (draw < share).into()).collect();
            selection.cut("sample".to_owned(), &truths);
        }
        if let Some(best) = &self.best {
            selection.cut("best".to_owned(), &best.winners(&frame, task.events("table")?, &selection.alive)?);
        }
        let mut rows = self.sorted(&frame, selection.rows())?;
        if let Some(limit) = self.limit {
            rows.truncate(limit);
            let mut kept = vec![Truth::False; frame.rows()];
            rows.iter().for_each(|&row| kept[row as usize] = Truth::True);
            selection.cut("limit".to_owned(), &kept);
        }

        let added = frame.select(self.define.0.keys().filter(|name| self.keeps(name)))?;
        if rows.len() == frame.rows() && self.sort.is_empty() {
            out.pass("table", None, added)?;
        } else {
            let added = added.take(&rows);
            out.pass("table", Some(rows), added)?;
        }
        out.partial(&selection.flow)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let flow = CutFlow::sum(&partials.read()?);
        flow.warning().into_iter().for_each(|warning| out.warn(warning));
        out.table("cutflow", flow.frame())
    }
}

impl Select {
    fn plan_split(&self, plan: &mut Plan<'_>) {
        let by_event = self.best.is_some() || self.sample.is_some();
        let id = if by_event { self.event.plan(plan, "table") } else { Vec::new() };
        if self.sample.is_some() && id.is_empty() {
            let flat = plan.schema("table").fields.iter().filter(|field| field.ty.value_type().is_some());
            flat.for_each(|field| _ = plan.read("table", &field.name, "sample"));
        }
        match (self.best.is_some(), self.sort.is_empty() && self.limit.is_none()) {
            (false, true) => plan.by_rows("table"),
            (false, false) => plan.whole("table"),
            (true, true) => plan.by_events(&["table"], id),
            (true, false) => plan.whole_by_events(&["table"], id),
        }
    }

    fn output_schema(&self, visible: Schema) -> Result<Schema, Mistake> {
        patterns::pick(&visible, &self.drop, "drop")?;
        let mut schema =
            self.keep.as_ref().map_or(Ok(visible.clone()), |keep| patterns::pick(&visible, keep, "keep"))?;
        schema.fields.retain(|field| self.keeps(&field.name));
        for (name, unit) in &self.units {
            let unknown = || Mistake::unknown(format!("units.{name}"), "column", name, schema.names()).at_key();
            let index = schema.position(name).ok_or_else(unknown)?;
            schema.fields[index].unit = Some(unit.clone());
        }
        Ok(schema)
    }

    fn keeps(&self, column: &str) -> bool {
        let listed = |list: &Vec<String>| list.iter().any(|pattern| patterns::matches(pattern, column));
        self.keep.as_ref().is_none_or(listed) && !listed(&self.drop)
    }

    fn draws(&self, input: &Frame) -> Result<Vec<f64>> {
        // Its own stream, or a sample would lie on one side of a later split with the same seed.
        let seed = cutflow_numeric::mix(self.seed, u64::from_le_bytes(*b"sampling"));
        match self.event.columns(input.schema()).as_slice() {
            [] => draw_by_values(
                input.rows(),
                input.columns().map(|(_, column)| column).filter(|column| column.ty().value_type().is_some()),
                seed,
            ),
            id => draw_by_event(input, id, seed),
        }
    }

    fn sorted(&self, frame: &Frame, rows: Vec<u32>) -> Result<Vec<u32>> {
        if self.sort.is_empty() {
            return Ok(rows);
        }
        let mut keys = Frame::new(rows.len());
        for (index, expr) in self.sort.iter().enumerate() {
            let key = frame.evaluate(expr)?;
            keys.set(index.to_string(), if rows.len() == frame.rows() { key } else { key.take(&rows) });
        }
        let order = keys.first_sorted_rows(self.limit.unwrap_or(rows.len()))?;
        Ok(order.into_iter().map(|at| rows[at as usize]).collect())
    }
}

impl Best {
    /// True for each event's best living row, and unknown where the value is.
    fn winners(&self, frame: &Frame, events: &[usize], alive: &[bool]) -> Result<Vec<Truth>> {
        let (values, sign) = match self {
            Self::Highest(expr) => (frame.evaluate_floats(expr)?, 1.0),
            Self::Lowest(expr) => (frame.evaluate_floats(expr)?, -1.0),
        };
        let mut truths: Vec<Truth> =
            values.iter().map(|value| if value.is_nan() { Truth::Unknown } else { Truth::False }).collect();
        for bounds in events.windows(2) {
            let rivals = (bounds[0]..bounds[1]).filter(|&row| alive[row] && !values[row].is_nan());
            if let Some(winner) =
                rivals.reduce(|best, row| if sign * values[row] > sign * values[best] { row } else { best })
            {
                truths[winner] = Truth::True;
            }
        }
        Ok(truths)
    }
}
