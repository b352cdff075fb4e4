//! A value on an axis that has no bins, such as a sample's name.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// Numbers are equal if their values are, whatever their types, and all NaN are one category.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Category {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
}

/// What equal categories share.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    FloatBits(u64),
    NotANumber,
    Text(&'a str),
}

impl Category {
    fn identity(&self) -> Identity<'_> {
        match *self {
            Self::Null => Identity::Null,
            Self::Bool(truth) => Identity::Bool(truth),
            Self::Int(number) => Identity::Integer(number),
            Self::Float(number) if number.is_nan() => Identity::NotANumber,
            Self::Float(number) if number as i128 as f64 == number => Identity::Integer(number as i128),
            Self::Float(number) => Identity::FloatBits(number.to_bits()),
            Self::Text(ref text) => Identity::Text(text),
        }
    }
}

impl PartialEq for Category {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Category {}

impl Hash for Category {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl From<&str> for Category {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}
