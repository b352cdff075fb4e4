//! Runs one task, here or on a cluster's node.
//!
//! A task's key covers the stage's settings and the origins of the columns that it reads, so it is known before any row
//! is. If that key is missing, a costly task loads its columns and tries a second key, made of their values. So when a
//! file is saved again with other compression, a cut on it runs again, and the training below the cut does not.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use cutflow_api::called::{CalledInputs, Tallies};
use cutflow_api::events::EventKey;
use cutflow_api::histogram::Histogram;
use cutflow_api::{About, Data, Partials, Stage, Task, Unit, Workplace};
use cutflow_cache::{Hash, Links};
use cutflow_table::{Field, Frame, Schema};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::book::{Book, Finished, Obtained};
use super::events::align;
use super::sink::{Recorder, TaskRecord};
use crate::engine::data::definer::{Audience, Definer};
use crate::engine::data::histogram::HistogramValue;
use crate::engine::data::hold::Held;
use crate::engine::data::input_file::InputFile;
use crate::engine::data::load::{Loader, Purpose, Reuse};
use crate::engine::data::part::{Part, Stored};
use crate::engine::data::role::Role;
use crate::engine::data::store::Store;
use crate::engine::data::value::digest;

/// A costly task that took this long has a record of its own, even if its stage has many.
const MIN_LONE_RECORD_TIME: Duration = Duration::from_millis(20);

/// What all of an instance's tasks have in common, but for the settings.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobContext {
    /// For the trace.
    pub name: String,
    /// The hash of all that decides a task's result, but for its rows and files.
    pub settings: Hash,
    pub is_forced: bool,
    pub is_costly: bool,
    /// Whether it has so few tasks that each costly one may have a record of its own.
    pub has_few_tasks: bool,
    pub inputs: Vec<TaskInput>,
    pub leader: usize,
    /// If the split inputs are cut to events, the id's columns.
    pub event_columns: Option<Vec<String>>,
    pub called: CalledInputs,
    /// The columns that it defines on its leading input. A task gets them through its part.
    pub definer: Option<Arc<Definer>>,
    pub files: Vec<InputFile>,
    pub about: Option<Arc<About>>,
    pub workplace: Workplace,
    #[serde(skip)]
    pub shared: cutflow_api::Shared,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TaskInput {
    pub name: String,
    pub extension: String,
    pub reads: Schema,
    pub event_key: EventKey,
    /// A model, a figure, a page or a file, each with its caption.
    pub blobs: Vec<(String, Stored)>,
    /// For a table that is not split, all its rows.
    #[serde(skip)]
    pub whole: Option<Part>,
    /// An input that is not split, once a task has loaded it. No task waits for another to do so.
    #[serde(skip)]
    pub loaded: OnceLock<(Data, Option<Hash>)>,
    /// If the plan read it as a histogram.
    pub histogram: Option<HistogramValue>,
    #[serde(skip)]
    pub loaded_histograms: OnceLock<Arc<[Histogram]>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    /// Its place among several, from 1. A lone task has none.
    pub number: Option<usize>,
    pub unit: Option<Unit>,
    /// Its rows of each split input. The leading input comes first.
    #[serde(skip)]
    pub parts: Vec<(usize, Part)>,
    pub key: Hash,
}

/// What running a task needs beside the task.
pub struct Runner<'a> {
    pub context: &'a JobContext,
    pub stage: &'a dyn Stage,
    pub book: &'a Book,
    pub loader: &'a Loader<'a>,
    /// Whether riders will read its inputs and outputs.
    pub has_riders: bool,
}

fn hash_values(data: &Data) -> Hash {
    match data {
        Data::Table { frame, events } => {
            let columns = Vec::from_iter(frame.columns().map(|(_, column)| column));
            let hashes: Vec<Hash> = columns.par_iter().map(|column| Hash::of_pieces(&column.encode())).collect();
            digest(&(frame.rows(), hashes, Hash::of(bytemuck::cast_slice(events))))
        }
        Data::Blobs(blobs) => digest(&Vec::from_iter(blobs.iter().map(|(caption, bytes)| (caption, Hash::of(bytes))))),
    }
}

