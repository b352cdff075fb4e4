//! Finds the simulated particle behind a decay candidate or a track.

use std::borrow::Cow;
use std::ops::Range;

use cutflow_particles::{Chain, Particle};
use cutflow_table::{Lists, Number};

use cutflow_api::prelude::*;

/// The particle of a background row.
pub const NONE: i64 = -1;
const PHOTON: i64 = 22;
/// At most so many resonances lie between a decay and a product. Generators list many copies of one particle.
const MOST_RESONANCES: usize = 100;
/// This much slack lets 7 hits of 10 count as 70%.
const ROUNDING: f64 = 1e-9;

/// The rows of each event in `table` and in `truth`.
fn events(task: &Task) -> Result<impl Iterator<Item = (Range<usize>, Range<usize>)>> {
    let bounds = task.events("table")?.windows(2).zip(task.events("truth")?.windows(2));
    Ok(bounds.map(|(rows, truth)| (rows[0]..rows[1], truth[0]..truth[1])))
}

/// A column's integers, with [`NONE`] for null.
fn ids(column: &Column) -> Result<Cow<'_, [i64]>> {
    let Some(valid) = column.valid() else { return column.numbers() };
    let column = column.cast(&Type::I64)?;
    let ids = column.values::<i64>().context("a cast gives its type")?;
    Ok(ids.iter().zip(valid).map(|(&id, valid)| if valid { id } else { NONE }).collect())
}

fn named_ids<'a>(frame: &'a Frame, name: &str) -> Result<Cow<'a, [i64]>> {
    ids(frame.column(name)?).with_context(|| format!("column `{name}`"))
}

/// The first place in `sorted` whose id is not below `id`. Ids often count up from the first, so that is tried first.
#[inline(always)]
fn place<T>(sorted: &[T], id: i64, id_of: impl Fn(&T) -> i64) -> usize {
    let guess = sorted.first().map_or(0, |first| id.wrapping_sub(id_of(first)) as usize);
    match sorted.get(guess) {
        Some(found) if id_of(found) == id && (guess == 0 || id_of(&sorted[guess - 1]) < id) => guess,
        _ => sorted.partition_point(|other| id_of(other) < id),
    }
}

/// The simulated particles of one event.
struct Family<'a> {
    pdg: &'a [i64],
    parent: &'a [i64],
    /// Each one's id and its row.
    sorted: &'a [(i64, usize)],
}

impl Family<'_> {
    #[inline(always)]
    fn row_of(&self, id: i64) -> Option<usize> {
        let at = place(self.sorted, id, |entry| entry.0);
        self.sorted.get(at).filter(|entry| entry.0 == id && id >= 0).map(|entry| entry.1)
    }

    /// The id of the particle that decayed as `chain` says, into `ends`.
    fn origin(&self, chain: &Chain, mut ends: &[i64]) -> Option<i64> {
        let is_wanted = |id: i64| Some(self.pdg[self.row_of(id)?] == i64::from(chain.particle.pdg));
        if chain.products.is_empty() {
            return is_wanted(ends[0])?.then_some(ends[0]);
        }
        let mut products = Vec::new();
        for product in &chain.products {
            let own = ends.split_off(..product.ends())?;
            let mut id = self.origin(product, own);
            // The products of a K0S keep their order when its parent is conjugated.
            if id.is_none() && product.particle.is_own_antiparticle() {
                id = self.origin(&product.conjugate(), own);
            }
            products.push(id.filter(|id| !products.contains(id))?);
        }
        let mut origin = None;
        // The origin, and the resonances between it and the products.
        let mut decayed = Vec::new();
        for &product in &products {
            let mut id = self.parent[self.row_of(product)?];
            for _ in 0..MOST_RESONANCES {
                decayed.push(id);
                let row = self.row_of(id)?;
                if is_wanted(id)? || Particle::with_code(self.pdg[row]).is_some_and(|particle| particle.flies()) {
                    break;
                }
                id = self.parent[row];
            }
            if !is_wanted(id)? || *origin.get_or_insert(id) != id {
                return None;
            }
        }
        let is_missing = |&(id, row): &(i64, usize)| {
            decayed.contains(&self.parent[row])
                && self.pdg[row] != PHOTON
                && !products.contains(&id)
                && !decayed.contains(&id)
        };
        if self.sorted.iter().any(is_missing) { None } else { origin }
    }
}

