//! What a stage kind is.

use std::path::{Path, PathBuf};

use crate::settings::{Mistake, Setting};
use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Partials, Plan, Sink, Task};

/// A kind is its settings struct, which also gives its help page, its JSON Schema and its part of the cache key.
///
/// The struct denies unknown fields. Its first doc paragraph is the kind's summary. Serialised, it must be canonical:
/// an `IndexMap` where order matters, and a `BTreeMap` where it does not.
///
/// Settings are read leniently: a number may be written `2.5e5` or as an expression of parameters, and a lone value
/// stands for a list of one. `untagged` and `flatten` hide the wanted type and so lose that: write a visitor instead.
pub trait Kind: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// What `uses` says.
    const NAME: &'static str;
    /// `in` without names feeds the first.
    const INPUTS: &'static [Port];
    /// The first is the main one.
    const OUTPUTS: &'static [Port];
    /// Whether it also takes inputs under any other name. A list in `in` is then not stacked: each entry is an input,
    /// named as it is written.
    const ANY_INPUTS: bool = false;
    /// Whether its tasks get [`crate::About`], which then enters its key.
    const DESCRIBES_PIPELINE: bool = false;
    /// Whether it starts other programs, whose needs cannot be foreseen.
    const STARTS_PROGRAMS: bool = false;
    /// Settings that only decide which units there are. They stay out of each task's key, so `run` must not use them.
    const UNIT_SETTINGS: &'static [&'static str] = &[];

    /// The settings that name files, by path or glob. No command writes over those, even if the stage does not run.
    const FILE_SETTINGS: &'static [&'static str] = &[];

    /// The files that it reads. Their content enters the key, so a setting that names them is `skip_serializing`.
    fn files(&self, _folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        Ok(Vec::new())
    }

    /// Whatever else its results depend on, by name. It enters the key and the reasons as settings do.
    fn environment(&self, _folder: &Path) -> Result<Vec<(String, String)>, Mistake> {
        Ok(Vec::new())
    }

    /// The outputs' names, for a kind whose `with` decides them. They are then the same for every instance.
    fn named_outputs(_with: Setting<'_>) -> Result<NamedOutputs, Mistake> {
        Ok(Self::OUTPUTS.iter().map(|port| (port.name.to_owned(), port.holds)).collect())
    }

    /// Checks the settings against the inputs' columns, and declares what it reads and makes. It sees no rows.
    fn plan(&self, plan: &mut Plan<'_>);

    /// Computes one task. There is at least one, even for a table with no rows.
    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()>;

    /// Combines what the tasks gave to `Sink::partial`, in their order. It is called only if they gave any.
    fn merge(&self, _partials: &Partials, _out: &mut dyn Sink) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortType {
    Table,
    Model,
    Figure,
    Page,
    File,
}

impl PortType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Model => "model",
            Self::Figure => "figure",
            Self::Page => "page",
            Self::File => "file",
        }
    }
}

pub type NamedOutputs = Vec<(String, PortType)>;

/// A named input or output, with a line for the help page.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub name: &'static str,
    pub holds: PortType,
    pub required: bool,
    pub doc: &'static str,
}

impl Port {
    pub const fn table(name: &'static str, doc: &'static str) -> Self {
        Self { name, holds: PortType::Table, required: true, doc }
    }

    pub const fn model(name: &'static str, doc: &'static str) -> Self {
        Self { holds: PortType::Model, ..Self::table(name, doc) }
    }

    pub const fn figure(name: &'static str, doc: &'static str) -> Self {
        Self { holds: PortType::Figure, ..Self::table(name, doc) }
    }

    pub const fn page(name: &'static str, doc: &'static str) -> Self {
        Self { holds: PortType::Page, ..Self::table(name, doc) }
    }

    /// An input that may be left out, or an output that only some settings make.
    pub const fn optional(self) -> Self {
        Self { required: false, ..self }
    }
}

/// A kind with its settings, as the engine holds it.
pub trait Stage: Send + Sync {
    /// As YAML, which unlike JSON tells infinity from NaN and from nothing.
    fn settings(&self) -> serde_yaml::Result<serde_yaml::Value>;
    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake>;
    fn environment(&self, folder: &Path) -> Result<Vec<(String, String)>, Mistake>;
    fn plan(&self, plan: &mut Plan<'_>);
    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()>;
    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()>;
}

impl<K: Kind> Stage for K {
    fn settings(&self) -> serde_yaml::Result<serde_yaml::Value> {
        serde_yaml::to_value(self)
    }

    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        Kind::files(self, folder)
    }

    fn environment(&self, folder: &Path) -> Result<Vec<(String, String)>, Mistake> {
        Kind::environment(self, folder)
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        Kind::plan(self, plan);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        Kind::run(self, task, out)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        Kind::merge(self, partials, out)
    }
}

/// A kind's line in the list of kinds.
pub struct Entry {
    pub name: &'static str,
    pub inputs: &'static [Port],
    pub outputs: &'static [Port],
    pub any_inputs: bool,
    pub describes_pipeline: bool,
    pub starts_programs: bool,
    pub unit_settings: &'static [&'static str],
    pub file_settings: &'static [&'static str],
    pub named_outputs: fn(Setting<'_>) -> Result<NamedOutputs, Mistake>,
    pub configure: fn(Setting<'_>) -> Result<Box<dyn Stage>, Mistake>,
    pub schema: fn(&mut schemars::SchemaGenerator) -> schemars::Schema,
}

pub const fn entry<K: Kind>() -> Entry {
    Entry {
        name: K::NAME,
        inputs: K::INPUTS,
        outputs: K::OUTPUTS,
        any_inputs: K::ANY_INPUTS,
        describes_pipeline: K::DESCRIBES_PIPELINE,
        starts_programs: K::STARTS_PROGRAMS,
        unit_settings: K::UNIT_SETTINGS,
        file_settings: K::FILE_SETTINGS,
        named_outputs: K::named_outputs,
        configure: |settings| Ok(Box::new(K::deserialize(settings)?)),
        schema: K::json_schema,
    }
}
