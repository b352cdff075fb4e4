//! The fields that describe an item, such as a sample's `process`, which become columns when instances are stacked.

use cutflow_table::{Field, Scalar, Type};
use indexmap::IndexMap;
use serde_json::Value;

use crate::pipeline::{Bindings, Item, Pipeline};

/// Gives all the items of one axis the same fields, with null where one lacks a value.
///
/// A field that some stage takes as a whole setting, such as a list of files, is no description and is left out. So is
/// one that no column could hold.
pub fn add(items: &mut [Item], bindings: &Bindings<'_>, pipeline: &Pipeline) {
    let mut columns: IndexMap<&str, Option<Vec<Scalar>>> = IndexMap::new();
    for (row, item) in items.iter().enumerate() {
        for (name, written) in item.value.as_object().into_iter().flatten() {
            if name == "name" || item.columns.len() > 1 || pipeline.is_a_setting(&item.axis, name) {
                continue;
            }
            let column = columns.entry(name).or_insert_with(|| Some(vec![Scalar::Null; items.len()]));
            match (column.as_mut(), bindings.read(written).ok().as_ref().and_then(cell)) {
                (Some(cells), Some(cell)) => cells[row] = cell,
                _ => *column = None,
            }
        }
    }
    let mut fields = vec![Vec::new(); items.len()];
    for (name, cells) in columns {
        let Some(cells) = cells else { continue };
        let Some(ty) = common_type(&cells) else { continue };
        for (fields, cell) in fields.iter_mut().zip(cells) {
            let cell = if ty == Type::F64 { cell.as_float().map_or(cell, Scalar::Float) } else { cell };
            fields.push((Field::new(name, ty.clone()), cell));
        }
    }
    for (item, fields) in items.iter_mut().zip(fields) {
        item.fields = fields;
    }
}

fn cell(value: &Value) -> Option<Scalar> {
    match value {
        Value::Null => Some(Scalar::Null),
        // A URL may hold a secret.
        Value::String(text) if !text.contains("://") => Some(Scalar::Text(text.clone())),
        other => super::axis::cell(other),
    }
}

fn common_type(cells: &[Scalar]) -> Option<Type> {
    let mut types = cells.iter().filter(|cell| **cell != Scalar::Null).map(Scalar::natural_type);
    let first = types.next().unwrap_or(Type::F64);
    types.try_fold(first, |common, ty| common.widen(&ty))
}
