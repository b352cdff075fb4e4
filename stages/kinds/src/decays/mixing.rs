//! Chooses the events that exchange tracks for mixed pairs.
//!
//! Events are put in the order of their ids and cut into pools, within which those of like size are matched. A hash of
//! the id says where a pool starts. So neither the order of the events nor their division into files plays a part, and
//! more events change only the pools that they fall into.

use cutflow_api::events::{EventId, stretches};
use cutflow_api::prelude::*;

use super::pairing::Grouped;

/// The mean number of events in a pool. Larger pools match the sizes better.
const POOL_EVENTS: f64 = 256.0;
/// Keeps the pools apart from any sample or split of the same events.
const SEED: u64 = 0x006d_6978_6564;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    /// The first column of an id that has several. A pool lies within one run.
    run: EventId,
    id: EventId,
    tracks: usize,
    event: usize,
}

/// For each event, the one that gives it negative tracks. Event `i` has the rows `bounds[i]..bounds[i + 1]`.
pub fn donors(tracks: &Frame, id: &[String], bounds: &[usize], vertices: &Grouped) -> Result<Vec<Option<usize>>> {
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

    let mut donors = vec![None; bounds.len() - 1];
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
fn mix(members: &[Member], donors: &mut [Option<usize>]) {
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
fn match_by_size(mut pool: Vec<Member>, donors: &mut [Option<usize>]) {
    pool.sort_by_key(|member| member.tracks);
    let mut rest = &pool[..];
    while rest.len() > 1 {
        let size = if rest.len() == 3 { 3 } else { 2 };
        for place in 0..size {
            donors[rest[place].event] = Some(rest[(place + 1) % size].event);
        }
        rest = &rest[size..];
    }
}
