//! Finds `$params.x`, `$item.x` and `$in.name.column` in text, and spells their values.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::Mistake;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    Params,
    Item,
    In,
}

#[derive(Clone, Debug)]
pub struct Reference<'a> {
    pub root: Root,
    /// The names after the root, joined by dots.
    pub path: &'a str,
    /// Where it stands in the text, with its `$` and braces.
    pub span: Range<usize>,
}

/// The value of a reference.
pub enum Found<'a> {
    /// From the pipeline file, so it may hold references of its own.
    Written(&'a Value),
    /// Taken as it is.
    Data(Cow<'a, Value>),
}

pub trait Scope {
    fn find(&self, reference: &Reference<'_>) -> Result<Found<'_>, Mistake>;
}

pub fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    text.match_indices('$').filter_map(|(start, _)| {
        let braced = text[start + 1..].starts_with('{');
        let rest = &text[start + 1 + usize::from(braced)..];
        let roots = [("params.", Root::Params), ("item.", Root::Item), ("in.", Root::In)];
        let (rest, root) = roots.iter().find_map(|(prefix, root)| Some((rest.strip_prefix(prefix)?, *root)))?;
        let path = match braced {
            true => rest.split_once('}')?.0,
            false => rest.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == '.')).next()?.trim_end_matches('.'),
        };
        Some(Reference { root, path, span: start..text.len() - rest.len() + path.len() + usize::from(braced) })
    })
}

/// The reference that is the whole of `text`, if it is one.
pub fn whole_reference(text: &str) -> Option<Reference<'_>> {
    references(text).next().filter(|first| first.span == (0..text.len()))
}

/// Calls `visit` with each reference written in `value`, keys included.
pub fn visit_references<'a>(value: &'a Value, visit: &mut dyn FnMut(Reference<'a>)) {
    match value {
        Value::String(text) => {
            for reference in references(text) {
                visit(reference);
            }
        }
        Value::Array(items) => {
            for item in items {
                visit_references(item, visit);
            }
        }
        Value::Object(entries) => {
            for (key, value) in entries {
                for reference in references(key) {
                    visit(reference);
                }
                visit_references(value, visit);
            }
        }
        _ => {}
    }
}

/// A value spliced into text.
pub(crate) fn as_text(value: &Value) -> Result<String, Mistake> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Array(items) => Ok(items.iter().map(as_text).collect::<Result<Vec<_>, _>>()?.join(", ")),
        Value::Object(_) => Err(Mistake::new("", "a map cannot stand inside text. Name one of its fields")),
        Value::Null => Err(Mistake::new("", "a value that is spliced into this text is empty")),
        _ => Ok(value.to_string()),
    }
}

/// A value as a literal of the expression language.
pub(crate) fn as_literal(value: &Value) -> Result<String, Mistake> {
    match value {
        // JSON cannot hold these numbers, so they travel under YAML's names.
        Value::String(text) if matches!(text.as_str(), ".inf" | "-.inf" | ".nan") => {
            Ok(format!("({})", text.replace('.', "")))
        }
        Value::String(text) => Ok(cutflow_expr::quote(text)),
        Value::Array(items) => {
            Ok(format!("[{}]", items.iter().map(as_literal).collect::<Result<Vec<_>, _>>()?.join(", ")))
        }
        Value::Object(_) => Err(Mistake::new("", "a map cannot stand inside an expression. Name one of its fields")),
        Value::Null => Ok("nan".to_owned()),
        _ => Ok(format!("({value})")),
    }
}
