//! Reads tables from files. A file's format is told by its first bytes, never by its name.

mod arrays;
mod arrow;
mod blocks;
mod chain;
mod explode;
mod friends;
mod histograms;
mod parquet;
#[cfg(test)]
mod tests;
mod text;
mod totals;
mod view;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Once};

use anyhow::{Context, Result, anyhow, bail};
use cutflow_blocks::{Described, ReadAt, SharedFile, hash_ranges};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::{Column, Schema, Type};
use blocks::Blocks;
use chain::Chain;
pub use chain::{FOLDER, TREE_ENTRY};
pub use cutflow_blocks::open as open_bytes;
pub use explode::Explosion;
use friends::Friends;
pub use friends::names_in_friend;
pub use histograms::{list_histograms, read_histogram, stored_histogram};
pub(crate) use text::cell;
pub use text::{TextOptions, TextSink, read_text, read_text_frame};
pub use totals::name_of_total;
pub use view::{ItemDefault, View};

/// A column of which no more rows are read is only being looked at, so the rest of it is not fetched.
const GLIMPSED_ROWS: usize = 64;

enum Backend {
    Blocks(Blocks),
    Root(Chain),
    Friends(Friends),
}

/// A ROOT, Parquet or Arrow file, whose columns are decoded on demand.
///
/// Two files with the same [`Self::description`] have the same columns and rows. If a column's [`Self::stored_hash`] is
/// the same too, so are its values.
pub struct ColumnarFile {
    file: SharedFile,
    description: [u8; 32],
    backend: Backend,
    schema: Schema,
    positions: HashMap<String, usize>,
    /// For each column, whether the file has been told of its ranges.
    announced: Vec<Once>,
}

impl ColumnarFile {
    /// The stored hash of a column that the file lacks.
    pub const ABSENT: [u8; 32] = [0; 32];

    /// Opens the view's tree. `None` for any other format, which is taken for text.
    pub fn open(path: &Path, view: &View) -> Result<Option<Self>> {
        Self::of(cutflow_blocks::open(path)?, view)
    }

    fn of(file: SharedFile, view: &View) -> Result<Option<Self>> {
        let described = Arc::new(Described::new(file));
        let file: SharedFile = described.clone();
        let magic = magic(&*file)?;
        let backend = if magic.starts_with(b"PAR1") {
            let open = || Blocks::new(parquet::Parquet::open(file.clone())?, file.length());
            Backend::Blocks(guarded(open).context("it is not a whole Parquet file")?)
        } else if arrow::is_arrow(&magic) {
            let open = || Blocks::new(arrow::Arrow::open(file.clone())?, file.length());
            Backend::Blocks(guarded(open).context("it is not a whole Arrow file")?)
        } else if cutflow_root::is_root(&magic) {
            Backend::Root(Chain::open(file.clone(), view.tree.as_deref())?)
        } else if magic == b"FEA1\0\0" {
            bail!("it is in version 1 of Feather, which cannot be read. Write it again with `pyarrow.feather`");
        } else {
            return Ok(None);
        };
        let schema: Schema = match &backend {
            Backend::Blocks(blocks) => blocks.schema().clone(),
            Backend::Root(chain) => chain.schema().clone(),
            Backend::Friends(_) => unreachable!("friends are joined to a file that is open"),
        };
        let positions = schema.names().map(str::to_owned).zip(0..).collect();
        let announced = schema.names().map(|_| Once::new()).collect();
        file.forget_ranges();
        Ok(Some(Self { positions, announced, file, description: described.description(), backend, schema }))
    }

    /// The hash of all that opening read: a footer, a tree's record, the lists of pages and so on.
    pub fn description(&self) -> [u8; 32] {
        self.description
    }

    /// A hash of every other byte that decoding the column can read. It is a constant if the column cannot be decoded.
    ///
    /// A total, by [`name_of_total`], is known by its value. What the file lacks has [`Self::ABSENT`].
    pub fn stored_hash(&self, column: &str) -> Result<[u8; 32]> {
        let Some(&index) = self.positions.get(column) else {
            return Ok(totals::source_of_total(column).map_or(Self::ABSENT, |source| self.hash_of_total(source)));
        };
        if let Backend::Friends(friends) = &self.backend {
            let (table, name) = friends.place(index);
            return table.stored_hash(name);
        }
        Ok(hash_ranges(&*self.file, self.stored_ranges(index)?)?)
    }

