//! Checks the types of expressions and turns them into instructions, in one walk, so that the two cannot disagree.

mod called;
pub mod calls;
mod comparisons;
mod emit;
pub mod kinematics;
pub mod lists;
mod operators;

use std::collections::HashMap;

use crate::functions::{Function, Meaning};
use crate::program::{Domain, Instruction, Operation, Value};
use crate::syntax::{Comparison, Node, Operator};
use crate::{Error, Expr, ExprType, Program, ValueType};

/// A compiled expression, with what its form says of the author's meaning.
#[derive(Clone)]
pub struct Term {
    value: Value,
    /// The same as a float, but infinite where it comes from the `max` or `min` of no items. Comparisons use it there.
    limit: Option<Value>,
    /// The division of two integers that it comes from, if in ROOT it would still be an integer.
    quotient: Option<Expr>,
    /// Whether it is an integer that can only be meant as true or false, such as `flags & 2`.
    is_mask: bool,
    /// Whether it is the `and` or the `or` of an integer, which in Python gives an operand and not a condition.
    joins_integers: bool,
}

impl From<Value> for Term {
    fn from(value: Value) -> Self {
        Self { value, limit: None, quotient: None, is_mask: false, joins_integers: false }
    }
}

/// A compiled operand, with its source for messages.
#[derive(Clone)]
pub struct Argument<'a> {
    expr: &'a Expr,
    term: Term,
}

pub struct Call<'a> {
    expr: &'a Expr,
    arguments: Vec<Argument<'a>>,
}

/// What a defined name stands for.
#[derive(Clone)]
enum Definition {
    /// Another name for this column.
    Column(String),
    Computed(Term),
}

/// Builds one [`Program`] from any number of definitions, cuts and other expressions. Only what an output needs is run.
pub struct Compiler<'a> {
    columns: &'a dyn Fn(&str) -> Option<ExprType>,
    definitions: HashMap<String, Definition>,
    program: Program,
    emitted: HashMap<Instruction, Value>,
    /// The expression that instructions are being made for.
    source: Expr,
    /// The last cut's output.
    last_cut: Option<Value>,
}

impl<'a> Compiler<'a> {
    pub fn new(columns: &'a dyn Fn(&str) -> Option<ExprType>) -> Self {
        Self {
            columns,
            definitions: HashMap::new(),
            program: Program::default(),
            emitted: HashMap::new(),
            source: Node::Bool(true).into(),
            last_cut: None,
        }
    }

    /// From here on, `name` stands for `expr`.
    pub fn define(&mut self, name: &str, expr: &Expr) -> Result<(), Error> {
        let definition = match self.stored_column(expr) {
            Some(column) => Definition::Column(column.to_owned()),
            None => Definition::Computed(self.term(expr)?),
        };
        self.definitions.insert(name.to_owned(), definition);
        Ok(())
    }

    /// The column that `expr` only names, directly or through definitions. It needs no output.
    pub fn stored_column<'e>(&'e self, expr: &'e Expr) -> Option<&'e str> {
        let name = expr.as_column()?;
        match self.definitions.get(name) {
            None => Some(name),
            Some(Definition::Column(column)) => Some(column),
            Some(Definition::Computed(_)) => None,
        }
    }

    /// Adds an output.
    pub fn output(&mut self, expr: &Expr) -> Result<ExprType, Error> {
        let value = self.term(expr)?.value;
        self.add_output(value);
        let value_type = self.value_type(value);
        Ok(if self.offsets(value).is_some() { ExprType::list(value_type) } else { value_type.into() })
    }

    /// Adds an output of one float for each row.
    pub fn float_output(&mut self, expr: &Expr) -> Result<(), Error> {
        let argument = self.argument(expr)?;
        let value = self.float(&argument)?;
        if self.offsets(value).is_some() {
            return Err(Error::Type(format!("`{expr}` is a list, not a number")));
        }
        self.add_output(value);
        Ok(())
    }

    /// Adds an output that is the condition in the rows that passed the cuts before it, and false in the others.
    pub fn cut(&mut self, expr: &Expr) -> Result<(), Error> {
        let argument = self.argument(expr)?;
        if self.offsets(argument.term.value).is_some() {
            return Err(Error::Type(format!("`{expr}` is a list, not a condition. Put it in `any(…)` or `all(…)`")));
        }
        let mut value = self.condition(&argument)?;
        if let Some(last_cut) = self.last_cut {
            let no = self.constant(Operation::Bool(false), ValueType::Bool);
            let passed = self.if_null(last_cut, no);
            value = self.each(Operation::And, &[passed, value], ValueType::Bool);
        }
        self.last_cut = Some(value);
        self.add_output(value);
        Ok(())
    }

