//! Reads JSON with an object for each row: an array of them, or one on each line.
//!
//! The text is cut where one object seems to end and the next to start, and the pieces are parsed in parallel. A wrong
//! cut leaves a piece that is not JSON, and the text is then parsed whole.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::cell::EXACT_INTEGERS;
use super::{MAX_COLUMNS, TextOptions, TextSink};
use crate::recut::Recut;
use crate::{Column, Field, Frame, PART_ROWS, Scalar, Schema, Type};

const PIECE_BYTES: usize = 1 << 18;

pub fn is_json(head: &[u8]) -> bool {
    let start = Vec::from_iter(head.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3));
    start.starts_with(b"{\"") || start.starts_with(b"[{") || start == b"[]"
}

pub fn read(text: &[u8], options: &TextOptions, sink: &mut dyn TextSink) -> Result<()> {
    let pieces = match in_pieces(text.trim_ascii()) {
        Some(pieces) => pieces,
        None => vec![JsonTable::parse(text).context("it is not JSON with an object for each row")?],
    };
    let mut all = Schema::default();
    for name in pieces.iter().flat_map(|piece| &piece.names) {
        if !all.has(name) {
            all.fields.push(Field::new(name, Type::Text));
            ensure!(all.fields.len() <= MAX_COLUMNS, "it is past the limit of {MAX_COLUMNS} columns");
        }
    }
    ensure!(!all.fields.is_empty(), "it has no rows, and so no columns");
    let mut schema = sink.wanted(all)?;
    schema.fields.par_iter_mut().try_for_each(|field| {
        let given = options.types.get(&field.name).map(|given| &given.ty);
        let cells = pieces.iter().flat_map(|piece| piece.cells(&field.name));
        field.ty = column_type(cells, given).with_context(|| format!("column `{}`", field.name))?;
        anyhow::Ok(())
    })?;
    let frames: Vec<Frame> = pieces.into_par_iter().map(|piece| piece.into_frame(&schema)).collect::<Result<_>>()?;
    let mut parts = Recut::into_parts_of(PART_ROWS);
    let full: Vec<Vec<Frame>> = frames.iter().flat_map(|frame| parts.add(frame)).collect();
    for frames in full.into_iter().chain(parts.rest()) {
        sink.part(Frame::concat(&schema, &frames)?)?;
    }
    Ok(())
}

/// `None` if a cut was wrong, or the text is.
fn in_pieces(text: &[u8]) -> Option<Vec<JsonTable>> {
    let is_array = text.starts_with(b"[");
    let mut rest = if is_array { text[1..].strip_suffix(b"]")? } else { text };
    let mut pieces = Vec::new();
    while let Some((piece, after)) = cut(rest, if is_array { b"," } else { b"" }) {
        pieces.push(piece);
        rest = after;
    }
    pieces.push(rest);
    let parse =
        |piece: &[u8]| if is_array { JsonTable::parse(&[b"[", piece, b"]"].concat()) } else { JsonTable::parse(piece) };
    pieces.into_par_iter().map(|piece| parse(piece).ok()).collect()
}

/// Cuts between `}` and `{`, some way into the text, and leaves out the separator there.
fn cut<'a>(text: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    memchr::memchr_iter(b'}', text.get(PIECE_BYTES..)?).find_map(|offset| {
        let (piece, after) = text.split_at(PIECE_BYTES + offset + 1);
        let after = after.trim_ascii_start().strip_prefix(separator)?.trim_ascii_start();
        after.starts_with(b"{").then_some((piece, after))
    })
}

#[derive(Default)]
struct JsonTable {
    names: Vec<String>,
    /// One may be short, if the last rows lack it.
    columns: Vec<Vec<Scalar>>,
    rows: usize,
}

impl JsonTable {
    fn parse(text: &[u8]) -> Result<Self> {
        let mut table = Self::default();
        let mut json = serde_json::Deserializer::from_slice(text);
        if text.trim_ascii_start().starts_with(b"[") {
            json.deserialize_seq(&mut table)?;
            json.end()?;
            return Ok(table);
        }
        loop {
            let mut has_started = false;
            match json.deserialize_map(Row { table: &mut table, has_started: &mut has_started }) {
                Ok(()) => {}
                Err(error) if error.is_eof() && !has_started => return Ok(table),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn cells(&self, name: &str) -> &[Scalar] {
        self.names.iter().position(|known| known == name).map_or(&[], |index| &self.columns[index])
    }

    fn into_frame(self, schema: &Schema) -> Result<Frame> {
        let mut columns = Vec::new();
        for field in &schema.fields {
            let cells = self.cells(&field.name).iter().chain(std::iter::repeat(&Scalar::Null)).take(self.rows);
            columns
                .push(column(&field.ty, &Vec::from_iter(cells)).with_context(|| format!("column `{}`", field.name))?);
        }
        Ok(Frame::from_columns(self.rows, schema.clone(), columns))
    }
}

impl<'de> Visitor<'de> for &mut JsonTable {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<(), A::Error> {
        while rows.next_element_seed(Row { table: self, has_started: &mut false })?.is_some() {}
        Ok(())
    }
}

struct Row<'a> {
    table: &'a mut JsonTable,
    has_started: &'a mut bool,
}

impl<'de> DeserializeSeed<'de> for Row<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Row<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        *self.has_started = true;
        let JsonTable { names, columns, rows } = self.table;
        let mut likely = 0;
        while let Some(index) = members.next_key_seed(Name { names, likely })? {
            columns.resize_with(names.len(), Vec::new);
            let cells = &mut columns[index];
            if cells.len() > *rows {
                return Err(de::Error::custom(format_args!("a row has `{}` twice", names[index])));
            }
            cells.resize(*rows, Scalar::Null);
            cells.push(members.next_value_seed(Cell)?);
            likely = index + 1;
        }
        *rows += 1;
        Ok(())
    }
}

