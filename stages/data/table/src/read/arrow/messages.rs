//! An Arrow file's description: its schema, and the header of each batch, which says where its buffers lie.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use cutflow_blocks::ReadAt;
use polars_arrow::io::ipc::format::ipc::planus::ReadAsRoot;
use polars_arrow::io::ipc::format::ipc::{
    CompressionType, Endianness, FooterRef, MessageHeaderRef, MessageRef, MetadataVersion, RecordBatchRef, SchemaRef,
};

use super::fields::{Layout, Leaf, Node, leaves};

const FILE_MAGIC: &[u8] = b"ARROW1";
/// Stands before each message's length, and so at the start of a stream.
const CONTINUATION: [u8; 4] = [0xff; 4];
const TOO_FEW_BUFFERS: &str = "a batch has fewer buffers than its schema needs";

pub fn is_arrow(start: &[u8]) -> bool {
    start.starts_with(FILE_MAGIC) || start.starts_with(&CONTINUATION)
}

#[derive(Default)]
pub struct Contents {
    pub leaves: Vec<Leaf>,
    pub pandas_metadata: Option<String>,
    pub is_little_endian: bool,
    pub batches: Vec<Batch>,
    pub dictionaries: Vec<DictionaryBatch>,
}

pub struct Batch {
    pub rows: usize,
    pub codec: Option<CompressionType>,
    /// How many of the file's dictionary batches are in force for it.
    pub dictionaries_before: usize,
    arrays: Vec<Counts>,
    buffers: Vec<Range<u64>>,
    /// Entry `i` is how many buffers of characters the first `i` arrays of views have together.
    view_buffers: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Counts {
    pub length: usize,
    pub nulls: usize,
}

pub struct DictionaryBatch {
    pub id: i64,
    pub is_delta: bool,
    pub batch: Batch,
}

impl Contents {
    pub fn read(file: &dyn ReadAt) -> Result<Self> {
        let mut contents = Self::default();
        if file.read(0..4)? == CONTINUATION {
            let mut position = 0;
            // A stream may end without its end marker.
            while position < file.length() {
                let Some(end) = contents.add_message(file, position)? else { break };
                position = end;
            }
            ensure!(position > 0, "it has no schema");
            return Ok(contents);
        }
        let footer_end = file.length().saturating_sub(10);
        let tail = file.read(footer_end..file.length())?;
        let length = tail.strip_suffix(FILE_MAGIC).and_then(<[u8]>::first_chunk).context("its end is missing")?;
        let footer_start = footer_end.checked_sub(u32::from_le_bytes(*length).into());
        let footer = file.read(footer_start.context("its footer is longer than the file")?..footer_end)?;
        let footer = FooterRef::read_as_root(&footer)?;
        contents.set_schema(footer.schema()?.context("it has no schema")?, footer.version()?)?;
        let blocks = Vec::from_iter([footer.dictionaries()?, footer.record_batches()?].into_iter().flatten().flatten());
        let header = |start: i64, length: i32| start as u64..(start as u64).saturating_add(length as u64);
        file.will_read(&|| blocks.iter().map(|block| header(block.offset(), block.meta_data_length())).collect());
        for block in blocks {
            contents.add_message(file, block.offset().try_into()?)?.context("a batch is not where the footer says")?;
        }
        Ok(contents)
    }

    fn set_schema(&mut self, schema: SchemaRef<'_>, version: MetadataVersion) -> Result<()> {
        ensure!(self.leaves.is_empty(), "it has a second schema");
        self.leaves = leaves(schema, version)?;
        self.is_little_endian = schema.endianness()? == Endianness::Little;
        for pair in schema.custom_metadata()?.into_iter().flatten() {
            let pair = pair?;
            if pair.key()? == Some("pandas") {
                self.pandas_metadata = pair.value()?.map(str::to_owned);
            }
        }
        Ok(())
    }

    /// Gives where the message's body ends, or `None` at the marker that ends a stream.
    fn add_message(&mut self, file: &dyn ReadAt, position: u64) -> Result<Option<u64>> {
        let prefix = file.read(position..position + 8)?;
        let words: &[[u8; 4]] = prefix.as_chunks().0;
        // Old writers left the continuation marker out.
        let (start, length) =
            if words[0] == CONTINUATION { (position + 8, words[1]) } else { (position + 4, words[0]) };
        let body_start = start + u64::from(u32::from_le_bytes(length));
        if body_start == start {
            return Ok(None);
        }
        let bytes = file.read(start..body_start)?;
        let message = MessageRef::read_as_root(&bytes)?;
        let body = body_start..body_start + u64::try_from(message.body_length()?)?;
        file.require(&body)?;
        match message.header()? {
            Some(MessageHeaderRef::Schema(schema)) => self.set_schema(schema, message.version()?)?,
            Some(MessageHeaderRef::RecordBatch(header)) => {
                self.batches.push(Batch::new(header, &body, self.dictionaries.len())?);
            }
            Some(MessageHeaderRef::DictionaryBatch(header)) => {
                let batch = Batch::new(header.data()?.context("a dictionary has no values")?, &body, 0)?;
                self.dictionaries.push(DictionaryBatch { id: header.id()?, is_delta: header.is_delta()?, batch });
            }
            _ => bail!("it holds something other than a table"),
        }
        Ok(Some(body.end))
    }
}

impl Batch {
    fn new(header: RecordBatchRef<'_>, body: &Range<u64>, dictionaries_before: usize) -> Result<Self> {
        let mut arrays = Vec::new();
        for node in header.nodes()?.into_iter().flatten() {
            arrays.push(Counts { length: node.length().try_into()?, nulls: node.null_count().try_into()? });
        }
        let mut buffers = Vec::new();
        for buffer in header.buffers()?.into_iter().flatten() {
            let start = body.start.saturating_add(buffer.offset().try_into()?);
            let end = start.saturating_add(buffer.length().try_into()?);
            ensure!(end <= body.end, "a buffer lies beyond its batch");
            buffers.push(start..end);
        }
        let mut view_buffers = vec![0];
        let mut sum = 0;
        for count in header.variadic_buffer_counts()?.into_iter().flatten() {
            sum += usize::try_from(count)?;
            ensure!(sum <= buffers.len(), TOO_FEW_BUFFERS);
            view_buffers.push(sum);
        }
        let codec = header.compression()?.map(|compression| compression.codec()).transpose()?;
        Ok(Self { rows: header.length()?.try_into()?, codec, dictionaries_before, arrays, buffers, view_buffers })
    }

    pub fn counts(&self, node: &Node) -> Result<Counts> {
        self.arrays.get(node.place.nodes).copied().context("a batch has fewer arrays than its schema needs")
    }

    /// Where an array's own buffers lie in the file.
    pub fn buffers(&self, node: &Node) -> Result<&[Range<u64>]> {
        let own_views = usize::from(matches!(node.layout, Layout::TextViews));
        let extra = |views: usize| self.view_buffers.get(views).context(TOO_FEW_BUFFERS);
        let start = node.place.buffers + extra(node.place.views)?;
        let end = node.place.buffers + node.buffers + extra(node.place.views + own_views)?;
        self.buffers.get(start..end).context(TOO_FEW_BUFFERS)
    }
}
