//! The count, the sum and the sum of squares of each group's numbers, all exact, and what follows from them.

use cutflow_numeric::{Sum, Sums, vectorised};

use crate::shared::groups::Groups;
use crate::shared::numbers::{Native, for_blocks, with_values};
use cutflow_api::prelude::*;

/// Integers up to this size are floats too.
const MAX_EXACT_INTEGER: u128 = 1 << f64::MANTISSA_DIGITS;

#[derive(Default, Serialize, Deserialize)]
pub struct Moments {
    /// Empty for a plain sum.
    counts: Vec<u64>,
    sums: Vec<Sum>,
    /// Empty unless they were asked for.
    squares: Vec<Sum>,
}

impl Moments {
    /// Computes only the sums. The column has neither null nor NaN, here and below.
    pub fn for_sums(column: &Column, groups: &Groups) -> Result<Self> {
        if let Some(moments) = Self::of_large_integers(column, groups) {
            return Ok(Self { sums: moments.sums, ..Self::default() });
        }
        let mut sums = vec![Sum::default(); groups.count()];
        match groups.of_row() {
            Some(of_row) => for_blocks(column, 0..column.len(), |rows, values| {
                for (&group, &value) in of_row[rows].iter().zip(values) {
                    sums[group as usize].add(value);
                }
            })?,
            None => match with_values!(numbers in column, values => Sum::of_each(values, Native::to_float)) {
                Some(sum) => sums[0] = sum,
                None => sums[0] = Sum::of(&column.floats()?),
            },
        }
        Ok(Self { sums, ..Self::default() })
    }

    pub fn for_means(column: &Column, groups: &Groups) -> Result<Self> {
        Ok(Self { counts: counts(groups), ..Self::for_sums(column, groups)? })
    }

    pub fn for_deviations(column: &Column, groups: &Groups) -> Result<Self> {
        if let Some(moments) = Self::of_large_integers(column, groups) {
            return Ok(moments);
        }
        // The values, their rounded squares, what that rounding left out, and a lane that fills the vector.
        let mut lanes = vec![Sums::<4>::default(); groups.count()];
        for_blocks(column, 0..column.len(), |rows, values| {
            vectorised!(_ => for (row, &value) in rows.zip(values) {
                let square = value * value;
                lanes[groups.group(row)].add([value, square, value.mul_add(value, -square), 0.0]);
            })
        })?;
        let mut moments = Self { counts: counts(groups), ..Self::default() };
        for lanes in &lanes {
            let [sum, mut squares, errors, _] = lanes.to_sums();
            squares += &errors;
            moments.sums.push(sum);
            moments.squares.push(squares);
        }
        Ok(moments)
    }

    /// Computes counts, sums and squares exactly, if the column has an integer that a float might round.
    fn of_large_integers(column: &Column, groups: &Groups) -> Option<Self> {
        fn if_large<T: Copy + Into<i128>>(values: &[T]) -> Option<Vec<i128>> {
            let integers = || values.iter().map(|&value| value.into());
            integers().any(|value| value.unsigned_abs() > MAX_EXACT_INTEGER).then(|| integers().collect())
        }
        let integers = with_values!([i64 u64] in column, values => if_large(values))??;
        let zeros = vec![Sum::default(); groups.count()];
        let mut moments = Self { counts: counts(groups), sums: zeros.clone(), squares: zeros };
        for (row, integer) in integers.into_iter().enumerate() {
            let rounded = integer as f64;
            let pieces = [rounded, (integer - rounded as i128) as f64];
            for piece in pieces {
                moments.sums[groups.group(row)].add(piece);
                for other in pieces {
                    moments.squares[groups.group(row)].add_product(piece, other);
                }
            }
        }
        Some(moments)
    }

    /// Adds up the moments of several parts, whose groups, end to end, are the rows of `groups`.
    pub fn combined(parts: &[&Self], groups: &Groups) -> Self {
        let mut moments = Self::default();
        let sums = parts.iter().flat_map(|part| &part.sums);
        moments.sums = groups.fold(Sum::default(), sums, |total, sum| *total += sum);
        if parts.iter().any(|part| !part.counts.is_empty()) {
            let counts = parts.iter().flat_map(|part| &part.counts);
            moments.counts = groups.fold(0, counts, |total, count| *total += count);
        }
        if parts.iter().any(|part| !part.squares.is_empty()) {
            let squares = parts.iter().flat_map(|part| &part.squares);
            moments.squares = groups.fold(Sum::default(), squares, |total, squares| *total += squares);
        }
        moments
    }

    pub fn take(&self, groups: &[u32]) -> Self {
        fn take<T: Clone>(items: &[T], groups: &[u32]) -> Vec<T> {
            groups.iter().filter_map(|&group| items.get(group as usize)).cloned().collect()
        }
        Self {
            counts: take(&self.counts, groups),
            sums: take(&self.sums, groups),
            squares: take(&self.squares, groups),
        }
    }

    pub fn sums(&self) -> Vec<f64> {
        self.sums.iter().map(Sum::value).collect()
    }

    pub fn means(&self) -> Vec<Option<f64>> {
        let mean = |(sum, &count): (&Sum, &u64)| (count > 0).then(|| sum.divided_by(count as f64));
        self.sums.iter().zip(&self.counts).map(mean).collect()
    }

    /// Gives each group's sample standard deviation, which divides by n - 1.
    pub fn deviations(&self) -> Vec<Option<f64>> {
        (0..self.counts.len()).map(|group| self.deviation(group)).collect()
    }

    fn deviation(&self, group: usize) -> Option<f64> {
        let count = self.counts[group] as f64;
        if count < 2.0 {
            return None;
        }
        // n Σx² − (Σx)² is exact, so no digits are lost where the spread is small beside the mean.
        let mut spread = Sum::default();
        for piece in self.squares[group].pieces() {
            spread.add_product(count, piece);
        }
        for piece in self.sums[group].pieces() {
            for other in self.sums[group].pieces() {
                spread.add_product(-piece, other);
            }
        }
        let variance = spread.value() / (count * (count - 1.0));
        Some(if variance < 0.0 { 0.0 } else { variance.sqrt() })
    }
}

pub fn counts(groups: &Groups) -> Vec<u64> {
    groups.sizes().into_iter().map(u64::from).collect()
}
