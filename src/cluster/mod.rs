//! Runs tasks as jobs of a batch system. Each job is this same program, working against the shared cache folder.
//!
//! [`dispatch`] packs, submits, follows and retries jobs. A [`Scheduler`] only speaks one system's dialect.

mod dispatch;
mod htcondor;
mod refusal;
mod session;
mod site;
mod slurm;
pub mod worker;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread::Scope;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cutflow_cache::served::TOKEN_VARIABLE;
use cutflow_cache::{CREDENTIALS, Cache};
pub use site::Site;

use crate::Frontend;
use crate::engine::{Batch, Executor, Offload, Placement};
use cutflow_api::Program;

trait Scheduler: Sync {
    fn name(&self) -> &'static str;

    /// The program that submits.
    fn client(&self) -> &'static str;

    /// What the client is given, in the run's folder, to submit the array. All the jobs are called `run`.
    fn submission(&self, run: &str, folder: &Path, array: &Array<'_>, site: &Site) -> Result<Vec<String>>;

    /// The id of one job of an array, from what the client printed.
    fn job_id(&self, printed: &str, index: usize) -> Option<JobId>;

    /// The state of each job, with one request to each cluster at most.
    fn states(&self, folder: &Path, jobs: &[&JobId]) -> Result<Vec<JobState>>;

    /// Whether the log of a job that the scheduler has forgotten shows that it reached its time limit.
    fn logged_timeout(&self, _log: &Path) -> bool {
        false
    }

    /// The command line that cancels these jobs of one cluster.
    fn cancellation(&self, cluster: Option<&str>, numbers: &[&str]) -> Vec<String>;

    /// The command line that cancels all of a run's jobs on one cluster.
    fn cancellation_of_run(&self, cluster: Option<&str>, run: &str) -> Vec<String>;

    /// The clusters that the site asks for by name.
    fn named_clusters(&self, _site: &Site) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Clone)]
struct JobId {
    /// Such as `101_0` or `3.0`. On another cluster, it may be another job's.
    number: String,
    /// `None` for the default one.
    cluster: Option<String>,
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cluster {
            Some(cluster) => write!(f, "{} on {cluster}", self.number),
            None => f.write_str(&self.number),
        }
    }
}

/// The numbers of the jobs on each cluster.
fn by_cluster<'a>(jobs: &[&'a JobId]) -> BTreeMap<Option<&'a str>, Vec<&'a str>> {
    let mut clusters: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for job in jobs {
        clusters.entry(job.cluster.as_deref()).or_default().push(&job.number);
    }
    clusters
}

/// Jobs that are alike. Job `i` runs `<number>.sh i`, and prints to `<number>.<i>.log`.
struct Array<'a> {
    stage: &'a str,
    number: usize,
    jobs: usize,
    threads: u16,
    megabytes: u64,
    time: Option<Duration>,
    /// Environment variables that the jobs must see.
    variables: Vec<String>,
}

#[derive(Clone)]
enum JobState {
    /// With the reason, if the scheduler gives one.
    Waiting(Option<String>),
    Running,
    Completed,
    /// The scheduler no longer lists it, so it has ended in some way.
    Forgotten,
    TimedOut,
    /// It has ended, or never will. The reason follows the job's name in a sentence.
    Lost(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BatchSystem {
    Slurm,
    Htcondor,
}

pub struct Cluster {
    program: &'static Program,
    frontend: &'static dyn Frontend,
    scheduler: Box<dyn Scheduler>,
    site: Site,
}

impl Cluster {
    pub fn open(
        program: &'static Program,
        frontend: &'static dyn Frontend,
        system: BatchSystem,
        site: Option<&Path>,
    ) -> Result<Self> {
        let scheduler: Box<dyn Scheduler> = match system {
            BatchSystem::Slurm => Box::new(slurm::Slurm),
            BatchSystem::Htcondor => Box::new(htcondor::HtCondor::default()),
        };
        let site = Site::load(site)?;
        let client = scheduler.client();
        ensure!(
            system == BatchSystem::Slurm || site.queue.is_none(),
            "the site file has a `queue`, and HTCondor has no queues. Choose machines with `options`"
        );
        let path = std::env::var_os("PATH").unwrap_or_default();
        ensure!(
            std::env::split_paths(&path).any(|folder| folder.join(client).is_file()),
            "there is no `{client}` on the PATH. Run this where jobs are submitted to {}",
            scheduler.name()
        );
        Ok(Self { program, frontend, scheduler, site })
    }

    /// The thread ends, and cancels the jobs that are left, when the executor is dropped.
    pub fn start<'a: 'scope, 'scope>(&'a self, cache: &'a Cache, scope: &'scope Scope<'scope, '_>) -> Offload<'a> {
        let (sender, inbox) = mpsc::channel();
        let Site { shortest_job, longest_job, max_jobs, .. } = &self.site;
        scope.spawn(move || dispatch::serve(self, cache, &inbox));
        let placement = Placement {
            shortest_job: *shortest_job,
            longest_job: *longest_job,
            max_jobs: max_jobs.get(),
            has_network: self.site.network,
        };
        Offload { executor: Box::new(sender), placement }
    }
}

impl<'a> Executor<'a> for mpsc::Sender<Batch<'a>> {
    fn start(&self, batch: Batch<'a>) {
        if let Err(mpsc::SendError(batch)) = self.send(batch) {
            batch.finish(Err(anyhow::anyhow!("internal error: nothing is left to submit jobs")));
        }
    }
}

/// One of a batch system's clients.
fn client(program: &str) -> Command {
    let mut command = Command::new(program);
    clean_environment(&mut command);
    command.stdin(Stdio::null());
    command
}

/// Clients store their environment where others can read it, so it has no keys and no token.
fn clean_environment(command: &mut Command) {
    // These would hide some jobs from Slurm's clients.
    let is_filter = |name: &str| name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
    let filters = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(|name| is_filter(name));
    for name in filters.chain(CREDENTIALS.map(str::to_owned)).chain([TOKEN_VARIABLE.to_owned()]) {
        command.env_remove(name);
    }
}

/// What a command prints, if it succeeds.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(output.status.success(), "{program} failed: {complaint}");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
