//! Moves the parameters against the gradient of a batch.

use cutflow_numeric::fused;
use cutflow_numeric::simd::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::matrix::{Aligned, load, store};

/// The memories of Adam's two moments, and the floor of its divisor (Kingma and Ba 2015, algorithm 1).
const MEAN_MEMORY: f32 = 0.9;
const SQUARE_MEMORY: f32 = 0.99;
const EPSILON: f32 = 1e-8;
/// A silent neuron's numbers decay. They are cut off here, above the subnormal numbers, which are very slow.
const NEGLIGIBLE: f32 = 1e-30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Optimiser {
    /// Adam, with a slight weight decay. The model is a running average of the weights over the last steps.
    #[default]
    Adam,
    /// Plain gradient descent: each weight moves by minus `rate` times its mean derivative over the batch.
    Sgd,
}

#[inline(always)]
pub fn descend<S: Simd>(simd: S, values: &mut [f32], gradient: &[f32], rate: f32) {
    for at in (0..values.len()).step_by(S::f32s::LEN) {
        store::<S>(fused(simd, load(simd, gradient, at), -rate, load(simd, values, at)), values, at);
    }
}

pub struct Adam {
    means: Aligned,
    squares: Aligned,
    /// What is left in each moment of its start at zero.
    unfilled: [f32; 2],
    steps: f32,
    /// The average stands in for a falling rate: it cancels the noise of the steps.
    pub average: Aligned,
}

impl Adam {
    pub fn new(values: &Aligned) -> Self {
        let [means, squares] = [(); 2].map(|()| Aligned::zeros(values.len()));
        Self { means, squares, unfilled: [1.0; 2], steps: 0.0, average: values.clone() }
    }

    #[inline(always)]
    pub fn step<S: Simd>(&mut self, simd: S, values: &mut [f32], gradient: &[f32], rate: f32, weight_decay: f32) {
        /// The average spans about this fraction of the steps so far.
        const AVERAGED: f32 = 0.1;
        self.steps += 1.0;
        self.unfilled = [self.unfilled[0] * MEAN_MEMORY, self.unfilled[1] * SQUARE_MEMORY];
        self.unfilled = self.unfilled.map(|part| if part < NEGLIGIBLE { 0.0 } else { part });
        let stride = rate * (1.0 - self.unfilled[1]).sqrt() / (1.0 - self.unfilled[0]);
        let shrink = 1.0 - rate * weight_decay;
        let uptake = 1.0 / (1.0 + AVERAGED * self.steps);
        for at in (0..values.len()).step_by(S::f32s::LEN) {
            let derivative = load(simd, gradient, at);
            let mean = flush(simd, load(simd, &self.means, at) * MEAN_MEMORY + derivative * (1.0 - MEAN_MEMORY));
            let square = flush(
                simd,
                load(simd, &self.squares, at) * SQUARE_MEMORY + derivative * derivative * (1.0 - SQUARE_MEMORY),
            );
            let value = flush(simd, load(simd, values, at) * shrink - mean * stride / (square.sqrt() + EPSILON));
            let average = load(simd, &self.average, at);
            store::<S>(mean, &mut self.means, at);
            store::<S>(square, &mut self.squares, at);
            store::<S>(value, values, at);
            store::<S>(flush(simd, fused(simd, value - average, uptake, average)), &mut self.average, at);
        }
    }
}

#[inline(always)]
fn flush<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    x.abs().simd_lt(NEGLIGIBLE).select(S::f32s::splat(simd, 0.0), x)
}
