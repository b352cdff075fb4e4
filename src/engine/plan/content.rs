//! The bytes in input files that a table's columns stand on.
//!
//! An output's digest covers what stages made, and the descriptions of files. A stage that reads `pt` through two cuts
//! also depends on the stored bytes of `pt` in each file, and on no others. This follows a column up to its files, and
//! hashes those bytes.

use std::sync::OnceLock;

use anyhow::Result;
use cutflow_api::events::MARK;
use cutflow_cache::Hash;
use cutflow_table::read::View;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::engine::Engine;
use crate::engine::data::definer::Audience;
use crate::engine::data::part::find_cell;
use crate::engine::data::record::{Lineage, OutputRecord};
use crate::engine::data::value::digest;
use crate::graph::{Id, Source, Wire};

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
        if columns.len() > 1 && self.store.has_more_files_than_stay_open() {
            self.hash_file_by_file(wire, columns)?;
        }
        columns.par_iter().map(|column| self.content_of_wire(wire, column, how)).collect()
    }

    /// Hashes all that these columns stand on in one file before going to the next, since opening a wide tree can take
    /// longer than hashing a branch.
    fn hash_file_by_file(&self, wire: &Wire, columns: &[&str]) -> Result<()> {
        let mut waiting: Vec<(&Source, &str)> = Vec::new();
        for source in &wire.sources {
            waiting.extend(columns.iter().map(|&column| (source, column)));
        }
        let mut seen = HashSet::default();
        let mut by_file: IndexMap<(Id, usize), (&View, Vec<&str>)> = IndexMap::new();
        while let Some((source, column)) = waiting.pop() {
            let owner = self.owner(source, column);
            let Some(output) = self.output(owner).filter(|output| output.is_in_files && column != MARK) else {
                continue;
            };
            let is_known = |how| output.contents.known.lock().contains_key(&(column.to_owned(), how));
            if !seen.insert((std::ptr::from_ref(output), column)) || is_known(Use::Certain) || is_known(Use::Likely) {
                continue;
            }
            for (file, view) in own_files(output.record(), column) {
                let (_, columns) = by_file.entry((owner.instance, file)).or_insert((view, Vec::new()));
                columns.push(column);
            }
            let inherited = inherited(output.record(), column);
            if !inherited.is_empty() {
                let wires = self.ports(owner.instance)?;
                for (input, column) in inherited {
                    waiting.extend(wires[input].sources.iter().map(|source| (source, column)));
                }
            }
        }
        Vec::from_iter(by_file).into_par_iter().try_for_each(|((instance, file), (view, columns))| {
            for column in columns {
                self.store.stored_hashes(&self.files(instance)[file], view, column)?;
            }
            Ok(())
        })
    }

    /// The nearest output above that does more with a column than hand it on.
    fn owner<'s>(&'s self, source: &'s Source, column: &str) -> &'s Source {
        let mut owner = source;
        while let Some(shortcut) = self.shortcut(owner).filter(|shortcut| !shortcut.own.contains(column)) {
            owner = &shortcut.parent;
        }
        owner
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
        let owner = self.owner(source, column);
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
            (record.depends_on == [input]).then_some(Shortcut { own, parent })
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
        let files = self.files(source.instance);
        let hash = |(file, view): (usize, &View)| {
            if how == Use::Certain {
                files[file].note_use(view.stored_columns(column));
            }
            self.store.stored_hashes(&files[file], view, column)
        };
        Ok(own_files(record, column).into_par_iter().map(hash).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Those of its stage's files from which an output takes this column.
fn own_files<'a>(record: &'a OutputRecord, column: &str) -> Vec<(usize, &'a View)> {
    let mut files = Vec::new();
    for part in &record.parts {
        if let Lineage::File { file, view, .. } = &part.lineage
            && files.last().is_none_or(|(last, _)| last != file)
            && find_cell(&part.cells, column).is_none()
        {
            files.push((*file, view));
        }
    }
    files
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
