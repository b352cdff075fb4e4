//! The network's output for many rows, with a row in each lane.

use cutflow_numeric::fused;
use cutflow_numeric::simd::prelude::*;

use super::Activation;
use super::matrix::{Aligned, LANES, Matrix, TILE, load, multiply, store};
use super::parameters::Parameters;
use crate::transform::Transform;

/// Rows pass through all the layers this many at a time.
const BLOCK: usize = 64;

/// Transformed features. Each block of rows holds one feature after another.
pub struct Inputs {
    features: usize,
    pub rows: usize,
    values: Aligned,
}

impl Inputs {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, transforms: &[Transform], columns: &[impl AsRef<[f64]>]) -> Self {
        let (features, rows) = (columns.len(), columns[0].as_ref().len());
        let mut values = Aligned::zeros(features * rows.next_multiple_of(BLOCK));
        let mut transformed = vec![0.0; rows];
        for (feature, (transform, column)) in transforms.iter().zip(columns).enumerate() {
            transformed.copy_from_slice(column.as_ref());
            transform.apply(simd, &mut transformed);
            for (block, doubles) in values.chunks_exact_mut(features * BLOCK).zip(transformed.chunks(BLOCK)) {
                for (single, &double) in block[feature * BLOCK..].iter_mut().zip(doubles) {
                    *single = double as f32;
                }
            }
        }
        Self { features, rows, values }
    }

    /// The same values with one padded row after another, as training draws them.
    pub fn by_row(&self) -> Aligned {
        let stride = self.features.next_multiple_of(LANES);
        let mut by_row = Aligned::zeros(self.rows * stride);
        for (rows, block) in by_row.chunks_mut(BLOCK * stride).zip(self.values.chunks_exact(self.features * BLOCK)) {
            for (feature, values) in block.chunks_exact(BLOCK).enumerate() {
                rows.chunks_exact_mut(stride).zip(values).for_each(|(row, &value)| row[feature] = value);
            }
        }
        by_row
    }
}

/// Writes the sum of the output neuron for each row.
#[inline(always)]
pub fn outputs<S: Simd>(simd: S, parameters: &Parameters, activation: Activation, inputs: &Inputs, sums: &mut [f64]) {
    let Parameters { hidden, output, values } = parameters;
    let widest = hidden.iter().map(|layer| layer.neurons.next_multiple_of(TILE)).max().unwrap_or(0);
    let [mut before, mut after] = [(); 2].map(|()| Aligned::zeros(widest * BLOCK));
    for (block, sums) in inputs.values.chunks_exact(inputs.features * BLOCK).zip(sums.chunks_mut(BLOCK)) {
        for (depth, layer) in hidden.iter().enumerate() {
            let activity = Matrix { values: if depth == 0 { block } else { &before }, stride: BLOCK };
            let (biases, next) = (&values[layer.biases..], &mut after[..]);
            multiply::<S, true>(
                simd,
                (layer.matrix(values), activity),
                (layer.neurons, layer.inputs),
                #[inline(always)]
                |neuron, row, sum| store::<S>(activation.of(simd, sum + biases[neuron]), next, neuron * BLOCK + row),
            );
            std::mem::swap(&mut before, &mut after);
        }
        let activity: &[f32] = if hidden.is_empty() { block } else { &before };
        let mut singles = [values[output.biases]; BLOCK];
        for (neuron, &weight) in activity.chunks_exact(BLOCK).zip(&values[output.weights..][..output.inputs]) {
            for row in (0..BLOCK).step_by(S::f32s::LEN) {
                let sum = fused(simd, load(simd, neuron, row), weight, load(simd, &singles, row));
                store::<S>(sum, &mut singles, row);
            }
        }
        for (double, single) in sums.iter_mut().zip(singles) {
            *double = f64::from(single);
        }
    }
}
