//! The instructions that know where lists begin and end.

use std::ops::Range;

use super::block::{Buffers, CHECKED, Lanes, ValueBlock, both_valid};
use super::loops;
use crate::Bitmap;
use crate::program::Extreme;

pub fn ranges(offsets: &[usize]) -> impl Iterator<Item = Range<usize>> {
    offsets.windows(2).map(|pair| pair[0]..pair[1])
}

pub fn lengths<'a>(offsets: &[usize], buffers: &mut Buffers) -> ValueBlock<'a> {
    let mut lengths = buffers.ints(offsets.len() - 1);
    for (length, items) in lengths.iter_mut().zip(ranges(offsets)) {
        *length = (items.end - items.start) as i64;
    }
    Lanes::Int(lengths.into()).into()
}

pub fn starts<'a>(offsets: &[usize], buffers: &mut Buffers) -> ValueBlock<'a> {
    Lanes::Int(loops::map(buffers.ints(offsets.len() - 1), offsets, |offset| offset as i64).into()).into()
}

/// The row of each item. Counting the rows that have ended before it needs no branch on a list's length.
pub fn owners<'a>(offsets: &[usize], items: usize, buffers: &mut Buffers) -> ValueBlock<'a> {
    let mut owners = buffers.ints(items + 1);
    owners.fill(0);
    for &end in &offsets[1..] {
        owners[end] += 1;
    }
    owners.truncate(items);
    let mut ended = 0;
    for owner in &mut owners {
        ended += *owner;
        *owner = ended;
    }
    Lanes::Int(owners.into()).into()
}

pub fn kept_positions<'a>(holds: &Bitmap, kept: usize, buffers: &mut Buffers) -> ValueBlock<'a> {
    let mut positions = buffers.ints(kept);
    let mut next = 0;
    holds.visit_ones(|position| {
        positions[next] = position as i64;
        next += 1;
    });
    Lanes::Int(positions.into()).into()
}

pub fn gather<'a>([values, positions]: [&ValueBlock<'a>; 2], buffers: &mut Buffers) -> ValueBlock<'a> {
    // A position under a null may lie anywhere.
    fn pick<T: Copy + Default>(mut results: Vec<T>, values: &[T], positions: &[i64]) -> Vec<T> {
        for (result, &position) in results.iter_mut().zip(positions) {
            *result = values.get(position as usize).copied().unwrap_or_default();
        }
        results
    }
    let at = positions.positions();
    let len = at.len();
    let pick_bits = |bits: &Bitmap| gather_bits(bits, &at);
    let lanes = match &values.lanes {
        Lanes::Bool(bits) => Lanes::Bool(pick_bits(bits)),
        Lanes::Int(values) => Lanes::Int(pick(buffers.ints(len), values, &at).into()),
        Lanes::Wide(values) => Lanes::narrowest(pick(vec![0; len], values, &at)),
        Lanes::Float(values) => Lanes::Float(pick(buffers.floats(len), values, &at).into()),
        Lanes::Offsets(_) => unreachable!("{CHECKED}"),
    };
    ValueBlock::new(lanes, both_valid(positions.valid.as_ref(), values.valid.as_ref().map(pick_bits).as_ref(), len))
}

pub fn gather_bits(bits: &Bitmap, positions: &[i64]) -> Bitmap {
    Bitmap::from_fn(positions.len(), |index| {
        (positions[index] as usize) < bits.len() && bits.get(positions[index] as usize)
    })
}

/// Which lists have a 1.
fn have_ones(offsets: &[usize], bits: &Bitmap) -> Bitmap {
    let before = bits.ones_before(offsets);
    Bitmap::from_fn(offsets.len() - 1, |row| before[row + 1] > before[row])
}

/// Which lists have no null.
fn are_known(offsets: &[usize], items: &ValueBlock<'_>) -> Option<Bitmap> {
    items.valid.as_ref().map(|valid| have_ones(offsets, &valid.not()).not())
}

pub fn any<'a>(offsets: &[usize], items: &ValueBlock<'a>) -> ValueBlock<'a> {
    let holds = have_ones(offsets, items.holds());
    let valid = are_known(offsets, items).map(|known| known.or(&holds));
    ValueBlock::new(Lanes::Bool(holds), valid)
}

