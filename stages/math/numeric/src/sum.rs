//! Exact sums of floats. They are rounded once, when read, so no order or division of the terms shows in the result.
//!
//! A sum is two floats: the running total, and the total of the errors that rounding it has made. While the second
//! addition is itself exact, the two hold the sum exactly. That fails only when the terms span some thirty decimal
//! digits, or overflow, and then what does not fit moves to a fixed-point number of unlimited width.

use std::ops::AddAssign;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::fixed_point::FixedPoint;
use crate::vectorised;

/// A slice is added in so many interleaved sums, which fill two of the widest vectors.
const LANES: usize = 16;

/// The rounded sum and its error, by Knuth's TwoSum.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let added = sum - a;
    (sum, (a - (sum - added)) + (b - added))
}

/// Whether `sum`, which is `a + b`, lost nothing. It is false for NaN and infinity.
#[inline(always)]
fn is_exact(sum: f64, a: f64, b: f64) -> bool {
    (sum - a == b) & (sum - b == a)
}

/// Adds a term where two floats are not enough. Gives the part that must be kept elsewhere.
fn add_and_spill(high: &mut f64, low: &mut f64, term: f64) -> f64 {
    let (sum, error) = two_sum(*high, term);
    if !error.is_finite() {
        return term;
    }
    *high = sum;
    std::mem::replace(low, error)
}

/// One exact sum, in 24 bytes. Infinite and NaN terms give what they give in any addition.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sum {
    high: f64,
    low: f64,
    rest: Option<Box<FixedPoint>>,
}

impl Sum {
    pub fn of(terms: &[f64]) -> Self {
        Self::of_each(terms, |term| term)
    }

    /// The sum of `term(value)` over the values, on vectors.
    pub fn of_each<T: Copy>(values: &[T], term: impl Fn(T) -> f64) -> Self {
        let (rows, last) = values.as_chunks::<LANES>();
        let mut total = Self::default();
        if !rows.is_empty() {
            for lane in &vectorised!(_ => in_lanes(rows, &term)).to_sums() {
                total += lane;
            }
        }
        for &value in last {
            total.add(term(value));
        }
        total
    }

    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        let (high, error) = two_sum(self.high, term);
        let low = self.low + error;
        if is_exact(low, self.low, error) {
            self.high = high;
            self.low = low;
        } else {
            self.add_slowly(term);
        }
    }

    #[cold]
    fn add_slowly(&mut self, term: f64) {
        let spilt = add_and_spill(&mut self.high, &mut self.low, term);
        self.rest.get_or_insert_default().add(spilt);
    }

    /// Adds `a * b` without rounding it, unless it overflows or underflows.
    #[inline]
    pub fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        self.add(product);
        if product.is_finite() {
            self.add(libm::fma(a, b, -product));
        }
    }

    /// The float that is nearest to the sum.
    #[inline]
    pub fn value(&self) -> f64 {
        match &self.rest {
            None => self.high + self.low,
            Some(rest) => rest.rounded_with([self.high, self.low]),
        }
    }

    /// The sum over `divisor`, corrected for the sum's rounding so that the mean of equal terms is that term.
    #[inline]
    pub fn divided_by(&self, divisor: f64) -> f64 {
        let quotient = self.value() / divisor;
        let mut remainder = self.clone();
        remainder.add_product(-quotient, divisor);
        let corrected = quotient + remainder.value() / divisor;
        if corrected.is_finite() { corrected } else { quotient }
    }

    /// Floats of falling size that add up to the sum exactly. They depend on its value alone.
    pub fn pieces(&self) -> impl Iterator<Item = f64> + use<> {
        let mut left = self.clone();
        std::iter::from_fn(move || {
            let piece = left.value();
            if piece.is_finite() {
                left.add(-piece);
            } else {
                left = Self::default();
            }
            (piece != 0.0).then_some(piece)
        })
    }
}

impl AddAssign<&Self> for Sum {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.add(other.high);
        self.add(other.low);
        if let Some(rest) = &other.rest {
            self.rest.get_or_insert_default().merge(rest);
        }
    }
}

#[inline(always)]
fn in_lanes<T: Copy>(rows: &[[T; LANES]], term: &impl Fn(T) -> f64) -> Sums<LANES> {
    let mut sums = Sums::default();
    for row in rows {
        let mut terms = [0.0; LANES];
        for lane in 0..LANES {
            terms[lane] = term(row[lane]);
        }
        sums.add(terms);
    }
    sums
}

/// Several exact sums that each take a term at the same time, for the cost of one: a bin's weights and their squares.
#[derive(Clone, Debug)]
pub struct Sums<const N: usize> {
    high: [f64; N],
    low: [f64; N],
    rest: Option<Box<[Sum; N]>>,
}

impl<const N: usize> Default for Sums<N> {
    fn default() -> Self {
        Self { high: [0.0; N], low: [0.0; N], rest: None }
    }
}

