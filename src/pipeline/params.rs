//! Parameters: `-S key=value`, and their dotted names.

use anyhow::{Context, Result, anyhow, bail, ensure};
use cutflow_api::settings::{numeral, references};
use cutflow_expr::{Constant, unknown_name};
use serde_json::Value;

use super::Bindings;
use super::yaml::{YamlFile, float};

/// Parameters that lead round in a circle are followed no further than this.
const MAX_RESOLVED: usize = 10_000;
const MAX_DEPTH: usize = 32;

/// The parameters, with its value in place of each `$params` in them. A text with `$item` or `$in` stays as it is.
pub fn resolved(params: &Value) -> Value {
    let bindings = Bindings { params, coordinates: &[] };
    let mut resolved = params.clone();
    let mut waiting = vec![(&mut resolved, 0)];
    let mut count = 0;
    while let Some((value, depth)) = waiting.pop() {
        let has_references = value.as_str().is_some_and(|text| references(text).next().is_some());
        if has_references && count < MAX_RESOLVED && depth < MAX_DEPTH {
            count += 1;
            if let Ok(found) = bindings.written(value) {
                *value = found;
            }
            if value.as_str().is_some_and(|text| references(text).next().is_some())
                && let Ok(text) = bindings.read::<String>(value)
            {
                *value = text.into();
            }
        }
        match value {
            Value::Array(items) => waiting.extend(items.iter_mut().map(|item| (item, depth + 1))),
            Value::Object(entries) => waiting.extend(entries.values_mut().map(|entry| (entry, depth + 1))),
            _ => {}
        }
    }
    resolved
}

/// Each value that is not a map, under its dotted name.
pub fn flatten(prefix: &str, value: &Value, into: &mut Vec<(String, String)>) {
    match value {
        Value::Object(entries) if !entries.is_empty() || prefix.is_empty() => {
            for (key, value) in entries {
                flatten(&if prefix.is_empty() { key.clone() } else { format!("{prefix}.{key}") }, value, into);
            }
        }
        other => into.push((prefix.to_owned(), spell(other))),
    }
}

/// A value as it would be typed on one line.
pub fn spell(value: &Value) -> String {
    match value {
        spelled if let Some(number) = numeral::number(spelled) => Value::from(number).to_string(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(spell).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) => {
            format!(
                "{{{}}}",
                entries.iter().map(|(key, value)| format!("{key}: {}", spell(value))).collect::<Vec<_>>().join(", ")
            )
        }
        other => other.to_string(),
    }
}

/// One step of a JSON pointer.
pub(super) fn pointer_step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Applies one `key=value`. The value is read as whatever the parameter already is.
pub fn assign(params: &mut Value, assignment: &str) -> Result<()> {
    let (name, text) = assignment.split_once('=').context("expected NAME=VALUE, with no spaces around the `=`")?;
    let name = name.trim().trim_start_matches("params.");
    ensure!(
        !name.starts_with("stages."),
        "-S sets only `params`. Add one there, and use it in the stage as `$params.NAME`"
    );
    let mut names = Vec::new();
    flatten("", params, &mut names);
    let pointer: String = name.split('.').map(pointer_step).collect();
    let slot = params
        .pointer_mut(&pointer)
        .with_context(|| unknown_name("parameter", name, names.iter().map(|(name, _)| name)))?;
    let parsed =
        || YamlFile::parse("-S".into(), text).map(|source| source.value()).map_err(|error| anyhow!(error.message));
    if let Some(number) = numeral::number(slot) {
        *slot = number.into();
    }
    let is_number = |value: &Value| value.is_number() || numeral::number(value).is_some();
    *slot = match (&*slot, parsed()) {
        (Value::String(old), Ok(new)) if is_number(&new) && (old.starts_with('$') || old.ends_with(".inf")) => new,
        (Value::String(_), Ok(list @ Value::Array(_))) => list,
        (Value::String(_), _) => text.into(),
        (Value::Number(old), Ok(Value::Number(new))) if old.is_f64() => new.as_f64().into(),
        (Value::Number(_), Ok(new)) if is_number(&new) => new,
        (Value::Number(_), _) => number(text).with_context(|| format!("`{name}` is a number, and `{text}` is not"))?,
        (Value::Bool(_), Ok(new @ Value::Bool(_))) => new,
        (Value::Bool(_), _) => bail!("`{name}` is true or false, and `{text}` is neither"),
        (_, parsed) => parsed?,
    };
    Ok(())
}

/// A constant expression, such as `1_000`, `1/3` or `inf`.
fn number(text: &str) -> Option<Value> {
    match Constant::parse(&text.replace(".inf", "inf"))? {
        Constant::Int(value) => Some(value.into()),
        Constant::Float(value) => Some(float(value)),
        Constant::Bool(_) | Constant::Text(_) => None,
    }
}
