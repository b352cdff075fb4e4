//! Holds probabilities against the share of signal among the rows that were given them.

use cutflow_numeric::{ln, map_f64, vectorised};
use cutflow_stats::interval::{Count, efficiency_error};
use serde::{Deserialize, Serialize};

use crate::ranking::{Keep, in_classes, rank};
use crate::review::Scored;

/// The most bins. Each holds about as many rows as the next, with the two classes counting equally.
const BINS: f64 = 20.0;
/// A bin expects so many rows of each class at least, so that its miss is Gaussian.
const LEAST_EXPECTED: f64 = 5.0;
/// A probability of 0 or 1 would make the log loss infinite.
const LEAST_PROBABILITY: f64 = 1e-15;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reliability {
    /// In rising order.
    pub bins: Vec<ReliabilityBin>,
    pub log_loss: f64,
    /// The mean square of the label minus the probability.
    pub brier: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ReliabilityBin {
    /// The least and the greatest probability.
    pub ends: [f64; 2],
    pub rows: usize,
    pub probability: f64,
    /// The share of signal.
    pub fraction: f64,
    pub fraction_error: f64,
    /// By how many standard deviations the fraction exceeds the probability.
    pub pull: f64,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    ends: [f64; 2],
    rows: usize,
    /// Of the background and of the signal.
    classes: [Count; 2],
    /// The weight of signal that the probabilities promise.
    expected: f64,
}

impl Reliability {
    /// The scores are probabilities.
    pub fn of(scored: &Scored) -> Self {
        let Scored { scores, labels, weights } = scored;
        let mut all = Tally::default();
        for row in 0..scores.len() {
            all.add_row(scores[row], labels[row], weights[row]);
        }
        let typical_weights = all.classes.map(|class| class.squares / class.sum);
        let signal_rows = labels.iter().filter(|&&label| label).count();
        let shares = [labels.len() - signal_rows, signal_rows].map(|rows| 0.5 / rows as f64);

        let mut tallies: Vec<Tally> = Vec::new();
        let mut open = Tally::default();
        let mut share = 0.0;
        let is_plain = weights.iter().all(|&weight| weight == 1.0);
        let order = rank(scores, labels, Keep::Below);
        for (place, ranked) in order.iter().enumerate() {
            // In this order each weight would miss the processor's cache, and most tables have none.
            let weight = if is_plain { 1.0 } else { weights[ranked.row()] };
            open.add_row(Keep::Below.orient(ranked.value()), ranked.label(), weight);
            share += shares[usize::from(ranked.label())];
            let is_full = share >= 1.0 / BINS && open.expects_enough(typical_weights);
            if is_full && !order.get(place + 1).is_some_and(|next| next.ties(ranked)) {
                tallies.push(std::mem::take(&mut open));
                share = 0.0;
            }
        }
        if open.rows > 0 {
            match tallies.last_mut() {
                Some(last) if !open.expects_enough(typical_weights) => last.add(&open),
                _ => tallies.push(open),
            }
        }

        let of_own_class = |(&score, &label): (&f64, &bool)| if label { score } else { 1.0 - score };
        let mut right: Vec<f64> = scores.iter().zip(labels).map(of_own_class).collect();
        let squares: f64 =
            right.iter().zip(weights).map(|(right, weight)| weight * (1.0 - right) * (1.0 - right)).sum();
        vectorised!(simd => map_f64(simd, &mut right, #[inline(always)] |right| ln(simd, right + LEAST_PROBABILITY)));
        let logarithms: f64 = right.iter().zip(weights).map(|(logarithm, weight)| weight * logarithm).sum();
        Self {
            bins: tallies.iter().map(|tally| tally.bin(typical_weights)).collect(),
            log_loss: -logarithms / all.weight(),
            brier: squares / all.weight(),
        }
    }

    pub fn chi2(&self) -> f64 {
        self.bins.iter().map(|bin| bin.pull * bin.pull).sum()
    }
}

impl Tally {
    #[inline]
    fn add_row(&mut self, probability: f64, label: bool, weight: f64) {
        let classes = in_classes(weight, label).map(|weight| Count { sum: weight, squares: weight * weight });
        self.add(&Self { ends: [probability; 2], rows: 1, classes, expected: weight * probability });
    }

    #[inline]
    fn add(&mut self, later: &Self) {
        self.ends = [if self.rows == 0 { later.ends[0] } else { self.ends[0] }, later.ends[1]];
        self.rows += later.rows;
        self.classes[0] += later.classes[0];
        self.classes[1] += later.classes[1];
        self.expected += later.expected;
    }

    fn weight(&self) -> f64 {
        self.classes[0].sum + self.classes[1].sum
    }

    fn expects_enough(&self, typical_weights: [f64; 2]) -> bool {
        self.weight() - self.expected >= LEAST_EXPECTED * typical_weights[0]
            && self.expected >= LEAST_EXPECTED * typical_weights[1]
    }

    fn bin(&self, typical_weights: [f64; 2]) -> ReliabilityBin {
        let mut all = self.classes[0];
        all += self.classes[1];
        let probability = self.expected / all.sum;
        let fraction = self.classes[1].sum / all.sum;
        // The variance is the expected one, since a bin that happens to lack a class would understate its own.
        let typical = [0, 1].map(|class| match self.classes[class] {
            Count { sum, squares } if sum > 0.0 => squares / sum,
            _ => typical_weights[class],
        });
        let spread = probability * typical[0] + (1.0 - probability) * typical[1];
        let variance = probability * (1.0 - probability) * spread / all.sum;
        ReliabilityBin {
            ends: self.ends,
            rows: self.rows,
            probability,
            fraction,
            fraction_error: efficiency_error(self.classes[1], all),
            pull: (fraction - probability) / variance.sqrt(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::gaussians;

    /// Bayes' probabilities for a signal that weighs a tenth, times a factor on the odds.
    fn reliability(seed: u64, factor: f64) -> Reliability {
        let sample = gaussians(3000, &[1.5], seed);
        let probability = |x: &f64| 1.0 / (1.0 + libm::exp(1.125 - 1.5 * x) * 15.0 / factor);
        let weights = sample.labels.iter().map(|&label| if label { 0.1 } else { 1.0 }).collect();
        Reliability::of(&Scored {
            scores: sample.features[0].iter().map(probability).collect(),
            labels: sample.labels,
            weights,
        })
    }

    #[test]
    fn true_probabilities_have_a_chi2_of_one_a_bin_and_wrong_ones_far_more() {
        let toys: Vec<Reliability> = (0..100).map(|seed| reliability(seed, 1.0)).collect();
        let bins: usize = toys.iter().map(|toy| toy.bins.len()).sum();
        let per_bin = toys.iter().map(Reliability::chi2).sum::<f64>() / bins as f64;
        assert!(bins > 1200 && (per_bin - 1.0).abs() < 0.12, "{per_bin} in {bins} bins");
        let wrong = reliability(0, 2.0);
        assert!(wrong.chi2() > 100.0 && wrong.log_loss > toys[0].log_loss && wrong.brier > toys[0].brier);
    }
}
