//! One column of one row group as pages, which are compressed only where that makes them much smaller.

use anyhow::{Result, ensure};
use polars_parquet::parquet::compression::{CompressionOptions, compress};

use super::levels::Levels;
use super::thrift::Record;
use super::values::ChunkValues;
use crate::Column;
use crate::write::file_bytes::FileBytes;

const PLAIN: usize = 0;
const RUN_LENGTHS: usize = 3;
const RUN_LENGTH_DICTIONARY: usize = 8;
const DATA_PAGE: usize = 0;
const DICTIONARY_PAGE: usize = 2;
const SAMPLE_BYTES: usize = 8 << 10;
/// Snappy must save one part in so many of a sample.
const LEAST_SAVING: usize = 8;

#[derive(Default)]
pub struct Chunk {
    pub pieces: Vec<FileBytes>,
    pub is_snappy: bool,
    pub levels: usize,
    pub expanded_bytes: usize,
    /// The stored length of the dictionary page, which comes first. It is 0 if there is none.
    pub dictionary_bytes: usize,
    pub statistics: Record,
}

struct Page {
    kind: usize,
    /// The part of its header that belongs to its kind.
    details: Record,
    levels: Vec<u8>,
    values: FileBytes,
}

impl Chunk {
    pub fn of(column: &Column) -> Result<Self> {
        let (levels, values) = Levels::of(column);
        let values = ChunkValues::of(values)?;
        let mut pages = Vec::new();
        let mut encoding = PLAIN;
        if let Some(dictionary) = &values.dictionary {
            let details = Record::new().i32(1, dictionary.entries).i32(2, PLAIN);
            let values = FileBytes::Bytes(dictionary.bytes.clone());
            pages.push(Page { kind: DICTIONARY_PAGE, details, levels: Vec::new(), values });
            encoding = RUN_LENGTH_DICTIONARY;
        }
        let mut start = 0;
        for page in levels.pages() {
            let end = start + levels.values_in(page.clone());
            let details = Record::new().i32(1, page.len()).i32(2, encoding).i32(3, RUN_LENGTHS).i32(4, RUN_LENGTHS);
            pages.push(Page {
                kind: DATA_PAGE,
                details,
                levels: levels.encode(page),
                values: values.encode(start..end),
            });
            start = end;
        }
        let mut statistics = Record::new().i64(3, levels.len() - values.len());
        if let Some([least, greatest]) = &values.bounds {
            statistics = statistics.binary(5, greatest).binary(6, least);
        }
        let mut chunk =
            Self { is_snappy: is_worth_snappy(&pages)?, levels: levels.len(), statistics, ..Self::default() };
        for page in pages {
            chunk.add(page)?;
        }
        Ok(chunk)
    }

    pub fn encodings(&self) -> Vec<usize> {
        if self.dictionary_bytes > 0 {
            vec![PLAIN, RUN_LENGTHS, RUN_LENGTH_DICTIONARY]
        } else {
            vec![PLAIN, RUN_LENGTHS]
        }
    }

    fn add(&mut self, Page { kind, details, mut levels, mut values }: Page) -> Result<()> {
        let expanded = levels.len() + values.len();
        ensure!(expanded < 1 << 30, "a page of one column would be longer than the limit of 1 GiB");
        if self.is_snappy {
            values = FileBytes::Bytes(snappy(&[&levels[..], &values].concat())?);
            levels.clear();
        }
        let stored = levels.len() + values.len();
        let header = Record::new().i32(1, kind).i32(2, expanded).i32(3, stored);
        let mut front = header.record(if kind == DATA_PAGE { 5 } else { 7 }, details).finish();
        self.expanded_bytes += front.len() + expanded;
        if kind == DICTIONARY_PAGE {
            self.dictionary_bytes = front.len() + stored;
        }
        front.extend(levels);
        self.pieces.extend([FileBytes::Bytes(front), values]);
        Ok(())
    }
}

/// Goes by the middle of each page's levels and values.
fn is_worth_snappy(pages: &[Page]) -> Result<bool> {
    let mut all = 0;
    let mut saved = 0;
    for page in pages {
        for bytes in [&page.levels[..], &page.values] {
            all += bytes.len();
            let sample = &bytes[bytes.len().saturating_sub(SAMPLE_BYTES) / 2..][..bytes.len().min(SAMPLE_BYTES)];
            if sample.len() > 64 {
                saved += sample.len().saturating_sub(snappy(sample)?.len()) * bytes.len() / sample.len();
            }
        }
    }
    Ok(saved * LEAST_SAVING > all)
}

fn snappy(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut compressed = Vec::new();
    compress(CompressionOptions::Snappy, bytes, &mut compressed)?;
    Ok(compressed)
}
