//! Sums over the rows of a long table, and the error bars of counts.

use std::ops::{AddAssign, Range};
use std::sync::OnceLock;

pub use cutflow_histogram::{Bins, Cells, Outside};
use rayon::prelude::*;

use crate::interval::{Interval, poisson};

/// Sums in `cells`, to which `add` adds some rows. Threads share a long table in batches that only its size decides.
pub fn tally<T: AddAssign + Clone + Default + Send>(
    rows: usize,
    cells: usize,
    add: impl Fn(Range<usize>, &mut [T]) + Sync,
) -> Vec<T> {
    let length = (32 * cells).max(1 << 17);
    let batch = |start: usize| {
        let mut sums = vec![T::default(); cells];
        add(start..rows.min(start + length), &mut sums);
        sums
    };
    let mut batches = Vec::from_par_iter((0..rows.max(1)).into_par_iter().step_by(length).map(batch)).into_iter();
    let mut total = batches.next().unwrap_or_default();
    batches.for_each(|batch| total.iter_mut().zip(batch).for_each(|(total, sum)| *total += sum));
    total
}

/// As [`poisson`], quickly enough for every bin of a figure.
pub fn garwood(rows: f64) -> Interval {
    /// From here on the interval is its asymptotic form to a thousandth of its length.
    const LARGE: usize = 30;
    static SMALL: [OnceLock<Interval>; LARGE] = [const { OnceLock::new() }; LARGE];
    match SMALL.get(rows as usize) {
        Some(small) => *small.get_or_init(|| poisson(rows)),
        None => Interval { low: rows - (rows - 1.0 / 3.0).sqrt(), high: rows + 1.0 + (rows + 2.0 / 3.0).sqrt() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_bar_of_a_large_count_is_still_garwoods() {
        let ours = garwood(30.0);
        let exact = poisson(30.0);
        assert!((ours.low - exact.low).abs().max((ours.high - exact.high).abs()) < 1e-3 * (exact.high - exact.low));
    }
}
