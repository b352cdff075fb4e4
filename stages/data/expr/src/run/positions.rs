//! The instructions that make new lists, as offsets and as positions to gather from.

use foldhash::HashMap;

use super::block::{Buffers, Lanes, ValueBlock};
use super::lists::ranges;
use crate::Bitmap;
use crate::program::SOURCE_SHIFT;

/// A length that is null or negative is 0. The total may be too large to hold, and then stops at the largest number.
pub fn offsets_of<'a>(lengths: &ValueBlock<'_>) -> ValueBlock<'a> {
    let known = match &lengths.lanes {
        Lanes::Wide(wide) => wide.iter().map(|&length| length.clamp(0, i64::MAX.into()) as i64).collect(),
        _ => lengths.positions(),
    };
    let mut offsets = vec![0; known.len() + 1];
    let mut total = 0usize;
    for (list, (end, &length)) in offsets[1..].iter_mut().zip(known.iter()).enumerate() {
        if lengths.is_valid(list) {
            total = total.saturating_add(length.max(0) as usize);
        }
        *end = total;
    }
    Lanes::Offsets(offsets).into()
}

/// Each list counts up from its start. Adding up the jumps between lists needs no branch on their lengths.
pub fn runs<'a>(offsets: &[usize], starts: &[i64], buffers: &mut Buffers) -> ValueBlock<'a> {
    let items = offsets[offsets.len() - 1];
    let mut positions = buffers.ints(items + 1);
    positions.fill(0);
    let mut shift_before = 0;
    for (&offset, &start) in offsets.iter().zip(starts) {
        // The start of an empty list may be anything.
        let shift = start.wrapping_sub(offset as i64);
        positions[offset] = positions[offset].wrapping_add(shift.wrapping_sub(shift_before));
        shift_before = shift;
    }
    positions.truncate(items);
    let mut shift = 0i64;
    for (item, position) in (0..).zip(&mut positions) {
        shift = shift.wrapping_add(*position);
        *position = shift.wrapping_add(item);
    }
    Lanes::Int(positions.into()).into()
}

pub fn interleave<'a>(sources: &[&[usize]], buffers: &mut Buffers) -> ValueBlock<'a> {
    let rows = sources[0].len() - 1;
    let mut offsets = Vec::with_capacity(rows * sources.len() + 1);
    let mut starts = Vec::with_capacity(rows * sources.len());
    let mut total = 0;
    for row in 0..rows {
        for (source, own) in (0i64..).zip(sources) {
            offsets.push(total);
            starts.push(source << SOURCE_SHIFT | own[row] as i64);
            total += own[row + 1] - own[row];
        }
    }
    offsets.push(total);
    runs(&offsets, &starts, buffers)
}

/// No position is null.
pub fn gather_among<'a>(
    positions: &ValueBlock<'a>,
    sources: &[&ValueBlock<'a>],
    buffers: &mut Buffers,
) -> ValueBlock<'a> {
    fn split(position: i64) -> (usize, usize) {
        ((position >> SOURCE_SHIFT) as usize, (position & ((1 << SOURCE_SHIFT) - 1)) as usize)
    }
    fn pick<T: Copy>(mut results: Vec<T>, sources: &[impl AsRef<[T]>], positions: &[i64]) -> Vec<T> {
        let sources = Vec::from_iter(sources.iter().map(AsRef::as_ref));
        for (result, &position) in results.iter_mut().zip(positions) {
            let (source, item) = split(position);
            *result = sources[source][item];
        }
        results
    }
    let at = positions.positions();
    let len = at.len();
    let pick_bits = |bit: fn(&ValueBlock<'_>, usize) -> bool| {
        Bitmap::from_fn(len, |index| {
            let (source, item) = split(at[index]);
            bit(sources[source], item)
        })
    };
    let each = || sources.iter().copied();
    let lanes = match sources[0].lanes {
        Lanes::Bool(_) => Lanes::Bool(pick_bits(|source, item| source.holds().get(item))),
        Lanes::Float(_) => {
            Lanes::Float(pick(buffers.floats(len), &Vec::from_iter(each().map(ValueBlock::floats)), &at).into())
        }
        _ if each().all(|source| matches!(source.lanes, Lanes::Int(_))) => {
            Lanes::Int(pick(buffers.ints(len), &Vec::from_iter(each().map(ValueBlock::positions)), &at).into())
        }
        _ => Lanes::narrowest(pick(vec![0; len], &Vec::from_iter(each().map(ValueBlock::wide)), &at)),
    };
    let has_nulls = each().any(|source| source.valid.is_some());
    ValueBlock::new(lanes, has_nulls.then(|| pick_bits(|source, item| source.is_valid(item))))
}

