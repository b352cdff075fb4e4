//! Fills histograms: the values of a table, each with its weight and its group, go into numbered cells.
//!
//! Each group has a cell for each bin, and then one for the values that are in no bin. With 3 bins, the first bin of
//! the second group is cell 4.

use std::borrow::Cow;
use std::ops::Range;

use cutflow_figure::short_number;
use cutflow_stats::histogram::{Bins, Cells, Outside};
use cutflow_stats::interval::Count;
use rayon::prelude::*;

use super::binned::MAX_BINS;
use super::groups::{self, Key};
use crate::shared::groups::Groups;
use crate::shared::numbers::{BLOCK_ROWS, for_blocks};
use crate::shared::weights;
use cutflow_api::prelude::*;

/// The values to be binned.
pub struct Entries<'a> {
    pub values: Column,
    pub weights: Option<Cow<'a, [f64]>>,
    groups: Groups,
    /// A row for each group.
    pub keys: Frame,
}

impl<'a> Entries<'a> {
    /// `values` has a number or a list for each row. Each item of a list counts once, with its row's weight.
    pub fn of(frame: &'a Frame, values: Column, weight: Option<&Expr>, by: &[Expr]) -> Result<Self> {
        let weights = weights::of(frame, weight)?;
        let (groups, keys) = groups::of(frame, by)?;
        let Some(lists) = values.lists() else { return Ok(Self { values, weights, groups, keys }) };
        if weights.is_none() && by.is_empty() {
            return Ok(Self { groups: Groups::new(lists.values.len(), [])?, values: lists.values, weights, keys });
        }
        let mut rows = Vec::with_capacity(lists.values.len());
        for row in 0..frame.rows() {
            rows.resize(lists.range(row).end, row as u32);
        }
        let weights = weights.map(|weights| rows.iter().map(|&row| weights[row as usize]).collect());
        Ok(Self { values: lists.values, weights, groups: groups.take(&rows), keys })
    }

    /// Gives `visit` the cells and the weights of some entries, a block at a time.
    pub fn locate(
        &self,
        bins: &Bins,
        entries: Range<usize>,
        mut visit: impl FnMut(&[u32], Option<&[f64]>),
    ) -> Result<Outside> {
        let stride = cell_count(1, bins)? as u32;
        let mut outside = Outside::default();
        let mut buffer = [0; BLOCK_ROWS];
        for_blocks(&self.values, entries, |block, values| {
            let cells = &mut buffer[..block.len()];
            bins.locate(values, cells);
            outside += bins.outside(values);
            if let Some(of_row) = self.groups.of_row() {
                for (cell, group) in cells.iter_mut().zip(&of_row[block.clone()]) {
                    *cell += group * stride;
                }
            }
            visit(cells, self.weights.as_ref().map(|weights| &weights[block]));
        })?;
        Ok(outside)
    }

    pub fn fill(&self, bins: &Bins) -> Result<(Cells, Outside)> {
        let count = cell_count(self.keys.rows(), bins)?;
        let fill_batch = |entries| {
            let mut cells = Cells::new(count, self.weights.is_some());
            let outside = self.locate(bins, entries, |found, weights| cells.add(found, weights))?;
            Ok((cells, outside))
        };
        let batches = Cells::batches(self.values.len(), count).into_par_iter().map(fill_batch);
        let total = batches.try_reduce_with(|(cells, mut outside), (more_cells, more_outside)| {
            outside += more_outside;
            Ok((cells.merged(more_cells), outside))
        });
        total.context("there is always a batch")?
    }
}

pub fn cell_count(groups: usize, bins: &Bins) -> Result<usize> {
    ensure!(groups * bins.count() <= 10 * MAX_BINS, "the groups have more than {} bins in all", 10 * MAX_BINS);
    Ok(groups * (bins.count() + 1))
}

/// Each group's key and the contents of its bins, in the order in which groups are shown.
pub fn histograms(keys: &Frame, bins: &Bins, cells: &Cells) -> Vec<(Key, Vec<Count>)> {
    let counts = cells.counts();
    let of_groups = counts.chunks(bins.count() + 1).map(|counts| counts[..bins.count()].to_vec());
    let mut histograms: Vec<_> = groups::values(keys).into_iter().zip(of_groups).collect();
    groups::sort(&mut histograms);
    histograms
}

/// Says which values of `column` are in no bin, if any are.
pub fn left_out(column: &Expr, bins: &Bins, outside: Outside) -> Option<String> {
    let [low, high] = bins.range().map(|edge| short_number(edge, 6));
    let causes = [
        (outside.below, format!("below {low}")),
        (outside.above, format!("above {high}")),
        (outside.unknown, "NaN or missing".to_owned()),
    ];
    let total: u64 = causes.iter().map(|(count, _)| count).sum();
    let found = causes.iter().filter(|(count, _)| *count > 0).map(|(count, cause)| format!("{count} {cause}"));
    let found = found.collect::<Vec<_>>().join(", ");
    (total > 0).then(|| format!("`{column}` is in no bin for {total} of {} values: {found}", outside.of))
}
