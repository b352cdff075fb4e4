//! Reads tables from files. A file's format is told by its first bytes, never by its name.

mod arrays;
mod arrow;
mod blocks;
mod explode;
mod parquet;
#[cfg(test)]
mod tests;
mod text;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use cutflow_blocks::{Described, LocalFile, ReadAt, SharedFile, hash_ranges};
use cutflow_root::Tree;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::{Column, Schema, Type};
use blocks::Blocks;
pub use explode::Explosion;
pub(crate) use text::cell;
pub use text::{TextOptions, TextSink, read_text, read_text_frame};

/// Which table of a file is meant, and how its rows are cut. It enters the keys of the file's columns.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct View {
    pub tree: Option<String>,
    pub explosion: Option<Explosion>,
}

impl View {
    /// The file's columns that decoding this column of the view reads.
    pub fn stored_columns(&self, column: &str) -> Vec<String> {
        match &self.explosion {
            Some(explosion) => explosion.stored_columns(column),
            None => vec![column.to_owned()],
        }
    }
}

enum Source {
    Blocks(Blocks),
    Root(Tree),
}

/// A ROOT, Parquet or Arrow file, whose columns are decoded on demand.
///
/// Two files with the same [`Self::description`] have the same columns and rows. If a column's [`Self::stored_hash`] is
/// the same too, so are its values.
pub struct ColumnarFile {
    file: SharedFile,
    description: [u8; 32],
    source: Source,
    schema: Schema,
    positions: HashMap<String, usize>,
}

impl ColumnarFile {
    /// Opens the view's tree. `None` for any other format, which is taken for text.
    pub fn open(path: &Path, view: &View) -> Result<Option<Self>> {
        Self::of(LocalFile::open(path)?, view)
    }

    fn of(file: SharedFile, view: &View) -> Result<Option<Self>> {
        let described = Arc::new(Described::new(file));
        let file: SharedFile = described.clone();
        let magic = magic(&*file)?;
        let source = if magic.starts_with(b"PAR1") {
            let open = || Blocks::new(parquet::Parquet::open(file.clone())?, file.length());
            Source::Blocks(guarded(open).context("it is not a whole Parquet file")?)
        } else if arrow::is_arrow(&magic) {
            let open = || Blocks::new(arrow::Arrow::open(file.clone())?, file.length());
            Source::Blocks(guarded(open).context("it is not a whole Arrow file")?)
        } else if cutflow_root::is_root(&magic) {
            Source::Root(Tree::open(file.clone(), view.tree.as_deref())?)
        } else if magic == b"FEA1\0\0" {
            bail!("it is in version 1 of Feather, which cannot be read. Write it again with `pyarrow.feather`");
        } else {
            return Ok(None);
        };
        let schema: Schema = match &source {
            Source::Blocks(blocks) => blocks.schema().clone(),
            Source::Root(tree) => tree.columns().iter().map(crate::root::field).collect(),
        };
        let positions = schema.names().map(str::to_owned).zip(0..).collect();
        Ok(Some(Self { positions, file, description: described.description(), source, schema }))
    }

    /// The hash of all that opening read: a footer, a tree's record, the lists of pages and so on.
    pub fn description(&self) -> [u8; 32] {
        self.description
    }

    /// A hash of every other byte that decoding the column can read. It is a constant if the column cannot be decoded.
    pub fn stored_hash(&self, column: &str) -> Result<[u8; 32]> {
        let index = self.find(column)?;
        let ranges = match &self.source {
            _ if matches!(self.schema.fields[index].ty, Type::Unsupported(_)) => Vec::new(),
            Source::Blocks(blocks) => guarded(|| blocks.stored_ranges(index))?,
            Source::Root(tree) => tree.stored_ranges(index),
        };
        Ok(hash_ranges(&*self.file, ranges)?)
    }

    /// As [`Schema::find`], but as quick among thousands of columns.
    fn find(&self, name: &str) -> Result<usize> {
        self.positions.get(name).map_or_else(|| self.schema.find(name), |&position| Ok(position))
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn rows(&self) -> usize {
        match &self.source {
            Source::Blocks(blocks) => blocks.rows(),
            Source::Root(tree) => tree.entries(),
        }
    }

    /// Whether a decoded copy of a column is much quicker to read.
    pub fn is_slow(&self) -> bool {
        matches!(&self.source, Source::Root(tree) if tree.is_slow_to_expand())
    }

    /// Some of the file's own rows.
    pub fn column(&self, name: &str, rows: Range<usize>) -> Result<Column> {
        let index = self.find(name)?;
        self.schema.fields[index].require_readable()?;
        let column = match &self.source {
            Source::Blocks(blocks) => guarded(|| blocks.column(index, rows)),
            Source::Root(tree) => tree.read(index, rows).map(crate::root::column),
        };
        column.with_context(|| format!("column `{name}` cannot be decoded"))
    }

    /// Some of the view's rows.
    pub fn columns(&self, view: &View, names: &[&str], rows: Range<usize>) -> Result<Vec<Column>> {
        match &view.explosion {
            Some(explosion) => explosion.columns(self, names, rows),
            None => names.par_iter().with_max_len(1).map(|name| self.column(name, rows.clone())).collect(),
        }
    }
}

fn magic(file: &dyn ReadAt) -> Result<Vec<u8>> {
    file.read(0..file.length().min(6))
}

/// The trees of a ROOT file. Other formats have none.
pub fn tree_names(path: &Path) -> Result<Vec<String>> {
    let file = LocalFile::open(path)?;
    if cutflow_root::is_root(&magic(&*file)?) { cutflow_root::tree_names(file) } else { Ok(Vec::new()) }
}

/// A damaged file that gets past a reader's checks must still give an error.
fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(anyhow!("its bytes are damaged")))
}
