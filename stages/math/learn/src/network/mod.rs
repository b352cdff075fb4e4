//! A fully connected network: its stored form, and its scores.

mod batch;
mod fit;
mod forward;
mod functions;
mod learner;
mod lessons;
mod matrix;
mod online;
mod optimiser;
mod parameters;
mod passes;
mod prepared;
#[cfg(test)]
mod tests;

use cutflow_numeric::vectorised;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::fit::Settings;
pub(crate) use self::fit::fit;
use self::forward::{Inputs, Opening};
pub use self::functions::{Activation, Loss, Output};
pub use self::optimiser::Optimiser;
use self::parameters::Parameters;
pub(crate) use self::parameters::PlainLayer;
use crate::transform::Transform;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    /// One for each feature.
    pub(crate) transforms: Vec<Transform>,
    /// Follows every layer but the last.
    pub(crate) activation: Activation,
    pub(crate) output: Output,
    pub(crate) layers: Parameters,
}

impl Network {
    /// The logistic function of one transformed feature plus `shift`.
    pub(crate) fn logistic(transform: Transform, shift: f64) -> Self {
        let neuron = PlainLayer { weights: vec![vec![1.0]], biases: vec![shift as f32] };
        let layers = vec![neuron].try_into().expect("one neuron with one input is a network");
        Self { transforms: vec![transform], activation: Activation::default(), output: Output::Sigmoid, layers }
    }

    pub(crate) fn fits(&self, features: usize) -> bool {
        self.layers.features() == features
            && self.transforms.len() == features
            && self.transforms.iter().all(Transform::is_valid)
    }

    /// Whether it gives the scores of so many named classes, or with 0 a single score.
    pub(crate) fn scores(&self, classes: usize) -> bool {
        let outputs = self.layers.outputs();
        match self.output {
            Output::Softmax => outputs > 1 && classes == outputs,
            Output::Sigmoid => outputs == 1 && (classes == 0 || classes == 2),
            Output::Linear => outputs == 1 && classes == 0,
        }
    }

    /// The scores of each output.
    pub(crate) fn score(&self, features: &[&[f64]]) -> Vec<Vec<f64>> {
        let rows = features[0].len();
        let mut sums = vec![0.0; rows * self.layers.outputs()];
        vectorised!(simd => {
            let inputs = Inputs::new(simd, &self.transforms, features, 0..rows);
            forward::outputs(simd, &self.layers, self.activation, &inputs, &mut sums);
        });
        self.scores_of_sums(sums)
    }

    fn scores_of_sums(&self, mut sums: Vec<f64>) -> Vec<Vec<f64>> {
        let outputs = self.layers.outputs();
        vectorised!(simd => self.output.apply(simd, &mut sums, outputs));
        if outputs == 1 {
            return vec![sums];
        }
        (0..outputs).map(|output| sums.chunks_exact(outputs).map(|row| row[output]).collect()).collect()
    }

    /// For each feature, what `judge` makes of the scores when that one alone is taken from the rows in `order`.
    pub(crate) fn with_each_shuffled<T: Send>(
        &self,
        features: &[&[f64]],
        order: &[usize],
        judge: impl Fn(Vec<Vec<f64>>) -> T + Sync,
    ) -> Vec<T> {
        let inputs = vectorised!(simd => Inputs::new(simd, &self.transforms, features, 0..order.len()));
        let opening = vectorised!(simd => Opening::new(simd, &self.layers, &inputs));
        let shuffled = |feature: usize| {
            let value = |row: usize| inputs.value(feature, row);
            let changes: Vec<f32> = order.iter().enumerate().map(|(row, &other)| value(other) - value(row)).collect();
            let mut sums = vec![0.0; order.len() * self.layers.outputs()];
            vectorised!(simd => opening.outputs(simd, self.activation, (feature, &changes), &mut sums));
            judge(self.scores_of_sums(sums))
        };
        (0..features.len()).into_par_iter().map(shuffled).collect()
    }
}
