//! Turns cells into columns, giving each the narrowest type that holds all of it.

use anyhow::{Result, bail};

use super::dialect::{Dialect, has_decimal_commas, unguard};
use super::rows::Rows;
use crate::{Column, Field, Frame, Schema, Type};

/// In a column of numbers, these mean null.
const MISSING: [&[u8]; 8] = [b"", b"NA", b"N/A", b"n/a", b"#N/A", b"null", b"NULL", b"None"];
/// A column takes the first of these that holds all its cells.
const TYPES: [Type; 5] = [Type::I64, Type::U64, Type::F64, Type::Bool, Type::Text];

/// What the rows so far have shown.
#[derive(Clone, PartialEq)]
pub struct Typing {
    /// Of each column that is wanted, its position in the file and that of its type in `TYPES`.
    pub ranks: Vec<(usize, usize)>,
    /// Whether each has had a number.
    had_numbers: Vec<bool>,
    decimal_comma: Option<bool>,
    /// One for each column that a stray word made text.
    pub warnings: Vec<String>,
}

impl Typing {
    pub fn new(wanted: impl Iterator<Item = usize>, dialect: &Dialect, options: &super::TextOptions) -> Self {
        let first_rank = |index: usize| {
            let given = options.types.get(&dialect.names[index]).map(|field| &field.ty);
            let given = if options.as_text { Some(&Type::Text) } else { given };
            TYPES.iter().position(|ty| Some(ty) == given).unwrap_or(0)
        };
        let ranks: Vec<_> = wanted.map(|index| (index, first_rank(index))).collect();
        Self {
            had_numbers: vec![false; ranks.len()],
            ranks,
            decimal_comma: dialect.decimal_comma,
            warnings: Vec::new(),
        }
    }

    pub fn schema(&self, dialect: &Dialect) -> Schema {
        self.ranks.iter().map(|&(index, rank)| Field::new(&dialect.names[index], TYPES[rank].clone())).collect()
    }

    /// Widens the types that these rows do not fit.
    pub fn parse(&mut self, rows: &Rows<'_>, dialect: &Dialect) -> Result<Frame> {
        if self.decimal_comma.is_none() {
            self.decimal_comma = has_decimal_commas(rows.marked(), dialect.separator)?;
        }
        let (decimal_comma, mut columns) = (self.decimal_comma.unwrap_or(false), Vec::new());
        for ((index, rank), had_numbers) in self.ranks.iter_mut().zip(&mut self.had_numbers) {
            columns.push(loop {
                let row = match parse_column(rows, *index, &TYPES[*rank], decimal_comma) {
                    Ok(column) => {
                        *had_numbers |= column.ty().is_number() && column.null_count() < column.len();
                        break column;
                    }
                    Err(row) => row,
                };
                let (name, line) = (&dialect.names[*index], rows.lines[row]);
                let numbers = || rows.column(*index, decimal_comma).filter_map(float).count();
                let given = || rows.column(*index, false).filter(|cell| !MISSING.contains(cell)).count();
                match TYPES[*rank] {
                    Type::Text => bail!("line {line} is not UTF-8. Save the file as UTF-8"),
                    Type::F64 if *had_numbers || 2 * numbers() > given() => {
                        let word = String::from_utf8_lossy(rows.column(*index, false).nth(row).unwrap_or_default());
                        self.warnings
                            .push(format!("column `{name}` is read as text, because line {line} has `{word}`"));
                    }
                    _ => {}
                }
                *rank += 1;
            });
        }
        Ok(Frame::from_columns(rows.lines.len(), self.schema(dialect), columns))
    }
}

/// Also takes the minus sign of a table copied from a paper.
#[cold]
fn typeset<T: std::str::FromStr>(cell: &[u8]) -> Option<T> {
    str::from_utf8(cell).ok()?.replace('−', "-").parse().ok()
}

#[inline(always)]
fn float(cell: &[u8]) -> Option<f64> {
    fast_float2::parse(cell).ok().or_else(|| typeset(cell))
}

/// The column, or the first row that does not fit `ty`.
fn parse_column(rows: &Rows<'_>, index: usize, ty: &Type, decimal_comma: bool) -> Result<Column, usize> {
    let truth = |cell: &[u8]| [&b"false"[..], b"true"].iter().position(|word| word.eq_ignore_ascii_case(cell));
    let whole = |cell: &[u8]| atoi_simd::parse::<i64, false, false>(cell).ok().or_else(|| typeset(cell));
    let (cells, count) = (rows.column(index, decimal_comma && ty.is_float()), rows.lines.len());
    match ty {
        Type::I64 => parse_cells(cells, count, &MISSING, whole),
        Type::U64 => parse_cells(cells, count, &MISSING, |cell| str::from_utf8(cell).ok()?.parse::<u64>().ok()),
        Type::F64 => parse_cells(cells, count, &MISSING, float),
        Type::Bool => parse_cells(cells, count, &MISSING, |cell| Some(truth(cell)? == 1)),
        _ => parse_cells(cells, count, &[b""], |cell| str::from_utf8(cell).ok().map(unguard)),
    }
}

fn parse_cells<'a, T: Default>(
    cells: impl Iterator<Item = &'a [u8]>,
    count: usize,
    missing: &[&[u8]],
    parse: impl Fn(&'a [u8]) -> Option<T>,
) -> Result<Column, usize>
where
    Column: From<Vec<T>>,
{
    let (mut values, mut valid) = (Vec::with_capacity(count), Vec::new());
    for (row, cell) in cells.enumerate() {
        values.push(match (!cell.is_empty()).then(|| parse(cell)).flatten() {
            Some(value) => value,
            None if missing.contains(&cell) => {
                valid.resize(count, true);
                valid[row] = false;
                T::default()
            }
            None => return Err(row),
        });
    }
    Ok(Column::from(values).with_valid(&valid))
}
