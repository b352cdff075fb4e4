//! Turns a part's metadata into columns.

use anyhow::{Context, Result};
use cutflow_table::{Column, Field, Frame, Schema};
use rayon::prelude::*;

use super::decoded::Loaded;
use super::selection::{by_source, pick};
use super::store::Store;
use super::value::{Cell, Inherited, Part, Stored, Value};

/// So few rows are worth sorting, to spare joining all the parts that they come from.
const FEW_ROWS_ARE_ONE_IN: usize = 16;

/// Some of a part's rows, in this order, or else all of them.
pub type Rows<'a> = Option<&'a [u32]>;

impl Store {
    pub fn frame(&self, part: &Part, schema: &Schema) -> Result<Frame> {
        self.frame_of_rows(part, schema, None)
    }

    fn frame_of_rows(&self, part: &Part, schema: &Schema, rows: Rows<'_>) -> Result<Frame> {
        let loaded = self.load(part, &Vec::from_iter(&schema.fields), rows, false)?;
        let columns = loaded.into_iter().map(|loaded| loaded.column).collect();
        Ok(Frame::from_columns(rows.map_or(part.rows as usize, <[u32]>::len), schema.clone(), columns))
    }

    /// The first `limit` rows of a table's columns in `schema`.
    pub fn head(&self, table: &Value, schema: &Schema, mut limit: usize) -> Result<Frame> {
        let wanted = |part: &Part| {
            let rows = limit.min(part.rows as usize);
            limit -= rows;
            (rows > 0).then_some(rows as u32)
        };
        let counts: Vec<u32> = table.parts.iter().map_while(wanted).collect();
        let load = |(part, count): (&Part, u32)| {
            self.frame_of_rows(part, schema, (count < part.rows).then(|| Vec::from_iter(0..count)).as_deref())
        };
        Frame::concat(schema, &table.parts.par_iter().zip(counts).map(load).collect::<Result<Vec<_>>>()?)
    }

    /// With `keep`, columns that are slow to decode from a file are left in the cache.
    pub(in crate::engine) fn load(
        &self,
        part: &Part,
        fields: &[&Field],
        rows: Rows<'_>,
        keep: bool,
    ) -> Result<Vec<Loaded>> {
        if rows.is_some_and(<[u32]>::is_empty) {
            return Ok(fields.iter().map(|field| Column::nulls(&field.ty, 0).into()).collect());
        }
        let fit = |Loaded { column, hash }, field: &Field| {
            let hash = hash.filter(|_| *column.ty() == field.ty);
            Ok(Loaded { column: column.cast(&field.ty).with_context(|| format!("column `{}`", field.name))?, hash })
        };
        let inherited: Vec<&Field> = fields.iter().copied().filter(|field| part.cell(&field.name).is_none()).collect();
        let inherited: Vec<Loaded> = match &part.rest {
            _ if inherited.is_empty() => Vec::new(),
            Some(Inherited::File { file, view, first_row }) => {
                let names: Vec<&str> = inherited.iter().map(|field| field.name.as_str()).collect();
                let span = *first_row as usize..*first_row as usize + part.rows as usize;
                let take = |(all, field): (Loaded, _)| {
                    fit(rows.map(|rows| all.column.take(rows).into()).unwrap_or(all), field)
                };
                self.decoded(*file, view, span, &names, keep)?
                    .into_par_iter()
                    .zip(inherited)
                    .map(take)
                    .collect::<Result<_>>()?
            }
            Some(Inherited::Take { from, rows: chosen, .. }) => {
                // A cut of a cut gathers each column once.
                let picked = pick(chosen.as_ref().map(|chosen| self.selection(chosen)).transpose()?, rows);
                self.gather(from, &inherited, picked.as_deref(), keep)?
            }
            None => {
                let length = rows.map_or(part.rows as usize, <[u32]>::len);
                inherited.iter().map(|field| Column::nulls(&field.ty, length).into()).collect()
            }
        };
        let own = |field: &&Field| {
            part.cell(&field.name).map(|cell| fit(self.cell(cell, part.rows, rows)?.into(), field)).transpose()
        };
        let own: Vec<Option<Loaded>> = fields.par_iter().map(own).collect::<Result<_>>()?;
        let mut inherited = inherited.into_iter();
        Ok(own.into_iter().filter_map(|column| column.or_else(|| inherited.next())).collect())
    }

