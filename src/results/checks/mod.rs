//! Holds tables against stored numbers and assertions.

pub mod origin;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cutflow_api::{Input, Plan, Unmet, Verdict};
use cutflow_expr::{Expr, Truth};
use cutflow_table::read::{TextOptions, read_text_frame};
use cutflow_table::write::to_csv;
use cutflow_table::{Frame, Scalar, Schema, Type};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::data::role::Role;
use crate::engine::data::value::Value;
use crate::graph::Check;
use crate::pipeline::{CheckSpec, Mistakes};
use crate::results::compare::{Cells, Comparison, Difference, same};
use crate::results::gate::Gate;
use crate::wording::count;

/// A reference is a table for people to review.
const MAX_REFERENCE_ROWS: u64 = 1_000_000;
const MAX_KEPT_DIFFERENCES: usize = 100;
const MAX_KEPT_ROWS: usize = 10;

#[derive(Default, Serialize, Deserialize)]
pub struct Judgement {
    /// What failed, other than cells.
    pub faults: Vec<String>,
    /// The first of `moved`.
    pub differences: Vec<Difference>,
    pub moved: usize,
    pub unmet: Vec<Unmet>,
    /// The columns that a later release has added to the table since its reference was stored. They fail nothing.
    pub new_columns: Vec<String>,
}

impl Judgement {
    pub fn passed(&self) -> bool {
        self.faults.is_empty() && self.moved == 0
    }

    pub fn verdict(&self, Check { name, spec, .. }: &Check) -> Verdict {
        let mut lines = self.faults.clone();
        if let (Some(file), 1..) = (spec.file(), self.moved) {
            lines.push(format!("{} from {file}", count(self.moved, "difference")));
        }
        if self.passed() {
            lines.extend(spec.file().map(|file| format!("agrees with {file}")));
            lines.extend(spec.assert.iter().map(Expr::to_string));
        }
        if !self.new_columns.is_empty() {
            let columns = self.new_columns.join(", ");
            lines.push(format!("new in this version of cutflow, and not compared until `check --update`: {columns}"));
        }
        Verdict { name: name.clone(), passed: self.passed(), enforced: spec.enforce, summary: lines.join("; ") }
    }
}

/// What can be seen to be wrong with `checks` before any work.
pub fn mistakes<'e>(engine: &'e Engine<'_>) -> impl Iterator<Item = anyhow::Error> + 'e {
    engine.graph.checks.iter().filter_map(|check| table(engine, check).err())
}

fn table(engine: &Engine<'_>, check: &Check) -> Result<Option<std::sync::Arc<Value>>> {
    let value = engine.wire(&check.wire)?;
    let found: Vec<_> = value
        .iter()
        .flat_map(|value| check.spec.mistakes(&value.shape))
        .filter(|mistake| !engine.is_premature(mistake, check.wire.instances()))
        .map(|mistake| mistake.under(&check.at))
        .collect();
    if found.is_empty() { Ok(value) } else { Err(Mistakes(found).into()) }
}

/// The whole of a checked table, whose stage must be done.
fn frame(engine: &Engine<'_>, check: &Check) -> Result<Frame> {
    let value = table(engine, check)?.context("its stage is not done")?;
    ensure!(
        value.rows() <= MAX_REFERENCE_ROWS,
        "check `{}` compares {} rows, past the limit of {MAX_REFERENCE_ROWS}. Check a summary of them",
        check.name,
        value.rows()
    );
    engine.store.head(&value, value.schema()?, usize::MAX)
}

/// Stores the tables that are up to date as their checks' references. Gives the references that changed.
pub fn store_references(engine: &Engine<'_>, checks: &[&Check]) -> Result<Vec<PathBuf>> {
    let gate = Gate::for_references(engine);
    let mut stored = Vec::new();
    for check in checks.iter().filter(|check| engine.is_ready(&check.wire)) {
        let Some(file) = &check.spec.reference else { continue };
        let reference = engine.pipeline.folder().join(file);
        // A reference without its origin would be blamed on the wrong changes.
        gate.admit(&origin::path(&reference))?;
        let has_changed = gate.replace(&reference, to_csv(&frame(engine, check)?)?.as_bytes())?;
        gate.replace(&origin::path(&reference), origin::text(engine, check)?.as_bytes())?;
        if has_changed {
            stored.push(reference);
        }
    }
    Ok(stored)
}