/// Null if any item is. `None` if it overflows.
pub fn sum<'a>(offsets: &[usize], items: &ValueBlock<'a>, buffers: &mut Buffers) -> Option<ValueBlock<'a>> {
    if let Lanes::Bool(holds) = &items.lanes {
        return Some(ValueBlock::new(lengths(&holds.ones_before(offsets), buffers).lanes, are_known(offsets, items)));
    }
    fold(offsets, items, 0, |sum, value| sum + value, i128::checked_add, buffers)
}

/// As [`sum`], but not of conditions.
pub fn product<'a>(offsets: &[usize], items: &ValueBlock<'a>, buffers: &mut Buffers) -> Option<ValueBlock<'a>> {
    fold(offsets, items, 1, |product, value| product * value, i128::checked_mul, buffers)
}

fn fold<'a>(
    offsets: &[usize],
    items: &ValueBlock<'a>,
    of_none: u8,
    of_floats: impl Fn(f64, f64) -> f64,
    of_integers: impl Fn(i128, i128) -> Option<i128>,
    buffers: &mut Buffers,
) -> Option<ValueBlock<'a>> {
    let rows = offsets.len() - 1;
    let valid = are_known(offsets, items);
    if let Lanes::Float(values) = &items.lanes {
        let mut results = buffers.floats(rows);
        for (result, list) in results.iter_mut().zip(ranges(offsets)) {
            *result = values[list].iter().copied().fold(of_none.into(), &of_floats);
        }
        return Some(ValueBlock::new(Lanes::Float(results.into()), valid));
    }
    let values = items.wide();
    let mut results = vec![0; rows];
    for (row, list) in ranges(offsets).enumerate() {
        if valid.as_ref().is_none_or(|valid| valid.get(row)) {
            results[row] = values[list].iter().copied().try_fold(of_none.into(), &of_integers)?;
        }
    }
    Some(ValueBlock::new(Lanes::narrowest(results), valid))
}

/// The position of each list's first null or NaN, or else of the first item that is extreme.
pub fn find<'a>(extreme: Extreme, offsets: &[usize], items: &ValueBlock<'a>, buffers: &mut Buffers) -> ValueBlock<'a> {
    let rows = offsets.len() - 1;
    let mut positions = buffers.ints(rows);
    let mut known = items.valid.clone();
    match &items.lanes {
        Lanes::Float(values) => {
            find_extremes(extreme, offsets, values, &mut positions);
            if loops::any(values, f64::is_nan) {
                let are_numbers = loops::test(values.len(), values, values, |value, _| !value.is_nan());
                known = both_valid(known.as_ref(), Some(&are_numbers), values.len());
            }
        }
        Lanes::Int(values) => find_extremes(extreme, offsets, values, &mut positions),
        _ => find_extremes(extreme, offsets, &items.wide(), &mut positions),
    }
    if let Some(known) = known {
        for (position, mut list) in positions.iter_mut().zip(ranges(offsets)) {
            if let Some(unknown) = list.find(|&item| !known.get(item)) {
                *position = unknown as i64;
            }
        }
    }
    ValueBlock::new(Lanes::Int(positions.into()), Some(Bitmap::from_fn(rows, |row| offsets[row + 1] > offsets[row])))
}

fn find_extremes<T: Copy + PartialOrd>(extreme: Extreme, offsets: &[usize], values: &[T], positions: &mut [i64]) {
    fn search<T: Copy>(offsets: &[usize], values: &[T], positions: &mut [i64], beats: impl Fn(T, T) -> bool) {
        for (position, list) in positions.iter_mut().zip(ranges(offsets)) {
            let Some(&(mut best)) = values.get(list.start) else { continue };
            let mut best_item = list.start;
            for (item, &value) in list.clone().zip(&values[list]) {
                best_item = std::hint::select_unpredictable(beats(value, best), item, best_item);
                best = if beats(value, best) { value } else { best };
            }
            *position = best_item as i64;
        }
    }
    match extreme {
        Extreme::Least => search(offsets, values, positions, |value, best| value < best),
        Extreme::Greatest => search(offsets, values, positions, |value, best| value > best),
    }
}
