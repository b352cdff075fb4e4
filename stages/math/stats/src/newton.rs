//! Newton's method in a trust region, within bounds.
//!
//! Steps are measured in each parameter's own scale, so the path is the same in any units. Far from the minimum it
//! goes by the expected Hessian, which is never negative, and near it by the exact one.

use crate::matrix::Matrix;

/// Added to the diagonal of the Hessian, in units of the scales, so that a parameter which changes nothing stays put.
const RIDGE: f64 = 1e-4;
/// The longest first step, and the longest of all, in scales.
const FIRST_RADIUS: f64 = 0.7;
const LARGEST_RADIUS: f64 = 8.0;
/// A step that promises less than this is lost in rounding.
const SMALLEST_GAIN: f64 = 1e-9;
/// The exact Hessian takes over this near the minimum, in variances, or after so many steps.
const EXACT_WITHIN: f64 = 4.0;
const EXPECTED_STEPS: usize = 25;
/// Over a step this short, in scales, the objective is a parabola.
const SHORT_STEP: f64 = 1e-3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HessianKind {
    /// From first derivatives alone, as in the methods of Gauss and of Fisher.
    Expected,
    Exact,
}

#[derive(Clone, Debug)]
pub struct Evaluation {
    pub value: f64,
    pub gradient: Vec<f64>,
    pub hessian: Matrix,
}

impl Evaluation {
    fn is_finite(&self) -> bool {
        let is_finite = |i: usize| self.gradient[i].is_finite() && self.hessian[(i, i)].is_finite();
        self.value.is_finite() && (0..self.gradient.len()).all(is_finite)
    }
}

/// Minus a log-likelihood, or half a chi2.
pub trait Objective {
    /// `None` where the model is not allowed.
    fn evaluate(&self, at: &[f64], kind: HessianKind) -> Option<Evaluation>;

    /// The change in each parameter that changes the model by about its own size.
    fn scales(&self, at: &[f64]) -> Vec<f64>;
}

/// What is wanted of a minimisation, and what is known of its start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// A point within about this many variances of the minimum, by the expected Hessian alone.
    Rough(f64),
    Precise,
    /// As `Precise`, from the minimum of a good approximation. For a large sample one evaluation is then enough.
    Polish,
}

impl Goal {
    /// The squared length, in standard deviations, of a last step. Its end is far nearer to the minimum than that.
    fn tolerance(self, is_first: bool, length: f64) -> f64 {
        match self {
            Self::Rough(tolerance) => tolerance,
            Self::Polish if is_first && length < SHORT_STEP => 1.0,
            _ if length < SHORT_STEP => 1e-3,
            _ => 1e-6,
        }
    }

    fn most_steps(self) -> usize {
        if matches!(self, Self::Rough(_)) { 50 } else { 300 }
    }
}

pub struct Descent {
    pub at: Vec<f64>,
    /// The value is that at the end. The derivatives are from before the last, short step.
    pub last: Evaluation,
    /// False if it ran out of steps, or stopped where no step helps though the gradient is not zero.
    pub has_converged: bool,
}

/// `None` if the objective is not finite at the start.
pub fn minimise(objective: &dyn Objective, bounds: &[[f64; 2]], start: &[f64], goal: Goal) -> Option<Descent> {
    let evaluate = |at: &[f64], kind| objective.evaluate(at, kind).filter(Evaluation::is_finite);
    let is_rough = matches!(goal, Goal::Rough(_));
    let mut kind = if goal == Goal::Polish { HessianKind::Exact } else { HessianKind::Expected };
    let mut at: Vec<f64> = start.iter().zip(bounds).map(|(x, [low, high])| x.max(*low).min(*high)).collect();
    let mut here = evaluate(&at, kind)?;
    let mut radius = FIRST_RADIUS;
    let mut damping = RIDGE;
    for count in 0..goal.most_steps() {
        let scales = objective.scales(&at);
        let parabola = Parabola::new(&here, &at, bounds, &scales);
        let newton = parabola.newton_step();
        let distance = newton.as_ref().map_or(f64::INFINITY, |step| -dot(step, &here.gradient));
        if let Some(step) = newton
            && (is_rough || kind == HessianKind::Exact)
            && distance < goal.tolerance(count == 0, parabola.length(&step))
        {
            // A rough step may be long enough to leave the region in which the model is allowed.
            if !is_rough && parabola.length(&step) < 10.0 * SHORT_STEP {
                at = parabola.end_of(&step);
                here.value -= 0.5 * distance;
            }
            return Some(Descent { at, last: here, has_converged: true });
        }
        let was_exact = kind == HessianKind::Exact;
        if !is_rough && (distance < EXACT_WITHIN || count >= EXPECTED_STEPS) {
            kind = HessianKind::Exact;
        }

        let mut better = None;
        while let Some(step) = parabola.step_within(radius, &mut damping) {
            let promised = parabola.gain(&step);
            if promised < SMALLEST_GAIN {
                break;
            }
            let length = parabola.length(&step);
            let end = parabola.end_of(&step);
            let Some(there) = evaluate(&end, kind).filter(|there| there.value < here.value) else {
                radius = 0.3 * length;
                continue;
            };
            let achieved = (here.value - there.value) / promised;
            radius = if achieved < 0.25 { 0.5 * length } else { radius.max(2.0 * length).min(LARGEST_RADIUS) };
            better = Some((end, there));
            break;
        }
        match better {
            Some(better) => (at, here) = better,
            None if is_rough || was_exact => break,
            None => {
                kind = HessianKind::Exact;
                radius = FIRST_RADIUS;
                here = evaluate(&at, kind)?;
            }
        }
    }
    Some(Descent { at, last: here, has_converged: false })
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The objective to second order about a point.
struct Parabola<'a> {
    here: &'a Evaluation,
    at: &'a [f64],
    bounds: &'a [[f64; 2]],
    scales: &'a [f64],
    /// All but those that the gradient presses against a bound.
    moving: Vec<usize>,
}

