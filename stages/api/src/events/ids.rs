//! The ids in a table's rows, and the random numbers that follow from them.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use cutflow_expr::Values;
use cutflow_numeric::mix;
use cutflow_table::{Column, Frame};
use serde::{Deserialize, Serialize};

pub const MAX_ID_COLUMNS: usize = 6;
/// A shorter id is drawn as if zeros followed it. Models with folds depend on this number.
const MIN_DRAWN_WORDS: usize = 4;
const NULL_WORD: u64 = u64::from_le_bytes(*b"no value");

/// An id, exactly. It is the same whether its columns are stored signed, unsigned, narrow or as floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EventId(pub [u64; MAX_ID_COLUMNS]);

impl EventId {
    /// A number between 0 and 1 that depends only on the seed and the id.
    pub fn draw(&self, seed: u64) -> f64 {
        let used = self.0.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1).max(MIN_DRAWN_WORDS);
        unit_interval(self.0[..used].iter().fold(seed, |state, &word| mix(state, word)))
    }
}

/// The ids of a frame's rows, as a 64-bit word for each of the id's columns.
pub struct Ids<'a> {
    pub words: Vec<Cow<'a, [u64]>>,
    rows: usize,
}

impl<'a> Ids<'a> {
    pub fn of(frame: &'a Frame, columns: &[String]) -> Result<Self> {
        let mut words = Vec::new();
        for name in columns {
            words.push(
                id_words(frame.column(name)?, columns.len() > 1)
                    .with_context(|| format!("column `{name}` cannot identify events"))?,
            );
        }
        Ok(Self { words, rows: frame.rows() })
    }

    /// As [`Self::of`], for an id among other keys, which may have nulls.
    pub fn of_keys(frame: &'a Frame, columns: &[String]) -> Result<Self> {
        let mut all = Vec::new();
        for name in columns {
            let column = frame.column(name)?;
            let word = |value: f64| Ok(if value.fract() == 0.0 { value as i64 as u64 } else { value.to_bits() });
            let mut words = words(column, word).with_context(|| format!("column `{name}` cannot identify events"))?;
            for (word, is_valid) in words.iter_mut().zip(column.valid().unwrap_or_default()) {
                if !is_valid {
                    *word = NULL_WORD;
                }
            }
            all.push(words.into());
        }
        Ok(Self { words: all, rows: frame.rows() })
    }

    pub fn get(&self, row: usize) -> EventId {
        let mut id = EventId::default();
        for (word, column) in id.0.iter_mut().zip(&self.words) {
            *word = column[row];
        }
        id
    }

    /// The first row of each stretch of neighbouring rows with one id, and then the number of rows.
    pub fn bounds(&self) -> Vec<usize> {
        let mut changes = vec![false; self.rows.saturating_sub(1)];
        for column in &self.words {
            for ((changes, before), after) in changes.iter_mut().zip(column.iter()).zip(column.iter().skip(1)) {
                *changes |= before != after;
            }
        }
        // Every row is written and only a change is kept, since a branch would often be mispredicted.
        let mut bounds = vec![0; changes.iter().filter(|&&changes| changes).count() + 2];
        let mut count = 1;
        for (row, &changes) in changes.iter().enumerate() {
            bounds[count] = row + 1;
            count += usize::from(changes);
        }
        bounds[count] = self.rows;
        if self.rows == 0 {
            bounds.pop();
        }
        bounds
    }

    /// For each row, a number between 0 and 1 that depends only on the seed and its id.
    pub fn draws(&self, seed: u64) -> Vec<f64> {
        let bounds = self.bounds();
        let starts = &bounds[..bounds.len() - 1];
        let mut states = vec![seed; starts.len()];
        for column in &self.words {
            for (state, &start) in states.iter_mut().zip(starts) {
                *state = mix(*state, column[start]);
            }
        }
        for _ in self.words.len()..MIN_DRAWN_WORDS {
            for state in &mut states {
                *state = mix(*state, 0);
            }
        }
        let mut draws = Vec::with_capacity(self.rows);
        for (state, &end) in states.into_iter().zip(&bounds[1..]) {
            draws.resize(end, unit_interval(state));
        }
        draws
    }
}

fn unit_interval(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

fn text_word(text: &str) -> u64 {
    let hash = blake3::hash(text.as_bytes());
    u64::from_le_bytes(std::array::from_fn(|byte| hash.as_bytes()[byte]))
}

fn words(column: &Column, float: impl Fn(f64) -> Result<u64>) -> Result<Vec<u64>> {
    Ok(match column.input().with_context(|| format!("it is {}", column.ty()))?.values {
        Values::Bool(values) => values.iter().map(|&value| value.into()).collect(),
        Values::Int(values) => values.iter().map(|&value| value as u64).collect(),
        Values::Unsigned(values) => values.into_owned(),
        Values::Float(values) => values.iter().map(|&value| float(value)).collect::<Result<_>>()?,
        Values::Text(values) => values.iter().map(|text| text_word(text)).collect(),
    })
}

/// A fraction cannot number an event, but beside a number it may tell variations apart, as the item of an axis does.
fn id_words(column: &Column, allows_fractions: bool) -> Result<Cow<'_, [u64]>> {
    ensure!(column.null_count() == 0, "it has missing values");
    if let Some(words) = column.values::<u64>().or_else(|| column.values::<i64>().map(bytemuck::cast_slice)) {
        return Ok(words.into());
    }
    let exact_below = if column.values::<f32>().is_some() { 1u64 << 24 } else { 1 << 53 } as f64;
    let exact = |value: f64| match value.fract() == 0.0 && value.abs() < exact_below {
        true => Ok(value as i64 as u64),
        false if allows_fractions && value.fract().abs() > 0.0 => Ok(value.to_bits()),
        false => bail!("it has {value}, which is not an exact integer"),
    };
    Ok(words(column, exact)?.into())
}

/// Each stretch of neighbouring rows with one id. An event whose rows are scattered has several.
pub fn stretches(frame: &Frame, columns: &[String]) -> Result<Vec<(EventId, Range<usize>)>> {
    let ids = Ids::of(frame, columns)?;
    Ok(ids.bounds().windows(2).map(|pair| (ids.get(pair[0]), pair[0]..pair[1])).collect())
}

/// For each row, a number between 0 and 1 that depends only on the seed and its values in the id's `columns`.
pub fn draw_by_event(frame: &Frame, columns: &[String], seed: u64) -> Result<Vec<f64>> {
    Ok(Ids::of(frame, columns)?.draws(seed))
}

/// For a table with no id: a number between 0 and 1 that depends only on the seed and the row's values.
pub fn draw_by_values<'a>(rows: usize, columns: impl IntoIterator<Item = &'a Column>, seed: u64) -> Result<Vec<f64>> {
    let mut states = vec![mix(seed, 0); rows];
    for column in columns {
        let words = words(column, |value| Ok(if value.is_nan() { f64::NAN } else { value }.to_bits()))?;
        let valid = column.valid();
        for (row, (state, word)) in states.iter_mut().zip(words).enumerate() {
            *state = mix(*state, if valid.as_ref().is_none_or(|valid| valid[row]) { word } else { 0 });
        }
    }
    Ok(states.into_iter().map(unit_interval).collect())
}
