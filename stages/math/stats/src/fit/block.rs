//! Values in blocks, and the arithmetic on them that the kernels share.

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
