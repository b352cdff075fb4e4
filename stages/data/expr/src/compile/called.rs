//! Checks a call of an input against its signature.

use super::{Argument, Compiler, Term};
use crate::functions::Function;
use crate::program::{Domain, Operation, Value};
use crate::syntax::Comparison;
use crate::{Callable, Error, Expr, Parameter, Takes, ValueType, Wanted, unknown_name};

impl Compiler<'_> {
    /// Lets expressions call these inputs.
    pub fn calling(mut self, callables: &[Callable]) -> Self {
        self.program.callables = callables.to_vec();
        self
    }

    pub(super) fn called(&mut self, spelling: &str, arguments: &[Expr]) -> Result<Term, Error> {
        let (name, wanted) = Wanted::split(spelling);
        let Some(callable) = self.program.callables.iter().position(|callable| callable.name == name) else {
            return Err(self.unknown_function(spelling));
        };
        let signature = self.program.callables[callable].signature.clone();
        if wanted == Wanted::Error && !signature.has_errors {
            return Err(Error::Type(format!("only a histogram has `.error`. This input is `{name}{signature}`")));
        }
        if arguments.len() != signature.parameters.len() {
            return Err(Error::Type(format!(
                "`{name}{signature}` takes {} argument(s), not {}",
                signature.parameters.len(),
                arguments.len()
            )));
        }

        let mut operands = Vec::new();
        for (parameter, expr) in signature.parameters.iter().zip(arguments) {
            let argument = self.argument(expr)?;
            let operand = self.operand_for(parameter, &argument);
            operands.push(operand.map_err(|cause| Error::Type(format!("in `{name}{signature}`, {cause}")))?);
        }
        let domain = self.joint_domain(&operands);
        for operand in &mut operands {
            if self.domain(*operand) != Domain::Constant {
                *operand = self.spread(*operand, domain);
            }
        }
        let result = self.emit(Operation::Call { callable, wanted }, &operands, ValueType::Float, domain);
        if !signature.is_condition && wanted != Wanted::Outside {
            return Ok(result.into());
        }
        let zero = self.float_constant(0.0);
        Ok(self.compare(Comparison::Unequal, result, zero).into())
    }

    fn unknown_function(&self, spelling: &str) -> Error {
        let mut names = Vec::new();
        for Callable { name, signature, .. } in &self.program.callables {
            names.push(name.clone());
            if signature.has_errors {
                names.push(format!("{name}{}", Wanted::Error.suffix()));
            }
        }
        names.extend(Function::names().map(str::to_owned));
        Error::Type(unknown_name("function", spelling, names))
    }

    fn operand_for(&mut self, parameter: &Parameter, argument: &Argument<'_>) -> Result<Value, String> {
        let Parameter { name, takes, choices } = parameter;
        let expr = argument.expr;
        let value = argument.term.value;
        match (takes, self.value_type(value)) {
            (Takes::Text, ValueType::Text) => {}
            (Takes::Text, _) => return Err(format!("`{name}` takes text in quotes, and `{expr}` is a number")),
            (_, ValueType::Text) => return Err(format!("`{name}` takes a number, and `{expr}` is text")),
            (Takes::Integer, ValueType::Float) => {
                return Err(format!("`{name}` takes an integer, and `{expr}` is a float. Write `int({expr})`"));
            }
            _ => {}
        }
        let written = match self.program.instructions[value.0].operation {
            Operation::Text(text) => Some(self.program.texts[text].clone()),
            Operation::Int(integer) => Some(integer.to_string()),
            _ => None,
        };
        if let Some(written) = written
            && !choices.is_empty()
            && !choices.contains(&written)
        {
            return Err(unknown_name(&format!("`{name}`"), &written, choices));
        }
        Ok(self.convert(value, takes.value_type()))
    }
}
