//! The coordinator: it stays outside the pool, and keeps at most `jobs` steps in flight. No step waits for another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::{Context, Result};
use cutflow_cache::Damaged;
use cutflow_stages::Workplace;

use super::job::{Finished, Job};
use super::{Engine, Outcome, Status};
use crate::graph::Id;
use crate::panics::caught;

#[derive(Clone, Copy)]
pub struct Schedule {
    pub jobs: usize,
    pub keep_going: bool,
}

/// Hears of the progress. `size` is counted in `measure`: rows, events or files.
pub trait Observer {
    fn started(&mut self, id: Id, size: u64, measure: &'static str);
    fn advanced(&mut self, id: Id, size: u64);
    fn ended(&mut self, outcome: &Outcome);
}

/// In order of priority: work that frees memory comes before work that takes more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Finish(Id),
    Task(Id, usize),
    Prepare(Id),
}

enum Reply<'a> {
    /// With the reason, unless it turned out to be cached.
    Prepared(Option<(Box<Job<'a>>, String)>),
    Task(usize, Finished),
    Finished {
        ran: bool,
    },
}

type Work<'e, 'a> = Box<dyn FnOnce() -> Result<Reply<'a>> + Send + 'e>;

struct Running<'a> {
    job: Arc<Job<'a>>,
    reason: String,
    tasks: Vec<Option<Finished>>,
    left: usize,
    /// Its first step's start.
    since: Option<Instant>,
    preparing: f64,
}

struct Coordinator<'e, 'a> {
    engine: &'e Engine<'a>,
    schedule: Schedule,
    observer: &'e mut dyn Observer,
    /// For each instance still to run, how many of its inputs are not done.
    unmet: BTreeMap<Id, usize>,
    ready: BTreeSet<Step>,
    running: BTreeMap<Id, Running<'a>>,
    outcomes: Vec<Outcome>,
    stopping: bool,
}

impl<'a> Engine<'a> {
    /// Runs `pending`, which must hold all that they need and that is not done. Gives an outcome for each.
    pub fn execute(&self, pending: &[Id], schedule: Schedule, observer: &mut dyn Observer) -> Vec<Outcome> {
        let unmet: BTreeMap<Id, usize> = pending
            .iter()
            .map(|&id| (id, self.graph.producers(id).filter(|&other| !self.is_done(other)).count()))
            .collect();
        let ready = unmet.iter().filter(|(_, count)| **count == 0).map(|(&id, _)| Step::Prepare(id)).collect();
        let mut coordinator = Coordinator {
            engine: self,
            schedule,
            observer,
            unmet,
            ready,
            running: BTreeMap::new(),
            outcomes: Vec::new(),
            stopping: false,
        };
        coordinator.run();
        let Coordinator { unmet, mut outcomes, .. } = coordinator;
        outcomes.extend(unmet.into_keys().map(|id| {
            let awaited = self.awaited(id);
            let reason = if awaited.is_empty() {
                "the run stopped at a failure".to_owned()
            } else {
                format!("it needs {awaited}")
            };
            Outcome { reason, ..Outcome::new(id, Status::Skipped) }
        }));
        outcomes
    }

    fn prepare(&self, id: Id) -> Result<Reply<'a>> {
        const UNKNOWN: &str = "internal error: its inputs are done and yet unknown";
        let configured = self.configure(id)?.context(UNKNOWN)?;
        if self.look_up(&configured) {
            return Ok(Reply::Prepared(None));
        }
        let (planned, reason) = (self.plan(&configured)?.context(UNKNOWN)?, self.reason(&configured));
        let cache = &self.store.cache;
        let log_name: String = self.graph[id].name.chars().map(|c| if c == '/' { '_' } else { c }).take(60).collect();
        let pipeline_name = self.pipeline.path.file_stem().unwrap_or_default();
        let workplace = Workplace {
            folder: self.pipeline.folder().to_owned(),
            scratch: cache.scratch(),
            // The key keeps apart the logs of runs that share the cache.
            log: cache.logs().join(pipeline_name).join(format!("{log_name}.{:.8}", configured.key.context(UNKNOWN)?)),
            time_limit: configured.resources.time,
        };
        let job =
            Job::new(&self.store, configured, planned, self.graph[id].kind.unit_settings, self.forced[id], workplace)?;
        Ok(Reply::Prepared(Some((Box::new(job), reason))))
    }
}

