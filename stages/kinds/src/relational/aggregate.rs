//! `aggregate`: one row for each group of rows.

use cutflow_table::parts;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::events;
use super::pieces::{self, AggregatePiece, KeyedRows};
use super::statistic::Statistic;
use super::summary::Summary;
use crate::shared::cuts::Definitions;
use crate::shared::groups::{evaluate_keys, key_name};
use crate::shared::stored;
use cutflow_api::prelude::*;

/// Summarises a table: counts, sums, means and more, for all rows or for each group.
///
/// Every statistic skips values that are null or NaN, and a mean of none is null. Sums are exact until they are
/// rounded, once, so the order of the rows does not show in them. `median`, `quantile` and `count_distinct` hold their
/// columns in memory.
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
    /// The columns that identify an event: by default the table's id. If `by` or `count_distinct` takes them, an id
    /// that is in two files is refused. With `none`, they are columns like any other.
    event: Event,
}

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
            plan.require(
                field.ty.value_type().is_some(),
                &at,
                format_args!("rows cannot be grouped by a {}", field.ty),
            );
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
        self.plan_split(plan);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let mut frame = task.table("table")?.clone();
        self.define.apply(&mut frame)?;
        let statistics = self.statistics();
        let rows = KeyedRows {
            keys: evaluate_keys(&frame, &self.by)?,
            arguments: evaluate_keys(&frame, statistics.iter().flat_map(|statistic| &statistic.arguments))?,
        };
        if task.events("table").is_ok() {
            // Each group lies in one task, so only the order can be left for `merge`.
            let summarised = rows.summarise(&statistics)?;
            return match self.sorted {
                Some(true) => out.partial(&AggregatePiece::Summarised(summarised)),
                _ => self.emit(summarised.finish(&statistics)?, out),
            };
        }
        if self.needs_all_rows() {
            let bytes = rows.keys.columns().chain(rows.arguments.columns()).map(|(_, column)| column.bytes()).sum();
            let pieces = Vec::from_iter(parts(frame.rows())).into_par_iter();
            return self.combine(pieces.map(|part| Ok(AggregatePiece::Rows(rows.slice(part)))), bytes, out);
        }
        out.partial(&rows.into_piece(&statistics)?)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let partials = partials.all_bytes()?;
        self.combine(stored::each(&partials), partials.iter().map(Vec::len).sum(), out)
    }
}

impl Aggregate {
    /// Lists each statistic once, in the order of `values`.
    fn statistics(&self) -> Vec<&Statistic> {
        let all = self.values.values().flat_map(|summary| &summary.statistics);
        all.map(|statistic| (statistic.to_string(), statistic)).collect::<IndexMap<_, _>>().into_values().collect()
    }

    /// The input's own columns among `by` and some more expressions.
    fn key_columns<'a>(&'a self, more: &'a [Expr]) -> Vec<&'a str> {
        let columns = self.by.iter().chain(more).filter_map(Expr::as_column);
        let columns: IndexSet<&str> = columns.filter(|&name| !self.define.0.contains_key(name)).collect();
        columns.into_iter().collect()
    }

    fn plan_split(&self, plan: &mut Plan<'_>) {
        // Rows are merged if they are equal in `by`, and by `count_distinct` if they are also equal in its arguments.
        let mut key_sets = vec![self.key_columns(&[])];
        for statistic in self.statistics().into_iter().filter(|statistic| statistic.counts_distinct()) {
            key_sets.push(self.key_columns(&statistic.arguments));
        }
        events::plan_setting(&self.event, plan, &key_sets.concat());
        if let Some(id) = events::whole_id(&self.event, plan, "table", &key_sets[0]) {
            return plan.by_events(&["table"], id);
        }
        key_sets.retain(|keys| !events::telling_keys(&self.event, plan, "table", keys).is_empty());
        if let Some(first) = key_sets.first() {
            let mut shared = first.clone();
            shared.retain(|key| key_sets.iter().all(|keys| keys.contains(key)));
            let mut telling = events::telling_keys(&self.event, plan, "table", &shared);
            // Rows in different groups are never merged, so any key may tell events apart, as a numeric axis does.
            let others = Vec::from_iter((0..shared.len()).filter(|key| !telling.is_empty() && !telling.contains(key)));
            telling.extend(others.into_iter().filter(|&key| plan.schema("table").has(shared[key])));
            telling.truncate(cutflow_api::events::MAX_ID_COLUMNS);
            events::keep_apart(plan, "table", &shared, &telling);
        }
        if self.needs_all_rows() { plan.whole("table") } else { plan.by_rows("table") }
    }

    fn needs_all_rows(&self) -> bool {
        self.statistics().iter().any(|statistic| statistic.needs_all_rows())
    }

    /// See [`pieces::combine_in_buckets`].
    fn combine(
        &self,
        pieces: impl IndexedParallelIterator<Item = Result<AggregatePiece>>,
        bytes: usize,
        out: &mut dyn Sink,
    ) -> Result<()> {
        let statistics = self.statistics();
        if self.sorted == Some(false) || self.by.is_empty() {
            return self.emit(pieces::combine(pieces.collect::<Result<_>>()?, &statistics)?, out);
        }
        let results = pieces::concat(&pieces::combine_in_buckets(pieces, bytes, &statistics)?)?;
        let order = results.select(self.by.iter().map(key_name))?.sorted_rows()?;
        for batch in Vec::from_iter(parts(order.len())).chunks(rayon::current_num_threads()) {
            for part in Vec::from_par_iter(batch.par_iter().map(|rows| results.take(&order[rows.clone()]))) {
                self.emit(part, out)?;
            }
        }
        Ok(())
    }

    /// `results` has the keys and the statistics of some groups.
    fn emit(&self, mut results: Frame, out: &mut dyn Sink) -> Result<()> {
        for (name, summary) in &self.values {
            results.set(name, results.evaluate(&summary.expr)?);
        }
        let table = results.select(self.by.iter().map(key_name).chain(self.values.keys().cloned()))?;
        for rows in parts(table.rows()) {
            out.table("table", table.slice(rows))?;
        }
        Ok(())
    }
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
    if !is_sound {
        visible.fields.extend_from_slice(&groups.fields);
    }
    plan.expression_in("", &visible, &summary.expr, at)
}
