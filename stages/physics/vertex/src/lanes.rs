//! The ways between lanes and memory: records for tracks, which are read in any order, and columns for pairs.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::simd::{mask32x8, u32x8};
use cutflow_numeric::{MOST_LANES, Mask, Real};

/// The numbers in a record.
pub const FIELDS: usize = MOST_LANES;

/// Numbers that belong together, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Record(pub [f64; FIELDS]);

/// A row number for each lane.
pub type Rows = [u32; MOST_LANES];

/// Row numbers, followed by copies of the last so that every lane has one.
#[derive(Default)]
pub struct List {
    padded: Vec<u32>,
    len: usize,
}

impl List {
    pub fn refill(&mut self, fill: impl FnOnce(&mut Vec<u32>)) {
        self.padded.truncate(self.len);
        fill(&mut self.padded);
        self.len = self.padded.len();
        self.padded.extend([self.padded.last().copied().unwrap_or(0); MOST_LANES]);
    }

    /// See [`retain`].
    pub fn retain(&mut self, kept: &[u32]) {
        self.refill(|rows| {
            retain(rows, kept);
            rows.truncate(kept.len());
        });
    }

    pub fn rows(&self) -> &[u32] {
        &self.padded[..self.len]
    }

    #[inline(always)]
    pub fn at(&self, start: usize) -> &Rows {
        self.padded[start..].first_chunk().expect("a list is padded")
    }
}

impl From<Vec<u32>> for List {
    fn from(rows: Vec<u32>) -> Self {
        let mut list = Self { len: rows.len(), padded: rows };
        list.refill(|_| {});
        list
    }
}

/// The first of each group of lanes, among so many rows.
#[inline(always)]
pub fn starts<S: Simd>(rows: usize) -> impl Iterator<Item = usize> {
    (0..rows.div_ceil(Real::<S>::LANES)).map(|group| group * Real::<S>::LANES)
}

#[inline(always)]
pub fn look_up<S: Simd, T: Copy + Default>(column: &[T], rows: &Rows) -> [T; MOST_LANES] {
    let mut values = [T::default(); MOST_LANES];
    for lane in 0..Real::<S>::LANES {
        values[lane] = column[rows[lane] as usize];
    }
    values
}

#[inline(always)]
pub fn pick<S: Simd>(simd: S, column: &[f64], rows: &Rows) -> Real<S> {
    Real::load(simd, &look_up::<S, _>(column, rows))
}

/// Moves the values at the rising rows `kept` to the front.
pub fn retain<T: Copy>(column: &mut [T], kept: &[u32]) {
    let unmoved = kept.iter().zip(0..).take_while(|(row, place)| *row == place).count();
    for place in unmoved..kept.len() {
        column[place] = column[kept[place] as usize];
    }
}

/// `N` numbers for each row, with room for the lanes past the last.
#[derive(Default)]
pub struct Columns<const N: usize> {
    values: Vec<f64>,
    stride: usize,
}

impl<const N: usize> Columns<N> {
    /// Leaves any values in them.
    pub fn make_room(&mut self, rows: usize) {
        // An odd number of cache lines keeps the columns from competing for the same few.
        self.stride = ((rows + MOST_LANES).div_ceil(FIELDS) | 1) * FIELDS;
        self.values.resize(self.values.len().max(N * self.stride), 0.0);
    }

    /// See [`retain`].
    pub fn retain(&mut self, kept: &[u32]) {
        self.values.chunks_exact_mut(self.stride).take(N).for_each(|column| retain(column, kept));
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, start: usize) -> [Real<S>; N] {
        let mut fields = [Real::splat(simd, 0.0); N];
        for i in 0..N {
            fields[i] = Real::load(simd, &self.values[i * self.stride + start..]);
        }
        fields
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, start: usize, fields: [Real<S>; N]) {
        for i in 0..N {
            fields[i].store(&mut self.values[i * self.stride + start..]);
        }
    }

    /// As [`Self::store`], leaving out the lanes that are not in `keep`.
    #[inline(always)]
    pub fn store_some<S: Simd>(&mut self, start: usize, mut fields: [Real<S>; N], keep: Mask<S>) {
        for field in &mut fields {
            field.0 = field.0.compress(keep);
        }
        self.store(start, fields);
    }

    #[inline(always)]
    pub fn pick<S: Simd>(&self, simd: S, rows: &Rows) -> [Real<S>; N] {
        let mut fields = [Real::splat(simd, 0.0); N];
        for i in 0..N {
            fields[i] = pick(simd, &self.values[i * self.stride..][..self.stride], rows);
        }
        fields
    }

