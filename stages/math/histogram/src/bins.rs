//! The bins of one axis, and finding the bin of a value.

use std::fmt;
use std::ops::{AddAssign, Range};

use cutflow_numeric::{SHIFTER, vectorised};
use libm::{exp10, log10};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Cells, Count};

/// So many values are put in their bins at a time, which keeps them in the processor's fastest cache.
const BLOCK: usize = 1024;
/// Edges that lie further than so many bins from their even places are searched.
const MAX_SLACK: f64 = 0.01;
/// With so few edges, comparing a value with all of them on vectors is quicker than a search.
const FEW_EDGES: usize = 64;
/// Edges that differ by this share of a bin are the same edge, computed in two ways.
const SAME_EDGE: f64 = 1e-5;

/// Bins that hold their lower edge. The last one holds its upper edge too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bins {
    edges: Vec<f64>,
    /// Bins in a unit of length, if they are all as wide.
    density: Option<f64>,
    /// How far from its own number, in bins, that density puts any edge.
    slack: f64,
}

impl PartialEq for Bins {
    fn eq(&self, other: &Self) -> bool {
        self.edges == other.edges
    }
}

impl Bins {
    /// `edges` must rise, and be at least two. The first and the last may be infinite.
    pub fn new(edges: Vec<f64>) -> Self {
        let (Some(&low), Some(&high)) = (edges.first(), edges.last()) else { return Self::searched(edges) };
        let count = (edges.len() - 1) as f64;
        let density = 1.0 / (high / count - low / count);
        let misses = edges.iter().enumerate().map(|(i, edge)| ((edge - low) * density - i as f64).abs());
        let slack = misses.fold(0.0, f64::max);
        let is_even = density.is_normal() && slack < MAX_SLACK;
        if is_even { Self { edges, density: Some(density), slack } } else { Self::searched(edges) }
    }

    fn searched(edges: Vec<f64>) -> Self {
        Self { edges, density: None, slack: 0.0 }
    }

