//! Trains a model by any method: the folds, the held-out events, and the diagnostics of each classifier.

use rayon::prelude::*;

use crate::sample::places;
use crate::{Classifier, Diagnostics, Error, Folds, Model, Sample, Split, network, trees};

const TOO_FEW_TO_FIT: &str = "among the events left for training; use more events, or fewer `folds`";
const TOO_FEW_TO_VALIDATE: &str = "among the events held out for validation; use more events, or `validation: 0`";

/// Folds are trained side by side as long as they have no more rows than this together, which bounds the memory.
const ROWS_AT_ONCE: usize = 1 << 25;

#[derive(Clone, Debug)]
pub enum Method {
    Trees(trees::Settings),
    /// Trees whose score, in the background, does not depend on the last feature.
    Decorrelated(trees::Settings),
    Network(network::Settings),
}

/// The state after one pass over the training rows, or one more tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Cycle {
    /// The mean loss of the training rows, each as it was met during the pass.
    pub loss: f64,
    pub validation_loss: Option<f64>,
    /// Whether the model is the one of this cycle.
    pub kept: bool,
    /// Evenly spaced bins of the score: the two edges, and the weights of the background and the signal rows. Only a network without
    /// named classes has them.
    pub distribution: Vec<([f64; 2], [f64; 2])>,
}

pub struct Trained {
    pub model: Model,
    /// For each classifier.
    pub history: Vec<Vec<Cycle>>,
    pub diagnostics: Vec<Diagnostics>,
    /// Whether a decorrelation found next to no background under the signal.
    pub has_gap: bool,
}

struct Fold {
    classifier: Classifier,
    history: Vec<Cycle>,
    diagnostics: Diagnostics,
    has_gap: bool,
}

impl Trained {
    /// Stands in where there was nothing to learn from. It gives every class of every row the same score.
    pub fn blank(names: &[String], classes: &[String]) -> Self {
        let (link, outputs) =
            if classes.len() > 2 { (trees::Link::Softmax(0), classes.len()) } else { (trees::Link::Logistic, 1) };
        let trees = vec![trees::Tree { values: vec![0.0], ..Default::default() }];
        let forest = trees::Forest { link, offsets: vec![0.0; outputs], trees, flattening: None };
        let mut model = Model::new(names, None, vec![Classifier::Trees(forest)]);
        if classes.len() > 1 {
            model.classes = classes.to_vec();
        }
        Self { model, history: Vec::new(), diagnostics: Vec::new(), has_gap: false }
    }
}

/// Trains one classifier, or one for each of `folds` on the events of the others. `validation` is the fraction of the
/// training events that is held out to stop the training.
pub fn train(
    sample: &Sample,
    names: &[String],
    method: &Method,
    validation: f64,
    folds: Option<(usize, Folds)>,
    seed: u64,
) -> Result<Trained, Error> {
    let with_gaps = match method {
        Method::Trees(_) => names.len(),
        Method::Decorrelated(_) => names.len() - 1,
        Method::Network(_) => 0,
    };
    sample.check_with_gaps(names, with_gaps)?;
    let train_one = |rows: Vec<u32>, unseen: Option<Vec<u32>>| {
        train_fold(sample, method, validation, &rows, unseen.as_deref(), seed)
    };
    let rows = 0..sample.rows() as u32;
    let results: Vec<Result<_, Error>> = match &folds {
        None => vec![train_one(rows.collect(), None)],
        Some((count, folds)) => {
            let train_without = |&fold: &usize| {
                let is_unseen = |row: &u32| Split::folds(folds.seed).fold(sample.events[*row as usize], *count) == fold;
                let (unseen, others) = rows.clone().partition(is_unseen);
                train_one(others, Some(unseen))
            };
            let mut results = Vec::new();
            for together in Vec::from_iter(0..*count).chunks(ROWS_AT_ONCE.div_ceil(sample.rows())) {
                results.par_extend(together.par_iter().map(train_without));
            }
            results
        }
    };
    let mut model = Model::new(names, folds.map(|folds| folds.1), Vec::new());
    model.classes = sample.class_names().to_vec();
    let mut trained = Trained { model, history: Vec::new(), diagnostics: Vec::new(), has_gap: false };
    for fold in results {
        let fold = fold?;
        trained.model.classifiers.push(fold.classifier);
        trained.history.push(fold.history);
        trained.diagnostics.push(fold.diagnostics);
        trained.has_gap |= fold.has_gap;
    }
    Ok(trained)
}

/// Trains on `rows`. The `unseen` rows of a fold judge the result.
fn train_fold(
    sample: &Sample,
    method: &Method,
    validation: f64,
    rows: &[u32],
    unseen: Option<&[u32]>,
    seed: u64,
) -> Result<Fold, Error> {
    let [fitted, held_out] = Split::validation(seed).divide(rows.to_vec(), &sample.events, validation);
    let class_weights = sample.class_weights(places(&fitted), TOO_FEW_TO_FIT)?;
    if validation > 0.0 {
        sample.class_weights(places(&held_out), TOO_FEW_TO_VALIDATE)?;
    }
    let table = trees::Table {
        features: sample.columns(),
        labels: sample.classes(),
        classes: sample.class_count(),
        weights: &sample.weights,
    };
    let trees::Decorrelated { trained, has_gap } = match method {
        Method::Network(settings) => {
            let (network, history) = network::fit(settings, sample, &class_weights, &fitted, &held_out, seed)?;
            let classifier = Classifier::Network(network);
            let diagnostics = Diagnostics::of(&classifier, sample, &fitted, unseen.unwrap_or(&held_out), seed);
            return Ok(Fold { classifier, history, diagnostics, has_gap: false });
        }
        Method::Trees(settings) => {
            trees::Decorrelated { trained: trees::train(settings, &table, &fitted, &held_out, seed), has_gap: false }
        }
        Method::Decorrelated(settings) => {
            trees::train_decorrelated(settings, &table, &sample.events, &fitted, &held_out, seed)
                .map_err(Error::Decorrelation)?
        }
    };
    let classifier = Classifier::Trees(trained.forest);
    // The forest has seen the held-out rows, so without a fold of unseen events the pilot stands for it.
    let diagnostics = match (trained.pilot, unseen) {
        (Some(pilot), None) => Diagnostics::of(&Classifier::Trees(pilot), sample, &fitted, &held_out, seed),
        _ => Diagnostics::of(&classifier, sample, rows, unseen.unwrap_or_default(), seed),
    };
    Ok(Fold { classifier, history: cycles(&trained.rounds), diagnostics, has_gap })
}

fn cycles(rounds: &[trees::Round]) -> Vec<Cycle> {
    let cycle = |(number, &trees::Round { loss, validation_loss })| Cycle {
        loss,
        validation_loss,
        kept: number == rounds.len(),
        distribution: Vec::new(),
    };
    (1..).zip(rounds).map(cycle).collect()
}
