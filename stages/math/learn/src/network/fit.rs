//! Trains one network: cycles over the shuffled rows, until the loss on the held-out events stops falling.

use std::sync::atomic::{AtomicBool, Ordering};

use cutflow_boosting::Stopping;
use cutflow_numeric::{Rng, vectorised};
use rayon::prelude::*;

use super::batch::Rules;
use super::forward::{Inputs, outputs};
use super::functions::Objective;
use super::learner::Learner;
use super::parameters::Parameters;
use super::passes::{Pass, Passes};
use super::prepared::{CHUNK_ROWS, Prepared};
use super::{Activation, Loss, Network, Optimiser};
use crate::sample::{class_factors, places};
use crate::{Cycle, Error, Sample, Scaling};

/// See [`Objective::floor`].
const FLOOR_FOR_NEGATIVE_WEIGHTS: f32 = 0.01;
/// From so many training rows on, or values of their features, a cycle draws the rows that teach most. See [`Passes`].
const MANY_ROWS: usize = 1 << 17;
const MANY_VALUES: usize = 1 << 22;
/// Each of those rows teaches as much as several others, so fewer make a batch.
const BATCH_OF_TELLING_ROWS: usize = 256;

#[derive(Clone, Debug)]
pub struct Settings {
    pub hidden: Vec<usize>,
    pub activation: Activation,
    pub biases: bool,
    pub loss: Loss,
    pub optimiser: Optimiser,
    pub rate: f64,
    pub weight_decay: f64,
    /// Rows for each update. By default it grows with the sample.
    pub batch: Option<usize>,
    pub cycles: usize,
    /// Cycles without progress before the training stops.
    pub patience: usize,
    /// See [`class_factors`].
    pub balance: Option<bool>,
    pub transform: Scaling,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            hidden: vec![32, 32],
            activation: Activation::default(),
            biases: true,
            loss: Loss::default(),
            optimiser: Optimiser::default(),
            rate: 0.01,
            weight_decay: 0.03,
            batch: None,
            cycles: 200,
            patience: 6,
            balance: None,
            transform: Scaling::default(),
        }
    }
}

impl Settings {
    /// Whoever sets the batch, the loss or the optimiser gets the textbook's passes over all rows.
    fn draws_telling_rows(&self, rows: usize, features: usize) -> bool {
        let is_usual = self.batch.is_none() && self.loss == Loss::CrossEntropy && self.optimiser == Optimiser::Adam;
        is_usual && (rows >= MANY_ROWS || rows * features >= MANY_VALUES)
    }

    fn batch_rows(&self, rows: usize, features: usize) -> usize {
        let most = if self.draws_telling_rows(rows, features) { BATCH_OF_TELLING_ROWS } else { 512 };
        self.batch.unwrap_or((rows / 200).next_power_of_two().clamp(32, most)).min(rows)
    }
}

/// The `class_weights` are those of the `fitted` rows. The first cycles do not depend on how many follow.
pub fn fit(
    settings: &Settings,
    sample: &Sample,
    class_weights: &[f64],
    fitted: &[u32],
    held_out: &[u32],
    seed: u64,
) -> Result<(Network, Vec<Cycle>), Error> {
    if sample.named.is_some() && settings.loss != Loss::CrossEntropy {
        return Err(Error::LossOfTwoClasses);
    }
    let activation = settings.activation;
    let transforms = settings.transform.fit(sample, places(fitted));
    let class_factors = class_factors(class_weights, settings.balance);
    let is_signed = places(fitted).chain(places(held_out)).any(|row| sample.weight(row) < 0.0);
    let objective = Objective {
        loss: settings.loss,
        floor: if is_signed { FLOOR_FOR_NEGATIVE_WEIGHTS } else { 0.0 },
        outputs: if sample.class_count() > 2 { sample.class_count() } else { 1 },
    };
    let training = Prepared::new(sample, fitted, objective, &transforms, &class_factors);
    let watched_rows = if held_out.is_empty() { fitted } else { held_out };
    let watched = Prepared::new(sample, watched_rows, objective, &transforms, &class_factors);
    let (lessons, watched_inputs): (_, Vec<Inputs>) = rayon::join(|| training.lessons(), || watched.inputs().collect());

    let mut rng = Rng::new(seed, 0);
    let parameters = Parameters::random(transforms.len(), &settings.hidden, objective.outputs, activation, &mut rng);
    let rules = Rules { activation, objective, biases: settings.biases };
    let mut learner = Learner::new(settings, rules, parameters, settings.batch_rows(fitted.len(), transforms.len()));
    let mut passes = if settings.draws_telling_rows(fitted.len(), transforms.len()) {
        let balanced: Vec<f64> = class_weights.iter().zip(&class_factors).map(|(sum, factor)| sum * factor).collect();
        Passes::of_telling_rows(&training, &balanced, rng)
    } else {
        Passes::of_all_rows(&training, rng)
    };
    let mut now = Pass::default();
    passes.draw(&[], &mut now);
    let mut other = Pass::default();
    let mut model = None::<Parameters>;
    let mut kept = None;
    let mut history = Vec::<Cycle>::new();
    let mut stopping = Stopping::new(settings.patience);
    let ended = AtomicBool::new(false);
    while !ended.load(Ordering::Relaxed) {
        // Each update waits for the one before. Meanwhile the last cycle is judged, and the next one drawn.
        ended.store(history.len() + usize::from(model.is_some()) == settings.cycles, Ordering::Relaxed);
        let Pass { order, factors, met } = &mut now;
        let prepare = || {
            if let Some(model) = model.take_if(|model| model.is_finite()) {
                let answer = || answers(&model, activation, &watched, &watched_inputs);
                let (loss, answers) = rayon::join(|| passes.review(&other), answer);
                let validation_loss = (!held_out.is_empty()).then(|| watched.mean_loss(held_out, &answers, &[]));
                if validation_loss.is_none_or(|loss| stopping.note(loss)) {
                    kept = Some((history.len(), model));
                }
                ended.fetch_or(stopping.patience_left() == 0, Ordering::Relaxed);
                history.push(Cycle { loss, validation_loss, kept: false, distribution: watched.distribution(answers) });
            }
            passes.draw(order, &mut other);
        };
        rayon::join(|| vectorised!(simd => learner.cycle(simd, &lessons, order, factors, met, &ended)), prepare);
        if model.is_some() {
            return Err(Error::Diverged(history.len() + 1));
        }
        model = Some(learner.model());
        std::mem::swap(&mut now, &mut other);
    }
    let (best, layers) = kept.expect("the first cycle is the best so far");
    history[best].kept = true;
    Ok((Network { transforms, activation, output: objective.output(), layers }, history))
}

/// The model's [`Objective::answers`] to the rows, whose `inputs` are in chunks.
fn answers(model: &Parameters, activation: Activation, rows: &Prepared<'_>, inputs: &[Inputs]) -> Vec<f64> {
    let mut answers = vec![0.0; rows.rows.len()];
    let chunks = (inputs, rows.rows.par_chunks(CHUNK_ROWS), answers.par_chunks_mut(CHUNK_ROWS));
    chunks.into_par_iter().for_each(|(inputs, chunk, answers)| {
        let mut sums = vec![0.0; chunk.len() * rows.objective.outputs];
        vectorised!(simd => {
            outputs(simd, model, activation, inputs, &mut sums);
            rows.objective.answers(simd, &mut sums, places(chunk).map(|row| rows.class(row)), answers);
        });
    });
    answers
}
