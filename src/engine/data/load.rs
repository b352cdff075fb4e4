//! Turns parts into columns.
//!
//! A [`Loader`] lives for one task and the tasks that ride on it. It remembers columns, so when a
//! histogram follows a cut on the same column, the column is decoded once, and it is dropped with the loader.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use cutflow_api::events::{FILE, MARK};
use cutflow_expr::Expr;
use cutflow_table::{Column, Field, Frame, Mask, Scalar, Schema, Type};
use rayon::prelude::*;

use super::part::{Cell, Node, Part, SOURCE, salted};
use super::recent::Recent;
use super::selection::{Selection, Within};
use super::store::Store;
use super::value::Value;

const LOADER_BYTES: usize = 24 << 20;
const LOADER_MASKS: usize = 64;
/// Of a table of many parts, so many cells are loaded before they are joined. Until then they take twice their memory.
const JOINED_CELLS: usize = 1 << 22;
/// Fewer cells are not worth another thread.
const MIN_SHARED_CELLS: usize = 1 << 19;
/// A column this small is remembered for the whole run, which keeps tables that are split and stacked again cheap.
const SMALL_ROWS: usize = 2048;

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

pub struct Loader<'a> {
    pub store: &'a Store,
    columns: Arc<Recent<ColumnKey, Column>>,
    masks: Arc<Recent<u64, Mask>>,
    pub(super) purpose: Purpose,
}

/// A wanted column, in the part that owns it.
struct OwnedCell<'a> {
    /// Among the wanted columns.
    place: usize,
    cell: &'a Cell,
    owner: &'a Part,
    base: Option<&'a Part>,
}

fn constant(value: &Scalar, field: &Field, rows: usize) -> Result<Column> {
    if *value == Scalar::Null {
        return Ok(Column::nulls(&field.ty, rows));
    }
    Ok(Column::from_scalars(&value.natural_type(), std::slice::from_ref(value))?.take(&vec![0; rows]))
}

pub(super) fn cast(column: Column, field: &Field) -> Result<Column> {
    column.cast(&field.ty).with_context(|| format!("column `{}`", field.name))
}

/// Applies `work` to each column, side by side if they are large enough.
fn each_column(columns: Vec<Column>, work: impl Fn(Column) -> Column + Sync + Send) -> Vec<Column> {
    let together = MIN_SHARED_CELLS / columns.first().map_or(1, |column| column.len() + 1);
    if columns.len() <= together {
        return columns.into_iter().map(work).collect();
    }
    columns.into_par_iter().with_min_len(together / 2).map(work).collect()
}

