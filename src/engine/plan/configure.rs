//! From an instance as written to its settings, its plan and its key.
//!
//! `select` with `cuts: [pt > $params.low]` is first configured, which gives the settings `pt > 2`. Its plan says that
//! it reads `pt`. Its manifest then has the settings, the digest of its input and the stored bytes of `pt`, and the hash
//! of that is its key. A stage whose inputs lie in no file needs no plan for its key.

use std::sync::Arc;

use anyhow::Result;
use cutflow_api::settings::{AXIS, Mistake, MistakeKind, Setting, visit_references};
use cutflow_api::{About, Input, Plan, Port, STATE, Shape, Stage, Work};
use cutflow_cache::Hash;
use cutflow_expr::nearest_name;
use indexmap::IndexSet;

use super::called_names::CalledNames;
use super::content::Use;
use super::manifest::Manifest;
use super::scope::UNKNOWN_TEXT;
use crate::engine::Engine;
use crate::engine::data::calls::CalledInput;
use crate::engine::data::definer::{Audience, Definer};
use crate::engine::data::input_file::{InputFile, Reader};
use crate::engine::data::value::{Value, digest};
use crate::graph::{Id, Wire};
use crate::pipeline::{Bindings, Mistakes, Resources};

pub struct Configured<'a> {
    pub id: Id,
    pub stage: Box<dyn Stage>,
    /// The inputs that the kind sees, without those that only serve `$in`.
    pub wires: Vec<&'a Wire>,
    pub files: Vec<InputFile>,
    pub about: Option<Arc<About>>,
    pub resources: Resources,
    pub manifest: Manifest,
    /// The environment variables that its result depends on.
    pub variables: Vec<String>,
    /// Absent until all that the stage depends on is known.
    pub key: Option<Hash>,
    /// Whether stand-ins took the place of values from other stages.
    pub provisional: bool,
    /// If the key needed it, until [`Engine::plan`] takes it.
    planned: Option<Planned>,
}

/// What a stage plans, with the inputs that it planned on.
pub struct Planned {
    pub inputs: Vec<Arc<Value>>,
    pub work: Work,
    /// The columns that it defines on its leading input.
    pub definer: Option<Arc<Definer>>,
}

impl Planned {
    /// The columns of an input on which those that tasks read depend.
    pub fn stored_reads(&self, input: usize) -> Vec<&str> {
        let names = self.work.needs[input].columns.iter().map(|field| field.name.as_str());
        let Some(definer) = self.definer.as_ref().filter(|_| input == self.work.leader) else { return names.collect() };
        let mut stored: IndexSet<&str> = names.flat_map(|name| definer.beneath(Audience::Tasks, name)).collect();
        stored.extend(definer.inputs_of_calls());
        stored.into_iter().collect()
    }
}

impl<'a> Engine<'a> {
    /// `None` if the settings cannot be judged until other stages have run.
    pub fn configure(&self, id: Id) -> Result<Option<Configured<'a>>> {
        let instance = &self.graph[id];
        let spec = &self.pipeline.stages[instance.stage];
        let scope = self.scope(id);
        let configured =
            (instance.kind.configure_step)(Setting::new(instance.with(self.pipeline), &scope), instance.step_index());
        if let Some(failure) = scope.failure.take() {
            return Err(failure);
        }
        let provisional = scope.provisional.get();
        let folder = self.pipeline.folder();
        let look_around = |stage: Box<dyn Stage>| {
            let environments = self.store.cache.environments();
            Ok((stage.files(folder)?, stage.friends(folder)?, stage.environment(folder, &environments)?, stage))
        };
        let (paths, friends, environment, stage) = match configured.and_then(look_around) {
            Ok(found) => found,
            Err(mistake) => return self.blame(id, vec![mistake], provisional).map(|()| None),
        };
        let resources = scope.bindings.read(&spec.resources);
        let resources =
            resources.map_err(|mistake| Mistakes(vec![mistake.under("resources").under(self.path_of(id))]))?;
        let wires = self.ports(id)?;

