//! Turns parts into columns.
//!
//! A [`Loader`] lives for one task and the tasks that ride on it. It remembers columns, so when a
//! histogram follows a cut on the same column, the column is decoded once, and it is dropped with the loader. They are
//! remembered by their origins, so two variations share every column in which they do not differ.

use std::sync::Arc;

use anyhow::{Context, Result};
use cutflow_cache::Hash;
use cutflow_table::{Column, Field, Frame, Mask, Schema, Type};

use super::calls::Tallied;
use super::defined::Asked;
use super::part::{Node, Part};
use super::recent::Recent;
use super::selection::Selection;
use super::store::Store;
use super::value::Value;

const LOADER_BYTES: usize = 64 << 20;
const LOADER_MASKS: usize = 64;

/// A column this small is remembered for the whole run, which keeps tables that are split and stacked again cheap.
pub const SMALL_ROWS: usize = 2048;

/// One column of one part, as it is found in memory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ColumnKey {
    part: u64,
    name: String,
    ty: Type,
}

impl ColumnKey {
    pub(super) fn of(part: &Part, field: &Field) -> Self {
        Self { part: part.serial, name: field.name.clone(), ty: field.ty.clone() }
    }
}

/// What a column that has been loaded is found by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Remembered {
    Origin(Hash, Type),
    /// For a look, which finds no origins.
    Place(ColumnKey),
}

/// What columns are loaded for, which decides whether a decoded copy of a file's column can pay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Stage,
    Export,
    /// A look at some rows. It does not even identify the columns, which would read all their bytes.
    Look,
}

/// Who else will want the columns that are loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Never,
    /// Other tasks that this loader serves.
    InLoader,
}

#[derive(Clone)]
pub struct Loader<'a> {
    pub store: &'a Store,
    columns: Arc<Recent<Remembered, Column>>,
    pub(super) masks: Arc<Recent<Hash, Mask>>,
    pub(super) asked: Arc<Asked>,
    pub(super) tallied: Arc<Tallied>,
    pub(super) purpose: Purpose,
}

pub(super) fn cast(column: Column, field: &Field) -> Result<Column> {
    column.cast(&field.ty).with_context(|| format!("column `{}`", field.name))
}

/// Fills the gaps in `found` with what `load` gives for their fields.
pub(super) fn fill_gaps(
    fields: &[&Field],
    found: Vec<Option<Column>>,
    load: impl FnOnce(&[&Field]) -> Result<Vec<Column>>,
) -> Result<Vec<Column>> {
    let missing = fields.iter().zip(&found).filter(|(_, column)| column.is_none());
    let missing: Vec<&Field> = missing.map(|(field, _)| *field).collect();
    let mut loaded = if missing.is_empty() { Vec::new() } else { load(&missing)? }.into_iter();
    Ok(found.into_iter().filter_map(|column| column.or_else(|| loaded.next())).collect())
}

impl Store {
    pub fn frame(&self, part: &Part, schema: &Schema) -> Result<Frame> {
        Loader::new(self, Purpose::Look).frame(part, schema, Reuse::Never)
    }

    /// The first `limit` rows of a table's columns in `schema`.
    pub fn head(&self, table: &Value, schema: &Schema, limit: usize) -> Result<Frame> {
        let mut parts = Vec::new();
        let mut left = limit;
        for part in &table.parts {
            if left == 0 {
                break;
            }
            parts.push(part.head(left));
            left -= left.min(part.rows);
        }
        self.frame(&Part::concat(parts), schema)
    }
}

impl Part {
    /// Its first rows. Those of a file's part are decoded alone, and defined columns are computed for them alone.
    fn head(&self, rows: usize) -> Self {
        match &self.node {
            _ if rows >= self.rows => self.clone(),
            Node::File { file, view, first_row } => {
                let node = Node::File { file: file.clone(), view: view.clone(), first_row: *first_row };
                Self::new(rows, node, self.entrances.clone())
            }
            Node::Defined { base, definer, audience } => base.head(rows).defining(Some(definer), *audience),
            _ => self.take(&Selection::span(0..rows)),
        }
    }
}

impl<'a> Loader<'a> {
    pub fn new(store: &'a Store, purpose: Purpose) -> Self {
        Self {
            store,
            columns: Arc::new(Recent::new(LOADER_BYTES)),
            masks: Arc::new(Recent::new(LOADER_MASKS)),
            asked: Arc::default(),
            tallied: Arc::default(),
            purpose,
        }
    }

