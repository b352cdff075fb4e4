//! Splits whole lines into records of cells, without copying them.
//!
//! `simd-csv` does the splitting. It takes every quote for the start or end of a quoted cell, and knows only LF and
//! CRLF. So it is given a copy of the text in which the bytes that would mislead it are replaced, and the positions
//! that it finds are applied to the original.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use memchr::{memchr, memchr_iter, memchr2, memrchr2};
use simd_csv::ZeroCopyReaderBuilder;

use super::chunks::{MAX_LINE_BYTES, count_lines, lone_returns};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const LIBRARY_BUFFER_BYTES: usize = 1 << 14;

/// A range of bytes in the text, or of positions in [`Records::cells`].
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn of<T>(self, all: &[T]) -> &[T] {
        &all[self.start as usize..self.end as usize]
    }
}

/// A line, or several if a quoted cell spans them.
#[derive(Clone, Copy)]
pub struct Record {
    /// Its bytes, with the line end.
    pub bytes: Span,
    pub cells: Span,
}

/// A last record whose quote the text does not close.
#[derive(Clone, Copy)]
pub struct Unfinished {
    pub start: usize,
    pub quote_line: u64,
}

pub struct Records<'a> {
    pub text: &'a [u8],
    first_line: u64,
    /// The cells of all records, with their quotes and padding.
    pub cells: Vec<Span>,
    /// Blank lines and comments are among them.
    pub all: Vec<Record>,
    pub unfinished: Option<Unfinished>,
    /// Whether a quote stands inside a cell, which is a sign of the wrong separator.
    pub has_stray_quote: bool,
}

impl<'a> Records<'a> {
    /// `text` ends with a line end. If the separator is a space, any run of spaces and tabs separates like one.
    pub fn of(text: &'a [u8], separator: u8, first_line: u64) -> Result<Self> {
        let quotes = Quotes::of(text, separator);
        let mut records = Self {
            text,
            first_line,
            cells: Vec::with_capacity(text.len() / 8),
            all: Vec::new(),
            unfinished: None,
            has_stray_quote: !quotes.stray.is_empty(),
        };
        let plain = plain_copy(text, separator, &quotes.stray);
        let mut position = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let mut builder = ZeroCopyReaderBuilder::with_capacity(LIBRARY_BUFFER_BYTES);
        let mut reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(&*plain);
        while let Some(record) = reader.read_byte_record()? {
            let start = records.add_blank_lines(&plain, position);
            let end = start + record.as_slice().len();
            ensure!(
                end - start <= MAX_LINE_BYTES,
                "line {} is past the limit of {MAX_LINE_BYTES} bytes, or has a quote that is never closed",
                records.line_at(start)
            );
            if let Some(quote) = quotes.open
                && quote < end
            {
                records.unfinished = Some(Unfinished { start, quote_line: records.line_at(quote) });
                return Ok(records);
            }
            let first_cell = records.cells.len();
            let mut cell_start = start;
            let cells = (0..record.len()).map(|index| {
                let cell = Span::new(cell_start, cell_start + record.get(index).map_or(0, <[u8]>::len));
                cell_start = cell.end as usize + 1;
                cell
            });
            if separator == b' ' {
                records.cells.extend(cells.filter(|cell| cell.start < cell.end));
            } else {
                records.cells.extend(cells);
            }
            position = after_line_end(&plain, end);
            let cells = Span::new(first_cell, records.cells.len());
            records.all.push(Record { bytes: Span::new(start, position), cells });
        }
        records.add_blank_lines(&plain, position);
        Ok(records)
    }

    /// The library skips blank lines, but in a table of one column they are nulls. Returns where they end.
    #[inline]
    fn add_blank_lines(&mut self, plain: &[u8], mut position: usize) -> usize {
        while matches!(plain.get(position), Some(b'\r' | b'\n')) {
            let next = after_line_end(plain, position);
            let cells = Span::new(self.cells.len(), self.cells.len() + 1);
            self.cells.push(Span::new(position, position));
            self.all.push(Record { bytes: Span::new(position, next), cells });
            position = next;
        }
        position
    }

    pub fn cells_of(&self, record: Record) -> impl Iterator<Item = &'a [u8]> {
        record.cells.of(&self.cells).iter().map(|cell| cell.of(self.text))
    }

    /// This counts the lines before it, so it is for messages only.
    pub fn line_of(&self, record: Record) -> u64 {
        self.line_at(record.bytes.start as usize)
    }

    fn line_at(&self, position: usize) -> u64 {
        self.first_line + count_lines(&self.text[..position])
    }
}

fn after_line_end(plain: &[u8], position: usize) -> usize {
    let length = if plain.get(position) == Some(&b'\r') { 2 } else { 1 };
    plain.len().min(position + length)
}

/// The text as the library needs it, with every byte in its place.
fn plain_copy<'a>(text: &'a [u8], separator: u8, stray_quotes: &[usize]) -> Cow<'a, [u8]> {
    let mut plain = Cow::Borrowed(text);
    for &quote in stray_quotes {
        plain.to_mut()[quote] = if separator == b'\'' { b'`' } else { b'\'' };
    }
    for position in lone_returns(text) {
        plain.to_mut()[position] = b'\n';
    }
    if separator == b' ' {
        for position in memchr_iter(b'\t', text) {
            plain.to_mut()[position] = b' ';
        }
    }
    plain
}

/// The quotes that do not enclose a cell.
struct Quotes {
    /// Those that are a character like any other, as in `5" pipe`.
    stray: Vec<usize>,
    /// One that opens a cell which goes on past the end of the text.
    open: Option<usize>,
}

impl Quotes {
    fn of(text: &[u8], separator: u8) -> Self {
        let mut quotes = Self { stray: Vec::new(), open: None };
        let may_have_comments = memchr(b'#', text).is_some();
        let mut last_closing = 0;
        let mut position = 0;
        while let Some(offset) = memchr(b'"', &text[position..]) {
            let quote = position + offset;
            position = quote + 1;
            if !starts_cell(&text[..quote], separator) {
                quotes.stray.push(quote);
                continue;
            }
            let closing = closing_quote(text, position);
            let content = &text[position..closing.unwrap_or(text.len())];
            if may_have_comments && memchr2(b'\n', b'\r', content).is_some() {
                let line_start = memrchr2(b'\n', b'\r', &text[..quote]).map_or(0, |end| end + 1);
                // A quote in a comment must not swallow the rows below it.
                if text[line_start] == b'#' && line_start >= last_closing {
                    quotes.stray.push(quote);
                    continue;
                }
            }
            let Some(closing) = closing else {
                quotes.open = Some(quote);
                break;
            };
            last_closing = closing;
            position = closing + 1;
        }
        quotes
    }
}

fn starts_cell(before: &[u8], separator: u8) -> bool {
    for &byte in before.iter().rev() {
        match byte {
            b'\n' | b'\r' => return true,
            b'\t' if separator == b' ' => return true,
            _ if byte == separator => return true,
            b' ' | b'\t' => {}
            _ => return before == BYTE_ORDER_MARK,
        }
    }
    true
}

/// The first quote from `position` on that is not doubled.
fn closing_quote(text: &[u8], mut position: usize) -> Option<usize> {
    loop {
        let quote = position + memchr(b'"', &text[position..])?;
        if text.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        position = quote + 2;
    }
}
