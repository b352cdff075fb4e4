//! From a start to the answer: the minimum, the parameters that must be held there, and the errors of the rest.

use super::cost::{Cost, FIRM};
use super::model::Role;
use super::search::Start;
use super::shape::{Meaning, Shape};
use super::term::Second;
use super::{Fit, Likelihood, Method};
use crate::Failure;
use crate::matrix::{Cholesky, Matrix};
use crate::newton::{Evaluation, Goal, Objective};

/// The data say nothing about a parameter whose second derivative is below this, in its scale: its error is over 30
/// scales.
const FLAT: f64 = 1e-3;
/// When rounding or a kink allows no further step, a point this near the minimum (in variances) still counts as it.
const NEAR_ENOUGH: f64 = 1e-3;
/// A held yield's error is half the distance over which the likelihood falls by this much, as at two sigma.
const TWO_SIGMA: f64 = 2.0;
/// A gain in log-likelihood that chance seldom gives.
const CONVINCING: f64 = 4.5;

/// What a parameter matters for. Where several are degenerate, the last in this order is held.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Yield,
    Indirect,
    Position,
    Width,
    Detail,
}

pub(super) struct Settled<'a> {
    /// With the values at the minimum. Some of its variables may be on their bounds.
    pub cost: Cost<'a>,
    pub last: Evaluation,
    bounds: Vec<[f64; 2]>,
    /// The variables that are not on their bounds.
    inner: Vec<usize>,
    /// Positions that were taken out of the fit.
    dropped: Vec<usize>,
    /// Positions that keep the density from being negative.
    pressed: Vec<usize>,
}

impl Settled<'_> {
    fn held(&self) -> Vec<usize> {
        let on_bounds = (0..self.cost.free.len()).filter(|i| !self.inner.contains(i)).map(|i| self.cost.free[i]);
        let mut held: Vec<usize> = on_bounds.chain(self.dropped.iter().chain(&self.pressed).copied()).collect();
        held.sort_unstable();
        held.dedup();
        held
    }
}

impl<'a> Likelihood<'a> {
    fn rank(&self, position: usize) -> Rank {
        match self.model.role(self.model.owner(position).0) {
            Role::Yield { .. } => Rank::Yield,
            Role::Indirect => Rank::Indirect,
            Role::Shape { slot, .. } if slot.meaning == Meaning::Position => Rank::Position,
            Role::Shape { slot, .. } if matches!(slot.meaning, Meaning::Width | Meaning::Length) => Rank::Width,
            Role::Shape { .. } | Role::Formula { .. } => Rank::Detail,
        }
    }

    /// Settles within the cautious bounds, and passes those only for a convincing gain.
    pub(super) fn settle_boldly(&'a self, start: Start, fixed: &[usize], goal: Goal) -> Result<Settled<'a>, Failure> {
        let floors = start.floors.clone();
        let [cautious, wide] = [self.cautious_bounds(&start.values), self.all_bounds()];
        let settled = self.settle(start, fixed, cautious.clone(), goal)?;
        let values = &settled.cost.values;
        let is_restrained = |&position: &usize| {
            cautious[position].contains(&values[position]) && !wide[position].contains(&values[position])
        };
        if !settled.cost.free.iter().any(is_restrained) {
            return Ok(settled);
        }
        match self.settle(Start { values: values.clone(), floors }, fixed, wide, Goal::Precise) {
            Ok(bold) if bold.last.value < settled.last.value - CONVINCING => Ok(bold),
            _ => Ok(settled),
        }
    }

    pub(super) fn settle(
        &'a self,
        start: Start,
        fixed: &[usize],
        mut bounds: Vec<[f64; 2]>,
        mut goal: Goal,
    ) -> Result<Settled<'a>, Failure> {
        let mut free = self.free();
        free.retain(|position| !fixed.contains(position));
        let mut cost = Cost::new(self, &self.terms, start.values.clone(), free);
        let mut floors = start.floors;
        floors.retain(|&(position, floor)| floor > bounds[position][0]);
        for &(position, floor) in &floors {
            bounds[position][0] = floor;
        }
        let mut dropped = Vec::new();
        let mut may_swap = true;
        loop {
            let descent = cost.descend(&bounds, goal).ok_or(Failure::BadStart)?;
            goal = Goal::Polish;
            let negative = cost.negative_components();
            if !negative.is_empty() && cost.give != FIRM {
                cost.give = FIRM;
                continue;
            }
            if std::mem::take(&mut may_swap) && self.put_cores_first(&mut cost, &mut bounds, &mut floors) {
                continue;
            }

            // A width that has run down to its floor is on its way to a spike, and keeps what the histogram gave it.
            let is_collapsed =
                |&&(position, floor): &&(usize, f64)| cost.values[position] == floor && cost.free.contains(&position);
            let mut unfit: Vec<usize> = floors.iter().filter(is_collapsed).map(|&(position, _)| position).collect();
            for &position in &unfit {
                cost.values[position] = start.values[position].max(cost.values[position]);
                goal = Goal::Precise;
            }
            let is_inner = |&i: &usize| !bounds[cost.free[i]].contains(&cost.values[cost.free[i]]);
            let inner: Vec<usize> = (0..cost.free.len()).filter(is_inner).collect();
            if unfit.is_empty() {
                unfit = self.unfit(&cost, &descent.last, &inner, descent.has_converged)?;
            }
            if unfit.is_empty() {
                let pressed =
                    negative.into_iter().filter_map(|(category, component)| self.culprit(&cost, category, component));
                let pressed = pressed.collect();
                return Ok(Settled { cost, last: descent.last, bounds, inner, dropped, pressed });
            }
            cost.free.retain(|position| !unfit.contains(position));
            dropped.extend(unfit);
        }
    }

