//! Loads the columns that a part owns: stored ones, constants, row numbers and formulas.
//!
//! After `define: {r: hypot(x, y)}`, the cell `r` is a formula, so loading it loads `x` and `y` from the part beneath.

use anyhow::{Context, Result};
use cutflow_api::events::{FILE, MARK};
use cutflow_expr::Expr;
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
}
