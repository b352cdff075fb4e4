//! Packs batches into jobs and jobs into arrays, follows them, and sends again those that are lost.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use cutflow_cache::{Cache, entries};

use super::refusal::Refusal;
use super::session::Session;
use super::worker::{ORDERS, Orders, REPLY, read_reply};
use super::{Array, Cluster, JobId, JobState};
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
/// How long a scheduler may be busy or away.
const OUTAGE: Duration = Duration::from_mins(15);
const LONG_WAIT: Duration = Duration::from_mins(10);

struct Job<'a> {
    /// Of one stage, and with the same resources.
    batches: Vec<Batch<'a>>,
    losses: u32,
    /// How long it had run when it was last stopped for its time.
    stopped_after: Option<Duration>,
}

struct Flight<'a> {
    job: Job<'a>,
    id: JobId,
    time_limit: Option<Duration>,
    /// When it was last seen to wait, or else submitted.
    waited: Instant,
    /// When it was first seen to have ended.
    ended: Option<Instant>,
}

/// A time in which no submission has gone through.
#[derive(Clone, Copy)]
struct Refused {
    since: Instant,
    latest: Instant,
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
    refused: Option<Refused>,
    /// It halves when the scheduler finds an array too large, and doubles when one is taken.
    largest_array: usize,
    has_met_limit: bool,
    /// Whether a submission that seemed to fail may have gone through.
    may_have_strays: bool,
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
            for batch in [first].into_iter().chain(inbox) {
                batch.finish(Err(anyhow!("{error:#}")));
            }
            return;
        }
    };
    let mut dispatcher = Dispatcher {
        cluster,
        cache,
        session,
        waiting: VecDeque::new(),
        flying: BTreeMap::new(),
        arrays: 0,
        last_poll: Instant::now(),
        refused: None,
        largest_array: MAX_ARRAY,
        has_met_limit: false,
        may_have_strays: false,
        unanswered: None,
        idle: Instant::now(),
        has_failures: false,
    };
    dispatcher.pack(first);
    let tick = TICK.min(cluster.site.poll);
    let mut last_tick = Instant::now();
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
    let may_have_jobs = !dispatcher.flying.is_empty() || dispatcher.may_have_strays;
    dispatcher.session.close(may_have_jobs, dispatcher.has_failures);
}

impl<'a> Job<'a> {
    fn is_like(&self, batch: &Batch<'a>) -> bool {
        (self.batches[0].stage(), self.batches[0].resources) == (batch.stage(), batch.resources)
    }

    fn seconds(&self) -> Option<f64> {
        self.batches.iter().map(|batch| Some(batch.estimate?.batch)).sum()
    }

    /// After one was reached, it is twice that.
    fn time_limit(&self) -> Option<Duration> {
        let tasks: usize = self.batches.iter().map(Batch::task_count).sum();
        let asked = self.batches[0].resources.time.map(|time| time.saturating_mul(tasks as u32));
        let likely = self.seconds().map(|seconds| Duration::from_secs_f64(SLOWDOWN * seconds));
        // A task's limit is for the worst of them, so it would be far too much for each of many.
        let limit = match (self.batches[0].resources.time, likely) {
            (Some(one), Some(likely)) => asked.min(Some(one.saturating_add(likely))),
            _ => asked.or(likely),
        };
        let limit = limit.map(|limit| limit.saturating_add(STARTING_TIME));
        limit.max(self.stopped_after.map(|time| time.saturating_mul(2)))
    }