impl JobContext {
    /// The hash of the origins of the inputs that are not split.
    pub fn unsplit_origins(&self, store: &Store) -> Result<Hash> {
        let mut origins = Vec::new();
        for input in &self.inputs {
            let table = input.whole.as_ref().map(|whole| store.origins(whole, input.reads.names())).transpose()?;
            origins.push((table, Vec::from_iter(input.blobs.iter().map(|(caption, stored)| (caption, stored.hash())))));
        }
        Ok(digest(&origins))
    }

    pub fn assign(
        &self,
        store: &Store,
        unsplit: Hash,
        unit: Option<Unit>,
        mut parts: Vec<(usize, Part)>,
    ) -> Result<Assignment> {
        if let Some((_, leading)) = parts.first_mut() {
            *leading = leading.as_stored().clone().defining(self.definer.as_ref(), Audience::Tasks);
        }
        let mut origins = Vec::new();
        for (input, part) in &parts {
            origins.push((input, store.origins(part, self.inputs[*input].reads.names())?));
        }
        let mut calls = Vec::new();
        if let (Some((_, leading)), Some(definer)) = (parts.first(), &self.definer) {
            calls = store.origins_of_calls(leading.as_stored(), definer)?;
        }
        let unit_content = self.unit_content(unit.as_ref());
        let key = store.key(Role::TaskByOrigin, &(self.settings, unit_content, unsplit, origins, calls));
        Ok(Assignment { number: None, unit, parts, key })
    }

    /// Holds in memory the columns that the tasks take rows from all over, and `more` of the leading input's.
    pub fn hold(&self, store: &Store, tasks: &[&Assignment], more: &[Field]) -> Result<Vec<Held>> {
        let loader = Loader::new(store, Purpose::Stage);
        let mut held = Vec::new();
        for (place, (input, _)) in tasks.first().into_iter().flat_map(|task| &task.parts).enumerate() {
            let fields = self.inputs[*input].reads.fields.iter().chain(if place == 0 { more } else { &[] });
            held.push(loader.hold(tasks.iter().map(|task| &task.parts[place].1), &Vec::from_iter(fields))?);
        }
        Ok(held)
    }

    fn files(&self, unit: Option<&Unit>) -> &[InputFile] {
        if let Some(&Unit::File(file)) = unit { &self.files[file..=file] } else { &self.files }
    }

    /// A file's position is no part of it, so a new file at the head of a list costs only that file.
    fn unit_content(&self, unit: Option<&Unit>) -> (std::ops::Range<u64>, Vec<Hash>) {
        let events = if let Some(Unit::Events(events)) = unit { events.clone() } else { 0..0 };
        (events, self.files(unit).iter().map(|file| file.key).collect())
    }

    /// The task's result, if that can be found without reading a row.
    pub fn look_up(&self, store: &Store, book: &Book, key: Hash) -> Option<Obtained> {
        if let Some(found) = book.find(key) {
            return Some(found);
        }
        if !self.is_costly || self.is_forced {
            return None;
        }
        self.look_up_by_values(store, book, key, store.recall(key)?)
    }

    fn look_up_by_values(&self, store: &Store, book: &Book, key: Hash, by_values: Hash) -> Option<Obtained> {
        let record = match book.find(by_values) {
            Some(found) => found.finished.record,
            None if self.is_forced => return None,
            None => store.recall(by_values)?,
        };
        Some(Obtained { finished: Finished { key, key_by_values: Some(by_values), record }, ran: false })
    }

    /// Gives a costly task's result a record of its own, which any stage in any pipeline can find.
    fn record_alone(&self, store: &Store, finished: &Finished, took: Duration) -> Result<()> {
        if let Some(by_values) = finished.key_by_values
            && (self.has_few_tasks || took >= MIN_LONE_RECORD_TIME)
        {
            store.remember(
                by_values,
                &Links { objects: finished.record.objects(), records: Vec::new() },
                &finished.record,
            )?;
            store.remember(finished.key, &Links { objects: Vec::new(), records: vec![by_values] }, &by_values)?;
        }
        Ok(())
    }

