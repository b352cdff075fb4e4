//! The fields that describe an item, such as a sample's `process`, which become columns when instances are stacked.

use cutflow_table::{Field, Scalar, Type};
use indexmap::IndexMap;
use serde_json::Value;

use super::Source;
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

/// One field in all the sources of a stack.
struct Stacked {
    /// `None` if no type holds them all.
    ty: Option<Type>,
    cells: Vec<Scalar>,
}

/// For each source the same fields, with null where its items lack one. Those that `is_taken` names are left out.
///
/// A field that two axes have is named after each, as `sample_label` and `region_label`.
pub fn of_stack(sources: &[Source], is_taken: impl Fn(&str) -> bool) -> Vec<Vec<(Field, Scalar)>> {
    // By axis and field.
    let mut columns: IndexMap<(&str, &str), Stacked> = IndexMap::new();
    for (row, source) in sources.iter().enumerate() {
        for item in &source.stacked {
            for (field, cell) in &item.fields {
                let new = || Stacked { ty: Some(field.ty.clone()), cells: vec![Scalar::Null; sources.len()] };
                let Stacked { ty, cells } = columns.entry((&item.axis, &field.name)).or_insert_with(new);
                *ty = ty.as_ref().and_then(|ty| ty.widen(&field.ty));
                cells[row] = cell.clone();
            }
        }
    }
    let mut rows = vec![Vec::new(); sources.len()];
    for (&(axis, name), Stacked { ty, cells }) in &columns {
        let is_shared = columns.keys().any(|&(other_axis, other)| other == name && other_axis != axis);
        let name = if is_shared { format!("{axis}_{name}") } else { name.to_owned() };
        let mut axes = sources.iter().flat_map(|source| &source.stacked).flat_map(|item| &item.columns);
        if let Some(ty) = ty
            && !is_taken(&name)
            && !axes.any(|(column, _)| *column == name)
        {
            for (row, cell) in rows.iter_mut().zip(cells) {
                row.push((Field::new(&name, ty.clone()), cell.clone()));
            }
        }
    }
    rows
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