/// Each field's columns from all the pieces, end to end.
fn join(fields: &[&Field], mut pieces: Vec<Vec<Column>>) -> Result<Vec<Column>> {
    if pieces.len() == 1 {
        return Ok(pieces.remove(0));
    }
    let mut by_field = vec![Vec::with_capacity(pieces.len()); fields.len()];
    for piece in pieces {
        for (columns, column) in by_field.iter_mut().zip(piece) {
            columns.push(column);
        }
    }
    by_field.into_par_iter().zip(fields).map(|(columns, field)| Column::concat(&field.ty, columns)).collect()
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
    /// Its first rows. Those of a file's part are decoded alone, which spares the rest of a large block.
    fn head(&self, rows: usize) -> Self {
        match &self.node {
            _ if rows >= self.rows => self.clone(),
            Node::File { file, view, first_row } => {
                let node = Node::File { file: file.clone(), view: view.clone(), first_row: *first_row };
                Self::new(rows, node, self.entrances.clone())
            }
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
            purpose,
        }
    }

    /// One that shares what this one remembers.
    pub fn for_export(&self) -> Self {
        Self { store: self.store, columns: self.columns.clone(), masks: self.masks.clone(), purpose: Purpose::Export }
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
            self.remember(ColumnKey::of(part, field), column, Reuse::InLoader);
        }
    }

    fn remember(&self, key: ColumnKey, column: &Column, reuse: Reuse) {
        // A small column still costs its entry.
        let bytes = column.bytes().max(1 << 10);
        if column.len() <= SMALL_ROWS {
            self.store.small_columns.put(key, column.clone(), bytes);
        } else if reuse == Reuse::InLoader {
            self.columns.put(key, column.clone(), bytes);
        }
    }

    fn recall(&self, key: &ColumnKey) -> Option<Column> {
        self.columns.get(key).or_else(|| self.store.small_columns.get(key)).or_else(|| self.store.held_column(key))
    }

    pub(super) fn columns(&self, part: &Part, fields: &[&Field], reuse: Reuse) -> Result<Vec<Column>> {
        if part.rows == 0 {
            return Ok(fields.iter().map(|field| Column::nulls(&field.ty, 0)).collect());
        }
        let hidden = |field: &&Field| part.hidden_constant(&field.name).map(|value| vec![value; part.rows].into());
        fill_gaps(fields, fields.iter().map(hidden).collect(), |fields| match &part.node {
            Node::Own { .. } => self.own_columns(part, fields, reuse),
            _ => self.remembering(part, fields, reuse, |fields| self.derived_columns(part, fields, reuse)),
        })
    }

    /// The columns that are remembered, and what `load` gives for the others.
    fn remembering(
        &self,
        part: &Part,
        fields: &[&Field],
        reuse: Reuse,
        load: impl FnOnce(&[&Field]) -> Result<Vec<Column>>,
    ) -> Result<Vec<Column>> {
        let recalled = |field: &&Field| self.recall(&ColumnKey::of(part, field));
        fill_gaps(fields, fields.iter().map(recalled).collect(), |fields| {
            let columns = load(fields)?;
            for (field, column) in fields.iter().zip(&columns) {
                self.remember(ColumnKey::of(part, field), column, reuse);
            }
            Ok(columns)
        })
    }

    fn derived_columns(&self, part: &Part, fields: &[&Field], reuse: Reuse) -> Result<Vec<Column>> {
        match &part.node {
            Node::Own { .. } => self.columns(part, fields, reuse),
            Node::File { file, view, first_row } => self.decoded(part, file, view, *first_row, fields),
            Node::Concat { .. } => {
                let mut columns = Vec::new();
                for some in fields.chunks(JOINED_CELLS.div_ceil(part.rows)) {
                    columns.extend(self.span(part, 0..part.rows, some, Reuse::Never)?);
                }
                Ok(columns)
            }
            Node::Take { from, selection } => self.taken(part, from, selection, fields),
        }
    }

    /// Goes down through all the parts that only add columns, so that a long chain of them is passed once.
    fn own_columns(&self, part: &Part, fields: &[&Field], reuse: Reuse) -> Result<Vec<Column>> {
        let mut wanted: foldhash::HashMap<&str, usize> =
            fields.iter().enumerate().map(|(place, field)| (field.name.as_str(), place)).collect();
        let mut owned = Vec::new();
        let mut level = part;
        while let Node::Own { cells, base } = &level.node {
            for (name, cell) in cells {
                owned.extend(wanted.remove(name.as_str()).map(|place| OwnedCell {
                    place,
                    cell,
                    owner: level,
                    base: base.as_ref(),
                }));
            }
            match base {
                Some(base) if !wanted.is_empty() => level = base,
                _ => break,
            }
        }
        // A formula's inputs are often wanted themselves.
        let has_formula = owned.iter().any(|owned| matches!(owned.cell, Cell::Formula(_)));
        let base_reuse = if has_formula { Reuse::InLoader } else { reuse };
        let others = Vec::from_iter(fields.iter().copied().filter(|field| wanted.contains_key(field.name.as_str())));
        let inherited = match level.node {
            Node::Own { .. } => others.iter().map(|field| self.absent(level, field)).collect::<Result<_>>()?,
            _ => self.columns(level, &others, base_reuse)?,
        };
        let load = |&OwnedCell { place, cell, owner, base }: &OwnedCell<'_>| {
            let field = fields[place];
            let compute = |_: &[&Field]| Ok(vec![cast(self.cell(cell, field, owner.rows, base, base_reuse)?, field)?]);
            Ok(self.remembering(owner, &[field], reuse, compute)?.pop())
        };
        let loaded = owned.par_iter().map(load).collect::<Result<Vec<_>>>()?;
        let mut found = vec![None; fields.len()];
        for (owned, column) in owned.iter().zip(loaded) {
            found[owned.place] = column;
        }
        fill_gaps(fields, found, |_| Ok(inherited))
    }

    /// A column that a part with no base does not own.
    fn absent(&self, part: &Part, field: &Field) -> Result<Column> {
        if field.name != MARK {
            return Ok(Column::nulls(&field.ty, part.rows));
        }
        let files = part.entrances.iter().filter_map(|entrance| entrance.file);
        let marks: foldhash::HashMap<u64, u64> = files.map(|file| (file.position, file.mark)).collect();
        let positions = self.columns(part, &[&Field::new(FILE, Type::F64)], Reuse::Never)?;
        let mark = |&position: &f64| marks.get(&(position as u64)).copied().unwrap_or_default();
        Ok(positions[0].floats()?.iter().map(mark).collect::<Vec<u64>>().into())
    }

    fn cell(&self, cell: &Cell, field: &Field, rows: usize, base: Option<&Part>, reuse: Reuse) -> Result<Column> {
        let base = || base.context("internal error: a computed column has no base");
        match cell {
            Cell::Stored(stored) => Column::decode(self.store.get(stored)?),
            Cell::Constant(value) => constant(value, field, rows),
            Cell::CountingFrom(first) => Ok(Vec::from_iter(*first as i64..*first as i64 + rows as i64).into()),
            Cell::Formula(formula) => {
                let expression = Expr::parse(&formula.expression)?;
                self.frame(base()?, &formula.inputs, reuse)?.evaluate(&expression)
            }
            Cell::Salted(salt) => {
                let sources = self.columns(base()?, &[&Field::new(SOURCE, Type::U64)], Reuse::Never)?;
                Ok(sources[0].numbers::<u64>()?.iter().map(|&source| salted(source, *salt)).collect::<Vec<_>>().into())
            }
        }
    }

    /// A span of a part's rows.
    fn span(&self, part: &Part, span: Range<usize>, fields: &[&Field], reuse: Reuse) -> Result<Vec<Column>> {
        let pieces = part.pieces(span);
        let _held = self.hold(pieces.iter().map(|(part, _)| *part), fields)?;
        let load = |(piece, rows): (&Part, Range<usize>)| {
            if rows.len() == piece.rows {
                return self.columns(piece, fields, reuse);
            }
            let whole = self.straddled(piece, rows.len(), fields)?;
            Ok(whole.iter().map(|column| column.slice(rows.clone())).collect())
        };
        // Starting from the back gives the task before this one time to load the piece that the two share.
        let mut loaded = pieces.into_par_iter().rev().map(load).collect::<Result<Vec<_>>>()?;
        loaded.reverse();
        join(fields, loaded)
    }

    /// The columns of a part of which `used` rows are wanted. Its other rows are most likely other tasks', so they stay in
    /// memory until all have been asked for.
    fn straddled(&self, part: &Part, used: usize, fields: &[&Field]) -> Result<Vec<Column>> {
        let straddled = &self.store.straddled_columns;
        let found = fields.iter().map(|field| straddled.use_up(&ColumnKey::of(part, field), used)).collect();
        fill_gaps(fields, found, |fields| {
            let columns = self.columns(part, fields, Reuse::Never)?;
            for (field, column) in fields.iter().zip(&columns) {
                straddled.share(ColumnKey::of(part, field), column, used);
            }
            Ok(columns)
        })
    }

    fn taken(&self, part: &Part, from: &Part, selection: &Selection, fields: &[&Field]) -> Result<Vec<Column>> {
        let span = selection.span.clone();
        // The columns at the foot of a chain cost most, and all its branches want them.
        let is_foot = |part: &Part| matches!(part.node, Node::File { .. } | Node::Own { .. });
        let reuse = if self.purpose == Purpose::Stage && is_foot(from) { Reuse::InLoader } else { Reuse::Never };
        match &selection.within {
            Within::All => self.span(from, span, fields, reuse),
            Within::Mask(stored) => {
                let mask = match self.masks.get(&part.serial) {
                    Some(mask) => mask,
                    None => Mask::from_bytes(self.store.get(stored)?, span.len()),
                };
                self.masks.put(part.serial, mask.clone(), 1);
                Ok(each_column(self.span(from, span, fields, reuse)?, |column| column.filter(&mask)))
            }
            Within::List { rows, .. } => {
                let list = Column::decode(self.store.get(rows)?)?;
                let rows = list.numbers::<u32>()?;
                let held =
                    Vec::from_iter(fields.iter().map(|field| self.store.held_column(&ColumnKey::of(from, field))));
                let found = held.into_par_iter().map(|column| Some(column?.slice(span.clone()).take(&rows))).collect();
                fill_gaps(fields, found, |fields| self.gathered(from, span.clone(), &rows, fields, reuse))
            }
        }
    }

    /// Listed rows of a span. Each piece gives its own, so the pieces are never joined whole.
    fn gathered(
        &self,
        from: &Part,
        span: Range<usize>,
        rows: &[u32],
        fields: &[&Field],
        reuse: Reuse,
    ) -> Result<Vec<Column>> {
        let pieces = from.pieces(span.clone());
        if pieces.len() <= 2 {
            return Ok(each_column(self.span(from, span, fields, reuse)?, |column| column.take(rows)));
        }
        let mut starts = vec![0];
        for (_, range) in &pieces {
            starts.push(starts[starts.len() - 1] + range.len());
        }
        let mut wanted = vec![Vec::new(); pieces.len()];
        let mut places = Vec::with_capacity(rows.len());
        for &row in rows {
            let piece = starts.partition_point(|&start| start <= row as usize) - 1;
            places.push((piece, wanted[piece].len()));
            wanted[piece].push((row as usize - starts[piece] + pieces[piece].1.start) as u32);
        }
        let mut firsts = vec![0];
        for rows in &wanted {
            firsts.push(firsts[firsts.len() - 1] + rows.len());
        }
        let order: Vec<u32> = places.into_iter().map(|(piece, place)| (firsts[piece] + place) as u32).collect();

        let needed =
            Vec::from_iter(pieces.iter().map(|(part, _)| *part).zip(wanted).filter(|(_, rows)| !rows.is_empty()));
        let _held = self.hold(needed.iter().map(|(part, _)| *part), fields)?;
        let load = |(part, rows): &(&Part, Vec<u32>)| {
            Ok(self.columns(part, fields, Reuse::Never)?.iter().map(|column| column.take(rows)).collect())
        };
        let joined = join(fields, needed.par_iter().map(load).collect::<Result<_>>()?)?;
        Ok(if order.is_sorted() { joined } else { each_column(joined, |column| column.take(&order)) })
    }
}
