//! Calls an input for a block of rows or items, leaving out those whose arguments are unknown.

use super::block::{Buffers, Lanes, ValueBlock, both_valid};
use super::inputs::Inputs;
use super::loops;
use crate::{Bitmap, Callable, Operand, Takes, Tally, Wanted};

/// The result is null where an argument is null or NaN, and where the input has no value.
pub fn call<'a>(
    callable: &Callable,
    wanted: Wanted,
    arguments: &[&ValueBlock<'a>],
    len: usize,
    inputs: &Inputs<'a>,
    buffers: &mut Buffers,
) -> ValueBlock<'a> {
    let evaluator = callable.evaluator.as_ref().expect("a task has the inputs that it calls");
    let mut known = None;
    let mut operands = Vec::new();
    for (parameter, block) in callable.signature.parameters.iter().zip(arguments) {
        known = both_valid(known.as_ref(), block.valid.as_ref(), len);
        operands.push(match parameter.takes {
            Takes::Number => {
                known = both_valid(known.as_ref(), where_not_nan(block.floats()).as_ref(), len);
                Operand::Numbers(block.floats().into())
            }
            Takes::Integer => Operand::Integers(block.positions()),
            Takes::Text => Operand::Texts(inputs.texts(block)),
        });
    }

    let mut tally = Tally::default();
    let mut evaluate = |operands: &[Operand<'_>], results: &mut [f64]| {
        tally.calls = results.len() as u64;
        if !results.is_empty() {
            evaluator.evaluate(wanted, operands, results, &mut tally);
        }
    };
    let mut results = buffers.floats(len);
    match known {
        None => evaluate(&operands, &mut results),
        Some(known) => {
            let positions = Vec::from_iter((0..len).filter(|&position| known.get(position)));
            let mut found = vec![0.0; positions.len()];
            evaluate(&Vec::from_iter(operands.iter().map(|operand| taken(operand, &positions))), &mut found);
            results.fill(f64::NAN);
            for (position, value) in positions.into_iter().zip(found) {
                results[position] = value;
            }
        }
    }
    if wanted != Wanted::Outside {
        callable.tally.lock().expect("adding to a tally does not panic").add(&tally);
    }
    let valid = where_not_nan(&results);
    ValueBlock::new(Lanes::Float(results.into()), valid)
}

/// `None` if that is everywhere.
fn where_not_nan(values: &[f64]) -> Option<Bitmap> {
    loops::any(values, f64::is_nan).then(|| Bitmap::from_fn(values.len(), |position| !values[position].is_nan()))
}

fn taken<'a>(operand: &Operand<'a>, positions: &[usize]) -> Operand<'a> {
    fn take<T: Copy>(values: &[T], positions: &[usize]) -> Vec<T> {
        if values.len() == 1 { values.to_vec() } else { positions.iter().map(|&position| values[position]).collect() }
    }
    match operand {
        Operand::Numbers(values) => Operand::Numbers(take(values, positions).into()),
        Operand::Integers(values) => Operand::Integers(take(values, positions).into()),
        Operand::Texts(values) => Operand::Texts(take(values, positions)),
    }
}
