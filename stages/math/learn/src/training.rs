//! Trains a model by any method: the folds, the held-out events, and the diagnostics of each classifier.

use rayon::prelude::*;

use crate::diagnostics::JUDGED_ROWS;
use crate::sample::places;
use crate::{Classifier, Diagnostics, Error, Folds, Model, Sample, Split, network, trees};

const TOO_FEW_TO_FIT: &str = "among the events left for training; use more events, or fewer `folds`";
const TOO_FEW_TO_VALIDATE: &str = "among the events held out for validation; use more events, or `validation: 0`";

/// Folds are trained side by side as long as they have no more rows than this together, which bounds the memory.
const ROWS_AT_ONCE: usize = 1 << 25;

#[derive(Clone, Debug)]
pub enum Method {
    Trees(trees::Settings),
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
    /// Evenly spaced bins of the score: the two edges, and the weights of the false and the true rows. Trees have none.
    pub distribution: Vec<([f64; 2], [f64; 2])>,
}

pub struct Trained {
    pub model: Model,
    /// For each classifier.
    pub history: Vec<Vec<Cycle>>,
    pub diagnostics: Vec<Diagnostics>,
}

impl Trained {
    /// Stands in where there was nothing to learn from. It scores every row 0.5.
    pub fn blank(names: &[String]) -> Self {
        let trees = vec![trees::Tree { values: vec![0.0], ..Default::default() }];
        let classifier = Classifier::Trees(trees::Forest {
            link: trees::Link::Logistic,
            offsets: vec![0.0],
            trees,
            flattening: None,
        });
        Self { model: Model::new(names, None, vec![classifier]), history: Vec::new(), diagnostics: Vec::new() }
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
    sample.check(names)?;
    let train_one = |rows: Vec<u32>, unseen: Option<Vec<u32>>| {
        let [fitted, held_out] = Split::validation(seed).divide(rows.clone(), &sample.events, validation);
        sample.class_weights(places(&fitted), TOO_FEW_TO_FIT)?;
        let held_out = (validation > 0.0).then_some(&held_out[..]);
        held_out.map(|rows| sample.class_weights(places(rows), TOO_FEW_TO_VALIDATE)).transpose()?;
        let diagnose = |classifier: &Classifier, fitted: &[u32], judges: Option<&[u32]>| {
            let thinned = |rows: &[u32]| sample.thinned(places(rows), JUDGED_ROWS);
            let (fitted, judges) = rayon::join(|| thinned(fitted), || judges.map(thinned));
            Diagnostics::of(classifier, fitted, judges, seed)
        };
        match method {
            Method::Network(settings) => {
                let (network, history) = network::fit(settings, sample, &fitted, held_out, seed)?;
                let classifier = Classifier::Network(network);
                let diagnostics = diagnose(&classifier, &fitted, unseen.as_deref().or(held_out));
                Ok((classifier, (history, diagnostics)))
            }
            Method::Trees(settings) => {
                let labels: Vec<u8> = sample.labels.iter().map(|&label| label.into()).collect();
                let table =
                    trees::Table { features: sample.columns(), labels: &labels, classes: 2, weights: &sample.weights };
                let trees::Trained { forest, pilot, rounds } =
                    trees::train(settings, &table, &fitted, held_out.unwrap_or_default(), seed);
                let classifier = Classifier::Trees(forest);
                // The forest has seen the held-out rows, so without a fold of unseen events the pilot stands for it.
                let diagnostics = match pilot.filter(|_| unseen.is_none()) {
                    Some(pilot) => diagnose(&Classifier::Trees(pilot), &fitted, held_out),
                    None => diagnose(&classifier, &rows, unseen.as_deref()),
                };
                Ok((classifier, (cycles(&rounds), diagnostics)))
            }
        }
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
    let (classifiers, (history, diagnostics)) =
        results.into_iter().collect::<Result<(Vec<_>, (Vec<_>, Vec<_>)), _>>()?;
    Ok(Trained { model: Model::new(names, folds.map(|folds| folds.1), classifiers), history, diagnostics })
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
