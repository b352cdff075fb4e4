//! A network's weights and biases in one padded array, and their plain form in the model file.
//!
//! Padding is zero. A padded neuron is then silent and gets no gradient, so it stays zero.

use cutflow_numeric::Rng;
use serde::{Deserialize, Serialize};

use super::Activation;
use super::matrix::{Aligned, LANES, Matrix, TILE};

/// Where a hidden layer lies in the array: a row of weights for each input, then a row of biases.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layer {
    pub inputs: usize,
    pub neurons: usize,
    pub stride: usize,
    pub weights: usize,
    pub biases: usize,
}

impl Layer {
    fn padded(inputs: usize, neurons: usize, weights: usize) -> Self {
        let stride = neurons.next_multiple_of(LANES);
        Self { inputs, neurons, stride, weights, biases: weights + inputs.next_multiple_of(TILE) * stride }
    }

    #[inline(always)]
    pub fn matrix<'a>(&self, values: &'a [f32]) -> Matrix<'a> {
        Matrix { values: &values[self.weights..self.biases], stride: self.stride }
    }

    #[inline(always)]
    pub fn weight(&self, values: &[f32], input: usize, neuron: usize) -> f32 {
        values[self.weights + input * self.stride + neuron]
    }

    /// The padded width of the layer before.
    pub fn input_stride(&self) -> usize {
        self.inputs.next_multiple_of(LANES)
    }

    /// Writes the weights with a row for each neuron, which is how errors are passed back.
    #[inline(always)]
    pub fn transpose(&self, values: &[f32], transposed: &mut [f32]) {
        for (input, row) in values[self.weights..].chunks_exact(self.stride).take(self.inputs).enumerate() {
            for (column, &weight) in transposed.chunks_exact_mut(self.input_stride()).zip(row) {
                column[input] = weight;
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<PlainLayer>", into = "Vec<PlainLayer>")]
pub struct Parameters {
    pub hidden: Vec<Layer>,
    /// A single output neuron has its weights side by side. Several lie as a hidden layer does.
    pub output: Layer,
    pub values: Aligned,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlainLayer {
    /// For each input, its weight into each neuron.
    pub weights: Vec<Vec<f32>>,
    pub biases: Vec<f32>,
}

impl Parameters {
    fn zeros(features: usize, widths: &[usize], outputs: usize) -> Self {
        let mut hidden = Vec::new();
        let mut inputs = features;
        let mut weights = 0;
        for &neurons in widths {
            let layer = Layer::padded(inputs, neurons, weights);
            hidden.push(layer);
            inputs = neurons;
            weights = layer.biases + layer.stride;
        }
        let single = Layer { inputs, neurons: 1, stride: 1, weights, biases: weights + inputs.next_multiple_of(LANES) };
        let output = if outputs == 1 { single } else { Layer::padded(inputs, outputs, weights) };
        Self { hidden, output, values: Aligned::zeros(output.biases + output.stride) }
    }

    /// Uniform weights that keep the spread of the signal from layer to layer (Glorot and Bengio 2010; He et al. 2015).
    pub fn random(features: usize, widths: &[usize], outputs: usize, activation: Activation, rng: &mut Rng) -> Self {
        let mut parameters = Self::zeros(features, widths, outputs);
        for layer in parameters.layers() {
            let fan = match activation {
                Activation::Tanh => layer.inputs + layer.neurons,
                Activation::Relu => layer.inputs * if layer == parameters.output { 16 } else { 2 },
            };
            let limit = (6.0 / fan as f64).sqrt();
            for row in parameters.values[layer.weights..].chunks_mut(layer.stride).take(layer.inputs) {
                row[..layer.neurons].fill_with(|| rng.between(-limit, limit) as f32);
            }
        }
        parameters
    }

    pub fn layers(&self) -> Vec<Layer> {
        self.hidden.iter().copied().chain([self.output]).collect()
    }

    /// The layers that are products of matrices: all but a single output neuron.
    #[inline(always)]
    pub fn matrices(&self) -> impl Iterator<Item = &Layer> {
        self.hidden.iter().chain((self.outputs() > 1).then_some(&self.output))
    }

    pub fn outputs(&self) -> usize {
        self.output.neurons
    }

    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.is_finite())
    }

    pub fn features(&self) -> usize {
        self.hidden.first().unwrap_or(&self.output).inputs
    }
}

impl From<Parameters> for Vec<PlainLayer> {
    fn from(parameters: Parameters) -> Self {
        let plain = |layer: Layer| {
            let row = |at: usize| parameters.values[at..at + layer.neurons].to_vec();
            let weights = (0..layer.inputs).map(|input| row(layer.weights + input * layer.stride)).collect();
            PlainLayer { weights, biases: row(layer.biases) }
        };
        parameters.layers().into_iter().map(plain).collect()
    }
}

impl TryFrom<Vec<PlainLayer>> for Parameters {
    type Error = &'static str;

    fn try_from(plain: Vec<PlainLayer>) -> Result<Self, Self::Error> {
        let widths: Vec<usize> = plain.iter().map(|layer| layer.biases.len()).collect();
        let Some((&outputs @ 1.., hidden)) = widths.split_last() else { return Err("the last layer needs a neuron") };
        let fits = |(i, layer): (usize, &PlainLayer)| {
            !layer.weights.is_empty()
                && (i == 0 || layer.weights.len() == widths[i - 1])
                && layer.weights.iter().all(|row| row.len() == widths[i])
        };
        if !plain.iter().enumerate().all(fits) {
            return Err("a layer needs a weight from each neuron before it to each of its own");
        }
        let mut parameters = Self::zeros(plain[0].weights.len(), hidden, outputs);
        for (layer, plain) in parameters.layers().into_iter().zip(&plain) {
            let rows = plain.weights.iter().enumerate().map(|(input, row)| (layer.weights + input * layer.stride, row));
            for (at, row) in rows.chain([(layer.biases, &plain.biases)]) {
                parameters.values[at..at + layer.neurons].copy_from_slice(row);
            }
        }
        Ok(parameters)
    }
}
