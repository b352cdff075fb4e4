//! Assigns events to the sides of a split by a hash of the seed and their id, so that order plays no part.

use cutflow_numeric::{Rng, mix};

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

    /// Whether the event is among the `fraction` of events that are held out.
    pub fn holds_out(self, event: u64, fraction: f64) -> bool {
        Rng::new(self.0, event).chance(fraction)
    }

    pub fn fold(self, event: u64, folds: usize) -> usize {
        Rng::new(self.0, event).below(folds)
    }
}
