//! What is decided while compiling: the values of constants, and the branches that they rule out.

use super::{Argument, Call, Compiled, Compiler, GeneralCall, calls};
use crate::functions::Function;
use crate::program::{Domain, Value};
use crate::{Constant, Error, Expr, Program};

impl Compiler<'_> {
    /// `where`. A branch that a constant rules out may name columns that do not exist. It is read only if it widens
    /// the result, to floats or to a list.
    pub(super) fn conditional(
        &mut self,
        expr: &Expr,
        function: Function,
        arguments: &[Expr],
    ) -> Result<Compiled, Error> {
        let condition = self.any_argument(&arguments[0])?;
        let plain = self.plain(&condition)?;
        let holds = self.condition(&plain)?;
        let Some(Constant::Bool(holds)) = self.value_of_constant(holds) else {
            let arguments = vec![condition, self.any_argument(&arguments[1])?, self.any_argument(&arguments[2])?];
            return self.general_call(function, &GeneralCall { expr, arguments });
        };
        let taken = self.any_argument(&arguments[if holds { 1 } else { 2 }])?;
        if taken.record().is_some() {
            return Ok(taken.compiled);
        }
        let term = self.plain(&taken)?.term;
        let mut trial = self.clone();
        let Ok(other) = trial.argument(&arguments[if holds { 2 } else { 1 }]) else { return Ok(Compiled::Term(term)) };
        let is_alike = trial.value_type(other.term.value) == trial.value_type(term.value)
            && trial.depth(trial.domain(other.term.value)) <= trial.depth(trial.domain(term.value));
        if is_alike {
            return Ok(Compiled::Term(term));
        }
        *self = trial;
        let taken = Argument { expr: taken.expr, term };
        let arguments = if holds { vec![plain, taken, other] } else { vec![plain, other, taken] };
        calls::choose(self, &Call { expr, arguments }).map(Compiled::Term)
    }

    /// What a value that reads no column comes to.
    pub(super) fn value_of_constant(&self, value: Value) -> Option<Constant> {
        // A plan cannot call an input, and a task must compile as its plan did.
        let is_known = self.domain(value) == Domain::Constant && !self.program.calls_for(value);
        if is_known { Program { outputs: vec![value], ..self.program.clone() }.constant() } else { None }
    }
}
