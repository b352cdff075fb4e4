//! An output as its stage's record holds it: only what the stage made, and how that stands on its inputs.
//!
//! A cut's record says "these rows of part 3 of input 0", and not where that part's columns are. So a record's size
//! follows its own stage's work, however long the chain above it is, and [`OutputRecord::build`] makes the table from
//! the record and the inputs.

use std::sync::Arc;

use anyhow::{Context, Result};
use cutflow_api::Shape;
use cutflow_api::events::TableEvents;
use cutflow_api::histogram::Layout;
use cutflow_cache::Hash;
use cutflow_table::read::View;
use serde::{Deserialize, Serialize};

use super::definer::{Audience, Definer};
use super::histogram::HistogramValue;
use super::input_file::InputFile;
use super::part::{Cells, Entrance, Node, NumberedFile, Part, Stored};
use super::selection::{Items, Selection};
use super::value::Value;

/// So few columns are listed again, and not taken from the input.
const MIN_EXTENDED_COLUMNS: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct OutputRecord {
    pub outline: Outline,
    pub shares: Vec<Share>,
    pub parts: Vec<PartRecord>,
    /// What the rows that it passes on gain.
    pub definer: Option<Arc<Definer>>,
    pub blob: Option<Stored>,
    pub original: Option<(String, Stored)>,
    /// The inputs that become [`Value::witnesses`].
    pub witnesses: Vec<usize>,
    /// The inputs that it needs to be built.
    pub depends_on: Vec<usize>,
}

/// What is known of an output before it has rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outline {
    pub shape: Shape,
    /// If so, `shape` has only the columns after the first so many of this input's.
    pub extends: Option<Extension>,
    pub events: TableEvents,
    /// If it is a histogram, which is then the record's blob.
    pub layout: Option<Layout>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extension {
    pub input: usize,
    pub columns: usize,
}

/// The rows of one input that a task is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Share {
    pub input: usize,
    /// End to end.
    pub pieces: Vec<SharePiece>,
}

/// Some rows of some of an input's parts, end to end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharePiece {
    /// `None` for all of them.
    pub parts: Option<Vec<usize>>,
    /// `None` for all their rows.
    pub selection: Option<Selection>,
}

#[derive(Serialize, Deserialize)]
pub struct PartRecord {
    pub rows: usize,
    pub cells: Cells,
    pub lineage: Lineage,
    /// Those of its rows that the table has, if not all.
    pub kept: Option<Selection>,
}

/// Where a part's other columns are.
#[derive(Serialize, Deserialize)]
pub enum Lineage {
    /// It has none. Without a `source`, the output itself is one.
    Made { source: Option<u64>, files: Vec<NumberedFile> },
    /// In one of the stage's files.
    File { file: usize, view: View, first_row: usize, entrance: Entrance },
    /// At these rows of one of the record's shares, or at their `items`.
    Passed { share: usize, selection: Selection, items: Option<Items> },
}

/// An input's parts, from which shares are taken. All those that take from the whole of it take from one part.
pub struct Sharer<'a> {
    parts: &'a [Part],
    whole: std::sync::OnceLock<Part>,
}

impl<'a> Sharer<'a> {
    pub fn of(input: &'a Value) -> Self {
        Self { parts: &input.parts, whole: Default::default() }
    }

    pub fn whole(&self) -> &Part {
        self.whole.get_or_init(|| Part::concat(self.parts.to_vec()))
    }

    pub fn part(&self, share: &Share) -> Part {
        let mut pieces = Vec::new();
        for SharePiece { parts, selection } in &share.pieces {
            let joined = match parts {
                Some(parts) => Part::concat(parts.iter().map(|&part| self.parts[part].clone()).collect()),
                None => self.whole().clone(),
            };
            pieces.push(selection.as_ref().map_or_else(|| joined.clone(), |selection| joined.take(selection)));
        }
        Part::concat(pieces)
    }
}

impl Share {
    pub fn whole(input: usize) -> Self {
        Self { input, pieces: vec![SharePiece { parts: None, selection: None }] }
    }

    pub fn one_part(input: usize, part: usize) -> Self {
        Self { input, pieces: vec![SharePiece { parts: Some(vec![part]), selection: None }] }
    }

    pub fn objects(&self) -> impl Iterator<Item = Hash> {
        self.pieces.iter().filter_map(|piece| piece.selection.as_ref()?.object())
    }
}

