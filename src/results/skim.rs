//! Keeps a skim of NanoAOD a NanoAOD.
//!
//! Its tools look for a tree `Events`, and normalise a sample by the sums in the tree `Runs`, which count the events
//! from before any cut. So a table that was read from such files, and still has its events' id, is written under that
//! name, with the other trees of all its files, even of those that have no event left.

use std::path::Path;

use anyhow::{Context, Result};
use cutflow_cache::Hash;
use cutflow_table::read::{ColumnarFile, View, tree_names};
use cutflow_table::write::{Parts, RootWriter};
use cutflow_table::{Field, Frame, Schema, Type, parts};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::export::with_parts;
use crate::engine::Engine;
use crate::engine::data::input_file::InputFile;
use crate::engine::data::store::Store;
use crate::engine::data::value::{Value, digest};
use crate::graph::Wire;
use crate::wording::abridged;

pub const EVENTS: &str = "Events";
pub const COMPANIONS: [&str; 2] = ["Runs", "LuminosityBlocks"];
const EVENT_ID: [&str; 3] = ["run", "luminosityBlock", "event"];
const NAMES_SHOWN: usize = 5;

pub struct Skim {
    files: Vec<InputFile>,
    /// Of the files' other trees.
    pub digest: Hash,
}

pub fn has_event_id(schema: &Schema) -> bool {
    EVENT_ID.into_iter().all(|name| schema.has(name))
}

impl Skim {
    /// `None` unless the table is made from NanoAOD alone.
    pub fn of(engine: &Engine<'_>, wire: &Wire, schema: &Schema) -> Result<Option<Self>> {
        if !has_event_id(schema) {
            return Ok(None);
        }
        let Some(files) = leading_files(engine, wire) else { return Ok(None) };
        let hash = |file: &InputFile| engine.store.fact_of(file, &COMPANIONS, companions_hash);
        let hashes: Option<Vec<Hash>> = files.par_iter().map(hash).collect::<Result<_>>()?;
        Ok(hashes.map(|hashes| Self { files, digest: digest(&hashes) }))
    }

    /// Writes one tree with the entries that it has in all the files.
    pub fn copy(&self, store: &Store, tree: &str, out: &mut RootWriter, warnings: &mut Vec<String>) -> Result<()> {
        let read = |file: &InputFile| file.reading(|| whole_tree(&file.local(&store.cache)?, tree));
        let trees: Vec<Option<WholeTree>> = self.files.par_iter().map(read).collect::<Result<_>>()?;
        let mut schema: Option<Schema> = None;
        for found in trees.iter().flatten() {
            let so_far = schema.as_ref().unwrap_or(&found.schema);
            schema = Some(so_far.stack_files("one file", &found.schema, "another")?);
        }
        let Some(mut schema) = schema else { return Ok(()) };
        if trees.iter().any(Option::is_none) {
            warnings.push(format!("it has no tree `{tree}`, since only some of its input files have one"));
            return Ok(());
        }
        let left_out = schema.fields.extract_if(.., |field| matches!(field.ty, Type::Unsupported(_)));
        let left_out = Vec::from_iter(left_out.map(|field| format!("`{}`", field.name)));
        if !left_out.is_empty() {
            let names = abridged(&left_out, NAMES_SHOWN, ", ");
            warnings.push(format!("its tree `{tree}` lacks {names}, which not all of its input files give"));
        }
        let frames = trees.into_iter().flatten().flat_map(|found| found.frames);
        let mut frames = frames.map(|frame| Frame::concat(&schema, &[frame.select(schema.names())?]));
        warnings.extend(out.tree(tree, &schema, &mut frames).with_context(|| format!("tree `{tree}`"))?);
        Ok(())
    }
}

