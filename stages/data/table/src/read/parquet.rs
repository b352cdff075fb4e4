//! Decodes the columns of a Parquet file's row groups.

use std::io::Cursor;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use cutflow_blocks::{SharedFile, Shelf};
use polars_buffer::Buffer;
use polars_core::prelude::{ArrowDataType, ArrowField, ArrowSchema, Series};
use polars_parquet::parquet::read::deserialize_metadata;
use polars_parquet::read::{
    BasicDecompressor, ColumnChunkMetadata, FileMetadata, Filter, PageReader, column_iter_to_arrays, infer_schema,
    n_columns,
};

use super::blocks::Decoder;
use super::leaves::{Leaf, leaves, member, strip_extensions};
use crate::column::polars_type;
use crate::{Column, Field};

/// A longer row group is decoded in stretches. pyarrow's are just this long.
const MAX_BLOCK_ROWS: usize = 1 << 20;

pub struct Parquet {
    file: SharedFile,
    metadata: FileMetadata,
    schema: ArrowSchema,
    leaves: Vec<Leaf>,
    /// Each block's row group, and its rows there.
    blocks: Vec<(usize, Range<usize>)>,
    /// For each field, the stored bytes of row groups that have several blocks.
    stored: Vec<Shelf<Buffer<u8>, 8>>,
}

impl Parquet {
    pub fn open(file: SharedFile) -> Result<Self> {
        let length = file.length();
        let tail = file.read(length.saturating_sub(8)..length)?;
        let footer_length = tail.strip_suffix(b"PAR1").and_then(<[u8]>::first_chunk).context("its end is missing")?;
        let footer_start = length.checked_sub(8 + u64::from(u32::from_le_bytes(*footer_length)));
        let footer = file.read(footer_start.context("its footer is longer than the file")?..length)?;
        let metadata = deserialize_metadata(footer.into())?;
        let (mut schema, mut blocks) = (infer_schema(&metadata)?, Vec::new());
        schema.iter_values_mut().for_each(|field| strip_extensions(&mut field.dtype));
        for (group, rows) in metadata.row_groups.iter().map(|group| group.num_rows()).enumerate() {
            ensure!(((blocks.len() + rows / MAX_BLOCK_ROWS) as u64) < length, "it is too short for its {rows} rows");
            let starts = (0..rows).step_by(MAX_BLOCK_ROWS);
            blocks.extend(starts.map(|start| (group, start..rows.min(start + MAX_BLOCK_ROWS))));
        }
        let stored = (0..schema.len()).map(|_| Shelf::default()).collect();
        Ok(Self { file, metadata, leaves: leaves(&schema), schema, blocks, stored })
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer<u8>> {
        Ok(self.file.read(range)?.into())
    }

    fn chunk(&self, leaf: &Leaf, group: usize) -> Result<&ColumnChunkMetadata> {
        let (name, field) = self.schema.get_at_index(leaf.field).context("it has no field")?;
        let chunks = self.metadata.row_groups[group].columns_under_root_iter(name);
        chunks.and_then(|mut all| all.nth(position(&field.dtype, &leaf.members))).context("a row group lacks it")
    }
}

/// How many of a field's stored columns stand before that of this member.
fn position(dtype: &ArrowDataType, members: &[usize]) -> usize {
    match (dtype, members) {
        (ArrowDataType::Struct(fields), [member, rest @ ..]) => {
            let before: usize = fields[..*member].iter().map(|field| n_columns(&field.dtype)).sum();
            before + position(&fields[*member].dtype, rest)
        }
        _ => dtype.inner_dtype().map_or(0, |item| position(item, members)),
    }
}

impl Decoder for Parquet {
    fn fields(&self) -> Vec<Field> {
        self.leaves.iter().map(|leaf| leaf.column.clone()).collect()
    }

    fn pandas_metadata(&self) -> Option<&str> {
        self.metadata.key_value_metadata.as_ref()?.iter().find(|pair| pair.key == "pandas")?.value.as_deref()
    }

    fn decodes_whole(&self, _: usize, _: usize) -> bool {
        true
    }

    fn block_rows(&self) -> Vec<usize> {
        self.blocks.iter().map(|(_, rows)| rows.len()).collect()
    }

    fn stored_ranges(&self, column: usize) -> Result<Vec<Range<u64>>> {
        self.blocks.iter().map(|(group, _)| Ok(self.chunk(&self.leaves[column], *group)?.byte_range())).collect()
    }

    fn decode(&self, column: usize, block: usize, rows: Range<usize>) -> Result<Column> {
        let leaf = &self.leaves[column];
        let (group, Range { start, .. }) = self.blocks[block];
        let chunk = self.chunk(leaf, group)?;
        let group = &self.metadata.row_groups[group];
        let bytes = match group.num_rows() {
            ..=MAX_BLOCK_ROWS => self.read(chunk.byte_range())?,
            all => {
                let read = |_| self.read(chunk.byte_range());
                (*self.stored[leaf.field].get_alone((chunk.byte_range().start as usize, all), rows.len(), read)?)
                    .clone()
            }
        };
        let pages = BasicDecompressor::new(PageReader::new(Cursor::new(bytes), chunk, vec![], usize::MAX), vec![]);
        let (ty, rows) =
            (&chunk.descriptor().descriptor.primitive_type, Filter::new_ranged(start + rows.start, start + rows.end));
        let (arrays, _) = column_iter_to_arrays(vec![pages], vec![ty], leaf.alone.clone(), Some(rows))?;
        let members = vec![0; leaf.members.len()];
        let arrays: Vec<_> = arrays.into_iter().map(|array| member(array, &members)).collect::<Result<_>>()?;
        let field =
            ArrowField::new(Default::default(), arrays.first().context("it has no values")?.dtype().clone(), true);
        let series = Series::try_from((&field, arrays))?.cast(&polars_type(&leaf.column.ty))?;
        Ok(Column::from_series(series, leaf.column.ty.clone()))
    }
}
