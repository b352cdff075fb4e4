//! An instance's first step, once its inputs are done: it is looked up, planned and split, and its tasks are looked up.
//!
//! After one more file has joined a thousand, `select` has 1,001 tasks, of which 1,000 are in its book and one waits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::book::Obtained;
use super::job::Job;
use super::outlet::Tap;
use super::riders::Candidates;
use crate::engine::Engine;
use crate::graph::Id;

/// An instance with no task left to run is finished in the same step, unless it has more tasks than this.
const MAX_TASKS_FINISHED_AT_ONCE: usize = 256;

/// An instance that has been prepared, as the coordinator follows it.
pub struct Running<'a> {
    pub job: Arc<Job<'a>>,
    pub reason: String,
    pub results: Vec<Option<Obtained>>,
    /// The tasks that no executor has been given.
    pub waiting: VecDeque<usize>,
    /// Whether those read rows from a server. It is found only where they could run elsewhere.
    pub reads_served_rows: bool,
    /// Until its tasks are handed to the outlet.
    pub tap: Option<Tap>,
    /// How many are not done.
    pub left: usize,
    /// How many batches are with the other executor.
    pub away: usize,
    /// Its first task's start.
    pub since: Option<Instant>,
    /// The time before that: for preparing, and for the tasks that rode on another stage's.
    pub earlier_seconds: f64,
    /// The seconds that a task took in its last batch.
    pub pace: f64,
    /// If it was so light that it was finished as it was prepared: whether anything was computed.
    pub ran: Option<bool>,
}

impl Running<'_> {
    /// Its riders' share of the time is theirs.
    pub fn seconds(&self, threads: usize) -> f64 {
        let elapsed = self.since.map_or(0.0, |since| since.elapsed().as_secs_f64());
        self.earlier_seconds + (elapsed - self.job.riders.time().as_secs_f64() / threads as f64).max(0.0)
    }
}

impl<'a> Engine<'a> {
    /// Makes the instance's job, and finds which of its tasks are done. Without `candidates`, they may run elsewhere.
    ///
    /// `None` if the instance turned out to be cached.
    pub(super) fn prepare(&self, id: Id, candidates: Option<Candidates<'_>>) -> Result<Option<Running<'a>>> {
        const UNKNOWN: &str = "internal error: its inputs are done and yet unknown";
        let _span = self.store.trace.span("prepare", || self.graph[id].own_name().into_owned());
        let start = Instant::now();
        let mut configured = self.configure(id)?.context(UNKNOWN)?;
        if self.look_up(&configured) {
            return Ok(None);
        }
        if self.graph[id].kind.starts_programs {
            // What is installed enters the key.
            configured.stage.install(&self.workplace(&configured))?;
            configured = self.configure(id)?.context(UNKNOWN)?;
            if self.look_up(&configured) {
                return Ok(None);
            }
        }
        let planned = self.plan(&mut configured)?.context(UNKNOWN)?;
        let reason = self.reason(&configured);
        let mut job = self.job(configured, planned)?;
        let look_up = |task: &super::task::Assignment| job.context.look_up(&self.store, &job.book, task.key);
        let mut results: Vec<Option<Obtained>> = job.tasks.par_iter().with_min_len(16).map(look_up).collect();
        // Each step costs two switches of thread, which for a light stage is most of its time.
        if candidates.is_some() && job.is_light() && !job.is_worth_riding(&[0]) && results[0].is_none() {
            results[0] = Some(job.run(&self.store, 0, None)?);
        }
        let waiting = Vec::from_iter((0..results.len()).filter(|&task| results[task].is_none()));
        let has_served_files = self.store.has_served_files();
        let reads_served_rows = candidates.is_none() && has_served_files && job.reads_served_rows(&waiting);
        if let Some(candidates) = candidates
            && job.is_worth_riding(&waiting)
        {
            self.foresee(&job.configured, &job.planned)?;
            self.find_riders(&mut job, waiting.len(), &candidates);
            if has_served_files {
                job.fetch_ahead(&self.store, &waiting);
            }
            job.hold(&self.store, &waiting)?;
        }
        let riding = job.book.riding_time().as_secs_f64() / rayon::current_num_threads() as f64;
        let mut ran = None;
        if waiting.is_empty() && !job.context.is_costly && job.tasks.len() <= MAX_TASKS_FINISHED_AT_ONCE {
            let seconds = start.elapsed().as_secs_f64() + riding;
            ran = Some(self.finish(&job, results.iter().flatten().cloned().collect(), seconds)?);
        }
        Ok(Some(Running {
            ran,
            reads_served_rows,
            tap: job.tap.take(),
            job: Arc::new(job),
            reason,
            results,
            left: waiting.len(),
            waiting: waiting.into(),
            away: 0,
            since: None,
            earlier_seconds: start.elapsed().as_secs_f64() + riding,
            pace: f64::INFINITY,
        }))
    }
}
