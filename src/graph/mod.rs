//! The pipeline fanned out: a graph of instances, and what is published from them and checked.

mod axis;
mod fan_out;
pub mod fields;
mod goals;
mod record;
mod selector;
mod variation;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use cutflow_api::settings::Mistake;
use cutflow_api::{Entry, Port, PortType, STATE};
use fan_out::{Factor, Role, Row, Stop, input_factors};
pub use goals::{Check, PROVENANCE, Publication, PublishedObject};
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};
use serde_json::Value;

use crate::pipeline::{Bindings, Coordinate, Pipeline, StageSpec};

const MAX_INSTANCES: usize = 500_000;
/// A column is followed up its chain of stages by recursion, for which each thread's stack must have room.
const MAX_CHAIN: usize = 10_000;

/// An instance's position in the graph.
pub type Id = usize;

pub struct Instance {
    pub name: String,
    /// A position among the pipeline's stages.
    pub stage: usize,
    pub kind: &'static Entry,
    pub coordinates: Vec<Coordinate>,
    /// The stage's `with`, if that has variations, with only this instance's own.
    with: Option<Arc<Value>>,
    /// Absent if `in` has a mistake.
    pub inputs: Option<Vec<Wire>>,
    /// Set if this is one of the kind's steps, which makes some outputs of another instance when they are asked for.
    pub step: Option<StepOf>,
}

#[derive(Clone, Copy)]
pub struct StepOf {
    /// The instance that does the main work.
    pub main: Id,
    /// A position among the kind's steps.
    pub index: usize,
}

/// One input: the outputs that are stacked to make it.
#[derive(Clone)]
pub struct Wire {
    pub name: String,
    /// The path to it in the file.
    pub at: String,
    pub sources: Vec<Source>,
}

#[derive(Clone)]
pub struct Source {
    pub instance: Id,
    pub output: Arc<str>,
    pub holds: PortType,
    /// The coordinates that become columns, or a caption.
    pub stacked: Vec<Coordinate>,
}

#[derive(Default)]
pub struct Graph {
    /// Edges run from producer to consumer.
    instances: DiGraph<Instance, ()>,
    by_stage: Vec<Option<Range<Id>>>,
    broken: Vec<bool>,
    pub publications: Vec<Publication>,
    pub checks: Vec<Check>,
    /// If there are any, the graph serves only to find more.
    pub mistakes: Vec<Mistake>,
}

impl std::ops::Index<Id> for Graph {
    type Output = Instance;

    fn index(&self, id: Id) -> &Instance {
        &self.instances[NodeIndex::new(id)]
    }
}

impl Instance {
    /// Its settings as they are written.
    pub fn with<'a>(&'a self, pipeline: &'a Pipeline) -> &'a Value {
        self.with.as_deref().unwrap_or(&pipeline.stages[self.stage].with)
    }

    pub fn has_variations(&self) -> bool {
        self.with.is_some()
    }

    pub fn step_index(&self) -> Option<usize> {
        self.step.map(|step| step.index)
    }

    /// Its name, which for a step is told from the main work's by an output, as in `peak.figure`.
    pub fn own_name(&self) -> Cow<'_, str> {
        let made_here = |port: &&Port| self.step.is_some() && (self.kind.step_of)(port.name) == self.step_index();
        match self.kind.outputs.iter().find(made_here) {
            Some(port) => format!("{}.{}", self.name, port.name).into(),
            None => self.name.as_str().into(),
        }
    }

    pub fn wires(&self) -> &[Wire] {
        self.inputs.as_deref().unwrap_or_default()
    }
}

impl Wire {
    /// Its one source, unless it stacks.
    pub fn sole_source(&self) -> Option<&Source> {
        match self.sources.as_slice() {
            [only] if only.stacked.is_empty() => Some(only),
            _ => None,
        }
    }

    /// Whether the two give the very same rows.
    pub fn is_same(&self, other: &Self) -> bool {
        let is_same = |(ours, theirs): (&Source, &Source)| {
            let axes = |source: &Source| Vec::from_iter(source.stacked.iter().map(|item| item.axis.clone()));
            ours.instance == theirs.instance && ours.output == theirs.output && axes(ours) == axes(theirs)
        };
        self.sources.len() == other.sources.len() && self.sources.iter().zip(&other.sources).all(is_same)
    }