    #[inline(always)]
    pub fn put<S: Simd>(&mut self, rows: &Rows, fields: [Real<S>; N]) {
        for i in 0..N {
            let column = &mut self.values[i * self.stride..][..self.stride];
            for (&row, &value) in rows.iter().zip(fields[i].lanes()) {
                column[row as usize] = value;
            }
        }
    }
}

/// Transposes each square of vectors, by one perfect shuffle for each bit of the lane number.
#[inline(always)]
fn transpose<S: Simd>(mut vectors: [Real<S>; FIELDS]) -> [Real<S>; FIELDS] {
    let lanes = Real::<S>::LANES;
    for _ in 0..lanes.ilog2() {
        let before = vectors;
        for i in 0..FIELDS / 2 {
            let from = i / (lanes / 2) * lanes + i % (lanes / 2);
            let (low, high) = before[from].0.interleave(before[from + lanes / 2].0);
            (vectors[2 * i], vectors[2 * i + 1]) = (Real(low), Real(high));
        }
    }
    vectors
}

/// Reads one `part` of a row for each lane. Whole loads and shuffles are several times as fast as gather instructions.
#[inline(always)]
pub fn gather<S: Simd, const N: usize>(
    simd: S,
    records: &[[Record; N]],
    part: usize,
    rows: &Rows,
) -> [Real<S>; FIELDS] {
    let (lanes, mut vectors) = (Real::<S>::LANES, [Real::splat(simd, 0.0); FIELDS]);
    for i in 0..FIELDS {
        vectors[i] = Real::load(simd, &records[rows[i % lanes] as usize][part].0[i / lanes * lanes..]);
    }
    transpose(vectors)
}

/// As [`gather`], for rows that never fall. Most often they are then all one row, which needs no shuffles.
#[inline(always)]
pub fn gather_rising<S: Simd, const N: usize>(
    simd: S,
    records: &[[Record; N]],
    part: usize,
    rows: &Rows,
) -> [Real<S>; FIELDS] {
    if rows[0] != rows[Real::<S>::LANES - 1] {
        return gather(simd, records, part, rows);
    }
    let mut fields = [Real::splat(simd, 0.0); FIELDS];
    for (field, &value) in fields.iter_mut().zip(&records[rows[0] as usize][part].0) {
        *field = Real::splat(simd, value);
    }
    fields
}

/// Writes one `part` of the first rows of `records`.
#[inline(always)]
pub fn scatter<S: Simd, const N: usize>(fields: [Real<S>; FIELDS], records: &mut [[Record; N]], part: usize) {
    let (lanes, vectors) = (Real::<S>::LANES, transpose(fields));
    for i in 0..FIELDS {
        vectors[i].store(&mut records[i % lanes][part].0[i / lanes * lanes..]);
    }
}

/// Collects the rows of a list that pass a test, without a branch for each.
pub struct Sieve {
    kept: Vec<u32>,
    left: usize,
    done: u32,
}

impl Sieve {
    pub fn new(rows: usize) -> Self {
        Self { kept: Vec::with_capacity(rows + MOST_LANES), left: rows, done: 0 }
    }

    pub fn kept(&self) -> usize {
        self.kept.len()
    }

    /// A bit for each of the list's next rows that is in `mask`.
    #[inline(always)]
    fn bits<S: Simd>(&self, mask: Mask<S>) -> u64 {
        mask.to_bitmask() & ((1 << self.left.min(Real::<S>::LANES)) - 1)
    }

    #[inline(always)]
    pub fn count<S: Simd>(&self, mask: Mask<S>) -> u64 {
        self.bits::<S>(mask).count_ones().into()
    }

    /// Takes the list's next rows.
    #[inline(always)]
    pub fn sift<S: Simd>(&mut self, simd: S, rows: &Rows, keep: Mask<S>) {
        let (bits, before) = (self.bits::<S>(keep), self.kept.len());
        let kept = u32x8::from_slice(simd, rows).compress(mask32x8::from_bitmask(simd, bits));
        self.kept.extend_from_slice(kept.as_slice());
        self.kept.truncate(before + bits.count_ones() as usize);
        self.left = self.left.saturating_sub(Real::<S>::LANES);
        self.done += Real::<S>::LANES as u32;
    }

    /// As [`Self::sift`], for the list that counts from 0.
    #[inline(always)]
    pub fn sift_next<S: Simd>(&mut self, simd: S, keep: Mask<S>) {
        self.sift(simd, &std::array::from_fn(|lane| self.done + lane as u32), keep);
    }

    pub fn finish(self) -> List {
        self.kept.into()
    }
}
