//! The values of instances' outputs, and of the wires that stack them.
//!
//! A done stage has only its record. An output is decoded and built from the stage's inputs when something first looks
//! into it, which in an up-to-date run is hardly ever.

use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use cutflow_api::Shape;
use cutflow_api::settings::Mistake;
use cutflow_cache::Hash;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::data::input_file::InputFile;
use super::data::record::{Lineage, OutputRecord};
use super::data::value::{Layer, Value, digest, encode};
use super::plan::content::Contents;
use super::{Engine, StageRecord};
use crate::graph::{Id, Source, Wire, fields};
use crate::pipeline::Mistakes;

pub(super) struct DoneStage {
    pub key: Hash,
    pub record: StageRecord,
    pub files: Vec<InputFile>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct EncodedOutput {
    pub name: String,
    /// It covers the record and the inputs that it depends on. It leaves out the bytes of files' columns.
    pub digest: Hash,
    /// Whether some of its columns may lie in input files.
    pub is_in_files: bool,
    pub parts: usize,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    #[serde(skip)]
    record: OnceLock<OutputRecord>,
    #[serde(skip)]
    value: OnceLock<Arc<Value>>,
    #[serde(skip)]
    pub contents: Contents,
}

impl EncodedOutput {
    /// `inputs` has the digest of each of the stage's inputs, and whether it is in files.
    pub fn new(name: &str, record: OutputRecord, inputs: &[(Hash, bool)]) -> Self {
        let bytes = encode(&record);
        let depended_on = Vec::from_iter(record.depends_on.iter().map(|&input| inputs[input].0));
        let is_in_files = record.shares.iter().any(|share| inputs[share.input].1)
            || record.witnesses.iter().any(|&input| inputs[input].1)
            || record.parts.iter().any(|part| matches!(part.lineage, Lineage::File { .. }));
        Self {
            name: name.to_owned(),
            digest: digest(&(Hash::of(&bytes), depended_on)),
            is_in_files,
            parts: record.parts.len(),
            bytes,
            record: record.into(),
            value: OnceLock::new(),
            contents: Contents::default(),
        }
    }

    pub fn record(&self) -> &OutputRecord {
        let decode = || postcard::from_bytes(&self.bytes).expect("this code wrote it, and its record was checked");
        self.record.get_or_init(decode)
    }
}

impl StageRecord {
    fn output(&self, wanted: &str) -> Option<&EncodedOutput> {
        self.outputs.iter().find(|output| output.name == wanted)
    }
}

/// The digest of outputs that are stacked.
fn stack_digest(wire: &Wire, output: impl Fn(&Source) -> Option<Hash>) -> Option<Hash> {
    if let Some(only) = wire.sole_source() {
        return output(only);
    }
    let mut layers = Vec::new();
    for source in &wire.sources {
        layers.push((output(source)?, Vec::from_iter(source.stacked.iter().map(|item| (&item.columns, &item.fields)))));
    }
    Some(digest(&layers))
}

/// The values that instances had when the pipeline last ran.
type Earlier = Mutex<HashMap<(Id, Arc<str>), Option<Arc<Value>>>>;

impl Engine<'_> {
    pub(super) fn output(&self, source: &Source) -> Option<&EncodedOutput> {
        self.record(source.instance)?.output(&source.output)
    }

    /// Whether all that feeds an input is done.
    pub fn is_ready(&self, wire: &Wire) -> bool {
        wire.sources.iter().all(|source| self.output(source).is_some())
    }

    /// The hash of an input's description, once it is ready. [`Self::wire_digest`] adds the bytes in files.
    pub(super) fn record_digest(&self, wire: &Wire) -> Option<Hash> {
        stack_digest(wire, |source| Some(self.output(source)?.digest))
    }

    pub(super) fn is_in_files(&self, wire: &Wire) -> bool {
        wire.sources.iter().any(|source| self.output(source).is_some_and(|output| output.is_in_files))
    }

    /// An input's value. Until it is ready, only its shape means anything, and even that may be unknown.
    pub fn wire(&self, wire: &Wire) -> Result<Option<Arc<Value>>> {
        Ok(self.compact_wire(wire)?.map(|value| value.expanded()))
    }

    /// As [`Self::wire`], but the value may list only some of its columns.
    pub(super) fn compact_wire(&self, wire: &Wire) -> Result<Option<Arc<Value>>> {
        self.stack(wire, |source| self.value(source))
    }

