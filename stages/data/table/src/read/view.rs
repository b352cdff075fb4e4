//! Which table of a file is meant, and how its rows are cut.

use std::ops::Range;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{ColumnarFile, Explosion};
use crate::{Column, Scalar};

/// It enters the keys of the file's columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// A path, or a pattern that several trees match.
    pub tree: Option<String>,
    /// The path of a histogram, which is then all that is read of the file.
    pub histogram: Option<String>,
    /// For one of several trees that a pattern matches, the file's entries before it.
    pub earlier_entries: usize,
    pub item_defaults: Vec<ItemDefault>,
    pub explosion: Option<Explosion>,
}

/// A member that one of the file's collections lacks. It has one value for all items.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemDefault {
    pub name: String,
    /// A member that the collection has.
    pub sibling: String,
    pub value: Scalar,
}

impl View {
    pub fn of_tree(tree: Option<String>) -> Self {
        Self { tree, ..Self::default() }
    }

    /// The file's columns that decoding this column of the view reads.
    pub fn stored_columns(&self, column: &str) -> Vec<String> {
        let mut columns = match &self.explosion {
            Some(explosion) => explosion.stored_columns(column),
            None => vec![column.to_owned()],
        };
        for column in &mut columns {
            if let Some(default) = self.item_default(column) {
                column.clone_from(&default.sibling);
            }
        }
        columns
    }

    fn item_default(&self, column: &str) -> Option<&ItemDefault> {
        self.item_defaults.iter().find(|default| default.name == column)
    }

    /// Some of the file's entries, before any list is exploded.
    pub(super) fn entries(&self, file: &ColumnarFile, name: &str, entries: Range<usize>) -> Result<Column> {
        let Some(ItemDefault { sibling, value, .. }) = self.item_default(name) else {
            return file.column(name, entries);
        };
        let lists = file.column(sibling, entries)?.lists().with_context(|| format!("`{sibling}` is not a list"))?;
        let one = Column::from_scalars(&value.natural_type(), std::slice::from_ref(value))?;
        Ok(Column::from_lists(&lists.offsets, one.take(&vec![0; lists.values.len()])))
    }
}
