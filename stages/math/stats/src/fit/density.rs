//! The components of one category at one set of values, for figures, goodness, sWeights and toys.

use super::block::{BLOCK, blocks, padded};
use super::curve::{Curve, Places, Unnormalised};
use super::model::{Component, Model};

/// Where the values give a factor no meaning, its densities are NaN.
pub struct Density<'a> {
    model: &'a Model,
    values: &'a [f64],
    category: usize,
}

impl Model {
    pub fn density<'a>(&'a self, values: &'a [f64], category: usize) -> Density<'a> {
        Density { model: self, values, category }
    }
}

impl<'a> Density<'a> {
    pub(super) fn factor(&self, component: usize, observable: usize) -> Unnormalised<'a> {
        let factor = &self.model.components[component].factors[observable];
        Unnormalised {
            factor,
            range: self.model.observables[observable].range,
            arguments: self.model.arguments(factor, self.values, self.category),
            level: cutflow_numeric::level(),
        }
    }

    /// Each component's rows in the whole range, gaps included.
    pub fn yields(&self) -> Vec<f64> {
        let positions =
            self.model.components.iter().map(|component| self.model.position(component.size, self.category));
        positions.map(|position| self.values[position]).collect()
    }

    /// Whether a factor has a finite and positive integral.
    pub fn can_normalise(&self, component: usize, observable: usize) -> bool {
        self.factor(component, observable).normalise(&[]).is_some()
    }

    /// A factor's density at some values of its observable.
    pub fn along(&self, component: usize, observable: usize, x: &[f64]) -> Vec<f64> {
        let Some(curve) = Curve::new(self.factor(component, observable), &[]) else { return vec![f64::NAN; x.len()] };
        let mut out = blocks(curve.raw.columns());
        let mut densities = Vec::with_capacity(x.len().next_multiple_of(BLOCK));
        for start in (0..x.len()).step_by(BLOCK) {
            curve.evaluate(Places::Points(&padded(x, start, x[start])), 0.0, &mut out);
            densities.extend(out[0]);
        }
        densities.truncate(x.len());
        densities
    }

    /// Each component's density at some rows, which have a column for each observable. It integrates to one.
    pub fn at(&self, columns: &[&[f64]]) -> Vec<Vec<f64>> {
        let of_component = |component: usize| {
            let mut densities = self.along(component, 0, columns[0]);
            for (observable, x) in columns.iter().enumerate().skip(1) {
                for (density, factor) in densities.iter_mut().zip(self.along(component, observable, x)) {
                    *density *= factor;
                }
            }
            densities
        };
        (0..self.model.components.len()).map(of_component).collect()
    }

    /// A factor's integral over each bin. What lies outside the range does not count.
    pub fn shares(&self, component: usize, observable: usize, edges: &[f64]) -> Vec<f64> {
        let curve = Curve::new(self.factor(component, observable), edges);
        curve.map_or_else(|| vec![f64::NAN; edges.len() - 1], |curve| curve.shares())
    }

    /// A component's rows between two ends of one observable, and their gradient by all the model's values.
    pub fn rows_between(&self, component: usize, observable: usize, ends: [f64; 2]) -> (f64, Vec<f64>) {
        let Component { size, factors, .. } = &self.model.components[component];
        let size = self.model.position(*size, self.category);
        let share = self.shares(component, observable, &ends)[0];
        let mut gradient = vec![0.0; self.values.len()];
        gradient[size] = share;
        let of_share = self.share_gradient(component, observable, ends);
        for (parameter, derivative) in factors[observable].parameters().zip(of_share) {
            gradient[self.model.position(parameter, self.category)] += self.values[size] * derivative;
        }
        (self.values[size] * share, gradient)
    }

    /// The derivatives of a factor's integral between two ends, by each of its parameters.
    fn share_gradient(&self, component: usize, observable: usize, ends: [f64; 2]) -> Vec<f64> {
        let raw = self.factor(component, observable);
        let mut out = vec![[f64::NAN; BLOCK]; raw.columns()];
        if let Some(curve) = Curve::new(raw, &ends) {
            curve.evaluate(Places::Bins(&[0; BLOCK]), 1.0, &mut out);
        }
        out[1..].iter().map(|column| column[0]).collect()
    }

    /// The share of a factor that lies outside the gaps.
    pub fn fitted_share(&self, component: usize, observable: usize) -> f64 {
        let along = &self.model.observables[observable];
        if along.gaps.is_empty() {
            return 1.0;
        }
        along.spans().iter().map(|span| self.shares(component, observable, span)[0]).sum()
    }

    /// Rising, with the ends of the range. The factor is smooth and gentle between them.
    pub fn knots(&self, component: usize, observable: usize) -> Vec<f64> {
        let factor = self.factor(component, observable);
        factor.knots().unwrap_or(factor.range.to_vec())
    }

    /// Each component's rows in a projection onto one observable, which leaves out the gaps of the others.
    pub fn projected_yields(&self, observable: usize) -> Vec<f64> {
        let mut yields = self.yields();
        for (component, size) in yields.iter_mut().enumerate() {
            for other in (0..self.model.observables.len()).filter(|&other| other != observable) {
                *size *= self.fitted_share(component, other);
            }
        }
        yields
    }

    /// Each component's rows in the bins of that projection.
    pub fn counts(&self, observable: usize, edges: &[f64]) -> Vec<Vec<f64>> {
        let of_component = |(component, size): (usize, f64)| {
            if size == 0.0 {
                return vec![0.0; edges.len() - 1];
            }
            self.shares(component, observable, edges).iter().map(|share| size * share).collect()
        };
        self.projected_yields(observable).into_iter().enumerate().map(of_component).collect()
    }
}
