//! Values in blocks, and the arithmetic on them that the kernels share.

use std::f64::consts::{LN_2, LOG2_E};

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Real, Simd};

/// So many rows are evaluated together. All their derivatives fit in the first-level cache.
pub const BLOCK: usize = 128;
pub type Block = [f64; BLOCK];
const LANES: usize = 16;

pub fn blocks(count: usize) -> Vec<Block> {
    vec![[0.0; BLOCK]; count]
}

/// The block of `values` that begins at `start`, filled up with `padding`.
pub fn padded(values: &[f64], start: usize, padding: f64) -> Block {
    if let Some(block) = values[start..].first_chunk() {
        return *block;
    }
    let mut block = [padding; BLOCK];
    block[..values.len() - start].copy_from_slice(&values[start..]);
    block
}

/// The exponential to 14 digits, in half the time that full precision would take. It is zero where its square would be
/// subnormal, since some processors handle such numbers very slowly.
#[inline(always)]
pub fn exp<S: Simd>(x: Real<S>) -> Real<S> {
    const REACH: [f64; 2] = [-300.0, 709.0];
    /// Adding this rounds a number to an integer, and leaves the bits of two to that power at the low end.
    const SHIFTER: f64 = (3u64 << 51) as f64 + 1023.0;
    const TAYLOR: [f64; 12] = {
        let mut terms = [1.0; 12];
        let mut i = 1;
        while i < terms.len() {
            terms[i] = terms[i - 1] / i as f64;
            i += 1;
        }
        terms
    };
    let shifted = x * LOG2_E + SHIFTER;
    let reduced = (shifted - SHIFTER).mul_add(x.constant(-LN_2), x);
    let power_of_two = Real((shifted.0.bitcast::<S::u64s>() << 52).bitcast());
    let value =
        x.constant(f64::INFINITY).when(x.above(x.constant(REACH[1])), reduced.polynomial(&TAYLOR) * power_of_two);
    x.constant(0.0).when(x.below(x.constant(REACH[0])), value)
}

#[inline(always)]
pub fn ln<S: Simd>(x: Real<S>) -> Real<S> {
    Real(cutflow_numeric::ln(x.0.token(), x.0))
}

/// A sum that runs in the same lanes at every vector width.
#[derive(Clone, Copy, Default)]
pub struct Lanes([f64; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn add_products<S: Simd>(&mut self, simd: S, a: &Block, b: &Block) {
        for lane in (0..LANES).step_by(Real::<S>::LANES) {
            let mut sum = Real::load(simd, &self.0[lane..]);
            for row in 0..BLOCK / LANES {
                let start = row * LANES + lane;
                sum = sum + Real::load(simd, &a[start..]) * Real::load(simd, &b[start..]);
            }
            sum.store(&mut self.0[lane..]);
        }
    }

    pub fn total(&self) -> f64 {
        let quarter = |i: usize| (self.0[i] + self.0[i + 4]) + (self.0[i + 8] + self.0[i + 12]);
        (quarter(0) + quarter(1)) + (quarter(2) + quarter(3))
    }
}

#[inline(always)]
pub fn multiply(values: &mut Block, by: &Block) {
    for i in 0..BLOCK {
        values[i] *= by[i];
    }
}
