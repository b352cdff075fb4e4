//! Arithmetic on floats, and exact arithmetic on integers.

use std::f64::consts::{PI, TAU};

use super::block::{Buffers, CHECKED, Lanes, ValueBlock, both_valid};
use super::loops::{any, test, zip, zip_checked};
use crate::program::Arithmetic;

pub fn of_floats<'a>(
    arithmetic: Arithmetic,
    [left, right]: [&ValueBlock<'a>; 2],
    len: usize,
    buffers: &mut Buffers,
) -> ValueBlock<'a> {
    let mut results = buffers.floats(len);
    of_slices(arithmetic, &mut results, left.floats(), right.floats());
    ValueBlock {
        lanes: Lanes::Float(results.into()),
        valid: both_valid(left.valid.as_ref(), right.valid.as_ref(), len),
    }
}

pub fn of_slices(arithmetic: Arithmetic, out: &mut [f64], a: &[f64], b: &[f64]) {
    match arithmetic {
        Arithmetic::Add => zip(out, a, b, |a, b| a + b),
        Arithmetic::Subtract => zip(out, a, b, |a, b| a - b),
        Arithmetic::Multiply => zip(out, a, b, |a, b| a * b),
        Arithmetic::Divide => zip(out, a, b, |a, b| a / b),
        Arithmetic::Min => zip(out, a, b, |a, b| if a <= b || a.is_nan() { a } else { b }),
        Arithmetic::Max => zip(out, a, b, |a, b| if a >= b || a.is_nan() { a } else { b }),
        Arithmetic::SignOfDivisor => zip(out, a, b, sign_of_divisor),
        Arithmetic::DeltaPhi => zip(out, a, b, delta_phi),
        Arithmetic::FloorDivide => zip(out, a, b, floor_divide),
        Arithmetic::Remainder => zip(out, a, b, libm::fmod),
        Arithmetic::Power => zip(out, a, b, libm::pow),
        Arithmetic::Atan2 => zip(out, a, b, libm::atan2),
        Arithmetic::BitAnd | Arithmetic::BitOr | Arithmetic::ShiftLeft | Arithmetic::ShiftRight => {
            unreachable!("{CHECKED}")
        }
    }
}

/// In 64 bits where that does not overflow, and else in 128. `None` if those overflow too.
pub fn of_integers<'a>(
    arithmetic: Arithmetic,
    [left, right]: [&ValueBlock<'a>; 2],
    len: usize,
    buffers: &mut Buffers,
) -> Option<ValueBlock<'a>> {
    let mut valid = both_valid(left.valid.as_ref(), right.valid.as_ref(), len);
    if let (Lanes::Int(a), Lanes::Int(b)) = (&left.lanes, &right.lanes) {
        let mut results = buffers.ints(len);
        if in_64_bits(arithmetic, a, b, &mut results) {
            return Some(ValueBlock { lanes: Lanes::Int(results.into()), valid });
        }
        buffers.free(Lanes::Int(results.into()).into());
    }

    let a = left.wide();
    let b = right.wide();
    let is_defined = match arithmetic {
        Arithmetic::FloorDivide | Arithmetic::Remainder => Some(test(b.len(), &b, &b, |divisor, _| divisor != 0)),
        Arithmetic::ShiftLeft | Arithmetic::ShiftRight => Some(test(b.len(), &b, &b, |count, _| count >= 0)),
        _ => None,
    };
    valid = both_valid(valid.as_ref(), is_defined.as_ref(), len);
    let mut results = vec![0; len];
    for (position, result) in results.iter_mut().enumerate() {
        if valid.as_ref().is_none_or(|valid| valid.get(position)) {
            *result = in_128_bits(arithmetic, a[position.min(a.len() - 1)], b[position.min(b.len() - 1)])?;
        }
    }
    Some(ValueBlock::new(Lanes::narrowest(results), valid))
}

