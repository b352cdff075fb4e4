//! Puts the tasks' results together into a stage's record.
//!
//! A task says "these rows of my frame". Here that becomes "these rows of this share of input 0", and each made part is
//! given the source of the rows that it was made from, so that an event keeps its identity from stage to stage.

use anyhow::{Context, Result, bail, ensure};
use cutflow_api::{Numbering, Output, Shape, Split, Unit};
use cutflow_cache::Links;
use cutflow_table::{Field, PART_ROWS, Scalar, Schema, Type};
use foldhash::HashMap;
use indexmap::IndexSet;

use super::book::Obtained;
use super::job::Job;
use super::sink::{Made, MadePart};
use super::stacking::{OpenSchema, lacked};
use super::unique::drop_repeated_events;
use crate::engine::data::part::{ANY_SOURCE, Cell, Entrance, NumberedFile, Part, Stored, salted};
use crate::engine::data::record::{Lineage, OutputRecord, PartRecord, Share, Sharer};
use crate::engine::data::value::digest;
use crate::engine::outputs::{DoneStage, EncodedOutput};
use crate::engine::{Engine, StageRecord};

impl Engine<'_> {
    /// Merges, records the stage and marks it done. Says whether anything was computed.
    pub(super) fn finish(&self, job: &Job<'_>, mut tasks: Vec<Obtained>, seconds: f64) -> Result<bool> {
        let id = job.configured.id;
        let name = |task| name_of(self, job, task);
        tasks.extend(job.merge(&self.store, &tasks).map_err(|error| cutflow_api::FileFault::explain(error, name))?);
        let _span = self.store.trace.span("record", || job.context.name.clone());
        let mut links = Links { objects: Vec::new(), records: job.memos.clone() };
        let digests = job.configured.manifest.inputs.iter().map(|(_, digest)| *digest);
        let inputs = Vec::from_iter(digests.zip(job.configured.wires.iter().map(|wire| self.is_in_files(wire))));
        let mut outputs = Vec::new();
        let mut warnings = IndexSet::new();
        for output in &job.planned.work.outputs {
            let mut record = Assembly::new(self, job, output).run(&tasks)?;
            if job.planned.work.drops_repeated_events {
                warnings.extend(drop_repeated_events(&self.store, &mut record, &job.configured.files)?);
            }
            links.objects.extend(record.objects());
            outputs.push(EncodedOutput::new(&output.name, record, &inputs));
        }
        let mut tallies = cutflow_api::called::Tallies::default();
        for (index, task) in tasks.iter().enumerate() {
            // By position, since no path enters the key under which the warning is kept.
            let file = if job.configured.files.len() > 1 { file_of(job, index) } else { None };
            let place = file.map_or_else(String::new, |file| format!("file {}: ", file + 1));
            warnings.extend(task.finished.record.warnings.iter().map(|warning| format!("{place}{warning}")));
            tallies.add(&task.finished.record.tallies);
            if job.context.has_few_tasks
                && let Some(by_values) = task.finished.key_by_values
            {
                links.records.extend([task.finished.key, by_values]);
            }
        }
        warnings.extend(tallies.warnings());
        let pack = job.book.close(&self.store, &tasks, &mut links)?;
        for list in [&mut links.objects, &mut links.records] {
            list.sort_unstable();
            list.dedup();
        }
        let ran = tasks.iter().any(|task| task.ran);
        let seconds = if ran { seconds } else { self.previous(id).map_or(seconds, |previous| previous.seconds) };
        let manifest = job.configured.manifest.clone();
        let mut record =
            StageRecord { manifest, outputs, warnings: warnings.into_iter().collect(), seconds, tasks: pack };
        let key = job.configured.key.context("internal error: a stage ran before its inputs")?;
        self.store.remember(key, &links, &record)?;
        record.tasks = Default::default();
        self.slots[id].done.get_or_init(|| DoneStage { key, record, files: job.configured.files.clone() });
        Ok(ran)
    }
}

/// The merge comes after the last task, and has no unit.
fn file_of(job: &Job<'_>, task: usize) -> Option<usize> {
    if let Some(Unit::File(file)) = job.tasks.get(task)?.unit { Some(file) } else { None }
}

/// What to call a task's table in an error.
fn name_of(engine: &Engine<'_>, job: &Job<'_>, task: usize) -> String {
    match file_of(job, task) {
        Some(file) => engine.pipeline.relative(&job.configured.files[file].path),
        None => format!("part {}", task + 1),
    }
}

