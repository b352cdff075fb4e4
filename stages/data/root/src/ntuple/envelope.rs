//! An RNTuple's metadata, as version 1 of its binary format lays it out: the anchor, header, footer and page lists.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, bail, ensure};
use twox_hash::XxHash3_64;

use crate::cursor::{Cursor, TOO_SHORT};
use crate::directory::Key;
use crate::file::{File, Record};

const EPOCH: u16 = 1;
const HEADER: u16 = 1;
const FOOTER: u16 = 2;
const PAGE_LIST: u16 = 3;
const IS_REPEATED: u16 = 1;
const IS_DEFERRED: u16 = 1;
const HAS_RANGE: u16 = 2;
const LARGE_LOCATOR: u32 = 1;
/// Merging gives a list's items a second representation, which the earlier clusters do not mention.
const NESTED_DEFERRED_COLUMNS: u64 = 1;
const IS_SHARDED: u64 = 1 << 56;

#[derive(Default)]
pub struct Metadata {
    pub fields: Vec<Field>,
    pub columns: Vec<Column>,
    /// A column, and a field that presents it under another name.
    pub aliases: Vec<(usize, usize)>,
    pub clusters: Vec<Cluster>,
}

pub struct Field {
    pub parent: usize,
    pub role: u16,
    pub name: String,
    pub type_name: String,
    /// The length of a fixed array.
    pub repeats: Option<usize>,
}

pub struct Column {
    pub code: u16,
    pub bits: usize,
    pub field: usize,
    pub representation: u16,
    /// Whether it was added while the file was being written, so that zeros stand for its first elements.
    pub is_deferred: bool,
    pub range: [f64; 2],
}

pub struct Cluster {
    pub entries: Range<usize>,
    /// By column. `None` where another representation is in use.
    pub chunks: Vec<Option<Chunk>>,
}

pub struct Chunk {
    /// Counted through the whole RNTuple.
    pub first_element: usize,
    pub pages: Vec<Page>,
}

pub struct Page {
    /// Counted within the chunk.
    pub elements: Range<usize>,
    pub record: Record,
    pub has_checksum: bool,
    /// Whether its checksum has been found right.
    pub is_verified: AtomicBool,
}

impl Page {
    /// Its bytes, with the checksum that may follow them.
    pub fn range(&self) -> Range<u64> {
        let Range { start, end } = self.record.range();
        start..end.saturating_add(if self.has_checksum { 8 } else { 0 })
    }
}

impl Metadata {
    pub fn read(file: &File, key: &Key) -> Result<Self> {
        let anchor = file.whole(key.object)?;
        let (_, mut anchor) = Cursor::new(&anchor).object()?;
        let epoch = anchor.u16()?;
        let _version = anchor.take(6)?;
        ensure!(epoch == EPOCH, "it is in epoch {epoch} of the RNTuple format, and only epoch {EPOCH} can be read");
        let mut link = || {
            anyhow::Ok(Record {
                position: anchor.u64()?,
                stored: anchor.u64()? as usize,
                length: anchor.u64()? as usize,
            })
        };
        let (header, header_checksum) = envelope(file, link()?, HEADER)?;
        let (footer, _) = envelope(file, link()?, FOOTER)?;
        let belongs = |cursor: &mut Cursor<'_>| {
            ensure!(cursor.little_u64()? == header_checksum, "its metadata belongs to another header");
            Ok(())
        };

        let mut metadata = Self::default();
        let mut cursor = Cursor::new(&header);
        features(&mut cursor)?;
        let _name_description_and_writer = (text(&mut cursor)?, text(&mut cursor)?, text(&mut cursor)?);
        metadata.add_schema(&mut cursor)?;