    pub fn finish(self) -> Program {
        self.program
    }

    fn add_output(&mut self, value: Value) {
        let value = if self.domain(value) == Domain::Constant { self.spread(value, Domain::Rows) } else { value };
        self.program.outputs.push(value);
    }

    fn argument<'e>(&mut self, expr: &'e Expr) -> Result<Argument<'e>, Error> {
        Ok(Argument { expr, term: self.term(expr)? })
    }

    fn term(&mut self, expr: &Expr) -> Result<Term, Error> {
        let outer = std::mem::replace(&mut self.source, expr.clone());
        let term = match expr.node() {
            Node::Bool(value) => Ok(self.constant(Operation::Bool(*value), ValueType::Bool).into()),
            Node::Int(value) => Ok(self.int_constant(*value).into()),
            Node::Float(value) => Ok(self.float_constant(*value).into()),
            Node::Float32(value) => Ok(self.float_constant(f64::from(*value)).into()),
            Node::Text(text) => Ok(self.text_constant(text).into()),
            Node::Column(name) | Node::External(name) => self.name(name),
            Node::Negate(inner) => self.negate(inner),
            Node::Not(inner) => self.logical_not(inner),
            Node::Invert(inner) => self.invert(inner),
            Node::Binary(operator, left, right) => self.binary(*operator, left, right),
            Node::Compare(first, rest) => self.chain(first, rest),
            Node::In(value, choices) => self.membership(value, choices),
            Node::Call(function, arguments) => self.call(expr, *function, arguments),
            Node::Called(name, arguments) => self.called(name, arguments),
            Node::Index(list, index) => self.index(list, index),
        };
        self.source = outer;
        term
    }

    fn name(&mut self, name: &str) -> Result<Term, Error> {
        match self.definitions.get(name).cloned() {
            Some(Definition::Computed(term)) => Ok(term),
            Some(Definition::Column(column)) => self.load(&column),
            None => self.load(name),
        }
    }

    fn load(&mut self, column: &str) -> Result<Term, Error> {
        let column_type = (self.columns)(column).ok_or_else(|| Error::UnknownColumn(column.to_owned()))?;
        let input = position_in(&mut self.program.inputs, column);
        let value = match column_type {
            ExprType::Value(value_type) => self.emit(Operation::Load(input), &[], value_type, Domain::Rows),
            ExprType::List(item) => {
                let ExprType::Value(value_type) = *item else {
                    return Err(Error::Type(format!("`{column}` is a list of lists, which an expression cannot use")));
                };
                let offsets = self.emit(Operation::LoadOffsets(input), &[], ValueType::Int, Domain::Rows);
                self.emit(Operation::Load(input), &[], value_type, Domain::Items(offsets))
            }
        };
        Ok(value.into())
    }

    fn call(&mut self, expr: &Expr, function: Function, arguments: &[Expr]) -> Result<Term, Error> {
        let arguments = arguments.iter().map(|argument| self.argument(argument)).collect::<Result<Vec<_>, _>>()?;
        if let Meaning::Built(build) = function.meaning() {
            return build(self, &Call { expr, arguments });
        }
        let operand = self.float(&arguments[0])?;
        let mut term = Term::from(self.each(Operation::Real(function), &[operand], ValueType::Float));
        if let (Meaning::Rising(_), Some(limit)) = (function.meaning(), arguments[0].term.limit) {
            let is_finite = self.each(Operation::IsFinite, &[limit], ValueType::Bool);
            let applied = self.each(Operation::Real(function), &[limit], ValueType::Float);
            term.limit = Some(self.choose(is_finite, applied, limit));
        }
        Ok(term)
    }
}

