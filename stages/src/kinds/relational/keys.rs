//! Finds the rows that have equal keys. Numbers are compared exactly, whatever their types.

use std::hash::Hash;

use cutflow_expr::{Input, Values};
use foldhash::HashMap;

use crate::prelude::*;

/// Numbers that are not whole, and the two ways to be missing, lie beyond every 64-bit integer.
const FRACTION: i128 = 1 << 65;
const NAN: i128 = 1 << 67;
const NULL: i128 = 1 << 68;

/// A group's number for each row. Groups are numbered in the order in which they first appear.
pub struct Groups {
    pub of_row: Vec<u32>,
    pub count: usize,
}

impl Groups {
    /// Groups the rows of some tables, end to end. Each of `keys` has a column from every table.
    pub fn new(rows: usize, keys: &[Vec<&Column>]) -> Result<Self> {
        ensure!(rows < u32::MAX as usize, "{rows} rows are more than the {} that one task can hold", u32::MAX - 1);
        let Some((first, rest)) = keys.split_first() else { return Ok(Self { of_row: vec![0; rows], count: 1 }) };
        rest.iter().try_fold(Self::by_one(first)?, |groups, key| {
            let both = groups.of_row.iter().zip(Self::by_one(key)?.of_row);
            let mut numbering = Numbering::default();
            numbering.extend(both.map(|(&a, b)| u64::from(a) << 32 | u64::from(b)));
            Ok(numbering.finish())
        })
    }

    pub fn of_frame(keys: &Frame) -> Result<Self> {
        Self::new(keys.rows(), &keys.columns().map(|(_, column)| vec![column]).collect::<Vec<_>>())
    }

    fn by_one(columns: &[&Column]) -> Result<Self> {
        let inputs = columns.iter().map(|column| column.input().with_context(|| format!("{} is no key", column.ty())));
        let inputs = inputs.collect::<Result<Vec<Input<'_>>>>()?;
        let (mut numbers, mut texts) = (Numbering::default(), Numbering::default());
        for Input { values, valid } in &inputs {
            let is_valid = |row: usize| valid.as_ref().is_none_or(|valid| valid[row]);
            let or_null = |(row, key): (usize, i128)| if is_valid(row) { key } else { NULL };
            match values {
                Values::Bool(values) => numbers.extend(values.iter().map(|&v| v.into()).enumerate().map(or_null)),
                Values::Int(values) => numbers.extend(values.iter().map(|&v| v.into()).enumerate().map(or_null)),
                Values::Unsigned(values) => numbers.extend(values.iter().map(|&v| v.into()).enumerate().map(or_null)),
                Values::Float(values) => numbers.extend(values.iter().map(|&v| float_key(v)).enumerate().map(or_null)),
                Values::Text(values) => {
                    texts.extend(values.iter().enumerate().map(|(row, v)| is_valid(row).then_some(&**v)))
                }
            }
        }
        Ok(if texts.of_row.is_empty() { numbers.finish() } else { texts.finish() })
    }

    /// Each group's first row.
    pub fn first_rows(&self) -> Vec<u32> {
        let mut rows = Vec::with_capacity(self.count);
        for (row, &group) in self.of_row.iter().enumerate() {
            if group as usize == rows.len() {
                rows.push(row as u32);
            }
        }
        rows
    }

    /// Sorts the `rows` into their groups, keeping their order in each.
    pub fn members(&self, rows: impl Iterator<Item = usize> + Clone) -> Members {
        let mut bounds = vec![0; self.count + 2];
        rows.clone().for_each(|row| bounds[self.of_row[row] as usize + 2] += 1);
        for group in 2..bounds.len() {
            bounds[group] += bounds[group - 1];
        }
        let mut sorted = vec![0; bounds[self.count + 1] as usize];
        for row in rows {
            let next = &mut bounds[self.of_row[row] as usize + 1];
            sorted[*next as usize] = row as u32;
            *next += 1;
        }
        Members { rows: sorted, bounds }
    }
}

pub struct Members {
    rows: Vec<u32>,
    bounds: Vec<u32>,
}

impl Members {
    pub fn of(&self, group: usize) -> &[u32] {
        &self.rows[self.bounds[group] as usize..self.bounds[group + 1] as usize]
    }
}

/// False where a value is null or NaN.
pub fn present(column: &Column) -> Result<Vec<bool>> {
    Ok(match column.ty().is_float() {
        true => column.floats()?.iter().map(|value| !value.is_nan()).collect(),
        false => column.valid().unwrap_or_else(|| vec![true; column.len()]),
    })
}

fn float_key(value: f64) -> i128 {
    match value {
        _ if value.is_nan() => NAN,
        _ if value.fract() == 0.0 && value.abs() <= u64::MAX as f64 => value as i128,
        _ => FRACTION + i128::from(value.to_bits()),
    }
}

struct Numbering<K> {
    known: HashMap<K, u32>,
    of_row: Vec<u32>,
}

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Self { known: HashMap::default(), of_row: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash> Numbering<K> {
    fn extend(&mut self, keys: impl Iterator<Item = K>) {
        // Neighbouring rows often belong to one event.
        let mut last = None;
        self.of_row.extend(keys.map(|key| match last {
            Some((same, number)) if same == key => number,
            _ => {
                let next = self.known.len() as u32;
                last.insert((key, *self.known.entry(key).or_insert(next))).1
            }
        }));
    }

    fn finish(self) -> Groups {
        Groups { of_row: self.of_row, count: self.known.len() }
    }
}

/// The event's id, if `keys` include it, so that a stage can work event by event. An `event` that is given must be.
pub fn event_among(event: &Event, keys: &[&str], schema: &Schema) -> Result<Option<Vec<String>>, Mistake> {
    let id = event.columns(schema);
    match id.iter().find(|column| !keys.contains(&column.as_str())) {
        Some(column) if *event != Event::default() => {
            Err(Mistake::new("event", format_args!("the id's column `{column}` must be one of the keys")))
        }
        missing => Ok((missing.is_none() && !id.is_empty()).then_some(id)),
    }
}
