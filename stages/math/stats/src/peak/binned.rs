//! The Poisson likelihood of a histogram, whose expected counts are the model's integrals over its bins.

use super::Model;
use crate::histogram::Bins;
use crate::interval::Count;
use crate::matrix::Matrix;
use crate::minimise::{Objective, Parameter, by_differences};

/// The step of the differences of the gradient, as a share of a parameter's scale.
const GRADIENT_STEP: f64 = 1e-5;

pub(super) struct BinnedLikelihood {
    model: Model,
    /// The bins that hold rows. The others enter through the total.
    filled: Vec<([f64; 2], Count)>,
    total: f64,
    /// As in [`super::likelihood::Likelihood`].
    per_weight: f64,
}

impl BinnedLikelihood {
    pub fn new(model: Model, counts: Vec<Count>, per_weight: f64) -> Self {
        let (bins, total) = (Bins::uniform(counts.len(), [-1.0, 1.0]), counts.iter().map(|count| count.sum).sum());
        Self { model, filled: bins.spans().zip(counts).filter(|bin| bin.1.squares > 0.0).collect(), total, per_weight }
    }

    /// Each filled bin's share of the total weight, and the sum of the shares of all bins.
    fn shares(&self, at: &[f64]) -> (Vec<f64>, f64) {
        let components = self.model.components().into_iter().enumerate();
        let (mut shares, mut sum) = (vec![0.0; self.filled.len()], 0.0);
        for (component, size) in
            components.map(|(component, slots)| (component, at[slots.start])).filter(|pair| pair.1 != 0.0)
        {
            let height = size / self.model.integral(component, at, [-1.0, 1.0]);
            shares
                .iter_mut()
                .zip(&self.filled)
                .for_each(|(share, bin)| *share += height * self.model.integral(component, at, bin.0));
            sum += size;
        }
        (shares, sum)
    }

    /// For each parameter, the derivatives of the logarithm of each bin's share, and then that of the sum of the shares.
    fn slopes(&self, at: &[f64], free: &[usize]) -> Vec<(Vec<f64>, f64)> {
        let (scales, (shares, _)) = (self.model.scales(at), self.shares(at));
        let slopes = |i: usize| {
            let step =
                if free.contains(&i) { GRADIENT_STEP * scales[i] } else { return (vec![0.0; shares.len()], 0.0) };
            let [above, below] = [step, -step].map(|step| self.shares(&moved(at, i, step)));
            let of_bins = (0..shares.len()).map(|bin| (above.0[bin] - below.0[bin]) / (2.0 * step * shares[bin]));
            (of_bins.collect(), (above.1 - below.1) / (2.0 * step))
        };
        (0..at.len()).map(slopes).collect()
    }

    fn gradient(&self, at: &[f64], free: &[usize]) -> Vec<f64> {
        let pull = |(of_bins, of_sum): (Vec<f64>, f64)| {
            let found: f64 = of_bins.iter().zip(&self.filled).map(|(slope, bin)| slope * bin.1.sum).sum();
            self.per_weight * (self.total * of_sum - found)
        };
        self.slopes(at, free).into_iter().map(pull).collect()
    }

    /// The covariance of the gradient between samples, which weights make differ from the second derivatives.
    pub fn gradient_covariance(&self, at: &[f64], parameters: &[Parameter]) -> Matrix {
        let slopes = self.slopes(at, &(0..at.len()).filter(|&i| !parameters[i].fixed).collect::<Vec<_>>());
        Matrix::from_fn(at.len(), |i, j| {
            let terms = self
                .filled
                .iter()
                .enumerate()
                .map(|(bin, (_, count))| count.squares * slopes[i].0[bin] * slopes[j].0[bin]);
            self.per_weight * self.per_weight * terms.sum::<f64>()
        })
    }
}

fn moved(at: &[f64], parameter: usize, step: f64) -> Vec<f64> {
    let mut moved = at.to_vec();
    moved[parameter] += step;
    moved
}

impl Objective for BinnedLikelihood {
    fn value(&self, at: &[f64]) -> f64 {
        let (shares, sum) = self.shares(at);
        let found: f64 = shares.iter().zip(&self.filled).map(|(&share, bin)| bin.1.sum * libm::log(share)).sum();
        self.per_weight * (self.total * sum - found)
    }

    fn derivatives(&self, at: &[f64], free: &[usize]) -> (Vec<f64>, Matrix) {
        let scales = self.model.scales(at);
        by_differences(|at| self.gradient(at, free), at, free, |i| 10.0 * GRADIENT_STEP * scales[i])
    }
}
