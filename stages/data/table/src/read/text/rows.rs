//! Splits a chunk of lines into rows of cells.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use anyhow::{Result, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};
use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::simd::u8x64;
use cutflow_numeric::vectorised;
use memchr::memchr2;

use super::chunks::{MAX_LINE_BYTES, count_lines};

/// The records of a text whose lines end in LF.
pub struct Records<'a> {
    text: &'a [u8],
    reader: Reader<std::io::Chain<&'a [u8], &'static [u8]>>,
    first_line: u64,
    pub record: ByteRecord,
    /// Where the record starts whose quote the text leaves open, and on which line the quote is.
    pub open: Option<(usize, u64)>,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], separator: u8, first_line: u64) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).comment(Some(b'#'));
        // Only a record with an open quote runs on into the added line.
        let reader = builder.from_reader(std::io::Read::chain(text, &b"\n"[..]));
        Self { text, reader, first_line, record: ByteRecord::new(), open: None }
    }

    /// How much of the text has been read.
    pub fn position(&self) -> usize {
        self.reader.position().byte() as usize
    }

    /// Reads one more, and gives the line on which it ends.
    pub fn advance(&mut self) -> Result<Option<u64>> {
        let line = |records: &Self| records.first_line + records.reader.position().line() - 1;
        let (start, first_line) = (self.position(), line(self));
        let is_record = self.reader.read_byte_record(&mut self.record)?;
        ensure!(
            self.position() - start <= MAX_LINE_BYTES,
            "line {first_line} is past the limit of {MAX_LINE_BYTES} bytes, or has a quote that is never closed"
        );
        let is_open = is_record && self.position() > self.text.len();
        self.open = is_open.then(|| (start, line(self) - count_lines(self.record.as_slice())));
        Ok((is_record && !is_open).then(|| line(self) - 1))
    }
}

pub struct Rows<'a> {
    bytes: Cow<'a, [u8]>,
    swapped: OnceCell<Vec<u8>>,
    /// Row after row, with their padding.
    cells: Vec<[u32; 2]>,
    width: usize,
    separator: u8,
    /// Each row's line.
    pub lines: Vec<u64>,
    /// See [`Records::open`].
    pub open: Option<(usize, u64)>,
}

impl<'a> Rows<'a> {
    pub fn of(text: &'a [u8], separator: u8, width: usize, first_line: u64) -> Result<Self> {
        let new = |bytes| Self {
            bytes,
            swapped: OnceCell::new(),
            cells: Vec::new(),
            width,
            separator,
            lines: Vec::new(),
            open: None,
        };
        let mut rows = new(text.into());
        if text.len() <= MAX_LINE_BYTES && rows.split_in_place(text, first_line)? {
            return Ok(rows);
        }
        let (mut rows, mut records) = (new(Vec::new().into()), Records::new(text, separator, first_line));
        while let Some(line) = records.advance()? {
            for cell in &records.record {
                rows.add_cell(rows.bytes.len()..rows.bytes.len() + cell.len());
                rows.bytes.to_mut().extend_from_slice(cell);
            }
            rows.end_row(line, &text[..records.position()])?;
        }
        Ok(Self { open: records.open, ..rows })
    }

    /// Several times as quick as the library, which copies each cell. False if a cell has a quote or a line in it.
    fn split_in_place(&mut self, text: &[u8], first_line: u64) -> Result<bool> {
        let marks = vectorised!(simd => marks(simd, text, self.separator));
        self.cells.reserve(marks.len());
        let (mut marks, mut start, mut line) = (marks.into_iter().map(|at| at as usize), 0, first_line);
        while start < text.len() {
            if matches!(text[start], b'#' | b'\n') {
                start = marks.find(|&at| text[at] == b'\n').unwrap_or(text.len()) + 1;
            } else {
                loop {
                    let Some((cell, end)) = next_cell(text, start, self.separator, &mut marks) else {
                        return Ok(false);
                    };
                    self.add_cell(cell);
                    start = end + 1;
                    if text[end] == b'\n' {
                        break;
                    }
                }
                self.end_row(line, &text[..start])?;
            }
            line += 1;
        }
        Ok(true)
    }

    /// Runs of spaces separate like one.
    fn add_cell(&mut self, cell: Range<usize>) {
        if self.separator != b' ' || !cell.is_empty() {
            self.cells.push([cell.start as u32, cell.end as u32]);
        }
    }

