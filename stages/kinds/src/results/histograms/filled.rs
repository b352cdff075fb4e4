//! What one part of a table adds to a histogram, and the sum of those parts.

use std::borrow::Cow;
use std::ops::Range;

use cutflow_api::histogram::{Cells, Outside};
use cutflow_numeric::Sums;
use cutflow_table::PART_ROWS;
use rayon::prelude::*;

use super::super::groups;
use super::entries::{Entries, Grid, Tally, add_outside};
use crate::shared::groups::{ABSENT, Groups};
use crate::shared::stored;
use cutflow_api::prelude::*;

/// A cell with weights takes about the room and the time of so many entries.
const ENTRIES_PER_WEIGHTED_CELL: usize = 6;
/// So many of a part's entries are added at a time, which keeps them in the processor's fastest cache.
const CHUNK: usize = 1 << 11;

#[derive(Serialize, Deserialize)]
pub struct Filled<'a> {
    /// A row for each of the part's groups.
    #[serde(with = "stored::frame")]
    keys: Frame,
    sizes: Vec<u64>,
    outside: Vec<Outside>,
    #[serde(borrow)]
    contents: Contents<'a>,
}

#[derive(Serialize, Deserialize)]
enum Contents<'a> {
    Cells(Cells),
    /// The cells with weights that are not empty, each after its distance from the one before.
    Filled(Vec<(u32, Sums<2>)>),
    /// With many groups or bins, a part leaves most cells empty, and its entries are smaller than they. These are the
    /// bytes of each entry's cell and weight.
    Entries {
        #[serde(borrow, with = "serde_bytes")]
        cells: Cow<'a, [u8]>,
        #[serde(borrow, with = "serde_bytes")]
        weights: Option<&'a [u8]>,
        /// Whether the weights are f32, and not f64.
        is_single: bool,
    },
}

impl Contents<'_> {
    fn of(cells: Cells) -> Self {
        let Cells::Weights(all) = cells else { return Self::Cells(cells) };
        let mut filled = Vec::with_capacity(all.len());
        let mut previous = 0;
        for (cell, sums) in (0..).zip(all) {
            if sums.to_sums().iter().any(|sum| sum.value() != 0.0) {
                filled.push((cell - previous, sums));
                previous = cell;
            }
        }
        Self::Filled(filled)
    }
}

/// Puts the weights of some entries in `buffer`.
fn read_weights(bytes: &[u8], is_single: bool, entries: Range<usize>, buffer: &mut Vec<f64>) {
    buffer.clear();
    if is_single {
        buffer.extend(bytes.as_chunks().0[entries].iter().map(|&bytes| f64::from(f32::from_ne_bytes(bytes))));
    } else {
        buffer.extend(bytes.as_chunks().0[entries].iter().map(|&bytes| f64::from_ne_bytes(bytes)));
    }
}

impl<'a> Filled<'a> {
    pub fn of(entries: &'a Entries, grid: &Grid) -> Result<Self> {
        let count = entries.count();
        let entries_per_cell = if entries.weights.is_some() { ENTRIES_PER_WEIGHTED_CELL } else { 1 };
        if entries_per_cell * grid.cell_count(entries.keys.rows())? <= count {
            let Tally { keys, cells, sizes, outside } = entries.fill(grid)?;
            return Ok(Self { keys, sizes, outside, contents: Contents::of(cells) });
        }
        let mut cells = Vec::with_capacity(count * size_of::<u32>());
        let outside =
            entries.locate(grid, 0..count, |found, _| cells.extend_from_slice(bytemuck::cast_slice(found)))?;
        let weights = entries.weights.as_ref();
        let singles = weights.and_then(Column::values::<f32>).map(bytemuck::cast_slice);
        let doubles = weights.and_then(Column::values::<f64>).map(bytemuck::cast_slice);
        let contents =
            Contents::Entries { cells: cells.into(), weights: singles.or(doubles), is_single: singles.is_some() };
        Ok(Self { keys: entries.keys.clone(), sizes: entries.sizes(), outside, contents })
    }
}

/// The sum of some parts. Its groups are numbered as they first appear.
struct Total<'a> {
    grid: &'a Grid,
    tally: Tally,
    groups: Groups,
}

impl<'a> Total<'a> {
    fn new(grid: &'a Grid, keys: Frame, is_weighted: bool) -> Result<Self> {
        let cells = Cells::new(grid.cell_count(keys.rows())?, is_weighted);
        let outside = vec![Outside::default(); grid.axes.len()];
        Ok(Self {
            grid,
            groups: Groups::of(&keys)?,
            tally: Tally { sizes: vec![0; keys.rows()], keys, cells, outside },
        })
    }

