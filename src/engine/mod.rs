//! Brings instances up to date. It knows no stage kind by name.
//!
//! [`Engine::survey`] finds what is cached and every mistake, and does no work ([`plan`]). [`Engine::execute`] runs the
//! rest ([`run`]). Both go by tables that are only descriptions of where columns are ([`data`]). After a changed cut,
//! the survey finds `read` under its key and marks it done, plans `select` and `histogram`, and leaves those two to run.

pub mod data;
mod outputs;
pub mod plan;
mod run;
pub mod trace;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use cutflow_cache::Hash;
use data::store::Store;
use data::value::Value;
use outputs::{DoneStage, EncodedOutput};
use parking_lot::Mutex;
use plan::called_names::CalledNames;
pub use plan::history::History;
use plan::manifest::Manifest;
use run::book::{Book, Pack};
pub use run::executor::{Batch, Done, Executor};
pub use run::outlet::{Frames, Outlet};
pub use run::placement::Placement;
pub use run::remote_batch::RemoteBatch;
pub use run::schedule::{Observer, Offload, Schedule};
use serde::{Deserialize, Serialize};

use crate::graph::{Graph, Id};
use crate::pipeline::Pipeline;

/// What is stored under a stage's key, so that an up-to-date stage is one look-up.
#[derive(Serialize, Deserialize)]
pub struct StageRecord {
    pub manifest: Manifest,
    outputs: Vec<EncodedOutput>,
    pub warnings: Vec<String>,
    /// How long it took to compute.
    pub seconds: f64,
    /// The results of its tasks, for the next run in which only some of them change.
    tasks: Pack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Cached,
    WillRun,
    MayRun,
    Ran,
    Failed,
    Skipped,
}

/// The reason of an instance that no earlier run knows.
pub const FIRST_RUN: &str = "it has not run before";

/// What became, or would become, of one instance.
pub struct Outcome {
    pub id: Id,
    pub status: Status,
    /// How long it took now or, in a dry run, the last time.
    pub seconds: f64,
    pub reason: String,
    pub error: Option<anyhow::Error>,
}

/// What planning says of an instance that has yet to run.
#[derive(Default)]
struct Forecast {
    /// Values with no rows, or `None` where not even the columns are known.
    outputs: Vec<(String, Option<Arc<Value>>)>,
    /// The name of the input that it works through part by part, if it can ride on another stage's tasks.
    rides_on: Option<String>,
    /// See [`cutflow_api::Work::may_gain`].
    may_gain: Vec<String>,
}

/// All that a run knows of one instance.
#[derive(Default)]
struct Slot {
    is_forced: bool,
    done: OnceLock<DoneStage>,
    /// Found only for an instance with an input that is none of its kind's own.
    called_names: OnceLock<CalledNames>,
    forecast: Mutex<Option<Arc<Forecast>>>,
    /// From when its first task is looked up until it is done.
    book: Mutex<Option<Arc<Book>>>,
}

/// Gives the pipeline as a report shows it. That takes the checks, which stand above the engine.
pub type Describe = fn(&Engine<'_>, Id) -> Result<cutflow_api::About>;

pub struct Engine<'a> {
    pub pipeline: &'a Pipeline,
    pub graph: &'a Graph,
    pub store: Store,
    pub history: History,
    describe: Describe,
    slots: Vec<Slot>,
}

impl<'a> Engine<'a> {
    pub fn new(
        pipeline: &'a Pipeline,
        graph: &'a Graph,
        mut store: Store,
        history: History,
        describe: Describe,
        forced: &[Id],
    ) -> Self {
        let mut slots = Vec::from_iter((0..graph.len()).map(|_| Slot::default()));
        for &id in forced {
            slots[id].is_forced = true;
        }
        store.has_run_before = !history.keys.is_empty();
        Self { pipeline, graph, store, history, describe, slots }
    }

    pub fn record(&self, id: Id) -> Option<&StageRecord> {
        self.slots[id].done.get().map(|done| &done.record)
    }

    /// The files that a done instance reads.
    pub(crate) fn files(&self, id: Id) -> &[data::input_file::InputFile] {
        self.slots[id].done.get().map_or(&[], |done| &done.files)
    }

    pub fn key(&self, id: Id) -> Option<Hash> {
        self.slots[id].done.get().map(|done| done.key)
    }

    pub fn is_done(&self, id: Id) -> bool {
        self.slots[id].done.get().is_some()
    }

    /// An instance's warnings, with those of its steps that are done.
    pub fn warnings(&self, id: Id) -> Vec<&str> {
        let records = [id].into_iter().chain(self.graph.steps(id)).filter_map(|id| self.record(id));
        let warnings = records.flat_map(|record| &record.warnings).map(String::as_str);
        indexmap::IndexSet::<&str>::from_iter(warnings).into_iter().collect()
    }

    fn forecast(&self, id: Id) -> Option<Arc<Forecast>> {
        self.slots[id].forecast.lock().clone()
    }

    /// What the instance had when this pipeline last ran.
    pub fn previous(&self, id: Id) -> Option<StageRecord> {
        self.store.recall(*self.history.keys.get(&*self.graph[id].own_name())?)
    }

    pub fn stage_name(&self, id: Id) -> &'a str {
        self.pipeline.stages.get_index(self.graph[id].stage).map_or("", |(name, _)| name)
    }

    pub fn save_history(&self) -> Result<()> {
        let names = Vec::from_iter((0..self.graph.len()).map(|id| self.graph[id].own_name()));
        self.history.save(&self.store, names.iter().enumerate().map(|(id, name)| (&**name, self.key(id))))
    }
}

impl Drop for Engine<'_> {
    /// Later tables hold on to earlier ones, so dropping from the front would free a long chain by deep recursion.
    fn drop(&mut self) {
        while self.slots.pop().is_some() {}
    }
}

impl Outcome {
    pub fn new(id: Id, status: Status) -> Self {
        Self { id, status, seconds: 0.0, reason: String::new(), error: None }
    }

    /// Takes in the outcome of one of the instance's steps, which users see as part of it.
    pub fn absorb(&mut self, step: Self) {
        match (self.status, step.status) {
            (Status::Failed | Status::Skipped, _) | (_, Status::Cached) => {}
            (Status::Cached, _) | (_, Status::Failed) => *self = Self { id: self.id, ..step },
            _ => self.seconds += step.seconds,
        }
    }
}
