//! Aligned storage, and the one matrix product that scoring and both passes of training share.
//!
//! Lanes run along the columns of the result and each sum is taken in order, so the width changes no bit.

use bytemuck::{Pod, Zeroable};
use cutflow_numeric::fused;
use cutflow_numeric::simd::prelude::*;

/// Columns are padded to this many values, the widest vector.
pub const LANES: usize = 16;
/// Rows are padded to this many, which the product computes together.
pub const TILE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

/// Values that start on a cache line. Their number is a multiple of [`LANES`].
#[derive(Clone, Debug, PartialEq)]
pub struct Aligned(pub Vec<Lanes>);

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        Self(vec![Lanes::zeroed(); len.div_ceil(LANES)])
    }
}

impl std::ops::Deref for Aligned {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl std::ops::DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..at + S::f32s::LEN])
}

#[inline(always)]
pub fn store<S: Simd>(vector: S::f32s, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..at + S::f32s::LEN]);
}

/// A matrix stored row after row, `stride` values apart.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub values: &'a [f32],
    pub stride: usize,
}

/// Hands `finish` the row, the column and the values of each vector in the first `rows` rows of `left * right`, or of
/// `transpose(left) * right`. The sums run over the first `depth` rows of `right`.
#[inline(always)]
pub fn multiply<S: Simd, const TRANSPOSE: bool>(
    simd: S,
    (left, right): (Matrix, Matrix),
    (rows, depth): (usize, usize),
    mut finish: impl FnMut(usize, usize, S::f32s),
) {
    let width = S::f32s::LEN;
    for row in (0..rows).step_by(TILE) {
        let mut column = 0;
        while column + 2 * width <= right.stride {
            tile::<S, TRANSPOSE, 2>(simd, (left, right), (row, column), depth, &mut finish);
            column += 2 * width;
        }
        if column < right.stride {
            tile::<S, TRANSPOSE, 1>(simd, (left, right), (row, column), depth, &mut finish);
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const TRANSPOSE: bool, const VECTORS: usize>(
    simd: S,
    (left, right): (Matrix, Matrix),
    (row, column): (usize, usize),
    depth: usize,
    finish: &mut impl FnMut(usize, usize, S::f32s),
) {
    let width = S::f32s::LEN;
    let mut left_rows: [&[f32]; TILE] = [&[]; TILE];
    if !TRANSPOSE {
        for i in 0..TILE {
            left_rows[i] = &left.values[(row + i) * left.stride..][..depth];
        }
    }
    let mut sums = [[S::f32s::splat(simd, 0.0); VECTORS]; TILE];
    for k in 0..depth {
        let at = k * right.stride + column;
        let right = &right.values[at..at + VECTORS * width];
        let at = k * left.stride + row;
        let left_column = if TRANSPOSE { &left.values[at..at + TILE] } else { &[] };
        for i in 0..TILE {
            let factor = S::f32s::splat(simd, if TRANSPOSE { left_column[i] } else { left_rows[i][k] });
            for j in 0..VECTORS {
                sums[i][j] = fused(simd, factor, load(simd, right, j * width), sums[i][j]);
            }
        }
    }
    for i in 0..TILE {
        for j in 0..VECTORS {
            finish(row + i, column + j * width, sums[i][j]);
        }
    }
}
