//! A model: observables, components and parameters, in one or more categories.

use std::sync::Arc;

use cutflow_histogram::Bins;

use super::channels::Channels;
use super::shape::{Shape, Slot};
use crate::Estimate;

pub trait Formula: Send + Sync {
    /// `out` has 1 + `arguments.len()` runs of `x.len()` values: the formula, then its derivative by each argument.
    /// A tie has no observable, and is given one `x` of zero.
    fn evaluate(&self, x: &[f64], arguments: &[f64], out: &mut [f64]);
}

/// A formula of some of the model's parameters.
#[derive(Clone)]
pub struct Call {
    pub formula: Arc<dyn Formula>,
    pub arguments: Vec<usize>,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Observable {
    pub name: String,
    pub range: [f64; 2],
    /// Parts of the range that are not fitted. They may overlap, and their ends are fitted.
    pub gaps: Vec<[f64; 2]>,
}

impl Observable {
    #[inline]
    pub fn holds(&self, x: f64) -> bool {
        x >= self.range[0] && x <= self.range[1] && !self.gaps.iter().any(|gap| x > gap[0] && x < gap[1])
    }

    /// Whether all of a bin is fitted, but for the rounding of its edges.
    pub fn holds_bin(&self, [low, high]: [f64; 2]) -> bool {
        let slack = 1e-6 * (high - low).min(self.length());
        let [low, high] = [low + slack, high - slack];
        low >= self.range[0] && high <= self.range[1] && !self.gaps.iter().any(|gap| high > gap[0] && low < gap[1])
    }

    pub fn length(&self) -> f64 {
        self.range[1] - self.range[0]
    }

    /// The ends of the range and of its gaps, rising.
    pub fn edges(&self) -> Vec<f64> {
        let inner = self.gaps.iter().flatten().filter(|&&end| end > self.range[0] && end < self.range[1]);
        let mut edges: Vec<f64> = inner.chain(&self.range).copied().collect();
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        edges
    }

    /// Equal bins across the range, of which those at the ends of a gap are cut there.
    pub fn bins(&self, count: usize) -> Bins {
        self.bins_on(None, count)
    }

    /// As [`Self::bins`]. If the range is aligned with `channels`, there are about so many bins of whole channels.
    pub fn bins_on(&self, channels: Option<Channels>, count: usize) -> Bins {
        let even =
            channels.map_or_else(|| Bins::uniform(count, self.range), |channels| channels.bins(count, self.range));
        if self.gaps.is_empty() {
            return even;
        }
        let mut edges = self.edges();
        let slack = 1e-6 * self.length() / even.count() as f64;
        let apart: Vec<f64> =
            even.edges().iter().copied().filter(|edge| edges.iter().all(|end| (edge - end).abs() > slack)).collect();
        edges.extend(apart);
        edges.sort_by(f64::total_cmp);
        Bins::new(edges)
    }

    /// The range without its gaps.
    pub fn spans(&self) -> Vec<[f64; 2]> {
        self.edges().windows(2).map(|pair| [pair[0], pair[1]]).filter(|&span| self.holds_bin(span)).collect()
    }
}

/// A component's density in one observable: a shape, perhaps times a formula. It is normalised over the range.
#[derive(Clone)]
pub struct Factor {
    pub shape: Shape,
    /// The parameter in each of the shape's slots.
    pub slots: Vec<usize>,
    pub formula: Option<Call>,
}

impl Factor {
    /// The shape's, and then the formula's.
    pub fn parameters(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().chain(self.formula.iter().flat_map(|call| &call.arguments)).copied()
    }

