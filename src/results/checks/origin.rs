//! Stores a reference with the settings and inputs behind it, so that a failed check can say what changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cutflow_api::settings::{Root, visit_references};
use foldhash::HashSet;
use serde_json::Value;

use crate::engine::Engine;
use crate::engine::plan::manifest::changes;
use crate::graph::{Check, Id};
use crate::pipeline::Pipeline;
use crate::pipeline::params::flatten;

/// Enough of a file's hash to tell versions apart.
const HASH_DIGITS: usize = 16;
const VERSION_ENTRY: &str = "cutflow";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Dotted names, each with its value.
type Origin = BTreeMap<String, String>;

/// What differs from when a reference was stored.
pub struct Changes {
    /// A line for each setting and file, and for the program's version.
    pub lines: Vec<String>,
    /// The version that stored the reference, if it is not this one.
    pub stored_by: Option<String>,
    /// The words in the pipeline that were not there before.
    new_words: HashSet<String>,
}

impl Changes {
    /// Whether a column that the reference lacks comes from a later release, and not from an edit of the pipeline.
    pub fn release_explains(&self, column: &str) -> bool {
        self.stored_by.is_some() && !words(column).any(|word| self.new_words.contains(word))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The origin file of a reference.
pub fn path(reference: &Path) -> PathBuf {
    reference.with_extension("origin.json")
}

pub fn text(engine: &Engine<'_>, check: &Check) -> Result<String> {
    Ok(serde_json::to_string_pretty(&origin(engine, check))? + "\n")
}

/// The stages that the table needs as they are written, the parameters that those use, and the files that they read.
fn origin(engine: &Engine<'_>, check: &Check) -> Origin {
    let checked: Vec<Id> = check.wire.instances().collect();
    let needed: Vec<Id> = engine.graph.waves(&checked).concat();
    let mut origin = settings(engine.pipeline, needed.iter().map(|&id| engine.graph[id].stage).collect());
    origin.insert(VERSION_ENTRY.to_owned(), VERSION.to_owned());
    let records = needed.iter().filter_map(|&id| engine.record(id));
    let hashes: HashSet<_> = records.flat_map(|record| &record.manifest.files).collect();
    for file in engine.store.input_files().into_iter().filter(|file| hashes.contains(&file.key)) {
        let name = format!("file {}", engine.pipeline.relative(&file.path));
        origin.insert(name, file.hash.to_string()[..HASH_DIGITS].to_owned());
    }
    origin
}

fn settings(pipeline: &Pipeline, stages: BTreeSet<usize>) -> Origin {
    let mut entries = Vec::new();
    let mut unvisited = Vec::new();
    for (name, spec) in stages.into_iter().filter_map(|stage| pipeline.stages.get_index(stage)) {
        entries.extend(spec.kind.map(|kind| (format!("{name}.uses"), kind.name.to_owned())));
        for (suffix, value) in [(".in", &spec.inputs), (".foreach", &spec.foreach), ("", &spec.with)] {
            if !value.is_null() {
                flatten(&format!("{name}{suffix}"), value, &mut entries);
                unvisited.push(value);
            }
        }
    }
    let mut seen = HashSet::default();
    while let Some(value) = unvisited.pop() {
        visit_references(value, &mut |reference| {
            if reference.root == Root::Params
                && seen.insert(reference.path)
                && let Some(value) = parameter(&pipeline.params, reference.path)
            {
                flatten(&format!("params.{}", reference.path), value, &mut entries);
                unvisited.push(value);
            }
        });
    }
    entries.into_iter().collect()
}

/// Follows a dotted path for as long as it leads through maps.
fn parameter<'a>(params: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(params, |value, key| if value.is_object() { value.get(key) } else { Some(value) })
}

/// `None` if the reference has no origin file.
pub fn changes_since(engine: &Engine<'_>, check: &Check) -> Option<Changes> {
    let reference = engine.pipeline.folder().join(check.spec.reference.as_ref()?);
    let then: Origin = serde_json::from_slice(&std::fs::read(path(&reference)).ok()?).ok()?;
    let now = origin(engine, check);

    let mut new_words = HashSet::default();
    for (name, value) in now.iter().filter(|(name, _)| !name.starts_with("file ")) {
        let old_words: Vec<&str> = match then.get(name) {
            Some(old) => words(name).chain(words(old)).collect(),
            None => Vec::new(),
        };
        let added = words(name).chain(words(value)).filter(|word| !old_words.contains(word));
        new_words.extend(added.map(str::to_owned));
    }
    Some(Changes {
        lines: changes(entries(&then), entries(&now)),
        stored_by: then.get(VERSION_ENTRY).filter(|version| *version != VERSION).cloned(),
        new_words,
    })
}

fn entries(origin: &Origin) -> impl Iterator<Item = (&str, &str)> {
    origin.iter().map(|(name, value)| (name.as_str(), value.as_str()))
}
