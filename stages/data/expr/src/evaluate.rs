//! Walks the tree once for each block of rows, so that intermediate values stay in the processor's cache.

use std::ops::Range;

use cutflow_numeric::{exp, ln, map_f64, vectorised};

use crate::block::{Block, Lanes, both_valid, map, negate, zip};
use crate::check::whole_exponent;
use crate::kinematics::{delta_phi, mass_of_particles};
use crate::syntax::{Comparison, Function, Node, Operator};
use crate::{Error, Expr, Input, Operand, Truth, ValueType, Values};

const BLOCK_ROWS: usize = 1024;

type Lookup<'l, 'a> = &'l dyn Fn(&str) -> Option<Operand<'a>>;

/// The columns that an expression reads, each fetched once.
pub struct Bound<'e, 'a>(Vec<(&'e str, Operand<'a>)>);

impl<'e, 'a> Bound<'e, 'a> {
    fn new(expr: &'e Expr, lookup: Lookup<'_, 'a>) -> Self {
        Self(expr.columns().into_iter().filter_map(|name| Some((name, lookup(name)?))).collect())
    }

    pub fn get(&self, name: &str) -> Result<&Operand<'a>, Error> {
        let found = self.0.iter().find(|(bound, _)| *bound == name);
        found.map(|(_, operand)| operand).ok_or_else(|| Error::UnknownColumn(name.to_owned()))
    }

    fn sort(&self, name: &str) -> Option<ValueType> {
        self.get(name).ok().map(|operand| operand.items.value_type())
    }

    pub fn is_list(&self, name: &str) -> bool {
        self.get(name).is_ok_and(|operand| operand.offsets.is_some())
    }

    fn blocks(&self, rows: usize) -> impl Iterator<Item = Walk<'_>> {
        (0..rows).step_by(BLOCK_ROWS).map(move |start| Walk {
            columns: self,
            rows: start..rows.min(start + BLOCK_ROWS),
            given: Vec::new(),
        })
    }
}

pub fn truths<'a>(expr: &Expr, rows: usize, lookup: Lookup<'_, 'a>) -> Result<Vec<Truth>, Error> {
    let columns = Bound::new(expr, lookup);
    expr.check_condition(&|name| columns.sort(name))?;
    if expr.gives_list(&|name| columns.is_list(name))? {
        return Err(Error::Type(format!("`{expr}` is a list, not a condition. Put it in `any(…)` or `all(…)`")));
    }
    let mut truths = Vec::with_capacity(rows);
    for walk in columns.blocks(rows) {
        truths.extend(walk.truths(&expr.0)?);
    }
    Ok(truths)
}

pub fn values<'a>(expr: &Expr, rows: usize, lookup: Lookup<'_, 'a>) -> Result<Operand<'a>, Error> {
    let mut columns = Bound::new(expr, lookup);
    let sort = expr.check(&|name| columns.sort(name))?;
    if expr.as_column().is_some() {
        return Ok(columns.0.remove(0).1);
    }
    let mut values = match sort {
        ValueType::Bool => Values::Bool(Vec::with_capacity(rows).into()),
        ValueType::Int => Values::Int(Vec::with_capacity(rows).into()),
        ValueType::Float => Values::Float(Vec::with_capacity(rows).into()),
        ValueType::Text => Values::Text(Vec::with_capacity(rows)),
    };
    let mut offsets = expr.gives_list(&|name| columns.is_list(name))?.then(|| vec![0]);
    let (mut valid, mut done): (Option<Vec<bool>>, usize) = (None, 0);
    for walk in columns.blocks(rows) {
        let block = match &mut offsets {
            Some(offsets) => {
                let lists = walk.lists(&expr.0)?;
                offsets.extend(lists.offsets[1..].iter().map(|offset| done + offset));
                lists.items.numeric()
            }
            None => walk.number(&expr.0)?,
        };
        match (&mut values, &block.lanes) {
            (Values::Bool(all), Lanes::Int(new)) => all.to_mut().extend(new.iter().map(|&value| value != 0)),
            (Values::Int(all), Lanes::Int(new)) => all.to_mut().extend_from_slice(new),
            (Values::Float(all), _) => all.to_mut().extend_from_slice(&block.as_floats()),
            (Values::Text(all), Lanes::Text(new)) => all.extend(new.iter().map(|&text| text.to_owned().into())),
            _ => return Err(Error::Overflow),
        }
        if let Some(block_valid) = block.valid {
            let valid = valid.get_or_insert_default();
            valid.resize(done, true);
            valid.extend(block_valid);
        }
        done = offsets.as_ref().map_or(walk.rows.end, |offsets| offsets[walk.rows.end]);
    }
    valid.iter_mut().for_each(|valid| valid.resize(done, true));
    Ok(Operand { offsets: offsets.map(Into::into), items: Input { values, valid } })
}

