//! The ways in which a column's cells can be read, from the narrowest to text, and the parsing of cells in each.

use std::borrow::Cow;

use super::cell::{self, Cell};
use crate::{Column, Type};

/// A column takes the first form that holds all its cells.
#[derive(Clone, PartialEq)]
pub enum Form {
    Integer,
    Unsigned,
    Float,
    /// Integers that a float would round, with `nan` for null.
    IntegerOrNan,
    UnsignedOrNan,
    Bool,
    /// As in `[1, 2]`.
    List(Box<Form>),
    /// Geant4's list, as in `1;2`.
    Vector {
        separator: u8,
        items: Box<Form>,
    },
    Text,
}

/// What a file or its settings say about the spelling of a column's values.
#[derive(Clone, Copy, Default)]
pub struct Notation {
    /// If so, `"007"` is no number.
    pub quotes_mean_text: bool,
    /// Whether a comma may stand between thousands. A space always may.
    pub has_thousands: bool,
    /// Whether an integer may become the nearest float.
    pub may_round: bool,
}

/// The first cell that does not fit a form.
pub struct Misfit {
    pub row: usize,
    /// The form to try next. There is none after text.
    pub wider: Option<Form>,
}

impl Form {
    /// The narrowest form of a column that is said to have this type.
    pub fn of(ty: &Type) -> Self {
        match ty {
            Type::Bool => Self::Bool,
            _ if ty.is_float() => Self::Float,
            _ if ty.is_whole() => Self::Integer,
            _ => Self::Text,
        }
    }

    pub fn ty(&self) -> Type {
        match self {
            Self::Integer | Self::IntegerOrNan => Type::I64,
            Self::Unsigned | Self::UnsignedOrNan => Type::U64,
            Self::Float => Type::F64,
            Self::Bool => Type::Bool,
            Self::List(items) | Self::Vector { items, .. } => Type::list(items.ty()),
            Self::Text => Type::Text,
        }
    }

    /// Numbers must have decimal points by now.
    pub fn parse(&self, cells: &[&[u8]], notation: Notation) -> Result<Column, Misfit> {
        let signed = |raw: &[u8]| atoi_simd::parse::<i64, false, false>(raw).ok();
        let unsigned = |raw: &[u8]| atoi_simd::parse_pos::<u64, false>(raw).ok();
        let reader =
            ValueReader { cells, notation, nan_is_null: matches!(self, Self::IntegerOrNan | Self::UnsignedOrNan) };
        let parsed = match self {
            Self::Integer | Self::IntegerOrNan => reader.read(signed, |text| cell::integer(text)?.try_into().ok()),
            Self::Unsigned | Self::UnsignedOrNan => reader.read(unsigned, |text| cell::integer(text)?.try_into().ok()),
            Self::Float => reader.read(small_float, |text| {
                let value = cell::nearest_float(text)?;
                (notation.may_round || !cell::would_be_rounded(text, value)).then_some(value)
            }),
            Self::Bool => reader.read(cell::boolean, |_| None),
            Self::List(items) => return lists(cells, items),
            Self::Vector { separator, items } => return vectors(cells, *separator, items),
            Self::Text => texts(cells, notation),
        };
        parsed.map_err(|row| Misfit { row, wider: self.wider(cells[row]) })
    }

    fn wider(&self, misfit: &[u8]) -> Option<Self> {
        let is_list = || Cell::of(misfit).unescaped().is_some_and(|text| cell::is_list(text.as_bytes()));
        Some(match self {
            Self::Integer => Self::Unsigned,
            Self::Unsigned => Self::Float,
            Self::Float => Self::IntegerOrNan,
            Self::IntegerOrNan => Self::UnsignedOrNan,
            Self::UnsignedOrNan => Self::Bool,
            Self::Bool if is_list() => Self::List(Box::new(Self::Integer)),
            Self::Bool | Self::List(_) | Self::Vector { .. } => Self::Text,
            Self::Text => return None,
        })
    }
}

/// A float too small to be a rounded integer.
#[inline(always)]
fn small_float(raw: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(raw).ok()?;
    (!(value.abs() >= cell::EXACT_INTEGERS)).then_some(value)
}

/// Reads a column of numbers or booleans.
struct ValueReader<'a> {
    cells: &'a [&'a [u8]],
    notation: Notation,
    nan_is_null: bool,
}

