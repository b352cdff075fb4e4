//! Reads a text table a part at a time, giving each column the narrowest type that holds all of it.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rayon::prelude::*;

use super::dialect::{Dialect, MAX_LINE_BYTES, Records, TextOptions, cells, has_decimal_commas};
use super::lines::Lines;
use crate::write::is_formula;
use crate::{Column, Field, Frame, PART_ROWS, Schema, Type};

const HEAD_BYTES: u64 = 1 << 18;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// In a column of numbers, these mean null.
const MISSING: [&str; 8] = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"];
/// A column takes the first of these that holds all its cells.
const TYPES: [Type; 5] = [Type::I64, Type::U64, Type::F64, Type::Bool, Type::Text];

pub trait TextSink {
    fn part(&mut self, frame: Frame) -> Result<()>;
    /// A column proved wider than it began: forget the parts so far.
    fn start_again(&mut self);
}

impl TextSink for Vec<Frame> {
    fn part(&mut self, frame: Frame) -> Result<()> {
        self.push(frame);
        Ok(())
    }

    fn start_again(&mut self) {
        self.clear();
    }
}

/// Gives `sink` at least one part. Returns a warning for each column that a stray word made text.
pub fn read_text(path: &Path, options: &TextOptions, sink: &mut dyn TextSink) -> Result<Vec<String>> {
    let mut typings = Vec::new();
    while !read_once(path, options, &mut typings, sink)? {
        sink.start_again();
    }
    Ok(typings.into_iter().filter_map(|typing| typing.warning).collect())
}

/// Reads a whole small file.
pub fn read_text_frame(path: &Path, options: &TextOptions) -> Result<Frame> {
    let mut parts = Vec::new();
    read_text(path, options, &mut parts)?;
    Frame::concat(parts[0].schema(), &parts)
}

#[derive(Clone)]
struct Typing {
    /// An index into `TYPES`.
    rank: usize,
    warning: Option<String>,
}

/// The cells of one part, end to end.
#[derive(Default)]
struct Rows {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    lines: Vec<u64>,
}

/// False if a type had to widen after the first part.
fn read_once(path: &Path, options: &TextOptions, typings: &mut Vec<Typing>, sink: &mut dyn TextSink) -> Result<bool> {
    let mut file = BufReader::new(fs_err::File::open(path)?);
    let bytes: Box<dyn Read> = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        true => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut source = BufReader::new(Lines::new(BufReader::new(text)));
    let mut head = Vec::new();
    source.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    source.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut head)?;
    let mut dialect = Dialect::of(&head, options)?;
    let width = dialect.names.len();
    typings.resize(width, Typing { rank: if options.as_text { TYPES.len() - 1 } else { 0 }, warning: None });

    let mut records = Records::new(Cursor::new(head).chain(source), dialect.separator);
    let mut rows = Rows::default();
    let (mut to_skip, mut parts) = (dialect.skipped_rows, 0);
    loop {
        let line = records.advance()?;
        let (more, record) = (line.is_some(), &records.record);
        // A lone `""` is how a one-column table writes a null.
        let has_content =
            !record.as_slice().trim_ascii().is_empty() || (width == 1 && to_skip == 0 && record.as_slice().is_empty());
        if more && has_content && to_skip > 0 {
            to_skip -= 1;
        } else if let Some(line) = line.filter(|_| has_content) {
            let before = rows.ends.len();
            for cell in cells(record, dialect.separator) {
                rows.bytes.extend_from_slice(cell);
                rows.ends.push(rows.bytes.len());
            }
            // A separator at the end of a line starts no cell.
            if rows.ends.len() - before == width + 1 && rows.ends[before + width] == rows.ends[before + width - 1] {
                rows.ends.pop();
            }
            let found = rows.ends.len() - before;
            ensure!(found == width, "line {line} has {found} cells, but there are {width} columns");
            rows.lines.push(line);
        }
        if rows.lines.len() == PART_ROWS || (!more && (parts == 0 || !rows.lines.is_empty())) {
            let ranks = |typings: &[Typing]| typings.iter().map(|typing| typing.rank).sum::<usize>();
            let before = ranks(typings);
            let frame = std::mem::take(&mut rows).parse(&mut dialect, typings)?;
            if parts > 0 && ranks(typings) != before {
                return Ok(false);
            }
            sink.part(frame)?;
            parts += 1;
        }
        if !more {
            return Ok(true);
        }
    }
}