    fn fail(self, message: &str) {
        for batch in self.batches {
            batch.finish(Err(anyhow!("{message}")));
        }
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
            None => self.waiting.push_back(Job { batches: vec![batch], losses: 0, stopped_after: None }),
        }
    }

    fn tend(&mut self) {
        let site = &self.cluster.site;
        if self.flying.is_empty() {
            self.last_poll = Instant::now();
            self.idle = Instant::now();
        } else {
            // The states come first: a job that had ended by then has left any reply that it is going to.
            let states = if self.last_poll.elapsed() >= site.poll { self.poll() } else { Vec::new() };
            self.collect_replies();
            self.judge(states);
        }
        while !self.waiting.is_empty() && self.refused.is_none_or(|refused| refused.latest.elapsed() >= site.poll) {
            let room = site.max_jobs.get() - self.flying.len();
            if room < self.waiting.len().min(site.max_jobs.get().div_ceil(FREE_SHARE)) {
                return;
            }
            self.submit(room.min(self.largest_array));
        }
    }

    /// Writes a job's orders, and leaves out the batches that have none.
    fn write_orders(&self, mut job: Job<'a>, place: (usize, usize)) -> Option<Job<'a>> {
        let mut orders = Vec::new();
        for batch in std::mem::take(&mut job.batches) {
            match batch.order(self.cluster.site.network) {
                Some(Ok(order)) => {
                    orders.push(order);
                    job.batches.push(batch);
                }
                Some(Err(error)) => batch.finish(Err(error)),
                None => {}
            }
        }
        let cache = self.cache.folder().to_owned();
        let same_software = self.cluster.site.same_software;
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
        let stage = first.stage().to_owned();
        let array = Array {
            stage: &stage,
            number: self.arrays,
            jobs: jobs.len(),
            threads: first.resources.threads.map_or(1, Into::into),
            megabytes: first.resources.memory.unwrap_or(self.cluster.site.memory).div_ceil(1 << 20),
            time: jobs.iter().map(Job::time_limit).collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max()),
            variables: Vec::from_iter(variables.collect::<std::collections::BTreeSet<_>>()),
        };
        match self.session.submit(&array) {
            Ok(ids) => {
                let system = self.cluster.scheduler.name();
                self.say(&format!("{stage}: {} sent to {system}, from {}", count(ids.len(), "job"), ids[0]));
                self.refused = None;
                self.largest_array = MAX_ARRAY.min(2 * self.largest_array);
                for (index, (job, id)) in jobs.into_iter().zip(ids).enumerate() {
                    let flight = Flight { job, id, time_limit: array.time, waited: Instant::now(), ended: None };
                    self.flying.insert((self.arrays, index), flight);
                }
            }
            Err(error) => self.handle_refusal(jobs, format!("{error:#}")),
        }
    }

    fn say(&self, message: &str) {
        self.cluster.frontend.say(message);
    }

    /// Keeps the jobs for another try, unless none can succeed.
    fn handle_refusal(&mut self, jobs: Vec<Job<'a>>, mut complaint: String) {
        let refusal = Refusal::of(&complaint);
        let is_limit = matches!(refusal, Refusal::TooManyJobs | Refusal::TooLargeArray);
        let can_halve = is_limit && jobs.len() > 1;
        let earlier = self.refused.take();
        // Waiting for this run's own jobs to end is no outage.
        let waits_for_own_jobs = refusal == Refusal::TooManyJobs && !self.flying.is_empty();
        let since = match earlier {
            Some(refused) if !waits_for_own_jobs => refused.since,
            _ => Instant::now(),
        };
        let may_pass = matches!(refusal, Refusal::TooManyJobs | Refusal::Outage) && since.elapsed() < OUTAGE;
        if is_limit {
            complaint += &format!(". The site's limit is below `max_jobs`, which is {}", self.cluster.site.max_jobs);
        }
        self.may_have_strays |= refusal == Refusal::Outage;
        if !can_halve && !may_pass {
            for job in jobs {
                job.fail(&complaint);
            }
            return;
        }
        if is_limit && !self.has_met_limit {
            self.say(&format!("warning: {complaint}. Sending fewer jobs at a time"));
        } else if !is_limit && earlier.is_none() {
            self.say(&format!("warning: {complaint}. Trying again for up to {}", humantime::format_duration(OUTAGE)));
        }
        self.has_met_limit |= is_limit;
        if is_limit {
            self.largest_array = jobs.len().div_ceil(2);
        }
        self.refused = if can_halve { earlier } else { Some(Refused { since, latest: Instant::now() }) };
        for job in jobs.into_iter().rev() {
            self.waiting.push_front(job);
        }
    }

    fn poll(&mut self) -> Vec<((usize, usize), JobState)> {
        let ids: Vec<&JobId> = self.flying.values().map(|flight| &flight.id).collect();
        let answer = self.cluster.scheduler.states(&self.session.folder, &ids);
        self.last_poll = Instant::now();
        let unanswered = self.unanswered.take();
        let states = match answer {
            Ok(states) => states,
            Err(error) => {
                if unanswered.is_none() {
                    self.say(&format!("warning: {error:#}. The jobs go on meanwhile"));
                }
                let since = *self.unanswered.insert(unanswered.unwrap_or(self.last_poll));
                if since.elapsed() <= OUTAGE {
                    return Vec::new();
                }
                vec![JobState::Lost(format!("could not be followed ({error:#})")); ids.len()]
            }
        };
        if !states.iter().all(|state| matches!(state, JobState::Waiting(_))) {
            self.idle = Instant::now();
        } else if let JobState::Waiting(reason) = &states[0]
            && self.idle.elapsed() > LONG_WAIT
        {
            let reason = reason.as_ref().map_or_else(String::new, |reason| format!(" ({reason})"));
            self.say(&format!(
                "Waiting for {} to start {}{reason} or any other job",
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
                if job.losses > 0
                    && let Ok(done) = &mut result
                    && let Some(task) = done.tasks.first_mut()
                {
                    task.ran = true;
                }
                batch.finish(result);
            }
            for extension in [ORDERS, REPLY, "log"] {
                let _ = std::fs::remove_file(self.session.file(place, extension));
            }
        }
    }

    /// Sends again the jobs that have ended without a reply, or never will start.
    fn judge(&mut self, states: Vec<((usize, usize), JobState)>) {
        let Cluster { scheduler, site, .. } = self.cluster;
        let mut lost = Vec::new();
        for (place, mut state) in states {
            let Some(flight) = self.flying.get_mut(&place) else { continue };
            if matches!(state, JobState::Forgotten) && scheduler.logged_timeout(&self.session.file(place, "log")) {
                state = JobState::TimedOut;
            }
            if let Some(reason) = flight.loss(state, site.file_latency) {
                lost.extend(self.flying.remove(&place).map(|flight| (place, flight, reason)));
            }
        }
        // One that is held or evicted is still in the queue.
        self.session.cancel(&Vec::from_iter(lost.iter().map(|(_, flight, _)| &flight.id)));
        for (place, Flight { mut job, id, .. }, reason) in lost {
            let what = format!("{} job {id} {reason}", scheduler.name());
            job.losses += 1;
            if job.losses <= site.retries {
                self.say(&format!(
                    "warning: {}: {what}. Retry {} of {}",
                    job.batches[0].stage(),
                    job.losses,
                    site.retries
                ));
                self.waiting.push_front(job);
            } else {
                let log = cutflow_api::log_tail(&self.session.file(place, "log"));
                let attempts = count(job.losses as usize, "attempt");
                job.fail(&format!("after {attempts}, {what}{log}"));
                self.has_failures = true;
            }
        }
    }
}

impl Flight<'_> {
    /// How it was lost, if a job that has not replied is in this state.
    fn loss(&mut self, state: JobState, file_latency: Duration) -> Option<String> {
        match state {
            JobState::Waiting(_) => {
                self.waited = Instant::now();
                None
            }
            JobState::Running => None,
            JobState::Completed | JobState::Forgotten => {
                let is_overdue = self.ended.get_or_insert_with(Instant::now).elapsed() >= file_latency;
                is_overdue.then(|| "ended and left no result (the nodes must share the cache's folder)".to_owned())
            }
            JobState::TimedOut => {
                // With no limit of ours, it met the cluster's default.
                self.job.stopped_after = Some(self.time_limit.unwrap_or(self.waited.elapsed().max(STARTING_TIME)));
                Some("reached its time limit".to_owned())
            }
            JobState::Lost(reason) => Some(reason),
        }
    }
}
