//! The functions of single values that are built from other instructions.

use super::{Argument, Call, Compiler, Term, lists};
use crate::functions::Function;
use crate::program::{Arithmetic, Extreme, Operation, Value};
use crate::{Error, ValueType};

type Built = Result<Term, Error>;

impl Compiler<'_> {
    pub(super) fn floats(&mut self, call: &Call<'_>) -> Result<Vec<Value>, Error> {
        call.arguments.iter().map(|argument| self.float(argument)).collect()
    }

    /// Added from left to right. There is at least one.
    pub(super) fn add_all(&mut self, terms: &[Value]) -> Value {
        terms[1..].iter().fold(terms[0], |sum, &term| self.arithmetic(Arithmetic::Add, sum, term))
    }

    pub(super) fn sum_of_squares(&mut self, values: &[Value]) -> Value {
        let squares: Vec<Value> = values.iter().map(|&x| self.arithmetic(Arithmetic::Multiply, x, x)).collect();
        self.add_all(&squares)
    }

    pub(super) fn norm(&mut self, values: &[Value]) -> Value {
        let square = self.sum_of_squares(values);
        self.real("sqrt", square)
    }
}

pub fn abs(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let x = compiler.number(&call.arguments[0])?;
    let value = if compiler.value_type(x) == ValueType::Float {
        compiler.each(Operation::Abs, &[x], ValueType::Float)
    } else {
        let zero = compiler.int_constant(0);
        let negated = compiler.arithmetic(Arithmetic::Subtract, zero, x);
        compiler.arithmetic(Arithmetic::Max, x, negated)
    };
    Ok(Term { quotient: call.arguments[0].term.quotient.clone(), ..value.into() })
}

pub fn atan2(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let operands = compiler.floats(call)?;
    Ok(compiler.arithmetic(Arithmetic::Atan2, operands[0], operands[1]).into())
}

pub fn hypot(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let sides = compiler.floats(call)?;
    Ok(compiler.norm(&sides).into())
}

pub fn fmod(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    for argument in &call.arguments {
        argument.refuse_quotient()?;
    }
    let dividend = compiler.number(&call.arguments[0])?;
    let divisor = compiler.number(&call.arguments[1])?;
    Ok(compiler.arithmetic(Arithmetic::Remainder, dividend, divisor).into())
}

pub fn modulo(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let remainder = fmod(compiler, call)?.value;
    Ok(compiler.arithmetic(Arithmetic::SignOfDivisor, remainder, call.arguments[1].term.value).into())
}

pub fn int(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    converted(compiler, &call.arguments[0], ValueType::Int)
}

pub fn float(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    converted(compiler, &call.arguments[0], ValueType::Float)
}

fn converted(compiler: &mut Compiler<'_>, argument: &Argument<'_>, value_type: ValueType) -> Built {
    let number = compiler.number(argument)?;
    let mut term = Term::from(compiler.convert(number, value_type));
    if let Some(limit) = argument.term.limit {
        let is_finite = compiler.each(Operation::IsFinite, &[limit], ValueType::Bool);
        let converted = compiler.convert(limit, value_type);
        let converted = compiler.convert(converted, ValueType::Float);
        term.limit = Some(compiler.choose(is_finite, converted, limit));
    }
    Ok(term)
}

pub fn min(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    extreme(compiler, call, Extreme::Least)
}

pub fn max(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    extreme(compiler, call, Extreme::Greatest)
}

fn extreme(compiler: &mut Compiler<'_>, call: &Call<'_>, extreme: Extreme) -> Built {
    if call.arguments.len() == 1 {
        return lists::extreme(compiler, call, extreme);
    }
    let (name, arithmetic) = match extreme {
        Extreme::Least => ("min", Arithmetic::Min),
        Extreme::Greatest => ("max", Arithmetic::Max),
    };
    if call.arguments.iter().any(|argument| compiler.value_type(argument.term.value) != ValueType::Bool) {
        let sources: Vec<_> = call.arguments.iter().map(|argument| argument.expr.clone()).collect();
        Function::refuse_conditions(name, &sources).map_err(Error::Type)?;
    }
    let mut best = call.arguments[0].clone();
    for argument in &call.arguments[1..] {
        best.term = compiler.ordinary(arithmetic, &best, argument)?;
    }
    Ok(best.term)
}

pub fn choose(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let condition = compiler.condition(&call.arguments[0])?;
    let yes = &call.arguments[1];
    let no = &call.arguments[2];
    let values = compiler.alike(yes, no)?;
    let mut term = Term::from(compiler.choose(condition, values[0], values[1]));
    term.quotient = compiler.quotient_among(&[yes, no]);
    if yes.term.limit.is_some() || no.term.limit.is_some() {
        let limits = [compiler.limit(&yes.term), compiler.limit(&no.term)];
        term.limit = Some(compiler.choose(condition, limits[0], limits[1]));
    }
    Ok(term)
}

pub fn is_nan(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let operands = compiler.floats(call)?;
    Ok(compiler.each(Operation::IsNan, &operands, ValueType::Bool).into())
}

pub fn is_finite(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let operands = compiler.floats(call)?;
    Ok(compiler.each(Operation::IsFinite, &operands, ValueType::Bool).into())
}

pub fn is_null(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    Ok(compiler.each(Operation::IsNull, &[call.arguments[0].term.value], ValueType::Bool).into())
}

pub fn if_null(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Built {
    let values = compiler.alike(&call.arguments[0], &call.arguments[1])?;
    let quotient = compiler.quotient_among(&[&call.arguments[0], &call.arguments[1]]);
    Ok(Term { quotient, ..compiler.if_null(values[0], values[1]).into() })
}
