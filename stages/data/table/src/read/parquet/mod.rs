//! Reads Parquet a page at a time, so that a column stays in the processor's cache however long its row groups are.

mod fields;
mod footer;
mod header;
mod levels;
mod rows;
mod thrift;
mod values;

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use cutflow_blocks::{SharedFile, Shelf};
use polars_buffer::Buffer;

use super::blocks::Decoder;
use crate::{Column, Field};
use fields::{Leaf, Physical};
use footer::{Chunk, Footer};
use header::{Header, PageKind};
use levels::Structure;
use rows::ColumnBuilder;
use values::{PLAIN, PageValues, uses_dictionary};

/// Finding where a part's lists start decodes the pages of the part before, which must then wait for its thread.
const SPARE_PAGES: usize = 8;

pub struct Parquet {
    file: SharedFile,
    footer: Footer,
    columns: Vec<StoredColumn>,
}

struct StoredColumn {
    leaf: Leaf,
    /// By row group, found when it is first needed.
    pages: Vec<OnceLock<Result<Pages, String>>>,
    decoded: Shelf<DecodedPage, SPARE_PAGES>,
    dictionaries: Shelf<PageValues, 1>,
}

/// The pages of one column in one row group.
#[derive(Default)]
struct Pages {
    dictionary: Option<Header>,
    /// How many of the others refer to the dictionary.
    dictionary_users: usize,
    data: Vec<Page>,
}

struct Page {
    header: Header,
    /// Of lists in version 1, it is known only once the page has been decoded.
    extent: OnceLock<Extent>,
}

#[derive(Clone, Copy, PartialEq)]
struct Extent {
    /// How many start in the page.
    rows: usize,
    /// Whether it starts within a row.
    continues: bool,
}

struct DecodedPage {
    structure: Structure,
    values: PageValues,
    unread_rows: AtomicUsize,
}

impl Parquet {
    pub fn open(file: SharedFile) -> Result<Self> {
        let footer = Footer::read(&*file)?;
        let leaves = fields::leaves(&footer.elements)?;
        ensure!(footer.groups.iter().all(|group| group.chunks.len() == leaves.len()), "a row group lacks a column");
        let column = |leaf| StoredColumn {
            leaf,
            pages: footer.groups.iter().map(|_| OnceLock::new()).collect(),
            decoded: Shelf::default(),
            dictionaries: Shelf::default(),
        };
        let columns = leaves.into_iter().map(column).collect();
        Ok(Self { file, footer, columns })
    }

    fn find_pages(&self, leaf: &Leaf, chunk: &Chunk) -> Result<Pages> {
        ensure!(!chunk.is_in_another_file, "its values lie in another file");
        let mut pages = Pages::default();
        let mut rest = chunk.range.clone();
        let mut values = 0;
        while values < chunk.values {
            let header = Header::read(&*self.file, &rest)?;
            rest.start = header.range.end;
            let rows = match header.kind {
                PageKind::Other => continue,
                PageKind::Dictionary => {
                    pages.dictionary = Some(header);
                    continue;
                }
                _ if leaf.nesting.lists.is_empty() => Some(header.values),
                PageKind::DataV1 => None,
                PageKind::DataV2 => Some(header.rows),
            };
            values += header.values;
            pages.dictionary_users += usize::from(uses_dictionary(header.encoding));
            let extent = rows.map_or_else(OnceLock::new, |rows| Extent { rows, continues: false }.into());
            pages.data.push(Page { header, extent });
        }
        ensure!(values == chunk.values, "its pages have more values than the file says");
        Ok(pages)
    }
}

/// One column in one row group.
struct ChunkReader<'a> {
    file: &'a SharedFile,
    column: &'a StoredColumn,
    codec: u8,
    pages: &'a Pages,
}

/// A page's position in the file, and among those of its chunk.
#[derive(Clone, Copy)]
struct PageId {
    position: u64,
    index: usize,
}

impl cutflow_blocks::Block for PageId {
    fn id(self) -> u64 {
        self.position
    }

    /// Its rows may not be known yet, so they are counted in [`DecodedPage`].
    fn size(self) -> usize {
        usize::MAX
    }
}

