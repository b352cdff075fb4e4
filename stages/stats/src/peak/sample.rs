//! The rows of a fit, in blocks.

use std::ops::Range;

use rayon::prelude::*;

use super::shape::{BLOCK, Block};

pub(super) const ONES: Block = [1.0; BLOCK];
/// Blocks that one thread sums.
const BATCH: usize = 256;

/// Positions in -1..1 with their weights. The last block is padded with weights of zero.
#[derive(Default)]
pub(super) struct Sample {
    pub positions: Vec<Block>,
    /// Those of the last blocks. The blocks before have weights of one, which are not stored.
    weights: Vec<Block>,
    pub rows: usize,
    pub total: f64,
}

impl Sample {
    pub fn new(rows: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut sample = Self::default();
        sample.positions.reserve(rows.size_hint().1.unwrap_or(0) / BLOCK + 1);
        let (mut positions, mut weights) = ([0.0; BLOCK], [0.0; BLOCK]);
        for (u, weight) in rows {
            (positions[sample.rows % BLOCK], weights[sample.rows % BLOCK]) = (u, weight);
            sample.rows += 1;
            sample.total += weight;
            if sample.rows.is_multiple_of(BLOCK) {
                sample.push(&positions, &weights);
            }
        }
        if let filled @ 1.. = sample.rows % BLOCK {
            let first = positions[0];
            positions[filled..].fill(first);
            weights[filled..].fill(0.0);
            sample.push(&positions, &weights);
        }
        sample
    }

    fn push(&mut self, positions: &Block, weights: &Block) {
        self.positions.push(*positions);
        if !self.weights.is_empty() || *weights != ONES {
            self.weights.push(*weights);
        }
    }

    pub fn blocks(&self, blocks: Range<usize>) -> impl Iterator<Item = (&Block, &Block)> {
        let unstored = self.positions.len() - self.weights.len();
        blocks.map(move |i| (&self.positions[i], i.checked_sub(unstored).map_or(&ONES, |i| &self.weights[i])))
    }

    pub fn iter(&self) -> impl Iterator<Item = (f64, f64)> {
        let blocks = self.blocks(0..self.positions.len());
        blocks.flat_map(|(u, weights)| u.iter().copied().zip(weights.iter().copied())).take(self.rows)
    }

    /// Adds up the batches' sums in their order, whichever threads made them.
    pub fn sum(&self, sums: impl Fn(Range<usize>) -> Vec<f64> + Sync) -> Vec<f64> {
        let count = self.positions.len();
        if count <= BATCH {
            return sums(0..count);
        }
        let batch = |number: usize| sums(number * BATCH..count.min((number + 1) * BATCH));
        let batches: Vec<Vec<f64>> = (0..count.div_ceil(BATCH)).into_par_iter().map(batch).collect();
        (0..batches[0].len()).map(|i| batches.iter().map(|batch| batch[i]).sum()).collect()
    }
}
