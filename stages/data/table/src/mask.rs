//! One bit for each row: which rows pass.

use polars_arrow::array::{BooleanArray, ListArray};
use polars_arrow::bitmap::Bitmap;
use polars_core::prelude::BooleanChunked;

use crate::{Column, Type};

#[derive(Clone, Debug)]
pub struct Mask(Bitmap);

/// What a cut leaves.
#[derive(Clone, Debug)]
pub struct Passing {
    pub mask: Mask,
    /// How many rows reached the cut and failed because it was unknown for them.
    pub unknown: usize,
}

impl From<&cutflow_expr::Bitmap> for Mask {
    fn from(bits: &cutflow_expr::Bitmap) -> Self {
        Self::from_words(bits.words(), bits.len())
    }
}

impl From<&Bitmap> for Mask {
    fn from(bits: &Bitmap) -> Self {
        let mut chunks = bits.chunks::<u64>();
        let mut words = Vec::from_iter(chunks.by_ref());
        words.push(chunks.remainder());
        Self::from_words(&words, bits.len())
    }
}

impl From<Mask> for Column {
    fn from(mask: Mask) -> Self {
        Self::from_array(BooleanArray::from(mask.0).boxed(), Type::Bool)
    }
}

impl Mask {
    /// The mask that every row passes.
    pub fn all(rows: usize) -> Self {
        Self::from_bytes(vec![u8::MAX; rows.div_ceil(8)], rows)
    }

    pub fn from_fn(rows: usize, passes: impl FnMut(usize) -> bool) -> Self {
        (&cutflow_expr::Bitmap::from_fn(rows, passes)).into()
    }

    /// Row `i` is bit `i % 64` of word `i / 64`. The bits past the last row are ignored.
    pub fn from_words(words: &[u64], rows: usize) -> Self {
        Self::from_bytes(bytemuck::cast_slice(words).to_vec(), rows)
    }

    pub fn from_bytes(mut bytes: Vec<u8>, rows: usize) -> Self {
        bytes.resize(rows.div_ceil(8), 0);
        if let (Some(last), used @ 1..) = (bytes.last_mut(), rows % 8) {
            *last &= (1 << used) - 1;
        }
        Self(Bitmap::from_u8_vec(bytes, rows))
    }

    /// The mask of `rows` rows in which just these pass.
    pub fn from_rows(passing: &[u32], rows: usize) -> Self {
        let mut bytes = vec![0u8; rows.div_ceil(8)];
        for &row in passing {
            bytes[row as usize / 8] |= 1 << (row % 8);
        }
        Self::from_bytes(bytes, rows)
    }

    /// Equal masks give equal bytes.
    pub fn bytes(&self) -> &[u8] {
        self.0.as_slice().0
    }

    /// How many rows there are, passing or not.
    pub fn rows(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn passes(&self, row: usize) -> bool {
        self.0.get_bit(row)
    }

    /// The rows that pass both.
    pub fn and(&self, other: &Self) -> Self {
        Self::from_bytes(self.bytes().iter().zip(other.bytes()).map(|(a, b)| a & b).collect(), self.rows())
    }

    /// The rows that pass this one and not the other.
    pub fn and_not(&self, other: &Self) -> Self {
        Self::from_bytes(self.bytes().iter().zip(other.bytes()).map(|(a, b)| a & !b).collect(), self.rows())
    }

    pub(crate) fn to_polars(&self) -> BooleanChunked {
        BooleanChunked::from_bitmap("".into(), self.0.clone())
    }

    pub(crate) fn into_bitmap(self) -> Bitmap {
        self.0
    }

    pub fn passing(&self) -> usize {
        self.0.set_bits()
    }

    pub fn passing_rows(&self) -> Vec<u32> {
        let all = Column::from(Vec::from_iter(0..self.rows() as u32));
        all.filter(self).values().unwrap_or_default().to_vec()
    }
}

impl Column {
    /// The rows that are neither null nor NaN.
    pub fn known_rows(&self) -> Mask {
        let rows = self.len();
        let numbers = match (self.values::<f32>(), self.values::<f64>()) {
            (Some(values), _) => Mask::from_fn(rows, |row| !values[row].is_nan()),
            (_, Some(values)) => Mask::from_fn(rows, |row| !values[row].is_nan()),
            _ => Mask::all(rows),
        };
        match self.validity() {
            Some(valid) => Mask::from(valid).and(&numbers),
            None => numbers,
        }
    }

    /// The rows of a boolean column that are true. A column of another type has none.
    pub(crate) fn true_rows(&self) -> Mask {
        match self.array::<BooleanArray>() {
            Some(array) => Mask::from(array.values()).and(&self.known_rows()),
            None => Mask::from_rows(&[], self.len()),
        }
    }

    /// The rows that pass. The mask has as many rows as the column.
    pub fn filter(&self, mask: &Mask) -> Self {
        match self.array::<ListArray<i64>>().zip(self.all_items()) {
            Some((lists, items)) if self.null_count() == 0 && items.len() < u32::MAX as usize => {
                filter_lists(lists.offsets().as_slice(), &items, mask)
            }
            _ => Self::of_series(self.series().filter(&mask.to_polars()).expect("the mask fits the column")),
        }
    }
}

/// One gather of all the items. Polars copies each list through a virtual call, which is slow for an event's few objects.
fn filter_lists(bounds: &[i64], items: &Column, mask: &Mask) -> Column {
    /// So many positions are written for every list, which spares most of them a branch on their length.
    const AHEAD: usize = 8;
    let rows = Vec::from_iter(mask.0.true_idx_iter());
    let mut offsets = Vec::with_capacity(rows.len() + 1);
    let mut count = 0;
    offsets.push(0);
    for &row in &rows {
        count += (bounds[row + 1] - bounds[row]) as usize;
        offsets.push(count);
    }
    let mut positions = vec![0_u32; count + AHEAD];
    for (&row, span) in rows.iter().zip(offsets.windows(2)) {
        let first = bounds[row] as u32;
        let start: [u32; AHEAD] = std::array::from_fn(|step| first.wrapping_add(step as u32));
        positions[span[0]..span[0] + AHEAD].copy_from_slice(&start);
        for step in AHEAD..span[1] - span[0] {
            positions[span[0] + step] = first + step as u32;
        }
    }
    Column::from_lists(&offsets, items.take(&positions[..count]))
}
