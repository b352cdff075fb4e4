//! Values in blocks, and the arithmetic on them that the kernels share.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Real, Simd};

/// So many rows are evaluated together. All their derivatives fit in the first-level cache.
pub const BLOCK: usize = 128;
pub type Block = [f64; BLOCK];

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

/// It is zero where its square would be a subnormal number, which some processors handle very slowly.
#[inline(always)]
pub fn exp<S: Simd>(x: Real<S>) -> Real<S> {
    const FLOOR: f64 = -300.0;
    let is_tiny = x.below(x.constant(FLOOR));
    let usable = x.constant(0.0).when(is_tiny, x);
    x.constant(0.0).when(is_tiny, Real(cutflow_numeric::exp(x.0.token(), usable.0)))
}

#[inline(always)]
pub fn ln<S: Simd>(x: Real<S>) -> Real<S> {
    Real(cutflow_numeric::ln(x.0.token(), x.0))
}

/// A sum that runs in the same lanes at every vector width.
#[derive(Clone, Copy, Default)]
pub struct Lanes([f64; 16]);

impl Lanes {
    #[inline(always)]
    pub fn add_products(&mut self, a: &Block, b: &Block) {
        let mut sums = self.0;
        for start in (0..BLOCK).step_by(sums.len()) {
            for lane in 0..sums.len() {
                sums[lane] += a[start + lane] * b[start + lane];
            }
        }
        self.0 = sums;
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
