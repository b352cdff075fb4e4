//! Judges a trained classifier: its separation, whether it has memorised its rows, and what each feature is worth.

use cutflow_numeric::Rng;
use cutflow_stats::special::kolmogorov_tail;

use crate::ranking::{Keep, area, rank, walk};
use crate::review::Scored;
use crate::scoring::Ready;
use crate::{Classifier, Sample};

/// The rows of each class that the AUC and the overtraining test look at, and that the importance does.
pub(crate) const JUDGED_ROWS: usize = 50_000;
const SHUFFLED_ROWS: usize = 4096;
/// A sound classifier is flagged in two of a thousand trainings at most.
const OVERTRAINED_P_VALUE: f64 = 0.001;
/// Boosted trees at their best fit their own rows better than others, and with enough rows a test always sees it.
const USUAL_GAP_OF_TREES: f64 = 0.1;

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostics {
    pub train_auc: f64,
    /// On events that the classifier was not fitted to. NaN without them, like the p-values.
    pub auc: f64,
    /// That the scores of fitted and held-out rows share a distribution, for the false and for the true rows.
    pub p_values: [f64; 2],
    /// For each feature, the AUC that is lost when its values are shuffled among the rows.
    pub importance: Vec<f64>,
    /// Some of the fitted rows and of the held-out ones.
    pub scored: [Scored; 2],
    /// The least gap between the two AUCs that counts as overtraining.
    least_gap: f64,
}

impl Diagnostics {
    /// Each sample has at most [`JUDGED_ROWS`] of a class.
    pub(crate) fn of(classifier: &Classifier, fitted: Sample, held_out: Option<Sample>, seed: u64) -> Self {
        let ready = Ready::new(classifier);
        let judged = || {
            let scored = |sample: &Sample| {
                let scores = ready.score(&sample.features);
                (area(&scores, &sample.labels, &sample.weights), scores)
            };
            let (ours, theirs) = rayon::join(|| scored(&fitted), || held_out.as_ref().map(scored));
            let p_value = |label: bool| match held_out.as_ref().zip(theirs.as_ref()) {
                Some((held_out, theirs)) => same_distribution([(&fitted, &ours.1), (held_out, &theirs.1)], label),
                None => f64::NAN,
            };
            let p_values = rayon::join(|| p_value(false), || p_value(true)).into();
            (ours, theirs.unwrap_or((f64::NAN, Vec::new())), p_values)
        };
        let (((train_auc, fitted_scores), (auc, scores), p_values), importance) =
            rayon::join(judged, || importance(&ready, held_out.as_ref().unwrap_or(&fitted), seed));
        let scored = [(fitted, fitted_scores), (held_out.unwrap_or_default(), scores)]
            .map(|(Sample { labels, weights, .. }, scores)| Scored { scores, labels, weights });
        let least_gap = if matches!(classifier, Classifier::Trees(_)) { USUAL_GAP_OF_TREES } else { 0.0 };
        Self { train_auc, auc, p_values, importance, scored, least_gap }
    }

    pub fn overtrained(&self) -> bool {
        self.train_auc > self.auc + self.least_gap && self.p_values.iter().any(|&p| p < OVERTRAINED_P_VALUE)
    }
}

fn importance(classifier: &Ready, sample: &Sample, seed: u64) -> Vec<f64> {
    let sample = sample.thinned(0..sample.rows(), SHUFFLED_ROWS);
    let area = |scores: &[f64]| area(scores, &sample.labels, &sample.weights);
    let (intact, mut order) = (area(&classifier.score(&sample.features)), Vec::from_iter(0..sample.rows()));
    Rng::new(seed, 0).shuffle(&mut order);
    classifier.with_each_shuffled(&sample.columns(), &order, |scores| intact - area(scores))
}

/// The Kolmogorov-Smirnov p-value for one class's scores in two samples.
///
/// Weights, and rows of one event that resemble each other, leave fewer independent rows than there are. A rank is
/// uniform, with variance 1/12, so the scatter of the mean rank from event to event tells how many.
fn same_distribution(samples: [(&Sample, &[f64]); 2], label: bool) -> f64 {
    let (mut scores, mut sides, mut weights, mut events) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (side, (sample, sample_scores)) in samples.into_iter().enumerate() {
        for row in sample.rows_of(label) {
            scores.push(sample_scores[row]);
            sides.push(side == 1);
            weights.push(sample.weights[row]);
            events.push(sample.events[row]);
        }
    }
    let order = rank(&scores, &sides, Keep::Above);
    let weight = |place: usize| weights[order[place].row()];
    let totals = walk(&order, weight, |_, _| ());
    if !(totals[0] > 0.0 && totals[1] > 0.0) {
        return f64::NAN;
    }
    let (mut distance, mut pulls) = (0f64, Vec::with_capacity(order.len()));
    walk(&order, weight, |place, ahead| {
        distance = distance.max((ahead[0] / totals[0] - ahead[1] / totals[1]).abs());
        let (row, offset) = (order[place], (ahead[0] + ahead[1]) / (totals[0] + totals[1]) - 0.5);
        pulls.push((events[row.row()], offset * weight(place) / totals[usize::from(row.label())]));
    });
    pulls.sort_by_key(|pull| pull.0);
    let by_event = pulls.chunk_by(|a, b| a.0 == b.0).map(|event| event.iter().map(|pull| pull.1).sum::<f64>());
    let variance: f64 = by_event.map(|pull| pull * pull).sum();
    if variance > 0.0 { kolmogorov_tail(distance / (12.0 * variance).sqrt()) } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p_values_are_uniform_with_signed_weights_and_copies_within_events() {
        const TRIALS: u64 = 400;
        let p_value = |trial: u64| {
            let mut rng = Rng::new(trial, 0);
            let [a, b] = [0..900, 900..1200].map(|events| {
                let (mut sample, mut scores) = (Sample::default(), Vec::new());
                for event in events {
                    let (score, weight) = (rng.normal(), rng.between(-0.3, 2.0));
                    for _ in 0..=rng.below(4) {
                        scores.push(score + 1e-3 * rng.normal());
                        sample.labels.push(true);
                        sample.weights.push(weight);
                        sample.events.push(event);
                    }
                }
                (sample, scores)
            });
            same_distribution([(&a.0, &a.1), (&b.0, &b.1)], true)
        };
        let p_values: Vec<f64> = (0..TRIALS).map(p_value).collect();
        for limit in [0.05, 0.25, 0.5, 0.75] {
            let below = p_values.iter().filter(|&&p| p < limit).count() as f64 / TRIALS as f64;
            assert!((below - limit).abs() < 0.2 * (limit * (1.0 - limit)).sqrt(), "{below} below {limit}");
        }
    }
}
