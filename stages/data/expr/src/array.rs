//! What a program reads and what it gives, in Arrow's layout, so that no column is copied to be read.

use std::ops::Range;

use crate::Bitmap;

/// Borrowed bits, the lowest of each byte first.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    /// How many bits lie before the first.
    pub offset: usize,
}

impl Bits<'_> {
    pub(crate) fn slice(&self, positions: Range<usize>) -> Bitmap {
        let word = |position: usize| {
            let first = self.offset + position;
            let bytes = &self.bytes[first / 8..];
            let window = bytes.first_chunk().copied().unwrap_or_else(|| {
                let mut padded = [0; 16];
                padded[..bytes.len()].copy_from_slice(bytes);
                padded
            });
            (u128::from_le_bytes(window) >> (first % 8)) as u64
        };
        Bitmap::from_words(positions.clone().step_by(64).map(word).collect(), positions.len())
    }
}

/// Texts that are read where they lie.
pub trait Texts {
    fn get(&self, position: usize) -> &str;

    /// Which of these are `text`.
    fn equal(&self, positions: Range<usize>, text: &str) -> Bitmap {
        Bitmap::from_fn(positions.len(), |index| self.get(positions.start + index) == text)
    }
}

/// A column's values in their stored type.
#[derive(Clone, Copy)]
pub enum Slice<'a> {
    Bool(Bits<'a>),
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    U64(&'a [u64]),
    F32(&'a [f32]),
    F64(&'a [f64]),
    Text(&'a dyn Texts),
}

/// One input of a program.
#[derive(Clone)]
pub struct Array<'a> {
    pub values: Slice<'a>,
    /// 0 where a value is null.
    pub valid: Option<Bits<'a>>,
    /// For each level of lists, outermost first. List `i` has the items `offsets[i]..offsets[i + 1]` of the next level.
    pub offsets: Vec<&'a [i64]>,
}

impl<'a> From<Slice<'a>> for Array<'a> {
    fn from(values: Slice<'a>) -> Self {
        Self { values, valid: None, offsets: Vec::new() }
    }
}

/// Under a null lie false, 0, NaN or the empty text.
#[derive(Clone, Debug)]
pub enum Results<'a> {
    Bool(Bitmap),
    Int(Vec<i64>),
    Float(Vec<f64>),
    Text(Vec<&'a str>),
}

/// One output of a program, laid out as an [`Array`] is.
#[derive(Clone, Debug)]
pub struct Evaluated<'a> {
    pub values: Results<'a>,
    /// Absent if no value is null.
    pub valid: Option<Bitmap>,
    pub offsets: Vec<Vec<usize>>,
}

/// One NaN equals another here.
impl PartialEq for Evaluated<'_> {
    fn eq(&self, other: &Self) -> bool {
        let same_float = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
        let same_values = match (&self.values, &other.values) {
            (Results::Bool(a), Results::Bool(b)) => a == b,
            (Results::Int(a), Results::Int(b)) => a == b,
            (Results::Float(a), Results::Float(b)) => a.len() == b.len() && a.iter().zip(b).all(same_float),
            (Results::Text(a), Results::Text(b)) => a == b,
            _ => false,
        };
        same_values && self.valid == other.valid && self.offsets == other.offsets
    }
}
