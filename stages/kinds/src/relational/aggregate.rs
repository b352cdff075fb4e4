//! `aggregate`: one row for each group of rows.

use cutflow_table::parts;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::keys::{Groups, event_among};
use super::statistic::{State, Statistic, encoded};
use super::summary::Summary;
use crate::shared::cuts::Definitions;
use cutflow_api::prelude::*;

/// Summarises a table: counts, sums, means and more, for all rows or for each group.
///
/// Every statistic skips values that are null or NaN, and a mean of none is null. Sums are taken with twice the usual
/// digits, and those of whole numbers exactly. `median`, `quantile` and `count_distinct` hold their columns in memory.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Aggregate {
    /// New columns for `by` and `values` to use, as a map from name to expression.
    define: Definitions,
    /// The columns or expressions whose values make a group. Without any, the output is one row.
    by: Vec<Expr>,
    /// The results, as a map from name to an expression such as `sum(w * x) / sum(w)`. It may use the columns of `by`,
    /// the results before it, and the statistics `count()`, `count(CONDITION)`, `count_distinct(x, …)`, `sum(x)`,
    /// `mean(x)`, `std(x)`, `min(x)`, `max(x)`, `median(x)`, `quantile(x, 0.9)`, `first(x)` and `last(x)`.
    #[schemars(with = "IndexMap<String, Expr>")]
    values: IndexMap<String, Summary>,
    /// Whether groups come in rising order of `by`, or else as they first appear. By default they are sorted, unless
    /// `by` includes the event's id.
    sorted: Option<bool>,
    /// The columns that identify an event: by default `event`, with `run` if there is one. If `by` includes them, an id
    /// that is in two files is refused. With `none`, they are columns like any other.
    event: Event,
}

/// The groups of one task.
#[derive(Serialize, Deserialize)]
struct Partial {
    keys: Vec<Key>,
    groups: usize,
    states: Vec<State>,
}

