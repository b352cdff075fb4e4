//! Puts a column together from some rows of each of several decoded pages.

use std::ops::Range;

use anyhow::Result;
use polars_arrow::bitmap::{Bitmap, BitmapBuilder};
use polars_buffer::Buffer;

use super::fields::Leaf;
use super::levels::Structure;
use super::values::PageValues;
use crate::column::with_number;
use crate::read::arrays::{lists, masked};
use crate::{Column, Number, Type};

pub struct ColumnBuilder<'a> {
    leaf: &'a Leaf,
    /// For each depth of lists, where each starts.
    starts: Vec<Vec<i64>>,
    /// For each depth of lists, and then for the values.
    nulls: Vec<Nulls>,
    fixed: Vec<Buffer<u8>>,
    others: Vec<Column>,
}

/// Makes no bitmap until there is a null.
#[derive(Default)]
struct Nulls {
    length: usize,
    valid: Option<BitmapBuilder>,
}

impl Nulls {
    fn add(&mut self, valid: Option<&Bitmap>, range: &Range<usize>) {
        self.length += range.len();
        if let Some(valid) = valid {
            let all = self.valid.get_or_insert_default();
            all.extend_constant(self.length - range.len() - all.len(), true);
            all.subslice_extend_from_bitmap(valid, range.start, range.len());
        } else if let Some(all) = &mut self.valid {
            all.extend_constant(range.len(), true);
        }
    }

    fn mask(self, column: Column) -> Column {
        masked(column, self.valid.and_then(BitmapBuilder::into_opt_validity))
    }
}

impl<'a> ColumnBuilder<'a> {
    pub fn new(leaf: &'a Leaf) -> Self {
        let depth = leaf.nesting.lists.len();
        let nulls = (0..=depth).map(|_| Nulls::default()).collect();
        Self { leaf, starts: vec![Vec::new(); depth], nulls, fixed: Vec::new(), others: Vec::new() }
    }

    /// Adds some of the rows that start in a page. If `continues`, also what the page has of the row before them.
    pub fn add(&mut self, structure: &Structure, values: &PageValues, rows: Range<usize>, continues: bool) {
        let mut range = rows;
        for (depth, lists) in structure.lists.iter().enumerate() {
            let first = if continues { 0 } else { lists.starts[range.start] };
            let shift = self.nulls[depth + 1].length as i64 - i64::from(first);
            self.starts[depth].extend(lists.starts[range.clone()].iter().map(|&start| i64::from(start) + shift));
            self.nulls[depth].add(lists.valid.as_ref(), &range);
            range = first as usize..lists.starts[range.end] as usize;
        }
        self.nulls[structure.lists.len()].add(structure.valid.as_ref(), &range);
        match values {
            PageValues::Fixed { bytes, width } => {
                self.fixed.push(bytes.clone().sliced(range.start * width..range.end * width))
            }
            PageValues::Other(column) => self.others.push(column.slice(range)),
        }
    }

    pub fn finish(mut self) -> Result<Column> {
        let mut nulls = self.nulls.into_iter().rev();
        let ty = &self.leaf.item;
        let mut column = if self.fixed.is_empty() {
            Column::concat(ty, self.others)?
        } else {
            with_number!(ty, T => numbers::<T>(&self.fixed).into(), booleans(&self.fixed).into())
        };
        loop {
            column = nulls.next().unwrap_or_default().mask(column);
            let Some(mut offsets) = self.starts.pop() else { return Ok(column) };
            offsets.push(column.len() as i64);
            column = lists(offsets.try_into()?, column)?;
        }
    }
}

/// Parquet stores narrow integers in four bytes.
fn numbers<T: Number>(pieces: &[Buffer<u8>]) -> Vec<T> {
    let width = size_of::<T>().max(4);
    let mut numbers = Vec::with_capacity(pieces.iter().map(|piece| piece.len() / width).sum());
    for piece in pieces {
        numbers
            .extend(piece.chunks_exact(width).map(|bytes| bytemuck::pod_read_unaligned::<T>(&bytes[..size_of::<T>()])));
    }
    numbers
}

fn booleans(pieces: &[Buffer<u8>]) -> Vec<bool> {
    let mut booleans = Vec::new();
    for piece in pieces {
        booleans.extend(piece.iter().map(|&byte| byte != 0));
    }
    booleans
}
