//! The header of each page of a column chunk, and a page's bytes, checked and expanded.

use std::cell::{Cell, RefCell};
use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use cutflow_blocks::ReadAt;
use polars_parquet::parquet::compression::{Compression, DecompressionContext, decompress};

use super::thrift::{TOO_SHORT, Value};
use crate::read::arrays::zeroed;

/// Enough for nearly every header, so that one read fetches it.
const USUAL_HEADER_BYTES: u64 = 128;
const MAX_PAGE_VALUES: usize = 1 << 28;
const MAX_KEPT_BUFFER_BYTES: usize = 4 << 20;
const RUN_LENGTHS: u8 = 3;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum PageKind {
    #[default]
    Other,
    Dictionary,
    /// Its levels each follow their length, and are compressed with its values.
    DataV1,
    /// It starts with a row, and its levels are never compressed.
    DataV2,
}

#[derive(Default)]
pub struct Header {
    pub kind: PageKind,
    /// Where the page's own bytes lie.
    pub range: Range<u64>,
    /// With one for each null and each empty list.
    pub values: usize,
    pub encoding: u8,
    /// These three are stated only in version 2.
    pub rows: usize,
    pub repetition_bytes: usize,
    pub definition_bytes: usize,
    /// Whether the levels are in the obsolete encoding BIT_PACKED.
    pub has_old_repetitions: bool,
    pub has_old_definitions: bool,
    expanded_bytes: u32,
    is_plain: bool,
    checksum: Option<i32>,
}

impl Header {
    /// The header at the start of `rest`, which is what remains of a chunk.
    pub fn read(file: &dyn ReadAt, rest: &Range<u64>) -> Result<Self> {
        let mut length = USUAL_HEADER_BYTES;
        loop {
            let end = rest.end.min(rest.start + length);
            let bytes = file.read(rest.start..end)?;
            let mut unread = &bytes[..];
            match Self::parse(&mut unread) {
                Ok(mut header) => {
                    let start = end - unread.len() as u64;
                    header.range = start..start + header.range.end;
                    ensure!(header.range.end <= rest.end, "a page overruns its column, so the file is damaged");
                    ensure!(header.values <= MAX_PAGE_VALUES, "a page has more than {MAX_PAGE_VALUES} values");
                    return Ok(header);
                }
                Err(error) if end == rest.end => return Err(error),
                Err(_) => length *= 16,
            }
        }
    }

    /// Its range is counted from its own end.
    fn parse(bytes: &mut &[u8]) -> Result<Self> {
        let mut header = Self::default();
        Value::record(bytes).fields(|number, value| {
            match number {
                2 => header.expanded_bytes = value.integer()?,
                3 => header.range = 0..value.integer::<u32>()?.into(),
                4 => header.checksum = Some(value.integer()?),
                5 => header.add(PageKind::DataV1, value)?,
                7 => header.add(PageKind::Dictionary, value)?,
                8 => header.add(PageKind::DataV2, value)?,
                _ => value.skip()?,
            }
            Ok(())
        })?;
        Ok(header)
    }

    fn add(&mut self, kind: PageKind, record: Value<'_, '_>) -> Result<()> {
        self.kind = kind;
        record.fields(|number, value| {
            match (kind, number) {
                (_, 1) => self.values = value.integer()?,
                (PageKind::DataV1 | PageKind::Dictionary, 2) | (PageKind::DataV2, 4) => {
                    self.encoding = value.integer()?
                }
                (PageKind::DataV1, 3) => self.has_old_definitions = value.integer::<u8>()? != RUN_LENGTHS,
                (PageKind::DataV1, 4) => self.has_old_repetitions = value.integer::<u8>()? != RUN_LENGTHS,
                (PageKind::DataV2, 3) => self.rows = value.integer()?,
                (PageKind::DataV2, 5) => self.definition_bytes = value.integer()?,
                (PageKind::DataV2, 6) => self.repetition_bytes = value.integer()?,
                (PageKind::DataV2, 7) => self.is_plain = !value.bool()?,
                _ => value.skip()?,
            }
            Ok(())
        })
    }

    pub fn expanded(&self, file: &dyn ReadAt, codec: u8) -> Result<Vec<u8>> {
        // Each thread reads compressed pages into one buffer, which stays in its cache and is zeroed only as it grows.
        thread_local!(static STORED: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
        if codec == 0 || self.is_plain {
            let stored = file.read(self.range.clone())?;
            self.verify(&stored)?;
            return Ok(stored);
        }
        file.require(&self.range)?;
        let length = (self.range.end - self.range.start) as usize;
        let mut buffer = STORED.take();
        buffer.resize(buffer.len().max(length), 0);
        let stored = &mut buffer[..length];
        file.read_at(self.range.start, stored)?;
        self.verify(stored)?;

        let mut bytes = zeroed(self.expanded_bytes as usize)?;
        let level_bytes = self.repetition_bytes + self.definition_bytes;
        let (levels, stream) = stored.split_at_checked(level_bytes).context(TOO_SHORT)?;
        let (front, values) = bytes.split_at_mut_checked(level_bytes).context(TOO_SHORT)?;
        front.copy_from_slice(levels);
        if !values.is_empty() {
            expand(codec, stream, values).context("a page cannot be decompressed")?;
        }
        if buffer.len() <= MAX_KEPT_BUFFER_BYTES {
            STORED.set(buffer);
        }
        Ok(bytes)
    }

    fn verify(&self, stored: &[u8]) -> Result<()> {
        if let Some(checksum) = self.checksum {
            let mut crc = flate2::Crc::new();
            crc.update(stored);
            ensure!(crc.sum() == checksum as u32, "a page fails its checksum, so it is damaged");
        }
        Ok(())
    }
}

fn expand(codec: u8, stream: &[u8], out: &mut [u8]) -> Result<()> {
    thread_local!(static CONTEXT: RefCell<DecompressionContext> = const { RefCell::new(DecompressionContext::Unset) });
    let codec = match codec {
        1 => Compression::Snappy,
        // Polars stops after the first of several gzip members.
        2 => return Ok(flate2::bufread::MultiGzDecoder::new(stream).read_exact(out)?),
        4 => Compression::Brotli,
        5 => Compression::Lz4,
        6 => Compression::Zstd,
        7 => Compression::Lz4Raw,
        _ => bail!("its codec is LZO or unknown"),
    };
    // A context that has failed is not used again.
    let mut context = CONTEXT.replace(DecompressionContext::Unset);
    decompress(codec, stream, out, &mut context)?;
    CONTEXT.set(context);
    Ok(())
}