    /// The parameters that give a peak's position and its widths.
    pub(super) fn placing(&self) -> &[usize] {
        match self.shape.widths_for(1.0).len() {
            0 => &[],
            widths => &self.slots[..=widths],
        }
    }
}

#[derive(Clone)]
pub struct Component {
    pub name: String,
    /// The parameter that is its yield.
    pub size: usize,
    /// One for each observable.
    pub factors: Vec<Factor>,
}

impl Component {
    pub fn is_peak(&self) -> bool {
        self.factors.iter().any(|factor| factor.shape.is_peak())
    }
}

#[derive(Clone)]
pub enum Rule {
    Free,
    Fixed(f64),
    /// A constant for each category.
    PerCategory(Vec<f64>),
    Tied(Call),
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub rule: Rule,
    pub start: Option<f64>,
    /// In place of the shape's own.
    pub bounds: [Option<f64>; 2],
    /// A Gaussian measurement of it.
    pub constraint: Option<Estimate>,
    /// Whether all categories have one value. [`Model::new`] sets it for those that are not free.
    pub shared: bool,
}

impl Parameter {
    pub fn free(name: impl Into<String>) -> Self {
        Self { name: name.into(), rule: Rule::Free, start: None, bounds: [None; 2], constraint: None, shared: false }
    }

    pub fn is_free(&self) -> bool {
        matches!(self.rule, Rule::Free)
    }
}

/// What a parameter is to the components.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Yield {
        component: usize,
    },
    Shape {
        component: usize,
        observable: usize,
        slot: Slot,
    },
    Formula {
        component: usize,
        observable: usize,
    },
    /// Only ties use it.
    Indirect,
}

/// Ties that lead back to where they began, by their parameters.
#[derive(Debug)]
pub struct Circle(pub Vec<usize>);

/// Its values are one flat list, in the user's units, of every parameter in every category. A place in that list is a
/// position.
#[derive(Clone)]
pub struct Model {
    pub observables: Vec<Observable>,
    pub components: Vec<Component>,
    pub parameters: Vec<Parameter>,
    pub categories: usize,
    /// The position of each parameter's first value, and then the number of values.
    offsets: Vec<usize>,
    /// The tied parameters, each after those that it uses.
    ties: Vec<usize>,
    roles: Vec<Role>,
}

/// For each position, the derivatives of its value by some variables that it depends on.
pub(super) type Jacobian = Vec<Vec<(usize, f64)>>;

