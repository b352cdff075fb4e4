//! Some terms of a likelihood as a function of some of its parameters, for the minimiser.

use cutflow_numeric::Level;

use super::Likelihood;
use super::model::{Jacobian, Role, Rule};
use super::shape::Meaning;
use super::sums::{Pass, Settings};
use super::term::{Second, Term};
use crate::matrix::Matrix;
use crate::newton::{Descent, Evaluation, Goal, HessianKind, Objective, minimise};

/// How far a penalty lets the density sink below zero: see [`Settings::give`]. A soft one leads the way to a firm one.
pub const SOFT: f64 = 0.3;
pub const FIRM: f64 = 0.005;
/// The step of the differences of the ties' gradients, as a share of a parameter's scale.
const NUDGE: f64 = 1e-6;
/// The scale of 1/n.
const EXPONENT_SCALE: f64 = 0.3;

/// Its variables are the values at `free`, but for exponents, of which they are the reciprocals.
pub struct Cost<'a> {
    pub likelihood: &'a Likelihood<'a>,
    pub terms: &'a [Term<'a>],
    /// The values that do not vary are taken from here.
    pub values: Vec<f64>,
    pub free: Vec<usize>,
    pub give: f64,
    pub level: Level,
}

impl<'a> Cost<'a> {
    pub fn new(likelihood: &'a Likelihood<'a>, terms: &'a [Term<'a>], values: Vec<f64>, free: Vec<usize>) -> Self {
        Self { likelihood, terms, values, free, give: SOFT, level: cutflow_numeric::level() }
    }

    fn is_reciprocal(&self, position: usize) -> bool {
        self.likelihood.meaning(position) == Some(Meaning::Exponent)
    }

    pub fn variables(&self) -> Vec<f64> {
        let variable = |&position: &usize| match self.values[position] {
            value if self.is_reciprocal(position) => 1.0 / value,
            value => value,
        };
        self.free.iter().map(variable).collect()
    }

    /// All values, and their derivatives by the variables.
    pub fn chain(&self, at: &[f64]) -> (Vec<f64>, Jacobian) {
        let mut values = self.values.clone();
        let mut jacobian = vec![Vec::new(); values.len()];
        for (variable, (&position, &x)) in self.free.iter().zip(at).enumerate() {
            let [value, derivative] = if self.is_reciprocal(position) { [1.0 / x, -1.0 / (x * x)] } else { [x, 1.0] };
            values[position] = value;
            jacobian[position].push((variable, derivative));
        }
        self.likelihood.model.resolve_with_jacobian(&mut values, &mut jacobian);
        (values, jacobian)
    }

    /// Moves `values` to the minimum, within the bounds of each position.
    pub fn descend(&mut self, bounds: &[[f64; 2]], goal: Goal) -> Option<Descent> {
        let of_variable = |&position: &usize| match bounds[position] {
            [low, high] if self.is_reciprocal(position) => [1.0 / high, 1.0 / low],
            bounds => bounds,
        };
        let limits: Vec<[f64; 2]> = self.free.iter().map(of_variable).collect();
        let mut descent = minimise(self, &limits, &self.variables(), goal);
        // A start from other data, or from other bins, may make the density negative at a row.
        for share in [0.01, 0.1, 0.5, 1.0] {
            if descent.is_none() && self.retreat(share) {
                descent = minimise(self, &limits, &self.variables(), goal);
            }
        }
        let descent = descent?;
        self.values = self.chain(&descent.at).0;
        // The reciprocal of a reciprocal may miss its bound by a bit.
        for ((&position, limits), x) in self.free.iter().zip(limits).zip(&descent.at) {
            if self.is_reciprocal(position)
                && let Some(end) = limits.iter().position(|limit| limit == x)
            {
                self.values[position] = bounds[position][1 - end];
            }
        }
        Some(descent)
    }

    /// Takes each variable that can make the density negative this share of the way to where it cannot. False if there
    /// is none.
    fn retreat(&mut self, share: f64) -> bool {
        let model = self.likelihood.model;
        let mut has_moved = false;
        for &position in &self.free {
            let (parameter, category) = model.owner(position);
            let value = self.values[position];
            let safe = match model.role(parameter) {
                Role::Yield { .. } if value < 0.0 => 0.0,
                Role::Yield { component } if !model.components[component].is_peak() => {
                    value.max(self.likelihood.sizes[category])
                }
                Role::Shape { component, observable, slot }
                    if matches!(slot.meaning, Meaning::Number | Meaning::Coefficient) =>
                {
                    let factor = &model.components[component].factors[observable];
                    let may_be_negative =
                        factor.shape.may_be_negative(&model.arguments(factor, &self.values, category));
                    if may_be_negative { slot.start(model.observables[observable].range) } else { value }
                }
                _ => value,
            };
            self.values[position] += share * (safe - value);
            has_moved |= safe != value;
        }
        has_moved
    }

    fn settings(&self, second: Second) -> Settings {
        let give = self.likelihood.must_be_positive().then_some(self.give);
        Settings { second, unit: self.likelihood.unit, give, level: self.level }
    }

    /// The value alone, or infinity where the model is not allowed.
    pub fn value(&self) -> f64 {
        let constant = Self { values: self.values.clone(), free: Vec::new(), ..*self };
        let value = constant.derivatives(&[], Second::Expected).map(|evaluation| evaluation.value);
        value.filter(|value| !value.is_nan()).unwrap_or(f64::INFINITY)
    }

    /// Each category in which the density has sunk below zero, with the component that takes it there.
    pub fn negative_components(&self) -> Vec<(usize, usize)> {
        if !self.likelihood.must_be_positive() {
            return Vec::new();
        }
        let culprit = |term: &Term| {
            let pass =
                Pass::new(self.likelihood.model, term, &self.values, |_| false, self.settings(Second::Expected))?;
            Some((term.category, pass.most_negative()?))
        };
        self.terms.iter().filter_map(culprit).collect()
    }

    pub fn derivatives(&self, at: &[f64], second: Second) -> Option<Evaluation> {
        let model = self.likelihood.model;
        let (values, jacobian) = self.chain(at);
        let mut value = 0.0;
        let mut by_position = vec![0.0; values.len()];
        let mut hessian = Matrix::zeros(at.len());
        let mut add_to_hessian = |first: usize, second: usize, amount: f64| {
            for &(i, by_i) in &jacobian[first] {
                for &(j, by_j) in &jacobian[second] {
                    hessian[(i, j)] += amount * by_i * by_j;
                }
            }
        };
        for term in self.terms {
            let pass =
                Pass::new(model, term, &values, |position| !jacobian[position].is_empty(), self.settings(second))?;
            let sums = pass.sums(self.likelihood.sizes[term.category]);
            value += sums.value;
            for (i, &first) in sums.positions.iter().enumerate() {
                by_position[first] += sums.gradient[i];
                for (j, &second) in sums.positions.iter().enumerate() {
                    add_to_hessian(first, second, sums.hessian[(i, j)]);
                }
            }
        }
        for (index, parameter) in model.parameters.iter().enumerate() {
            let Some(measured) = parameter.constraint else { continue };
            for position in model.positions(index) {
                let centre = self.likelihood.measurements.as_ref().map_or(measured.value, |centres| centres[position]);
                let pull = (values[position] - centre) / measured.error;
                value += 0.5 * pull * pull;
                by_position[position] += pull / measured.error;
                add_to_hessian(position, position, 1.0 / (measured.error * measured.error));
            }
        }
        let gradient = pull_back(&by_position, &jacobian, at.len());
        if second == Second::Exact {
            self.add_tie_hessian(at, &jacobian, &by_position, &gradient, &mut hessian);
        }
        Some(Evaluation { value, gradient, hessian })
    }

    /// Adds the part of the Hessian that comes from the second derivatives of ties and of reciprocals.
    fn add_tie_hessian(
        &self,
        at: &[f64],
        jacobian: &Jacobian,
        by_position: &[f64],
        gradient: &[f64],
        hessian: &mut Matrix,
    ) {
        let model = self.likelihood.model;
        let mut is_bent: Vec<bool> = self.free.iter().map(|&position| self.is_reciprocal(position)).collect();
        for tied in (0..model.parameters.len()).filter(|&index| matches!(model.parameters[index].rule, Rule::Tied(_))) {
            for &(variable, _) in jacobian[model.positions(tied)].iter().flatten() {
                is_bent[variable] = true;
            }
        }
        if !is_bent.contains(&true) {
            return;
        }
        let scales = self.scales(at);
        for i in (0..at.len()).filter(|&i| is_bent[i]) {
            let mut moved = at.to_vec();
            moved[i] += NUDGE * if self.is_reciprocal(self.free[i]) { at[i] } else { scales[i] };
            let there = pull_back(by_position, &self.chain(&moved).1, at.len());
            for j in (0..at.len()).filter(|&j| is_bent[j]) {
                let change = 0.5 * (there[j] - gradient[j]) / (moved[i] - at[i]);
                if change.is_finite() {
                    hessian[(i, j)] += change;
                    hessian[(j, i)] += change;
                }
            }
        }
    }
}

