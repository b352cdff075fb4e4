//! Holds whole columns in memory while parts that take rows from all over them are loaded.
//!
//! Each part of a sorted table has rows from every part of the unsorted one. Loading them one by one would decode the
//! table once for each part. So whoever is about to load many such parts first holds the columns beneath them.

use std::sync::Arc;

use anyhow::Result;
use cutflow_table::{Column, Field, Schema};
use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};

use super::load::{ColumnKey, Loader, Purpose, Reuse};
use super::part::{Cell, Node, Part, find_cell, scatters};
use super::selection::{Selection, Within};
use super::store::Store;

/// If so few parts take fewer rows than one in so many, each fetches its own, which saves the memory.
const FEW_TAKERS: usize = 3;
const FEW_ROWS_ARE_ONE_IN: usize = 16;

/// The columns stay in memory until it is dropped.
#[derive(Default)]
pub struct Held(#[expect(dead_code, reason = "it only keeps the columns alive")] Vec<Arc<Column>>);

/// What is taken in no order from one table.
struct ScatteredTaking<'a> {
    table: &'a Part,
    takers: HashSet<u64>,
    rows: usize,
    fields: IndexSet<(&'a str, &'a cutflow_table::Type)>,
}

/// The nearest tables from which the parts take rows in no order, with the columns that they need of each.
fn demands<'a>(parts: impl Iterator<Item = &'a Part>, fields: &[&'a Field]) -> Vec<ScatteredTaking<'a>> {
    let mut demands: IndexMap<u64, ScatteredTaking<'a>> = IndexMap::new();
    let mut seen = HashSet::default();
    let mut waiting = Vec::new();
    for part in parts.filter(|part| part.is_scattered) {
        waiting.extend(fields.iter().map(|&field| (part, field)));
    }
    while let Some((part, field)) = waiting.pop() {
        if !part.is_scattered || !seen.insert((part.serial, field.name.as_str())) {
            continue;
        }
        match &part.node {
            Node::File { .. } | Node::Own { base: None, .. } => {}
            Node::Own { cells, base: Some(base) } => match find_cell(cells, &field.name) {
                None | Some(Cell::Salted(_)) => waiting.push((base, field)),
                Some(_) => {}
            },
            Node::Defined { base, definer, audience } if definer.columns(*audience).contains(&field.name) => {
                waiting.extend(definer.inputs(&field.name).into_iter().map(|input| (base, input)));
            }
            Node::Defined { base, .. } => waiting.push((base, field)),
            Node::Concat { parts, .. } => waiting.extend(parts.iter().map(|part| (part, field))),
            // Beneath it the column is of another type.
            Node::Take { selection: Selection { within: Within::Items { lists, .. }, .. }, .. }
                if lists.contains(&field.name) => {}
            Node::Take { from, selection } if scatters(from, selection) => {
                let new =
                    || ScatteredTaking { table: from, takers: HashSet::default(), rows: 0, fields: IndexSet::new() };
                let demand = demands.entry(from.serial).or_insert_with(new);
                if demand.takers.insert(part.serial) {
                    demand.rows += part.rows;
                }
                demand.fields.insert((&field.name, &field.ty));
            }
            Node::Take { from, selection } => {
                waiting.extend(from.pieces(selection.span.clone()).into_iter().map(|(piece, _)| (piece, field)));
            }
        }
    }
    demands.into_values().collect()
}

impl Loader<'_> {
    pub fn hold<'a>(&self, parts: impl Iterator<Item = &'a Part>, fields: &[&'a Field]) -> Result<Held> {
        let mut held = Vec::new();
        for demand in demands(parts, fields) {
            let takers = demand.takers.len();
            if takers < 2 || (takers <= FEW_TAKERS && demand.rows < demand.table.rows / FEW_ROWS_ARE_ONE_IN) {
                continue;
            }
            let mut missing = Vec::new();
            for (name, ty) in demand.fields {
                let field = Field::new(name, ty.clone());
                match self.store.holding(&ColumnKey::of(demand.table, &field)) {
                    Some(column) => held.push(column),
                    None => missing.push(field),
                }
            }
            let columns = self.columns(demand.table, &Vec::from_iter(&missing), Reuse::Never)?;
            for (field, column) in missing.iter().zip(columns) {
                let column = Arc::new(column);
                let key = ColumnKey::of(demand.table, field);
                self.store.held_columns.lock().insert(key, Arc::downgrade(&column));
                held.push(column);
            }
        }
        Ok(Held(held))
    }
}

impl Store {
    /// Call this before loading these columns of many of a table's parts.
    pub fn hold(&self, parts: &[Part], schema: &Schema) -> Result<Held> {
        Loader::new(self, Purpose::Export).hold(parts.iter(), &Vec::from_iter(&schema.fields))
    }

    fn holding(&self, key: &ColumnKey) -> Option<Arc<Column>> {
        self.held_columns.lock().get(key)?.upgrade()
    }

    pub(super) fn held_column(&self, key: &ColumnKey) -> Option<Column> {
        self.holding(key).map(|column| (*column).clone())
    }
}
