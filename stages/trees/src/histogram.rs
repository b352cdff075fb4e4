//! Sums of the loss's slope and curvature in the bins of each feature, and the best cut that they allow.

use crate::bins::MAX_BINS;

/// A row's bins are stored in groups of this many features.
pub const GROUP: usize = 4;
/// Bins are searched this many at a time.
const LANES: usize = 16;
/// A little over the most bins, so that the low bins of all features do not compete for the same cache sets.
const STRIDE: usize = MAX_BINS + 8;

/// A slope in the high half and a curvature in the low, as whole numbers, so that one addition sums both exactly.
pub type Packed = i64;

#[inline(always)]
pub fn pack(slope: i32, curvature: i32) -> Packed {
    i64::from(slope) << 32 | i64::from(curvature)
}

#[inline(always)]
pub fn unpack(sum: Packed) -> (f32, f32) {
    ((sum >> 32) as i32 as f32, sum as i32 as f32)
}

/// In the units of packed sums.
#[derive(Clone, Copy)]
pub struct Restraint {
    /// Added to a leaf's curvature.
    pub ridge: f32,
    /// The least curvature in a leaf.
    pub floor: f32,
}

pub struct Histogram(Vec<[[Packed; STRIDE]; GROUP]>);

/// Every method takes the `widths` of the features: their numbers of bins, from [`width`].
pub fn width(bins: usize) -> usize {
    bins.next_multiple_of(LANES)
}

impl Histogram {
    pub fn new(features: usize) -> Self {
        Self(vec![[[0; STRIDE]; GROUP]; features.div_ceil(GROUP)])
    }

    #[inline(always)]
    fn feature(&self, feature: usize, widths: &[usize]) -> &[Packed] {
        &self.0.as_flattened()[feature][..widths[feature]]
    }

    #[inline(always)]
    fn features_mut(&mut self, widths: &[usize]) -> impl Iterator<Item = &mut [Packed]> {
        self.0.as_flattened_mut().iter_mut().zip(widths).map(|(sums, &width)| &mut sums[..width])
    }

    #[inline(always)]
    pub fn clear(&mut self, widths: &[usize]) {
        self.features_mut(widths).for_each(|sums| sums.fill(0));
        self.0.as_flattened_mut()[widths.len()..].iter_mut().for_each(|padding| padding[0] = 0);
    }

    /// Adds these `rows`, given every row's bins and sums.
    pub fn fill(&mut self, rows: &[u16], bins: &[[u8; GROUP]], sums: &[Packed]) {
        /// Two groups of histograms stay in the nearest cache.
        #[inline(always)]
        fn pass<const N: usize>(
            groups: &mut [[[Packed; STRIDE]; GROUP]; N],
            (rows, bins, sums): (&[u16], &[[u8; GROUP]], &[Packed]),
            stride: usize,
        ) {
            for &row in rows {
                let (sum, bins) = (sums[usize::from(row)], &bins[usize::from(row) * stride..][..N]);
                for group in 0..N {
                    for feature in 0..GROUP {
                        groups[group][feature][usize::from(bins[group][feature])] += sum;
                    }
                }
            }
        }
        let stride = self.0.len();
        for (index, groups) in self.0.chunks_mut(4).enumerate() {
            let source = (rows, &bins[4 * index..], sums);
            if let Some(groups) = groups.first_chunk_mut::<4>() {
                pass(groups, source, stride);
            } else if let Some(groups) = groups.first_chunk_mut::<3>() {
                pass(groups, source, stride);
            } else if let Some(groups) = groups.first_chunk_mut::<2>() {
                pass(groups, source, stride);
            } else if let Some(groups) = groups.first_chunk_mut::<1>() {
                pass(groups, source, stride);
            }
        }
    }

    /// Adds `sign` times the other.
    #[inline(always)]
    pub fn add<const SIGN: i64>(&mut self, other: &Self, widths: &[usize]) {
        for (feature, sums) in self.features_mut(widths).enumerate() {
            sums.iter_mut().zip(other.feature(feature, widths)).for_each(|(sum, other)| *sum += SIGN * other);
        }
    }

    /// Makes each bin the sum up to it, as the methods below need.
    #[inline(always)]
    pub fn accumulate(&mut self, widths: &[usize]) {
        for sums in self.features_mut(widths) {
            let mut total = 0;
            for sum in sums.as_chunks_mut::<LANES>().0.iter_mut().flatten() {
                total += *sum;
                *sum = total;
            }
        }
    }

    #[inline(always)]
    pub fn total(&self, widths: &[usize]) -> Packed {
        self.feature(0, widths)[widths[0] - 1]
    }

    /// The bin after which a cut on this feature lowers the loss most, and twice that gain.
    #[inline(always)]
    pub fn best_cut(&self, feature: usize, widths: &[usize], Restraint { ridge, floor }: Restraint) -> (f32, u8) {
        const BIN_BITS: u32 = MAX_BINS as u32 - 1;
        let (sums, total) = (self.feature(feature, widths), self.total(widths));
        let (slope, curvature) = unpack(total);
        let whole = slope * slope / (curvature + ridge);
        // Positive floats are ordered as their bits are, and the lowest bits can carry the bin.
        let mut best = [0u32; LANES];
        for (chunk, sums) in sums.as_chunks::<LANES>().0.iter().enumerate() {
            for lane in 0..LANES {
                let (left_slope, left) = unpack(sums[lane]);
                let (right_slope, right) = unpack(total - sums[lane]);
                let allowed = (left >= floor) & (right >= floor);
                let (left, right) = (left + ridge, right + ridge);
                let parts = (left_slope * left_slope * right + right_slope * right_slope * left) / (left * right);
                let gain = if allowed & (parts > whole) { parts - whole } else { 0.0 };
                best[lane] = best[lane].max(gain.to_bits() & !BIN_BITS | (chunk * LANES + lane) as u32);
            }
        }
        let best = best.into_iter().fold(0, u32::max);
        (f32::from_bits(best & !BIN_BITS), best as u8)
    }

    /// Moves a cut to the middle of the empty bins before it. Also says whether the rows above it are the fewer.
    pub fn centre(&self, feature: usize, widths: &[usize], bin: u8) -> (u8, bool) {
        let sums = &self.feature(feature, widths)[..=usize::from(bin)];
        let below = sums[usize::from(bin)];
        let tied = sums.iter().rev().take_while(|&&sum| sum == below).count();
        (bin - (tied / 2) as u8, unpack(self.total(widths) - below).1 < unpack(below).1)
    }
}
