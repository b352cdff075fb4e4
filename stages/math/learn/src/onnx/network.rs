//! A network and its transforms as nodes of a graph.

use super::proto::{DOUBLE, FLOAT, Graph};
use crate::network::{Activation, Network, PlainLayer};
use crate::transform::{Ramp, Transform, ramps};

impl Graph {
    /// The sums of the last layer.
    pub fn network(&mut self, network: &Network, input: &str) -> String {
        let transformed = self.transforms(&network.transforms, input);
        let mut values = self.cast(&transformed, FLOAT);
        let layers: Vec<PlainLayer> = network.layers.clone().into();
        for (depth, layer) in layers.iter().enumerate() {
            let weights = self.floats(&[layer.weights.len(), layer.biases.len()], layer.weights.concat());
            let biases = self.floats(&[layer.biases.len()], layer.biases.clone());
            values = self.node("Gemm", &[&values, &weights, &biases], &[]);
            if depth + 1 < layers.len() {
                values =
                    self.node(if network.activation == Activation::Relu { "Relu" } else { "Tanh" }, &[&values], &[]);
            }
        }
        self.cast(&values, DOUBLE)
    }

    fn transforms(&mut self, transforms: &[Transform], input: &str) -> String {
        let features = transforms.len();
        let linear = |transform: &Transform| match *transform {
            Transform::Linear { centre, scale } => Some((centre, scale)),
            Transform::Piecewise { .. } => None,
        };
        if let Some((centres, scales)) = transforms.iter().map(linear).collect() {
            let centres = self.doubles(&[features], centres);
            let scales = self.doubles(&[features], scales);
            let centred = self.node("Sub", &[input, &centres], &[]);
            return self.node("Mul", &[&centred, &scales], &[]);
        }
        // The rows lie along the last axis, behind the features and their ramps. A product with the slopes adds those up.
        let pieces = |transform: &Transform| match transform {
            &Transform::Linear { centre, scale } => (0.0, vec![[f64::MIN, f64::MAX, centre, scale]]),
            Transform::Piecewise { x, y } => {
                (y[0], ramps(x, y).into_iter().map(|Ramp { low, high, slope }| [low, high, low, slope]).collect())
            }
        };
        let (starts, mut pieces): (Vec<f64>, Vec<Vec<[f64; 4]>>) = transforms.iter().map(pieces).unzip();
        let most = pieces.iter().map(Vec::len).max().unwrap_or(0);
        for pieces in pieces.iter_mut() {
            pieces.resize(most, [0.0; 4]);
        }
        let field = |field: usize| pieces.iter().flatten().map(|piece| piece[field]).collect();
        let columns = self.node("Transpose", &[input], &[]);
        let middle = self.integers(vec![1]);
        let mut values = self.node("Unsqueeze", &[&columns, &middle], &[]);
        for (place, operator) in ["Max", "Min", "Sub"].into_iter().enumerate() {
            let constant = self.doubles(&[features, most, 1], field(place));
            values = self.node(operator, &[&values, &constant], &[]);
        }
        let slopes = self.doubles(&[features, 1, most], field(3));
        let starts = self.doubles(&[features, 1, 1], starts);
        values = self.node("MatMul", &[&slopes, &values], &[]);
        values = self.node("Add", &[&values, &starts], &[]);
        values = self.node("Squeeze", &[&values, &middle], &[]);
        self.node("Transpose", &[&values], &[])
    }
}