impl<'e, 'a> Coordinator<'e, 'a> {
    fn run(&mut self) {
        let (sender, replies) = mpsc::channel();
        cutflow_table::pool().in_place_scope(|scope| {
            let mut in_flight = 0;
            loop {
                while let Some((id, work)) = (in_flight < self.schedule.jobs).then(|| self.next()).flatten() {
                    let sender = sender.clone();
                    scope.spawn(move |_| {
                        let start = Instant::now();
                        let _ = sender.send((id, caught(work), start));
                    });
                    in_flight += 1;
                }
                let Some(Ok((id, reply, start))) = (in_flight > 0).then(|| replies.recv()) else { return };
                in_flight -= 1;
                self.receive(id, reply, start);
            }
        });
    }

    fn next(&mut self) -> Option<(Id, Work<'e, 'a>)> {
        let engine = self.engine;
        // A stage whose tasks are all done is still recorded after a failure elsewhere.
        let step = self.ready.pop_first().filter(|step| !self.stopping || matches!(step, Step::Finish(_)))?;
        Some(match step {
            Step::Prepare(id) => (id, Box::new(move || engine.prepare(id))),
            Step::Task(id, task) => {
                let running = self.running.get_mut(&id)?;
                running.since.get_or_insert_with(Instant::now);
                let job = running.job.clone();
                if task + 1 < job.tasks.len() {
                    self.ready.insert(Step::Task(id, task + 1));
                }
                (id, Box::new(move || Ok(Reply::Task(task, job.run_task(&engine.store, task)?))))
            }
            Step::Finish(id) => {
                let running = self.running.get_mut(&id)?;
                let (job, seconds) = (running.job.clone(), running.seconds());
                let tasks = std::mem::take(&mut running.tasks).into_iter().flatten().collect();
                (id, Box::new(move || Ok(Reply::Finished { ran: engine.finish(&job, tasks, seconds)? })))
            }
        })
    }

    fn receive(&mut self, id: Id, reply: Result<Reply<'a>>, start: Instant) {
        if !self.unmet.contains_key(&id) {
            // Another of its tasks has failed.
            return;
        }
        match reply {
            Ok(Reply::Prepared(Some((job, reason)))) => {
                let left = job.tasks.len();
                self.observer.started(id, (0..left).map(|task| job.size(task)).sum(), job.measure());
                let (tasks, preparing) = ((0..left).map(|_| None).collect(), start.elapsed().as_secs_f64());
                self.running.insert(id, Running { job: job.into(), reason, tasks, left, since: None, preparing });
                self.ready.insert(Step::Task(id, 0));
            }
            Ok(Reply::Task(task, finished)) => {
                let Some(running) = self.running.get_mut(&id) else { return };
                self.observer.advanced(id, running.job.size(task));
                running.tasks[task] = Some(finished);
                running.left -= 1;
                if running.left == 0 {
                    self.ready.insert(Step::Finish(id));
                }
            }
            Ok(Reply::Prepared(None) | Reply::Finished { ran: false }) => self.end(id, Status::Cached, None),
            Ok(Reply::Finished { ran: true }) => self.end(id, Status::Ran, None),
            Err(error) => {
                self.stopping |= !self.schedule.keep_going || error.is::<Damaged>();
                self.ready.retain(|step| !matches!(step, Step::Task(other, _) if *other == id));
                self.end(id, Status::Failed, Some(error));
            }
        }
    }

    fn end(&mut self, id: Id, status: Status, error: Option<anyhow::Error>) {
        self.unmet.remove(&id);
        let running = self.running.remove(&id).filter(|_| status != Status::Cached);
        let (seconds, reason) = running.map(|running| (running.seconds(), running.reason)).unwrap_or_default();
        let outcome = Outcome { id, status, seconds, reason, error };
        self.observer.ended(&outcome);
        self.outcomes.push(outcome);
        for consumer in self.engine.graph.consumers(id).filter(|_| status != Status::Failed) {
            if let Some(count) = self.unmet.get_mut(&consumer) {
                *count -= 1;
                if *count == 0 {
                    self.ready.insert(Step::Prepare(consumer));
                }
            }
        }
    }
}

impl Running<'_> {
    fn seconds(&self) -> f64 {
        self.preparing + self.since.map_or(0.0, |since| since.elapsed().as_secs_f64())
    }
}
