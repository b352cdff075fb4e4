//! correctionlib's formulas. They are not expressions of ours: `-x^2` is `(-x)^2`, and a comparison with NaN is 0.

mod parse;

use anyhow::{Context, Result, ensure};
use cutflow_numeric::{exp, ln, map_f64, vectorised};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::file::Fields;
use crate::input::InputValues;

/// So many calls' values of every step stay in the processor's first cache.
const CALLS_AT_ONCE: usize = 128;

/// A formula without its numbers. Each step reads earlier ones, and the last is the result.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Formula(Vec<Step>);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Step {
    Input(usize),
    /// A place among a leaf's parameters.
    Parameter(usize),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Unary {
    Negative,
    Log,
    Log10,
    Exp,
    Erf,
    Sqrt,
    Abs,
    Cos,
    Sin,
    Tan,
    Acos,
    Asin,
    Atan,
    Cosh,
    Sinh,
    Tanh,
    Acosh,
    Asinh,
    Atanh,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Binary {
    Or,
    And,
    Equal,
    Unequal,
    AtLeast,
    AtMost,
    Greater,
    Less,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Atan2,
    Max,
    Min,
}

/// Where each of a formula's parameters comes from.
pub struct Parsed(Vec<Number>);

#[derive(Clone, Copy, PartialEq)]
enum Number {
    /// The bits of a number in the expression.
    Literal(u64),
    /// `[0]`, `[1]` and so on.
    Given(usize),
}

impl Parsed {
    /// The parameters of a leaf that gives these for `[0]`, `[1]` and so on.
    pub fn bind(&self, given: &[f64]) -> Result<Vec<f64>> {
        let value = |number: &Number| match *number {
            Number::Literal(bits) => Ok(f64::from_bits(bits)),
            Number::Given(place) => {
                given.get(place).copied().with_context(|| format!("parameter [{place}] is missing"))
            }
        };
        self.0.iter().map(value).collect()
    }
}

impl Formula {
    /// `input` gives the position of the input that has a name.
    pub fn read(json: &Value, input: &dyn Fn(&str) -> Result<usize>) -> Result<(Self, Parsed)> {
        let parser = json.text("parser")?;
        ensure!(parser == "TFormula", "its parser is `{parser}`, and schema 2 has only `TFormula`");
        let variables = json.texts("variables")?.into_iter().map(input).collect::<Result<Vec<_>>>()?;
        let expression = json.text("expression")?;
        parse::parse(expression, &variables).with_context(|| format!("in `{expression:.200}`"))
    }

    /// The parameters of `calls[i]` start at `starts[i]`.
    pub fn evaluate(&self, inputs: &[InputValues<'_>], calls: &[u32], parameters: &[f64], starts: &[u32]) -> Vec<f64> {
        let mut results = Vec::with_capacity(calls.len());
        let mut values = vec![[0.0; CALLS_AT_ONCE]; self.0.len()];
        for (calls, starts) in calls.chunks(CALLS_AT_ONCE).zip(starts.chunks(CALLS_AT_ONCE)) {
            for (place, step) in self.0.iter().enumerate() {
                let (earlier, rest) = values.split_at_mut(place);
                let out = &mut rest[0][..calls.len()];
                match *step {
                    Step::Input(input) => map(out, calls, |call| inputs[input].real(call as usize)),
                    Step::Parameter(offset) => map(out, starts, |start| parameters[start as usize + offset]),
                    Step::Unary(function, operand) => function.apply(out, &earlier[operand][..calls.len()]),
                    Step::Binary(operator, left, right) => operator.apply(out, &earlier[left], &earlier[right]),
                }
            }
            results.extend(&values[self.0.len() - 1][..calls.len()]);
        }
        results
    }
}

#[inline(always)]
fn map<T: Copy>(out: &mut [f64], values: &[T], function: impl Fn(T) -> f64) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out = function(value);
    }
}

impl Unary {
    fn apply(self, out: &mut [f64], values: &[f64]) {
        let scalar = match self {
            Self::Negative => return map(out, values, |x| -x),
            Self::Abs => return map(out, values, f64::abs),
            Self::Sqrt => return map(out, values, f64::sqrt),
            Self::Exp => {
                out.copy_from_slice(values);
                return vectorised!(simd => map_f64(simd, out, #[inline(always)] |x| exp(simd, x)));
            }
            Self::Log => {
                out.copy_from_slice(values);
                return vectorised!(simd => map_f64(simd, out, #[inline(always)] |x| ln(simd, x)));
            }
            Self::Log10 => return log10(out, values),
            Self::Erf => libm::erf,
            Self::Cos => libm::cos,
            Self::Sin => libm::sin,
            Self::Tan => libm::tan,
            Self::Acos => libm::acos,
            Self::Asin => libm::asin,
            Self::Atan => libm::atan,
            Self::Cosh => libm::cosh,
            Self::Sinh => libm::sinh,
            Self::Tanh => libm::tanh,
            Self::Acosh => libm::acosh,
            Self::Asinh => libm::asinh,
            Self::Atanh => libm::atanh,
        };
        map(out, values, scalar);
    }
}

fn log10(out: &mut [f64], values: &[f64]) {
    Unary::Log.apply(out, values);
    vectorised!(_ => for (out, &value) in out.iter_mut().zip(values) {
        *out *= std::f64::consts::LOG10_E;
        // That of a power of ten must be exact, since it may be a bin's edge.
        if (*out - out.round_ties_even()).abs() < 1e-12 {
            *out = libm::log10(value);
        }
    });
}

impl Binary {
    fn apply(self, out: &mut [f64], left: &[f64], right: &[f64]) {
        macro_rules! each {
            (|$x:ident, $y:ident| $result:expr) => {
                vectorised!(_ => for ((out, &$x), &$y) in out.iter_mut().zip(left).zip(right) {
                    *out = f64::from($result);
                })
            };
        }
        match self {
            Self::Or => each!(|x, y| (x != 0.0) | (y != 0.0)),
            Self::And => each!(|x, y| (x != 0.0) & (y != 0.0)),
            Self::Equal => each!(|x, y| x == y),
            Self::Unequal => each!(|x, y| x != y),
            Self::AtLeast => each!(|x, y| x >= y),
            Self::AtMost => each!(|x, y| x <= y),
            Self::Greater => each!(|x, y| x > y),
            Self::Less => each!(|x, y| x < y),
            Self::Add => each!(|x, y| x + y),
            Self::Subtract => each!(|x, y| x - y),
            Self::Multiply => each!(|x, y| x * y),
            Self::Divide => each!(|x, y| x / y),
            Self::Power => each!(|x, y| if y == 2.0 { x * x } else { libm::pow(x, y) }),
            Self::Atan2 => each!(|x, y| libm::atan2(x, y)),
            // As in C++, these give their first argument if either is NaN.
            Self::Max => each!(|x, y| if x < y { y } else { x }),
            Self::Min => each!(|x, y| if y < x { y } else { x }),
        }
    }
}
