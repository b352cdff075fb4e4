//! Writes CSV and JSON, with every digit.

use std::io::Write;

use anyhow::Result;

use super::{Parts, in_blocks};
use crate::column::with_number;
use crate::{Column, Frame, Schema, Type};

/// The text of so many cells stays in the processor's cache.
const BLOCK_CELLS: usize = 1 << 15;
const MIN_BLOCK_ROWS: usize = 1 << 8;
const USUAL_CELL_BYTES: usize = 24;
/// Quoting `#` keeps a row from being read back as a comment.
const NEEDS_QUOTES: &[u8] = b",\"\n\r#";

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Csv,
    Json,
}

/// Appends the cell of a row.
type Cells<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

fn to_json(value: impl serde::Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, &value).expect("a number or a text can be written to memory");
}

/// As [`crate::Scalar`] shows it. JSON has the same digits, much sooner, but other exponents and no NaN.
fn float(value: f64, syntax: Syntax, out: &mut Vec<u8>) {
    if syntax == Syntax::Json || (1e-4..1e15).contains(&value.abs()) {
        to_json(value, out);
    } else {
        write!(out, "{value:?}").expect("a number can be written to memory");
    }
}

fn cells(column: &Column, syntax: Syntax) -> Cells<'_> {
    let known: Cells<'_> = if let Some(texts) = column.texts() {
        Box::new(move |row, out| match syntax {
            Syntax::Csv => out.extend_from_slice(texts[row].as_bytes()),
            Syntax::Json => to_json(texts[row], out),
        })
    } else if let Some(lists) = column.lists() {
        let (items, ends) = spelled(&lists.values, syntax);
        Box::new(move |row, out| {
            out.push(b'[');
            for item in lists.range(row) {
                if item > lists.offsets[row] {
                    out.extend_from_slice(if syntax == Syntax::Csv { b", " } else { b"," });
                }
                out.extend_from_slice(&items[ends[item]..ends[item + 1]]);
            }
            out.push(b']');
        })
    } else if column.ty().is_float() {
        let values = column.floats().unwrap_or_default();
        Box::new(move |row, out| float(values[row], syntax, out))
    } else {
        with_number!(column.ty(), T => wholes(column.values::<T>().unwrap_or_default()), {
            let values = column.bools().unwrap_or_default();
            Box::new(move |row, out| to_json(values[row], out))
        })
    };
    let Some(valid) = column.valid() else { return known };
    let null: &[u8] = if syntax == Syntax::Json { b"null" } else { b"" };
    Box::new(move |row, out| if valid[row] { known(row, out) } else { out.extend_from_slice(null) })
}

fn wholes<T: Copy + serde::Serialize>(values: &[T]) -> Cells<'_> {
    Box::new(move |row, out| to_json(values[row], out))
}

/// A column's cells end to end, and their bounds.
fn spelled(column: &Column, syntax: Syntax) -> (Vec<u8>, Vec<usize>) {
    let (cells, mut text, mut ends) = (cells(column, syntax), Vec::new(), vec![0]);
    for row in 0..column.len() {
        cells(row, &mut text);
        ends.push(text.len());
    }
    (text, ends)
}

/// Whether a spreadsheet would run this text. Such a cell is written with a `'` in front, which reading takes off.
pub fn is_formula(text: &[u8]) -> bool {
    text.iter().find(|&&byte| byte != b'\'').is_some_and(|first| b"=+-@\t\r".contains(first))
}

/// Makes the text from `start` on one inert cell of a CSV file.
fn guard(start: usize, out: &mut Vec<u8>) {
    if is_formula(&out[start..]) {
        out.insert(start, b'\'');
    }
    if out[start..].iter().any(|byte| NEEDS_QUOTES.contains(byte)) {
        let text = out.split_off(start);
        out.push(b'"');
        for piece in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(piece);
            out.extend(piece.ends_with(b"\"").then_some(b'"'));
        }
        out.push(b'"');
    }
}

fn csv_lines(frame: &Frame) -> Vec<u8> {
    let columns: Vec<_> = frame
        .columns()
        .map(|(field, column)| (cells(column, Syntax::Csv), matches!(field.ty, Type::Text | Type::List(_))))
        .collect();
    let mut out = Vec::with_capacity(frame.rows() * columns.len() * USUAL_CELL_BYTES);
    for row in 0..frame.rows() {
        let line = out.len();
        for (index, (cells, is_text)) in columns.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            let start = out.len();
            cells(row, &mut out);
            if *is_text {
                guard(start, &mut out);
            }
        }
        // A line of empty cells would be no row.
        let is_blank = out[line..].iter().all(|&byte| byte == b',');
        out.extend_from_slice(if is_blank { b"\"\"\n" } else { b"\n" });
    }
    out
}

/// Each after a comma.
fn json_objects(frame: &Frame) -> Vec<u8> {
    let member = |(index, (field, column)): (usize, (&crate::Field, _))| {
        let key = format!("{}{}:", if index > 0 { "," } else { "" }, serde_json::Value::from(field.name.as_str()));
        (key, cells(column, Syntax::Json))
    };
    let members: Vec<_> = frame.columns().enumerate().map(member).collect();
    let mut out = Vec::with_capacity(frame.rows() * members.len() * USUAL_CELL_BYTES);
    for row in 0..frame.rows() {
        out.extend_from_slice(b",\n  {");
        for (key, cells) in &members {
            out.extend_from_slice(key.as_bytes());
            cells(row, &mut out);
        }
        out.push(b'}');
    }
    out
}

fn block_rows(schema: &Schema) -> usize {
    (BLOCK_CELLS / schema.fields.len().max(1)).max(MIN_BLOCK_ROWS)
}

pub fn csv(schema: &Schema, parts: Parts<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
    let names = schema.names().map(|name| Column::from(vec![name])).collect();
    let texts = schema.names().map(|name| (name, Type::Text)).collect();
    out.write_all(&csv_lines(&Frame::from_columns(1, texts, names)))?;
    in_blocks(schema, parts, block_rows(schema), |block| Ok(csv_lines(&block)), |lines| Ok(out.write_all(&lines)?))
}

pub fn json(schema: &Schema, parts: Parts<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
    out.write_all(b"[")?;
    let mut first_comma = 1;
    let write = |objects: Vec<u8>| Ok(out.write_all(&objects[std::mem::take(&mut first_comma)..])?);
    in_blocks(schema, parts, block_rows(schema), |block| Ok(json_objects(&block)), write)?;
    Ok(out.write_all(b"\n]\n")?)
}
