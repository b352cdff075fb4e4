//! Arrays of numbers within an object, which are converted only once their lengths have been checked.

use anyhow::{Result, ensure};
use cutflow_histogram::Count;

use crate::Element;
use crate::cursor::Cursor;

#[derive(Clone, Copy)]
pub struct Numbers<'a> {
    element: Element,
    bytes: &'a [u8],
}

impl<'a> Numbers<'a> {
    pub const NONE: Self = Self { element: Element::F64, bytes: &[] };

    /// A `TArray`, or the content of a vector: a length, and the numbers.
    pub fn array(cursor: &mut Cursor<'a>, element: Element) -> Result<Self> {
        let count = cursor.u32()? as usize;
        Ok(Self { element, bytes: cursor.take(count * element.bytes())? })
    }

    pub fn doubles(cursor: &mut Cursor<'a>) -> Result<Self> {
        Self::array(cursor, Element::F64)
    }

    /// An array whose length is another member. It has a flag in front, and is empty if that is not set.
    pub fn counted(cursor: &mut Cursor<'a>, element: Element, count: usize) -> Result<Self> {
        let count = if cursor.u8()? == 0 { 0 } else { count };
        Ok(Self { element, bytes: cursor.take(count * element.bytes())? })
    }

    pub fn len(self) -> usize {
        self.bytes.len() / self.element.bytes()
    }

    pub fn is_empty(self) -> bool {
        self.bytes.is_empty()
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    pub fn first(self, count: usize) -> Self {
        Self { bytes: &self.bytes[..self.bytes.len().min(count * self.element.bytes())], ..self }
    }

    /// Gives each number to `put`, with the target of the same position.
    fn convert<T>(self, targets: &mut [T], put: impl Fn(&mut T, f64)) {
        macro_rules! convert {
            ($number:ty) => {
                for (target, bytes) in targets.iter_mut().zip(self.bytes.as_chunks().0) {
                    put(target, <$number>::from_be_bytes(*bytes) as f64);
                }
            };
        }
        match self.element {
            Element::I8 => convert!(i8),
            Element::I16 => convert!(i16),
            Element::I32 => convert!(i32),
            Element::I64 => convert!(i64),
            Element::F32 => convert!(f32),
            _ => convert!(f64),
        }
    }

    pub fn to_vec(self) -> Vec<f64> {
        let mut values = vec![0.0; self.len()];
        self.convert(&mut values, |target, value| *target = value);
        values
    }

    /// These sums with their squares. Where a histogram keeps no squares, ROOT takes each bin for a count.
    pub fn counts(self, squares: Numbers<'_>, cells: usize) -> Result<Vec<Count>> {
        for found in [self.len(), if squares.is_empty() { cells } else { squares.len() }] {
            ensure!(found == cells, "it has {found} values for {cells} bins, so the file is damaged");
        }
        let mut counts = vec![Count::default(); cells];
        self.convert(&mut counts, |count, sum| *count = Count { sum, squares: sum.abs() });
        squares.convert(&mut counts, |count, squares| count.squares = squares);
        Ok(counts)
    }
}
