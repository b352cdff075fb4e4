//! Decodes some rows of one column from one Arrow batch, following them down through its lists and records.

use std::hash::BuildHasher;
use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use cutflow_blocks::ReadAt;
use polars_arrow::array::{BooleanArray, Utf8Array, Utf8ViewArray, View};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::datatypes::ArrowDataType;
use polars_arrow::io::ipc::format::ipc::CompressionType;
use polars_arrow::offset::OffsetsBuffer;
use polars_buffer::Buffer;

use super::fields::{Layout, Node};
use super::messages::Batch;
use crate::column::with_number;
use crate::read::arrays::{lists, masked, zeroed};
use crate::{Column, Type};

const TOO_SHORT: &str = "a buffer is too short for its values, so the file is damaged";
const BAD_OFFSETS: &str = "its offsets are damaged";
/// In place of a compressed buffer's expanded length, says that it is stored as it is.
const NOT_COMPRESSED: i64 = -1;
/// The most that one read may be asked to make up without bytes in the file to show for them.
const MAX_UNSTORED_VALUES: usize = 1 << 28;
const RECENT_VIEWS: usize = 4096;

pub struct Reader<'a> {
    pub file: &'a dyn ReadAt,
    pub batch: &'a Batch,
    /// Gives the values of the dictionary with this id, which lie at the end of this path.
    pub dictionary: &'a dyn Fn(i64, &[Node]) -> Result<Column>,
}

