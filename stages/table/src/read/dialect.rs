//! Works out how a text table is laid out from its first lines, or says what is ambiguous.

use std::io::{Chain, Read, Take};

use anyhow::{Context, Result, bail, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};

/// In order of preference: a comma is also a decimal mark, and a space is also padding.
const SEPARATORS: [u8; 5] = [b'\t', b';', b',', b'|', b' '];
const SAMPLE_ROWS: usize = 200;
const MAX_COLUMNS: usize = 20_000;
pub const MAX_LINE_BYTES: u64 = 4_000_000;
/// Ends the last line. A cell ends in it only if a quote was left open.
const ENDING: &[u8] = b"\n\n\n\n";

/// What a user may say in place of having it worked out.
#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    pub names: Option<Vec<String>>,
    pub separator: Option<u8>,
    pub decimal_comma: Option<bool>,
    /// Leaves every cell as the text that it is.
    pub as_text: bool,
}

pub struct Dialect {
    pub separator: u8,
    /// `None` until a fraction shows it.
    pub decimal_comma: Option<bool>,
    pub names: Vec<String>,
    /// How many rows with content stand before the first row of data.
    pub skipped_rows: usize,
}

/// The records of a text whose lines end in LF.
pub struct Records<R> {
    reader: Reader<Take<Chain<R, &'static [u8]>>>,
    pub record: ByteRecord,
}

impl<R: Read> Records<R> {
    pub fn new(source: R, separator: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).comment(Some(b'#')).buffer_capacity(1 << 16);
        Self { reader: builder.from_reader(source.chain(ENDING).take(0)), record: ByteRecord::new() }
    }

    /// Reads one more, and gives the line on which it ends.
    pub fn advance(&mut self) -> Result<Option<u64>> {
        let line = self.reader.position().line();
        self.reader.get_mut().set_limit(MAX_LINE_BYTES);
        let more = self.reader.read_byte_record(&mut self.record)?;
        ensure!(
            self.reader.get_ref().limit() > 0,
            "line {line} is past the limit of {MAX_LINE_BYTES} bytes, or has a quote that is never closed"
        );
        if !more {
            return Ok(None);
        }
        let (next_line, bytes) = (self.reader.position().line(), self.record.as_slice());
        if bytes.ends_with(ENDING) {
            let lines = bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
            bail!("a quote on line {} is never closed", next_line - lines);
        }
        Ok(Some(next_line - 1))
    }
}

/// A record's cells without their padding. Runs of spaces separate like one.
pub fn cells(record: &ByteRecord, separator: u8) -> impl Iterator<Item = &[u8]> {
    record.iter().map(<[u8]>::trim_ascii).filter(move |cell| separator != b' ' || !cell.is_empty())
}

struct Row {
    line: u64,
    cells: Vec<String>,
}

fn sample(head: &[u8], separator: u8) -> Vec<Row> {
    let mut records = Records::new(head, separator);
    let rows = std::iter::from_fn(|| {
        let line = records.advance().ok()??;
        let cells = cells(&records.record, separator).map(|cell| String::from_utf8_lossy(cell).into_owned());
        Some(Row { line, cells: cells.collect() })
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty())).take(SAMPLE_ROWS).collect()
}

/// The number of cells that most rows have, and how many have it. Among equals, the later rows' wins.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let support = |width| (width, rows.iter().filter(|row| row.cells.len() == width).count());
    rows.iter().map(|row| support(row.cells.len())).max_by_key(|&(_, count)| count).unwrap_or((0, 0))
}

fn is_number(cell: &str) -> bool {
    cell.replace(',', ".").parse::<f64>().is_ok()
}