/// Checks and conversions of operands.
impl Compiler<'_> {
    /// An integer or a float. A condition counts as 0 or 1.
    fn number(&mut self, argument: &Argument<'_>) -> Result<Value, Error> {
        let value = argument.term.value;
        match self.value_type(value) {
            ValueType::Text => Err(Error::Type(format!("`{}` is text, where a number is wanted", argument.expr))),
            ValueType::Bool => Ok(self.convert(value, ValueType::Int)),
            ValueType::Int | ValueType::Float => Ok(value),
        }
    }

    fn float(&mut self, argument: &Argument<'_>) -> Result<Value, Error> {
        let number = self.number(argument)?;
        Ok(self.convert(number, ValueType::Float))
    }

    /// Flags are often stored as integers, so those count too: true unless zero.
    fn condition(&mut self, argument: &Argument<'_>) -> Result<Value, Error> {
        let expr = argument.expr;
        let value = argument.term.value;
        match self.value_type(value) {
            ValueType::Bool => Ok(value),
            ValueType::Int => {
                let zero = self.int_constant(0);
                Ok(self.compare(Comparison::Unequal, value, zero))
            }
            ValueType::Float => {
                argument.refuse_quotient()?;
                Err(Error::Type(format!("`{expr}` is a number, not a condition. Compare it with something")))
            }
            ValueType::Text => Err(Error::Type(format!("`{expr}` is text, not a condition"))),
        }
    }

    /// Both in the type that holds them.
    fn alike(&mut self, left: &Argument<'_>, right: &Argument<'_>) -> Result<[Value; 2], Error> {
        let values = [left.term.value, right.term.value];
        let is_not_text = |text: &Argument<'_>, other: &Argument<'_>| {
            Err(Error::Type(format!("`{}` is text, but `{}` is not", text.expr, other.expr)))
        };
        match values.map(|value| self.value_type(value)) {
            [one, other] if one == other => Ok(values),
            [ValueType::Text, _] => is_not_text(left, right),
            [_, ValueType::Text] => is_not_text(right, left),
            _ => Ok(self.promote(values)),
        }
    }

    /// Two numbers or conditions, as floats if either is one and else as integers.
    fn promote(&mut self, values: [Value; 2]) -> [Value; 2] {
        let has_float = values.iter().any(|&value| self.value_type(value) == ValueType::Float);
        values.map(|value| self.convert(value, if has_float { ValueType::Float } else { ValueType::Int }))
    }

    fn convert(&mut self, value: Value, value_type: ValueType) -> Value {
        if self.value_type(value) == value_type { value } else { self.each(Operation::Convert, &[value], value_type) }
    }

    /// What comparisons take for a number that comes from no items.
    fn limit(&mut self, term: &Term) -> Value {
        term.limit.unwrap_or_else(|| self.convert(term.value, ValueType::Float))
    }

    /// The quotient of integers among these, if in ROOT they are all integers.
    fn quotient_among(&self, arguments: &[&Argument<'_>]) -> Option<Expr> {
        let mut quotient = None;
        for Argument { term, .. } in arguments {
            if term.quotient.is_none() && self.value_type(term.value) == ValueType::Float {
                return None;
            }
            quotient = quotient.or(term.quotient.clone());
        }
        quotient
    }
}

impl Argument<'_> {
    /// For a place where a quotient of integers may be meant as an integer.
    fn refuse_quotient(&self) -> Result<(), Error> {
        let Some(quotient) = &self.term.quotient else { return Ok(()) };
        let Node::Binary(_, dividend, divisor) = quotient.node() else { return Ok(()) };
        let floored: Expr = Node::Binary(Operator::FloorDivide, dividend.clone(), divisor.clone()).into();
        let fraction: Expr = Node::Binary(Operator::Divide, call_of("float", [dividend]), divisor.clone()).into();
        Err(Error::Ambiguous(format!(
            "`{quotient}` divides integers, which gives an integer in ROOT and a fraction in Python. Write \
             `int({quotient})` for ROOT's, `{floored}` to round down, or `{fraction}` for the fraction"
        )))
    }
}

fn function(name: &str) -> Function {
    Function::named(name).expect("the table has this function")
}

/// A call, to suggest in a message.
fn call_of<const N: usize>(name: &str, arguments: [&Expr; N]) -> Expr {
    Node::Call(function(name), arguments.map(Expr::clone).to_vec()).into()
}

/// Adds the text if it is new.
fn position_in(texts: &mut Vec<String>, text: &str) -> usize {
    texts.iter().position(|known| known == text).unwrap_or_else(|| {
        texts.push(text.to_owned());
        texts.len() - 1
    })
}
