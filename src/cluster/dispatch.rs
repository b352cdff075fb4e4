//! Packs batches into jobs and jobs into arrays, follows them, and sends again those that are lost.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use cutflow_cache::{Cache, entries};

use super::session::Session;
use super::worker::{ORDERS, Orders, REPLY, read_reply};
use super::{Array, Cluster, State};
use crate::engine::Batch;
use crate::wording::count;

/// How often new batches are submitted and replies looked for. Only a poll asks anything of the scheduler.
const TICK: Duration = Duration::from_secs(1);
/// Slurm's usual limit.
const MAX_ARRAY: usize = 1000;
/// At the cap on jobs, the next array waits until this share of the cap is free.
const FREE_SHARE: usize = 10;
/// A node may be slower than the machine on which a task was timed.
const SLOWDOWN: f64 = 4.0;
const STARTING_TIME: Duration = Duration::from_mins(5);
/// How long a network file system may take to show a file from another machine.
const FILE_LATENCY: Duration = Duration::from_secs(90);
/// How long a scheduler may be busy or away.
const OUTAGE: Duration = Duration::from_mins(15);
const LONG_WAIT: Duration = Duration::from_mins(10);
/// Parts of the complaints that pass by themselves.
const PASSING: [&str; 5] = ["timed out", "temporarily", "unable to contact", "failed to connect", "maxsubmit"];

struct Job<'a> {
    /// Of one stage, and with the same resources.
    batches: Vec<Batch<'a>>,
    losses: u32,
    timeouts: u32,
}

struct Flight<'a> {
    job: Job<'a>,
    id: String,
    completed: Option<Instant>,
}

struct Dispatcher<'a> {
    cluster: &'a Cluster,
    cache: &'a Cache,
    session: Session<'a>,
    waiting: VecDeque<Job<'a>>,
    /// By array and index.
    flying: BTreeMap<(usize, usize), Flight<'a>>,
    arrays: usize,
    last_poll: Instant,
    /// Since when, and how lately, submissions have failed for a passing reason.
    refused: Option<(Instant, Instant)>,
    unanswered: Option<Instant>,
    /// Since when every job has been waiting.
    idle: Instant,
    has_failures: bool,
}

/// Runs until the inbox closes.
pub fn serve<'a>(cluster: &'a Cluster, cache: &'a Cache, inbox: &Receiver<Batch<'a>>) {
    let Ok(first) = inbox.recv() else { return };
    let session = match Session::start(cluster, cache) {
        Ok(session) => session,
        Err(error) => {
            return [first].into_iter().chain(inbox).for_each(|batch| batch.finish(Err(anyhow!("{error:#}"))));
        }
    };
    let (waiting, flying, arrays, refused, unanswered, has_failures) = Default::default();
    let (last_poll, idle) = (Instant::now(), Instant::now());
    let mut dispatcher = Dispatcher {
        cluster,
        cache,
        session,
        waiting,
        flying,
        arrays,
        last_poll,
        refused,
        unanswered,
        idle,
        has_failures,
    };
    dispatcher.pack(first);
    let (tick, mut last_tick) = (TICK.min(cluster.site.poll), Instant::now());
    loop {
        match inbox.recv_timeout(tick.saturating_sub(last_tick.elapsed())) {
            Ok(batch) => dispatcher.pack(batch),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                dispatcher.tend();
                last_tick = Instant::now();
            }
        }
    }
    dispatcher.session.close(!dispatcher.flying.is_empty(), dispatcher.has_failures);
}

impl<'a> Job<'a> {
    fn is_like(&self, batch: &Batch<'a>) -> bool {
        (self.batches[0].stage(), self.batches[0].resources) == (batch.stage(), batch.resources)
    }

    fn seconds(&self) -> Option<f64> {
        self.batches.iter().map(|batch| Some(batch.estimate?.batch)).sum()
    }

    /// It doubles after each time that it was reached.
    fn time_limit(&self) -> Option<Duration> {
        let tasks: usize = self.batches.iter().map(Batch::task_count).sum();
        let asked = self.batches[0].resources.time.map(|time| time.saturating_mul(tasks as u32));
        let likely = self.seconds().map(|seconds| Duration::from_secs_f64(SLOWDOWN * seconds));
        // A task's limit is for the worst of them, so it would be far too much for each of many.
        let limit = match (self.batches[0].resources.time, likely) {
            (Some(one), Some(likely)) => asked.min(Some(one.saturating_add(likely))),
            _ => asked.or(likely),
        };
        limit.map(|limit| limit.saturating_add(STARTING_TIME).saturating_mul(1 << self.timeouts.min(8)))
    }

