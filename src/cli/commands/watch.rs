//! `cutflow run --watch`.
//!
//! Each run is a process of its own, so outdated work is cancelled by killing it, which keeps its finished parts.
//! Files are polled: that also works on network file systems, and however an editor saves.

use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::Result;
use cutflow_api::Stage;
use cutflow_api::settings::Setting;
use cutflow_cache::Stamp;

use super::Exit;
use crate::cli::arguments::Common;
use crate::cli::terminal::say;
use cutflow_core::graph::Graph;
use cutflow_core::pipeline::Bindings;
use cutflow_core::pipeline::{Pipeline, require_file};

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
    /// The stages that read files. They list those afresh each time, since a glob may match more.
    readers: Vec<Box<dyn Stage>>,
}

impl Watched {
    fn reload(&mut self, common: &Common) {
        self.fixed.clear();
        let Ok(pipeline) =
            Pipeline::load_noting_files(&crate::PROGRAM, common.pipeline(), &common.assignments, &mut self.fixed)
        else {
            return;
        };
        let graph = Graph::build(&pipeline);
        let references =
            graph.checks.iter().filter_map(|check| check.spec.file()).map(|file| pipeline.folder().join(file));
        self.fixed.extend(references);
        let configure = |id: usize| {
            let bindings = Bindings { params: &pipeline.params, coordinates: &graph[id].coordinates };
            (graph[id].kind.configure)(Setting::new(&pipeline.stages[graph[id].stage].with, &bindings)).ok()
        };
        self.readers = (0..graph.len())
            .filter_map(configure)
            .filter(|stage| stage.files(pipeline.folder()) != Ok(Vec::new()))
            .collect();
    }

    fn look(&self, common: &Common) -> Stamps {
        let folder = common.pipeline().with_file_name("");
        stamps(
            self.fixed
                .iter()
                .cloned()
                .chain(self.readers.iter().flat_map(|stage| stage.files(&folder).unwrap_or_default())),
        )
    }
}

/// Ends with the watcher.
struct Run(Child);

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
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
        let mut run = Some(Run(Command::new(&program).args(&arguments).spawn()?));
        let changed = loop {
            let start = Instant::now();
            let now = watched.look(common);
            if now != seen {
                let (longer, shorter) = if now.len() >= seen.len() { (&now, &seen) } else { (&seen, &now) };
                break longer[longer.iter().zip(shorter).take_while(|(a, b)| a == b).count()].0.clone();
            }
            if run.take_if(|run| !matches!(run.0.try_wait(), Ok(None))).is_some() {
                say("Watching for changes. Ctrl-C stops.");
            }
            std::thread::sleep(SHORTEST_PAUSE.max(PAUSE_PER_LOOK * start.elapsed()));
        };
        let cancelled = if run.take().is_some() { ", so that run is cancelled" } else { "" };
        say(format_args!("\n{} changed{cancelled}.", changed.display()));
    }
}
