//! A branch's baskets, and cutting the bytes of some entries out of them.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use cutflow_blocks::overlaps;

use super::buffer::Buffer;
use super::streamers::Object;
use crate::cursor::{Cursor, TOO_SHORT};
use crate::directory::Key;
use crate::expanded::{Bytes, Expanded};
use crate::file::{File, Record};

const OFFSET_BYTES: usize = 4;
/// ROOT's `kGenerateOffsetMap`, the only I/O feature that there is.
const FEWER_OFFSETS: u8 = 1;
/// Added to a basket's flag if its offsets are left out.
const NO_OFFSETS: u8 = 80;

/// How to find where a branch's entries end.
#[derive(Clone, Copy)]
pub struct EntryLengths<'a> {
    /// The length of each, if the branch's leaves fix it.
    pub fixed: Option<usize>,
    /// Works out the lengths of some entries from the branch that counts their items.
    pub counted: &'a dyn Fn(Range<usize>) -> Result<Vec<usize>>,
}

impl EntryLengths<'_> {
    /// For a branch whose baskets must say it themselves.
    pub const STORED: Self = Self { fixed: None, counted: &|_| bail!("its entries have no offsets") };
}

pub struct Baskets {
    baskets: Vec<Basket>,
    expanded: Expanded,
}

struct Basket {
    entries: Range<usize>,
    place: Place,
}

enum Place {
    /// The bytes of its key and its record.
    File(Range<u64>),
    /// The last basket may still have been in memory when the tree was written, and then lies within it.
    Tree(Box<(Header, Vec<u8>)>),
}

/// A basket's bytes are its entries, and then a count and each entry's offset if their lengths can differ.
#[derive(Clone, Copy)]
struct Header {
    entries: usize,
    key_length: usize,
    data_length: usize,
    /// The length of each entry, if the basket has no offsets.
    entry_bytes: usize,
    flag: u8,
    /// Whether its table holds each entry's length, in place of its offset.
    has_lengths: bool,
    record: Record,
}

/// Some entries of one basket.
pub struct Entries {
    pub count: usize,
    pub bytes: Bytes,
    /// Where each entry ends in `bytes`. Empty if they are all of the expected length.
    pub ends: Vec<usize>,
}

impl Header {
    fn parse(key: &Key, cursor: &mut Cursor<'_>) -> Result<Self> {
        ensure!(key.class == "TBasket", "a basket is not where the tree says, so the file is damaged");
        let _version = cursor.u16()?;
        let _buffer_size = cursor.u32()?;
        let entry_size = cursor.u32()? as i32;
        let features = if entry_size < 0 { cursor.u8()? } else { 0 };
        ensure!(features <= FEWER_OFFSETS, "it was written with an I/O feature of a later ROOT, which cannot be read");
        let entries = cursor.u32()? as usize;
        let last = cursor.u32()? as usize;
        let flag = cursor.u8()?;
        let data_length = last.checked_sub(key.length).context(TOO_SHORT)?;
        Ok(Self {
            entries,
            key_length: key.length,
            data_length,
            entry_bytes: entry_size.unsigned_abs() as usize,
            flag,
            has_lengths: features == FEWER_OFFSETS,
            record: key.object,
        })
    }

    fn at(file: &File, place: &Range<u64>) -> Result<Self> {
        let (key, rest) = Key::at(file, place.start)?;
        ensure!(key.object.range().end <= place.end, "a basket is longer than the tree says, so the file is damaged");
        Self::parse(&key, &mut Cursor::new(&rest))
    }
}

/// Within a tree the offsets come first. They are moved behind the entries, where they lie in a file.
fn embedded(mut cursor: Cursor<'_>) -> Result<Place> {
    let header = Header { has_lengths: false, ..Header::parse(&Key::parse(&mut cursor)?, &mut cursor)? };
    let has_tables = header.flag < NO_OFFSETS;
    let mut table = || {
        let mut ahead = cursor;
        let length = ahead.u32()? as usize;
        cursor.take(OFFSET_BYTES * (1 + length))
    };
    let offsets = if has_tables && header.flag % 10 == 1 && header.entries > 0 { table()? } else { &[] };
    if has_tables && header.flag > 40 {
        let _displacements = table()?;
    }
    let _key = cursor.take(header.key_length)?;
    let data = cursor.take(header.data_length)?;
    Ok(Place::Tree(Box::new((header, [data, offsets].concat()))))
}