    /// For one of a job's tasks, which all have the same `asked`.
    pub fn for_task(store: &'a Store, asked: &Arc<Asked>) -> Self {
        Self { asked: asked.clone(), ..Self::new(store, Purpose::Stage) }
    }

    /// One that shares what this one remembers.
    pub fn for_export(&self) -> Self {
        Self { purpose: Purpose::Export, ..self.clone() }
    }

    pub fn frame(&self, part: &Part, schema: &Schema, reuse: Reuse) -> Result<Frame> {
        anyhow::ensure!(
            part.rows < u32::MAX as usize,
            "{} rows are more than the {} that one task can hold",
            part.rows,
            u32::MAX - 1
        );
        for field in &schema.fields {
            field.require_readable()?;
        }
        let columns = self.columns(part, &Vec::from_iter(&schema.fields), reuse)?;
        Ok(Frame::from_columns(part.rows, schema.clone(), columns))
    }

    /// Remembers columns that a task has just made for a part.
    pub fn offer(&self, part: &Part, frame: &Frame) {
        for (field, column) in frame.columns() {
            if let Ok(key) = self.key(part, field) {
                self.remember(key, column, Reuse::InLoader);
            }
        }
    }

    /// Remembers a mask that a task has just stored.
    pub fn offer_mask(&self, selection: &Selection, mask: Mask) {
        if let Some(hash) = selection.object() {
            self.masks.put(hash, mask, 1);
        }
    }

    fn key(&self, part: &Part, field: &Field) -> Result<Remembered> {
        Ok(match self.purpose {
            Purpose::Look => Remembered::Place(ColumnKey::of(part, field)),
            Purpose::Stage | Purpose::Export => {
                Remembered::Origin(self.store.origin(part, &field.name)?, field.ty.clone())
            }
        })
    }

    pub(super) fn remember_origin(&self, origin: Hash, column: &Column) {
        self.remember(Remembered::Origin(origin, column.ty().clone()), column, Reuse::InLoader);
    }

    pub(super) fn recall_origin(&self, origin: Hash, ty: &Type) -> Option<Column> {
        self.recall(&Remembered::Origin(origin, ty.clone()))
    }

    fn remember(&self, key: Remembered, column: &Column, reuse: Reuse) {
        // A small column still costs its entry.
        let bytes = column.bytes().max(1 << 10);
        if column.len() <= SMALL_ROWS {
            self.store.small_columns.put(key, column.clone(), bytes);
        } else if reuse == Reuse::InLoader {
            self.columns.put(key, column.clone(), bytes);
        }
    }

    fn recall(&self, key: &Remembered) -> Option<Column> {
        self.columns.get(key).or_else(|| self.store.small_columns.get(key))
    }

    pub(super) fn columns(&self, part: &Part, fields: &[&Field], reuse: Reuse) -> Result<Vec<Column>> {
        if part.rows == 0 {
            return Ok(fields.iter().map(|field| Column::nulls(&field.ty, 0)).collect());
        }
        let hidden = |field: &&Field| part.hidden_constant(&field.name).map(|value| vec![value; part.rows].into());
        fill_gaps(fields, fields.iter().map(hidden).collect(), |fields| match &part.node {
            Node::Own { .. } | Node::Defined { .. } => self.own_columns(part, fields, reuse),
            Node::File { file, view, first_row } => {
                self.remembering(part, fields, reuse, |fields| self.decoded(part, file, view, *first_row, fields))
            }
            Node::Concat { .. } => self.remembering(part, fields, reuse, |fields| self.joined(part, fields)),
            Node::Take { from, selection } => {
                self.remembering(part, fields, reuse, |fields| self.taken(from, selection, fields))
            }
        })
    }

    /// The columns that are remembered, and what `load` gives for the others.
    pub(super) fn remembering(
        &self,
        part: &Part,
        fields: &[&Field],
        reuse: Reuse,
        load: impl FnOnce(&[&Field]) -> Result<Vec<Column>>,
    ) -> Result<Vec<Column>> {
        let mut found = Vec::with_capacity(fields.len());
        let mut missing = Vec::new();
        for field in fields {
            let key = self.key(part, field)?;
            let column = self.recall(&key).or_else(|| self.store.held_column(&ColumnKey::of(part, field)));
            if column.is_none() {
                missing.push(key);
            }
            found.push(column);
        }
        fill_gaps(fields, found, |fields| {
            let columns = load(fields)?;
            for (key, column) in missing.into_iter().zip(&columns) {
                self.remember(key, column, reuse);
            }
            Ok(columns)
        })
    }
}
