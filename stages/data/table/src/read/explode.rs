//! A file seen with a row for each item of some lists.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{ColumnarFile, View};
use crate::{Column, Lists, PART_ROWS};

/// Bounds the other columns' memory where nearly all lists are empty.
const MAX_PART_ENTRIES: usize = 4 * PART_ROWS;
/// Lists that do not belong together nearly always differ this early, so `read` itself can say so.
const SAMPLED_ENTRIES: usize = 1000;
/// Counting the items reads at least this many entries at a time.
const MIN_STEP_ENTRIES: usize = 256;

/// The items of some whole entries. Every other column is repeated for each item of its entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explosion {
    lists: Vec<String>,
    entries: Range<usize>,
}

fn lists_of(file: &ColumnarFile, view: &View, name: &str, entries: Range<usize>) -> Result<Lists> {
    view.entries(file, name, entries)?.lists().with_context(|| format!("column `{name}` is not a list"))
}

/// For each item, the list that has it.
fn owners(offsets: &[usize]) -> Vec<u32> {
    // Marking where lists end and adding the marks up has no branch that depends on their lengths.
    let mut owners = vec![0; offsets[offsets.len() - 1] + 1];
    for &end in &offsets[1..] {
        owners[end] += 1;
    }
    let mut ended = 0;
    for owner in &mut owners {
        ended += *owner;
        *owner = ended;
    }
    owners
}

impl Explosion {
    /// The column that it adds: each row's entry in the file.
    pub const ENTRY: &str = "entry";

    /// The columns that [`Self::parts`] decodes: the first list, and the last to see whether it belongs with it.
    ///
    /// Any other is compared with the first only when it is decoded itself.
    pub fn reads(lists: &[String]) -> Vec<String> {
        match lists {
            [first, .., last] => vec![first.clone(), last.clone()],
            _ => lists.to_vec(),
        }
    }

    pub(super) fn stored_columns(&self, column: &str) -> Vec<String> {
        let mut columns = vec![self.lists[0].clone()];
        if column != Self::ENTRY && column != self.lists[0] {
            columns.push(column.to_owned());
        }
        columns
    }

    /// Cuts some of a file's entries into parts that are as full as they can be. Gives each with its number of rows.
    pub fn parts(file: &ColumnarFile, view: &View, lists: &[String], all: Range<usize>) -> Result<Vec<(Self, usize)>> {
        let of = |entries| Self { lists: lists.to_vec(), entries };
        let sample = of(all.start..all.end.min(all.start + SAMPLED_ENTRIES));
        let mut step = MIN_STEP_ENTRIES;
        if !sample.entries.is_empty() {
            let first = lists_of(file, view, &lists[0], sample.entries.clone())?;
            if let [_, .., last] = lists {
                sample.items(file, view, last, &first)?;
            }
            step = (4 * PART_ROWS * sample.entries.len() / (first.values.len() + 1)).clamp(step, PART_ROWS);
        }
        let mut parts = Vec::new();
        let mut start = all.start;
        let mut rows = 0;
        let batch = step * rayon::current_num_threads();
        for batch_start in all.clone().step_by(batch) {
            let firsts = (batch_start..all.end.min(batch_start + batch)).into_par_iter().step_by(step);
            let count = |first: usize| Ok(lists_of(file, view, &lists[0], first..all.end.min(first + step))?.offsets);
            let offsets: Vec<Vec<usize>> = firsts.map(count).collect::<Result<_>>()?;
            let lengths = offsets.iter().flat_map(|offsets| offsets.windows(2).map(|pair| pair[1] - pair[0]));
            for (entry, length) in (batch_start..).zip(lengths) {
                if entry > start && (rows + length > PART_ROWS || entry - start == MAX_PART_ENTRIES) {
                    parts.push((of(start..entry), rows));
                    start = entry;
                    rows = 0;
                }
                rows += length;
            }
        }
        parts.push((of(start..all.end), rows));
        Ok(parts)
    }

    /// The items of one of the lists, which must be as long as the first in each entry.
    fn items(&self, file: &ColumnarFile, view: &View, name: &str, first: &Lists) -> Result<Column> {
        let own = lists_of(file, view, name, self.entries.clone())?;
        if own.offsets != first.offsets {
            let row = (0..self.entries.len()).find(|&row| own.range(row) != first.range(row)).unwrap_or(0);
            bail!(
                "`{}` and `{name}` cannot be exploded together: in entry {} they have {} and {} items",
                self.lists[0],
                self.entries.start + row,
                first.range(row).len(),
                own.range(row).len()
            );
        }
        Ok(own.values)
    }

    pub(super) fn columns(
        &self,
        file: &ColumnarFile,
        view: &View,
        names: &[&str],
        rows: Range<usize>,
    ) -> Result<Vec<Column>> {
        let first = lists_of(file, view, &self.lists[0], self.entries.clone())?;
        ensure!(rows.end <= first.values.len(), "it has fewer items than it had");
        let is_repeated = |name: &&str| self.lists.iter().all(|list| list != name);
        let owners = if names.iter().any(is_repeated) { owners(&first.offsets) } else { vec![0; rows.end] };
        let owners = &owners[rows.clone()];
        let column = |&name: &&str| {
            Ok(if name == Self::ENTRY {
                owners.iter().map(|&owner| self.entries.start as i64 + i64::from(owner)).collect::<Vec<_>>().into()
            } else if name == self.lists[0] {
                first.values.slice(rows.clone())
            } else if self.lists.iter().any(|list| list == name) {
                self.items(file, view, name, &first)?.slice(rows.clone())
            } else {
                view.entries(file, name, self.entries.clone())?.take(owners)
            })
        };
        names.par_iter().with_max_len(1).map(column).collect()
    }
}