#[derive(Serialize, Deserialize)]
struct Key(#[serde(with = "encoded")] Column);

impl Kind for Aggregate {
    const NAME: &'static str = "aggregate";
    const INPUTS: &'static [Port] = &[Port::table("table", "The rows to summarise.")];
    const OUTPUTS: &'static [Port] =
        &[Port::table("table", "A row for each group: the columns of `by`, then `values`.")];

    fn plan(&self, plan: &mut Plan<'_>) {
        plan.require(!self.by.is_empty() || !self.values.is_empty(), "", "it needs `values` or `by`");
        let rows = self.define.plan(plan, "table", plan.schema("table"));
        let mut output = Schema::default();
        for (index, expr) in self.by.iter().enumerate() {
            let at = format!("by.{index}");
            let field = plan.expression_in("table", &rows, expr, &at).unwrap_or(Field::new(key_name(expr), Type::I64));
            plan.require(field.ty.sort().is_some(), &at, format_args!("rows cannot be grouped by a {}", field.ty));
            plan.require(!output.has(&field.name), at, "it is given twice");
            output.set(field);
        }
        for (name, summary) in &self.values {
            let at = format!("values.{name}");
            plan.require(!output.has(name), &at, "`by` has a column of this name");
            let field = plan_summary(plan, summary, &rows, &output, &at);
            output.set(field.map_or_else(|| Field::new(name, Type::I64), |field| field.renamed(name)));
        }
        plan.output("table", output);

        let needs_all_rows = self.statistics().iter().any(|statistic| statistic.needs_all_rows());
        match self.event_id(plan.schema("table")) {
            Err(mistake) => plan.mistakes.push(mistake),
            Ok(Some(id)) if plan.mistakes.is_empty() => plan.by_events(&["table"], id),
            _ if needs_all_rows => plan.whole("table"),
            _ => plan.by_rows("table"),
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let mut frame = task.table("table")?.clone();
        self.define.apply(&mut frame)?;
        let mut keys = Frame::new(frame.rows());
        for expr in &self.by {
            keys.set(key_name(expr), frame.evaluate(expr)?);
        }
        let groups = Groups::of_frame(&keys)?;
        let states =
            self.statistics().par_iter().map(|statistic| statistic.start(&frame, &groups)).collect::<Result<_>>()?;
        let keys = group_keys(&keys, &groups);
        let by_events = task.events("table").is_ok();
        if by_events && self.sorted != Some(true) {
            return self.emit(keys, states, out);
        }
        let keys = keys.columns().map(|(_, column)| Key(column.clone())).collect();
        out.partial(&Partial { keys, groups: groups.count, states })
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let partials: Vec<Partial> = partials.read()?;
        let mut keys = Frame::new(partials.iter().map(|partial| partial.groups).sum());
        for (index, expr) in self.by.iter().enumerate() {
            let columns = partials.iter().map(|partial| partial.keys[index].0.clone());
            keys.set(key_name(expr), Column::concat(partials[0].keys[index].0.ty(), columns)?);
        }
        let groups = if self.sorted == Some(false) { Groups::of_frame(&keys)? } else { Groups::sorted(&keys)? };
        let combine = |(index, statistic): (usize, &&Statistic)| {
            statistic.combine(&partials.iter().map(|partial| &partial.states[index]).collect::<Vec<_>>(), &groups)
        };
        let states = self.statistics().par_iter().enumerate().map(combine).collect::<Result<_>>()?;
        self.emit(group_keys(&keys, &groups), states, out)
    }
}

impl Aggregate {
    /// Each once, in the order of `values`.
    fn statistics(&self) -> Vec<&Statistic> {
        let all = self.values.values().flat_map(|summary| &summary.statistics);
        all.map(|statistic| (statistic.to_string(), statistic)).collect::<IndexMap<_, _>>().into_values().collect()
    }

    fn event_id(&self, schema: &Schema) -> Result<Option<Vec<String>>, Mistake> {
        let columns = self.by.iter().filter_map(Expr::as_column).filter(|&name| !self.define.0.contains_key(name));
        event_among(&self.event, &columns.collect::<Vec<_>>(), schema)
    }

    fn emit(&self, mut frame: Frame, states: Vec<State>, out: &mut dyn Sink) -> Result<()> {
        for (statistic, state) in self.statistics().into_iter().zip(states) {
            frame.set(statistic.to_string(), statistic.finish(state)?);
        }
        for (name, summary) in &self.values {
            frame.set(name, frame.evaluate(&summary.expr)?);
        }
        let frame = frame.select(self.by.iter().map(key_name).chain(self.values.keys().cloned()))?;
        for rows in parts(frame.rows()) {
            out.table("table", frame.slice(rows))?;
        }
        Ok(())
    }
}

fn key_name(expr: &Expr) -> String {
    expr.as_column().map_or_else(|| expr.to_string(), str::to_owned)
}

/// A row for each group. With no keys there is one group, even of no rows.
fn group_keys(keys: &Frame, groups: &Groups) -> Frame {
    if keys.schema().fields.is_empty() { Frame::new(1) } else { keys.take(&groups.first_rows()) }
}

/// The field of a result, which may use the statistics of `rows` and the columns of `groups`.
fn plan_summary(plan: &mut Plan<'_>, summary: &Summary, rows: &Schema, groups: &Schema, at: &str) -> Option<Field> {
    let used = summary.expr.columns();
    let mut visible: Schema = used.iter().filter_map(|name| groups.get(name)).cloned().collect();
    for statistic in &summary.statistics {
        let arguments = statistic.arguments.iter().map(|argument| plan.expression_in("table", rows, argument, at));
        let field = statistic.field(&arguments.collect::<Option<Vec<_>>>()?);
        visible.set(field.map_err(|error| plan.mistake(at, error)).ok()?);
    }
    if let Some(column) = used.iter().find(|name| !visible.has(name) && rows.has(name)) {
        let advice = format!("Put it in `by`, or in a statistic such as `mean({column})` or `first({column})`");
        plan.mistake(at, format_args!("`{column}` has a value for each row. {advice}"));
        return None;
    }
    let is_sound = used.iter().all(|name| visible.has(name));
    // Only a misspelt name needs all the others, to suggest one of them.
    visible.fields.extend(groups.fields.iter().take_while(|_| !is_sound).cloned());
    plan.expression_in("", &visible, &summary.expr, at)
}
