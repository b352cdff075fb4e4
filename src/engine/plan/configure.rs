//! From an instance as written to its settings, its key and its plan.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

use anyhow::Result;
use cutflow_api::settings::{AXIS, Found, Mistake, MistakeKind, Reference, Root, Scope, Setting};
use cutflow_api::{About, Input, Plan, Shape, Stage};
use cutflow_cache::Hash;
use cutflow_table::{Scalar, Type};
use rayon::prelude::*;

use super::manifest::Manifest;
use crate::engine::Engine;
use crate::engine::data::input_file::InputFile;
use crate::engine::data::value::{Value, digest};
use crate::graph::{Id, Wire};
use crate::pipeline::{Bindings, Mistakes, Resources};

/// Stands in for text that another stage has yet to compute.
const UNKNOWN_TEXT: &str = "not_yet_known";

pub struct Configured<'a> {
    pub id: Id,
    pub stage: Box<dyn Stage>,
    /// The inputs that the kind sees, without those that only serve `$in`.
    pub wires: Vec<&'a Wire>,
    pub files: Vec<InputFile>,
    pub about: Option<Arc<About>>,
    pub resources: Resources,
    pub manifest: Manifest,
    /// Absent until all that the stage depends on is known.
    pub key: Option<Hash>,
    /// Whether stand-ins took the place of values from other stages.
    pub provisional: bool,
}

/// What a stage plans, without the borrowed inputs.
pub struct Planned {
    pub inputs: Vec<Arc<Value>>,
    pub plan: Plan<'static>,
}

pub(in crate::engine) struct InstanceScope<'a> {
    engine: &'a Engine<'a>,
    bindings: Bindings<'a>,
    wires: Option<&'a [Wire]>,
    provisional: Cell<bool>,
    /// A failure to load a value, which is no mistake in the file.
    pub failure: RefCell<Option<anyhow::Error>>,
}

impl Scope for InstanceScope<'_> {
    fn find(&self, reference: &Reference<'_>) -> Result<Found<'_>, Mistake> {
        if reference.root != Root::In {
            return self.bindings.find(reference);
        }
        let (input, column) =
            reference.path.split_once('.').ok_or_else(|| Mistake::new("", "write `$in.NAME.COLUMN`"))?;
        let value = match self.value(input, column)? {
            Scalar::Float(value) => crate::pipeline::float(value),
            other => other.to_json(),
        };
        Ok(Found::Data(Cow::Owned(value)))
    }
}

impl InstanceScope<'_> {
    fn stand_in(&self, ty: &Type) -> Scalar {
        self.provisional.set(true);
        match ty {
            Type::Bool => Scalar::Bool(true),
            Type::Text => Scalar::Text(UNKNOWN_TEXT.to_owned()),
            Type::List(element) => Scalar::List(vec![self.stand_in(element)]),
            _ if ty.is_whole() => Scalar::Int(1),
            _ => Scalar::Float(0.5),
        }
    }

    fn value(&self, input: &str, column: &str) -> Result<Scalar, Mistake> {
        let fail = |error| {
            self.failure.replace(Some(error));
            Mistake::new("", "")
        };
        let Some(wires) = self.wires else { return Ok(self.stand_in(&Type::F64)) };
        let unknown = || Mistake::unknown("", "input", input, wires.iter().map(|wire| &wire.name));
        let wire = wires.iter().find(|wire| wire.name == input).ok_or_else(unknown)?;
        let Some(table) = self.engine.wire(wire).map_err(fail)? else { return Ok(self.stand_in(&Type::F64)) };
        let certain = |message: String| Mistake::new("", message).of_kind(MistakeKind::UnfitInput);
        let schema = table.schema().map_err(|error| certain(format!("`$in` cannot use input `{input}`: {error}")))?;
        let field = schema.get(column).ok_or_else(|| Mistake::unknown("", "column", column, schema.names()))?;
        if self.engine.wire_digest(wire).is_none() {
            return Ok(self.stand_in(&field.ty));
        }
        if table.rows() != 1 {
            return Err(certain(format!("`$in` needs a table of one row, and input `{input}` has {}", table.rows())));
        }
        let frame = self.engine.store.head(&table, &[field.clone()].into_iter().collect(), 1).map_err(fail)?;
        Ok(frame.column(column).map_err(fail)?.get(0))
    }
}

