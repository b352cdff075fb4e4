//! What runs tasks: the local pool, or a cluster.
//!
//! The coordinator hands an executor a [`Batch`], such as tasks 3 to 8 of one instance, and goes on. Whoever ends up with
//! the batch finishes it with the tasks' results or with an error, from any thread.

use std::sync::Weak;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::book::Obtained;
use super::job::Job;
use super::remote_batch::RemoteBatch;
use crate::engine::Engine;
use crate::graph::Id;
use crate::panics::caught;
use crate::pipeline::Resources;

/// Dropping an executor cancels what it can.
pub trait Executor<'a> {
    /// Returns at once. The batch is finished later, from any thread.
    fn start(&self, batch: Batch<'a>);
}

/// Some tasks of one instance.
pub struct Batch<'a> {
    pub(in crate::engine) engine: &'a Engine<'a>,
    pub(in crate::engine) id: Id,
    /// Gone once the instance has failed, and then nobody waits for the batch.
    pub(in crate::engine) job: Weak<Job<'a>>,
    pub(in crate::engine) tasks: Vec<usize>,
    pub resources: Resources,
    pub estimate: Option<Estimate>,
    pub(in crate::engine) reply: Box<dyn FnOnce(Result<Done>) + Send + 'a>,
}

/// In seconds.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub batch: f64,
    /// How much work it is worth putting into one of a cluster's jobs.
    pub job: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Done {
    pub tasks: Vec<Obtained>,
    pub seconds: f64,
}

impl<'a> Batch<'a> {
    pub fn stage(&self) -> &'a str {
        self.engine.stage_name(self.id)
    }

    pub fn task_count(&self) -> usize {
        self.tasks.len()
    }

    /// The environment variables that its result depends on.
    pub fn variables(&self) -> Vec<String> {
        self.job.upgrade().map_or_else(Vec::new, |job| job.configured.variables.clone())
    }

    /// `None` if it is no longer wanted.
    pub fn order(&self, has_network: bool) -> Option<Result<RemoteBatch>> {
        self.job.upgrade().map(|job| caught(|| self.engine.remote_batch(&job, &self.tasks, has_network)))
    }

    pub fn finish(self, result: Result<Done>) {
        (self.reply)(result);
    }
}

/// The pool of this process.
impl<'a> Executor<'a> for rayon::Scope<'a> {
    fn start(&self, batch: Batch<'a>) {
        let job = batch.job.upgrade().expect("a batch is started while its instance runs");
        self.spawn(move |_| {
            let start = Instant::now();
            let store = &batch.engine.store;
            let run = |&task: &usize| job.run(store, task, None);
            let tasks = caught(|| batch.tasks.iter().map(run).collect());
            drop(job);
            batch.finish(tasks.map(|tasks| Done { tasks, seconds: start.elapsed().as_secs_f64() }));
        });
    }
}
