//! The gradient of the loss over a batch of rows by back-propagation, with a neuron in each lane.

use cutflow_numeric::fused;
use cutflow_numeric::simd::f32x16;
use cutflow_numeric::simd::prelude::*;

use super::Activation;
use super::functions::Objective;
use super::matrix::{Aligned, LANES, Matrix, TILE, load, multiply, store};
use super::parameters::{Layer, Parameters};

/// A class of less probability than this has no gradient.
const NEGLIGIBLE: f64 = 1e-12;

/// Rows drawn from the sample, side by side: a batch, or as much of one as stays in the nearest cache.
pub struct Batch {
    pub rows: usize,
    pub inputs: Aligned,
    /// For one output +1 or -1, and for several the class.
    pub targets: Aligned,
    pub weights: Aligned,
    /// Each row's [`Objective::answers`], once it has been through the network.
    pub answers: Aligned,
}

impl Batch {
    pub fn new(capacity: usize, features: usize) -> Self {
        let inputs = Aligned::zeros(capacity.next_multiple_of(TILE) * features.next_multiple_of(LANES));
        let [targets, weights, answers] = [(); 3].map(|()| Aligned::zeros(capacity));
        Self { rows: 0, inputs, targets, weights, answers }
    }
}

/// The network's fixed choices.
#[derive(Clone, Copy)]
pub struct Rules {
    pub activation: Activation,
    pub objective: Objective,
    pub biases: bool,
}

pub struct Backpropagation {
    /// For each of the [`Parameters::matrices`] and each row, the neurons' values, and the loss's derivatives by their sums.
    activities: Vec<Aligned>,
    errors: Vec<Aligned>,
    output_errors: Aligned,
    /// Room for several outputs' probabilities, and for the answers among them.
    probabilities: Vec<f64>,
    answers: Vec<f64>,
    /// The weights of each of those layers but the first, with a row for each neuron.
    transposed: Vec<Aligned>,
    /// Laid out like the parameters.
    pub gradient: Aligned,
}

impl Backpropagation {
    pub fn new(parameters: &Parameters, capacity: usize) -> Self {
        let activities: Vec<_> =
            parameters.matrices().map(|layer| Aligned::zeros(capacity.next_multiple_of(TILE) * layer.stride)).collect();
        let later = parameters.matrices().skip(1);
        Self {
            errors: activities.clone(),
            activities,
            output_errors: Aligned::zeros(capacity),
            probabilities: vec![0.0; capacity * parameters.outputs()],
            answers: vec![0.0; capacity],
            transposed: later.map(|layer| Aligned::zeros(layer.neurons * layer.input_stride())).collect(),
            gradient: Aligned::zeros(parameters.values.len()),
        }
    }

    /// Starts the gradient afresh, at these parameters.
    #[inline(always)]
    pub fn start(&mut self, parameters: &Parameters) {
        self.gradient.fill(0.0);
        for (layer, transposed) in parameters.matrices().skip(1).zip(&mut self.transposed) {
            layer.transpose(&parameters.values, transposed);
        }
    }

