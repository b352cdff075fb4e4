//! HTCondor's dialect. Jobs are followed in the run's event log, which asks nothing of the scheduler.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
use cutflow_cache::CREDENTIALS;
use cutflow_cache::served::GRID_VARIABLES;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Array, JobId, JobState, Scheduler, Site};

const EVENT_LOG: &str = "events.log";
const END_OF_EVENT: &str = "\n...\n";
/// A job's variables can be read by the pool's other users, so only those go along that say where software is, and
/// those that a node needs to confirm a key.
const USUAL_VARIABLES: [&str; 12] = [
    "PATH",
    "HOME",
    "USER",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "PYTHONHOME",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "XDG_STATE_HOME",
    "CUTFLOW_SALT",
];
/// With one of these, the site decides how long a job may run.
const SITE_TIME_LIMITS: [&str; 3] = ["jobflavour", "maxruntime", "allowed_job_duration"];
/// Parts of the reasons for which a job that ran too long is held or removed, in small letters.
const TIMEOUTS: [&str; 5] =
    ["allowed job duration", "allowed execute duration", "wall time exceeded", "walltime", "maxruntime"];

#[derive(Default)]
pub struct HtCondor(Mutex<Events>);

#[derive(Default)]
struct Events {
    log: std::path::PathBuf,
    /// How much of the log has been read.
    bytes: u64,
    states: HashMap<String, JobState>,
}

/// An event is like `005 (012.003.000) DATE Job terminated.`, with the details in the next lines.
fn parse(event: &str) -> Option<(String, JobState)> {
    let (code, rest) = event.split_once(" (")?;
    let mut id = rest.split('.').map(|number| number.parse::<u64>().ok());
    let detail = event.lines().nth(1).unwrap_or_default().trim();
    let state = match code {
        "001" => JobState::Running,
        "004" => JobState::Lost("was evicted".to_owned()),
        "005" if detail.contains("(return value 0)") => JobState::Completed,
        "005" => JobState::Lost(format!("failed ({})", detail.rsplit('(').next()?.trim_end_matches(')'))),
        "002" | "007" | "024" => JobState::Lost(format!("failed ({detail})")),
        "009" | "012" if TIMEOUTS.iter().any(|part| detail.to_lowercase().contains(part)) => JobState::TimedOut,
        "009" if detail.is_empty() || detail.starts_with("via condor_rm") => JobState::Lost("was removed".to_owned()),
        "009" => JobState::Lost(format!("was removed ({detail})")),
        "012" => JobState::Lost(format!("was held ({detail})")),
        _ => return None,
    };
    Some((format!("{}.{}", id.next()??, id.next()??), state))
}

fn sets_time_limit(line: &str) -> bool {
    let name = line.split('=').next().unwrap_or_default().trim().to_lowercase();
    SITE_TIME_LIMITS.contains(&name.trim_start_matches('+').trim_start_matches("my."))
}

impl Scheduler for HtCondor {
    fn name(&self) -> &'static str {
        "HTCondor"
    }

    fn client(&self) -> &'static str {
        "condor_submit"
    }

    fn submission(&self, run: &str, folder: &Path, array: &Array<'_>, site: &Site) -> Result<Vec<String>> {
        let Array { stage, number, jobs, threads, megabytes, .. } = array;
        let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let variables =
            USUAL_VARIABLES.into_iter().chain(GRID_VARIABLES).chain(array.variables.iter().map(String::as_str));
        let variables: Vec<&str> = variables.filter(is_name).filter(|name| !CREDENTIALS.contains(name)).collect();
        let mut lines = vec![
            format!("batch_name = cutflow {stage}"),
            format!("request_cpus = {threads}"),
            format!("request_memory = {megabytes}"),
            format!("getenv = {}", variables.join(", ")),
            "should_transfer_files = NO".to_owned(),
            "notification = never".to_owned(),
        ];
        // The first is HTCondor's own limit. Many pools choose machines by the second.
        let limits = |seconds| [format!("allowed_job_duration = {seconds}"), format!("+MaxRuntime = {seconds}")];
        if !site.options.iter().any(|line| sets_time_limit(line)) {
            lines.extend(array.time.iter().flat_map(|time| limits(time.as_secs())));
        }
        lines.extend(site.account.iter().map(|account| format!("accounting_group = {account}")));
        // A later line wins, so the site's can change those above and not those below.
        lines.extend(site.options.iter().cloned());
        lines.extend([
            format!("+CutflowRun = \"{run}\""),
            format!("executable = {number}.sh"),
            "arguments = $(Process)".to_owned(),
            format!("output = {number}.$(Process).log"),
            format!("error = {number}.$(Process).log"),
            format!("log = {EVENT_LOG}"),
            format!("queue {jobs}\n"),
        ]);
        let file = format!("{number}.submit");
        fs_err::write(folder.join(&file), lines.join("\n"))?;
        Ok(vec!["-terse".to_owned(), file])
    }

    fn job_id(&self, printed: &str, index: usize) -> Option<JobId> {
        let cluster: u64 = printed.lines().find_map(|line| line.split_once('.')?.0.parse().ok())?;
        Some(JobId { number: format!("{cluster}.{index}"), cluster: None })
    }

    fn states(&self, folder: &Path, jobs: &[&JobId]) -> Result<Vec<JobState>> {
        let mut events = self.0.lock();
        let log = folder.join(EVENT_LOG);
        if events.log != log {
            *events = Events { log, ..Events::default() };
        }
        let mut file = fs_err::File::open(&events.log)?;
        let mut news = Vec::new();
        file.seek(SeekFrom::Start(events.bytes))?;
        file.read_to_end(&mut news)?;
        // The last event may be half written.
        let last_end = news.windows(END_OF_EVENT.len()).rposition(|bytes| bytes == END_OF_EVENT.as_bytes());
        news.truncate(last_end.map_or(0, |start| start + END_OF_EVENT.len()));
        events.bytes += news.len() as u64;
        for (job, state) in String::from_utf8_lossy(&news).split(END_OF_EVENT).filter_map(parse) {
            // A job that is removed or held is evicted first, so the last reason is the best. None is taken back.
            if !matches!(state, JobState::Running) || !events.states.contains_key(&job) {
                events.states.insert(job, state);
            }
        }
        Ok(jobs.iter().map(|job| events.states.get(&job.number).cloned().unwrap_or(JobState::Waiting(None))).collect())
    }

    fn cancellation(&self, _: Option<&str>, numbers: &[&str]) -> Vec<String> {
        ["condor_rm"].iter().chain(numbers).map(|&word| word.to_owned()).collect()
    }

    fn cancellation_of_run(&self, _: Option<&str>, run: &str) -> Vec<String> {
        self.cancellation(None, &["-constraint", &format!("CutflowRun == \"{run}\"")])
    }
}
