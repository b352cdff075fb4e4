//! The sums of a histogram while it is filled.

use std::ops::Range;

use cutflow_numeric::{Sums, vectorised};
use serde::{Deserialize, Serialize};

use crate::Count;

/// The contents of numbered bins. They are exact, so they do not depend on how the rows were divided.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cells {
    Rows(Vec<u64>),
    /// The sums of the weights and of their squares.
    Weights(Vec<Sums<2>>),
}

#[inline(always)]
fn add_weights(sums: &mut [Sums<2>], cells: &[u32], weights: &[f64]) {
    for (&cell, &weight) in cells.iter().zip(weights) {
        sums[cell as usize].add([weight, weight * weight]);
    }
}

impl Cells {
    pub fn new(count: usize, is_weighted: bool) -> Self {
        if is_weighted { Self::Weights(vec![Sums::default(); count]) } else { Self::Rows(vec![0; count]) }
    }

    /// Divides some entries among the threads, in at least one batch. Each is large enough to pay for its own cells.
    pub fn batches(entries: usize, cells: usize) -> Vec<Range<usize>> {
        let count = (entries / (8 * cells).max(1 << 17)).clamp(1, rayon::current_num_threads());
        (0..count).map(|batch| entries * batch / count..entries * (batch + 1) / count).collect()
    }

    /// Adds an entry to each of these cells. There must be weights if the cells were made for them.
    pub fn add(&mut self, cells: &[u32], weights: Option<&[f64]>) {
        match self {
            Self::Rows(counts) => {
                let counts = counts.as_mut_slice();
                for &cell in cells {
                    counts[cell as usize] += 1;
                }
            }
            Self::Weights(sums) => vectorised!(_ => add_weights(sums, cells, weights.unwrap_or_default())),
        }
    }

    /// Adds each cell of `other`, which is weighted alike, to the cell that `place` gives for it.
    pub fn merge(&mut self, other: &Self, place: impl Fn(usize) -> usize) {
        match (self, other) {
            (Self::Rows(ours), Self::Rows(theirs)) => {
                for (cell, count) in theirs.iter().enumerate() {
                    ours[place(cell)] += count;
                }
            }
            (Self::Weights(ours), Self::Weights(theirs)) => {
                for (cell, sums) in theirs.iter().enumerate() {
                    ours[place(cell)] += sums;
                }
            }
            _ => unreachable!("the parts of one histogram are weighted alike"),
        }
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.merge(&other, |cell| cell);
        self
    }

    pub fn counts(&self) -> Vec<Count> {
        let rounded = |sums: &Sums<2>| {
            let [sum, squares] = sums.to_sums();
            Count { sum: sum.value(), squares: squares.value() }
        };
        match self {
            Self::Rows(counts) => counts.iter().map(|&rows| Count::of_rows(rows as f64)).collect(),
            Self::Weights(sums) => sums.iter().map(rounded).collect(),
        }
    }
}
