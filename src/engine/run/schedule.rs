//! The coordinator, which takes each pending instance through three steps: prepare, run its tasks, and finish.
//!
//! It stays outside the pool, and keeps at most `jobs` steps in flight there. No step waits for another. When `read` is
//! finished, `select` has no unmet input and is prepared, which makes its job. Its tasks go to the pool or to a cluster in
//! batches, and when the last has answered it is finished, which in turn frees the stages below it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::Result;
use cutflow_cache::Damaged;

use super::book::Obtained;
use super::executor::{Batch, Done, Executor};
use super::outlet::{Outlet, Tap};
use super::placement::{Demand, Destination, Load, Placement};
use super::prepare::Running;
use super::riders::{Candidates, MAX_SIBLINGS};
use crate::engine::{Engine, Outcome, Status};
use crate::graph::{Id, Wire};
use crate::panics::caught;
use crate::pipeline::Resources;

/// Quick tasks go to the pool in batches of about this long, since each batch costs two switches of thread.
const LOCAL_BATCH_SECONDS: f64 = 2e-3;

#[derive(Clone, Copy)]
pub struct Schedule<'a> {
    pub jobs: usize,
    pub keep_going: bool,
    pub outlet: Option<&'a dyn Outlet>,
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
    /// The tasks that the outlet did not draw.
    Streamed(Vec<usize>),
    Finished {
        ran: bool,
    },
}

struct Message<'a> {
    id: Id,
    sender: Sender,
    reply: Result<Reply<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sender {
    /// A step in the pool, which has ended.
    Step,
    /// A step in the pool that goes on.
    Stream,
    /// The other executor.
    Away,
}

struct Coordinator<'a, 'o> {
    engine: &'a Engine<'a>,
    schedule: Schedule<'a>,
    offload: Option<Offload<'a>>,
    observer: &'o mut dyn Observer,
    sender: mpsc::Sender<Message<'a>>,
    is_pending: Arc<[bool]>,
    /// For each instance still to run, how many of its inputs are not done.
    unmet: BTreeMap<Id, usize>,
    ready: BTreeSet<Step>,
    running: BTreeMap<Id, Running<'a>>,
    /// Instances that are ready, but wait until the tasks of the one that they may ride on are done.
    siblings: BTreeMap<Id, Vec<Id>>,
    /// Those that have ridden beside another, and so need not wait again.
    have_ridden: BTreeSet<Id>,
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
        schedule: Schedule<'a>,
        offload: Option<Offload<'a>>,
        observer: &mut dyn Observer,
    ) -> Vec<Outcome> {
        let mut unmet = BTreeMap::new();
        let mut is_pending = vec![false; self.graph.len()];
        let mut loads = vec![Load::default(); self.pipeline.stages.len()];
        for &id in pending {
            unmet.insert(id, self.graph.producers(id).filter(|&other| !self.is_done(other)).count());
            is_pending[id] = true;
            loads[self.graph[id].stage].instances += usize::from(self.graph[id].step.is_none());
        }
        let (sender, messages) = mpsc::channel();
        let mut coordinator = Coordinator {
            engine: self,
            schedule,
            offload,
            observer,
            sender,
            is_pending: is_pending.into(),
            ready: unmet.iter().filter(|(_, count)| **count == 0).map(|(&id, _)| Step::Prepare(id)).collect(),
            unmet,
            running: BTreeMap::new(),
            siblings: BTreeMap::new(),
            have_ridden: BTreeSet::new(),
            loads,
            in_pool: 0,
            outcomes: Vec::new(),
            stopping: false,
        };
        cutflow_table::pool().in_place_scope(|pool| coordinator.run(pool, &messages));
        let Coordinator { unmet, mut outcomes, .. } = coordinator;
        for slot in &self.slots {
            if let Some(book) = slot.book.lock().take() {
                // The run has failed already, and for a better reason than this could give.
                let _ = book.checkpoint(&self.store);
            }
        }
        for id in unmet.into_keys() {
            let reason = match self.awaited(id) {
                awaited if awaited.is_empty() => "the run stopped at a failure".to_owned(),
                awaited => format!("it needs {awaited}"),
            };
            outcomes.push(Outcome { reason, ..Outcome::new(id, Status::Skipped) });
        }
        outcomes
    }
}

