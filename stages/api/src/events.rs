//! Which columns identify an event, and the ids in them.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use cutflow_expr::Values;
use cutflow_numeric::mix;
use cutflow_table::{Column, Frame, Schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Plan;

const MAX_ID_COLUMNS: usize = 4;

/// The `event` setting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Event(Vec<String>);

impl Event {
    /// The id's columns: none for `event: none`. A task's frame gives the same answer as the plan's schema.
    pub fn columns(&self, schema: &Schema) -> Vec<String> {
        let names: &[&str] = match self.0.as_slice() {
            [only] if only == "none" => &[],
            [] if !schema.has("event") && schema.has("file") && schema.has("entry") => &["file", "entry"],
            [] if schema.has("run") => &["run", "event"],
            [] => &["event"],
            given => return given.to_vec(),
        };
        names.iter().map(|&name| name.to_owned()).collect()
    }

    /// Declares that tasks read the id's columns of `input`, and gives their names.
    pub fn plan(&self, plan: &mut Plan<'_>, input: &str) -> Vec<String> {
        let columns = self.columns(plan.schema(input));
        if self.0.is_empty() && !columns.iter().all(|column| plan.schema(input).has(column)) {
            let advice = "Name the columns that identify an event with `event`, or say `event: none`";
            plan.mistake("event", format_args!("input `{input}` has no column `event`. {advice}"));
            return Vec::new();
        }
        plan.require(
            columns.len() <= MAX_ID_COLUMNS,
            "event",
            format_args!("an id has {MAX_ID_COLUMNS} columns at most"),
        );
        for column in &columns {
            if let Some(field) = plan.read(input, column, "event") {
                plan.require(
                    field.ty.value_type().is_some(),
                    "event",
                    format_args!("column `{column}` is {}, not an id", field.ty),
                );
            }
        }
        columns
    }
}

/// An id, exactly. It is the same whether its columns are stored signed, unsigned, narrow or as whole floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EventId([u64; MAX_ID_COLUMNS]);

impl EventId {
    /// A number between 0 and 1 that depends only on the seed and the id.
    pub fn draw(&self, seed: u64) -> f64 {
        unit_interval(self.0.iter().fold(seed, |state, &word| mix(state, word)))
    }
}

fn unit_interval(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

fn text_word(text: &str) -> u64 {
    u64::from_le_bytes(std::array::from_fn({
        let hash = blake3::hash(text.as_bytes());
        move |i| hash.as_bytes()[i]
    }))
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

fn id_words(column: &Column) -> Result<Cow<'_, [u64]>> {
    ensure!(column.null_count() == 0, "it has missing values");
    if let Some(words) = column.values::<u64>().or_else(|| column.values::<i64>().map(bytemuck::cast_slice)) {
        return Ok(words.into());
    }
    let exact_below = if column.values::<f32>().is_some() { 1u64 << 24 } else { 1 << 53 } as f64;
    let exact = |value: f64| match value.fract() == 0.0 && value.abs() < exact_below {
        true => Ok(value as i64 as u64),
        false => bail!("it has {value}, which is not an exact whole number"),
    };
    Ok(words(column, exact)?.into())
}

/// How many words at the start are the same.
fn run_length(words: &[u64]) -> usize {
    let is_same = |block: &&[u64; 8]| block.iter().fold(0, |differs, word| differs | (word ^ words[0])) == 0;
    let blocks = 8 * words.as_chunks().0.iter().take_while(is_same).count();
    blocks + words[blocks..].iter().take_while(|&&word| word == words[0]).count()
}

/// Each stretch of neighbouring rows with one id. An event whose rows are scattered has several.
pub fn stretches(frame: &Frame, columns: &[String]) -> Result<Vec<(EventId, Range<usize>)>> {
    let words = |name: &String| {
        id_words(frame.column(name)?).with_context(|| format!("column `{name}` cannot identify events"))
    };
    let words = columns.iter().map(words).collect::<Result<Vec<_>>>()?;
    // Where each column next changes.
    let (mut stretches, mut start, mut ends) = (Vec::new(), 0, vec![0; words.len()]);
    while start < frame.rows() {
        for (end, column) in ends.iter_mut().zip(&words).filter(|(end, _)| **end == start) {
            *end += run_length(&column[start..]);
        }
        let end = ends.iter().copied().min().unwrap_or(frame.rows());
        stretches.push((EventId(std::array::from_fn(|i| words.get(i).map_or(0, |column| column[start]))), start..end));
        start = end;
    }
    Ok(stretches)
}

/// For each row, a number between 0 and 1 that depends only on the seed and its event.
pub fn draw_by_event(frame: &Frame, columns: &[String], seed: u64) -> Result<Vec<f64>> {
    let mut draws = vec![0.0; frame.rows()];
    stretches(frame, columns)?.into_iter().for_each(|(id, rows)| draws[rows].fill(id.draw(seed)));
    Ok(draws)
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