/// The check's stage must be done.
pub fn judge(engine: &Engine<'_>, check: &Check) -> Result<Judgement> {
    let mut judgement = judge_shared_columns(engine, check)?;
    if judgement.new_columns.is_empty() {
        return Ok(judgement);
    }
    let mut unexplained = std::mem::take(&mut judgement.new_columns);
    judgement.new_columns = origin::added_by_release(engine, check, &unexplained);
    unexplained.retain(|column| !judgement.new_columns.contains(column));
    judgement.moved += unexplained.len();
    judgement.differences.splice(..0, unexplained.iter().map(|column| Difference::only_in_new("", column)));
    Ok(judgement)
}

/// Leaves every column that the reference lacks in `new_columns`.
fn judge_shared_columns(engine: &Engine<'_>, check: &Check) -> Result<Judgement> {
    let path = check.spec.file().map(|file| engine.pipeline.folder().join(file));
    let stored = path.as_ref().filter(|path| path.exists()).map(|path| engine.store.hash_file(path)).transpose()?;
    let value = table(engine, check)?.context("its stage is not done")?;
    let content = match path {
        Some(_) => engine.wire_digest(&check.wire),
        None => {
            let asserted = columns_read(&value, &check.spec.assert)?;
            engine.columns_digest(&check.wire, &Vec::from_iter(asserted.names()))
        }
    };
    let key = engine.store.key(Role::Check, &(content, &check.spec, stored));
    engine.store.memoised(key, || {
        let mut judgement = Judgement::default();
        for condition in &check.spec.assert {
            assert(engine, &value, condition, &mut judgement)?;
        }
        let (Some(file), Some(path)) = (check.spec.file(), &path) else { return Ok(judgement) };
        let advice = if check.spec.reference.is_some() { ". Store it with `cutflow check --update`" } else { "" };
        let theirs = stored
            .with_context(|| format!("it does not exist{advice}"))
            .and_then(|_| read_stored(path, &check.spec, value.schema()?));
        let ours = frame(engine, check)?;
        match theirs.and_then(|theirs| differences(&check.spec, &theirs, &ours)) {
            Ok(mut found) => {
                // Without its key, no row was compared.
                let is_added = |cell: &mut Difference| cell.is_new_column() && !check.spec.key.contains(&cell.column);
                judgement.new_columns = found.extract_if(.., is_added).map(|cell| cell.column).collect();
                judgement.moved = found.len();
                found.truncate(MAX_KEPT_DIFFERENCES);
                judgement.differences = found;
            }
            Err(error) => judgement.faults.push(format!("{file}: {error:#}")),
        }
        Ok(judgement)
    })
}

/// The columns that conditions name, and those that they read through a record, as `Jet.pt` reads `Jet_pt`.
fn columns_read(table: &Value, conditions: &[Expr]) -> Result<Schema> {
    let schema = table.schema()?;
    let mut plan = Plan::new(vec![Input::new("table", &table.shape)], &[]);
    for condition in conditions {
        plan.condition("table", condition, "assert");
        for name in condition.columns().into_iter().filter(|name| schema.has(name)) {
            plan.read("table", name, "assert");
        }
    }
    Ok(plan.work.needs[0].schema(Some(schema)))
}

