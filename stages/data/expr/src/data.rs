//! What goes into an evaluation and what comes out: plain slices, so that any table can supply them.

use std::borrow::Cow;

use crate::ValueType;

/// A condition's value in one row. In this order, `and` is the minimum and `or` the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Truth {
    False = 0,
    Unknown = 1,
    True = 2,
}

impl From<bool> for Truth {
    #[inline(always)]
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Values<'a> {
    Bool(Cow<'a, [bool]>),
    Int(Cow<'a, [i64]>),
    /// Apart from `Int` so that ids above 2^63 stay exact.
    Unsigned(Cow<'a, [u64]>),
    Float(Cow<'a, [f64]>),
    Text(Vec<Cow<'a, str>>),
}

/// One column.
#[derive(Clone, Debug, PartialEq)]
pub struct Input<'a> {
    pub values: Values<'a>,
    /// False where a row is null. Absent if none is.
    pub valid: Option<Vec<bool>>,
}

/// A column that may hold a list in each row.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand<'a> {
    /// If it does, row `i` is the items `offsets[i]..offsets[i + 1]`.
    pub offsets: Option<Cow<'a, [usize]>>,
    pub items: Input<'a>,
}

impl<'a> From<Input<'a>> for Operand<'a> {
    fn from(items: Input<'a>) -> Self {
        Self { offsets: None, items }
    }
}

impl<'a> Input<'a> {
    pub fn floats(values: &'a [f64]) -> Self {
        Values::Float(values.into()).into()
    }

    pub fn ints(values: &'a [i64]) -> Self {
        Values::Int(values.into()).into()
    }

    pub fn value_type(&self) -> ValueType {
        match self.values {
            Values::Bool(_) => ValueType::Bool,
            Values::Int(_) | Values::Unsigned(_) => ValueType::Int,
            Values::Float(_) => ValueType::Float,
            Values::Text(_) => ValueType::Text,
        }
    }

    /// The values as numbers, with NaN for null and for text.
    pub fn into_floats(self) -> Vec<f64> {
        let mut floats = match self.values {
            Values::Bool(values) => values.iter().map(|&value| f64::from(value)).collect(),
            Values::Int(values) => values.iter().map(|&value| value as f64).collect(),
            Values::Unsigned(values) => values.iter().map(|&value| value as f64).collect(),
            Values::Float(values) => values.into_owned(),
            Values::Text(values) => vec![f64::NAN; values.len()],
        };
        for (float, _) in floats.iter_mut().zip(self.valid.iter().flatten()).filter(|(_, valid)| !**valid) {
            *float = f64::NAN;
        }
        floats
    }
}

impl<'a> From<Values<'a>> for Input<'a> {
    fn from(values: Values<'a>) -> Self {
        Self { values, valid: None }
    }
}