impl ValueReader<'_> {
    /// `usual` reads the common spelling quickly, and `unusual` any other. An error is the first row that neither reads.
    fn read<T: Default>(
        &self,
        usual: impl Fn(&[u8]) -> Option<T>,
        unusual: impl Fn(&str) -> Option<T>,
    ) -> Result<Column, usize>
    where
        Column: From<Vec<T>>,
    {
        let mut values = Vec::with_capacity(self.cells.len());
        let mut valid = Vec::new();
        for (row, raw) in self.cells.iter().enumerate() {
            if let Some(value) = usual(raw) {
                values.push(value);
                continue;
            }
            let cell = Cell::of(raw);
            if cell.is_quoted && self.notation.quotes_mean_text && !cell.content.is_empty() {
                return Err(row);
            }
            if let Some(value) = usual(cell.content) {
                values.push(value);
            } else if cell.is_missing() || (self.nan_is_null && cell.content.eq_ignore_ascii_case(b"nan")) {
                valid.resize(self.cells.len(), true);
                valid[row] = false;
                values.push(T::default());
            } else {
                let text = str::from_utf8(cell.content).map_err(|_| row)?;
                let may_be_grouped = self.notation.has_thousands || !text.contains(',');
                let ungrouped = if may_be_grouped { cell::without_thousands(text) } else { None };
                values.push(unusual(ungrouped.as_deref().unwrap_or(text)).ok_or(row)?);
            }
        }
        Ok(Column::from(values).with_valid(&valid))
    }
}

fn texts(cells: &[&[u8]], notation: Notation) -> Result<Column, usize> {
    let mut values = Vec::with_capacity(cells.len());
    let mut valid = Vec::new();
    for (row, raw) in cells.iter().enumerate() {
        let cell = Cell::of(raw);
        if cell.content.is_empty() && !(cell.is_quoted && notation.quotes_mean_text) {
            valid.resize(cells.len(), true);
            valid[row] = false;
        }
        values.push(cell.text().ok_or(row)?);
    }
    Ok(Column::from(values).with_valid(&valid))
}

/// The texts in a list are spelled as in JSON.
fn json_strings(items: &[&[u8]]) -> Result<Column, Misfit> {
    let mut values = Vec::with_capacity(items.len());
    for (row, item) in items.iter().enumerate() {
        values.push(serde_json::from_slice::<Option<String>>(item).map_err(|_| Misfit { row, wider: None })?);
    }
    Ok(values.into())
}

/// A misfit among the items as one of their lists, which `wrap` makes of the items' wider form.
fn misfit_of_list(item: Misfit, offsets: &[usize], wrap: impl Fn(Box<Form>) -> Form) -> Misfit {
    let row = offsets.partition_point(|&offset| offset <= item.row) - 1;
    Misfit { row, wider: Some(item.wider.map_or(Form::Text, |wider| wrap(Box::new(wider)))) }
}

fn lists(cells: &[&[u8]], item_form: &Form) -> Result<Column, Misfit> {
    let no_list = |row| Misfit { row, wider: Some(Form::Text) };
    let mut spellings: Vec<Option<Cow<'_, str>>> = Vec::with_capacity(cells.len());
    for (row, raw) in cells.iter().enumerate() {
        let cell = Cell::of(raw);
        spellings.push(if cell.is_missing() { None } else { Some(cell.unescaped().ok_or(no_list(row))?) });
    }
    let mut items = Vec::new();
    let mut offsets = vec![0];
    for (row, spelling) in spellings.iter().enumerate() {
        if let Some(spelling) = spelling {
            items.extend(cell::list_items(spelling.as_bytes()).ok_or(no_list(row))?);
        }
        offsets.push(items.len());
    }
    let is_string = |item: &&[u8]| item.starts_with(b"\"");
    let values = match (item_form, items.iter().position(is_string)) {
        (Form::Text, _) => json_strings(&items),
        (_, Some(row)) => Err(Misfit { row, wider: Some(Form::Text) }),
        (_, None) => item_form.parse(&items, Notation::default()),
    };
    let values = values.map_err(|misfit| misfit_of_list(misfit, &offsets, Form::List))?;
    let valid: Vec<bool> = spellings.iter().map(Option::is_some).collect();
    Ok(Column::from_lists(&offsets, values).with_valid(&valid))
}

fn vectors(cells: &[&[u8]], separator: u8, item_form: &Form) -> Result<Column, Misfit> {
    let mut items = Vec::new();
    let mut offsets = vec![0];
    for raw in cells {
        let content = Cell::of(raw).content;
        if !content.is_empty() {
            items.extend(content.split(|&byte| byte == separator));
        }
        offsets.push(items.len());
    }
    match item_form.parse(&items, Notation::default()) {
        Ok(values) => Ok(Column::from_lists(&offsets, values)),
        Err(misfit) => Err(misfit_of_list(misfit, &offsets, |items| Form::Vector { separator, items })),
    }
}
