//! The values of one instruction for a block of rows, and the buffers that hold them.

use std::borrow::Cow;
use std::convert::identity;

use super::loops::map;
use crate::Bitmap;

#[derive(Clone)]
pub enum Lanes<'a> {
    /// 0 under a null, so that these are the places where a condition holds.
    Bool(Bitmap),
    /// Texts are held as integers too, which say where they lie.
    Int(Cow<'a, [i64]>),
    /// Integers of which some do not fit `Int`.
    Wide(Vec<i128>),
    Float(Cow<'a, [f64]>),
    /// They start at 0 in each block.
    Offsets(Vec<usize>),
}

/// A constant has one value. Numbers under a null are arbitrary.
#[derive(Clone)]
pub struct ValueBlock<'a> {
    pub lanes: Lanes<'a>,
    /// 0 where a value is null, or a condition unknown. Absent if none is.
    pub valid: Option<Bitmap>,
}

impl<'a> From<Lanes<'a>> for ValueBlock<'a> {
    fn from(lanes: Lanes<'a>) -> Self {
        Self { lanes, valid: None }
    }
}

impl<'a> ValueBlock<'a> {
    pub fn new(lanes: Lanes<'a>, valid: Option<Bitmap>) -> Self {
        let valid = valid.filter(|valid| !valid.is_full());
        match (lanes, &valid) {
            (Lanes::Bool(bits), Some(known)) => Self { lanes: Lanes::Bool(bits.and(known)), valid },
            (lanes, _) => Self { lanes, valid },
        }
    }

    /// For offsets, how many items their lists have.
    pub fn len(&self) -> usize {
        match &self.lanes {
            Lanes::Bool(bits) => bits.len(),
            Lanes::Int(values) => values.len(),
            Lanes::Wide(values) => values.len(),
            Lanes::Float(values) => values.len(),
            Lanes::Offsets(offsets) => offsets[offsets.len() - 1],
        }
    }

    pub fn is_valid(&self, position: usize) -> bool {
        self.valid.as_ref().is_none_or(|valid| valid.get(position))
    }

    pub fn valid_bits(&self, len: usize) -> Cow<'_, Bitmap> {
        self.valid.as_ref().map_or_else(|| Cow::Owned(Bitmap::filled(len, true)), Cow::Borrowed)
    }

    /// Where a condition holds.
    pub fn holds(&self) -> &Bitmap {
        let Lanes::Bool(bits) = &self.lanes else { unreachable!("{CHECKED}") };
        bits
    }

    /// Where a condition is known not to hold.
    pub fn fails(&self) -> Bitmap {
        self.valid.as_ref().map_or_else(|| self.holds().not(), |valid| valid.and_not(self.holds()))
    }

    pub fn floats(&self) -> &[f64] {
        let Lanes::Float(values) = &self.lanes else { unreachable!("{CHECKED}") };
        values
    }

    pub fn offsets(&self) -> &[usize] {
        let Lanes::Offsets(offsets) = &self.lanes else { unreachable!("{CHECKED}") };
        offsets
    }

    /// Positions. One that is too large for that is under a null.
    pub fn positions(&self) -> Cow<'_, [i64]> {
        match &self.lanes {
            Lanes::Int(values) => Cow::Borrowed(values),
            _ => self.wide().iter().map(|&value| value as i64).collect(),
        }
    }

    pub fn wide(&self) -> Cow<'_, [i128]> {
        match &self.lanes {
            Lanes::Wide(values) => Cow::Borrowed(values),
            Lanes::Int(values) => values.iter().map(|&value| i128::from(value)).collect(),
            _ => unreachable!("{CHECKED}"),
        }
    }
}

pub const CHECKED: &str = "the compiler checks types";

impl Lanes<'_> {
    /// Integers in the narrowest form that holds them.
    pub fn narrowest(values: Vec<i128>) -> Self {
        match values.iter().map(|&value| i64::try_from(value)).collect::<Result<Vec<_>, _>>() {
            Ok(narrow) => Self::Int(narrow.into()),
            Err(_) => Self::Wide(values),
        }
    }
}

/// Where neither is null, for `len` results. Either may be a constant.
pub fn both_valid(one: Option<&Bitmap>, other: Option<&Bitmap>, len: usize) -> Option<Bitmap> {
    let spread = |valid: &Bitmap| if valid.len() == len { valid.clone() } else { Bitmap::filled(len, valid.get(0)) };
    match (one.map(spread), other.map(spread)) {
        (Some(one), Some(other)) => Some(one.and(&other)),
        (one, other) => one.or(other),
    }
}

const MAX_FREE_BUFFERS: usize = 32;

/// The buffers of blocks that are no longer needed. The last one freed is taken first, while it is still in the cache.
#[derive(Default)]
pub struct Buffers {
    floats: Vec<Vec<f64>>,
    ints: Vec<Vec<i64>>,
}

impl Buffers {
    /// Its values are arbitrary.
    pub fn floats(&mut self, len: usize) -> Vec<f64> {
        reused(&mut self.floats, len)
    }

    /// Its values are arbitrary.
    pub fn ints(&mut self, len: usize) -> Vec<i64> {
        reused(&mut self.ints, len)
    }

    pub fn copy<'a>(&mut self, lanes: &Lanes<'a>) -> Lanes<'a> {
        match lanes {
            Lanes::Float(values) => Lanes::Float(map(self.floats(values.len()), values, identity).into()),
            Lanes::Int(values) => Lanes::Int(map(self.ints(values.len()), values, identity).into()),
            _ => lanes.clone(),
        }
    }

    pub fn free(&mut self, block: ValueBlock<'_>) {
        match block.lanes {
            Lanes::Float(Cow::Owned(buffer)) => self.floats.push(buffer),
            Lanes::Int(Cow::Owned(buffer)) => self.ints.push(buffer),
            _ => {}
        }
    }
}

/// A buffer that grows must be filled first, so rows and items each keep to buffers of about their own length.
fn reused<T: Copy + Default>(free: &mut Vec<Vec<T>>, len: usize) -> Vec<T> {
    let is_near = |buffer: &Vec<T>| buffer.len().abs_diff(len) <= len / 4;
    let mut buffer = match free.iter().rposition(is_near) {
        Some(position) => free.remove(position),
        None if free.len() > MAX_FREE_BUFFERS => free.remove(0),
        None => Vec::new(),
    };
    buffer.resize(len, T::default());
    buffer
}
