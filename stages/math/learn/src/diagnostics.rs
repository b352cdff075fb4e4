//! Judges a trained classifier: its separation, whether it has memorised its rows, and what each feature is worth.

use cutflow_numeric::Rng;
use cutflow_numeric::tails::kolmogorov_tail;
use rayon::prelude::*;

use crate::ranking::{Keep, area, rank, walk};
use crate::review::Scored;
use crate::sample::{Picked, places, take};
use crate::scoring::Ready;
use crate::{Classifier, Sample};

/// The rows that the AUC and the overtraining test look at, and that the importance does, among all classes.
const JUDGED_ROWS: usize = 100_000;
const SHUFFLED_ROWS: usize = 8192;
/// A sound classifier is flagged in two of a thousand trainings at most.
const OVERTRAINED_P_VALUE: f64 = 0.001;
/// Boosted trees at their best fit their own rows better than others, and with enough rows a test always sees it.
const USUAL_GAP_OF_TREES: f64 = 0.1;

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostics {
    /// One for each score: for the signal, or for each named class.
    pub classes: Vec<OneClass>,
    /// For each feature, the AUC that is lost when its values are shuffled among the rows.
    pub importance: Vec<f64>,
    /// For each named class, the weight of its held-out rows that has each class's score as the highest.
    pub confusion: Vec<Vec<f64>>,
}

/// How well a score tells its class from all others.
#[derive(Clone, Debug, PartialEq)]
pub struct OneClass {
    pub train_auc: f64,
    /// On events that the classifier was not fitted to. NaN without them, like the p-values.
    pub auc: f64,
    /// That the scores of fitted and held-out rows share a distribution, for the other classes and for this one.
    pub p_values: [f64; 2],
    pub overtrained: bool,
    /// Some of the fitted rows and of the held-out ones.
    pub scored: [Scored; 2],
}

impl Diagnostics {
    pub(crate) fn of(classifier: &Classifier, sample: &Sample, fitted: &[u32], held_out: &[u32], seed: u64) -> Self {
        let ready = Ready::new(classifier, sample.named.is_some());
        let pick = |rows: &[u32]| sample.thinned(places(rows), JUDGED_ROWS);
        let (fitted, held_out) = rayon::join(|| pick(fitted), || pick(held_out));
        let least_gap = if matches!(classifier, Classifier::Trees(_)) { USUAL_GAP_OF_TREES } else { 0.0 };
        let judge = || {
            let score = |picked: &Picked| ready.score_rows(&sample.features, &picked.rows);
            let (of_fitted, of_held_out) = rayon::join(|| score(&fitted), || score(&held_out));
            let confusion = confusion(&held_out.sample, &of_held_out);
            let one_class = |(output, (ours, theirs))| {
                let scored =
                    [against_rest(&fitted.sample, output, ours), against_rest(&held_out.sample, output, theirs)];
                OneClass::new(scored, [&fitted.sample.events, &held_out.sample.events], least_gap)
            };
            (of_fitted.into_par_iter().zip(of_held_out).enumerate().map(one_class).collect(), confusion)
        };
        let shuffled = if held_out.rows.is_empty() { &fitted } else { &held_out };
        let ((classes, confusion), importance) = rayon::join(judge, || importance(&ready, sample, shuffled, seed));
        Self { classes, importance, confusion }
    }

    /// The classes' mean AUCs and least p-values, without their rows.
    pub fn overall(&self) -> OneClass {
        let mean = |of: fn(&OneClass) -> f64| self.classes.iter().map(of).sum::<f64>() / self.classes.len() as f64;
        let least = |side: usize| self.classes.iter().map(|class| class.p_values[side]).fold(f64::NAN, f64::min);
        OneClass {
            train_auc: mean(|class| class.train_auc),
            auc: mean(|class| class.auc),
            p_values: [least(0), least(1)],
            overtrained: self.overtrained(),
            scored: Default::default(),
        }
    }

    pub fn overtrained(&self) -> bool {
        self.classes.iter().any(|class| class.overtrained)
    }
}

