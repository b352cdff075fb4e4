//! Formulas to fit: an expression of variables and parameters, with its exact derivatives by the parameters.
//!
//! The compiled program becomes a [`Graph`] of operations on floats, to which the rules of differentiation add more.
//! For `a * exp(b * x)`, the value and both derivatives then share one `exp`. A [`Tape`] runs what is asked for.

mod graph;
mod rules;
mod tape;

use std::sync::{Arc, OnceLock};

use crate::{Compiler, Error, Expr, ValueType};
use graph::{Graph, Id, Node};
use tape::Tape;

/// How many times a formula is differentiated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Value,
    Gradient,
    Hessian,
}

impl Order {
    /// The number of results for each row: the value, the gradient, and the lower triangle of second derivatives.
    pub fn outputs(self, parameters: usize) -> usize {
        match self {
            Self::Value => 1,
            Self::Gradient => 1 + parameters,
            Self::Hessian => 1 + parameters + parameters * (parameters + 1) / 2,
        }
    }
}

/// A variable has a value for each row, and a parameter one for all rows. Null and unknown are NaN.
#[derive(Clone, Debug)]
pub struct Formula(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    graph: Graph,
    value: Id,
    parameters: usize,
    /// One for each [`Order`], made when it is first needed.
    tapes: [OnceLock<Tape>; 3],
}

impl Formula {
    pub fn new(expr: &Expr, variables: &[&str], parameters: &[&str]) -> Result<Self, Error> {
        Self::with_definitions(expr, variables, parameters, &[])
    }

    /// Each definition may use the variables, the parameters and the definitions before it.
    pub fn with_definitions(
        expr: &Expr,
        variables: &[&str],
        parameters: &[&str],
        definitions: &[(&str, &Expr)],
    ) -> Result<Self, Error> {
        let leaf = |name: &str| {
            let position = |names: &[&str]| names.iter().position(|&known| known == name);
            position(variables).map(Node::Variable).or(position(parameters).map(Node::Parameter))
        };
        let types = |name: &str| leaf(name).map(|_| ValueType::Float.into());
        let mut compiler = Compiler::new(&types);
        for (name, definition) in definitions {
            compiler.define(name, definition)?;
        }
        compiler.float_output(expr)?;
        let program = compiler.finish();
        let leaves: Vec<Node> = program.inputs().filter_map(leaf).collect();
        let mut graph = Graph::default();
        match graph.add_program(&program, &leaves) {
            Some(value) => Ok(Self::of(graph, value, parameters.len())),
            None => Err(Error::Type(format!("`{expr}` has no derivative. A formula is made of floats and conditions"))),
        }
    }

    fn of(graph: Graph, value: Id, parameters: usize) -> Self {
        Self(Arc::new(Compiled { graph, value, parameters, tapes: Default::default() }))
    }

    /// The derivative by the variable at this position.
    pub fn derivative(&self, variable: usize) -> Self {
        let mut graph = self.0.graph.clone();
        let value = graph.derivatives(&[self.0.value], Node::Variable(variable))[0];
        Self::of(graph, value, self.0.parameters)
    }

    /// Fills `out` with [`Order::outputs`] runs of a value for each row. With n parameters, run 0 is the value, run
    /// 1 + i the derivative by parameter i, and run 1 + n + i (i + 1) / 2 + j that by i and j, for j <= i.
    pub fn evaluate(&self, order: Order, variables: &[&[f64]], parameters: &[f64], out: &mut [f64]) {
        self.0.tapes[order as usize].get_or_init(|| self.record(order)).run(variables, parameters, out);
    }

    /// As [`Self::evaluate`], for a formula with no variables.
    pub fn at(&self, order: Order, parameters: &[f64]) -> Vec<f64> {
        let mut out = vec![0.0; order.outputs(self.0.parameters)];
        self.evaluate(order, &[], parameters, &mut out);
        out
    }

    fn record(&self, order: Order) -> Tape {
        let mut graph = self.0.graph.clone();
        let mut outputs = vec![self.0.value];
        if order >= Order::Gradient {
            for i in 0..self.0.parameters {
                outputs.extend(graph.derivatives(&[self.0.value], Node::Parameter(i)));
            }
        }
        if order == Order::Hessian {
            for i in 0..self.0.parameters {
                let second = graph.derivatives(&outputs[1..=1 + i], Node::Parameter(i));
                outputs.extend(second);
            }
        }
        Tape::new(&graph, &outputs)
    }
}
