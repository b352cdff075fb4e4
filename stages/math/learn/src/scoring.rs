//! Scores rows with a model.

use std::ops::Range;

use rayon::prelude::*;

use crate::cuts::Cuts;
use crate::network::Network;
use crate::sample::take;
use crate::{Classifier, Model, Split, trees};

/// Rows are scored this many at a time, which keeps them in the processor's cache.
const CHUNK_ROWS: usize = 2048;

/// A list of values for each score, or for each contribution.
pub(crate) type Columns = Vec<Vec<f64>>;

/// A model made ready for scoring any number of tables.
pub struct Scorer {
    folds: Folding,
    classifiers: Vec<Ready>,
}

pub(crate) struct Ready {
    evaluator: Evaluator,
    /// Whether it gives a score for each class, or else only one.
    has_classes: bool,
}

enum Evaluator {
    Trees(trees::Scorer),
    Network(Network),
    Cuts(Cuts),
}

/// Which of a model's classifiers a row is given to.
pub(crate) struct Folding {
    split: Option<Split>,
    count: usize,
}

impl Scorer {
    pub fn new(model: &Model) -> Self {
        let ready = |classifier| Ready::new(classifier, !model.classes.is_empty());
        Self { folds: Folding::new(model), classifiers: model.classifiers.iter().map(ready).collect() }
    }

    /// The one score, or that of each named class. Given hashes of the event ids, each row is scored by the fold that has
    /// never seen its event. Without them, it gets the mean over the folds. The features must be finite, but for trees.
    pub fn scores(&self, features: &[impl AsRef<[f64]> + Sync], events: Option<&[u64]>) -> Vec<Vec<f64>> {
        self.folds.apply(events, |fold, rows| match rows {
            Some(rows) => self.classifiers[fold].score_rows(features, rows),
            None => self.classifiers[fold].score(features),
        })
    }

    /// As [`Self::scores`], for how much each row is like signal. Of named classes, that is all but the first.
    pub fn score(&self, features: &[impl AsRef<[f64]> + Sync], events: Option<&[u64]>) -> Vec<f64> {
        let first = self.scores(features, events).swap_remove(0);
        if self.classifiers[0].has_classes { first.into_iter().map(|score| 1.0 - score).collect() } else { first }
    }
}

impl Folding {
    pub fn new(model: &Model) -> Self {
        Self { split: model.folds.as_ref().map(|folds| Split::folds(folds.seed)), count: model.classifiers.len() }
    }

    /// Puts together what `compute` gives for each fold and its rows, or without `events` averages what it gives for all.
    pub fn apply(&self, events: Option<&[u64]>, compute: impl Fn(usize, Option<&[usize]>) -> Columns) -> Columns {
        let (Some(split), Some(events)) = (self.split, events) else { return self.mean(|fold| compute(fold, None)) };
        let mut members = vec![Vec::new(); self.count];
        for (row, &event) in events.iter().enumerate() {
            members[split.fold(event, self.count)].push(row);
        }
        let mut all = Columns::new();
        for (fold, rows) in members.iter().enumerate() {
            let columns = compute(fold, Some(rows));
            all.resize_with(columns.len(), || vec![0.0; events.len()]);
            for (whole, column) in all.iter_mut().zip(columns) {
                for (&row, value) in rows.iter().zip(column) {
                    whole[row] = value;
                }
            }
        }
        all
    }

    fn mean(&self, compute: impl Fn(usize) -> Columns) -> Columns {
        let mut sums = compute(0);
        if self.count == 1 {
            return sums;
        }
        for fold in 1..self.count {
            for (sum, value) in sums.iter_mut().flatten().zip(compute(fold).iter().flatten()) {
                *sum += value;
            }
        }
        for sum in sums.iter_mut().flatten() {
            *sum /= self.count as f64;
        }
        sums
    }
}

impl Ready {
    pub fn new(classifier: &Classifier, has_classes: bool) -> Self {
        let evaluator = match classifier {
            Classifier::Trees(forest) => Evaluator::Trees(trees::Scorer::new(forest)),
            Classifier::Network(network) => Evaluator::Network(network.clone()),
            Classifier::Cuts(cuts) => Evaluator::Cuts(cuts.clone()),
        };
        Self { evaluator, has_classes }
    }

    pub fn score(&self, features: &[impl AsRef<[f64]> + Sync]) -> Columns {
        in_chunks(features[0].as_ref().len(), |rows| {
            self.score_chunk(&Vec::from_iter(features.iter().map(|column| &column.as_ref()[rows.clone()])))
        })
    }

    /// The rows are gathered a chunk at a time, since a copy of them all could double the memory.
    pub fn score_rows(&self, features: &[impl AsRef<[f64]> + Sync], rows: &[usize]) -> Columns {
        in_chunks(rows.len(), |chunk| {
            let gathered: Columns = features.iter().map(|column| take(column.as_ref(), &rows[chunk.clone()])).collect();
            self.score_chunk(&Vec::from_iter(gathered.iter().map(Vec::as_slice)))
        })
    }

    fn score_chunk(&self, features: &[&[f64]]) -> Columns {
        let mut scores = vec![0.0; features[0].len()];
        match &self.evaluator {
            Evaluator::Trees(forest) if self.has_classes => return forest.score_classes(features),
            Evaluator::Network(network) => return self.of_each_class(network.score(features)),
            Evaluator::Trees(forest) => forest.score(features, &mut scores),
            Evaluator::Cuts(cuts) => cuts.score(features, &mut scores),
        }
        vec![scores]
    }

    /// A network for two named classes has one output, which is the second's.
    fn of_each_class(&self, mut outputs: Columns) -> Columns {
        if self.has_classes && outputs.len() == 1 {
            outputs.insert(0, outputs[0].iter().map(|score| 1.0 - score).collect());
        }
        outputs
    }

    /// For each feature, what `judge` makes of the scores when that one alone is taken from the rows in `order`.
    /// Scoring afresh each time would take as long as the square of the number of features.
    pub fn with_each_shuffled(
        &self,
        features: &[&[f64]],
        order: &[usize],
        judge: impl Fn(&[Vec<f64>]) -> f64 + Sync,
    ) -> Vec<f64> {
        let judged = match &self.evaluator {
            Evaluator::Trees(forest) if self.has_classes => forest.with_each_shuffled_classes(features, order, judge),
            Evaluator::Trees(forest) => forest.with_each_shuffled(features, order, |scores| judge(&[scores.to_vec()])),
            Evaluator::Network(network) => {
                Some(network.with_each_shuffled(features, order, |outputs| judge(&self.of_each_class(outputs))))
            }
            Evaluator::Cuts(_) => None,
        };
        judged.expect("training gives a network, or trees that can be routed")
    }
}

/// There is a chunk even of no rows, which tells the number of columns.
fn in_chunks(rows: usize, compute: impl Fn(Range<usize>) -> Columns + Sync) -> Columns {
    let chunk = |number: usize| compute(number * CHUNK_ROWS..rows.min((number + 1) * CHUNK_ROWS));
    let chunks: Vec<Columns> = (0..rows.div_ceil(CHUNK_ROWS).max(1)).into_par_iter().map(chunk).collect();
    let column = |column: usize| Vec::from_iter(chunks.iter().map(|chunk| &chunk[column][..])).concat();
    (0..chunks[0].len()).map(column).collect()
}
