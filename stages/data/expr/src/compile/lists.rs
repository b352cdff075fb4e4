//! The functions of a list as a whole.

use super::picks::Pick;
use super::{Call, Compiled, Compiler, GeneralCall, Term};
use crate::program::{Arithmetic, Domain, Extreme, Operation, Value};
use crate::syntax::Comparison;
use crate::{Error, Expr, ValueType};

type Built = Result<Term, Error>;

impl Compiler<'_> {
    pub(super) fn length(&mut self, offsets: Value) -> Value {
        self.emit(Operation::Length, &[offsets], ValueType::Int, self.domain(offsets))
    }

    pub(super) fn starts(&mut self, offsets: Value) -> Value {
        self.emit(Operation::Starts, &[offsets], ValueType::Int, self.domain(offsets))
    }

    /// Each item's position in its list.
    pub(super) fn indices(&mut self, offsets: Value) -> Value {
        let zero = self.int_constant(0);
        let zeros = self.spread(zero, self.domain(offsets));
        self.emit(Operation::Runs, &[offsets, zeros], ValueType::Int, Domain::Items(offsets))
    }

    /// Compares the length of each list with 0.
    pub(super) fn compare_length(&mut self, offsets: Value, comparison: Comparison) -> Value {
        let length = self.length(offsets);
        let zero = self.int_constant(0);
        self.compare(comparison, length, zero)
    }

    /// The offsets of the items that a function takes as its first argument.
    pub(super) fn list_offsets(&self, call: &Call<'_>, items: Value) -> Result<Value, Error> {
        self.offsets(items).ok_or_else(|| needs_list(call.expr, call.arguments[0].expr))
    }

    /// The offsets of a call's first argument, which may be a collection.
    pub(super) fn offsets_of_first(&mut self, call: &GeneralCall<'_>) -> Result<Value, Error> {
        match self.argument_domain(&call.arguments[0])? {
            Domain::Items(offsets) => Ok(offsets),
            _ => Err(needs_list(call.expr, call.arguments[0].expr)),
        }
    }

    /// One value from each list.
    pub(super) fn reduce(&mut self, operation: Operation, items: Value) -> Value {
        let offsets = self.offsets(items).expect("it has been checked to be a list");
        let value_type = match operation {
            Operation::Any => ValueType::Bool,
            Operation::Sum | Operation::Product if self.value_type(items) == ValueType::Float => ValueType::Float,
            _ => ValueType::Int,
        };
        self.emit(operation, &[offsets, items], value_type, self.domain(offsets))
    }

    /// The items of a call's argument as numbers, with their offsets.
    fn numbers_of(&mut self, call: &Call<'_>) -> Result<(Value, Value), Error> {
        let items = self.number(&call.arguments[0])?;
        Ok((items, self.list_offsets(call, items)?))
    }

    fn conditions_of(&mut self, call: &Call<'_>) -> Result<Value, Error> {
        let conditions = self.condition(&call.arguments[0])?;
        self.list_offsets(call, conditions)?;
        Ok(conditions)
    }
}

fn needs_list(call: &Expr, argument: &Expr) -> Error {
    Error::Type(format!("`{call}` needs a list, but `{argument}` is one value in each row"))
}

/// Of a list of lists, how many lists it has, as in Python and C++.
pub fn len(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Result<Compiled, Error> {
    let offsets = compiler.offsets_of_first(call)?;
    Ok(compiler.length(compiler.offsets_at(offsets, 1)).into())
}

pub fn lengths(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Result<Compiled, Error> {
    let offsets = compiler.offsets_of_first(call)?;
    Ok(compiler.length(offsets).into())
}

pub fn indices(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Result<Compiled, Error> {
    let offsets = compiler.offsets_of_first(call)?;
    Ok(compiler.indices(compiler.offsets_at(offsets, 1)).into())
}

pub fn flatten(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let term = &call.arguments[0].term;
    let inner = compiler.list_offsets(call, term.value)?;
    if compiler.offsets(inner).is_none() {
        return Err(Error::Type(format!("`{}` is not a list of lists", call.arguments[0].expr)));
    }
    let inner_lengths = compiler.length(inner);
    let lengths = compiler.reduce(Operation::Sum, inner_lengths);
    let offsets = compiler.offsets_of(lengths);
    let starts = compiler.starts(offsets);
    let positions = compiler.runs(starts, lengths);
    Ok(Term { value: compiler.gather(term.value, positions), limit: None, ..term.clone() })
}

pub fn argsort(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let (items, offsets) = compiler.numbers_of(call)?;
    Ok(compiler.emit(Operation::Argsort, &[offsets, items], ValueType::Int, Domain::Items(offsets)).into())
}

pub fn sort(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let positions = argsort(compiler, call)?.value;
    let offsets = compiler.list_offsets(call, positions)?;
    let located = compiler.resolve(Pick::Several(positions), offsets);
    Ok(compiler.picked_term(&call.arguments[0].term, located))
}

pub fn prod(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let (items, _) = compiler.numbers_of(call)?;
    Ok(Term { quotient: call.arguments[0].term.quotient.clone(), ..compiler.reduce(Operation::Product, items).into() })
}

pub fn sum(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let term = &call.arguments[0].term;
    compiler.numbers_of(call)?;
    Ok(Term { quotient: term.quotient.clone(), ..compiler.reduce(Operation::Sum, term.value).into() })
}

pub fn mean(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let (items, offsets) = compiler.numbers_of(call)?;
    let items = compiler.convert(items, ValueType::Float);
    let sum = compiler.reduce(Operation::Sum, items);
    let length = compiler.length(offsets);
    let mean = compiler.arithmetic(Arithmetic::Divide, sum, length);
    let has_items = compiler.compare_length(offsets, Comparison::Unequal);
    Ok(compiler.keep_if(mean, has_items).into())
}

pub fn any(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let conditions = compiler.conditions_of(call)?;
    Ok(compiler.reduce(Operation::Any, conditions).into())
}

pub fn all(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let conditions = compiler.conditions_of(call)?;
    let fails = compiler.not(conditions);
    let any_fails = compiler.reduce(Operation::Any, fails);
    Ok(compiler.not(any_fails).into())
}

pub fn extreme(compiler: &mut Compiler<'_>, call: &Call<'_>, extreme: Extreme) -> Built {
    let (items, offsets) = compiler.numbers_of(call)?;
    let position = compiler.reduce(Operation::Find(extreme), items);
    let value = compiler.gather(items, position);

    let is_empty = compiler.compare_length(offsets, Comparison::Equal);
    let of_no_items = compiler.float_constant(match extreme {
        Extreme::Least => f64::INFINITY,
        Extreme::Greatest => f64::NEG_INFINITY,
    });
    let as_float = compiler.convert(value, ValueType::Float);
    let limit = Some(compiler.choose(is_empty, of_no_items, as_float));
    Ok(Term { limit, quotient: call.arguments[0].term.quotient.clone(), ..value.into() })
}

pub fn argmin(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    position_of(compiler, call, Extreme::Least)
}

pub fn argmax(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    position_of(compiler, call, Extreme::Greatest)
}

fn position_of(compiler: &mut Compiler<'_>, call: &Call<'_>, extreme: Extreme) -> Built {
    let (items, offsets) = compiler.numbers_of(call)?;
    let among_all = compiler.reduce(Operation::Find(extreme), items);
    let start = compiler.starts(offsets);
    let position = compiler.arithmetic(Arithmetic::Subtract, among_all, start);
    let item = compiler.gather(items, among_all);
    let is_known = compiler.compare(Comparison::Equal, item, item);
    Ok(compiler.keep_if(position, is_known).into())
}
