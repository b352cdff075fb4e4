//! Loads the columns that a part adds to the one beneath it: stored ones, constants, row numbers and defined ones.

use anyhow::{Context, Result};
use cutflow_api::events::{FILE, MARK};
use cutflow_table::{Column, Field, Scalar, Type};
use rayon::prelude::*;

use super::load::{Loader, Reuse, cast, fill_gaps};
use super::part::{Cell, Node, Part, SOURCE, salted};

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

impl Loader<'_> {
    /// Goes down through all the parts that only add columns, so that a long chain of them is passed once.
    pub(super) fn own_columns(&self, part: &Part, fields: &[&Field], reuse: Reuse) -> Result<Vec<Column>> {
        let mut wanted: foldhash::HashMap<&str, usize> =
            fields.iter().enumerate().map(|(place, field)| (field.name.as_str(), place)).collect();
        let mut owned = Vec::new();
        let mut defined: Vec<(&Part, Vec<usize>)> = Vec::new();
        let mut level = part;
        while !wanted.is_empty() {
            match &level.node {
                Node::Own { cells, base } => {
                    for (name, cell) in cells {
                        if let Some(place) = wanted.remove(name.as_str()) {
                            owned.push(OwnedCell { place, cell, owner: level, base: base.as_ref() });
                        }
                    }
                    let Some(base) = base else { break };
                    level = base;
                }
                Node::Defined { base, definer, audience } => {
                    let names = definer.columns(*audience).iter();
                    let places = Vec::from_iter(names.filter_map(|name| wanted.remove(name.as_str())));
                    if !places.is_empty() {
                        defined.push((level, places));
                    }
                    level = base;
                }
                _ => break,
            }
        }
        // A definition's inputs are often wanted themselves.
        let base_reuse = if defined.is_empty() { reuse } else { Reuse::InLoader };
        let others = Vec::from_iter(fields.iter().copied().filter(|field| wanted.contains_key(field.name.as_str())));
        let inherited = match level.node {
            Node::Own { .. } | Node::Defined { .. } => {
                others.iter().map(|field| self.absent(level, field)).collect::<Result<_>>()?
            }
            _ => self.columns(level, &others, base_reuse)?,
        };
        let load = |&OwnedCell { place, cell, owner, base }: &OwnedCell<'_>| {
            let field = fields[place];
            let compute = |_: &[&Field]| Ok(vec![cast(self.cell(cell, field, owner.rows, base)?, field)?]);
            Ok(self.remembering(owner, &[field], reuse, compute)?.pop())
        };
        let loaded = owned.par_iter().map(load).collect::<Result<Vec<_>>>()?;
        let mut found = vec![None; fields.len()];
        for (owned, column) in owned.iter().zip(loaded) {
            found[owned.place] = column;
        }
        // From the bottom up, so that each finds the columns beneath it at hand.
        for (index, (owner, places)) in defined.iter().enumerate().rev() {
            let own = Vec::from_iter(places.iter().map(|&place| fields[place]));
            let columns = self.defined(owner, &own, if index == 0 { reuse } else { Reuse::InLoader })?;
            for (&place, column) in places.iter().zip(columns) {
                found[place] = Some(column);
            }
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

    fn cell(&self, cell: &Cell, field: &Field, rows: usize, base: Option<&Part>) -> Result<Column> {
        let base = || base.context("internal error: a computed column has no base");
        match cell {
            Cell::Stored(stored) => Column::decode(self.store.get(stored)?),
            Cell::Constant(value) => constant(value, field, rows),
            Cell::CountingFrom(first) => Ok(Vec::from_iter(*first as i64..*first as i64 + rows as i64).into()),
            Cell::Salted(salt) => {
                let sources = self.columns(base()?, &[&Field::new(SOURCE, Type::U64)], Reuse::Never)?;
                Ok(sources[0].numbers::<u64>()?.iter().map(|&source| salted(source, *salt)).collect::<Vec<_>>().into())
            }
        }
    }
}
