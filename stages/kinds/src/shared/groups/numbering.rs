//! Numbers a column's distinct values as they first appear. Numbers are compared exactly, whatever their types.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use cutflow_numeric::vectorised;
use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::shared::numbers::{Native, with_values};
use cutflow_api::prelude::*;

/// The number of a value that was never met.
pub const ABSENT: u32 = u32::MAX;
/// Integers are looked up in a list if it needs no more places than this for each row.
const MAX_PLACES_PER_ROW: u64 = 4;
/// A hash table starts with room for so many integers at most, with which it fits the processor's cache.
const RESERVED_INTEGERS: usize = 24_000;

/// A value, in the one form that all values equal to it have.
#[derive(Clone, Copy, Hash)]
enum Key<'a> {
    Integer(i64),
    Other(Other),
    Text(&'a str),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Other {
    /// An integer above every `i64`.
    Unsigned(u64),
    /// The bits of a float that equals no 64-bit integer.
    Float(u64),
    Nan,
    Null,
}

#[derive(Default)]
pub struct Numbering {
    /// The numbers of the integers from `first` on.
    list: Vec<u32>,
    first: i64,
    integers: HashMap<i64, u32>,
    others: HashMap<Other, u32>,
    texts: HashMap<Box<str>, u32>,
    pub count: u32,
}

impl Numbering {
    /// Numbers the column's distinct values, and also gives each row's number.
    pub fn of(column: &Column) -> Result<(Self, Vec<u32>)> {
        let mut numbering = Self::default();
        if column.null_count() == 0
            && let Some(Some(numbers)) = with_values!(integers in column, values => numbering.add_to_list(values))
        {
            return Ok((numbering, numbers));
        }
        let numbers = map_keys(
            column,
            #[inline(always)]
            |key| numbering.get(key).unwrap_or_else(|| numbering.add(key)),
        )?;
        Ok((numbering, numbers))
    }

    /// The numbers of another column's values.
    pub fn find(&self, column: &Column) -> Result<Vec<u32>> {
        map_keys(
            column,
            #[inline(always)]
            |key| self.get(key).unwrap_or(ABSENT),
        )
    }

    #[inline(always)]
    fn get(&self, key: Key<'_>) -> Option<u32> {
        let found = match key {
            Key::Integer(integer) if self.list.is_empty() => self.integers.get(&integer),
            Key::Integer(integer) => self.list.get(integer.wrapping_sub(self.first) as usize),
            Key::Other(other) => self.others.get(&other),
            Key::Text(text) => self.texts.get(text),
        };
        found.copied()
    }

    /// Numbers integers with no hashing, if they lie close enough together.
    fn add_to_list<T: Copy + Ord + Into<i128>>(&mut self, values: &[T]) -> Option<Vec<u32>> {
        let start = *values.first()?;
        let [low, high] =
            vectorised!(_ => values.iter().fold([start; 2], |[low, high], &value| [low.min(value), high.max(value)]));
        let first = i64::try_from(low.into()).ok()?;
        let span = i64::try_from(high.into()).ok()?.abs_diff(first);
        if span >= MAX_PLACES_PER_ROW * values.len() as u64 {
            self.integers.reserve(values.len().min(RESERVED_INTEGERS));
            return None;
        }
        let mut list = vec![ABSENT; span as usize + 1];
        let mut numbers = vec![0; values.len()];
        let mut count = 0;
        for (number, &value) in numbers.iter_mut().zip(values) {
            let known = &mut list[(value.into() as i64 - first) as usize];
            let is_new = *known == ABSENT;
            *number = select_unpredictable(is_new, count, *known);
            *known = *number;
            count += u32::from(is_new);
        }
        *self = Self { list, first, count, ..Self::default() };
        Some(numbers)
    }

    /// Numbers a key that is new.
    fn add(&mut self, key: Key<'_>) -> u32 {
        match key {
            Key::Integer(integer) => self.integers.insert(integer, self.count),
            Key::Other(other) => self.others.insert(other, self.count),
            Key::Text(text) => self.texts.insert(text.into(), self.count),
        };
        self.count += 1;
        self.count - 1
    }
}

/// A hash of each value. Equal values have equal hashes.
pub fn hashes(column: &Column, seed: u64) -> Result<Vec<u32>> {
    let hasher = FixedState::with_seed(seed);
    map_keys(
        column,
        #[inline(always)]
        |key| (hasher.hash_one(key) >> u32::BITS) as u32,
    )
}

fn map_keys(column: &Column, number: impl FnMut(Key<'_>) -> u32) -> Result<Vec<u32>> {
    fn map<'a>(
        keys: impl Iterator<Item = Key<'a>>,
        valid: Option<Vec<bool>>,
        number: impl FnMut(Key<'a>) -> u32,
    ) -> Vec<u32> {
        let or_null = |(key, is_valid)| if is_valid { key } else { Key::Other(Other::Null) };
        match valid {
            None => keys.map(number).collect(),
            Some(valid) => keys.zip(valid).map(or_null).map(number).collect(),
        }
    }
    let valid = column.valid();
    let numbers = match column.ty() {
        Type::Bool => column.bools().map(|truths| map(truths.into_iter().map(integer_key), valid, number)),
        Type::Text => column.texts().map(|texts| map(texts.into_iter().map(Key::Text), valid, number)),
        Type::F32 | Type::F64 => {
            with_values!(floats in column, values => map(values.iter().copied().map(float_key), valid, number))
        }
        _ => with_values!(integers in column, values => map(values.iter().copied().map(integer_key), valid, number)),
    };
    numbers.with_context(|| format!("rows cannot be grouped by a {}", column.ty()))
}

#[inline(always)]
fn integer_key<'a>(value: impl Into<i128>) -> Key<'a> {
    let value = value.into();
    i64::try_from(value).map_or(Key::Other(Other::Unsigned(value as u64)), Key::Integer)
}

#[inline(always)]
fn float_key<'a>(value: impl Native) -> Key<'a> {
    const SIGNED_END: f64 = (1u64 << 63) as f64;
    let value = value.to_float();
    if (-SIGNED_END..SIGNED_END).contains(&value) && value as i64 as f64 == value {
        Key::Integer(value as i64)
    } else if (SIGNED_END..2.0 * SIGNED_END).contains(&value) {
        Key::Other(Other::Unsigned(value as u64))
    } else if value.is_nan() {
        Key::Other(Other::Nan)
    } else {
        Key::Other(Other::Float(value.to_bits()))
    }
}
