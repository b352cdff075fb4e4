//! The contents of one histogram's cells.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// A histogram with no more cells than this stores all of them, however few are filled.
pub const ALWAYS_DENSE: u128 = 1 << 20;
/// No more cells than this are ever held one by one.
pub const MAX_DENSE_CELLS: u128 = 1 << 26;

/// A sum of weights, with the sum of their squares as its variance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub sum: f64,
    pub squares: f64,
}

impl Count {
    /// So many rows with no weights.
    pub fn of_rows(rows: f64) -> Self {
        Self { sum: rows, squares: rows }
    }

    pub fn error(&self) -> f64 {
        self.squares.sqrt()
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { sum: self.sum * factor, squares: self.squares * factor * factor }
    }

    /// The number of rows with no weights that would have the same relative error.
    pub fn effective_rows(&self) -> f64 {
        if self.squares > 0.0 { self.sum * self.sum / self.squares } else { 0.0 }
    }

    /// Whether rows with no weights could have made it.
    pub fn is_of_rows(&self) -> bool {
        self.sum == self.squares && self.sum.fract() == 0.0
    }
}

impl std::ops::AddAssign for Count {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.sum += other.sum;
        self.squares += other.squares;
    }
}

impl std::iter::Sum for Count {
    #[inline]
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        let mut total = Self::default();
        for count in counts {
            total += count;
        }
        total
    }
}

/// Cells by their numbers. See [`crate::Histogram::cell`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Storage {
    Dense(Vec<Count>),
    /// Only the cells that are filled, in rising order.
    Sparse(Vec<(u128, Count)>),
}

impl Storage {
    /// The cells may come in any order, and repeats add up. Each is below `cell_count`.
    pub fn from_filled(cell_count: u128, mut filled: Vec<(u128, Count)>) -> Self {
        if cell_count <= ALWAYS_DENSE {
            return Self::Dense(spread(cell_count, &filled));
        }
        filled.sort_by_key(|(cell, _)| *cell);
        filled.dedup_by(|(cell, count), (kept_cell, kept)| {
            if cell == kept_cell {
                *kept += *count;
            }
            cell == kept_cell
        });
        Self::Sparse(filled)
    }

    pub fn get(&self, cell: u128) -> Count {
        match self {
            Self::Dense(counts) => counts[cell as usize],
            Self::Sparse(filled) => {
                filled.binary_search_by_key(&cell, |(cell, _)| *cell).map_or(Count::default(), |found| filled[found].1)
            }
        }
    }

    /// The cells that hold anything, in rising order.
    pub fn filled(&self) -> impl Iterator<Item = (u128, Count)> {
        let (dense, sparse): (&[Count], &[(u128, Count)]) = match self {
            Self::Dense(counts) => (counts, &[]),
            Self::Sparse(filled) => (&[], filled),
        };
        let all = (0..).zip(dense.iter().copied()).chain(sparse.iter().copied());
        all.filter(|(_, count)| *count != Count::default())
    }

    /// Every cell, with the flow.
    pub fn dense(&self, cell_count: u128) -> Result<Cow<'_, [Count]>> {
        match self {
            Self::Dense(counts) => Ok(Cow::Borrowed(counts)),
            Self::Sparse(filled) => {
                ensure!(
                    cell_count <= MAX_DENSE_CELLS,
                    "the histogram has {cell_count} bins, and the limit here is {MAX_DENSE_CELLS}. Project it on fewer \
                     axes with a `histogram` stage"
                );
                Ok(Cow::Owned(spread(cell_count, filled)))
            }
        }
    }

    /// Adds the cells of a histogram with the same axes.
    pub fn add(&mut self, other: &Self, cell_count: u128) {
        match (&mut *self, other) {
            (Self::Dense(ours), Self::Dense(theirs)) => {
                for (ours, theirs) in ours.iter_mut().zip(theirs) {
                    *ours += *theirs;
                }
            }
            (Self::Dense(ours), Self::Sparse(theirs)) => {
                for &(cell, count) in theirs {
                    ours[cell as usize] += count;
                }
            }
            (Self::Sparse(ours), _) => {
                ours.extend(other.filled());
                *self = Self::from_filled(cell_count, std::mem::take(ours));
            }
        }
    }

    pub fn scale(&mut self, factor: f64) {
        match self {
            Self::Dense(counts) => {
                for count in counts {
                    *count = count.scaled(factor);
                }
            }
            Self::Sparse(filled) => {
                for (_, count) in filled {
                    *count = count.scaled(factor);
                }
            }
        }
    }

    pub(crate) fn fits(&self, cell_count: u128) -> bool {
        match self {
            Self::Dense(counts) => counts.len() as u128 == cell_count,
            Self::Sparse(filled) => {
                filled.is_sorted_by(|a, b| a.0 < b.0) && filled.last().is_none_or(|(cell, _)| *cell < cell_count)
            }
        }
    }
}

fn spread(cell_count: u128, filled: &[(u128, Count)]) -> Vec<Count> {
    let mut counts = vec![Count::default(); cell_count as usize];
    for &(cell, count) in filled {
        counts[cell as usize] += count;
    }
    counts
}
