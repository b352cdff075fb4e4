//! A fully connected network with one output: its stored form, and its scores.

mod batch;
mod fit;
mod forward;
mod functions;
mod matrix;
mod online;
mod optimiser;
mod parameters;
#[cfg(test)]
mod tests;

use cutflow_numeric::vectorised;
use serde::{Deserialize, Serialize};

pub use self::fit::Settings;
pub(crate) use self::fit::fit;
use self::forward::Inputs;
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
    pub(crate) fn fits(&self, features: usize) -> bool {
        self.layers.features() == features
            && self.transforms.len() == features
            && self.transforms.iter().all(Transform::is_valid)
    }

    pub(crate) fn score(&self, features: &[&[f64]], scores: &mut [f64]) {
        vectorised!(simd => {
            let inputs = Inputs::new(simd, &self.transforms, features);
            forward::outputs(simd, &self.layers, self.activation, &inputs, scores);
            self.output.apply(simd, scores);
        });
    }
}
