//! Which numbers differ between two versions of a pipeline's tables, for `diff` and `run --moved`.

use anyhow::{Context, Result, anyhow};
use cutflow_api::PortType;
use cutflow_table::{Column, Field, Frame, Scalar, Schema, Type};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::compare::{Comparison, Difference, guess_key, same};
use crate::engine::Engine;
use crate::engine::data::store::Store;
use crate::engine::data::value::Value;
use crate::graph::{Graph, Source, Wire};
use crate::pipeline::Pipeline;

/// Of a longer table, only the row count, the columns' means and each column's first different cell are given.
const MAX_ROWS_BY_CELL: u64 = 200;
const MAX_MEANS: usize = 24;

/// One of the two tables that are compared.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub store: &'a Store,
    pub value: &'a Value,
}

pub struct Moved {
    pub table: String,
    /// Whether the differences are those of a summary.
    pub summarised: bool,
    pub differences: Vec<Difference>,
}

/// The tables that people look at, by name: the published and the checked, those in reports, and the last ones.
pub fn watched(pipeline: &Pipeline, graph: &Graph) -> IndexMap<String, Wire> {
    watched_of(PortType::Table, pipeline, graph)
}

/// As [`watched`], for tables or figures.
pub fn watched_of(holds: PortType, pipeline: &Pipeline, graph: &Graph) -> IndexMap<String, Wire> {
    let last = graph.default_targets().into_iter().filter(|&id| graph[id].step.is_none() && !graph.is_used(id));
    let last: Vec<Wire> = last.filter_map(|id| graph.main_output(id, pipeline)).collect();
    let reported = (0..graph.len()).filter(|&id| graph[id].kind.describes_pipeline).flat_map(|id| graph[id].wires());
    let is_wanted = |source: &Source| source.holds == holds;
    let mut seen = foldhash::HashSet::default();
    let mut tables = IndexMap::new();
    for wire in graph.goal_wires().chain(reported).chain(&last).filter(|wire| wire.sources.iter().all(is_wanted)) {
        let known = seen.len();
        seen.extend(wire.sources.iter().map(|source| (source.instance, &source.output)));
        if seen.len() > known {
            tables.insert(name(graph, wire), wire.clone());
        }
    }
    tables
}

/// The watched tables that differ from the last run's, and with an error those that may.
pub fn since_last_run(engine: &Engine<'_>) -> Vec<(String, Result<Moved>)> {
    let graph = engine.graph;
    let last_keys = &engine.history.keys;
    let names: foldhash::HashSet<_> = (0..graph.len()).map(|id| graph[id].own_name()).collect();
    let gone = last_keys.keys().filter(|name| !names.contains(name.as_str()));
    let lost_items: foldhash::HashSet<&str> = gone.filter_map(|name| Some(name.split_once('@')?.0)).collect();

    let mut found = Vec::new();
    for (name, wire) in watched(engine.pipeline, graph) {
        if last_keys.is_empty() || !engine.is_ready(&wire) {
            continue;
        }
        let has_lost_items =
            |source: &Source| !source.stacked.is_empty() && lost_items.contains(engine.stage_name(source.instance));
        let is_as_before = |id| last_keys.get(&*graph[id].own_name()).copied() == engine.key(id);
        if wire.sources.iter().any(has_lost_items) {
            found.push((name, Err(anyhow!("it stacks other items than before"))));
        } else if !wire.instances().all(is_as_before) {
            found.extend(with_last_run(engine, &name, &wire).transpose().map(|outcome| (name, outcome)));
        }
    }
    found
}

fn with_last_run(engine: &Engine<'_>, name: &str, wire: &Wire) -> Result<Option<Moved>> {
    let old = engine.previous_wire(wire)?.context("it is new, or its last version lay in a file that has changed")?;
    let new = engine.wire(wire)?.context("its stage is not done")?;
    let store = &engine.store;
    compare(name, Version { store, value: &old }, Version { store, value: &new })
}

/// As a selector would say it.
fn name(graph: &Graph, wire: &Wire) -> String {
    let selector = |source: &Source| {
        let instance = &graph[source.instance];
        let output = if instance.kind.outputs.first().is_some_and(|main| *main.name == *source.output) {
            String::new()
        } else {
            format!(".{}", source.output)
        };
        let axes = instance.coordinates.iter().map(|item| {
            let is_stacked = source.stacked.iter().any(|stacked| stacked.axis == item.axis);
            format!("@{}={}", item.axis, if is_stacked { "*" } else { &item.label })
        });
        format!("{}{output}{}", instance.name.split('@').next().unwrap_or_default(), axes.collect::<String>())
    };
    Vec::from_iter(wire.sources.iter().map(selector).collect::<indexmap::IndexSet<_>>()).join(" + ")
}

/// `None` only if the two have the same columns, types and units, and the same cells in the same order.
pub fn compare(table: &str, old: Version<'_>, new: Version<'_>) -> Result<Option<Moved>> {
    let mut differences = schema_differences(old.value.schema()?, new.value.schema()?);
    let mut shared = Vec::new();
    for field in &old.value.schema()?.fields {
        let Some(other) = new.value.schema()?.get(&field.name) else { continue };
        if [field, other].iter().any(|field| matches!(field.ty, Type::Unsupported(_))) {
            differences.push(Difference::in_words("", &field.name, "(unreadable)", "(unreadable)"));
        } else {
            shared.push(field.name.as_str());
        }
    }
    let summarised = old.value.rows().max(new.value.rows()) > MAX_ROWS_BY_CELL;
    differences.extend(if summarised { in_summary(old, new, &shared)? } else { by_cell(old, new, &shared)? });
    if differences.is_empty() {
        return Ok(None);
    }
    Ok(Some(Moved { table: table.to_owned(), summarised, differences }))
}

