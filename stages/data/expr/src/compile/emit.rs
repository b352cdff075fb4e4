//! Adds instructions to the program, each only once, and brings constants, rows and lists together.

use super::{Compiler, function, position_in};
use crate::ValueType;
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

    /// The domain in which these meet. For lists, it checks that they are equally long.
    pub(super) fn joint_domain(&mut self, values: &[Value]) -> Domain {
        let mut joint = Domain::Constant;
        for &value in values {
            joint = match (joint, self.domain(value)) {
                (Domain::Items(one), Domain::Items(other)) => Domain::Items(self.same_offsets(one, other)),
                (Domain::Items(_), _) | (_, Domain::Constant) => joint,
                (_, domain) => domain,
            };
        }
        joint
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
        let same = self.emit(Operation::SameOffsets, &[one, other], ValueType::Int, Domain::Rows);
        self.program.sources[same.0] = self.program.sources[one.0].clone();
        same
    }

    /// Repeats a constant or a row's value as often as a wider domain needs.
    pub(super) fn spread(&mut self, value: Value, domain: Domain) -> Value {
        match (self.domain(value), domain) {
            (Domain::Constant, Domain::Rows | Domain::Items(_)) => {
                self.emit(Operation::Repeat, &[value], self.value_type(value), domain)
            }
            (Domain::Rows, Domain::Items(offsets)) => {
                let owners = self.emit(Operation::Owners, &[offsets], ValueType::Int, domain);
                self.gather(value, owners)
            }
            _ => value,
        }
    }

    pub(super) fn gather(&mut self, values: Value, positions: Value) -> Value {
        self.emit(Operation::Gather, &[values, positions], self.value_type(values), self.domain(positions))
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

    /// Of two numbers or conditions.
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
        self.each(Operation::Real(function(name)), &[value], ValueType::Float)
    }
}