    /// The number here of each of a part's groups. Those that are new get their cells.
    fn numbers(&mut self, keys: &Frame) -> Result<Vec<u32>> {
        let numbers = self.groups.find(keys)?;
        let new: Vec<u32> = (0..).zip(&numbers).filter(|(_, number)| **number == ABSENT).map(|(row, _)| row).collect();
        if new.is_empty() {
            return Ok(numbers);
        }
        let tally = &mut self.tally;
        tally.keys = Frame::concat(keys.schema(), &[tally.keys.clone(), keys.take(&new)])?;
        self.groups = Groups::of(&tally.keys)?;
        groups::check_count(&self.groups)?;
        tally.sizes.resize(tally.keys.rows(), 0);
        let count = self.grid.cell_count(tally.keys.rows())?;
        match &mut tally.cells {
            Cells::Rows(rows) => rows.resize(count, 0),
            Cells::Weights(sums) => sums.resize_with(count, Default::default),
        }
        self.groups.find(keys)
    }

    fn add(&mut self, part: &Filled<'_>) -> Result<()> {
        let numbers = self.numbers(&part.keys)?;
        let tally = &mut self.tally;
        add_outside(&mut tally.outside, &part.outside);
        for (&number, size) in numbers.iter().zip(&part.sizes) {
            tally.sizes[number as usize] += size;
        }
        let stride = self.grid.cell_count(1)? as u32;
        let shifts =
            Vec::from_iter((0..).zip(&numbers).map(|(own, number)| number.wrapping_sub(own).wrapping_mul(stride)));
        // An integer division for each entry would take as long as adding it.
        let per_cell = 1.0 / f64::from(stride);
        let place = |cell: u32| cell.wrapping_add(shifts[((f64::from(cell) + 0.5) * per_cell) as u32 as usize]);
        match &part.contents {
            Contents::Cells(cells) => tally.cells.merge(cells, |cell| place(cell as u32) as usize),
            Contents::Filled(filled) => {
                let Cells::Weights(totals) = &mut tally.cells else { bail!("only one part has weights") };
                let mut cell = 0;
                for (distance, sums) in filled {
                    cell += distance;
                    totals[place(cell) as usize] += sums;
                }
            }
            Contents::Entries { cells, weights, is_single } => {
                let is_in_order = shifts.iter().all(|&shift| shift == 0);
                let mut placed = Vec::with_capacity(CHUNK);
                let mut buffer = Vec::with_capacity(CHUNK);
                for (start, chunk) in (0..).step_by(CHUNK).zip(cells.as_chunks().0.chunks(CHUNK)) {
                    let own = chunk.iter().map(|&bytes| u32::from_ne_bytes(bytes));
                    placed.clear();
                    if is_in_order {
                        placed.extend(own)
                    } else {
                        placed.extend(own.map(place))
                    }
                    if let Some(bytes) = weights {
                        read_weights(bytes, *is_single, start..start + chunk.len(), &mut buffer);
                    }
                    tally.cells.add(&placed, Some(&buffer));
                }
            }
        }
        Ok(())
    }
}

/// Adds up the parts, of which there is at least one. Each thread holds one of them at a time.
///
/// `decode` finds a part in the bytes of a task's partial result.
pub fn total(
    partials: &Partials<'_>,
    decode: impl for<'a> Fn(&'a [u8]) -> Result<Filled<'a>> + Sync,
    first: &Filled<'_>,
    grid: &Grid,
    is_weighted: bool,
) -> Result<Tally> {
    let add_batch = |parts: Range<usize>| {
        let mut total = Total::new(grid, first.keys.clone(), is_weighted)?;
        for position in parts {
            match position {
                0 => total.add(first)?,
                _ => total.add(&decode(&partials.bytes(position)?)?)?,
            }
        }
        anyhow::Ok(total)
    };
    let parts = partials.count();
    let count = Cells::batches(parts * PART_ROWS, grid.cell_count(first.keys.rows())?).len();
    let batches = (0..count).into_par_iter().map(|batch| add_batch(parts * batch / count..parts * (batch + 1) / count));
    let total = batches.try_reduce_with(|mut total, later| {
        let Tally { keys, cells, sizes, outside } = later.tally;
        total.add(&Filled { keys, sizes, outside, contents: Contents::Cells(cells) })?;
        Ok(total)
    });
    Ok(total.context("there are no counts")??.tally)
}
