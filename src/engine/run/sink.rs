//! Stores what a task makes as it makes it, and lists it for the task's record.
//!
//! The record speaks only of the frames that the task was given: "these rows of input 0, with the stored column `score`".
//! So it holds for any parts with the same values.

use anyhow::{Context, Result, ensure};
use cutflow_api::{Rows, Sink};
use cutflow_cache::Hash;
use cutflow_table::read::View;
use cutflow_table::{Column, Field, Frame, PART_ROWS, Scalar, Schema};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::data::load::Loader;
use crate::engine::data::part::{Cell, Cells, Part, Stored};
use crate::engine::data::selection::{Items, Selection};
use crate::engine::data::store::Store;

/// A larger part is cut up. One that is only a little too large, as a task's events often are, stays whole.
const MAX_PART_ROWS: usize = 2 * PART_ROWS;

#[derive(Default, Serialize, Deserialize)]
pub struct TaskRecord {
    /// Each with the name of its output.
    pub made: Vec<(String, Made)>,
    pub partials: Vec<Stored>,
    pub warnings: Vec<String>,
    pub tallies: cutflow_api::called::Tallies,
    pub mark: u64,
    pub hidden: Vec<String>,
    pub fills: Vec<Fill>,
    /// Of open outputs that are no tables, each with its name.
    pub shapes: Vec<(String, cutflow_api::Shape)>,
}

/// A constant column for the parts of an output that lack it.
#[derive(Serialize, Deserialize)]
pub struct Fill {
    pub output: String,
    pub column: Field,
    pub value: Scalar,
}

#[derive(Serialize, Deserialize)]
pub enum Made {
    Part(MadePart),
    File { view: View, schema: Schema, rows: usize },
    Blob(Stored),
    Original { extension: String, bytes: Stored },
}

#[derive(Serialize, Deserialize)]
pub struct MadePart {
    pub rows: usize,
    pub schema: Schema,
    /// One for each of the schema's columns.
    pub cells: Vec<Cell>,
    pub passed: Option<Passed>,
}

/// The rows of an input that give a part its other columns.
#[derive(Serialize, Deserialize)]
pub struct Passed {
    pub input: usize,
    pub selection: Selection,
    pub items: Option<Items>,
}

impl MadePart {
    pub fn named_cells(&self) -> Cells {
        self.schema.names().map(str::to_owned).zip(self.cells.iter().cloned()).collect()
    }
}

impl TaskRecord {
    /// The rows of the task's one input that it passes on. If it leaves that to the merge, all of them.
    pub fn passed_rows(&self, input: &Part) -> Vec<Part> {
        let mut parts = Vec::new();
        for (_, made) in &self.made {
            if let Made::Part(MadePart { passed: Some(passed), .. }) = made {
                parts.push(input.take(&passed.selection));
            }
        }
        if parts.is_empty() { vec![input.clone()] } else { parts }
    }

    pub fn objects(&self) -> Vec<Hash> {
        let mut objects: Vec<Hash> = self.partials.iter().filter_map(Stored::object).collect();
        for (_, made) in &self.made {
            match made {
                Made::Part(part) => {
                    objects.extend(part.cells.iter().filter_map(Cell::object));
                    objects.extend(part.passed.as_ref().and_then(|passed| passed.selection.object()));
                    objects.extend(part.passed.as_ref().and_then(|passed| passed.items.as_ref()?.lengths.object()));
                }
                Made::Blob(bytes) | Made::Original { bytes, .. } => objects.extend(bytes.object()),
                Made::File { .. } => {}
            }
        }
        objects
    }
}

pub struct Recorder<'a> {
    pub store: &'a Store,
    /// Each input's name, and the number of rows that the task has of it.
    pub inputs: Vec<(&'a str, usize)>,
    pub leader: usize,
    /// Whether the kind chose the size of its parts, as a simulation does with its events.
    pub keeps_parts_whole: bool,
    pub record: TaskRecord,
    /// If riders will read them, the columns that were made, each frame with its position in the record.
    pub frames: Option<Vec<(usize, Frame)>>,
    /// The riders' loader.
    pub loader: Option<&'a Loader<'a>>,
}

/// The stretches into which so many rows are cut.
fn stretches(rows: usize) -> Vec<std::ops::Range<usize>> {
    if rows > MAX_PART_ROWS { cutflow_table::parts(rows).collect() } else { Vec::from_iter(Some(0..rows)) }
}

/// The stretches of lists whose items make one part, each with its number of items.
fn whole_lists(lengths: &[u32]) -> Vec<(std::ops::Range<usize>, usize)> {
    let mut stretches = Vec::new();
    let mut start = 0;
    let mut items = 0;
    for (list, &length) in lengths.iter().enumerate() {
        if list > start && (items + length as usize > MAX_PART_ROWS || list - start == MAX_PART_ROWS) {
            stretches.push((start..list, items));
            start = list;
            items = 0;
        }
        items += length as usize;
    }
    stretches.push((start..lengths.len(), items));
    stretches
}

