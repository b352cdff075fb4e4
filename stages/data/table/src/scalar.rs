//! One cell of a table.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Type;

#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Scalar {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    List(Vec<Scalar>),
}

impl Scalar {
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            _ => None,
        }
    }

    pub fn natural_type(&self) -> Type {
        match self {
            Self::Bool(_) => Type::Bool,
            Self::Int(value) if *value > i128::from(i64::MAX) => Type::U64,
            Self::Int(_) => Type::I64,
            Self::Null | Self::Float(_) => Type::F64,
            Self::Text(_) => Type::Text,
            Self::List(items) => Type::list(items.first().map_or(Type::F64, Self::natural_type)),
        }
    }

    /// JSON has no NaN or infinity, so those become null.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Int(value) => serde_json::Number::from_i128(*value).into(),
            Self::Float(value) => (*value).into(),
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
        }
    }
}

/// Every digit: a float reads back as the same bits. Null is empty.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}