    /// One of the columns that a part of `length` rows owns.
    pub(in crate::engine) fn cell(&self, cell: &Cell, length: u32, rows: Rows<'_>) -> Result<Column> {
        let all = match cell {
            Cell::Stored(stored) => self.column(stored)?,
            Cell::Constant(value) => {
                let one = Column::from_scalars(&value.natural_type(), std::slice::from_ref(value))?;
                return Ok(one.take(&vec![0; rows.map_or(length as usize, <[u32]>::len)]));
            }
            Cell::CountingFrom(first) => Vec::from_iter((*first as i64..).take(length as usize)).into(),
        };
        Ok(rows.map(|rows| all.take(rows)).unwrap_or(all))
    }

    fn column(&self, stored: &Stored) -> Result<Column> {
        let decode = || Column::decode(self.get(stored)?);
        let Some(hash) = stored.object() else { return decode() };
        let fresh = || decode().map(|column| self.reused.offer(hash, column.into()));
        Ok(self.reused.get(hash).map_or_else(fresh, Ok)?.column)
    }

    /// Some rows of several parts, end to end.
    fn gather(&self, from: &[Part], fields: &[&Field], rows: Rows<'_>, keep: bool) -> Result<Vec<Loaded>> {
        if let [only] = from {
            return self.load(only, fields, rows, keep);
        }
        let total: usize = from.iter().map(|part| part.rows as usize).sum();
        if let Some(rows) = rows.filter(|rows| rows.len() < total / FEW_ROWS_ARE_ONE_IN && !rows.is_sorted()) {
            let mut rising = rows.to_vec();
            rising.sort_unstable();
            let places = Vec::from_iter(rows.iter().map(|row| rising.partition_point(|other| other < row) as u32));
            let in_place = |loaded: Loaded| loaded.column.take(&places).into();
            return Ok(self.gather(from, fields, Some(&rising), keep)?.into_iter().map(in_place).collect());
        }
        // Rising rows are taken from each part by itself, which copies less.
        let shares = rows.filter(|rows| rows.is_sorted()).map(|rows| by_source(from, rows));
        let load =
            |(index, part): (usize, _)| self.load(part, fields, shares.as_ref().map(|shares| &*shares[index]), keep);
        let sources: Vec<Vec<Loaded>> = from.par_iter().enumerate().map(load).collect::<Result<_>>()?;
        let join = |(index, field): (usize, &&Field)| {
            let all = Column::concat(&field.ty, sources.iter().map(|source| source[index].column.clone()))?;
            Ok(rows.filter(|_| shares.is_none()).map(|rows| all.take(rows)).unwrap_or(all).into())
        };
        fields.par_iter().enumerate().map(join).collect()
    }

    /// Each row's origin within a part that was put together from several, as a sorted one is.
    pub fn inner_origins(&self, part: &Part) -> Result<Option<Vec<u64>>> {
        let Some(Inherited::Take { from, rows, mixes }) = part.rest.as_ref().filter(|_| part.is_mixed()) else {
            return Ok(None);
        };
        let mut origins = Vec::new();
        for source in from {
            let inner = self.inner_origins(source)?.unwrap_or_else(|| vec![0; source.rows as usize]);
            let outer = |inner| if *mixes { cutflow_numeric::mix(inner, source.origin.into()) } else { inner };
            origins.extend(inner.into_iter().map(outer));
        }
        let Some(rows) = rows else { return Ok(Some(origins)) };
        Ok(Some(self.selection(rows)?.into_iter().map(|row| origins[row as usize]).collect()))
    }
}
