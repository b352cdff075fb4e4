//! The numbers behind a review's plots: score distributions, ROC curves and correlations.

use crate::ranking::{Keep, rank, walk};
use crate::sample::take;

/// Some rows with their scores.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scored {
    pub scores: Vec<f64>,
    pub labels: Vec<bool>,
    pub weights: Vec<f64>,
}

impl Scored {
    pub fn pooled<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.scores.extend(&part.scores);
            all.labels.extend(&part.labels);
            all.weights.extend(&part.weights);
        }
        all
    }

    /// The scores and the weights of one class.
    pub fn class(&self, label: bool) -> (Vec<f64>, Vec<f64>) {
        let rows = (0..self.labels.len()).filter(|&row| self.labels[row] == label);
        rows.map(|row| (self.scores[row], self.weights[row])).unzip()
    }

    /// The shares of the background and of the signal rows that pass, as the threshold falls.
    pub fn roc(&self) -> Vec<[f64; 2]> {
        let order = rank(&self.scores, &self.labels, Keep::Above);
        let mut curve = Vec::new();
        let totals = walk(&order, |place| self.weights[order[place].row()], |_, ahead| curve.push(ahead));
        curve.dedup();
        curve.into_iter().chain([totals]).map(|passed| [passed[0] / totals[0], passed[1] / totals[1]]).collect()
    }
}

/// The share of the values that lie above each, ties counting half.
pub fn shares_above(values: &[f64]) -> Vec<f64> {
    let mut shares = vec![0.0; values.len()];
    let order = rank(values, &vec![false; values.len()], Keep::Above);
    walk(&order, |_| 1.0, |place, ahead| shares[order[place].row()] = ahead[0] / values.len() as f64);
    shares
}

/// Spearman's coefficient for each pair of columns, on the rows in which neither is NaN. It is NaN for a constant one.
pub fn rank_correlations(columns: &[&[f64]], weights: &[f64]) -> Vec<Vec<f64>> {
    let mut all = complete_correlations(columns, weights);
    let has_gaps: Vec<bool> = columns.iter().map(|column| column.iter().any(|value| value.is_nan())).collect();
    for (i, row) in all.iter_mut().enumerate() {
        for (j, coefficient) in row.iter_mut().enumerate().filter(|&(j, _)| has_gaps[i] || has_gaps[j]) {
            let is_present = |row: &usize| !columns[i][*row].is_nan() && !columns[j][*row].is_nan();
            let rows: Vec<usize> = (0..weights.len()).filter(is_present).collect();
            let [a, b, weights] = [columns[i], columns[j], weights].map(|values| take(values, &rows));
            *coefficient = complete_correlations(&[&a, &b], &weights)[1][0];
        }
    }
    all
}

fn complete_correlations(columns: &[&[f64]], weights: &[f64]) -> Vec<Vec<f64>> {
    const LANES: usize = 8;
    let total: f64 = weights.iter().sum();
    let centred = |column: &&[f64]| {
        let shares = shares_above(column);
        let mean = shares.iter().zip(weights).map(|(share, weight)| share * weight).sum::<f64>() / total;
        let is_constant = column.iter().all(|&value| value == column[0]);
        shares.into_iter().map(|share| if is_constant { 0.0 } else { share - mean }).collect::<Vec<_>>()
    };
    let centred: Vec<Vec<f64>> = columns.iter().map(centred).collect();
    let product = |i: usize, j: usize| {
        let mut sums = [0.0; LANES];
        let [(a, a_rest), (b, b_rest), (weights, rest)] =
            [&centred[i], &centred[j], weights].map(<[f64]>::as_chunks::<LANES>);
        let mut add = |a: &[f64], b: &[f64], weights: &[f64]| {
            for (((sum, a), b), weight) in sums.iter_mut().zip(a).zip(b).zip(weights) {
                *sum += a * b * weight;
            }
        };
        for ((a, b), weights) in a.iter().zip(b).zip(weights) {
            add(a, b, weights);
        }
        add(a_rest, b_rest, rest);
        sums.iter().sum::<f64>()
    };
    let spreads: Vec<f64> = (0..columns.len()).map(|i| product(i, i).sqrt()).collect();
    let row = |i: usize| (0..i).map(|j| (product(i, j) / (spreads[i] * spreads[j])).clamp(-1.0, 1.0)).collect();
    (0..columns.len()).map(row).collect()
}

#[cfg(test)]
mod tests {
    use cutflow_numeric::Rng;

    use super::*;

    #[test]
    fn spearman_of_two_gaussians_follows_pearsons_formula() {
        let mut rng = Rng::new(1, 0);
        let first: Vec<f64> = (0..20_000).map(|_| rng.normal()).collect();
        let second: Vec<f64> = first.iter().map(|x| libm::exp(0.6 * x + 0.8 * rng.normal())).collect();
        let found = rank_correlations(&[&first, &second, &[1.0; 20_000]], &[1.0; 20_000]);
        assert!((found[1][0] - 6.0 / std::f64::consts::PI * libm::asin(0.3)).abs() < 0.02);
        assert!(found[2][0].is_nan());

        // Were they ranked, the gaps that the two share would be a correlation.
        let with_gaps = |row: usize| if row.is_multiple_of(2) { f64::NAN } else { rng.normal() };
        let gapped: Vec<f64> = (0..40_000).map(with_gaps).collect();
        assert!(rank_correlations(&[&gapped[..20_000], &gapped[20_000..]], &[1.0; 20_000])[1][0].abs() < 0.04);
    }
}
