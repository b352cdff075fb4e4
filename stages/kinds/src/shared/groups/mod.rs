//! The one way to find the rows that have equal keys.
//!
//! Numbers are equal if their values are, whatever their types: -0 is 0, and no integer is rounded. All NaN are one
//! key, and null is another. For the keys `[7, -0.0, 7, NaN, 0]`, the rows' groups are `[0, 1, 0, 2, 1]`.

mod numbering;

pub use numbering::ABSENT;
use numbering::Numbering;

use cutflow_api::prelude::*;

/// The name of the column that holds an expression's values.
pub fn key_name(expr: &Expr) -> String {
    expr.as_column().map_or_else(|| expr.to_string(), str::to_owned)
}

/// A column for each expression.
pub fn evaluate_keys<'a>(frame: &Frame, by: impl IntoIterator<Item = &'a Expr>) -> Result<Frame> {
    let mut keys = Frame::new(frame.rows());
    for expr in by {
        let name = key_name(expr);
        if !keys.has(&name) {
            keys.set(name, frame.evaluate(expr)?);
        }
    }
    Ok(keys)
}

/// The groups of some rows, numbered as they first appear.
pub struct Groups {
    rows: usize,
    count: usize,
    /// Absent if there are no keys.
    of_row: Option<Vec<u32>>,
    levels: Vec<Level>,
}

/// How one more key divides the groups.
struct Level {
    values: Numbering,
    /// After the first key: the pairs of a group so far and a value.
    pairs: Option<Numbering>,
}

impl Groups {
    /// With no columns there is one group, even of no rows.
    pub fn of(keys: &Frame) -> Result<Self> {
        Self::new(keys.rows(), keys.columns().map(|(_, column)| column))
    }

    /// As [`Self::of`], for columns that need no names.
    pub fn new<'a>(rows: usize, keys: impl IntoIterator<Item = &'a Column>) -> Result<Self> {
        ensure!(rows < ABSENT as usize, "{rows} rows are more than the {} that one task can hold", ABSENT - 1);
        let mut groups = Self { rows, count: 1, of_row: None, levels: Vec::new() };
        for key in keys {
            let (values, mut numbers) = Numbering::of(key)?;
            let mut level = Level { values, pairs: None };
            if let Some(so_far) = &groups.of_row {
                let (pairs, pair_numbers) = Numbering::of(&paired(so_far, &numbers, level.values.count))?;
                level.pairs = Some(pairs);
                numbers = pair_numbers;
            }
            groups.count = level.pairs.as_ref().unwrap_or(&level.values).count as usize;
            groups.of_row = Some(numbers);
            groups.levels.push(level);
        }
        Ok(groups)
    }

    /// Groups whose numbers are known already. Keys cannot be looked up in them.
    pub fn numbered(of_row: Vec<u32>, count: usize) -> Self {
        Self { rows: of_row.len(), count, of_row: Some(of_row), levels: Vec::new() }
    }

    /// The same groups, with just these rows in them.
    pub fn take(&self, rows: &[u32]) -> Self {
        let of_row = self.of_row().map(|of_row| rows.iter().map(|&row| of_row[row as usize]).collect());
        Self { rows: rows.len(), count: self.count, of_row, levels: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Each row's group. Absent if there are no keys.
    pub fn of_row(&self) -> Option<&[u32]> {
        self.of_row.as_deref()
    }

    #[inline]
    pub fn group(&self, row: usize) -> usize {
        self.of_row().map_or(0, |of_row| of_row[row] as usize)
    }

    /// The group of each row of another table, or [`ABSENT`].
    pub fn find(&self, keys: &Frame) -> Result<Vec<u32>> {
        self.find_columns(keys.rows(), keys.columns().map(|(_, column)| column))
    }

    /// As [`Self::find`], for columns that need no names.
    pub fn find_columns<'a>(&self, rows: usize, keys: impl IntoIterator<Item = &'a Column>) -> Result<Vec<u32>> {
        let mut found = Vec::new();
        for (level, key) in self.levels.iter().zip(keys) {
            let numbers = level.values.find(key)?;
            found = match &level.pairs {
                Some(pairs) => pairs.find(&paired(&found, &numbers, level.values.count))?,
                None => numbers,
            };
        }
        found.resize(rows, 0);
        Ok(found)
    }

    /// Each group's first row.
    pub fn first_rows(&self) -> Vec<u32> {
        let mut rows = vec![0; self.count];
        let mut next = 0;
        for (row, &group) in (0..).zip(self.of_row().unwrap_or_default()) {
            let Some(first) = rows.get_mut(next) else { break };
            // Written each time and kept only for a new group, since a branch would often be mispredicted.
            *first = row;
            next += usize::from(group as usize == next);
        }
        rows
    }

    /// A row for each group, from the `keys` that the groups were made of. A zero has no sign.
    pub fn keys(&self, keys: &Frame) -> Frame {
        let mut distinct = Frame::new(self.count);
        let rows = self.first_rows();
        for (field, column) in keys.columns() {
            distinct.set(&field.name, without_negative_zero(column.take(&rows)));
        }
        distinct
    }

    /// A state for each group, to which `add` has added the items of its rows, in order.
    #[inline(always)]
    pub fn fold<S: Clone, T>(&self, start: S, items: impl Iterator<Item = T>, add: impl Fn(&mut S, T)) -> Vec<S> {
        let Some(of_row) = self.of_row() else {
            let mut state = start;
            for item in items.take(self.rows) {
                add(&mut state, item);
            }
            return vec![state];
        };
        let mut states = vec![start; self.count];
        for (&group, item) in of_row.iter().zip(items) {
            add(&mut states[group as usize], item);
        }
        states
    }

    /// The number of rows in each group.
    pub fn sizes(&self) -> Vec<u32> {
        self.fold(0, 0..self.rows, |size, _| *size += 1)
    }

    /// Each group's rows, in rising order.
    pub fn members(&self) -> Members<u32> {
        self.gather(0..self.rows as u32)
    }

    /// Sorts the rows' items into their groups, keeping their order in each.
    pub fn gather<T: Copy + Default>(&self, items: impl Iterator<Item = T>) -> Members<T> {
        let mut bounds = vec![0; self.count + 1];
        for (group, size) in self.sizes().into_iter().enumerate() {
            bounds[group + 1] = bounds[group] + size;
        }
        let Some(of_row) = self.of_row() else { return Members { items: items.collect(), bounds } };
        let mut next = bounds.clone();
        let mut sorted = vec![T::default(); self.rows];
        for (&group, item) in of_row.iter().zip(items) {
            let place = &mut next[group as usize];
            sorted[*place as usize] = item;
            *place += 1;
        }
        Members { items: sorted, bounds }
    }
}