/// Where a part's other columns are. `share` has the rows that it passes on or was made from, and stands at `position`.
pub fn made_lineage(made: &MadePart, share: Option<&Part>, position: usize) -> Lineage {
    if let Some(passed) = &made.passed {
        return Lineage::Passed { share: position, selection: passed.selection.clone(), items: passed.items.clone() };
    }
    let Some(share) = share else { return Lineage::Made { source: None, files: Vec::new() } };
    let source = share.source();
    let mut files = Vec::new();
    if made.schema.has(cutflow_api::events::FILE) {
        for file in share.entrances.iter().filter_map(|entrance| entrance.file) {
            files.push(NumberedFile { is_source: file.is_source && source.is_some(), ..file });
        }
    }
    Lineage::Made { source, files }
}

/// One output on its way to its record.
struct Assembly<'a> {
    engine: &'a Engine<'a>,
    job: &'a Job<'a>,
    output: &'a Output,
    shares: Vec<Share>,
    /// Where each share stands in `shares`, by its task and input. The whole of an input has no task.
    positions: HashMap<(Option<usize>, usize), usize>,
    parts: Vec<PartRecord>,
    open_schema: OpenSchema,
    blob: Option<Stored>,
    /// What a task says of the blob of an open output.
    blob_shape: Option<Shape>,
    originals: Vec<(String, Stored)>,
    /// The inputs whose rows a program has made these from.
    made_from: IndexSet<usize>,
    /// How often each file's content has been met, since two equal files in one list are two sources.
    copies: HashMap<cutflow_cache::Hash, u64>,
}

impl<'a> Assembly<'a> {
    fn new(engine: &'a Engine<'a>, job: &'a Job<'a>, output: &'a Output) -> Self {
        Self {
            engine,
            job,
            output,
            shares: Vec::new(),
            positions: HashMap::default(),
            parts: Vec::new(),
            open_schema: OpenSchema::default(),
            blob: None,
            blob_shape: None,
            originals: Vec::new(),
            made_from: IndexSet::new(),
            copies: HashMap::default(),
        }
    }

    fn run(mut self, tasks: &[Obtained]) -> Result<OutputRecord> {
        let Self { engine, job, .. } = self;
        let mut checked = None;
        let fills = tasks.iter().flat_map(|task| &task.finished.record.fills);
        let fills = Vec::from_iter(fills.filter(|fill| fill.output == self.output.name));
        for (task, result) in tasks.iter().enumerate() {
            let record = &result.finished.record;
            if let Some((_, shape)) = record.shapes.iter().find(|(output, _)| *output == self.output.name) {
                self.blob_shape = Some(shape.clone());
            }
            let all = Vec::from_iter(
                record.made.iter().filter(|(output, _)| *output == self.output.name).map(|(_, made)| made),
            );
            let also_passes = all.iter().any(|made| matches!(made, Made::Part(MadePart { passed: Some(_), .. })));
            let entrance = file_of(job, task).map(|file| self.entrance(file, record.mark));
            let first = self.parts.len();
            for made in all {
                let fills = lacked(&fills, made);
                let constants =
                    || fills.iter().map(|fill| (fill.column.name.clone(), Cell::Constant(fill.value.clone())));
                if !self.output.exact {
                    self.open_schema.add(made, &fills, &|task| name_of(engine, job, task), task)?;
                }
                match made {
                    Made::Blob(stored) => self.blob = Some(stored.clone()),
                    Made::Original { extension, bytes } => self.originals.push((extension.clone(), bytes.clone())),
                    Made::File { view, rows, .. } => {
                        let (file, mut entrance) =
                            file_of(job, task).zip(entrance).context("internal error: the task has no file")?;
                        // Each of a file's trees may count its events from 0, as each file may.
                        if view.earlier_entries > 0 && !job.planned.work.event.merges() {
                            entrance.source = salted(entrance.source, view.earlier_entries as u64);
                        }
                        for first_row in (0..*rows).step_by(PART_ROWS) {
                            let lineage = Lineage::File { file, view: view.clone(), first_row, entrance };
                            self.parts.push(PartRecord {
                                rows: PART_ROWS.min(rows - first_row),
                                cells: constants().collect(),
                                lineage,
                                kept: None,
                            });
                        }
                    }
                    Made::Part(part) if part.rows == 0 => {}
                    Made::Part(part) => {
                        let layout = Some((&part.schema, part.passed.as_ref().map(|passed| passed.input)));
                        if checked != layout {
                            self.check_against_plan(part)?;
                            checked = layout;
                        }
                        let lineage = self.lineage(task, part, entrance, also_passes);
                        let mut cells = part.named_cells();
                        cells.extend(constants());
                        self.parts.push(PartRecord { rows: part.rows, cells, lineage, kept: None });
                    }
                }
            }
            self.number(task, first);
        }
        let hidden: IndexSet<&String> = tasks.iter().flat_map(|task| &task.finished.record.hidden).collect();
        self.into_record(&Vec::from_iter(hidden.into_iter().cloned()))
    }

