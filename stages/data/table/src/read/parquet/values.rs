//! The ways in which a page stores its values, and undoing them.

use anyhow::{Context, Result, bail, ensure};
use polars_arrow::array::MutableBinaryViewArray;
use polars_arrow::bitmap::Bitmap;
use polars_buffer::Buffer;
use polars_parquet::parquet::encoding::hybrid_rle::HybridRleDecoder;

use super::fields::Physical;
use super::levels::{levels, with_length};
use super::thrift::{TOO_SHORT, take, varint, zigzag};
use crate::{Column, Type};

pub const PLAIN: u8 = 0;
const PLAIN_DICTIONARY: u8 = 2;
const RUN_LENGTHS: u8 = 3;
const DELTAS: u8 = 5;
const DELTA_LENGTHS: u8 = 6;
const DELTA_PREFIXES: u8 = 7;
const RUN_LENGTH_DICTIONARY: u8 = 8;
const SPLIT_BYTES: u8 = 9;

pub fn uses_dictionary(encoding: u8) -> bool {
    matches!(encoding, PLAIN_DICTIONARY | RUN_LENGTH_DICTIONARY)
}

pub enum PageValues {
    /// Little-endian numbers, or booleans of a byte each. They stay in the page's own bytes where that is possible.
    Fixed {
        bytes: Buffer<u8>,
        width: usize,
    },
    Other(Column),
}

impl PageValues {
    /// `count` values that need no dictionary.
    pub fn decode(page: Buffer<u8>, encoding: u8, physical: Physical, count: usize) -> Result<Self> {
        let mut rest = &page[..];
        let fixed = |bytes: Vec<u8>, width| Self::Fixed { bytes: bytes.into(), width };
        Ok(match (physical, if count == 0 { PLAIN } else { encoding }) {
            (Physical::Nothing, _) => Self::Other(Column::nulls(&Type::F64, count)),
            (Physical::Bits, PLAIN) => {
                let bits = take(&mut rest, count.div_ceil(8))?;
                fixed((0..count).map(|bit| bits[bit / 8] >> (bit % 8) & 1).collect(), 1)
            }
            (Physical::Bits, RUN_LENGTHS) => fixed(levels(with_length(&mut rest)?, 1, count)?, 1),
            (Physical::Numbers(width), PLAIN) => {
                ensure!(count * width <= page.len(), TOO_SHORT);
                Self::Fixed { bytes: page.sliced(..count * width), width }
            }
            (Physical::Numbers(width), SPLIT_BYTES) => {
                let planes = take(&mut rest, count * width)?;
                fixed(if width == 4 { joined::<4>(planes) } else { joined::<8>(planes) }, width)
            }
            (Physical::Numbers(width), DELTAS) => {
                let mut bytes = Vec::new();
                for value in deltas(&mut rest, count)? {
                    bytes.extend_from_slice(&value.to_le_bytes()[..width]);
                }
                fixed(bytes, width)
            }
            (Physical::Texts, PLAIN | DELTA_LENGTHS | DELTA_PREFIXES) => Self::Other(texts(rest, encoding, count)?),
            _ => bail!("it is stored in encoding {encoding} of Parquet, which cannot be read"),
        })
    }

    /// `count` values of this dictionary, whose positions a page holds.
    pub fn looked_up(&self, page: &[u8], count: usize) -> Result<Self> {
        let positions = match page.split_first() {
            _ if count == 0 => Vec::new(),
            Some((0, _)) => vec![0; count],
            Some((&bits @ ..=32, runs)) => HybridRleDecoder::new(runs, bits.into(), count).collect()?,
            _ => bail!("its positions in its dictionary are damaged"),
        };
        ensure!(positions.len() == count, TOO_SHORT);
        let size = match self {
            Self::Fixed { bytes, width } => bytes.len() / width,
            Self::Other(column) => column.len(),
        };
        let last = positions.iter().copied().max();
        ensure!(last.is_none_or(|last| (last as usize) < size), "an index lies beyond its dictionary");
        Ok(self.take(&positions))
    }

