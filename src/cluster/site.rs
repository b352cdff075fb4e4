//! The site file: how one cluster is used. None of it belongs in a pipeline, and none of it enters a key.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde::{Deserialize, Deserializer};

use crate::pipeline::with_unit;

const SHORTEST_POLL: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Site {
    /// Slurm's partition.
    pub queue: Option<String>,
    pub account: Option<String>,
    /// Queued and running together.
    pub max_jobs: NonZeroUsize,
    /// In bytes, for a stage that does not say.
    #[serde(deserialize_with = "memory")]
    pub memory: u64,
    #[serde(deserialize_with = "time")]
    pub shortest_job: Duration,
    #[serde(deserialize_with = "time")]
    pub longest_job: Duration,
    #[serde(deserialize_with = "time")]
    pub poll: Duration,
    /// How long the file system may take to show a file that a node has written.
    #[serde(deserialize_with = "time")]
    pub file_latency: Duration,
    pub retries: u32,
    /// Where the jobs' scripts, orders and logs lie, if not in the cache.
    pub job_folder: Option<PathBuf>,
    /// More options for `sbatch`, or lines for HTCondor's submit file.
    pub options: Vec<String>,
    /// Lines of bash that each job runs first.
    pub setup: String,
    /// Where the nodes find this program.
    pub program: Option<PathBuf>,
    /// Whether a node must have the executables, versions and variables that a stage's key describes.
    pub same_software: bool,
    /// Whether the nodes can read input files from their servers. If not, the submitter downloads them.
    pub network: bool,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            queue: None,
            account: None,
            max_jobs: const { NonZeroUsize::new(200).unwrap() },
            memory: ByteSize::gb(2).0,
            shortest_job: Duration::from_mins(2),
            longest_job: Duration::from_mins(30),
            poll: Duration::from_secs(30),
            file_latency: Duration::from_secs(90),
            retries: 2,
            job_folder: None,
            options: Vec::new(),
            setup: String::new(),
            program: None,
            same_software: true,
            network: true,
        }
    }
}

fn memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    with_unit(deserializer, "4GB").map(|size: ByteSize| size.0)
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    with_unit::<_, humantime::Duration>(deserializer, "30s or 10m").map(Into::into)
}

impl Site {
    /// The given file, or else the user's own if there is one.
    pub fn load(given: Option<&Path>) -> Result<Self> {
        let home = || Some(std::env::home_dir()?.join(".config"));
        let own = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).or_else(home);
        let own = own.map(|folder| folder.join("cutflow/site.yaml")).filter(|file| file.exists());
        let Some(path) = given.or(own.as_deref()) else { return Ok(Self::default()) };
        let site: Option<Self> = serde_yaml::from_str(&fs_err::read_to_string(path)?)
            .with_context(|| format!("the site file {}", path.display()))?;
        let mut site = site.unwrap_or_default();
        if let Some(in_home) = site.job_folder.as_ref().and_then(|folder| folder.strip_prefix("~").ok()) {
            site.job_folder =
                Some(std::env::home_dir().context("there is no home folder for `job_folder`")?.join(in_home));
        }
        ensure!(site.poll >= SHORTEST_POLL, "in {}, `poll` must be {SHORTEST_POLL:?} or more", path.display());
        Ok(site)
    }
}
