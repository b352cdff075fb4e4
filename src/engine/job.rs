//! A stage's work as tasks. A task's key covers only the values of the columns that it reads.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use cutflow_cache::Hash;
use cutflow_stages::{Data, Shape, Sink, Split, Task, Unit, Workplace};
use cutflow_table::{Frame, Schema};
use rayon::prelude::*;

use super::configure::{Configured, Planned};
use super::event_index::{Indexed, Reach, index};
use super::event_rows::Owned;
use super::load::Piece;
use super::sink::{Recorder, TaskRecord};
use super::store::{Store, key, lock};
use super::value::{Part, Value};

pub struct Job<'a> {
    pub configured: Configured<'a>,
    pub planned: Planned,
    pub tasks: Vec<Assignment>,
    /// The records that splitting leaned on.
    pub memos: Vec<Hash>,
    forced: bool,
    workplace: Workplace,
    /// For each input, the columns that are read.
    reads: Vec<Schema>,
    /// What all the tasks' keys share.
    base: Hash,
    /// The inputs that every task sees whole, once one has loaded them. No task waits for another to do so.
    shared: Vec<Mutex<Option<Data>>>,
}

#[derive(Default)]
pub struct Assignment {
    pub unit: Option<Unit>,
    /// The inputs that the task has only some parts of, with those parts. The leading input comes first.
    pub parts: Vec<(usize, Vec<usize>)>,
    /// The leading parts that own some of the events in the task's first.
    earlier: Vec<usize>,
}

pub struct Finished {
    pub record: TaskRecord,
    /// Its own record, and those that it leaned on.
    pub records: Vec<Hash>,
    pub ran: bool,
}

fn read_schema(value: &Value, names: &[String]) -> Schema {
    let fields = value.schema().into_iter().flat_map(|schema| &schema.fields);
    if names.len() == fields.clone().count() {
        fields.cloned().collect()
    } else {
        fields.filter(|field| names.contains(&field.name)).cloned().collect()
    }
}

fn pieces<'a>(
    store: &Store,
    parts: impl IntoParallelIterator<Item = &'a Part>,
    schema: &'a Schema,
) -> Result<Vec<Piece<'a>>> {
    parts.into_par_iter().map(|part| Piece::hashed(store, part, schema)).collect()
}

