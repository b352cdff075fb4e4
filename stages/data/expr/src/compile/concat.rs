//! `concat`: the items of several lists or collections in one.

use super::records::Shape;
use super::{Compiled, Compiler, GeneralCall};
use crate::program::{Arithmetic, Domain, Operation, SOURCE_SHIFT, Value};
use crate::{Error, ValueType};

/// Where the items come from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Concatenation {
    /// The offsets of each source.
    sources: Vec<Value>,
    /// As [`Operation::Interleave`] gives them.
    pub positions: Value,
}

impl Compiler<'_> {
    /// The offsets of its outermost lists. A single value or object is a list of one.
    pub(super) fn list_of(&mut self, domain: Domain) -> Value {
        if let Domain::Items(offsets) = domain {
            return self.offsets_at(offsets, 1);
        }
        let one = self.int_constant(1);
        let ones = self.spread(one, Domain::Rows);
        self.offsets_of(ones)
    }

    /// `None` if some are text and some are not.
    pub(super) fn in_one_type(&mut self, values: &[Value]) -> Option<Vec<Value>> {
        let types = Vec::from_iter(values.iter().map(|&value| self.value_type(value)));
        let common = if types.iter().all(|&own| own == types[0]) {
            types[0]
        } else if types.contains(&ValueType::Text) {
            return None;
        } else if types.contains(&ValueType::Float) {
            ValueType::Float
        } else {
            ValueType::Int
        };
        Some(values.iter().map(|&value| self.convert(value, common)).collect())
    }

    pub(super) fn source_of_each(&mut self, layout: &Concatenation) -> Value {
        let shift = self.int_constant(SOURCE_SHIFT.into());
        self.arithmetic(Arithmetic::ShiftRight, layout.positions, shift)
    }

    /// Concatenates values of one type, one for each source. Gives `None` if only some are lists of lists.
    pub(super) fn concatenated(&mut self, layout: &Concatenation, values: &[Value]) -> Option<Value> {
        let depths = Vec::from_iter(values.iter().map(|&value| self.depth(self.domain(value)).max(1)));
        if depths.iter().any(|&depth| depth != depths[0]) {
            return None;
        }
        let mut sources = Vec::new();
        let mut checks = Vec::new();
        let mut positions = layout.positions;
        if depths[0] == 1 {
            for (&value, &offsets) in values.iter().zip(&layout.sources) {
                let items = self.spread(value, Domain::Items(offsets));
                checks.extend(self.length_check(items, Domain::Items(offsets)));
                sources.push(items);
            }
        } else {
            let mut starts = Vec::new();
            let mut lengths = Vec::new();
            for (source, &value) in (0..).zip(values) {
                let inner = self.offsets(value)?;
                let own_starts = self.starts(inner);
                let mark = self.int_constant(source << SOURCE_SHIFT);
                starts.push(self.arithmetic(Arithmetic::Add, own_starts, mark));
                lengths.push(self.length(inner));
            }
            let starts = self.concatenated(layout, &starts)?;
            let lengths = self.concatenated(layout, &lengths)?;
            positions = self.runs(starts, lengths);
            sources = values.to_vec();
        }
        let operands = [vec![positions], sources, checks].concat();
        let operation = Operation::GatherAmong(values.len());
        Some(self.emit(operation, &operands, self.value_type(values[0]), self.domain(positions)))
    }
}

pub fn concat(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Result<Compiled, Error> {
    let mut sources = Vec::new();
    for argument in &call.arguments {
        let domain = compiler.argument_domain(argument)?;
        sources.push(compiler.list_of(domain));
    }
    let lengths = Vec::from_iter(sources.iter().map(|&offsets| compiler.length(offsets)));
    let total = compiler.add_all(&lengths);
    let offsets = compiler.offsets_of(total);
    let positions = compiler.emit(Operation::Interleave, &sources, ValueType::Int, Domain::Items(offsets));
    let layout = Concatenation { sources, positions };

    if call.arguments.iter().any(|argument| argument.record().is_some()) {
        let mut parts = Vec::new();
        for argument in &call.arguments {
            compiler.refuse_nested(call, argument)?;
            parts.push(call.record(argument)?);
        }
        return Ok(compiler.record(Shape::Concatenated(layout, parts)).into());
    }
    let values = Vec::from_iter(compiler.plain_call(call)?.arguments.iter().map(|argument| argument.term.value));
    let refusal = |what: &str| Error::Type(format!("in `{}`, only some of the lists hold {what}", call.expr));
    let values = compiler.in_one_type(&values).ok_or_else(|| refusal("text"))?;
    Ok(compiler.concatenated(&layout, &values).ok_or_else(|| refusal("lists"))?.into())
}
