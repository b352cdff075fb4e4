//! The expression language of cuts and definitions, in ROOT's spelling or Python's.
//!
//! Arithmetic is in f64 or exact integers. A comparison with NaN or null is unknown, in three-valued logic.

mod block;
mod check;
mod data;
mod evaluate;
mod kinematics;
mod lex;
mod lists;
mod parse;
mod print;
mod suggest;
mod syntax;

use std::borrow::Cow;
use std::sync::Arc;

pub use data::{Input, Operand, Truth, Values};
pub use suggest::{LISTED_NAMES, nearest_name, unknown_name};
use syntax::Node;

/// The newtype name under which an [`Expr`] asks to be deserialised, so that parameters reach it as literals.
pub const SERDE_NAME: &str = "Expr";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Bool,
    Int,
    Float,
    Text,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Syntax(String),
    #[error("there is no column `{0}`")]
    UnknownColumn(String),
    #[error("{0}")]
    Type(String),
    #[error("a whole number is too large: results must fit 64 bits. Use `float(…)` for an approximate one")]
    Overflow,
    #[error("lists that are combined must be equally long, but in one row `{0}` has {1} item(s) and `{2}` has {3}")]
    Lengths(String, usize, String, usize),
}

/// A parsed expression. It prints in one canonical spelling, which is what enters a cache key.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr(Arc<Node>);

impl Expr {
    pub fn parse(source: &str) -> Result<Self, Error> {
        parse::parse(source).map(|node| Self(Arc::new(node)))
    }

    /// The expression that is just this column, whatever characters its name has.
    pub fn column(name: &str) -> Self {
        Self(Arc::new(Node::Column(name.to_owned())))
    }

    pub fn as_column(&self) -> Option<&str> {
        match &*self.0 {
            Node::Column(name) => Some(name),
            _ => None,
        }
    }

    /// The columns that it reads, each once, in order of appearance.
    pub fn columns(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.0.walk(&mut |node| match node {
            Node::Column(name) if !names.contains(&name.as_str()) => names.push(name.as_str()),
            _ => {}
        });
        names
    }

    pub fn uses_pi(&self) -> bool {
        let mut found = false;
        self.0.walk(&mut |node| found |= matches!(node, Node::Float(value) if value.abs() == std::f64::consts::PI));
        found
    }

    /// Whether its result is a list in each row, given which columns are.
    pub fn gives_list(&self, is_list: &dyn Fn(&str) -> bool) -> Result<bool, Error> {
        check::gives_list(&self.0, is_list)
    }

    /// The sort of its result, given the sort of each column. That of a list is that of its items.
    pub fn check(&self, column: &dyn Fn(&str) -> Option<ValueType>) -> Result<ValueType, Error> {
        check::sort_of(&self.0, column)
    }

    /// As [`Self::check`], for a place where a condition is wanted.
    pub fn check_condition(&self, column: &dyn Fn(&str) -> Option<ValueType>) -> Result<(), Error> {
        check::condition(&self.0, column).map(drop)
    }

    pub fn evaluate<'a>(&self, rows: usize, column: &dyn Fn(&str) -> Option<Input<'a>>) -> Result<Input<'a>, Error> {
        self.evaluate_lists(rows, &|name| column(name).map(Operand::from)).map(|output| output.items)
    }

    /// As [`Self::evaluate`], where columns and the result may be lists.
    pub fn evaluate_lists<'a>(
        &self,
        rows: usize,
        column: &dyn Fn(&str) -> Option<Operand<'a>>,
    ) -> Result<Operand<'a>, Error> {
        evaluate::values(self, rows, column)
    }

    /// Evaluates a condition, whose columns may be lists.
    pub fn test<'a>(&self, rows: usize, column: &dyn Fn(&str) -> Option<Operand<'a>>) -> Result<Vec<Truth>, Error> {
        evaluate::truths(self, rows, column)
    }
}

/// Spells `text` as a literal of the language.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl std::fmt::Display for Expr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl serde::Serialize for Expr {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Expr {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Source;
        impl<'de> serde::de::Visitor<'de> for Source {
            type Value = Expr;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an expression")
            }

            fn visit_str<E: serde::de::Error>(self, source: &str) -> Result<Expr, E> {
                Expr::parse(source).map_err(E::custom)
            }

            fn visit_newtype_struct<D: serde::Deserializer<'de>>(self, inner: D) -> Result<Expr, D::Error> {
                inner.deserialize_str(self)
            }
        }
        deserializer.deserialize_newtype_struct(SERDE_NAME, Source)
    }
}

impl schemars::JsonSchema for Expr {
    fn schema_name() -> Cow<'static, str> {
        "expression".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "number", "boolean"], "format": "expression"})
    }
}
