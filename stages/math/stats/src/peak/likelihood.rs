//! The extended likelihood of a peak on a background, and its gradient.
//!
//! The parameters are the signal's yield and shape, then the background's. Yields are shares of the total weight.

use std::ops::Range;

use cutflow_numeric::{Simd, ln, map_f64, vectorised};

use super::sample::{ONES, Sample};
use super::shape::{BLOCK, Block, Slot, Unit, slot};
use super::{Background, Model};
use crate::matrix::Matrix;
use crate::minimise::{Objective, by_differences};

const MAX_PARAMETERS: usize = 12;
/// Sums run in this many lanes at every vector width.
const LANES: usize = 16;
/// The steps of the differences of an integral and of the gradient, as shares of a parameter's scale.
const INTEGRAL_STEP: f64 = 5e-4;
const GRADIENT_STEP: f64 = 1e-6;

impl Model {
    pub(super) fn slots(self) -> Vec<Slot> {
        let signal = [slot("signal", Unit::Rows, [-1e3, 1e3], 0.5)];
        let background = [slot("background", Unit::Rows, [0.0, 1e3], 0.5)];
        [&signal, self.signal.slots(), &background, self.background.slots()].concat()
    }

    /// The parameters of the signal and of the background, each with its yield first.
    pub(super) fn components(self) -> [Range<usize>; 2] {
        let split = 1 + self.signal.slots().len();
        [0..split, split..split + 1 + self.background.slots().len()]
    }

    pub(super) fn integral(self, component: usize, at: &[f64], ends: [f64; 2]) -> f64 {
        let shape = &at[self.components()[component].clone()][1..];
        if component == 0 { self.signal.integral(shape, ends) } else { self.background.integral(shape, ends) }
    }

    /// The change in each parameter that changes the model by about its own size.
    pub(super) fn scales(self, at: &[f64]) -> Vec<f64> {
        let scale = |(slot, value): (&Slot, &f64)| match slot.unit {
            Unit::Position => at[2],
            Unit::Width | Unit::Reciprocal => *value,
            Unit::Rows => value.abs().max(1e-3),
            Unit::PerWidth | Unit::Number => 1.0,
        };
        self.slots().iter().zip(at).map(scale).collect()
    }

    /// The derivatives of a closed form, by differences of the fourth order.
    pub(super) fn gradient_of(self, at: &[f64], among: Range<usize>, function: impl Fn(&[f64]) -> f64) -> Vec<f64> {
        let (scales, mut moved, mut gradient) = (self.scales(at), at.to_vec(), vec![0.0; at.len()]);
        for i in among {
            let step = INTEGRAL_STEP * scales[i];
            let [a, b, c, d] = [-2.0, -1.0, 1.0, 2.0].map(|steps| {
                moved[i] = at[i] + steps * step;
                function(&moved)
            });
            (moved[i], gradient[i]) = (at[i], (8.0 * (c - b) - (d - a)) / (12.0 * step));
        }
        gradient
    }
}

/// The model at one set of parameters.
pub(super) struct Density<'a> {
    model: Model,
    at: &'a [f64],
    /// One over each shape's integral.
    norms: [f64; 2],
    /// For each component, the derivatives of the logarithm of its integral. Empty if they are not wanted.
    norm_slopes: [Vec<f64>; 2],
}

impl<'a> Density<'a> {
    pub fn new(model: Model, at: &'a [f64]) -> Self {
        let norms = [0, 1].map(|component| 1.0 / model.integral(component, at, [-1.0, 1.0]));
        Self { model, at, norms, norm_slopes: Default::default() }
    }

    fn with_slopes(mut self) -> Self {
        self.norm_slopes = [0, 1].map(|component| {
            let Range { start, end } = self.model.components()[component];
            let integral = |at: &[f64]| self.norms[component] * self.model.integral(component, at, [-1.0, 1.0]);
            self.model.gradient_of(self.at, start + 1..end, integral)
        });
        self
    }

    /// Writes each shape and its derivatives to `shapes`, in the parameters' order, and returns the whole density.
    #[inline(always)]
    fn evaluate<S: Simd>(&self, simd: S, u: &Block, shapes: &mut [Block; MAX_PARAMETERS]) -> Block {
        let [signal, background] = self.model.components();
        let (split, at) = (background.start, self.at);
        self.model.signal.evaluate(simd, &at[1..split], u, &mut shapes[signal]);
        self.model.background.evaluate(simd, &at[split + 1..], u, &mut shapes[background]);
        let (heights, mut density) = ([at[0] * self.norms[0], at[split] * self.norms[1]], [0.0; BLOCK]);
        (0..BLOCK).for_each(|i| density[i] = heights[0] * shapes[0][i] + heights[1] * shapes[split][i]);
        density
    }

