//! `TGraph`, with or without errors.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::binned::{MAX_CELLS, skip_drawing_style};
use super::numbers::Numbers;
use crate::Element;
use crate::cursor::Cursor;
use crate::tree::buffer::named;

/// Earlier versions held floats.
const OLDEST_GRAPH: u16 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub title: String,
    /// `x` and `y`, and then their errors or the ends of their error bars. Each has a value for every point.
    pub columns: Vec<(String, Vec<f64>)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Errors {
    None,
    Symmetric,
    Asymmetric,
}

pub fn read(mut cursor: Cursor<'_>, errors: Errors) -> Result<Graph> {
    let (mut version, mut own) = cursor.object()?;
    let mut members = own;
    if errors != Errors::None {
        (version, members) = own.object()?;
    }
    ensure!(version >= OLDEST_GRAPH, "it was written by a ROOT from before 2001. Copy the file with `hadd`");
    let (_, title) = named(&mut members)?;
    skip_drawing_style(&mut members)?;
    let points = members.u32()? as usize;
    ensure!(points <= MAX_CELLS, "its {points} points are past the limit of {MAX_CELLS}");

    let mut columns = Vec::new();
    for name in ["x", "y"] {
        let values = Numbers::counted(&mut members, Element::F64, points)?;
        ensure!(values.len() == points, "it has no {name} for its {points} points, so the file is damaged");
        columns.push((name.to_owned(), values.to_vec()));
    }
    let mut next_errors = || {
        let mut values = Numbers::counted(&mut own, Element::F64, points)?.to_vec();
        values.resize(points, 0.0);
        anyhow::Ok(values)
    };
    for (coordinate, name) in ["x", "y"].into_iter().enumerate() {
        match errors {
            Errors::None => {}
            Errors::Symmetric => columns.push((format!("{name}_error"), next_errors()?)),
            Errors::Asymmetric => {
                for (end, sign) in [("low", -1.0), ("high", 1.0)] {
                    let ends = columns[coordinate].1.iter().zip(next_errors()?).map(|(at, error)| at + sign * error);
                    columns.push((format!("{name}_{end}"), ends.collect()));
                }
            }
        }
    }
    Ok(Graph { title, columns })
}

impl Graph {
    pub fn points(&self) -> usize {
        self.columns[0].1.len()
    }
}
