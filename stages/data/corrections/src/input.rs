//! The values of one of a correction's inputs, for a block of calls.

use std::borrow::Cow;

/// There is a value for each call, or one for all.
#[derive(Clone)]
pub enum InputValues<'a> {
    Real(Cow<'a, [f64]>),
    /// A text is held as an integer too: its position among the correction's keys.
    Integer(Cow<'a, [i64]>),
}

#[inline(always)]
pub fn value_at<T: Copy>(values: &[T], call: usize) -> T {
    values[call.min(values.len() - 1)]
}

impl InputValues<'_> {
    #[inline(always)]
    pub fn real(&self, call: usize) -> f64 {
        match self {
            Self::Real(values) => value_at(values, call),
            Self::Integer(values) => value_at(values, call) as f64,
        }
    }

    /// An integer itself, or the bits of a real number.
    #[inline(always)]
    pub fn bits(&self, call: usize) -> i64 {
        match self {
            Self::Real(values) => value_at(values, call).to_bits() as i64,
            Self::Integer(values) => value_at(values, call),
        }
    }

    pub fn is_constant(&self) -> bool {
        match self {
            Self::Real(values) => values.len() == 1,
            Self::Integer(values) => values.len() == 1,
        }
    }

    /// A value for each of so many calls.
    pub fn reals(&self, calls: usize) -> Cow<'_, [f64]> {
        match self {
            Self::Real(values) if values.len() == calls => Cow::Borrowed(values),
            _ => (0..calls).map(|call| self.real(call)).collect(),
        }
    }

    pub fn take(&self, calls: &[u32]) -> InputValues<'_> {
        match self {
            _ if self.is_constant() => self.borrowed(),
            Self::Real(values) => InputValues::Real(calls.iter().map(|&call| values[call as usize]).collect()),
            Self::Integer(values) => InputValues::Integer(calls.iter().map(|&call| values[call as usize]).collect()),
        }
    }

    pub fn borrowed(&self) -> InputValues<'_> {
        match self {
            Self::Real(values) => InputValues::Real(Cow::Borrowed(values)),
            Self::Integer(values) => InputValues::Integer(Cow::Borrowed(values)),
        }
    }
}
