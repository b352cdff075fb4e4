//! The training rows, as batches draw them.

use cutflow_numeric::simd::prelude::*;

use super::batch::Batch;
use super::matrix::{LANES, Lanes, prefetch};

/// A row is its target, its weight and then its features.
pub const FIRST_FEATURE: usize = 2;

/// The rows lie one after another without padding, which would take most of the memory if there are few features.
pub struct Lessons {
    /// With room for a whole vector to be read from the last row.
    values: Vec<f32>,
    features: usize,
}

impl Lessons {
    pub fn zeros(rows: usize, features: usize) -> Self {
        Self { values: vec![0.0; rows * (FIRST_FEATURE + features) + LANES], features }
    }

    pub fn stride(&self) -> usize {
        FIRST_FEATURE + self.features
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    /// A row, and what follows it up to the end of its last vector.
    #[inline(always)]
    fn row(&self, row: u32) -> &[f32] {
        &self.values[row as usize * self.stride()..][..FIRST_FEATURE + self.features.next_multiple_of(LANES)]
    }

    /// In a shuffled order, each row would miss the processor's cache.
    #[inline(always)]
    pub fn ask_for<S: Simd>(&self, simd: S, row: u32) {
        let row = self.row(row);
        for line in row.chunks(LANES) {
            prefetch(simd, &line[0]);
        }
    }

    /// Puts these rows into the batch, each padded with zeros.
    #[inline(always)]
    pub fn draw(&self, rows: &[u32], batch: &mut Batch) {
        let vectors = self.features.div_ceil(LANES);
        let in_last_vector = self.features - (vectors - 1) * LANES;
        let mask: [u32; LANES] = std::array::from_fn(|lane| if lane < in_last_vector { u32::MAX } else { 0 });
        batch.rows = rows.len();
        for (place, (&row, inputs)) in rows.iter().zip(batch.inputs.0.chunks_exact_mut(vectors)).enumerate() {
            let row = self.row(row);
            batch.targets[place] = row[0];
            batch.weights[place] = row[1];
            let (last, whole) = row[FIRST_FEATURE..].as_chunks::<LANES>().0.split_last().expect("a row has features");
            for (input, features) in inputs.iter_mut().zip(whole) {
                *input = Lanes(*features);
            }
            inputs[vectors - 1] = Lanes(std::array::from_fn(|lane| f32::from_bits(last[lane].to_bits() & mask[lane])));
        }
    }
}
