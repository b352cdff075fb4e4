//! The types of expressions, and single values.

use crate::Expr;

/// The type of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    Bool,
    Int,
    Float,
    Text,
}

/// What a column or an expression holds in each row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExprType {
    Value(ValueType),
    List(Box<ExprType>),
}

impl ExprType {
    pub fn list(item: impl Into<Self>) -> Self {
        Self::List(Box::new(item.into()))
    }
}

impl From<ValueType> for ExprType {
    fn from(value_type: ValueType) -> Self {
        Self::Value(value_type)
    }
}

/// A condition's value in one row. In this order, `and` is the minimum and `or` the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    False,
    Unknown,
    True,
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

/// The value of an expression that reads no column.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

impl Constant {
    /// The value of a setting, such as `1_000`, `1/3` or `inf`. A lone `00284500` is a padded run number, not octal.
    pub fn parse(source: &str) -> Option<Self> {
        source.parse().ok().map(Self::Int).or_else(|| Expr::parse(source).ok()?.constant())
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            Self::Bool(_) | Self::Text(_) => None,
        }
    }
}
