//! The first rows of a text table, split at the separator that suits them best.

use anyhow::Result;

use super::TextOptions;
use super::cell::Cell;
use super::records::Records;

/// In order of preference: a comma is also a decimal mark, and a space is also padding.
const SEPARATORS: [u8; 5] = *b"\t;,| ";
const SAMPLE_ROWS: usize = 200;

/// A record that is not empty.
pub struct Row<'a> {
    /// Where it starts in the text, and where the next record does.
    pub start: usize,
    pub end: usize,
    pub cells: Vec<Cell<'a>>,
    /// Whether it starts with `#`, and so may be a comment.
    pub has_hash: bool,
}

impl Row<'_> {
    /// A separator at the end of a line starts no cell.
    pub fn has_width(&self, width: usize) -> bool {
        self.cells.len() == width || (self.cells.len() == width + 1 && self.cells[width].is_blank())
    }
}

pub struct Sample<'a> {
    pub separator: u8,
    pub rows: Vec<Row<'a>>,
    has_stray_quote: bool,
}

impl<'a> Sample<'a> {
    pub fn split(head: &'a [u8], separator: u8, first_line: u64) -> Result<Self> {
        let records = Records::of(head, separator, first_line)?;
        let mut rows = Vec::new();
        let mut plain_rows = 0;
        for &record in &records.all {
            let cells: Vec<Cell<'a>> = records.cells_of(record).map(Cell::of).collect();
            if cells.iter().all(|cell| cell.is_blank()) {
                continue;
            }
            let start = record.bytes.start as usize;
            let has_hash = head[start] == b'#';
            rows.push(Row { start, end: record.bytes.end as usize, cells, has_hash });
            plain_rows += usize::from(!has_hash);
            if plain_rows == SAMPLE_ROWS {
                break;
            }
        }
        Ok(Self { separator, rows, has_stray_quote: records.has_stray_quote })
    }

    /// Finds the separator that leaves the fewest rows with an unusual number of cells.
    pub fn find(head: &'a [u8], options: &TextOptions, first_line: u64) -> Result<Self> {
        let has_decimal_commas = options.decimal_comma == Some(true);
        let mut candidates = Vec::new();
        for separator in SEPARATORS.into_iter().filter(|separator| head.contains(separator)) {
            let sample = Self::split(head, separator, first_line)?;
            let starts_unsplit = sample.plain_rows().next().is_some_and(|row| row.cells.len() == 1);
            let splits_fractions = separator == b',' && has_decimal_commas && starts_unsplit;
            if sample.is_table() && !splits_fractions {
                candidates.push(sample);
            }
        }
        let faults = |sample: &Self| {
            let width = sample.usual_width();
            let misses_names = options.names.as_ref().is_some_and(|names| names.len() != width);
            (sample.is_last_resort(), sample.misfits(width), sample.has_stray_quote, misses_names)
        };
        match candidates.into_iter().min_by_key(faults) {
            Some(sample) => Ok(sample),
            None => Self::split(head, if has_decimal_commas { b';' } else { b',' }, first_line),
        }
    }

    /// The rows that cannot be comments or, if there are none, all.
    pub fn plain_rows(&self) -> impl Iterator<Item = &Row<'a>> {
        let are_all_hashed = self.rows.iter().all(|row| row.has_hash);
        self.rows.iter().filter(move |row| are_all_hashed || !row.has_hash)
    }

    /// The number of cells that most rows have. Among equals, the later rows' wins.
    pub fn usual_width(&self) -> usize {
        let widths: Vec<usize> = self.plain_rows().take(SAMPLE_ROWS).map(|row| row.cells.len()).collect();
        let support = |width: &usize| widths.iter().filter(|other| *other == width).count();
        widths.iter().copied().max_by_key(support).unwrap_or(0)
    }

    fn misfits(&self, width: usize) -> usize {
        self.plain_rows().filter(|row| row.cells.len() != width).count()
    }

    fn last_cells(&self) -> &[Cell<'a>] {
        self.plain_rows().last().map_or(&[], |row| &row.cells)
    }

    fn is_table(&self) -> bool {
        let width = self.usual_width();
        let is_prose = self.separator == b' ' && !self.last_cells().iter().any(|cell| cell.is_number());
        width > 1 && 2 * self.misfits(width) <= self.plain_rows().count() && !is_prose
    }

    /// Spaces separate only if nothing else does, unless they stand between numbers with decimal commas.
    fn is_last_resort(&self) -> bool {
        let cells = self.last_cells();
        let has_comma = cells.iter().any(|cell| cell.content.contains(&b','));
        self.separator == b' ' && !(has_comma && cells.iter().all(|cell| cell.is_number()))
    }

    /// Whether each column holds mostly numbers or booleans.
    pub fn numeric_columns(&self, width: usize) -> Vec<bool> {
        let with_values = |has_hash: bool| -> Vec<&Row<'a>> {
            let rows = self.rows.iter().filter(|row| row.has_hash == has_hash && row.has_width(width));
            rows.filter(|row| row.cells.iter().any(|cell| cell.is_value())).collect()
        };
        let mut rows = with_values(false);
        if rows.is_empty() {
            rows = with_values(true);
        }
        let is_numeric = |column: usize| {
            let given = rows.iter().map(|row| row.cells[column]).filter(|cell| !cell.is_missing());
            let values = given.clone().filter(|cell| cell.is_value()).count();
            values > 0 && 2 * values >= given.count()
        };
        (0..width).map(is_numeric).collect()
    }

    /// Whether every cell is in quotes, numbers too.
    pub fn has_only_quoted_cells(&self) -> bool {
        let width = self.usual_width();
        let mut cells = self.plain_rows().filter(|row| row.cells.len() == width).flat_map(|row| &row.cells);
        cells.all(|cell| cell.is_quoted || cell.is_blank())
    }
}
