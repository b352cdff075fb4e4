//! The rows of a fit, in blocks.

use std::ops::Range;

use rayon::prelude::*;

use super::shape::{BLOCK, Block};

pub(super) const ONES: Block = [1.0; BLOCK];
/// Blocks that one thread sums.
const BATCH: usize = 256;

/// Positions in -1..1 with their weights. The last block is padded with weights of zero.
pub(super) struct Sample {
    positions: Vec<f64>,
    /// Those of the last blocks. The blocks before have weights of one, which are not stored.
    weights: Vec<f64>,
    pub rows: usize,
    pub total: f64,
}

impl Sample {
    pub fn new(mut positions: Vec<f64>, weights: Option<Vec<f64>>) -> Self {
        let rows = positions.len();
        let total = weights.as_ref().map_or(rows as f64, |weights| weights.iter().sum());
        let mut weights = weights.unwrap_or_else(|| vec![1.0; rows % BLOCK]);
        positions.resize(rows.next_multiple_of(BLOCK), positions.last().copied().unwrap_or_default());
        weights.resize(weights.len().next_multiple_of(BLOCK), 0.0);
        Self { positions, weights, rows, total }
    }

    pub fn weighted(rows: impl Iterator<Item = (f64, f64)>) -> Self {
        let (positions, weights) = rows.unzip();
        Self::new(positions, Some(weights))
    }

    pub fn positions(&self) -> &[Block] {
        self.positions.as_chunks().0
    }

    pub fn blocks(&self, blocks: Range<usize>) -> impl Iterator<Item = (&Block, &Block)> {
        let (positions, weights) = (self.positions(), self.weights.as_chunks().0);
        let unstored = positions.len() - weights.len();
        blocks.map(move |i| (&positions[i], i.checked_sub(unstored).map_or(&ONES, |i| &weights[i])))
    }

    /// A row's position and weight.
    #[inline]
    pub fn row(&self, row: usize) -> (f64, f64) {
        let unstored = self.positions.len() - self.weights.len();
        (self.positions[row], row.checked_sub(unstored).map_or(1.0, |i| self.weights[i]))
    }

    /// Adds up the batches' sums in their order, whichever threads made them.
    pub fn sum(&self, sums: impl Fn(Range<usize>) -> Vec<f64> + Sync) -> Vec<f64> {
        let count = self.positions().len();
        if count <= BATCH {
            return sums(0..count);
        }
        let batch = |number: usize| sums(number * BATCH..count.min((number + 1) * BATCH));
        let batches: Vec<Vec<f64>> = (0..count.div_ceil(BATCH)).into_par_iter().map(batch).collect();
        (0..batches[0].len()).map(|i| batches.iter().map(|batch| batch[i]).sum()).collect()
    }
}
