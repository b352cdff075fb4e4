//! The axes of `foreach`, and the values of `$params` and `$item`.

use std::borrow::Cow;
use std::sync::Arc;

use cutflow_settings::{Found, Mistake, Reference, Root, Scope, Setting, whole_reference};
use cutflow_table::Scalar;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::MAX_INSTANCES;
use crate::pipeline::params::spell;

const MAX_DETOURS: u8 = 4;

/// One item of one axis.
#[derive(Debug)]
pub struct Item {
    pub axis: String,
    /// What names it in a selector and in an instance's name.
    pub label: String,
    /// As written, so it may hold references.
    value: Value,
    /// What it adds to each row when instances are stacked.
    pub columns: Vec<(String, Scalar)>,
}

pub type Coordinate = Arc<Item>;

pub struct Bindings<'a> {
    pub params: &'a Value,
    pub coordinates: &'a [Coordinate],
}

impl Bindings<'_> {
    pub fn read<T: DeserializeOwned>(&self, value: &Value) -> Result<T, Mistake> {
        Setting::new(value, self).read()
    }

    pub fn written(&self, value: &Value) -> Result<Value, Mistake> {
        Setting::new(value, self).written()
    }
}

pub const UNKNOWN_AXIS: &str = "there is no axis";

impl Scope for Bindings<'_> {
    fn find(&self, reference: &Reference<'_>) -> Result<Found<'_>, Mistake> {
        match reference.root {
            Root::Params => self.field(self.params, reference.path, "parameter", 0).map(Found::Written),
            Root::In => Err(Mistake::new("", "`$in` can stand only in a stage's `with`")),
            Root::Item => {
                let (axis, path) = reference.path.split_once('.').unwrap_or((reference.path, ""));
                let axes = || self.coordinates.iter().map(|item| &item.axis);
                let item = self
                    .coordinates
                    .iter()
                    .find(|item| item.axis == axis)
                    .ok_or_else(|| Mistake::unknown("", "axis", axis, axes()))?;
                match path {
                    "" if !item.value.is_object() => Ok(Found::Written(&item.value)),
                    "" | "name" if path.is_empty() || item.value.get("name").is_none() => {
                        Ok(Found::Data(Cow::Owned(item.label.as_str().into())))
                    }
                    _ => self.field(&item.value, path, "field", 0).map(Found::Written),
                }
            }
        }
    }
}

impl<'a> Bindings<'a> {
    /// Follows a dotted path, also through a parameter that is met half way.
    fn field(&self, root: &'a Value, path: &str, what: &str, detours: u8) -> Result<&'a Value, Mistake> {
        path.split('.').try_fold(root, |mut value, key| {
            if let Some(whole) = value
                .as_str()
                .and_then(whole_reference)
                .filter(|whole| whole.root == Root::Params && detours < MAX_DETOURS)
            {
                value = self.field(self.params, whole.path, "parameter", detours + 1)?;
            }
            match value {
                Value::Object(entries) => {
                    entries.get(key).ok_or_else(|| Mistake::unknown("", what, key, entries.keys()))
                }
                Value::Array(items) if let Some(item) = key.parse().ok().and_then(|index: usize| items.get(index)) => {
                    Ok(item)
                }
                _ => Err(Mistake::new(
                    "",
                    format!("`{path}` has no field `{key}`. Where text follows a reference, write it as ${{…}}"),
                )),
            }
        })
    }
}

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

pub fn items(axis: &str, spec: &Value, bindings: &Bindings<'_>) -> Result<Vec<Coordinate>, Mistake> {
    let item = |label: String, value: Value, cell: Option<Scalar>| {
        let cell = cell.unwrap_or_else(|| Scalar::Text(label.clone()));
        Item { axis: axis.to_owned(), label, value, columns: vec![(axis.to_owned(), cell)] }
    };
    let listed = |(index, written): (usize, &Value)| {
        let value = bindings.written(written).map_err(|mistake| mistake.under(index))?;
        let named_by =
            if value.is_object() { value.get("name").cloned().unwrap_or(index.into()) } else { value.clone() };
        let named_by: Value = bindings.read(&named_by).map_err(|mistake| mistake.under(index))?;
        Ok(item(label(&named_by), value, cell(&named_by)))
    };
    let items: Vec<Item> = match bindings.written(spec)? {
        Value::Object(entries) if entries.contains_key("edges") => {
            let Bins { edges } = bindings.read(spec)?;
            if edges.len() < 2 || !edges.is_sorted_by(|a, b| a < b) {
                return Err(Mistake::new("edges", "bins need two or more edges, each above the last"));
            }
            let bin = |pair: &[f64]| {
                let (lo, hi) = (crate::pipeline::float(pair[0]), crate::pipeline::float(pair[1]));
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
    let mut labels = foldhash::HashSet::default();
    match items.iter().find(|item| !labels.insert(&item.label) || item.label.contains('@')) {
        Some(item) if item.label.contains('@') => {
            Err(Mistake::new("", format!("`{}` cannot name an item, since it holds `@`", item.label)))
        }
        Some(item) => Err(Mistake::new("", format!("the item `{}` is given twice", item.label))),
        None if items.is_empty() => Err(Mistake::new("", "an axis needs at least one item")),
        None => Ok(items.into_iter().map(Arc::new).collect()),
    }
}

fn cell(value: &Value) -> Option<Scalar> {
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