        let mut cursor = Cursor::new(&footer);
        features(&mut cursor)?;
        belongs(&mut cursor)?;
        let mut extension = frame(&mut cursor)?;
        if !extension.rest().is_empty() {
            metadata.add_schema(&mut extension)?;
        }
        for mut group in frames(&mut cursor)? {
            let _entries = group.take(16)?;
            let _clusters = group.little_u32()?;
            let length = group.little_u64()?;
            let (pages, _) = envelope(file, locator(&mut group, length as usize)?, PAGE_LIST)?;
            let mut cursor = Cursor::new(&pages);
            belongs(&mut cursor)?;
            metadata.add_clusters(&mut cursor)?;
        }
        Ok(metadata)
    }

    pub fn entries(&self) -> usize {
        self.clusters.last().map_or(0, |cluster| cluster.entries.end)
    }

    fn add_schema(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        for mut field in frames(cursor)? {
            let _versions = field.take(8)?;
            let parent = field.little_u32()? as usize;
            let role = field.little_u16()?;
            let flags = field.little_u16()?;
            let name = text(&mut field)?;
            let type_name = text(&mut field)?;
            let _alias_and_description = (text(&mut field)?, text(&mut field)?);
            let repeats = if flags & IS_REPEATED != 0 { Some(field.little_u64()? as usize) } else { None };
            self.fields.push(Field { parent, role, name, type_name, repeats });
        }
        for mut column in frames(cursor)? {
            let code = column.little_u16()?;
            let bits = column.little_u16()?.into();
            let field = column.little_u32()? as usize;
            let flags = column.little_u16()?;
            let representation = column.little_u16()?;
            let is_deferred = flags & IS_DEFERRED != 0 && column.little_u64()? as i64 > 0;
            let range = if flags & HAS_RANGE != 0 { [column.little_u64()?, column.little_u64()?] } else { [0; 2] };
            self.columns.push(Column {
                code,
                bits,
                field,
                representation,
                is_deferred,
                range: range.map(f64::from_bits),
            });
        }
        for mut alias in frames(cursor)? {
            self.aliases.push((alias.little_u32()? as usize, alias.little_u32()? as usize));
        }
        Ok(())
    }

    fn add_clusters(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let summaries = frames(cursor)?;
        let locations = lists(cursor)?;
        ensure!(summaries.len() == locations.len(), "not all its clusters have pages");
        for (mut summary, (columns, mut cursor)) in summaries.into_iter().zip(locations) {
            let first = summary.little_u64()? as usize;
            let count = summary.little_u64()?;
            ensure!(count & IS_SHARDED == 0, "it has sharded clusters, which cannot be read");
            ensure!(first == self.entries(), "its clusters are out of order");
            let end = first.checked_add((count % IS_SHARDED) as usize).context(TOO_SHORT)?;
            ensure!(columns <= self.columns.len(), "a cluster has more columns than the header");
            let chunks =
                self.columns[..columns].iter().map(|column| chunk(column, &mut cursor)).collect::<Result<_>>()?;
            self.clusters.push(Cluster { entries: first..end, chunks });
        }
        Ok(())
    }
}

fn chunk(column: &Column, cursor: &mut Cursor<'_>) -> Result<Option<Chunk>> {
    let (count, mut cursor) = list(cursor)?;
    let mut pages = Vec::new();
    let mut start = 0;
    for _ in 0..count {
        let signed = cursor.little_u32()? as i32;
        let elements = signed.unsigned_abs() as usize;
        let record = locator(&mut cursor, (elements * column.bits).div_ceil(8))?;
        pages.push(Page {
            elements: start..start + elements,
            record,
            has_checksum: signed < 0,
            is_verified: AtomicBool::new(false),
        });
        start += elements;
    }
    Ok(usize::try_from(cursor.little_u64()? as i64).ok().map(|first_element| Chunk { first_element, pages }))
}

/// An envelope's payload and checksum.
fn envelope(file: &File, record: Record, kind: u16) -> Result<(Vec<u8>, u64)> {
    let bytes = file.whole(record)?;
    let (content, checksum) = bytes.split_last_chunk().context(TOO_SHORT)?;
    let mut cursor = Cursor::new(content);
    let checksum = u64::from_le_bytes(*checksum);
    let is_sound = cursor.little_u64()? as u16 == kind && XxHash3_64::oneshot(content) == checksum;
    ensure!(is_sound, "its metadata fails its checksum, so the file is damaged");
    Ok((cursor.rest().to_vec(), checksum))
}

fn features(cursor: &mut Cursor<'_>) -> Result<()> {
    ensure!(cursor.little_u64()? & !NESTED_DEFERRED_COLUMNS == 0, "it uses features of a later RNTuple format");
    Ok(())
}

fn text(cursor: &mut Cursor<'_>) -> Result<String> {
    let length = cursor.little_u32()? as usize;
    Ok(String::from_utf8_lossy(cursor.take(length)?).into_owned())
}

/// Passes a frame, whose length includes its own eight bytes and is negative for a list.
fn frame<'a>(cursor: &mut Cursor<'a>) -> Result<Cursor<'a>> {
    let length = (cursor.little_u64()? as i64).unsigned_abs() as usize;
    cursor.split(length.checked_sub(8).context(TOO_SHORT)?)
}

fn list<'a>(cursor: &mut Cursor<'a>) -> Result<(usize, Cursor<'a>)> {
    let mut items = frame(cursor)?;
    Ok((items.little_u32()? as usize, items))
}

fn frames<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<Cursor<'a>>> {
    let (count, mut items) = list(cursor)?;
    (0..count).map(|_| frame(&mut items)).collect()
}

fn lists<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<(usize, Cursor<'a>)>> {
    let (count, mut items) = list(cursor)?;
    (0..count).map(|_| list(&mut items)).collect()
}

fn locator(cursor: &mut Cursor<'_>, length: usize) -> Result<Record> {
    let stored = match cursor.little_u32()? as i32 {
        stored @ 0.. => stored as usize,
        other if other.unsigned_abs() >> 24 == LARGE_LOCATOR => cursor.little_u64()? as usize,
        _ => bail!("its pages lie in an object store"),
    };
    Ok(Record { position: cursor.little_u64()?, stored, length })
}
