//! Sends rows of bytes through a tree, a vector at a time.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::simd::{f32x16, u8x64, u16x32};

use crate::MAX_LEAVES;

/// Columns of bytes are padded to a multiple of this many rows: four of the widest vectors.
pub const STRIP: usize = 256;

/// Split `k` of a tree moves the rows of `leaf` whose `feature` lies above `bin` into the leaf `k + 1`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cut {
    pub feature: u16,
    pub leaf: u8,
    pub bin: u8,
    /// Whether the rows of bin 0, which are the missing values, move too.
    pub moves_missing: bool,
}

impl Cut {
    /// What is taken from both bins before they are compared. Bin 0 then wraps round to the highest.
    #[inline(always)]
    fn shift(self) -> u8 {
        u8::from(self.moves_missing)
    }

    #[inline(always)]
    pub fn moves(self, bin: u8) -> bool {
        bin.wrapping_sub(self.shift()) > self.bin - self.shift()
    }
}

/// The bins of some rows, a column after another.
#[derive(Clone)]
pub struct BinnedColumns {
    pub padded_rows: usize,
    bins: Vec<u8>,
}

impl BinnedColumns {
    /// `fill` writes the bins of one feature.
    pub fn new(features: usize, rows: usize, mut fill: impl FnMut(usize, &mut [u8])) -> Self {
        let padded_rows = rows.max(1).next_multiple_of(STRIP);
        let mut bins = vec![0; features * padded_rows];
        for (feature, bins) in bins.chunks_exact_mut(padded_rows).enumerate() {
            fill(feature, bins);
        }
        Self { padded_rows, bins }
    }

    pub fn column_mut(&mut self, feature: usize) -> &mut [u8] {
        &mut self.bins[feature * self.padded_rows..][..self.padded_rows]
    }

    #[inline(always)]
    pub fn column(&self, feature: usize) -> &[u8] {
        &self.bins[feature * self.padded_rows..][..self.padded_rows]
    }

    /// Finds each row's leaf. Every row meets every cut, which is quicker than walking while a tree is small.
    #[inline(always)]
    pub fn route<S: Simd>(&self, simd: S, cuts: &[Cut], leaves: &mut [u8]) {
        leaves.fill(0);
        for (split, cut) in cuts.iter().enumerate() {
            let bins = self.column(cut.feature.into());
            let moved = S::u8s::splat(simd, split as u8 + 1);
            let leaf = S::u8s::splat(simd, cut.leaf);
            let bin = S::u8s::splat(simd, cut.bin - cut.shift());
            let shift = S::u8s::splat(simd, cut.shift());
            for (leaves, bins) in leaves.as_chunks_mut::<STRIP>().0.iter_mut().zip(bins.as_chunks::<STRIP>().0) {
                for (leaves, bins) in leaves.chunks_exact_mut(S::u8s::LEN).zip(bins.chunks_exact(S::u8s::LEN)) {
                    let found = S::u8s::from_slice(simd, leaves);
                    let moves = found.simd_eq(leaf) & (S::u8s::from_slice(simd, bins) - shift).simd_gt(bin);
                    moves.select(moved, found).store_slice(leaves);
                }
            }
        }
    }
}

/// What each leaf of a tree adds to a row's sum.
pub struct LeafValues {
    all: Vec<f32>,
    /// Each of the four bytes of the first values, so that a shuffle looks them up for a whole vector of rows.
    planes: [[u8; Self::SHUFFLED]; 4],
}

impl LeafValues {
    const SHUFFLED: usize = 64;

    pub fn new(values: &[f32]) -> Self {
        let mut planes = [[0; Self::SHUFFLED]; 4];
        for (leaf, value) in values.iter().take(Self::SHUFFLED).enumerate() {
            for (plane, byte) in planes.iter_mut().zip(value.to_ne_bytes()) {
                plane[leaf] = byte;
            }
        }
        Self { all: values.to_vec(), planes }
    }

    /// Adds to each row's sum the value of its leaf. Both are padded as columns are.
    #[inline(always)]
    pub fn add<S: Simd>(&self, simd: S, leaves: &[u8], sums: &mut [f32]) {
        if self.all.len() > Self::SHUFFLED || simd.level().is_fallback() {
            return self.add_singly(leaves, sums);
        }
        let plane = |byte: usize| u8x64::load_array_ref(simd, &self.planes[byte]);
        let [a, b, c, d] = [plane(0), plane(1), plane(2), plane(3)];
        for (leaves, sums) in leaves.chunks_exact(Self::SHUFFLED).zip(sums.chunks_exact_mut(Self::SHUFFLED)) {
            let leaves = u8x64::from_slice(simd, leaves);
            let low = a.swizzle_dyn(leaves).interleave(b.swizzle_dyn(leaves));
            let high = c.swizzle_dyn(leaves).interleave(d.swizzle_dyn(leaves));
            let front = low.0.bitcast::<u16x32<S>>().interleave(high.0.bitcast::<u16x32<S>>());
            let back = low.1.bitcast::<u16x32<S>>().interleave(high.1.bitcast::<u16x32<S>>());
            for (values, sums) in [front.0, front.1, back.0, back.1].into_iter().zip(sums.chunks_exact_mut(16)) {
                (f32x16::from_slice(simd, sums) + values.bitcast::<f32x16<S>>()).store_slice(sums);
            }
        }
    }

    /// Out of line, so that the compiler makes no gathers of it, which are slower.
    #[inline(never)]
    fn add_singly(&self, leaves: &[u8], sums: &mut [f32]) {
        let mut table = [0.0; MAX_LEAVES];
        table[..self.all.len()].copy_from_slice(&self.all);
        for (sum, &leaf) in sums.iter_mut().zip(leaves) {
            *sum += table[usize::from(leaf)];
        }
    }
}
