//! Checks the types of expressions and turns them into instructions, in one walk, so that the two cannot disagree.

mod called;
pub mod calls;
pub mod collections;
mod comparisons;
pub mod concat;
mod constants;
mod emit;
mod extent;
pub mod kinematics;
pub mod lists;
mod member_names;
mod names;
mod operators;
pub mod picks;
pub mod random;
mod records;
pub mod vectors;
pub mod without;

use foldhash::HashMap;
use std::rc::Rc;

use names::Definition;
use records::{Record, Records};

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

/// What an expression stands for.
#[derive(Clone)]
pub enum Compiled {
    /// A column that is only named. It is not yet loaded, and may be of a type that cannot be.
    Column(String),
    Term(Term),
    Record(Record),
}

impl From<Value> for Compiled {
    fn from(value: Value) -> Self {
        Self::Term(value.into())
    }
}

impl From<Record> for Compiled {
    fn from(record: Record) -> Self {
        Self::Record(record)
    }
}

/// As an [`Argument`], but it may be a record.
pub struct AnyArgument<'a> {
    expr: &'a Expr,
    compiled: Compiled,
}

impl AnyArgument<'_> {
    fn record(&self) -> Option<Record> {
        if let Compiled::Record(record) = self.compiled { Some(record) } else { None }
    }
}

/// A call whose arguments may be records.
pub struct GeneralCall<'a> {
    expr: &'a Expr,
    arguments: Vec<AnyArgument<'a>>,
}

impl GeneralCall<'_> {
    fn record(&self, argument: &AnyArgument<'_>) -> Result<Record, Error> {
        argument.record().ok_or_else(|| {
            Error::Type(format!(
                "in `{}`, `{}` is no record. A record is named by the start of its columns, as `Jet` is for `Jet_pt` \
                 and `Jet_eta`, or is made by `p4`",
                self.expr, argument.expr
            ))
        })
    }
}

type ColumnTypes<'a> = Rc<dyn Fn(&str) -> Option<ExprType> + 'a>;

/// Builds one [`Program`] from any number of definitions, cuts and other expressions. Only what an output needs is run.
#[derive(Clone)]
pub struct Compiler<'a> {
    columns: Rc<[&'a str]>,
    column_type: ColumnTypes<'a>,
    /// The columns that random numbers follow from.
    event: Option<&'a [String]>,
    definitions: Vec<Definition>,
    /// How many of the definitions are in sight.
    scope: usize,
    records: Records,
    /// The collections whose objects `without` has numbered.
    origins: Vec<String>,
    program: Program,
    emitted: HashMap<Instruction, Value>,
    /// The expression that instructions are being made for.
    source: Expr,
    /// The last cut's output.
    last_cut: Option<Value>,
}

impl<'a> Compiler<'a> {
    /// For variables that make no records.
    pub fn new(column_type: &'a dyn Fn(&str) -> Option<ExprType>) -> Self {
        Self::of_table([], column_type)
    }

    /// A column that has no type is an error only if it is used.
    pub fn of_table(
        columns: impl IntoIterator<Item = &'a str>,
        column_type: impl Fn(&str) -> Option<ExprType> + 'a,
    ) -> Self {
        Self {
            columns: columns.into_iter().collect(),
            column_type: Rc::new(column_type),
            event: None,
            definitions: Vec::new(),
            scope: 0,
            records: Records::default(),
            origins: Vec::new(),
            program: Program::default(),
            emitted: HashMap::default(),
            source: Node::Bool(true).into(),
            last_cut: None,
        }
    }

    /// Allows random numbers, if it is given the columns that identify an event.
    pub fn with_event(self, event: Option<&'a [String]>) -> Self {
        Self { event, ..self }
    }

    /// Whether a column of its values would mean all that `expr` does to the expressions that use it.
    pub fn is_plain(&mut self, expr: &Expr) -> bool {
        let term = match self.compile(expr) {
            Ok(Compiled::Column(_)) => return true,
            Ok(Compiled::Term(term)) => term,
            Ok(Compiled::Record(_)) | Err(_) => return false,
        };
        let says_more = term.limit.is_some() || term.quotient.is_some() || term.is_mask || term.joins_integers;
        let may_be_ambiguous = self.value_type(term.value) == ValueType::Int
            && self.program.instructions.iter().any(|instruction| instruction.operation == Operation::Either);
        !(says_more
            || may_be_ambiguous
            || self.holds_positions(term.value)
            || self.domain(term.value) == Domain::Constant)
    }

    /// Adds an output.
    pub fn output(&mut self, expr: &Expr) -> Result<ExprType, Error> {
        let value = self.term(expr)?.value;
        self.add_output(value);
        let depth = self.depth(self.domain(value));
        Ok((0..depth).fold(self.value_type(value).into(), |item, _| ExprType::list(item)))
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
        let value = self.spread(value, Domain::Rows);
        self.program.outputs.push(value);
        self.anchor_records();
    }

