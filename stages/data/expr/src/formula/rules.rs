//! The derivative of each operation.

use std::f64::consts::{FRAC_2_SQRT_PI, LOG10_E};

use super::graph::{Binary, Graph, Id, Node, Unary};
use crate::program::Arithmetic;
use crate::syntax::Comparison;

impl Graph {
    /// The derivative of each of `roots` by a variable or a parameter.
    pub fn derivatives(&mut self, roots: &[Id], by: Node) -> Vec<Id> {
        let needed = self.needed_by(roots);
        let zero = self.constant(0.0);
        let mut derivative = vec![zero; needed.len()];
        for id in (0..needed.len()).filter(|&id| needed[id]) {
            let node = self.nodes[id];
            derivative[id] = match node {
                _ if node == by => self.constant(1.0),
                _ if node.operands().iter().all(|&operand| self.is_zero(derivative[operand])) => zero,
                Node::Unary(unary, [x]) => {
                    let outer = self.of_unary(unary, x, id);
                    self.chain(outer, derivative[x])
                }
                Node::Binary(binary, [a, b]) => self.of_binary(binary, [a, b], [derivative[a], derivative[b]], id),
                Node::Choose([condition, yes, no]) => {
                    self.node(Node::Choose([condition, derivative[yes], derivative[no]]))
                }
                Node::Constant(_) | Node::Variable(_) | Node::Parameter(_) => zero,
            };
        }
        roots.iter().map(|&root| derivative[root]).collect()
    }

    /// The derivative of `y`, which is `unary` of `x`, by `x`.
    fn of_unary(&mut self, unary: Unary, x: Id, y: Id) -> Id {
        match unary {
            Unary::Real(function) => self.of_function(function.name(), x, y),
            Unary::Abs => self.call("sign", x),
            Unary::Polygamma(order) => self.unary(Unary::Polygamma(order + 1), x),
            Unary::Truncate | Unary::IsNan | Unary::IsFinite => self.constant(0.0),
        }
    }

    fn of_function(&mut self, name: &str, x: Id, y: Id) -> Id {
        match name {
            "sign" | "floor" | "ceil" | "round" | "std::round" => self.constant(0.0),
            "sqrt" => self.over(0.5, y),
            "exp" => y,
            "log" => self.reciprocal(x),
            "log10" => self.over(LOG10_E, x),
            "sin" => self.call("cos", x),
            "cos" => self.times_call(-1.0, "sin", x),
            "tan" => self.one_plus_square(1.0, y),
            "sinh" => self.call("cosh", x),
            "cosh" => self.call("sinh", x),
            "tanh" => self.one_plus_square(-1.0, y),
            "atan" | "atanh" => {
                let divisor = self.one_plus_square(if name == "atan" { 1.0 } else { -1.0 }, x);
                self.reciprocal(divisor)
            }
            "asin" | "acos" | "asinh" => {
                let square = self.one_plus_square(if name == "asinh" { 1.0 } else { -1.0 }, x);
                let divisor = self.call("sqrt", square);
                self.over(if name == "acos" { -1.0 } else { 1.0 }, divisor)
            }
            "erf" => {
                let square = self.square(x);
                let exponent = self.times(-1.0, square);
                self.times_call(FRAC_2_SQRT_PI, "exp", exponent)
            }
            "gamma" => {
                let digamma = self.unary(Unary::Polygamma(0), x);
                self.chain(y, digamma)
            }
            // DLMF 10.29.2 and 10.29.3.
            "bessel_i0" => self.call("bessel_i1", x),
            "bessel_k0" => self.times_call(-1.0, "bessel_k1", x),
            "bessel_i1" => {
                let lower = self.call("bessel_i0", x);
                let quotient = self.arithmetic(Arithmetic::Divide, y, x);
                let elsewhere = self.subtract(lower, quotient);
                let zero = self.constant(0.0);
                let half = self.constant(0.5);
                let is_zero = self.binary(Binary::Compare(Comparison::Equal), x, zero);
                self.node(Node::Choose([is_zero, half, elsewhere]))
            }
            "bessel_k1" => {
                let lower = self.times_call(-1.0, "bessel_k0", x);
                let quotient = self.arithmetic(Arithmetic::Divide, y, x);
                self.subtract(lower, quotient)
            }
            // A test goes through the table of functions, so that none is left without a rule.
            _ => self.constant(f64::NAN),
        }
    }

    /// The derivative of `y`, which is `binary` of `a` and `b`, given theirs.
    fn of_binary(&mut self, binary: Binary, [a, b]: [Id; 2], [da, db]: [Id; 2], y: Id) -> Id {
        let arithmetic = match binary {
            Binary::Arithmetic(arithmetic) => arithmetic,
            Binary::Chain => Arithmetic::Multiply,
            Binary::Compare(_) | Binary::And | Binary::Or => return self.constant(0.0),
        };
        match arithmetic {
            Arithmetic::Add => self.add(da, db),
            Arithmetic::Subtract | Arithmetic::DeltaPhi => self.subtract(da, db),
            Arithmetic::Multiply => self.total([b, a], [da, db]),
            Arithmetic::Divide => {
                let of_divisor = self.chain(y, db);
                let numerator = self.subtract(da, of_divisor);
                let reciprocal = self.reciprocal(b);
                self.chain(numerator, reciprocal)
            }
            Arithmetic::Power => {
                let lowered = self.plus(-1.0, b);
                let power = self.power(a, lowered);
                let by_base = self.chain(b, power);
                let logarithm = self.call("log", a);
                let by_exponent = self.chain(y, logarithm);
                self.total([by_base, by_exponent], [da, db])
            }
            Arithmetic::Min | Arithmetic::Max => {
                let is_first = self.binary(Binary::Compare(Comparison::Equal), y, a);
                self.node(Node::Choose([is_first, da, db]))
            }
            Arithmetic::Atan2 => {
                let minus_a = self.times(-1.0, a);
                let numerator = self.total([b, minus_a], [da, db]);
                let squares = [self.square(a), self.square(b)];
                let divisor = self.add(squares[0], squares[1]);
                self.arithmetic(Arithmetic::Divide, numerator, divisor)
            }
            // Both add an integer multiple of `b` to `a`.
            Arithmetic::Remainder | Arithmetic::SignOfDivisor => {
                let added = self.subtract(y, a);
                let quotient = self.arithmetic(Arithmetic::Divide, added, b);
                let multiple = self.call("round", quotient);
                let of_divisor = self.chain(multiple, db);
                self.add(da, of_divisor)
            }
            _ => self.constant(0.0),
        }
    }

    /// The chain rule for two operands.
    fn total(&mut self, outer: [Id; 2], inner: [Id; 2]) -> Id {
        let first = self.chain(outer[0], inner[0]);
        let second = self.chain(outer[1], inner[1]);
        self.add(first, second)
    }

    fn over(&mut self, numerator: f64, x: Id) -> Id {
        let numerator = self.constant(numerator);
        self.arithmetic(Arithmetic::Divide, numerator, x)
    }

    fn times_call(&mut self, factor: f64, name: &str, x: Id) -> Id {
        let called = self.call(name, x);
        self.times(factor, called)
    }

    /// 1 + factor x^2
    fn one_plus_square(&mut self, factor: f64, x: Id) -> Id {
        let square = self.square(x);
        let term = self.times(factor, square);
        self.plus(1.0, term)
    }
}