/// Deals the rows to `count` buckets, so that equal keys share a bucket and each bucket can be grouped on its own.
pub fn buckets(keys: &Frame, count: usize) -> Result<Members<u32>> {
    let mut buckets = vec![0u32; keys.rows()];
    for (seed, (_, column)) in (0..).zip(keys.columns()) {
        for (bucket, hash) in buckets.iter_mut().zip(numbering::hashes(column, seed)?) {
            *bucket ^= hash;
        }
    }
    for bucket in &mut buckets {
        *bucket = ((u64::from(*bucket) * count as u64) >> u32::BITS) as u32;
    }
    Ok(Groups::numbered(buckets, count).members())
}

/// One integer for each pair. A pair with an absent half gets one that no other pair has.
fn paired(firsts: &[u32], seconds: &[u32], second_count: u32) -> Column {
    let pair = |(&first, &second): (&u32, &u32)| match first == ABSENT || second == ABSENT {
        true => u64::MAX,
        false => u64::from(first) * u64::from(second_count) + u64::from(second),
    };
    Column::from(Vec::from_iter(firsts.iter().zip(seconds).map(pair)))
}

fn without_negative_zero(column: Column) -> Column {
    let unsigned = if let Some(values) = column.values::<f64>() {
        Column::from(Vec::from_iter(values.iter().map(|value| value + 0.0)))
    } else if let Some(values) = column.values::<f32>() {
        Column::from(Vec::from_iter(values.iter().map(|value| value + 0.0)))
    } else {
        return column;
    };
    unsigned.with_valid(&column.valid().unwrap_or_default())
}

/// Something of each row, group by group.
pub struct Members<T> {
    items: Vec<T>,
    bounds: Vec<u32>,
}

impl<T> Members<T> {
    /// [`ABSENT`] has none.
    #[inline]
    pub fn of(&self, group: u32) -> &[T] {
        match self.bounds.get(group as usize..group as usize + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_are_one_key_and_so_are_nans() {
        let floats = vec![Some(-0.0), Some(f64::NAN), Some(0.0), None, Some(-f64::NAN), Some(0.5), None];
        let keys = Frame::new(7).with("x", floats);
        let groups = Groups::of(&keys).unwrap();
        assert_eq!(groups.of_row().unwrap(), [0, 1, 0, 2, 1, 3, 2]);
        assert_eq!(groups.keys(&keys).column("x").unwrap().get(0).to_string(), "0.0");
        assert_eq!(groups.members().of(1), [1, 4]);
    }

    #[test]
    fn integers_are_matched_exactly_across_types() {
        let large = 1u64 << 53;
        let groups = Groups::new(4, [&Column::from(vec![large, large + 1, 1 << 63, u64::MAX])]).unwrap();
        let floats = Column::from(vec![large as f64, (1u64 << 63) as f64, u64::MAX as f64]);
        assert_eq!(groups.find_columns(3, [&floats]).unwrap(), [0, 2, ABSENT]);
        let signed = Column::from(vec![large as i64 + 1, -1, i64::MIN]);
        assert_eq!(groups.find_columns(3, [&signed]).unwrap(), [1, ABSENT, ABSENT]);
    }
}
