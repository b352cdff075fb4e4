//! Reads Arrow files and streams. Only the wanted rows of a column's own buffers are read, straight into their place.

mod batch;
mod fields;
mod messages;

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use cutflow_blocks::{SharedFile, Shelf};
use parking_lot::Mutex;

use super::blocks::Decoder;
use crate::{Column, Field};
use batch::Reader;
use fields::{Layout, Leaf, Node};
pub use messages::is_arrow;
use messages::{Batch, Contents};

/// So few rows from the start are a look at the file, and the rest of their batch will not be wanted.
const MAX_GLIMPSE_ROWS: usize = 10_000;

pub struct Arrow {
    file: SharedFile,
    contents: Contents,
    /// By column, its last dictionary, with the number of the file's dictionary batches that were then in force.
    dictionaries: Vec<Mutex<Option<(usize, Column)>>>,
    /// By column, the batches that can only be decoded whole.
    decoded: Vec<Shelf<Column, 1>>,
}

impl Arrow {
    pub fn open(file: SharedFile) -> Result<Self> {
        let contents = Contents::read(&*file)?;
        let dictionaries = contents.leaves.iter().map(|_| Mutex::default()).collect();
        let decoded = contents.leaves.iter().map(|_| Shelf::default()).collect();
        Ok(Self { file, contents, dictionaries, decoded })
    }

    fn rows(&self, column: usize, block: usize, rows: Range<usize>) -> Result<Column> {
        let batch = &self.contents.batches[block];
        let dictionary = |id, path: &[Node]| self.dictionary(column, batch, id, path);
        Reader { file: &*self.file, batch, dictionary: &dictionary }.decode(&self.contents.leaves[column].path, rows)
    }

    /// The values that a batch's indices refer to. A delta adds to the dictionary before it, and any other replaces it.
    fn dictionary(&self, column: usize, batch: &Batch, id: i64, path: &[Node]) -> Result<Column> {
        if let Some((count, values)) = &*self.dictionaries[column].lock()
            && *count == batch.dictionaries_before
        {
            return Ok(values.clone());
        }
        let before = &self.contents.dictionaries[..batch.dictionaries_before];
        let start = before.iter().rposition(|part| part.id == id && !part.is_delta).unwrap_or(0);
        let mut parts = Vec::new();
        for part in before[start..].iter().filter(|part| part.id == id) {
            let nested = |_, _: &[Node]| None.context("its dictionary holds another");
            let reader = Reader { file: &*self.file, batch: &part.batch, dictionary: &nested };
            parts.push(reader.decode(path, 0..part.batch.rows)?);
        }
        let values = Column::concat(&fields::type_of(path), parts)?;
        *self.dictionaries[column].lock() = Some((batch.dictionaries_before, values.clone()));
        Ok(values)
    }

    fn decode_batch(&self, column: usize, block: usize, rows: Range<usize>) -> Result<Column> {
        ensure!(self.contents.is_little_endian, "it was written on a big-endian machine, which cannot be read");
        let batches = &self.contents.batches[..];
        let batch = &batches[block];
        let has_short_cut = |node: &Node| match node.layout {
            Layout::TextViews => batch.buffers(node).is_ok_and(|buffers| buffers.len() == node.buffers),
            Layout::Runs(_) => false,
            _ => true,
        };
        let can_skip_rows = batch.codec.is_none() && self.contents.leaves[column].path.iter().all(has_short_cut);
        let is_glimpse = block == 0 && rows.start == 0 && rows.end <= MAX_GLIMPSE_ROWS;
        if can_skip_rows || is_glimpse {
            return self.rows(column, block, rows);
        }
        let later = (block + 1..batches.len()).map(|block| (block, batches[block].rows));
        let decode = |(block, length)| self.rows(column, block, 0..length);
        Ok(self.decoded[column].get((block, batch.rows), rows.len(), later, decode)?.slice(rows))
    }
}

impl Decoder for Arrow {
    fn fields(&self) -> Vec<Field> {
        self.contents.leaves.iter().map(|Leaf { name, path }| Field::new(name, fields::type_of(path))).collect()
    }

    fn block_rows(&self) -> Vec<usize> {
        self.contents.batches.iter().map(|batch| batch.rows).collect()
    }

    fn pandas_metadata(&self) -> Option<&str> {
        self.contents.pandas_metadata.as_deref()
    }

    fn decode(&self, column: usize, blocks: Vec<(usize, Range<usize>)>) -> Result<Column> {
        let mut pieces = Vec::new();
        for (block, rows) in blocks {
            pieces.push(self.decode_batch(column, block, rows)?);
        }
        Column::concat(&fields::type_of(&self.contents.leaves[column].path), pieces)
    }

    fn stored_ranges(&self, column: usize) -> Result<Vec<Range<u64>>> {
        let mut batches: Vec<&Batch> = self.contents.batches.iter().collect();
        let mut ranges = Vec::new();
        for node in &self.contents.leaves[column].path {
            for batch in &batches {
                ranges.extend_from_slice(batch.buffers(node)?);
                if let Layout::Runs(ends) = &node.layout {
                    ranges.extend_from_slice(batch.buffers(ends)?);
                }
            }
            if let Layout::Dictionary { id, .. } = node.layout {
                let parts = self.contents.dictionaries.iter().filter(|part| part.id == id);
                batches = parts.map(|part| &part.batch).collect();
            }
        }
        Ok(ranges)
    }
}