/// Some rows, or else the items of some rows' lists.
pub struct Walk<'a> {
    pub columns: &'a Bound<'a, 'a>,
    pub rows: Range<usize>,
    /// For items, the nodes that have been evaluated already. All columns are below them.
    pub given: Vec<(&'a Node, Block<'a>)>,
}

impl<'a> Walk<'a> {
    fn truths(&self, node: &'a Node) -> Result<Vec<Truth>, Error> {
        self.block(node).map(Block::into_truths)
    }

    fn number(&self, node: &'a Node) -> Result<Block<'a>, Error> {
        self.block(node).map(Block::numeric)
    }

    fn whole(&self, value: i128) -> Block<'a> {
        Block::new(match i64::try_from(value) {
            Ok(value) => Lanes::Int(vec![value; self.rows.len()].into()),
            Err(_) => Lanes::Wide(vec![value; self.rows.len()]),
        })
    }

    pub fn block(&self, node: &'a Node) -> Result<Block<'a>, Error> {
        if let Some((_, block)) = self.given.iter().find(|(given, _)| std::ptr::eq(*given, node)) {
            return Ok(block.clone());
        }
        let rows = self.rows.len();
        let truths = |truths| Block::new(Lanes::Truth(truths));
        Ok(match node {
            Node::Bool(value) => truths(vec![Truth::from(*value); rows]),
            Node::Int(value) => self.whole(*value),
            Node::Float(value) => Block::floats(vec![*value; rows], None),
            Node::Text(text) => Block::new(Lanes::Text(vec![text.as_str(); rows])),
            Node::Column(name) => Block::of(&self.columns.get(name)?.items, self.rows.clone()),
            Node::Index(list, position) => self.item(list, position)?,
            Node::Negate(inner) => arithmetic(Operator::Multiply, &self.number(inner)?, &self.whole(-1))?,
            Node::Not(inner) => truths(negate(&self.truths(inner)?)),
            Node::Binary(operator, left, right) => self.binary(*operator, left, right)?,
            Node::Compare(first, rest) => {
                let (mut left, mut all) = (self.number(first)?, Vec::new());
                for (comparison, node) in rest {
                    let right = self.number(node)?;
                    let holds = left.compare(*comparison, &right);
                    all = if all.is_empty() { holds } else { zip(&all, &holds, Truth::False, Ord::min) };
                    left = right;
                }
                truths(all)
            }
            Node::In(value, choices) => {
                let (value, mut any) = (self.number(value)?, vec![Truth::False; rows]);
                for choice in choices {
                    any = zip(&any, &value.compare(Comparison::Equal, &self.number(choice)?), Truth::False, Ord::max);
                }
                truths(any)
            }
            Node::Call(function, arguments) if function.reduces(arguments.len()) => {
                self.reduce(*function, arguments)?
            }
            Node::Call(function, arguments) => self.call(*function, arguments)?,
        })
    }

    fn binary(&self, operator: Operator, left: &'a Node, right: &'a Node) -> Result<Block<'a>, Error> {
        let (a, b) = (self.block(left)?, self.block(right)?);
        let logical = matches!(operator, Operator::And | Operator::Or) || matches!(a.lanes, Lanes::Truth(_));
        Ok(match (operator, whole_exponent(right)) {
            (Operator::And | Operator::BitAnd, _) if logical => {
                Block::truths(zip(&a.into_truths(), &b.into_truths(), Truth::False, Ord::min), &None)
            }
            (Operator::Or | Operator::BitOr, _) if logical => {
                Block::truths(zip(&a.into_truths(), &b.into_truths(), Truth::False, Ord::max), &None)
            }
            (Operator::Power, Some(2)) if a.is_float() => arithmetic(Operator::Multiply, &a, &a)?,
            (Operator::Power, Some(exponent)) if !a.is_float() => {
                a.numeric().whole_arithmetic(&b, |a, _| a.checked_pow(exponent), |a, _| a.checked_pow(exponent))?
            }
            _ => arithmetic(operator, &a.numeric(), &b.numeric())?,
        })
    }

