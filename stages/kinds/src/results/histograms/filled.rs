//! What one part of a table adds to a histogram, and the sum of those parts.

use std::borrow::Cow;
use std::ops::Range;

use cutflow_api::histogram::{Cells, Outside};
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
    /// With many groups or bins, a part leaves most cells empty, and its entries are smaller than they. These are the
    /// bytes of each entry's cell and weight.
    Entries {
        #[serde(borrow, with = "serde_bytes")]
        cells: Cow<'a, [u8]>,
        #[serde(borrow, with = "serde_bytes")]
        weights: Option<&'a [u8]>,
    },
}

impl<'a> Filled<'a> {
    pub fn of(entries: &'a Entries, grid: &Grid) -> Result<Self> {
        let count = entries.count();
        let entries_per_cell = if entries.weights().is_some() { ENTRIES_PER_WEIGHTED_CELL } else { 1 };
        if entries_per_cell * grid.cell_count(entries.keys.rows())? <= count {
            let Tally { keys, cells, sizes, outside } = entries.fill(grid)?;
            return Ok(Self { keys, sizes, outside, contents: Contents::Cells(cells) });
        }
        let mut cells = Vec::with_capacity(count * size_of::<u32>());
        let outside =
            entries.locate(grid, 0..count, |found, _| cells.extend_from_slice(bytemuck::cast_slice(found)))?;
        let contents = Contents::Entries { cells: cells.into(), weights: entries.weights().map(bytemuck::cast_slice) };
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
            Contents::Entries { cells, weights } => {
                let is_in_order = shifts.iter().all(|&shift| shift == 0);
                let mut weights = weights.map(|bytes| bytes.chunks(CHUNK * size_of::<f64>()));
                for bytes in cells.chunks(CHUNK * size_of::<u32>()) {
                    let mut cells: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
                    if !is_in_order {
                        for cell in &mut cells {
                            *cell = place(*cell);
                        }
                    }
                    let weights: Option<Vec<f64>> =
                        weights.as_mut().and_then(Iterator::next).map(bytemuck::pod_collect_to_vec);
                    tally.cells.add(&cells, weights.as_deref());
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
