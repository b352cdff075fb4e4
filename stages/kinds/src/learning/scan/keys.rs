//! Ties the rows of a scan to their events and their particles.

use std::borrow::Cow;

use cutflow_expr::Values;
use cutflow_learn::scan::NO_PARTICLE;
use foldhash::HashMap;
use rayon::prelude::*;

use cutflow_api::events::stretches;
use cutflow_api::prelude::*;

/// Each row's event, numbered from 0 in the order of meeting them, in the table and then in the total.
pub struct EventNumbers<'a> {
    columns: &'a [String],
    pub of_table: Vec<u32>,
    pub of_total: Vec<u32>,
    count: usize,
}

impl<'a> EventNumbers<'a> {
    pub fn new(table: &Frame, total: Option<&Frame>, columns: &'a [String]) -> Result<Self> {
        let (of_table, of_total) = rayon::join(
            || stretches(table, columns),
            || total.map_or(Ok(Vec::new()), |total| stretches(total, columns)),
        );
        let mut known = HashMap::default();
        let [of_table, of_total] = [of_table?, of_total?].map(|stretches| {
            let mut numbers = Vec::with_capacity(stretches.last().map_or(0, |(_, rows)| rows.end));
            for (id, rows) in stretches {
                let next = known.len() as u32;
                numbers.resize(rows.end, *known.entry(id).or_insert(next));
            }
            numbers
        });
        Ok(Self { columns, of_table, of_total, count: known.len() })
    }

    /// Without an id, rows with the same number are an event, and so is each particle of the total.
    pub fn of_rows(of_table: Vec<u32>, particles: usize) -> Self {
        let first = of_table.iter().max().map_or(0, |last| last + 1);
        Self {
            columns: &[],
            of_table,
            of_total: (first..).take(particles).collect(),
            count: first as usize + particles,
        }
    }
}

/// For each signal row, the row of `total` with the same values in `columns`. The last column is the particle, and it is
/// searched for among the few that share the others. `known` may already have numbered those.
pub fn particles(
    table: &Frame,
    labels: &[bool],
    total: &Frame,
    columns: &[String],
    known: Option<&EventNumbers>,
) -> Result<Vec<u32>> {
    let (particle, event) = columns.split_last().context("`match` names no column")?;
    let events = match known.filter(|known| known.columns == event) {
        Some(known) => known,
        None => &EventNumbers::new(table, Some(total), event)?,
    };
    let total_ids = integers(total, particle)?;
    let ids = integers(table, particle)?;
    let valid = table.column(particle)?.valid();
    ensure!(total.column(particle)?.null_count() == 0, "column `{particle}` of `total` has missing values");

    // The rows of the total event by event, and within each by particle.
    let mut starts = vec![0; events.count + 2];
    for &event in events.of_total.iter() {
        starts[event as usize + 2] += 1;
    }
    for event in 1..starts.len() {
        starts[event] += starts[event - 1];
    }
    let mut sorted = vec![0; total.rows()];
    let id_of = |&row: &u32| total_ids[row as usize];
    for (row, &event) in (0..).zip(&events.of_total) {
        sorted[starts[event as usize + 1]] = row;
        starts[event as usize + 1] += 1;
    }
    for event in starts.windows(2) {
        let rows = &mut sorted[event[0]..event[1]];
        if !rows.is_sorted_by(|a, b| id_of(a) < id_of(b)) {
            rows.sort_by_key(id_of);
            if let Some([row, twin]) = rows.windows(2).find(|pair| id_of(&pair[0]) == id_of(&pair[1])) {
                let columns = columns.join(" and ");
                bail!("rows {row} and {twin} of `total` have the same {columns}; `match` must name one particle");
            }
        }
    }
    let find = |row: usize| {
        let event = events.of_table[row] as usize;
        let rows = &sorted[starts[event]..starts[event + 1]];
        let usable = labels[row] & valid.as_ref().is_none_or(|valid| valid[row]);
        let found = rows.get(rows.partition_point(|other| id_of(other) < ids[row]));
        found.map_or(NO_PARTICLE, |found| if usable & (id_of(found) == ids[row]) { *found } else { NO_PARTICLE })
    };
    Ok((0..table.rows()).into_par_iter().with_min_len(1 << 14).map(find).collect())
}

/// What lies under a null is arbitrary.
fn integers<'a>(frame: &'a Frame, name: &str) -> Result<Cow<'a, [i64]>> {
    let column = frame.column(name)?;
    Ok(match column.input().map(|input| input.values) {
        Some(Values::Int(values)) => values,
        Some(Values::Unsigned(values)) => values.iter().map(|&value| value as i64).collect(),
        _ => {
            let cast = column.cast(&Type::I64).with_context(|| format!("column `{name}`"))?;
            cast.values().context("a cast gives its type")?.to_vec().into()
        }
    })
}

/// For a table with no `total`: its distinct particles, each as the first signal row that has it.
pub fn own_particles(table: &Frame, labels: &[bool], columns: &[String]) -> Result<Vec<u32>> {
    let rows: Vec<u32> = (0..table.rows() as u32).filter(|&row| labels[row as usize]).collect();
    let mut firsts = Vec::new();
    for (number, &row) in
        EventNumbers::new(&table.select(columns)?.take(&rows), None, columns)?.of_table.into_iter().zip(&rows)
    {
        if number as usize == firsts.len() {
            firsts.push(row);
        }
    }
    Ok(firsts)
}
