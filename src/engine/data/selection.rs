//! Which rows a part takes from others: how that is stored, and how cuts of cuts are kept from nesting without end.

use anyhow::Result;
use cutflow_cache::{Hash, Links};
use cutflow_table::Column;

use super::load::Rows;
use super::store::Store;
use super::value::{Cell, Inherited, Part, Stored};

/// Loading a column costs a step for each level of nesting, so a deeper part is flattened.
const MAX_LEVELS: usize = 5;

/// `rows` of `chosen`.
pub fn pick(chosen: Option<Vec<u32>>, rows: Rows<'_>) -> Option<Vec<u32>> {
    match (chosen, rows) {
        (Some(chosen), Some(rows)) => Some(rows.iter().map(|&row| chosen[row as usize]).collect()),
        (chosen, rows) => chosen.or_else(|| rows.map(<[u32]>::to_vec)),
    }
}

/// Rising rows of the parts end to end, as each part's own.
pub fn by_source(from: &[Part], mut rows: &[u32]) -> Vec<Vec<u32>> {
    let mut end = 0;
    let share = |part: &Part| {
        let (start, own);
        (start, end) = (end, end + part.rows);
        (own, rows) = rows.split_at(rows.partition_point(|&row| row < end));
        own.iter().map(|row| row - start).collect()
    };
    from.iter().map(share).collect()
}

/// Leaves out the parts that none of `rows` lies in. Gives the others' positions, and renumbers the rows to suit.
pub fn trim(lengths: &[u32], rows: &mut [u32]) -> Vec<u32> {
    if lengths.len() <= 1 {
        return Vec::from_iter(0..lengths.len() as u32);
    }
    let ends: Vec<u32> = lengths.iter().scan(0, |end, length| Some((*end += length, *end).1)).collect();
    let part_of = |row: u32| ends.partition_point(|&end| end <= row);
    let (mut is_used, mut unused, mut last) = (vec![false; lengths.len()], lengths.len(), 0..0);
    for &row in &*rows {
        if unused > 0 && !last.contains(&row) {
            let part = part_of(row);
            unused -= usize::from(!std::mem::replace(&mut is_used[part], true));
            last = ends[part] - lengths[part]..ends[part];
        }
    }
    let left_out = lengths.iter().zip(&is_used).map(|(&length, &is_used)| if is_used { 0 } else { length });
    let shifts: Vec<u32> = left_out.scan(0, |shift, length| Some((*shift += length, *shift).1)).collect();
    if shifts.iter().zip(&is_used).any(|(&shift, &is_used)| is_used && shift > 0) {
        rows.iter_mut().for_each(|row| *row -= shifts[part_of(*row)]);
    }
    (0..).zip(is_used).filter_map(|(part, is_used)| is_used.then_some(part)).collect()
}

/// The one part that this one takes rows of, and which.
fn sole_source(part: &Part) -> Option<(&Part, Option<&Stored>)> {
    match &part.rest {
        Some(Inherited::Take { from, rows, mixes: false }) if let [source] = &from[..] => Some((source, rows.as_ref())),
        _ => None,
    }
}

impl Store {
    /// Rising rows are stored as one bit for each row, where that is smaller than a list.
    pub fn put_selection(&self, rows: Vec<u32>) -> Result<Stored> {
        let words = rows.last().map_or(0, |&last| last as usize / 64 + 1);
        if 2 * words >= rows.len() || !rows.windows(2).fold(true, |rising, pair| rising & (pair[0] < pair[1])) {
            return self.put(&Column::from(rows).encode());
        }
        let (mut bits, mut word, mut at) = (vec![0u64; words], 0, 0);
        for row in rows {
            // Keeping the word in a register spares each row a wait for the last one's store.
            word = if row as usize / 64 == at { word } else { 0 } | 1 << (row % 64);
            at = row as usize / 64;
            bits[at] = word;
        }
        self.put(&Column::from(bits).encode())
    }

    pub fn selection(&self, stored: &Stored) -> Result<Vec<u32>> {
        let column = Column::decode(self.get(stored)?)?;
        let Some(bits) = column.values::<u64>() else { return Ok(column.numbers()?.into_owned()) };
        let mut rows = Vec::with_capacity(bits.iter().map(|word| word.count_ones() as usize).sum());
        for (first, mut word) in (0u32..).step_by(64).zip(bits.iter().copied()) {
            if word == u64::MAX {
                rows.extend((0..64).map(|bit| first + bit));
                continue;
            }
            let lowest = |_| (first + word.trailing_zeros(), word &= word - 1).0;
            rows.extend((0..bits[first as usize / 64].count_ones()).map(lowest));
        }
        Ok(rows)
    }

    /// Makes a deeply nested part take its rows straight from the deepest source, and stores the columns of the levels
    /// between afresh. Gives the record that remembers it.
    pub fn flatten(&self, part: &mut Part) -> Result<Option<Hash>> {
        if std::iter::successors(sole_source(part), |(source, _)| sole_source(source)).count() <= MAX_LEVELS {
            return Ok(None);
        }
        let record = self.key("flattened", &*part);
        *part = match self.recall(record) {
            Some(flat) => flat,
            None => {
                let (flat, mut links) = (self.flattened(part)?, Links::default());
                flat.objects(&mut links.objects);
                self.remember(record, &links, &flat).map(|()| flat)?
            }
        };
        Ok(Some(record))
    }

    fn flattened(&self, part: &Part) -> Result<Part> {
        let (mut own, mut level, mut rows) = (part.own.clone(), part, None);
        while let Some((source, chosen)) = sole_source(level) {
            rows = pick(chosen.map(|chosen| self.selection(chosen)).transpose()?, rows.as_deref());
            level = source;
            // `Part::keeping` has dropped the columns that a higher level hides.
            for (name, cell) in source.own.iter().filter(|_| sole_source(source).is_some()) {
                let stored = || self.put(&self.cell(cell, source.rows, rows.as_deref())?.encode()).map(Cell::Stored);
                own.push((name.clone(), if let Cell::Constant(_) = cell { cell.clone() } else { stored()? }));
            }
        }
        let rows = rows.map(|rows| self.put_selection(rows)).transpose()?;
        Ok(Part { own, rest: Some(Inherited::Take { from: vec![level.clone()], rows, mixes: false }), ..*part })
    }
}