impl ChunkReader<'_> {
    fn add_rows(&self, wanted: Range<usize>, builder: &mut ColumnBuilder<'_>) -> Result<()> {
        let mut start = 0;
        for (index, page) in self.pages.data.iter().enumerate() {
            if start > wanted.end {
                break;
            }
            let mut decoded = None;
            if page.extent.get().is_none() {
                decoded = Some(self.page(index)?);
            }
            let extent = *page.extent.get().context("a page has no rows")?;
            ensure!(index > 0 || !extent.continues, "its row group starts within a row, so the file is damaged");
            let end = start + extent.rows;
            let continues = extent.continues && start > wanted.start;
            let own = wanted.start.clamp(start, end) - start..wanted.end.clamp(start, end) - start;
            start = end;
            if own.is_empty() && !continues {
                continue;
            }
            let decoded = decoded.map_or_else(|| self.page(index), Ok)?;
            builder.add(&decoded.structure, &decoded.values, own.clone(), continues);
            if decoded.unread_rows.fetch_sub(own.len(), Relaxed) <= own.len() {
                self.column.decoded.forget(self.id(index));
            }
        }
        Ok(())
    }

    fn id(&self, index: usize) -> PageId {
        PageId { position: self.pages.data[index].header.range.start, index }
    }

    fn page(&self, index: usize) -> Result<Arc<DecodedPage>> {
        let later = (index + 1..self.pages.data.len()).map(|index| self.id(index));
        let decoded =
            self.column.decoded.get(self.id(index), 0, later, |id| self.decode(&self.pages.data[id.index]))?;
        let extent = Extent { rows: decoded.structure.rows(), continues: decoded.structure.continues };
        let stated = self.pages.data[index].extent.get_or_init(|| extent);
        ensure!(*stated == extent, "a page has other rows than its header says");
        Ok(decoded)
    }

    fn decode(&self, Page { header, .. }: &Page) -> Result<DecodedPage> {
        let leaf = &self.column.leaf;
        let bytes: Buffer<u8> = header.expanded(&**self.file, self.codec)?.into();
        let mut rest = &bytes[..];
        let structure = Structure::read(&mut rest, header, &leaf.nesting)?;
        let count = structure.valid.as_ref().map_or(structure.slots, |valid| valid.set_bits());
        let mut values = if uses_dictionary(header.encoding) && leaf.physical != Physical::Nothing {
            self.dictionary()?.looked_up(rest, count)?
        } else {
            PageValues::decode(bytes.clone().sliced(bytes.len() - rest.len()..), header.encoding, leaf.physical, count)?
        };
        if let Some(valid) = &structure.valid {
            ensure!(valid.len() == structure.slots, "its levels are damaged");
            values = values.spread(valid);
        }
        Ok(DecodedPage { unread_rows: structure.rows().into(), structure, values })
    }

    fn dictionary(&self) -> Result<Arc<PageValues>> {
        let header = self.pages.dictionary.as_ref().context("its dictionary is missing")?;
        let decode = |_| {
            let bytes = header.expanded(&**self.file, self.codec)?;
            PageValues::decode(bytes.into(), PLAIN, self.column.leaf.physical, header.values)
        };
        self.column.dictionaries.get_alone((header.range.start as usize, self.pages.dictionary_users), 1, decode)
    }
}

impl Decoder for Parquet {
    fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| column.leaf.field.clone()).collect()
    }

    fn block_rows(&self) -> Vec<usize> {
        self.footer.groups.iter().map(|group| group.rows).collect()
    }

    fn pandas_metadata(&self) -> Option<&str> {
        self.footer.pandas_metadata.as_deref()
    }

    fn stored_ranges(&self, column: usize) -> Result<Vec<Range<u64>>> {
        Ok(self.footer.groups.iter().map(|group| group.chunks[column].range.clone()).collect())
    }

    fn decode(&self, column: usize, blocks: Vec<(usize, Range<usize>)>) -> Result<Column> {
        let stored = &self.columns[column];
        // One builder takes the pages of all the row groups, so that each value is copied once.
        let mut builder = ColumnBuilder::new(&stored.leaf);
        for (block, rows) in blocks {
            let chunk = &self.footer.groups[block].chunks[column];
            let find = || self.find_pages(&stored.leaf, chunk).map_err(|error| format!("{error:#}"));
            let pages = stored.pages[block].get_or_init(find).as_ref().map_err(|cause| anyhow!(cause.clone()))?;
            ChunkReader { file: &self.file, column: stored, codec: chunk.codec, pages }.add_rows(rows, &mut builder)?;
        }
        builder.finish()
    }
}
