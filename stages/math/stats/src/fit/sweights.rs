//! sWeights (Pivk and Le Diberder 2005): weights with which the rows add up to one component alone.

use serde::{Deserialize, Serialize};

use super::model::Model;
use super::sample::Sample;
use crate::matrix::Matrix;

/// So many rows are evaluated at a time.
const BATCH: usize = 1 << 14;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SWeights {
    /// The covariance of the yields when the shapes are taken as known. A component with no rows has zeros.
    covariance: Matrix,
}

impl SWeights {
    /// `None` if the components cannot be told apart.
    pub fn new(model: &Model, values: &[f64], category: usize, sample: &Sample) -> Option<Self> {
        let density = model.density(values, category);
        let yields = density.yields();
        let mut information = Matrix::zeros(yields.len());
        let mut add = |weight: f64, of_component: &dyn Fn(usize) -> f64| {
            let total: f64 = (0..yields.len()).map(|i| yields[i] * of_component(i)).sum();
            if weight == 0.0 || total == 0.0 {
                return;
            }
            for i in 0..yields.len() {
                for j in 0..yields.len() {
                    information[(i, j)] += weight * (of_component(i) / total) * (of_component(j) / total);
                }
            }
        };
        match sample {
            Sample::Rows(rows) => {
                for start in (0..rows.count()).step_by(BATCH) {
                    let end = rows.count().min(start + BATCH);
                    let densities = density.at(&Vec::from_iter(rows.columns.iter().map(|column| &column[start..end])));
                    for row in start..end {
                        add(rows.weights.as_ref().map_or(1.0, |weights| weights[row]), &|i| densities[i][row - start]);
                    }
                }
            }
            Sample::Bins(binned) => {
                let of_component = |i: usize| {
                    Vec::from_iter(binned.edges.iter().enumerate().map(|(axis, edges)| density.shares(i, axis, edges)))
                };
                let shares: Vec<Vec<Vec<f64>>> = (0..yields.len()).map(of_component).collect();
                binned.each_fitted(&Vec::from_iter(&model.observables), |bins, count| {
                    add(count.sum, &|i| shares[i].iter().zip(bins).map(|(shares, &bin)| shares[bin]).product());
                });
            }
        }
        let present: Vec<usize> = (0..yields.len()).filter(|&i| yields[i] != 0.0).collect();
        Some(Self { covariance: information.inverse(&present)? })
    }

    /// Each component's weights for some rows, times the rows' own. A row that was not fitted gets zero.
    pub fn of(
        &self,
        model: &Model,
        values: &[f64],
        category: usize,
        columns: &[&[f64]],
        weights: Option<&[f64]>,
    ) -> Vec<Vec<f64>> {
        let density = model.density(values, category);
        let yields = density.yields();
        let mut sweights = density.at(columns);
        let mut densities = vec![0.0; yields.len()];
        for row in 0..columns[0].len() {
            for (density, column) in densities.iter_mut().zip(&sweights) {
                *density = column[row];
            }
            let total: f64 = yields.iter().zip(&densities).map(|(size, density)| size * density).sum();
            let is_fitted =
                model.observables.iter().zip(columns).all(|(observable, x)| observable.holds(x[row])) && total != 0.0;
            let factor = weights.map_or(1.0, |weights| weights[row]) / total;
            for (i, column) in sweights.iter_mut().enumerate() {
                let projected: f64 =
                    densities.iter().enumerate().map(|(j, density)| self.covariance[(i, j)] * density).sum();
                column[row] = if is_fitted { factor * projected } else { 0.0 };
            }
        }
        sweights
    }
}
