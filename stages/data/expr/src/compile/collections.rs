//! The functions of objects and their collections: combinations, distances, and what lists and values have too.

use super::picks::{Located, Pick};
use super::records::{Member, Record, SLOTS, Shape};
use super::{AnyArgument, Compiled, Compiler, GeneralCall, vectors};
use crate::program::{Arithmetic, Domain, Extreme, Operation, Value};
use crate::syntax::Comparison;
use crate::{Constant, Error, ValueType};

type Built = Result<Compiled, Error>;

impl Compiler<'_> {
    pub(super) fn refuse_nested(&mut self, call: &GeneralCall<'_>, argument: &AnyArgument<'_>) -> Result<(), Error> {
        let domain = self.argument_domain(argument)?;
        if self.depth(domain) > 1 { Err(is_nested(call, argument)) } else { Ok(()) }
    }

    /// A record that is a list, with its offsets.
    pub(super) fn collection(
        &mut self,
        call: &GeneralCall<'_>,
        argument: &AnyArgument<'_>,
    ) -> Result<(Record, Value), Error> {
        let record = call.record(argument)?;
        self.refuse_nested(call, argument)?;
        match self.record_domain(record)? {
            Domain::Items(offsets) => Ok((record, offsets)),
            _ => Err(Error::Type(format!("`{}` needs a collection, but `{}` is one object", call.expr, argument.expr))),
        }
    }

    /// For each row or item of `outer`, the list of its row's items in `from`.
    pub(super) fn against_each(&mut self, outer: Domain, from: Value) -> Located {
        let [starts, lengths] = [self.starts(from), self.length(from)].map(|each| self.spread(each, outer));
        let offsets = self.emit(Operation::OffsetsOfCombinations, &[lengths], ValueType::Int, self.domain(lengths));
        let positions = self.emit(Operation::Runs, &[offsets, starts], ValueType::Int, Domain::Items(offsets));
        Located { from, positions, repeats: true }
    }

    fn angle(&mut self, call: &GeneralCall<'_>, argument: &AnyArgument<'_>, name: &str) -> Result<Value, Error> {
        let refusal =
            || Error::Type(format!("`{}` needs `{}`. {}", call.expr, argument.expr.member(name), vectors::NEEDS));
        self.component(call.record(argument)?, name)?.ok_or_else(refusal)
    }

    fn direction(&mut self, call: &GeneralCall<'_>, argument: &AnyArgument<'_>) -> Result<[Value; 2], Error> {
        Ok([self.angle(call, argument, "eta")?, self.angle(call, argument, "phi")?])
    }

    /// For each object of the first argument, the nearest of the second and how far it is.
    fn search(&mut self, call: &GeneralCall<'_>) -> Result<Search, Error> {
        let own = self.direction(call, &call.arguments[0])?;
        let others = self.direction(call, &call.arguments[1])?;
        let domain = self.joint_domain(&others);
        if self.depth(domain) > 1 {
            return Err(is_nested(call, &call.arguments[1]));
        }
        let from = self.list_of(domain);
        let outer = self.joint_domain(&own);
        let outer = self.joint(outer, Domain::Rows);
        let pairs = self.against_each(outer, from);
        let others = others.map(|angle| self.picked(angle, pairs));
        let squares = self.squared_distance(own, others);
        let least = self.reduce(Operation::Find(Extreme::Least), squares);
        let square = self.gather(squares, least);
        let positions = self.gather(pairs.positions, least);
        let is_known = self.compare(Comparison::Equal, square, square);
        let positions = self.keep_if(positions, is_known);
        Ok(Search { nearest: Located { from, positions, repeats: false }, distance: self.real("sqrt", square) })
    }

    /// Each set of `size` different objects of one collection.
    fn subsets(&mut self, call: &GeneralCall<'_>, size: usize) -> Result<Vec<Record>, Error> {
        let (of, from) = self.collection(call, &call.arguments[0])?;
        let length = self.length(from);
        let mut orderings = length;
        for taken in 1..size {
            let taken = self.int_constant(taken as i128);
            let left = self.arithmetic(Arithmetic::Subtract, length, taken);
            orderings = self.arithmetic(Arithmetic::Multiply, orderings, left);
        }
        let of_each_set = self.int_constant((1..=size as i128).product());
        let count = self.arithmetic(Arithmetic::FloorDivide, orderings, of_each_set);
        let offsets = self.emit(Operation::OffsetsOfCombinations, &[count], ValueType::Int, Domain::Rows);
        let mut parts = Vec::new();
        for slot in 0..size {
            let operation = Operation::SubsetSlot { size, slot };
            let positions = self.emit(operation, &[offsets, from], ValueType::Int, Domain::Items(offsets));
            parts.push(self.picked_record(of, Pick::Located(Located { from, positions, repeats: true })));
        }
        Ok(parts)
    }

    /// Each way to take one object of every argument.
    fn tuples(&mut self, call: &GeneralCall<'_>) -> Result<Vec<Record>, Error> {
        let mut sources = Vec::new();
        let mut count = self.int_constant(1);
        for argument in &call.arguments {
            call.record(argument)?;
            self.refuse_nested(call, argument)?;
            let domain = self.argument_domain(argument)?;
            let from = self.list_of(domain);
            let length = self.length(from);
            count = self.arithmetic(Arithmetic::Multiply, count, length);
            sources.push(from);
        }
        let offsets = self.emit(Operation::OffsetsOfCombinations, &[count], ValueType::Int, Domain::Rows);
        let operands = [&[offsets], sources.as_slice()].concat();
        let mut parts = Vec::new();
        for (slot, (argument, from)) in call.arguments.iter().zip(sources).enumerate() {
            let positions = self.emit(Operation::TupleSlot(slot), &operands, ValueType::Int, Domain::Items(offsets));
            parts.push(
                self.picked_record(call.record(argument)?, Pick::Located(Located { from, positions, repeats: true })),
            );
        }
        Ok(parts)
    }

    fn is_missing(&mut self, record: Record) -> Result<Value, Error> {
        let member = self.typical_member(record)?;
        Ok(self.each(Operation::IsNull, &[member], ValueType::Bool))
    }
}