    fn entrance(&mut self, file: usize, mark: u64) -> Entrance {
        let files = &self.job.configured.files;
        let work = &self.job.planned.work;
        // Under `event: {merge: true}`, all the files are one source.
        let hash = files[if work.event.merges() { 0 } else { file }].hash;
        let copies = self.copies.entry(hash).or_default();
        *copies += u64::from(!work.event.merges());
        let is_numbered = work.numberings.iter().any(|(_, numbering)| *numbering == Numbering::Units);
        let numbered = NumberedFile { position: file as u64, mark, is_source: !work.event.merges() };
        Entrance { source: digest(&(hash, *copies)).word(), file: is_numbered.then_some(numbered) }
    }

    fn lineage(&mut self, task: usize, part: &MadePart, entrance: Option<Entrance>, also_passes: bool) -> Lineage {
        let job = self.job;
        if let Some(Entrance { source, file }) = entrance {
            return Lineage::Made { source: Some(source), files: Vec::from_iter(file) };
        }
        if let Some(passed) = &part.passed {
            let own = job.shares.get(task).and_then(|shares| shares.iter().find(|share| share.input == passed.input));
            let next = self.shares.len();
            let position = *self.positions.entry((own.map(|_| task), passed.input)).or_insert(next);
            if position == next {
                self.shares.push(own.cloned().unwrap_or_else(|| Share::whole(passed.input)));
            }
            return made_lineage(part, None, position);
        }
        // A summary has no rows of its input, and stays the same when a file is saved again.
        let is_summary = matches!(job.planned.work.split, Split::Whole) || task == job.tasks.len();
        let related = self.related_inputs(&part.schema);
        if is_summary && related.is_empty() {
            return made_lineage(part, None, 0);
        }
        let mut made_from = Vec::from_iter(job.tasks.get(task).and_then(|task| task.parts.first()).cloned());
        if is_summary {
            made_from =
                related.iter().map(|&input| (input, Sharer::of(&job.planned.inputs[input]).whole().clone())).collect();
        }
        if !self.output.exact {
            let is_doubtful = |(input, part): &&(usize, Part)| {
                part.source().is_none() || !job.planned.inputs[*input].witnesses.is_empty()
            };
            self.made_from.extend(made_from.iter().filter(is_doubtful).map(|(input, _)| *input));
        }
        let share = Part::concat(made_from.into_iter().map(|(_, part)| part).collect());
        match made_lineage(part, Some(&share), 0) {
            // Rows that a stage sets beside those that it passes on, as an outer join does, complete their events.
            Lineage::Made { source: None, files } if also_passes => Lineage::Made { source: Some(ANY_SOURCE), files },
            other => other,
        }
    }

    /// The inputs that have a column of the made rows which could identify events.
    fn related_inputs(&self, made: &Schema) -> Vec<usize> {
        let shares_a_column =
            |reads: &Schema| reads.fields.iter().any(|field| !field.ty.is_list() && made.has(&field.name));
        let inputs = &self.job.context.inputs;
        (0..inputs.len()).filter(|&input| shares_a_column(&inputs[input].reads)).collect()
    }

    /// Adds the columns that number one task's rows, whose parts start at `first`.
    fn number(&mut self, task: usize, first: usize) {
        let mut rows_before = 0;
        for part in &mut self.parts[first..] {
            for &(name, numbering) in &self.job.planned.work.numberings {
                let cell = match numbering {
                    Numbering::Units => Cell::Constant(Scalar::Int(task as i128)),
                    Numbering::Rows => Cell::CountingFrom(rows_before),
                };
                part.cells.push((name.to_owned(), cell));
            }
            rows_before += part.rows as u64;
        }
    }

