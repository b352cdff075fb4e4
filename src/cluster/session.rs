//! One run's dealings with the scheduler: its folder, its submissions, and the end of its jobs.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cutflow_api::Watchdog;
use cutflow_cache::Cache;

use super::worker::ORDERS;
use super::{Array, Cluster, JobId, by_cluster, clean_environment, client, output};

pub struct Session<'a> {
    cluster: &'a Cluster,
    pub folder: PathBuf,
    /// What all its jobs are called.
    pub name: String,
    /// Each cancels the run's jobs on one cluster, however this program ends.
    watchdogs: BTreeMap<Option<String>, Watchdog>,
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

impl<'a> Session<'a> {
    pub fn start(cluster: &'a Cluster, cache: &Cache) -> Result<Self> {
        let parent = cluster.site.job_folder.clone().unwrap_or_else(|| cache.scratch());
        fs_err::create_dir_all(&parent)?;
        let folder = tempfile::Builder::new().prefix("cutflow-").rand_bytes(8).tempdir_in(parent)?.keep();
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut session = Self { cluster, folder: std::path::absolute(folder)?, name, watchdogs: BTreeMap::new() };
        let named = cluster.scheduler.named_clusters(&cluster.site);
        if named.is_empty() {
            session.guard(None)?;
        }
        for name in named {
            session.guard(Some(name))?;
        }
        Ok(session)
    }

    fn guard(&mut self, cluster: Option<String>) -> Result<()> {
        if !self.watchdogs.contains_key(&cluster) {
            let cancellation = self.cluster.scheduler.cancellation_of_run(cluster.as_deref(), &self.name);
            self.watchdogs.insert(cluster, Watchdog::start(&cancellation, clean_environment)?);
        }
        Ok(())
    }

    /// One of a job's files.
    pub fn file(&self, (array, index): (usize, usize), extension: &str) -> PathBuf {
        self.folder.join(format!("{array}.{index}.{extension}"))
    }

    /// Gives the jobs' ids. Their orders must be in place.
    pub fn submit(&mut self, array: &Array<'_>) -> Result<Vec<JobId>> {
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
        command.args(scheduler.submission(&self.name, &self.folder, array, site)?).current_dir(&self.folder);
        // Ctrl-C does not reach it, and a watchdog waits for it, so that it cancels these jobs too.
        command.process_group(0);
        if let Some(watchdog) = self.watchdogs.values().next() {
            command.stdin(watchdog.leash()?);
        }
        let printed = output(&mut command)?;
        let ids: Option<Vec<JobId>> = (0..array.jobs).map(|index| scheduler.job_id(&printed, index)).collect();
        let ids =
            ids.with_context(|| format!("{} gave no job id, but this: {}", scheduler.client(), printed.trim()))?;
        // A site's own wrapper may have chosen the cluster.
        self.guard(ids[0].cluster.clone())?;
        Ok(ids)
    }

    /// Some may have ended already, so a failure means nothing.
    pub fn cancel(&self, jobs: &[&JobId]) {
        for (cluster, numbers) in by_cluster(jobs) {
            let words = self.cluster.scheduler.cancellation(cluster, &numbers);
            let _ = client(&words[0]).args(&words[1..]).output();
        }
    }

    pub fn close(self, may_have_jobs: bool, keep_logs: bool) {
        for watchdog in self.watchdogs.into_values() {
            if !may_have_jobs {
                watchdog.dismiss();
            }
        }
        if !keep_logs {
            let _ = std::fs::remove_dir_all(&self.folder);
        }
    }
}
