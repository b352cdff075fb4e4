//! Brings instances up to date. It knows no stage kind by name.
//!
//! [`Engine::survey`] finds what is cached and every mistake, and does no work. [`Engine::execute`] runs the rest.

pub mod data;
pub mod plan;
mod run;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use cutflow_api::settings::Mistake;
use cutflow_cache::Hash;
use data::store::Store;
use data::value::{EncodedValue, Layer, Value, digest};
pub use plan::history::History;
use plan::manifest::Manifest;
pub use run::executor::{Batch, Done, Executor};
pub use run::placement::Placement;
pub use run::remote_batch::RemoteBatch;
pub use run::schedule::{Observer, Offload, Schedule};
use serde::{Deserialize, Serialize};

use crate::graph::{Graph, Id, Source, Wire};
use crate::pipeline::{Mistakes, Pipeline};

/// What is stored under a stage's key, so that an up-to-date stage is one look-up.
#[derive(Serialize, Deserialize)]
pub struct StageRecord {
    pub manifest: Manifest,
    pub outputs: Vec<(String, EncodedValue)>,
    pub warnings: Vec<String>,
    /// How long it took to compute.
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Cached,
    WillRun,
    MayRun,
    Ran,
    Failed,
    Skipped,
}

/// What became, or would become, of one instance.
pub struct Outcome {
    pub id: Id,
    pub status: Status,
    /// How long it took now or, in a dry run, the last time.
    pub seconds: f64,
    pub reason: String,
    pub error: Option<anyhow::Error>,
}

/// The planned outputs of an instance that has yet to run: values with no rows, or `None` where not even the columns are known.
type Forecast = Vec<(String, Option<Arc<Value>>)>;

/// Gives the pipeline as a report shows it. That takes the checks, which stand above the engine.
pub type Describe = fn(&Engine<'_>) -> Result<cutflow_api::About>;

pub struct Engine<'a> {
    pub pipeline: &'a Pipeline,
    pub graph: &'a Graph,
    pub store: Store,
    pub history: History,
    describe: Describe,
    forced: Vec<bool>,
    done: Vec<OnceLock<(Hash, StageRecord)>>,
    forecasts: Vec<OnceLock<Forecast>>,
}

impl<'a> Engine<'a> {
    pub fn new(
        pipeline: &'a Pipeline,
        graph: &'a Graph,
        store: Store,
        history: History,
        describe: Describe,
        forced: &[Id],
    ) -> Self {
        let mut is_forced = vec![false; graph.len()];
        forced.iter().for_each(|&id| is_forced[id] = true);
        let (done, forecasts) = (0..graph.len()).map(|_| Default::default()).unzip();
        Self { pipeline, graph, store, history, describe, forced: is_forced, done, forecasts }
    }

    pub fn record(&self, id: Id) -> Option<&StageRecord> {
        self.done[id].get().map(|(_, record)| record)
    }

    pub fn key(&self, id: Id) -> Option<Hash> {
        self.done[id].get().map(|(key, _)| *key)
    }

    pub fn is_done(&self, id: Id) -> bool {
        self.done[id].get().is_some()
    }

    /// What the instance had when this pipeline last ran.
    pub fn previous(&self, id: Id) -> Option<StageRecord> {
        self.store.recall(*self.history.keys.get(&self.graph[id].name)?)
    }

    pub fn stage_name(&self, id: Id) -> &'a str {
        self.pipeline.stages.get_index(self.graph[id].stage).map_or("", |(name, _)| name)
    }

    pub fn save_history(&self) -> Result<()> {
        let stages = (0..self.graph.len()).map(|id| (self.graph[id].name.as_str(), self.key(id)));
        self.history.save(&self.store, stages)
    }

    /// The hash of an input's content, once all that feeds it is done.
    pub fn wire_digest(&self, wire: &Wire) -> Option<Hash> {
        let output = |source: &Source| Some(self.record(source.instance)?.output(&source.output)?.digest);
        match wire.sources.as_slice() {
            [only] if only.stacked.is_empty() => output(only),
            sources => {
                let layer = |source: &'_ Source| {
                    Some((output(source)?, source.stacked.iter().map(|item| item.columns.clone()).collect::<Vec<_>>()))
                };
                Some(digest(&sources.iter().map(layer).collect::<Option<Vec<_>>>()?))
            }
        }
    }

    /// An input's value. Until all that feeds it is done, only its shape means anything, and even that may be unknown.
    pub fn wire(&self, wire: &Wire) -> Result<Option<Arc<Value>>> {
        self.stack(wire, |source| {
            let found = match (self.record(source.instance), self.forecasts[source.instance].get()) {
                (Some(record), _) => record.output(&source.output).map(|sealed| Some(sealed.open())),
                (_, Some(forecast)) => {
                    forecast.iter().find(|(name, _)| *name == *source.output).map(|(_, value)| value.clone())
                }
                _ => Some(None),
            };
            let (stage, output) = (&self.graph[source.instance].name, &source.output);
            found.ok_or_else(|| anyhow::anyhow!("with its settings, `{stage}` does not make `.{output}`"))
        })
    }

    /// An input's value when this pipeline last ran.
    pub fn previous_wire(&self, wire: &Wire) -> Result<Option<Arc<Value>>> {
        self.stack(wire, |source| {
            Ok(self.previous(source.instance).and_then(|record| record.output(&source.output).map(EncodedValue::open)))
        })
    }

    fn stack(&self, wire: &Wire, output: impl Fn(&Source) -> Result<Option<Arc<Value>>>) -> Result<Option<Arc<Value>>> {
        let stack = || {
            let Some(values) = wire.sources.iter().map(output).collect::<Result<Option<Vec<_>>>>()? else {
                return Ok(None);
            };
            if let ([only], true) = (values.as_slice(), wire.sources[0].stacked.is_empty()) {
                return Ok(Some(only.clone()));
            }
            let layers = wire.sources.iter().zip(&values).map(|(source, value)| Layer {
                name: &self.graph[source.instance].name,
                caption: source
                    .stacked
                    .iter()
                    .map(|item| format!("{} = {}", item.axis, item.label))
                    .collect::<Vec<_>>()
                    .join(", "),
                columns: source.stacked.iter().flat_map(|item| &item.columns).collect(),
                value,
            });
            Value::stack(&layers.collect::<Vec<_>>()).map(|value| Some(Arc::new(value)))
        };
        stack().map_err(
            |error| if wire.at.is_empty() { error } else { Mistakes(vec![Mistake::new(&wire.at, error)]).into() },
        )
    }
}

impl StageRecord {
    fn output(&self, wanted: &str) -> Option<&EncodedValue> {
        self.outputs.iter().find(|(name, _)| name == wanted).map(|(_, sealed)| sealed)
    }
}
