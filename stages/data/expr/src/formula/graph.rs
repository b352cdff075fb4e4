//! A formula as operations on floats, each made once. A condition is 0 or 1, or NaN if it is unknown.

use std::collections::HashMap;

use crate::functions::Function;
use crate::program::{Arithmetic, Operation};
use crate::syntax::Comparison;
use crate::{Program, ValueType};

/// Up to this power, multiplying is faster than `exp` and `ln`.
const MAX_MULTIPLIED_POWER: f64 = 16.0;

/// A position in a [`Graph`]. A node's operands come before it.
pub type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Real(Function),
    Abs,
    Truncate,
    IsNan,
    IsFinite,
    /// This derivative of the digamma function.
    Polygamma(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Arithmetic(Arithmetic),
    /// The product in the chain rule, which is 0 if a factor is, even if the other is infinite or NaN.
    Chain,
    Compare(Comparison),
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The float with these bits.
    Constant(u64),
    Variable(usize),
    Parameter(usize),
    Unary(Unary, [Id; 1]),
    Binary(Binary, [Id; 2]),
    /// A condition, the value where it holds, and the value where it fails.
    Choose([Id; 3]),
}

impl Node {
    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Constant(_) | Self::Variable(_) | Self::Parameter(_) => &[],
            Self::Unary(_, operands) => operands,
            Self::Binary(_, operands) => operands,
            Self::Choose(operands) => operands,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    known: HashMap<Node, Id>,
}

impl Graph {
    /// Gives the program's output, unless that needs an operation which is not one of floats. `leaves` are its inputs.
    pub fn add_program(&mut self, program: &Program, leaves: &[Node]) -> Option<Id> {
        let mut ids: Vec<Option<Id>> = Vec::new();
        for instruction in &program.instructions {
            let operands: Option<Vec<Id>> = instruction.operands.iter().map(|operand| ids[operand.0]).collect();
            let Some(operands) = operands else {
                ids.push(None);
                continue;
            };
            ids.push(match (&instruction.operation, &operands[..]) {
                (&Operation::Bool(value), _) => Some(self.constant(f64::from(value))),
                (&Operation::Int(value), _) => Some(self.constant(value as f64)),
                (&Operation::Float(bits), _) => Some(self.node(Node::Constant(bits))),
                (&Operation::Load(input), _) => Some(self.node(leaves[input])),
                (Operation::Convert, &[x]) if instruction.value_type == ValueType::Int => {
                    Some(self.unary(Unary::Truncate, x))
                }
                (Operation::Repeat | Operation::Convert, &[x]) => Some(x),
                (Operation::Abs, &[x]) => Some(self.unary(Unary::Abs, x)),
                (&Operation::Real(function), &[x]) => Some(self.unary(Unary::Real(function), x)),
                (Operation::IsNan | Operation::IsNull, &[x]) => Some(self.unary(Unary::IsNan, x)),
                (Operation::IsFinite, &[x]) => Some(self.unary(Unary::IsFinite, x)),
                (Operation::Not, &[x]) => {
                    let one = self.constant(1.0);
                    Some(self.subtract(one, x))
                }
                (&Operation::Arithmetic(arithmetic), &[a, b]) => self.of_floats(arithmetic, a, b),
                (&Operation::Compare(comparison), &[a, b]) => Some(self.binary(Binary::Compare(comparison), a, b)),
                (Operation::And, &[a, b]) => Some(self.binary(Binary::And, a, b)),
                (Operation::Or, &[a, b]) => Some(self.binary(Binary::Or, a, b)),
                (Operation::Choose, &[condition, yes, no]) => Some(self.node(Node::Choose([condition, yes, no]))),
                _ => None,
            });
        }
        ids[program.outputs[0].0]
    }