impl Recorder<'_> {
    fn store_part(&self, frame: &Frame, passed: Option<Passed>) -> Result<MadePart> {
        let store_column = |column: &Column| {
            if column.null_count() == column.len() {
                return Ok(Cell::Constant(Scalar::Null));
            }
            self.store.put(&column.encode()).map(Cell::Stored)
        };
        let columns = Vec::from_iter(frame.columns().map(|(_, column)| column));
        let cells = columns.into_par_iter().map(store_column).collect::<Result<_>>()?;
        Ok(MadePart { rows: frame.rows(), schema: frame.schema().clone(), cells, passed })
    }

    fn add(&mut self, output: &str, parts: Vec<(MadePart, Frame)>) {
        for (part, frame) in parts {
            if let Some(frames) = &mut self.frames {
                frames.push((self.record.made.len(), frame));
            }
            self.record.made.push((output.to_owned(), Made::Part(part)));
        }
    }
}

/// The rows of each part.
fn cut_up(rows: Rows, length: usize, count: usize) -> Vec<Rows> {
    let stretches = stretches(count).into_iter();
    match rows {
        rows if stretches.len() == 1 => vec![rows],
        Rows::All => cut_up(Rows::Range(0..length), length, count),
        Rows::Mask(mask) => cut_up(Rows::List(mask.passing_rows()), length, count),
        Rows::Range(span) => {
            stretches.map(|rows| Rows::Range(span.start + rows.start..span.start + rows.end)).collect()
        }
        Rows::List(list) => stretches.map(|rows| Rows::List(list[rows].to_vec())).collect(),
    }
}

impl Sink for Recorder<'_> {
    fn table(&mut self, output: &str, part: Frame) -> Result<()> {
        let store = |rows| {
            let frame = part.slice(rows);
            Ok((self.store_part(&frame, None)?, frame))
        };
        let stretches =
            if self.keeps_parts_whole { Vec::from_iter(Some(0..part.rows())) } else { stretches(part.rows()) };
        let parts = stretches.into_par_iter().map(store).collect::<Result<_>>()?;
        self.add(output, parts);
        Ok(())
    }

    fn pass_rows(&mut self, output: &str, input: Option<&str>, rows: Rows, added: Frame) -> Result<()> {
        let position = |wanted| self.inputs.iter().position(|(name, _)| *name == wanted);
        let input =
            input.map_or(Some(self.leader), position).context("internal error: rows of no input were passed")?;
        let length = self.inputs[input].1;
        let count = match &rows {
            Rows::All => length,
            Rows::Range(span) => span.len(),
            Rows::Mask(mask) => mask.passing(),
            Rows::List(list) => list.len(),
        };
        ensure!(count == added.rows(), "internal error: the added columns do not fit the passed rows");
        let store = |(rows, stretch)| {
            let frame = added.slice(stretch);
            let mask = if let Rows::Mask(mask) = &rows { Some(mask.clone()) } else { None };
            let selection = self.store.select(rows, length)?;
            if let (Some(loader), Some(mask)) = (self.loader, mask) {
                loader.offer_mask(&selection, mask);
            }
            ensure!(selection.span.end <= length, "internal error: a passed row is not in the input");
            Ok((self.store_part(&frame, Some(Passed { input, selection, items: None }))?, frame))
        };
        let parts =
            cut_up(rows, length, count).into_par_iter().zip(stretches(count)).map(store).collect::<Result<_>>()?;
        self.add(output, parts);
        Ok(())
    }

    fn pass_items(&mut self, output: &str, rows: &[u32], lengths: &[u32]) -> Result<()> {
        let input = self.leader;
        for (stretch, count) in whole_lists(lengths) {
            let selection = self.store.select(Rows::List(rows[stretch.clone()].to_vec()), self.inputs[input].1)?;
            let lengths = self.store.put(&Column::from(lengths[stretch].to_vec()).encode())?;
            let passed = Passed { input, selection, items: Some(Items { lengths, count }) };
            let frame = Frame::new(count);
            self.add(output, vec![(self.store_part(&frame, Some(passed))?, frame)]);
        }
        Ok(())
    }

    fn file(&mut self, output: &str, view: View, schema: Schema, rows: usize) {
        self.record.made.push((output.to_owned(), Made::File { view, schema, rows }));
    }

    fn fill(&mut self, output: &str, column: Field, value: Scalar) {
        self.record.fills.push(Fill { output: output.to_owned(), column, value });
    }

    fn mark(&mut self, mark: u64) {
        self.record.mark = mark;
    }

    fn hide(&mut self, columns: Vec<String>) {
        self.record.hidden = columns;
    }

    fn blob(&mut self, output: &str, bytes: Vec<u8>) -> Result<()> {
        self.record.made.push((output.to_owned(), Made::Blob(self.store.put(&[bytes])?)));
        Ok(())
    }

    fn shape(&mut self, output: &str, shape: cutflow_api::Shape) {
        self.record.shapes.push((output.to_owned(), shape));
    }

    fn file_bytes(&mut self, output: &str, extension: &str, bytes: Vec<u8>) -> Result<()> {
        let original = Made::Original { extension: extension.to_owned(), bytes: self.store.put(&[bytes])? };
        self.record.made.push((output.to_owned(), original));
        Ok(())
    }

    fn partial_bytes(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.record.partials.push(self.store.put_partial(bytes)?);
        Ok(())
    }

    fn warn(&mut self, message: String) {
        self.record.warnings.push(message);
    }

    fn clear(&mut self) {
        self.record = TaskRecord::default();
        if let Some(frames) = &mut self.frames {
            frames.clear();
        }
    }
}
