//! An `lwtnn` node: a network of dense layers, and a formula of its outputs.

use anyhow::{Context, Result, bail, ensure};
use cutflow_expr::unknown_name;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::file::{Fields, number};
use crate::formula::Formula;
use crate::input::InputValues;

#[derive(Serialize, Deserialize)]
pub struct Network {
    features: Vec<Feature>,
    layers: Vec<Layer>,
    /// Its inputs are the last layer's outputs.
    finalizer: Formula,
    parameters: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Feature {
    input: usize,
    offset: f64,
    scale: f64,
}

/// `weights` or `bias` may be empty, and is then left out.
#[derive(Serialize, Deserialize)]
struct Layer {
    /// A row for each output.
    weights: Vec<f64>,
    bias: Vec<f64>,
    activation: Activation,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Activation {
    Linear,
    Rectified,
    Sigmoid,
    Tanh,
    Softmax,
}

impl Network {
    pub fn read(json: &Value, input: &dyn Fn(&str) -> Result<usize>) -> Result<Self> {
        let network = json.field("opaque")?;
        let mut features = Vec::new();
        for feature in network.list("inputs")? {
            let offset = number(feature.field("offset")?)?;
            features.push(Feature {
                input: input(feature.text("name")?)?,
                offset,
                scale: number(feature.field("scale")?)?,
            });
        }
        ensure!(!features.is_empty(), "it has no inputs");
        let mut width = features.len();
        let mut layers = Vec::new();
        for layer in network.list("layers")? {
            let architecture = layer.text("architecture")?;
            if architecture != "dense" {
                bail!("it has a layer of the architecture `{architecture}`, and only `dense` can be read");
            }
            let activation = layer.field("activation")?;
            let activation = Activation::deserialize(activation.get("function").unwrap_or(activation))?;
            let layer = Layer { weights: layer.numbers("weights")?, bias: layer.numbers("bias")?, activation };
            ensure!(layer.weights.len().is_multiple_of(width), "a layer's weights do not fit its {width} inputs");
            if !layer.weights.is_empty() {
                width = layer.weights.len() / width;
            }
            ensure!([0, width].contains(&layer.bias.len()), "a layer's bias does not fit its {width} outputs");
            layers.push(layer);
        }
        let outputs = network.texts("outputs")?;
        ensure!(outputs.len() == width, "it names {} outputs, and has {width}", outputs.len());
        let output = |name: &str| {
            outputs.iter().position(|known| *known == name).with_context(|| unknown_name("output", name, &outputs))
        };
        let written = json.field("finalizer")?;
        let (finalizer, parsed) = Formula::read(written, &output)?;
        Ok(Self { features, layers, finalizer, parameters: parsed.bind(&written.numbers("parameters")?)? })
    }

    pub fn evaluate(&self, inputs: &[InputValues<'_>], calls: usize) -> Vec<f64> {
        let mut units = Vec::new();
        for Feature { input, offset, scale } in &self.features {
            units.push(Vec::from_iter(inputs[*input].reals(calls).iter().map(|value| (value + offset) * scale)));
        }
        for layer in &self.layers {
            units = layer.apply(units, calls);
        }
        let outputs = Vec::from_iter(units.into_iter().map(|values| InputValues::Real(values.into())));
        self.finalizer.evaluate(&outputs, &Vec::from_iter(0..calls as u32), &self.parameters, &vec![0; calls])
    }
}

impl Layer {
    /// Each unit has a value for each call.
    fn apply(&self, mut units: Vec<Vec<f64>>, calls: usize) -> Vec<Vec<f64>> {
        if !self.weights.is_empty() {
            units = self.weights.chunks(units.len()).map(|weights| weighted_sum(weights, &units, calls)).collect();
        }
        for (unit, bias) in units.iter_mut().zip(&self.bias) {
            for value in unit {
                *value += bias;
            }
        }
        for value in units.iter_mut().flatten() {
            *value = match self.activation {
                Activation::Linear => *value,
                Activation::Rectified => value.max(0.0),
                Activation::Sigmoid => 1.0 / (1.0 + libm::exp(-*value)),
                Activation::Tanh => libm::tanh(*value),
                Activation::Softmax => libm::exp(*value),
            };
        }
        if matches!(self.activation, Activation::Softmax) {
            let totals = weighted_sum(&vec![1.0; units.len()], &units, calls);
            for unit in &mut units {
                for (value, total) in unit.iter_mut().zip(&totals) {
                    *value /= total;
                }
            }
        }
        units
    }
}

fn weighted_sum(weights: &[f64], units: &[Vec<f64>], calls: usize) -> Vec<f64> {
    let mut sums = vec![0.0; calls];
    cutflow_numeric::vectorised!(_ => for (weight, unit) in weights.iter().zip(units) {
        for (sum, value) in sums.iter_mut().zip(unit) {
            *sum += weight * value;
        }
    });
    sums
}
