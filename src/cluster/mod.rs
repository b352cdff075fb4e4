//! Runs tasks as jobs of a batch system. Each job is this same program, working against the shared cache folder.
//!
//! [`dispatch`] packs, submits, follows and retries jobs. A [`Scheduler`] only speaks one system's dialect.

mod dispatch;
mod htcondor;
mod session;
mod site;
mod slurm;
pub mod worker;

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread::Scope;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cutflow_cache::{CREDENTIALS, Cache};
pub use site::Site;

use crate::Frontend;
use crate::engine::{Batch, Executor, Offload, Placement};
use cutflow_api::Program;

trait Scheduler: Sync {
    fn name(&self) -> &'static str;

    /// The program that submits.
    fn client(&self) -> &'static str;

    /// What the client is given, in the run's folder, to submit the array.
    fn submission(&self, array: &Array<'_>, site: &Site) -> Result<Vec<String>>;

    /// The id of one job of an array, from what the client printed.
    fn job_id(&self, printed: &str, index: usize) -> Option<String>;

    /// The state of each job, with one request at most.
    fn states(&self, folder: &Path, jobs: &[&str]) -> Result<Vec<State>>;

    /// The command line that cancels these jobs.
    fn cancellation(&self, jobs: &[&str]) -> Vec<String>;

    /// The command line that cancels all of a run's jobs.
    fn cancellation_of_run(&self, run: &str) -> Vec<String>;
}

/// Jobs that are alike. Job `i` runs `<number>.sh i`, and prints to `<number>.<i>.log`.
struct Array<'a> {
    /// What all the run's jobs are called.
    run: &'a str,
    folder: &'a Path,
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
enum State {
    Waiting,
    Running,
    Completed,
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
        let (site, client) = (Site::load(site)?, scheduler.client());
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
        let ((sender, inbox), Site { shortest_job, longest_job, max_jobs, .. }) = (mpsc::channel(), &self.site);
        scope.spawn(move || dispatch::serve(self, cache, &inbox));
        let placement = Placement { shortest_job: *shortest_job, longest_job: *longest_job, max_jobs: max_jobs.get() };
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

/// One of a batch system's clients. They store their environment where others can read it, so it has no keys.
fn client(program: &str) -> Command {
    let mut command = Command::new(program);
    // These would hide some jobs from Slurm's clients.
    let is_filter = |name: &str| name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
    let filters = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(|name| is_filter(name));
    for name in filters.chain(CREDENTIALS.map(str::to_owned)) {
        command.env_remove(name);
    }
    command.stdin(Stdio::null());
    command
}

/// What a command prints, if it succeeds.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(output.status.success(), "{program} failed: {complaint}");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
