//! Bins, and the sums of weights in them.

use std::ops::{AddAssign, Range};
use std::sync::OnceLock;

use cutflow_numeric::{Sums, vectorised};
use libm::{exp10, log10};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::interval::{Count, Interval, poisson};

/// So many values are put in their bins at a time, which keeps them in the processor's fastest cache.
const BLOCK: usize = 1024;
/// Stands for the bin of a value that is too near an edge to be placed by arithmetic.
const NEAR_EDGE: u32 = u32::MAX;

/// Bins that hold their lower edge. The last one holds its upper edge too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bins {
    edges: Vec<f64>,
    /// Bins in a unit of length, if they are all as wide.
    density: Option<f64>,
    /// How far from its own number, in bins, that density puts any edge.
    slack: f64,
}

impl Bins {
    /// `edges` must rise, and be at least two.
    pub fn new(edges: Vec<f64>) -> Self {
        Self { edges, density: None, slack: 0.0 }
    }

    /// Edges are the decimal numbers that they look like: a value of 0.3 is in the bin that starts at 0.3.
    pub fn uniform(count: usize, [low, high]: [f64; 2]) -> Self {
        let width = high / count as f64 - low / count as f64;
        let decimals = (14.0 - log10(low.abs().max(high.abs())).ceil()).clamp(0.0, 300.0);
        let (scale, roundable) = (exp10(decimals), decimals <= 22.0 && width * exp10(decimals) > 1e4);
        let edge = |i: usize| low + i as f64 * width;
        let inner = (1..count).map(|i| if roundable { (edge(i) * scale).round() / scale + 0.0 } else { edge(i) });
        let edges: Vec<f64> = [low].into_iter().chain(inner).chain([high]).collect();
        let density = 1.0 / width;
        let misses = edges.iter().enumerate().map(|(i, edge)| ((edge - low) * density - i as f64).abs());
        Self { slack: misses.fold(0.0, f64::max), edges, density: Some(density) }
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

    /// As [`Self::find`] of each value, on vectors.
    pub fn locate(&self, values: &[f64], found: &mut [u32]) {
        /// Adding this rounds a small number to an integer, which it leaves in the low bits.
        const SHIFTER: f64 = (3u64 << 51) as f64;
        let Some(density) = self.density else {
            for (bin, &x) in found.iter_mut().zip(values) {
                *bin = self.find(x) as u32;
            }
            return;
        };
        let [low, high] = self.range();
        let none = self.count() as u32;
        let slack = self.slack;
        // The position never falls as x rises. So a value whose position is clear of every edge's is between them.
        let any_near = vectorised!(_ => {
            let mut any_near = false;
            for (bin, &x) in found.iter_mut().zip(values) {
                let position = (x - low) * density;
                let shifted = position + SHIFTER;
                let past_edge = position - (shifted - SHIFTER);
                let guess = (shifted.to_bits() as u32).wrapping_sub(u32::from(past_edge < 0.0));
                let is_inside = (x >= low) & (x <= high);
                let is_clear = past_edge.abs() > slack;
                any_near |= is_inside & !is_clear;
                let inner = if is_clear { guess } else { NEAR_EDGE };
                *bin = if is_inside { inner } else { none };
            }
            any_near
        });
        if any_near {
            for (bin, &x) in found.iter_mut().zip(values).filter(|(bin, _)| **bin == NEAR_EDGE) {
                *bin = self.find(x) as u32;
            }
        }
    }

    /// Counts the values that are in no bin.
    pub fn outside(&self, values: &[f64]) -> Outside {
        let [low, high] = self.range();
        vectorised!(_ => {
            let mut outside = Outside { of: values.len() as u64, ..Outside::default() };
            for &x in values {
                outside.below += u64::from(x < low);
                outside.above += u64::from(x > high);
                outside.unknown += u64::from(x.is_nan());
            }
            outside
        })
    }

    /// The sum of weights in each bin.
    pub fn fill(&self, values: &[f64], weights: Option<&[f64]>) -> Vec<Count> {
        let fill_batch = |rows: Range<usize>| {
            let mut cells = Cells::new(self.count() + 1, weights.is_some());
            let mut found = [0; BLOCK];
            for start in rows.clone().step_by(BLOCK) {
                let block = start..rows.end.min(start + BLOCK);
                let found = &mut found[..block.len()];
                self.locate(&values[block.clone()], found);
                cells.add(found, weights.map(|weights| &weights[block]));
            }
            cells
        };
        let batches = Cells::batches(values.len(), self.count());
        let total = batches.into_par_iter().map(fill_batch).reduce_with(Cells::merged);
        let mut counts = total.map(|cells| cells.counts()).unwrap_or_default();
        counts.truncate(self.count());
        counts
    }
}

/// How many of some values are in no bin.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Outside {
    pub below: u64,
    pub above: u64,
    /// NaN.
    pub unknown: u64,
    /// The number of all values.
    pub of: u64,
}

