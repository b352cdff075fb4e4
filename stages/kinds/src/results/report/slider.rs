//! The data of the slider that moves a scan's threshold.

use cutflow_table::display::{Cell, Notation};
use minijinja::{Value, context};
use serde_json::json;

use super::super::groups;
use cutflow_api::prelude::*;

/// The scans of a table share so many stops, and each has at least the second number.
const ALL_STOPS: usize = 4000;
const STOPS: usize = 400;
const MAX_SCANS: usize = 50;
/// Fewer thresholds are read more quickly from the table.
const MIN_STOPS: usize = 3;
const SHARES: [&str; 2] = ["purity", "efficiency"];
const COUNTS: [&str; 2] = ["true", "false"];

/// The columns that tell several scans in one table apart: texts, and whatever comes before the threshold.
fn keys(schema: &Schema) -> impl Iterator<Item = &str> {
    let first = schema.position("threshold").unwrap_or(0);
    let is_key = move |(place, field): &(usize, &Field)| {
        field.ty == Type::Text || (*place < first && field.ty.value_type().is_some())
    };
    schema.fields.iter().enumerate().filter(is_key).map(|(_, field)| field.name.as_str())
}

/// The columns that the slider reads. There are none if the table is not a scan.
pub fn columns(schema: &Schema) -> Vec<String> {
    let is_number = |name: &str| schema.get(name).is_some_and(|field| field.ty.is_number());
    if !(is_number("threshold") && SHARES.into_iter().all(is_number)) {
        return Vec::new();
    }
    let values = SHARES.into_iter().chain(COUNTS).flat_map(|name| [name.to_owned(), format!("{name}_error")]);
    keys(schema).chain(["threshold"]).map(str::to_owned).chain(values.filter(|name| is_number(name))).collect()
}

fn written(value: f64, error: Option<f64>) -> String {
    match Cell::of(Scalar::Float(value), error) {
        Cell::Number(number) => number.in_table(Notation::Plain).replace('-', "−"),
        Cell::Text(_) => "–".to_owned(),
    }
}

pub fn of(frame: &Frame) -> Result<Option<Value>> {
    if columns(frame.schema()).is_empty() {
        return Ok(None);
    }
    let by: Vec<Expr> = keys(frame.schema()).map(Expr::column).collect();
    let Some((groups, keys)) = groups::of(frame, &by).ok().filter(|(_, keys)| (1..=MAX_SCANS).contains(&keys.rows()))
    else {
        return Ok(None);
    };
    let number = |name: &str, row: usize| frame.column(name).ok()?.get(row).as_float().filter(|value| !value.is_nan());
    let percent = |name: &str, row: usize| match (number(name, row), number(&format!("{name}_error"), row)) {
        (None, _) => "–".to_owned(),
        (Some(value), error) => {
            format!("{} %", written(100.0 * value, error.map(|error| 100.0 * error)))
        }
    };
    let plain = |name: &str, row: usize| number(name, row).map_or("–".to_owned(), |value| written(value, None));

    let thresholds = frame.floats("threshold")?;
    let mut scans = Vec::new();
    for (id, key) in groups::values(&keys).iter().enumerate() {
        let mut rows: Vec<usize> =
            (0..frame.rows()).filter(|&row| groups.group(row) == id && thresholds[row].is_finite()).collect();
        rows.sort_by(|&a, &b| thresholds[a].total_cmp(&thresholds[b]));
        let count = rows.len().min(STOPS.max(ALL_STOPS / keys.rows()));
        let stop = |place: usize| {
            let row = rows[place * (rows.len() - 1) / (count - 1)];
            let texts = SHARES.map(|name| percent(name, row)).into_iter().chain(COUNTS.map(|name| plain(name, row)));
            let shares = SHARES.map(|name| (1e3 * number(name, row).unwrap_or(0.0)).round() / 1e3);
            json!([thresholds[row], texts.collect::<Vec<_>>(), shares])
        };
        if count >= MIN_STOPS {
            let name = cutflow_figure::markup::plain(&groups::label(&by, key));
            scans.push(context! { name, stops => super::page::html(serde_json::to_string(&(0..count).map(stop).collect::<Vec<_>>())?) });
        }
    }
    Ok((!scans.is_empty()).then(|| context! { scans, counts => COUNTS.into_iter().all(|name| frame.has(name)) }))
}
