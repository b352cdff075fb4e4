//! Assigns events to the sides of a split by a hash of the seed and their id, so that order plays no part.

use cutflow_numeric::{Rng, mix, vectorised};

/// Each purpose has its own stream: under one seed, a training sample can still be cut into folds.
#[derive(Clone, Copy, Debug)]
pub struct Split(u64);

impl Split {
    pub fn test(seed: u64) -> Self {
        Self(mix(seed, 1))
    }

    pub fn folds(seed: u64) -> Self {
        Self(mix(seed, 2))
    }

    pub fn validation(seed: u64) -> Self {
        Self(mix(seed, 3))
    }

    /// For each event, whether it is in the `fraction` that is held out.
    pub fn holds_out(self, events: &[u64], fraction: f64) -> Vec<bool> {
        let mut is_held_out = vec![false; events.len()];
        vectorised!(_simd => for (is_held_out, &event) in is_held_out.iter_mut().zip(events) {
            *is_held_out = Rng::new(self.0, event).chance(fraction);
        });
        is_held_out
    }

    /// Divides `rows`, given the events of all, into those that are kept and the `fraction` that is held out.
    pub fn divide(self, mut rows: Vec<u32>, events: &[u64], fraction: f64) -> [Vec<u32>; 2] {
        let is_held_out = self.holds_out(events, fraction);
        // Each row is written to both sides, as a branch could not be foreseen.
        let mut held_out = vec![0; rows.len()];
        let mut count = 0;
        for place in 0..rows.len() {
            let row = rows[place];
            rows[place - count] = row;
            held_out[count] = row;
            count += usize::from(is_held_out[row as usize]);
        }
        rows.truncate(rows.len() - count);
        held_out.truncate(count);
        held_out.shrink_to_fit();
        [rows, held_out]
    }

    pub fn fold(self, event: u64, folds: usize) -> usize {
        Rng::new(self.0, event).below(folds)
    }
}
