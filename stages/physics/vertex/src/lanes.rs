//! The ways between lanes and memory: records for tracks, which are read in any order, and columns for candidates.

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
pub type LaneRows = [u32; MOST_LANES];

/// The rows in the lanes: those from one of [`starts`] on, or any.
#[derive(Clone, Copy)]
pub enum Lanes<'a> {
    From(usize),
    At(&'a LaneRows),
}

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
    pub fn at(&self, start: usize) -> &LaneRows {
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
pub fn look_up<S: Simd, T: Copy + Default>(column: &[T], rows: &LaneRows) -> [T; MOST_LANES] {
    let mut values = [T::default(); MOST_LANES];
    for lane in 0..Real::<S>::LANES {
        values[lane] = column[rows[lane] as usize];
    }
    values
}

#[inline(always)]
pub fn pick<S: Simd>(simd: S, column: &[f64], rows: &LaneRows) -> Real<S> {
    Real::load(simd, &look_up::<S, _>(column, rows))
}

/// Moves the values at the rising rows `kept` to the front.
pub fn retain<T: Copy>(column: &mut [T], kept: &[u32]) {
    for place in unmoved(kept)..kept.len() {
        column[place] = column[kept[place] as usize];
    }
}

/// `N` numbers for each row, in tiles of rows that each hold whole groups of lanes.
#[derive(Default)]
pub struct Columns<const N: usize>(Vec<Tile<N>>);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Tile<const N: usize>([[f64; MOST_LANES]; N]);

impl<const N: usize> Tile<N> {
    const ZEROS: Self = Self([[0.0; MOST_LANES]; N]);

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, start: usize) -> [Real<S>; N] {
        let mut fields = [Real::splat(simd, 0.0); N];
        for i in 0..N {
            fields[i] = Real::load(simd, &self.0[i][offset::<S>(start)..]);
        }
        fields
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, start: usize, fields: [Real<S>; N]) {
        for i in 0..N {
            fields[i].store(&mut self.0[i][offset::<S>(start)..]);
        }
    }

    #[inline(always)]
    fn row(&self, row: usize) -> [f64; N] {
        let mut values = [0.0; N];
        for i in 0..N {
            values[i] = self.0[i][row % MOST_LANES];
        }
        values
    }

    #[inline(always)]
    fn set_row(&mut self, row: usize, values: [f64; N]) {
        for i in 0..N {
            self.0[i][row % MOST_LANES] = values[i];
        }
    }
}

/// The place in its tile of the group of lanes at `start`, in a form whose range the compiler can see.
#[inline(always)]
fn offset<S: Simd>(start: usize) -> usize {
    start % MOST_LANES / Real::<S>::LANES * Real::<S>::LANES
}

impl<const N: usize> Columns<N> {
    /// Leaves any values in them.
    pub fn make_room(&mut self, rows: usize) {
        self.0.resize(self.0.len().max(rows.div_ceil(MOST_LANES)), Tile::ZEROS);
    }

    /// See [`retain`].
    pub fn retain(&mut self, kept: &[u32]) {
        for (place, &row) in kept.iter().enumerate().skip(unmoved(kept)) {
            let values = self.0[row as usize / MOST_LANES].row(row as usize);
            self.0[place / MOST_LANES].set_row(place, values);
        }
    }

    /// Copies these `rows` of another table to the rows from `first` on.
    pub fn copy_from(&mut self, first: usize, other: &Self, rows: impl ExactSizeIterator<Item = u32>) {
        self.make_room(first + rows.len());
        for (place, row) in (first..).zip(rows) {
            let values = other.0[row as usize / MOST_LANES].row(row as usize);
            self.0[place / MOST_LANES].set_row(place, values);
        }
    }

    /// `start` is one of [`starts`].
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, start: usize) -> [Real<S>; N] {
        self.0[start / MOST_LANES].load(simd, start)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, start: usize, fields: [Real<S>; N]) {
        self.0[start / MOST_LANES].store(start, fields);
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, lanes: Lanes) -> [Real<S>; N] {
        match lanes {
            Lanes::From(start) => self.load(simd, start),
            Lanes::At(rows) => self.pick(simd, rows),
        }
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, lanes: Lanes, fields: [Real<S>; N]) {
        match lanes {
            Lanes::From(start) => self.store(start, fields),
            Lanes::At(rows) => self.put(rows, fields),
        }
    }

    #[inline(always)]
    pub fn pick<S: Simd>(&self, simd: S, rows: &LaneRows) -> [Real<S>; N] {
        let mut picked = Tile::ZEROS;
        for lane in 0..Real::<S>::LANES {
            let row = rows[lane] as usize;
            picked.set_row(lane, self.0[row / MOST_LANES].row(row));
        }
        picked.load(simd, 0)
    }

    #[inline(always)]
    pub fn put<S: Simd>(&mut self, rows: &LaneRows, fields: [Real<S>; N]) {
        let mut given = Tile::ZEROS;
        given.store(0, fields);
        for lane in 0..Real::<S>::LANES {
            let row = rows[lane] as usize;
            self.0[row / MOST_LANES].set_row(row, given.row(lane));
        }
    }
}

/// Stores the lanes that are in `keep` side by side, and anything after them.
#[inline(always)]
pub fn store_some<S: Simd>(column: &mut [f64], values: Real<S>, keep: Mask<S>) {
    Real::<S>(values.0.compress(keep)).store(column);
}

/// The number of rows at the start of `kept` that are in their places already.
fn unmoved(kept: &[u32]) -> usize {
    kept.iter().zip(0..).take_while(|(row, place)| *row == place).count()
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
    rows: &LaneRows,
) -> [Real<S>; FIELDS] {
    let lanes = Real::<S>::LANES;
    let mut vectors = [Real::splat(simd, 0.0); FIELDS];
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
    rows: &LaneRows,
) -> [Real<S>; FIELDS] {
    if rows[0] != rows[Real::<S>::LANES - 1] {
        return gather(simd, records, part, rows);
    }
    spread(simd, &records[rows[0] as usize][part])
}

/// One record in all lanes.
#[inline(always)]
pub fn spread<S: Simd>(simd: S, record: &Record) -> [Real<S>; FIELDS] {
    let mut fields = [Real::splat(simd, 0.0); FIELDS];
    for (field, &value) in fields.iter_mut().zip(&record.0) {
        *field = Real::splat(simd, value);
    }
    fields
}

/// Writes one `part` of the first rows of `records`.
#[inline(always)]
pub fn scatter<S: Simd, const N: usize>(fields: [Real<S>; FIELDS], records: &mut [[Record; N]], part: usize) {
    let lanes = Real::<S>::LANES;
    let vectors = transpose(fields);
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
    pub fn sift<S: Simd>(&mut self, simd: S, rows: &LaneRows, keep: Mask<S>) {
        let bits = self.bits::<S>(keep);
        let before = self.kept.len();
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
