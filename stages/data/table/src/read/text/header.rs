//! Tells titles, comments and the header from rows of data. A line that fits the data is always a row.

use anyhow::{Context, Result, bail};

use super::cell::Cell;
use super::chunks::count_lines;
use super::sample::{Row, Sample};

/// What a line that starts with `#` is, if it has as many cells as a row.
#[derive(Clone, Copy, PartialEq)]
pub enum HashLine {
    Row,
    Comment,
    LikelyRow,
    LikelyComment,
}

impl HashLine {
    /// `numeric` says which columns hold numbers.
    pub fn of(cells: &[Cell<'_>], numeric: &[bool]) -> Self {
        let label = cells[0].shown();
        let rest = label.strip_prefix('#').unwrap_or_default();
        if has_word_among_numbers(&cells[1..], &numeric[1..]) {
            return Self::Comment;
        }
        if numeric[0] {
            // Spreadsheets spell their errors in capitals in every language, as in `#DIV/0!` and `#NV`.
            let is_capitals =
                rest.starts_with(char::is_uppercase) && !rest.contains(|c: char| c.is_lowercase() || c == ' ');
            return if is_capitals { Self::Row } else { Self::Comment };
        }
        let has_values = cells[1..].iter().any(|cell| cell.is_value());
        match rest.chars().next() {
            None | Some('#') => Self::LikelyComment,
            Some(' ') if has_values => Self::LikelyRow,
            Some(' ') => Self::LikelyComment,
            Some(_) if has_values => Self::Row,
            Some(_) => Self::LikelyRow,
        }
    }

    pub fn is_row(self) -> bool {
        matches!(self, Self::Row | Self::LikelyRow)
    }
}

fn has_word_among_numbers(cells: &[Cell<'_>], numeric: &[bool]) -> bool {
    cells.iter().zip(numeric).any(|(cell, &is_numeric)| is_numeric && !cell.is_missing() && !cell.is_value())
}

pub struct Header {
    pub names: Vec<String>,
    /// Whether the names are a row of the file, as a library of data frames writes them.
    pub is_row: bool,
    /// Where the rows of data start.
    pub end: usize,
}

pub struct Top<'a> {
    pub head: &'a [u8],
    pub first_line: u64,
    pub sample: &'a Sample<'a>,
    pub numeric: &'a [bool],
}

impl Top<'_> {
    /// Skips the titles above the rows of a file whose names are given, and a header that repeats the names.
    pub fn header_with(&self, names: &[String]) -> Header {
        let mut end = 0;
        for row in &self.sample.rows {
            if row.has_hash && !self.is_hashed_row(row) {
                continue;
            }
            let is_shaped_as_title = !row.has_width(names.len()) || is_padded(row);
            let is_title = is_shaped_as_title && has_word_among_numbers(&row.cells, self.numeric);
            let repeats_names = row.cells.iter().map(|cell| cell.content).eq(names.iter().map(String::as_bytes));
            if row.has_hash || !(is_title || repeats_names) {
                break;
            }
            end = row.end;
        }
        Header { names: names.to_vec(), is_row: false, end }
    }

    /// Finds the names in a row or, as numpy writes them, in the last comment above the rows.
    pub fn header(&self) -> Result<Header> {
        let width = self.numeric.len();
        let rows: Vec<&Row<'_>> = self.sample.rows.iter().filter(|row| !row.has_hash).collect();
        if let Some(header) = self.in_comment()?
            && rows.first().is_none_or(|row| self.fits_data(row))
        {
            return Ok(header);
        }
        let is_title = |index: usize| {
            let row = rows[index];
            let is_above_words = rows.get(index + 1).is_some_and(|next| self.numbers_in(next) == 0);
            row.cells.len() != width || (is_padded(row) && self.numbers_in(row) == 0 && (width > 2 || is_above_words))
        };
        let index = (0..rows.len()).find(|&index| !is_title(index)).context("it has no header and no rows")?;
        let row = rows[index];
        let line = self.line_of(row);
        let has_numbers = self.numbers_in(row) > 0;
        if has_numbers && index > 0 && rows[index - 1].cells.len() != width {
            let above = rows[index - 1];
            bail!(
                "line {} has {} cells, but the rows from line {line} have {width}. If it is a title, give the columns' `names`",
                self.line_of(above),
                above.cells.len()
            );
        }
        if has_numbers && (index > 0 || !has_word_among_numbers(&row.cells, self.numeric)) {
            bail!("line {line} holds numbers where the column names should be. Give the columns' `names`");
        }
        let ends_in_separator = rows[index..].iter().all(|row| row.cells.last().is_some_and(|cell| cell.is_blank()));
        let names = names_of(&row.cells[..width - usize::from(ends_in_separator)], line)?;
        Ok(Header { names, is_row: true, end: row.end })
    }

    fn in_comment(&self) -> Result<Option<Header>> {
        let comments = self.sample.rows.iter().take_while(|row| row.has_hash && !self.is_hashed_row(row));
        for comment in Vec::from_iter(comments).into_iter().rev() {
            let line = self.line_of(comment);
            let uncommented = Sample::split(&self.head[comment.start + 1..comment.end], self.sample.separator, line)?;
            let Some(row) = uncommented.rows.first() else { continue };
            let has_width = row.cells.len() == self.numeric.len();
            if has_width && self.numbers_in(row) == 0 {
                return Ok(Some(Header { names: names_of(&row.cells, line)?, is_row: false, end: comment.end }));
            }
            // Only a row that was commented out may stand between the names and the data.
            if !has_width {
                break;
            }
        }
        Ok(None)
    }

    /// Whether the row is sure to be data. One of words alone, above others of words, may well be the header.
    fn fits_data(&self, row: &Row<'_>) -> bool {
        let could_be_told = self.numeric.contains(&true);
        let has_word = has_word_among_numbers(&row.cells, self.numeric);
        row.has_width(self.numeric.len()) && (self.numbers_in(row) > 0 || (could_be_told && !has_word))
    }

    fn is_hashed_row(&self, row: &Row<'_>) -> bool {
        row.has_width(self.numeric.len()) && HashLine::of(&row.cells, self.numeric) == HashLine::Row
    }

    /// A quoted number is a name, unless everything is quoted.
    fn numbers_in(&self, row: &Row<'_>) -> usize {
        let counts_quoted = self.sample.has_only_quoted_cells();
        row.cells.iter().filter(|cell| cell.is_value() && (counts_quoted || !cell.is_quoted)).count()
    }

    fn line_of(&self, row: &Row<'_>) -> u64 {
        self.first_line + count_lines(&self.head[..row.start])
    }
}

/// A spreadsheet pads a title with empty cells.
fn is_padded(row: &Row<'_>) -> bool {
    row.cells.len() > 1 && row.cells[1..].iter().all(|cell| cell.content.is_empty())
}

fn names_of(cells: &[Cell<'_>], line: u64) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (index, cell) in cells.iter().enumerate() {
        let name = cell.text().with_context(|| format!("line {line} is not UTF-8. Save the file as UTF-8"))?;
        names.push(if name.is_empty() { format!("column_{}", index + 1) } else { name.into_owned() });
    }
    Ok(names)
}
