//! Sums of the loss's gradient and Hessian in the bins of each feature, and the best cut that they allow.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::simd::{f32x16, i32x16, i64x8, u32x16};

use crate::bins::MAX_BINS;
use crate::route::Cut;

/// Features are filled this many at a time, so that their sums stay in the nearest cache.
pub const PANEL: usize = 16;
/// Bins are searched this many at a time.
const LANES: usize = 16;
/// A little over the most bins, so that the low bins of all features do not compete for the same cache sets.
const STRIDE: usize = MAX_BINS + 8;

/// A gradient in the high half and a Hessian in the low, as integers, so that one addition sums both exactly.
pub type Packed = i64;

#[inline(always)]
pub fn pack(gradient: i32, hessian: i32) -> Packed {
    i64::from(gradient) << 32 | i64::from(hessian)
}

#[inline(always)]
pub fn unpack(sum: Packed) -> (f32, f32) {
    ((sum >> 32) as i32 as f32, sum as i32 as f32)
}

/// What holds a leaf back, in the units of packed sums.
#[derive(Clone, Copy)]
pub struct Restraint {
    /// Added to a leaf's Hessian.
    pub ridge: f32,
    /// The least Hessian in a leaf.
    pub floor: f32,
}

/// A feature's number of bins, as the methods below take it.
pub fn width(bins: usize) -> usize {
    bins.next_multiple_of(LANES)
}

/// The sums of up to [`PANEL`] features.
#[repr(align(64))]
pub struct Panel([[Packed; STRIDE]; PANEL]);

impl Panel {
    pub fn new() -> Box<Self> {
        Box::new(Self([[0; STRIDE]; PANEL]))
    }

    #[inline(always)]
    fn features(&mut self, widths: &[usize]) -> impl Iterator<Item = &mut [Packed]> {
        self.0.iter_mut().zip(widths).map(|(sums, &width)| &mut sums[..width])
    }

    pub fn clear(&mut self, widths: &[usize]) {
        for sums in self.features(widths) {
            sums.fill(0);
        }
    }

    /// Adds these `rows`, given every row's bins and sums.
    pub fn fill(&mut self, features: usize, rows: &[u16], bins: &[[u8; PANEL]], sums: &[Packed]) {
        fn fill<const FEATURES: usize>(panel: &mut Panel, rows: &[u16], bins: &[[u8; PANEL]], sums: &[Packed]) {
            let bins = &bins[..sums.len()];
            for &row in rows {
                let sum = sums[usize::from(row)];
                let bins = &bins[usize::from(row)];
                for feature in 0..FEATURES {
                    panel.0[feature][usize::from(bins[feature])] += sum;
                }
            }
        }
        macro_rules! unrolled {
            ($($features:literal)*) => { [$(fill::<$features>),*] };
        }
        unrolled!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)[features - 1](self, rows, bins, sums);
    }

    /// Adds the other's sums, or takes them away.
    #[inline(always)]
    pub fn add<S: Simd, const TAKE: bool>(&mut self, simd: S, other: &Self, widths: &[usize]) {
        for (sums, others) in self.features(widths).zip(&other.0) {
            for (sums, others) in sums.chunks_exact_mut(8).zip(others.chunks_exact(8)) {
                let ours = i64x8::from_slice(simd, sums);
                let theirs = i64x8::from_slice(simd, others);
                (if TAKE { ours - theirs } else { ours + theirs }).store_slice(sums);
            }
        }
    }

    /// Makes each bin the sum up to it.
    #[inline(always)]
    pub fn accumulate<S: Simd>(&mut self, simd: S, widths: &[usize]) {
        for sums in self.features(widths) {
            let mut before = S::i64s::splat(simd, 0);
            for sums in sums.chunks_exact_mut(S::i64s::LEN) {
                let mut running = S::i64s::from_slice(simd, sums);
                running += running.shift_elements_right::<1>(0);
                running += running.shift_elements_right::<2>(0);
                running += running.shift_elements_right::<4>(0);
                (running + before).store_slice(sums);
                before += running[S::i64s::LEN - 1];
            }
        }
    }
}