    fn of_floats(&mut self, arithmetic: Arithmetic, a: Id, b: Id) -> Option<Id> {
        use Arithmetic::*;
        match arithmetic {
            Power => Some(self.power(a, b)),
            Add | Subtract | Multiply | Divide | FloorDivide | Remainder | SignOfDivisor | Min | Max | Atan2
            | DeltaPhi => Some(self.arithmetic(arithmetic, a, b)),
            _ => None,
        }
    }

    /// For each node, whether these need it.
    pub fn needed_by(&self, roots: &[Id]) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        for &root in roots {
            needed[root] = true;
        }
        for id in (0..self.nodes.len()).rev() {
            if needed[id] {
                for &operand in self.nodes[id].operands() {
                    needed[operand] = true;
                }
            }
        }
        needed
    }

    pub fn node(&mut self, node: Node) -> Id {
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    pub fn constant(&mut self, value: f64) -> Id {
        self.node(Node::Constant(value.to_bits()))
    }

    fn value(&self, id: Id) -> Option<f64> {
        if let Node::Constant(bits) = self.nodes[id] { Some(f64::from_bits(bits)) } else { None }
    }

    pub fn is_zero(&self, id: Id) -> bool {
        self.value(id) == Some(0.0)
    }

    pub fn unary(&mut self, unary: Unary, x: Id) -> Id {
        self.node(Node::Unary(unary, [x]))
    }

    pub fn call(&mut self, name: &str, x: Id) -> Id {
        self.unary(Unary::Real(Function::known(name)), x)
    }

    pub fn binary(&mut self, binary: Binary, a: Id, b: Id) -> Id {
        self.node(Node::Binary(binary, [a, b]))
    }

    pub fn arithmetic(&mut self, arithmetic: Arithmetic, a: Id, b: Id) -> Id {
        self.binary(Binary::Arithmetic(arithmetic), a, b)
    }

    pub fn add(&mut self, a: Id, b: Id) -> Id {
        match (self.value(a), self.value(b)) {
            (Some(a), Some(b)) => self.constant(a + b),
            (Some(0.0), _) => b,
            (_, Some(0.0)) => a,
            _ => self.arithmetic(Arithmetic::Add, a, b),
        }
    }

    pub fn subtract(&mut self, a: Id, b: Id) -> Id {
        match (self.value(a), self.value(b)) {
            (Some(a), Some(b)) => self.constant(a - b),
            (_, Some(0.0)) => a,
            _ => self.arithmetic(Arithmetic::Subtract, a, b),
        }
    }

    pub fn chain(&mut self, a: Id, b: Id) -> Id {
        match (self.value(a), self.value(b)) {
            (Some(0.0), _) | (_, Some(1.0)) => a,
            (_, Some(0.0)) | (Some(1.0), _) => b,
            (Some(a), Some(b)) => self.constant(a * b),
            _ => self.binary(Binary::Chain, a.min(b), a.max(b)),
        }
    }

    pub fn times(&mut self, factor: f64, x: Id) -> Id {
        let factor = self.constant(factor);
        self.chain(factor, x)
    }

    pub fn plus(&mut self, term: f64, x: Id) -> Id {
        let term = self.constant(term);
        self.add(term, x)
    }

    pub fn reciprocal(&mut self, x: Id) -> Id {
        let one = self.constant(1.0);
        self.arithmetic(Arithmetic::Divide, one, x)
    }

    pub fn square(&mut self, x: Id) -> Id {
        self.arithmetic(Arithmetic::Multiply, x, x)
    }

    pub fn power(&mut self, base: Id, exponent: Id) -> Id {
        match self.value(exponent) {
            Some(0.0) => self.constant(1.0),
            Some(1.0) => base,
            Some(power) if power.fract() == 0.0 && (2.0..=MAX_MULTIPLIED_POWER).contains(&power) => {
                let half = self.constant((0.5 * power).floor());
                let root = self.power(base, half);
                let even = self.square(root);
                if power % 2.0 == 0.0 { even } else { self.arithmetic(Arithmetic::Multiply, even, base) }
            }
            _ => self.arithmetic(Arithmetic::Power, base, exponent),
        }
    }
}
