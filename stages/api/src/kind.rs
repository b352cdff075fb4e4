//! What a stage kind is.

use std::path::{Path, PathBuf};

use crate::settings::{Mistake, Setting};
use anyhow::Result;
use cutflow_table::Schema;
use cutflow_table::read::View;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Partials, Plan, Sink, Task, Workplace};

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
    /// Whether it also takes inputs under any other name. Unless its first input is required, a list in `in` is then
    /// not stacked: each entry is an input, named as it is written.
    const ANY_INPUTS: bool = false;
    /// Whether two or more inputs under any other names may stand in place of its first.
    const NAMES_IN_PLACE_OF_FIRST: bool = false;
    /// Whether its tasks get [`crate::About`], which then enters its key.
    const DESCRIBES_PIPELINE: bool = false;
    /// Whether it starts other programs, whose needs cannot be foreseen.
    const STARTS_PROGRAMS: bool = false;
    /// Whether it reads columns only to copy them, so that reading two says nothing of how they are used.
    const COPIES_COLUMNS: bool = false;
    /// Whether its tasks cost much more than hashing what they read. They are then also looked up by those values, so
    /// that a file which is saved again with the same rows does not run them again.
    const COSTLY: bool = false;
    /// Outputs that are made only when something asks for them.
    const STEPS: &'static [Step<Self>] = &[];
    /// Outputs whose steps run whenever the main work is needed, because users must hear their warnings.
    const ALWAYS_RUN: &'static [&'static str] = &[];
    /// Settings that only the plan uses, as for the units or the defined columns. They stay out of each task's key, so
    /// `run` must not use them.
    const UNIT_SETTINGS: &'static [&'static str] = &[];

    /// The setting, if any, that maps names to variations. Each gives an instance on the axis `variation`, whose settings
    /// hold only its own entry. An entry with `items` gives several instances, and the kind does not see that key.
    const VARIATIONS: Option<&'static str> = None;

    /// The settings that name files, by path or glob. No command writes over those, even if the stage does not run.
    ///
    /// One called `list` names files that list paths. Of one that is a map, `path` and `list` count. A dotted
    /// name leads through lists and maps.
    const FILE_SETTINGS: &'static [&'static str] = &[];

    /// The files that it reads. Their content enters the key, so a setting that names them is `skip_serializing`.
    fn files(&self, _folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        Ok(Vec::new())
    }

    /// For a kind that hands its columnar files on undecoded: which table of each. Such a file is known by its
    /// description and the columns that are read, and not by all its bytes.
    fn view(&self) -> Option<View> {
        None
    }

    /// With [`Self::view`], the columns that `run` itself decodes of a file with these columns.
    fn decodes(&self, _file: &Schema) -> Vec<String> {
        Vec::new()
    }

    /// With [`Self::view`], the tables that stand beside each file's. A task gets their files after its own.
    fn friends(&self, _folder: &Path) -> Result<Vec<FriendFiles>, Mistake> {
        Ok(Vec::new())
    }

    /// Whatever else its results depend on, by name. It enters the key and the reasons as settings do.
    /// `environments` is [`Workplace::environments`].
    fn environment(&self, _folder: &Path, _environments: &Path) -> Result<Vec<Dependency>, Mistake> {
        Ok(Vec::new())
    }

    /// For a kind that starts programs: installs them, once the stage has to run. Its key is then made again.
    fn install(&self, _workplace: &Workplace) -> Result<()> {
        Ok(())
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

/// Some of a kind's outputs, such as its figure, as a small stage of their own that follows the kind's main work.
///
/// A step sees the stage's inputs, and the value that the main work gave to `Sink::state`. So a new title draws the
/// figure again from the state, and a column that only a step reads does not enter the key of the main work.
pub struct Step<K> {
    /// Among the kind's `OUTPUTS`, and not the first. The step's `plan` declares them, and the kind's own does not.
    pub outputs: &'static [&'static str],
    /// Settings that stay out of the key of the main work, which must not use them, and of steps that do not list them.
    pub settings: &'static [&'static str],
    pub plan: fn(&K, &mut Plan<'_>),
    pub run: fn(&K, &Task, &mut dyn Sink) -> Result<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortType {
    Table,
    Model,
    Function,
    Figure,
    Page,
    File,
}

impl PortType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Model => "model",
            Self::Function => "function",
            Self::Figure => "figure",
            Self::Page => "page",
            Self::File => "file",
        }
    }
}

/// A table that has a row for each row of a stage's files.
#[derive(Clone, Debug)]
pub struct FriendFiles {
    pub name: String,
    /// One for each of the stage's files. `None` if it is in those.
    pub paths: Option<Vec<PathBuf>>,
    pub view: View,
}

/// Something outside the pipeline that a stage's results depend on.
#[derive(Clone, Debug)]
pub struct Dependency {
    /// What a reason calls it, such as `executable fit`.
    pub name: String,
    /// It is stored and shown, so it is a hash of anything long or secret.
    pub value: String,
    /// The environment variable that it stands for, which a cluster's jobs must then be given.
    pub variable: Option<String>,
}

impl Dependency {
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into(), variable: None }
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
