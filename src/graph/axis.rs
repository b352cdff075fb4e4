//! The items of one axis of `foreach`.

use std::sync::Arc;

use cutflow_api::settings::{Mistake, numeral};
use cutflow_table::Scalar;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{MAX_INSTANCES, fields};
use crate::pipeline::params::spell;
use crate::pipeline::{Bindings, Coordinate, Item, Pipeline};

/// A number is labelled by its value, so that `2`, `2.0` and `2e0` are one item.
pub fn label(value: &Value) -> String {
    match value {
        Value::Number(number) if number.is_f64() => number.to_string().trim_end_matches(".0").to_owned(),
        Value::Array(items) => items.iter().map(label).collect::<Vec<_>>().join("x"),
        other => spell(other),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Bins {
    edges: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Steps {
    from: f64,
    to: f64,
    #[serde(default = "one")]
    step: f64,
}

fn one() -> f64 {
    1.0
}

pub fn items(
    axis: &str,
    spec: &Value,
    bindings: &Bindings<'_>,
    pipeline: &Pipeline,
) -> Result<Vec<Coordinate>, Mistake> {
    let item = |label: String, value: Value, cell: Option<Scalar>| {
        let cell = cell.unwrap_or_else(|| Scalar::Text(label.clone()));
        let columns = vec![(axis.to_owned(), cell)];
        Item { axis: axis.to_owned(), label, value, columns, fields: Vec::new(), is_variation: false }
    };
    let listed = |(index, written): (usize, &Value)| {
        let value = bindings.written(written).map_err(|mistake| mistake.under(index))?;
        let named_by =
            if value.is_object() { value.get("name").cloned().unwrap_or(index.into()) } else { value.clone() };
        let named_by: Value = bindings.read(&named_by).map_err(|mistake| mistake.under(index))?;
        Ok(item(label(&named_by), value, cell(&named_by)))
    };
    let mut items: Vec<Item> = match bindings.written(spec)? {
        Value::Object(entries) if entries.contains_key("edges") => {
            let Bins { edges } = bindings.read(spec)?;
            if edges.len() < 2 || !edges.is_sorted_by(|a, b| a < b) {
                return Err(Mistake::new("edges", "bins need two or more edges, each above the last"));
            }
            let bin = |pair: &[f64]| {
                let [lo, hi] = [pair[0], pair[1]].map(crate::pipeline::float);
                let mut bin = item(format!("{}-{}", pair[0], pair[1]), json!({"lo": lo, "hi": hi}), None);
                bin.columns.extend([
                    (format!("{axis}_lo"), Scalar::Float(pair[0])),
                    (format!("{axis}_hi"), Scalar::Float(pair[1])),
                ]);
                bin
            };
            edges.windows(2).map(bin).collect()
        }
        Value::Object(entries) if entries.contains_key("from") => {
            steps(&bindings.read(spec)?)?.iter().enumerate().map(listed).collect::<Result<_, _>>()?
        }
        Value::Object(entries) => {
            let named = |(name, value): (String, Value)| {
                let value = bindings.written(&value).map_err(|mistake| mistake.under(&name))?;
                Ok(item(name, if value.is_null() { json!({}) } else { value }, None))
            };
            entries.into_iter().map(named).collect::<Result<_, Mistake>>()?
        }
        Value::Array(values) => values.iter().enumerate().map(listed).collect::<Result<_, _>>()?,
        Value::Null => Vec::new(),
        lone => vec![listed((0, &lone))?],
    };
    check_labels(&items).map_err(|message| Mistake::new("", message))?;
    fields::add(&mut items, bindings, pipeline);
    Ok(items.into_iter().map(Arc::new).collect())
}

pub fn check_label(label: &str) -> Result<(), String> {
    if label.contains('@') { Err(format!("`{label}` cannot name an item, since it holds `@`")) } else { Ok(()) }
}

fn check_labels(items: &[Item]) -> Result<(), String> {
    let mut labels = foldhash::HashSet::default();
    for Item { label, value, .. } in items {
        check_label(label)?;
        if !labels.insert(label) {
            let advice = numeral::spelling(value).map(|text| format!(". If {text} is a version, put it in quotes"));
            return Err(format!("the item `{label}` is given twice{}", advice.unwrap_or_default()));
        }
    }
    if items.is_empty() { Err("an axis needs at least one item".to_owned()) } else { Ok(()) }
}

pub fn cell(value: &Value) -> Option<Scalar> {
    match value {
        Value::Bool(value) => Some(Scalar::Bool(*value)),
        Value::Number(number) => number.as_i128().map(Scalar::Int).or(number.as_f64().map(Scalar::Float)),
        _ => None,
    }
}

fn steps(&Steps { from, to, step }: &Steps) -> Result<Vec<Value>, Mistake> {
    let count = ((to - from) / step + 1e-9).floor() + 1.0;
    if !(1.0..=MAX_INSTANCES as f64).contains(&count) {
        return Err(Mistake::new(
            "",
            format!("these steps give {count} items, where 1 to the limit of {MAX_INSTANCES} are allowed"),
        ));
    }
    // Rounded as a person would type them: 0.3, and not 0.30000000000000004.
    let decimals = [from, step].map(|value| value.to_string().split_once('.').map_or(0, |(_, digits)| digits.len()));
    let value = |index| format!("{:.*}", decimals[0].max(decimals[1]), from + index as f64 * step);
    let typed = |text: String| {
        text.parse::<i64>().map_or_else(|_| text.parse::<f64>().map(|value| value + 0.0).ok().into(), Value::from)
    };
    Ok((0..count as usize).map(value).map(typed).collect())
}
