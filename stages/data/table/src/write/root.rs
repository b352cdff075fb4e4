//! Writes ROOT files.

use std::io::{BufReader, Seek, Write};

use anyhow::{Result, bail};
use cutflow_histogram::Histogram;
use tempfile::{SpooledData, SpooledTempFile};

use super::{Parts, in_blocks};
use crate::{Frame, PART_ROWS, Schema};

/// The name of a tree that was given none.
pub const DEFAULT_TREE: &str = "tree";
const MAX_BYTES_IN_MEMORY: usize = 256 << 20;

/// A ROOT file begins with where it ends, so it is put together aside.
pub struct RootWriter(cutflow_root::Writer<SpooledTempFile>);

impl RootWriter {
    pub fn new() -> Result<Self> {
        cutflow_root::Writer::new(tempfile::spooled_tempfile(MAX_BYTES_IN_MEMORY)).map(Self)
    }

    /// Gives a warning for each column that the counter of some lists has replaced with other values.
    pub fn tree(&mut self, path: &str, schema: &Schema, parts: Parts<'_>) -> Result<Vec<String>> {
        let mut columns = Vec::new();
        for field in &schema.fields {
            field.require_readable()?;
            columns.push((field.name.as_str(), crate::root::branch_type(field)?));
        }
        let mut tree = self.0.tree(path, &columns)?;
        let convert = |block: Frame| {
            let arrays = block.columns().map(|(field, column)| crate::root::array(&field.name, column));
            Ok((block.rows(), arrays.collect::<Result<_>>()?))
        };
        in_blocks(schema, parts, PART_ROWS, convert, |(rows, arrays)| tree.add(rows, arrays))?;
        tree.finish()
    }

    /// It must have no categories.
    pub fn histogram(&mut self, path: &str, histogram: &Histogram) -> Result<()> {
        self.0.histogram(path, histogram)
    }

    pub fn finish(self, out: &mut dyn Write) -> Result<()> {
        match self.0.finish()?.into_inner() {
            SpooledData::InMemory(bytes) => out.write_all(bytes.get_ref())?,
            SpooledData::OnDisk(mut file) => {
                file.rewind()?;
                std::io::copy(&mut BufReader::with_capacity(1 << 20, file), out)?;
            }
        }
        Ok(())
    }
}

/// Nobody would hear a warning here, so it is an error.
pub fn write_one_tree(schema: &Schema, parts: Parts<'_>, out: &mut dyn Write) -> Result<()> {
    let mut file = RootWriter::new()?;
    if let Some(warning) = file.tree(DEFAULT_TREE, schema, parts)?.pop() {
        bail!(warning);
    }
    file.finish(out)
}
