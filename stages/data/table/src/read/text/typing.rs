//! Turns rows into columns, giving each the narrowest type that holds all of it.

use anyhow::{Result, bail};

use super::cell::{self, Cell};
use super::decimal::has_decimal_commas;
use super::dialect::{Dialect, Heading};
use super::form::Form;
use super::rows::{DataRows, Doubt};
use crate::{Column, Field, Frame, Schema};

/// What the rows so far have shown.
#[derive(Clone, PartialEq)]
pub struct Typing {
    /// Only the wanted columns are typed.
    columns: Vec<ColumnTyping>,
    decimal_comma: Option<bool>,
    /// Each kind of doubt is kept with the line on which it first arose.
    doubts: Vec<(Doubt, u64)>,
}

#[derive(Clone, PartialEq)]
struct ColumnTyping {
    /// Its position in the file.
    index: usize,
    form: Form,
    has_values: bool,
    /// Whether it had `""` before any value. That is null among numbers, and else empty text.
    has_empty_text: bool,
    /// Why it is not one of floats, although it has mostly numbers.
    obstacle: Option<String>,
}

impl Typing {
    pub fn new(wanted: impl Iterator<Item = usize>, dialect: &Dialect) -> Self {
        let start = |index: usize| ColumnTyping {
            index,
            form: dialect.columns[index].narrowest.clone(),
            has_values: false,
            has_empty_text: false,
            obstacle: None,
        };
        Self { columns: wanted.map(start).collect(), decimal_comma: dialect.decimal_comma, doubts: Vec::new() }
    }

    pub fn schema(&self, dialect: &Dialect) -> Schema {
        self.columns.iter().map(|column| Field::new(&dialect.columns[column.index].name, column.form.ty())).collect()
    }

    pub fn has_same_forms(&self, other: &Self) -> bool {
        self.columns.iter().zip(&other.columns).all(|(ours, theirs)| ours.form == theirs.form)
    }

    /// Widens the types that these rows do not fit.
    pub fn parse(&mut self, rows: &DataRows<'_>, dialect: &Dialect) -> Result<Frame> {
        for &(doubt, record) in &rows.doubts {
            if self.doubts.iter().all(|&(known, _)| known != doubt) {
                self.doubts.push((doubt, rows.records.line_of(record)));
            }
        }
        let mut columns = Vec::with_capacity(self.columns.len());
        for column in &mut self.columns {
            columns.push(column.parse(rows, dialect, &mut self.decimal_comma)?);
        }
        Ok(Frame::from_columns(rows.len(), self.schema(dialect), columns))
    }

    /// Settles what only the end of the file can show.
    pub fn finish(&mut self, dialect: &Dialect) {
        for column in &mut self.columns {
            if column.has_empty_text && !column.has_values && dialect.columns[column.index].notation.quotes_mean_text {
                column.form = Form::Text;
            }
        }
    }

    pub fn warnings(&self, dialect: &Dialect) -> Vec<String> {
        let mut warnings: Vec<String> = self.doubts.iter().map(|(doubt, line)| doubt.warning(*line)).collect();
        warnings.extend(
            dialect.units_line.map(|line| format!("line {line} has no numbers, and is skipped as one of units")),
        );
        for column in &self.columns {
            if let (Form::Text, Some(obstacle)) = (&column.form, &column.obstacle) {
                let name = &dialect.columns[column.index].name;
                warnings.push(format!("column `{name}` is read as text, because {obstacle}"));
            }
        }
        warnings
    }
}

impl ColumnTyping {
    fn parse(&mut self, rows: &DataRows<'_>, dialect: &Dialect, decimal_comma: &mut Option<bool>) -> Result<Column> {
        let heading = &dialect.columns[self.index];
        loop {
            if self.form == Form::Float && decimal_comma.is_none() {
                *decimal_comma = has_decimal_commas(rows, dialect)?;
            }
            let cells = rows.column(self.index, *decimal_comma == Some(true) && self.form.ty().is_number());
            let misfit = match self.form.parse(&cells, heading.notation) {
                Ok(column) => {
                    self.has_values |= column.null_count() < column.len();
                    self.has_empty_text |= !self.has_values && cells.iter().any(|raw| Cell::of(raw).is_quoted);
                    return Ok(column);
                }
                Err(misfit) => misfit,
            };
            let place = || MisfitCell {
                line: rows.line_of(misfit.row),
                cell: Cell::of(rows.column(self.index, false)[misfit.row]),
            };
            let Some(wider) = misfit.wider else { bail!("line {} is not UTF-8. Save the file as UTF-8", place().line) };
            if heading.is_given && wider != Form::Unsigned {
                let MisfitCell { line, cell } = place();
                let wanted = if self.form == Form::Float { "a number" } else { "an integer that fits the others" };
                bail!("column `{}` has `{}` on line {line}, which is not {wanted}", heading.name, cell.shown());
            }
            if self.form == Form::Float && (self.has_values || has_mostly_numbers(&cells)) {
                self.obstacle = Some(place().obstacle(heading));
            }
            self.form = wider;
        }
    }
}

fn has_mostly_numbers(cells: &[&[u8]]) -> bool {
    const ENOUGH_CELLS: usize = 1000;
    let given = cells.iter().map(|raw| Cell::of(raw)).filter(|cell| !cell.is_missing()).take(ENOUGH_CELLS);
    2 * given.clone().filter(|cell| cell.is_number()).count() > given.count()
}

/// A cell that is no float.
struct MisfitCell<'a> {
    line: u64,
    cell: Cell<'a>,
}

impl MisfitCell<'_> {
    fn obstacle(&self, heading: &Heading) -> String {
        let Self { line, cell } = self;
        let text = cell.shown();
        let to_float = format!("For numbers, give `types: {{{}: float}}`", heading.name);
        match cell::nearest_float(&text) {
            Some(_) if cell.is_quoted && heading.notation.quotes_mean_text => {
                format!("line {line} has `{text}` in quotes. {to_float}")
            }
            Some(value) if cell::would_be_rounded(&text, value) => {
                format!("line {line} has `{text}`, which a float would round. {to_float}")
            }
            _ if cell.is_number() => format!("line {line} has `{text}`. For numbers, say which is the `decimal` mark"),
            _ => format!("line {line} has `{text}`"),
        }
    }
}