impl AddAssign for Outside {
    fn add_assign(&mut self, other: Self) {
        self.below += other.below;
        self.above += other.above;
        self.unknown += other.unknown;
        self.of += other.of;
    }
}

/// The contents of numbered bins. They are exact, so they do not depend on how the rows were divided.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cells {
    Rows(Vec<u64>),
    /// The sums of the weights and of their squares.
    Weights(Vec<Sums<2>>),
}

impl Cells {
    pub fn new(count: usize, is_weighted: bool) -> Self {
        if is_weighted { Self::Weights(vec![Sums::default(); count]) } else { Self::Rows(vec![0; count]) }
    }

    /// Divides some entries among the threads, in at least one batch. Each is large enough to pay for its own cells.
    pub fn batches(entries: usize, cells: usize) -> Vec<Range<usize>> {
        let count = (entries / (8 * cells).max(1 << 17)).clamp(1, rayon::current_num_threads());
        (0..count).map(|batch| entries * batch / count..entries * (batch + 1) / count).collect()
    }

    /// Adds an entry to each of these cells. There must be weights if the cells were made for them.
    pub fn add(&mut self, cells: &[u32], weights: Option<&[f64]>) {
        match self {
            Self::Rows(counts) => {
                let counts = counts.as_mut_slice();
                for &cell in cells {
                    counts[cell as usize] += 1;
                }
            }
            Self::Weights(sums) => {
                let sums = sums.as_mut_slice();
                vectorised!(_ => for (&cell, &weight) in cells.iter().zip(weights.unwrap_or_default()) {
                    sums[cell as usize].add([weight, weight * weight]);
                });
            }
        }
    }

    /// Adds each cell of `other`, which is weighted alike, to the cell that `place` gives for it.
    pub fn merge(&mut self, other: &Self, place: impl Fn(usize) -> usize) {
        match (self, other) {
            (Self::Rows(ours), Self::Rows(theirs)) => {
                for (cell, count) in theirs.iter().enumerate() {
                    ours[place(cell)] += count;
                }
            }
            (Self::Weights(ours), Self::Weights(theirs)) => {
                for (cell, sums) in theirs.iter().enumerate() {
                    ours[place(cell)] += sums;
                }
            }
            _ => unreachable!("the parts of one histogram are weighted alike"),
        }
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.merge(&other, |cell| cell);
        self
    }

    pub fn counts(&self) -> Vec<Count> {
        let rounded = |sums: &Sums<2>| {
            let [sum, squares] = sums.to_sums();
            Count { sum: sum.value(), squares: squares.value() }
        };
        match self {
            Self::Rows(counts) => counts.iter().map(|&rows| Count::of_rows(rows as f64)).collect(),
            Self::Weights(sums) => sums.iter().map(rounded).collect(),
        }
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
    fn vectors_put_each_value_in_the_bin_that_its_edges_say() {
        for (count, range) in [(100, [-0.3, 0.7]), (7, [0.0, 1.0]), (3, [1e15, 1e15 + 1.0]), (4, [-1e308, 1e308])] {
            let bins = Bins::uniform(count, range);
            let mut values = vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
            for [low, high] in bins.spans() {
                values.extend([low.next_down(), low, low.next_up(), 0.5 * low + 0.5 * high, high, high.next_up()]);
            }
            let mut found = vec![0; values.len()];
            bins.locate(&values, &mut found);
            let by_search = Bins::new(bins.edges().to_vec());
            assert_eq!(found, Vec::from_iter(values.iter().map(|&x| by_search.find(x) as u32)));
        }
    }

    #[test]
    fn the_error_bar_of_a_large_count_is_still_garwoods() {
        let (ours, exact) = (garwood(30.0), poisson(30.0));
        assert!((ours.low - exact.low).abs().max((ours.high - exact.high).abs()) < 1e-3 * (exact.high - exact.low));
    }
}
