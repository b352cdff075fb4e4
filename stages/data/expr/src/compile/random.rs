//! Random numbers that follow from the event's id, and so are the same in every run and under every variation.

use super::{Compiled, Compiler, GeneralCall};
use crate::program::{Distribution, Domain, Operation, Value};
use crate::{Error, ValueType};

impl Compiler<'_> {
    fn mix(&mut self, state: Value, value: Value) -> Value {
        self.each(Operation::Mix, &[state, value], ValueType::Int)
    }

    fn draw(&mut self, call: &GeneralCall<'_>, distribution: Distribution) -> Result<Compiled, Error> {
        let Some(event) = self.event else {
            return Err(Error::Type(format!("`{}` needs the event's id: define it in a `select`", call.expr)));
        };
        let zero = self.int_constant(0);
        let mut state = self.spread(zero, Domain::Rows);
        for column in event {
            let id = self.load(column)?.value;
            state = self.mix(state, id);
        }
        for argument in &call.arguments {
            let Domain::Items(offsets) = self.argument_domain(argument)? else {
                let value = self.plain(argument)?.term.value;
                state = self.mix(state, value);
                continue;
            };
            for level in 1..=self.depth(Domain::Items(offsets)) {
                let indices = self.indices(self.offsets_at(offsets, level));
                state = self.mix(state, indices);
            }
        }
        Ok(self.each(Operation::Draw(distribution), &[state], ValueType::Float).into())
    }
}

pub fn uniform(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Result<Compiled, Error> {
    compiler.draw(call, Distribution::Uniform)
}

pub fn normal(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Result<Compiled, Error> {
    compiler.draw(call, Distribution::Normal)
}