impl<'a> Coordinator<'a, '_> {
    fn run(&mut self, pool: &rayon::Scope<'a>, messages: &mpsc::Receiver<Message<'a>>) {
        loop {
            while self.in_pool < self.schedule.jobs
                && let Some(step) = self.ready.pop_first()
            {
                self.take(step, pool);
            }
            self.engine.store.trace.count("able to run", || self.runnable());
            let has_jobs = self.offload.is_some() && self.running.values().any(|running| running.away > 0);
            if self.in_pool == 0 && !has_jobs {
                return;
            }
            let Ok(message) = messages.recv() else { return };
            self.in_pool -= usize::from(message.sender == Sender::Step);
            self.receive(message);
        }
    }

    /// How many steps could be running now, given threads enough.
    fn runnable(&self) -> usize {
        let tasks: usize = self.running.values().map(|running| running.waiting.len()).sum();
        self.in_pool + tasks + self.ready.iter().filter(|step| !matches!(step, Step::Tasks(_))).count()
    }

    fn take(&mut self, step: Step, pool: &rayon::Scope<'a>) {
        let engine = self.engine;
        match step {
            // A stage whose tasks are all done is still recorded after a failure elsewhere.
            Step::Finish(id) => {
                self.release_siblings(id);
                let Some(running) = self.running.get_mut(&id) else { return };
                let job = running.job.clone();
                let seconds = running.seconds(self.schedule.jobs);
                let results = std::mem::take(&mut running.results).into_iter().flatten().collect();
                self.spawn(pool, id, move || Ok(Reply::Finished { ran: engine.finish(&job, results, seconds)? }));
            }
            _ if self.stopping => {}
            Step::Tasks(id) => self.hand_out(id, pool),
            Step::Prepare(id) => {
                self.loads[engine.graph[id].stage].started += usize::from(engine.graph[id].step.is_none());
                let mut candidates = None;
                if self.offload.is_none() {
                    candidates = Some(Candidates {
                        siblings: self.claim_siblings(id),
                        is_pending: self.is_pending.clone(),
                        outlet: self.schedule.outlet,
                    });
                }
                self.spawn(pool, id, move || engine.prepare(id, candidates).map(Reply::Prepared));
            }
        }
    }

    /// Takes out of the queue the instances that are ready to work through the same parts as this one.
    fn claim_siblings(&mut self, id: Id) -> Vec<Id> {
        let engine = self.engine;
        let is_worth_it = |wire: &&Wire| engine.part_count(wire) > 1 || engine.graph[id].has_variations();
        let Some(wire) = engine.ridden_wire(id).filter(is_worth_it) else { return Vec::new() };
        if self.have_ridden.contains(&id) {
            return Vec::new();
        }
        let mut siblings = Vec::new();
        for other in engine.graph.consumers(wire.sources[0].instance) {
            if siblings.len() < MAX_SIBLINGS
                && !self.have_ridden.contains(&other)
                && engine.ridden_wire(other).is_some_and(|theirs| theirs.is_same(wire))
                && self.ready.remove(&Step::Prepare(other))
            {
                siblings.push(other);
            }
        }
        siblings.sort_unstable();
        self.siblings.insert(id, siblings.clone());
        siblings
    }

    fn release_siblings(&mut self, id: Id) {
        self.ready.extend(self.siblings.remove(&id).unwrap_or_default().into_iter().map(Step::Prepare));
    }

    fn spawn(&mut self, pool: &rayon::Scope<'a>, id: Id, work: impl FnOnce() -> Result<Reply<'a>> + Send + 'a) {
        let sender = self.sender.clone();
        pool.spawn(move |_| _ = sender.send(Message { id, sender: Sender::Step, reply: caught(work) }));
        self.in_pool += 1;
    }

    fn place(&self, id: Id, running: &Running<'_>) -> Destination {
        let instance = &self.engine.graph[id];
        let Some(Offload { placement, .. }) = &self.offload else { return Destination::Here };
        if instance.step.is_some() {
            return Destination::Here;
        }
        let tasks = running.job.tasks.len();
        let was_long =
            || self.engine.previous(id).is_some_and(|last| last.seconds > placement.shortest_job.as_secs_f64());
        let insists = instance.kind.starts_programs
            || running.job.configured.resources != Resources::default()
            || (placement.has_network && running.reads_served_rows)
            || (tasks == 1 && was_long());
        let demand = Demand { insists, tasks, waiting: running.waiting.len() };
        placement.place(&demand, &self.loads[instance.stage], self.schedule.jobs)
    }

    /// Gives the instance's next tasks to the pool, or some or all of its tasks to the other executor.
    fn hand_out(&mut self, id: Id, pool: &rayon::Scope<'a>) {
        let Some(place) = self.running.get(&id).map(|running| self.place(id, running)) else { return };
        let Some(running) = self.running.get_mut(&id) else { return };
        running.since.get_or_insert_with(Instant::now);
        if let Some(tap) = running.tap.take() {
            return self.stream(id, tap, pool);
        }
        let is_local = matches!(place, Destination::Here);
        let executor = match &self.offload {
            Some(offload) if !is_local => &*offload.executor,
            _ => pool as &dyn Executor<'a>,
        };
        let batch_size = match place {
            Destination::Away { tasks, .. } => tasks,
            Destination::Pilot => 1,
            Destination::Here => {
                let share = running.waiting.len().div_ceil(2 * self.schedule.jobs);
                ((LOCAL_BATCH_SECONDS / running.pace) as usize).min(share).max(1)
            }
        };
        let taken = if let Destination::Away { .. } = place { running.waiting.len() } else { batch_size };
        for tasks in Vec::from_iter(running.waiting.drain(..taken)).chunks(batch_size) {
            let sender = self.sender.clone();
            let answered = tasks.to_vec();
            let from = if is_local { Sender::Step } else { Sender::Away };
            let reply = move |done: Result<Done>| {
                let _ = sender.send(Message { id, sender: from, reply: done.map(|done| Reply::Tasks(answered, done)) });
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
            if is_local {
                self.in_pool += 1;
            } else {
                running.away += 1;
            }
        }
        if is_local {
            self.ready.extend(running.next_step(id));
        }
    }

    /// Gives all the instance's tasks to one step, in which the outlet draws them.
    fn stream(&mut self, id: Id, tap: Tap, pool: &rayon::Scope<'a>) {
        let (Some(running), Some(outlet)) = (self.running.get_mut(&id), self.schedule.outlet) else { return };
        let tasks = Vec::from(std::mem::take(&mut running.waiting));
        let job = running.job.clone();
        let engine = self.engine;
        let sender = self.sender.clone();
        let report = move |tasks: Vec<usize>, results: Result<Vec<Obtained>>| {
            let reply = results.map(|results| Reply::Tasks(tasks, Done { tasks: results, seconds: f64::INFINITY }));
            let _ = sender.send(Message { id, sender: Sender::Stream, reply });
        };
        self.spawn(pool, id, move || Ok(Reply::Streamed(job.stream(engine, outlet, &tap, &tasks, &report))));
    }

    fn receive(&mut self, Message { id, sender, reply }: Message<'a>) {
        if !self.unmet.contains_key(&id) {
            // Another of its tasks has failed.
            return;
        }
        match reply {
            Ok(Reply::Prepared(Some(running))) => self.start(id, running),
            Ok(Reply::Tasks(tasks, done)) => {
                if let Err(error) = self.take_results(id, tasks, done, sender != Sender::Away) {
                    self.fail(id, error);
                }
            }
            Ok(Reply::Streamed(tasks)) => {
                if let Some(running) = self.running.get_mut(&id)
                    && !tasks.is_empty()
                {
                    running.waiting.extend(tasks);
                    self.ready.insert(Step::Tasks(id));
                }
            }
            Ok(Reply::Prepared(None) | Reply::Finished { ran: false }) => self.end(id, Status::Cached, None),
            Ok(Reply::Finished { ran: true }) => self.end(id, Status::Ran, None),
            Err(error) => self.fail(id, error),
        }
    }

    fn start(&mut self, id: Id, running: Running<'a>) {
        let job = &running.job;
        let size_if = |is_counted: fn(&Option<Obtained>) -> bool| -> u64 {
            (0..job.tasks.len()).filter(|&task| is_counted(&running.results[task])).map(|task| job.size(task)).sum()
        };
        if running.results.iter().any(|result| result.as_ref().is_none_or(|result| result.ran)) {
            let ridden = size_if(|result| result.as_ref().is_some_and(|result| result.ran));
            self.observer.started(id, ridden + size_if(Option::is_none), job.measure());
            self.observer.advanced(id, ridden);
        }
        self.have_ridden.extend(job.riders.siblings());
        if job.riders.siblings().next().is_none() {
            // Those that did not ride now would not ride with the next of them either.
            if running.left > 0
                && let Some(siblings) = self.siblings.get(&id)
            {
                self.have_ridden.extend(siblings);
            }
            self.release_siblings(id);
        }
        let ran = running.ran;
        if ran.is_none() {
            self.ready.extend(running.next_step(id));
        }
        self.running.insert(id, running);
        if let Some(ran) = ran {
            self.end(id, if ran { Status::Ran } else { Status::Cached }, None);
        }
    }

    fn take_results(&mut self, id: Id, tasks: Vec<usize>, done: Done, is_local: bool) -> Result<()> {
        let Some(running) = self.running.get_mut(&id) else { return Ok(()) };
        if self.engine.graph[id].step.is_none() {
            self.loads[self.engine.graph[id].stage].time(&done);
        }
        running.pace = done.seconds / tasks.len() as f64;
        self.observer.advanced(id, tasks.iter().map(|&task| running.job.size(task)).sum());
        running.left -= tasks.len();
        running.away -= usize::from(!is_local);
        for (task, result) in tasks.into_iter().zip(done.tasks) {
            if !is_local {
                running.job.book.enter(&self.engine.store, &result)?;
            }
            running.results[task] = Some(result);
        }
        self.ready.extend(running.next_step(id));
        Ok(())
    }

    fn fail(&mut self, id: Id, error: anyhow::Error) {
        self.stopping |= !self.schedule.keep_going || error.is::<Damaged>();
        if self.stopping {
            self.offload = None;
        }
        self.end(id, Status::Failed, Some(error));
    }

    /// Once a table's columns are known, a mistake far below it is reported before the stages between them run.
    fn look_below(&mut self, id: Id) {
        let load = &mut self.loads[self.engine.graph[id].stage];
        load.ended += 1;
        // A stage's instances are mostly alike, and a look after each of thousands would take their square.
        if (load.ended == 1 || load.ended == load.instances) && self.engine.was_unforeseen(id) {
            for (other, error) in self.engine.mistakes_below(id, |other| self.unmet.contains_key(&other)) {
                self.fail(other, error);
            }
        }
    }

    fn end(&mut self, id: Id, status: Status, error: Option<anyhow::Error>) {
        self.unmet.remove(&id);
        self.release_siblings(id);
        let mut outcome = Outcome { error, ..Outcome::new(id, status) };
        if let Some(running) = self.running.remove(&id)
            && status != Status::Cached
        {
            outcome.seconds = running.seconds(self.schedule.jobs);
            outcome.reason = running.reason;
        }
        self.observer.ended(&outcome);
        self.outcomes.push(outcome);
        if status == Status::Failed {
            return;
        }
        *self.engine.slots[id].book.lock() = None;
        self.look_below(id);
        for consumer in self.engine.graph.consumers(id) {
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
}
