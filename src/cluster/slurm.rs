//! Slurm's dialect. It needs no accounting database: a job writes its own result, and `squeue` says if it is gone.

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;

use super::{Array, Scheduler, Site, State, client, output};

/// Parts of the reasons for which a pending job would wait for ever.
const HOPELESS: [&str; 8] = [
    "held",
    "badconstraints",
    "partitionconfig",
    "partitionnodelimit",
    "partitiontimelimit",
    "perjob",
    "invalidaccount",
    "invalidqos",
];

pub struct Slurm;

fn state(name: &str, reason: &str) -> State {
    let lost = |how: &str| State::Lost(how.to_owned());
    match name {
        "PENDING" if HOPELESS.iter().any(|part| reason.to_lowercase().contains(part)) => {
            State::Lost(format!("cannot start ({reason})"))
        }
        "PENDING" | "CONFIGURING" => State::Waiting,
        "COMPLETED" => State::Completed,
        "TIMEOUT" => State::TimedOut,
        "CANCELLED" => lost("was cancelled"),
        "OUT_OF_MEMORY" => lost("ran out of memory (`resources: {memory: …}` asks for more)"),
        "PREEMPTED" => lost("was preempted"),
        "NODE_FAIL" | "BOOT_FAIL" => lost("lost its node"),
        "FAILED" | "DEADLINE" | "REQUEUE_HOLD" | "SPECIAL_EXIT" => State::Lost(format!("failed ({reason})")),
        _ => State::Running,
    }
}

impl Scheduler for Slurm {
    fn name(&self) -> &'static str {
        "Slurm"
    }

    fn client(&self) -> &'static str {
        "sbatch"
    }

    fn submission(&self, array: &Array<'_>, site: &Site) -> Result<Vec<String>> {
        let mut arguments = vec![
            format!("--comment={}", array.stage),
            format!("--cpus-per-task={}", array.threads),
            "--ntasks=1".to_owned(),
            // Retries are counted here, so Slurm makes none of its own.
            "--no-requeue".to_owned(),
        ];
        // Slurm takes only one way of asking for memory.
        if !site.options.iter().any(|option| option.starts_with("--mem-per-")) {
            arguments.push(format!("--mem={}M", array.megabytes));
        }
        arguments.extend(array.time.map(|time| format!("--time={}", time.as_secs().div_ceil(60))));
        arguments.extend(site.queue.iter().map(|queue| format!("--partition={queue}")));
        arguments.extend(site.account.iter().map(|account| format!("--account={account}")));
        // A later option wins, so the site's can change those above and not those below.
        arguments.extend(site.options.iter().cloned());
        arguments.extend([
            "--parsable".to_owned(),
            format!("--job-name={}", array.run),
            format!("--array=0-{}", array.jobs - 1),
            format!("--output={}.%a.log", array.number),
            format!("{}.sh", array.number),
        ]);
        Ok(arguments)
    }

    fn job_id(&self, printed: &str, index: usize) -> Option<String> {
        let array: u64 = printed.lines().last()?.split(';').next()?.trim().parse().ok()?;
        Some(format!("{array}_{index}"))
    }

    fn states(&self, _: &Path, jobs: &[&str]) -> Result<Vec<State>> {
        // Not by id, since one that Slurm has forgotten is an error.
        let arguments = ["--me", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r"];
        let listing = output(client("squeue").args(arguments))?;
        let listed: HashMap<&str, &str> = listing.lines().filter_map(|line| line.split_once('|')).collect();
        let look = |job: &&str| match listed.get(job).and_then(|rest| rest.split_once('|')) {
            Some((name, reason)) => state(name, reason),
            None => State::Lost("left the queue without running".to_owned()),
        };
        Ok(jobs.iter().map(look).collect())
    }

    fn cancellation(&self, jobs: &[&str]) -> Vec<String> {
        ["scancel", "--quiet"].iter().chain(jobs).map(|&word| word.to_owned()).collect()
    }

    fn cancellation_of_run(&self, run: &str) -> Vec<String> {
        self.cancellation(&["--me", "--name", run])
    }
}
