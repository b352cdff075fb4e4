//! Fills histograms: the values of a table, each with its weight and its group, go into numbered cells.
//!
//! While it is filled, an axis with 3 bins has 6 places: the underflow, the bins, the overflow, and one for NaN. So with
//! that one axis, the first bin of the second group is cell 6 + 1.

use std::borrow::Cow;
use std::ops::Range;

use cutflow_api::histogram::{Axis, Bins, Cells, Group, Histogram, MAX_DENSE_CELLS, Outside, Storage, category};
use cutflow_numeric::vectorised;
use cutflow_table::{Computation, Lists};
use rayon::prelude::*;

use super::super::groups;
use super::per_axis::MAX_ALL_BINS;
use crate::shared::groups::{Groups, key_name};
use crate::shared::numbers::{BLOCK_ROWS, for_blocks};
use crate::shared::weights;
use cutflow_api::prelude::*;

/// So many entries get their cells at a time, one axis after another.
const CHUNK: usize = 8 * BLOCK_ROWS;

/// What is to be counted. Any of it may give lists, which must then be equally long.
#[derive(Clone, Copy, Default)]
pub struct EntryExpressions<'a> {
    /// One for each axis.
    pub values: &'a [Expr],
    pub weight: Option<&'a Expr>,
    pub by: &'a [Expr],
    /// Conditions that give lists, and that an item must meet.
    pub item_cuts: &'a [Expr],
}

/// The values to be binned: one for each row or, if there are lists, for each item.
pub struct Entries {
    /// A column for each axis.
    pub values: Vec<Column>,
    /// Finite values of f32 or f64.
    pub weights: Option<Column>,
    groups: Groups,
    /// A row for each group.
    pub keys: Frame,
}

/// The numbering of a group's cells.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grid {
    pub axes: Vec<Bins>,
}

/// The sums of some entries.
pub struct Tally {
    /// A row for each group.
    pub keys: Frame,
    pub cells: Cells,
    /// The number of entries in each group.
    pub sizes: Vec<u64>,
    /// One for each axis.
    pub outside: Vec<Outside>,
}

/// Replaces lists by their items, and repeats each other value for every item of its row.
fn flatten(asked: &[&Expr], columns: &mut [Column]) -> Result<()> {
    loop {
        let lists: Vec<Option<Lists>> = columns.iter().map(Column::lists).collect();
        let Some((first, leader)) = asked.iter().zip(&lists).find_map(|(expr, lists)| Some((expr, lists.as_ref()?)))
        else {
            return Ok(());
        };
        let row_count = columns[0].len();
        let mut rows = Vec::new();
        if lists.iter().any(Option::is_none) {
            rows.reserve(leader.values.len());
            for row in 0..row_count {
                rows.resize(leader.range(row).end, row as u32);
            }
        }
        for ((column, own), expr) in columns.iter_mut().zip(&lists).zip(asked) {
            let Some(own) = own else {
                *column = column.take(&rows);
                continue;
            };
            if own.offsets != leader.offsets
                && let Some(row) = (0..row_count).find(|&row| own.range(row).len() != leader.range(row).len())
            {
                bail!(
                    "lists that are counted together must be equally long, but in one row `{first}` has {} item(s) \
                     and `{expr}` has {}",
                    leader.range(row).len(),
                    own.range(row).len()
                );
            }
            *column = own.values.clone();
        }
    }
}

fn checked_weights(weight: &Expr, column: Column) -> Result<Column> {
    let singles = if column.null_count() == 0 { column.values::<f32>() } else { None };
    if singles.is_some_and(|singles| vectorised!(_ => singles.iter().fold(true, |all, one| all & one.is_finite()))) {
        return Ok(column);
    }
    let floats = column.floats()?;
    weights::check(weight, &floats)?;
    Ok(if let Cow::Owned(floats) = floats { floats.into() } else { column })
}

impl Entries {
    pub fn of(frame: &Frame, asked: EntryExpressions<'_>) -> Result<Self> {
        let all: Vec<&Expr> = asked.values.iter().chain(asked.by).chain(asked.weight).chain(asked.item_cuts).collect();
        let mut columns = frame.compute(&Computation { values: all.clone(), ..Computation::default() })?.values;
        flatten(&all, &mut columns)?;

        let mut passing = None;
        for condition in columns.split_off(all.len() - asked.item_cuts.len()) {
            let mask = Frame::new(condition.len()).with("holds", condition).cut(&Expr::column("holds"))?.mask;
            passing = Some(passing.map_or_else(|| mask.clone(), |so_far| mask.and(&so_far)));
        }
        if let Some(mask) = passing {
            columns = columns.iter().map(|column| column.filter(&mask)).collect();
        }

        let mut keys = Frame::new(columns[0].len());
        let mut columns = columns.into_iter();
        let values = columns.by_ref().take(asked.values.len()).collect();
        for (expr, column) in asked.by.iter().zip(&mut columns) {
            keys.set(key_name(expr), column);
        }
        let weights = asked.weight.zip(columns.next()).map(|(weight, column)| checked_weights(weight, column));
        let groups = Groups::of(&keys)?;
        groups::check_count(&groups)?;
        Ok(Self { values, weights: weights.transpose()?, keys: groups.keys(&keys), groups })
    }

    pub fn count(&self) -> usize {
        self.groups.rows()
    }

    /// The number of entries in each group.
    pub fn sizes(&self) -> Vec<u64> {
        if self.groups.of_row().is_none() {
            return vec![self.count() as u64];
        }
        self.groups.sizes().into_iter().map(u64::from).collect()
    }

