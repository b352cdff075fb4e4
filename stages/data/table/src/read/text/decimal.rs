//! Tells a file's decimal mark from its first fractions, or says why it cannot be told.

use anyhow::{Result, bail};

use super::cell::Cell;
use super::dialect::Dialect;
use super::form::Form;
use super::rows::DataRows;

const ADVICE: &str = "Say which is the decimal mark, with `decimal: comma` or `decimal: point`";

/// The numbers that have one mark in them.
struct Marked<'a> {
    first_row: usize,
    first: Cell<'a>,
    /// Whether every one of them is like `1,234`.
    could_be_thousands: bool,
}

/// Whether these rows have decimal commas. `None` if they have no fractions.
pub fn has_decimal_commas(rows: &DataRows<'_>, dialect: &Dialect) -> Result<Option<bool>> {
    let ambiguous = |marked: &Marked<'_>| {
        format!("`{}` on line {} may be a fraction or thousands", marked.first.shown(), rows.line_of(marked.first_row))
    };
    match (marked(rows, dialect, b','), marked(rows, dialect, b'.')) {
        (Some(comma), Some(point)) => bail!(
            "line {} has `{}` and line {} has `{}`. {ADVICE}",
            rows.line_of(comma.first_row),
            comma.first.shown(),
            rows.line_of(point.first_row),
            point.first.shown()
        ),
        (Some(comma), None) if comma.could_be_thousands => bail!("{}. {ADVICE}", ambiguous(&comma)),
        // Semicolons are the separator of the countries that put points between thousands.
        (None, Some(point)) if point.could_be_thousands && dialect.separator == b';' => {
            bail!("{}. {ADVICE}", ambiguous(&point))
        }
        (Some(_), None) => Ok(Some(true)),
        (None, Some(_)) => Ok(Some(false)),
        (None, None) => Ok(None),
    }
}

fn marked<'a>(rows: &'a DataRows<'_>, dialect: &Dialect, mark: u8) -> Option<Marked<'a>> {
    let mut found: Option<Marked<'a>> = None;
    for (index, heading) in dialect.columns.iter().enumerate() {
        if heading.narrowest == Form::Text {
            continue;
        }
        for (row, raw) in rows.column(index, false).into_iter().enumerate() {
            let cell = Cell::of(raw);
            let is_text = cell.is_quoted && heading.notation.quotes_mean_text;
            if is_text || !cell.content.contains(&mark) || !cell.is_number() {
                continue;
            }
            let marked = found.get_or_insert(Marked { first_row: row, first: cell, could_be_thousands: true });
            if !could_be_thousands(cell, mark) {
                marked.could_be_thousands = false;
                return found;
            }
        }
    }
    found
}

fn could_be_thousands(cell: Cell<'_>, mark: u8) -> bool {
    let text = cell.shown().replace(char::from(mark), ",");
    super::cell::without_thousands(&text).is_some()
}
