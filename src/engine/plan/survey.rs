//! The pass before any work: looks each instance up, and plans those that are not cached.
//!
//! It is also all that `status` does. An instance whose inputs are done and whose key is missing will run. One that waits
//! for such an instance may run, since equal content above it would still spare it.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;

use super::configure::Configured;
use crate::engine::outputs::DoneStage;
use crate::engine::{Engine, Outcome, Status};
use crate::graph::Id;
use crate::pipeline::Mistakes;
use crate::wording::abridged;

impl Engine<'_> {
    /// An outcome for each instance, in the order of the waves. One with a mistake has failed.
    pub fn survey(&self, waves: &[Vec<Id>]) -> Vec<Outcome> {
        let look_at = |&id: &Id| {
            self.look_at(id).unwrap_or_else(|error| Outcome { error: Some(error), ..Outcome::new(id, Status::Failed) })
        };
        let survey = |wave: &Vec<Id>| {
            if self.store.cache.has_remote() {
                let key = |&id: &Id| if self.slots[id].is_forced { None } else { self.configure(id).ok()??.key };
                self.store.cache.prefetch_records(wave.par_iter().filter_map(key).collect::<Vec<_>>());
            }
            wave.par_iter().map(look_at).collect::<Vec<_>>()
        };
        waves.iter().flat_map(survey).collect()
    }

    /// Whether an instance made a table whose columns could not be foreseen.
    pub(in crate::engine) fn was_unforeseen(&self, id: Id) -> bool {
        self.forecast(id).is_some_and(|forecast| forecast.outputs.iter().any(|(_, value)| value.is_none()))
    }

    /// Surveys again those below an instance that `is_pending` accepts. Gives the mistakes that can now be seen.
    pub(in crate::engine) fn mistakes_below(
        &self,
        id: Id,
        is_pending: impl Fn(Id) -> bool,
    ) -> Vec<(Id, anyhow::Error)> {
        let mut below = BTreeSet::new();
        let mut unseen = vec![id];
        while let Some(id) = unseen.pop() {
            for consumer in self.graph.consumers(id) {
                if is_pending(consumer) && below.insert(consumer) {
                    unseen.push(consumer);
                }
            }
        }
        let mut waves = self.graph.waves(&Vec::from_iter(below.iter().copied()));
        for wave in waves.iter_mut() {
            wave.retain(|id| below.contains(id));
        }
        let mistaken = |outcome: Outcome| Some((outcome.id, outcome.error.filter(|error| error.is::<Mistakes>())?));
        cutflow_table::pool().install(|| self.survey(&waves)).into_iter().filter_map(mistaken).collect()
    }

    fn look_at(&self, id: Id) -> Result<Outcome> {
        let cached = || Outcome {
            seconds: self.record(id).map_or(0.0, |record| record.seconds),
            ..Outcome::new(id, Status::Cached)
        };
        if self.is_done(id) {
            return Ok(cached());
        }
        let mut configured = self.configure(id)?;
        if let Some(configured) = &mut configured {
            if self.look_up(configured) {
                return Ok(cached());
            }
            if let Some(planned) = self.plan(configured)? {
                self.foresee(configured, &planned)?;
            }
        }
        let previous = self.previous(id);
        let (status, reason) = match configured {
            Some(configured) if configured.key.is_some() || self.slots[id].is_forced => {
                (Status::WillRun, self.reason(&configured))
            }
            configured => {
                let settled = configured.filter(|configured| !configured.provisional).zip(previous.as_ref());
                let mut reasons =
                    settled.map_or_else(Vec::new, |(now, was)| now.manifest.changed_settings(&was.manifest));
                reasons.insert(reasons.len().min(2), format!("waits for {}", self.awaited(id)));
                (Status::MayRun, abridged(&reasons, 3, "; "))
            }
        };
        Ok(Outcome { reason, seconds: previous.map_or(0.0, |record| record.seconds), ..Outcome::new(id, status) })
    }

    /// The stages that feed an instance and are not done.
    pub(in crate::engine) fn awaited(&self, id: Id) -> String {
        let names = self
            .graph
            .producers(id)
            .filter(|&producer| !self.is_done(producer))
            .map(|producer| self.stage_name(producer));
        abridged(&Vec::from_iter(names.collect::<BTreeSet<_>>()), 3, ", ")
    }

    /// Whether the instance is in the cache. If so, it is now done.
    pub(in crate::engine) fn look_up(&self, configured: &Configured<'_>) -> bool {
        let slot = &self.slots[configured.id];
        if slot.is_forced {
            return false;
        }
        let Some(key) = configured.key else { return false };
        let Some(record) = self.store.recall(key) else { return false };
        slot.done.get_or_init(|| DoneStage { key, record, files: configured.files.clone() });
        true
    }

    pub(in crate::engine) fn reason(&self, configured: &Configured<'_>) -> String {
        let id = configured.id;
        let producer = |input: &str| {
            let wire = configured.wires.iter().find(|wire| wire.name == input);
            let stages: indexmap::IndexSet<&str> =
                wire.iter().flat_map(|wire| wire.instances()).map(|id| self.stage_name(id)).collect();
            abridged(&Vec::from_iter(stages), 3, " or ")
        };
        let files: Vec<String> = configured.files.iter().map(|file| self.pipeline.relative(&file.path)).collect();
        match self.previous(id) {
            _ if self.slots[id].is_forced => "forced".to_owned(),
            Some(previous) => configured.manifest.reason(&previous.manifest, &files, producer),
            None if self.history.keys.contains_key(&*self.graph[id].own_name()) => {
                "its cached result is missing or damaged".to_owned()
            }
            None => crate::engine::FIRST_RUN.to_owned(),
        }
    }
}
