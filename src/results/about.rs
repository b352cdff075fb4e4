//! The pipeline as a report shows it, in an order that does not depend on how the file is laid out.
//!
//! Settings are taken from the stages' manifests, and not from the file. So they are what really ran, with defaults and
//! with the values of `$params` and `$in`, and another spelling of them leaves the report as it is.

use std::collections::BTreeSet;

use anyhow::Result;
use cutflow_api::settings::{Root, visit_references};
use cutflow_api::{About, AboutCheck, AboutInput, AboutStage};
use indexmap::{IndexMap, IndexSet};

use super::checks::judge;
use crate::engine::Engine;
use crate::graph::{Id, Wire};
use crate::pipeline::{StageSpec, params};

/// Of a setting that has more values among a stage's instances, or of more files, the rest are only counted.
const MAX_VALUES: usize = 20;

pub fn about(engine: &Engine<'_>, report: Id) -> Result<About> {
    let pipeline = engine.pipeline;
    let graph = engine.graph;
    let mut params = Vec::new();
    params::flatten("", &params::resolved(&pipeline.params), &mut params);
    params.sort();

    let mut names = Vec::from_iter(pipeline.stages.keys());
    names.sort();
    let positions = Vec::from_iter(pipeline.stages.keys().map(|name| names.partition_point(|other| *other < name)));
    let mut edges = Vec::from_iter(graph.stage_edges().into_iter().map(|(from, to)| (positions[from], positions[to])));
    edges.sort_unstable();

    let stages_of = |ids: &[Id]| BTreeSet::from_iter(ids.iter().map(|&id| positions[graph[id].stage]));
    let mut inputs = Vec::new();
    for wire in graph[report].wires() {
        let sources = Vec::from_iter(wire.instances());
        let behind: IndexSet<usize> = graph.waves(&sources).iter().flat_map(|wave| stages_of(wave)).collect();
        inputs.push(AboutInput {
            name: wire.name.clone(),
            makers: Vec::from_iter(stages_of(&sources)),
            behind: Vec::from_iter(behind),
        });
    }

    let mut instances = vec![Vec::new(); names.len()];
    let mut needed = graph.waves(&Vec::from_iter(graph[report].wires().iter().flat_map(Wire::instances))).concat();
    needed.sort_unstable();
    for id in needed {
        instances[positions[graph[id].stage]].push(id);
    }
    let mut stages = Vec::new();
    for (name, instances) in names.iter().zip(&instances) {
        let spec = &pipeline.stages[*name];
        stages.push(AboutStage {
            name: name.to_string(),
            kind: spec.kind.map_or("", |kind| kind.name).to_owned(),
            settings: settings(engine, spec, instances),
            params: used_params(spec, &pipeline.params, &params),
        });
    }

    let mut checks = Vec::new();
    for check in graph.checks.iter().filter(|check| engine.is_ready(&check.wire)) {
        let judgement = judge(engine, check)?;
        checks.push(AboutCheck {
            verdict: judgement.verdict(check),
            differences: judgement.differences,
            moved: judgement.moved,
            unmet: judgement.unmet,
        });
    }
    checks.sort_by(|a, b| a.verdict.name.cmp(&b.verdict.name));
    let version = env!("CARGO_PKG_VERSION").to_owned();
    Ok(About { version, description: pipeline.description.clone(), params, stages, edges, inputs, checks })
}

/// The positions in `listed` of the parameters that a stage names, and of those that they name in turn.
fn used_params(spec: &StageSpec, written: &serde_json::Value, listed: &[(String, String)]) -> Vec<usize> {
    let mut paths = BTreeSet::new();
    let mut waiting = vec![&spec.with, &spec.foreach, &spec.inputs];
    while let Some(value) = waiting.pop() {
        visit_references(value, &mut |reference| {
            if reference.root == Root::Params && paths.insert(reference.path) {
                let mut keys = reference.path.split('.');
                let top = &written[keys.next().unwrap_or_default()];
                waiting.push(keys.fold(top, |value, key| value.get(key).unwrap_or(value)));
            }
        });
    }
    let is_within = |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
    let is_used = |name: &str| paths.iter().any(|&path| path == name || is_within(name, path) || is_within(path, name));
    (0..listed.len()).filter(|&position| is_used(&listed[position].0)).collect()
}

/// What the instances of one stage ran with.
fn settings(engine: &Engine<'_>, spec: &StageSpec, instances: &[Id]) -> Vec<(String, Vec<String>)> {
    let mut axes: IndexMap<&str, IndexSet<String>> = IndexMap::new();
    let mut files = IndexSet::new();
    let mut values: IndexMap<&str, Vec<(Id, &str)>> = IndexMap::new();
    for &id in instances {
        for item in &engine.graph[id].coordinates {
            axes.entry(&item.axis).or_default().insert(item.label.clone());
        }
        for file in engine.files(id) {
            files.insert(engine.pipeline.relative(&file.path).trim_start_matches("./").to_owned());
        }
        if engine.graph[id].kind.starts_programs {
            // Its manifest holds hashes of this machine's software, which would make each machine's report another.
            if let Some(run) = spec.with["run"].as_str() {
                values.entry("run").or_default().push((id, run));
            }
        } else if let Some(record) = engine.record(id) {
            for (name, value) in record.manifest.given() {
                values.entry(name).or_default().push((id, value));
            }
        }
    }

    let mut settings = Vec::new();
    for (axis, labels) in &axes {
        settings.push((format!("@{axis}"), vec![first_of(labels.clone()).join(", ")]));
    }
    if !files.is_empty() {
        settings.push(("files".to_owned(), first_of(files)));
    }
    let main = |id: Id| engine.graph.main(id);
    let count = foldhash::HashSet::from_iter(instances.iter().map(|&id| main(id))).len();
    for (name, taken) in values {
        let is_shared = taken.iter().all(|(_, value)| *value == taken[0].1)
            && foldhash::HashSet::from_iter(taken.iter().map(|&(id, _)| main(id))).len() == count;
        let lines = if is_shared { vec![taken[0].1.to_owned()] } else { by_item(engine, &taken, axes.keys().copied()) };
        settings.push((name.to_owned(), lines));
    }
    settings
}

/// A setting's values, each with the item that has it, or with all its items if no one axis decides.
fn by_item<'a>(engine: &Engine<'_>, taken: &[(Id, &str)], axes: impl Iterator<Item = &'a str>) -> Vec<String> {
    let items = |id: Id, axis: Option<&str>| {
        let coordinates = engine.graph[id].coordinates.iter().filter(|item| axis.is_none_or(|axis| item.axis == axis));
        coordinates.map(|item| format!("@{}={}", item.axis, item.label)).collect::<String>()
    };
    let mut lines = IndexSet::new();
    for axis in axes.map(Some).chain([None]) {
        let pairs = IndexSet::<_>::from_iter(taken.iter().map(|&(id, value)| (items(id, axis), value)));
        let labels = foldhash::HashSet::from_iter(pairs.iter().map(|(items, _)| items));
        if axis.is_none() || (labels.len() == pairs.len() && pairs.iter().any(|(_, value)| *value != taken[0].1)) {
            lines.extend(pairs.iter().map(|(items, value)| format!("{items}: {value}")));
            break;
        }
    }
    first_of(lines)
}

fn first_of(values: IndexSet<String>) -> Vec<String> {
    let left = values.len().saturating_sub(MAX_VALUES);
    let mut first = Vec::from_iter(values.into_iter().take(MAX_VALUES));
    if left > 0 {
        first.push(format!("and {left} more"));
    }
    first
}
