//! A column's canonical bytes: equal values give equal bytes, with one NaN and zeros under nulls.
//!
//! The values come first, so that decoding copies nothing. Then come a byte for each row's validity, if any row is
//! null, and a trailer of the row count, the type's tag and whether there are nulls. Texts and lists have their lengths
//! after their values, in one byte each or in four, and then that width. Booleans take one bit each.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use polars_arrow::array::PrimitiveArray;
use polars_buffer::Buffer;

use crate::column::with_number;
use crate::{Column, Mask, Number, Type};

const FLAT_TYPES: [Type; 12] = {
    use Type::*;
    [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, Text]
};
const LIST_TAG: u8 = 0xff;
const TRAILER_BYTES: usize = 16;

impl Column {
    /// The bytes, in pieces that mostly borrow from the column.
    pub fn encode(&self) -> Vec<Cow<'_, [u8]>> {
        let valid = self.valid();
        let mut pieces =
            with_number!(self.ty(), T => vec![canonical::<T>(self, valid.as_deref())], self.encode_other());
        let tag = FLAT_TYPES.iter().position(|ty| ty == self.ty()).map_or(LIST_TAG, |tag| tag as u8);
        let trailer = [self.len() as u64, u64::from(tag) | u64::from(valid.is_some()) << 8];
        pieces.extend(valid.map(|valid| valid.into_iter().map(u8::from).collect()));
        pieces.push(bytemuck::cast_slice(&trailer).to_vec().into());
        pieces
    }

    fn encode_other(&self) -> Vec<Cow<'_, [u8]>> {
        if let Some(texts) = self.texts() {
            vec![texts.concat().into_bytes().into(), encode_lengths(texts.iter().map(|text| text.len()))]
        } else if let Some(lists) = self.lists() {
            let sizes = lists.offsets.windows(2).map(|pair| pair[1] - pair[0]);
            vec![lists.values.encode().concat().into(), encode_lengths(sizes)]
        } else {
            vec![self.true_rows().bytes().to_vec().into()]
        }
    }

    pub fn decode(bytes: Vec<u8>) -> Result<Self> {
        decode(bytes.into()).context("a stored column is malformed")
    }
}

/// Four bytes for a length would be most of a collection that has one or two objects in a row.
fn encode_lengths<'a>(lengths: impl Iterator<Item = usize> + Clone) -> Cow<'a, [u8]> {
    if lengths.clone().fold(0, |bits, length| bits | length) <= usize::from(u8::MAX) {
        return lengths.map(|length| length as u8).chain([1]).collect();
    }
    lengths.flat_map(|length| (length as u32).to_le_bytes()).chain([4]).collect()
}

fn decode_offsets(bytes: &mut Buffer<u8>, rows: usize) -> Result<Vec<usize>> {
    let width = usize::from(split_tail(bytes, 1)?[0]);
    let lengths = split_tail(bytes, rows * width)?;
    let mut end = 0;
    let mut add = |length: u32| {
        end += length as usize;
        end
    };
    let mut offsets = Vec::with_capacity(rows + 1);
    offsets.push(0);
    match width {
        1 => offsets.extend(lengths.iter().map(|&length| add(length.into()))),
        _ => offsets.extend(lengths.as_chunks().0.iter().map(|&length| add(u32::from_le_bytes(length)))),
    }
    Ok(offsets)
}

#[allow(clippy::eq_op)]
fn canonical<'a, T: Number>(column: &'a Column, valid: Option<&[bool]>) -> Cow<'a, [u8]> {
    let values = column.values::<T>().unwrap_or_default();
    if valid.is_none() && !values.iter().fold(false, |any_nan, value| any_nan | (value != value)) {
        return bytemuck::cast_slice(values).into();
    }
    let nan64 = f64::NAN.to_le_bytes();
    let nan32 = f32::NAN.to_le_bytes();
    let mut bytes = bytemuck::cast_slice(values).to_vec();
    for (row, (cell, value)) in bytes.chunks_exact_mut(size_of::<T>()).zip(values).enumerate() {
        if valid.is_some_and(|valid| !valid[row]) {
            cell.fill(0);
        } else if value != value {
            cell.copy_from_slice(if cell.len() == 8 { &nan64 } else { &nan32 });
        }
    }
    bytes.into()
}

fn split_tail(bytes: &mut Buffer<u8>, length: usize) -> Result<Buffer<u8>> {
    Ok(bytes.split_off(bytes.len().checked_sub(length).context("it is too short")?))
}

fn decode(mut bytes: Buffer<u8>) -> Result<Column> {
    let [rows, flags]: [u64; 2] = bytemuck::pod_read_unaligned(&split_tail(&mut bytes, TRAILER_BYTES)?);
    let rows = rows as usize;
    let tag = flags as u8;
    let has_nulls = flags >> 8 != 0;
    let valid = split_tail(&mut bytes, if has_nulls { rows } else { 0 })?;
    let valid = Vec::from_iter(valid.iter().map(|&byte| byte != 0));
    let column = match FLAT_TYPES.get(usize::from(tag)) {
        Some(Type::Bool) => Mask::from_bytes(split_tail(&mut bytes, rows.div_ceil(8))?.to_vec(), rows).into(),
        Some(Type::Text) => {
            let offsets = decode_offsets(&mut bytes, rows)?;
            let text = str::from_utf8(&bytes)?;
            offsets.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect::<Vec<&str>>().into()
        }
        Some(ty) => with_number!(ty, T => numbers::<T>(bytes), bail!("it has no type")),
        None => Column::from_lists(&decode_offsets(&mut bytes, rows)?, decode(bytes)?),
    };
    Ok(column.with_valid(&valid))
}

fn numbers<T: Number>(bytes: Buffer<u8>) -> Column {
    let values = match bytemuck::try_cast_slice::<u8, T>(&bytes) {
        Ok(_) => Buffer::from_owner(Aligned(bytes)),
        Err(_) => bytemuck::pod_collect_to_vec::<u8, T>(&bytes).into(),
    };
    Column::from_array(PrimitiveArray::new(T::PRIMITIVE.into(), values, None).boxed(), T::TYPE)
}

/// Bytes that are known to be aligned for the numbers in them.
struct Aligned(Buffer<u8>);

impl<T: Number> AsRef<[T]> for Aligned {
    fn as_ref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_comes_back_with_its_nulls() {
        let columns: [Column; 7] = [
            vec![1u8, 2, 3].into(),
            vec![u64::MAX, 0, 1].into(),
            vec![0.5f32, -0.0, f32::INFINITY].into(),
            vec![true, false, true].into(),
            vec!["", "é", "a text too long to be held inline"].into(),
            Column::from_lists(&[0, 255, 511, 512], vec![7u8; 512]),
            Column::from_lists(&[0, 2, 3, 3], Column::from_lists(&[0, 1, 1, 3], vec![1i16, 2, 3])),
        ];
        for whole in columns {
            for column in [whole.clone(), whole.slice(1..3), whole.slice(0..0), whole.with_valid(&[true, false, true])]
            {
                let back = Column::decode(column.encode().concat()).unwrap();
                assert_eq!((back.ty(), back.scalars()), (column.ty(), column.scalars()));
            }
        }
    }

    #[test]
    fn bytes_ignore_the_kind_of_nan_and_what_lies_under_a_null() {
        let bytes = |values: Vec<f64>| Column::from(values).with_valid(&[true, false]).encode().concat();
        assert_eq!(bytes(vec![f64::NAN, 1.0]), bytes(vec![-f64::NAN, 2.0]));
        assert_ne!(bytes(vec![0.0, 1.0]), bytes(vec![-0.0, 1.0]));
    }
}
