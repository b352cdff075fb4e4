//! Finds every file that a pipeline names as an input, whether or not this run needs it.

use std::collections::BTreeSet;

use cutflow_api::paths::{NamedFiles, patterns_in_lists};
use serde_json::Value;

use crate::engine::Engine;
use crate::graph::{Graph, Id};
use crate::pipeline::{Bindings, Pipeline};

/// The paths and globs in the settings that name files.
pub struct InputPatterns {
    pub patterns: BTreeSet<String>,
    /// The instances that also have one with `$in` in it.
    named_by_values: Vec<Id>,
}

impl InputPatterns {
    pub fn of(pipeline: &Pipeline, graph: &Graph) -> Self {
        let mut patterns = BTreeSet::new();
        let mut named_by_values: Vec<Id> = Vec::new();
        for id in 0..graph.len() {
            let instance = &graph[id];
            let bindings = Bindings { params: &pipeline.params, coordinates: &instance.coordinates };
            let with = &pipeline.stages[instance.stage].with;
            let mut settings = Vec::from_iter(instance.kind.file_settings.iter().map(|&name| (with.clone(), name)));
            while let Some((holder, setting)) = settings.pop() {
                if let Some((outer, inner)) = setting.split_once('.') {
                    settings.extend(entries(&bindings, &holder, outer).into_iter().map(|entry| (entry, inner)));
                    continue;
                }
                for entry in entries(&bindings, &holder, setting) {
                    match bindings.read::<String>(&entry) {
                        Ok(pattern) => {
                            if setting == "list" {
                                patterns.extend(patterns_in_lists(pipeline.folder(), &pattern));
                            }
                            patterns.insert(pattern);
                        }
                        Err(_) if setting != "path" && setting != "list" && is_map(&bindings, &entry) => {
                            settings.extend([(entry.clone(), "path"), (entry, "list")]);
                        }
                        Err(_) => named_by_values.push(id),
                    }
                }
            }
        }
        Self { patterns, named_by_values }
    }
}

/// Only the settings that name files are read, so a stage that has a mistake or lacks a file still keeps its others.
pub fn named_by(engine: &Engine<'_>) -> NamedFiles {
    let pipeline = engine.pipeline;
    let InputPatterns { patterns, named_by_values } = InputPatterns::of(pipeline, engine.graph);
    // A path with `$in` in it is known once the stages above it are found in the cache.
    engine.survey(&engine.graph.waves(&named_by_values));

    let mut files = NamedFiles::default();
    for pattern in &patterns {
        files.add_pattern(pipeline.folder(), pattern);
    }
    for file in engine.store.input_files() {
        files.add_path(&file.path);
    }
    for source in pipeline.source_files() {
        files.add_path(source);
    }
    for published in engine.graph.checks.iter().filter_map(|check| check.spec.published.as_ref()) {
        files.add_path(&pipeline.folder().join(published));
    }
    files
}

fn is_map(bindings: &Bindings<'_>, entry: &Value) -> bool {
    bindings.written(entry).is_ok_and(|written| written.is_object())
}

/// The items of a setting that is a list, or its lone value.
fn entries(bindings: &Bindings<'_>, with: &Value, setting: &str) -> Vec<Value> {
    let with = bindings.written(with).unwrap_or_default();
    match bindings.written(&with[setting]) {
        Ok(Value::Null) => Vec::new(),
        Ok(Value::Array(items)) => items,
        _ => vec![with[setting].clone()],
    }
}
