//! The bytes in input files that a table's columns stand on.
//!
//! An output's digest covers what stages made, and the descriptions of files. A stage that reads `pt` through two cuts
//! also depends on the stored bytes of `pt` in each file, and on no others. This follows a column up to its files, and
//! hashes those bytes.

use std::sync::OnceLock;

use anyhow::Result;
use cutflow_api::events::MARK;
use cutflow_cache::Hash;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::engine::Engine;
use crate::engine::data::definer::Audience;
use crate::engine::data::part::find_cell;
use crate::engine::data::record::{Lineage, OutputRecord};
use crate::engine::data::value::digest;
use crate::graph::{Source, Wire};

/// What has been found for an output's columns.
#[derive(Default)]
pub struct Contents {
    known: Mutex<HashMap<(String, Use), Option<Hash>>>,
    /// For a wide table that takes all its rows from one other.
    shortcut: OnceLock<Option<Shortcut>>,
}

/// Any column but these is the parent's.
struct Shortcut {
    own: HashSet<String>,
    parent: Source,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Use {
    /// A result depends on the column, so its provenance names it.
    Certain,
    /// The column is hashed ahead of tasks that may need it.
    Likely,
}

impl Engine<'_> {
    /// The hash of all of an input's content, once it is ready. It reads the bytes of each column that lies in a file.
    pub fn wire_digest(&self, wire: &Wire) -> Option<Hash> {
        if !self.is_in_files(wire) {
            return self.record_digest(wire);
        }
        let value = self.wire(wire).ok().flatten();
        let columns = value.as_ref().and_then(|value| value.schema().ok());
        self.columns_digest(wire, &Vec::from_iter(columns.into_iter().flat_map(|schema| schema.names())))
    }

    /// As [`Self::wire_digest`], for what depends only on some columns.
    pub fn columns_digest(&self, wire: &Wire, columns: &[&str]) -> Option<Hash> {
        let described = self.record_digest(wire)?;
        // Nothing is ever stored under the digest of a failure, since loading the columns fails in the same way.
        Some(digest(&(described, self.file_content(wire, columns, Use::Certain).map_err(|error| error.to_string()))))
    }

    /// A hash for each column, or `None` for one that no file holds.
    pub(in crate::engine) fn file_content(&self, wire: &Wire, columns: &[&str], how: Use) -> Result<Vec<Option<Hash>>> {
        if !self.is_in_files(wire) {
            return Ok(Vec::new());
        }
        columns.par_iter().map(|column| self.content_of_wire(wire, column, how)).collect()
    }

    fn content_of_wire(&self, wire: &Wire, column: &str, how: Use) -> Result<Option<Hash>> {
        let mut hashes = Vec::new();
        for source in &wire.sources {
            hashes.extend(self.content_of(source, column, how)?);
        }
        Ok(combined(hashes))
    }

    fn content_of(&self, source: &Source, column: &str, how: Use) -> Result<Option<Hash>> {
        let Some(output) = self.output(source).filter(|output| output.is_in_files && column != MARK) else {
            return Ok(None);
        };
        let name = (column.to_owned(), how);
        if let Some(&known) = output.contents.known.lock().get(&name) {
            return Ok(known);
        }
        // Remembering each column at each stage of a long chain of a wide table would fill the memory.
        let mut owner = source;
        while let Some(shortcut) = self.shortcut(owner).filter(|shortcut| !shortcut.own.contains(column)) {
            owner = &shortcut.parent;
        }
        if !std::ptr::eq(owner, source) {
            return self.content_of(owner, column, how);
        }
        let mut hashes = self.content_in_own_files(source, output.record(), column, how)?;
        let inherited = inherited(output.record(), column);
        if !inherited.is_empty() {
            let wires = self.ports(source.instance)?;
            for &(input, column) in &inherited {
                hashes.extend(self.content_of_wire(wires[input], column, how)?);
            }
        }
        let content = combined(hashes);
        output.contents.known.lock().insert(name, content);
        Ok(content)
    }

    fn shortcut(&self, source: &Source) -> Option<&Shortcut> {
        let output = self.output(source)?;
        let find = || {
            let record = output.record();
            let input = record.outline.extends?.input;
            let parent = self.ports(source.instance).ok()?[input].sole_source()?.clone();
            let stored = record.parts.iter().flat_map(|part| &part.cells).map(|(name, _)| name);
            let defined = record.definer.iter().flat_map(|definer| &definer.defined.for_output);
            let own = stored.chain(defined).cloned().collect();
            (record.leans_on == [input]).then_some(Shortcut { own, parent })
        };
        output.contents.shortcut.get_or_init(find).as_ref()
    }

    fn content_in_own_files(
        &self,
        source: &Source,
        record: &OutputRecord,
        column: &str,
        how: Use,
    ) -> Result<Vec<Hash>> {
        let mut tables = Vec::new();
        for part in &record.parts {
            if let Lineage::File { file, view, .. } = &part.lineage
                && tables.last().is_none_or(|(last, _)| last != file)
                && find_cell(&part.cells, column).is_none()
            {
                tables.push((*file, view));
            }
        }
        let files = self.slots[source.instance].done.get().map_or(&[][..], |done| &done.files);
        let hash = |(file, view): (usize, &cutflow_table::read::View)| {
            if how == Use::Certain {
                files[file].note_use(view.stored_columns(column));
            }
            self.store.stored_hashes(&files[file], view, column)
        };
        Ok(tables.into_par_iter().map(hash).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// The inputs' columns from which an output takes or computes this one.
fn inherited<'a>(record: &'a OutputRecord, column: &'a str) -> IndexSet<(usize, &'a str)> {
    let mut columns = IndexSet::from_iter(record.witnesses.iter().map(|&input| (input, column)));
    let beneath = record.definer.as_ref().map_or(vec![column], |definer| definer.beneath(Audience::Output, column));
    for part in &record.parts {
        if let Lineage::Passed { share, .. } = part.lineage
            && find_cell(&part.cells, column).is_none()
        {
            columns.extend(beneath.iter().map(|&name| (record.shares[share].input, name)));
        }
    }
    columns
}

fn combined(hashes: Vec<Hash>) -> Option<Hash> {
    match hashes.as_slice() {
        [] => None,
        [only] => Some(*only),
        several => Some(digest(&several)),
    }
}
