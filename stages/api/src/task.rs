//! What one task is given.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use cutflow_table::Frame;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::About;
use crate::events::EventKey;
use crate::histogram::Histogram;

#[derive(Clone, Debug)]
pub enum Data {
    /// Only the columns that the plan reads. If the input is split by events, event `i` is the rows
    /// `events[i]..events[i + 1]`, and is the same event in every such input.
    Table { frame: Frame, events: Vec<usize> },
    /// Models, figures or pages, each with its caption. Only a stacked input has several, or captions.
    Blobs(Arc<[(String, Vec<u8>)]>),
}

/// What a task needs in order to start another program. None of it enters a key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Workplace {
    /// The pipeline's.
    pub folder: PathBuf,
    /// Where it may make a temporary folder. It may not exist yet.
    pub scratch: PathBuf,
    /// Where software is installed. It may not exist yet.
    pub environments: PathBuf,
    pub log: PathBuf,
    pub time_limit: Option<std::time::Duration>,
}

#[derive(Debug, Default)]
pub struct Task {
    pub inputs: Vec<(String, Data)>,
    /// For each input, the extension of a file that would hold it.
    pub extensions: Vec<String>,
    /// The inputs that the plan read as histograms. See [`Task::histogram`].
    pub histograms: Vec<(String, Arc<[Histogram]>)>,
    /// For each input, the id that the plan resolved.
    pub event_keys: Vec<EventKey>,
    pub event_range: Range<u64>,
    /// The file that is its unit and then its friends, or else all of `Kind::files`.
    pub files: Vec<PathBuf>,
    pub workplace: Workplace,
    pub about: Option<Arc<About>>,
    pub shared: Shared,
}

/// See [`Task::shared`].
pub type Shared = Arc<parking_lot::Mutex<Option<Arc<dyn std::any::Any + Send + Sync>>>>;

impl Task {
    /// One value that is made once for the stage's tasks in this process, such as a table to look rows up in. It may
    /// depend only on the settings and on inputs that are not split. Others wait for `make`, so it starts no threads.
    pub fn shared<T: Send + Sync + 'static>(&self, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut shared = self.shared.lock();
        let value = match &*shared {
            Some(value) => value.clone(),
            None => shared.insert(Arc::new(make()?)).clone(),
        };
        value.downcast().ok().context("internal error: a stage's tasks share one value")
    }

    pub fn input(&self, name: &str) -> Option<&Data> {
        self.inputs.iter().find(|(given, _)| given == name).map(|(_, data)| data)
    }

    pub fn table(&self, input: &str) -> Result<&Frame> {
        match self.input(input) {
            Some(Data::Table { frame, .. }) => Ok(frame),
            _ => bail!("input `{input}` is not a table"),
        }
    }

    /// The bounds of each event's rows, in an input that is split by events.
    pub fn events(&self, input: &str) -> Result<&[usize]> {
        match self.input(input) {
            Some(Data::Table { events, .. }) if !events.is_empty() => Ok(events),
            _ => bail!("input `{input}` is not split by events"),
        }
    }

    /// The id of an input's events, as [`crate::events::Event::plan`] resolved it.
    pub fn event_id(&self, input: &str) -> Result<&EventKey> {
        let position = self.inputs.iter().position(|(given, _)| given == input);
        position
            .and_then(|position| self.event_keys.get(position))
            .with_context(|| format!("there is no input `{input}`"))
    }

    /// In a step, what the main work gave to `Sink::state`.
    pub fn state<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(postcard::from_bytes(self.blob(crate::STATE)?)?)
    }

    pub fn blobs(&self, input: &str) -> Result<&[(String, Vec<u8>)]> {
        match self.input(input) {
            Some(Data::Blobs(blobs)) => Ok(blobs),
            _ => bail!("input `{input}` is not a model or a figure"),
        }
    }

    pub fn blob(&self, input: &str) -> Result<&[u8]> {
        match self.blobs(input)? {
            [(_, bytes)] => Ok(bytes),
            several => bail!("input `{input}` has {} instances, where one is wanted", several.len()),
        }
    }

    pub fn file(&self) -> Result<&Path> {
        self.files.first().map(PathBuf::as_path).context("the task has no file")
    }
}