    /// With a value of no meaning in each place where `valid` is false.
    pub fn spread(self, valid: &Bitmap) -> Self {
        match self {
            Self::Fixed { bytes, width } if bytes.is_empty() => {
                Self::Fixed { bytes: vec![0; width * valid.len()].into(), width }
            }
            Self::Other(column) if column.is_empty() => Self::Other(Column::nulls(column.ty(), valid.len())),
            values => {
                let mut positions = Vec::with_capacity(valid.len());
                let mut seen: u32 = 0;
                for is_valid in valid {
                    seen += u32::from(is_valid);
                    positions.push(seen.saturating_sub(1));
                }
                values.take(&positions)
            }
        }
    }

    fn take(&self, positions: &[u32]) -> Self {
        fn gather<const WIDTH: usize>(bytes: &[u8], positions: &[u32]) -> PageValues {
            let values = bytes.as_chunks::<WIDTH>().0;
            let taken: Vec<_> = positions.iter().map(|&position| values[position as usize]).collect();
            PageValues::Fixed { bytes: taken.into_flattened().into(), width: WIDTH }
        }
        match self {
            Self::Fixed { bytes, width: 1 } => gather::<1>(bytes, positions),
            Self::Fixed { bytes, width: 4 } => gather::<4>(bytes, positions),
            Self::Fixed { bytes, .. } => gather::<8>(bytes, positions),
            Self::Other(column) => Self::Other(column.take(positions)),
        }
    }
}

/// Numbers from all their first bytes, then all their second bytes, and so on.
fn joined<const WIDTH: usize>(planes: &[u8]) -> Vec<u8> {
    let count = planes.len() / WIDTH;
    let planes: [&[u8]; WIDTH] = std::array::from_fn(|byte| &planes[byte * count..][..count]);
    let numbers: Vec<[u8; WIDTH]> = (0..count).map(|index| planes.map(|plane| plane[index])).collect();
    numbers.into_flattened()
}

/// Takes integers that are stored as the first, and then blocks of differences. A block has its least difference, and
/// groups that are each packed in a number of bits of their own.
fn deltas(bytes: &mut &[u8], count: usize) -> Result<Vec<i64>> {
    let block_size = varint(bytes)? as usize;
    let groups = varint(bytes)? as usize;
    let group_size = block_size.checked_div(groups).unwrap_or(0);
    ensure!(varint(bytes)? == count as u64 && group_size > 0, "its differences are damaged");
    let mut last = zigzag(bytes)?;
    let mut values = vec![last];
    while values.len() < count {
        let least = zigzag(bytes)?;
        for &bits in take(bytes, groups)? {
            let wanted = group_size.min(count - values.len());
            if wanted == 0 {
                break;
            }
            let bits = usize::from(bits);
            ensure!(bits <= 64, "its differences are damaged");
            let packed = take(bytes, (group_size.saturating_mul(bits) / 8).min(bytes.len()))?;
            ensure!(wanted * bits <= 8 * packed.len(), TOO_SHORT);
            for bit in (0..wanted).map(|index| index * bits) {
                let covering = packed[bit / 8..(bit + bits).div_ceil(8)].iter().rev();
                let word = covering.fold(0, |word, &byte| word << 8 | u128::from(byte));
                last = last.wrapping_add(least).wrapping_add((word >> (bit % 8) & ((1 << bits) - 1)) as i64);
                values.push(last);
            }
        }
    }
    Ok(values)
}

fn texts(mut bytes: &[u8], encoding: u8, count: usize) -> Result<Column> {
    let mut texts = MutableBinaryViewArray::<str>::with_capacity(count.min(bytes.len()));
    let mut push = |text: &[u8]| str::from_utf8(text).map(|text| texts.push_value(text)).context("a text is not UTF-8");
    if encoding == PLAIN || count == 0 {
        for _ in 0..count {
            push(with_length(&mut bytes)?)?;
        }
    } else {
        // How much of the text before it each one starts with.
        let prefixes = if encoding == DELTA_PREFIXES { deltas(&mut bytes, count)? } else { vec![0; count] };
        let mut text = Vec::new();
        for (prefix, length) in prefixes.into_iter().zip(deltas(&mut bytes, count)?) {
            text.truncate(prefix as u32 as usize);
            text.extend_from_slice(take(&mut bytes, length as u32 as usize)?);
            push(&text)?;
        }
    }
    Ok(Column::from_array(texts.freeze().boxed(), Type::Text))
}
