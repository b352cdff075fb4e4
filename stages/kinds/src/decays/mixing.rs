//! Chooses the events that lend one another tracks for mixed pairs.
//!
//! Events are put in the order of their ids, so neither their order in the table nor their division into files plays a
//! part. With classes, each takes the next few of its class. Without, they are cut into pools, within which those of
//! like size are matched. A hash of the id says where a pool starts, so more events change only the pools that they
//! fall into.

use cutflow_api::events::{EventId, stretches};
use cutflow_api::prelude::*;

use super::pairing::Grouped;
use crate::shared::groups::Groups;

/// The mean number of events in a pool. Larger pools match the sizes better.
const POOL_EVENTS: f64 = 256.0;
/// Keeps the pools apart from any sample or split of the same events.
const SEED: u64 = 0x006d_6978_6564;
const MOST_DEPTH: usize = 100;
/// In a class's expression, the number of the event's tracks.
const MULTIPLICITY: &str = "multiplicity";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Mixing {
    /// Events are mixed only if each of these is the same for them, as in `[floor(z / 2), floor(multiplicity / 10)]`.
    /// They see the event's first vertex, or without that input its first track, and `multiplicity`, its number of tracks.
    #[serde(default)]
    by: Vec<Expr>,
    /// How many others each event is mixed with.
    #[serde(default = "one")]
    depth: usize,
}

fn one() -> usize {
    1
}

impl Mixing {
    /// `input` describes the events.
    pub fn plan(&self, plan: &mut Plan<'_>, input: &str) {
        plan.require((1..=MOST_DEPTH).contains(&self.depth), "mix.depth", format_args!("this is 1 to {MOST_DEPTH}"));
        let mut visible = plan.schema(input).clone();
        if !visible.has(MULTIPLICITY) {
            visible = visible.with(MULTIPLICITY, Type::I64);
        }
        for (index, class) in self.by.iter().enumerate() {
            let at = format!("mix.by.{index}");
            if let Some(field) = plan.expression_in(input, &visible, class, &at) {
                plan.require(
                    field.ty.value_type().is_some(),
                    at,
                    format_args!("`{class}` is {}, not a class", field.ty),
                );
            }
        }
    }

    fn donors(&self, members: &[Member], events: &EventsToMix<'_>) -> Result<Vec<Vec<usize>>> {
        let mut described = match events.vertex_table {
            Some(table) => {
                table.take(&Vec::from_iter(members.iter().map(|member| events.vertices.of(member.event)[0])))
            }
            None => {
                events.tracks.take(&Vec::from_iter(members.iter().map(|member| events.bounds[member.event] as u32)))
            }
        };
        if !described.has(MULTIPLICITY) {
            described.set(MULTIPLICITY, Vec::from_iter(members.iter().map(|member| member.tracks as i64)));
        }
        let values = self.by.iter().map(|class| described.evaluate(class)).collect::<Result<Vec<_>>>()?;
        let classes = Groups::new(members.len(), &values)?;
        let events_of_class = classes.gather(members.iter().map(|member| member.event));
        let mut donors = vec![Vec::new(); events.bounds.len() - 1];
        for class in 0..classes.count() as u32 {
            let class = events_of_class.of(class);
            for (place, &event) in class.iter().enumerate() {
                donors[event].extend((1..class.len()).take(self.depth).map(|step| class[(place + step) % class.len()]));
            }
        }
        Ok(donors)
    }
}

/// Event `i` has the rows `bounds[i]..bounds[i + 1]` of `tracks`.
pub struct EventsToMix<'a> {
    pub tracks: &'a Frame,
    pub id: &'a [String],
    pub bounds: &'a [usize],
    pub vertices: &'a Grouped,
    pub vertex_table: Option<&'a Frame>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    /// The first column of an id that has several. A pool lies within one run.
    run: EventId,
    id: EventId,
    tracks: usize,
    event: usize,
}

/// For each event, those that lend it their tracks.
pub fn donors(events: &EventsToMix<'_>, mixing: Option<&Mixing>) -> Result<Vec<Vec<usize>>> {
    let EventsToMix { tracks, id, bounds, vertices, .. } = *events;
    let runs = stretches(tracks, if id.len() > 1 { &id[..1] } else { &[] })?;
    let ids = stretches(tracks, id)?;
    let mut members = Vec::new();
    for event in vertices.events() {
        let rows = bounds[event]..bounds[event + 1];
        if rows.is_empty() || vertices.of(event).is_empty() {
            continue;
        }
        members.push(Member {
            run: runs[runs.partition_point(|(_, run)| run.end <= rows.start)].0,
            id: ids[ids.partition_point(|(_, stretch)| stretch.end <= rows.start)].0,
            tracks: rows.len(),
            event,
        });
    }
    members.sort_unstable();
    if let Some(mixing) = mixing {
        return mixing.donors(&members, events);
    }

    let mut donors = vec![Vec::new(); bounds.len() - 1];
    let mut alone_in_their_runs = Vec::new();
    for run in members.chunk_by(|a, b| a.run == b.run) {
        match run {
            [member] => alone_in_their_runs.push(*member),
            _ => mix(run, &mut donors),
        }
    }
    mix(&alone_in_their_runs, &mut donors);
    Ok(donors)
}

/// Cuts `members` into pools of at least two events, and matches the events of each.
fn mix(members: &[Member], donors: &mut [Vec<usize>]) {
    let mut pool = Vec::new();
    for (place, member) in members.iter().enumerate() {
        let is_last = place + 1 == members.len();
        if pool.len() > 1 && !is_last && member.id.draw(SEED) * POOL_EVENTS < 1.0 {
            match_by_size(std::mem::take(&mut pool), donors);
        }
        pool.push(*member);
    }
    match_by_size(pool, donors);
}

/// Neighbours in size exchange tracks. Of an odd number, the last three pass theirs round.
fn match_by_size(mut pool: Vec<Member>, donors: &mut [Vec<usize>]) {
    pool.sort_by_key(|member| member.tracks);
    let mut rest = &pool[..];
    while rest.len() > 1 {
        let size = if rest.len() == 3 { 3 } else { 2 };
        for place in 0..size {
            donors[rest[place].event].push(rest[(place + 1) % size].event);
        }
        rest = &rest[size..];
    }
}
