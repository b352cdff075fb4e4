//! The coordinator: it stays outside the pool, and keeps at most `jobs` steps in flight there. No step waits for another.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::{Context, Result};
use cutflow_api::Workplace;
use cutflow_cache::Damaged;
use rayon::prelude::*;

use super::executor::{Batch, Done, Executor};
use super::job::Job;
use super::placement::{Demand, Load, Place, Placement};
use super::task::Finished;
use crate::engine::{Engine, Outcome, Status};
use crate::graph::Id;
use crate::panics::caught;
use crate::pipeline::Resources;

/// Quick tasks go to the pool in batches of about this long, since each batch costs two switches of thread.
const LOCAL_BATCH_SECONDS: f64 = 2e-3;

#[derive(Clone, Copy)]
pub struct Schedule {
    pub jobs: usize,
    pub keep_going: bool,
}

/// An executor beside the local one, and what is sent to it.
pub struct Offload<'a> {
    pub executor: Box<dyn Executor<'a> + 'a>,
    pub placement: Placement,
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
    Tasks(Id),
    Prepare(Id),
}

enum Reply<'a> {
    /// Empty if it turned out to be cached.
    Prepared(Option<Running<'a>>),
    Tasks(Vec<usize>, Done),
    Finished {
        ran: bool,
    },
}

struct Message<'a> {
    id: Id,
    /// Whether it ends a step in the pool.
    is_local: bool,
    reply: Result<Reply<'a>>,
}

struct Running<'a> {
    job: Arc<Job<'a>>,
    reason: String,
    tasks: Vec<Option<Finished>>,
    /// The tasks that no executor has been given.
    waiting: VecDeque<usize>,
    /// How many are not done.
    left: usize,
    /// How many batches are with the other executor.
    away: usize,
    /// Its first step's start.
    since: Option<Instant>,
    preparing: f64,
    /// The seconds that a task took in its last batch.
    pace: f64,
}

struct Coordinator<'a, 'o> {
    engine: &'a Engine<'a>,
    schedule: Schedule,
    offload: Option<Offload<'a>>,
    observer: &'o mut dyn Observer,
    sender: mpsc::Sender<Message<'a>>,
    /// For each instance still to run, how many of its inputs are not done.
    unmet: BTreeMap<Id, usize>,
    ready: BTreeSet<Step>,
    running: BTreeMap<Id, Running<'a>>,
    /// For each of the pipeline's stages.
    loads: Vec<Load>,
    in_pool: usize,
    outcomes: Vec<Outcome>,
    stopping: bool,
}

impl<'a> Engine<'a> {
    /// Runs `pending`, which must hold all that they need and that is not done. Gives an outcome for each.
    pub fn execute(
        &'a self,
        pending: &[Id],
        schedule: Schedule,
        offload: Option<Offload<'a>>,
        observer: &mut dyn Observer,
    ) -> Vec<Outcome> {
        let unmet: BTreeMap<Id, usize> = pending
            .iter()
            .map(|&id| (id, self.graph.producers(id).filter(|&other| !self.is_done(other)).count()))
            .collect();
        let ready = unmet.iter().filter(|(_, count)| **count == 0).map(|(&id, _)| Step::Prepare(id)).collect();
        let ((sender, messages), mut loads) = (mpsc::channel(), vec![Load::default(); self.pipeline.stages.len()]);
        pending.iter().for_each(|&id| loads[self.graph[id].stage].instances += 1);
        let mut coordinator = Coordinator {
            engine: self,
            schedule,
            offload,
            observer,
            sender,
            unmet,
            ready,
            running: BTreeMap::new(),
            loads,
            in_pool: 0,
            outcomes: Vec::new(),
            stopping: false,
        };
        cutflow_table::pool().in_place_scope(|pool| coordinator.run(pool, &messages));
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

    /// With `look_up`, tasks that are cached are found now, so that no job is sent for them.
    fn prepare(&self, id: Id, look_up: bool) -> Result<Reply<'a>> {
        const UNKNOWN: &str = "internal error: its inputs are done and yet unknown";
        let (start, configured) = (Instant::now(), self.configure(id)?.context(UNKNOWN)?);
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
        let found = |task| look_up.then(|| job.common.look_up(&self.store, task)).flatten();
        let tasks: Vec<Option<Finished>> = job.tasks.par_iter().map(found).collect();
        let waiting: VecDeque<usize> = (0..tasks.len()).filter(|&task| tasks[task].is_none()).collect();
        let pace = f64::INFINITY;
        let (job, left, preparing) = (job.into(), waiting.len(), start.elapsed().as_secs_f64());
        Ok(Reply::Prepared(Some(Running { job, reason, tasks, waiting, left, away: 0, since: None, preparing, pace })))
    }
}

