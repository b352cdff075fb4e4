//! The network's output for many rows, with a row in each lane.

use cutflow_numeric::fused;
use cutflow_numeric::simd::prelude::*;

use super::Activation;
use super::matrix::{Aligned, Matrix, TILE, load, multiply, store};
use super::parameters::{Layer, Parameters};
use crate::sample::RowNumbers;
use crate::transform::Transform;

/// Rows pass through all the layers this many at a time.
pub const BLOCK: usize = 64;

/// Transformed features. Each block of rows holds one feature after another.
pub struct Inputs {
    features: usize,
    values: Aligned,
}

impl Inputs {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, transforms: &[Transform], columns: &[&[f64]], rows: impl RowNumbers) -> Self {
        let features = columns.len();
        let mut values = Aligned::zeros(features * rows.len().next_multiple_of(BLOCK));
        let mut transformed = vec![0.0; rows.len()];
        for (feature, (transform, column)) in transforms.iter().zip(columns).enumerate() {
            for (value, row) in transformed.iter_mut().zip(rows.clone()) {
                *value = column[row];
            }
            transform.apply(simd, &mut transformed);
            for (block, doubles) in values.chunks_exact_mut(features * BLOCK).zip(transformed.chunks(BLOCK)) {
                for (single, &double) in block[feature * BLOCK..].iter_mut().zip(doubles) {
                    *single = double as f32;
                }
            }
        }
        Self { features, values }
    }

    #[inline(always)]
    fn blocks(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.features * BLOCK)
    }

    pub fn value(&self, feature: usize, row: usize) -> f32 {
        self.values[(row / BLOCK * self.features + feature) * BLOCK + row % BLOCK]
    }

    /// Writes the same values with each row `stride` after the one before, as training draws them.
    pub fn by_row(&self, by_row: &mut [f32], stride: usize) {
        for (rows, block) in by_row.chunks_mut(BLOCK * stride).zip(self.blocks()) {
            for (feature, values) in block.chunks_exact(BLOCK).enumerate() {
                for (place, &value) in rows.iter_mut().skip(feature).step_by(stride).zip(values) {
                    *place = value;
                }
            }
        }
    }
}

/// Writes the sums of the output neurons, with those of a row side by side.
#[inline(always)]
pub fn outputs<S: Simd>(simd: S, parameters: &Parameters, activation: Activation, inputs: &Inputs, sums: &mut [f64]) {
    let mut activities = activities(parameters);
    for (block, sums) in inputs.blocks().zip(sums.chunks_mut(BLOCK * parameters.outputs())) {
        onwards(simd, parameters, activation, (&parameters.hidden, block), &mut activities, sums);
    }
}

/// Room for a block of the widest layer, twice.
fn activities(parameters: &Parameters) -> [Aligned; 2] {
    let widest = parameters.hidden.iter().map(|layer| layer.neurons.next_multiple_of(TILE)).max().unwrap_or(0);
    [(); 2].map(|()| Aligned::zeros(widest * BLOCK))
}

/// Takes one block through the last `hidden` layers and the output neurons.
#[inline(always)]
fn onwards<S: Simd>(
    simd: S,
    Parameters { output, values, .. }: &Parameters,
    activation: Activation,
    (hidden, block): (&[Layer], &[f32]),
    [before, after]: &mut [Aligned; 2],
    sums: &mut [f64],
) {
    for (depth, layer) in hidden.iter().enumerate() {
        let activity = Matrix { values: if depth == 0 { block } else { before }, stride: BLOCK };
        let biases = &values[layer.biases..];
        multiply::<S, true, false>(
            simd,
            (layer.matrix(values), activity),
            (layer.neurons, layer.inputs),
            after,
            #[inline(always)]
            |neuron, _, sum| activation.of(simd, sum + biases[neuron]),
        );
        std::mem::swap(before, after);
    }
    let activity: &[f32] = if hidden.is_empty() { block } else { before };
    for neuron in 0..output.neurons {
        let mut singles = [values[output.biases + neuron]; BLOCK];
        for (input, activity) in activity.chunks_exact(BLOCK).take(output.inputs).enumerate() {
            add_scaled(simd, &mut singles, activity, output.weight(values, input, neuron));
        }
        write_output(&singles, neuron, output.neurons, sums);
    }
}

#[inline(always)]
fn write_output(singles: &[f32], neuron: usize, outputs: usize, sums: &mut [f64]) {
    // The compiler vectorises only the plain loop.
    if outputs == 1 {
        for (double, &single) in sums.iter_mut().zip(singles) {
            *double = single.into();
        }
        return;
    }
    for (row, &single) in sums.chunks_exact_mut(outputs).zip(singles) {
        row[neuron] = single.into();
    }
}

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, sums: &mut [f32], values: &[f32], weight: f32) {
    for row in (0..BLOCK).step_by(S::f32s::LEN) {
        store::<S>(fused(simd, load(simd, values, row), weight, load(simd, sums, row)), sums, row);
    }
}

/// The sums of the first layer, laid out like inputs. A change of one feature only adds to them.
pub struct Opening<'a> {
    parameters: &'a Parameters,
    layer: Layer,
    sums: Aligned,
}

impl<'a> Opening<'a> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, parameters: &'a Parameters, inputs: &Inputs) -> Self {
        let layer = parameters.layers()[0];
        let mut sums = Aligned::zeros(inputs.blocks().count() * layer.neurons * BLOCK);
        for (block, sums) in inputs.blocks().zip(sums.chunks_exact_mut(layer.neurons * BLOCK)) {
            for (neuron, sums) in sums.chunks_exact_mut(BLOCK).enumerate() {
                let mut own = [0.0; BLOCK];
                for (feature, values) in block.chunks_exact(BLOCK).enumerate() {
                    add_scaled(simd, &mut own, values, layer.weight(&parameters.values, feature, neuron));
                }
                sums.copy_from_slice(&own.map(|sum| sum + parameters.values[layer.biases + neuron]));
            }
        }
        Self { parameters, layer, sums }
    }

    /// As [`outputs`], after adding `changes` to one feature.
    #[inline(always)]
    pub fn outputs<S: Simd>(
        &self,
        simd: S,
        activation: Activation,
        (feature, changes): (usize, &[f32]),
        sums: &mut [f64],
    ) {
        let Self { parameters, layer, .. } = self;
        let mut activities = activities(parameters);
        let mut block = Aligned::zeros(layer.neurons * BLOCK);
        for ((intact, changes), sums) in self
            .sums
            .chunks_exact(block.len())
            .zip(changes.chunks(BLOCK))
            .zip(sums.chunks_mut(BLOCK * parameters.outputs()))
        {
            let mut padded = [0.0; BLOCK];
            padded[..changes.len()].copy_from_slice(changes);
            block.copy_from_slice(intact);
            for (neuron, sums) in block.chunks_exact_mut(BLOCK).enumerate() {
                add_scaled(simd, sums, &padded, layer.weight(&parameters.values, feature, neuron));
            }
            let Some(later) = parameters.hidden.get(1..) else {
                for (neuron, singles) in block.chunks_exact(BLOCK).enumerate() {
                    write_output(singles, neuron, layer.neurons, sums);
                }
                continue;
            };
            for at in (0..block.len()).step_by(S::f32s::LEN) {
                store::<S>(activation.of(simd, load(simd, &block, at)), &mut block, at);
            }
            onwards(simd, parameters, activation, (later, &block), &mut activities, sums);
        }
    }
}
