//! Chooses how a chunk's values are stored: as they are, or as positions in a dictionary.
//!
//! Measured values seldom repeat and come in no order, so floats get neither a dictionary nor a range.

use std::hash::Hash;
use std::ops::Range;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashMapExt};

use super::levels::runs;
use crate::write::file_bytes::FileBytes;
use crate::{Column, Number, Type};

/// A dictionary is given up when more than one in so many values would be in it.
const VALUES_PER_ENTRY: usize = 8;
/// Integers that span less than one in so many values need no search: all that lie between are the dictionary.
const VALUES_PER_SPANNED: i128 = 2;
const MAX_BOUND_BYTES: usize = 256;

pub struct ChunkValues {
    column: Column,
    pub dictionary: Option<Dictionary>,
    /// The least and the greatest.
    pub bounds: Option<[Vec<u8>; 2]>,
}

pub struct Dictionary {
    pub entries: usize,
    pub bytes: Vec<u8>,
    positions: Vec<u32>,
}

impl ChunkValues {
    /// `column` has no lists and no nulls.
    pub fn of(column: Column) -> Result<Self> {
        match column.ty() {
            Type::I8 | Type::I16 | Type::U8 | Type::U16 | Type::I32 => {
                Self::of_integers::<i32>(column.cast(&Type::I32)?)
            }
            Type::U32 => Self::of_integers::<u32>(column),
            Type::I64 => Self::of_integers::<i64>(column),
            Type::U64 => Self::of_integers::<u64>(column),
            Type::Text => Ok(Self::of_texts(column)),
            _ => Ok(Self { column, dictionary: None, bounds: None }),
        }
    }

    fn of_integers<T: Number + Ord + Hash + Into<i128>>(column: Column) -> Result<Self> {
        let values: &[T] = column.values().context("it holds no integers")?;
        let Some(&first) = values.first() else { return Ok(Self { column, dictionary: None, bounds: None }) };
        let least = values.iter().copied().fold(first, Ord::min);
        let greatest = values.iter().copied().fold(first, Ord::max);
        let span = greatest.into() - least.into() + 1;
        let dictionary = if span * VALUES_PER_SPANNED <= values.len() as i128 {
            let mut bytes = Vec::new();
            for value in least.into()..=greatest.into() {
                bytes.extend_from_slice(&value.to_le_bytes()[..size_of::<T>()]);
            }
            let positions = values.iter().map(|&value| (value.into() - least.into()) as u32).collect();
            Some(Dictionary { entries: span as usize, bytes, positions })
        } else {
            distinct(values).map(|(entries, positions)| Dictionary {
                entries: entries.len(),
                bytes: bytemuck::cast_slice(&entries).to_vec(),
                positions,
            })
        };
        let bounds = [least, greatest].map(|bound| bytemuck::bytes_of(&bound).to_vec());
        Ok(Self { column, dictionary, bounds: Some(bounds) })
    }

    fn of_texts(column: Column) -> Self {
        let texts = column.texts().unwrap_or_default();
        let found = distinct(&texts);
        let all = found.as_ref().map_or(&texts, |(entries, _)| entries);
        let bounds = match (all.iter().min(), all.iter().max()) {
            (Some(least), Some(greatest)) if least.len().max(greatest.len()) <= MAX_BOUND_BYTES => {
                Some([least, greatest].map(|bound| bound.as_bytes().to_vec()))
            }
            _ => None,
        };
        let dictionary =
            found.map(|(entries, positions)| Dictionary { entries: entries.len(), bytes: plain(&entries), positions });
        Self { column, dictionary, bounds }
    }

    pub fn len(&self) -> usize {
        self.column.len()
    }

    /// Some of them, as a page holds them.
    pub fn encode(&self, range: Range<usize>) -> FileBytes {
        if let Some(dictionary) = &self.dictionary {
            let bits = (dictionary.entries - 1).max(1).ilog2() + 1;
            let mut bytes = vec![bits as u8];
            runs(&mut bytes, &dictionary.positions[range], bits as usize);
            return FileBytes::Bytes(bytes);
        }
        let column = self.column.slice(range);
        match column.ty() {
            Type::Text => FileBytes::Bytes(plain(&column.texts().unwrap_or_default())),
            Type::Bool => FileBytes::bits(&column.bools().unwrap_or_default()),
            _ => FileBytes::Numbers(column),
        }
    }
}

/// The distinct values, and each value's position among them. `None` if there are too many, or none.
fn distinct<T: Copy + Eq + Hash>(values: &[T]) -> Option<(Vec<T>, Vec<u32>)> {
    let mut entries = Vec::new();
    let mut known = HashMap::with_capacity(values.len() / VALUES_PER_ENTRY + 1);
    let mut positions = Vec::with_capacity(values.len());
    for &value in values {
        positions.push(*known.entry(value).or_insert_with(|| {
            entries.push(value);
            entries.len() as u32 - 1
        }));
        if entries.len() * VALUES_PER_ENTRY > values.len() {
            return None;
        }
    }
    (!entries.is_empty()).then_some((entries, positions))
}

fn plain(texts: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(texts.iter().map(|text| 4 + text.len()).sum());
    for text in texts {
        bytes.extend((text.len() as u32).to_le_bytes());
        bytes.extend_from_slice(text.as_bytes());
    }
    bytes
}
