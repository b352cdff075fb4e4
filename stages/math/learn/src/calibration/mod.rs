//! Turns any variable that orders rows, such as a score or a chi-square, into the probability that a row is signal.
//!
//! The log odds are a monotonic, penalised spline (Eilers and Marx 1996) of the variable's Gaussian rank. So the
//! variable's own scale plays no part, and unlike an isotonic regression the map has no steps and never reaches 0 or 1.

mod reliability;
mod spline;

use cutflow_numeric::tails::{normal_cdf, normal_quantile};

pub use self::reliability::{Reliability, ReliabilityBin};
use self::spline::{Cell, Spline};
use crate::network::Network;
use crate::ranking::{Keep, rank};
use crate::transform::Transform;
use crate::{Classifier, Error, Model, Sample};

/// A cell ends once the Gaussian rank within either class has risen by this much.
const CELL_WIDTH: f64 = 0.04;

pub struct Calibrated {
    pub model: Model,
    /// How many free parameters the smoothed fit is worth.
    pub parameters: f64,
}

/// The sample has one feature. The probability is for the classes as they weigh in it.
pub fn calibrate(sample: &Sample, name: &str) -> Result<Calibrated, Error> {
    let names = [name.to_owned()];
    let sums = sample.check(&names)?;
    // Each class is weighted as the number of plain rows that it is worth, which only shifts the log odds.
    let mut squares = [0.0; 2];
    for (row, &label) in sample.labels.iter().enumerate() {
        squares[usize::from(label)] += sample.weight(row) * sample.weight(row);
    }
    let factors = [0, 1].map(|class| sums[class] / squares[class]);
    let shift = libm::log(factors[0] / factors[1]);

    let mut cells = cells(sample, factors);
    let is_rising = rises(&cells);
    carry_deficits(cells.iter_mut(), usize::from(is_rising));
    carry_deficits(cells.iter_mut().rev(), usize::from(!is_rising));
    let (network, parameters) = if cells.len() == 1 {
        (Network::logistic(Transform::Linear { centre: 0.0, scale: 0.0 }, libm::log(sums[1] / sums[0])), 1.0)
    } else {
        let Spline { x, y, parameters } = Spline::fit(&cells, is_rising);
        (Network::logistic(Transform::Piecewise { x, y }, shift), parameters)
    };
    Ok(Calibrated { model: Model::new(&names, None, vec![Classifier::Network(network)]), parameters })
}

/// Some hundreds of cells in rising order, which are finest in each class's tails. Equal values share a cell.
fn cells(sample: &Sample, factors: [f64; 2]) -> Vec<Cell> {
    let order = rank(&sample.features[0], &sample.labels, Keep::Below);
    let signal_rows = sample.labels.iter().filter(|&&label| label).count();
    let totals = [sample.rows() - signal_rows, signal_rows].map(|rows| rows as f64 + 1.0);
    let gaussian_rank = |class: usize, rows_below: f64| normal_quantile((rows_below + 0.5) / totals[class]);
    let limits_after = |rows: [f64; 2]| {
        [0, 1].map(|class| totals[class] * normal_cdf(gaussian_rank(class, rows[class]) + CELL_WIDTH) - 0.5)
    };

    let mut cells = Vec::new();
    let mut first: usize = 0;
    let mut rows_before = [0.0; 2];
    let mut rows = [0.0; 2];
    let mut weights = [0.0; 2];
    let mut limits = limits_after(rows);
    for (place, ranked) in order.iter().enumerate() {
        let class = usize::from(ranked.label());
        rows[class] += 1.0;
        weights[class] += sample.weight(ranked.row());
        let is_full = rows[0] >= limits[0] || rows[1] >= limits[1];
        if order.get(place + 1).is_some_and(|next| !is_full || next.ties(ranked)) {
            continue;
        }
        let ranks = [0, 1].map(|class| gaussian_rank(class, 0.5 * (rows_before[class] + rows[class])));
        cells.push(Cell {
            value: Keep::Below.orient(order[first.midpoint(place)].value()),
            rank: 0.5 * (ranks[0] + ranks[1]),
            weights: [0, 1].map(|class| weights[class] * factors[class]),
        });
        first = place + 1;
        rows_before = rows;
        weights = [0.0; 2];
        limits = limits_after(rows);
    }
    cells
}