/// The accumulated sums of all features.
pub struct Histogram(pub Vec<Box<Panel>>);

impl Histogram {
    pub fn new(features: usize) -> Self {
        Self((0..features.div_ceil(PANEL)).map(|_| Panel::new()).collect())
    }

    #[inline(always)]
    fn feature(&self, feature: usize, widths: &[usize]) -> &[Packed] {
        &self.0[feature / PANEL].0[feature % PANEL][..widths[feature]]
    }

    #[inline(always)]
    pub fn total(&self, widths: &[usize]) -> Packed {
        self.feature(0, widths)[widths[0] - 1]
    }

    /// The sums of bin 0, where a feature's missing values are.
    #[inline(always)]
    pub fn first_bin(&self, feature: usize) -> Packed {
        self.0[feature / PANEL].0[feature % PANEL][0]
    }

    /// The bin after which a cut on this feature lowers the loss most, and twice that gain. The sums that are `moved`
    /// count above every cut.
    #[inline(always)]
    pub fn best_cut<S: Simd>(
        &self,
        simd: S,
        feature: usize,
        widths: &[usize],
        moved: Packed,
        restraint: Restraint,
    ) -> (f32, u8) {
        const BIN_BITS: u32 = MAX_BINS as u32 - 1;
        let Restraint { ridge, floor } = restraint;
        let total = self.total(widths);
        let (gradient, hessian) = unpack(total);
        let whole = gradient * gradient / (hessian + ridge);
        let [gradient, hessian] = [i32x16::splat(simd, (total >> 32) as i32), i32x16::splat(simd, total as i32)];
        let mut best = u32x16::splat(simd, 0);
        let mut bins = u32x16::from_fn(simd, |lane| lane as u32);
        for sums in self.feature(feature, widths).chunks_exact(LANES) {
            let [front, back] =
                [i64x8::from_slice(simd, &sums[..8]) - moved, i64x8::from_slice(simd, &sums[8..]) - moved];
            let (left, left_gradient) = front.bitcast::<i32x16<S>>().deinterleave(back.bitcast::<i32x16<S>>());
            let [right, right_gradient]: [f32x16<S>; 2] =
                [(hessian - left).to_float(), (gradient - left_gradient).to_float()];
            let [left, left_gradient]: [f32x16<S>; 2] = [left.to_float(), left_gradient.to_float()];
            let allowed = left.simd_ge(floor) & right.simd_ge(floor);
            let left = left + ridge;
            let right = right + ridge;
            let parts =
                (left_gradient * left_gradient * right + right_gradient * right_gradient * left) / (left * right);
            let gain = (allowed & parts.simd_gt(whole)).select(parts - whole, f32x16::splat(simd, 0.0));
            // Positive floats are ordered as their bits are, and the lowest bits can carry the bin.
            best = best.max(gain.bitcast::<u32x16<S>>() & !BIN_BITS | bins);
            bins += LANES as u32;
        }
        let best = best.reduce_max();
        (f32::from_bits(best & !BIN_BITS), best as u8)
    }

    /// Moves a cut to the middle of the empty bins before it. Also gives the Hessians below and above it.
    pub fn centre(&self, cut: Cut, widths: &[usize]) -> (Cut, [f32; 2]) {
        let sums = &self.feature(cut.feature.into(), widths)[..=usize::from(cut.bin)];
        let up_to_cut = sums[usize::from(cut.bin)];
        let tied = sums.iter().rev().take_while(|&&sum| sum == up_to_cut).count();
        let below = if cut.moves_missing { up_to_cut - sums[0] } else { up_to_cut };
        (Cut { bin: cut.bin - (tied / 2) as u8, ..cut }, [unpack(below).1, unpack(self.total(widths) - below).1])
    }
}
