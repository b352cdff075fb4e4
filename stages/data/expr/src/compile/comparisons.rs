//! Comparisons, their chains, and `in`.

use super::{Argument, Compiler, Term};
use crate::program::{Operation, Value};
use crate::syntax::{Comparison, Node};
use crate::{Error, Expr, ValueType};

impl Compiler<'_> {
    pub(super) fn chain(&mut self, first: &Expr, rest: &[(Comparison, Expr)]) -> Result<Term, Error> {
        let mut left = self.argument(first)?;
        let mut links = Vec::new();
        for (comparison, expr) in rest {
            let right = self.argument(expr)?;
            links.push(self.comparison(*comparison, &left, &right)?);
            left = right;
        }
        Ok(self.join(Operation::And, links).into())
    }

    pub(super) fn membership(&mut self, value: &Expr, choices: &[Expr]) -> Result<Term, Error> {
        let value = self.argument(value)?;
        if choices.is_empty() {
            let no = self.constant(Operation::Bool(false), ValueType::Bool);
            return Ok(self.spread(no, self.domain(value.term.value)).into());
        }
        let mut matches = Vec::new();
        for choice in choices {
            let choice = self.argument(choice)?;
            matches.push(self.comparison(Comparison::Equal, &value, &choice)?);
        }
        Ok(self.join(Operation::Or, matches).into())
    }

    fn join(&mut self, operation: Operation, conditions: Vec<Value>) -> Value {
        let joined = conditions.into_iter().reduce(|one, other| self.each(operation, &[one, other], ValueType::Bool));
        joined.expect("there is a condition")
    }

    fn comparison(
        &mut self,
        comparison: Comparison,
        left: &Argument<'_>,
        right: &Argument<'_>,
    ) -> Result<Value, Error> {
        let operands = self.alike(left, right)?;
        if self.value_type(operands[0]) == ValueType::Text {
            return Ok(self.compare_texts(comparison, operands));
        }
        if comparison.is_equality() {
            left.refuse_quotient()?;
            right.refuse_quotient()?;
        }
        self.refuse_shared_comparison(left, right)?;
        self.refuse_shared_comparison(right, left)?;
        let compared = self.compare(comparison, operands[0], operands[1]);
        if left.term.limit.is_none() && right.term.limit.is_none() {
            return Ok(compared);
        }
        let limits = [self.limit(&left.term), self.limit(&right.term)];
        let of_no_items = self.compare(comparison, limits[0], limits[1]);
        Ok(self.if_null(compared, of_no_items))
    }

    /// Refuses `(n or m) > 2` and `x == (a or b)`, where `or` gives an operand in Python and 0 or 1 in ROOT.
    fn refuse_shared_comparison(&self, joined: &Argument<'_>, other: &Argument<'_>) -> Result<(), Error> {
        let is_truth = *other.expr.node() == Node::Int(0) || self.value_type(other.term.value) == ValueType::Bool;
        if !joined.term.joins_integers || !joined.expr.is_condition() || is_truth {
            return Ok(());
        }
        Err(Error::Ambiguous(format!(
            "`{0}` joins integers as conditions, and is then compared with `{1}`. Compare each of them, or write \
             `int({0})` for its 0 or 1",
            joined.expr, other.expr
        )))
    }

    fn compare_texts(&mut self, comparison: Comparison, operands: [Value; 2]) -> Value {
        for [column, constant] in [operands, [operands[1], operands[0]]] {
            let operations = [column, constant].map(|value| self.program.instructions[value.0].operation);
            if let [Operation::Load(input), Operation::Text(text)] = operations
                && comparison.is_equality()
            {
                let equal = self.emit(Operation::LoadEquals { input, text }, &[], ValueType::Bool, self.domain(column));
                return if comparison == Comparison::Equal { equal } else { self.not(equal) };
            }
        }
        self.each(Operation::CompareTexts(comparison), &operands, ValueType::Bool)
    }
}