fn frames(store: &Store, pieces: &[Piece<'_>]) -> Result<Vec<Frame>> {
    pieces.par_iter().map(|piece| piece.frame(store)).collect()
}

impl<'a> Job<'a> {
    pub fn new(
        store: &Store,
        configured: Configured<'a>,
        planned: Planned,
        unit_settings: &[&str],
        forced: bool,
        workplace: Workplace,
    ) -> Result<Self> {
        let reads =
            planned.inputs.iter().zip(&planned.plan.reads).map(|(value, names)| read_schema(value, names)).collect();
        let shared = planned.inputs.iter().map(|_| Mutex::default()).collect();
        let mut job = Self {
            configured,
            planned,
            tasks: Vec::new(),
            memos: Vec::new(),
            forced,
            workplace,
            reads,
            base: Hash::of(&[]),
            shared,
        };
        job.tasks = job.split(store)?;

        let mut inputs = Vec::new();
        for (input, value) in job.planned.inputs.iter().enumerate() {
            let is_whole = job.tasks[0].parts.iter().all(|(split, _)| *split != input);
            let pieces = pieces(store, if is_whole { &value.parts[..] } else { &[] }, &job.reads[input])?;
            job.memos.extend(pieces.iter().filter_map(|piece| piece.memo));
            let blobs: Vec<(&str, Hash)> =
                value.blobs.iter().map(|(caption, stored)| (caption.as_str(), stored.hash())).collect();
            let content = key(
                "input",
                &(is_whole, value.shape.extension(), pieces.iter().map(Piece::identity).collect::<Vec<_>>(), blobs),
            );
            inputs.push((&job.configured.wires[input].name, &job.reads[input], content));
        }
        let manifest = &job.configured.manifest;
        let is_for_tasks =
            |(name, _): &&(String, _)| !unit_settings.contains(&name.split('.').next().unwrap_or_default());
        let settings: Vec<_> = manifest.settings.iter().filter(is_for_tasks).collect();
        job.base = key("job", &(&manifest.kind, settings, manifest.about, inputs, job.event_columns()));
        Ok(job)
    }

    fn event_columns(&self) -> Option<&[String]> {
        if let Split::Events { columns, .. } = &self.planned.plan.split { Some(columns) } else { None }
    }

    /// The id's columns in one input.
    fn id_schema(&self, input: usize) -> Schema {
        self.event_columns().into_iter().flatten().filter_map(|name| self.reads[input].get(name).cloned()).collect()
    }

    fn split(&mut self, store: &Store) -> Result<Vec<Assignment>> {
        let (plan, inputs) = (&self.planned.plan, &self.planned.inputs);
        let all_of = |input: usize| (input, (0..inputs[input].parts.len()).collect());
        let with_parts = |parts| Assignment { parts, ..Assignment::default() };
        let tables = || (0..inputs.len()).filter(|&input| matches!(inputs[input].shape, Shape::Table(_)));
        let leader_first =
            || tables().filter(|&input| input == plan.leader).chain(tables().filter(|&input| input != plan.leader));
        let has_parts = inputs.get(plan.leader).is_some_and(|leader| !leader.parts.is_empty());
        Ok(match &plan.split {
            Split::Units(units) => {
                units.iter().map(|unit| Assignment { unit: Some(unit.clone()), ..Assignment::default() }).collect()
            }
            Split::Rows if has_parts => {
                (0..inputs[plan.leader].parts.len()).map(|part| with_parts(vec![(plan.leader, vec![part])])).collect()
            }
            Split::Rows | Split::Whole => vec![with_parts(leader_first().map(all_of).collect())],
            Split::Events { inputs: names, whole, .. } => {
                let position = |name: &String| {
                    self.configured
                        .wires
                        .iter()
                        .position(|wire| wire.name == *name)
                        .with_context(|| format!("it has no input `{name}`"))
                };
                let split: Vec<usize> = names.iter().map(position).collect::<Result<_>>()?;
                let indexed: Vec<_> = split
                    .iter()
                    .zip(names)
                    .map(|(input, name)| Indexed { name, parts: &inputs[*input].parts, schema: self.id_schema(*input) })
                    .collect();
                let (reaches, memos) = index(store, &indexed)?;
                let assign = |reach: Reach| Assignment {
                    unit: None,
                    parts: split
                        .iter()
                        .zip(reach.parts)
                        .map(|(&input, parts)| (input, parts.into_iter().collect()))
                        .collect(),
                    earlier: reach.earlier.into_iter().collect(),
                };
                let tasks = match (has_parts, whole) {
                    (true, false) => reaches.into_iter().map(assign).collect(),
                    (true, true) => vec![with_parts(split.iter().copied().map(all_of).collect())],
                    (false, _) => vec![with_parts(split.iter().map(|&input| (input, Vec::new())).collect())],
                };
                self.memos = memos;
                tasks
            }
        })
    }

    /// The parts whose columns a task can pass on.
    pub fn leading_parts(&self, task: usize) -> Vec<&Part> {
        self.tasks[task].parts.first().map_or_else(Vec::new, |(input, parts)| self.parts(*input, parts))
    }

    fn parts(&self, input: usize, parts: &[usize]) -> Vec<&Part> {
        parts.iter().map(|&part| &self.planned.inputs[input].parts[part]).collect()
    }

    /// A task's share of the work, in rows, events or files.
    pub fn size(&self, task: usize) -> u64 {
        match (&self.tasks[task].unit, self.tasks.len()) {
            (Some(Unit::Events(events)), _) => events.end - events.start,
            (Some(Unit::File(_)), _) => 1,
            (None, tasks) => self
                .leading_parts(task)
                .iter()
                .take(if tasks > 1 { 1 } else { usize::MAX })
                .map(|part| u64::from(part.rows))
                .sum(),
        }
    }

    pub fn measure(&self) -> &'static str {
        match self.tasks[0].unit {
            Some(Unit::Events(_)) => "events",
            Some(Unit::File(_)) => "files",
            None => "rows",
        }
    }

    fn log(&self, task: usize) -> std::path::PathBuf {
        let part = if self.tasks.len() > 1 { format!(".{}", task + 1) } else { String::new() };
        self.workplace.log.with_added_extension(format!("{part}.log").trim_start_matches('.'))
    }

    pub fn run_task(&self, store: &Store, task: usize) -> Result<Finished> {
        let assignment = &self.tasks[task];
        let hash = |(input, parts): &(usize, Vec<usize>)| pieces(store, self.parts(*input, parts), &self.reads[*input]);
        let own: Vec<Vec<Piece<'_>>> = assignment.parts.par_iter().map(hash).collect::<Result<_>>()?;
        let id_schema = assignment.parts.first().map(|(leader, _)| self.id_schema(*leader)).unwrap_or_default();
        let earlier = pieces(store, self.parts(self.planned.plan.leader, &assignment.earlier), &id_schema)?;
        let (event_range, files) = match &assignment.unit {
            Some(Unit::Events(events)) => (events.clone(), &self.configured.files[..]),
            Some(Unit::File(file)) => (0..0, &self.configured.files[*file..=*file]),
            None => (0..0, &self.configured.files[..]),
        };
        let identities: Vec<Vec<_>> =
            own.iter().chain([&earlier]).map(|pieces| pieces.iter().map(Piece::identity).collect()).collect();
        // A lone task owns all the events that it is given, and any other only those of its first part.
        let owning = if self.tasks.len() == 1 { own.first().map_or(0, Vec::len) } else { 1 };
        let task_key = key(
            "task",
            &(self.base, &event_range, files.iter().map(|file| file.hash).collect::<Vec<_>>(), identities, owning),
        );

        let mut finished = self.cached_or(store, task_key, |out| {
            let own: Vec<Vec<Frame>> = own.par_iter().map(|pieces| frames(store, pieces)).collect::<Result<_>>()?;
            let events = self
                .event_columns()
                .map(|columns| Owned::new(columns, &own[0][..owning], &frames(store, &earlier)?))
                .transpose()?;
            let mut data: Vec<Option<Data>> = vec![None; self.reads.len()];
            for (position, ((input, _), frames)) in assignment.parts.iter().zip(own).enumerate() {
                let (table, positions) = match &events {
                    Some(events) => events.gather(&self.reads[*input], &frames)?,
                    None => {
                        (Data::Table { frame: Frame::concat(&self.reads[*input], &frames)?, events: Vec::new() }, None)
                    }
                };
                data[*input] = Some(table);
                if position == 0 {
                    out.positions = positions;
                }
            }
            let named = |(input, data): (usize, Option<Data>)| {
                Ok((self.configured.wires[input].name.clone(), data.map_or_else(|| self.whole(store, input), Ok)?))
            };
            let inputs = data.into_iter().enumerate().map(named).collect::<Result<_>>()?;
            let task = Task {
                inputs,
                event_range,
                extensions: self.planned.inputs.iter().map(|value| value.shape.extension().to_owned()).collect(),
                files: files.iter().map(|file| file.path.clone()).collect(),
                workplace: Workplace { log: self.log(task), ..self.workplace.clone() },
                about: self.configured.about.clone(),
            };
            let mut run = || self.configured.stage.run(&task, out as &mut dyn Sink);
            match (&assignment.unit, files) {
                (Some(Unit::File(_)), [file]) => file.reading(run),
                _ => {
                    let result = run();
                    files.iter().try_for_each(|file| file.reading(|| Ok(()))).and(result)
                }
            }
        })?;
        finished.records.extend(own.iter().flatten().chain(&earlier).filter_map(|piece| piece.memo));
        Ok(finished)
    }

    /// The stage's `merge`, as one more task, if the others left anything for it.
    pub fn merge(&self, store: &Store, tasks: &[Finished]) -> Result<Option<Finished>> {
        let partials: Vec<_> = tasks.iter().flat_map(|task| &task.record.partials).collect();
        if partials.is_empty() {
            return Ok(None);
        }
        let merge_key = key(
            "merge",
            &(
                self.base,
                &self.configured.manifest.settings,
                partials.iter().map(|stored| stored.hash()).collect::<Vec<_>>(),
            ),
        );
        let merge = |out: &mut Recorder<'_>| {
            let partials = partials.par_iter().map(|stored| store.get(stored)).collect::<Result<_>>()?;
            self.configured.stage.merge(&cutflow_stages::Partials(partials), out)
        };
        self.cached_or(store, merge_key, merge).map(Some)
    }

    fn cached_or(
        &self,
        store: &Store,
        key: Hash,
        compute: impl FnOnce(&mut Recorder<'_>) -> Result<()>,
    ) -> Result<Finished> {
        if let Some(record) = store.recall(key).filter(|_| !self.forced) {
            return Ok(Finished { record, records: vec![key], ran: false });
        }
        let mut recorder = Recorder { store, positions: None, record: TaskRecord::default() };
        compute(&mut recorder)?;
        store.remember(key, &recorder.record.links(), &recorder.record)?;
        Ok(Finished { record: recorder.record, records: vec![key], ran: true })
    }

    fn whole(&self, store: &Store, input: usize) -> Result<Data> {
        if let Some(data) = lock(&self.shared[input]).clone() {
            return Ok(data);
        }
        let value = &self.planned.inputs[input];
        let data = match value.shape {
            Shape::Table(_) => {
                Data::Table { frame: store.head(value, &self.reads[input], usize::MAX)?, events: Vec::new() }
            }
            _ => Data::Blobs(
                value
                    .blobs
                    .iter()
                    .map(|(caption, stored)| Ok((caption.clone(), store.get(stored)?)))
                    .collect::<Result<Arc<[_]>>>()?,
            ),
        };
        Ok(lock(&self.shared[input]).get_or_insert(data).clone())
    }
}
