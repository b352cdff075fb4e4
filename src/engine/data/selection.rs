//! Which rows a part takes from another, and how that is stored.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use cutflow_api::Rows;
use cutflow_cache::Hash;
use cutflow_table::{Column, Mask};
use serde::{Deserialize, Serialize};

use super::part::Stored;
use super::store::Store;

/// A list takes this many bits for each of its rows, and a mask one for each row that it spans.
const BITS_IN_LIST: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Selection {
    /// No row outside it is taken.
    pub span: Range<usize>,
    pub within: Within,
    /// How many are taken.
    pub rows: usize,
}

/// Rows are counted from the start of the span.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Within {
    All,
    Mask(Stored),
    List {
        rows: Stored,
        is_rising: bool,
    },
    /// Each row as often as its lists are long. Each copy has one item of these `lists`, and all of the other columns.
    Items {
        lengths: Stored,
        lists: Arc<[String]>,
    },
}

impl Selection {
    pub fn span(span: Range<usize>) -> Self {
        Self { rows: span.len(), span, within: Within::All }
    }

    pub fn object(&self) -> Option<Hash> {
        match &self.within {
            Within::All => None,
            Within::Mask(stored) | Within::List { rows: stored, .. } | Within::Items { lengths: stored, .. } => {
                stored.object()
            }
        }
    }
}

/// The items of some rows. Which lists they are of is the stage's matter, and not its tasks'.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Items {
    pub lengths: Stored,
    pub count: usize,
}

impl Items {
    pub fn selection(&self, rows: usize, lists: &[String]) -> Selection {
        let within = Within::Items { lengths: self.lengths.clone(), lists: lists.into() };
        Selection { span: 0..rows, within, rows: self.count }
    }
}

impl Store {
    /// Stores `rows` of a frame of `length` rows in their smallest form.
    pub fn select(&self, rows: Rows, length: usize) -> Result<Selection> {
        match rows {
            Rows::All => Ok(Selection::span(0..length)),
            Rows::Range(span) => Ok(Selection::span(span)),
            Rows::Mask(mask) => self.select_by_mask(0, &mask),
            Rows::List(rows) => self.select_by_list(rows),
        }
    }

    fn select_by_mask(&self, start: usize, mask: &Mask) -> Result<Selection> {
        let span = start..start + mask.rows();
        match mask.passing() {
            0 => Ok(Selection::span(0..0)),
            rows if rows == span.len() => Ok(Selection::span(span)),
            rows => Ok(Selection { span, within: Within::Mask(self.put(&[mask.bytes()])?), rows }),
        }
    }

    fn select_by_list(&self, mut rows: Vec<u32>) -> Result<Selection> {
        let (Some(&lowest), Some(&highest)) = (rows.iter().min(), rows.iter().max()) else {
            return Ok(Selection::span(0..0));
        };
        for row in &mut rows {
            *row -= lowest;
        }
        let span = lowest as usize..highest as usize + 1;
        let mut is_rising = true;
        let mut has_repeats = false;
        for (before, after) in rows.iter().zip(&rows[1..]) {
            is_rising &= before <= after;
            has_repeats |= before == after;
        }
        if is_rising && !has_repeats && span.len() <= BITS_IN_LIST * rows.len() {
            return self.select_by_mask(span.start, &Mask::from_rows(&rows, span.len()));
        }
        let count = rows.len();
        let within = Within::List { rows: self.put(&Column::from(rows).encode())?, is_rising };
        Ok(Selection { span, within, rows: count })
    }
}
