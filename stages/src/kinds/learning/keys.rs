//! Ties the rows of a scan to their groups, their events and their particles.

use cutflow_expr::Values;
use cutflow_learn::scan::NO_PARTICLE;
use foldhash::{HashMap, HashMapExt};

use crate::events::{EventId, draw_by_values, stretches};
use crate::prelude::*;

const MAX_GROUPS: usize = 10_000;

/// Numbers ids from 0, in the order of meeting them.
#[derive(Default)]
pub struct Numbering(HashMap<EventId, u32>);

impl Numbering {
    pub fn of(&mut self, frame: &Frame, columns: &[String]) -> Result<Vec<u32>> {
        let mut numbers = Vec::with_capacity(frame.rows());
        for (id, rows) in stretches(frame, columns)? {
            let next = self.0.len() as u32;
            numbers.resize(rows.end, *self.0.entry(id).or_insert(next));
        }
        Ok(numbers)
    }
}

/// For each true row, the row of `total` with the same values in `columns`. The last column is the particle, and it is
/// searched for among the few that share the others.
pub fn particles(table: &Frame, labels: &[bool], total: &Frame, columns: &[String]) -> Result<Vec<u32>> {
    let (particle, event) = columns.split_last().context("`match` names no column")?;
    let mut numbering = Numbering::default();
    let (total_events, events) = (numbering.of(total, event)?, numbering.of(table, event)?);
    let (total_ids, (ids, known)) = (whole_numbers(total, particle)?, whole_numbers(table, particle)?);
    ensure!(total_ids.1.is_none(), "column `{particle}` of `total` has missing values");

    let mut sorted: Vec<(u32, i64, u32)> =
        (0..total.rows()).map(|row| (total_events[row], total_ids.0[row], row as u32)).collect();
    sorted.sort_unstable();
    let (mut starts, mut ids_by_event) = (vec![0; numbering.0.len() + 1], Vec::with_capacity(sorted.len()));
    for (place, &(event, id, row)) in sorted.iter().enumerate() {
        if let Some(&(_, _, twin)) = sorted.get(place + 1).filter(|next| (next.0, next.1) == (event, id)) {
            bail!(
                "rows {row} and {twin} of `total` have the same {}; `match` must name one particle",
                columns.join(" and ")
            );
        }
        starts[event as usize + 1] += 1;
        ids_by_event.push(id);
    }
    (1..starts.len()).for_each(|event| starts[event] += starts[event - 1]);
    let find = |row: usize| {
        let (start, end) = (starts[events[row] as usize], starts[events[row] as usize + 1]);
        let usable = labels[row] && known.as_ref().is_none_or(|known| known[row]);
        let place = usable.then(|| ids_by_event[start..end].binary_search(&ids[row]).ok()).flatten();
        place.map_or(NO_PARTICLE, |place| sorted[start + place].2)
    };
    Ok((0..table.rows()).map(find).collect())
}

/// The values, and which are not null.
fn whole_numbers(frame: &Frame, name: &str) -> Result<(Vec<i64>, Option<Vec<bool>>)> {
    let column = frame.column(name)?;
    let column = if column.ty().is_whole() {
        column.clone()
    } else {
        column.cast(&Type::I64).with_context(|| format!("column `{name}`"))?
    };
    let values = match column.input().map(|input| input.values) {
        Some(Values::Int(values)) => values.into_owned(),
        Some(Values::Unsigned(values)) => values.iter().map(|&value| value as i64).collect(),
        _ => bail!("column `{name}` is not of whole numbers"),
    };
    Ok((values, column.valid()))
}

/// For a table with no `total`: its distinct particles, each as the first true row that has it.
pub fn own_particles(table: &Frame, labels: &[bool], columns: &[String]) -> Result<Vec<u32>> {
    let rows: Vec<u32> = (0..table.rows() as u32).filter(|&row| labels[row as usize]).collect();
    let mut firsts = Vec::new();
    for (number, &row) in Numbering::default().of(&table.select(columns)?.take(&rows), columns)?.into_iter().zip(&rows)
    {
        if number as usize == firsts.len() {
            firsts.push(row);
        }
    }
    Ok(firsts)
}

/// The rows that share their values in some columns.
pub struct Groups {
    /// A row for each group, in rising order.
    pub keys: Frame,
    /// For each group, its rows in the table and in the total. Absent where they are all.
    pub rows: Vec<[Option<Vec<u32>>; 2]>,
}

impl Groups {
    /// `total` is divided by those of the columns that it has.
    pub fn new(table: &Frame, total: Option<&Frame>, by: &[String]) -> Result<Self> {
        if by.is_empty() {
            return Ok(Self { keys: Frame::new(1), rows: vec![[None, None]] });
        }
        let keys = table.select(by)?;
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
        if let Some(total) = total.filter(|total| by.iter().any(|name| total.has(name))) {
            let (mut ours, mut theirs) = (Frame::new(keys.rows()), Frame::new(total.rows()));
            for name in by.iter().filter(|name| total.has(name)) {
                let (a, b) = (keys.column(name)?, total.column(name)?);
                let ty = a
                    .ty()
                    .widen(b.ty())
                    .with_context(|| format!("column `{name}` is {}, but {} in `total`", a.ty(), b.ty()))?;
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
