//! Puts the tasks' records together into a stage's outputs, attaching the columns that they pass on.

use anyhow::{Context, Result, ensure};
use cutflow_api::{Output, Plan, Shape, Unit};
use cutflow_cache::Links;
use cutflow_table::{Field, PART_ROWS, Scalar, Schema, Type};
use rayon::prelude::*;

use super::job::Job;
use super::sink::{Made, Passed};
use super::task::Finished;
use crate::engine::data::value::{Cell, EncodedValue, Inherited, Part, Value};
use crate::engine::{Engine, StageRecord};

impl Engine<'_> {
    /// Merges, records the stage and marks it done. Says whether anything was computed.
    pub(in crate::engine) fn finish(&self, job: &Job<'_>, mut tasks: Vec<Finished>, seconds: f64) -> Result<bool> {
        tasks.extend(job.merge(&self.store, &tasks)?);
        let mut links = Links { objects: Vec::new(), records: job.memos.clone() };
        let mut outputs = Vec::new();
        for output in &job.planned.plan.outputs {
            let mut value = self.assemble(job, output, &tasks)?;
            let flattened = value.parts.par_iter_mut().filter_map(|part| self.store.flatten(part).transpose());
            links.records.extend(flattened.collect::<Result<Vec<_>>>()?);
            value.objects(&mut links.objects);
            outputs.push((output.name.clone(), EncodedValue::of(value)));
        }
        let mut warnings = indexmap::IndexSet::new();
        for (index, task) in tasks.iter().enumerate() {
            links.records.extend(&task.records);
            // By position, since no path enters the key under which the warning is kept.
            let place = file_of(job, index)
                .filter(|_| job.configured.files.len() > 1)
                .map_or_else(String::new, |file| format!("file {}: ", file + 1));
            warnings.extend(task.record.warnings.iter().map(|warning| format!("{place}{warning}")));
        }
        for list in [&mut links.objects, &mut links.records] {
            list.sort_unstable();
            list.dedup();
        }
        let ran = tasks.iter().any(|task| task.ran);
        let seconds =
            if ran { seconds } else { self.previous(job.configured.id).map_or(seconds, |previous| previous.seconds) };
        let record = StageRecord {
            manifest: job.configured.manifest.clone(),
            outputs,
            warnings: warnings.into_iter().collect(),
            seconds,
        };
        let key = job.configured.key.context("internal error: a stage ran before its inputs")?;
        self.store.remember(key, &links, &record)?;
        let _ = self.done[job.configured.id].set((key, record));
        Ok(ran)
    }

    fn assemble(&self, job: &Job<'_>, output: &Output, tasks: &[Finished]) -> Result<Value> {
        let planned = output.shape.clone().filter(|_| output.exact);
        let mut value = Value::empty(planned.unwrap_or(Shape::Table(Schema::default())));
        let name = |task| {
            file_of(job, task)
                .map_or(format!("part {}", task + 1), |file| self.pipeline.relative(&job.configured.files[file].path))
        };
        let mut first = None;
        for (task, finished) in tasks.iter().enumerate() {
            let start = value.parts.len();
            for (_, made) in finished.record.made.iter().filter(|(made_for, _)| *made_for == output.name) {
                match (made, &mut value.shape) {
                    (Made::Blob(stored), _) => value.blobs = vec![(String::new(), stored.clone())],
                    (Made::Part { schema, .. } | Made::File { schema, .. }, Shape::Table(whole)) => {
                        let rows = !matches!(made, Made::Part { rows: 0, .. } | Made::File { rows: 0, .. });
                        match first {
                            _ if output.exact => {}
                            // A text file with no rows has no types to speak of.
                            None | Some((_, false)) => (*whole, first) = (schema.clone(), Some((task, rows))),
                            Some((first, true)) if rows && whole != schema => {
                                *whole = whole.stack(&name(first), schema, &name(task))?
                            }
                            Some(_) => {}
                        }
                        add_parts(job, task, made, whole, output, &mut value.parts)?;
                    }
                    _ => anyhow::bail!("internal error: output `{}` is not a table", output.name),
                }
            }
            if let Some(file) = file_of(job, task) {
                number_rows(&mut value.parts[start..], file, &job.planned.plan);
            }
        }
        match &mut value.shape {
            Shape::Table(schema) => {
                for column in job.planned.plan.added_columns() {
                    ensure!(
                        !schema.has(column),
                        "`index` would replace the column `{column}`. Leave it out with `columns`"
                    );
                    schema.set(Field::new(column, Type::I64));
                }
            }
            _ => ensure!(!value.blobs.is_empty(), "internal error: output `{}` was planned and not made", output.name),
        }
        Ok(value)
    }
}

