//! Loads the columns of a part that takes its rows from others: by a span, a mask or a list.
//!
//! An event-wise task's part may be rows 3 to 65,540 of two parts end to end. Both are loaded and sliced, and the second
//! stays in memory for the next task, which has the rest of it.

use std::ops::Range;

use anyhow::{Result, bail};
use cutflow_table::{Column, Field, Mask, Type};
use rayon::prelude::*;

use super::load::{ColumnKey, Loader, Purpose, Reuse, fill_gaps};
use super::part::{Node, Part, Stored};
use super::selection::{Selection, Within};

/// Fewer cells are not worth another thread.
const CELLS_FOR_A_THREAD: usize = 1 << 19;
/// Of a table of many parts, so many cells are loaded before they are joined. Until then they take twice their memory.
const JOINED_CELLS: usize = 1 << 22;

/// Applies `work` to each column, side by side if they are large enough.
fn each_column(columns: Vec<Column>, work: impl Fn(Column) -> Column + Sync + Send) -> Vec<Column> {
    let together = CELLS_FOR_A_THREAD / columns.first().map_or(1, |column| column.len() + 1);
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

impl Loader<'_> {
    /// All the rows of several parts, end to end.
    pub(super) fn joined(&self, part: &Part, fields: &[&Field]) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for some in fields.chunks(JOINED_CELLS.div_ceil(part.rows)) {
            columns.extend(self.span(part, 0..part.rows, some, Reuse::Never)?);
        }
        Ok(columns)
    }

    /// A span of a part's rows.
    fn span(&self, part: &Part, span: Range<usize>, fields: &[&Field], reuse: Reuse) -> Result<Vec<Column>> {
        if span.len() == part.rows && !matches!(part.node, Node::Concat { .. }) {
            return self.columns(part, fields, reuse);
        }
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

    /// `stored` is the selection's own.
    pub(super) fn mask(&self, selection: &Selection, stored: &Stored) -> Result<Mask> {
        let rows = selection.span.len();
        let mask = match stored.object().and_then(|hash| self.masks.get(&hash)).filter(|mask| mask.rows() == rows) {
            Some(mask) => mask,
            None => Mask::from_bytes(self.store.get(stored)?, rows),
        };
        self.offer_mask(selection, mask.clone());
        Ok(mask)
    }

    pub(super) fn taken(&self, from: &Part, selection: &Selection, fields: &[&Field]) -> Result<Vec<Column>> {
        let span = selection.span.clone();
        // The columns at the foot of a chain cost most, and all its branches want them.
        let is_foot = |part: &Part| matches!(part.node, Node::File { .. } | Node::Own { .. } | Node::Defined { .. });
        let reuse = if self.purpose == Purpose::Stage && is_foot(from) { Reuse::InLoader } else { Reuse::Never };
        match &selection.within {
            Within::All => self.span(from, span, fields, reuse),
            Within::Mask(stored) => {
                let mask = self.mask(selection, stored)?;
                Ok(each_column(self.span(from, span, fields, reuse)?, |column| column.filter(&mask)))
            }
            Within::Items { lengths, lists } => self.items(from, lengths, lists, fields, reuse),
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

    /// The items of the `lists`, and the other columns once for each item.
    fn items(
        &self,
        from: &Part,
        lengths: &Stored,
        lists: &[String],
        fields: &[&Field],
        reuse: Reuse,
    ) -> Result<Vec<Column>> {
        let lengths = Column::decode(self.store.get(lengths)?)?;
        let lengths = lengths.numbers::<u32>()?;
        let mut owners = Vec::new();
        if fields.iter().any(|field| !lists.contains(&field.name)) {
            owners
                .extend((0..).zip(lengths.iter()).flat_map(|(row, &length)| std::iter::repeat_n(row, length as usize)));
        }
        let beneath = Vec::from_iter(fields.iter().map(|&field| match lists.contains(&field.name) {
            true => Field::new(&field.name, Type::list(field.ty.clone())),
            false => field.clone(),
        }));
        let mut columns = self.columns(from, &Vec::from_iter(&beneath), reuse)?;
        for (column, Field { name, .. }) in columns.iter_mut().zip(&beneath) {
            let Some(own) = lists.contains(name).then(|| column.lists()).flatten() else {
                *column = column.take(&owners);
                continue;
            };
            if let Some(row) = (0..lengths.len()).find(|&row| own.range(row).len() != lengths[row] as usize) {
                bail!(
                    "`{name}` cannot be exploded with the first list of `explode`: in one row they have {} and {} items",
                    own.range(row).len(),
                    lengths[row]
                );
            }
            *column = own.values;
        }
        Ok(columns)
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