fn schema_differences(old: &Schema, new: &Schema) -> Vec<Difference> {
    let describe = |field: &Field| match &field.unit {
        Some(unit) => format!("{} in {unit}", field.ty),
        None => field.ty.to_string(),
    };
    let mut found = Vec::new();
    for field in &old.fields {
        match new.get(&field.name) {
            None => found.push(Difference::only_in_old("", &field.name)),
            Some(other) if other.ty == field.ty && other.unit == field.unit => {}
            Some(other) => found.push(Difference::in_words("", &field.name, &describe(field), &describe(other))),
        }
    }
    found.extend(new.names().filter(|name| !old.has(name)).map(|name| Difference::only_in_new("", name)));
    let order = old.names().filter(|name| new.has(name)).zip(new.names().filter(|name| old.has(name)));
    if let Some((was, is)) = order.into_iter().find(|(was, is)| was != is) {
        found.push(Difference::in_words("", "order of the columns", was, is));
    }
    found
}

/// Unlike [`same`], it tells `a` from `a ` and an empty text from a null.
fn identical(old: &Scalar, new: &Scalar) -> bool {
    match (old, new) {
        (Scalar::List(old), Scalar::List(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| identical(old, new))
        }
        (Scalar::Float(_) | Scalar::Int(_), Scalar::Float(_)) | (Scalar::Float(_), Scalar::Int(_)) => same(old, new),
        _ => old == new,
    }
}

fn by_cell(old: Version<'_>, new: Version<'_>, columns: &[&str]) -> Result<Vec<Difference>> {
    let old = &old.store.head(old.value, &old.schema_of(columns)?, usize::MAX)?;
    let new = &new.store.head(new.value, &new.schema_of(columns)?, usize::MAX)?;
    let matched_by = |key: &[String]| {
        Comparison { old, new, key, allows_extra: false }.differences(|cells| (identical(cells.old, cells.new), None))
    };
    let mut found = matched_by(&guess_key(old, new))?;
    if found.is_empty() {
        // The same rows may stand in another order.
        found = matched_by(&[])?;
    }
    if old.rows() == 1 && new.rows() == 1 {
        for difference in &mut found {
            difference.row.clear();
        }
    }
    Ok(found)
}

fn in_summary(old: Version<'_>, new: Version<'_>, columns: &[&str]) -> Result<Vec<Difference>> {
    let mut found = Vec::new();
    let mut first_cells = Vec::new();
    let mut changed = columns.to_vec();
    if old.value.rows() == new.value.rows() {
        let firsts = columns.par_iter().filter_map(|column| first_difference(old, new, column).transpose());
        first_cells = firsts.collect::<Result<Vec<_>>>()?;
        changed.retain(|column| first_cells.iter().any(|cell| cell.column == *column));
    } else {
        let [old, new] = [old, new].map(|version| Scalar::Int(version.value.rows().into()));
        found.push(Difference::new("", "rows", old, new));
    }
    let schemas = [old.value.schema()?, new.value.schema()?];
    changed.retain(|column| schemas.iter().all(|schema| schema.get(column).is_some_and(|field| field.ty.is_number())));
    for column in changed.into_iter().take(MAX_MEANS) {
        let [was, is] = [old.mean(column)?, new.mean(column)?];
        if !identical(&was, &is) {
            found.push(Difference::new("", &format!("mean of {column}"), was, is));
        }
    }
    found.extend(first_cells);
    Ok(found)
}

/// The two have as many rows, though their parts may end elsewhere.
fn first_difference(old: Version<'_>, new: Version<'_>, column: &str) -> Result<Option<Difference>> {
    let mut new_parts = new.parts_of(column)?;
    let mut new_cells = Vec::new().into_iter();
    let mut row = 0u64;
    for part in old.parts_of(column)? {
        for was in part?.scalars() {
            row += 1;
            while new_cells.len() == 0
                && let Some(part) = new_parts.next()
            {
                new_cells = part?.scalars().into_iter();
            }
            let is = new_cells.next().unwrap_or(Scalar::Null);
            if !identical(&was, &is) {
                return Ok(Some(Difference::new(&format!("first in row {row}"), column, was, is)));
            }
        }
    }
    Ok(None)
}

impl Version<'_> {
    fn schema_of(self, columns: &[&str]) -> Result<Schema> {
        let schema = self.value.schema()?;
        Ok(columns.iter().filter_map(|column| schema.get(column)).cloned().collect())
    }

    fn parts_of(self, column: &str) -> Result<impl Iterator<Item = Result<Column>>> {
        let schema = self.schema_of(&[column])?;
        Ok(self.value.parts.iter().map(move |part| Ok(self.store.frame(part, &schema)?.column(column)?.clone())))
    }

    /// Of the finite values.
    fn mean(self, column: &str) -> Result<Scalar> {
        let schema = self.schema_of(&[column])?;
        let total = |frame: Frame| {
            let values = frame.column(column)?.floats()?;
            let finite = || values.iter().filter(|value| value.is_finite());
            Ok((finite().sum(), finite().count()))
        };
        let totals = self.value.parts.par_iter().map(|part| total(self.store.frame(part, &schema)?));
        let totals: Vec<(f64, usize)> = totals.collect::<Result<_>>()?;
        let sum: f64 = totals.iter().map(|(sum, _)| sum).sum();
        let count: usize = totals.iter().map(|(_, count)| count).sum();
        Ok(if count == 0 { Scalar::Null } else { Scalar::Float(sum / count as f64) })
    }
}
