//! A number for each lane of a vector, and the way between lanes and records in memory.

use std::ops::{Add, Div, Mul, Neg, Sub};

use cutflow_numeric::simd::prelude::*;

pub type Mask<S> = <S as Simd>::mask64s;

/// The most lanes that any instruction set has.
pub const WIDEST: usize = 8;

/// Numbers that belong together, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Record(pub [f64; WIDEST]);

#[derive(Clone, Copy)]
pub struct Real<S: Simd>(S::f64s);

macro_rules! arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        impl<S: Simd> $trait for Real<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
        impl<S: Simd> $trait<f64> for Real<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                Self(self.0.$method(other))
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd> Neg for Real<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl<S: Simd> Real<S> {
    pub const LANES: usize = S::f64s::LEN;

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(S::f64s::splat(simd, value))
    }

    /// `value` in as many lanes as this has.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.0.token(), value)
    }

    #[inline(always)]
    pub fn pick(simd: S, column: &[f64], rows: &Rows) -> Self {
        let mut values = [0.0; WIDEST];
        for lane in 0..Self::LANES {
            values[lane] = column[rows[lane] as usize];
        }
        Self(S::f64s::from_slice(simd, &values[..Self::LANES]))
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[f64] {
        self.0.as_slice()
    }

    /// `self * factor + term`, rounded once.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        // Without the instruction it is fifty others, which would take minutes to compile if inlined everywhere.
        #[inline(never)]
        fn emulated<S: Simd>(a: S::f64s, b: S::f64s, c: S::f64s) -> S::f64s {
            S::f64s::from_fn(a.token(), |lane| libm::fma(a[lane], b[lane], c[lane]))
        }
        if Self::LANES > 2 || (cfg!(target_arch = "aarch64") && !self.0.token().level().is_fallback()) {
            Self(self.0.mul_add_precise(factor.0, term.0))
        } else {
            Self(emulated::<S>(self.0, factor.0, term.0))
        }
    }

    #[inline(always)]
    pub fn square(self) -> Self {
        self * self
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        self.constant(1.0) / self
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    pub fn copysign(self, sign: Self) -> Self {
        Self(self.0.copysign(sign.0))
    }

    /// False for NaN, as are `below` and `is_zero`.
    #[inline(always)]
    pub fn above(self, other: Self) -> Mask<S> {
        self.0.simd_gt(other.0)
    }

    #[inline(always)]
    pub fn below(self, other: Self) -> Mask<S> {
        self.0.simd_lt(other.0)
    }

    #[inline(always)]
    pub fn is_positive(self) -> Mask<S> {
        self.0.simd_gt(0.0)
    }

    #[inline(always)]
    pub fn is_zero(self) -> Mask<S> {
        self.0.simd_eq(0.0)
    }

    #[inline(always)]
    pub fn is_finite(self) -> Mask<S> {
        self.0.is_finite()
    }

    /// This where `mask` is set, and `other` elsewhere.
    #[inline(always)]
    pub fn when(self, mask: Mask<S>, other: Self) -> Self {
        Self(mask.select(self.0, other.0))
    }

    /// NaN gives `other`, on every instruction set.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.when(self.above(other), other)
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.when(self.below(other), other)
    }

    #[inline(always)]
    pub fn at_least(self, floor: f64) -> Self {
        self.max(self.constant(floor))
    }

    /// The constant term comes first. Even and odd terms are summed apart, which halves the wait for the result.
    #[inline(always)]
    pub fn polynomial<const N: usize>(self, coefficients: &[f64; N]) -> Self {
        let square = self.square();
        let (mut high, mut low) = (self.constant(coefficients[N - 1]), self.constant(coefficients[N - 2]));
        for i in (0..N - 2).rev() {
            (high, low) = (low, high.mul_add(square, self.constant(coefficients[i])));
        }
        high.mul_add(self, low)
    }
}

/// A row number for each lane.
pub type Rows = [u32; WIDEST];