/// Writes the members of a record as NanoAOD spells them: `Jet.pt` as `Jet_pt`, in the place of any such column.
pub fn write_events(store: &Store, value: &Value, out: &mut RootWriter, warnings: &mut Vec<String>) -> Result<()> {
    let mut branches: IndexMap<String, &Field> = IndexMap::new();
    let mut replaced = Vec::new();
    for field in &value.schema()?.fields {
        let branch = field.name.replace('.', "_");
        let kept = branches.entry(branch).or_insert(field);
        if kept.name != field.name {
            let old = if field.name.contains('.') { std::mem::replace(kept, field) } else { field };
            replaced.push(format!("`{}`", old.name));
        }
    }
    if !replaced.is_empty() {
        let names = abridged(&replaced, NAMES_SHOWN, ", ");
        warnings.push(format!("the members of a record are written in the place of {names}. Drop those to say so"));
    }
    let loaded: Schema = branches.values().map(|&field| field.clone()).collect();
    let written: Schema = branches.iter().map(|(branch, field)| field.renamed(branch)).collect();
    let rename = |frame: Frame| {
        let columns = frame.columns().map(|(_, column)| column.clone()).collect();
        Frame::from_columns(frame.rows(), written.clone(), columns)
    };
    let write = |parts: Parts<'_>| out.tree(EVENTS, &written, &mut parts.map(|part| part.map(rename)));
    warnings.extend(with_parts(store, value, &loaded, write)?);
    Ok(())
}

/// The files at the head of a table's chain of first inputs, each once. `None` if any is known to be read otherwise.
fn leading_files(engine: &Engine<'_>, wire: &Wire) -> Option<Vec<InputFile>> {
    let mut files = IndexMap::new();
    let mut seen = foldhash::HashSet::default();
    let mut waiting = Vec::from_iter(wire.sources.iter().rev());
    while let Some(source) = waiting.pop() {
        let id = engine.graph.main(source.instance);
        if !seen.insert(id) {
            continue;
        }
        if let Some(leading) = engine.ports(id).ok()?.first() {
            waiting.extend(leading.sources.iter().rev());
            continue;
        }
        let own = Vec::from_iter(engine.files(id).iter().filter_map(|file| file.with_friends().next()));
        let is_other_tree = |view: &View| view.tree.as_ref().is_some_and(|tree| tree != EVENTS);
        if own.is_empty() || own.iter().any(|file| file.view.as_ref().is_some_and(is_other_tree)) {
            return None;
        }
        files.extend(own.into_iter().map(|file| (&file.path, file.clone())));
    }
    Some(files.into_values().collect())
}

fn open(path: &Path, tree: &str) -> Result<ColumnarFile> {
    ColumnarFile::open(path, &View::of_tree(Some(tree.to_owned())))?.context("it is not a ROOT file")
}

/// `None` for a file that is no NanoAOD.
fn companions_hash(path: &Path) -> Result<Option<Hash>> {
    let trees = tree_names(path)?;
    let has = |name: &str| trees.iter().any(|tree| tree == name);
    if !has(EVENTS) {
        return Ok(None);
    }
    let mut hashes = Vec::new();
    for tree in COMPANIONS.into_iter().filter(|tree| has(tree)) {
        let file = open(path, tree)?;
        hashes.push(file.description());
        for column in file.schema().names() {
            hashes.push(file.stored_hash(column)?);
        }
    }
    Ok(Some(digest(&hashes)))
}

struct WholeTree {
    schema: Schema,
    /// Of the columns that can be read.
    frames: Vec<Frame>,
}

/// These trees have an entry for each run or each luminosity block, so they are small.
fn whole_tree(path: &Path, tree: &str) -> Result<Option<WholeTree>> {
    if !tree_names(path)?.iter().any(|name| name == tree) {
        return Ok(None);
    }
    let file = open(path, tree)?;
    let readable: Schema =
        file.schema().fields.iter().filter(|field| field.require_readable().is_ok()).cloned().collect();
    let names = Vec::from_iter(readable.names());
    let mut frames = Vec::new();
    for rows in parts(file.rows()) {
        let columns = file.columns(&View::default(), &names, rows.clone())?;
        frames.push(Frame::from_columns(rows.len(), readable.clone(), columns));
    }
    Ok(Some(WholeTree { schema: file.schema().clone(), frames }))
}
