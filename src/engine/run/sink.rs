//! Stores what a task makes as it makes it, and lists it for the task's record.

use anyhow::{Result, ensure};
use cutflow_api::Sink;
use cutflow_cache::{Hash, Links};
use cutflow_table::read::View;
use cutflow_table::{Column, Frame, Schema};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::data::selection::trim;
use crate::engine::data::store::Store;
use crate::engine::data::value::Stored;

/// More than for a column, since no other record repeats a partial result.
const MAX_INLINE_PARTIAL_BYTES: usize = 8 << 10;

#[derive(Default, Serialize, Deserialize)]
pub struct TaskRecord {
    /// Each with the name of its output.
    pub made: Vec<(String, Made)>,
    pub partials: Vec<Stored>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Made {
    Part { rows: u32, schema: Schema, columns: Vec<Stored>, passed: Passed },
    File { view: View, schema: Schema, rows: u64 },
    Blob(Stored),
}

/// Which rows of the task's leading parts, end to end, give a part its other columns.
#[derive(Serialize, Deserialize)]
pub enum Passed {
    Nothing,
    All,
    /// These rows of these of the parts.
    Rows {
        parts: Vec<u32>,
        rows: Stored,
    },
}

impl TaskRecord {
    pub fn links(&self) -> Links {
        let mut objects: Vec<Hash> = self.partials.iter().filter_map(Stored::object).collect();
        for (_, made) in &self.made {
            match made {
                Made::Part { columns, passed, .. } => {
                    objects.extend(columns.iter().filter_map(Stored::object));
                    objects.extend(if let Passed::Rows { rows, .. } = passed { rows.object() } else { None });
                }
                Made::Blob(stored) => objects.extend(stored.object()),
                Made::File { .. } => {}
            }
        }
        Links { objects, records: Vec::new() }
    }
}

pub struct Recorder<'a> {
    pub store: &'a Store,
    /// Where each row of the leading frame lies in its parts, if it is not simply all of them in order.
    pub positions: Option<Vec<u32>>,
    /// How many rows each of those parts has.
    pub lengths: Vec<u32>,
    pub record: TaskRecord,
}

impl Recorder<'_> {
    fn add(&mut self, output: &str, frame: &Frame, passed: Passed) -> Result<()> {
        ensure!(
            frame.rows() < u32::MAX as usize,
            "a part has {} rows, past the limit of {}",
            frame.rows(),
            u32::MAX - 1
        );
        let columns: Vec<&Column> = frame.columns().map(|(_, column)| column).collect();
        let columns = columns.par_iter().map(|column| self.store.put(&column.encode())).collect::<Result<_>>()?;
        let part = Made::Part { rows: frame.rows() as u32, schema: frame.schema().clone(), columns, passed };
        self.record.made.push((output.to_owned(), part));
        Ok(())
    }
}

impl Sink for Recorder<'_> {
    fn table(&mut self, output: &str, part: Frame) -> Result<()> {
        self.add(output, &part, Passed::Nothing)
    }

    fn pass(&mut self, output: &str, rows: Option<Vec<u32>>, added: Frame) -> Result<()> {
        let rows = match (rows, &self.positions) {
            (Some(rows), Some(positions)) => Some(rows.into_iter().map(|row| positions[row as usize]).collect()),
            (rows, positions) => rows.or_else(|| positions.clone()),
        };
        ensure!(
            rows.as_ref().is_none_or(|rows| rows.len() == added.rows()),
            "internal error: the added columns do not fit the passed rows"
        );
        let passed = match rows {
            Some(mut rows) => {
                Passed::Rows { parts: trim(&self.lengths, &mut rows), rows: self.store.put_selection(rows)? }
            }
            None => Passed::All,
        };
        self.add(output, &added, passed)
    }

    fn file(&mut self, output: &str, view: View, schema: Schema, rows: usize) {
        self.record.made.push((output.to_owned(), Made::File { view, schema, rows: rows as u64 }));
    }

    fn blob(&mut self, output: &str, bytes: Vec<u8>) -> Result<()> {
        self.record.made.push((output.to_owned(), Made::Blob(self.store.put(&[bytes])?)));
        Ok(())
    }

    fn partial_bytes(&mut self, bytes: Vec<u8>) -> Result<()> {
        let is_small = bytes.len() <= MAX_INLINE_PARTIAL_BYTES;
        self.record.partials.push(if is_small { Stored::Inline(bytes) } else { self.store.put(&[bytes])? });
        Ok(())
    }

    fn warn(&mut self, message: String) {
        self.record.warnings.push(message);
    }

    fn clear(&mut self) {
        self.record = TaskRecord::default();
    }
}
