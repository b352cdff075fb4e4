//! Writes CSV and JSON, with every digit.

use std::borrow::Cow;
use std::io::Write;

use anyhow::Result;

use super::{Parts, in_blocks};
use crate::column::with_number;
use crate::read::cell::{needs_guard, needs_quotes};
use crate::{Column, Frame, Schema, Type};

/// The text of so many cells stays in the processor's cache.
const BLOCK_CELLS: usize = 1 << 15;
const MIN_BLOCK_ROWS: usize = 1 << 8;
const USUAL_CELL_BYTES: usize = 24;

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Csv {
        is_only_column: bool,
    },
    /// The items of a list in a CSV cell: as JSON, but with NaN and infinities.
    Item,
    Json,
}

/// A column's values, ready to be spelled.
enum CellValues<'a> {
    Signed(Cow<'a, [i64]>),
    Unsigned(&'a [u64]),
    Floats(Cow<'a, [f64]>),
    Bools(Vec<bool>),
    Texts(Vec<&'a str>),
    /// Row `i` has the items from `offsets[i]` to `offsets[i + 1]`.
    Lists {
        offsets: Vec<usize>,
        items: Spelled,
    },
}

struct Cells<'a> {
    values: CellValues<'a>,
    valid: Option<Vec<bool>>,
    syntax: Syntax,
}

impl<'a> Cells<'a> {
    fn of(column: &'a Column, syntax: Syntax) -> Self {
        let values = if let Some(texts) = column.texts() {
            CellValues::Texts(texts)
        } else if let Some(lists) = column.lists() {
            let item_syntax = if syntax == Syntax::Json { Syntax::Json } else { Syntax::Item };
            CellValues::Lists { items: Spelled::of(&lists.values, item_syntax), offsets: lists.offsets }
        } else if column.ty().is_float() {
            CellValues::Floats(column.floats().unwrap_or_default())
        } else if let Some(values) = column.values::<u64>() {
            CellValues::Unsigned(values)
        } else if let Some(values) = column.values::<i64>() {
            CellValues::Signed(values.into())
        } else {
            #[allow(clippy::unnecessary_cast)]
            let widened = with_number!(
                column.ty(),
                T => column.values::<T>().map(|values| values.iter().map(|&value| value as i64).collect()),
                None
            );
            widened.map_or_else(|| CellValues::Bools(column.bools().unwrap_or_default()), CellValues::Signed)
        };
        Self { values, valid: column.valid(), syntax }
    }

    #[inline(always)]
    fn spell(&self, row: usize, out: &mut Vec<u8>) {
        if self.valid.as_ref().is_some_and(|valid| !valid[row]) {
            if !matches!(self.syntax, Syntax::Csv { .. }) {
                out.extend_from_slice(b"null");
            }
            return;
        }
        match (&self.values, self.syntax) {
            (CellValues::Signed(values), _) => to_json(values[row], out),
            (CellValues::Unsigned(values), _) => to_json(values[row], out),
            (CellValues::Floats(values), _) => float(values[row], self.syntax, out),
            (CellValues::Bools(values), _) => to_json(values[row], out),
            (CellValues::Texts(texts), Syntax::Csv { is_only_column }) => csv_text(texts[row], is_only_column, out),
            (CellValues::Texts(texts), _) => to_json(texts[row], out),
            (CellValues::Lists { offsets, items }, _) => list(items, offsets[row]..offsets[row + 1], self.syntax, out),
        }
    }
}

/// A column's cells end to end.
struct Spelled {
    text: Vec<u8>,
    bounds: Vec<usize>,
}

impl Spelled {
    fn of(column: &Column, syntax: Syntax) -> Self {
        let cells = Cells::of(column, syntax);
        let mut spelled = Self { text: Vec::new(), bounds: vec![0] };
        for row in 0..column.len() {
            cells.spell(row, &mut spelled.text);
            spelled.bounds.push(spelled.text.len());
        }
        spelled
    }
}

#[inline(always)]
fn to_json(value: impl serde::Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, &value).expect("a number or a text can be written to memory");
}

/// As [`crate::Scalar`] shows it. JSON has the same digits, much sooner, but other exponents and no NaN.
#[inline(always)]
fn float(value: f64, syntax: Syntax, out: &mut Vec<u8>) {
    if syntax == Syntax::Json || value == 0.0 || (1e-4..1e15).contains(&value.abs()) {
        to_json(value, out);
    } else {
        write!(out, "{value:?}").expect("a number can be written to memory");
    }
}

fn list(items: &Spelled, range: std::ops::Range<usize>, syntax: Syntax, out: &mut Vec<u8>) {
    let start = out.len();
    out.push(b'[');
    for item in range.clone() {
        if item > range.start {
            out.extend_from_slice(if syntax == Syntax::Json { b"," } else { b", " });
        }
        out.extend_from_slice(&items.text[items.bounds[item]..items.bounds[item + 1]]);
    }
    out.push(b']');
    if matches!(syntax, Syntax::Csv { .. }) && memchr::memchr2(b',', b'"', &out[start..]).is_some() {
        let spelled = out.split_off(start);
        quoted(&spelled, out);
    }
}

/// One cell that a spreadsheet does not run, and that reads back as this text.
fn csv_text(text: &str, is_only_column: bool, out: &mut Vec<u8>) {
    let text: Cow<'_, str> = if needs_guard(text) { format!("'{text}").into() } else { text.into() };
    if needs_quotes(&text, is_only_column) {
        quoted(text.as_bytes(), out);
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

fn quoted(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(quote) = memchr::memchr(b'"', text) {
        out.extend_from_slice(&text[..=quote]);
        out.push(b'"');
        text = &text[quote + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

fn csv_lines(frame: &Frame) -> Vec<u8> {
    let width = frame.schema().fields.len();
    let syntax = Syntax::Csv { is_only_column: width == 1 };
    let columns: Vec<Cells<'_>> = frame.columns().map(|(_, column)| Cells::of(column, syntax)).collect();
    // Some readers skip a line of empty cells. Among numbers `""` is null too, and shows that the line is a row.
    let last = frame.columns().last();
    let ends_in_numbers =
        last.is_some_and(|(field, column)| field.ty != Type::Text && column.null_count() < column.len());
    let mut out = Vec::with_capacity(frame.rows() * width * USUAL_CELL_BYTES);
    for row in 0..frame.rows() {
        let line_start = out.len();
        for (index, cells) in columns.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            cells.spell(row, &mut out);
        }
        if ends_in_numbers && out.len() - line_start == width - 1 {
            out.extend_from_slice(b"\"\"");
        }
        out.push(b'\n');
    }
    out
}

/// Writes each row as a JSON object with a comma before it. The caller drops the file's first comma.
fn json_objects(frame: &Frame) -> Vec<u8> {
    let mut members = Vec::new();
    for (field, column) in frame.columns() {
        let mut key = if members.is_empty() { Vec::new() } else { vec![b','] };
        to_json(&field.name, &mut key);
        key.push(b':');
        members.push((key, Cells::of(column, Syntax::Json)));
    }
    let row_bytes: usize = members.iter().map(|(key, _)| key.len() + USUAL_CELL_BYTES).sum();
    let mut out = Vec::with_capacity(frame.rows() * row_bytes);
    for row in 0..frame.rows() {
        out.extend_from_slice(b",\n  {");
        for (key, cells) in &members {
            out.extend_from_slice(key);
            cells.spell(row, &mut out);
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
    let mut is_first = true;
    let write = |objects: Vec<u8>| {
        let comma = usize::from(is_first);
        is_first = false;
        Ok(out.write_all(&objects[comma..])?)
    };
    in_blocks(schema, parts, block_rows(schema), |block| Ok(json_objects(&block)), write)?;
    Ok(out.write_all(b"\n]\n")?)
}
