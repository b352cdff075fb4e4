//! Bins, and the sums of weights in them.

use std::ops::{AddAssign, Range};
use std::sync::OnceLock;

use libm::{exp10, log10};
use rayon::prelude::*;

use crate::interval::{Count, Interval, poisson};

/// Bins that hold their lower edge. The last one holds its upper edge too.
#[derive(Clone, Debug)]
pub struct Bins {
    edges: Vec<f64>,
    /// Bins in a unit of length, if they are all as wide.
    density: Option<f64>,
}

impl Bins {
    /// `edges` must rise, and be at least two.
    pub fn new(edges: Vec<f64>) -> Self {
        Self { edges, density: None }
    }

    /// Edges are the decimal numbers that they look like: a value of 0.3 is in the bin that starts at 0.3.
    pub fn uniform(count: usize, [low, high]: [f64; 2]) -> Self {
        let width = high / count as f64 - low / count as f64;
        let decimals = (14.0 - log10(low.abs().max(high.abs())).ceil()).clamp(0.0, 300.0);
        let (scale, roundable) = (exp10(decimals), decimals <= 22.0 && width * exp10(decimals) > 1e4);
        let edge = |i: usize| low + i as f64 * width;
        let inner = (1..count).map(|i| if roundable { (edge(i) * scale).round() / scale + 0.0 } else { edge(i) });
        Self { edges: [low].into_iter().chain(inner).chain([high]).collect(), density: Some(1.0 / width) }
    }

    /// About `count` bins of a round width that cover the range.
    pub fn round(count: usize, [low, high]: [f64; 2]) -> Self {
        let least = 0.8 * (high / count as f64 - low / count as f64);
        let power = log10(least).floor();
        // Dividing by a power of ten gives the number that is written, where multiplying by its inverse may not.
        let scaled = |digits: f64| if power < 0.0 { digits / exp10(-power) } else { digits * exp10(power) };
        let digit = [1.0, 2.0, 2.5, 5.0].into_iter().find(|&digit| scaled(digit) >= least).unwrap_or(10.0);
        let [first, last] = [(low / scaled(digit)).floor(), (high / scaled(digit)).ceil()];
        match [scaled(first * digit), scaled(last * digit)] {
            [from, to] if from <= low && to >= high && (to - from).is_finite() => {
                Self::uniform((last - first) as usize, [from, to])
            }
            _ => Self::uniform(count, [low, high]),
        }
    }

    /// Bins of equal width on a log axis. The range must be positive.
    pub fn logarithmic(count: usize, range: [f64; 2]) -> Self {
        let mut edges: Vec<f64> = Self::uniform(count, range.map(log10)).edges.into_iter().map(exp10).collect();
        (edges[0], edges[count]) = (range[0], range[1]);
        Self::new(edges)
    }

    pub fn edges(&self) -> &[f64] {
        &self.edges
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.edges.len() - 1
    }

    #[inline]
    pub fn range(&self) -> [f64; 2] {
        [self.edges[0], self.edges[self.count()]]
    }

    pub fn spans(&self) -> impl Iterator<Item = [f64; 2]> {
        self.edges.windows(2).map(|pair| [pair[0], pair[1]])
    }

    /// The bins' width, if they share one.
    pub fn width(&self) -> Option<f64> {
        let first = self.edges[1] - self.edges[0];
        self.spans().all(|[low, high]| ((high - low) / first - 1.0).abs() < 1e-6).then_some(first)
    }

    /// The bin of `x`, or [`Bins::count`] if it is in none.
    #[inline(always)]
    pub fn find(&self, x: f64) -> usize {
        let (count, [low, high]) = (self.count(), self.range());
        if !(x >= low && x <= high) {
            return count;
        }
        if let Some(density) = self.density {
            let guess = (((x - low) * density) as u32 as usize).min(count - 1);
            if x >= self.edges[guess] && x < self.edges[guess + 1] {
                return guess;
            }
        }
        self.edges[1..count].partition_point(|&edge| edge <= x)
    }

    /// The sum of weights in each bin.
    pub fn fill(&self, values: &[f64], weights: Option<&[f64]>) -> Vec<Count> {
        let mut counts = tally(values.len(), self.count() + 1, |rows, counts: &mut [Count]| match weights {
            Some(weights) => rows.for_each(|row| counts[self.find(values[row])].add(weights[row])),
            None => values[rows].iter().for_each(|&x| counts[self.find(x)].add(1.0)),
        });
        counts.truncate(self.count());
        counts
    }
}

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

/// The error bar of a bin: Garwood's interval for a count of rows, and the root of the squared weights otherwise.
pub fn error_bar(count: Count) -> Interval {
    /// From here on the interval is its asymptotic form to a thousandth of its length.
    const LARGE: usize = 30;
    static SMALL: [OnceLock<Interval>; LARGE] = [const { OnceLock::new() }; LARGE];
    let Count { sum, squares } = count;
    if sum != squares || sum != sum.round() {
        Interval { low: sum - squares.sqrt(), high: sum + squares.sqrt() }
    } else if let Some(small) = SMALL.get(sum as usize) {
        *small.get_or_init(|| poisson(sum))
    } else {
        Interval { low: sum - (sum - 1.0 / 3.0).sqrt(), high: sum + 1.0 + (sum + 2.0 / 3.0).sqrt() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_on_an_edge_is_in_the_bin_that_starts_there() {
        let bins = Bins::uniform(100, [-0.3, 0.7]);
        for i in 0..100 {
            let edge: f64 = format!("{:.2}", f64::from(i - 30) / 100.0).parse().unwrap();
            assert_eq!(
                (bins.find(edge), bins.find(edge.next_down())),
                (i as usize, if i == 0 { 100 } else { i as usize - 1 })
            );
        }
        assert_eq!([0.7, 0.71, f64::NAN].map(|x| bins.find(x)), [99, 100, 100]);
        assert_eq!(Bins::logarithmic(3, [0.1, 100.0]).edges(), [0.1, 1.0, 10.0, 100.0]);
    }

    #[test]
    fn the_error_bar_of_a_large_count_is_still_garwoods() {
        let (ours, exact) = (error_bar(Count { sum: 30.0, squares: 30.0 }), poisson(30.0));
        assert!((ours.low - exact.low).abs().max((ours.high - exact.high).abs()) < 1e-3 * (exact.high - exact.low));
    }
}