impl<'a> Parabola<'a> {
    fn new(here: &'a Evaluation, at: &'a [f64], bounds: &'a [[f64; 2]], scales: &'a [f64]) -> Self {
        let is_pressed = |i: usize| at[i] == bounds[i][usize::from(here.gradient[i] < 0.0)];
        let moving = (0..at.len()).filter(|&i| !is_pressed(i)).collect();
        Self { here, at, bounds, scales, moving }
    }

    fn length(&self, step: &[f64]) -> f64 {
        step.iter().zip(self.scales).map(|(step, scale)| (step / scale).abs()).fold(0.0, f64::max)
    }

    fn gain(&self, step: &[f64]) -> f64 {
        -dot(step, &self.here.gradient) - 0.5 * self.here.hessian.quadratic_form(step)
    }

    /// A step that was cut off at a bound ends exactly on it.
    fn end_of(&self, step: &[f64]) -> Vec<f64> {
        let end = |i: usize| match self.bounds[i] {
            [low, _] if step[i] <= low - self.at[i] => low,
            [_, high] if step[i] >= high - self.at[i] => high,
            [low, high] => (self.at[i] + step[i]).max(low).min(high),
        };
        (0..step.len()).map(end).collect()
    }

    /// Sets the steps of `moving` to the best ones, given the others'. False if the parabola has no minimum.
    fn solve(&self, moving: &[usize], damping: f64, step: &mut [f64]) -> bool {
        for &i in moving {
            step[i] = 0.0;
        }
        let ridge = |i: usize| damping / (self.scales[i] * self.scales[i]);
        let Some(factor) = self.here.hessian.cholesky(moving, ridge) else { return false };
        let of_others = self.here.hessian.times(step);
        let pull: Vec<f64> = moving.iter().map(|&i| -self.here.gradient[i] - of_others[i]).collect();
        for (&i, best) in moving.iter().zip(factor.solve(pull)) {
            step[i] = best;
        }
        true
    }

    fn newton_step(&self) -> Option<Vec<f64>> {
        let mut step = vec![0.0; self.at.len()];
        self.solve(&self.moving, RIDGE, &mut step).then_some(step)
    }

    /// Parameters that would pass a bound stop on it, and the others adapt.
    fn bounded_step(&self, damping: f64) -> Option<Vec<f64>> {
        let mut step = vec![0.0; self.at.len()];
        let mut moving = self.moving.clone();
        while self.solve(&moving, damping, &mut step) {
            let count = moving.len();
            moving.retain(|&i| {
                let wanted = step[i];
                step[i] = wanted.max(self.bounds[i][0] - self.at[i]).min(self.bounds[i][1] - self.at[i]);
                step[i] == wanted
            });
            if moving.len() == count {
                return Some(step);
            }
        }
        None
    }

    /// The step with the least damping that goes downhill and stays within `radius`. `damping` remembers the last.
    fn step_within(&self, radius: f64, damping: &mut f64) -> Option<Vec<f64>> {
        let usable = |damping: f64| {
            self.bounded_step(damping).filter(|step| self.length(step) <= radius && self.gain(step) > 0.0)
        };
        if let Some(step) = usable(RIDGE) {
            return Some(step);
        }
        *damping = (*damping / 64.0).max(4.0 * RIDGE);
        while *damping < 1e200 && self.moving.iter().any(|&i| self.here.gradient[i] != 0.0) {
            if let Some(step) = usable(*damping) {
                return Some(step);
            }
            *damping *= 4.0;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rosenbrock's valley, as half a sum of squares.
    struct Valley;

    impl Objective for Valley {
        fn evaluate(&self, at: &[f64], kind: HessianKind) -> Option<Evaluation> {
            let [x, y] = [at[0], at[1]];
            let [across, along] = [10.0 * (y - x * x), 1.0 - x];
            let bend = if kind == HessianKind::Exact { -20.0 * across } else { 0.0 };
            let elements = [[400.0 * x * x + 1.0 + bend, -200.0 * x], [-200.0 * x, 100.0]];
            Some(Evaluation {
                value: 0.5 * (across * across + along * along),
                gradient: vec![-20.0 * x * across - along, 10.0 * across],
                hessian: Matrix::from_fn(2, |i, j| elements[i][j]),
            })
        }

        fn scales(&self, _: &[f64]) -> Vec<f64> {
            vec![1.0; 2]
        }
    }

    #[test]
    fn a_curved_valley_is_followed_to_its_end_or_to_a_bound() {
        for (highest, expected) in [(5.0, [1.0, 1.0]), (0.5, [0.5, 0.25])] {
            let end = minimise(&Valley, &[[-5.0, highest], [-5.0, 5.0]], &[-1.2, 1.0], Goal::Precise).unwrap();
            assert!(end.has_converged);
            assert!((end.at[0] - expected[0]).abs() < 1e-5 && (end.at[1] - expected[1]).abs() < 1e-5, "{:?}", end.at);
        }
    }
}