fn is_nested(call: &GeneralCall<'_>, argument: &AnyArgument<'_>) -> Error {
    Error::Type(format!("`{}` cannot take `{}`, which is a list of lists", call.expr, argument.expr))
}

struct Search {
    nearest: Located,
    /// Null if there is none.
    distance: Value,
}

pub fn combinations(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Built {
    let parts = match call.arguments.as_slice() {
        [_, size] if size.record().is_none() => {
            let size = compiler.plain(size)?.term.value;
            match compiler.value_of_constant(size) {
                Some(Constant::Int(size)) if (2..=SLOTS.len() as i64).contains(&size) => {
                    compiler.subsets(call, size as usize)?
                }
                _ => {
                    let choices = format!("a number from 2 to {}, or by other collections", SLOTS.len());
                    return Err(Error::Type(format!(
                        "in `{}`, the collection must be followed by {choices}",
                        call.expr
                    )));
                }
            }
        }
        _ => compiler.tuples(call)?,
    };
    Ok(compiler.record(Shape::Combination(parts)).into())
}

pub fn nearest(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Built {
    let Search { nearest, distance } = compiler.search(call)?;
    let base = Some(compiler.picked_record(call.record(&call.arguments[1])?, Pick::Located(nearest)));
    let members = vec![("delta_r".to_owned(), Member::Computed(distance))];
    Ok(compiler.record(Shape::Built { base, members }).into())
}

pub fn min_delta_r(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Built {
    let Search { nearest, distance } = compiler.search(call)?;
    let is_alone = compiler.compare_length(nearest.from, Comparison::Equal);
    let infinity = compiler.float_constant(f64::INFINITY);
    Ok(compiler.choose(is_alone, infinity, distance).into())
}

pub fn delta_r(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Built {
    let [one, other] = call.arguments.as_slice() else { return Err(super::kinematics::delta_r_arguments()) };
    let one = compiler.direction(call, one)?;
    let other = compiler.direction(call, other)?;
    let square = compiler.squared_distance(one, other);
    Ok(compiler.real("sqrt", square).into())
}

pub fn delta_phi(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Built {
    let one = compiler.angle(call, &call.arguments[0], "phi")?;
    let other = compiler.angle(call, &call.arguments[1], "phi")?;
    Ok(compiler.arithmetic(Arithmetic::DeltaPhi, one, other).into())
}

pub fn sum(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Built {
    compiler.offsets_of_first(call)?;
    Ok(compiler.record(Shape::Total(call.record(&call.arguments[0])?)).into())
}

pub fn choose(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Built {
    let condition = compiler.plain(&call.arguments[0])?;
    let condition = compiler.condition(&condition)?;
    let parts = [call.record(&call.arguments[1])?, call.record(&call.arguments[2])?];
    Ok(compiler.record(Shape::Chosen(condition, parts)).into())
}

pub fn is_null(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Built {
    Ok(compiler.is_missing(call.record(&call.arguments[0])?)?.into())
}

pub fn if_null(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Built {
    let own = call.record(&call.arguments[0])?;
    let instead = call.record(&call.arguments[1])?;
    let is_missing = compiler.is_missing(own)?;
    Ok(compiler.record(Shape::Chosen(is_missing, [instead, own])).into())
}
