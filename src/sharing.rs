//! `--remote` and `--push`: a run's dealings with a shared cache, and what is said of them.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cutflow_cache::{Remote, Usage};
use parking_lot::Mutex;

use crate::Frontend;
use crate::engine::{Engine, Outcome, Status};
use crate::wording::{count, usage};

pub struct Sharing {
    remote: Arc<Remote>,
    pushes: bool,
    frontend: &'static dyn Frontend,
    /// A command may bring stages up to date twice, and says nothing twice.
    said: Mutex<Vec<String>>,
}

impl Sharing {
    /// Makes no request.
    pub fn open(address: Option<&str>, pushes: bool, frontend: &'static dyn Frontend) -> Result<Option<Self>> {
        let Some(address) = address.filter(|address| !address.is_empty()) else {
            ensure!(!pushes, "--push needs a shared cache: give --remote, or set CUTFLOW_REMOTE");
            return Ok(None);
        };
        let remote = Remote::open(address, pushes).context("the remote cannot be used")?;
        Ok(Some(Self { remote: remote.into(), pushes, frontend, said: Mutex::default() }))
    }

    pub fn remote(&self) -> Arc<Remote> {
        self.remote.clone()
    }

    /// If it was asked for, uploads the stages that the run needed, whether it ran them or not.
    pub fn push(&self, engine: &Engine<'_>, outcomes: &[Outcome]) {
        if !self.pushes {
            return;
        }
        let keys = |status| {
            outcomes
                .iter()
                .filter(move |o| o.status == status)
                .flat_map(|o| [o.id].into_iter().chain(engine.graph.steps(o.id)))
                .filter_map(|id| engine.key(id))
        };
        let others = Vec::from_iter(keys(Status::Cached).chain(engine.store.downloads().records));
        let left_out = engine.store.cache.push(&Vec::from_iter(keys(Status::Ran)), &others);
        if left_out > 0 {
            self.frontend.say(&format!(
                "warning: {} could not be pushed, since the cache here lacks some of their data. -F makes it again",
                count(left_out, "stage")
            ));
        }
    }

    pub fn report(&self) {
        let address = &self.remote.address;
        let traffic = self.remote.traffic();
        let moved = |size: Usage| (size.files > 0).then(|| usage(size));
        let lines = [
            moved(traffic.fetched).map(|size| format!("Fetched {size} from {address}")),
            moved(traffic.pushed).map(|size| format!("Pushed {size} to {address}")),
            (traffic.damaged > 0).then(|| {
                let files = count(traffic.damaged as usize, "damaged file");
                format!("warning: {address} sent {files}, which went unused. A run with --push mends what it finds")
            }),
            self.remote.failure().map(|failure| {
                let unpushed = if self.pushes { ", and not all was pushed" } else { "" };
                format!("warning: the run went on without the remote {address}{unpushed}: {failure}")
            }),
        ];
        let mut said = self.said.lock();
        for line in lines.into_iter().flatten() {
            if !said.contains(&line) {
                self.frontend.say(&line);
                said.push(line);
            }
        }
    }
}
