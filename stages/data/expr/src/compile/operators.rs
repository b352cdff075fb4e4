//! Arithmetic, bitwise and logical operators.

use super::records::Shape;
use super::{Argument, Compiled, Compiler, Term};
use crate::program::{Arithmetic, Operation, Value};
use crate::syntax::{Node, Operator};
use crate::{Error, Expr, ValueType};

impl Compiler<'_> {
    pub(super) fn negate(&mut self, inner: &Expr) -> Result<Term, Error> {
        let minus_one = Argument { expr: inner, term: self.int_constant(-1).into() };
        let operand = self.argument(inner)?;
        self.ordinary(Arithmetic::Multiply, &operand, &minus_one)
    }

    pub(super) fn logical_not(&mut self, inner: &Expr) -> Result<Term, Error> {
        let operand = self.argument(inner)?;
        let condition = self.condition(&operand)?;
        Ok(self.not(condition).into())
    }

    /// `~` of a flag that is stored as 0 or 1 is never 0, so on integers it is taken only where it clears bits.
    pub(super) fn invert(&mut self, inner: &Expr) -> Result<Term, Error> {
        let operand = self.argument(inner)?;
        if self.value_type(operand.term.value) == ValueType::Int {
            let logical: Expr = Node::Not(inner.clone()).into();
            return Err(Error::Ambiguous(format!(
                "`{0}` flips each bit of an integer. Write `{logical}` for the opposite condition, or `x & {0}` to \
                 clear bits of x",
                self.source
            )));
        }
        let condition = self.condition(&operand)?;
        Ok(self.not(condition).into())
    }

    pub(super) fn binary(&mut self, operator: Operator, left: &Expr, right: &Expr) -> Result<Compiled, Error> {
        if operator == Operator::BitAnd {
            match (left.node(), right.node()) {
                (_, Node::Invert(bits)) => return self.and_not(left, bits).map(Compiled::Term),
                (Node::Invert(bits), _) => return self.and_not(right, bits).map(Compiled::Term),
                _ => {}
            }
        }
        let left = self.any_argument(left)?;
        let right = self.any_argument(right)?;
        if let (Operator::Add | Operator::Subtract, Some(one), Some(other)) = (operator, left.record(), right.record())
        {
            let arithmetic = if operator == Operator::Add { Arithmetic::Add } else { Arithmetic::Subtract };
            return Ok(self.record(Shape::Sum(arithmetic, [one, other])).into());
        }
        let left = self.plain(&left)?;
        let right = self.plain(&right)?;
        self.operate(operator, &left, &right).map(Compiled::Term)
    }

    fn and_not(&mut self, kept: &Expr, cleared: &Expr) -> Result<Term, Error> {
        let kept = self.argument(kept)?;
        let mut cleared = self.argument(cleared)?;
        let value = cleared.term.value;
        cleared.term = match self.value_type(value) {
            ValueType::Int => {
                let minus_one = self.int_constant(-1);
                self.arithmetic(Arithmetic::Subtract, minus_one, value).into()
            }
            ValueType::Bool => self.not(value).into(),
            ValueType::Float | ValueType::Text => cleared.term,
        };
        self.operate(Operator::BitAnd, &kept, &cleared)
    }

    fn operate(&mut self, operator: Operator, left: &Argument<'_>, right: &Argument<'_>) -> Result<Term, Error> {
        let are_conditions = [left, right].iter().all(|side| self.value_type(side.term.value) == ValueType::Bool);
        match operator {
            Operator::And => self.logical(Operation::And, left, right),
            Operator::Or => self.logical(Operation::Or, left, right),
            Operator::BitAnd if are_conditions => self.logical(Operation::And, left, right),
            Operator::BitOr if are_conditions => self.logical(Operation::Or, left, right),
            Operator::BitAnd => self.bitwise(Arithmetic::BitAnd, left, right),
            Operator::BitOr => self.bitwise(Arithmetic::BitOr, left, right),
            Operator::ShiftLeft => self.shift(Arithmetic::ShiftLeft, left, right),
            Operator::ShiftRight => self.shift(Arithmetic::ShiftRight, left, right),
            Operator::Add => self.ordinary(Arithmetic::Add, left, right),
            Operator::Subtract => self.ordinary(Arithmetic::Subtract, left, right),
            Operator::Multiply => self.ordinary(Arithmetic::Multiply, left, right),
            Operator::Divide => self.divide(left, right),
            Operator::FloorDivide => {
                let dividend = self.number(left)?;
                let divisor = self.number(right)?;
                Ok(self.arithmetic(Arithmetic::FloorDivide, dividend, divisor).into())
            }
            Operator::Remainder => self.remainder(left, right),
            Operator::Power => self.power(left, right).map(Term::from),
        }
    }

    fn logical(&mut self, operation: Operation, left: &Argument<'_>, right: &Argument<'_>) -> Result<Term, Error> {
        let operands = [self.condition(left)?, self.condition(right)?];
        let joins_integers = [left, right]
            .iter()
            .any(|side| side.term.joins_integers || self.value_type(side.term.value) == ValueType::Int);
        Ok(Term { joins_integers, ..self.each(operation, &operands, ValueType::Bool).into() })
    }

    fn bitwise(&mut self, arithmetic: Arithmetic, left: &Argument<'_>, right: &Argument<'_>) -> Result<Term, Error> {
        for side in [left, right] {
            side.refuse_quotient()?;
            if self.value_type(side.term.value) != ValueType::Int {
                return Err(Error::Type(format!("`{}` needs two conditions or two integers", self.source)));
            }
        }
        let value = self.arithmetic(arithmetic, left.term.value, right.term.value);
        let is_mask = arithmetic == Arithmetic::BitAnd || (left.term.is_mask && right.term.is_mask);
        Ok(Term { is_mask, ..value.into() })
    }

    fn shift(&mut self, arithmetic: Arithmetic, left: &Argument<'_>, right: &Argument<'_>) -> Result<Term, Error> {
        let operands = [self.integer(left)?, self.integer(right)?];
        Ok(self.arithmetic(arithmetic, operands[0], operands[1]).into())
    }

    fn integer(&mut self, argument: &Argument<'_>) -> Result<Value, Error> {
        argument.refuse_quotient()?;
        let value = self.number(argument)?;
        if self.value_type(value) != ValueType::Int {
            return Err(Error::Type(format!("`{}` is a float, where an integer is wanted", argument.expr)));
        }
        Ok(value)
    }

    /// `+`, `-`, `*`, `min` or `max`, through which all that is known of the operands carries.
    pub(super) fn ordinary(
        &mut self,
        arithmetic: Arithmetic,
        left: &Argument<'_>,
        right: &Argument<'_>,
    ) -> Result<Term, Error> {
        let operands = [self.number(left)?, self.number(right)?];
        let mut term = Term::from(self.arithmetic(arithmetic, operands[0], operands[1]));
        term.quotient = self.quotient_among(&[left, right]);
        let is_mask = |side: &Argument<'_>| side.term.is_mask || self.value_type(side.term.value) == ValueType::Bool;
        term.is_mask = is_mask(left) && is_mask(right);
        let has_limit = match (left.term.limit, right.term.limit) {
            (None, None) => false,
            // Two maxima of nothing would have a product above everything.
            (Some(_), Some(_)) => arithmetic != Arithmetic::Multiply,
            _ => true,
        };
        if has_limit {
            let limits = [self.limit(&left.term), self.limit(&right.term)];
            term.limit = Some(self.arithmetic(arithmetic, limits[0], limits[1]));
        }
        Ok(term)
    }

    fn divide(&mut self, left: &Argument<'_>, right: &Argument<'_>) -> Result<Term, Error> {
        let dividend = self.float(left)?;
        let divisor = self.float(right)?;
        let mut term = Term::from(self.arithmetic(Arithmetic::Divide, dividend, divisor));
        term.limit = left.term.limit.map(|limit| self.arithmetic(Arithmetic::Divide, limit, divisor));
        let are_integers = [left, right].iter().all(|side| self.value_type(side.term.value) != ValueType::Float);
        term.quotient = if are_integers { Some(self.source.clone()) } else { self.quotient_among(&[left, right]) };
        Ok(term)
    }

    /// C++ has no `%` of floats, so that is Python's. For integers of unlike sign the two differ.
    fn remainder(&mut self, left: &Argument<'_>, right: &Argument<'_>) -> Result<Term, Error> {
        left.refuse_quotient()?;
        right.refuse_quotient()?;
        let dividend = self.number(left)?;
        let divisor = self.number(right)?;
        let in_root = self.arithmetic(Arithmetic::Remainder, dividend, divisor);
        let in_python = self.arithmetic(Arithmetic::SignOfDivisor, in_root, divisor);
        if self.value_type(in_python) == ValueType::Float {
            return Ok(in_python.into());
        }
        self.program.sources[in_root.0] = Expr::call("fmod", [left.expr, right.expr]);
        self.program.sources[in_python.0] = Expr::call("mod", [left.expr, right.expr]);
        Ok(self.each(Operation::Either, &[in_root, in_python], ValueType::Int).into())
    }

    fn power(&mut self, left: &Argument<'_>, right: &Argument<'_>) -> Result<Value, Error> {
        let base = self.number(left)?;
        let written = if let Node::Int(exponent) = *right.expr.node() { u32::try_from(exponent).ok() } else { None };
        Ok(match written {
            Some(2) => self.arithmetic(Arithmetic::Multiply, base, base),
            Some(_) => self.arithmetic(Arithmetic::Power, base, right.term.value),
            None => {
                let exponent = self.float(right)?;
                self.arithmetic(Arithmetic::Power, base, exponent)
            }
        })
    }
}
