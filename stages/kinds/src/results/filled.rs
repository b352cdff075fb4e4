//! What one part of a table adds to a histogram, and the sum of those parts.

use cutflow_stats::histogram::{Bins, Cells, Outside};
use rayon::prelude::*;

use super::entries::{Entries, cell_count};
use super::groups;
use crate::shared::groups::Groups;
use crate::shared::stored;
use cutflow_api::prelude::*;

/// A cell takes about the room of so many entries.
const ENTRIES_PER_CELL: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct Filled<'a> {
    /// A row for each of the part's groups.
    #[serde(with = "stored::frame")]
    keys: Frame,
    #[serde(borrow)]
    contents: Contents<'a>,
    outside: Outside,
}

#[derive(Serialize, Deserialize)]
enum Contents<'a> {
    Cells(Cells),
    /// With many groups or bins, a part leaves most cells empty, and its entries are smaller than they. These are the
    /// bytes of each entry's cell and weight.
    Entries {
        #[serde(borrow, with = "serde_bytes")]
        cells: std::borrow::Cow<'a, [u8]>,
        #[serde(borrow, with = "serde_bytes")]
        weights: Option<&'a [u8]>,
    },
}

/// The histograms of all parts.
pub struct Total {
    pub keys: Frame,
    pub cells: Cells,
    pub outside: Outside,
}

impl<'a> Filled<'a> {
    pub fn of(entries: &'a Entries<'_>, bins: &Bins) -> Result<Self> {
        let keys = entries.keys.clone();
        let count = entries.values.len();
        if ENTRIES_PER_CELL * cell_count(keys.rows(), bins)? <= count {
            let (cells, outside) = entries.fill(bins)?;
            return Ok(Self { keys, contents: Contents::Cells(cells), outside });
        }
        let mut cells = Vec::with_capacity(count * size_of::<u32>());
        let outside =
            entries.locate(bins, 0..count, |found, _| cells.extend_from_slice(bytemuck::cast_slice(found)))?;
        let weights = entries.weights.as_deref().map(bytemuck::cast_slice);
        Ok(Self { keys, contents: Contents::Entries { cells: cells.into(), weights }, outside })
    }

    /// `groups` has the number in `total` of each of the part's groups, which have `stride` cells.
    fn add_to(&self, total: &mut Cells, groups: &[u32], stride: u32) {
        let place =
            |cell: u32| groups.get((cell / stride) as usize).map_or(cell, |group| group * stride + cell % stride);
        match &self.contents {
            Contents::Cells(cells) => total.merge(cells, |cell| place(cell as u32) as usize),
            Contents::Entries { cells, weights } => {
                let cells: Vec<u32> =
                    cells.as_chunks().0.iter().map(|&bytes| place(u32::from_ne_bytes(bytes))).collect();
                let weights: Option<Vec<f64>> = weights.map(bytemuck::pod_collect_to_vec);
                total.add(&cells, weights.as_deref());
            }
        }
    }
}

/// There is at least one part.
pub fn total(parts: &[&Filled<'_>], bins: &Bins, is_weighted: bool) -> Result<Total> {
    let all_keys: Vec<Frame> = parts.iter().map(|part| part.keys.clone()).collect();
    let all_keys = Frame::concat(all_keys[0].schema(), &all_keys)?;
    let groups = Groups::of(&all_keys)?;
    groups::check_count(&groups)?;
    let count = cell_count(groups.count(), bins)?;

    let mut outside = Outside::default();
    let mut numbered = Vec::new();
    let mut numbers = groups.of_row().unwrap_or_default();
    for &part in parts {
        outside += part.outside;
        numbered.push((part, numbers.split_off(..part.keys.rows()).unwrap_or_default()));
    }
    let add_batch = |batch: &[(&Filled<'_>, &[u32])]| {
        let mut cells = Cells::new(count, is_weighted);
        for (part, numbers) in batch {
            part.add_to(&mut cells, numbers, bins.count() as u32 + 1);
        }
        cells
    };
    let batches = Cells::batches(outside.of as usize, count).len();
    let cells = numbered.par_chunks(parts.len().div_ceil(batches)).map(add_batch).reduce_with(Cells::merged);
    Ok(Total { keys: groups.keys(&all_keys), cells: cells.context("there are no counts")?, outside })
}
