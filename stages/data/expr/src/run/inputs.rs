//! Reads a block of an input, widening only that, and finds texts where they lie.

use std::ops::Range;

use super::block::{Buffers, CHECKED, Lanes, ValueBlock};
use super::loops;
use crate::{Array, Slice};

/// A text is held as an integer: its input above these bits, and its position in them. A constant is negative.
const POSITION_BITS: u32 = 40;

pub struct Inputs<'a> {
    pub arrays: Vec<Array<'a>>,
    pub texts: &'a [String],
}

impl<'a> Inputs<'a> {
    pub fn constant_text(position: usize) -> Lanes<'a> {
        Lanes::Int(vec![-1 - position as i64].into())
    }

    /// The texts of a block, with an empty one for null.
    pub fn texts(&self, block: &ValueBlock<'_>) -> Vec<&'a str> {
        let text = |(position, &place): (usize, &i64)| {
            if !block.is_valid(position) {
                return "";
            }
            if place < 0 {
                return &*self.texts[(-1 - place) as usize];
            }
            let Slice::Text(texts) = self.arrays[(place >> POSITION_BITS) as usize].values else {
                unreachable!("{CHECKED}")
            };
            texts.get((place & ((1 << POSITION_BITS) - 1)) as usize)
        };
        block.positions().iter().enumerate().map(text).collect()
    }

    pub fn offsets(&self, input: usize, level: usize, rows: &Range<usize>) -> ValueBlock<'a> {
        let levels = &self.arrays[input].offsets;
        let lists = items_of(&levels[..level], rows);
        let offsets = &levels[level][lists.start..=lists.end];
        Lanes::Offsets(offsets.iter().map(|offset| (offset - offsets[0]) as usize).collect()).into()
    }

    /// The positions of the values of these rows.
    fn positions(&self, input: usize, rows: &Range<usize>) -> Range<usize> {
        items_of(&self.arrays[input].offsets, rows)
    }

    fn block(&self, input: usize, positions: Range<usize>, lanes: Lanes<'a>) -> ValueBlock<'a> {
        ValueBlock::new(lanes, self.arrays[input].valid.map(|valid| valid.slice(positions)))
    }

    pub fn load(&self, input: usize, rows: &Range<usize>, buffers: &mut Buffers) -> ValueBlock<'a> {
        fn widened<'a, T: Copy + Into<i64>>(values: &[T], buffers: &mut Buffers) -> Lanes<'a> {
            Lanes::Int(loops::map(buffers.ints(values.len()), values, T::into).into())
        }
        let positions = self.positions(input, rows);
        let at = positions.clone();
        let lanes = match self.arrays[input].values {
            Slice::Bool(bits) => Lanes::Bool(bits.slice(at)),
            Slice::I8(values) => widened(&values[at], buffers),
            Slice::I16(values) => widened(&values[at], buffers),
            Slice::I32(values) => widened(&values[at], buffers),
            Slice::U8(values) => widened(&values[at], buffers),
            Slice::U16(values) => widened(&values[at], buffers),
            Slice::U32(values) => widened(&values[at], buffers),
            Slice::I64(values) => Lanes::Int(values[at].into()),
            Slice::U64(values) if loops::any(&values[at.clone()], |value| value > i64::MAX as u64) => {
                Lanes::Wide(values[at].iter().map(|&value| value.into()).collect())
            }
            Slice::U64(values) => Lanes::Int(bytemuck::cast_slice(&values[at]).into()),
            Slice::F32(values) => Lanes::Float(loops::map(buffers.floats(at.len()), &values[at], f64::from).into()),
            Slice::F64(values) => Lanes::Float(values[at].into()),
            Slice::Text(_) => {
                let mut places = buffers.ints(at.len());
                for (place, position) in places.iter_mut().zip(at) {
                    *place = (input as i64) << POSITION_BITS | position as i64;
                }
                Lanes::Int(places.into())
            }
        };
        self.block(input, positions, lanes)
    }

    pub fn equals(&self, input: usize, rows: &Range<usize>, text: usize) -> ValueBlock<'a> {
        let Slice::Text(texts) = self.arrays[input].values else { unreachable!("{CHECKED}") };
        let positions = self.positions(input, rows);
        self.block(input, positions.clone(), Lanes::Bool(texts.equal(positions, &self.texts[text])))
    }
}

/// What lies in these rows, below so many levels of lists.
fn items_of(levels: &[&[i64]], rows: &Range<usize>) -> Range<usize> {
    levels.iter().fold(rows.clone(), |lists, offsets| offsets[lists.start] as usize..offsets[lists.end] as usize)
}