    fn recorder<'a>(&'a self, store: &'a Store, rows: impl Fn(usize) -> usize) -> Recorder<'a> {
        Recorder {
            store,
            inputs: self.inputs.iter().enumerate().map(|(index, input)| (input.name.as_str(), rows(index))).collect(),
            leader: self.leader,
            keeps_parts_whole: false,
            record: TaskRecord::default(),
            frames: None,
            loader: None,
        }
    }

    /// The stage's `merge`, as one more task. `rows` has the number of rows in each input.
    pub fn merge(
        &self,
        store: &Store,
        stage: &dyn Stage,
        book: &Book,
        key: Hash,
        partials: &[&Stored],
        rows: &[usize],
    ) -> Result<Obtained> {
        if let Some(found) = self.look_up(store, book, key) {
            return Ok(found);
        }
        let _span = store.trace.span("merge", || self.name.clone());
        let start = Instant::now();
        let fetch = |position: usize| store.get(partials[position]);
        let partials = Partials::new(partials.len(), &fetch);
        let mut out = self.recorder(store, |input| rows[input]);
        stage.merge(&partials, &mut out)?;
        let key_by_values = self.is_costly.then(|| store.key(Role::TaskByValues, &key));
        let finished = Finished { key, key_by_values, record: Arc::new(out.record) };
        self.record_alone(store, &finished, start.elapsed())?;
        Ok(Obtained { finished, ran: true })
    }
}