    /// The chain rule: from the shapes and their derivatives to the derivatives of the density.
    fn chain(&self, shapes: impl Fn(usize) -> f64) -> [f64; MAX_PARAMETERS] {
        let mut slopes = [0.0; MAX_PARAMETERS];
        for (component, Range { start, end }) in self.model.components().into_iter().enumerate() {
            let norm = self.norms[component];
            slopes[start] = norm * shapes(start);
            for i in start + 1..end {
                slopes[i] = self.at[start] * norm * (shapes(i) - shapes(start) * self.norm_slopes[component][i]);
            }
        }
        slopes
    }

    /// The normalised signal and background at each position.
    pub fn components(&self, positions: Vec<f64>) -> [Vec<f64>; 2] {
        let (sample, mut shapes) = (Sample::new(positions, None), [[0.0; BLOCK]; MAX_PARAMETERS]);
        let mut components = [0, 1].map(|_| Vec::with_capacity(sample.positions().len() * BLOCK));
        for u in sample.positions() {
            vectorised!(simd => self.evaluate(simd, u, &mut shapes));
            for ((values, slots), norm) in components.iter_mut().zip(self.model.components()).zip(self.norms) {
                values.extend(shapes[slots.start].iter().map(|shape| norm * shape));
            }
        }
        components.iter_mut().for_each(|values| values.truncate(sample.rows));
        components
    }

    /// The sums of weight * shapes[j] / density, or with `value` the one sum of weight * ln(density).
    #[inline(always)]
    fn sums<S: Simd>(&self, simd: S, sample: &Sample, blocks: Range<usize>, value: bool) -> Vec<f64> {
        let mut shapes = [[0.0; BLOCK]; MAX_PARAMETERS];
        let mut lanes = vec![[0.0; LANES]; if value { 1 } else { self.at.len() }];
        for (u, weights) in sample.blocks(blocks) {
            let mut density = self.evaluate(simd, u, &mut shapes);
            if value {
                map_f64(
                    simd,
                    &mut density,
                    #[inline(always)]
                    |x| ln(simd, x),
                );
                add_products(&mut lanes[0], weights, &density);
            } else {
                (0..BLOCK).for_each(|i| density[i] = weights[i] / density[i]);
                for (lanes, shape) in lanes.iter_mut().zip(&shapes) {
                    add_products(lanes, &density, shape);
                }
            }
        }
        lanes.iter().map(|lanes| lanes.iter().sum()).collect()
    }

    /// The sums over rows of shapes[j] * shapes[k] / density^2 for j and k in `among`, times the weight or its square.
    fn moments(&self, sample: &Sample, among: &[usize], squared: bool) -> Matrix {
        let sums = sample.sum(|blocks| vectorised!(simd => self.products(simd, sample, blocks, among, squared)));
        Matrix::from_fn(among.len(), |j, k| sums[j.max(k) * among.len() + j.min(k)])
    }

    /// The inverse of the yields' covariance when the shapes are taken as known.
    pub fn yield_information(&self, sample: &Sample) -> Matrix {
        let moments = self.moments(sample, &self.model.components().map(|component| component.start), false);
        Matrix::from_fn(2, |j, k| self.norms[j] * self.norms[k] * moments[(j, k)] / sample.total)
    }

    #[inline(always)]
    fn products<S: Simd>(
        &self,
        simd: S,
        sample: &Sample,
        blocks: Range<usize>,
        among: &[usize],
        squared: bool,
    ) -> Vec<f64> {
        let (count, mut shapes) = (among.len(), [[0.0; BLOCK]; MAX_PARAMETERS]);
        let mut lanes = vec![[0.0; LANES]; count * count];
        for (u, weights) in sample.blocks(blocks) {
            let (density, again) = (self.evaluate(simd, u, &mut shapes), if squared { weights } else { &ONES });
            let mut weighted = [0.0; BLOCK];
            for j in 0..count {
                let shape = &mut shapes[among[j]];
                for i in 0..BLOCK {
                    shape[i] /= density[i];
                    weighted[i] = shape[i] * weights[i] * again[i];
                }
                for k in 0..=j {
                    add_products(&mut lanes[j * count + k], &weighted, &shapes[among[k]]);
                }
            }
        }
        lanes.iter().map(|lanes| lanes.iter().sum()).collect()
    }
}

#[inline(always)]
fn add_products(lanes: &mut [f64; LANES], a: &Block, b: &Block) {
    let mut sums = *lanes;
    for start in (0..BLOCK).step_by(LANES) {
        for lane in 0..LANES {
            sums[lane] += a[start + lane] * b[start + lane];
        }
    }
    *lanes = sums;
}