    pub fn instances(&self) -> impl Iterator<Item = Id> {
        self.sources.iter().map(|source| source.instance)
    }
}

impl Graph {
    pub fn build(pipeline: &Pipeline) -> Self {
        let count = pipeline.stages.len();
        let mut graph = Self {
            by_stage: vec![None; count],
            broken: vec![false; count],
            mistakes: pipeline.mistakes.clone(),
            ..Self::default()
        };
        // Each stage waits for the one after it.
        let mut waiting: Vec<usize> = Vec::new();
        loop {
            if waiting.is_empty() {
                waiting.extend(graph.by_stage.iter().position(Option::is_none));
            }
            let Some(&stage) = waiting.last() else { break };
            match graph.add_stage(stage, pipeline) {
                Ok(()) => {}
                Err(Stop::Needs { stage: needed, .. }) if !waiting.contains(&needed) => {
                    waiting.push(needed);
                    continue;
                }
                Err(Stop::Needs { stage: needed, at }) => {
                    let cycle = waiting.iter().skip_while(|&&other| other != needed).chain([&needed]);
                    let names: Vec<&str> =
                        cycle.filter_map(|&stage| Some(pipeline.stages.get_index(stage)?.0.as_str())).collect();
                    graph.add_broken(
                        stage,
                        pipeline,
                        Stop::Mistake(Mistake::new(at, format!("this makes a cycle: {}", names.join(" needs ")))),
                    );
                }
                Err(stop) => graph.add_broken(stage, pipeline, stop),
            }
            waiting.pop();
        }
        graph.add_goals(pipeline);
        graph.check_depth(pipeline);
        graph
    }

    fn check_depth(&mut self, pipeline: &Pipeline) {
        if pipeline.stages.len() <= MAX_CHAIN {
            return;
        }
        let waves = self.waves(&Vec::from_iter((0..self.len()).filter(|&id| self[id].step.is_none())));
        if let Some(wave) = waves.get(MAX_CHAIN) {
            let message = format!("this ends a chain of stages that is past the limit of {MAX_CHAIN}");
            self.mistakes.push(
                Mistake::new(format!("stages.{}", self[wave[0]].name.split('@').next().unwrap_or_default()), message)
                    .at_key(),
            );
        }
    }

    fn add_stage(&mut self, stage: usize, pipeline: &Pipeline) -> Result<(), Stop> {
        let (name, spec) = pipeline.stages.get_index(stage).ok_or(Stop::Broken)?;
        let kind = spec.kind.ok_or(Stop::Broken)?;
        let factors = factors(name, spec, kind, &pipeline.params).map_err(Stop::Mistake)?;
        let start = self.len();
        let rows = fan_out::stage_rows(name, &factors, pipeline, self)?;
        let rows = variation::add(rows, spec, kind, &pipeline.params, start)
            .map_err(|mistake| Stop::Mistake(mistake.under(format!("stages.{name}.with"))))?;
        for row in rows {
            let name = format!("{name}{}", fan_out::suffix(&row.coordinates));
            let coordinates = row.coordinates.clone();
            let with = row.with.clone();
            let wires = Row::wires(row, &factors);
            let producers: Vec<Id> = wires.iter().flat_map(Wire::instances).collect();
            let id = self
                .instances
                .add_node(Instance { name, stage, kind, coordinates, with, inputs: Some(wires), step: None })
                .index();
            self.connect(producers, id);
        }
        let instances = start..self.len();
        self.by_stage[stage] = Some(instances.clone());
        for main in instances {
            for index in 0..kind.steps {
                self.add_step(StepOf { main, index });
            }
        }
        Ok(())
    }

    /// A step has the inputs of the main work, and its state.
    fn add_step(&mut self, step: StepOf) {
        let main = &self[step.main];
        let state = Source { instance: step.main, output: STATE.into(), holds: PortType::File, stacked: Vec::new() };
        let mut wires = main.wires().to_vec();
        wires.push(Wire { name: STATE.to_owned(), at: String::new(), sources: vec![state] });
        let producers: Vec<Id> = wires.iter().flat_map(Wire::instances).collect();
        let instance = Instance {
            name: main.name.clone(),
            stage: main.stage,
            kind: main.kind,
            coordinates: main.coordinates.clone(),
            with: main.with.clone(),
            inputs: Some(wires),
            step: Some(step),
        };
        let id = self.instances.add_node(instance).index();
        self.connect(producers, id);
    }

