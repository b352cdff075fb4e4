//! The activations, the losses and their derivatives, on vectors.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::single::tanh;
use cutflow_numeric::{exp, fused, ln, map_f64};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    /// max(0, x)
    #[default]
    Relu,
    /// The hyperbolic tangent.
    Tanh,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// The score is a probability between 0 and 1, and the loss is minus its logarithm.
    #[default]
    CrossEntropy,
    /// The score is a linear output o, and the loss is (t - o)^2 / 2, with t = +1 for signal rows and -1 for background.
    SquaredError,
}

/// Turns the last layer's sums into scores.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Sigmoid,
    Linear,
    /// The probabilities of more than two classes.
    Softmax,
}

impl Activation {
    #[inline(always)]
    pub(super) fn of<S: Simd, V: SimdFloat<S, Element = f32>>(self, simd: S, sum: V) -> V {
        let zero = V::splat(simd, 0.0);
        match self {
            Self::Relu => sum.simd_gt(zero).select(sum, zero),
            Self::Tanh => tanh(simd, sum),
        }
    }

    /// The derivative, from the activation's own value.
    #[inline(always)]
    pub(super) fn derivative<S: Simd, V: SimdFloat<S, Element = f32>>(self, simd: S, activity: V) -> V {
        let zero = V::splat(simd, 0.0);
        let one = V::splat(simd, 1.0);
        match self {
            Self::Relu => activity.simd_gt(zero).select(one, zero),
            Self::Tanh => fused(simd, activity, -activity, one),
        }
    }
}

impl Output {
    /// Each row has so many sums side by side as there are `outputs`.
    #[inline(always)]
    pub(super) fn apply<S: Simd>(self, simd: S, sums: &mut [f64], outputs: usize) {
        match self {
            Self::Sigmoid => map_f64(
                simd,
                sums,
                #[inline(always)]
                |sum| sigmoid(simd, sum),
            ),
            Self::Linear => {}
            Self::Softmax => softmax(simd, sums, outputs),
        }
    }
}

#[inline(always)]
fn softmax<S: Simd>(simd: S, sums: &mut [f64], outputs: usize) {
    for row in sums.chunks_exact_mut(outputs) {
        let highest = row.iter().fold(f64::MIN, |highest, &sum| if sum > highest { sum } else { highest });
        for sum in row {
            *sum -= highest;
        }
    }
    map_f64(
        simd,
        sums,
        #[inline(always)]
        |sum| exp(simd, sum),
    );
    for row in sums.chunks_exact_mut(outputs) {
        let share = 1.0 / row.iter().sum::<f64>();
        for odds in row {
            *odds *= share;
        }
    }
}

#[inline(always)]
fn sigmoid<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    S::f64s::splat(simd, 1.0) / (exp(simd, -x) + 1.0)
}

/// The loss of one row, as a function of its margin. With one output, that is its sum times the target, +1 or -1. With
/// several, it is the probability of the row's own class.
#[derive(Clone, Copy)]
pub struct Objective {
    pub loss: Loss,
    /// The cross-entropy is -ln(p + floor). Without a floor, a row of negative weight could lower it without end.
    pub floor: f32,
    /// One, or one for each of more than two classes.
    pub outputs: usize,
}

impl Objective {
    pub fn output(self) -> Output {
        match self.loss {
            Loss::CrossEntropy if self.outputs > 1 => Output::Softmax,
            Loss::CrossEntropy => Output::Sigmoid,
            Loss::SquaredError => Output::Linear,
        }
    }

    /// One number for each row that tells its loss: the one output's sum, or the probability of the row's class. With
    /// several outputs, `sums` is left with the probabilities of all classes.
    #[inline(always)]
    pub fn answers<S: Simd>(
        self,
        simd: S,
        sums: &mut [f64],
        classes: impl Iterator<Item = usize>,
        answers: &mut [f64],
    ) {
        if self.outputs == 1 {
            return answers.copy_from_slice(sums);
        }
        softmax(simd, sums, self.outputs);
        for ((answer, probabilities), class) in answers.iter_mut().zip(sums.chunks_exact(self.outputs)).zip(classes) {
            *answer = probabilities[class];
        }
    }

    /// For the cross-entropy, replaces margins by the probabilities of the rows' own classes.
    #[inline(always)]
    pub fn probabilities<S: Simd>(self, simd: S, margins: &mut [f64]) {
        if self.outputs == 1 {
            map_f64(
                simd,
                margins,
                #[inline(always)]
                |margin| sigmoid(simd, margin),
            );
        }
    }

    /// Replaces margins by their losses.
    #[inline(always)]
    pub fn losses<S: Simd>(self, simd: S, margins: &mut [f64]) {
        if self.loss == Loss::SquaredError {
            return map_f64(
                simd,
                margins,
                #[inline(always)]
                |margin| (margin - 1.0) * (margin - 1.0) * 0.5,
            );
        }
        self.probabilities(simd, margins);
        let floor = f64::from(self.floor) + f64::MIN_POSITIVE;
        map_f64(
            simd,
            margins,
            #[inline(always)]
            |right| -ln(simd, right + floor),
        );
    }

    /// The loss's derivative by the one output's sum.
    #[inline(always)]
    pub fn derivative<S: Simd, V: SimdFloat<S, Element = f32>>(self, simd: S, sum: V, target: V) -> V {
        if self.loss == Loss::SquaredError {
            return sum - target;
        }
        let half = V::splat(simd, 0.5);
        let offset = tanh(simd, sum * target * half) * half;
        let derivative = (offset - half) * target;
        let right = (half + offset).max(V::splat(simd, f32::EPSILON));
        if self.floor > 0.0 { derivative * right / (right + V::splat(simd, self.floor)) } else { derivative }
    }
}
