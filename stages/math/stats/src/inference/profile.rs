//! The likelihood as a function of one parameter, with the others at their best values.

use super::crossing;
use crate::fit::{Fit, Likelihood};

/// A profile that falls this far below the fit has found a better minimum.
const DEEPER: f64 = 0.01;
/// How often a step is halved when the model is not allowed at its end.
const MAX_HALVINGS: usize = 3;

pub struct Profile<'a> {
    likelihood: &'a Likelihood<'a>,
    pub(super) position: usize,
    /// The parameter's error, or where it has none a length to step by.
    pub(super) step: f64,
    /// What multiplies each rise.
    scale: f64,
    /// How each value follows the parameter, near the first point.
    trend: Vec<f64>,
    /// The first is where the profile started.
    known: Vec<Point>,
}

pub(super) struct Point {
    pub values: Vec<f64>,
    pub nll: f64,
}

impl<'a> Profile<'a> {
    pub fn new(likelihood: &'a Likelihood<'a>, fit: &Fit, position: usize) -> Self {
        let variance = fit.covariance[(position, position)];
        let trend = |i: usize| if variance > 0.0 { fit.covariance[(i, position)] / variance } else { 0.0 };
        let first = Point { values: fit.values.clone(), nll: fit.nll };
        let best = fit.values[position];
        let step = [variance.sqrt(), 0.1 * best.abs()].into_iter().find(|&step| step > 0.0).unwrap_or(1.0);
        Self { trend: (0..fit.values.len()).map(trend).collect(), step, ..Self::starting(likelihood, first, position) }
    }

    pub(super) fn starting(likelihood: &'a Likelihood<'a>, first: Point, position: usize) -> Self {
        let trend = vec![0.0; first.values.len()];
        Self { likelihood, position, step: 1.0, scale: 1.0, trend, known: vec![first] }
    }

    /// A weighted likelihood's curvature is not the parameter's error. This scales the profile until it is.
    pub fn scaled_to_error(mut self) -> Self {
        const SHARE: f64 = 0.3;
        let [low, high] = self.likelihood.bounds(self.position);
        let sides = [-SHARE, SHARE].map(|share| self.best() + share * self.step);
        if low < sides[0] && sides[1] < high {
            let scale = SHARE * SHARE / (self.rise(sides[0]) + self.rise(sides[1]));
            self.scale = if scale > 0.0 && scale.is_finite() { scale } else { 1.0 };
        }
        self
    }

    /// The parameter's value where the profile started.
    pub fn best(&self) -> f64 {
        self.known[0].values[self.position]
    }

    /// How far minus the log-likelihood lies above the fit's. It is NaN where the model is not allowed.
    pub fn rise(&mut self, value: f64) -> f64 {
        let first = self.known[0].nll;
        self.point(value).map_or(f64::NAN, |point| point.nll - first) * self.scale
    }

    /// Whether some point was better than the fit.
    pub fn found_deeper(&self) -> bool {
        self.known.iter().any(|point| point.nll < self.known[0].nll - DEEPER)
    }

    /// Where the rise is a half, or else the parameter's bound.
    pub fn interval(&mut self) -> [Option<f64>; 2] {
        let best = self.best();
        let step = self.step;
        let [low, high] = self.likelihood.bounds(self.position);
        [(-step, low), (step, high)].map(|(step, end)| crossing(|x| sigmas(self.rise(x)) - 1.0, best, -1.0, step, end))
    }

    /// In standard deviations, how far the parameter lies above zero.
    pub fn significance(&mut self) -> Option<f64> {
        Some(sigmas(self.rise(0.0)).copysign(self.best())).filter(|significance| !significance.is_nan())
    }

    /// Values and their rises, in rising order: `steps` on each side, out to `reach` times the interval's end.
    pub fn scan(&mut self, steps: i32, reach: f64) -> Vec<[f64; 2]> {
        let best = self.best();
        let [low, high] = self.likelihood.bounds(self.position);
        let mut points = vec![[best, 0.0]];
        for (end, usual) in self.interval().into_iter().zip([-self.step, self.step]) {
            let length = (best + reach * end.map_or(usual, |end| end - best)).clamp(low, high) - best;
            if length == 0.0 {
                continue;
            }
            for step in 1..=steps {
                let value = best + length * f64::from(step) / f64::from(steps);
                points.push([value, self.rise(value)]);
            }
        }
        points.retain(|point| !point[1].is_nan());
        points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        points
    }

    pub(super) fn point(&mut self, value: f64) -> Option<&Point> {
        for _ in 0..=MAX_HALVINGS {
            let nearest = self.nearest(value);
            let from = self.known[nearest].values[self.position];
            if from == value {
                return Some(&self.known[nearest]);
            }
            if let Some(point) = self.minimum(nearest, value) {
                self.known.push(point);
                return self.known.last();
            }
            let halfway = self.minimum(nearest, 0.5 * (from + value))?;
            self.known.push(halfway);
        }
        None
    }

    fn nearest(&self, value: f64) -> usize {
        let distance = |i: usize| (self.known[i].values[self.position] - value).abs();
        (0..self.known.len()).min_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
    }

    /// From the known point `from`, first along the trend, and if that fails straight.
    fn minimum(&self, from: usize, value: f64) -> Option<Point> {
        let from = &self.known[from].values;
        let shift = value - from[self.position];
        let along: Vec<f64> = from.iter().zip(&self.trend).map(|(from, trend)| from + shift * trend).collect();
        [along, from.clone()].into_iter().find_map(|mut start| {
            start[self.position] = value;
            let minimum = self.likelihood.minimum(&start, &[self.position]).ok()?;
            Some(Point { values: minimum.values, nll: minimum.nll })
        })
    }
}

/// The distance that goes with a rise. Rounding can make a small rise negative.
pub(super) fn sigmas(rise: f64) -> f64 {
    if rise < 0.0 { 0.0 } else { (2.0 * rise).sqrt() }
}
