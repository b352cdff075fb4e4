//! Finds the rows that have equal keys.

use cutflow_expr::Input;

use super::numbering::{ABSENT, Numbering};
use cutflow_api::prelude::*;

/// A group's number for each row.
pub struct Groups {
    pub of_row: Vec<u32>,
    pub count: usize,
    /// For each key, the numbers of its values, and after the first, those of its pairs with the keys before it.
    numberings: Vec<(Numbering, Option<Numbering>)>,
}

fn as_key(column: &Column) -> Result<Input<'_>> {
    column.input().with_context(|| format!("{} is no key", column.ty()))
}

/// One whole number for each pair, or null if either is absent.
fn paired(firsts: &[u32], seconds: &[u32], second_count: u32) -> Input<'static> {
    let pairs = || firsts.iter().zip(seconds);
    let values = pairs().map(|(&a, &b)| (u64::from(a) * u64::from(second_count) + u64::from(b)) as i64).collect();
    let valid = pairs().map(|(&a, &b)| a != ABSENT && b != ABSENT).collect();
    Input { values: cutflow_expr::Values::Int(values), valid: Some(valid) }
}

impl Groups {
    /// Numbered as they first appear. With no keys there is one group, even of no rows.
    pub fn new<'a>(rows: usize, keys: impl IntoIterator<Item = &'a Column>) -> Result<Self> {
        ensure!(rows < u32::MAX as usize, "{rows} rows are more than the {} that one task can hold", u32::MAX - 1);
        let mut groups = Self { of_row: vec![0; rows], count: 1, numberings: Vec::new() };
        for key in keys {
            let (own, numbers) = Numbering::of(&as_key(key)?);
            let pairs =
                (!groups.numberings.is_empty()).then(|| Numbering::of(&paired(&groups.of_row, &numbers, own.count)));
            let (pairs, of_row) = pairs.unzip();
            (groups.of_row, groups.count) = (of_row.unwrap_or(numbers), pairs.as_ref().unwrap_or(&own).count as usize);
            groups.numberings.push((own, pairs));
        }
        Ok(groups)
    }

    pub fn of_frame(keys: &Frame) -> Result<Self> {
        Self::new(keys.rows(), keys.columns().map(|(_, column)| column))
    }

    /// Numbered in rising order of the keys. They cannot be looked up.
    pub fn sorted(keys: &Frame) -> Result<Self> {
        let of_row = keys.ranks()?;
        Ok(Self { count: of_row.iter().max().map_or(0, |&last| last as usize + 1), of_row, numberings: Vec::new() })
    }

    /// The group of each row of another table, or [`ABSENT`].
    pub fn find(&self, rows: usize, keys: &[&Column]) -> Result<Vec<u32>> {
        self.numberings.iter().zip(keys).try_fold(vec![0; rows], |groups, ((own, pairs), key)| {
            let numbers = own.find(&as_key(key)?);
            let paired = pairs.as_ref().map(|pairs| pairs.find(&paired(&groups, &numbers, own.count)));
            Ok(paired.unwrap_or(numbers))
        })
    }

    /// Each group's first row.
    pub fn first_rows(&self) -> Vec<u32> {
        let mut rows = vec![0; self.count];
        self.of_row.iter().enumerate().rev().for_each(|(row, &group)| rows[group as usize] = row as u32);
        rows
    }

    /// Sorts the rows' items into their groups, keeping their order in each. A row may have none.
    pub fn members<T: Copy + Default>(&self, item: impl Fn(usize) -> Option<T>) -> Members<T> {
        let items = || self.of_row.iter().enumerate().filter_map(|(row, &group)| Some((group as usize, item(row)?)));
        let mut bounds = vec![0; self.count + 2];
        items().for_each(|(group, _)| bounds[group + 2] += 1);
        for group in 2..bounds.len() {
            bounds[group] += bounds[group - 1];
        }
        let mut sorted = vec![T::default(); bounds[self.count + 1] as usize];
        for (group, item) in items() {
            sorted[bounds[group + 1] as usize] = item;
            bounds[group + 1] += 1;
        }
        Members { items: sorted, bounds }
    }
}

pub struct Members<T> {
    items: Vec<T>,
    bounds: Vec<u32>,
}

impl<T> Members<T> {
    /// [`ABSENT`] has none.
    pub fn of(&self, group: u32) -> &[T] {
        match self.bounds.get(group as usize..group as usize + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// False where a value is null or NaN.
pub fn present(column: &Column) -> Result<Vec<bool>> {
    Ok(match column.ty().is_float() {
        true => column.floats()?.iter().map(|value| !value.is_nan()).collect(),
        false => column.valid().unwrap_or_else(|| vec![true; column.len()]),
    })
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