    /// `text` ends with the row.
    fn end_row(&mut self, line: u64, text: &[u8]) -> Result<()> {
        let (first, width) = (self.lines.len() * self.width, self.width);
        let is_blank = |cell: &[u32; 2]| self.cell(*cell).trim_ascii().is_empty();
        let row = &self.cells[first..];
        // A row of nulls is written as `,,""`, which tells it from a spreadsheet's empty row.
        let is_of_nulls = || {
            let before = text.strip_suffix(b"\"\"\n").and_then(|text| text.rsplit(|&byte| byte == b'\n').next());
            row.len() == width && before.is_some_and(|before| before.iter().all(|&byte| byte == self.separator))
        };
        if row.iter().all(is_blank) && !is_of_nulls() {
            self.cells.truncate(first);
            return Ok(());
        }
        // A separator at the end of a line starts no cell.
        let found = row.len() - usize::from(row.len() == width + 1 && is_blank(&row[width]));
        ensure!(found == width, "line {line} has {found} cells, but there are {width} columns");
        self.cells.truncate(first + width);
        self.lines.push(line);
        Ok(())
    }

    fn cell(&self, [start, end]: [u32; 2]) -> &[u8] {
        &self.bytes[start as usize..end as usize]
    }

    /// One column's cells, without their padding. If `swapped`, commas are points in them, and points commas.
    pub fn column(&self, index: usize, swapped: bool) -> impl Iterator<Item = &[u8]> + Clone {
        let swap = |&byte: &u8| if matches!(byte, b',' | b'.') { byte ^ b',' ^ b'.' } else { byte };
        let bytes =
            if swapped { self.swapped.get_or_init(|| self.bytes.iter().map(swap).collect()) } else { &*self.bytes };
        let cells = self.cells.chunks_exact(self.width).map(move |row| row[index]);
        cells.map(|[start, end]| bytes[start as usize..end as usize].trim_ascii())
    }

    /// The cells that have a point or a comma, each with its line.
    pub fn marked(&self) -> impl Iterator<Item = (u64, &str)> + Clone {
        let any = if memchr2(b'.', b',', &self.bytes).is_some() { &self.cells[..] } else { &[] };
        let cells = any.iter().enumerate().map(|(at, cell)| (at, self.cell(*cell)));
        let marked = cells.filter(|(_, cell)| cell.iter().any(|byte| matches!(byte, b'.' | b',')));
        marked.filter_map(|(at, cell)| Some((self.lines[at / self.width], str::from_utf8(cell.trim_ascii()).ok()?)))
    }
}

/// The positions of the separators, quotes and line ends.
#[inline(always)]
fn marks<S: Simd>(simd: S, text: &[u8], separator: u8) -> Vec<u32> {
    const BLOCK: usize = 64;
    let (mut marks, (blocks, rest)) = (Vec::with_capacity(text.len() / 8), text.as_chunks::<BLOCK>());
    for (start, block) in (0u32..).step_by(BLOCK).zip(blocks) {
        let bytes = u8x64::from_slice(simd, block);
        let mut bits = (bytes.simd_eq(separator) | bytes.simd_eq(b'"') | bytes.simd_eq(b'\n')).to_bitmask();
        while bits != 0 {
            marks.push(start + bits.trailing_zeros());
            bits &= bits - 1;
        }
    }
    let rest = (text.len() - rest.len()..text.len()).filter(|&at| [separator, b'"', b'\n'].contains(&text[at]));
    marks.extend(rest.map(|at| at as u32));
    marks
}

/// The cell at `start`, and where the separator or line end after it is. `None` if a quoted one is not simple.
fn next_cell(
    text: &[u8],
    start: usize,
    separator: u8,
    marks: &mut impl Iterator<Item = usize>,
) -> Option<(Range<usize>, usize)> {
    if *text.get(start)? != b'"' {
        return marks.find(|&at| text[at] != b'"').map(|end| (start..end, end));
    }
    let (_opening, closing, end) = (marks.next(), marks.find(|&at| text[at] != separator)?, marks.next()?);
    (text[closing] == b'"' && end == closing + 1 && text[end] != b'"').then_some((start + 1..closing, end))
}