impl Outline {
    /// Lists only the columns after those that it shares with the start of this input.
    pub fn extending(mut self, input: usize, value: &Value) -> Self {
        if let (Shape::Table(own), Shape::Table(theirs)) = (&mut self.shape, &value.shape) {
            let columns = own.fields.iter().zip(&theirs.fields).take_while(|(own, theirs)| own == theirs).count();
            if columns >= MIN_EXTENDED_COLUMNS {
                own.fields = own.fields.split_off(columns);
                self.extends = Some(Extension { input, columns });
            }
        }
        self
    }

    /// A value with no rows. `base` is the input that it extends.
    pub fn value(&self, base: Option<Arc<Value>>) -> Value {
        Value {
            events: self.events.clone(),
            histogram: self.layout.clone().map(|layout| HistogramValue::new(layout, None)),
            extends: base.zip(self.extends.map(|extension| extension.columns)),
            ..Value::empty(self.shape.clone())
        }
    }
}

impl PartRecord {
    /// `shares` and `files` are those that its lineage counts in, and `own_source` stands for the output itself.
    pub fn build(&self, shares: &[Part], files: &[InputFile], definer: Option<&Arc<Definer>>, own_source: u64) -> Part {
        let whole = self.build_whole(shares, files, definer, own_source);
        match &self.kept {
            Some(kept) => whole.take(kept),
            None => whole,
        }
    }

    fn build_whole(
        &self,
        shares: &[Part],
        files: &[InputFile],
        definer: Option<&Arc<Definer>>,
        own_source: u64,
    ) -> Part {
        match &self.lineage {
            Lineage::Made { source, files } => {
                let source = source.unwrap_or(own_source);
                let mut entrances = Vec::from_iter(files.iter().map(|&file| Entrance { source, file: Some(file) }));
                if entrances.is_empty() {
                    entrances.push(Entrance { source, file: None });
                }
                Part::new(self.rows, Node::Own { cells: self.cells.clone(), base: None }, entrances.into())
            }
            Lineage::File { file, view, first_row, entrance } => {
                let node = Node::File { file: files[*file].clone(), view: view.clone(), first_row: *first_row };
                Part::new(self.rows, node, [*entrance].into()).with(self.cells.clone())
            }
            Lineage::Passed { share, selection, items } => {
                let mut part = shares[*share].take(selection).defining(definer, Audience::Output);
                if let Some(items) = items {
                    let lists = definer.map_or(&[][..], |definer| &definer.defined.exploded);
                    part = part.take(&items.selection(part.rows, lists));
                }
                part.with(self.cells.clone())
            }
        }
    }
}

impl OutputRecord {
    /// `inputs` has at least those that it depends on.
    pub fn build(&self, inputs: &[Option<Arc<Value>>], files: &[InputFile], digest: Hash) -> Result<Value> {
        let input =
            |index: usize| inputs.get(index).and_then(Option::as_ref).context("internal error: an input is unknown");
        let base = self.outline.extends.map(|extension| input(extension.input).cloned()).transpose()?;
        let mut value = self.outline.value(base);

        let sharers: Vec<Option<Sharer<'_>>> = inputs.iter().map(|input| input.as_deref().map(Sharer::of)).collect();
        let mut shares = Vec::with_capacity(self.shares.len());
        for share in &self.shares {
            shares.push(sharers[share.input].as_ref().context("internal error: an input is unknown")?.part(share));
        }
        value.parts =
            self.parts.iter().map(|part| part.build(&shares, files, self.definer.as_ref(), digest.word())).collect();
        value.blobs.extend(self.blob.clone().map(|blob| (String::new(), blob)));
        value.histogram = self.outline.layout.clone().map(|layout| HistogramValue::new(layout, self.blob.clone()));
        value.original.clone_from(&self.original);
        for &index in &self.depends_on {
            value.add_witnesses(&input(index)?.witnesses);
        }
        for &index in &self.witnesses {
            value.witnesses.push(input(index)?.expanded());
        }
        Ok(value)
    }

    /// The cached objects that it names. Those of its inputs belong to their own records.
    pub fn objects(&self) -> Vec<Hash> {
        let mut objects = Vec::from_iter(self.shares.iter().flat_map(Share::objects));
        objects.extend(self.blob.iter().chain(self.original.iter().map(|(_, bytes)| bytes)).filter_map(Stored::object));
        objects.extend(self.definer.iter().flat_map(|definer| definer.objects()));
        for part in &self.parts {
            objects.extend(part.cells.iter().filter_map(|(_, cell)| cell.object()));
            objects.extend(part.kept.as_ref().and_then(Selection::object));
            if let Lineage::Passed { selection, items, .. } = &part.lineage {
                objects.extend(selection.object());
                objects.extend(items.as_ref().and_then(|items| items.lengths.object()));
            }
        }
        objects
    }
}
