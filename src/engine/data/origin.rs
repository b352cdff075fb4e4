//! The hash of where a part's column comes from. Equal origins mean equal values, and no row is read to find them.
//!
//! A stored column's origin is the hash of its values, so equal results still stop a rerun. A file's column has the
//! origin of its stored bytes, and a cut column that of the mask and of the column beneath it.

use anyhow::Result;
use cutflow_api::events::{FILE, MARK};
use cutflow_cache::Hash;

use super::definer::{Definer, Dependence};
use super::part::{Cell, Node, Part, SOURCE, find_cell};
use super::store::Store;
use super::value::digest;

impl Store {
    pub fn origin(&self, mut part: &Part, column: &str) -> Result<Hash> {
        if let Some(value) = part.hidden_constant(column) {
            return Ok(digest(&("hidden", value, part.rows)));
        }
        loop {
            part = match &part.node {
                Node::Own { cells, base } => match (find_cell(cells, column), base) {
                    (Some(cell), _) => return self.origin_of_cell(cell, part.rows, base.as_ref()),
                    (None, Some(base)) => base,
                    (None, None) if column == MARK => {
                        let files = Vec::from_iter(part.entrances.iter().map(|entrance| entrance.file));
                        return Ok(digest(&("marks", files, self.origin(part, FILE)?)));
                    }
                    (None, None) => return Ok(digest(&("nulls", part.rows))),
                },
                Node::Defined { base, definer, audience } if !definer.columns(*audience).contains(column) => base,
                _ => break,
            };
        }
        if let Some(&known) = part.origins.lock().get(column) {
            return Ok(known);
        }
        let origin = match &part.node {
            Node::Own { .. } => unreachable!("the loop above passed it"),
            Node::Defined { base, definer, .. } => self.defined_origin(base, definer, &definer.dependence(column))?,
            Node::File { file, view, first_row } => {
                let stored = self.stored_hashes(file, view, column)?;
                digest(&("file", file.hash, view, first_row, part.rows, column, stored))
            }
            Node::Concat { parts, .. } => {
                let origins = parts.iter().map(|part| self.origin(part, column)).collect::<Result<Vec<_>>>()?;
                digest(&("concat", origins))
            }
            Node::Take { from, selection } => digest(&("take", selection, self.origin(from, column)?)),
        };
        part.origins.lock().insert(column.to_owned(), origin);
        Ok(origin)
    }

    /// Of what a definition gives on the rows of `base`.
    pub(super) fn defined_origin(&self, base: &Part, definer: &Definer, dependence: &Dependence) -> Result<Hash> {
        let inputs = dependence.inputs.iter().map(|&input| definer.defined.inputs.fields[input].name.as_str());
        Ok(digest(&("defined", dependence.hash, self.origins(base, inputs)?)))
    }

    fn origin_of_cell(&self, cell: &Cell, rows: usize, base: Option<&Part>) -> Result<Hash> {
        let mut inputs = Vec::new();
        match (cell, base) {
            (Cell::Stored(stored), _) => return Ok(stored.hash()),
            (Cell::Salted(_), Some(base)) => inputs.push(self.origin(base, SOURCE)?),
            _ => {}
        }
        Ok(digest(&("cell", cell, rows, inputs)))
    }

    /// What enters a key for these columns of a part.
    pub fn origins<'a>(&self, part: &Part, columns: impl Iterator<Item = &'a str>) -> Result<(usize, Vec<Hash>)> {
        Ok((part.rows, columns.map(|column| self.origin(part, column)).collect::<Result<_>>()?))
    }
}
