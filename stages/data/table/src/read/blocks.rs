//! What Parquet and Arrow share: rows that lie in blocks, the names of columns, and the index that pandas leaves.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Result, ensure};
use cutflow_blocks::overlaps;
use serde::Deserialize;

use crate::{Column, Field, Schema, Type};

/// No real file comes near this, however well it compresses.
const MAX_ROWS_PER_BYTE: u64 = 1 << 20;

/// A column is a position in [`Self::fields`], and a block one in [`Self::block_rows`].
pub trait Decoder: Send + Sync {
    fn fields(&self) -> Vec<Field>;
    fn block_rows(&self) -> Vec<usize>;
    fn pandas_metadata(&self) -> Option<&str>;
    /// Some rows of each of some blocks, counted from that block's start, end to end.
    fn decode(&self, column: usize, blocks: Vec<(usize, Range<usize>)>) -> Result<Column>;
    /// All the bytes that decoding a column can depend on, beside those that opening read.
    fn stored_ranges(&self, column: usize) -> Result<Vec<Range<u64>>>;
}

pub struct Blocks {
    decoder: Box<dyn Decoder>,
    spans: Vec<Range<usize>>,
    /// The decoder's columns, and then the index.
    schema: Schema,
    index: Option<RangeIndex>,
}

/// pandas stores an index of evenly spaced integers only as these numbers.
#[derive(Deserialize)]
struct RangeIndex {
    name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    /// `None` if it has no name, or if it is left over from a table of another length, which pandas ignores too.
    fn of(pandas_metadata: &str, rows: usize) -> Option<Self> {
        let metadata: serde_json::Value = serde_json::from_str(pandas_metadata).ok()?;
        let index = Self::deserialize(&metadata["index_columns"][0]).ok()?;
        let length = index.stop.abs_diff(index.start).div_ceil(index.step.unsigned_abs().max(1));
        (length == rows as u64).then_some(index)
    }

    fn values(&self, rows: Range<usize>) -> Vec<i64> {
        rows.map(|row| self.start.wrapping_add(self.step.wrapping_mul(row as i64))).collect()
    }
}

impl Blocks {
    pub fn new(decoder: impl Decoder + 'static, file_length: u64) -> Result<Self> {
        let mut spans = Vec::new();
        let mut rows: usize = 0;
        for length in decoder.block_rows() {
            let end = rows.saturating_add(length);
            spans.push(rows..end);
            rows = end;
        }
        ensure!(rows as u64 / MAX_ROWS_PER_BYTE <= file_length, "it is too short for its {rows} rows");
        let mut schema = told_apart(decoder.fields());
        let index = decoder.pandas_metadata().and_then(|metadata| RangeIndex::of(metadata, rows));
        let index = index.filter(|index| !schema.has(&index.name));
        if let Some(index) = &index {
            schema.fields.push(Field::new(&index.name, Type::I64));
        }
        Ok(Self { decoder: Box::new(decoder), spans, schema, index })
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn rows(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end)
    }

    fn as_index(&self, column: usize) -> Option<&RangeIndex> {
        if column + 1 == self.schema.fields.len() { self.index.as_ref() } else { None }
    }

    pub fn stored_ranges(&self, column: usize) -> Result<Vec<Range<u64>>> {
        if self.as_index(column).is_some() { Ok(Vec::new()) } else { self.decoder.stored_ranges(column) }
    }

    pub fn column(&self, column: usize, rows: Range<usize>) -> Result<Column> {
        if let Some(index) = self.as_index(column) {
            return Ok(index.values(rows).into());
        }
        if rows.is_empty() {
            return Ok(Column::nulls(&self.schema.fields[column].ty, 0));
        }
        let values = self.decoder.decode(column, overlaps(&self.spans, Range::clone, rows.clone()).collect())?;
        ensure!(values.len() == rows.len(), "it has fewer rows than the file says");
        Ok(values)
    }
}

/// A second column of one name is called `name;2`, as in a ROOT file.
fn told_apart(mut fields: Vec<Field>) -> Schema {
    let mut taken = HashSet::new();
    for field in &mut fields {
        let name = field.name.clone();
        let mut copy = 1;
        while !taken.insert(field.name.clone()) {
            copy += 1;
            field.name = format!("{name};{copy}");
        }
    }
    Schema { fields }
}