impl Baskets {
    pub fn of(file: &File, buffer: &Buffer, branch: &Object<'_>) -> Result<Self> {
        let entries = branch.count("fEntries")?;
        let written = branch.count("fWriteBasket")?;
        let starts = branch.integers("fBasketEntry");
        let positions = branch.integers("fBasketSeek");
        let lengths = branch.integers("fBasketBytes");
        let in_tree = branch.array(buffer, "fBaskets")?;
        let mut baskets = Vec::with_capacity(written.min(positions.len()) + 1);
        let mut start = 0;
        for index in 0..=written.min(positions.len()) {
            let stated = if index < written { starts.get(index + 1) } else { None };
            let end = stated.map_or(entries, |&end| end as usize);
            ensure!(start <= end && end <= entries, "the baskets of `{}` are out of order", branch.name);
            let place = match (positions.get(index), in_tree.get(index)) {
                _ if start == end => continue,
                (Some(&position), _) if position > 0 => {
                    let position = position as u64;
                    let length = match lengths.get(index) {
                        Some(&length) if length > 0 => length as u64,
                        // ROOT too asks the basket's own key where the tree does not say.
                        _ => Cursor::new(&file.read(position, 4)?).u32()?.into(),
                    };
                    Place::File(position..position.saturating_add(length))
                }
                (_, Some(&Some(pointer))) => embedded(buffer.follow(pointer)?.1)?,
                _ => break,
            };
            baskets.push(Basket { entries: start..end, place });
            start = end;
        }
        Ok(Self { baskets, expanded: Expanded::default() })
    }

    pub fn entries(&self) -> usize {
        self.baskets.last().map_or(0, |basket| basket.entries.end)
    }

    pub fn stored_ranges(&self) -> Vec<Range<u64>> {
        let in_file = |basket: &Basket| match &basket.place {
            Place::File(range) => Some(range.clone()),
            Place::Tree(..) => None,
        };
        self.baskets.iter().filter_map(in_file).collect()
    }

    pub fn read<'a>(
        &'a self,
        file: &'a File,
        entries: Range<usize>,
        lengths: EntryLengths<'a>,
    ) -> impl Iterator<Item = Result<Entries>> + 'a {
        overlaps(&self.baskets, |basket| basket.entries.clone(), entries).map(move |(index, wanted)| {
            let Range { start, end } = self.baskets[index].entries;
            self.cut(file, index, wanted, lengths).with_context(|| format!("in entries {start} to {}", end - 1))
        })
    }

    fn cut(&self, file: &File, index: usize, wanted: Range<usize>, lengths: EntryLengths<'_>) -> Result<Entries> {
        let basket = &self.baskets[index];
        let header = match &basket.place {
            Place::File(place) => Header::at(file, place)?,
            Place::Tree(held) => held.0,
        };
        let Header { entries, data_length, key_length, record, .. } = header;
        ensure!(entries == basket.entries.len(), "a basket has {entries} entries, which is not what the tree says");
        let following = |step: usize| match &self.baskets.get(index + step)?.place {
            Place::File(place) => Some(Header::at(file, place).ok()?.record),
            Place::Tree(..) => None,
        };
        let bytes = |range: Range<usize>| match &basket.place {
            Place::File(_) => self.expanded.read(file, record, range, &following),
            Place::Tree(held) => Ok(held.1.get(range).context(TOO_SHORT)?.to_vec().into()),
        };
        let count = wanted.len();
        // Some writers leave the offsets out where the entries happen to be equally long.
        let is_uniform =
            matches!(basket.place, Place::File(_)) && record.length == data_length && header.flag < NO_OFFSETS;
        if let Some(size) = lengths.fixed {
            ensure!(size.checked_mul(entries) == Some(data_length), "its entries are not {size} bytes long each");
            return Ok(Entries { count, bytes: bytes(wanted.start * size..wanted.end * size)?, ends: Vec::new() });
        }
        let offset_of = |entry: usize| data_length + OFFSET_BYTES * (1 + entry);
        let table = |range| {
            anyhow::Ok(bytes(range)?.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word) as usize).collect())
        };
        let mut bounds: Vec<usize> = if header.flag >= NO_OFFSETS || header.has_lengths || is_uniform {
            let lengths = match header.flag {
                NO_OFFSETS.. => (lengths.counted)(basket.entries.clone())?,
                _ if is_uniform => {
                    ensure!(entries <= data_length, TOO_SHORT);
                    vec![header.entry_bytes; entries]
                }
                // The last entry takes what is left.
                _ => table(offset_of(1)..offset_of(entries))?,
            };
            let mut all = vec![key_length];
            for length in lengths {
                all.push(all[all.len() - 1].saturating_add(length));
            }
            let fills_basket = all.get(entries).is_none_or(|&end| end == key_length + data_length);
            ensure!(fills_basket, "its entries are not as long as the file says");
            all[wanted.start..entries.min(wanted.end + 1)].to_vec()
        } else {
            table(offset_of(wanted.start)..offset_of(entries.min(wanted.end + 1)))?
        };
        bounds.resize(count + 1, key_length + data_length);
        let first = bounds[0];
        let last = bounds[count];
        let is_sound = bounds.is_sorted() && first >= key_length && last <= key_length + data_length;
        ensure!(is_sound, "the offsets of its entries are damaged");
        let ends = bounds[1..].iter().map(|bound| bound - first).collect();
        Ok(Entries { count, bytes: bytes(first - key_length..last - key_length)?, ends })
    }
}
