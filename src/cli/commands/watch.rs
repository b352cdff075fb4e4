//! `cutflow run --watch`.
//!
//! Each run is a process of its own, so outdated work is cancelled by killing it, which keeps its finished parts.
//! Files are polled: that also works on network file systems, and however an editor saves.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::Result;
use cutflow_api::{Watchdog, paths};
use cutflow_cache::Stamp;

use super::Exit;
use crate::cli::arguments::Common;
use crate::cli::terminal::say;
use cutflow_core::graph::Graph;
use cutflow_core::pipeline::{OnDisk, Pipeline, require_file};
use cutflow_core::results::gate::InputPatterns;

const SHORTEST_PAUSE: Duration = Duration::from_millis(15);
/// With many files, looking takes at most this share of the time.
const PAUSE_PER_LOOK: u32 = 20;

type Stamps = Vec<(PathBuf, Option<Stamp>)>;

fn stamps(paths: impl IntoIterator<Item = PathBuf>) -> Stamps {
    paths.into_iter().map(|path| (path.clone(), Stamp::of(&path).ok())).collect()
}

/// What a run depends on, as far as the pipeline could last be read.
#[derive(Default)]
struct Watched {
    /// The pipeline's own files and its references.
    fixed: Vec<PathBuf>,
    /// The paths and globs of its input files. They are listed afresh each time, since a glob may match more.
    patterns: BTreeSet<String>,
}

impl Watched {
    fn reload(&mut self, common: &Common) {
        self.fixed.clear();
        let Ok(pipeline) = Pipeline::load_noting_files(
            &crate::PROGRAM,
            common.pipeline(),
            &common.assignments,
            &OnDisk,
            &mut self.fixed,
        ) else {
            return;
        };
        let graph = Graph::build(&pipeline);
        let references =
            graph.checks.iter().filter_map(|check| check.spec.file()).map(|file| pipeline.folder().join(file));
        self.fixed.extend(references);
        self.patterns = InputPatterns::of(&pipeline, &graph).patterns;
        self.patterns.retain(|pattern| !paths::is_address(pattern));
    }

    fn look(&self, common: &Common) -> Stamps {
        let folder = common.pipeline().with_file_name("");
        let mut files = self.fixed.clone();
        for pattern in &self.patterns {
            files.extend(paths::names(&folder, std::slice::from_ref(pattern), "").unwrap_or_default());
        }
        stamps(files)
    }
}

/// It is killed when it is dropped, or when the watcher ends in any way.
struct ChildRun {
    child: Child,
    watchdog: Option<Watchdog>,
}

impl ChildRun {
    fn start(program: &Path, arguments: &[OsString]) -> Result<Self> {
        let child = Command::new(program).args(arguments).spawn()?;
        let kill = ["kill", "-KILL", &child.id().to_string()];
        let mut run = Self { child, watchdog: None };
        run.watchdog = Some(Watchdog::start(&kill, |_| {})?);
        Ok(run)
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }
}

impl Drop for ChildRun {
    fn drop(&mut self) {
        let _ = self.child.kill();
        // Once the child has been waited for, its id may be another process's.
        if let Some(watchdog) = self.watchdog.take() {
            watchdog.dismiss();
        }
        let _ = self.child.wait();
    }
}

pub fn watch(common: &Common) -> Result<Exit> {
    require_file(common.pipeline())?;
    let program = std::env::current_exe()?;
    let arguments: Vec<_> = std::env::args_os()
        .skip(1)
        .filter(|argument| argument != "--moved")
        .map(|argument| if argument == "--watch" { "--moved".into() } else { argument })
        .collect();
    let mut watched = Watched::default();
    loop {
        // The files are stamped before they are read, so that a save in between is seen.
        let mut seen = watched.look(common);
        watched.reload(common);
        let now = watched.look(common);
        if now != seen {
            seen = now;
            watched.reload(common);
        }
        let mut run = Some(ChildRun::start(&program, &arguments)?);
        let changed = loop {
            let start = Instant::now();
            let now = watched.look(common);
            if now != seen {
                let (longer, shorter) = if now.len() >= seen.len() { (&now, &seen) } else { (&seen, &now) };
                break longer[longer.iter().zip(shorter).take_while(|(a, b)| a == b).count()].0.clone();
            }
            if run.take_if(|run| run.has_ended()).is_some() {
                say("Watching for changes. Ctrl-C stops.");
            }
            std::thread::sleep(SHORTEST_PAUSE.max(PAUSE_PER_LOOK * start.elapsed()));
        };
        let cancelled = if run.take().is_some() { ", so that run is cancelled" } else { "" };
        say(format_args!("\n{} changed{cancelled}.", changed.display()));
    }
}