impl<const N: usize> Sums<N> {
    #[inline(always)]
    pub fn add(&mut self, terms: [f64; N]) {
        let mut high = [0.0; N];
        let mut low = [0.0; N];
        let mut all_exact = true;
        for lane in 0..N {
            let (sum, error) = two_sum(self.high[lane], terms[lane]);
            high[lane] = sum;
            low[lane] = self.low[lane] + error;
            all_exact &= is_exact(low[lane], self.low[lane], error);
        }
        if all_exact {
            self.high = high;
            self.low = low;
        } else {
            self.add_slowly(terms);
        }
    }

    #[cold]
    #[inline(never)]
    fn add_slowly(&mut self, terms: [f64; N]) {
        for lane in 0..N {
            let spilt = add_and_spill(&mut self.high[lane], &mut self.low[lane], terms[lane]);
            self.rest()[lane].add(spilt);
        }
    }

    fn rest(&mut self) -> &mut [Sum; N] {
        self.rest.get_or_insert_with(|| Box::new(std::array::from_fn(|_| Sum::default())))
    }

    #[inline]
    pub fn to_sums(&self) -> [Sum; N] {
        std::array::from_fn(|lane| {
            let mut sum = Sum { high: self.high[lane], low: self.low[lane], rest: None };
            if let Some(rest) = &self.rest {
                sum += &rest[lane];
            }
            sum
        })
    }
}

impl<const N: usize> AddAssign<&Self> for Sums<N> {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.add(other.high);
        self.add(other.low);
        if let Some(theirs) = &other.rest {
            for (ours, theirs) in self.rest().iter_mut().zip(theirs.iter()) {
                *ours += theirs;
            }
        }
    }
}

impl<const N: usize> Serialize for Sums<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.to_sums())
    }
}

impl<'de, const N: usize> Deserialize<'de> for Sums<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut sums = Self::default();
        for (lane, sum) in Vec::<Sum>::deserialize(deserializer)?.into_iter().take(N).enumerate() {
            sums.high[lane] = sum.high;
            sums.low[lane] = sum.low;
            if sum.rest.is_some() {
                sums.rest()[lane].rest = sum.rest;
            }
        }
        Ok(sums)
    }
}

/// The sum of some weights, and that of their squares.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WeightSum {
    pub sum: Sum,
    pub squares: Sum,
}

impl WeightSum {
    pub fn of(weights: &[f64]) -> Self {
        Self { sum: Sum::of(weights), squares: Sum::of_each(weights, |weight| weight * weight) }
    }

    #[inline]
    pub fn add(&mut self, weight: f64) {
        self.sum.add(weight);
        self.squares.add(weight * weight);
    }
}

impl AddAssign<&Self> for WeightSum {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.sum += &other.sum;
        self.squares += &other.squares;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mix;

    fn one_by_one(terms: &[f64]) -> Sum {
        let mut sum = Sum::default();
        for &term in terms {
            sum.add(term);
        }
        sum
    }

    #[test]
    fn a_sum_is_the_nearest_float_in_any_order() {
        let half_step = f64::EPSILON / 2.0;
        let cases: [(&[f64], f64); 9] = [
            (&[0.1, 0.2, 0.3], 0.6),
            (&[1e100, 1.0, -1e100, 1e-100, 1e50, -1.0, -1e50], 1e-100),
            (&[1.0, half_step, 1e-300], 1.0 + f64::EPSILON),
            (&[-1.0, -half_step, 1e-300], -1.0),
            (&[1.0, half_step, 1e-300, 1e200, -1e-300, -1e200], 1.0),
            (&[f64::MAX, f64::MAX, -f64::MAX, 5e-324, -f64::MAX], 5e-324),
            (&[f64::MAX, f64::MAX, 1.0], f64::INFINITY),
            (&[f64::MAX, f64::MAX, f64::NEG_INFINITY], f64::NEG_INFINITY),
            (&[-0.0, -0.0], 0.0),
        ];
        for (terms, expected) in cases {
            let mut terms = terms.to_vec();
            for _ in 0..terms.len() {
                terms.rotate_left(1);
                assert_eq!(one_by_one(&terms).value().to_bits(), expected.to_bits(), "{terms:?}");
            }
        }
        assert!(one_by_one(&[f64::INFINITY, 1.0, f64::NEG_INFINITY]).value().is_nan());
    }

    #[test]
    fn any_division_of_the_terms_gives_the_sum_that_integers_give() {
        for span in [1, 20, 60] {
            let term = |index: u64| i128::from(mix(span, index) as i64 >> 11) << (mix(index, span) % span);
            let integers: Vec<i128> = (0..5000).map(term).collect();
            let terms: Vec<f64> = integers.iter().map(|&integer| integer as f64).collect();
            let exact: i128 = integers.iter().sum();
            for length in [1, 7, 100, 5000] {
                let mut total = Sum::default();
                for part in terms.chunks(length) {
                    total += &Sum::of(part);
                }
                assert_eq!(total.value(), exact as f64);
                assert_eq!(total.pieces().map(|piece| piece as i128).sum::<i128>(), exact);
            }
        }
    }

    #[test]
    fn the_mean_of_equal_terms_is_that_term() {
        for count in 1..200 {
            assert_eq!(Sum::of(&vec![0.1; count]).divided_by(count as f64), 0.1);
        }
    }
}