/// Whether the signal lies at the higher values.
fn rises(cells: &[Cell]) -> bool {
    let mean_rank = |class: usize| {
        let total: f64 = cells.iter().map(|cell| cell.weights[class]).sum();
        cells.iter().map(|cell| cell.rank * cell.weights[class]).sum::<f64>() / total
    };
    mean_rank(1) >= mean_rank(0)
}

/// A negative weight would let the likelihood rise without end, so it is taken from the class's next cells.
fn carry_deficits<'a>(cells: impl Iterator<Item = &'a mut Cell>, class: usize) {
    let mut deficit = 0.0;
    for cell in cells {
        let weight = cell.weights[class] + deficit;
        cell.weights[class] = weight.max(0.0);
        deficit = weight.min(0.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scorer;
    use crate::testing::gaussians;

    fn probabilities(sample: &Sample, values: &[f64]) -> Vec<f64> {
        let json = calibrate(sample, "x").unwrap().model.to_json();
        Scorer::new(&Model::from_json(&json).unwrap()).score(&[values], None)
    }

    /// The root mean square of the miss from Bayes' answer, for Gaussians that are seen through `disguise`.
    fn miss(mut sample: Sample, shift: f64, odds: f64, disguise: fn(f64) -> f64) -> f64 {
        for value in sample.features[0].to_mut() {
            *value = disguise(*value);
        }
        let fresh = &gaussians(5000, &[shift], 99).features[0];
        let ours = probabilities(&sample, &Vec::from_iter(fresh.iter().map(|&x| disguise(x))));
        let bayes = |x: f64| 1.0 / (1.0 + libm::exp(0.5 * shift * shift - shift * x) / odds);
        let squares: f64 = fresh.iter().zip(ours).map(|(&x, ours)| (ours - bayes(x)) * (ours - bayes(x))).sum();
        (squares / fresh.len() as f64).sqrt()
    }

    #[test]
    fn bayes_answer_is_found_on_any_scale_and_in_either_direction() {
        let disguises: [fn(f64) -> f64; 3] =
            [|x| x, |x| libm::exp(-4.0 * x), |x| 1.0 / (1.0 + libm::exp(6.0 - 3.0 * x))];
        for disguise in disguises {
            for (rows, shift, allowance) in [(300, 2.0, 0.06), (50_000, 2.0, 0.007), (50_000, 6.0, 0.007)] {
                let miss = miss(gaussians(rows, &[shift], 1), shift, 0.4 / 0.6, disguise);
                assert!(miss < allowance, "{miss} with {rows} rows and a shift of {shift}");
            }
        }
    }

    #[test]
    fn weights_set_the_odds_and_may_be_negative() {
        let mut sample = gaussians(90_000, &[2.0], 2);
        for (i, row) in sample.rows_of(false).into_iter().enumerate().filter(|(i, _)| i % 3 != 0) {
            sample.labels[row] = true;
            sample.weights[row] = if i % 3 == 1 { 1.0 } else { -1.0 };
        }
        for row in sample.rows_of(false) {
            sample.weights[row] = 30.0;
        }
        let miss = miss(sample, 2.0, 0.4 / 6.0, |x| x);
        assert!(miss < 0.015, "{miss}");
    }

    #[test]
    fn few_values_and_parted_classes_give_probabilities_strictly_inside_0_and_1() {
        let with_values = |value: fn(usize, bool) -> f64| {
            let mut sample = gaussians(4000, &[0.0], 3);
            sample.features[0] = sample.labels.iter().enumerate().map(|(row, &label)| value(row, label)).collect();
            probabilities(&sample, &[0.0, 1.0])
        };
        assert!(with_values(|_, _| 0.5).iter().all(|probability| (probability - 0.4).abs() < 0.03));
        let parted = with_values(|_, label| f64::from(label));
        assert!(0.0 < parted[0] && parted[0] < 0.01 && 0.99 < parted[1] && parted[1] < 1.0, "{parted:?}");
        let flagged = with_values(|row, label| f64::from(label || row % 3 == 0));
        assert!((flagged[1] - 0.4 / (0.4 + 0.2)).abs() < 0.03, "{flagged:?}");
    }

    #[test]
    fn the_order_of_the_rows_is_kept_though_the_variable_means_nothing() {
        let values: Vec<f64> = (-200..200).map(|step| 0.01 * f64::from(step)).collect();
        let ours = probabilities(&gaussians(2000, &[0.0], 4), &values);
        assert!(ours.is_sorted() || ours.iter().rev().is_sorted());
        assert!(ours.iter().all(|probability| (probability - 0.4).abs() < 0.07));
    }
}