    fn fail(self, message: &str) {
        self.batches.into_iter().for_each(|batch| batch.finish(Err(anyhow!("{message}"))));
    }
}

impl<'a> Dispatcher<'a> {
    /// Short batches share a job, even those of different instances.
    fn pack(&mut self, batch: Batch<'a>) {
        let has_room = |job: &&mut Job<'a>| {
            let fits = job.seconds().zip(batch.estimate).is_some_and(|(full, more)| full + more.batch <= more.job);
            fits && job.losses == 0
        };
        match self.waiting.iter_mut().rfind(|job| job.is_like(&batch)).filter(has_room) {
            Some(job) => job.batches.push(batch),
            None => self.waiting.push_back(Job { batches: vec![batch], losses: 0, timeouts: 0 }),
        }
    }

    fn tend(&mut self) {
        let site = &self.cluster.site;
        if self.flying.is_empty() {
            (self.last_poll, self.idle) = (Instant::now(), Instant::now());
        } else {
            // The states come first: a job that had ended by then has left any reply that it is going to.
            let states = if self.last_poll.elapsed() >= site.poll { self.poll() } else { Vec::new() };
            self.collect_replies();
            self.judge(states);
        }
        while !self.waiting.is_empty() && self.refused.is_none_or(|(_, last)| last.elapsed() >= site.poll) {
            let room = site.max_jobs.get() - self.flying.len();
            if room < self.waiting.len().min(site.max_jobs.get().div_ceil(FREE_SHARE)) {
                return;
            }
            self.submit(room.min(MAX_ARRAY));
        }
    }

    /// Writes a job's orders, and leaves out the batches that have none.
    fn write_orders(&self, mut job: Job<'a>, place: (usize, usize)) -> Option<Job<'a>> {
        let mut orders = Vec::new();
        for batch in std::mem::take(&mut job.batches) {
            match batch.order() {
                Some(Ok(order)) => {
                    orders.push(order);
                    job.batches.push(batch);
                }
                Some(Err(error)) => batch.finish(Err(error)),
                None => {}
            }
        }
        let (cache, same_software) = (self.cache.folder().to_owned(), self.cluster.site.same_software);
        let orders = Orders { cache, distrusts: self.cache.distrusts(), same_software, orders };
        match orders.write(self.cluster.program, &self.session.file(place, ORDERS)) {
            Ok(()) => Some(job).filter(|job| !job.batches.is_empty()),
            Err(error) => {
                job.fail(&format!("{error:#}"));
                None
            }
        }
    }

    /// Submits the first waiting job, with others like it.
    fn submit(&mut self, room: usize) {
        self.arrays += 1;
        let mut jobs: Vec<Job<'a>> = Vec::new();
        for job in std::mem::take(&mut self.waiting) {
            if jobs.len() < room && jobs.first().is_none_or(|first| first.is_like(&job.batches[0])) {
                jobs.extend(self.write_orders(job, (self.arrays, jobs.len())));
            } else {
                self.waiting.push_back(job);
            }
        }
        let Some(first) = jobs.first().map(|job| &job.batches[0]) else { return };
        let variables = jobs.iter().flat_map(|job| &job.batches).flat_map(Batch::variables);
        let array = Array {
            run: &self.session.name,
            folder: &self.session.folder,
            stage: first.stage(),
            number: self.arrays,
            jobs: jobs.len(),
            threads: first.resources.threads.map_or(1, Into::into),
            megabytes: first.resources.memory.unwrap_or(self.cluster.site.memory).div_ceil(1 << 20),
            time: jobs.iter().map(Job::time_limit).collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max()),
            variables: Vec::from_iter(variables.collect::<std::collections::BTreeSet<_>>()),
        };
        let (submitted, refused) = (self.session.submit(&array), self.refused.take());
        let since = refused.map_or_else(Instant::now, |(since, _)| since);
        match submitted.map_err(|error| format!("{error:#}")) {
            Ok(ids) => {
                let (system, jobs_sent) = (self.cluster.scheduler.name(), count(ids.len(), "job"));
                self.cluster.frontend.say(&format!("{}: {jobs_sent} sent to {system}, from {}", array.stage, ids[0]));
                for (index, (job, id)) in jobs.into_iter().zip(ids).enumerate() {
                    self.flying.insert((self.arrays, index), Flight { job, id, completed: None });
                }
            }
            Err(error)
                if PASSING.iter().any(|part| error.to_lowercase().contains(part)) && since.elapsed() < OUTAGE =>
            {
                if refused.is_none() {
                    self.cluster.frontend.say(&format!(
                        "warning: {error}. Trying again for up to {}",
                        humantime::format_duration(OUTAGE)
                    ));
                }
                self.refused = Some((since, Instant::now()));
                self.waiting.extend(jobs);
            }
            Err(error) => jobs.into_iter().for_each(|job| job.fail(&error)),
        }
    }

    fn poll(&mut self) -> Vec<((usize, usize), State)> {
        let ids: Vec<&str> = self.flying.values().map(|flight| flight.id.as_str()).collect();
        let states: Result<Vec<State>> = self.cluster.scheduler.states(&self.session.folder, &ids);
        self.last_poll = Instant::now();
        let unanswered = self.unanswered.take();
        let states = states.unwrap_or_else(|error| {
            if unanswered.is_none() {
                self.cluster.frontend.say(&format!("warning: {error:#}. The jobs go on meanwhile"));
            }
            let since = *self.unanswered.insert(unanswered.unwrap_or(self.last_poll));
            let lost = State::Lost(format!("could not be followed ({error:#})"));
            vec![lost; if since.elapsed() > OUTAGE { ids.len() } else { 0 }]
        });
        if !states.iter().all(|state| matches!(state, State::Waiting)) {
            self.idle = Instant::now();
        } else if self.idle.elapsed() > LONG_WAIT {
            self.cluster.frontend.say(&format!(
                "Waiting for {} to start {} or any other job",
                self.cluster.scheduler.name(),
                ids[0]
            ));
            self.idle = Instant::now();
        }
        self.flying.keys().copied().zip(states).collect()
    }

    /// One listing serves all the jobs, and makes a network file system look afresh.
    fn collect_replies(&mut self) {
        let place = |entry: std::fs::DirEntry| {
            let name = entry.file_name();
            let (array, index) = name.to_str()?.strip_suffix(REPLY)?.strip_suffix('.')?.split_once('.')?;
            Some((array.parse().ok()?, index.parse().ok()?))
        };
        for place in Vec::from_iter(entries(&self.session.folder).filter_map(place)) {
            let Some(results) = read_reply(&self.session.file(place, REPLY)) else { continue };
            let Some(Flight { job, .. }) = self.flying.remove(&place) else { continue };
            for (batch, mut result) in job.batches.into_iter().zip(results) {
                // What it found in the cache may be the work of its earlier tries.
                result.iter_mut().flat_map(|done| done.tasks.first_mut()).for_each(|task| task.ran |= job.losses > 0);
                batch.finish(result);
            }
            for extension in [ORDERS, REPLY, "log"] {
                let _ = std::fs::remove_file(self.session.file(place, extension));
            }
        }
    }

    fn judge(&mut self, states: Vec<((usize, usize), State)>) {
        let mut lost = Vec::new();
        for (place, state) in states {
            let Some(flight) = self.flying.get_mut(&place) else { continue };
            let reason = match state {
                State::Waiting | State::Running => continue,
                State::Completed if flight.completed.get_or_insert_with(Instant::now).elapsed() < FILE_LATENCY => {
                    continue;
                }
                State::Completed => "left no result (the nodes must share the cache's folder)".to_owned(),
                State::TimedOut => {
                    flight.job.timeouts += 1;
                    "reached its time limit".to_owned()
                }
                State::Lost(reason) => reason,
            };
            lost.extend(self.flying.remove(&place).map(|flight| (place, flight, reason)));
        }
        // One that is held or evicted is still in the queue.
        self.session.cancel(&Vec::from_iter(lost.iter().map(|(_, flight, _)| flight.id.as_str())));
        for (place, Flight { mut job, id, .. }, reason) in lost {
            let (what, retries) =
                (format!("{} job {id} {reason}", self.cluster.scheduler.name()), self.cluster.site.retries);
            job.losses += 1;
            if job.losses <= retries {
                self.cluster.frontend.say(&format!(
                    "warning: {}: {what}. Retry {} of {retries}",
                    job.batches[0].stage(),
                    job.losses
                ));
                self.waiting.push_front(job);
            } else {
                let (log, tries) = (cutflow_api::log_tail(&self.session.file(place, "log")), job.losses as usize);
                job.fail(&format!("after {}, {what}{log}", count(tries, "attempt")));
                self.has_failures = true;
            }
        }
    }
}