    /// Edges are the decimal numbers that they look like: a value of 0.3 is in the bin that starts at 0.3.
    pub fn uniform(count: usize, [low, high]: [f64; 2]) -> Self {
        let width = high / count as f64 - low / count as f64;
        let decimals = (14.0 - log10(low.abs().max(high.abs())).ceil()).clamp(0.0, 300.0);
        let scale = exp10(decimals);
        let roundable = decimals <= 22.0 && width * exp10(decimals) > 1e4;
        let edge = |i: usize| low + i as f64 * width;
        let inner = (1..count).map(|i| if roundable { (edge(i) * scale).round() / scale + 0.0 } else { edge(i) });
        Self::new([low].into_iter().chain(inner).chain([high]).collect())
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
        let count = self.count();
        let [low, high] = self.range();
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

    /// The place of `x` among the bins and their flow: 0 below them, then each bin, then above them. NaN is past all.
    #[inline]
    pub fn place(&self, x: f64) -> usize {
        match self.find(x) {
            bin if bin < self.count() => bin + 1,
            _ if x < self.edges[0] => 0,
            none => none + 1 + usize::from(x.is_nan()),
        }
    }

    /// As [`Self::place`] of each value, on vectors.
    pub fn places(&self, values: &[f64], found: &mut [u32]) {
        match self.density {
            Some(density) => self.places_by_arithmetic(density, values, found),
            None if self.edges.len() <= FEW_EDGES => vectorised!(_ => places_by_comparing(&self.edges, values, found)),
            None => {
                for (place, &x) in found.iter_mut().zip(values) {
                    *place = self.place(x) as u32;
                }
            }
        }
    }

    fn places_by_arithmetic(&self, density: f64, values: &[f64], found: &mut [u32]) {
        let above = self.count() as f64 + 1.0;
        let ruler = Ruler { low: self.edges[0], density, above, clear: 0.5 - self.slack - 2.0 * f64::EPSILON * above };
        if vectorised!(_ => ruler.places(values, found)) {
            for (place, &x) in found.iter_mut().zip(values).filter(|(_, x)| ruler.is_near_edge(ruler.position(**x))) {
                *place = self.place(x) as u32;
            }
        }
    }

    /// As [`Self::find`] of each value, on vectors.
    pub fn locate(&self, values: &[f64], found: &mut [u32]) {
        self.places(values, found);
        let none = self.count() as u32;
        vectorised!(_ => for bin in found.iter_mut() {
            *bin = bin.wrapping_sub(1).min(none);
        });
    }

    /// The position of the edge that `x` stands for, although rounding may have moved either a little.
    pub fn edge_at(&self, x: f64) -> Option<usize> {
        let above = self.edges.partition_point(|&edge| edge < x).min(self.count());
        let is_near = |&position: &usize| {
            let edge = self.edges[position];
            let neighbours = [position.saturating_sub(1), (position + 1).min(self.count())];
            let gaps = neighbours.map(|other| (self.edges[other] - edge).abs());
            let width = gaps.into_iter().filter(|gap| gap.is_normal()).reduce(f64::min).unwrap_or(0.0);
            edge == x || (edge - x).abs() <= SAME_EDGE * width
        };
        [above, above.saturating_sub(1)].into_iter().find(is_near)
    }

    /// Whether these are the same bins, but for rounding.
    pub fn matches(&self, other: &Self) -> bool {
        let is_same = |(position, &edge): (usize, &f64)| self.edge_at(edge) == Some(position);
        self == other || (self.count() == other.count() && other.edges.iter().enumerate().all(is_same))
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

/// Places values in bins of equal width by arithmetic.
#[derive(Clone, Copy)]
struct Ruler {
    low: f64,
    density: f64,
    /// The place of the overflow.
    above: f64,
    /// The position never falls as x rises. So a value that is nearer than this to a place's middle is in that place.
    clear: f64,
}

impl Ruler {
    /// A place's middle is an integer.
    #[inline(always)]
    fn position(self, x: f64) -> f64 {
        let position = (x - self.low) * self.density + 0.5;
        let position = if position < 0.0 { 0.0 } else { position };
        let position = if position > self.above { self.above } else { position };
        if x.is_nan() { self.above + 1.0 } else { position }
    }

    #[inline(always)]
    fn is_near_edge(self, position: f64) -> bool {
        (position - (position + SHIFTER - SHIFTER)).abs() >= self.clear
    }

    /// Says whether any value was too near an edge for its place to be sure.
    #[inline(always)]
    fn places(self, values: &[f64], found: &mut [u32]) -> bool {
        let mut near = 0u64;
        for (place, &x) in found.iter_mut().zip(values) {
            let position = self.position(x);
            near += u64::from(self.is_near_edge(position));
            *place = (position + SHIFTER).to_bits() as u32;
        }
        near > 0
    }
}

/// A value's place is the number of lower edges that it has reached.
#[inline(always)]
fn places_by_comparing(edges: &[f64], values: &[f64], found: &mut [u32]) {
    let Some((&high, lower_edges)) = edges.split_last() else { return };
    let unknown = edges.len() as u32 + 1;
    let (fours, rest) = lower_edges.as_chunks::<4>();
    // Nothing reaches NaN, so it pads the last four.
    let mut last_four = [f64::NAN; 4];
    last_four[..rest.len()].copy_from_slice(rest);
    let reached =
        |x: f64, [a, b, c, d]: [f64; 4]| u64::from(x >= a) + u64::from(x >= b) + u64::from(x >= c) + u64::from(x >= d);
    for (found, values) in found.chunks_mut(BLOCK).zip(values.chunks(BLOCK)) {
        let mut counts = [0u64; BLOCK];
        for &four in fours {
            for (count, &x) in counts.iter_mut().zip(values) {
                *count += reached(x, four);
            }
        }
        for ((place, count), &x) in found.iter_mut().zip(&counts).zip(values) {
            let count = count + reached(x, last_four) + u64::from(x > high);
            *place = if x.is_nan() { unknown } else { count as u32 };
        }
    }
}

impl fmt::Display for Bins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_LISTED: usize = 12;
        let [low, high] = self.range();
        match self.width() {
            None if self.edges.len() <= MAX_LISTED => write!(f, "the edges {:?}", self.edges),
            None => write!(f, "{} unequal bins from {low} to {high}", self.count()),
            Some(_) => write!(f, "{} bins from {low} to {high}", self.count()),
        }
    }
}

/// How many of some values are in no bin.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Outside {
    pub below: u64,
    pub above: u64,
    /// The values that are NaN.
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
            let by_search = Bins::searched(bins.edges().to_vec());
            assert_eq!(found, Vec::from_iter(values.iter().map(|&x| by_search.find(x) as u32)));
        }
    }

    #[test]
    fn unequal_and_infinite_bins_have_their_flow_places() {
        let values = [f64::NEG_INFINITY, 19.0, 20.0, 50.0, 60.0, 61.0, f64::INFINITY, f64::NAN];
        for (last, expected) in [(60.0, [0, 0, 1, 2, 2, 3, 3, 4]), (f64::INFINITY, [0, 0, 1, 2, 2, 2, 2, 4])] {
            let bins = Bins::new(vec![20.0, 50.0, last]);
            let mut found = [0; 8];
            bins.places(&values, &mut found);
            assert_eq!(found, expected);
            assert_eq!(values.map(|x| bins.place(x) as u32), expected);
        }
    }

    #[test]
    fn edges_that_differ_by_rounding_match() {
        let computed = Bins::new((0..=10).map(|i| f64::from(i) * 0.1).collect());
        assert!(computed != Bins::uniform(10, [0.0, 1.0]) && computed.matches(&Bins::uniform(10, [0.0, 1.0])));
        assert!(!computed.matches(&Bins::uniform(10, [0.0, 1.001])));
        assert_eq!([0.3, 0.35, 1.0, 2.0].map(|x| computed.edge_at(x)), [Some(3), None, Some(10), None]);
    }
}