pub(super) struct Likelihood<'a> {
    pub model: Model,
    pub sample: &'a Sample,
    /// What brings the weights to a mean size of one, so that half a unit is about one standard deviation.
    pub per_weight: f64,
}

impl Likelihood<'_> {
    fn sums(&self, density: &Density, value: bool) -> Vec<f64> {
        self.sample.sum(|blocks| vectorised!(simd => density.sums(simd, self.sample, blocks, value)))
    }

    fn gradient(&self, at: &[f64]) -> Vec<f64> {
        let density = Density::new(self.model, at).with_slopes();
        let sums = self.sums(&density, false);
        let (slopes, split) = (density.chain(|i| sums[i]), self.model.components()[1].start);
        let expected = |i: usize| if i == 0 || i == split { self.sample.total } else { 0.0 };
        (0..at.len()).map(|i| self.per_weight * (expected(i) - slopes[i])).collect()
    }

    /// The covariance of the gradient between samples, which weights make differ from the second derivatives.
    pub fn gradient_covariance(&self, at: &[f64]) -> Matrix {
        let (density, count) = (Density::new(self.model, at).with_slopes(), at.len());
        let moments = density.moments(self.sample, &(0..count).collect::<Vec<_>>(), true);
        let halves: Vec<_> = (0..count).map(|j| density.chain(|k| moments[(j, k)])).collect();
        Matrix::from_fn(count, |i, j| self.per_weight * self.per_weight * density.chain(|k| halves[k][j])[i])
    }
}

impl Objective for Likelihood<'_> {
    fn value(&self, at: &[f64]) -> f64 {
        let background =
            if self.model.background == Background::None { 0.0 } else { at[self.model.components()[1].start] };
        self.per_weight * ((at[0] + background) * self.sample.total - self.sums(&Density::new(self.model, at), true)[0])
    }

    fn derivatives(&self, at: &[f64], free: &[usize]) -> (Vec<f64>, Matrix) {
        let scales = self.model.scales(at);
        by_differences(|at| self.gradient(at), at, free, |i| GRADIENT_STEP * scales[i])
    }
}

#[cfg(test)]
mod tests {
    use cutflow_numeric::available_levels;
    use cutflow_numeric::vectorised;

    use super::*;
    use crate::peak::Signal;

    fn models() -> [(Model, Vec<f64>); 4] {
        [
            (Signal::Gaussian, Background::Quartic, vec![0.4, 0.1, 0.5, 0.7, 0.2, -0.1, 0.1, 0.05]),
            (Signal::DoubleGaussian, Background::Exponential, vec![0.4, -0.2, 0.1, 0.6, 0.6, 0.5, -1.5]),
            (Signal::CrystalBall, Background::Flat, vec![0.4, 0.3, 0.1, 1.2, 1.0, 0.5]),
            (Signal::DoubleCrystalBall, Background::Linear, vec![0.4, 0.1, 0.1, 1.2, 0.3, 0.8, 0.1, 0.5, 0.3]),
        ]
        .map(|(signal, background, at)| (Model { signal, background }, at))
    }

    fn grid(rows: u32, weight: impl Fn(f64) -> f64) -> Sample {
        Sample::weighted((0..rows).map(|i| (2.0 * f64::from(i) + 1.0) / f64::from(rows) - 1.0).map(|u| (u, weight(u))))
    }

    #[test]
    fn every_shape_integrates_to_one() {
        for (model, at) in models() {
            let centres = (0..20_000).map(|i| 1e-4 * (f64::from(i) + 0.5) - 1.0);
            for values in Density::new(model, &at).components(centres.collect()) {
                assert!((1e-4 * values.iter().sum::<f64>() - 1.0).abs() < 1e-7, "{model:?}");
            }
        }
    }

    #[test]
    fn gradients_agree_with_differences_of_the_value() {
        let sample = grid(300, |u| 1.0 + u * u * u);
        for (model, at) in models() {
            let likelihood = Likelihood { model, sample: &sample, per_weight: 1.0 };
            let differences = model.gradient_of(&at, 0..at.len(), |at| likelihood.value(at));
            for (i, (ours, theirs)) in likelihood.gradient(&at).iter().zip(differences).enumerate() {
                assert!((ours - theirs).abs() < 1e-4 * theirs.abs().max(1.0), "{model:?} {i}: {ours} against {theirs}");
            }
        }
    }

    #[test]
    fn every_vector_width_gives_the_same_bits() {
        let sample = grid(1000, |u| 2.0 + u);
        for (model, at) in models() {
            let density = Density::new(model, &at);
            let sums =
                |level| [true, false].map(|value| vectorised!(level, simd => density.sums(simd, &sample, 0..8, value)));
            assert!(available_levels().windows(2).all(|pair| sums(pair[0]) == sums(pair[1])));
        }
    }
}
