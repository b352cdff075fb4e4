//! Adds instructions to the program, each only once, and brings constants, rows and lists together.

use super::{Compiler, position_in};
use crate::ValueType;
use crate::functions::Function;
use crate::program::{Arithmetic, Domain, Instruction, Operation, Value};
use crate::syntax::Comparison;

impl Compiler<'_> {
    pub(super) fn value_type(&self, value: Value) -> ValueType {
        self.program.instructions[value.0].value_type
    }

    pub(super) fn domain(&self, value: Value) -> Domain {
        self.program.instructions[value.0].domain
    }

    /// The offsets of a list.
    pub(super) fn offsets(&self, value: Value) -> Option<Value> {
        if let Domain::Items(offsets) = self.domain(value) { Some(offsets) } else { None }
    }

    pub(super) fn emit(
        &mut self,
        operation: Operation,
        operands: &[Value],
        value_type: ValueType,
        domain: Domain,
    ) -> Value {
        let instruction = Instruction { operation, operands: operands.to_vec(), value_type, domain };
        *self.emitted.entry(instruction).or_insert_with_key(|instruction| {
            self.program.instructions.push(instruction.clone());
            self.program.sources.push(self.source.clone());
            Value(self.program.instructions.len() - 1)
        })
    }

    /// An operation on each row or, if any operand is a list, on each item.
    pub(super) fn each(&mut self, operation: Operation, operands: &[Value], value_type: ValueType) -> Value {
        let domain = self.joint_domain(operands);
        let takes_scalars = matches!(operation, Operation::Arithmetic(_) | Operation::Compare(_));
        let mut operands = operands.to_vec();
        for operand in &mut operands {
            if !(takes_scalars && self.domain(*operand) == Domain::Constant) {
                *operand = self.spread(*operand, domain);
            }
        }
        self.emit(operation, &operands, value_type, domain)
    }

    /// 0 for rows, 1 for the items of their lists, 2 for the items of lists of lists.
    pub(super) fn depth(&self, domain: Domain) -> usize {
        if let Domain::Items(offsets) = domain { 1 + self.depth(self.domain(offsets)) } else { 0 }
    }

    /// The offsets of the lists around these whose items are `depth` deep, or these if they are no deeper.
    pub(super) fn offsets_at(&self, offsets: Value, depth: usize) -> Value {
        match self.domain(offsets) {
            outer @ Domain::Items(outer_offsets) if self.depth(outer) >= depth => self.offsets_at(outer_offsets, depth),
            _ => offsets,
        }
    }

    /// The domain in which these meet. For lists, it checks that they are equally long.
    pub(super) fn joint_domain(&mut self, values: &[Value]) -> Domain {
        values.iter().fold(Domain::Constant, |joint, &value| self.joint(joint, self.domain(value)))
    }

    /// Lists of unequal depth are checked when the shallower is spread.
    pub(super) fn joint(&mut self, one: Domain, other: Domain) -> Domain {
        match (one, other) {
            (Domain::Items(offsets), Domain::Items(other_offsets)) if self.depth(one) == self.depth(other) => {
                Domain::Items(self.same_offsets(offsets, other_offsets))
            }
            _ if one == Domain::Constant || self.depth(other) > self.depth(one) => other,
            _ => one,
        }
    }

    /// What must be computed for a value to be known to fit a domain of its depth.
    pub(super) fn length_check(&mut self, value: Value, domain: Domain) -> Option<Value> {
        let own = self.domain(value);
        match self.joint(own, domain) {
            joint @ Domain::Items(checked) if joint != own => Some(checked),
            _ => None,
        }
    }

    fn same_offsets(&mut self, one: Value, other: Value) -> Value {
        let covers = |checked: Value, offsets: Value| {
            let instruction = &self.program.instructions[checked.0];
            checked == offsets
                || (instruction.operation == Operation::SameOffsets && instruction.operands.contains(&offsets))
        };
        if covers(one, other) {
            return one;
        }
        if covers(other, one) {
            return other;
        }
        let outer = self.joint_domain(&[one, other]);
        let same = self.emit(Operation::SameOffsets, &[one, other], ValueType::Int, outer);
        self.program.sources[same.0] = self.program.sources[one.0].clone();
        same
    }

    /// Repeats a constant or a row's value as often as a wider domain needs.
    pub(super) fn spread(&mut self, value: Value, domain: Domain) -> Value {
        match (self.domain(value), domain) {
            (Domain::Constant, Domain::Rows | Domain::Items(_)) => {
                self.emit(Operation::Repeat, &[value], self.value_type(value), domain)
            }
            (own, Domain::Items(offsets)) if self.depth(own) < self.depth(domain) => {
                let outer = self.domain(offsets);
                let value = self.spread(value, outer);
                let owners = self.emit(Operation::Owners, &[offsets], ValueType::Int, domain);
                self.gather_from(value, outer, owners)
            }
            _ => value,
        }
    }

    pub(super) fn gather(&mut self, values: Value, positions: Value) -> Value {
        self.emit(Operation::Gather, &[values, positions], self.value_type(values), self.domain(positions))
    }

    /// For positions that were found in the domain `from`, which the values are checked to fit.
    pub(super) fn gather_from(&mut self, values: Value, from: Domain, positions: Value) -> Value {
        let mut operands = vec![values, positions];
        operands.extend(self.length_check(values, from));
        self.emit(Operation::Gather, &operands, self.value_type(values), self.domain(positions))
    }

    pub(super) fn offsets_of(&mut self, lengths: Value) -> Value {
        self.emit(Operation::OffsetsOf, &[lengths], ValueType::Int, self.domain(lengths))
    }

    /// Lists of these lengths, each of which counts up from its start.
    pub(super) fn runs(&mut self, starts: Value, lengths: Value) -> Value {
        let offsets = self.offsets_of(lengths);
        self.emit(Operation::Runs, &[offsets, starts], ValueType::Int, Domain::Items(offsets))
    }

    pub(super) fn constant(&mut self, operation: Operation, value_type: ValueType) -> Value {
        self.emit(operation, &[], value_type, Domain::Constant)
    }

    pub(super) fn int_constant(&mut self, value: i128) -> Value {
        self.constant(Operation::Int(value), ValueType::Int)
    }

    pub(super) fn float_constant(&mut self, value: f64) -> Value {
        self.constant(Operation::Float(value.to_bits()), ValueType::Float)
    }

    pub(super) fn text_constant(&mut self, text: &str) -> Value {
        let position = position_in(&mut self.program.texts, text);
        self.constant(Operation::Text(position), ValueType::Text)
    }

    pub(super) fn arithmetic(&mut self, arithmetic: Arithmetic, left: Value, right: Value) -> Value {
        let operands = self.promote([left, right]);
        self.each(Operation::Arithmetic(arithmetic), &operands, self.value_type(operands[0]))
    }

    /// Compares two numbers or conditions.
    pub(super) fn compare(&mut self, comparison: Comparison, left: Value, right: Value) -> Value {
        let operands = self.promote([left, right]);
        self.each(Operation::Compare(comparison), &operands, ValueType::Bool)
    }

    pub(super) fn not(&mut self, condition: Value) -> Value {
        self.each(Operation::Not, &[condition], ValueType::Bool)
    }

    pub(super) fn choose(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.each(Operation::Choose, &[condition, yes, no], self.value_type(yes))
    }

    pub(super) fn if_null(&mut self, value: Value, instead: Value) -> Value {
        let is_null = self.each(Operation::IsNull, &[value], ValueType::Bool);
        self.choose(is_null, instead, value)
    }

    pub(super) fn keep_if(&mut self, value: Value, condition: Value) -> Value {
        self.each(Operation::KeepIf, &[value, condition], self.value_type(value))
    }

    /// Applies one of the table's functions of a float.
    pub(super) fn real(&mut self, name: &str, value: Value) -> Value {
        self.each(Operation::Real(Function::known(name)), &[value], ValueType::Float)
    }
}
