//! A kind as the engine holds it, which does not know its type.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cutflow_table::Schema;
use cutflow_table::read::View;

use crate::settings::{Mistake, Setting};
use crate::{Dependency, FriendFiles, Kind, NamedOutputs, Partials, Plan, Port, Shape, Sink, Step, Task, Workplace};

/// The output by which a kind's main work feeds its steps. No pipeline can name it.
pub const STATE: &str = "#state";

/// A kind's main work or one of its steps, with its settings.
pub trait Stage: Send + Sync {
    /// Those that its results depend on. They are YAML, which unlike JSON tells infinity from NaN and from nothing.
    fn settings(&self) -> serde_yaml::Result<serde_yaml::Value>;
    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake>;
    fn view(&self) -> Option<View>;
    fn decodes(&self, file: &Schema) -> Vec<String>;
    fn friends(&self, folder: &Path) -> Result<Vec<FriendFiles>, Mistake>;
    fn environment(&self, folder: &Path, environments: &Path) -> Result<Vec<Dependency>, Mistake>;
    fn install(&self, workplace: &Workplace) -> Result<()>;
    fn plan(&self, plan: &mut Plan<'_>);
    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()>;
    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()>;
}

struct Configured<K: Kind> {
    kind: K,
    /// Absent for the main work.
    step: Option<&'static Step<K>>,
}

impl<K: Kind> Stage for Configured<K> {
    fn settings(&self) -> serde_yaml::Result<serde_yaml::Value> {
        let mut settings = serde_yaml::to_value(&self.kind)?;
        let own = self.step.map_or(&[][..], |step| step.settings);
        if let Some(entries) = settings.as_mapping_mut() {
            for name in K::STEPS.iter().flat_map(|step| step.settings) {
                if !own.contains(name) {
                    entries.shift_remove(*name);
                }
            }
        }
        Ok(settings)
    }

    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        self.kind.files(folder)
    }

    fn view(&self) -> Option<View> {
        self.kind.view()
    }

    fn decodes(&self, file: &Schema) -> Vec<String> {
        self.kind.decodes(file)
    }

    fn friends(&self, folder: &Path) -> Result<Vec<FriendFiles>, Mistake> {
        self.kind.friends(folder)
    }

    fn environment(&self, folder: &Path, environments: &Path) -> Result<Vec<Dependency>, Mistake> {
        self.kind.environment(folder, environments)
    }

    fn install(&self, workplace: &Workplace) -> Result<()> {
        self.kind.install(workplace)
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        if let Some(step) = self.step {
            return (step.plan)(&self.kind, plan);
        }
        self.kind.plan(plan);
        if !K::STEPS.is_empty() {
            plan.output(STATE, Shape::File(String::new()));
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        if let Some(step) = self.step {
            return (step.run)(&self.kind, task, out);
        }
        if !(K::COPIES_COLUMNS || K::STARTS_PROGRAMS || K::DESCRIBES_PIPELINE) {
            crate::sweights::warn_of_misuse(task, out);
        }
        self.kind.run(task, out)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        anyhow::ensure!(self.step.is_none(), "internal error: a step has nothing to merge its tasks with");
        self.kind.merge(partials, out)
    }
}

type Configure = fn(Setting<'_>, Option<usize>) -> Result<Box<dyn Stage>, Mistake>;

/// A kind's line in the list of kinds.
pub struct Entry {
    pub name: &'static str,
    pub inputs: &'static [Port],
    pub outputs: &'static [Port],
    pub any_inputs: bool,
    pub names_in_place_of_first: bool,
    pub describes_pipeline: bool,
    pub starts_programs: bool,
    pub is_costly: bool,
    pub unit_settings: &'static [&'static str],
    pub file_settings: &'static [&'static str],
    pub variations: Option<&'static str>,
    pub steps: usize,
    pub always_run: &'static [&'static str],
    /// Which step makes an output. `None` for the main work.
    pub step_of: fn(&str) -> Option<usize>,
    pub named_outputs: fn(Setting<'_>) -> Result<NamedOutputs, Mistake>,
    /// Reads the settings for the main work.
    pub configure: fn(Setting<'_>) -> Result<Box<dyn Stage>, Mistake>,
    /// Reads them for a step, or with `None` for the main work.
    pub configure_step: Configure,
    pub schema: fn(&mut schemars::SchemaGenerator) -> schemars::Schema,
}

fn configure<K: Kind>(settings: Setting<'_>, step: Option<usize>) -> Result<Box<dyn Stage>, Mistake> {
    Ok(Box::new(Configured { kind: K::deserialize(settings)?, step: step.map(|step| &K::STEPS[step]) }))
}

pub const fn entry<K: Kind>() -> Entry {
    Entry {
        name: K::NAME,
        inputs: K::INPUTS,
        outputs: K::OUTPUTS,
        any_inputs: K::ANY_INPUTS,
        names_in_place_of_first: K::NAMES_IN_PLACE_OF_FIRST,
        describes_pipeline: K::DESCRIBES_PIPELINE,
        starts_programs: K::STARTS_PROGRAMS,
        is_costly: K::COSTLY,
        unit_settings: K::UNIT_SETTINGS,
        file_settings: K::FILE_SETTINGS,
        variations: K::VARIATIONS,
        steps: K::STEPS.len(),
        always_run: K::ALWAYS_RUN,
        step_of: |output| K::STEPS.iter().position(|step| step.outputs.contains(&output)),
        named_outputs: K::named_outputs,
        configure: |settings| configure::<K>(settings, None),
        configure_step: configure::<K>,
        schema: K::json_schema,
    }
}
