//! A whole column in one of five wide types, for code that groups, sorts or hashes values of any type.

use std::borrow::Cow;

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

impl Input<'_> {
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
