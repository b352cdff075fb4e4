//! An instance's work, split into tasks.
//!
//! A row-wise stage on a table of three parts has three tasks, each with one part as its share of the leading input. Its
//! other inputs are not split, and every task sees all of them.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use cutflow_api::{Shape, Split, Unit, Workplace};
use cutflow_cache::Hash;
use rayon::prelude::*;

use super::book::{Book, Obtained};
use super::events::{self, EventInput};
use super::outlet::{Outbox, Tap};
use super::riders::Riders;
use super::task::{Assignment, JobContext, Runner, TaskInput};
use crate::engine::Engine;
use crate::engine::data::defined::Asked;
use crate::engine::data::hold::Held;
use crate::engine::data::load::{Loader, SMALL_ROWS};
use crate::engine::data::record::{Share, Sharer};
use crate::engine::data::role::Role;
use crate::engine::data::store::Store;
use crate::engine::plan::configure::{Configured, Planned};

/// A costly stage of no more tasks gives each a record of its own.
const FEW_TASKS: usize = 64;
/// A key is a few microseconds' work.
const KEYS_FOR_A_THREAD: usize = 64;

pub struct Job<'a> {
    pub configured: Configured<'a>,
    pub planned: Planned,
    pub context: JobContext,
    pub book: Arc<Book>,
    pub tasks: Vec<Assignment>,
    /// Each task's shares, as its parts were made from them.
    pub shares: Vec<Vec<Share>>,
    /// The records that splitting depends on.
    pub memos: Vec<Hash>,
    pub(super) riders: Riders,
    pub(super) tap: Option<Tap>,
    held: Vec<Held>,
    asked: Arc<Asked>,
}

impl Planned {
    /// The inputs of which each task has a share. The leading one comes first.
    fn split_inputs(&self) -> Vec<usize> {
        let is_table =
            |input: &usize| matches!(self.inputs.get(*input).map(|value| &value.shape), Some(Shape::Table(_)));
        match &self.work.split {
            Split::Units(_) => Vec::new(),
            Split::Rows | Split::Whole => Vec::from_iter(Some(self.work.leader).filter(is_table)),
            Split::Events { inputs, .. } => inputs.clone(),
        }
    }
}

impl<'a> Engine<'a> {
    /// `planned` may have a forecast for its leading input, whose parts this does not look at.
    pub(super) fn job_context(&self, configured: &Configured<'_>, planned: &Planned) -> JobContext {
        let instance = &self.graph[configured.id];
        let split = planned.split_inputs();
        let mut inputs = Vec::new();
        for (index, (value, needs)) in planned.inputs.iter().zip(&planned.work.needs).enumerate() {
            let is_whole = matches!(value.shape, Shape::Table(_)) && !split.contains(&index);
            let histogram = if needs.histogram { value.histogram.as_ref() } else { None };
            inputs.push(TaskInput {
                name: configured.wires[index].name.clone(),
                extension: value.shape.extension().to_owned(),
                reads: needs.schema(value.schema().ok()),
                event_key: needs.event_key.clone(),
                blobs: if value.histogram.is_none() || needs.histogram { value.blobs.clone() } else { Vec::new() },
                whole: is_whole.then(|| Sharer::of(value).whole().clone()),
                loaded: Default::default(),
                histogram: histogram.map(|histogram| histogram.untitled()),
                loaded_histograms: Default::default(),
            });
        }
        let event_columns =
            if let Split::Events { columns, .. } = &planned.work.split { Some(columns.clone()) } else { None };

        let manifest = &configured.manifest;
        let is_for_tasks =
            |name: &str| !instance.kind.unit_settings.contains(&name.split('.').next().unwrap_or_default());
        let settings = Vec::from_iter(manifest.settings.iter().filter(|(name, _)| is_for_tasks(name)));
        let seen = Vec::from_iter(
            inputs
                .iter()
                .map(|input| (&input.name, &input.extension, &input.reads, &input.event_key, &input.histogram)),
        );
        let shared = (&manifest.kind, manifest.step, settings, manifest.about, seen, split, &event_columns);
        JobContext {
            name: instance.own_name().into_owned(),
            settings: self.store.key(Role::Job, &shared),
            is_forced: self.slots[configured.id].is_forced,
            is_costly: instance.kind.is_costly && !planned.work.has_quick_tasks,
            has_few_tasks: false,
            inputs,
            leader: planned.work.leader,
            event_columns,
            called: planned.work.called.clone(),
            definer: planned.definer.clone(),
            files: configured.files.clone(),
            about: configured.about.clone(),
            workplace: self.workplace(configured),
            shared: Default::default(),
        }
    }

    pub(super) fn workplace(&self, configured: &Configured<'_>) -> Workplace {
        let cache = &self.store.cache;
        let name: String = self.graph[configured.id].name.replace('/', "_").chars().take(60).collect();
        // The key keeps apart the logs of runs that share the cache.
        let log = configured.key.map_or(name.clone(), |key| format!("{name}.{key:.8}"));
        Workplace {
            folder: self.pipeline.folder().to_owned(),
            scratch: cache.scratch(),
            environments: cache.environments(),
            log: cache.logs().join(self.pipeline.path.file_stem().unwrap_or_default()).join(log),
            time_limit: configured.resources.time,
        }
    }

