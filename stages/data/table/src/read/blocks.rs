//! What Parquet and Arrow share: rows that lie in blocks, of which a column decodes only whole.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use cutflow_blocks::{Shelf, overlaps};
use polars_arrow::array::Array;
use polars_core::prelude::{ArrowField, ArrowSchema, Series};

use super::leaves::{Leaf, leaves};
use crate::column::polars_type;
use crate::{Column, Schema};

/// So few rows from the start are a look at the file, and the rest of their block will not be wanted.
const MAX_GLIMPSE_ROWS: usize = 10_000;

pub type Arrays = Vec<Box<dyn Array>>;

pub trait Decoder: Send + Sync {
    fn schema(&self) -> &ArrowSchema;
    fn block_rows(&self) -> Vec<usize>;
    /// The first `rows` of a block.
    fn decode(&self, leaf: &Leaf, block: usize, rows: usize) -> Result<Arrays>;
}

pub struct Blocks {
    decoder: Box<dyn Decoder>,
    spans: Vec<Range<usize>>,
    columns: Vec<(Leaf, Shelf<Arrays, 1>)>,
}

impl Blocks {
    pub fn new(decoder: impl Decoder + 'static) -> Self {
        let span = |end: &mut usize, rows| Some(std::mem::replace(end, end.saturating_add(rows))..*end);
        let spans = decoder.block_rows().into_iter().scan(0, span).collect();
        let columns = leaves(decoder.schema()).into_iter().map(|leaf| (leaf, Shelf::default())).collect();
        Self { decoder: Box::new(decoder), spans, columns }
    }

    pub fn schema(&self) -> Schema {
        self.columns.iter().map(|(leaf, _)| leaf.column.clone()).collect()
    }

    pub fn rows(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end)
    }

    pub fn column(&self, index: usize, rows: Range<usize>) -> Result<Column> {
        let (leaf, shelf) = &self.columns[index];
        let (ty, mut pieces) = (&leaf.column.ty, Arrays::new());
        let decode = |(block, rows)| self.decoder.decode(leaf, block, rows);
        for (block, wanted) in overlaps(&self.spans, Range::clone, rows.clone()) {
            let arrays = if rows.start == 0 && rows.end <= MAX_GLIMPSE_ROWS {
                decode((block, wanted.end))?.into()
            } else {
                let mut blocks = (block..self.spans.len()).map(|block| (block, self.spans[block].len()));
                shelf.get(blocks.next().context("it has no block")?, wanted.len(), blocks, decode)?
            };
            let mut start = 0;
            for array in arrays.iter() {
                let [from, to] = [wanted.start, wanted.end].map(|row| row.clamp(start, start + array.len()) - start);
                pieces.extend((from < to).then(|| array.sliced(from, to - from)));
                start += array.len();
            }
        }
        let Some(first) = pieces.first() else {
            ensure!(rows.is_empty(), "it has fewer rows than the file says");
            return Ok(Column::nulls(ty, 0));
        };
        let field = ArrowField::new(Default::default(), first.dtype().clone(), true);
        let series = Series::try_from((&field, pieces))?.cast(&polars_type(ty))?;
        ensure!(series.len() == rows.len(), "it has fewer rows than the file says");
        Ok(Column::from_series(series, ty.clone()))
    }
}
