//! Writes Parquet files, with a row group for each block of rows.
//!
//! The numbers of fields and of types are those of the format's `parquet.thrift`. Every field is optional.

mod chunk;
mod levels;
mod thrift;
mod values;

use std::io::Write;

use anyhow::Result;
use polars_parquet::write::schema_to_metadata_key;
use rayon::prelude::*;

use super::arrow::arrow_schema;
use super::{Parts, in_blocks};
use crate::{Column, Field, Frame, PART_ROWS, Schema, Type};
use chunk::Chunk;
use thrift::Record;

const MAGIC: &[u8] = b"PAR1";
const OPTIONAL: usize = 1;
const REPEATED: usize = 2;

pub fn write(schema: &Schema, parts: Parts<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
    out.write_all(MAGIC)?;
    let mut file = File { out, schema, position: MAGIC.len(), rows: 0, groups: Vec::new() };
    in_blocks(schema, parts, PART_ROWS, RowGroup::of, |group| file.add(group))?;
    // awkward cannot open a file that has no row group.
    if file.groups.is_empty() {
        file.add(RowGroup::of(Frame::empty(schema))?)?;
    }
    file.finish()
}

struct RowGroup {
    rows: usize,
    chunks: Vec<Chunk>,
}

impl RowGroup {
    fn of(block: Frame) -> Result<Self> {
        let columns: Vec<&Column> = block.columns().map(|(_, column)| column).collect();
        Ok(Self { rows: block.rows(), chunks: columns.into_par_iter().map(Chunk::of).collect::<Result<_>>()? })
    }
}

struct File<'a> {
    out: &'a mut (dyn Write + Send),
    schema: &'a Schema,
    position: usize,
    rows: usize,
    groups: Vec<Record>,
}

impl File<'_> {
    fn add(&mut self, group: RowGroup) -> Result<()> {
        let mut chunks = Vec::new();
        let mut expanded_bytes = 0;
        for (field, chunk) in self.schema.fields.iter().zip(group.chunks) {
            let start = self.position;
            for piece in &chunk.pieces {
                self.out.write_all(piece)?;
                self.position += piece.len();
            }
            let (path, item) = leaf_of(field);
            let mut metadata = Record::new()
                .i32(1, physical_type(item))
                .i32s(2, &chunk.encodings())
                .texts(3, &path)
                .i32(4, chunk.is_snappy.into())
                .i64(5, chunk.levels)
                .i64(6, chunk.expanded_bytes)
                .i64(7, self.position - start)
                .i64(9, start + chunk.dictionary_bytes);
            if chunk.dictionary_bytes > 0 {
                metadata = metadata.i64(11, start);
            }
            expanded_bytes += chunk.expanded_bytes;
            chunks.push(Record::new().i64(2, 0).record(3, metadata.record(12, chunk.statistics)));
        }
        self.groups.push(Record::new().records(1, chunks).i64(2, expanded_bytes).i64(3, group.rows));
        self.rows += group.rows;
        Ok(())
    }

    fn finish(self) -> Result<()> {
        let fields = &self.schema.fields;
        let mut elements = vec![Record::new().binary(4, b"root").i32(5, fields.len())];
        for field in fields {
            add_elements(&mut elements, &field.name, &field.ty);
        }
        let arrow = schema_to_metadata_key(&arrow_schema(self.schema)?);
        let arrow = Record::new().binary(1, arrow.key.as_bytes()).binary(2, arrow.value.unwrap_or_default().as_bytes());
        // Readers trust a range of values only if the file says that each type has its usual order.
        let orders = fields.iter().map(|_| Record::new().record(1, Record::new())).collect();
        let footer = Record::new()
            .i32(1, 1)
            .records(2, elements)
            .i64(3, self.rows)
            .records(4, self.groups)
            .records(5, vec![arrow])
            .binary(6, b"cutflow")
            .records(7, orders)
            .finish();
        let length = u32::try_from(footer.len())?.to_le_bytes();
        Ok(self.out.write_all(&[&footer, &length[..], MAGIC].concat())?)
    }
}

/// The names that lead to a column's values, and their type.
fn leaf_of(field: &Field) -> (Vec<&str>, &Type) {
    let mut path = vec![field.name.as_str()];
    let mut ty = &field.ty;
    while let Type::List(item) = ty {
        path.extend(["list", "element"]);
        ty = item;
    }
    (path, ty)
}

fn physical_type(ty: &Type) -> usize {
    match ty {
        Type::Bool => 0,
        Type::I64 | Type::U64 => 2,
        Type::F32 => 4,
        Type::F64 => 5,
        Type::Text => 6,
        _ => 1,
    }
}

/// A type is annotated twice: as a converted type (field 6) for old readers, and as a logical one (field 10).
fn add_elements(elements: &mut Vec<Record>, name: &str, ty: &Type) {
    let logical = |number, details| Record::new().record(number, details);
    if let Type::List(item) = ty {
        let list = Record::new().i32(3, OPTIONAL).binary(4, name.as_bytes()).i32(5, 1);
        elements.push(list.i32(6, 3).record(10, logical(3, Record::new())));
        elements.push(Record::new().i32(3, REPEATED).binary(4, b"list").i32(5, 1));
        return add_elements(elements, "element", item);
    }
    let leaf = Record::new().i32(1, physical_type(ty)).i32(3, OPTIONAL).binary(4, name.as_bytes());
    let integer = |leaf: Record, converted, bits, is_signed| {
        leaf.i32(6, converted).record(10, logical(10, Record::new().byte(1, bits).bool(2, is_signed)))
    };
    elements.push(match ty {
        Type::Text => leaf.i32(6, 0).record(10, logical(1, Record::new())),
        Type::U8 => integer(leaf, 11, 8, false),
        Type::U16 => integer(leaf, 12, 16, false),
        Type::U32 => integer(leaf, 13, 32, false),
        Type::U64 => integer(leaf, 14, 64, false),
        Type::I8 => integer(leaf, 15, 8, true),
        Type::I16 => integer(leaf, 16, 16, true),
        _ => leaf,
    });
}
