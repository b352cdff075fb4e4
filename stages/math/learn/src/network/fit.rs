//! Trains one network: cycles over the shuffled rows, until the loss on the held-out events stops falling.

use std::sync::atomic::{AtomicBool, Ordering};

use cutflow_boosting::Stopping;
use cutflow_numeric::{Rng, vectorised};
use rayon::prelude::*;

use super::batch::Rules;
use super::forward::{BLOCK, Inputs, outputs};
use super::functions::Objective;
use super::learner::{Learner, Lessons};
use super::matrix::{Aligned, LANES};
use super::parameters::Parameters;
use super::{Activation, Loss, Network, Optimiser, Output};
use crate::sample::places;
use crate::transform::Transform;
use crate::{Cycle, Error, Sample, Scaling};

/// See [`Objective::floor`].
const FLOOR_FOR_NEGATIVE_WEIGHTS: f32 = 0.01;
const BINS: usize = 50;
/// Rows are transformed this many at a time.
const CHUNK_ROWS: usize = 16 * BLOCK;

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
    /// See [`Sample::class_factors`].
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

/// Some rows of a sample, as the network sees them.
struct Prepared<'a> {
    sample: &'a Sample<'a>,
    rows: &'a [u32],
    transforms: &'a [Transform],
    /// +1 or -1.
    targets: Vec<i8>,
    /// Their absolute values have a mean of 1.
    weights: Vec<f64>,
}

impl<'a> Prepared<'a> {
    fn new(sample: &'a Sample, rows: &'a [u32], transforms: &'a [Transform], class_factors: [f64; 2]) -> Self {
        let weight = |row: usize| sample.weights[row] * class_factors[usize::from(sample.labels[row])];
        let mut weights: Vec<f64> = places(rows).map(weight).collect();
        let mean = weights.iter().map(|weight| weight.abs()).sum::<f64>() / weights.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= mean);
        let targets = places(rows).map(|row| 2 * i8::from(sample.labels[row]) - 1).collect();
        Self { sample, rows, transforms, targets, weights }
    }

    fn inputs(&self) -> impl IndexedParallelIterator<Item = Inputs> {
        let columns = self.sample.columns();
        let chunk = move |rows: &[u32]| vectorised!(simd => Inputs::new(simd, self.transforms, &columns, places(rows)));
        self.rows.par_chunks(CHUNK_ROWS).map(chunk)
    }

    fn lessons(&self) -> Lessons {
        let stride = self.transforms.len().next_multiple_of(LANES);
        let mut inputs = Aligned::zeros(self.rows.len() * stride);
        self.inputs().zip(inputs.par_chunks_mut(CHUNK_ROWS * stride)).for_each(|(chunk, rows)| chunk.by_row(rows));
        let aims = self.targets.iter().zip(&self.weights).map(|(&target, &weight)| [target.into(), weight as f32]);
        Lessons { inputs, aims: aims.collect() }
    }

    fn mean_loss(&self, objective: Objective, sums: &[f64]) -> f64 {
        let mut margins: Vec<f64> =
            sums.iter().zip(&self.targets).map(|(sum, &target)| sum * f64::from(target)).collect();
        vectorised!(simd => objective.losses(simd, &mut margins));
        let sums =
            margins.iter().zip(&self.weights).fold([0.0; 2], |[a, b], (loss, weight)| [a + loss * weight, b + weight]);
        sums[0] / sums[1]
    }

    /// The end bins take the scores beyond them.
    fn distribution(&self, output: Output, mut sums: Vec<f64>) -> Vec<([f64; 2], [f64; 2])> {
        vectorised!(simd => output.apply(simd, &mut sums));
        let (first, bins_per_unit) = if output == Output::Sigmoid { (0.0, BINS as f64) } else { (-25.0, 20.0) };
        let edges = |bin: usize| [bin, bin + 1].map(|edge| (first + edge as f64) / bins_per_unit);
        let mut bins: Vec<_> = (0..BINS).map(|bin| (edges(bin), [0.0; 2])).collect();
        for (score, row) in sums.iter().zip(places(self.rows)) {
            let bin = ((score * bins_per_unit - first) as usize).min(BINS - 1);
            bins[bin].1[usize::from(self.sample.labels[row])] += self.sample.weights[row];
        }
        bins
    }
}

