//! Picking items from lists, and making one value of a list.

use super::{Argument, Call, Compiler, Term, call_of};
use crate::program::{Arithmetic, Domain, Extreme, Operation, Value};
use crate::syntax::{Comparison, Node};
use crate::{Error, Expr, ValueType};

type Built = Result<Term, Error>;

impl Compiler<'_> {
    /// `list[index]`.
    pub(super) fn index(&mut self, list: &Expr, index: &Expr) -> Built {
        let list = self.argument(list)?;
        let index = self.argument(index)?;
        let offsets = self.offsets_to_pick_from(&list)?;
        index.refuse_quotient()?;
        let is_list = self.offsets(index.term.value).is_some();
        let positions = match self.value_type(index.term.value) {
            ValueType::Float | ValueType::Text => {
                return Err(Error::Type(format!("`{}` is neither an integer nor a condition", index.expr)));
            }
            ValueType::Bool if !is_list => {
                return Err(Error::Type(format!("`{}` is one condition, where a list of them is wanted", index.expr)));
            }
            ValueType::Int if !is_list => {
                let mut position = index.term.value;
                // Ntuples write -1 for "no such item", so a computed position is never taken from the end.
                if matches!(index.expr.node(), Node::Int(..0)) {
                    let length = self.length(offsets);
                    position = self.arithmetic(Arithmetic::Add, length, position);
                }
                self.locate(offsets, position)
            }
            ValueType::Int if !index.term.is_mask => return Err(mask_or_positions(list.expr, index.expr)),
            ValueType::Bool | ValueType::Int => {
                let conditions = self.condition(&index)?;
                self.kept_positions(list.term.value, conditions)
            }
        };
        Ok(self.picked(&list, positions))
    }

    fn picked(&mut self, list: &Argument<'_>, positions: Value) -> Term {
        Term { value: self.gather(list.term.value, positions), limit: None, ..list.term.clone() }
    }

    fn offsets_to_pick_from(&self, list: &Argument<'_>) -> Result<Value, Error> {
        let refusal = || Error::Type(format!("`{}` is not a list, so it has no items to pick", list.expr));
        self.offsets(list.term.value).ok_or_else(refusal)
    }

    fn kept_positions(&mut self, list: Value, conditions: Value) -> Value {
        let Domain::Items(offsets) = self.joint_domain(&[list, conditions]) else { unreachable!("both are lists") };
        let kept = self.emit(Operation::KeptOffsets, &[offsets, conditions], ValueType::Int, Domain::Rows);
        self.emit(Operation::KeptPositions, &[conditions], ValueType::Int, Domain::Items(kept))
    }

    /// Makes positions within each row's list into positions among all items, or null where there is no such item.
    fn locate(&mut self, offsets: Value, position: Value) -> Value {
        let zero = self.int_constant(0);
        let length = self.length(offsets);
        let bounds =
            [self.compare(Comparison::AtLeast, position, zero), self.compare(Comparison::Less, position, length)];
        let exists = self.each(Operation::And, &bounds, ValueType::Bool);
        let start = self.starts(offsets);
        let among_all = self.arithmetic(Arithmetic::Add, start, position);
        self.keep_if(among_all, exists)
    }

    fn length(&mut self, offsets: Value) -> Value {
        self.emit(Operation::Length, &[offsets], ValueType::Int, self.domain(offsets))
    }

    fn starts(&mut self, offsets: Value) -> Value {
        self.emit(Operation::Starts, &[offsets], ValueType::Int, self.domain(offsets))
    }

    /// Compares the length of each list with 0.
    pub(super) fn compare_length(&mut self, offsets: Value, comparison: Comparison) -> Value {
        let length = self.length(offsets);
        let zero = self.int_constant(0);
        self.compare(comparison, length, zero)
    }

    /// The offsets of the items that a function takes as its first argument.
    pub(super) fn list_offsets(&self, call: &Call<'_>, items: Value) -> Result<Value, Error> {
        self.offsets(items).ok_or_else(|| {
            let argument = call.arguments[0].expr;
            Error::Type(format!("`{}` needs a list, but `{argument}` is one value in each row", call.expr))
        })
    }

    /// One value from each list.
    pub(super) fn reduce(&mut self, operation: Operation, items: Value) -> Value {
        let offsets = self.offsets(items).expect("it has been checked to be a list");
        let value_type = match operation {
            Operation::Any => ValueType::Bool,
            Operation::Sum if self.value_type(items) == ValueType::Float => ValueType::Float,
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

fn mask_or_positions(list: &Expr, index: &Expr) -> Error {
    let not_zero = Node::Compare(index.clone(), vec![(Comparison::Unequal, Node::Int(0).into())]);
    let as_mask: Expr = Node::Index(list.clone(), not_zero.into()).into();
    Error::Ambiguous(format!(
        "`{index}` is a list of integers, which ROOT takes for a mask and Python for positions. Write `{as_mask}` or \
         `{}`",
        call_of("take", [list, index])
    ))
}

pub fn take(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let list = &call.arguments[0];
    let positions = &call.arguments[1];
    let offsets = compiler.offsets_to_pick_from(list)?;
    positions.refuse_quotient()?;
    // With one integer, ROOT's gives so many items and NumPy's the item there.
    if compiler.value_type(positions.term.value) != ValueType::Int || compiler.offsets(positions.term.value).is_none() {
        return Err(Error::Type(format!(
            "`take` needs a list of positions, which `{}` is not. For one item or for a mask, write `x[…]`",
            positions.expr
        )));
    }
    let located = compiler.locate(offsets, positions.term.value);
    Ok(compiler.picked(list, located))
}

pub fn len(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let offsets = compiler.list_offsets(call, call.arguments[0].term.value)?;
    Ok(compiler.length(offsets).into())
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
