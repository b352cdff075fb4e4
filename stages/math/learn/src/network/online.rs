//! Plain gradient descent with an update after every row.
//!
//! Each row waits for the update before it, so the time goes to latency and not to arithmetic. Hence the short
//! chains of sums, the weights that move without a gradient being stored, and the transposed copy that moves with them.

use cutflow_numeric::fused;
use cutflow_numeric::simd::f32x16;
use cutflow_numeric::simd::prelude::*;

use super::batch::{Batch, Rules, dot};
use super::matrix::{Aligned, LANES, Lanes, TILE};
use super::parameters::Parameters;

struct OnlineLayer<'a> {
    /// A row for each input, and a row for each neuron. Rows come in whole tiles.
    weights: &'a mut [Lanes],
    transposed: Aligned,
    biases: &'a mut [Lanes],
    activity: Aligned,
    /// Minus the rate times the loss's derivative by each neuron's sum.
    step: Aligned,
}

/// Learns from each row of the batch in turn, and calls `meanwhile` with its number.
#[inline(always)]
pub fn descend<S: Simd>(
    simd: S,
    parameters: &mut Parameters,
    rules: Rules,
    rate: f32,
    batch: &mut Batch,
    meanwhile: impl Fn(usize),
) {
    // Where every layer is one vector wide, the compiler is told so and drops the loops over vectors.
    if parameters.layers().iter().all(|layer| layer.inputs <= LANES) {
        descend_rows::<S, true>(simd, parameters, rules, rate, batch, meanwhile);
    } else {
        descend_rows::<S, false>(simd, parameters, rules, rate, batch, meanwhile);
    }
}

#[inline(always)]
fn descend_rows<S: Simd, const NARROW: bool>(
    simd: S,
    parameters: &mut Parameters,
    rules: Rules,
    rate: f32,
    batch: &mut Batch,
    meanwhile: impl Fn(usize),
) {
    let input_vectors = parameters.features().div_ceil(LANES);
    let (mut layers, output) = layers(parameters);
    let (output_bias, output_weights) = output.split_last_mut().expect("the output has a bias");
    for (row, input) in batch.inputs.0.chunks_exact(input_vectors).take(batch.rows).enumerate() {
        meanwhile(row);
        let mut before = input;
        for layer in &mut layers {
            let vectors = if NARROW { 1 } else { layer.biases.len() };
            for v in 0..vectors {
                let sum = product(simd, before, layer.weights, (v, vectors), get(simd, &layer.biases[v]));
                layer.activity.0[v].0 = rules.activation.of(simd, sum).to_array();
            }
            before = &layer.activity.0;
        }
        let vectors = if NARROW { 1 } else { output_weights.len() };
        let sum = dot(simd, flat(&before[..vectors]), flat(&output_weights[..vectors])) + output_bias.0[0];
        batch.answers[row] = sum;
        let derivative =
            rules.objective.derivative(simd, f32x16::splat(simd, sum), f32x16::splat(simd, batch.targets[row]));
        let step = derivative * (-rate * batch.weights[row]);

        for v in 0..vectors {
            let weights = get(simd, &output_weights[v]);
            let activity = get(simd, &layers.last().map_or(input, |layer| &layer.activity.0)[v]);
            if let Some(layer) = layers.last_mut() {
                layer.step.0[v].0 = (weights * rules.activation.derivative(simd, activity) * step).to_array();
            }
            output_weights[v].0 = fused(simd, activity, step, weights).to_array();
        }
        if rules.biases {
            output_bias.0[0] += step[0];
        }
        backward::<S, NARROW>(simd, &mut layers, rules, input);
    }
}

#[inline(always)]
fn backward<S: Simd, const NARROW: bool>(simd: S, mut layers: &mut [OnlineLayer], rules: Rules, input: &[Lanes]) {
    while let Some((layer, earlier)) = layers.split_last_mut() {
        let mut activity = input;
        if let Some(before) = earlier.last_mut() {
            let vectors = if NARROW { 1 } else { before.biases.len() };
            for v in 0..vectors {
                let sum = product(simd, &layer.step.0, &layer.transposed.0, (v, vectors), f32x16::splat(simd, 0.0));
                before.step.0[v].0 =
                    (sum * rules.activation.derivative(simd, get(simd, &before.activity.0[v]))).to_array();
            }
            activity = &before.activity.0;
            add_outer_product(simd, &mut layer.transposed.0, &layer.step.0, &activity[..vectors]);
        }
        let step = &layer.step.0[..if NARROW { 1 } else { layer.biases.len() }];
        add_outer_product(simd, layer.weights, activity, step);
        if rules.biases {
            for (bias, step) in layer.biases.iter_mut().zip(step) {
                bias.0 = (get(simd, bias) + get(simd, step)).to_array();
            }
        }
        layers = earlier;
    }
}

/// The hidden layers, and the output's weights followed by its bias.
fn layers(parameters: &mut Parameters) -> (Vec<OnlineLayer<'_>>, &mut [Lanes]) {
    let mut rest = &mut parameters.values.0[..];
    let mut layers = Vec::new();
    for layer in &parameters.hidden {
        let mut transposed = Aligned::zeros(layer.neurons.next_multiple_of(TILE) * layer.input_stride());
        super::parameters::Layer { weights: 0, ..*layer }.transpose(flat(rest), &mut transposed);
        let (weights, biases);
        (weights, rest) = rest.split_at_mut((layer.biases - layer.weights) / LANES);
        (biases, rest) = rest.split_at_mut(layer.stride / LANES);
        let [activity, step] = [(); 2].map(|()| Aligned::zeros(layer.stride));
        layers.push(OnlineLayer { weights, transposed, biases, activity, step });
    }
    (layers, rest)
}

#[inline(always)]
fn get<S: Simd>(simd: S, lanes: &Lanes) -> f32x16<S> {
    f32x16::load_array_ref(simd, &lanes.0)
}

#[inline(always)]
fn flat(lanes: &[Lanes]) -> &[f32] {
    bytemuck::cast_slice(lanes)
}

/// Vector `v` of `start + factors * matrix`, for a matrix that is `vectors` wide.
#[inline(always)]
fn product<S: Simd>(
    simd: S,
    factors: &[Lanes],
    matrix: &[Lanes],
    (v, vectors): (usize, usize),
    start: f32x16<S>,
) -> f32x16<S> {
    let zero = f32x16::splat(simd, 0.0);
    let mut sums: [_; TILE] = [start, zero, zero, zero];
    for (factors, rows) in flat(factors).chunks_exact(TILE).zip(matrix.chunks_exact(TILE * vectors)) {
        for i in 0..TILE {
            sums[i] = fused(simd, get(simd, &rows[i * vectors + v]), factors[i], sums[i]);
        }
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// `matrix[i][j] += column[i] * row[j]`
#[inline(always)]
fn add_outer_product<S: Simd>(simd: S, matrix: &mut [Lanes], column: &[Lanes], row: &[Lanes]) {
    let vectors = row.len();
    for v in 0..vectors {
        let row = get(simd, &row[v]);
        for (factors, rows) in flat(column).chunks_exact(TILE).zip(matrix.chunks_exact_mut(TILE * vectors)) {
            for i in 0..TILE {
                let weights = &mut rows[i * vectors + v];
                weights.0 = fused(simd, row, factors[i], get(simd, weights)).to_array();
            }
        }
    }
}
