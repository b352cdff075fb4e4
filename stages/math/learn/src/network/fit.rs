//! Trains one network: cycles over the shuffled rows, until the loss on the held-out events stops falling.

use std::sync::atomic::{AtomicBool, Ordering};

use cutflow_boosting::Stopping;
use cutflow_numeric::{Rng, vectorised};
use rayon::prelude::*;

use super::batch::Rules;
use super::forward::{BLOCK, Inputs, outputs};
use super::functions::Objective;
use super::learner::Learner;
use super::lessons::{FIRST_FEATURE, Lessons};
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
    class_factors: [f64; 2],
    /// The mean size of the weights, by which they are divided.
    mean_weight: f64,
}

impl<'a> Prepared<'a> {
    fn new(sample: &'a Sample, rows: &'a [u32], transforms: &'a [Transform], class_factors: [f64; 2]) -> Self {
        let unscaled = Self { sample, rows, transforms, class_factors, mean_weight: 1.0 };
        let mean_weight = places(rows).map(|row| unscaled.weight(row).abs()).sum::<f64>() / rows.len() as f64;
        Self { mean_weight, ..unscaled }
    }

    fn weight(&self, row: usize) -> f64 {
        self.sample.weight(row) * self.class_factors[usize::from(self.sample.labels[row])] / self.mean_weight
    }

    /// +1 or -1.
    fn target(&self, row: usize) -> f32 {
        f32::from(2 * i8::from(self.sample.labels[row]) - 1)
    }

    fn inputs(&self) -> impl IndexedParallelIterator<Item = Inputs> {
        let columns = self.sample.columns();
        let chunk = move |rows: &[u32]| vectorised!(simd => Inputs::new(simd, self.transforms, &columns, places(rows)));
        self.rows.par_chunks(CHUNK_ROWS).map(chunk)
    }

    fn lessons(&self) -> Lessons {
        let mut lessons = Lessons::zeros(self.rows.len(), self.transforms.len());
        let stride = lessons.stride();
        let chunks = lessons.values_mut()[..self.rows.len() * stride].par_chunks_mut(CHUNK_ROWS * stride);
        (chunks, self.inputs(), self.rows.par_chunks(CHUNK_ROWS)).into_par_iter().for_each(|(values, inputs, rows)| {
            inputs.by_row(&mut values[FIRST_FEATURE..], stride);
            for (lesson, row) in values.chunks_exact_mut(stride).zip(places(rows)) {
                lesson[..FIRST_FEATURE].copy_from_slice(&[self.target(row), self.weight(row) as f32]);
            }
        });
        lessons
    }

    /// `sums` has the output neuron's sum for each row.
    fn mean_loss(&self, objective: Objective, sums: &[impl Into<f64> + Copy]) -> f64 {
        let mut total_loss = 0.0;
        let mut total_weight = 0.0;
        let mut losses = Vec::new();
        for (rows, sums) in self.rows.chunks(CHUNK_ROWS).zip(sums.chunks(CHUNK_ROWS)) {
            losses.clear();
            losses.extend(places(rows).zip(sums).map(|(row, &sum)| sum.into() * f64::from(self.target(row))));
            vectorised!(simd => objective.losses(simd, &mut losses));
            for (row, loss) in places(rows).zip(&losses) {
                let weight = self.weight(row);
                total_loss += loss * weight;
                total_weight += weight;
            }
        }
        total_loss / total_weight
    }

    /// The end bins take the scores beyond them.
    fn distribution(&self, output: Output, mut sums: Vec<f64>) -> Vec<([f64; 2], [f64; 2])> {
        vectorised!(simd => output.apply(simd, &mut sums));
        let (first, bins_per_unit) = if output == Output::Sigmoid { (0.0, BINS as f64) } else { (-25.0, 20.0) };
        let edges = |bin: usize| [bin, bin + 1].map(|edge| (first + edge as f64) / bins_per_unit);
        let mut bins: Vec<_> = (0..BINS).map(|bin| (edges(bin), [0.0; 2])).collect();
        for (score, row) in sums.iter().zip(places(self.rows)) {
            let bin = ((score * bins_per_unit - first) as usize).min(BINS - 1);
            bins[bin].1[usize::from(self.sample.labels[row])] += self.sample.weight(row);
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
    let signed = places(fitted).chain(places(held_out.unwrap_or_default())).any(|row| sample.weight(row) < 0.0);
    let objective = Objective { loss: settings.loss, floor: if signed { FLOOR_FOR_NEGATIVE_WEIGHTS } else { 0.0 } };
    let watched = validation.as_ref().unwrap_or(&training);
    let (lessons, watched_inputs): (_, Vec<Inputs>) = rayon::join(|| training.lessons(), || watched.inputs().collect());

    let judge = |model: &Parameters, pass: &Pass| {
        let mut met = vec![0.0; fitted.len()];
        for (row, &sum) in places(&pass.order).zip(&pass.met) {
            met[row] = sum;
        }
        let mut sums = vec![0.0; watched.rows.len()];
        watched_inputs.par_iter().zip(sums.par_chunks_mut(CHUNK_ROWS)).for_each(|(inputs, sums)| {
            vectorised!(simd => outputs(simd, model, activation, inputs, sums));
        });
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
