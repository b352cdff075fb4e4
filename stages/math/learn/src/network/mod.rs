//! A fully connected network with one output: its stored form, and its scores.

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

    pub(crate) fn score(&self, features: &[&[f64]], scores: &mut [f64]) {
        vectorised!(simd => {
            let inputs = Inputs::new(simd, &self.transforms, features, 0..scores.len());
            forward::outputs(simd, &self.layers, self.activation, &inputs, scores);
            self.output.apply(simd, scores);
        });
    }

    /// For each feature, what `judge` makes of the scores when that one alone is taken from the rows in `order`.
    pub(crate) fn with_each_shuffled<T: Send>(
        &self,
        features: &[&[f64]],
        order: &[usize],
        judge: impl Fn(&[f64]) -> T + Sync,
    ) -> Vec<T> {
        let inputs = vectorised!(simd => Inputs::new(simd, &self.transforms, features, 0..order.len()));
        let opening = vectorised!(simd => Opening::new(simd, &self.layers, &inputs));
        let shuffled = |feature: usize| {
            let value = |row: usize| inputs.value(feature, row);
            let changes: Vec<f32> = order.iter().enumerate().map(|(row, &other)| value(other) - value(row)).collect();
            let mut scores = vec![0.0; order.len()];
            vectorised!(simd => {
                opening.outputs(simd, self.activation, (feature, &changes), &mut scores);
                self.output.apply(simd, &mut scores);
            });
            judge(&scores)
        };
        (0..features.len()).into_par_iter().map(shuffled).collect()
    }
}