    /// The output's shape, unless its tasks decide it.
    fn exact_shape(&self) -> Option<&'a Shape> {
        if self.output.exact { self.output.shape.as_ref() } else { None }
    }

    fn check_against_plan(&self, part: &MadePart) -> Result<()> {
        let Some(shape) = self.exact_shape() else { return Ok(()) };
        let check = || {
            let Shape::Table(planned) = shape else { bail!("it is not a table") };
            let inherited =
                part.passed.as_ref().map(|passed| self.job.planned.inputs[passed.input].schema()).transpose()?;
            let defined = self.job.planned.definer.as_ref().map(|definer| &definer.defined);
            let is_defined = |name: &str| {
                defined.is_some_and(|own| own.for_output.contains(name) || own.exploded.iter().any(|list| list == name))
            };
            check_columns(&part.schema, inherited, planned, is_defined)
        };
        check().with_context(|| format!("internal error: output `{}` is not as planned", self.output.name))
    }

    fn shape(&mut self) -> Result<Shape> {
        if let Some(shape) = self.exact_shape() {
            let is_made = matches!(shape, Shape::Table(_)) || self.blob.is_some();
            ensure!(is_made, "internal error: output `{}` was planned and not made", self.output.name);
            return Ok(shape.clone());
        }
        if let Some(shape) = self.blob_shape.take() {
            return Ok(shape);
        }
        let Some(mut schema) = std::mem::take(&mut self.open_schema).finish() else {
            let [(extension, bytes)] = self.originals.as_slice() else {
                ensure!(
                    self.originals.is_empty(),
                    "output `{}` is no table, so the files of its parts cannot be stacked",
                    self.output.name
                );
                return Ok(Shape::Table(Schema::default()));
            };
            self.blob = Some(bytes.clone());
            return Ok(Shape::File(extension.clone()));
        };
        for &(column, _) in &self.job.planned.work.numberings {
            ensure!(!schema.has(column), "`index` would replace the column `{column}`. Leave it out with `columns`");
            schema.set(Field::new(column, Type::I64));
        }
        Ok(Shape::Table(schema))
    }

    fn into_record(mut self, hidden: &[String]) -> Result<OutputRecord> {
        let shape = self.shape()?;
        let is_table = matches!(shape, Shape::Table(_));
        let outline = self.job.planned.outline(&self.job.configured, self.output, shape, hidden);
        let witnesses = Vec::from_iter(self.made_from);
        let mut depends_on: IndexSet<usize> = self.shares.iter().map(|share| share.input).collect();
        depends_on.extend(outline.extends.map(|extension| extension.input));
        depends_on.extend(&witnesses);
        let original = if is_table && self.originals.len() == 1 { self.originals.pop() } else { None };
        let depends_on = Vec::from_iter(depends_on);
        let definer = if self.output.passes { self.job.planned.definer.as_ref() } else { None };
        Ok(OutputRecord {
            outline,
            definer: definer.and_then(|definer| definer.for_output()).map(std::sync::Arc::new),
            shares: self.shares,
            parts: self.parts,
            blob: self.blob,
            original,
            witnesses,
            depends_on,
        })
    }
}

fn check_columns(
    made: &Schema,
    inherited: Option<&Schema>,
    planned: &Schema,
    is_defined: impl Fn(&str) -> bool,
) -> Result<()> {
    for field in &made.fields {
        ensure!(planned.has(&field.name), "column `{}` was not declared", field.name);
    }
    let mut passed = inherited.into_iter().flat_map(|schema| &schema.fields);
    for field in planned.fields.iter().filter(|field| !is_defined(&field.name)) {
        if let Some(own) = made.get(&field.name) {
            ensure!(own.ty == field.ty, "column `{}` is {}, not {}", field.name, own.ty, field.ty);
            continue;
        }
        // Passed columns mostly keep their order, which spares a search for each of a wide table's.
        let found = passed.find(|passed| passed.name == field.name).or_else(|| inherited?.get(&field.name));
        let ty = &found.with_context(|| format!("column `{}` was not made", field.name))?.ty;
        // A passed column is widened when it is read.
        ensure!(ty.widen(&field.ty).as_ref() == Some(&field.ty), "column `{}` is {ty}, not {}", field.name, field.ty);
    }
    Ok(())
}
