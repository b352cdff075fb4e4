//! Holds tables against stored numbers and assertions.

pub mod origin;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cutflow_api::Verdict;
use cutflow_expr::{Expr, Truth};
use cutflow_table::read::{TextOptions, read_text_frame};
use cutflow_table::{Frame, Scalar, Schema, Type};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::data::value::Value;
use crate::graph::Check;
use crate::pipeline::{CheckSpec, Mistakes};
use crate::results::compare::{Cells, Comparison, Difference, same};

/// A reference is a table for people to review.
const MAX_REFERENCE_ROWS: u64 = 1_000_000;
const MAX_KEPT_DIFFERENCES: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct Judgement {
    /// What failed, other than cells.
    pub faults: Vec<String>,
    /// The first of `moved`.
    pub differences: Vec<Difference>,
    pub moved: usize,
}

impl Judgement {
    pub fn passed(&self) -> bool {
        self.faults.is_empty() && self.moved == 0
    }

    pub fn verdict(&self, Check { name, spec, .. }: &Check) -> Verdict {
        let mut lines = self.faults.clone();
        lines.extend(
            spec.file()
                .filter(|_| self.moved > 0)
                .map(|file| format!("{} from {file}", crate::wording::count(self.moved, "difference"))),
        );
        if self.passed() {
            lines.extend(spec.file().map(|file| format!("agrees with {file}")));
            lines.extend(spec.assert.iter().map(Expr::to_string));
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
        .map(|mistake| mistake.under(&check.at))
        .collect();
    if found.is_empty() { Ok(value) } else { Err(Mistakes(found).into()) }
}

/// The whole of a checked table, whose stage must be done.
pub fn frame(engine: &Engine<'_>, check: &Check) -> Result<Frame> {
    let value = table(engine, check)?.context("its stage is not done")?;
    ensure!(
        value.rows() <= MAX_REFERENCE_ROWS,
        "check `{}` compares {} rows, past the limit of {MAX_REFERENCE_ROWS}. Check a summary of them",
        check.name,
        value.rows()
    );
    engine.store.head(&value, value.schema()?, usize::MAX)
}

/// The check's stage must be done.
pub fn judge(engine: &Engine<'_>, check: &Check) -> Result<Judgement> {
    let path = check.spec.file().map(|file| engine.pipeline.folder().join(file));
    let stored = path.as_ref().filter(|path| path.exists()).map(|path| engine.store.hash_file(path)).transpose()?;
    engine.store.memoised(engine.store.key("check", &(engine.wire_digest(&check.wire), &check.spec, stored)), || {
        let value = table(engine, check)?.context("its stage is not done")?;
        let mut judgement = Judgement::default();
        for condition in &check.spec.assert {
            judgement.faults.extend(assert(engine, &value, condition)?);
        }
        let (Some(file), Some(path)) = (check.spec.file(), &path) else { return Ok(judgement) };
        let advice = if check.spec.reference.is_some() { ". Store it with `cutflow check --update`" } else { "" };
        let theirs = stored
            .with_context(|| format!("it does not exist{advice}"))
            .and_then(|_| read_stored(path, value.schema()?));
        let ours = frame(engine, check)?;
        match theirs.and_then(|theirs| differences(&check.spec, &theirs, &ours)) {
            Ok(mut found) => {
                judgement.moved = found.len();
                found.truncate(MAX_KEPT_DIFFERENCES);
                judgement.differences = found;
            }
            Err(error) => judgement.faults.push(format!("{file}: {error:#}")),
        }
        Ok(judgement)
    })
}

/// Says how the condition fails, if it does.
fn assert(engine: &Engine<'_>, table: &Value, condition: &Expr) -> Result<Option<String>> {
    let used = condition.columns();
    let schema: Schema =
        table.schema()?.fields.iter().filter(|field| used.contains(&field.name.as_str())).cloned().collect();
    let (mut failed, mut before, mut first) = (0, 0, None);
    for part in &table.parts {
        let frame = engine.store.frame(part, &schema)?;
        for (row, _) in frame.test(condition)?.into_iter().enumerate().filter(|(_, truth)| *truth != Truth::True) {
            let cell = |column: &cutflow_table::Column| {
                Some(column.get(row))
                    .filter(|cell| *cell != Scalar::Null)
                    .map_or("null".to_owned(), |cell| cell.to_string())
            };
            first.get_or_insert_with(|| {
                frame.columns().fold(format!("row {}", before + row + 1), |text, (field, column)| {
                    format!("{text}, {} = {}", field.name, cell(column))
                })
            });
            failed += 1;
        }
        before += frame.rows();
    }
    Ok(match first {
        None if before == 0 => Some(format!("`{condition}` cannot be tested, since the table is empty")),
        None => None,
        Some(first) => Some(format!("`{condition}` fails in {failed} of {before} rows, first in {first}")),
    })
}

/// A column is read as text where ours is, so that a label such as `007` stays as it is.
fn read_stored(path: &Path, ours: &Schema) -> Result<Frame> {
    let mut typed = read_text_frame(path, &TextOptions::default())?;
    let texts = read_text_frame(path, &TextOptions { as_text: true, ..TextOptions::default() })?;
    for (field, column) in
        texts.columns().filter(|(field, _)| ours.get(&field.name).is_some_and(|ours| ours.ty == Type::Text))
    {
        typed.set(&field.name, column.clone());
    }
    Ok(typed)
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
    let judge = |Cells { column, old: (their_row, old), new: (our_row, new) }: Cells<'_>| match (
        old.as_float(),
        new.as_float(),
    ) {
        _ if is_published && *old == Scalar::Null => (true, None),
        (_, Some(new)) if new.is_nan() => (false, None),
        (Some(old_value), Some(new_value)) if !same(old, new) => {
            let tolerance = spec.tolerance.of(column);
            let in_errors = tolerance
                .sigma
                .and_then(|sigma| Some(sigma * error(&tolerance.error_column(column), [their_row, our_row])?));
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
