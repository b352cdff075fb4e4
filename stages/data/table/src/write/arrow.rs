//! Writes Arrow files, uncompressed, with a record batch for each block of rows.

use std::io::Write;

use anyhow::Result;
use polars_arrow::io::ipc::format::ipc::planus::Builder;
use polars_arrow::io::ipc::format::ipc::{
    Block, Buffer, FieldNode, Footer, Message, MessageHeader, MetadataVersion, RecordBatch,
};
use polars_arrow::io::ipc::write::default_ipc_fields;
use polars_arrow::io::ipc::write::schema::serialize_schema;
use polars_core::prelude::{ArrowSchema, CompatLevel, SchemaExt};
use rayon::prelude::*;

use super::file_bytes::FileBytes;
use super::{Parts, in_blocks};
use crate::{Column, Frame, PART_ROWS, Schema, Type};

const MAGIC: &[u8] = b"ARROW1";
/// Stands before each message's length.
const CONTINUATION: [u8; 4] = [0xff; 4];
const ALIGNMENT: usize = 8;
const SHORT_TEXT_BYTES: usize = 16;

/// Without Arrow's string views, which awkward cannot take.
pub fn arrow_schema(schema: &Schema) -> Result<ArrowSchema> {
    Ok(Frame::empty(schema).as_polars().schema().to_arrow(CompatLevel::oldest()))
}

pub fn write(schema: &Schema, parts: Parts<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
    let fields = arrow_schema(schema)?;
    let described = Box::new(serialize_schema(&fields, &default_ipc_fields(fields.iter_values()), None));
    let start = [MAGIC, &[0, 0], &message(MessageHeader::Schema(described.clone()), 0)].concat();
    out.write_all(&start)?;
    let mut position = start.len() as i64;
    let mut blocks = Vec::new();
    in_blocks(schema, parts, PART_ROWS, Batch::of, |batch| {
        out.write_all(&batch.message)?;
        for piece in &batch.body {
            out.write_all(piece)?;
            out.write_all(&[0; ALIGNMENT][..piece.len().next_multiple_of(ALIGNMENT) - piece.len()])?;
        }
        let body_length = batch.body_length;
        blocks.push(Block { offset: position, meta_data_length: batch.message.len() as i32, body_length });
        position += batch.message.len() as i64 + body_length;
        Ok(())
    })?;
    let footer = Footer {
        version: MetadataVersion::V5,
        schema: Some(described),
        dictionaries: Some(Vec::new()),
        record_batches: Some(blocks),
        custom_metadata: None,
    };
    let mut builder = Builder::new();
    let footer = builder.finish(&footer, None);
    let length = u32::try_from(footer.len())?.to_le_bytes();
    // A message of no bytes ends the batches.
    Ok(out.write_all(&[&CONTINUATION[..], &[0; 4], footer, &length, MAGIC].concat())?)
}

fn message(header: MessageHeader, body_length: i64) -> Vec<u8> {
    let message = Message { version: MetadataVersion::V5, header: Some(header), body_length, custom_metadata: None };
    let mut builder = Builder::new();
    let message = builder.finish(&message, None);
    let length = message.len().next_multiple_of(ALIGNMENT);
    let mut bytes = [&CONTINUATION[..], &(length as u32).to_le_bytes(), message].concat();
    bytes.resize(8 + length, 0);
    bytes
}

struct Batch {
    message: Vec<u8>,
    body: Vec<FileBytes>,
    body_length: i64,
}

impl Batch {
    fn of(block: Frame) -> Result<Self> {
        let columns: Vec<&Column> = block.columns().map(|(_, column)| column).collect();
        let mut nodes = Vec::new();
        let mut body = Vec::new();
        for arrays in columns.into_par_iter().map(Arrays::of).collect::<Vec<_>>() {
            nodes.extend(arrays.nodes);
            body.extend(arrays.buffers);
        }
        let mut buffers = Vec::new();
        let mut body_length = 0;
        for piece in &body {
            buffers.push(Buffer { offset: body_length, length: piece.len() as i64 });
            body_length += piece.len().next_multiple_of(ALIGNMENT) as i64;
        }
        let header = RecordBatch {
            length: block.rows() as i64,
            nodes: Some(nodes),
            buffers: Some(buffers),
            compression: None,
            variadic_buffer_counts: None,
        };
        Ok(Self { message: message(MessageHeader::RecordBatch(Box::new(header)), body_length), body, body_length })
    }
}

/// A column's own array, and then those of its items.
#[derive(Default)]
struct Arrays {
    nodes: Vec<FieldNode>,
    buffers: Vec<FileBytes>,
}

impl Arrays {
    fn of(column: &Column) -> Self {
        let mut arrays = Self::default();
        arrays.add(column);
        arrays
    }

    fn add(&mut self, column: &Column) {
        self.nodes.push(FieldNode { length: column.len() as i64, null_count: column.null_count() as i64 });
        let valid = column.valid().unwrap_or_default();
        self.buffers.push(FileBytes::bits(&valid));
        if let Some(lists) = column.lists() {
            let offsets: Vec<i64> = lists.offsets.iter().map(|&offset| offset as i64).collect();
            self.buffers.push(FileBytes::Numbers(offsets.into()));
            self.add(&lists.values);
        } else if let Some(texts) = column.texts() {
            let mut offsets = Vec::with_capacity(texts.len() + 1);
            let mut characters = Vec::with_capacity(texts.len() * SHORT_TEXT_BYTES);
            offsets.push(0);
            for text in texts {
                characters.extend_from_slice(text.as_bytes());
                offsets.push(characters.len() as i64);
            }
            self.buffers.extend([FileBytes::Numbers(offsets.into()), FileBytes::Bytes(characters)]);
        } else if *column.ty() == Type::Bool {
            self.buffers.push(FileBytes::bits(&column.bools().unwrap_or_default()));
        } else if valid.is_empty() {
            self.buffers.push(FileBytes::Numbers(column.clone()));
        } else {
            // What lies under a null is arbitrary, and equal tables must give equal bytes.
            let mut bytes = FileBytes::Numbers(column.clone()).to_vec();
            let width = bytes.len() / valid.len();
            for (number, is_valid) in bytes.chunks_mut(width).zip(valid) {
                if !is_valid {
                    number.fill(0);
                }
            }
            self.buffers.push(FileBytes::Bytes(bytes));
        }
    }
}
