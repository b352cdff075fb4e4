//! Turns each feature into one byte a row.

use std::array::from_fn;

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::simd::{f64x4, f64x8};
use cutflow_numeric::{Rng, vectorised};

pub const MAX_BINS: usize = 256;
/// The rows of each class that the edges are chosen from, for each bin.
const SAMPLED_PER_BIN: usize = 12;
/// The first edge of a feature with missing values. Every number reaches it, so they have bin 0 to themselves.
const ABOVE_MISSING: f64 = -1e300;

/// The rising edges between a feature's bins. A value's bin is the number of edges at or below it.
#[derive(Clone, Debug)]
pub struct Edges {
    count: usize,
    levels: Box<Levels>,
}

/// Every 32nd edge, the 4th edges between those, and all edges. NaN fills them up, since no value reaches it.
#[derive(Clone, Debug)]
#[repr(align(64))]
struct Levels {
    coarse: [f64; 8],
    middle: [[f64; 8]; 8],
    fine: [[f64; 4]; 64],
}

impl Edges {
    /// There must be fewer than [`MAX_BINS`].
    pub fn new(rising: &[f64]) -> Self {
        let edge = |place: usize| rising.get(place).copied().unwrap_or(f64::NAN);
        let levels = Levels {
            coarse: from_fn(|i| edge(32 * i + 31)),
            middle: from_fn(|i| from_fn(|j| edge(32 * i + 4 * j + 3))),
            fine: from_fn(|i| from_fn(|j| edge(4 * i + j))),
        };
        Self { count: rising.len(), levels: Box::new(levels) }
    }

    /// At most `bins` bins with like shares of the `sampled` rows. A value that many rows have gets a bin to itself,
    /// and so do missing values.
    pub fn at_quantiles(values: &[f64], sampled: &[usize], bins: usize) -> Self {
        let mut sorted: Vec<f64> = sampled.iter().map(|&row| values[row]).filter(|value| !value.is_nan()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let runs: Vec<(f64, usize)> = sorted.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
        let mut edges = Vec::new();
        let mut filled = 0;
        let mut rest = sorted.len();
        if values.iter().filter(|value| value.is_nan()).count() > 0 {
            edges.push(ABOVE_MISSING);
        }
        for (index, pair) in runs.windows(2).enumerate() {
            let [(below, count), (above, next)] = [pair[0], pair[1]];
            filled += count;
            let open = bins - edges.len();
            if open > 1 && (runs.len() - index <= open || (2 * filled + next) * open >= 2 * rest) {
                edges.push((0.5 * below + 0.5 * above).max(below.next_up()));
                rest -= filled;
                filled = 0;
            }
        }
        Self::new(&edges)
    }

    pub fn as_slice(&self) -> &[f64] {
        &self.levels.fine.as_flattened()[..self.count]
    }

    /// Whether bin 0 holds the missing values and nothing else.
    pub(crate) fn has_missing(&self) -> bool {
        self.as_slice().first() == Some(&ABOVE_MISSING)
    }

    /// NaN is in bin 0. Each level has a loop of its own, so that no value waits for its last comparison.
    pub fn find(&self, values: &[f64], bins: &mut [u8]) {
        const CACHED_ROWS: usize = 256;
        let Levels { coarse, middle, fine } = &*self.levels;
        vectorised!(simd => for (values, bins) in values.chunks(CACHED_ROWS).zip(bins.chunks_mut(CACHED_ROWS)) {
            for (bin, &value) in bins.iter_mut().zip(values) {
                *bin = count(f64x8::load_array_ref(simd, coarse).simd_le(value));
            }
            for (bin, &value) in bins.iter_mut().zip(values) {
                *bin = 8 * *bin + count(f64x8::load_array_ref(simd, &middle[usize::from(*bin % 8)]).simd_le(value));
            }
            for (bin, &value) in bins.iter_mut().zip(values) {
                *bin = 4 * *bin + count(f64x4::load_array_ref(simd, &fine[usize::from(*bin % 64)]).simd_le(value));
            }
        });
    }
}

#[inline(always)]
fn count<S: Simd>(lanes: impl SimdMask<S>) -> u8 {
    lanes.to_bitmask().count_ones() as u8
}

/// Rows to choose edges from, as many of each class as can be, so that a rare class is finely binned too.
pub fn sample_rows(labels: &[u8], classes: usize, rows: &[u32], bins: usize) -> Vec<usize> {
    let wanted = (2 * SAMPLED_PER_BIN * bins) as f64 / classes as f64;
    let mut counts = vec![0usize; classes];
    for &row in rows {
        counts[usize::from(labels[row as usize])] += 1;
    }
    let chances: Vec<f64> = counts.iter().map(|&count| wanted / count as f64).collect();
    let mut rng = Rng::new(0, 0);
    rows.iter().map(|&row| row as usize).filter(|&row| rng.chance(chances[usize::from(labels[row])])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pile_of_equal_values_takes_one_bin_and_leaves_the_others_to_the_rest() {
        let values: Vec<f64> = (0..1000).map(|row| f64::from(row.max(899) - 899)).collect();
        let edges = Edges::at_quantiles(&values, &(0..1000).collect::<Vec<_>>(), 11);
        assert_eq!(edges.as_slice(), [0.5, 10.5, 20.5, 30.5, 40.5, 50.5, 60.5, 70.5, 80.5, 90.5]);
    }

    #[test]
    fn a_bin_counts_the_edges_at_or_below_its_value() {
        for count in [0, 1, 2, 7, 8, 255] {
            let edges: Vec<f64> = (0..count).map(f64::from).collect();
            let values: Vec<f64> =
                (-3..520).map(|half| f64::from(half) / 2.0).chain([f64::NAN, f64::INFINITY]).collect();
            let mut bins = vec![0; values.len()];
            Edges::new(&edges).find(&values, &mut bins);
            for (value, bin) in values.iter().zip(bins) {
                assert_eq!(usize::from(bin), edges.iter().filter(|&edge| edge <= value).count());
            }
        }
    }
}
