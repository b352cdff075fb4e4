//! Turns a column's lists and nulls into Parquet's repetition and definition levels.
//!
//! At depth `d`, the definition level is `2d` for a null, and `2d + 1` for an empty list or a value.

use std::ops::Range;

use polars_parquet::parquet::encoding::bitpacked::encode_pack;

use super::thrift::varint;
use crate::Column;

/// Long lists are cut into pages of about so many values.
const PAGE_VALUES: usize = 1 << 18;
/// Integers are packed so many at a time.
const PACK: usize = 32;

pub struct Levels {
    depth: u8,
    repetitions: Vec<u8>,
    definitions: Vec<u8>,
}

impl Levels {
    /// Gives also the values that are not null, from below all lists.
    pub fn of(column: &Column) -> (Self, Column) {
        let mut levels = Self { depth: 0, repetitions: vec![0; column.len()], definitions: vec![0; column.len()] };
        let mut column = column.clone();
        while let Some(lists) = column.lists() {
            levels = levels.descend(&lists.offsets, column.valid());
            column = lists.values;
        }
        let null = 2 * levels.depth;
        let Some(valid) = column.valid() else {
            for level in &mut levels.definitions {
                *level += u8::from(*level == null);
            }
            return (levels, column);
        };
        for (level, &is_valid) in levels.definitions.iter_mut().filter(|level| **level == null).zip(&valid) {
            *level += u8::from(is_valid);
        }
        let present: Vec<u32> = (0..valid.len() as u32).filter(|&row| valid[row as usize]).collect();
        (levels, column.take(&present))
    }

    /// Replaces each level that stands for one of these lists by one for each of its items.
    fn descend(&self, offsets: &[usize], valid: Option<Vec<bool>>) -> Self {
        let null = 2 * self.depth;
        let most = self.len() + offsets[offsets.len() - 1];
        let mut repetitions = vec![self.depth + 1; most];
        let mut definitions = vec![null + 2; most];
        let mut position = 0;
        let mut list = 0;
        for (&repetition, &definition) in self.repetitions.iter().zip(&self.definitions) {
            repetitions[position] = repetition;
            if definition < null {
                definitions[position] = definition;
                position += 1;
                continue;
            }
            let length = offsets[list + 1] - offsets[list];
            let is_valid = valid.as_ref().is_none_or(|valid| valid[list]);
            definitions[position] = null + u8::from(is_valid) + u8::from(length > 0);
            position += length.max(1);
            list += 1;
        }
        repetitions.truncate(position);
        definitions.truncate(position);
        Self { depth: self.depth + 1, repetitions, definitions }
    }

    pub fn len(&self) -> usize {
        self.definitions.len()
    }

    /// The levels of each page, which starts with a row. There is at least one.
    pub fn pages(&self) -> Vec<Range<usize>> {
        let mut pages = Vec::new();
        let mut start = 0;
        loop {
            let full = self.len().min(start + PAGE_VALUES);
            let end = full + self.repetitions[full..].iter().take_while(|&&level| level > 0).count();
            pages.push(start..end);
            start = end;
            if end == self.len() {
                return pages;
            }
        }
    }

    pub fn values_in(&self, page: Range<usize>) -> usize {
        self.definitions[page].iter().map(|&level| u32::from(level > 2 * self.depth)).sum::<u32>() as usize
    }

    /// What a page starts with.
    pub fn encode(&self, page: Range<usize>) -> Vec<u8> {
        let mut out = Vec::new();
        for (levels, highest) in [(&self.repetitions, self.depth), (&self.definitions, 2 * self.depth + 1)] {
            if highest > 0 {
                let mut bytes = Vec::new();
                runs(&mut bytes, &levels[page.clone()], highest.ilog2() as usize + 1);
                out.extend((bytes.len() as u32).to_le_bytes());
                out.extend(bytes);
            }
        }
        out
    }
}

/// Appends integers of so many bits, as runs of one integer and as runs that are packed.
pub fn runs<T: Copy + Eq + Into<u32>>(out: &mut Vec<u8>, integers: &[T], bits: usize) {
    let is_all = |pack: &[T], first: T| pack.iter().fold(true, |all, &integer| all & (integer == first));
    let mut rest = integers;
    while let Some(&first) = rest.first() {
        let equal: usize = rest.chunks(PACK).take_while(|pack| is_all(pack, first)).map(<[T]>::len).sum();
        if equal > 0 {
            varint(out, equal << 1);
            out.extend_from_slice(&first.into().to_le_bytes()[..bits.div_ceil(8)]);
            rest = &rest[equal..];
            continue;
        }
        let mixed: usize = rest.chunks(PACK).take_while(|pack| !is_all(pack, pack[0])).map(<[T]>::len).sum();
        let groups = mixed.div_ceil(8);
        varint(out, groups << 1 | 1);
        let start = out.len();
        out.resize(start + mixed.div_ceil(PACK) * PACK * bits / 8, 0);
        for (pack, packed) in rest[..mixed].chunks(PACK).zip(out[start..].chunks_mut(PACK * bits / 8)) {
            let mut words = [0u32; PACK];
            for (word, &integer) in words.iter_mut().zip(pack) {
                *word = integer.into();
            }
            encode_pack(&words, bits, packed);
        }
        out.truncate(start + groups * bits);
        rest = &rest[mixed..];
    }
}