    pub(super) fn job(&self, configured: Configured<'a>, planned: Planned) -> Result<Job<'a>> {
        let store = &self.store;
        let mut context = self.job_context(&configured, &planned);
        let mut memos = Vec::new();
        let shares = split(store, &planned, &context, &mut memos)?;
        context.has_few_tasks = shares.len() <= FEW_TASKS;

        let unsplit = context.unsplit_origins(store)?;
        let sharers = Vec::from_iter(planned.inputs.iter().map(|input| Sharer::of(input)));
        let assign = |(index, own): (usize, &Vec<Share>)| {
            let unit = if let Split::Units(units) = &planned.work.split { Some(units[index].clone()) } else { None };
            let parts = own.iter().map(|share| (share.input, sharers[share.input].part(share))).collect();
            let number = (shares.len() > 1).then_some(index + 1);
            Ok(Assignment { number, ..context.assign(store, unsplit, unit, parts)? })
        };
        let tasks = shares.par_iter().enumerate().with_min_len(KEYS_FOR_A_THREAD).map(assign).collect::<Result<_>>()?;
        let book = self.book(configured.id, context.settings);
        Ok(Job {
            configured,
            planned,
            context,
            book,
            tasks,
            shares,
            memos,
            riders: Riders::default(),
            tap: None,
            held: Vec::new(),
            asked: Arc::default(),
        })
    }
}

/// Each task's shares. It also refuses an id that is in two files, wherever the plan asks for that.
fn split(store: &Store, planned: &Planned, context: &JobContext, memos: &mut Vec<Hash>) -> Result<Vec<Vec<Share>>> {
    let work = &planned.work;
    let event_input = |input: usize, columns: &[String]| EventInput {
        position: input,
        name: &context.inputs[input].name,
        value: &planned.inputs[input],
        id: columns.iter().filter_map(|name| context.inputs[input].reads.get(name).cloned()).collect(),
    };
    for (input, needs) in work.needs.iter().enumerate() {
        if let Some(columns) = needs.distinct.as_ref().filter(|columns| !columns.is_empty() && !work.event.merges()) {
            events::check_distinct(store, &event_input(input, columns), memos)?;
        }
    }
    let parts = planned.inputs.get(work.leader).map_or(0, |leader| leader.parts.len());
    Ok(match &work.split {
        Split::Units(units) => vec![Vec::new(); units.len()],
        Split::Rows if parts > 0 => (0..parts).map(|part| vec![Share::one_part(work.leader, part)]).collect(),
        Split::Rows | Split::Whole => vec![planned.split_inputs().into_iter().map(Share::whole).collect()],
        Split::Events { inputs, columns, whole } => {
            let inputs = Vec::from_iter(inputs.iter().map(|&input| event_input(input, columns)));
            events::shares(store, &inputs, work.event.merges(), *whole, memos)?
        }
    })
}

impl Job<'_> {
    /// Holds in memory the columns that these tasks take rows from all over, with those that riders add.
    pub(super) fn hold(&mut self, store: &Store, tasks: &[usize]) -> Result<()> {
        self.held = self.context.hold(
            store,
            &Vec::from_iter(tasks.iter().map(|&task| &self.tasks[task])),
            &self.riders.columns,
        )?;
        Ok(())
    }

    /// Whether it is one cheap task on one part's rows at most.
    pub(super) fn is_light(&self) -> bool {
        let rows: u64 = self.planned.inputs.iter().map(|input| input.rows()).sum();
        self.tasks.len() == 1 && !self.context.is_costly && rows <= cutflow_table::PART_ROWS as u64
    }

    /// Whether other stages gain by working on its rows while they are decoded. Small columns stay in memory anyway.
    pub(super) fn is_worth_riding(&self, waiting: &[usize]) -> bool {
        match waiting {
            [] => false,
            &[only] => self.planned.definer.is_some() && self.size(only) > SMALL_ROWS as u64,
            _ => true,
        }
    }

    /// Runs one task, and then its riders.
    pub fn run(&self, store: &Store, task: usize, outbox: Option<&Outbox>) -> Result<Obtained> {
        let task = &self.tasks[task];
        let loader = Loader::for_task(store, &self.asked);
        let stage = &*self.configured.stage;
        let runner = Runner {
            context: &self.context,
            stage,
            book: &self.book,
            loader: &loader,
            has_riders: !self.riders.is_empty(),
        };
        let (result, frames) = runner.run(task)?;
        self.book.enter(store, &result)?;
        let start = Instant::now();
        self.riders.ride(&runner, task, &result, frames, outbox);
        self.riders.add_time(start.elapsed());
        Ok(result)
    }

    /// A task's share of the work, in rows, events or files.
    pub fn size(&self, task: usize) -> u64 {
        match &self.tasks[task].unit {
            Some(Unit::Events(events)) => events.end - events.start,
            Some(Unit::File(_)) => 1,
            None => self.tasks[task].parts.first().map_or(0, |(_, part)| part.rows as u64),
        }
    }

    pub fn measure(&self) -> &'static str {
        match self.tasks[0].unit {
            Some(Unit::Events(_)) => "events",
            Some(Unit::File(_)) => "files",
            None => "rows",
        }
    }

    /// The stage's `merge`, if its tasks left anything for it.
    pub fn merge(&self, store: &Store, tasks: &[Obtained]) -> Result<Option<Obtained>> {
        let partials = Vec::from_iter(tasks.iter().flat_map(|task| &task.finished.record.partials));
        if partials.is_empty() {
            return Ok(None);
        }
        let hashes = Vec::from_iter(partials.iter().map(|stored| stored.hash()));
        let rows = Vec::from_iter(self.planned.inputs.iter().map(|input| input.rows() as usize));
        let key = store
            .key(Role::TaskByOrigin, &("merge", self.context.settings, &self.configured.manifest.settings, hashes));
        self.context.merge(store, &*self.configured.stage, &self.book, key, &partials, &rows).map(Some)
    }
}