    /// The positions to hold before the next try. There are none at a minimum with errors.
    fn unfit(
        &self,
        cost: &Cost,
        last: &Evaluation,
        inner: &[usize],
        has_converged: bool,
    ) -> Result<Vec<usize>, Failure> {
        let scales = cost.scales(&cost.variables());
        let rank = |i: usize| self.rank(cost.free[i]);
        let mut ranked = inner.to_vec();
        ranked.sort_by_key(|&i| rank(i));
        let mut factor = Cholesky::with_capacity(ranked.len());
        ranked.retain(|&i| !factor.extend(&last.hessian, i, 0.0, FLAT / (scales[i] * scales[i])));
        if !ranked.is_empty() {
            // Away from a minimum the Hessian says little, so only the least important goes.
            let first = if has_converged { 0 } else { ranked.len() - 1 };
            return Ok(ranked[first..].iter().map(|&i| cost.free[i]).collect());
        }
        let gradient: Vec<f64> = factor.among.iter().map(|&i| last.gradient[i]).collect();
        let step = factor.solve(gradient.clone());
        if has_converged || step.iter().zip(&gradient).map(|(a, b)| a * b).sum::<f64>() < NEAR_ENOUGH {
            return Ok(Vec::new());
        }
        // The likelihood has a kink, as at an endpoint, or a valley with no end.
        let details = factor.among.iter().zip(step).filter(|&(&i, _)| rank(i) == Rank::Detail);
        let worst = details.map(|(&i, step)| (i, (step * last.gradient[i]).abs())).max_by(|a, b| a.1.total_cmp(&b.1));
        worst.map(|(i, _)| vec![cost.free[i]]).ok_or(Failure::NotConverged)
    }

    /// Makes `sigma` the narrower of two Gaussians, or the one that is there. True if it changed any.
    fn put_cores_first(&self, cost: &mut Cost, bounds: &mut [[f64; 2]], floors: &mut [(usize, f64)]) -> bool {
        let model = self.model;
        let mut has_swapped = false;
        let factors = model.components.iter().flat_map(|component| &component.factors);
        for factor in factors.filter(|factor| matches!(factor.shape, Shape::DoubleGaussian)) {
            let parameters = [1, 2, 3].map(|slot| &model.parameters[factor.slots[slot]]);
            let is_plain = parameters.iter().all(|parameter| {
                parameter.constraint.is_none()
                    && parameter.bounds == [None; 2]
                    && parameter.shared == parameters[0].shared
            });
            if !is_plain {
                continue;
            }
            for category in 0..model.positions(factor.slots[1]).len() {
                let [core, wide, fraction] = [1, 2, 3].map(|slot| model.position(factor.slots[slot], category));
                let values = &mut cost.values;
                let is_reversed = values[fraction] == 0.0 || (values[core] > values[wide] && values[fraction] < 1.0);
                if is_reversed && [core, wide, fraction].iter().all(|position| cost.free.contains(position)) {
                    values.swap(core, wide);
                    values[fraction] = 1.0 - values[fraction];
                    bounds.swap(core, wide);
                    for (position, _) in floors.iter_mut().filter(|floor| floor.0 == core || floor.0 == wide) {
                        *position = core + wide - *position;
                    }
                    has_swapped = true;
                }
            }
        }
        has_swapped
    }

    /// The free parameter to name when a component takes the density to zero.
    fn culprit(&self, cost: &Cost, category: usize, component: usize) -> Option<usize> {
        let component = &self.model.components[component];
        let size = self.model.position(component.size, category);
        if cost.values[size] < 0.0 {
            return cost.free.contains(&size).then_some(size);
        }
        let of_shapes =
            component.factors.iter().filter(|factor| !factor.shape.is_peak()).flat_map(|factor| factor.parameters());
        of_shapes
            .map(|parameter| self.model.position(parameter, category))
            .filter(|position| cost.free.contains(position))
            .last()
    }

