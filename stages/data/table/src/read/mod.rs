//! Reads tables from files. A file's format is told by its first bytes, never by its name.

mod arrow;
mod blocks;
mod explode;
mod leaves;
mod parquet;
mod text;

use std::io::Read;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use cutflow_root::Tree;
use rayon::prelude::*;

use crate::{Column, Schema, Type};
use blocks::Blocks;
pub use explode::Explosion;
pub use text::{TextOptions, TextSink, read_text, read_text_frame};

/// Which table of a file is meant, and how its rows are cut. It enters the keys of the file's columns.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct View {
    pub tree: Option<String>,
    pub explosion: Option<Explosion>,
}

enum Source {
    Blocks(Blocks),
    Root(Tree),
}

/// A ROOT, Parquet or Arrow file, whose columns are decoded on demand.
///
/// It is read and never mapped, because a mapped file that shrinks kills the process.
pub struct ColumnarFile {
    source: Source,
    schema: Schema,
}

impl ColumnarFile {
    /// Opens the view's tree. `None` for any other format, which is taken for text.
    pub fn open(path: &Path, view: &View) -> Result<Option<Self>> {
        let magic = magic(path)?;
        let source = if magic.starts_with(b"PAR1") {
            let open = || parquet::Parquet::open(path).map(Blocks::new);
            Source::Blocks(guarded(open).context("it is not a whole Parquet file")?)
        } else if magic == b"ARROW1" {
            let open = || arrow::Arrow::open(path).map(Blocks::new);
            Source::Blocks(guarded(open).context("it is not a whole Arrow file")?)
        } else if cutflow_root::is_root(&magic) {
            Source::Root(Tree::open(path, view.tree.as_deref())?)
        } else {
            return Ok(None);
        };
        let schema = match &source {
            Source::Blocks(blocks) => blocks.schema(),
            Source::Root(tree) => tree.columns().iter().map(crate::root::field).collect(),
        };
        Ok(Some(Self { source, schema }))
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
        let index = self.schema.find(name)?;
        if let Type::Unsupported(kind) = &self.schema.fields[index].ty {
            bail!("column `{name}` holds {kind}, which cannot be read. Leave it out with `columns`");
        }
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

fn magic(path: &Path) -> Result<Vec<u8>> {
    let mut magic = Vec::new();
    fs_err::File::open(path)?.take(6).read_to_end(&mut magic)?;
    Ok(magic)
}

/// The trees of a ROOT file. Other formats have none.
pub fn tree_names(path: &Path) -> Result<Vec<String>> {
    if cutflow_root::is_root(&magic(path)?) { cutflow_root::tree_names(path) } else { Ok(Vec::new()) }
}

/// Polars' decoders panic on some damaged files.
fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(anyhow!("its bytes are damaged")))
}
