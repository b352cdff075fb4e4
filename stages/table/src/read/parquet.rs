//! Decodes ranges of rows from a Parquet file's row groups.

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use fs_err::os::unix::fs::FileExt;
use polars_arrow::array::Array;
use polars_buffer::Buffer;
use polars_core::prelude::ArrowSchema;
use polars_io::parquet::read::_internal::to_deserializer;
use polars_parquet::read::{FileMetadata, Filter, infer_schema, read_metadata};

use super::blocks::Blocks;

/// A row group's number, and one column's bytes in it.
type Chunks = (usize, Vec<Buffer<u8>>);

pub struct Parquet {
    file: fs_err::File,
    length: u64,
    metadata: FileMetadata,
    schema: ArrowSchema,
    block_rows: Vec<usize>,
    /// A row group often spans many parts, so each column keeps the bytes that it read last.
    recent: Vec<Mutex<Option<Chunks>>>,
}

impl Parquet {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = fs_err::File::open(path)?;
        let metadata = read_metadata(&mut file)?;
        let schema = infer_schema(&metadata)?;
        let recent = (0..schema.len()).map(|_| Mutex::default()).collect();
        let block_rows = metadata.row_groups.iter().map(|group| group.num_rows()).collect();
        Ok(Self { length: file.metadata()?.len(), file, metadata, schema, block_rows, recent })
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer<u8>> {
        ensure!(range.start <= range.end && range.end <= self.length, "it lies beyond the end of the file");
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start)?;
        Ok(bytes.into())
    }
}

impl Blocks for Parquet {
    fn schema(&self) -> &ArrowSchema {
        &self.schema
    }

    fn block_rows(&self) -> &[usize] {
        &self.block_rows
    }

    fn decode(&self, column: usize, block: usize, rows: Range<usize>) -> Result<Vec<Box<dyn Array>>> {
        let (name, field) = self.schema.get_at_index(column).context("it has no field")?;
        let group = &self.metadata.row_groups[block];
        let leaves: Vec<_> = group.columns_under_root_iter(name).context("a row group lacks it")?.collect();
        let read = || leaves.iter().map(|leaf| self.read(leaf.byte_range())).collect::<Result<Vec<_>>>();
        let bytes = if rows.len() == group.num_rows() {
            read()?
        } else {
            let mut recent = self.recent[column].lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            let chunks = match recent.take() {
                Some((recent_block, chunks)) if recent_block == block => chunks,
                _ => read()?,
            };
            recent.insert((block, chunks)).1.clone()
        };
        let filter = Filter::new_ranged(rows.start, rows.end);
        Ok(to_deserializer(leaves.iter().copied().zip(bytes).collect(), field.clone(), Some(filter))?.0)
    }
}
