//! Decodes the columns of an Arrow file's record batches.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use polars_arrow::io::ipc::read::{
    Dictionaries, FileMetadata, get_row_count_from_blocks, read_batch, read_file_dictionaries, read_file_metadata,
};
use polars_core::prelude::ArrowSchema;

use super::blocks::{Arrays, Decoder};
use super::leaves::{Leaf, member, strip_extensions};

pub struct Arrow {
    path: PathBuf,
    metadata: FileMetadata,
    dictionaries: Dictionaries,
    block_rows: Vec<usize>,
}

impl Arrow {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = fs_err::File::open(path)?;
        let mut metadata = read_file_metadata(&mut file)?;
        Arc::make_mut(&mut metadata.schema).iter_values_mut().for_each(|field| strip_extensions(&mut field.dtype));
        let dictionaries = read_file_dictionaries(&mut file, &metadata, &mut Vec::new(), Default::default())?;
        let count = |block| Ok(usize::try_from(get_row_count_from_blocks(&mut file, std::slice::from_ref(block))?)?);
        let block_rows = metadata.blocks.iter().map(count).collect::<Result<_>>()?;
        Ok(Self { path: path.to_owned(), metadata, dictionaries, block_rows })
    }
}

impl Decoder for Arrow {
    fn schema(&self) -> &ArrowSchema {
        &self.metadata.schema
    }

    fn block_rows(&self) -> Vec<usize> {
        self.block_rows.clone()
    }

    fn decode(&self, leaf: &Leaf, block: usize, rows: usize) -> Result<Arrays> {
        let batch = read_batch(
            &mut fs_err::File::open(&self.path)?,
            &self.dictionaries,
            &self.metadata,
            Some(&[leaf.field]),
            Some(rows),
            block,
            false,
            &mut Vec::new(),
            &mut Vec::new(),
            Default::default(),
        )?;
        Ok(vec![member(batch.into_arrays().pop().context("a batch lacks it")?, &leaf.members)?])
    }
}