        let mut manifest = Manifest::new(self.store.fingerprint, instance.kind.name, stage.settings()?);
        manifest.step = instance.step_index();
        let variables = environment.iter().filter_map(|dependency| dependency.variable.clone()).collect();
        manifest.settings.extend(environment.into_iter().map(|dependency| (dependency.name, Some(dependency.value))));
        let reader =
            stage.view().map(|view| Reader { stage: Some(&*stage), view, settings: digest(&manifest.settings) });
        let files = match self.store.files_with_friends(&paths, reader.as_ref(), &friends)? {
            Ok(files) => files,
            Err(mistake) => return self.blame(id, vec![mistake], provisional).map(|()| None),
        };
        manifest.files = files.iter().map(|file| file.key).collect();
        manifest.inputs =
            wires.iter().filter_map(|wire| Some((wire.name.clone(), self.record_digest(wire)?))).collect();
        let mut configured = Configured {
            id,
            stage,
            wires,
            files,
            about: None,
            resources,
            manifest,
            variables,
            key: None,
            provisional,
            planned: None,
        };
        if instance.inputs.is_some() && self.graph.producers(id).all(|producer| self.is_done(producer)) {
            self.complete(&mut configured)?;
        }
        Ok(Some(configured))
    }

    /// Adds what is known only once the inputs are, and so gives the instance its key.
    fn complete(&self, configured: &mut Configured<'_>) -> Result<()> {
        if self.graph[configured.id].kind.describes_pipeline {
            let about = (self.describe)(self, configured.id)?;
            configured.manifest.about = Some(digest(&about));
            configured.about = Some(Arc::new(about));
        }
        if configured.wires.iter().any(|wire| self.is_in_files(wire)) {
            configured.planned = self.plan(configured)?;
            for (input, wire) in configured.wires.iter().enumerate() {
                let columns = configured.planned.as_ref().map_or(Vec::new(), |planned| planned.stored_reads(input));
                let content = self.file_content(wire, &columns, Use::Certain)?;
                let in_files =
                    columns.iter().zip(content).filter_map(|(&column, hash)| Some((column.to_owned(), hash?)));
                configured.manifest.file_columns.extend(in_files);
            }
        }
        configured.key = Some(digest(&configured.manifest));
        Ok(())
    }

    /// The inputs that the kind sees.
    pub(crate) fn ports(&self, id: Id) -> Result<Vec<&'a Wire>> {
        let instance = &self.graph[id];
        let graph = self.graph;
        let is_seen = |wire: &&Wire| self.is_port(id, wire) || self.may_call(id, wire);
        let (wires, others): (Vec<&Wire>, Vec<&Wire>) = graph[id].wires().iter().partition(is_seen);
        let unused = others.iter().filter(|wire| !self.pipeline.takes_values_from(&wire.name));
        let mut mistakes: Vec<Mistake> = unused.map(|wire| self.unused_input(id, wire)).collect();
        if mistakes.is_empty() && instance.inputs.is_some() {
            let missing = instance
                .kind
                .inputs
                .iter()
                .filter(|port| port.required && wires.iter().all(|wire| wire.name != port.name));
            let at = format!("{}.in", self.path_of(id));
            mistakes.extend(missing.map(|port| {
                Mistake::new(&at, format!("`{}` needs the input `{}`, given with `in`", instance.kind.name, port.name))
            }));
        }
        if mistakes.is_empty() { Ok(wires) } else { Err(Mistakes(mistakes).into()) }
    }

    fn is_port(&self, id: Id, wire: &Wire) -> bool {
        let kind = self.graph[id].kind;
        let wires = self.graph[id].wires();
        let is_in_place_of_first = kind.names_in_place_of_first
            && wires.len() > 1
            && wires.iter().all(|given| given.name != kind.inputs[0].name)
            && !self.pipeline.takes_values_from(&wire.name);
        kind.any_inputs
            || is_in_place_of_first
            || wire.name == STATE
            || kind.inputs.iter().any(|port| port.name == wire.name)
    }

    /// Whether the stage's expressions may call an input. Its plan says whether they do.
    fn may_call(&self, id: Id, wire: &Wire) -> bool {
        let instance = &self.graph[id];
        let ports = instance.kind.inputs;
        let is_given = |port: &Port| instance.wires().iter().any(|wire| wire.name == port.name);
        if ports.is_empty() || ports.iter().any(|port| port.required && !is_given(port)) {
            return false;
        }
        let with = &self.pipeline.stages[instance.stage].with;
        if !self.pipeline.takes_values_from(&wire.name) {
            // A reference may give another instance of the stage an expression that calls it.
            let mut has_references = false;
            visit_references(with, &mut |_| has_references = true);
            if has_references {
                return true;
            }
        }
        let bindings = Bindings { params: &self.pipeline.params, coordinates: &instance.coordinates };
        self.slots[id].called_names.get_or_init(|| CalledNames::of(with, bindings)).contains(&wire.name)
    }

    fn unused_input(&self, id: Id, wire: &Wire) -> Mistake {
        let ports = Vec::from_iter(self.graph[id].kind.inputs.iter().map(|port| port.name));
        let mut mistake = Mistake::unknown(&wire.at, "input", &wire.name, &ports).at_key();
        if nearest_name(&wire.name, &ports).is_none() {
            mistake.message +=
                ". Any other must be called, as in `sf(pt)`, under a name that no function has, or used with `$in`";
        }
        mistake
    }

    /// `None` if some input's columns are not known yet.
    pub fn plan(&self, configured: &mut Configured<'_>) -> Result<Option<Planned>> {
        if let Some(planned) = configured.planned.take() {
            return Ok(Some(planned));
        }
        let instance = &self.graph[configured.id];
        let inputs: Option<Vec<Arc<Value>>> =
            configured.wires.iter().map(|wire| self.wire(wire)).collect::<Result<_>>()?;
        let Some(inputs) = inputs else { return Ok(None) };
        if instance.inputs.is_none() {
            return Ok(None);
        }
        let shapes: Vec<Input<'_>> = configured
            .wires
            .iter()
            .zip(&inputs)
            .map(|(wire, value)| Input {
                name: &wire.name,
                shape: &value.shape,
                events: &value.events,
                layout: value.histogram.as_ref().map(|histogram| &histogram.layout),
            })
            .collect();
        for (wire, input) in configured.wires.iter().zip(&shapes) {
            if let Some(port) =
                instance.kind.inputs.iter().find(|port| port.name == input.name && port.holds != input.shape.holds())
            {
                let message = format!(
                    "input `{}` must be a {}, and this is a {}",
                    port.name,
                    port.holds.name(),
                    Shape::holds(input.shape).name()
                );
                return Err(Mistakes(vec![Mistake::new(&wire.at, message)]).into());
            }
        }
        let mut paths: Vec<_> = configured.files.iter().map(|file| file.path.clone()).collect();
        if let Some(first) = configured.files.first() {
            paths[0] = first.local(&self.store.cache)?;
        }
        let mut plan = Plan::new(shapes, &paths);
        configured.stage.plan(&mut plan);
        let Plan { mut work, mistakes, .. } = plan;
        if !mistakes.is_empty() {
            return self.blame(configured.id, mistakes, configured.provisional).map(|()| None);
        }
        if let Some(wire) =
            configured.wires.iter().find(|wire| work.called.has(&wire.name) && wire.sole_source().is_none())
        {
            let message = "a stack of instances cannot be called. Choose one, or join them with a `histogram` stage";
            return Err(Mistakes(vec![Mistake::new(&wire.at, message)]).into());
        }
        // Of a fanned-out stage, only some instances may call a function.
        let is_optional = |wire: &Wire| {
            let is_callable =
                |value: &Arc<Value>| value.histogram.is_some() || matches!(value.shape, Shape::Function(_));
            let mut given = configured.wires.iter().zip(&inputs);
            !instance.coordinates.is_empty()
                && given.any(|(given, value)| given.name == wire.name && is_callable(value))
        };
        let is_used = |wire: &Wire| {
            self.is_port(configured.id, wire)
                || work.called.has(&wire.name)
                || is_optional(wire)
                || self.pipeline.takes_values_from(&wire.name)
        };
        if let Some(wire) = configured.wires.iter().find(|wire| !is_used(wire))
            && instance.step_index().is_none()
        {
            return Err(Mistakes(vec![self.unused_input(configured.id, wire)]).into());
        }
        let mut definer = None;
        if let Some(defined) = work.defined.take() {
            let given = configured.wires.iter().zip(&inputs);
            let called = given.filter_map(|(wire, value)| CalledInput::of(&wire.name, value, &work.called));
            definer = Some(Arc::new(Definer::new(defined, called.collect())));
        }
        Ok(Some(Planned { inputs, work, definer }))
    }

    fn path_of(&self, id: Id) -> String {
        format!("stages.{}", self.stage_name(id))
    }

    /// Fails with those mistakes in an instance's settings that no stand-in or earlier mistake can have caused.
    fn blame(&self, id: Id, mut mistakes: Vec<Mistake>, provisional: bool) -> Result<()> {
        let instance = &self.graph[id];
        let with = &self.pipeline.stages[self.graph[id].stage].with;
        mistakes.retain(|mistake| {
            let setting = mistake.path.split('.').next().and_then(|name| with.get(name));
            let is_literal = setting.is_some_and(|value| !value.to_string().contains('$'));
            let is_certain =
                (mistake.kind != MistakeKind::Invalid || is_literal) && !mistake.message.contains(UNKNOWN_TEXT);
            let is_early = self.is_premature(mistake, self.graph.producers(id));
            !is_early
                && (is_certain || !provisional)
                && (instance.inputs.is_some() || mistake.unknown_name(AXIS).is_none())
        });
        let place = |mut mistake: Mistake| {
            if !instance.coordinates.is_empty() {
                mistake.instance = Some(instance.name.as_str().into());
            }
            mistake.under("with").under(self.path_of(id))
        };
        if mistakes.is_empty() { Ok(()) } else { Err(Mistakes(mistakes.into_iter().map(place).collect()).into()) }
    }
}