    fn call(&self, function: Function, arguments: &'a [Node]) -> Result<Block<'a>, Error> {
        let is_null = |block: Block<'a>| match block.numeric().valid {
            Some(valid) => map(&valid, Truth::False, |valid| Truth::from(!valid)),
            None => vec![Truth::False; self.rows.len()],
        };
        let first = self.block(&arguments[0])?;
        let numbers = |first: Block<'a>| {
            let others = arguments[1..].iter().map(|node| self.number(node));
            std::iter::once(Ok(first.numeric())).chain(others).collect::<Result<Vec<_>, _>>()
        };
        match function {
            Function::Mass => Ok(mass_of_particles(&numbers(first)?)),
            Function::DeltaPhi => numbers(first).map(|phi| floats(&phi[0], &phi[1], delta_phi)),
            Function::DeltaR => {
                let angles = numbers(first)?;
                let (eta, phi) =
                    (floats(&angles[0], &angles[2], |a, b| a - b), floats(&angles[1], &angles[3], delta_phi));
                Ok(floats(&eta, &phi, |eta, phi| (eta * eta + phi * phi).sqrt()))
            }
            Function::Where => {
                Ok(Block::choose(&first.into_truths(), self.block(&arguments[1])?, self.block(&arguments[2])?))
            }
            Function::IsNull => Ok(Block::truths(is_null(first), &None)),
            Function::IfNull => Ok(Block::choose(&is_null(first.clone()), self.block(&arguments[1])?, first)),
            Function::Hypot => {
                let first = first.numeric();
                let mut sum = floats(&first, &first, |a, b| a * b);
                for node in &arguments[1..] {
                    sum = floats(&sum, &self.number(node)?, |sum, b| sum + b * b);
                }
                unary(Function::Sqrt, sum)
            }
            Function::Atan2 => Ok(floats(&first.numeric(), &self.number(&arguments[1])?, libm::atan2)),
            Function::Min | Function::Max => arguments[1..].iter().try_fold(first.numeric(), |best, node| {
                let next = self.number(node)?;
                match (function, best.is_float() || next.is_float()) {
                    (Function::Min, true) => Ok(floats(&best, &next, |a, b| if a <= b || a.is_nan() { a } else { b })),
                    (_, true) => Ok(floats(&best, &next, |a, b| if a >= b || a.is_nan() { a } else { b })),
                    (Function::Min, false) => {
                        best.whole_arithmetic(&next, |a, b| Some(a.min(b)), |a, b| Some(a.min(b)))
                    }
                    (_, false) => best.whole_arithmetic(&next, |a, b| Some(a.max(b)), |a, b| Some(a.max(b))),
                }
            }),
            _ => unary(function, first.numeric()),
        }
    }
}

fn floats<'a>(a: &Block<'a>, b: &Block<'a>, function: impl Fn(f64, f64) -> f64) -> Block<'a> {
    Block::floats(zip(&a.as_floats(), &b.as_floats(), 0.0, function), both_valid(&a.valid, &b.valid))
}