/// The merge comes after the last task, and has no unit.
fn file_of(job: &Job<'_>, task: usize) -> Option<usize> {
    if let Some(Unit::File(file)) = job.tasks.get(task)?.unit { Some(file) } else { None }
}

fn number_rows(parts: &mut [Part], file: usize, plan: &Plan<'_>) {
    let mut entry = 0;
    for part in parts {
        part.origin = file as u32;
        if plan.adds_file {
            part.set("file", Cell::Constant(Scalar::Int(file as i128)));
        }
        if plan.adds_entry {
            part.set("entry", Cell::CountingFrom(entry));
        }
        entry += u64::from(part.rows);
    }
}

fn add_parts(
    job: &Job<'_>,
    task: usize,
    made: &Made,
    whole: &Schema,
    output: &Output,
    parts: &mut Vec<Part>,
) -> Result<()> {
    match made {
        Made::File { view, rows, .. } => {
            let file = job.configured.files[file_of(job, task).context("internal error: the task has no file")?].hash;
            let part = |first_row: u64| Part {
                rows: (rows - first_row).min(PART_ROWS as u64) as u32,
                rest: Some(Inherited::File { file, view: view.clone(), first_row }),
                ..Part::default()
            };
            parts.extend((0..*rows).step_by(PART_ROWS).map(part));
        }
        Made::Part { rows: 0, .. } | Made::Blob(_) => {}
        Made::Part { rows, schema, columns, passed } => {
            let from = if task < job.tasks.len() { job.leading_parts(task) } else { Vec::new() };
            if output.exact {
                let inherited = (!matches!(passed, Passed::Nothing))
                    .then(|| job.planned.inputs[job.planned.plan.leader].schema())
                    .transpose()?;
                check_against_plan(schema, inherited, whole)
                    .with_context(|| format!("internal error: output `{}` is not as planned", output.name))?;
            }
            let is_passed = |column: &str| whole.has(column) && !schema.has(column);
            let (length, origin) = (*rows, from.first().map_or(0, |part| part.origin));
            let take = |sources: Vec<&Part>, rows| {
                let mixes = from.iter().any(|part| part.origin != origin);
                let from = sources.iter().map(|part| part.keeping(&is_passed)).collect();
                Part { rows: length, origin, own: Vec::new(), rest: Some(Inherited::Take { from, rows, mixes }) }
            };
            let mut part = match (passed, from.as_slice()) {
                (Passed::Nothing, _) => Part { rows: length, origin, ..Part::default() },
                (Passed::All, [only]) => only.keeping(&is_passed),
                (Passed::All, _) => take(from.clone(), None),
                (Passed::Rows { parts, rows }, _) => {
                    take(parts.iter().map(|&part| from[part as usize]).collect(), Some(rows.clone()))
                }
            };
            part.own.extend(
                schema.names().zip(columns).map(|(name, stored)| (name.to_owned(), Cell::Stored(stored.clone()))),
            );
            parts.push(part);
        }
    }
    Ok(())
}

fn check_against_plan(made: &Schema, inherited: Option<&Schema>, planned: &Schema) -> Result<()> {
    if inherited == Some(planned) && made.fields.is_empty() {
        return Ok(());
    }
    for field in &made.fields {
        ensure!(planned.has(&field.name), "column `{}` was not declared", field.name);
    }
    let mut passed = inherited.into_iter().flat_map(|schema| &schema.fields);
    for field in &planned.fields {
        // Passed columns mostly keep their order, which spares a search for each of a wide table's.
        let found = made
            .get(&field.name)
            .or_else(|| passed.find(|passed| passed.name == field.name))
            .or_else(|| inherited?.get(&field.name));
        let ty = &found.with_context(|| format!("column `{}` was not made", field.name))?.ty;
        ensure!(*ty == field.ty, "column `{}` is {ty}, not {}", field.name, field.ty);
    }
    Ok(())
}