impl Runner<'_> {
    /// Also gives the frames that the task made, if it ran and has riders.
    pub fn run(&self, task: &Assignment) -> Result<(Obtained, Vec<(usize, Frame)>)> {
        let Self { context, book, .. } = self;
        let store = self.loader.store;
        if let Some(found) = book.find(task.key) {
            return Ok((found, Vec::new()));
        }
        let start = Instant::now();
        let loading = store.trace.span("load", || context.name.clone());
        let leading = task.parts.first().map(|(_, part)| part.as_stored()).zip(context.definer.as_ref());
        let mut tallies = Tallies::default();
        if let Some((part, definer)) = leading {
            self.loader.tally(part, definer, Audience::Tasks, &mut tallies)?;
        }
        let (inputs, hashes): (Vec<_>, Vec<_>) = self.load(task)?.into_iter().unzip();
        drop(loading);
        let mut key_by_values = None;
        if context.is_costly {
            let key =
                store.key(Role::TaskByValues, &(context.settings, context.unit_content(task.unit.as_ref()), hashes));
            if let Some(found) = context.look_up_by_values(store, book, task.key, key) {
                return Ok((found, Vec::new()));
            }
            key_by_values = Some(key);
        }

        let _span = store.trace.span("task", || context.name.clone());
        let rows = |index: usize| if let Data::Table { frame, .. } = &inputs[index] { frame.rows() } else { 0 };
        let mut out = context.recorder(store, rows);
        out.keeps_parts_whole = matches!(task.unit, Some(Unit::Events(_)));
        if self.has_riders {
            out.frames = Some(Vec::new());
            out.loader = Some(self.loader);
        }
        self.compute(task, inputs, &mut out).map_err(|error| tallies.explain(error))?;
        if let Some((part, definer)) = leading.filter(|(_, definer)| !definer.calls().is_empty()) {
            for passed in out.record.passed_rows(part) {
                self.loader.tally(&passed, definer, Audience::Output, &mut tallies)?;
            }
        }
        out.record.tallies.add(&tallies);
        let finished = Finished { key: task.key, key_by_values, record: Arc::new(out.record) };
        context.record_alone(store, &finished, start.elapsed())?;
        Ok((Obtained { finished, ran: true }, out.frames.unwrap_or_default()))
    }

    fn compute(&self, task: &Assignment, inputs: Vec<Data>, out: &mut Recorder<'_>) -> Result<()> {
        let context = self.context;
        let files = context.files(task.unit.as_ref());
        let mut workplace = context.workplace.clone();
        workplace.log.add_extension(task.number.map_or("log".to_owned(), |number| format!("{number}.log")));
        let members = files.iter().flat_map(InputFile::with_friends);
        let mut given = Task {
            inputs: context.inputs.iter().map(|input| input.name.clone()).zip(inputs).collect(),
            extensions: context.inputs.iter().map(|input| input.extension.clone()).collect(),
            histograms: self.histograms()?,
            event_keys: context.inputs.iter().map(|input| input.event_key.clone()).collect(),
            event_range: if let Some(Unit::Events(events)) = &task.unit { events.clone() } else { 0..0 },
            files: members.map(|file| file.local(&self.loader.store.cache)).collect::<Result<_>>()?,
            workplace,
            about: context.about.clone(),
            shared: context.shared.clone(),
        };
        if let (Some(Unit::File(_)), [file]) = (&task.unit, files) {
            return file.reading(|| self.stage.run(&given, out));
        }
        // A definer makes its own calls.
        let callables = if context.definer.is_some() { Vec::new() } else { context.called.attach(&mut given)? };
        let name = |file: usize| files[file].path.display().to_string();
        let result = self.stage.run(&given, out).map_err(|error| cutflow_api::FileFault::explain(error, name));
        out.record.tallies = Tallies::of(&callables);
        let result = result.map_err(|error| out.record.tallies.explain(error));
        for file in files {
            file.reading(|| Ok(()))?;
        }
        result
    }

    /// Each input's data, for a costly task with the hash of its values.
    fn load(&self, task: &Assignment) -> Result<Vec<(Data, Option<Hash>)>> {
        let context = self.context;
        let reuse = if self.has_riders { Reuse::InLoader } else { Reuse::Never };
        let load = |(input, part): &(usize, Part)| self.loader.frame(part, &context.inputs[*input].reads, reuse);
        let frames = task.parts.par_iter().map(load).collect::<Result<Vec<Frame>>>()?;
        let tables = match &context.event_columns {
            Some(id) => align(frames, id)?,
            None => frames.into_iter().map(|frame| Data::Table { frame, events: Vec::new() }).collect(),
        };
        let mut split = vec![None; context.inputs.len()];
        for ((input, _), table) in task.parts.iter().zip(tables) {
            split[*input] = Some(self.hashed(table));
        }
        context.inputs.iter().zip(split).map(|(input, data)| data.map_or_else(|| self.unsplit(input), Ok)).collect()
    }

    fn histograms(&self) -> Result<Vec<(String, Arc<[Histogram]>)>> {
        let mut histograms = Vec::new();
        for input in &self.context.inputs {
            let Some(value) = &input.histogram else { continue };
            let loaded = match input.loaded_histograms.get() {
                Some(loaded) => loaded.clone(),
                None => value.load(self.loader.store)?.into(),
            };
            histograms.push((input.name.clone(), input.loaded_histograms.get_or_init(|| loaded).clone()));
        }
        Ok(histograms)
    }

    fn hashed(&self, data: Data) -> (Data, Option<Hash>) {
        let hash = self.context.is_costly.then(|| hash_values(&data));
        (data, hash)
    }

    fn unsplit(&self, input: &TaskInput) -> Result<(Data, Option<Hash>)> {
        if let Some(loaded) = input.loaded.get() {
            return Ok(loaded.clone());
        }
        let data = match &input.whole {
            Some(whole) => {
                Data::Table { frame: self.loader.frame(whole, &input.reads, Reuse::Never)?, events: Vec::new() }
            }
            None => {
                let blobs =
                    input.blobs.iter().map(|(caption, stored)| Ok((caption.clone(), self.loader.store.get(stored)?)));
                Data::Blobs(blobs.collect::<Result<_>>()?)
            }
        };
        let loaded = self.hashed(data);
        Ok(input.loaded.get_or_init(|| loaded).clone())
    }
}
