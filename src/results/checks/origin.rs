//! Stores a reference with the settings and inputs behind it, so that a failed check can say what changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use cutflow_api::settings::{Root, visit_references};
use cutflow_cache::Draft;
use cutflow_table::write::to_csv;
use foldhash::HashSet;

use crate::engine::Engine;
use crate::engine::plan::manifest::changes;
use crate::graph::{Check, Id};
use crate::pipeline::params::flatten;

/// Enough of a file's hash to tell versions apart.
const HASH_DIGITS: usize = 16;

fn paths(engine: &Engine<'_>, check: &Check) -> Option<(PathBuf, PathBuf)> {
    let reference = engine.pipeline.folder().join(check.spec.reference.as_ref()?);
    Some((reference.with_extension("origin.json"), reference))
}

/// The stages that the table needs as they are written, the parameters that those use, and the files that they read.
fn origin(engine: &Engine<'_>, check: &Check) -> BTreeMap<String, String> {
    let needed: Vec<Id> = engine.graph.waves(&check.wire.instances().collect::<Vec<_>>()).concat();
    let (mut entries, mut unvisited) = (vec![("cutflow".to_owned(), env!("CARGO_PKG_VERSION").to_owned())], Vec::new());
    for stage in needed.iter().map(|&id| engine.graph[id].stage).collect::<BTreeSet<_>>() {
        let Some((name, spec)) = engine.pipeline.stages.get_index(stage) else { continue };
        entries.extend(spec.kind.map(|kind| (format!("{name}.uses"), kind.name.to_owned())));
        for (prefix, value) in [
            (format!("{name}.in"), &spec.inputs),
            (format!("{name}.foreach"), &spec.foreach),
            (name.clone(), &spec.with),
        ] {
            if !value.is_null() {
                flatten(&prefix, value, &mut entries);
                unvisited.push(value);
            }
        }
    }
    let mut seen = HashSet::default();
    while let Some(value) = unvisited.pop() {
        visit_references(value, &mut |reference| {
            let named = reference.path.split('.').try_fold(&engine.pipeline.params, |value, key| {
                if value.is_object() { value.get(key) } else { Some(value) }
            });
            if let Some(value) = named.filter(|_| reference.root == Root::Params && seen.insert(reference.path)) {
                flatten(&format!("params.{}", reference.path), value, &mut entries);
                unvisited.push(value);
            }
        });
    }
    let hashes: HashSet<_> =
        needed.iter().filter_map(|&id| engine.record(id)).flat_map(|record| &record.manifest.files).collect();
    for file in engine.store.input_files().into_iter().filter(|file| hashes.contains(&file.hash)) {
        entries.push((
            format!("file {}", engine.pipeline.relative(&file.path)),
            file.hash.to_string()[..HASH_DIGITS].to_owned(),
        ));
    }
    entries.into_iter().collect()
}

/// Stores the check's table as its reference, if it has one. Says whether the reference changed.
pub fn update(engine: &Engine<'_>, check: &Check) -> Result<bool> {
    let Some((origin_path, reference)) = paths(engine, check) else { return Ok(false) };
    let changed = Draft::replace(&reference, to_csv(&super::frame(engine, check)?)?.as_bytes())?;
    Draft::replace(&origin_path, (serde_json::to_string_pretty(&origin(engine, check))? + "\n").as_bytes())?;
    Ok(changed)
}

/// What differs from when the reference was stored. `None` if that is not on record.
pub fn changes_since(engine: &Engine<'_>, check: &Check) -> Option<Vec<String>> {
    let then: BTreeMap<String, String> = serde_json::from_slice(&std::fs::read(paths(engine, check)?.0).ok()?).ok()?;
    let now = origin(engine, check);
    let [then, now] = [&then, &now].map(|entries| entries.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    Some(changes(then, now))
}
