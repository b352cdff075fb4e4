//! Turns each feature into one byte a row, and sends such rows through a tree a vector at a time.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Rng, Simd};

pub const MAX_BINS: usize = 256;
/// Columns of bytes are padded to a multiple of this many rows: four of the widest vectors.
pub const STRIP: usize = 256;
/// The rows of each class that the edges are chosen from, for each bin.
const SAMPLED_PER_BIN: usize = 12;

/// The rising edges between a feature's bins. A value's bin is the number of edges at or below it.
#[derive(Clone, Debug)]
pub struct Edges {
    count: usize,
    /// Padded with infinity.
    edges: Box<[f64; MAX_BINS]>,
}

impl Edges {
    /// There must be fewer than [`MAX_BINS`].
    pub fn new(rising: &[f64]) -> Self {
        let mut edges = Box::new([f64::INFINITY; MAX_BINS]);
        edges[..rising.len()].copy_from_slice(rising);
        Self { count: rising.len(), edges }
    }

    /// At most `bins` bins with like shares of the `sampled` rows. A value that many rows have gets a bin to itself.
    pub fn at_quantiles(values: &[f64], sampled: &[usize], bins: usize) -> Self {
        let mut sorted: Vec<f64> = sampled.iter().map(|&row| values[row]).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let runs: Vec<(f64, usize)> = sorted.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
        let (mut edges, mut filled, mut rest) = (Vec::new(), 0, sorted.len());
        for (index, pair) in runs.windows(2).enumerate() {
            let [(below, count), (above, next)] = [pair[0], pair[1]];
            filled += count;
            let open = bins - edges.len();
            if open > 1 && (runs.len() - index <= open || (2 * filled + next) * open >= 2 * rest) {
                edges.push((0.5 * below + 0.5 * above).max(below.next_up()));
                (rest, filled) = (rest - filled, 0);
            }
        }
        Self::new(&edges)
    }

    pub fn as_slice(&self) -> &[f64] {
        &self.edges[..self.count]
    }

    /// Bisects for several values at once, so that their loads overlap.
    pub fn find(&self, values: &[f64], bins: &mut [u8]) {
        const ABREAST: usize = 8;
        let first_step = ((self.count + 1).next_power_of_two() / 2) as u8;
        for (values, bins) in values.chunks(ABREAST).zip(bins.chunks_mut(ABREAST)) {
            let values = <[f64; ABREAST]>::try_from(values)
                .unwrap_or_else(|_| std::array::from_fn(|lane| values[lane % values.len()]));
            let (mut found, mut step) = ([0usize; ABREAST], usize::from(first_step));
            while step > 0 {
                for lane in 0..ABREAST {
                    let further = self.edges[(found[lane] + step - 1) % MAX_BINS] <= values[lane];
                    found[lane] = std::hint::select_unpredictable(further, found[lane] + step, found[lane]);
                }
                step /= 2;
            }
            bins.iter_mut().zip(found).for_each(|(bin, found)| *bin = found as u8);
        }
    }
}

/// Rows to choose edges from, as many of each class as can be, so that a rare class is finely binned too.
pub fn sample_rows(labels: &[bool], rows: &[u32], bins: usize) -> Vec<usize> {
    let wanted = SAMPLED_PER_BIN * bins;
    let trues = rows.iter().filter(|&&row| labels[row as usize]).count();
    let chances = [rows.len() - trues, trues].map(|rows| wanted as f64 / rows as f64);
    let mut rng = Rng::new(0, 0);
    rows.iter().map(|&row| row as usize).filter(|&row| rng.chance(chances[usize::from(labels[row])])).collect()
}

/// Split `k` of a tree moves the rows of `leaf` whose `feature` lies above `bin` into the leaf `k + 1`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cut {
    pub feature: u16,
    pub leaf: u8,
    pub bin: u8,
}

/// The bins of some rows, a column after another.
pub struct Columns {
    pub padded_rows: usize,
    bins: Vec<u8>,
}

impl Columns {
    /// `fill` writes the bins of one feature.
    pub fn new(features: usize, rows: usize, mut fill: impl FnMut(usize, &mut [u8])) -> Self {
        let padded_rows = rows.next_multiple_of(STRIP);
        let mut bins = vec![0; features * padded_rows];
        bins.chunks_exact_mut(padded_rows).enumerate().for_each(|(feature, bins)| fill(feature, bins));
        Self { padded_rows, bins }
    }

    #[inline(always)]
    pub fn column(&self, feature: usize) -> &[u8] {
        &self.bins[feature * self.padded_rows..][..self.padded_rows]
    }

    /// Finds each row's leaf. Every row meets every cut, which is quicker than walking while a tree is small.
    #[inline(always)]
    pub fn route<S: Simd>(&self, simd: S, cuts: &[Cut], leaves: &mut [u8]) {
        const ABREAST: usize = 4;
        let width = S::u8s::LEN;
        for (strip, leaves) in leaves.chunks_exact_mut(ABREAST * width).enumerate() {
            let mut found = [S::u8s::splat(simd, 0); ABREAST];
            for (split, cut) in cuts.iter().enumerate() {
                let start = usize::from(cut.feature) * self.padded_rows + strip * ABREAST * width;
                let bins = &self.bins[start..start + ABREAST * width];
                for part in 0..ABREAST {
                    let above = S::u8s::from_slice(simd, &bins[part * width..][..width]).simd_gt(cut.bin);
                    let moves = above & found[part].simd_eq(cut.leaf);
                    found[part] = moves.select(S::u8s::splat(simd, split as u8 + 1), found[part]);
                }
            }
            for part in 0..ABREAST {
                found[part].store_slice(&mut leaves[part * width..][..width]);
            }
        }
    }
}

/// Adds to each row's sum the value of its leaf.
#[inline(never)]
pub fn add_values(values: &[f32], leaves: &[u8], sums: &mut [f32]) {
    let mut table = [0.0; MAX_BINS];
    table[..values.len()].copy_from_slice(values);
    sums.iter_mut().zip(leaves).for_each(|(sum, &leaf)| *sum += table[usize::from(leaf)]);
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
            let values: Vec<f64> = (-3..520).map(|half| f64::from(half) / 2.0).collect();
            let mut bins = vec![0; values.len()];
            Edges::new(&edges).find(&values, &mut bins);
            for (value, bin) in values.iter().zip(bins) {
                assert_eq!(usize::from(bin), edges.iter().filter(|&edge| edge <= value).count());
            }
        }
    }
}