/// Gives `find` each row's event and its daughters' ids.
fn match_rows(
    task: &Task,
    daughters: &[String],
    find: impl Fn(&Family<'_>, &[i64]) -> Option<i64>,
) -> Result<Vec<i64>> {
    let table = task.table("table")?;
    let truth = task.table("truth")?;
    let daughters: Vec<_> = daughters.iter().map(|name| named_ids(table, name)).collect::<Result<_>>()?;
    let particle = named_ids(truth, "particle")?;
    let pdg = named_ids(truth, "pdg")?;
    let parent = named_ids(truth, "parent")?;
    let mut found = vec![NONE; table.rows()];
    let mut sorted = Vec::new();
    let mut ids = Vec::new();
    for (rows, truth_rows) in events(task)? {
        sorted.clear();
        sorted.extend(truth_rows.map(|row| (particle[row], row)));
        sorted.sort_unstable();
        if let Some(twins) = sorted.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].0 >= 0) {
            bail!("`truth` lists particle {} twice in one event", twins[0].0);
        }
        let family = Family { pdg: &pdg, parent: &parent, sorted: &sorted };
        for row in rows {
            ids.clear();
            ids.extend(daughters.iter().map(|column| column[row]));
            found[row] = find(&family, &ids).unwrap_or(NONE);
        }
    }
    Ok(found)
}

/// For each row, the parent that its distinct daughters share, if that is of a wanted species.
pub fn parents(task: &Task, daughters: &[String], species: &[i64]) -> Result<Vec<i64>> {
    match_rows(task, daughters, |family, ids| {
        let shared = family.parent[family.row_of(ids[0])?];
        for (place, id) in ids.iter().enumerate().skip(1) {
            if ids[..place].contains(id) || family.parent[family.row_of(*id)?] != shared {
                return None;
            }
        }
        species.contains(&family.pdg[family.row_of(shared)?]).then_some(shared)
    })
}

/// For each row, the particle whose decay by this `chain`, or by its conjugate, made its daughters.
pub fn chains(task: &Task, daughters: &[String], chain: &Chain) -> Result<Vec<i64>> {
    let both = [chain, &chain.conjugate()];
    match_rows(task, daughters, |family, ids| both.iter().find_map(|chain| family.origin(chain, ids)))
}

/// For each track, the particle that made at least `fraction` of the hits in each segment that has any.
pub fn owners(task: &Task, segments: &[String], fraction: f64) -> Result<Vec<i64>> {
    let table = task.table("table")?;
    let truth = task.table("truth")?;
    let segments: Vec<Lists> = segments.iter().map(|name| table.lists(name)).collect::<Result<_>>()?;
    // The truth has a row for every hit of every event, so its columns are not widened if that can be helped.
    let narrow =
        segments.iter().map(|lists| &lists.values).chain([truth.column("hit")?]).all(|hits| *hits.ty() == Type::U32);
    let (rows, bounds) = if narrow { truth_rows::<u32>(task, &segments) } else { truth_rows::<i64>(task, &segments) }?;
    let makers = truth.column("particle")?.take(&rows);
    let makers = ids(&makers).context("column `particle`")?;

    let owner = |track: usize| {
        let makers_of = |segment: usize| {
            &makers[bounds[track * segments.len() + segment]..bounds[track * segments.len() + segment + 1]]
        };
        let hits = |segment: usize| segments[segment].range(track).len() as f64;
        let owns = |particle: i64, segment: usize| {
            makers_of(segment).iter().filter(|&&maker| maker == particle).count() as f64
                >= (fraction - ROUNDING) * hits(segment)
        };
        let first = (0..segments.len()).find(|&segment| hits(segment) > 0.0)?;
        makers_of(first)
            .iter()
            .copied()
            .find(|&particle| particle >= 0 && (0..segments.len()).all(|segment| owns(particle, segment)))
    };
    Ok((0..table.rows()).map(|track| owner(track).unwrap_or(NONE)).collect())
}

/// The rows of `truth` for the hits of each segment of each track, and where each segment's rows start.
/// A hit that several particles share has a row for each.
fn truth_rows<Hit: Number + Ord + Into<i64>>(task: &Task, segments: &[Lists]) -> Result<(Vec<u32>, Vec<usize>)> {
    let all_hits = task.table("truth")?.numbers::<Hit>("hit")?;
    let track_hits: Vec<_> = segments.iter().map(|lists| lists.values.numbers::<Hit>()).collect::<Result<_>>()?;
    let mut rows = Vec::new();
    let mut bounds = vec![0];
    let mut order = Vec::new();
    let mut sorted = Vec::new();
    for (tracks, truth_rows) in events(task)?.filter(|(tracks, _)| !tracks.is_empty()) {
        let mut hits = &all_hits[truth_rows.clone()];
        order.clear();
        if !hits.is_sorted() {
            order.extend(0..hits.len());
            order.sort_by_key(|&at| hits[at]);
            sorted.clear();
            sorted.extend(order.iter().map(|&at| hits[at]));
            hits = &sorted;
        }
        for track in tracks {
            for (lists, values) in segments.iter().zip(&track_hits) {
                for hit in &values[lists.range(track)] {
                    let first = place(hits, (*hit).into(), |&other| other.into());
                    let equal = (first..hits.len()).take_while(|&at| hits[at] == *hit);
                    rows.extend(equal.map(|at| (truth_rows.start + order.get(at).unwrap_or(&at)) as u32));
                }
                bounds.push(rows.len());
            }
        }
    }
    Ok((rows, bounds))
}