    /// Adds the gradient of the weighted sum of the rows' losses. How a batch is divided changes no bit.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, parameters: &Parameters, rules: Rules, batch: &mut Batch) {
        self.forward(simd, parameters, rules, batch);
        if parameters.outputs() == 1 {
            self.through_output(simd, parameters, rules, batch);
        } else {
            self.through_softmax(simd, parameters, rules, batch);
        }
        for depth in (0..self.activities.len()).rev() {
            self.through_matrix(simd, parameters, rules, batch, depth);
        }
    }

    #[inline(always)]
    fn forward<S: Simd>(&mut self, simd: S, parameters: &Parameters, rules: Rules, batch: &mut Batch) {
        let Parameters { output, values, .. } = parameters;
        let mut before: &[f32] = &batch.inputs;
        for (layer, activity) in parameters.matrices().zip(&mut self.activities) {
            let is_output = layer == output;
            let biases = &values[layer.biases..][..layer.stride];
            multiply::<S, false, false>(
                simd,
                (Matrix { values: before, stride: layer.input_stride() }, layer.matrix(values)),
                (batch.rows, layer.inputs),
                activity,
                #[inline(always)]
                |_, neuron, sum| {
                    let sum = sum + load(simd, biases, neuron);
                    if is_output { sum } else { rules.activation.of(simd, sum) }
                },
            );
            before = activity;
        }
        if output.neurons > 1 {
            return;
        }
        let weights = &values[output.weights..output.biases];
        for (sum, activity) in batch.answers[..batch.rows].iter_mut().zip(before.chunks_exact(weights.len())) {
            *sum = dot(simd, activity, weights) + values[output.biases];
        }
    }

    #[inline(always)]
    fn through_output<S: Simd>(&mut self, simd: S, parameters: &Parameters, rules: Rules, batch: &Batch) {
        let Parameters { output, values, .. } = parameters;
        for row in (0..batch.rows).step_by(S::f32s::LEN) {
            let derivative =
                rules.objective.derivative(simd, load(simd, &batch.answers, row), load(simd, &batch.targets, row));
            store::<S>(derivative * load(simd, &batch.weights, row), &mut self.output_errors, row);
        }
        let output_errors = &self.output_errors[..batch.rows];
        let stride = output.input_stride();
        let activity: &[f32] = self.activities.last().unwrap_or(&batch.inputs);
        let mut errors = self.errors.last_mut().map(|errors| &mut errors[..]);
        for neuron in (0..stride).step_by(S::f32s::LEN) {
            let weights = load(simd, values, output.weights + neuron);
            let mut gradient = load(simd, &self.gradient, output.weights + neuron);
            for (row, &error) in output_errors.iter().enumerate() {
                let value = load(simd, activity, row * stride + neuron);
                gradient += value * error;
                if let Some(errors) = &mut errors {
                    store::<S>(
                        weights * error * rules.activation.derivative(simd, value),
                        errors,
                        row * stride + neuron,
                    );
                }
            }
            store::<S>(gradient, &mut self.gradient, output.weights + neuron);
        }
        if rules.biases {
            self.gradient[output.biases] =
                output_errors.iter().fold(self.gradient[output.biases], |sum, error| sum + error);
        }
    }

    /// The cross-entropy's gradient by each output's sum is its probability, less 1 for the row's own class.
    #[inline(always)]
    fn through_softmax<S: Simd>(&mut self, simd: S, parameters: &Parameters, rules: Rules, batch: &mut Batch) {
        let Layer { neurons, stride, .. } = parameters.output;
        let last = self.activities.len() - 1;
        let probabilities = &mut self.probabilities[..batch.rows * neurons];
        for (doubles, sums) in probabilities.chunks_exact_mut(neurons).zip(self.activities[last].chunks_exact(stride)) {
            for (double, &sum) in doubles.iter_mut().zip(sums) {
                *double = sum.into();
            }
        }
        let classes = batch.targets.iter().map(|&class| class as usize);
        rules.objective.answers(simd, probabilities, classes, &mut self.answers[..batch.rows]);
        let rows = probabilities.chunks_exact(neurons).zip(self.errors[last].chunks_exact_mut(stride));
        for (row, (probabilities, errors)) in rows.enumerate() {
            batch.answers[row] = self.answers[row] as f32;
            let right = batch.answers[row].max(f32::EPSILON);
            let weight = batch.weights[row] * (right / (right + rules.objective.floor));
            for (error, &probability) in errors.iter_mut().zip(probabilities) {
                // A subnormal number would slow every product that follows.
                *error = if probability > NEGLIGIBLE { weight * probability as f32 } else { 0.0 };
            }
            errors[batch.targets[row] as usize] -= weight;
        }
    }

    #[inline(always)]
    fn through_matrix<S: Simd>(&mut self, simd: S, parameters: &Parameters, rules: Rules, batch: &Batch, depth: usize) {
        let layer = *parameters.hidden.get(depth).unwrap_or(&parameters.output);
        let (earlier, later) = self.errors.split_at_mut(depth);
        let errors = Matrix { values: &later[0], stride: layer.stride };
        let before: &[f32] = if depth == 0 { &batch.inputs } else { &self.activities[depth - 1] };
        let stride = layer.input_stride();
        let gradient = &mut self.gradient[..];
        multiply::<S, true, true>(
            simd,
            (Matrix { values: before, stride }, errors),
            (layer.inputs, batch.rows),
            &mut gradient[layer.weights..],
            #[inline(always)]
            |_, _, sum| sum,
        );
        if rules.biases {
            for neuron in (0..layer.stride).step_by(S::f32s::LEN) {
                let mut sum = load(simd, gradient, layer.biases + neuron);
                for row in errors.values.chunks_exact(layer.stride).take(batch.rows) {
                    sum += load(simd, row, neuron);
                }
                store::<S>(sum, gradient, layer.biases + neuron);
            }
        }
        let Some(errors_before) = earlier.last_mut().map(|errors| &mut errors[..]) else { return };
        multiply::<S, false, false>(
            simd,
            (errors, Matrix { values: &self.transposed[depth - 1], stride }),
            (batch.rows, layer.neurons),
            errors_before,
            #[inline(always)]
            |row, input, sum| sum * rules.activation.derivative(simd, load(simd, before, row * stride + input)),
        );
    }
}

/// Summed in 16 lanes at every width.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let mut sum = f32x16::from_slice(simd, &a[..LANES]) * f32x16::from_slice(simd, &b[..LANES]);
    for (a, b) in a[LANES..].chunks_exact(LANES).zip(b[LANES..].chunks_exact(LANES)) {
        sum = fused(simd, f32x16::from_slice(simd, a), f32x16::from_slice(simd, b), sum);
    }
    sum.reduce_sum()
}