impl<'a> Engine<'a> {
    pub(in crate::engine) fn scope(&self, id: Id) -> InstanceScope<'_> {
        let instance = &self.graph[id];
        InstanceScope {
            engine: self,
            bindings: Bindings { params: &self.pipeline.params, coordinates: &instance.coordinates },
            wires: instance.inputs.as_deref(),
            provisional: Cell::new(false),
            failure: RefCell::default(),
        }
    }

    /// `None` if the settings cannot be judged until other stages have run.
    pub fn configure(&self, id: Id) -> Result<Option<Configured<'a>>> {
        let (instance, scope) = (&self.graph[id], self.scope(id));
        let configured = (instance.kind.configure)(Setting::new(&self.pipeline.stages[instance.stage].with, &scope));
        scope.failure.take().map_or(Ok(()), Err)?;
        let provisional = scope.provisional.get();
        let folder = self.pipeline.folder();
        let look_around = |stage: Box<dyn Stage>| Ok((stage.files(folder)?, stage.environment(folder)?, stage));
        let (paths, environment, stage) = match configured.and_then(look_around) {
            Ok(found) => found,
            Err(mistake) => return self.blame(id, vec![mistake], provisional).map(|()| None),
        };
        let resources = scope.bindings.read(&self.pipeline.stages[instance.stage].resources);
        let resources =
            resources.map_err(|mistake| Mistakes(vec![mistake.under("resources").under(self.path_of(id))]))?;
        let wires = self.ports(id)?;
        let files = paths.par_iter().map(|path| self.store.files_at(path)).collect::<Result<Vec<_>>>()?.concat();

        let mut manifest = Manifest::new(self.store.fingerprint, instance.kind.name, stage.settings()?);
        manifest.settings.extend(environment.into_iter().map(|(name, value)| (name, Some(value))));
        manifest.files = files.iter().map(|file| file.hash).collect();
        manifest.inputs = wires.iter().filter_map(|wire| Some((wire.name.clone(), self.wire_digest(wire)?))).collect();
        let is_ready = instance.inputs.is_some() && self.graph.producers(id).all(|producer| self.is_done(producer));
        let about =
            (is_ready && instance.kind.describes_pipeline).then(|| (self.describe)(self).map(Arc::new)).transpose()?;
        manifest.about = about.as_ref().map(digest);
        let key = is_ready.then(|| digest(&manifest));
        Ok(Some(Configured { id, stage, wires, files, about, resources, manifest, key, provisional }))
    }

    /// The inputs that the kind sees.
    fn ports(&self, id: Id) -> Result<Vec<&'a Wire>> {
        let (instance, graph) = (&self.graph[id], self.graph);
        let names = || instance.kind.inputs.iter().map(|port| port.name);
        let is_port = |wire: &&Wire| instance.kind.any_inputs || names().any(|name| name == wire.name);
        let (wires, others): (Vec<&Wire>, Vec<&Wire>) = graph[id].wires().iter().partition(is_port);
        let unused = others.iter().filter(|wire| !self.pipeline.takes_values_from(&wire.name));
        let mut mistakes: Vec<Mistake> =
            unused.map(|wire| Mistake::unknown(&wire.at, "input", &wire.name, names()).at_key()).collect();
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

    /// `None` if some input's columns are not known yet.
    pub fn plan(&self, configured: &Configured<'_>) -> Result<Option<Planned>> {
        let instance = &self.graph[configured.id];
        let inputs: Option<Vec<Arc<Value>>> =
            configured.wires.iter().map(|wire| self.wire(wire)).collect::<Result<_>>()?;
        let Some(inputs) = inputs.filter(|_| instance.inputs.is_some()) else { return Ok(None) };
        let shapes: Vec<Input<'_>> = configured
            .wires
            .iter()
            .zip(&inputs)
            .map(|(wire, value)| Input { name: &wire.name, shape: &value.shape })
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
        let Plan { reads, leader, split, outputs, adds_file, adds_entry, mistakes, .. } = plan;
        if !mistakes.is_empty() {
            return self.blame(configured.id, mistakes, configured.provisional).map(|()| None);
        }
        Ok(Some(Planned {
            inputs,
            plan: Plan { reads, leader, split, outputs, adds_file, adds_entry, ..Plan::default() },
        }))
    }

    fn path_of(&self, id: Id) -> String {
        format!("stages.{}", self.stage_name(id))
    }

    /// Fails with those mistakes in an instance's settings that no stand-in or earlier mistake can have caused.
    fn blame(&self, id: Id, mut mistakes: Vec<Mistake>, provisional: bool) -> Result<()> {
        let (instance, with) = (&self.graph[id], &self.pipeline.stages[self.graph[id].stage].with);
        mistakes.retain(|mistake| {
            let setting = mistake.path.split('.').next().and_then(|name| with.get(name));
            let is_literal = setting.is_some_and(|value| !value.to_string().contains('$'));
            let is_certain =
                (mistake.kind != MistakeKind::Invalid || is_literal) && !mistake.message.contains(UNKNOWN_TEXT);
            (is_certain || !provisional) && (instance.inputs.is_some() || mistake.unknown_name(AXIS).is_none())
        });
        let place = |mut mistake: Mistake| {
            if !instance.coordinates.is_empty() {
                mistake.message += &format!(" (in {})", instance.name);
            }
            mistake.under("with").under(self.path_of(id))
        };
        if mistakes.is_empty() { Ok(()) } else { Err(Mistakes(mistakes.into_iter().map(place).collect()).into()) }
    }
}