    fn value(&self, source: &Source) -> Result<Option<Arc<Value>>> {
        let unmade =
            || anyhow!("with its settings, `{}` does not make `.{}`", self.graph[source.instance].name, source.output);
        let Some(done) = self.slots[source.instance].done.get() else {
            let Some(forecast) = self.forecast(source.instance) else { return Ok(None) };
            let (_, value) = forecast.outputs.iter().find(|(name, _)| **name == *source.output).ok_or_else(unmade)?;
            return Ok(value.clone());
        };
        let output = done.record.output(&source.output).ok_or_else(unmade)?;
        if let Some(value) = output.value.get() {
            return Ok(Some(value.clone()));
        }
        let wires = self.ports(source.instance)?;
        let mut inputs = vec![None; wires.len()];
        for &input in &output.record().depends_on {
            inputs[input] = self.compact_wire(wires[input])?;
        }
        let value = Arc::new(output.record().build(&inputs, &done.files, output.digest)?);
        Ok(Some(output.value.get_or_init(|| value).clone()))
    }

    /// An input's value when this pipeline last ran, if its files and the wiring above it are still as they were.
    pub fn previous_wire(&self, wire: &Wire) -> Result<Option<Arc<Value>>> {
        let earlier = Earlier::default();
        Ok(self.stack(wire, |source| self.previous_value(source, &earlier))?.map(|value| value.expanded()))
    }

    fn previous_value(&self, source: &Source, earlier: &Earlier) -> Result<Option<Arc<Value>>> {
        let name = (source.instance, source.output.clone());
        if let Some(known) = earlier.lock().get(&name) {
            return Ok(known.clone());
        }
        let Some(record) = self.previous(source.instance) else { return Ok(None) };
        let Some(output) = record.output(&source.output) else { return Ok(None) };
        let files = self.files(source.instance);
        let is_file = |part: &super::data::record::PartRecord| matches!(part.lineage, Lineage::File { .. });
        let has_its_files = files.iter().map(|file| &file.key).eq(&record.manifest.files);
        if !has_its_files && output.record().parts.iter().any(is_file) {
            return Ok(None);
        }
        let wires = self.ports(source.instance)?;
        let mut inputs = vec![None; record.manifest.inputs.len()];
        for &input in &output.record().depends_on {
            let (name, was) = &record.manifest.inputs[input];
            let Some(wire) = wires.iter().find(|wire| wire.name == *name) else { return Ok(None) };
            let previous_digest =
                |source: &Source| Some(self.previous(source.instance)?.output(&source.output)?.digest);
            if stack_digest(wire, previous_digest) != Some(*was) {
                return Ok(None);
            }
            inputs[input] = self.stack(wire, |source| self.previous_value(source, earlier))?;
            if inputs[input].is_none() {
                return Ok(None);
            }
        }
        let value = Some(Arc::new(output.record().build(&inputs, files, output.digest)?));
        earlier.lock().insert(name, value.clone());
        Ok(value)
    }

    fn stack(&self, wire: &Wire, output: impl Fn(&Source) -> Result<Option<Arc<Value>>>) -> Result<Option<Arc<Value>>> {
        let stacked = match wire.sole_source() {
            Some(only) => output(only),
            None => self.stack_sources(&wire.sources, output),
        };
        match stacked {
            Err(error) if !wire.at.is_empty() => Err(Mistakes(vec![Mistake::new(&wire.at, error)]).into()),
            other => other,
        }
    }

    fn stack_sources(
        &self,
        sources: &[Source],
        output: impl Fn(&Source) -> Result<Option<Arc<Value>>>,
    ) -> Result<Option<Arc<Value>>> {
        let Some(values) = sources.iter().map(output).collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
        let values = Vec::from_iter(values.iter().map(|value| value.expanded()));
        let mut layers = Vec::new();
        let is_taken = |name: &str| {
            let has_it = |value: &Arc<Value>| match &value.shape {
                Shape::Table(schema) => value.events.field(schema, name).is_some(),
                _ => true,
            };
            values.iter().any(has_it)
        };
        for ((source, value), fields) in sources.iter().zip(&values).zip(fields::of_stack(sources, is_taken)) {
            let items = Vec::from_iter(source.stacked.iter().map(|item| format!("{} = {}", item.axis, item.label)));
            layers.push(Layer {
                name: &self.graph[source.instance].name,
                caption: items.join(", "),
                columns: source.stacked.iter().flat_map(|item| &item.columns).collect(),
                fields,
                value,
            });
        }
        Ok(Some(Arc::new(Value::stack(&layers)?)))
    }
}