    pub(super) fn with_errors(&self, settled: Settled) -> Result<Fit, Failure> {
        let Settled { cost, last, inner, .. } = &settled;
        let held = settled.held();
        let failure =
            |category: usize| self.failures[category].clone().or_else(|| self.undetermined(&settled, &held, category));
        let failures: Vec<Option<Failure>> = (0..self.model.categories).map(failure).collect();
        if self.terms.iter().all(|term| failures[term.category].is_some()) {
            return Err(failures[self.terms[0].category].clone().unwrap_or(Failure::Empty));
        }

        let variables = cost.variables();
        let mut covariance = last.hessian.inverse(inner).ok_or(Failure::NotConverged)?;
        let weight = self.amounts[self.terms[0].category].common_weight;
        let is_even =
            weight.is_some() && self.terms.iter().all(|term| self.amounts[term.category].common_weight == weight);
        if self.method == Method::LeastSquares || !is_even {
            let scatter = cost.derivatives(&variables, Second::Scatter).ok_or(Failure::NotConverged)?;
            covariance = covariance.sandwich(&scatter.hessian);
        }
        for (i, position) in cost.free.iter().enumerate() {
            if held.contains(position) && self.rank(*position) == Rank::Yield {
                let error = self.one_sided_error(&settled, *position);
                covariance[(i, i)] = covariance[(i, i)].max(error * error);
            }
        }

        let jacobian = cost.chain(&variables).1;
        let between = |first: usize, second: usize| {
            let pairs = jacobian[first].iter().flat_map(|a| jacobian[second].iter().map(move |b| (a, b)));
            pairs.fold(0.0, |sum, (&(i, by_i), &(j, by_j))| sum + by_i * by_j * covariance[(i, j)])
        };
        Ok(Fit {
            values: cost.values.clone(),
            covariance: Matrix::from_fn(jacobian.len(), between),
            nll: last.value,
            method: self.method,
            free: inner.iter().map(|&i| cost.free[i]).collect(),
            held,
            failures,
        })
    }

    /// Why a category has no answer: its components cannot be told apart, or none of its peaks is there.
    fn undetermined(&self, settled: &Settled, held: &[usize], category: usize) -> Option<Failure> {
        let model = self.model;
        let values = &settled.cost.values;
        let failure = |parameter: usize| Some(Failure::Undetermined(model.parameters[parameter].name.clone()));
        let is_dropped = |parameter: usize| settled.dropped.contains(&model.position(parameter, category));
        if let Some(component) = model.components.iter().find(|component| is_dropped(component.size)) {
            return failure(component.size);
        }
        let mut first_lost = None;
        for component in model.components.iter().filter(|component| component.is_peak()) {
            let is_absent = values[model.position(component.size, category)] <= 0.0;
            let mut lost = None;
            for (factor, observable) in component.factors.iter().zip(&model.observables) {
                let Some(width) = factor.shape.core_width(&model.arguments(factor, values, category)) else { continue };
                // Half a peak on the edge of the range, or one as wide as the range, is only a bend in the background.
                let is_extreme = |parameter: usize| {
                    if parameter == factor.slots[0] {
                        return observable.range.contains(&values[model.position(parameter, category)]);
                    }
                    !(1e-5..0.99).contains(&(width / observable.length()))
                };
                for &parameter in
                    factor.placing().iter().filter(|&&parameter| held.contains(&model.position(parameter, category)))
                {
                    if is_absent {
                        lost = Some(component.size);
                    } else if is_extreme(parameter) && model.parameters[parameter].bounds == [None; 2] {
                        lost = Some(parameter);
                    }
                }
            }
            // One peak that is there is enough for an answer.
            let lost = lost?;
            first_lost = first_lost.or(Some(lost));
        }
        failure(first_lost?)
    }

    /// The error of a yield that cannot go lower, from its profile. A yield of zero with no background gets 1.
    fn one_sided_error(&self, settled: &Settled, position: usize) -> f64 {
        let Settled { cost, last, bounds, .. } = settled;
        let value = cost.values[position];
        let direction = if value == bounds[position][1] { -1.0 } else { 1.0 };
        let free: Vec<usize> = settled.inner.iter().map(|&i| cost.free[i]).filter(|&other| other != position).collect();
        let mut profile = Cost { values: cost.values.clone(), free, ..*cost };
        let mut distance = TWO_SIGMA * self.unit;
        for _ in 0..12 {
            profile.values[position] = value + direction * distance;
            let there = profile.descend(bounds, Goal::Rough(1e-3)).map_or(f64::INFINITY, |descent| descent.last.value);
            // The profile rises with between the first and the second power of the distance.
            let factor = libm::pow(TWO_SIGMA / (there - last.value).max(1e-3), 2.0 / 3.0).clamp(0.1, 30.0);
            distance *= factor;
            if (factor - 1.0).abs() < 0.01 {
                break;
            }
        }
        0.5 * distance
    }
}
