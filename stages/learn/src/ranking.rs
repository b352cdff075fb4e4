//! Orders rows from the most to the least signal-like, and takes the area under the ROC curve from that order.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Fewer rows are sorted on one thread.
const PARALLEL_ROWS: usize = 1 << 17;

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
    /// Turns a value so that rows above a threshold pass, and turns it back.
    pub(crate) fn orient(self, value: f64) -> f64 {
        if self == Self::Above { value + 0.0 } else { 0.0 - value }
    }
}

/// A row's value, number and label, packed so that whole-number order is falling value, with NaN last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ranked(u128);

/// Its own inverse: the bits of a positive number fall as it rises, and those of a negative one come after them.
fn flip(bits: u64) -> u64 {
    if bits >> 63 == 0 { bits ^ (u64::MAX >> 1) } else { bits }
}

impl Ranked {
    pub fn value(self) -> f64 {
        f64::from_bits(flip((self.0 >> 64) as u64))
    }

    pub fn row(self) -> usize {
        (self.0 as u64 >> 1) as usize
    }

    pub fn label(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn ties(&self, other: &Self) -> bool {
        self.0 >> 64 == other.0 >> 64
    }
}

pub(crate) fn rank(values: &[f64], labels: &[bool], keep: Keep) -> Vec<Ranked> {
    let pack = |(row, (&value, &label)): (usize, (&f64, &bool))| {
        let key = if value.is_nan() { u64::MAX } else { flip(keep.orient(value).to_bits()) };
        Ranked(u128::from(key) << 64 | (row as u128) << 1 | u128::from(label))
    };
    let mut order: Vec<Ranked> = values.iter().zip(labels).enumerate().map(pack).collect();
    sort(&mut order);
    order
}

fn sort(order: &mut [Ranked]) {
    if order.len() < PARALLEL_ROWS {
        return order.sort_unstable();
    }
    let (front, _, back) = order.select_nth_unstable(order.len() / 2);
    rayon::join(|| sort(front), || sort(back));
}

/// Calls `visit` with each row and the weights of the false and the true rows ahead of it, ties counting half.
/// Returns the weights of the two classes.
#[inline]
pub(crate) fn walk(
    order: &[Ranked],
    weight: impl Fn(usize) -> f64,
    mut visit: impl FnMut(Ranked, [f64; 2]),
) -> [f64; 2] {
    let mut ahead = [0.0; 2];
    for tied in order.chunk_by(Ranked::ties) {
        let mut after = ahead;
        for row in tied {
            let (weight, is_true) = (weight(row.row()), f64::from(u8::from(row.label())));
            after = [after[0] + weight * (1.0 - is_true), after[1] + weight * is_true];
        }
        tied.iter().for_each(|&row| visit(row, [0.5 * (ahead[0] + after[0]), 0.5 * (ahead[1] + after[1])]));
        ahead = after;
    }
    ahead
}

/// The probability that a true row ranks ahead of a false one, and the weights of the two classes.
pub(crate) fn auc(order: &[Ranked], weight: impl Fn(usize) -> f64 + Copy) -> (f64, [f64; 2]) {
    let mut pairs = 0.0;
    let sums =
        walk(order, weight, |row, ahead| pairs += f64::from(u8::from(!row.label())) * weight(row.row()) * ahead[1]);
    (pairs / (sums[0] * sums[1]), sums)
}

/// The shortest decimal well inside the gap between the last value that passes and the first that fails, so that
/// `>` and `>=` select the same rows.
pub(crate) fn threshold_between(failing: f64, passing: f64) -> f64 {
    let low = if failing.is_finite() { failing } else { passing.min(f64::MAX) - passing.abs().clamp(1e-3, 1e300) };
    let high = if passing.is_finite() { passing } else { low + low.abs().clamp(1e-3, 1e300) };
    let (middle, quarter) = (0.5 * low + 0.5 * high, 0.25 * high - 0.25 * low);
    let candidates = std::iter::once(0.0).chain((1..=17).map(|digits| rounded(middle, digits)));
    candidates.into_iter().find(|&x| (x - middle).abs() <= quarter && failing < x && x < passing).unwrap_or(passing)
}

/// To significant decimal digits.
pub(crate) fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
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
        let (mut ordered, mut all) = (0.0, 0.0);
        for (i, j) in (0..300).flat_map(|i| (0..300).map(move |j| (i, j))).filter(|&(i, j)| labels[i] && !labels[j]) {
            all += weights[i] * weights[j];
            ordered += weights[i] * weights[j] * (f64::from(values[i] > values[j]) + f64::from(values[i] >= values[j]));
        }
        let ours = |keep| auc(&rank(&values, &labels, keep), |row| weights[row]).0;
        assert!((ours(Keep::Above) - 0.5 * ordered / all).abs() < 1e-12);
        assert!((ours(Keep::Below) + ours(Keep::Above) - 1.0).abs() < 1e-12);
    }

    #[test]
    fn thresholds_are_short_and_strictly_inside_their_gap() {
        assert_eq!(threshold_between(0.4871, 0.5212), 0.5);
        assert_eq!(threshold_between(3.0, 4.0), 3.5);
        assert_eq!(threshold_between(1.0, 1f64.next_up()), 1f64.next_up());
        assert!(threshold_between(f64::NEG_INFINITY, 0.0) < 0.0);
        assert!(threshold_between(2.0, f64::INFINITY).is_finite());
    }
}
