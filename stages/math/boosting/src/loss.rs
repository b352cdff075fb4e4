//! The cross-entropy and its derivatives, in plain single-precision arithmetic that compilers vectorise.
//!
//! Each step has a loop of its own. In one loop, a formula would be too long a chain for the processor to overlap its rows.

use cutflow_numeric::simd::f32x16;
use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::single::{falling_exp, ln, ln_1p};
use cutflow_numeric::vectorised;

use crate::route::STRIP;

const LANES: usize = 16;
/// A row of negative weight would lower the loss without end by being ever more wrong. It stops counting here.
const WORST_MARGIN: f32 = -4.6;

/// Each row's gradient and Hessian by one output. The gradient is that of minus the loss, so it points the way to go.
pub type Derivatives = [Vec<f32>; 2];

/// Sums over some rows.
pub struct Totals {
    pub loss: f64,
    /// For each output, the sizes of the gradients.
    pub gradients: Vec<f64>,
}

/// For two classes, whose log odds are the `sums`. The rows are padded as columns are.
pub fn logistic(sums: &[f32], labels: &[u8], weights: &[f32], derivatives: &mut Derivatives) -> Totals {
    let [gradients, hessians] = derivatives.each_mut().map(|values| values.as_chunks_mut::<STRIP>().0);
    let [sums, weights] = [sums, weights].map(|all| all.as_chunks::<STRIP>().0);
    let labels = labels.as_chunks::<STRIP>().0;
    let [mut total_loss, mut total_size] = [[0f32; LANES]; 2];
    vectorised!(simd => {
        let [mut signs, mut margins, mut pulling, mut odds, mut losses] = [[0f32; STRIP]; 5];
        for strip in 0..sums.len() {
            let (sums, labels, weights) = (&sums[strip], &labels[strip], &weights[strip]);
            let (gradients, hessians) = (&mut gradients[strip], &mut hessians[strip]);
            for row in 0..STRIP {
                signs[row] = if labels[row] == 0 { -1.0 } else { 1.0 };
                let margin = signs[row] * sums[row];
                let spent = (weights[row] < 0.0) & (margin < WORST_MARGIN);
                margins[row] = if spent { WORST_MARGIN } else { margin };
                pulling[row] = if spent { 0.0 } else { weights[row] };
            }
            for row in 0..STRIP {
                odds[row] = falling_exp(margins[row]);
            }
            for row in 0..STRIP {
                let mistake = mistake(margins[row], odds[row]);
                let gradient = pulling[row] * mistake;
                gradients[row] = signs[row] * gradient;
                // A negative Hessian would send a step the wrong way, so such rows only shorten it.
                hessians[row] = gradient.abs() * (1.0 - mistake);
            }
            for row in 0..STRIP {
                losses[row] = weights[row] * loss(margins[row], odds[row]);
            }
            add_up::<_, false>(simd, &losses, &mut total_loss);
            add_up::<_, true>(simd, gradients, &mut total_size);
        }
    });
    Totals { loss: across(total_loss), gradients: vec![across(total_size)] }
}

/// For several classes, whose probabilities go as the exponentials of their `sums`.
pub fn softmax(sums: &[Vec<f32>], labels: &[u8], weights: &[f32], derivatives: &mut [Derivatives]) -> Totals {
    let mut total_loss = [0f32; LANES];
    let mut total_sizes = vec![[0f32; LANES]; sums.len()];
    // Each class's probability over that of the likeliest.
    let mut odds = vec![[0f32; STRIP]; sums.len()];
    let strips = labels.as_chunks::<STRIP>().0.iter().zip(weights.as_chunks::<STRIP>().0);
    vectorised!(simd => for (strip, (labels, weights)) in strips.enumerate() {
        let mut highest = [f32::MIN; STRIP];
        let [mut own, mut total, mut pulling, mut losses] = [[0f32; STRIP]; 4];
        for (class, sums) in sums.iter().enumerate() {
            let sums = &sums.as_chunks::<STRIP>().0[strip];
            for row in 0..STRIP {
                highest[row] = if sums[row] > highest[row] { sums[row] } else { highest[row] };
                own[row] += if labels[row] == class as u8 { sums[row] } else { 0.0 };
            }
        }
        for (sums, odds) in sums.iter().zip(&mut odds) {
            let sums = &sums.as_chunks::<STRIP>().0[strip];
            for row in 0..STRIP {
                odds[row] = falling_exp(sums[row] - highest[row]);
                total[row] += odds[row];
            }
        }
        for row in 0..STRIP {
            let loss = ln(total[row]) + (highest[row] - own[row]);
            let spent = (weights[row] < 0.0) & (loss > -WORST_MARGIN);
            losses[row] = weights[row] * if spent { -WORST_MARGIN } else { loss };
            pulling[row] = if spent { 0.0 } else { weights[row] };
        }
        add_up::<_, false>(simd, &losses, &mut total_loss);
        for (class, [gradients, hessians]) in derivatives.iter_mut().enumerate() {
            let gradients = &mut gradients.as_chunks_mut::<STRIP>().0[strip];
            let hessians = &mut hessians.as_chunks_mut::<STRIP>().0[strip];
            let odds = &odds[class];
            for row in 0..STRIP {
                let probability = odds[row] / total[row];
                let wanted = if labels[row] == class as u8 { 1.0 } else { 0.0 };
                gradients[row] = pulling[row] * (wanted - probability);
                hessians[row] = pulling[row].abs() * probability * (1.0 - probability);
            }
            add_up::<_, true>(simd, gradients, &mut total_sizes[class]);
        }
    });
    Totals { loss: across(total_loss), gradients: total_sizes.into_iter().map(across).collect() }
}

/// Adds the values, or their sizes, to a fixed number of lanes.
#[inline(always)]
fn add_up<S: Simd, const SIZES: bool>(simd: S, values: &[f32; STRIP], lanes: &mut [f32; LANES]) {
    let mut total = f32x16::from_slice(simd, lanes);
    for values in values.chunks_exact(LANES) {
        let values = f32x16::from_slice(simd, values);
        total += if SIZES { values.abs() } else { values };
    }
    total.store_slice(lanes);
}

fn across(lanes: [f32; LANES]) -> f64 {
    lanes.into_iter().map(f64::from).sum()
}

/// For a row whose sum lies `margin` towards its own class, the probability of the other class.
#[inline(always)]
fn mistake(margin: f32, odds: f32) -> f32 {
    (if margin < 0.0 { 1.0 } else { odds }) / (1.0 + odds)
}

/// The cross-entropy of such a row. `odds` is exp(-|margin|), the odds of the less likely class.
#[inline(always)]
fn loss(margin: f32, odds: f32) -> f32 {
    ln_1p(odds) - if margin < 0.0 { margin } else { 0.0 }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_libm() {
        for margin in (-2500..2500).map(|step| f64::from(step) / 100.0) {
            let odds = super::falling_exp(margin as f32);
            let mistake = super::mistake(margin as f32, odds);
            let loss = super::loss(margin as f32, odds);
            assert!((f64::from(mistake) * (1.0 + libm::exp(margin)) - 1.0).abs() < 1e-5, "at {margin}");
            assert!((f64::from(loss) / libm::log1p(libm::exp(-margin)) - 1.0).abs() < 1e-5, "at {margin}");
        }
    }
}
