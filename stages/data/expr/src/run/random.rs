//! Hashes values into the state of a stream, and draws from it.

use cutflow_numeric::{Rng, mix};

use super::block::{Buffers, Lanes, ValueBlock};
use super::inputs::Inputs;
use super::loops;
use crate::ValueType;
use crate::program::Distribution;

const NULL_WORD: u64 = u64::from_le_bytes(*b"no value");

/// A number has the same word whether it is stored as an integer or as a float.
pub fn mixed<'a>([states, values]: [&ValueBlock<'a>; 2], value_type: ValueType, inputs: &Inputs<'a>) -> ValueBlock<'a> {
    let of_float = |&value: &f64| match value {
        _ if value.is_nan() => NULL_WORD,
        _ if value.fract() == 0.0 => value as i128 as u64,
        _ => value.to_bits(),
    };
    let of_text = |text: &&str| text.bytes().fold(0, |word, byte| mix(word, byte.into()));
    let words: Vec<u64> = match value_type {
        ValueType::Bool => (0..values.len()).map(|position| values.holds().get(position).into()).collect(),
        ValueType::Int => values.positions().iter().map(|&value| value as u64).collect(),
        ValueType::Float => values.floats().iter().map(of_float).collect(),
        ValueType::Text => inputs.texts(values).iter().map(of_text).collect(),
    };
    let mut states = states.positions().into_owned();
    for (position, (state, word)) in states.iter_mut().zip(words).enumerate() {
        *state = mix(*state as u64, if values.is_valid(position) { word } else { NULL_WORD }) as i64;
    }
    Lanes::Int(states.into()).into()
}

pub fn draw<'a>(distribution: Distribution, states: &ValueBlock<'a>, buffers: &mut Buffers) -> ValueBlock<'a> {
    let states = states.positions();
    let results = buffers.floats(states.len());
    let stream = |state: i64| Rng::new(state as u64, distribution as u64);
    let draws = match distribution {
        Distribution::Uniform => loops::map(results, &states, |state| stream(state).uniform()),
        Distribution::Normal => loops::map(results, &states, |state| stream(state).normal()),
    };
    Lanes::Float(draws.into()).into()
}
