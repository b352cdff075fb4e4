//! Trains a model by any method: the folds, the held-out events, and the diagnostics of each classifier.

use rayon::prelude::*;

use crate::{Classifier, Diagnostics, Error, Folds, Model, Sample, Split, network};

const TOO_FEW_TO_FIT: &str = "among the events left for training; use more events, or fewer `folds`";
const TOO_FEW_TO_VALIDATE: &str = "among the events held out for validation; use more events, or `validation: 0`";

#[derive(Clone, Debug)]
pub enum Method {
    Network(network::Settings),
}

/// The state after one pass over the training rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Cycle {
    /// The mean loss of the training rows, each as it was met during the pass.
    pub loss: f64,
    pub validation_loss: Option<f64>,
    /// Whether the model is the one of this cycle.
    pub kept: bool,
    /// Evenly spaced bins of the score: the two edges, and the weights of the false and the true rows.
    pub distribution: Vec<([f64; 2], [f64; 2])>,
}

pub struct Trained {
    pub model: Model,
    /// For each classifier.
    pub history: Vec<Vec<Cycle>>,
    pub diagnostics: Vec<Diagnostics>,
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
    let train_one = |sample: &Sample, unseen: Option<&Sample>| {
        let divided =
            (validation > 0.0).then(|| sample.divide(|event| Split::validation(seed).holds_out(event, validation)));
        let (fitted, held_out) = divided.as_ref().map_or((sample, None), |(fitted, held_out)| (fitted, Some(held_out)));
        fitted.class_weights(TOO_FEW_TO_FIT)?;
        held_out.map(|sample| sample.class_weights(TOO_FEW_TO_VALIDATE)).transpose()?;
        let (classifier, history) = match method {
            Method::Network(settings) => network::fit(settings, fitted, held_out, seed)
                .map(|(net, history)| (Classifier::Network(net), history))?,
        };
        let diagnostics = Diagnostics::of(&classifier, fitted, unseen.or(held_out), seed);
        Ok((classifier, (history, diagnostics)))
    };
    let results: Vec<Result<_, Error>> = match &folds {
        None => vec![train_one(sample, None)],
        Some((count, folds)) => (0..*count)
            .into_par_iter()
            .map(|fold| {
                let (others, unseen) = sample.divide(|event| Split::folds(folds.seed).fold(event, *count) == fold);
                train_one(&others, Some(&unseen))
            })
            .collect(),
    };
    let (classifiers, (history, diagnostics)) =
        results.into_iter().collect::<Result<(Vec<_>, (Vec<_>, Vec<_>)), _>>()?;
    Ok(Trained { model: Model::new(names, folds.map(|folds| folds.1), classifiers), history, diagnostics })
}