/// One pass over the training rows.
#[derive(Clone)]
struct Pass {
    order: Vec<u32>,
    /// In that order, the output that each row had when it was met.
    met: Vec<f32>,
}

/// The first cycles do not depend on how many follow.
pub fn fit(
    settings: &Settings,
    sample: &Sample,
    fitted: &[u32],
    held_out: Option<&[u32]>,
    seed: u64,
) -> Result<(Network, Vec<Cycle>), Error> {
    let activation = settings.activation;
    let transforms = settings.transform.fit(&sample.columns(), &sample.labels, places(fitted));
    let class_factors = sample.class_factors(places(fitted), settings.balance)?;
    let training = Prepared::new(sample, fitted, &transforms, class_factors);
    let validation = held_out.map(|rows| Prepared::new(sample, rows, &transforms, class_factors));
    let signed = places(fitted).chain(places(held_out.unwrap_or_default())).any(|row| sample.weights[row] < 0.0);
    let objective = Objective { loss: settings.loss, floor: if signed { FLOOR_FOR_NEGATIVE_WEIGHTS } else { 0.0 } };
    let watched = validation.as_ref().unwrap_or(&training);
    let (lessons, watched_inputs): (_, Vec<Inputs>) = rayon::join(|| training.lessons(), || watched.inputs().collect());

    let judge = |model: &Parameters, pass: &Pass| {
        let (mut met, mut sums) = (vec![0.0; fitted.len()], vec![0.0; watched.rows.len()]);
        places(&pass.order).zip(&pass.met).for_each(|(row, &sum)| met[row] = f64::from(sum));
        for (inputs, sums) in watched_inputs.iter().zip(sums.chunks_mut(CHUNK_ROWS)) {
            vectorised!(simd => outputs(simd, model, activation, inputs, sums));
        }
        Cycle {
            loss: training.mean_loss(objective, &met),
            validation_loss: validation.as_ref().map(|validation| validation.mean_loss(objective, &sums)),
            kept: false,
            distribution: watched.distribution(objective.output(), sums),
        }
    };
    let (mut rng, rules) = (Rng::new(seed, 0), Rules { activation, objective, biases: settings.biases });
    let mut learner = Learner::new(settings, rules, (fitted.len(), transforms.len()), &mut rng);
    let mut now = Pass { order: (0..fitted.len() as u32).collect(), met: vec![0.0; fitted.len()] };
    rng.shuffle(&mut now.order);
    let (mut other, mut model, mut kept) = (now.clone(), None::<Parameters>, None);
    let (mut history, mut stopping) = (Vec::<Cycle>::new(), Stopping::new(settings.patience));
    let ended = AtomicBool::new(false);
    while !ended.load(Ordering::Relaxed) {
        // Each update waits for the one before. Meanwhile the last cycle is judged, and the next one shuffled.
        ended.store(history.len() + usize::from(model.is_some()) == settings.cycles, Ordering::Relaxed);
        let prepare = || {
            if let Some(model) = model.take_if(|model| model.is_finite()) {
                let cycle = history.push_mut(judge(&model, &other));
                if cycle.validation_loss.is_none_or(|loss| stopping.note(loss)) {
                    kept = Some((history.len() - 1, model));
                }
                ended.fetch_or(stopping.patience_left() == 0, Ordering::Relaxed);
            }
            other.order.copy_from_slice(&now.order);
            rng.shuffle(&mut other.order);
        };
        rayon::join(|| vectorised!(simd => learner.cycle(simd, &lessons, &now.order, &mut now.met, &ended)), prepare);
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
