//! One run's dealings with the scheduler: its folder in the cache, its submissions, and the end of its jobs.

use std::io::{PipeWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use anyhow::{Context, Result};
use cutflow_cache::Cache;

use super::worker::ORDERS;
use super::{Array, Cluster, client, output};

/// Runs its arguments when its input closes without a line, as that does on Ctrl-C and however else we end.
const WATCHDOG: &str = "trap '' HUP INT TERM; read line || exec \"$@\"";

pub struct Session<'a> {
    cluster: &'a Cluster,
    pub folder: PathBuf,
    /// What all its jobs are called.
    pub name: String,
    watchdog: Child,
    lifeline: PipeWriter,
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

impl<'a> Session<'a> {
    pub fn start(cluster: &'a Cluster, cache: &Cache) -> Result<Self> {
        fs_err::create_dir_all(cache.scratch())?;
        let folder = tempfile::Builder::new().prefix("cutflow-").rand_bytes(8).tempdir_in(cache.scratch())?.keep();
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (input, lifeline) = std::io::pipe()?;
        let mut watchdog = client("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "sh"]).args(cluster.scheduler.cancellation_of_run(&name));
        let watchdog = watchdog.process_group(0).stdin(input).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { cluster, folder: std::path::absolute(folder)?, name, watchdog, lifeline })
    }

    /// One of a job's files.
    pub fn file(&self, (array, index): (usize, usize), extension: &str) -> PathBuf {
        self.folder.join(format!("{array}.{index}.{extension}"))
    }

    /// Gives the jobs' ids. Their orders must be in place.
    pub fn submit(&self, array: &Array<'_>) -> Result<Vec<String>> {
        let Cluster { scheduler, site, .. } = self.cluster;
        let script = format!(
            "#!/bin/bash\nindex=${{1:-$SLURM_ARRAY_TASK_ID}}\nset -e --\ncd {}\n{}\nexec {} work -j {} {}.$index.{ORDERS}\n",
            quoted(&std::env::current_dir()?),
            site.setup,
            quoted(&site.program.clone().map_or_else(std::env::current_exe, Ok)?),
            array.threads,
            quoted(&self.folder.join(array.number.to_string())),
        );
        let path = self.folder.join(format!("{}.sh", array.number));
        fs_err::write(&path, script)?;
        fs_err::set_permissions(&path, std::fs::Permissions::from_mode(0o755))?;

        let mut command = client(scheduler.client());
        command.args(scheduler.submission(array, site)?).current_dir(&self.folder);
        // Ctrl-C does not reach it, and it holds the lifeline, so the watchdog waits and then cancels these jobs too.
        let printed = output(command.process_group(0).stdin(self.lifeline.try_clone()?))?;
        let ids = (0..array.jobs).map(|index| scheduler.job_id(&printed, index)).collect::<Option<_>>();
        ids.with_context(|| format!("{} gave no job id, but this: {}", scheduler.client(), printed.trim()))
    }

    /// Some may have ended already, so a failure means nothing.
    pub fn cancel(&self, jobs: &[&str]) {
        if let ([program, arguments @ ..], [_, ..]) = (&self.cluster.scheduler.cancellation(jobs)[..], jobs) {
            let _ = client(program).args(arguments).output();
        }
    }

    pub fn close(mut self, has_jobs: bool, keep_logs: bool) {
        if !has_jobs {
            let _ = self.lifeline.write_all(b"\n");
        }
        drop(self.lifeline);
        let _ = self.watchdog.wait();
        if !keep_logs {
            let _ = std::fs::remove_dir_all(&self.folder);
        }
    }
}
