//! The ways in which a page stores its elements, and undoing them.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::envelope::Column;
use crate::Element::{self, *};
use crate::Values;
use crate::expanded::Bytes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    /// What the elements are, once decoded.
    pub element: Element,
    pub coding: Coding,
    /// Whether a page holds all the first bytes, then all the second bytes, and so on.
    is_split: bool,
    bits: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coding {
    Plain,
    /// 0, -1, 1, -2 are stored as 0, 1, 2, 3.
    Zigzag,
    /// Where each list ends. If split, each is stored as its difference from the one before.
    Index,
    Bit,
    Half,
    /// The first bits of a float.
    Truncated,
    Quantised([f64; 2]),
}

impl Encoding {
    /// `None` for a column of variants, or of a later format.
    pub fn of(column: &Column) -> Option<Self> {
        use Coding::*;
        let (element, coding, bits) = match column.code {
            0x00 => (Bool, Bit, 1..=1),
            0x01 | 0x04 => (U8, Plain, 8..=8),
            0x02 | 0x03 => (I8, Plain, 8..=8),
            0x05 => (I16, Plain, 16..=16),
            0x07 => (I32, Plain, 32..=32),
            0x09 => (I64, Plain, 64..=64),
            0x11 => (I16, Zigzag, 16..=16),
            0x13 => (I32, Zigzag, 32..=32),
            0x15 => (I64, Zigzag, 64..=64),
            0x06 | 0x12 => (U16, Plain, 16..=16),
            0x08 | 0x14 => (U32, Plain, 32..=32),
            0x0a | 0x16 => (U64, Plain, 64..=64),
            0x0b | 0x17 => (F32, Half, 16..=16),
            0x0c | 0x18 => (F32, Plain, 32..=32),
            0x0d | 0x19 => (F64, Plain, 64..=64),
            0x0e | 0x1a => (U64, Index, 32..=32),
            0x0f | 0x1b => (U64, Index, 64..=64),
            0x1c => (F32, Truncated, 10..=31),
            0x1d => (F32, Quantised(column.range), 1..=32),
            _ => return None,
        };
        let is_split = (0x11..=0x1b).contains(&column.code);
        bits.contains(&column.bits).then_some(Self { element, coding, is_split, bits: column.bits })
    }

    /// Appends the `wanted` elements of a page that has `elements`. `read` gives a range of the page's bytes.
    pub fn decode(
        &self,
        read: &dyn Fn(Range<usize>) -> Result<Bytes>,
        elements: usize,
        wanted: Range<usize>,
        out: &mut Values,
    ) -> Result<()> {
        let is_differences = self.coding == Coding::Index && self.is_split;
        let Range { start, end } = if is_differences { 0..wanted.end } else { wanted.clone() };
        let bytes = match self.bits / 8 {
            _ if !self.is_split => read(start * self.bits / 8..(end * self.bits).div_ceil(8))?,
            2 => joined::<2>(read, elements, start..end, self.coding)?,
            4 => joined::<4>(read, elements, start..end, self.coding)?,
            _ => joined::<8>(read, elements, start..end, self.coding)?,
        };
        let words = words(&bytes, start * self.bits % 8, self.bits).take(end - start);
        match (self.coding, out) {
            (Coding::Plain | Coding::Zigzag, out) if out.element() == self.element => out.extend::<false>(&bytes),
            (Coding::Bit, Values::Bool(out)) => out.extend(words.map(|bit| bit != 0)),
            (Coding::Index, Values::U64(out)) if is_differences => {
                let mut sum = 0u64;
                let sums = words.map(|difference| {
                    sum = sum.wrapping_add(difference);
                    sum
                });
                out.extend(sums.skip(wanted.start));
            }
            (Coding::Index, Values::U64(out)) => out.extend(words),
            (Coding::Half, out) => out.extend_reals(words.map(half))?,
            (Coding::Quantised([low, high]), out) => {
                let step = (high - low) / ((1u64 << self.bits) - 1) as f64;
                out.extend_reals(words.map(|steps| steps as f64 * step + low))?;
            }
            (_, out) => {
                ensure!(self.element == F32, "its clusters store it in different types");
                out.extend_reals(words.map(|word| f32::from_bits((word as u32) << (32 - self.bits)).into()))?;
            }
        }
        Ok(())
    }
}

/// The little-endian bytes of split elements that are `WIDTH` bytes wide.
fn joined<const WIDTH: usize>(
    read: &dyn Fn(Range<usize>) -> Result<Bytes>,
    elements: usize,
    wanted: Range<usize>,
    coding: Coding,
) -> Result<Bytes> {
    let planes = (0..WIDTH).map(|byte| read(byte * elements + wanted.start..byte * elements + wanted.end));
    let planes: Vec<Bytes> = planes.collect::<Result<_>>()?;
    let count = wanted.len();
    let planes: [&[u8]; WIDTH] = std::array::from_fn(|byte| &planes[byte][..count]);
    let mut joined = vec![[0; WIDTH]; count];
    for index in 0..count {
        let word = (0..WIDTH).fold(0, |word, byte| word | u64::from(planes[byte][index]) << (8 * byte));
        let word = if coding == Coding::Zigzag { word >> 1 ^ (word & 1).wrapping_neg() } else { word };
        joined[index].copy_from_slice(&word.to_le_bytes()[..WIDTH]);
    }
    Ok(joined.into_flattened().into())
}

/// Little-endian words of `bits` each, end to end from bit `first`. Zeros follow the last.
fn words(bytes: &[u8], first: usize, bits: usize) -> impl Iterator<Item = u64> {
    (0..).map(move |index: usize| {
        let bit = first + index * bits;
        let rest = bytes.get(bit / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (bit % 8) & u64::MAX >> (64 - bits)
    })
}

/// IEEE 754's binary16.
fn half(word: u64) -> f64 {
    let exponent = word >> 10 & 0x1f;
    let mantissa = word & 0x3ff;
    let smallest = 1.0 / f64::from(1 << 24);
    let size = match exponent {
        0 => mantissa as f64 * smallest,
        31 if mantissa == 0 => f64::INFINITY,
        31 => f64::NAN,
        _ => ((0x400 + mantissa) << (exponent - 1)) as f64 * smallest,
    };
    if word >> 15 == 0 { size } else { -size }
}
