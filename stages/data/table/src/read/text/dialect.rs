//! Works out how a text table is laid out from its first lines, or says what is ambiguous.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::chunks::MAX_LINE_BYTES;
use super::rows::Records;
use crate::write::is_formula;

/// In order of preference: a comma is also a decimal mark, and a space is also padding.
const SEPARATORS: [u8; 5] = [b'\t', b';', b',', b'|', b' '];
const SAMPLE_ROWS: usize = 200;
const MAX_COLUMNS: usize = 20_000;
/// How some files start that would pass for a table, in small letters and without spaces.
const NOT_TABLES: [(&str, &str); 6] = [
    ("versionhttps://git-lfs", "a Git LFS pointer. Run `git lfs pull`"),
    ("<!doctypehtml", WEB_PAGE),
    ("<html", WEB_PAGE),
    ("<?xml", "XML. If it was downloaded, check the address and your access"),
    ("{\"", JSON),
    ("[{", JSON),
];
const WEB_PAGE: &str = "a web page. If it was downloaded, check the address and your access";
const JSON: &str = "JSON, which cannot be read. Save it as CSV or Parquet";

/// What a user may say in place of having it worked out.
#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    pub names: Option<Vec<String>>,
    pub separator: Option<u8>,
    pub decimal_comma: Option<bool>,
    /// The number of lines to skip at the top.
    pub skip: usize,
    /// The types of some columns. Those that the file lacks are ignored.
    pub types: crate::Schema,
    /// Leaves every cell as the text that it is.
    pub as_text: bool,
    /// Stops soon after so many rows. The types are then those of these rows.
    pub limit: Option<usize>,
}

pub struct Dialect {
    pub separator: u8,
    /// `None` until a fraction shows it.
    pub decimal_comma: Option<bool>,
    pub names: Vec<String>,
    /// Where the rows of data start.
    pub first_byte: usize,
    pub first_line: u64,
}

struct Row {
    line: u64,
    /// Where the next line starts.
    end: usize,
    cells: Vec<String>,
}

fn sample(head: &[u8], separator: u8) -> Vec<Row> {
    let mut records = Records::new(head, separator, 1);
    let rows = std::iter::from_fn(|| {
        let line = records.advance().ok()??;
        let cells = records.record.iter().filter(|cell| separator != b' ' || !cell.is_empty());
        let cells = cells.map(|cell| String::from_utf8_lossy(cell.trim_ascii()).into_owned());
        Some(Row { line, end: records.position(), cells: cells.collect() })
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty())).take(SAMPLE_ROWS).collect()
}

/// The number of cells that most rows have, and how many have it. Among equals, the later rows' wins.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let support = |width| (width, rows.iter().filter(|row| row.cells.len() == width).count());
    rows.iter().map(|row| support(row.cells.len())).max_by_key(|&(_, count)| count).unwrap_or((0, 0))
}

fn starts_like(head: &[u8], start: &str) -> bool {
    let letters = head.iter().filter(|byte| !byte.is_ascii_whitespace()).map(u8::to_ascii_lowercase);
    letters.take(start.len()).eq(start.bytes())
}

fn is_number(cell: &str) -> bool {
    cell.replace(',', ".").parse::<f64>().is_ok()
}

impl Dialect {
    /// `head` is the start of the file, up to the end of a line.
    pub fn of(head: &[u8], options: &TextOptions) -> Result<Self> {
        ensure!(!head.contains(&0), "it is neither ROOT, Parquet, Arrow nor text");
        if let Some((_, what)) = NOT_TABLES.iter().find(|(start, _)| starts_like(head, start)) {
            bail!("it is not a table but {what}");
        }
        // Sampling would stop at such a line without a word.
        if head.len() > MAX_LINE_BYTES {
            let mut records = Records::new(head, 0, 1);
            while records.advance()?.is_some() {}
        }
        let split_by = |separator| (separator, sample(head, separator));
        let splits = |(separator, rows): &(u8, Vec<Row>)| {
            let (width, count) = usual_width(rows);
            let has_numbers = || rows.last().is_some_and(|row| row.cells.iter().any(|cell| is_number(cell)));
            width > 1 && 2 * count >= rows.len() && (*separator != b' ' || has_numbers())
        };
        let found = || SEPARATORS.into_iter().filter(|separator| head.contains(separator)).map(split_by).find(splits);
        let (separator, rows) = options.separator.map(split_by).or_else(found).unwrap_or_else(|| split_by(b','));
        let (names, header) = match &options.names {
            Some(names) => (names.clone(), None),
            None => header(head, &rows, separator)?,
        };
        let (first_byte, first_line) = header.map_or((0, 1), |row| (row.end, row.line + 1));
        ensure!(!names.is_empty(), "it has no column names");
        ensure!(names.len() <= MAX_COLUMNS, "it has {} columns, and the limit is {MAX_COLUMNS}", names.len());
        let mut seen = HashSet::new();
        if let Some(twice) = names.iter().find(|&name| !seen.insert(name)) {
            bail!("two columns are called `{twice}`");
        }
        let decimal_comma = options.decimal_comma.or((separator == b',').then_some(false));
        Ok(Self { separator, decimal_comma, names, first_byte, first_line })
    }
}

/// The column names, and their row unless they are in a comment.
fn header<'a>(head: &[u8], rows: &'a [Row], separator: u8) -> Result<(Vec<String>, Option<&'a Row>)> {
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
            _ => unguard(cell).to_owned(),
        };
        let ends_in_separator = rows[index..].iter().all(|row| row.cells.last().is_some_and(String::is_empty));
        return Ok((
            row.cells[..width - usize::from(ends_in_separator)].iter().enumerate().map(name).collect(),
            Some(row),
        ));
    }
    if let Some(above) = index.checked_sub(1).map(|above| &rows[above]) {
        bail!("line {} has {} cells, but the rows from line {} have {width}", above.line, above.cells.len(), row.line);
    }
    // numpy writes the header as a comment.
    let lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let comment = lines.map_while(|line| line.strip_prefix(b"#")).last();
    match comment.and_then(|comment| sample(&[comment, b"\n"].concat(), separator).pop()) {
        Some(names) if names.cells.len() == width && numbers(&names) == 0 => Ok((names.cells, None)),
        _ => bail!("line {} holds numbers where the column names should be. Give the columns' `names`", row.line),
    }
}

/// A cell without the `'` that kept a spreadsheet from running it.
pub fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest.as_bytes())).unwrap_or(cell)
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
