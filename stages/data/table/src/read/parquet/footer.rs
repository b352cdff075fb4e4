//! A Parquet file's description. The numbers of fields and of types are those of the format's `parquet.thrift`.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use cutflow_blocks::ReadAt;

use super::thrift::Value;
use crate::Type;

#[derive(Default)]
pub struct Footer {
    /// The tree of fields, each before its children. The first is the row itself.
    pub elements: Vec<Element>,
    pub groups: Vec<RowGroup>,
    pub pandas_metadata: Option<String>,
}

#[derive(Default)]
pub struct Element {
    pub name: String,
    /// How a leaf's values are stored.
    pub physical: Option<u8>,
    pub is_optional: bool,
    pub is_repeated: bool,
    pub children: usize,
    pub annotation: Option<Annotation>,
}

/// What stored values mean.
pub enum Annotation {
    /// A list, or a map, which is a list of keys with values.
    List,
    Null,
    Is(Type),
}

#[derive(Default)]
pub struct RowGroup {
    pub rows: usize,
    /// One for each leaf.
    pub chunks: Vec<Chunk>,
}

#[derive(Default)]
pub struct Chunk {
    pub range: Range<u64>,
    pub codec: u8,
    /// With one for each null and each empty list.
    pub values: usize,
    pub is_in_another_file: bool,
}

impl Footer {
    pub fn read(file: &dyn ReadAt) -> Result<Self> {
        let end = file.length().saturating_sub(8);
        let tail = file.read(end..file.length())?;
        let length = tail.strip_suffix(b"PAR1").and_then(<[u8]>::first_chunk).context("its end is missing")?;
        let start =
            end.checked_sub(u32::from_le_bytes(*length).into()).context("its footer is longer than the file")?;
        let mut footer = Self::default();
        Value::record(&mut &file.read(start..end)?[..]).fields(|number, value| {
            match number {
                2 => footer.elements = value.list(element)?,
                4 => footer.groups = value.list(row_group)?,
                5 => footer.pandas_metadata = value.list(pandas_metadata)?.into_iter().flatten().next(),
                _ => value.skip()?,
            }
            Ok(())
        })?;
        ensure!(!footer.elements.is_empty(), "it has no schema");
        Ok(footer)
    }
}

fn pandas_metadata(pair: Value<'_, '_>) -> Result<Option<String>> {
    let mut is_pandas = false;
    let mut metadata = None;
    pair.fields(|number, value| {
        match number {
            1 => is_pandas = value.text()? == "pandas",
            2 if is_pandas => metadata = Some(value.text()?),
            _ => value.skip()?,
        }
        Ok(())
    })?;
    Ok(metadata)
}

fn element(record: Value<'_, '_>) -> Result<Element> {
    let mut element = Element::default();
    record.fields(|number, value| {
        match number {
            1 => element.physical = Some(value.integer()?),
            3 => {
                let repetition: u8 = value.integer()?;
                element.is_optional = repetition == 1;
                element.is_repeated = repetition == 2;
            }
            4 => element.name = value.text()?,
            5 => element.children = value.integer()?,
            6 => element.annotation = Some(converted_type(value.integer()?)),
            10 => element.annotation = Some(logical_type(value)?),
            _ => value.skip()?,
        }
        Ok(())
    })?;
    Ok(element)
}

fn unsupported(kind: &str) -> Annotation {
    Annotation::Is(Type::Unsupported(format!("{kind} values")))
}

/// The older way to annotate a field.
fn converted_type(code: usize) -> Annotation {
    use Type::*;
    match code {
        0 | 4 | 19 => Annotation::Is(Text),
        1..=3 => Annotation::List,
        5 => unsupported("decimal"),
        6 => unsupported("date"),
        7 | 8 => unsupported("time"),
        9 | 10 => unsupported("timestamp"),
        11..=18 => Annotation::Is([U8, U16, U32, U64, I8, I16, I32, I64][code - 11].clone()),
        21 => unsupported("interval"),
        _ => unsupported("binary"),
    }
}

fn logical_type(union: Value<'_, '_>) -> Result<Annotation> {
    let mut annotation = unsupported("unknown");
    union.fields(|number, value| {
        annotation = match number {
            1 | 4 | 12 => Annotation::Is(Type::Text),
            2 | 3 => Annotation::List,
            5 => unsupported("decimal"),
            6 => unsupported("date"),
            7 => unsupported("time"),
            8 => unsupported("timestamp"),
            10 => {
                annotation = Annotation::Is(integer_type(value)?);
                return Ok(());
            }
            11 => Annotation::Null,
            13 | 14 => unsupported("binary"),
            15 => unsupported("float16"),
            _ => unsupported("unknown"),
        };
        value.skip()
    })?;
    Ok(annotation)
}

fn integer_type(record: Value<'_, '_>) -> Result<Type> {
    let mut bits = 0;
    let mut is_signed = true;
    record.fields(|number, value| {
        match number {
            1 => bits = value.integer()?,
            2 => is_signed = value.bool()?,
            _ => value.skip()?,
        }
        Ok(())
    })?;
    Type::integer(bits, is_signed)
}

fn row_group(record: Value<'_, '_>) -> Result<RowGroup> {
    let mut group = RowGroup::default();
    record.fields(|number, value| {
        match number {
            1 => group.chunks = value.list(chunk)?,
            3 => group.rows = value.integer()?,
            _ => value.skip()?,
        }
        Ok(())
    })?;
    Ok(group)
}

fn chunk(record: Value<'_, '_>) -> Result<Chunk> {
    let mut chunk = Chunk::default();
    let mut length: u64 = 0;
    let mut data_start: u64 = 0;
    let mut dictionary_start: u64 = 0;
    record.fields(|number, value| {
        match number {
            1 => chunk.is_in_another_file = !value.text()?.is_empty(),
            3 => value.fields(|number, value| {
                match number {
                    4 => chunk.codec = value.integer()?,
                    5 => chunk.values = value.integer()?,
                    7 => length = value.integer()?,
                    9 => data_start = value.integer()?,
                    11 => dictionary_start = value.integer()?,
                    _ => value.skip()?,
                }
                Ok(())
            })?,
            _ => value.skip()?,
        }
        Ok(())
    })?;
    // Some writers say 0 where there is no dictionary.
    let start = if (1..data_start).contains(&dictionary_start) { dictionary_start } else { data_start };
    chunk.range = start..start + length;
    Ok(chunk)
}