    fn any_argument<'e>(&mut self, expr: &'e Expr) -> Result<AnyArgument<'e>, Error> {
        Ok(AnyArgument { expr, compiled: self.compile(expr)? })
    }

    fn argument<'e>(&mut self, expr: &'e Expr) -> Result<Argument<'e>, Error> {
        let argument = self.any_argument(expr)?;
        self.plain(&argument)
    }

    fn term(&mut self, expr: &Expr) -> Result<Term, Error> {
        Ok(self.argument(expr)?.term)
    }

    /// Refuses a record.
    fn plain<'e>(&mut self, argument: &AnyArgument<'e>) -> Result<Argument<'e>, Error> {
        let term = match &argument.compiled {
            Compiled::Column(column) => self.load(column)?,
            Compiled::Term(term) => term.clone(),
            Compiled::Record(record) => return Err(self.not_a_value(*record, argument.expr)),
        };
        Ok(Argument { expr: argument.expr, term })
    }

    fn plain_call<'e>(&mut self, call: &GeneralCall<'e>) -> Result<Call<'e>, Error> {
        let arguments = call.arguments.iter().map(|argument| self.plain(argument)).collect::<Result<_, _>>()?;
        Ok(Call { expr: call.expr, arguments })
    }

    fn argument_domain(&mut self, argument: &AnyArgument<'_>) -> Result<Domain, Error> {
        if let Some(record) = argument.record() {
            return self.record_domain(record);
        }
        let value = self.plain(argument)?.term.value;
        Ok(self.domain(value))
    }

    fn compile(&mut self, expr: &Expr) -> Result<Compiled, Error> {
        let outer = std::mem::replace(&mut self.source, expr.clone());
        let compiled = with_stack(|| self.compile_node(expr));
        self.source = outer;
        compiled
    }

    fn compile_node(&mut self, expr: &Expr) -> Result<Compiled, Error> {
        match expr.node() {
            Node::Bool(value) => Ok(self.constant(Operation::Bool(*value), ValueType::Bool).into()),
            Node::Int(value) => Ok(self.int_constant(*value).into()),
            Node::Float(value) => Ok(self.float_constant(*value).into()),
            Node::Float32(value) => Ok(self.float_constant(f64::from(*value)).into()),
            Node::Text(text) => Ok(self.text_constant(text).into()),
            Node::Column(name) | Node::External(name) => self.name(name),
            Node::Negate(inner) => self.negate(inner).map(Compiled::Term),
            Node::Not(inner) => self.logical_not(inner).map(Compiled::Term),
            Node::Invert(inner) => self.invert(inner).map(Compiled::Term),
            Node::Binary(operator, left, right) => self.binary(*operator, left, right),
            Node::Compare(first, rest) => self.chain(first, rest).map(Compiled::Term),
            Node::In(value, choices) => self.membership(value, choices).map(Compiled::Term),
            Node::Call(function, arguments) if function.name() == "where" => {
                self.conditional(expr, *function, arguments)
            }
            Node::Call(function, arguments) => {
                let mut arguments: Vec<_> =
                    arguments.iter().map(|argument| self.any_argument(argument)).collect::<Result<_, _>>()?;
                if function.prefers_collections() {
                    for argument in &mut arguments {
                        self.prefer_collection(argument);
                    }
                }
                self.general_call(*function, &GeneralCall { expr, arguments })
            }
            Node::Called(name, arguments) => self.called(name, arguments).map(Compiled::Term),
            Node::Index(list, index) => self.index(list, index),
            Node::Member(owner, path) => match self.compile(owner)? {
                Compiled::Record(record) => self.required_member(record, owner, path),
                _ => Err(Error::Type(format!("`{owner}` is no record, so it has no member `{path}`"))),
            },
            Node::Keyword(_, value) => self.compile(value),
            Node::Slice(..) | Node::Inner(_) => unreachable!("the parser makes these only as an index"),
        }
    }

    fn general_call(&mut self, function: Function, call: &GeneralCall<'_>) -> Result<Compiled, Error> {
        let has_records = call.arguments.iter().any(|argument| argument.record().is_some());
        match (function.meaning(), function.of_records()) {
            (Meaning::General(build), _) => build(self, call),
            (_, Some(build)) if has_records => build(self, call),
            _ => {
                let call = self.plain_call(call)?;
                self.call(function, &call).map(Compiled::Term)
            }
        }
    }

    fn call(&mut self, function: Function, call: &Call<'_>) -> Result<Term, Error> {
        let arguments = &call.arguments;
        if let Meaning::Built(build) = function.meaning() {
            return build(self, call);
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

    /// Converts both operands to the type that holds them.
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
        let fraction: Expr = Node::Binary(Operator::Divide, Expr::call("float", [dividend]), divisor.clone()).into();
        Err(Error::Ambiguous(format!(
            "`{quotient}` divides integers, which gives an integer in ROOT and a fraction in Python. Write \
             `int({quotient})` for ROOT's, `{floored}` to round down, or `{fraction}` for the fraction"
        )))
    }
}

/// Each definition may use the one before it, so there is no bound to the depth of a recursion through them.
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, work)
}

/// Adds the text if it is new.
fn position_in(texts: &mut Vec<String>, text: &str) -> usize {
    texts.iter().position(|known| known == text).unwrap_or_else(|| {
        texts.push(text.to_owned());
        texts.len() - 1
    })
}
