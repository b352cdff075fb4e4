//! `select`: new columns, cuts and the cut flow.

use std::collections::BTreeMap;
use std::hint::select_unpredictable;

use cutflow_expr::Values;
use cutflow_table::{Mask, Passing};

use crate::shared::cut_flow::{CutFlow, Selection};
use crate::shared::cuts::{Cuts, Definitions};
use crate::shared::{patterns, weights};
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
        let best = self.best.as_ref().map(Best::expr);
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
        if plan.mistakes.is_empty() && !self.define.0.is_empty() {
            let uses = self.cuts.placed("cuts").into_iter().chain(self.values());
            self.define.check_uses(plan, plan.schema("table"), uses);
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
        let columns = self.compute(input)?;
        let mut selection = Selection::new(input.rows(), columns.weights)?;
        for ((name, _), passing) in self.cuts.named().into_iter().zip(columns.cuts) {
            selection.narrow(name, passing)?;
        }
        if let Some(share) = self.sample {
            let draws = self.draws(input)?;
            let mask = Mask::from_fn(input.rows(), |row| draws[row] < share).and(&selection.mask);
            selection.narrow("sample", Passing { mask, unknown: 0 })?;
        }
        if let (Some(best), Some(merits)) = (&self.best, &columns.merits) {
            selection.narrow("best", best.winners(merits, task.events("table")?, &selection.mask)?)?;
        }

        if self.sort.is_empty() && self.limit.is_none() {
            if selection.mask.passing() == input.rows() {
                out.pass("table", None, columns.added)?;
            } else {
                out.filter("table", selection.mask.clone(), columns.added.filter(&selection.mask))?;
            }
        } else {
            let rows = self.first_rows(&columns.keys, &selection.mask)?;
            if self.limit.is_some() {
                selection.narrow("limit", Passing { mask: Mask::from_rows(&rows, input.rows()), unknown: 0 })?;
            }
            let added = columns.added.take(&rows);
            out.pass("table", Some(rows), added)?;
        }
        out.partial(&selection.flow)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let flow = CutFlow::sum(&partials.read()?);
        if let Some(warning) = flow.warning() {
            out.warn(warning);
        }
        out.table("cutflow", flow.frame())
    }
}

/// What the stage's expressions give for every row of a task.
struct Columns {
    cuts: Vec<Passing>,
    weights: Option<Column>,
    /// What `best` compares.
    merits: Option<Column>,
    /// What `sort` compares.
    keys: Frame,
    /// The definitions that are kept.
    added: Frame,
}

impl Select {
    /// The weight, the merit and the keys, each after its place in the settings.
    fn values(&self) -> Vec<(String, &Expr)> {
        let mut values = Vec::new();
        values.extend(self.weight.iter().map(|weight| ("weight".to_owned(), weight)));
        values.extend(self.best.iter().map(|best| ("best".to_owned(), best.expr())));
        values.extend(self.sort.iter().enumerate().map(|(index, key)| (format!("sort.{index}"), key)));
        values
    }

    fn compute(&self, input: &Frame) -> Result<Columns> {
        let kept: Vec<&String> = self.define.0.keys().filter(|name| self.keeps(name)).collect();
        let kept_columns: Vec<Expr> = kept.iter().map(|name| Expr::column(name)).collect();
        let mut computation = self.define.computation();
        computation.cuts = self.cuts.conditions();
        computation.values = self.values().into_iter().map(|(_, expr)| expr).chain(&kept_columns).collect();
        let computed = input.compute(&computation)?;

        let mut values = computed.values.into_iter();
        let weights = self.weight.as_ref().and_then(|_| values.next());
        if let (Some(expr), Some(weights)) = (&self.weight, &weights) {
            weights::check(expr, &weights.floats()?)?;
        }
        let merits = self.best.as_ref().and_then(|_| values.next());
        let mut keys = Frame::new(input.rows());
        for (index, key) in values.by_ref().take(self.sort.len()).enumerate() {
            keys.set(index.to_string(), key);
        }
        let mut added = Frame::new(input.rows());
        for (name, column) in kept.into_iter().zip(values) {
            added.set(name, column);
        }
        Ok(Columns { cuts: computed.cuts, weights, merits, keys, added })
    }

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

    /// The rows that pass, in the order of the keys, up to the limit.
    fn first_rows(&self, keys: &Frame, mask: &Mask) -> Result<Vec<u32>> {
        let order = keys.filter(mask).first_sorted_rows(self.limit.unwrap_or(usize::MAX))?;
        if mask.passing() == mask.rows() {
            return Ok(order);
        }
        let rows = mask.passing_rows();
        Ok(order.into_iter().map(|at| rows[at as usize]).collect())
    }
}

impl Best {
    fn expr(&self) -> &Expr {
        let (Self::Highest(expr) | Self::Lowest(expr)) = self;
        expr
    }

    /// Each event's best row among those that have passed. One whose merit is null or NaN is unknown.
    fn winners(&self, merits: &Column, events: &[usize], passed: &Mask) -> Result<Passing> {
        let rivals = merits.known_rows().and(passed);
        let winners = match merits.input().context("`best` needs a number")?.values {
            Values::Bool(values) => self.best_rows(&values, events, &rivals),
            Values::Int(values) => self.best_rows(&values, events, &rivals),
            Values::Unsigned(values) => self.best_rows(&values, events, &rivals),
            Values::Float(values) => self.best_rows(&values, events, &rivals),
            Values::Text(_) => bail!("`best` needs a number"),
        };
        Ok(Passing { mask: Mask::from_rows(&winners, passed.rows()), unknown: passed.passing() - rivals.passing() })
    }

    fn best_rows<T: Copy + PartialOrd>(&self, merits: &[T], events: &[usize], rivals: &Mask) -> Vec<u32> {
        let wants_highest = matches!(self, Self::Highest(_));
        let mut winners = Vec::with_capacity(events.len());
        for bounds in events.windows(2) {
            let Some(mut winner) = (bounds[0]..bounds[1]).find(|&row| rivals.passes(row)) else { continue };
            let mut best = merits[winner];
            for row in winner + 1..bounds[1] {
                let beats = if wants_highest { merits[row] > best } else { merits[row] < best };
                let wins = beats & rivals.passes(row);
                best = select_unpredictable(wins, merits[row], best);
                winner = select_unpredictable(wins, row, winner);
            }
            winners.push(winner as u32);
        }
        winners
    }
}
