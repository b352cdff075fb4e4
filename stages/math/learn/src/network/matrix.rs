//! Aligned storage, and the one matrix product that scoring and both passes of training share.
//!
//! Lanes run along the columns of the result and each sum is taken in order, so the width changes no bit.

use bytemuck::{Pod, Zeroable};
use cutflow_numeric::fused;
use cutflow_numeric::simd::prelude::*;

/// Columns are padded to this many values, the widest vector.
pub const LANES: usize = 16;
/// Rows are padded to this many, the fewest that the product computes together.
pub const TILE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

/// Values that start on a cache line. Their number is a multiple of [`LANES`].
#[derive(Clone, Debug, PartialEq)]
pub struct Aligned(pub Vec<Lanes>);

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        Self(bytemuck::zeroed_vec(len.div_ceil(LANES)))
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

/// Writes to `result` the first `rows` rows of `left * right`, or of `transpose(left) * right`. The sums run over the
/// first `depth` rows of `right`, and with `RESUME` go on from what `result` holds. `finish` is given the row, the column
/// and the values of each vector, and says what to write.
#[inline(always)]
pub fn multiply<S: Simd, const TRANSPOSE: bool, const RESUME: bool>(
    simd: S,
    factors: (Matrix, Matrix),
    (rows, depth): (usize, usize),
    result: &mut [f32],
    finish: impl Fn(usize, usize, S::f32s) -> S::f32s,
) {
    let width = S::f32s::LEN;
    let columns = factors.1.stride;
    let mut row = 0;
    let pairs = columns - columns % (2 * width);
    // The widest vectors come with registers enough for two tiles, and one would leave the processor waiting.
    while width == LANES && pairs == columns && row + TILE < rows {
        for column in (0..pairs).step_by(2 * width) {
            tile::<S, TRANSPOSE, RESUME, { 2 * TILE }, 2>(simd, factors, (row, column), depth, result, &finish);
        }
        row += 2 * TILE;
    }
    for row in (row..rows).step_by(TILE) {
        for column in (0..pairs).step_by(2 * width) {
            tile::<S, TRANSPOSE, RESUME, TILE, 2>(simd, factors, (row, column), depth, result, &finish);
        }
        if pairs < columns {
            tile::<S, TRANSPOSE, RESUME, TILE, 1>(simd, factors, (row, pairs), depth, result, &finish);
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const TRANSPOSE: bool, const RESUME: bool, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    (left, right): (Matrix, Matrix),
    (row, column): (usize, usize),
    depth: usize,
    result: &mut [f32],
    finish: &impl Fn(usize, usize, S::f32s) -> S::f32s,
) {
    let width = S::f32s::LEN;
    let stride = right.stride;
    let mut left_rows: [&[f32]; ROWS] = [&[]; ROWS];
    let mut sums = [[S::f32s::splat(simd, 0.0); VECTORS]; ROWS];
    for i in 0..ROWS {
        if !TRANSPOSE {
            left_rows[i] = &left.values[(row + i) * left.stride..][..depth];
        }
        if RESUME {
            for j in 0..VECTORS {
                sums[i][j] = load(simd, result, (row + i) * stride + column + j * width);
            }
        }
    }
    let mut lefts = left.values;
    let mut rights = right.values;
    for k in 0..depth {
        let (right_row, left_column);
        (right_row, rights) = rights.split_at(stride);
        (left_column, lefts) = lefts.split_at(if TRANSPOSE { left.stride } else { 0 });
        let right_row = &right_row[column..][..VECTORS * width];
        let left_column = if TRANSPOSE { &left_column[row..][..ROWS] } else { &[] };
        for i in 0..ROWS {
            let factor = S::f32s::splat(simd, if TRANSPOSE { left_column[i] } else { left_rows[i][k] });
            for j in 0..VECTORS {
                sums[i][j] = fused(simd, factor, load(simd, right_row, j * width), sums[i][j]);
            }
        }
    }
    for i in 0..ROWS {
        let result = &mut result[(row + i) * stride + column..][..VECTORS * width];
        for j in 0..VECTORS {
            store::<S>(finish(row + i, column + j * width, sums[i][j]), result, j * width);
        }
    }
}

/// Asks for a cache line without waiting for it. Only x86 has a safe way to.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch<S: Simd, T>(simd: S, place: &T) {
    #[cfg(target_arch = "x86_64")]
    if let Some(token) = simd.level().as_avx2() {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        cutflow_numeric::simd::kernel!(
            #[inline(always)]
            fn ask(_token: Avx2, place: *const i8) {
                _mm_prefetch::<_MM_HINT_T1>(place);
            }
        );
        ask(token, std::ptr::from_ref(place).cast());
    }
}
