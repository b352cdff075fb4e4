//! Numbers a column's distinct values as they first appear. Numbers are compared exactly, whatever their types.

use cutflow_expr::{Input, Values};
use cutflow_table::PART_ROWS;
use foldhash::HashMap;

/// The number of a value that was never met.
pub const ABSENT: u32 = u32::MAX;
/// Whole numbers are looked up in a list if it needs no more places than this for each row.
const MAX_PLACES_PER_ROW: u64 = 4;

/// Numbers that are not whole, and the two ways to be missing, lie beyond every 64-bit integer.
const FRACTION: i128 = 1 << 65;
const NAN: i128 = 1 << 67;
const NULL: i128 = 1 << 68;

#[derive(Clone, Copy)]
enum Key<'a> {
    Whole(i64),
    Other(i128),
    Text(&'a str),
}

#[derive(Default)]
pub struct Numbering {
    /// The numbers of the whole numbers from `first` on.
    list: Vec<u32>,
    first: i64,
    wholes: HashMap<i64, u32>,
    others: HashMap<i128, u32>,
    texts: HashMap<Box<str>, u32>,
    pub count: u32,
}

impl Numbering {
    /// Also gives each row's number.
    pub fn of(column: &Input<'_>) -> (Self, Vec<u32>) {
        let mut numbering = Self::default();
        if let Values::Int(values) = &column.values {
            let (low, high) = values.iter().fold((i64::MAX, i64::MIN), |(low, high), &v| (low.min(v), high.max(v)));
            if high.abs_diff(low) < MAX_PLACES_PER_ROW * values.len() as u64 {
                (numbering.first, numbering.list) = (low, vec![ABSENT; high.abs_diff(low) as usize + 1]);
            } else {
                numbering.wholes.reserve(values.len().min(PART_ROWS));
            }
        }
        let numbers = map_keys(
            column,
            #[inline(always)]
            |key| numbering.add(key),
        );
        (numbering, numbers)
    }

    /// The numbers of another column's values.
    pub fn find(&self, column: &Input<'_>) -> Vec<u32> {
        map_keys(
            column,
            #[inline(always)]
            |key| {
                let found = match key {
                    Key::Whole(whole) => self.list.get(self.place(whole)).or_else(|| self.wholes.get(&whole)),
                    Key::Other(other) => self.others.get(&other),
                    Key::Text(text) => self.texts.get(text),
                };
                found.copied().unwrap_or(ABSENT)
            },
        )
    }

    fn place(&self, whole: i64) -> usize {
        whole.wrapping_sub(self.first) as usize
    }

    #[inline(always)]
    fn add(&mut self, key: Key<'_>) -> u32 {
        let number = match key {
            Key::Whole(whole) => match self.place(whole) {
                place if place < self.list.len() => &mut self.list[place],
                _ => self.wholes.entry(whole).or_insert(ABSENT),
            },
            Key::Other(other) => self.others.entry(other).or_insert(ABSENT),
            Key::Text(text) => match self.texts.get(text) {
                Some(&number) => return number,
                None => self.texts.entry(text.into()).or_insert(ABSENT),
            },
        };
        if *number == ABSENT {
            (*number, self.count) = (self.count, self.count + 1);
        }
        *number
    }
}

fn map_keys(Input { values, valid }: &Input<'_>, number: impl FnMut(Key<'_>) -> u32) -> Vec<u32> {
    fn map<'a>(
        keys: impl Iterator<Item = Key<'a>>,
        valid: Option<&[bool]>,
        number: impl FnMut(Key<'a>) -> u32,
    ) -> Vec<u32> {
        let or_null =
            |(row, key)| if valid.is_none_or(|valid: &[bool]| valid[row as usize]) { key } else { Key::Other(NULL) };
        (0u32..).zip(keys).map(or_null).map(number).collect()
    }
    let valid = valid.as_deref();
    match values {
        Values::Bool(values) => map(values.iter().map(|&value| Key::Whole(value.into())), valid, number),
        Values::Int(values) => map(values.iter().map(|&value| Key::Whole(value)), valid, number),
        Values::Unsigned(values) => map(values.iter().map(|&value| whole_key(value.into())), valid, number),
        Values::Float(values) => map(values.iter().map(|&value| float_key(value)), valid, number),
        Values::Text(values) => map(values.iter().map(|text| Key::Text(text)), valid, number),
    }
}

fn whole_key(value: i128) -> Key<'static> {
    i64::try_from(value).map_or(Key::Other(value), Key::Whole)
}

fn float_key(value: f64) -> Key<'static> {
    match value {
        _ if value.is_nan() => Key::Other(NAN),
        _ if value.abs() < i64::MAX as f64 && value as i64 as f64 == value => Key::Whole(value as i64),
        _ if value.fract() == 0.0 && value.abs() <= u64::MAX as f64 => whole_key(value as i128),
        _ => Key::Other(FRACTION + i128::from(value.to_bits())),
    }
}
