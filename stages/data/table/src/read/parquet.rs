//! Decodes the columns of a Parquet file's row groups.

use std::io::Cursor;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cutflow_blocks::Shelf;
use fs_err::os::unix::fs::FileExt;
use polars_buffer::Buffer;
use polars_core::prelude::{ArrowDataType, ArrowSchema};
use polars_parquet::read::{
    BasicDecompressor, FileMetadata, Filter, PageReader, column_iter_to_arrays, infer_schema, n_columns, read_metadata,
};

use super::blocks::{Arrays, Decoder};
use super::leaves::{Leaf, member, strip_extensions};

/// A longer row group is decoded in stretches. pyarrow's are just this long.
const MAX_BLOCK_ROWS: usize = 1 << 20;

pub struct Parquet {
    file: fs_err::File,
    length: u64,
    metadata: FileMetadata,
    schema: ArrowSchema,
    /// Each block's row group, and its rows there.
    blocks: Vec<(usize, Range<usize>)>,
    /// For each field, the stored bytes of row groups that have several blocks.
    stored: Vec<Shelf<Buffer<u8>, 8>>,
}

impl Parquet {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = fs_err::File::open(path)?;
        let (metadata, length) = (read_metadata(&mut file)?, file.metadata()?.len());
        let (mut schema, mut blocks) = (infer_schema(&metadata)?, Vec::new());
        schema.iter_values_mut().for_each(|field| strip_extensions(&mut field.dtype));
        for (group, rows) in metadata.row_groups.iter().map(|group| group.num_rows()).enumerate() {
            ensure!(((blocks.len() + rows / MAX_BLOCK_ROWS) as u64) < length, "it is too short for its {rows} rows");
            let starts = (0..rows).step_by(MAX_BLOCK_ROWS);
            blocks.extend(starts.map(|start| (group, start..rows.min(start + MAX_BLOCK_ROWS))));
        }
        let stored = (0..schema.len()).map(|_| Shelf::default()).collect();
        Ok(Self { file, length, metadata, schema, blocks, stored })
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer<u8>> {
        ensure!(range.start <= range.end && range.end <= self.length, "it lies beyond the end of the file");
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start)?;
        Ok(bytes.into())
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
    fn schema(&self) -> &ArrowSchema {
        &self.schema
    }

    fn block_rows(&self) -> Vec<usize> {
        self.blocks.iter().map(|(_, rows)| rows.len()).collect()
    }

    fn decode(&self, leaf: &Leaf, block: usize, rows: usize) -> Result<Arrays> {
        let (name, field) = self.schema.get_at_index(leaf.field).context("it has no field")?;
        let (group, Range { start, .. }) = self.blocks[block];
        let group = &self.metadata.row_groups[group];
        let chunk =
            group.columns_under_root_iter(name).and_then(|mut all| all.nth(position(&field.dtype, &leaf.members)));
        let chunk = chunk.context("a row group lacks it")?;
        let bytes = match group.num_rows() {
            ..=MAX_BLOCK_ROWS => self.read(chunk.byte_range())?,
            all => {
                let read = |_| self.read(chunk.byte_range());
                (*self.stored[leaf.field].get_alone((chunk.byte_range().start as usize, all), rows, read)?).clone()
            }
        };
        let pages = BasicDecompressor::new(PageReader::new(Cursor::new(bytes), chunk, vec![], usize::MAX), vec![]);
        let (ty, rows) = (&chunk.descriptor().descriptor.primitive_type, Filter::new_ranged(start, start + rows));
        let (arrays, _) = column_iter_to_arrays(vec![pages], vec![ty], leaf.alone.clone(), Some(rows))?;
        arrays.into_iter().map(|array| member(array, &vec![0; leaf.members.len()])).collect()
    }
}