impl Reader<'_> {
    pub fn decode(&self, path: &[Node], rows: Range<usize>) -> Result<Column> {
        let (node, rest) = path.split_first().context("it has no values")?;
        if rows.is_empty() {
            return Ok(Column::nulls(&super::fields::type_of(path), 0));
        }
        let counts = self.batch.counts(node)?;
        ensure!(rows.end <= counts.length, "it has fewer values than the file says");
        let buffers = self.batch.buffers(node)?;
        ensure!(!buffers.is_empty() || rows.len() <= MAX_UNSTORED_VALUES, "it has too many values that are not stored");
        let valid = match buffers.first() {
            Some(validity) if counts.nulls > 0 => Some(self.bits(validity, rows.clone())?),
            _ => None,
        };
        let column = match &node.layout {
            Layout::Null | Layout::Unsupported(_) => Column::nulls(&Type::F64, rows.len()),
            Layout::Bool => {
                let values = BooleanArray::new(ArrowDataType::Boolean, self.bits(&buffers[1], rows)?, None);
                Column::from_array(values.boxed(), Type::Bool)
            }
            Layout::Number(ty) => {
                with_number!(ty, T => self.values::<T>(&buffers[1], rows)?.into(), unreachable!("it is a number"))
            }
            Layout::Text { is_large } => {
                let (offsets, characters) = self.offsets(&buffers[1], *is_large, rows)?;
                let characters = self.values::<u8>(&buffers[2], characters)?.into();
                let texts = Utf8Array::try_new(ArrowDataType::LargeUtf8, offsets, characters, None)?;
                Column::from_array(texts.boxed(), Type::Text)
            }
            Layout::TextViews => self.text_views(buffers, rows, valid.as_ref())?,
            Layout::List { is_large } => {
                let (offsets, items) = self.offsets(&buffers[1], *is_large, rows)?;
                lists(offsets, self.decode(rest, items)?)?
            }
            Layout::ListViews { is_large } => self.list_views(buffers, *is_large, rest, rows)?,
            Layout::FixedList(length) => {
                let end = rows.end.checked_mul(*length).context(TOO_SHORT)?;
                let items = self.decode(rest, rows.start * length..end)?;
                let offsets: Vec<i64> = (0..=rows.len()).map(|row| (row * length) as i64).collect();
                lists(offsets.try_into()?, items)?
            }
            Layout::Record => self.decode(rest, rows)?,
            Layout::Runs(ends) => self.runs(ends, rest, rows)?,
            Layout::Dictionary { id, index } => {
                let values = (self.dictionary)(*id, rest)?;
                let mut positions = Vec::new();
                for (row, index) in self.integers(&buffers[1], index, rows)?.into_iter().enumerate() {
                    // What lies under a null is arbitrary, and pandas leaves -1 there.
                    let is_valid = valid.as_ref().is_none_or(|valid| valid.get_bit(row));
                    ensure!(!is_valid || (index as usize) < values.len(), "an index lies beyond its dictionary");
                    positions.push(is_valid.then_some(index as u32));
                }
                values.take_or_null(&positions)
            }
        };
        Ok(masked(column, valid))
    }

    fn text_views(&self, buffers: &[Range<u64>], rows: Range<usize>, valid: Option<&Bitmap>) -> Result<Column> {
        let mut views: Vec<View> = self.values(&buffers[1], rows)?;
        for (view, is_valid) in views.iter_mut().zip(valid.into_iter().flatten()) {
            if !is_valid {
                *view = View::default();
            }
        }
        let mut characters: Vec<Buffer<u8>> = Vec::new();
        for buffer in &buffers[2..] {
            characters.push(self.values(buffer, 0..self.expanded_length(buffer)?)?.into());
        }
        // Checking a text costs far more than copying its view, and most columns of text repeat a few.
        let (distinct, positions) = without_repeats(&views);
        let texts = Utf8ViewArray::try_new(ArrowDataType::Utf8View, distinct.into(), characters.into(), None)?;
        Ok(Column::from_array(texts.boxed(), Type::Text).take(&positions))
    }

    /// Lists that each say where they start and how long they are, in any order.
    fn list_views(&self, buffers: &[Range<u64>], is_large: bool, path: &[Node], rows: Range<usize>) -> Result<Column> {
        let ty = if is_large { Type::I64 } else { Type::I32 };
        let starts = self.integers(&buffers[1], &ty, rows.clone())?;
        let lengths = self.integers(&buffers[2], &ty, rows)?;
        let first = starts.iter().copied().min().unwrap_or(0);
        let last = starts.iter().zip(&lengths).map(|(start, &length)| start.saturating_add(length)).max().unwrap_or(0);
        ensure!(first >= 0 && lengths.iter().all(|&length| length >= 0), BAD_OFFSETS);
        let items = self.decode(path, first as usize..last as usize)?;
        let mut offsets = vec![0];
        let mut positions = Vec::new();
        for (start, length) in starts.into_iter().zip(lengths) {
            ensure!(positions.len() + length as usize <= MAX_UNSTORED_VALUES, "its lists have too many items");
            positions.extend((start - first) as u32..(start - first + length) as u32);
            offsets.push(positions.len() as i64);
        }
        lists(offsets.try_into()?, items.take(&positions))
    }

    fn runs(&self, ends: &Node, path: &[Node], rows: Range<usize>) -> Result<Column> {
        let ends = self.decode(std::slice::from_ref(ends), 0..self.batch.counts(ends)?.length)?;
        let ends = ends.numbers::<i64>()?;
        ensure!(ends.is_sorted() && ends.last() >= Some(&(rows.end as i64)), "the ends of its runs are damaged");
        let positions: Vec<u32> = rows.map(|row| ends.partition_point(|&end| end <= row as i64) as u32).collect();
        Ok(self.decode(path, 0..ends.len())?.take(&positions))
    }

    /// The offsets of some lists, counted from the first of them, and the items that they span.
    fn offsets(
        &self,
        buffer: &Range<u64>,
        is_large: bool,
        rows: Range<usize>,
    ) -> Result<(OffsetsBuffer<i64>, Range<usize>)> {
        let bounds = rows.start..rows.end + 1;
        let mut offsets =
            if is_large { self.values(buffer, bounds)? } else { self.integers(buffer, &Type::I32, bounds)? };
        let items = usize::try_from(offsets[0]).context(BAD_OFFSETS)?..offsets[rows.len()] as usize;
        for offset in &mut offsets {
            *offset = offset.wrapping_sub(items.start as i64);
        }
        Ok((offsets.try_into().ok().context(BAD_OFFSETS)?, items))
    }

    #[allow(clippy::unnecessary_cast)]
    fn integers(&self, buffer: &Range<u64>, ty: &Type, wanted: Range<usize>) -> Result<Vec<i64>> {
        Ok(with_number!(
            ty,
            T => self.values::<T>(buffer, wanted)?.into_iter().map(|value| value as i64).collect(),
            unreachable!("it is an integer")
        ))
    }

    fn bits(&self, buffer: &Range<u64>, rows: Range<usize>) -> Result<Bitmap> {
        let bytes = self.values(buffer, rows.start / 8..rows.end.div_ceil(8))?;
        let skipped = rows.start % 8;
        Ok(Bitmap::from_u8_vec(bytes, skipped + rows.len()).sliced(skipped, rows.len()))
    }

    fn expanded_length(&self, buffer: &Range<u64>) -> Result<usize> {
        let stored = (buffer.end - buffer.start) as usize;
        if self.batch.codec.is_none() || stored == 0 {
            return Ok(stored);
        }
        let prefix = self.file.read(buffer.start..buffer.end.min(buffer.start + 8))?;
        match i64::from_le_bytes(*prefix.first_chunk().context(TOO_SHORT)?) {
            NOT_COMPRESSED => Ok(stored - 8),
            length => Ok(length.try_into()?),
        }
    }

    fn values<T: Pod>(&self, buffer: &Range<u64>, wanted: Range<usize>) -> Result<Vec<T>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        ensure!(wanted.end <= self.expanded_length(buffer)? / size_of::<T>(), TOO_SHORT);
        let mut values = zeroed(wanted.len())?;
        let out = bytemuck::cast_slice_mut(&mut values);
        let skipped = (wanted.start * size_of::<T>()) as u64;
        let Some(codec) = self.batch.codec else {
            self.file.read_at(buffer.start + skipped, out)?;
            return Ok(values);
        };
        let stored = self.file.read(buffer.clone())?;
        let (length, stream) = stored.split_first_chunk().context(TOO_SHORT)?;
        let mut expanded: Box<dyn Read> = match codec {
            _ if i64::from_le_bytes(*length) == NOT_COMPRESSED => Box::new(stream),
            CompressionType::Lz4Frame => Box::new(lz4::Decoder::new(stream)?),
            CompressionType::Zstd => Box::new(zstd::Decoder::with_buffer(stream)?),
        };
        std::io::copy(&mut expanded.by_ref().take(skipped), &mut std::io::sink())?;
        expanded.read_exact(out).context("a compressed buffer is damaged")?;
        Ok(values)
    }
}

/// The views without those that were seen lately, and each view's position among them.
fn without_repeats(views: &[View]) -> (Vec<View>, Vec<u32>) {
    let hasher = foldhash::fast::FixedState::default();
    let mut recent = vec![u32::MAX; RECENT_VIEWS];
    let mut distinct: Vec<View> = Vec::new();
    let mut positions = Vec::with_capacity(views.len());
    for &view in views {
        let position = &mut recent[hasher.hash_one(view.as_u128()) as usize % RECENT_VIEWS];
        if distinct.get(*position as usize).is_none_or(|known| known.as_u128() != view.as_u128()) {
            *position = distinct.len() as u32;
            distinct.push(view);
        }
        positions.push(*position);
    }
    (distinct, positions)
}