/// For each size and slot, what that slot holds in each subset of the longest list so far, counted from the list's end.
///
/// In dictionary order the subsets of a shorter list are the last of these, so each list only copies its share.
#[derive(Default)]
pub struct Subsets(HashMap<(usize, usize), Vec<i64>>);

impl Subsets {
    /// `offsets` are those of the subsets, and `from` those of the lists.
    pub fn slot<'a>(
        &mut self,
        size: usize,
        slot: usize,
        [offsets, from]: [&[usize]; 2],
        buffers: &mut Buffers,
    ) -> ValueBlock<'a> {
        let table = self.0.entry((size, slot)).or_default();
        let mut positions = buffers.ints(offsets[offsets.len() - 1]);
        for (subsets, list) in ranges(offsets).zip(ranges(from)) {
            if subsets.len() > table.len() {
                table.clear();
                list_subsets(&mut Vec::new(), -(list.len() as i64), size, &mut |subset| table.push(subset[slot]));
            }
            let share = &table[table.len() - subsets.len()..];
            for (position, from_end) in positions[subsets].iter_mut().zip(share) {
                *position = list.end as i64 + from_end;
            }
        }
        Lanes::Int(positions.into()).into()
    }
}

/// Visits each way to fill `chosen` up to `size` with rising numbers from `first` to -1.
fn list_subsets(chosen: &mut Vec<i64>, first: i64, size: usize, visit: &mut impl FnMut(&[i64])) {
    if chosen.len() == size {
        return visit(chosen);
    }
    for next in first..0 {
        chosen.push(next);
        list_subsets(chosen, next + 1, size, visit);
        chosen.pop();
    }
}

/// The last source runs fastest.
pub fn tuple_slot<'a>(slot: usize, offsets: &[usize], sources: &[&[usize]], buffers: &mut Buffers) -> ValueBlock<'a> {
    let mut positions = buffers.ints(offsets[offsets.len() - 1]);
    for (row, tuples) in ranges(offsets).enumerate().filter(|(_, tuples)| !tuples.is_empty()) {
        let repeats: usize = sources[slot + 1..].iter().map(|later| later[row + 1] - later[row]).product();
        let items = sources[slot][row]..sources[slot][row + 1];
        for (stretch, item) in positions[tuples].chunks_mut(repeats).zip(items.cycle()) {
            stretch.fill(item as i64);
        }
    }
    Lanes::Int(positions.into()).into()
}

/// Positions within each list. Equal items keep their order, and null and NaN come last.
pub fn argsort<'a>(offsets: &[usize], items: &ValueBlock<'_>, buffers: &mut Buffers) -> ValueBlock<'a> {
    fn sort<T: PartialOrd>(positions: &mut [i64], offsets: &[usize], values: &[T], items: &ValueBlock<'_>) {
        for list in ranges(offsets) {
            let key = |position: &i64| {
                let item = list.start + *position as usize;
                Some(&values[item]).filter(|value| items.is_valid(item) && value.partial_cmp(value).is_some())
            };
            let positions = &mut positions[list.clone()];
            for (index, position) in (0..).zip(positions.iter_mut()) {
                *position = index;
            }
            positions.sort_by(|one, other| match (key(one), key(other)) {
                (Some(one), Some(other)) => one.partial_cmp(other).expect("neither is NaN"),
                (one, other) => one.is_none().cmp(&other.is_none()),
            });
        }
    }
    let mut positions = buffers.ints(items.len());
    match &items.lanes {
        Lanes::Float(values) => sort(&mut positions, offsets, values, items),
        Lanes::Int(values) => sort(&mut positions, offsets, values, items),
        _ => sort(&mut positions, offsets, &items.wide(), items),
    }
    Lanes::Int(positions.into()).into()
}