impl Model {
    pub fn new(
        observables: Vec<Observable>,
        components: Vec<Component>,
        mut parameters: Vec<Parameter>,
        categories: usize,
    ) -> Result<Self, Circle> {
        let mut ties = Vec::new();
        for parameter in 0..parameters.len() {
            order_ties(&parameters, parameter, &mut Vec::new(), &mut ties)?;
        }
        for parameter in &mut parameters {
            match parameter.rule {
                Rule::Fixed(_) => parameter.shared = true,
                Rule::PerCategory(_) => parameter.shared = false,
                Rule::Free | Rule::Tied(_) => {}
            }
        }
        for &tied in &ties {
            if let Rule::Tied(call) = &parameters[tied].rule {
                parameters[tied].shared = call.arguments.iter().all(|&argument| parameters[argument].shared);
            }
        }
        let mut offsets = vec![0];
        for (index, parameter) in parameters.iter().enumerate() {
            offsets.push(offsets[index] + if parameter.shared { 1 } else { categories });
        }
        let roles = roles(&components, parameters.len());
        Ok(Self { observables, components, parameters, categories, offsets, ties, roles })
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name)
    }

    pub fn role(&self, parameter: usize) -> Role {
        self.roles[parameter]
    }

    pub fn value_count(&self) -> usize {
        self.offsets[self.parameters.len()]
    }

    pub fn position(&self, parameter: usize, category: usize) -> usize {
        self.offsets[parameter] + if self.parameters[parameter].shared { 0 } else { category }
    }

    pub fn positions(&self, parameter: usize) -> std::ops::Range<usize> {
        self.offsets[parameter]..self.offsets[parameter + 1]
    }

    /// The parameter and the category. A shared parameter is in the first.
    pub fn owner(&self, position: usize) -> (usize, usize) {
        let parameter = self.offsets.partition_point(|&offset| offset <= position) - 1;
        (parameter, position - self.offsets[parameter])
    }

    /// The positions of the free parameters: one category after another, and the shared ones last.
    pub fn free(&self) -> Vec<usize> {
        let free = (0..self.parameters.len()).filter(|&parameter| self.parameters[parameter].is_free());
        let mut positions: Vec<usize> = free.flat_map(|parameter| self.positions(parameter)).collect();
        positions.sort_by_key(|&position| {
            let (parameter, category) = self.owner(position);
            (self.parameters[parameter].shared, category)
        });
        positions
    }

    /// A factor's parameters in one category.
    pub fn arguments(&self, factor: &Factor, values: &[f64], category: usize) -> Vec<f64> {
        factor.parameters().map(|parameter| values[self.position(parameter, category)]).collect()
    }

    /// The values before the data are seen: the user's, and else the shapes' own.
    pub fn starting_values(&self) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.value_count());
        for (index, parameter) in self.parameters.iter().enumerate() {
            let usual = match self.roles[index] {
                Role::Shape { observable, slot, .. } => slot.start(self.observables[observable].range),
                _ => 1.0,
            };
            let [low, high] = parameter.bounds;
            let usual = usual.max(low.unwrap_or(usual)).min(high.unwrap_or(f64::INFINITY));
            let start = parameter.start.or(parameter.constraint.map(|measured| measured.value)).unwrap_or(usual);
            values.extend((0..self.positions(index).len()).map(|category| match &parameter.rule {
                Rule::Fixed(value) => *value,
                Rule::PerCategory(constants) => constants[category],
                Rule::Free | Rule::Tied(_) => start,
            }));
        }
        self.resolve(&mut values);
        values
    }

    /// Computes the tied values from the others.
    pub fn resolve(&self, values: &mut [f64]) {
        self.resolve_with_jacobian(values, &mut vec![Vec::new(); values.len()]);
    }

    /// As [`Self::resolve`]. The tied values' derivatives follow from the others' by the chain rule.
    pub(super) fn resolve_with_jacobian(&self, values: &mut [f64], jacobian: &mut Jacobian) {
        for &tied in &self.ties {
            let Rule::Tied(call) = &self.parameters[tied].rule else { continue };
            let mut out = vec![0.0; 1 + call.arguments.len()];
            for (category, position) in self.positions(tied).enumerate() {
                let sources = call.arguments.iter().map(|&argument| self.position(argument, category));
                let arguments: Vec<f64> = sources.clone().map(|source| values[source]).collect();
                call.formula.evaluate(&[0.0], &arguments, &mut out);
                values[position] = out[0];
                let mut chained: Vec<(usize, f64)> = Vec::new();
                for (source, outer) in sources.zip(&out[1..]) {
                    for &(variable, inner) in &jacobian[source] {
                        match chained.iter_mut().find(|known| known.0 == variable) {
                            Some(known) => known.1 += outer * inner,
                            None => chained.push((variable, outer * inner)),
                        }
                    }
                }
                jacobian[position] = chained;
            }
        }
    }
}

/// Appends a tied parameter to `order`, after those that it uses. `path` is the ties that led to it.
fn order_ties(
    parameters: &[Parameter],
    parameter: usize,
    path: &mut Vec<usize>,
    order: &mut Vec<usize>,
) -> Result<(), Circle> {
    let Rule::Tied(call) = &parameters[parameter].rule else { return Ok(()) };
    if let Some(start) = path.iter().position(|&earlier| earlier == parameter) {
        return Err(Circle(path[start..].to_vec()));
    }
    if !order.contains(&parameter) {
        path.push(parameter);
        for &argument in &call.arguments {
            order_ties(parameters, argument, path, order)?;
        }
        path.pop();
        order.push(parameter);
    }
    Ok(())
}

fn roles(components: &[Component], parameters: usize) -> Vec<Role> {
    let mut roles = vec![Role::Indirect; parameters];
    for (component, Component { size, factors, .. }) in components.iter().enumerate() {
        roles[*size] = Role::Yield { component };
        for (observable, factor) in factors.iter().enumerate() {
            for (&parameter, &slot) in factor.slots.iter().zip(factor.shape.slots()) {
                roles[parameter] = Role::Shape { component, observable, slot };
            }
            for parameter in factor.parameters().skip(factor.slots.len()) {
                if matches!(roles[parameter], Role::Indirect) {
                    roles[parameter] = Role::Formula { component, observable };
                }
            }
        }
    }
    roles
}