    /// The steps of an instance. They follow all the instances of its stage, in their order.
    pub fn steps(&self, id: Id) -> Range<Id> {
        let instance = &self[id];
        match &self.by_stage[instance.stage] {
            Some(all) if all.contains(&id) && !self.broken[instance.stage] => {
                let first = all.end + (id - all.start) * instance.kind.steps;
                first..first + instance.kind.steps
            }
            _ => 0..0,
        }
    }

    /// The instance itself, or the step of it that makes this output.
    fn maker(&self, id: Id, output: &str) -> Id {
        (self[id].kind.step_of)(output).and_then(|step| self.steps(id).nth(step)).unwrap_or(id)
    }

    /// The instance that users know this one as.
    pub fn main(&self, id: Id) -> Id {
        self[id].step.map_or(id, |step| step.main)
    }

    /// Whether another stage takes one of its outputs.
    pub fn is_used(&self, id: Id) -> bool {
        let mut consumers = [id].into_iter().chain(self.steps(id)).flat_map(|id| self.consumers(id));
        consumers.any(|consumer| self[consumer].stage != self[id].stage)
    }

    /// One instance with unknown inputs, so that the stage's settings are still checked.
    fn add_broken(&mut self, stage: usize, pipeline: &Pipeline, stop: Stop) {
        if let Stop::Mistake(mistake) = stop {
            self.mistakes.push(mistake);
        }
        let start = self.len();
        if let Some((name, &StageSpec { kind: Some(kind), .. })) = pipeline.stages.get_index(stage) {
            self.instances.add_node(Instance {
                name: name.clone(),
                stage,
                kind,
                coordinates: Vec::new(),
                with: variation::nominal(&pipeline.stages[stage].with, kind),
                inputs: None,
                step: None,
            });
        }
        self.by_stage[stage] = Some(start..self.len());
        self.broken[stage] = true;
    }

