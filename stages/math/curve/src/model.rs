//! The curve: a formula in x, which may be integrated over further variables and averaged over bins.

use std::f64::consts::PI;
use std::ops::Range;

use cutflow_expr::{Formula, Order};

#[derive(Clone, Copy)]
pub enum Positions<'a> {
    At(&'a [f64]),
    /// The mean between two edges.
    Across {
        low: &'a [f64],
        high: &'a [f64],
    },
}

impl Positions<'_> {
    pub(super) fn slice(self, rows: Range<usize>) -> Self {
        match self {
            Self::At(x) => Self::At(&x[rows]),
            Self::Across { low, high } => Self::Across { low: &low[rows.clone()], high: &high[rows] },
        }
    }
}

#[derive(Clone)]
pub struct Curve {
    /// Its first variable is x, and the others are integrated over.
    formula: Formula,
    over: Vec<[f64; 2]>,
    /// How many times the step of the quadrature has been halved.
    pub(super) fineness: u32,
    rule: Vec<Node>,
}

#[derive(Clone, Copy)]
struct Node {
    /// Its share of the way from one end to the other.
    share: f64,
    weight: f64,
}

impl Curve {
    pub(super) const FINEST: u32 = 4;

    pub fn new(formula: Formula, over: Vec<[f64; 2]>) -> Self {
        Self { formula, over, fineness: 0, rule: tanh_sinh(0) }
    }

    pub fn with_fineness(&self, fineness: u32) -> Self {
        Self { fineness, rule: tanh_sinh(fineness), ..self.clone() }
    }

    /// The derivative by x.
    pub(super) fn slope(&self) -> Self {
        Self { formula: self.formula.derivative(0), ..self.clone() }
    }

    pub(super) fn has_quadrature(&self, x: Positions<'_>) -> bool {
        !self.over.is_empty() || matches!(x, Positions::Across { .. })
    }

    /// A run of values for each output, as from [`Formula::evaluate`].
    pub(super) fn evaluate(&self, order: Order, x: Positions<'_>, parameters: &[f64]) -> Vec<f64> {
        let (Positions::At(low) | Positions::Across { low, .. }) = x;
        let rows = low.len();
        let outputs = order.outputs(parameters.len());
        let mut out = vec![0.0; outputs * rows];
        if !self.has_quadrature(x) {
            self.formula.evaluate(order, &[low], parameters, &mut out);
            return out;
        }

        let (high, first_rule) = match x {
            Positions::At(x) => (x, &[Node { share: 0.0, weight: 1.0 }][..]),
            Positions::Across { high, .. } => (high, &self.rule[..]),
        };
        let grid = self.grid(first_rule);
        let mut positions = vec![0.0; grid.weights.len()];
        let mut values = vec![0.0; outputs * positions.len()];
        for row in 0..rows {
            for (position, share) in positions.iter_mut().zip(&grid.variables[0]) {
                *position = low[row] + share * (high[row] - low[row]);
            }
            let mut variables = vec![&positions[..]];
            variables.extend(grid.variables[1..].iter().map(Vec::as_slice));
            self.formula.evaluate(order, &variables, parameters, &mut values);
            for (output, run) in values.chunks(positions.len()).enumerate() {
                out[output * rows + row] = super::triangle::dot(run, &grid.weights);
            }
        }
        out
    }

    /// Every combination of a node in x with a node of each further variable.
    fn grid(&self, in_x: &[Node]) -> Grid {
        let mut variables = vec![Vec::from_iter(in_x.iter().map(|node| node.share))];
        let mut weights = Vec::from_iter(in_x.iter().map(|node| node.weight));
        for &[low, high] in &self.over {
            let mut added = Vec::new();
            let mut combined = Vec::new();
            for node in &self.rule {
                added.extend(weights.iter().map(|_| low + node.share * (high - low)));
                combined.extend(weights.iter().map(|weight| weight * node.weight * (high - low)));
            }
            variables = variables.iter().map(|variable| variable.repeat(self.rule.len())).collect();
            variables.push(added);
            weights = combined;
        }
        Grid { variables, weights }
    }
}

struct Grid {
    /// The first holds shares of a bin.
    variables: Vec<Vec<f64>>,
    weights: Vec<f64>,
}

/// The tanh-sinh rule for a mean, which also serves a function that is infinite at an end. Its outermost nodes lie
/// 3e-11 of the way from the ends.
fn tanh_sinh(fineness: u32) -> Vec<Node> {
    let last = 11 << fineness;
    let node = |step: i32| {
        let t = 2.75 * f64::from(step) / f64::from(last);
        let share = 1.0 / (1.0 + libm::exp(-PI * libm::sinh(t)));
        Node { share, weight: libm::cosh(t) * share * (1.0 - share) }
    };
    let mut nodes: Vec<Node> = (-last..=last).map(node).collect();
    let total: f64 = nodes.iter().map(|node| node.weight).sum();
    for node in &mut nodes {
        node.weight /= total;
    }
    nodes
}
