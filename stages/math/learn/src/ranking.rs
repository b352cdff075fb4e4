//! Orders rows from the most to the least signal-like, and takes the area under the ROC curve from that order.

use bytemuck::Zeroable;
use cutflow_boosting::{Edges, MAX_BINS};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// More rows than this are first dealt into bins, so many at a time, and each bin is sorted in the processor's cache.
const CHUNK_ROWS: usize = 1 << 16;
/// The edges of those bins come from so many rows.
const SAMPLED_ROWS: usize = 2048;
/// Fewer rows are sorted by comparison.
const COUNTED_ROWS: usize = 512;
const DIGIT_BITS: u32 = 11;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    /// Rows at or above the threshold pass.
    #[default]
    Above,
    /// Rows at or below the threshold pass.
    Below,
}

impl Keep {
    /// False for NaN.
    pub fn passes(self, value: f64, threshold: f64) -> bool {
        self.orient(value) >= self.orient(threshold)
    }

    /// Turns a value so that rows above a threshold pass, and turns it back.
    pub(crate) fn orient(self, value: f64) -> f64 {
        if self == Self::Above { value + 0.0 } else { 0.0 - value }
    }
}

/// A row's value, number and label, packed so that integer order is falling value, with NaN last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Zeroable)]
pub(crate) struct Ranked(u128);

/// Its own inverse: the bits of a positive number fall as it rises, and those of a negative one come after them.
fn flip(bits: u64) -> u64 {
    if bits >> 63 == 0 { bits ^ (u64::MAX >> 1) } else { bits }
}

impl Ranked {
    pub fn new(value: f64, row: usize, label: bool) -> Self {
        let key = if value.is_nan() { u64::MAX } else { flip(value.to_bits()) };
        Self(u128::from(key) << 64 | (row as u128) << 1 | u128::from(label))
    }

    fn key(self) -> u64 {
        (self.0 >> 64) as u64
    }

    pub fn value(self) -> f64 {
        f64::from_bits(flip(self.key()))
    }

    pub fn row(self) -> usize {
        (self.0 as u64 >> 1) as usize
    }