impl Rows {
    fn parse(&self, dialect: &mut Dialect, typings: &mut [Typing]) -> Result<Frame> {
        let width = dialect.names.len();
        let not_text = |at: usize| {
            let line = self.lines[self.ends.partition_point(|&end| end <= at) / width];
            anyhow!("line {line} is not UTF-8. Save the file as UTF-8")
        };
        let text = str::from_utf8(&self.bytes).map_err(|error| not_text(error.valid_up_to()))?;
        let cell = |at: usize| {
            let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
            text.get(start..self.ends[at]).ok_or_else(|| not_text(start))
        };
        if dialect.decimal_comma.is_none() && (text.contains(',') || text.contains('.')) {
            let cells = (0..self.ends.len()).filter_map(|at| Some((self.lines[at / width], cell(at).ok()?)));
            dialect.decimal_comma = has_decimal_commas(cells, dialect.separator)?;
        }
        let decimal_comma = dialect.decimal_comma.unwrap_or(false);
        let parse = |(index, typing): (usize, &mut Typing)| {
            let cells = (index..self.ends.len()).step_by(width).map(cell).collect::<Result<Vec<&str>>>()?;
            loop {
                match parse_column(&cells, &TYPES[typing.rank], decimal_comma) {
                    Ok(column) => return Ok(column),
                    Err(row) if TYPES[typing.rank] == Type::F64 => {
                        let numbers = cells.iter().filter(|cell| parse_float(cell, decimal_comma).is_some());
                        let (name, line, word) = (&dialect.names[index], self.lines[row], cells[row]);
                        typing.warning = (2 * numbers.count() > cells.len())
                            .then(|| format!("column `{name}` is read as text, because line {line} has `{word}`"));
                    }
                    Err(_) => {}
                }
                typing.rank += 1;
            }
        };
        let columns: Vec<Column> = typings.par_iter_mut().enumerate().map(parse).collect::<Result<_>>()?;
        let schema: Schema =
            dialect.names.iter().zip(&columns).map(|(name, column)| Field::new(name, column.ty().clone())).collect();
        Ok(Frame::from_columns(self.lines.len(), schema, columns))
    }
}

/// Also takes the minus sign of a table copied from a paper.
fn parse_number<T: std::str::FromStr>(cell: &str) -> Option<T> {
    cell.parse().ok().or_else(|| cell.contains('−').then(|| cell.replace('−', "-").parse().ok())?)
}

fn parse_float(cell: &str, decimal_comma: bool) -> Option<f64> {
    if decimal_comma {
        parse_number(&cell.replace(',', ".")).filter(|_| !cell.contains('.'))
    } else {
        parse_number(cell)
    }
}

pub(super) fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// The column, or the first row that does not fit `ty`.
fn parse_column(cells: &[&str], ty: &Type, decimal_comma: bool) -> Result<Column, usize> {
    fn parse<T: Default>(cells: &[&str], parse: impl Fn(&str) -> Option<T>) -> Result<Column, usize>
    where
        Column: From<Vec<T>>,
    {
        let (mut values, mut valid) = (Vec::with_capacity(cells.len()), vec![true; cells.len()]);
        for (row, cell) in cells.iter().enumerate() {
            let value = parse(cell);
            if value.is_none() && !MISSING.contains(cell) {
                return Err(row);
            }
            valid[row] = value.is_some();
            values.push(value.unwrap_or_default());
        }
        Ok(Column::from(values).with_valid(&valid))
    }
    match ty {
        Type::I64 => parse::<i64>(cells, parse_number),
        Type::U64 => parse::<u64>(cells, |cell| cell.parse().ok()),
        Type::F64 => parse::<f64>(cells, |cell| parse_float(cell, decimal_comma)),
        Type::Bool => parse::<bool>(cells, |cell| cell.to_ascii_lowercase().parse().ok()),
        _ => {
            let valid: Vec<bool> = cells.iter().map(|cell| !cell.is_empty()).collect();
            Ok(Column::from(cells.iter().map(|cell| unguard(cell)).collect::<Vec<&str>>()).with_valid(&valid))
        }
    }
}
