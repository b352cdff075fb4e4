//! The rows of data among a chunk's records, which leaves out comments and spacing.

use std::cell::OnceCell;

use anyhow::{Result, bail};

use super::cell::{Cell, swap_marks};
use super::dialect::{Dialect, EmptyRows};
use super::header::HashLine;
use super::records::{Record, Records};

/// A line that could be read in two ways. The user is told of the first of each sort.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    NullRow,
    SkippedEmptyRow,
    HashedRow,
    Comment,
}

impl Doubt {
    pub fn warning(self, line: u64) -> String {
        let what = match self {
            Self::NullRow => "has only empty cells, and is read as a row of nulls",
            Self::SkippedEmptyRow => "has only empty cells, and is skipped",
            Self::HashedRow => "starts with `#` but fits the columns, and is read as a row",
            Self::Comment => "starts with `#` outside quotes, and is skipped as a comment",
        };
        format!("line {line} {what}, as is any later line like it")
    }
}

pub struct DataRows<'a> {
    pub records: Records<'a>,
    rows: Vec<Record>,
    /// The text with its commas and points swapped, for numbers with decimal commas.
    swapped: OnceCell<Vec<u8>>,
    pub doubts: Vec<(Doubt, Record)>,
}

impl<'a> DataRows<'a> {
    pub fn of(text: &'a [u8], dialect: &Dialect, first_line: u64) -> Result<Self> {
        let records = Records::of(text, dialect.separator, first_line)?;
        let mut rows = Vec::with_capacity(records.all.len());
        let mut doubts = Vec::new();
        let mut doubt = |doubt: Doubt, record: Record| {
            if doubts.iter().all(|&(known, _)| known != doubt) {
                doubts.push((doubt, record));
            }
        };
        let width = dialect.columns.len();
        for &record in &records.all {
            let cells = record.cells.of(&records.cells);
            let is_blank = |index: usize| cells[index].of(text).trim_ascii().is_empty();
            // A separator at the end of a line starts no cell.
            let has_width = cells.len() == width || (cells.len() == width + 1 && is_blank(width));
            if (0..cells.len()).all(is_blank) {
                match dialect.empty_rows {
                    EmptyRows::Nulls if has_width => {
                        doubt(Doubt::NullRow, record);
                        rows.push(record);
                    }
                    EmptyRows::LikelySpacing if has_width => doubt(Doubt::SkippedEmptyRow, record),
                    _ => {}
                }
            } else if text[record.bytes.start as usize] == b'#' {
                let cells: Vec<Cell<'_>> = records.cells_of(record).map(Cell::of).collect();

                let line = if has_width { HashLine::of(&cells, &dialect.numeric) } else { HashLine::Comment };
                match line {
                    HashLine::LikelyRow => doubt(Doubt::HashedRow, record),
                    HashLine::LikelyComment => doubt(Doubt::Comment, record),
                    HashLine::Row | HashLine::Comment => {}
                }
                if line.is_row() {
                    rows.push(record);
                }
            } else if has_width {
                rows.push(record);
            } else {
                bail!("line {} has {} cells, but there are {width} columns", records.line_of(record), cells.len());
            }
        }
        Ok(Self { records, rows, swapped: OnceCell::new(), doubts })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// This counts the lines before it, so it is for messages only.
    pub fn line_of(&self, row: usize) -> u64 {
        self.records.line_of(self.rows[row])
    }

    /// One column's cells as they were written or, if `swapped`, with commas for points and points for commas.
    pub fn column(&self, index: usize, swapped: bool) -> Vec<&[u8]> {
        let text = if swapped { self.swapped.get_or_init(|| swap_marks(self.records.text)) } else { self.records.text };
        let cells = &self.records.cells;
        self.rows.iter().map(|row| cells[row.cells.start as usize + index].of(text)).collect()
    }
}
