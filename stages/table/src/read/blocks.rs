//! What Parquet and Arrow share: Arrow's types, and rows that lie in blocks.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use polars_arrow::array::Array;
use polars_core::prelude::{ArrowDataType, ArrowField, ArrowSchema, Series};

use crate::column::polars_type;
use crate::{Column, Field, Schema, Type};

/// One format's way to decode a column's rows within one of the file's own blocks.
pub trait Blocks: Send + Sync {
    fn schema(&self) -> &ArrowSchema;
    fn block_rows(&self) -> &[usize];
    fn decode(&self, column: usize, block: usize, rows: Range<usize>) -> Result<Vec<Box<dyn Array>>>;
}

impl dyn Blocks {
    pub fn fields(&self) -> Schema {
        self.schema().iter_values().map(|field| Field::new(field.name.as_str(), type_of(&field.dtype))).collect()
    }

    pub fn column(&self, index: usize, ty: &Type, rows: Range<usize>) -> Result<Column> {
        let (mut arrays, mut start) = (Vec::new(), 0);
        for (block, &length) in self.block_rows().iter().enumerate() {
            let wanted = rows.start.max(start)..rows.end.min(start + length);
            if !wanted.is_empty() {
                arrays.extend(self.decode(index, block, wanted.start - start..wanted.end - start)?);
            }
            start += length;
        }
        let (_, field) = self.schema().get_at_index(index).context("it has no field")?;
        let plain = ArrowField::new(field.name.clone(), field.dtype.clone(), true);
        let series = Series::try_from((&plain, arrays))?.cast(&polars_type(ty))?;
        ensure!(series.len() == rows.len(), "it has fewer rows than the file says");
        Ok(Column::from_series(series, ty.clone()))
    }
}

fn type_of(dtype: &ArrowDataType) -> Type {
    use ArrowDataType as Arrow;
    match dtype {
        Arrow::Boolean => Type::Bool,
        Arrow::Int8 => Type::I8,
        Arrow::Int16 => Type::I16,
        Arrow::Int32 => Type::I32,
        Arrow::Int64 => Type::I64,
        Arrow::UInt8 => Type::U8,
        Arrow::UInt16 => Type::U16,
        Arrow::UInt32 => Type::U32,
        Arrow::UInt64 => Type::U64,
        Arrow::Float32 => Type::F32,
        Arrow::Float64 | Arrow::Null => Type::F64,
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => Type::Text,
        Arrow::Dictionary(_, values, _) => type_of(values),
        Arrow::List(element) | Arrow::LargeList(element) | Arrow::FixedSizeList(element, _) => {
            match type_of(&element.dtype) {
                Type::Unsupported(kind) => Type::Unsupported(format!("lists of {kind}")),
                element => Type::list(element),
            }
        }
        other => {
            let name = format!("{other:?}");
            Type::Unsupported(format!("{} values", name.split('(').next().unwrap_or_default().to_lowercase()))
        }
    }
}
