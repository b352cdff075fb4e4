//! The values of `$params` and `$item`.

use std::borrow::Cow;
use std::sync::Arc;

use cutflow_api::settings::{AXIS, Found, Mistake, Reference, Root, Scope, Setting, whole_reference};
use cutflow_table::{Field, Scalar};
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_DETOURS: u8 = 4;

/// One item of one axis.
#[derive(Debug)]
pub struct Item {
    pub axis: String,
    /// What names it in a selector and in an instance's name.
    pub label: String,
    /// As written, so it may hold references.
    pub value: Value,
    /// What it adds to each row when instances are stacked.
    pub columns: Vec<(String, Scalar)>,
    /// What it adds after those, to a table that has no such column. All items of an axis have the same ones.
    pub fields: Vec<(Field, Scalar)>,
    /// Whether `vary` made it.
    pub is_variation: bool,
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
                    .ok_or_else(|| Mistake::unknown("", AXIS, axis, axes()))?;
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
