//! Decodes ranges of rows from an Arrow file's record batches.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use polars_arrow::array::Array;
use polars_arrow::io::ipc::read::{FileMetadata, FileReader, get_row_count_from_blocks, read_file_metadata};
use polars_core::prelude::ArrowSchema;

use super::blocks::Blocks;

/// A batch's number, and one column's values in it.
type Batch = (usize, Box<dyn Array>);

pub struct Arrow {
    path: PathBuf,
    metadata: FileMetadata,
    block_rows: Vec<usize>,
    /// A batch decodes only whole and often spans many parts, so each column keeps the one that it read last.
    recent: Vec<Mutex<Option<Batch>>>,
}

impl Arrow {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = fs_err::File::open(path)?;
        let metadata = read_file_metadata(&mut file)?;
        let count = |block| Ok(usize::try_from(get_row_count_from_blocks(&mut file, std::slice::from_ref(block))?)?);
        let block_rows = metadata.blocks.iter().map(count).collect::<Result<_>>()?;
        let recent = (0..metadata.schema.len()).map(|_| Mutex::default()).collect();
        Ok(Self { path: path.to_owned(), metadata, block_rows, recent })
    }

    fn read(&self, column: usize, block: usize) -> Result<Box<dyn Array>> {
        let mut reader =
            FileReader::new(fs_err::File::open(&self.path)?, self.metadata.clone(), Some(vec![column]), None);
        reader.set_current_block(block);
        reader.next().context("a batch is missing")??.into_arrays().pop().context("a batch lacks it")
    }
}

impl Blocks for Arrow {
    fn schema(&self) -> &ArrowSchema {
        &self.metadata.schema
    }

    fn block_rows(&self) -> &[usize] {
        &self.block_rows
    }

    fn decode(&self, column: usize, block: usize, rows: Range<usize>) -> Result<Vec<Box<dyn Array>>> {
        let mut recent = self.recent[column].lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let array = match recent.take() {
            Some((recent_block, array)) if recent_block == block => array,
            _ => self.read(column, block)?,
        };
        Ok(vec![recent.insert((block, array)).1.sliced(rows.start, rows.len())])
    }
}