impl OneClass {
    fn new(scored: [Scored; 2], events: [&[u64]; 2], least_gap: f64) -> Self {
        let auc_of = |side: &Scored| area(&side.scores, &side.labels, &side.weights);
        let p_value = |label: bool| same_distribution([(&scored[0], events[0]), (&scored[1], events[1])], label);
        let ((train_auc, auc), p_values) = rayon::join(
            || rayon::join(|| auc_of(&scored[0]), || auc_of(&scored[1])),
            || <[f64; 2]>::from(rayon::join(|| p_value(false), || p_value(true))),
        );
        let overtrained = train_auc > auc + least_gap && p_values.iter().any(|&p| p < OVERTRAINED_P_VALUE);
        Self { train_auc, auc, p_values, overtrained, scored }
    }
}

/// Whether each row is of the class that this output of a classifier scores.
fn labels_of(sample: &Sample, output: usize) -> Vec<bool> {
    match &sample.named {
        Some(named) => named.of_rows.iter().map(|&class| usize::from(class) == output).collect(),
        None => sample.labels.clone(),
    }
}

fn against_rest(sample: &Sample, output: usize, scores: Vec<f64>) -> Scored {
    Scored { scores, labels: labels_of(sample, output), weights: sample.weights.clone() }
}

fn confusion(sample: &Sample, scores: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let Some(named) = &sample.named else { return Vec::new() };
    let mut weights = vec![vec![0.0; scores.len()]; scores.len()];
    for (row, &class) in named.of_rows.iter().enumerate() {
        let highest = (0..scores.len()).max_by(|&a, &b| scores[a][row].total_cmp(&scores[b][row])).unwrap_or(0);
        weights[usize::from(class)][highest] += sample.weight(row);
    }
    weights
}

fn importance(classifier: &Ready, all: &Sample, picked: &Picked, seed: u64) -> Vec<f64> {
    let Picked { rows, sample } = picked.sample.thinned(0..picked.rows.len(), SHUFFLED_ROWS);
    let rows = take(&picked.rows, &rows);
    let features: Vec<Vec<f64>> = all.features.par_iter().map(|column| take(column, &rows)).collect();
    let intact = classifier.score(&features);
    let labels: Vec<Vec<bool>> = (0..intact.len()).map(|output| labels_of(&sample, output)).collect();
    let mean_area = |scores: &[Vec<f64>]| {
        let areas = scores.iter().zip(&labels).map(|(scores, labels)| area(scores, labels, &sample.weights));
        areas.sum::<f64>() / labels.len() as f64
    };
    let intact = mean_area(&intact);
    let mut order = Vec::from_iter(0..rows.len());
    Rng::new(seed, 0).shuffle(&mut order);
    let features: Vec<&[f64]> = features.iter().map(Vec::as_slice).collect();
    classifier.with_each_shuffled(&features, &order, |scores| intact - mean_area(scores))
}

/// The Kolmogorov-Smirnov p-value for one class's scores in two samples, each with its rows' events.
///
/// Weights, and rows of one event that resemble each other, leave fewer independent rows than there are. A rank is
/// uniform, with variance 1/12, so the scatter of the mean rank from event to event tells how many.
fn same_distribution(samples: [(&Scored, &[u64]); 2], label: bool) -> f64 {
    let mut scores = Vec::new();
    let mut sides = Vec::new();
    let mut weights = Vec::new();
    let mut events = Vec::new();
    for (side, (scored, their_events)) in samples.into_iter().enumerate() {
        for row in (0..scored.labels.len()).filter(|&row| scored.labels[row] == label) {
            scores.push(scored.scores[row]);
            sides.push(side == 1);
            weights.push(scored.weights[row]);
            events.push(their_events[row]);
        }
    }
    let order = rank(&scores, &sides, Keep::Above);
    let weight = |place: usize| weights[order[place].row()];
    let totals = walk(&order, weight, |_, _| ());
    if !(totals[0] > 0.0 && totals[1] > 0.0) {
        return f64::NAN;
    }
    let mut distance = 0f64;
    let mut pulls = Vec::with_capacity(order.len());
    walk(&order, weight, |place, ahead| {
        distance = distance.max((ahead[0] / totals[0] - ahead[1] / totals[1]).abs());
        let row = order[place];
        let offset = (ahead[0] + ahead[1]) / (totals[0] + totals[1]) - 0.5;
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
                let mut sample = Scored::default();
                let mut ids = Vec::new();
                for event in events {
                    let score = rng.normal();
                    let weight = rng.between(-0.3, 2.0);
                    for _ in 0..=rng.below(4) {
                        sample.scores.push(score + 1e-3 * rng.normal());
                        sample.labels.push(true);
                        sample.weights.push(weight);
                        ids.push(event);
                    }
                }
                (sample, ids)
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
