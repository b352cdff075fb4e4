//! Works out how a text table is laid out from its first lines, or says what is ambiguous.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::cell::{self, Cell};
use super::chunks::count_lines;
use super::form::{Form, Notation};
use super::header::{Header, Top};
use super::sample::{Row, Sample};
use super::{MAX_COLUMNS, TextOptions, geant4};

/// How some files start that would pass for a table, in small letters and without spaces.
const NOT_TABLES: [(&str, &str); 4] = [
    ("versionhttps://git-lfs", "a Git LFS pointer. Run `git lfs pull`"),
    ("<!doctypehtml", WEB_PAGE),
    ("<html", WEB_PAGE),
    ("<?xml", "XML. If it was downloaded, check the URL and your access"),
];
const WEB_PAGE: &str = "a web page. If it was downloaded, check the URL and your access";

pub struct Dialect {
    pub separator: u8,
    /// `None` until a fraction shows it.
    pub decimal_comma: Option<bool>,
    pub columns: Vec<Heading>,
    /// Whether each column's first cells are mostly numbers.
    pub numeric: Vec<bool>,
    pub empty_rows: EmptyRows,
    /// Where the rows of data start.
    pub first_byte: usize,
    pub first_line: u64,
    /// The line under the header, if that holds units.
    pub units_line: Option<u64>,
}

pub struct Heading {
    pub name: String,
    pub narrowest: Form,
    /// Whether the user gave its type.
    pub is_given: bool,
    pub notation: Notation,
}

/// What a line of empty cells is, such as `,,`. In a table of one column, that is a blank line.
#[derive(Clone, Copy, PartialEq)]
pub enum EmptyRows {
    /// As Polars and pandas write a row of nulls.
    Nulls,
    /// As a spreadsheet writes a row that was left empty. It may yet be a row of nulls, so the user is told.
    LikelySpacing,
    Spacing,
}

impl Dialect {
    /// `head` is the start of the file after the lines to skip, up to the end of a line.
    pub fn of(head: &[u8], options: &TextOptions) -> Result<Self> {
        refuse_other_formats(head)?;
        let first_line = 1 + options.skip as u64;
        let geant4 = geant4::Header::of(head);
        let sample = match options.separator.or(geant4.as_ref().map(|header| header.separator)) {
            Some(separator) => Sample::split(head, separator, first_line)?,
            None => Sample::find(head, options, first_line)?,
        };
        let given_names = options.names.as_ref().or(geant4.as_ref().map(|header| &header.names));
        let width = given_names.map_or_else(|| sample.usual_width(), Vec::len);
        ensure!(width > 0, "it has no header and no rows");
        ensure!(width <= MAX_COLUMNS, "it has {width} columns, and the limit is {MAX_COLUMNS}");
        let mut numeric = sample.numeric_columns(width);
        let top = Top { head, first_line, sample: &sample, numeric: &numeric };
        let header = match (given_names, &geant4) {
            (Some(names), Some(geant4)) => Header { names: names.clone(), is_row: false, end: geant4.length },
            (Some(names), None) => top.header_with(names),
            (None, _) => top.header()?,
        };
        let mut seen = HashSet::new();
        if let Some(twice) = header.names.iter().find(|&name| !seen.insert(name)) {
            bail!("two columns are called `{twice}`");
        }
        numeric.truncate(header.names.len());
        let mut columns = headings(&sample, &header, options);
        for (column, form) in columns.iter_mut().zip(geant4.iter().flat_map(|header| &header.forms)) {
            if !column.is_given {
                column.narrowest = form.clone();
            }
        }
        let units = units_row(&sample, &header, &columns);
        let first_byte = units.map_or(header.end, |row| row.end);
        Ok(Self {
            units_line: units.map(|row| first_line + count_lines(&head[..row.start])),
            separator: sample.separator,
            decimal_comma: options.decimal_comma.or(geant4.map(|_| false)),
            columns,
            numeric,
            empty_rows: empty_rows(head, sample.separator, &header),
            first_byte,
            first_line: first_line + count_lines(&head[..first_byte]),
        })
    }
}

