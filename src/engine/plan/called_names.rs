//! Finds the names that an instance's expressions call, before it has a plan.
//!
//! With `in: {table: events, sf: map, best: scan}` and `cuts: [sf(pt) > $in.best.threshold]`, the kind must be shown the
//! input `sf`, and not `best`. Each text in the settings is parsed as an expression, with its references filled in.

use std::borrow::Cow;

use cutflow_api::defined::first_name;
use cutflow_api::settings::{Found, Mistake, Reference, Root, Scope, Setting, whole_reference};
use cutflow_expr::{Expr, ExternalFunctions, SERDE_NAME};
use foldhash::HashSet;
use serde::de::Visitor;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::pipeline::Bindings;

#[derive(Default)]
pub struct CalledNames {
    names: HashSet<String>,
}

impl CalledNames {
    pub fn of(with: &Value, bindings: Bindings<'_>) -> Self {
        let scope = WithoutResults(bindings);
        let mut called = Self::default();
        let mut followed = HashSet::default();
        let mut waiting = vec![with.clone()];
        while let Some(value) = waiting.pop() {
            match value {
                Value::Array(items) => waiting.extend(items),
                Value::Object(entries) => {
                    for (key, entry) in entries {
                        waiting.extend([Value::String(key), entry]);
                    }
                }
                Value::String(ref text) if whole_reference(text).is_some() => {
                    // Parameters may lead round in a circle.
                    let is_new = followed.insert(text.clone());
                    if is_new {
                        waiting.extend(Setting::new(&value, &scope).written());
                    }
                }
                Value::String(_) => {
                    // A faulty reference is reported where the settings are read.
                    if let Ok(ExpressionText(source)) = Setting::new(&value, &scope).read() {
                        // A text such as a title is no expression.
                        let _ = Expr::parse_with(&source, &mut called);
                    }
                }
                _ => {}
            }
        }
        called
    }

    pub fn contains(&self, input: &str) -> bool {
        self.names.contains(input)
    }
}

/// It accepts every call, since a kind may have functions of its own, as `aggregate` has `count()`.
impl ExternalFunctions for CalledNames {
    fn names(&self) -> Vec<&'static str> {
        Vec::new()
    }

    fn call(&mut self, name: &str, _: &[Expr]) -> Result<Option<String>, String> {
        // `sf.error(pt)` calls `sf`.
        self.names.insert(first_name(name).to_owned());
        self.names.insert(name.to_owned());
        Ok(Some(name.to_owned()))
    }
}

/// Puts a number in place of each `$in`, so that the names are the same before and after other stages have run.
struct WithoutResults<'a>(Bindings<'a>);

impl Scope for WithoutResults<'_> {
    fn find(&self, reference: &Reference<'_>) -> Result<Found<'_>, Mistake> {
        if reference.root == Root::In { Ok(Found::Data(Cow::Owned(1.into()))) } else { self.0.find(reference) }
    }
}

/// A setting as the source of an expression, in which each reference has become a literal.
struct ExpressionText(String);

impl<'de> Deserialize<'de> for ExpressionText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;
        impl Visitor<'_> for Text {
            type Value = ExpressionText;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an expression")
            }

            fn visit_str<E>(self, source: &str) -> Result<ExpressionText, E> {
                Ok(ExpressionText(source.to_owned()))
            }
        }
        deserializer.deserialize_newtype_struct(SERDE_NAME, Text)
    }
}