/// Applies the chain rule, from derivatives by the values to the gradient by the variables.
fn pull_back(by_position: &[f64], jacobian: &Jacobian, variables: usize) -> Vec<f64> {
    let mut gradient = vec![0.0; variables];
    for (outer, row) in by_position.iter().zip(jacobian) {
        for &(variable, inner) in row {
            gradient[variable] += outer * inner;
        }
    }
    gradient
}

impl Objective for Cost<'_> {
    fn evaluate(&self, at: &[f64], kind: HessianKind) -> Option<Evaluation> {
        self.derivatives(at, if kind == HessianKind::Exact { Second::Exact } else { Second::Expected })
    }

    /// A variable's scale is the least change that moves a yield or a shape's parameter by that one's own scale.
    fn scales(&self, at: &[f64]) -> Vec<f64> {
        let model = self.likelihood.model;
        let (values, jacobian) = self.chain(at);
        let mut scales = vec![f64::INFINITY; at.len()];
        let mut limit = |position: usize, scale: f64| {
            for &(variable, derivative) in &jacobian[position] {
                scales[variable] = scales[variable].min(scale / derivative.abs());
            }
        };
        for term in self.terms {
            let density = model.density(&values, term.category);
            for (index, component) in model.components.iter().enumerate() {
                let size = model.position(component.size, term.category);
                limit(size, self.likelihood.sizes[term.category].max(values[size].abs()));
                for &observable in &term.observables {
                    let factor = density.factor(index, observable);
                    for (parameter, scale) in factor.factor.parameters().zip(factor.scales()) {
                        limit(model.position(parameter, term.category), scale);
                    }
                }
            }
        }
        for (variable, scale) in scales.iter_mut().enumerate() {
            let position = self.free[variable];
            if self.is_reciprocal(position) {
                *scale = at[variable].max(EXPONENT_SCALE);
            } else if !scale.is_normal() {
                *scale = at[variable].abs().max(1.0);
            }
        }
        scales
    }
}