fn refuse_other_formats(head: &[u8]) -> Result<()> {
    if let Some(nul) = memchr::memchr(0, head) {
        let is_in_a_cell = head[..nul].contains(&b'\n') && head[..nul].contains(&b'"') && str::from_utf8(head).is_ok();
        ensure!(is_in_a_cell, "it is neither ROOT, Parquet, Arrow nor text");
    }
    for (start, what) in NOT_TABLES {
        let letters = head.iter().filter(|byte| !byte.is_ascii_whitespace()).map(u8::to_ascii_lowercase);
        ensure!(!letters.take(start.len()).eq(start.bytes()), "it is not a table but {what}");
    }
    Ok(())
}

fn headings(sample: &Sample<'_>, header: &Header, options: &TextOptions) -> Vec<Heading> {
    let width = header.names.len();
    let has_needless_quotes = !header.is_row || header.names.iter().any(|name| !cell::needs_quotes(name, width == 1));
    let quotes_everything = has_needless_quotes && sample.has_only_quoted_cells();
    let has_thousands = options.decimal_comma.is_some();
    // Quotes say nothing in a column that has numbers without them, or numbers that need them for their commas.
    let shows_quoted_numbers = |cell: Cell<'_>| {
        if cell.is_quoted {
            has_thousands && cell.content.contains(&sample.separator) && cell.is_number()
        } else {
            !cell.is_missing() && !cell::reads_as_text(cell.content)
        }
    };
    let rows = Vec::from_iter(sample.plain_rows().filter(|row| row.start >= header.end && row.has_width(width)));
    let mut headings = Vec::new();
    for (index, name) in header.names.iter().enumerate() {
        let given = options.types.get(name).map(|field| Form::of(&field.ty));
        let quotes_mean_text = match given {
            _ if quotes_everything => false,
            Some(Form::Text) => true,
            Some(_) => false,
            None => !rows.iter().any(|row| shows_quoted_numbers(row.cells[index])),
        };
        headings.push(Heading {
            name: name.clone(),
            is_given: given.is_some(),
            notation: Notation { quotes_mean_text, has_thousands, may_round: given.is_some() },
            narrowest: given.unwrap_or(Form::Integer),
        });
    }
    headings
}

/// The row under the header, if it has words or nothing over several columns in which all other rows have numbers.
fn units_row<'a>(sample: &'a Sample<'a>, header: &Header, columns: &[Heading]) -> Option<&'a Row<'a>> {
    let mut rows = sample.plain_rows().filter(|row| row.start >= header.end && row.has_width(columns.len()));
    let first = rows.next().filter(|row| header.is_row && row.start == header.end)?;
    let below: Vec<&Row<'_>> = rows.collect();
    let mut over_numbers = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let mut given = below.iter().map(|row| row.cells[index]).filter(|cell| !cell.is_missing()).peekable();
        if !column.notation.quotes_mean_text && given.peek().is_some() && given.all(Cell::is_value) {
            over_numbers.push(first.cells[index]);
        }
    }
    let has_word = over_numbers.iter().any(|cell| !cell.is_missing());
    let has_value = first.cells.iter().any(|cell| cell.is_value());
    (over_numbers.len() > 1 && has_word && !has_value).then_some(first)
}

fn empty_rows(head: &[u8], separator: u8, header: &Header) -> EmptyRows {
    let top = if header.is_row { &head[..header.end] } else { head };
    let has_carriage_returns = top.ends_with(b"\r") || top.ends_with(b"\r\n");
    if separator == b' ' || (header.names.len() == 1 && !header.is_row) {
        EmptyRows::Spacing
    } else if separator == b';' || has_carriage_returns {
        EmptyRows::LikelySpacing
    } else {
        EmptyRows::Nulls
    }
}