/// Gives a column's position, and adds one that is new.
struct Name<'a> {
    names: &'a mut Vec<String>,
    /// Most rows have their members in the same order.
    likely: usize,
}

impl<'de> DeserializeSeed<'de> for Name<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<usize, D::Error> {
        json.deserialize_bytes(self)
    }
}

impl Visitor<'_> for Name<'_> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a column's name")
    }

    fn visit_bytes<E: de::Error>(self, name: &[u8]) -> Result<usize, E> {
        if self.names.get(self.likely).is_some_and(|likely| likely.as_bytes() == name) {
            return Ok(self.likely);
        }
        if let Some(index) = self.names.iter().position(|known| known.as_bytes() == name) {
            return Ok(index);
        }
        if self.names.len() == MAX_COLUMNS {
            return Err(E::custom(format_args!("it is past the limit of {MAX_COLUMNS} columns")));
        }
        self.names.push(String::from_utf8(name.to_vec()).map_err(E::custom)?);
        Ok(self.names.len() - 1)
    }
}

struct Cell;

impl<'de> DeserializeSeed<'de> for Cell {
    type Value = Scalar;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Scalar, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Cell {
    type Value = Scalar;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a boolean, a text, a list or null")
    }

    fn visit_unit<E>(self) -> Result<Scalar, E> {
        Ok(Scalar::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Scalar, E> {
        Ok(Scalar::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Scalar, E> {
        Ok(Scalar::Int(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Scalar, E> {
        Ok(Scalar::Int(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Scalar, E> {
        Ok(Scalar::Float(value))
    }

    fn visit_str<E>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Scalar, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(Cell)? {
            list.push(item);
        }
        Ok(Scalar::List(list))
    }
}

/// What a column's cells have shown.
#[derive(Default)]
struct Seen {
    /// The first that is not null.
    first: Option<Scalar>,
    has_floats: bool,
    has_unsigned: bool,
    /// An integer that a float would round.
    rounded: Option<i128>,
    items: Option<Box<Seen>>,
}

impl Seen {
    fn add(&mut self, cell: &Scalar) -> Result<()> {
        match cell {
            Scalar::Null => return Ok(()),
            Scalar::Float(_) => self.has_floats = true,
            Scalar::Int(value) if value.abs() > EXACT_INTEGERS as i128 => {
                self.has_unsigned |= i64::try_from(*value).is_err();
                if *value as f64 as i128 != *value {
                    self.rounded = Some(*value);
                }
            }
            Scalar::List(items) => {
                let seen = self.items.get_or_insert_default();
                for item in items {
                    seen.add(item)?;
                }
            }
            _ => {}
        }
        let is_number = |cell: &Scalar| matches!(cell, Scalar::Int(_) | Scalar::Float(_));
        let first = self.first.get_or_insert_with(|| cell.clone());
        if std::mem::discriminant(first) != std::mem::discriminant(cell) && !(is_number(first) && is_number(cell)) {
            bail!("it has both {} and {}. To read it as text, say so in `types`", first.to_json(), cell.to_json());
        }
        Ok(())
    }

    fn ty(&self) -> Result<Type> {
        Ok(match (&self.first, &self.items, self.rounded) {
            (_, Some(items), _) => Type::list(items.ty()?),
            (Some(Scalar::Text(_)), ..) => Type::Text,
            (Some(Scalar::Bool(_)), ..) => Type::Bool,
            (.., Some(integer)) if self.has_floats => bail!("it has fractions, and a float would round {integer}"),
            _ if self.has_floats => Type::F64,
            _ if self.has_unsigned => Type::U64,
            _ => Type::I64,
        })
    }
}

fn column_type<'a>(cells: impl Iterator<Item = &'a Scalar>, given: Option<&Type>) -> Result<Type> {
    if let Some(given) = given {
        return Ok(given.clone());
    }
    let mut seen = Seen::default();
    for cell in cells {
        seen.add(cell)?;
    }
    seen.ty()
}

fn column(ty: &Type, cells: &[&Scalar]) -> Result<Column> {
    let integer = |cell: &Scalar| if let Scalar::Int(value) = cell { Some(*value) } else { None };
    let column = match ty {
        Type::I64 => values(cells, ty, |cell| i64::try_from(integer(cell)?).ok())?,
        Type::U64 => values(cells, ty, |cell| u64::try_from(integer(cell)?).ok())?,
        Type::F64 => values(cells, ty, Scalar::as_float)?,
        Type::Bool => values(cells, ty, |cell| Some(*cell == Scalar::Bool(true)))?,
        Type::List(item_type) => {
            let mut items = Vec::new();
            let mut offsets = vec![0];
            for cell in cells {
                if let Scalar::List(list) = cell {
                    items.extend(list);
                }
                offsets.push(items.len());
            }
            Column::from_lists(&offsets, column(item_type, &items)?)
        }
        _ => values(cells, ty, |cell| {
            Some(if let Scalar::Text(text) = cell { Cow::from(text) } else { cell.to_string().into() })
        })?,
    };
    Ok(column.with_valid(&Vec::from_iter(cells.iter().map(|cell| !matches!(cell, Scalar::Null)))))
}

fn values<'a, T: Default>(cells: &[&'a Scalar], ty: &Type, convert: impl Fn(&'a Scalar) -> Option<T>) -> Result<Column>
where
    Column: From<Vec<T>>,
{
    let mut values = Vec::with_capacity(cells.len());
    for cell in cells {
        values.push(match cell {
            Scalar::Null => T::default(),
            _ => convert(cell).ok_or_else(|| anyhow!("{} does not fit {ty}", cell.to_json()))?,
        });
    }
    Ok(values.into())
}