impl Dialect {
    /// `head` is the start of the file, up to the end of a line.
    pub fn of(head: &[u8], options: &TextOptions) -> Result<Self> {
        ensure!(!head.contains(&0), "it is neither ROOT, Parquet, Arrow nor text");
        // Sampling would stop at such a line without a word.
        if head.len() as u64 > MAX_LINE_BYTES {
            let mut records = Records::new(head, 0);
            while records.advance()?.is_some() {}
        }
        let separator = options.separator.unwrap_or_else(|| {
            let splits = |separator: &u8| {
                let rows = sample(head, *separator);
                let (width, count) = usual_width(&rows);
                let has_numbers = || rows.last().is_some_and(|row| row.cells.iter().any(|cell| is_number(cell)));
                width > 1 && 2 * count >= rows.len() && (*separator != b' ' || has_numbers())
            };
            SEPARATORS.into_iter().find(splits).unwrap_or(b',')
        });
        let rows = sample(head, separator);
        let (names, skipped_rows) = match &options.names {
            Some(names) => (names.clone(), 0),
            None => header(head, &rows, separator)?,
        };
        ensure!(names.len() <= MAX_COLUMNS, "it has {} columns, and the limit is {MAX_COLUMNS}", names.len());
        if let Some((_, twice)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            bail!("two columns are called `{twice}`");
        }
        let decimal_comma = options.decimal_comma.or((separator == b',').then_some(false));
        Ok(Self { separator, decimal_comma, names, skipped_rows })
    }
}

/// The column names, and the number of rows up to and including them.
fn header(head: &[u8], rows: &[Row], separator: u8) -> Result<(Vec<String>, usize)> {
    let (width, _) = usual_width(rows);
    let numbers = |row: &Row| row.cells.iter().filter(|cell| is_number(cell)).count();
    let is_title = |(index, row): &(usize, &Row)| {
        // A spreadsheet pads a title with empty cells.
        let padded = width > 1 && row.cells[1..].iter().all(String::is_empty);
        let before_words = rows.get(index + 1).is_some_and(|next| numbers(next) == 0);
        row.cells.len() != width || (padded && (width > 2 || before_words))
    };
    let (index, row) = rows.iter().enumerate().find(|row| !is_title(row)).context("it has no header and no rows")?;
    let is_data = numbers(row) > 0 && rows.get(index + 1).is_none_or(|next| numbers(row) >= numbers(next) || index > 0);
    if !is_data {
        ensure!(!row.cells.concat().contains('\u{fffd}'), "line {} is not UTF-8. Save the file as UTF-8", row.line);
        let name = |(index, cell): (usize, &String)| match cell.as_str() {
            "" => format!("column_{}", index + 1),
            _ => super::text::unguard(cell).to_owned(),
        };
        let ends_in_separator = rows[index..].iter().all(|row| row.cells.last().is_some_and(String::is_empty));
        return Ok((
            row.cells[..width - usize::from(ends_in_separator)].iter().enumerate().map(name).collect(),
            index + 1,
        ));
    }
    if let Some(above) = index.checked_sub(1).map(|above| &rows[above]) {
        bail!("line {} has {} cells, but the rows from line {} have {width}", above.line, above.cells.len(), row.line);
    }
    // numpy writes the header as a comment.
    let lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let comment = lines.map_while(|line| line.strip_prefix(b"#")).last();
    match comment.and_then(|comment| sample(comment, separator).pop()) {
        Some(names) if names.cells.len() == width && numbers(&names) == 0 => Ok((names.cells, 0)),
        _ => bail!("line {} holds numbers where the column names should be. Give the columns' `names`", row.line),
    }
}

/// Whether these cells, each with its line, have decimal commas. `None` if they have no fractions.
pub fn has_decimal_commas<'a>(
    cells: impl Iterator<Item = (u64, &'a str)> + Clone,
    separator: u8,
) -> Result<Option<bool>> {
    let marked = |mark: char| cells.clone().filter(move |(_, cell)| cell.contains(mark) && is_number(cell));
    let could_be_thousands = |(_, cell): (u64, &str)| {
        let (whole, fraction) = cell.trim_start_matches('-').split_once(',').unwrap_or_default();
        fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0')
    };
    const ADVICE: &str = "Say which is the decimal mark, with `decimal: comma` or `decimal: point`";
    match (marked(',').next(), marked('.').next()) {
        (Some((line, comma)), Some((other_line, point))) => {
            bail!("line {line} has `{comma}` and line {other_line} has `{point}`. {ADVICE}")
        }
        (Some((line, comma)), None) if separator != b';' && marked(',').all(could_be_thousands) => {
            bail!("`{comma}` on line {line} may be a fraction or thousands. {ADVICE}")
        }
        (comma, point) => Ok(comma.or(point).map(|_| comma.is_some())),
    }
}
