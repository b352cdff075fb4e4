//! Divides the rows of a scan, and those of its total, into the groups of `by`.

use foldhash::{HashMap, HashMapExt};

use cutflow_api::events::draw_by_values;
use cutflow_api::prelude::*;

const MAX_GROUPS: usize = 10_000;

/// Whether a key divides the total too.
pub fn divides(key: &Expr, total: &Schema) -> bool {
    !key.columns().is_empty() && key.columns().iter().all(|column| total.has(column))
}

fn name(key: &Expr) -> String {
    key.as_column().map_or_else(|| key.to_string(), str::to_owned)
}

/// The rows that share their values in some columns.
pub struct Groups {
    /// A row for each group, in rising order.
    pub keys: Frame,
    /// For each group, its rows in the table and in the total. Absent where they are all.
    pub rows: Vec<[Option<Vec<u32>>; 2]>,
}

impl Groups {
    pub fn new(table: &Frame, total: Option<&Frame>, by: &[Expr]) -> Result<Self> {
        if by.is_empty() {
            return Ok(Self { keys: Frame::new(1), rows: vec![[None, None]] });
        }
        let mut keys = Frame::new(table.rows());
        for key in by {
            keys.set(name(key), table.evaluate(key)?);
        }
        let mut groups: Vec<Vec<u32>> = rows_by_hash(&keys)?.into_values().collect();
        ensure!(
            groups.len() <= MAX_GROUPS,
            "`by` makes {} groups, and a scan takes {MAX_GROUPS} at most",
            groups.len()
        );
        groups.sort_unstable_by_key(|rows| rows[0]);
        let keys = keys.take(&groups.iter().map(|rows| rows[0]).collect::<Vec<_>>());
        let order = keys.sorted_rows()?;
        let keys = keys.take(&order);

        let mut totals = vec![None; keys.rows()];
        if let Some(total) = total.filter(|total| by.iter().any(|key| divides(key, total.schema()))) {
            let (mut ours, mut theirs) = (Frame::new(keys.rows()), Frame::new(total.rows()));
            for key in by.iter().filter(|key| divides(key, total.schema())) {
                let name = &name(key);
                let (a, b) = (keys.column(name)?, total.evaluate(key)?);
                let ty = a
                    .ty()
                    .widen(b.ty())
                    .with_context(|| format!("`{name}` is {}, but {} in `total`", a.ty(), b.ty()))?;
                ours.set(name, a.cast(&ty)?);
                theirs.set(name, b.cast(&ty)?);
            }
            let rows = rows_by_hash(&theirs)?;
            totals =
                hashes(&ours)?.into_iter().map(|hash| Some(rows.get(&hash).cloned().unwrap_or_default())).collect();
        }
        let rows = order
            .into_iter()
            .zip(totals)
            .map(|(group, total)| [Some(std::mem::take(&mut groups[group as usize])), total]);
        Ok(Self { keys, rows: rows.collect() })
    }
}

fn hashes(keys: &Frame) -> Result<Vec<u64>> {
    let with_nulls = |(_, column): (&Field, &Column)| {
        [column.clone(), column.valid().unwrap_or_else(|| vec![true; keys.rows()]).into()]
    };
    let columns: Vec<Column> = keys.columns().flat_map(with_nulls).collect();
    Ok(draw_by_values(keys.rows(), &columns, 0)?.into_iter().map(f64::to_bits).collect())
}

fn rows_by_hash(keys: &Frame) -> Result<HashMap<u64, Vec<u32>>> {
    let mut rows = HashMap::<u64, Vec<u32>>::new();
    hashes(keys)?.into_iter().enumerate().for_each(|(row, hash)| rows.entry(hash).or_default().push(row as u32));
    Ok(rows)
}
