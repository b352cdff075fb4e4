//! Comparisons, three-valued logic on bitmaps, and conversions.

use super::block::{Buffers, CHECKED, Lanes, ValueBlock, both_valid};
use super::loops;
use crate::syntax::Comparison;
use crate::{Bitmap, ValueType};

pub fn compare<'a>(comparison: Comparison, [left, right]: [&ValueBlock<'a>; 2], len: usize) -> ValueBlock<'a> {
    let mut valid = both_valid(left.valid.as_ref(), right.valid.as_ref(), len);
    let holds = match (&left.lanes, &right.lanes) {
        (Lanes::Float(a), Lanes::Float(b)) => {
            if loops::any(a, f64::is_nan) || loops::any(b, f64::is_nan) {
                let are_numbers = loops::test(len, a, b, |a, b| !(a.is_nan() | b.is_nan()));
                valid = both_valid(valid.as_ref(), Some(&are_numbers), len);
            }
            compare_slices(comparison, a, b, len)
        }
        (Lanes::Int(a), Lanes::Int(b)) => compare_slices(comparison, a, b, len),
        _ => compare_slices(comparison, &left.wide(), &right.wide(), len),
    };
    ValueBlock::new(Lanes::Bool(holds), valid)
}

pub fn compare_slices<T: Copy + PartialOrd>(comparison: Comparison, a: &[T], b: &[T], len: usize) -> Bitmap {
    match comparison {
        Comparison::Less => loops::test(len, a, b, |a, b| a < b),
        Comparison::AtMost => loops::test(len, a, b, |a, b| a <= b),
        Comparison::Equal => loops::test(len, a, b, |a, b| a == b),
        Comparison::Greater => compare_slices(Comparison::Less, b, a, len),
        Comparison::AtLeast => compare_slices(Comparison::AtMost, b, a, len),
        Comparison::Unequal => compare_slices(Comparison::Equal, a, b, len).not(),
    }
}

pub fn test_floats<'a>(operand: &ValueBlock<'a>, holds: impl Fn(f64) -> bool) -> ValueBlock<'a> {
    let values = operand.floats();
    ValueBlock::new(Lanes::Bool(loops::test(values.len(), values, values, |x, _| holds(x))), operand.valid.clone())
}

pub fn not<'a>(operand: &ValueBlock<'a>) -> ValueBlock<'a> {
    ValueBlock { lanes: Lanes::Bool(operand.fails()), valid: operand.valid.clone() }
}

pub fn and<'a>([left, right]: [&ValueBlock<'a>; 2]) -> ValueBlock<'a> {
    let holds = left.holds().and(right.holds());
    let may_be_unknown = left.valid.is_some() || right.valid.is_some();
    let valid = may_be_unknown.then(|| holds.or(&left.fails()).or(&right.fails()));
    ValueBlock::new(Lanes::Bool(holds), valid)
}

pub fn or<'a>([left, right]: [&ValueBlock<'a>; 2]) -> ValueBlock<'a> {
    let holds = left.holds().or(right.holds());
    let valid = both_valid(left.valid.as_ref(), right.valid.as_ref(), holds.len()).map(|both| both.or(&holds));
    ValueBlock::new(Lanes::Bool(holds), valid)
}

/// `yes` where the condition holds, `no` where it fails, and null where it is unknown.
pub fn choose<'a>([condition, yes, no]: [&ValueBlock<'a>; 3], len: usize, buffers: &mut Buffers) -> ValueBlock<'a> {
    let holds = condition.holds();
    let lanes = match (&yes.lanes, &no.lanes) {
        (Lanes::Bool(a), Lanes::Bool(b)) => Lanes::Bool(holds.choose(a, b)),
        (Lanes::Float(a), Lanes::Float(b)) => Lanes::Float(loops::choose(buffers.floats(len), holds, a, b).into()),
        (Lanes::Int(a), Lanes::Int(b)) => Lanes::Int(loops::choose(buffers.ints(len), holds, a, b).into()),
        _ => Lanes::narrowest(loops::choose(vec![0; len], holds, &yes.wide(), &no.wide())),
    };
    let may_be_null = yes.valid.is_some() || no.valid.is_some();
    let chosen = may_be_null.then(|| holds.choose(&yes.valid_bits(len), &no.valid_bits(len)));
    ValueBlock::new(lanes, both_valid(condition.valid.as_ref(), chosen.as_ref(), len))
}

/// A constant, `len` times.
pub fn repeat<'a>(constant: &ValueBlock<'a>, len: usize, buffers: &mut Buffers) -> ValueBlock<'a> {
    fn filled<T: Copy>(mut buffer: Vec<T>, value: T) -> Vec<T> {
        buffer.fill(value);
        buffer
    }
    let lanes = match &constant.lanes {
        Lanes::Bool(bits) => Lanes::Bool(Bitmap::filled(len, bits.get(0))),
        Lanes::Int(values) => Lanes::Int(filled(buffers.ints(len), values[0]).into()),
        Lanes::Wide(values) => Lanes::Wide(vec![values[0]; len]),
        Lanes::Float(values) => Lanes::Float(filled(buffers.floats(len), values[0]).into()),
        Lanes::Offsets(_) => unreachable!("{CHECKED}"),
    };
    ValueBlock::new(lanes, both_valid(constant.valid.as_ref(), None, len))
}

/// `None` if a float is too large for an integer.
pub fn convert<'a>(
    operand: &ValueBlock<'a>,
    to: ValueType,
    len: usize,
    buffers: &mut Buffers,
) -> Option<ValueBlock<'a>> {
    let lanes = match (&operand.lanes, to) {
        (Lanes::Bool(bits), ValueType::Int) => {
            let mut values = buffers.ints(len);
            for (position, value) in values.iter_mut().enumerate() {
                *value = bits.get(position).into();
            }
            Lanes::Int(values.into())
        }
        (Lanes::Bool(bits), _) => {
            let mut values = buffers.floats(len);
            for (position, value) in values.iter_mut().enumerate() {
                *value = bits.get(position).into();
            }
            Lanes::Float(values.into())
        }
        (Lanes::Int(values), _) => Lanes::Float(loops::map(buffers.floats(len), values, |value| value as f64).into()),
        (Lanes::Wide(values), _) => Lanes::Float(loops::map(buffers.floats(len), values, |value| value as f64).into()),
        _ => return truncate(operand, len, buffers),
    };
    Some(ValueBlock { lanes, valid: operand.valid.clone() })
}

/// Rounds towards 0. NaN and infinity become null.
fn truncate<'a>(operand: &ValueBlock<'a>, len: usize, buffers: &mut Buffers) -> Option<ValueBlock<'a>> {
    let values = operand.floats();
    if !loops::any(values, |value| !(value.abs() < i64::MAX as f64)) {
        let lanes = Lanes::Int(loops::map(buffers.ints(len), values, |value| value as i64).into());
        return Some(ValueBlock { lanes, valid: operand.valid.clone() });
    }
    let is_finite = test_floats(operand, f64::is_finite);
    let mut results = vec![0; len];
    for position in (0..len).filter(|&position| is_finite.holds().get(position)) {
        if values[position].abs() >= i128::MAX as f64 {
            return None;
        }
        results[position] = values[position] as i128;
    }
    Some(ValueBlock::new(Lanes::narrowest(results), Some(is_finite.holds().clone())))
}
