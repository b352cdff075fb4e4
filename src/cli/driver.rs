//! The program's side of the Python package, which starts it with `--driven`.
//!
//! The package writes one line of JSON to stdin, and keeps that open for as long as it waits. The program answers as to
//! anyone, and puts events among the lines of stderr: JSON after a record separator. The two ship together, so none of
//! this is promised to others.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use cutflow_api::secrets;
use cutflow_cache::Stamp;
use cutflow_core::Frontend;
use cutflow_core::engine::{Engine, Observer, Outcome};
use cutflow_core::graph::{Graph, Id};
use cutflow_core::pipeline::{Given, Pipeline};
use cutflow_core::workspace::Workspace;
use foldhash::HashMap;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::arguments::Common;
use super::commands::Exit;
use super::stage_count::StageCount;

static DRIVER: OnceLock<Driver> = OnceLock::new();

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Driver {
    /// A pipeline that is in no file, or the files of one as they were when it ran.
    texts: HashMap<PathBuf, String>,
    /// The Arrow file that stands for each of these stages.
    inputs: IndexMap<String, String>,
    /// What `fetch` is asked for.
    pub wanted: Wanted,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wanted {
    /// Of the run whose result this is.
    pub state: RunState,
    pub form: Form,
}

/// What a run's results came from. They are fetched later, and must not be made of anything else.
#[derive(Default, Serialize, Deserialize)]
pub struct RunState {
    keys: HashMap<String, String>,
    /// A file's key leaves out the columns that no stage has read.
    stamps: HashMap<String, Option<Stamp>>,
}

impl RunState {
    fn of(engine: &Engine<'_>) -> Self {
        let key = |id| Some((engine.graph[id].own_name().into_owned(), engine.key(id)?.to_string()));
        let mut stamps = HashMap::default();
        for file in engine.store.input_files() {
            stamps.insert(engine.pipeline.relative(&file.path), Stamp::of(&file.path).ok());
        }
        Self { keys: (0..engine.graph.len()).filter_map(key).collect(), stamps }
    }

    pub fn confirm(&self, engine: &Engine<'_>) -> Result<()> {
        const ADVICE: &str = "has changed since this run. Run the pipeline again";
        let now = Self::of(engine);
        for (file, stamp) in &now.stamps {
            ensure!(self.stamps.get(file).is_none_or(|then| then == stamp), "{file} {ADVICE}");
        }
        for name in (0..engine.graph.len()).map(|id| engine.graph[id].own_name()) {
            if let (Some(then), Some(now)) = (self.keys.get(&*name), now.keys.get(&*name)) {
                ensure!(then == now, "what `{name}` depends on {ADVICE}");
            }
        }
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// What it is, and all of it if it is small.
    #[default]
    Glance,
    /// These columns as Arrow, or else all.
    Columns(Option<Vec<String>>),
    Bins,
    /// The bytes of a file with this name.
    Bytes(PathBuf),
    /// A file at this path.
    Saved(PathBuf),
}

pub fn tell(event: &str, value: Value) {
    let _ = std::io::stderr().write_all(format!("\x1e{}\n", json!([event, value])).as_bytes());
}

/// Gives the package what a person would have read in place of the JSON.
pub fn tell_text(text: impl FnOnce() -> String) {
    if Driver::current().is_some() {
        tell("text", secrets::mask(text().trim_end()).into());
    }
}

impl Driver {
    pub fn current() -> Option<&'static Self> {
        DRIVER.get()
    }

    pub fn start(common: &Common) -> Result<()> {
        let mut line = String::new();
        std::io::stdin().read_line(&mut line)?;
        let driver = serde_json::from_str(&line).context("the Python package is not of this program's version")?;
        // However the interpreter ends, its run must not go on without it.
        std::thread::spawn(|| {
            let _ = std::io::stdin().read(&mut [0]);
            std::process::exit(Exit::CouldNotRun as i32)
        });
        DRIVER.get_or_init(|| driver).refuse_stray_inputs(common)
    }

    /// With a misspelt name, the stage that was meant would go on reading its own files.
    fn refuse_stray_inputs(&self, common: &Common) -> Result<()> {
        if self.inputs.is_empty() {
            return Ok(());
        }
        let load = |given: &dyn Given| {
            Pipeline::load_noting_files(&crate::PROGRAM, common.pipeline(), &[], given, &mut Vec::new())
        };
        // A pipeline that cannot be read is left to say so.
        let Ok(written) = load(&Self { texts: self.texts.clone(), ..Self::default() }) else { return Ok(()) };
        let new = Vec::from_iter(self.inputs.keys().filter(|name| !written.stages.contains_key(*name)));
        if new.is_empty() {
            return Ok(());
        }
        let graph = Graph::build(&load(self)?);
        let wires = Vec::from_iter((0..graph.len()).flat_map(|id| graph[id].wires()).chain(graph.goal_wires()));
        for name in new {
            let is_used = wires.iter().flat_map(|wire| wire.instances()).any(|id| graph[id].name == *name);
            if !is_used && graph.mistakes.is_empty() {
                bail!("in `inputs`, {}", cutflow_expr::unknown_name("stage", name, written.stages.keys()));
            }
        }
        Ok(())
    }

    pub fn ran(&self, engine: &Engine<'_>) {
        tell("state", json!(RunState::of(engine)));
    }

    pub fn opened(&self, workspace: &Workspace) {
        let pipeline = &workspace.pipeline;
        let text = |(path, text): (&Path, &str)| (path.to_string_lossy().into_owned(), json!(text));
        let texts = Map::from_iter(pipeline.source_texts().map(text));
        let stages = Vec::from_iter(pipeline.stages.keys());
        tell("opened", json!({"texts": texts, "stages": stages, "out": workspace.out.to_string_lossy()}));
    }
}

impl Given for Driver {
    fn text(&self, path: &Path) -> Option<&str> {
        self.texts.get(path).map(String::as_str)
    }

    fn amend(&self, tree: &mut Value) {
        let Some(stages) = tree.get_mut("stages").and_then(Value::as_object_mut) else { return };
        for (name, file) in &self.inputs {
            let mut with = json!({"path": file});
            // Which columns identify an event is as true of the given table as of the files.
            let replaced = stages.get(name).filter(|stage| stage["uses"] == "read");
            if let Some(event) = replaced.and_then(|stage| stage["with"].get("event")) {
                with["event"] = event.clone();
            }
            stages.insert(name.clone(), json!({"uses": "read", "with": with}));
        }
    }
}

impl Frontend for Driver {
    fn say(&self, line: &str) {
        tell("said", secrets::mask(line).into());
    }

    fn progress<'a>(&self, graph: &'a Graph, pending: &[Id]) -> Box<dyn Observer + 'a> {
        let stages = StageCount::of(graph, pending);
        tell("pending", stages.total().into());
        Box::new(Events { graph, stages })
    }
}

struct Events<'a> {
    graph: &'a Graph,
    stages: StageCount<'a>,
}

impl Observer for Events<'_> {
    fn started(&mut self, id: Id, size: u64, _measure: &'static str) {
        tell("started", json!([self.graph[id].own_name(), size]));
    }

    fn advanced(&mut self, id: Id, size: u64) {
        tell("advanced", json!([self.graph[id].own_name(), size]));
    }

    fn ended(&mut self, outcome: &Outcome) {
        self.stages.end(outcome.id);
        tell("ended", json!([self.graph[outcome.id].own_name(), self.stages.done()]));
    }
}
