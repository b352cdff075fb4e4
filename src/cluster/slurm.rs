//! Slurm's dialect. It needs no accounting database: a job writes its own result, and `squeue` says if it is gone.

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;

use super::{Array, JobId, JobState, Scheduler, Site, by_cluster, client, output};

/// Parts of the reasons for which a pending job would wait for ever, in small letters.
///
/// `InvalidAccount` is none of them: with no accounting database, Slurm 23.11 gives it to every job that has to wait.
/// Nor is `PartitionNodeLimit`, which passes when nodes come back up.
const HOPELESS: [&str; 11] = [
    "held",
    "badconstraints",
    "partitionconfig",
    "partitiontimelimit",
    "perjob",
    "pernode",
    "maxmemperlimit",
    "qosmin",
    "invalidqos",
    "qosnotallowed",
    "accountnotallowed",
];
/// What Slurm writes to the log of a job that it stops for its time.
const TIMEOUT_IN_LOG: &str = "DUE TO TIME LIMIT";

pub struct Slurm;

fn state(name: &str, reason: &str) -> JobState {
    let lost = |how: &str| JobState::Lost(how.to_owned());
    match name {
        "PENDING" if HOPELESS.iter().any(|part| reason.to_lowercase().contains(part)) => {
            JobState::Lost(format!("cannot start ({reason})"))
        }
        "RESV_DEL_HOLD" | "REQUEUE_HOLD" => JobState::Lost(format!("cannot start ({reason})")),
        "PENDING" | "CONFIGURING" | "REQUEUED" | "REQUEUE_FED" => {
            JobState::Waiting(Some(reason).filter(|reason| *reason != "None").map(str::to_owned))
        }
        "COMPLETED" => JobState::Completed,
        "TIMEOUT" => JobState::TimedOut,
        "CANCELLED" => lost("was cancelled"),
        "OUT_OF_MEMORY" => lost("ran out of memory (`resources: {memory: …}` asks for more)"),
        "PREEMPTED" => lost("was preempted"),
        "NODE_FAIL" | "BOOT_FAIL" => lost("lost its node"),
        "FAILED" | "DEADLINE" | "SPECIAL_EXIT" => JobState::Lost(format!("failed ({reason})")),
        _ => JobState::Running,
    }
}

/// A client's command line for one cluster.
fn command_line(program: &str, cluster: Option<&str>, arguments: &[&str]) -> Vec<String> {
    let mut words = vec![program.to_owned()];
    words.extend(cluster.map(|cluster| format!("--clusters={cluster}")));
    words.extend(arguments.iter().map(|&argument| argument.to_owned()));
    words
}

impl Scheduler for Slurm {
    fn name(&self) -> &'static str {
        "Slurm"
    }

    fn client(&self) -> &'static str {
        "sbatch"
    }

    fn submission(&self, run: &str, _: &Path, array: &Array<'_>, site: &Site) -> Result<Vec<String>> {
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
            format!("--job-name={run}"),
            format!("--array=0-{}", array.jobs - 1),
            format!("--output={}.%a.log", array.number),
            format!("{}.sh", array.number),
        ]);
        Ok(arguments)
    }

    /// `--parsable` prints `101`, or `101;cluster`.
    fn job_id(&self, printed: &str, index: usize) -> Option<JobId> {
        let mut fields = printed.lines().last()?.trim().split(';');
        let array: u64 = fields.next()?.parse().ok()?;
        Some(JobId { number: format!("{array}_{index}"), cluster: fields.next().map(str::to_owned) })
    }

    fn states(&self, _: &Path, jobs: &[&JobId]) -> Result<Vec<JobState>> {
        // Not by id, since one that Slurm has forgotten is an error.
        let arguments = ["--me", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r"];
        let mut listed = HashMap::default();
        for cluster in by_cluster(jobs).into_keys() {
            let words = command_line("squeue", cluster, &arguments);
            for line in output(client(&words[0]).args(&words[1..]))?.lines() {
                if let [number, name, reason] = Vec::from_iter(line.splitn(3, '|'))[..] {
                    listed.insert((cluster, number.to_owned()), state(name, reason));
                }
            }
        }
        let state_of = |job: &&JobId| listed.get(&(job.cluster.as_deref(), job.number.clone())).cloned();
        Ok(jobs.iter().map(|job| state_of(job).unwrap_or(JobState::Forgotten)).collect())
    }

    fn logged_timeout(&self, log: &Path) -> bool {
        cutflow_api::log_tail(log).contains(TIMEOUT_IN_LOG)
    }

    fn cancellation(&self, cluster: Option<&str>, numbers: &[&str]) -> Vec<String> {
        command_line("scancel", cluster, &[&["--quiet"], numbers].concat())
    }

    /// The run's name is random, so it needs no `--me`, which Slurm before 22.05 lacks.
    fn cancellation_of_run(&self, cluster: Option<&str>, run: &str) -> Vec<String> {
        self.cancellation(cluster, &["--name", run])
    }

    fn named_clusters(&self, site: &Site) -> Vec<String> {
        let mut names =
            std::env::var("SBATCH_CLUSTERS").or_else(|_| std::env::var("SLURM_CLUSTERS")).unwrap_or_default();
        let mut options = site.options.iter();
        while let Some(option) = options.next() {
            let Some(rest) = ["--clusters", "-M"].iter().find_map(|flag| option.strip_prefix(flag)) else { continue };
            names = match rest.trim_start_matches('=') {
                "" => options.next().cloned().unwrap_or_default(),
                given => given.to_owned(),
            };
        }
        names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }
}