/// Whether every result is right.
fn in_64_bits(arithmetic: Arithmetic, a: &[i64], b: &[i64], out: &mut [i64]) -> bool {
    let or_doubt = |result: Option<i64>| (result.unwrap_or(0), result.is_none());
    let exact = |result: i64| (result, false);
    let is_doubtful = match arithmetic {
        // These tests for overflow, unlike the processor's flag, exist for vectors.
        Arithmetic::Add => zip_checked(out, a, b, |a, b| {
            let sum = a.wrapping_add(b);
            (sum, (a ^ sum) & (b ^ sum) < 0)
        }),
        Arithmetic::Subtract => zip_checked(out, a, b, |a, b| {
            let difference = a.wrapping_sub(b);
            (difference, (a ^ b) & (a ^ difference) < 0)
        }),
        Arithmetic::Multiply => zip_checked(out, a, b, |a, b| (a.wrapping_mul(b), (a as f64 * b as f64).abs() > 9e18)),
        Arithmetic::ShiftLeft | Arithmetic::ShiftRight if any(b, |count| !(0..64).contains(&count)) => true,
        Arithmetic::ShiftLeft => zip_checked(out, a, b, |a, count| (a << count, a << count >> count != a)),
        Arithmetic::ShiftRight => zip_checked(out, a, b, |a, count| exact(a >> count)),
        Arithmetic::Min => zip_checked(out, a, b, |a, b| exact(a.min(b))),
        Arithmetic::Max => zip_checked(out, a, b, |a, b| exact(a.max(b))),
        Arithmetic::BitAnd => zip_checked(out, a, b, |a, b| exact(a & b)),
        Arithmetic::BitOr => zip_checked(out, a, b, |a, b| exact(a | b)),
        Arithmetic::SignOfDivisor => zip_checked(out, a, b, |a, b| exact(sign_of_divisor(a, b))),
        Arithmetic::Remainder => zip_checked(out, a, b, |a, b| or_doubt(a.checked_rem(b))),
        Arithmetic::FloorDivide => zip_checked(out, a, b, |a, b| or_doubt((b > 0).then(|| a.div_euclid(b)))),
        Arithmetic::Power => zip_checked(out, a, b, |a, b| or_doubt(a.checked_pow(b as u32))),
        Arithmetic::Divide | Arithmetic::Atan2 | Arithmetic::DeltaPhi => unreachable!("{CHECKED}"),
    };
    !is_doubtful
}

fn in_128_bits(arithmetic: Arithmetic, a: i128, b: i128) -> Option<i128> {
    match arithmetic {
        Arithmetic::Add => a.checked_add(b),
        Arithmetic::Subtract => a.checked_sub(b),
        Arithmetic::Multiply => a.checked_mul(b),
        Arithmetic::ShiftLeft if a == 0 => Some(0),
        Arithmetic::ShiftLeft => a.checked_mul(2i128.checked_pow(u32::try_from(b).ok()?)?),
        Arithmetic::ShiftRight => Some(a >> b.min(127)),
        Arithmetic::Min => Some(a.min(b)),
        Arithmetic::Max => Some(a.max(b)),
        Arithmetic::BitAnd => Some(a & b),
        Arithmetic::BitOr => Some(a | b),
        Arithmetic::SignOfDivisor => Some(sign_of_divisor(a, b)),
        Arithmetic::Remainder => Some(a.wrapping_rem(b)),
        Arithmetic::FloorDivide => Some(a.checked_div(b)? - i128::from(a % b != 0 && (a < 0) != (b < 0))),
        Arithmetic::Power => a.checked_pow(b as u32),
        Arithmetic::Divide | Arithmetic::Atan2 | Arithmetic::DeltaPhi => unreachable!("{CHECKED}"),
    }
}

/// Python's remainder from C's, which keeps `phi % (2 * pi)` positive.
#[inline(always)]
fn sign_of_divisor<T: Copy + Default + PartialOrd + std::ops::Add<Output = T>>(remainder: T, divisor: T) -> T {
    let zero = T::default();
    if remainder != zero && (remainder < zero) != (divisor < zero) { remainder + divisor } else { remainder }
}

/// The quotient that goes with Python's remainder. `1 // 0.1` is 9, although `1 / 0.1` is rounded up to 10.
fn floor_divide(dividend: f64, divisor: f64) -> f64 {
    if divisor == 0.0 {
        return dividend / divisor;
    }
    let remainder = libm::fmod(dividend, divisor);
    let truncated = ((dividend - remainder) / divisor).round();
    if remainder != 0.0 && (remainder < 0.0) != (divisor < 0.0) { truncated - 1.0 } else { truncated }
}

/// Between -pi and pi.
#[inline(always)]
fn delta_phi(a: f64, b: f64) -> f64 {
    let difference = a - b;
    if difference.abs() <= PI { difference } else { difference - TAU * (difference / TAU).round_ties_even() }
}