fn arithmetic<'a>(operator: Operator, a: &Block<'a>, b: &Block<'a>) -> Result<Block<'a>, Error> {
    match (operator, a.is_float() || b.is_float()) {
        (Operator::Divide, _) => Ok(floats(a, b, |a, b| a / b)),
        (Operator::Power, _) => Ok(floats(a, b, libm::pow)),
        (Operator::Add, true) => Ok(floats(a, b, |a, b| a + b)),
        (Operator::Subtract, true) => Ok(floats(a, b, |a, b| a - b)),
        (Operator::Multiply, true) => Ok(floats(a, b, |a, b| a * b)),
        (Operator::Remainder, true) => Ok(floats(a, b, |a, b| sign_of_divisor(libm::fmod(a, b), b))),
        (Operator::Add, false) => a.whole_arithmetic(b, i64::checked_add, i128::checked_add),
        (Operator::Subtract, false) => a.whole_arithmetic(b, i64::checked_sub, i128::checked_sub),
        (Operator::Multiply, false) => a.whole_arithmetic(b, i64::checked_mul, i128::checked_mul),
        (Operator::Remainder, false) => {
            let narrow = |a: i64, b| Some(sign_of_divisor(a.checked_rem(b).unwrap_or(0), b));
            let wide = |a: i128, b| Some(sign_of_divisor(a.checked_rem(b).unwrap_or(0), b));
            let mut remainder = a.whole_arithmetic(b, narrow, wide)?;
            let by_zero = b.as_floats().contains(&0.0).then(|| map(&b.as_floats(), false, |b| b != 0.0));
            remainder.valid = both_valid(&remainder.valid, &by_zero);
            Ok(remainder)
        }
        (Operator::And | Operator::BitAnd, _) => a.whole_arithmetic(b, |a, b| Some(a & b), |a, b| Some(a & b)),
        (Operator::Or | Operator::BitOr, _) => a.whole_arithmetic(b, |a, b| Some(a | b), |a, b| Some(a | b)),
    }
}

/// Python's remainder, which keeps `phi % (2 * pi)` positive.
fn sign_of_divisor<T: Copy + Default + PartialOrd + std::ops::Add<Output = T>>(remainder: T, divisor: T) -> T {
    let zero = T::default();
    if remainder != zero && (remainder < zero) != (divisor < zero) { remainder + divisor } else { remainder }
}

fn unary(function: Function, block: Block<'_>) -> Result<Block<'_>, Error> {
    match function {
        Function::Abs if !block.is_float() => {
            return block.whole_arithmetic(&block, |a, _| a.checked_abs(), |a, _| a.checked_abs());
        }
        Function::Int if !block.is_float() => return Ok(block),
        _ => {}
    }
    let x = block.as_floats();
    let scalar = |function: fn(f64) -> f64| x.iter().map(|&x| function(x)).collect();
    let values = match function {
        Function::IsNan => return Ok(Block::truths(map(&x, Truth::False, |x| x.is_nan().into()), &block.valid)),
        Function::IsFinite => return Ok(Block::truths(map(&x, Truth::False, |x| x.is_finite().into()), &block.valid)),
        Function::Int => {
            let finite = x.iter().any(|x| !x.is_finite()).then(|| map(&x, false, f64::is_finite));
            let wholes = x.iter().map(|&x| if x.is_finite() { x as i128 } else { 0 }).collect();
            return Ok(Block::wholes(wholes, both_valid(&block.valid, &finite)));
        }
        Function::Exp | Function::Log => {
            let mut values = x.into_owned();
            match function {
                Function::Exp => vectorised!(simd => map_f64(simd, &mut values, #[inline(always)] |x| exp(simd, x))),
                _ => vectorised!(simd => map_f64(simd, &mut values, #[inline(always)] |x| ln(simd, x))),
            }
            values
        }
        Function::Abs => map(&x, 0.0, f64::abs),
        Function::Sqrt => map(&x, 0.0, f64::sqrt),
        Function::Floor => map(&x, 0.0, f64::floor),
        Function::Ceil => map(&x, 0.0, f64::ceil),
        Function::Round => map(&x, 0.0, f64::round_ties_even),
        Function::Sign => map(&x, 0.0, |x| if x == 0.0 { 0.0 } else { x.signum() }),
        Function::Log10 => scalar(libm::log10),
        Function::Sin => scalar(libm::sin),
        Function::Cos => scalar(libm::cos),
        Function::Tan => scalar(libm::tan),
        Function::Asin => scalar(libm::asin),
        Function::Acos => scalar(libm::acos),
        Function::Atan => scalar(libm::atan),
        Function::Sinh => scalar(libm::sinh),
        Function::Cosh => scalar(libm::cosh),
        Function::Tanh => scalar(libm::tanh),
        Function::Asinh => scalar(libm::asinh),
        Function::Atanh => scalar(libm::atanh),
        Function::Erf => scalar(libm::erf),
        Function::Gamma => scalar(libm::tgamma),
        Function::Float => x.into_owned(),
        _ => unreachable!("`{}` takes several arguments", function.name()),
    };
    Ok(Block::floats(values, block.valid))
}
