//! Scores rows with a model.

use rayon::prelude::*;

use crate::cuts::Cuts;
use crate::network::Network;
use crate::sample::take;
use crate::{Classifier, Model, Split, trees};

/// Rows are scored this many at a time, which keeps them in the processor's cache.
const CHUNK_ROWS: usize = 2048;

/// A model made ready for scoring any number of tables.
pub struct Scorer {
    folds: Option<Split>,
    classifiers: Vec<Ready>,
}

pub(crate) enum Ready {
    Trees(trees::Scorer),
    Network(Network),
    Cuts(Cuts),
}

impl Scorer {
    pub fn new(model: &Model) -> Self {
        let folds = model.folds.as_ref().map(|folds| Split::folds(folds.seed));
        Self { folds, classifiers: model.classifiers.iter().map(Ready::new).collect() }
    }

    /// Given hashes of the event ids, each row is scored by the fold that has never seen its event. Without them, it
    /// gets the mean over the folds. The features must be finite, but for trees.
    pub fn score(&self, features: &[impl AsRef<[f64]> + Sync], events: Option<&[u64]>) -> Vec<f64> {
        let count = self.classifiers.len();
        let (Some(split), Some(events)) = (self.folds, events) else {
            let mut sums = self.classifiers[0].score(features);
            if count > 1 {
                for classifier in &self.classifiers[1..] {
                    sums.iter_mut().zip(classifier.score(features)).for_each(|(sum, score)| *sum += score);
                }
                sums.iter_mut().for_each(|sum| *sum /= count as f64);
            }
            return sums;
        };
        let mut members = vec![Vec::new(); count];
        events.iter().enumerate().for_each(|(row, &event)| members[split.fold(event, count)].push(row));
        let mut scores = vec![0.0; events.len()];
        for (classifier, rows) in self.classifiers.iter().zip(members) {
            let features: Vec<Vec<f64>> = features.iter().map(|column| take(column.as_ref(), &rows)).collect();
            rows.into_iter().zip(classifier.score(&features)).for_each(|(row, score)| scores[row] = score);
        }
        scores
    }
}

impl Ready {
    pub fn new(classifier: &Classifier) -> Self {
        match classifier {
            Classifier::Trees(forest) => Self::Trees(trees::Scorer::new(forest)),
            Classifier::Network(network) => Self::Network(network.clone()),
            Classifier::Cuts(cuts) => Self::Cuts(cuts.clone()),
        }
    }

    pub fn score(&self, features: &[impl AsRef<[f64]> + Sync]) -> Vec<f64> {
        let mut scores = vec![0.0; features[0].as_ref().len()];
        scores.par_chunks_mut(CHUNK_ROWS).enumerate().for_each(|(chunk, scores)| {
            let rows = chunk * CHUNK_ROWS..chunk * CHUNK_ROWS + scores.len();
            let features: Vec<_> = features.iter().map(|column| &column.as_ref()[rows.clone()]).collect();
            match self {
                Self::Trees(forest) => forest.score(&features, scores),
                Self::Network(network) => network.score(&features, scores),
                Self::Cuts(cuts) => cuts.score(&features, scores),
            }
        });
        scores
    }

    /// For each feature, what `judge` makes of the scores when that one alone is taken from the rows in `order`.
    /// Scoring afresh each time would take as long as the square of the number of features.
    pub fn with_each_shuffled(
        &self,
        features: &[&[f64]],
        order: &[usize],
        judge: impl Fn(&[f64]) -> f64 + Sync,
    ) -> Vec<f64> {
        let judged = match self {
            Self::Trees(forest) => forest.with_each_shuffled(features, order, judge),
            Self::Network(network) => Some(network.with_each_shuffled(features, order, judge)),
            Self::Cuts(_) => None,
        };
        judged.expect("training gives a network, or trees that can be routed")
    }
}