/// Notes how the condition fails, if it does.
fn assert(engine: &Engine<'_>, table: &Value, condition: &Expr, judgement: &mut Judgement) -> Result<()> {
    let schema = columns_read(table, std::slice::from_ref(condition))?;
    let mut rows = 0;
    let mut failed = 0;
    let mut first_failure = None;
    let columns = schema.names().map(str::to_owned).collect();
    let mut unmet = Unmet { condition: condition.to_string(), columns, rows: Vec::new() };
    for part in &table.parts {
        let frame = engine.store.frame(part, &schema)?;
        for (row, truth) in frame.test(condition)?.into_iter().enumerate() {
            if truth != Truth::True {
                failed += 1;
                first_failure.get_or_insert_with(|| format!("row {}{}", rows + row + 1, cells(&frame, row)));
                if unmet.rows.len() < MAX_KEPT_ROWS {
                    unmet.rows.push((rows + row + 1, frame.columns().map(|(_, column)| column.get(row)).collect()));
                }
            }
        }
        rows += frame.rows();
    }
    if let Some(first) = first_failure {
        judgement.faults.push(format!("`{condition}` fails in {failed} of {rows} rows, first in {first}"));
        judgement.unmet.push(unmet);
    } else if rows == 0 {
        judgement.faults.push(format!("`{condition}` cannot be tested, since the table is empty"));
    }
    Ok(())
}

/// `, name = value` for each column.
fn cells(frame: &Frame, row: usize) -> String {
    let mut text = String::new();
    for (field, column) in frame.columns() {
        text += &match column.get(row) {
            Scalar::Null => format!(", {} = null", field.name),
            cell => format!(", {} = {cell}", field.name),
        };
    }
    text
}

/// A column is read as text where ours is, so that a label such as `007` stays as it is.
fn read_stored(path: &Path, spec: &CheckSpec, ours: &Schema) -> Result<Frame> {
    let options = TextOptions {
        // A reference was written by cutflow, and a published table was typed by someone.
        separator: spec.reference.is_some().then_some(b','),
        types: ours.fields.iter().filter(|field| field.ty == Type::Text).cloned().collect(),
        ..TextOptions::default()
    };
    read_text_frame(path, &options)
}

fn differences(spec: &CheckSpec, theirs: &Frame, ours: &Frame) -> Result<Vec<Difference>> {
    let is_published = spec.published.is_some();
    ensure!(theirs.rows() > 0 || !is_published, "it has no rows");
    let has_errors = |column: &str| [ours, theirs].iter().any(|frame| frame.has(column));
    let general = spec.tolerance.all.error.iter().cloned();
    let particular = spec
        .tolerance
        .columns
        .iter()
        .filter(|(_, tolerance)| tolerance.sigma.is_some())
        .map(|(column, tolerance)| tolerance.error_column(column));
    for column in general.chain(particular) {
        ensure!(has_errors(&column), "`sigma` needs the errors in a column `{column}`, which neither table has");
    }
    // The stored table's errors, where it has them: a result must not widen its own tolerance.
    let error = |column: &str, rows: [usize; 2]| {
        [theirs, ours].iter().zip(rows).find_map(|(frame, row)| frame.column(column).ok()?.get(row).as_float())
    };
    let judge = |Cells { column, old, new, old_row, new_row }: Cells<'_>| match (old.as_float(), new.as_float()) {
        _ if is_published && *old == Scalar::Null => (true, None),
        (_, Some(new)) if new.is_nan() => (false, None),
        (Some(old_value), Some(new_value)) if !same(old, new) => {
            let tolerance = spec.tolerance.of(column);
            let in_errors = tolerance
                .sigma
                .and_then(|sigma| Some(sigma * error(&tolerance.error_column(column), [old_row, new_row])?));
            let allowed = [tolerance.abs, tolerance.rel.map(|rel| rel * old_value.abs()), in_errors]
                .into_iter()
                .flatten()
                .filter(|size| size.is_finite())
                .reduce(f64::max);
            let distance = if let (Scalar::Int(old), Scalar::Int(new)) = (old, new) {
                old.abs_diff(*new) as f64
            } else {
                (new_value - old_value).abs()
            };
            (allowed.is_some_and(|allowed| distance <= allowed), allowed)
        }
        _ => (same(old, new), None),
    };
    Comparison { old: theirs, new: ours, key: &spec.key, allows_extra: is_published }.differences(judge)
}
