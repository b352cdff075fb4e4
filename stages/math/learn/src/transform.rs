//! Maps each feature to a scale near 1, in double precision, before a classifier sees it.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::tails::normal_quantile;
use cutflow_numeric::{fused, map_f64};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ranking::{Keep, rank};
use crate::sample::{RowNumbers, Sample, rows_of, stride};

/// Quantiles are taken from this many rows, shared equally among the classes.
const QUANTILE_ROWS: usize = 8192;
/// Ranks beyond this fraction at either end count as equal.
const TAIL: f64 = 0.001;
const MAX_KNOTS: usize = 24;
/// Knots are added until the curve is this close to the exact Gaussian rank, in standard deviations.
const KNOT_TOLERANCE: f64 = 0.12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scaling {
    /// Makes each feature roughly Gaussian by its ranks. Long tails, sentinels and pile-ups at 1 do no harm.
    #[default]
    Quantile,
    /// Subtracts the mean and divides by the standard deviation.
    Standard,
    /// Divides by the root mean square, and subtracts nothing. This suits a network without biases.
    Scale,
    /// Maps the least value to -1 and the greatest to +1.
    Range,
    /// Leaves the features as they are.
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Transform {
    /// (x - centre) * scale
    Linear { centre: f64, scale: f64 },
    /// Straight between the knots, and flat beyond them.
    Piecewise { x: Vec<f64>, y: Vec<f64> },
}

impl Scaling {
    /// A transform for each feature, from these rows.
    pub(crate) fn fit(self, sample: &Sample, rows: impl RowNumbers + Sync) -> Vec<Transform> {
        let pick = |class: usize| {
            let rows = rows_of(sample.classes(), class, rows.clone());
            rows.iter().copied().step_by(stride(rows.len(), QUANTILE_ROWS / sample.class_count())).collect()
        };
        let mut picked: Vec<Vec<usize>> = (0..sample.class_count()).map(pick).collect();
        // Equal values are summed from the lightest up.
        picked.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
        sample.features.par_iter().map(|column| self.fit_one(column, rows.clone(), &picked)).collect()
    }

    /// A constant feature is mapped to 0.
    fn fit_one(self, column: &[f64], rows: impl RowNumbers, picked: &[Vec<usize>]) -> Transform {
        let values = rows.map(|row| column[row]);
        let widen = |(low, high): (f64, f64), x: f64| (if x < low { x } else { low }, if x > high { x } else { high });
        let (low, high) = values.clone().fold((f64::MAX, f64::MIN), widen);
        let linear = |centre: f64, width: f64| {
            let scale = 1.0 / width;
            Transform::Linear { centre, scale: if low < high && scale.is_finite() { scale } else { 0.0 } }
        };
        let around = |centre: f64| {
            let squares: f64 = values.clone().map(|x| (x - centre) * (x - centre)).sum();
            linear(centre, (squares / values.len() as f64).sqrt())
        };
        match self {
            Self::Quantile => simplify(&gaussian_ranks(column, picked, [low, high])),
            Self::Standard => around(values.clone().sum::<f64>() / values.len() as f64),
            Self::Scale => around(0.0),
            Self::Range => linear(0.5 * (low + high), 0.5 * (high - low)),
            Self::None => Transform::Linear { centre: 0.0, scale: 1.0 },
        }
    }
}

/// Distinct values with the Gaussian quantile of their rank. The classes count equally, so a rare one is resolved.
fn gaussian_ranks(values: &[f64], picked: &[Vec<usize>], ends: [f64; 2]) -> Vec<[f64; 2]> {
    const POINTS: f64 = 512.0;
    let mut weighted: Vec<(f64, f64)> = ends.map(|x| (x, 0.0)).into();
    for rows in picked {
        let weight = 1.0 / picked.len() as f64 / rows.len() as f64;
        weighted.extend(rows.iter().map(|&row| (values[row], weight)));
    }
    let order = rank(&weighted.iter().map(|row| row.0).collect::<Vec<_>>(), &vec![false; weighted.len()], Keep::Below);
    let weighted: Vec<(f64, f64)> = order.into_iter().map(|ranked| weighted[ranked.row()]).collect();

    let mut curve = Vec::new();
    let mut below = 0.0;
    let mut last = f64::MIN;
    for tied in weighted.chunk_by(|a, b| a.0 == b.0) {
        let share: f64 = tied.iter().map(|row| row.1).sum();
        let rank = below + 0.5 * share;
        below += share;
        if rank - last >= 1.0 / POINTS || share >= 1.0 / POINTS || tied[0].0 == ends[1] {
            curve.push([tied[0].0, normal_quantile(rank.clamp(TAIL, 1.0 - TAIL))]);
            last = rank;
        }
    }
    curve
}

/// Keeps the ends of the curve, and then always the point that is furthest from the lines so far.
fn simplify(curve: &[[f64; 2]]) -> Transform {
    let slope = |a: usize, b: usize| (curve[b][1] - curve[a][1]) / (curve[b][0] - curve[a][0]);
    let mut knots = vec![0, curve.len() - 1];
    if !slope(knots[0], knots[1]).is_finite() {
        return Transform::Linear { centre: curve[0][0], scale: 0.0 };
    }
    while knots.len() < MAX_KNOTS {
        let mut furthest = None;
        let mut largest_miss = KNOT_TOLERANCE;
        for pair in knots.windows(2) {
            let a = pair[0];
            let b = pair[1];
            for point in a + 1..b {
                let miss = (curve[a][1] + slope(a, b) * (curve[point][0] - curve[a][0]) - curve[point][1]).abs();
                if miss > largest_miss && slope(a, point).is_finite() && slope(point, b).is_finite() {
                    furthest = Some(point);
                    largest_miss = miss;
                }
            }
        }
        let Some(point) = furthest else { break };
        knots.insert(knots.partition_point(|&knot| knot < point), point);
    }
    let [x, y] = [0, 1].map(|axis| knots.iter().map(|&knot| curve[knot][axis]).collect());
    Transform::Piecewise { x, y }
}

/// One straight piece: it adds `slope * (clamp(x, low, high) - low)`.
pub(crate) struct Ramp {
    pub low: f64,
    pub high: f64,
    pub slope: f64,
}

pub(crate) fn ramps(x: &[f64], y: &[f64]) -> Vec<Ramp> {
    (1..x.len()).map(|i| Ramp { low: x[i - 1], high: x[i], slope: (y[i] - y[i - 1]) / (x[i] - x[i - 1]) }).collect()
}

impl Transform {
    #[inline(always)]
    pub(crate) fn apply<S: Simd>(&self, simd: S, values: &mut [f64]) {
        match self {
            &Self::Linear { centre, scale } => map_f64(
                simd,
                values,
                #[inline(always)]
                |x| (x - centre) * scale,
            ),
            Self::Piecewise { x, y } => {
                let ramps = ramps(x, y);
                map_f64(
                    simd,
                    values,
                    #[inline(always)]
                    |x| {
                        let mut sum = S::f64s::splat(simd, y[0]);
                        for ramp in &ramps {
                            sum = fused(simd, x.max(ramp.low).min(ramp.high) - ramp.low, ramp.slope, sum);
                        }
                        sum
                    },
                );
            }
        }
    }

    pub(crate) fn is_valid(&self) -> bool {
        match self {
            Self::Linear { .. } => true,
            Self::Piecewise { x, y } => x.len() == y.len() && x.len() > 1 && x.is_sorted_by(|a, b| a < b),
        }
    }
}

#[cfg(test)]
mod tests {
    use cutflow_numeric::{Rng, vectorised};

    use super::*;

    fn transformed(scaling: Scaling, values: &[f64]) -> Vec<f64> {
        let labels: Vec<bool> = (0..values.len()).map(|row| row % 2 == 0).collect();
        let sample = Sample { features: vec![values.into()], labels, ..Sample::default() };
        let transform = scaling.fit(&sample, 0..values.len()).remove(0);
        let mut values = values.to_vec();
        vectorised!(simd => transform.apply(simd, &mut values));
        values
    }

    #[test]
    fn quantiles_recover_the_gaussian_behind_a_cosine_that_piles_up_at_one() {
        let mut rng = Rng::new(1, 0);
        let gaussian: Vec<f64> = (0..8000).map(|_| rng.normal()).collect();
        let cosines: Vec<f64> = gaussian.iter().map(|z| 1.0 - 1e-8 * libm::exp(-3.0 * z)).collect();
        for (ours, z) in transformed(Scaling::Quantile, &cosines).iter().zip(gaussian) {
            assert!(z.abs() > 2.5 || (ours - z).abs() < 0.25, "{ours} for {z}");
        }
    }

    #[test]
    fn a_sentinel_costs_the_other_values_no_resolution() {
        let values: Vec<f64> = (0..1000).map(|row| if row < 300 { -999.0 } else { row as f64 / 1000.0 }).collect();
        let ours = transformed(Scaling::Quantile, &values);
        assert!((ours[500] - ours[310] - 0.496).abs() < 0.2, "{} to {}", ours[310], ours[500]);
    }

    #[test]
    fn linear_scalings_follow_their_definitions() {
        assert_eq!(transformed(Scaling::Standard, &[3.0, 7.0]), [-1.0, 1.0]);
        assert_eq!(transformed(Scaling::Scale, &[0.0, 0.0, 0.0, 8.0]), [0.0, 0.0, 0.0, 2.0]);
        assert_eq!(transformed(Scaling::Range, &[1.0, 2.0, 5.0]), [-1.0, -0.5, 1.0]);
    }

    #[test]
    fn a_constant_becomes_zero() {
        for scaling in [Scaling::Quantile, Scaling::Standard, Scaling::Scale, Scaling::Range] {
            assert_eq!(transformed(scaling, &[0.1; 30]), [0.0; 30]);
        }
    }
}
