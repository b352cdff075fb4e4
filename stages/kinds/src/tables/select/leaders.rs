//! `sort` with a small `limit`: the first rows of a table are among the first rows of its parts.

use cutflow_numeric::WeightSum;

use super::Columns;
use crate::shared::cut_flow::Step;
use cutflow_api::prelude::*;

/// The first rows of one part, in order, with their keys and weights.
#[derive(Serialize, Deserialize)]
pub struct Leaders {
    part_rows: usize,
    rows: Vec<u32>,
    keys: Encoded,
    weights: Option<Vec<f64>>,
}

/// A frame's columns by name.
type Encoded = Vec<(String, Vec<u8>)>;

impl Leaders {
    pub(super) fn new(columns: &Columns, rows: Vec<u32>) -> Result<Self> {
        let weights = match &columns.weights {
            Some(weights) => Some(weights.take(&rows).floats()?.into_owned()),
            None => None,
        };
        let encode = |(field, column): (&Field, &Column)| (field.name.clone(), column.take(&rows).encode().concat());
        let keys = columns.keys.columns().map(encode).collect();
        Ok(Self { part_rows: columns.keys.rows(), rows, keys, weights })
    }
}

pub struct First {
    /// The rows are numbered through the whole table, not within their parts.
    pub rows: Vec<u32>,
    /// The line of `limit` in the cut flow.
    pub step: Step,
}

/// `parts` are in the table's order, so that the earlier of two equal rows stays first. There is at least one.
pub fn first_of_all(parts: &[Leaders], limit: usize) -> Result<First> {
    let mut rows = Vec::new();
    let mut start = 0;
    for part in parts {
        rows.extend(part.rows.iter().map(|&row| start + row as usize));
        start += part.part_rows;
    }
    ensure!(start < u32::MAX as usize, "`limit` cannot take more than {} rows. Cut in an earlier stage", u32::MAX - 1);

    let order = stacked_keys(parts)?.first_sorted_rows(limit)?;
    let mut step = Step::counted("limit", order.len() as u64);
    if parts[0].weights.is_some() {
        let weights: Vec<f64> = parts.iter().flat_map(|part| part.weights.iter().flatten()).copied().collect();
        step.weights = Some(WeightSum::of(&Vec::from_iter(order.iter().map(|&at| weights[at as usize]))));
    }
    Ok(First { rows: order.iter().map(|&at| rows[at as usize] as u32).collect(), step })
}

fn stacked_keys(parts: &[Leaders]) -> Result<Frame> {
    let mut frames = Vec::new();
    for part in parts {
        let mut frame = Frame::new(part.rows.len());
        for (name, bytes) in &part.keys {
            frame.set(name, Column::decode(bytes.clone())?);
        }
        frames.push(frame);
    }
    Frame::concat(frames[0].schema(), &frames)
}
