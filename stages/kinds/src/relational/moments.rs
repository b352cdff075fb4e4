//! The count, the sum and the sum of squares of each group's numbers, and what follows from them.

use cutflow_numeric::simd::f64x8;
use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::vectorised;

use super::keys::Groups;
use super::wide::Wide;
use cutflow_api::prelude::*;

/// A lone group is summed in so many interleaved sums, at any vector width.
const LANES: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Moments {
    counts: Vec<u64>,
    sums: Vec<Wide>,
    /// Empty unless they were asked for.
    squares: Vec<Wide>,
}

impl Moments {
    /// NaN is skipped.
    pub fn of(values: &[f64], groups: &Groups, with_squares: bool) -> Self {
        if groups.count == 1 && !with_squares {
            let (count, sum) = vectorised!(simd => in_lanes(simd, values));
            // Lanes may overflow where a sum in the rows' order does not.
            if sum.rounded().is_finite() {
                return Self { counts: vec![count], sums: vec![sum], squares: Vec::new() };
            }
        }
        let mut counts = vec![0; groups.count];
        groups.of_row.iter().zip(values).for_each(|(&group, x)| counts[group as usize] += u64::from(!x.is_nan()));
        let square = |x: f64| Wide::from(x) * Wide::from(x);
        let squares = if with_squares { sums(values, groups, square) } else { Vec::new() };
        Self { counts, sums: sums(values, groups, Wide::from), squares }
    }

    /// Of several parts, whose groups, end to end, are the rows of `groups`.
    pub fn combined(parts: &[&Self], groups: &Groups) -> Self {
        fn added<'a, T: Copy + Default + std::ops::Add<Output = T> + 'a>(
            parts: impl Iterator<Item = &'a Vec<T>>,
            groups: &Groups,
        ) -> Vec<T> {
            let mut totals = vec![T::default(); groups.count];
            for (&group, &term) in groups.of_row.iter().zip(parts.flatten()) {
                totals[group as usize] = totals[group as usize] + term;
            }
            totals
        }
        Self {
            counts: added(parts.iter().map(|part| &part.counts), groups),
            sums: added(parts.iter().map(|part| &part.sums), groups),
            squares: added(parts.iter().map(|part| &part.squares), groups),
        }
    }

    pub fn sums(&self) -> Vec<f64> {
        self.sums.iter().map(|sum| sum.rounded()).collect()
    }

    pub fn means(&self) -> Vec<Option<f64>> {
        self.sums.iter().zip(&self.counts).map(|(sum, &n)| (n > 0).then(|| sum.divided_by(n as f64))).collect()
    }

    /// Dividing by n - 1.
    pub fn deviations(&self) -> Vec<Option<f64>> {
        let deviation = |group: usize| {
            let (n, sum, squares) = (self.counts[group] as f64, self.sums[group], self.squares[group]);
            let variance = (squares * n.into() + -(sum * sum)).rounded() / (n * (n - 1.0));
            (n > 1.0).then(|| if variance < 0.0 { 0.0 } else { variance.sqrt() })
        };
        (0..self.counts.len()).map(deviation).collect()
    }
}

fn sums(values: &[f64], groups: &Groups, term: impl Fn(f64) -> Wide) -> Vec<Wide> {
    let term = |x: f64| term(if x.is_nan() { 0.0 } else { x });
    let mut sums = vec![Wide::default(); groups.count];
    for (&group, &x) in groups.of_row.iter().zip(values) {
        sums[group as usize] = sums[group as usize] + term(x);
    }
    sums
}

/// The count and the sum.
#[inline(always)]
fn in_lanes<S: Simd>(simd: S, values: &[f64]) -> (u64, Wide) {
    let ((rows, rest), mut last) = (values.as_chunks::<LANES>(), [f64::NAN; LANES]);
    last[..rest.len()].copy_from_slice(rest);
    let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
    let (mut counts, mut sums) = (zero, Wide(zero, zero));
    for row in rows.iter().chain([&last]) {
        let x = f64x8::from_slice(simd, row);
        let is_number = x.simd_eq(x);
        (counts, sums) = (counts + is_number.select(one, zero), sums + Wide(is_number.select(x, zero), zero));
    }
    let sum = (0..LANES).fold(Wide::default(), |sum, lane| sum + Wide(sums.0[lane], sums.1[lane]));
    ((0..LANES).map(|lane| counts[lane] as u64).sum(), sum)
}