    /// Whether [`Self::stored_hash`] may be another than [`Self::ABSENT`], which takes no reading.
    pub fn may_have(&self, column: &str) -> bool {
        self.positions.contains_key(column) || totals::source_of_total(column).is_some()
    }

    fn stored_ranges(&self, column: usize) -> Result<Vec<Range<u64>>> {
        match &self.backend {
            _ if matches!(self.schema.fields[column].ty, Type::Unsupported(_)) => Ok(Vec::new()),
            Backend::Blocks(blocks) => guarded(|| blocks.stored_ranges(column)),
            Backend::Root(chain) => Ok(chain.stored_ranges(column)),
            Backend::Friends(_) => unreachable!("each friend has a file of its own"),
        }
    }

    /// Says which stored columns will be read. If that is from their first rows on, a file on a server starts on them.
    pub fn will_read<'a>(&self, columns: impl Iterator<Item = &'a str>, is_from_the_start: bool) {
        for column in columns {
            self.announce(column);
        }
        if is_from_the_start {
            self.file.fetch_ahead();
        }
    }

    /// Lets a file on a server fetch the column's ranges together with those of the others that are read.
    fn announce(&self, column: &str) {
        let Some(&index) = self.positions.get(column) else { return };
        self.announced[index].call_once(|| match &self.backend {
            Backend::Friends(friends) => {
                let (table, name) = friends.place(index);
                table.announce(name);
            }
            // Decoding says what is wrong with the column.
            _ => self.file.will_read(&|| self.stored_ranges(index).unwrap_or_default()),
        });
    }

    /// As [`Schema::find`], but as quick among thousands of columns.
    fn find(&self, name: &str) -> Result<usize> {
        self.positions.get(name).map_or_else(|| self.schema.find(name), |&position| Ok(position))
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn rows(&self) -> usize {
        match &self.backend {
            Backend::Blocks(blocks) => blocks.rows(),
            Backend::Root(chain) => chain.rows(),
            Backend::Friends(friends) => friends.tables[0].rows(),
        }
    }

    /// The rows of each of its trees. There are several only where a pattern names them.
    pub fn trees(&self) -> Vec<Range<usize>> {
        match &self.backend {
            Backend::Blocks(blocks) => std::iter::once(0..blocks.rows()).collect(),
            Backend::Root(chain) => chain.spans().to_vec(),
            Backend::Friends(friends) => friends.tables[0].trees(),
        }
    }

    /// Whether a decoded copy of a column is much quicker to read.
    pub fn is_slow(&self) -> bool {
        match &self.backend {
            Backend::Blocks(_) => false,
            Backend::Root(chain) => chain.is_slow(),
            Backend::Friends(friends) => friends.tables[0].is_slow(),
        }
    }

    /// Some of the file's own rows.
    pub fn column(&self, name: &str, rows: Range<usize>) -> Result<Column> {
        let index = self.find(name)?;
        self.schema.fields[index].require_readable()?;
        if rows.len() > GLIMPSED_ROWS {
            self.announce(name);
        }
        let column = match &self.backend {
            Backend::Blocks(blocks) => guarded(|| blocks.column(index, rows)),
            Backend::Root(chain) => chain.column(index, rows),
            Backend::Friends(friends) => {
                let (table, name) = friends.place(index);
                return table.column(name, rows);
            }
        };
        column.with_context(|| format!("column `{name}` cannot be decoded"))
    }

    /// Some of the view's rows.
    pub fn columns(&self, view: &View, names: &[&str], rows: Range<usize>) -> Result<Vec<Column>> {
        for name in names.iter().flat_map(|name| view.stored_columns(name)) {
            self.announce(&name);
        }
        if let Some(explosion) = &view.explosion {
            return explosion.columns(self, view, names, rows);
        }
        let entries = view.earlier_entries + rows.start..view.earlier_entries + rows.end;
        names.par_iter().with_max_len(1).map(|name| view.entries(self, name, entries.clone())).collect()
    }
}

fn magic(file: &dyn ReadAt) -> Result<Vec<u8>> {
    file.read(0..file.length().min(6))
}

/// The trees of a ROOT file. Other formats have none.
pub fn tree_names(path: &Path) -> Result<Vec<String>> {
    let file = cutflow_blocks::open(path)?;
    if cutflow_root::is_root(&magic(&*file)?) { cutflow_root::tree_names(file) } else { Ok(Vec::new()) }
}

/// A damaged file that gets past a reader's checks must still give an error.
fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(anyhow!("its bytes are damaged")))
}
