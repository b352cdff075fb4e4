//! The trees of one ROOT file that a name or a pattern matches, end to end.

use std::ops::Range;

use anyhow::{Context, Result};
use cutflow_blocks::{SharedFile, overlaps};
use cutflow_root::Tree;

use crate::{Column, Field, Schema, Type};

/// The column with a tree's folder, if a pattern has a wildcard in that.
pub const FOLDER: &str = "folder";
/// The column with a tree's own name, if a pattern has a wildcard in that.
pub const TREE: &str = "tree";
/// The column with a row's position in its tree, which is what the indices in other trees of its folder count.
pub const TREE_ENTRY: &str = "tree_entry";

pub struct Chain {
    trees: Vec<Tree>,
    /// Each tree's rows among those of all.
    spans: Vec<Range<usize>>,
    /// The trees' columns, and then those that say where a row is from.
    schema: Schema,
    added: Vec<&'static str>,
}

fn schema_of(tree: &Tree) -> Schema {
    tree.columns().iter().map(crate::root::field).collect()
}

fn folder_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

impl Chain {
    pub fn open(file: SharedFile, name: Option<&str>) -> Result<Self> {
        let mut trees = Tree::open_all(file, name)?;
        let pattern = name.filter(|name| name.trim_start_matches('/') != trees[0].path());
        // A tree with no entries has no say in the columns.
        if trees.iter().any(|tree| tree.entries() > 0) {
            trees.retain(|tree| tree.entries() > 0);
        } else {
            trees.truncate(1);
        }
        let label = |tree: &Tree| format!("tree `{}`", tree.path());
        let mut schema = schema_of(&trees[0]);
        for tree in &trees[1..] {
            schema = schema.stack_files(&label(&trees[0]), &schema_of(tree), &label(tree))?;
        }
        let mut spans = Vec::new();
        let mut rows = 0;
        for tree in &trees {
            spans.push(rows..rows + tree.entries());
            rows += tree.entries();
        }
        let added = pattern.map_or_else(Vec::new, added_columns);
        for &name in &added {
            let ty = if name == TREE_ENTRY { Type::I64 } else { Type::Text };
            let name = if schema.has(name) { format!("{name};2") } else { name.to_owned() };
            schema.fields.push(Field::new(name, ty));
        }
        Ok(Self { trees, spans, schema, added })
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// How many of its columns are the trees' own.
    pub fn stored_columns(&self) -> usize {
        self.schema.fields.len() - self.added.len()
    }

    pub fn spans(&self) -> &[Range<usize>] {
        &self.spans
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.trees.iter().map(Tree::path)
    }

    pub fn folders(&self) -> Option<Vec<&str>> {
        self.added.contains(&FOLDER).then(|| self.paths().map(|path| folder_and_name(path).0).collect())
    }

    pub fn rows(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end)
    }

    pub fn is_slow(&self) -> bool {
        self.trees[0].is_slow_to_expand()
    }

    /// Where one of the trees has a column. They nearly always have it at the same place.
    fn position(&self, tree: &Tree, column: usize) -> Option<usize> {
        let name = &self.schema.fields[column].name;
        if tree.columns().get(column).is_some_and(|own| own.name == *name) {
            return Some(column);
        }
        tree.columns().iter().position(|own| own.name == *name)
    }

    pub fn stored_ranges(&self, column: usize) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        for tree in &self.trees {
            if let Some(position) = self.position(tree, column) {
                ranges.extend(tree.stored_ranges(position));
            }
        }
        ranges
    }

    pub fn column(&self, column: usize, rows: Range<usize>) -> Result<Column> {
        anyhow::ensure!(rows.end <= self.rows(), "it has no entry {}", rows.end);
        let ty = &self.schema.fields[column].ty;
        let mut pieces = Vec::new();
        for (index, entries) in overlaps(&self.spans, Range::clone, rows) {
            let tree = &self.trees[index];
            let piece = self.piece(tree, column, entries).and_then(|piece| piece.cast(ty));
            pieces.push(match self.trees.len() {
                1 => piece?,
                _ => piece.with_context(|| format!("in tree `{}`", tree.path()))?,
            });
        }
        Column::concat(ty, pieces)
    }

    fn piece(&self, tree: &Tree, column: usize, entries: Range<usize>) -> Result<Column> {
        let Some(added) = column.checked_sub(self.stored_columns()) else {
            let position = self.position(tree, column).context("it has no such branch")?;
            return tree.read(position, entries).map(crate::root::column);
        };
        let (folder, name) = folder_and_name(tree.path());
        let repeated = |text: &str| Column::from(vec![text]).take(&vec![0; entries.len()]);
        Ok(match self.added[added] {
            FOLDER => repeated(folder),
            TREE => repeated(name),
            _ => Vec::from_iter(entries.start as i64..entries.end as i64).into(),
        })
    }
}

fn added_columns(pattern: &str) -> Vec<&'static str> {
    let (folder, name) = folder_and_name(pattern);
    let mut added = Vec::new();
    if folder.contains(cutflow_root::WILDCARDS) {
        added.push(FOLDER);
    }
    if name.contains(cutflow_root::WILDCARDS) {
        added.push(TREE);
    }
    added.push(TREE_ENTRY);
    added
}