impl<'a> Coordinator<'a, '_> {
    fn run(&mut self, pool: &rayon::Scope<'a>, messages: &mpsc::Receiver<Message<'a>>) {
        loop {
            while let Some(step) = (self.in_pool < self.schedule.jobs).then(|| self.ready.pop_first()).flatten() {
                self.take(step, pool);
            }
            let has_jobs = || self.offload.is_some() && self.running.values().any(|running| running.away > 0);
            let Some(Ok(message)) = (self.in_pool > 0 || has_jobs()).then(|| messages.recv()) else { return };
            self.in_pool -= usize::from(message.is_local);
            self.receive(message);
        }
    }

    fn take(&mut self, step: Step, pool: &rayon::Scope<'a>) {
        let (engine, look_up) = (self.engine, self.offload.is_some());
        match step {
            // A stage whose tasks are all done is still recorded after a failure elsewhere.
            Step::Finish(id) => {
                let Some(running) = self.running.get_mut(&id) else { return };
                let (job, seconds) = (running.job.clone(), running.seconds());
                let tasks = std::mem::take(&mut running.tasks).into_iter().flatten().collect();
                self.spawn(pool, id, move || Ok(Reply::Finished { ran: engine.finish(&job, tasks, seconds)? }));
            }
            _ if self.stopping => {}
            Step::Tasks(id) => self.hand_out(id, pool),
            Step::Prepare(id) => {
                self.loads[engine.graph[id].stage].started += 1;
                self.spawn(pool, id, move || engine.prepare(id, look_up));
            }
        }
    }

    fn spawn(&mut self, pool: &rayon::Scope<'a>, id: Id, work: impl FnOnce() -> Result<Reply<'a>> + Send + 'a) {
        let sender = self.sender.clone();
        pool.spawn(move |_| _ = sender.send(Message { id, is_local: true, reply: caught(work) }));
        self.in_pool += 1;
    }

    fn place(&self, id: Id, running: &Running<'_>) -> Place {
        let Some(Offload { placement, .. }) = &self.offload else { return Place::Here };
        let (instance, tasks) = (&self.engine.graph[id], running.job.tasks.len());
        let was_long =
            || self.engine.previous(id).is_some_and(|last| last.seconds > placement.shortest_job.as_secs_f64());
        let insists = instance.kind.starts_programs
            || running.job.configured.resources != Resources::default()
            || (tasks == 1 && was_long());
        let demand = Demand { insists, tasks, waiting: running.waiting.len() };
        placement.place(&demand, &self.loads[instance.stage], self.schedule.jobs)
    }

    /// Gives the instance's next tasks to the pool, or some or all of its tasks to the other executor.
    fn hand_out(&mut self, id: Id, pool: &rayon::Scope<'a>) {
        let Some(place) = self.running.get(&id).map(|running| self.place(id, running)) else { return };
        let Some(running) = self.running.get_mut(&id) else { return };
        running.since.get_or_insert_with(|| {
            let sizes = running.waiting.iter().map(|&task| running.job.size(task));
            self.observer.started(id, sizes.sum(), running.job.measure());
            Instant::now()
        });
        let offload = self.offload.as_ref().filter(|_| !matches!(place, Place::Here));
        let (executor, is_local) =
            (offload.map_or(pool as &dyn Executor<'a>, |away| &*away.executor), offload.is_none());
        let (taken, size) = match place {
            Place::Away { tasks, .. } => (running.waiting.len(), tasks),
            Place::Pilot => (1, 1),
            Place::Here => {
                let share = running.waiting.len().div_ceil(2 * self.schedule.jobs);
                let size = ((LOCAL_BATCH_SECONDS / running.pace) as usize).min(share).max(1);
                (size, size)
            }
        };
        for tasks in Vec::from_iter(running.waiting.drain(..taken)).chunks(size) {
            let (sender, answered) = (self.sender.clone(), tasks.to_vec());
            let reply = move |done: Result<Done>| {
                let _ = sender.send(Message { id, is_local, reply: done.map(|done| Reply::Tasks(answered, done)) });
            };
            executor.start(Batch {
                engine: self.engine,
                id,
                job: Arc::downgrade(&running.job),
                tasks: tasks.to_vec(),
                resources: running.job.configured.resources,
                estimate: place.estimate(tasks.len()),
                reply: Box::new(reply),
            });
            *(if is_local { &mut self.in_pool } else { &mut running.away }) += 1;
        }
        if is_local {
            self.ready.extend(running.next_step(id));
        }
    }

    fn receive(&mut self, Message { id, is_local, reply }: Message<'a>) {
        if !self.unmet.contains_key(&id) {
            // Another of its tasks has failed.
            return;
        }
        match reply {
            Ok(Reply::Prepared(Some(running))) => {
                self.ready.extend(running.next_step(id));
                self.running.insert(id, running);
            }
            Ok(Reply::Tasks(tasks, done)) => {
                let Some(running) = self.running.get_mut(&id) else { return };
                self.loads[self.engine.graph[id].stage].time(&done);
                running.pace = done.seconds / tasks.len() as f64;
                self.observer.advanced(id, tasks.iter().map(|&task| running.job.size(task)).sum());
                (running.left, running.away) = (running.left - tasks.len(), running.away - usize::from(!is_local));
                tasks.into_iter().zip(done.tasks).for_each(|(task, finished)| running.tasks[task] = Some(finished));
                self.ready.extend(running.next_step(id));
            }
            Ok(Reply::Prepared(None) | Reply::Finished { ran: false }) => self.end(id, Status::Cached, None),
            Ok(Reply::Finished { ran: true }) => self.end(id, Status::Ran, None),
            Err(error) => self.fail(id, error),
        }
    }

    fn fail(&mut self, id: Id, error: anyhow::Error) {
        self.stopping |= !self.schedule.keep_going || error.is::<Damaged>();
        self.offload.take_if(|_| self.stopping);
        self.end(id, Status::Failed, Some(error));
    }

    /// Once a table's columns are known, a mistake far below it is reported before the stages between them run.
    fn look_below(&mut self, id: Id) {
        let load = &mut self.loads[self.engine.graph[id].stage];
        load.ended += 1;
        // A stage's instances are mostly alike, and a look after each of thousands would take their square.
        if (load.ended == 1 || load.ended == load.instances) && self.engine.was_unforeseen(id) {
            let mistakes = self.engine.mistakes_below(id, |other| self.unmet.contains_key(&other));
            mistakes.into_iter().for_each(|(other, error)| self.fail(other, error));
        }
    }

    fn end(&mut self, id: Id, status: Status, error: Option<anyhow::Error>) {
        self.unmet.remove(&id);
        let running = self.running.remove(&id).filter(|_| status != Status::Cached);
        let (seconds, reason) = running.map(|running| (running.seconds(), running.reason)).unwrap_or_default();
        let outcome = Outcome { id, status, seconds, reason, error };
        self.observer.ended(&outcome);
        self.outcomes.push(outcome);
        if status != Status::Failed {
            self.look_below(id);
        }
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
    fn next_step(&self, id: Id) -> Option<Step> {
        if self.left == 0 { Some(Step::Finish(id)) } else { self.waiting.front().map(|_| Step::Tasks(id)) }
    }

    fn seconds(&self) -> f64 {
        self.preparing + self.since.map_or(0.0, |since| since.elapsed().as_secs_f64())
    }
}