    fn connect(&mut self, producers: impl IntoIterator<Item = Id>, consumer: Id) {
        for producer in producers {
            self.instances.add_edge(NodeIndex::new(producer), NodeIndex::new(consumer), ());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn len(&self) -> usize {
        self.instances.node_count()
    }

    /// Once for each edge.
    pub fn producers(&self, id: Id) -> impl Iterator<Item = Id> {
        self.instances.neighbors_directed(NodeIndex::new(id), Direction::Incoming).map(NodeIndex::index)
    }

    /// Once for each edge.
    pub fn consumers(&self, id: Id) -> impl Iterator<Item = Id> {
        self.instances.neighbors_directed(NodeIndex::new(id), Direction::Outgoing).map(NodeIndex::index)
    }

    /// The pairs of stages that `in` connects, sorted.
    pub fn stage_edges(&self) -> Vec<(usize, usize)> {
        let edges = |id: Id| {
            self[id]
                .wires()
                .iter()
                .flat_map(Wire::instances)
                .map(move |producer| (self[producer].stage, self[id].stage))
        };
        (0..self.len())
            .filter(|&id| self[id].step.is_none())
            .flat_map(edges)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// The outputs that are published or checked.
    pub fn goal_wires(&self) -> impl Iterator<Item = &Wire> {
        let published = self.publications.iter().flat_map(Publication::wires);
        published.chain(self.checks.iter().map(|check| &check.wire))
    }

    /// The published, the checked and the last stages.
    pub fn default_targets(&self) -> Vec<Id> {
        let mut targets: Vec<Id> = self.goal_wires().flat_map(Wire::instances).collect();
        let mut is_last = vec![true; self.by_stage.len()];
        for used in (0..self.len()).filter(|&id| self.is_used(id)).chain(targets.iter().copied()) {
            is_last[self[used].stage] = false;
        }
        targets.extend((0..self.len()).filter(|&id| is_last[self[id].stage] && self[id].step.is_none()));
        targets
    }

    /// As [`Self::waves`], with the steps that always run beside the instances that are needed.
    pub fn waves_to_run(&self, targets: &[Id]) -> Vec<Vec<Id>> {
        let waves = self.waves(targets);
        let mut steps = Vec::new();
        for &id in waves.iter().flatten() {
            steps.extend(self[id].kind.always_run.iter().map(|output| self.maker(id, output)));
        }
        if steps.is_empty() { waves } else { self.waves(&[targets, &steps].concat()) }
    }

    /// The targets and all that they need, in waves: an instance needs only those of earlier waves.
    pub fn waves(&self, targets: &[Id]) -> Vec<Vec<Id>> {
        let backwards = Reversed(&self.instances);
        let mut search = Dfs::empty(backwards);
        let mut unmet = vec![None; self.len()];
        search.stack.extend(targets.iter().map(|&id| NodeIndex::new(id)));
        while let Some(node) = search.next(backwards) {
            unmet[node.index()] = Some(self.producers(node.index()).count());
        }
        let mut waves = Vec::new();
        let mut wave: Vec<Id> = (0..self.len()).filter(|&id| unmet[id] == Some(0)).collect();
        while !wave.is_empty() {
            let mut next = Vec::new();
            for consumer in wave.iter().flat_map(|&id| self.consumers(id)) {
                let Some(count) = &mut unmet[consumer] else { continue };
                *count -= 1;
                if *count == 0 {
                    next.push(consumer);
                }
            }
            next.sort_unstable();
            waves.push(std::mem::replace(&mut wave, next));
        }
        waves
    }

    pub fn main_output(&self, instance: Id, pipeline: &Pipeline) -> Option<Wire> {
        let (output, holds) = pipeline.stages[self[instance].stage].outputs.first()?.clone();
        Some(Wire {
            name: String::new(),
            at: String::new(),
            sources: vec![Source { instance, output, holds, stacked: Vec::new() }],
        })
    }

    /// What a name on the command line selects, with the axes that it leaves open stacked.
    pub fn named(&self, text: &str, pipeline: &Pipeline) -> Result<Wire> {
        match fan_out::select(&format!("{text}@*"), "", pipeline, self) {
            Ok(groups) => Ok(Wire {
                name: text.to_owned(),
                at: String::new(),
                sources: groups.into_iter().flat_map(|group| group.sources).collect(),
            }),
            Err(Stop::Mistake(mistake)) => Err(anyhow!(mistake.message)),
            Err(_) => Err(anyhow!("stage `{text}` has a mistake")),
        }
    }
}

fn factors(name: &str, spec: &StageSpec, kind: &Entry, params: &Value) -> Result<Vec<Factor>, Mistake> {
    let bindings = Bindings { params, coordinates: &[] };
    let at = format!("stages.{name}.in");
    let mut factors = match bindings.written(&spec.inputs).unwrap_or_else(|_| spec.inputs.clone()) {
        Value::Null => Vec::new(),
        Value::Object(mut inputs) => {
            // The order of keys means nothing, so the kind's own order decides.
            inputs.sort_keys();
            let mut inputs: Vec<_> = inputs.iter().collect();
            inputs
                .sort_by_key(|(name, _)| kind.inputs.iter().position(|port| port.name == *name).unwrap_or(usize::MAX));
            inputs
                .into_iter()
                .flat_map(|(name, value)| input_factors(Some(name), value, &format!("{at}.{name}"), params))
                .collect()
        }
        _ if kind.any_inputs && kind.inputs.first().is_none_or(|port| !port.required && spec.inputs.is_array()) => {
            input_factors(None, &spec.inputs, &at, params)
        }
        _ => {
            let port = kind.inputs.first().ok_or_else(|| {
                Mistake::new(&at, format!("`{}` takes no table. Name an input to use it with `$in`", kind.name))
            })?;
            input_factors(Some(port.name), &spec.inputs, &at, params)
        }
    };
    let at = format!("stages.{name}.foreach");
    match bindings.written(&spec.foreach).map_err(|mistake| mistake.under(&at))? {
        Value::Null => {}
        Value::Object(axes) => factors.extend(axes.into_iter().map(|(axis, value)| Factor {
            at: format!("{at}.{axis}"),
            role: Role::Axis(axis),
            value,
        })),
        _ => return Err(Mistake::new(at, "expected a map from each axis to its items, such as {seed: [1, 2]}")),
    }
    Ok(factors)
}
