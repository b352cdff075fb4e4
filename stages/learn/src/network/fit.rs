//! Trains one network: cycles over the shuffled rows, until the loss on the held-out events stops falling.

use cutflow_numeric::Rng;
use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::vectorised;
use rayon::prelude::*;

use super::batch::{Backpropagation, Batch, Rules};
use super::forward::{Inputs, outputs};
use super::functions::Objective;
use super::matrix::Aligned;
use super::optimiser::{self, Adam};
use super::parameters::Parameters;
use super::{Activation, Loss, Network, Optimiser, Output, online};
use crate::transform::Transform;
use crate::{Cycle, Error, Sample, Scaling};

/// See [`Objective::floor`].
const FLOOR_FOR_NEGATIVE_WEIGHTS: f32 = 0.01;
/// A smaller relative fall of the validation loss is no reason to go on.
const PROGRESS: f64 = 1e-3;
/// Rows are drawn this many at a time for updates after every row.
const ONLINE_ROWS: usize = 512;
const BINS: usize = 50;

#[derive(Clone, Debug)]
pub struct Settings {
    pub hidden: Vec<usize>,
    pub activation: Activation,
    pub biases: bool,
    pub loss: Loss,
    pub optimiser: Optimiser,
    pub rate: f64,
    pub decay: f64,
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
            decay: 0.03,
            batch: None,
            cycles: 200,
            patience: 6,
            balance: None,
            transform: Scaling::default(),
        }
    }
}

/// A sample as the network sees it.
struct Prepared<'a> {
    sample: &'a Sample,
    inputs: Inputs,
    /// Their absolute values have a mean of 1.
    weights: Vec<f64>,
}

impl<'a> Prepared<'a> {
    fn new(sample: &'a Sample, transforms: &[Transform], class_factors: [f64; 2]) -> Self {
        let factors = sample.labels.iter().map(|&label| class_factors[usize::from(label)]);
        let mut weights: Vec<f64> =
            sample.weights.iter().zip(factors).map(|(weight, factor)| weight * factor).collect();
        let mean = weights.iter().map(|weight| weight.abs()).sum::<f64>() / weights.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= mean);
        Self { sample, inputs: vectorised!(simd => Inputs::new(simd, transforms, &sample.features)), weights }
    }

    fn mean_loss(&self, objective: Objective, sums: &[f64]) -> f64 {
        let mut margins: Vec<f64> =
            sums.iter().zip(&self.sample.labels).map(|(sum, &label)| sum * target(label)).collect();
        vectorised!(simd => objective.losses(simd, &mut margins));
        let sums =
            margins.iter().zip(&self.weights).fold([0.0; 2], |[a, b], (loss, weight)| [a + loss * weight, b + weight]);
        sums[0] / sums[1]
    }

    fn outputs(&self, parameters: &Parameters, activation: Activation) -> Vec<f64> {
        let mut sums = vec![0.0; self.inputs.rows];
        vectorised!(simd => outputs(simd, parameters, activation, &self.inputs, &mut sums));
        sums
    }

    /// The end bins take the scores beyond them.
    fn distribution(&self, output: Output, mut sums: Vec<f64>) -> Vec<([f64; 2], [f64; 2])> {
        vectorised!(simd => output.apply(simd, &mut sums));
        let (first, bins_per_unit) = if output == Output::Sigmoid { (0.0, BINS as f64) } else { (-25.0, 20.0) };
        let edges = |bin: usize| [bin, bin + 1].map(|edge| (first + edge as f64) / bins_per_unit);
        let mut bins: Vec<_> = (0..BINS).map(|bin| (edges(bin), [0.0; 2])).collect();
        for ((score, &label), weight) in sums.iter().zip(&self.sample.labels).zip(&self.sample.weights) {
            bins[((score * bins_per_unit - first) as usize).min(BINS - 1)].1[usize::from(label)] += weight;
        }
        bins
    }
}

fn target(label: bool) -> f64 {
    2.0 * f64::from(label) - 1.0
}

struct Learner {
    rules: Rules,
    rate: f32,
    decay: f32,
    parameters: Parameters,
    adam: Option<Adam>,
    /// Absent for updates after every row by plain descent.
    backpropagation: Option<Backpropagation>,
    batch: Batch,
    batch_rows: usize,
    /// Of every training row: its inputs, and its target and weight.
    inputs: Aligned,
    aims: Vec<[f32; 2]>,
}

impl Learner {
    fn new(settings: &Settings, rules: Rules, training: &Prepared, rng: &mut Rng) -> Self {
        let (rows, features) = (training.sample.rows(), training.sample.features.len());
        let parameters = Parameters::random(features, &settings.hidden, settings.activation, rng);
        let batch_rows = settings.batch.unwrap_or((rows / 200).next_power_of_two().clamp(32, 512)).min(rows);
        let online = batch_rows == 1 && settings.optimiser == Optimiser::Sgd;
        let batch_rows = if online { ONLINE_ROWS } else { batch_rows };
        let aims = training.sample.labels.iter().zip(&training.weights);
        Self {
            rules,
            rate: settings.rate as f32,
            decay: settings.decay as f32,
            adam: (settings.optimiser == Optimiser::Adam).then(|| Adam::new(&parameters.values)),
            backpropagation: (!online).then(|| Backpropagation::new(&parameters, batch_rows)),
            batch: Batch::new(batch_rows, features),
            batch_rows,
            inputs: training.inputs.by_row(),
            aims: aims.map(|(&label, &weight)| [target(label) as f32, weight as f32]).collect(),
            parameters,
        }
    }