/// The rows of `list` from `start` on. Lanes past its end repeat the last row.
#[inline(always)]
pub fn rows_from<S: Simd>(list: &[u32], start: usize) -> Rows {
    let (mut rows, lanes) = ([0; WIDEST], Real::<S>::LANES);
    match list.get(start..start + lanes) {
        Some(whole) => rows[..lanes].copy_from_slice(whole),
        None => (0..lanes).for_each(|lane| rows[lane] = list[(start + lane).min(list.len() - 1)]),
    }
    rows
}

#[inline(always)]
pub fn look_up<S: Simd>(column: &[u32], rows: &Rows) -> Rows {
    let mut values = [0; WIDEST];
    for lane in 0..Real::<S>::LANES {
        values[lane] = column[rows[lane] as usize];
    }
    values
}

/// Transposes each square of vectors, by one perfect shuffle for each bit of the lane number.
#[inline(always)]
fn transpose<S: Simd>(mut vectors: [Real<S>; WIDEST]) -> [Real<S>; WIDEST] {
    let lanes = Real::<S>::LANES;
    for _ in 0..lanes.ilog2() {
        let before = vectors;
        for i in 0..WIDEST / 2 {
            let from = i / (lanes / 2) * lanes + i % (lanes / 2);
            let (low, high) = before[from].0.interleave(before[from + lanes / 2].0);
            (vectors[2 * i], vectors[2 * i + 1]) = (Real(low), Real(high));
        }
    }
    vectors
}

/// Reads a record for each lane. Whole loads and shuffles are several times as fast as gather instructions.
#[inline(always)]
pub fn gather<S: Simd>(simd: S, records: &[Record], rows: &Rows) -> [Real<S>; WIDEST] {
    let lanes = Real::<S>::LANES;
    let mut vectors = [Real::splat(simd, 0.0); WIDEST];
    for i in 0..WIDEST {
        vectors[i].0 = S::f64s::from_slice(simd, &records[rows[i % lanes] as usize].0[i / lanes * lanes..][..lanes]);
    }
    transpose(vectors)
}

/// As [`gather`], for rows that never fall. Most often they are then all one row, which needs no shuffles.
#[inline(always)]
pub fn gather_rising<S: Simd>(simd: S, records: &[Record], rows: &Rows) -> [Real<S>; WIDEST] {
    if rows[0] != rows[Real::<S>::LANES - 1] {
        return gather(simd, records, rows);
    }
    let mut fields = [Real::splat(simd, 0.0); WIDEST];
    for (field, &value) in fields.iter_mut().zip(&records[rows[0] as usize].0) {
        *field = Real::splat(simd, value);
    }
    fields
}

#[inline(always)]
pub fn scatter<S: Simd>(fields: [Real<S>; WIDEST], records: &mut [Record], rows: &Rows) {
    let lanes = Real::<S>::LANES;
    let vectors = transpose(fields);
    for i in 0..WIDEST {
        vectors[i].0.store_slice(&mut records[rows[i % lanes] as usize].0[i / lanes * lanes..][..lanes]);
    }
}

/// Collects the rows of a list that pass a test, without a branch for each.
pub struct Sieve {
    kept: Vec<u32>,
    count: usize,
    left: usize,
}

impl Sieve {
    pub fn new(rows: usize) -> Self {
        Self { kept: vec![0; rows + WIDEST], count: 0, left: rows }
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
    pub fn sift<S: Simd>(&mut self, rows: &Rows, keep: Mask<S>) {
        let bits = self.bits::<S>(keep);
        self.left = self.left.saturating_sub(Real::<S>::LANES);
        if bits != 0 {
            let mut count = self.count;
            for lane in 0..Real::<S>::LANES {
                self.kept[count] = rows[lane];
                count += (bits >> lane & 1) as usize;
            }
            self.count = count;
        }
    }

    pub fn finish(mut self) -> Vec<u32> {
        self.kept.truncate(self.count);
        self.kept
    }
}
