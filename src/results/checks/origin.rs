//! Stores a reference with the settings and inputs behind it, so that a failed check can say what changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cutflow_api::secrets;
use cutflow_api::settings::{Root, visit_references};
use cutflow_cache::Hash;
use foldhash::HashSet;
use serde_json::Value;

use crate::engine::Engine;
use crate::engine::data::input_file::InputFile;
use crate::engine::data::value::digest;
use crate::engine::plan::manifest::changes;
use crate::graph::{Check, Id};
use crate::pipeline::params::flatten;
use crate::results::provenance::named_inputs;

/// Enough of a file's hash to tell versions apart.
const HASH_DIGITS: usize = 16;
/// How the entries start that hold a file's hash, and the hash of one column's stored bytes in all files.
const FILE: &str = "file ";
const COLUMN: &str = "stored column ";
/// It comes before the hash of a columnar file's description, to tell that from a hash of all its bytes.
const DESCRIBED: &str = "description ";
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
    let needed = needed(engine, check);
    let mut origin = settings(engine, &needed);
    origin.insert(VERSION_ENTRY.to_owned(), VERSION.to_owned());

    // Other stages of the run may read other columns, which are none of this table's business.
    let records = needed.iter().filter_map(|&id| engine.record(id));
    let read = records.flat_map(|record| &record.manifest.file_columns);
    let mut wanted: HashSet<String> = read.map(|(column, _)| column.clone()).collect();
    if let Ok(Some(table)) = engine.wire(&check.wire) {
        wanted.extend(table.schema().into_iter().flat_map(|schema| schema.names()).map(str::to_owned));
    }
    // This hashes the columns that the table shows straight from files.
    engine.wire_digest(&check.wire);

    let mut columns: BTreeMap<String, BTreeSet<Hash>> = BTreeMap::new();
    for (name, readings) in files(engine, &needed) {
        let form = if readings[0].view.is_some() { DESCRIBED } else { "" };
        origin.insert(format!("{FILE}{name}"), format!("{form}{}", short(readings[0].hash)));
        for (column, hash) in readings.iter().flat_map(InputFile::used_columns) {
            if wanted.contains(&column) {
                columns.entry(column).or_default().insert(hash);
            }
        }
    }
    origin.extend(columns.iter().map(|(column, hashes)| (format!("{COLUMN}{column}"), short(digest(hashes)))));
    origin
}

fn short(hash: Hash) -> String {
    hash.to_string()[..HASH_DIGITS].to_owned()
}

fn needed(engine: &Engine<'_>, check: &Check) -> Vec<Id> {
    let checked: Vec<Id> = check.wire.instances().collect();
    engine.graph.waves(&checked).concat()
}

fn files(engine: &Engine<'_>, needed: &[Id]) -> BTreeMap<String, Vec<InputFile>> {
    let records = needed.iter().filter_map(|&id| engine.record(id));
    let keys = records.flat_map(|record| &record.manifest.files);
    let keys: HashSet<Hash> = keys.flat_map(|&key| engine.store.keys_of_files(key)).collect();
    named_inputs(engine, |file| keys.contains(&file.key))
}

fn settings(engine: &Engine<'_>, needed: &[Id]) -> Origin {
    let pipeline = engine.pipeline;
    let stages: BTreeSet<usize> = needed.iter().map(|&id| engine.graph[id].stage).collect();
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

fn stored(engine: &Engine<'_>, check: &Check) -> Option<Origin> {
    let reference = engine.pipeline.folder().join(check.spec.reference.as_ref()?);
    serde_json::from_slice(&std::fs::read(path(&reference)).ok()?).ok()
}

fn other_version(origin: &Origin) -> Option<&String> {
    origin.get(VERSION_ENTRY).filter(|version| *version != VERSION)
}

/// Of the columns that a reference lacks, those that come from a later release, and not from an edit of the pipeline.
pub fn added_by_release(engine: &Engine<'_>, check: &Check, columns: &[String]) -> Vec<String> {
    let Some(then) = stored(engine, check).filter(|then| other_version(then).is_some()) else { return Vec::new() };
    let now = settings(engine, &needed(engine, check));
    let mut new_words = HashSet::default();
    for (name, value) in &now {
        let old_words: Vec<&str> = match then.get(name) {
            Some(old) => words(name).chain(words(old)).collect(),
            None => Vec::new(),
        };
        new_words.extend(words(name).chain(words(value)).filter(|word| !old_words.contains(word)));
    }
    columns.iter().filter(|column| !words(column).all(|word| new_words.contains(word))).cloned().collect()
}

/// `None` if the reference has no origin file.
pub fn changes_since(engine: &Engine<'_>, check: &Check) -> Option<Changes> {
    let mut then = stored(engine, check)?;
    let mut now = origin(engine, check);
    // That a column is read now, or no longer, shows in the settings.
    then.retain(|name, _| !name.starts_with(COLUMN) || now.contains_key(name));
    now.retain(|name, _| !name.starts_with(COLUMN) || then.contains_key(name));

    // cutflow 0.1.0 knew every file by all its bytes.
    for (name, readings) in files(engine, &needed(engine, check)) {
        let entry = format!("{FILE}{name}");
        let was_whole = then.get(&entry).is_some_and(|hash| !hash.starts_with(DESCRIBED));
        if was_whole
            && readings[0].view.is_some()
            && let Ok(hash) = engine.store.hash_file(&readings[0].path)
        {
            now.insert(entry, short(hash));
        }
    }
    // It also stored settings with their secrets, which must not be shown.
    for (name, old) in then.iter_mut().filter(|(_, old)| !secrets::has_placeholder(old)) {
        match now.get(name) {
            Some(new) if new == old => {}
            Some(new) if secrets::has_placeholder(new) && !old.contains("://") => old.clone_from(new),
            Some(new) if secrets::mask(&secrets::reveal(new)) == secrets::mask(old) => old.clone_from(new),
            _ => *old = secrets::mask(old),
        }
    }
    Some(Changes { lines: changes(entries(&then), entries(&now)), stored_by: other_version(&then).cloned() })
}

fn entries(origin: &Origin) -> impl Iterator<Item = (&str, &str)> {
    origin.iter().map(|(name, value)| (name.as_str(), value.as_str()))
}