    /// Gives `visit` the cells and the weights of some entries, some at a time. Says how many are outside each axis.
    pub fn locate(
        &self,
        grid: &Grid,
        entries: Range<usize>,
        mut visit: impl FnMut(&[u32], Option<&[f64]>),
    ) -> Result<Vec<Outside>> {
        let mut outside = vec![Outside::default(); grid.axes.len()];
        let mut buffer = vec![0u32; CHUNK.min(entries.len())];
        let mut places = [0; BLOCK_ROWS];
        for start in entries.clone().step_by(CHUNK) {
            let chunk = start..entries.end.min(start + CHUNK);
            let cells = &mut buffer[..chunk.len()];
            match self.groups.of_row() {
                Some(of_row) => cells.copy_from_slice(&of_row[chunk.clone()]),
                None => cells.fill(0),
            }
            for ((bins, column), outside) in grid.axes.iter().zip(&self.values).zip(&mut outside).rev() {
                let length = Grid::places(bins) as u32;
                for_blocks(column, chunk.clone(), |block, values| {
                    let places = &mut places[..block.len()];
                    bins.places(values, places);
                    *outside += vectorised!(_ => add_places(&mut cells[block.start - start..], places, length));
                })?;
            }
            match &self.weights {
                Some(column) => for_blocks(column, chunk, |block, weights| {
                    visit(&cells[block.start - start..block.end - start], Some(weights));
                })?,
                None => visit(cells, None),
            }
        }
        Ok(outside)
    }

    pub fn fill(&self, grid: &Grid) -> Result<Tally> {
        let count = grid.cell_count(self.keys.rows())?;
        let fill_batch = |entries| {
            let mut cells = Cells::new(count, self.weights.is_some());
            let outside = self.locate(grid, entries, |found, weights| cells.add(found, weights))?;
            anyhow::Ok((cells, outside))
        };
        let batches = Cells::batches(self.count(), count).into_par_iter().map(fill_batch);
        let total = batches.try_reduce_with(|(cells, mut outside), (more_cells, more_outside)| {
            add_outside(&mut outside, &more_outside);
            Ok((cells.merged(more_cells), outside))
        });
        let (cells, outside) = total.context("there is always a batch")??;
        Ok(Tally { keys: self.keys.clone(), cells, sizes: self.sizes(), outside })
    }
}

/// Divides each cell by one more axis, which has `length` places.
#[inline(always)]
fn add_places(cells: &mut [u32], places: &[u32], length: u32) -> Outside {
    let mut below = 0;
    let mut above = 0;
    let mut unknown = 0;
    for (cell, &place) in cells.iter_mut().zip(places) {
        *cell = *cell * length + place;
        below += u32::from(place == 0);
        above += u32::from(place == length - 2);
        unknown += u32::from(place == length - 1);
    }
    Outside { below: below.into(), above: above.into(), unknown: unknown.into(), of: places.len() as u64 }
}

pub fn add_outside(total: &mut [Outside], more: &[Outside]) {
    for (total, more) in total.iter_mut().zip(more) {
        *total += *more;
    }
}

impl Grid {
    fn places(bins: &Bins) -> usize {
        bins.count() + 3
    }

    /// The number of cells in so many groups, unless it is past the limit.
    pub fn cell_count(&self, groups: usize) -> Result<usize> {
        let bins = self.axes.iter().map(Bins::count).fold(groups.max(1), usize::saturating_mul);
        ensure!(bins <= MAX_ALL_BINS, "the axes and groups have more than the limit of {MAX_ALL_BINS} bins in all");
        let cells = self.axes.iter().map(Self::places).fold(1, usize::saturating_mul);
        ensure!(
            cells.saturating_mul(groups.max(1)) as u128 <= MAX_DENSE_CELLS,
            "with their flow, the axes and groups have more than the limit of {MAX_DENSE_CELLS} bins in all"
        );
        Ok(cells * groups)
    }

    /// For each cell of a [`Histogram`]'s group, its number here.
    pub fn histogram_cells(&self) -> Vec<usize> {
        let mut cells = vec![0];
        for bins in self.axes.iter().rev() {
            let mut finer = Vec::with_capacity(cells.len() * Self::places(bins));
            for cell in cells {
                finer.extend((0..bins.count() + 2).map(|place| cell * Self::places(bins) + place));
            }
            cells = finer;
        }
        cells
    }
}

impl Tally {
    /// Its groups are in the order in which they are shown. There is a name for each axis.
    pub fn histogram(&self, grid: &Grid, names: impl IntoIterator<Item = String>) -> Result<Histogram> {
        let axes = names.into_iter().zip(&grid.axes).map(|(name, bins)| Axis::new(name, bins.clone())).collect();
        let mut histogram = Histogram::empty(self.keys.schema().names().map(str::to_owned).collect(), axes);
        let mut ordered: Vec<_> = groups::values(&self.keys).into_iter().zip(0..).collect();
        groups::sort(&mut ordered);
        let counts = self.cells.counts();
        let stride = grid.cell_count(1)?;
        let cells = grid.histogram_cells();
        for (key, group) in ordered {
            let counts = &counts[group * stride..];
            histogram.groups.push(Group {
                key: key.iter().map(category).collect(),
                entries: self.sizes[group] as f64,
                cells: Storage::Dense(cells.iter().map(|&cell| counts[cell]).collect()),
            });
        }
        Ok(histogram)
    }
}
