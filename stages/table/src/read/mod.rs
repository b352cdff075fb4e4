//! Reads tables from files. A file's format is told by its first bytes, never by its name.

mod arrow;
mod dialect;
mod parquet;
mod text;

use std::io::Read;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use polars::prelude::{ArrowDataType, ArrowField, ArrowSchema, Series};
use polars_arrow::array::Array;

use crate::column::polars_type;
use crate::{Column, Field, Schema, Type};
pub use dialect::TextOptions;
pub use text::{TextSink, read_text, read_text_frame};

/// Which table of a file is meant, and how its rows are cut. It enters the keys of the file's columns.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct View {
    pub tree: Option<String>,
}

/// One format's way to decode a column's rows within one of the file's own blocks.
trait Blocks: Send + Sync {
    fn schema(&self) -> &ArrowSchema;
    fn block_rows(&self) -> Vec<usize>;
    fn decode(&self, column: usize, block: usize, rows: Range<usize>) -> Result<Vec<Box<dyn Array>>>;
}

/// A Parquet or Arrow file, whose columns are decoded on demand.
///
/// It is read and never mapped, because a mapped file that shrinks kills the process.
pub struct ColumnarFile {
    blocks: Box<dyn Blocks>,
    block_rows: Vec<usize>,
    schema: Schema,
}

impl ColumnarFile {
    /// `None` for anything else, which is taken for text.
    pub fn open(path: &Path, _view: &View) -> Result<Option<Self>> {
        let mut magic = Vec::new();
        fs_err::File::open(path)?.take(6).read_to_end(&mut magic)?;
        let blocks: Box<dyn Blocks> = match &magic[..] {
            [b'P', b'A', b'R', b'1', ..] => {
                Box::new(guarded(|| parquet::Parquet::open(path)).context("it is not a whole Parquet file")?)
            }
            b"ARROW1" => Box::new(guarded(|| arrow::Arrow::open(path)).context("it is not a whole Arrow file")?),
            [b'r', b'o', b'o', b't', 0, ..] => {
                bail!("ROOT files cannot be read yet. Convert it to Parquet, with uproot for one")
            }
            _ => return Ok(None),
        };
        let schema =
            blocks.schema().iter_values().map(|field| Field::new(field.name.as_str(), type_of(&field.dtype))).collect();
        Ok(Some(Self { block_rows: blocks.block_rows(), blocks, schema }))
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn rows(&self) -> usize {
        self.block_rows.iter().sum()
    }

    pub fn column(&self, name: &str, rows: Range<usize>) -> Result<Column> {
        let index = self.schema.find(name)?;
        let ty = &self.schema.fields[index].ty;
        if let Type::Unsupported(kind) = ty {
            bail!("column `{name}` holds {kind}, which cannot be read. Leave it out with `columns`");
        }
        let decode = || {
            let (mut arrays, mut start) = (Vec::new(), 0);
            for (block, &length) in self.block_rows.iter().enumerate() {
                let wanted = rows.start.max(start)..rows.end.min(start + length);
                if !wanted.is_empty() {
                    arrays.extend(self.blocks.decode(index, block, wanted.start - start..wanted.end - start)?);
                }
                start += length;
            }
            let field = self.blocks.schema().get(name).context("it has no field")?;
            let plain = ArrowField::new(field.name.clone(), field.dtype.clone(), true);
            let series = Series::try_from((&plain, arrays))?.cast(&polars_type(ty))?;
            anyhow::ensure!(series.len() == rows.len(), "it has fewer rows than the file says");
            Ok(Column::from_series(series, ty.clone()))
        };
        guarded(decode).with_context(|| format!("column `{name}` cannot be decoded"))
    }
}

/// The decoders panic on some damaged files.
fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(anyhow!("its bytes are damaged")))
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