    /// Learns from the rows in this order, and writes the output that each had when it was met.
    #[inline(always)]
    fn cycle<S: Simd>(&mut self, simd: S, order: &[u32], sums: &mut [f64]) {
        let batch = &mut self.batch;
        for rows in order.chunks(self.batch_rows) {
            batch.draw(rows, &self.inputs, &self.aims);
            if let Some(backpropagation) = &mut self.backpropagation {
                backpropagation.run(simd, &self.parameters, self.rules, batch);
                let (values, gradient) = (&mut self.parameters.values, &backpropagation.gradient);
                match &mut self.adam {
                    Some(adam) => adam.step(simd, values, gradient, self.rate, self.decay),
                    None => optimiser::descend(simd, values, gradient, self.rate / self.batch_rows as f32),
                }
            } else {
                online::descend(simd, &mut self.parameters, self.rules, self.rate, batch);
            }
            rows.iter().zip(&batch.sums[..]).for_each(|(&row, &sum)| sums[row as usize] = f64::from(sum));
        }
    }

    fn model(&self) -> Parameters {
        let values = self.adam.as_ref().map_or(&self.parameters.values, |adam| &adam.average).clone();
        Parameters { values, ..self.parameters.clone() }
    }
}

/// The first cycles do not depend on how many follow.
pub fn fit(
    settings: &Settings,
    sample: &Sample,
    held_out: Option<&Sample>,
    seed: u64,
) -> Result<(Network, Vec<Cycle>), Error> {
    let activation = settings.activation;
    let transforms: Vec<_> = sample.features.par_iter().map(|x| settings.transform.fit(x, &sample.labels)).collect();
    let class_factors = sample.class_factors(settings.balance)?;
    let training = Prepared::new(sample, &transforms, class_factors);
    let validation = held_out.map(|sample| Prepared::new(sample, &transforms, class_factors));
    let signed = [sample].into_iter().chain(held_out).any(|sample| sample.weights.iter().any(|&weight| weight < 0.0));
    let objective = Objective { loss: settings.loss, floor: if signed { FLOOR_FOR_NEGATIVE_WEIGHTS } else { 0.0 } };

    let mut rng = Rng::new(seed, 0);
    let mut learner =
        Learner::new(settings, Rules { activation, objective, biases: settings.biases }, &training, &mut rng);
    let (mut order, mut sums) = ((0..sample.rows() as u32).collect::<Vec<_>>(), vec![0.0; sample.rows()]);
    let judge = |model: &Parameters, met: &[f64]| {
        let watched = validation.as_ref().unwrap_or(&training);
        let sums = watched.outputs(model, activation);
        Cycle {
            loss: training.mean_loss(objective, met),
            validation_loss: validation.as_ref().map(|validation| validation.mean_loss(objective, &sums)),
            kept: false,
            distribution: watched.distribution(objective.output(), sums),
        }
    };
    let mut learn = |sums: &mut [f64]| {
        rng.shuffle(&mut order);
        vectorised!(simd => learner.cycle(simd, &order, sums));
        learner.model()
    };

    let (mut history, mut stopping) = (Vec::<Cycle>::new(), Stopping::default());
    let (mut model, mut next_sums) = (learn(&mut sums), sums.clone());
    let mut kept = (0, model.clone());
    for cycle in 0..settings.cycles {
        if !model.values.iter().all(|value| value.is_finite()) {
            return Err(Error::Diverged(cycle + 1));
        }
        // The next cycle runs while this one is judged.
        let (next, judged) =
            rayon::join(|| (cycle + 1 < settings.cycles).then(|| learn(&mut next_sums)), || judge(&model, &sums));
        if judged.validation_loss.is_none_or(|loss| stopping.is_best(loss)) {
            kept = (cycle, model);
        }
        history.push(judged);
        let Some(next) = next.filter(|_| stopping.idle_cycles < settings.patience) else { break };
        (model, sums, next_sums) = (next, next_sums, sums);
    }
    history[kept.0].kept = true;
    Ok((Network { transforms, activation, output: objective.output(), layers: kept.1 }, history))
}

#[derive(Default)]
struct Stopping {
    best: Option<f64>,
    /// The loss when it last fell by [`PROGRESS`], and the cycles since.
    milestone: Option<f64>,
    idle_cycles: usize,
}

impl Stopping {
    fn is_best(&mut self, loss: f64) -> bool {
        self.idle_cycles += 1;
        if self.milestone.is_none_or(|milestone| loss < milestone - PROGRESS * milestone.abs()) {
            (self.milestone, self.idle_cycles) = (Some(loss), 0);
        }
        let is_best = self.best.is_none_or(|best| loss < best);
        if is_best {
            self.best = Some(loss);
        }
        is_best
    }
}