    pub fn label(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn ties(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

pub(crate) fn rank(values: &[f64], labels: &[bool], keep: Keep) -> Vec<Ranked> {
    let ranked = |row: usize| Ranked::new(keep.orient(values[row]), row, labels[row]);
    if values.len() <= CHUNK_ROWS {
        let mut order: Vec<Ranked> = (0..values.len()).map(ranked).collect();
        sort(&mut order, &mut Vec::new());
        return order;
    }
    let (bins, counts) = bin(values, keep);
    let totals = (0..MAX_BINS).map(|bin| counts.iter().map(|counts| counts[bin]).sum());
    let mut order = bytemuck::zeroed_vec(values.len());
    // Each chunk has its own stretch of each bin.
    let mut places = Vec::from_iter(counts.iter().map(|_| Vec::new()));
    let mut rest = &mut order[..];
    for bin in 0..MAX_BINS {
        for (places, counts) in places.iter_mut().zip(&counts) {
            places.push(rest.split_off_mut(..counts[bin]).expect("each row was counted once").iter_mut());
        }
    }
    places.into_par_iter().zip(bins.par_chunks(CHUNK_ROWS)).enumerate().for_each(|(chunk, (mut places, bins))| {
        for (row, &bin) in (chunk * CHUNK_ROWS..).zip(bins) {
            *places[usize::from(bin)].next().expect("each row was counted") = ranked(row);
        }
    });
    let mut rest = &mut order[..];
    let dealt: Vec<_> = totals.filter_map(|rows| rest.split_off_mut(..rows)).collect();
    dealt.into_par_iter().for_each_init(Vec::new, |spare, rows| sort(rows, spare));
    order
}

/// Each row's bin, from the most signal-like, and for each chunk the rows in each bin.
fn bin(values: &[f64], keep: Keep) -> (Vec<u8>, Vec<[usize; MAX_BINS]>) {
    let sampled = (0..values.len()).step_by(values.len() / SAMPLED_ROWS).filter(|&row| values[row].is_finite());
    let edges = Edges::at_quantiles(values, &sampled.collect::<Vec<_>>(), MAX_BINS);
    let mut bins = vec![0; values.len()];
    let count = |(values, bins): (&[f64], &mut [u8])| {
        let mut counts = [0; MAX_BINS];
        edges.find(values, bins);
        for (bin, value) in bins.iter_mut().zip(values) {
            // NaN is in bin 0, and must come last.
            *bin = if keep == Keep::Above || value.is_nan() { !*bin } else { *bin };
            counts[usize::from(*bin)] += 1;
        }
        counts
    };
    let counts = values.par_chunks(CHUNK_ROWS).zip(bins.par_chunks_mut(CHUNK_ROWS)).map(count).collect();
    (bins, counts)
}

/// Counts by the two leading digits in which the values differ, and compares only where those agree. That takes a
/// third of the time of comparing throughout.
fn sort(order: &mut [Ranked], spare: &mut Vec<Ranked>) {
    if order.len() < COUNTED_ROWS || order.is_sorted() {
        return order.sort_unstable();
    }
    let (low, high) = order.iter().fold((u64::MAX, 0), |(low, high), row| (row.key().min(low), row.key().max(high)));
    let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(2 * DIGIT_BITS);
    let leading = |row: &Ranked| ((row.key() - low) >> shift) as usize;
    let digit = |row: &Ranked, place: u32| (leading(row) >> (place * DIGIT_BITS)) % (1 << DIGIT_BITS);
    let mut starts = [[0u32; 1 << DIGIT_BITS]; 2];
    for row in order.iter() {
        for place in 0..2 {
            starts[place as usize][digit(row, place)] += 1;
        }
    }
    let mut deal = |place: u32, from: &[Ranked], to: &mut [Ranked]| {
        let starts = &mut starts[place as usize];
        let mut before = 0;
        for start in starts.iter_mut() {
            let count = *start;
            *start = before;
            before += count;
        }
        for row in from {
            let start = &mut starts[digit(row, place)];
            to[*start as usize] = *row;
            *start += 1;
        }
    };
    spare.resize(order.len(), Ranked(0));
    deal(0, order, spare);
    deal(1, spare, order);
    let mut sorted = 1;
    while let Some(found) = order[sorted - 1..].windows(2).position(|pair| pair[0] > pair[1]) {
        let (before, after) = order.split_at(sorted + found);
        let alike = |row: &&Ranked| leading(row) == leading(&after[0]);
        let start = before.len() - before.iter().rev().take_while(alike).count();
        sorted = before.len() + after.iter().take_while(alike).count();
        order[start..sorted].sort_unstable();
    }
}

/// A row's weight as background and as signal, without a branch.
#[inline(always)]
pub(crate) fn in_classes(weight: f64, label: bool) -> [f64; 2] {
    let mask = u64::from(label).wrapping_neg();
    [!mask, mask].map(|mask| f64::from_bits(weight.to_bits() & mask))
}

/// Calls `visit` with each place in the order, and the weights of the background and the signal rows ahead of it, ties
/// counting half. `weight` too is of a place. Returns the weights of the two classes.
#[inline(always)]
pub(crate) fn walk(
    order: &[Ranked],
    weight: impl Fn(usize) -> f64,
    mut visit: impl FnMut(usize, [f64; 2]),
) -> [f64; 2] {
    let mut ahead = [0.0; 2];
    let mut after = [0.0; 2];
    let mut first = 0;
    for (place, row) in order.iter().enumerate() {
        let [as_background, as_signal] = in_classes(weight(place), row.label());
        after = [after[0] + as_background, after[1] + as_signal];
        if !order.get(place + 1).is_some_and(|next| next.ties(row)) {
            let middle = [0.5 * (ahead[0] + after[0]), 0.5 * (ahead[1] + after[1])];
            for tied in first..place {
                visit(tied, middle);
            }
            visit(place, middle);
            ahead = after;
            first = place + 1;
        }
    }
    ahead
}

/// The probability that a signal row ranks ahead of a background one, and the weights of the two classes.
pub(crate) fn auc(order: &[Ranked], weight: impl Fn(usize) -> f64 + Copy) -> (f64, [f64; 2]) {
    let mut pairs = 0.0;
    let sums =
        walk(order, weight, |place, ahead| pairs += in_classes(weight(place), order[place].label())[0] * ahead[1]);
    (pairs / (sums[0] * sums[1]), sums)
}

/// The AUC of rows as they come.
pub(crate) fn area(scores: &[f64], labels: &[bool], weights: &[f64]) -> f64 {
    let order = rank(scores, labels, Keep::Above);
    auc(&order, |place| weights[order[place].row()]).0
}

#[cfg(test)]
mod tests {
    use cutflow_numeric::Rng;

    use super::*;

    #[test]
    fn auc_counts_the_ordered_pairs_with_ties_and_signed_weights() {
        let mut rng = Rng::new(1, 0);
        let labels: Vec<bool> = (0..300).map(|_| rng.chance(0.3)).collect();
        let values: Vec<f64> = labels.iter().map(|&label| (3.0 * rng.normal()).round() + f64::from(label)).collect();
        let weights: Vec<f64> = labels.iter().map(|_| rng.between(-0.5, 2.0)).collect();
        let mut ordered = 0.0;
        let mut all = 0.0;
        for (i, j) in (0..300).flat_map(|i| (0..300).map(move |j| (i, j))).filter(|&(i, j)| labels[i] && !labels[j]) {
            all += weights[i] * weights[j];
            ordered += weights[i] * weights[j] * (f64::from(values[i] > values[j]) + f64::from(values[i] >= values[j]));
        }
        assert!((area(&values, &labels, &weights) - 0.5 * ordered / all).abs() < 1e-12);
    }

    #[test]
    fn the_order_is_that_of_a_plain_sort_with_ties_clumps_and_odd_values() {
        let mut rng = Rng::new(2, 0);
        let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1e300];
        for (rows, keep) in [(5000, Keep::Above), (150_000, Keep::Above), (150_000, Keep::Below)] {
            let value = |row: usize| match rng.below(4) {
                0 => odd[row % odd.len()],
                1 => rng.normal().round(),
                2 => 1.0 - 1e-9 * rng.uniform(),
                _ => rng.normal(),
            };
            let values: Vec<f64> = (0..rows).map(value).collect();
            let signed = |row: usize| if keep == Keep::Above { -values[row] } else { values[row] };
            let mut expected: Vec<usize> = (0..rows).collect();
            expected.sort_by(|&a, &b| {
                signed(a).partial_cmp(&signed(b)).unwrap_or(values[a].is_nan().cmp(&values[b].is_nan()))
            });
            assert!(rank(&values, &vec![true; rows], keep).into_iter().map(Ranked::row).eq(expected));
        }
    }
}
