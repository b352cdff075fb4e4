//! The shares of inputs whose events lie in any order.
//!
//! Every stretch of rows is sent, by the hash of its id, to one of many small buckets. Each bucket learns where its events
//! first appear in the leading input, in a table that fits the processor's cache. Each stretch is then handed to the part
//! that owns its event, which sorts what it gets by first appearance. Each step takes time in proportion to the rows.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, ensure};
use cutflow_api::Rows;
use foldhash::HashMap;
use rayon::prelude::*;

use super::ordered::in_part_order;
use super::{Stretches, Survey};
use crate::engine::data::part::ANY_SOURCE;
use crate::engine::data::record::{Share, SharePiece};

const STRETCHES_IN_BUCKET: usize = 8192;
const MAX_BUCKETS: usize = 4096;
/// If tasks take rows from more parts than this on average, they all take from the whole table, which is held in memory.
const MAX_PARTS_FOR_A_TASK: usize = 3;
/// The first appearance of an event that the leading input lacks.
const UNOWNED: u64 = u64::MAX;

/// Items sorted by a small number, with where each number's items start.
struct Binned<T> {
    items: Vec<T>,
    starts: Vec<u32>,
}

impl<T: Copy> Binned<T> {
    /// Keeps the order of the items of one bin.
    fn new(bins: usize, items: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0u32; bins + 2];
        let mut any = None;
        for (bin, item) in items.clone() {
            starts[bin + 2] += 1;
            any = Some(item);
        }
        for bin in 2..starts.len() {
            starts[bin] += starts[bin - 1];
        }
        let mut sorted = any.map_or_else(Vec::new, |item| vec![item; starts[bins + 1] as usize]);
        for (bin, item) in items {
            sorted[starts[bin + 1] as usize] = item;
            starts[bin + 1] += 1;
        }
        Self { items: sorted, starts }
    }

    fn bin(&self, bin: usize) -> &[T] {
        &self.items[self.starts[bin] as usize..self.starts[bin + 1] as usize]
    }
}

/// One part of one input.
struct BucketedPart<const WORDS: usize> {
    input: usize,
    part: usize,
    stretches: Stretches,
    /// Each stretch's id and number, by bucket.
    buckets: Binned<([u64; WORDS], u32)>,
    /// For each stretch, where its event first appears: the leading part in the high half, and its stretch in the low.
    firsts: Vec<AtomicU64>,
}

/// What a bucket knows of one event.
struct Seen {
    first: u64,
    /// The input in which it was last met, and its source there.
    input: usize,
    source: u64,
}

/// A stretch on its way to the part that owns its event.
#[derive(Clone, Copy)]
struct Handed {
    first_stretch: u32,
    start: u32,
    end: u32,
}

/// What one part hands to the owners, from the lowest of them.
struct Handouts {
    owners: Range<usize>,
    by_owner: Binned<Handed>,
}

/// One id in two sources. Its fields are in the order in which the first clash is chosen.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Clash {
    input: usize,
    part: usize,
    row: usize,
    sources: [u64; 2],
}

/// Notes each stretch's first appearance, for the events of one bucket.
fn find_firsts<const WORDS: usize>(parts: &[BucketedPart<WORDS>], bucket: usize) -> Option<Clash> {
    let mut events: HashMap<[u64; WORDS], Seen> = HashMap::default();
    events.reserve(parts.iter().map(|bucketed| bucketed.buckets.bin(bucket).len()).sum::<usize>() / 2);
    for bucketed in parts {
        for &(id, stretch) in bucketed.buckets.bin(bucket) {
            let source = bucketed.stretches.source(stretch as usize);
            let first = if bucketed.input == 0 { (bucketed.part as u64) << 32 | u64::from(stretch) } else { UNOWNED };
            let seen = events.entry(id).or_insert(Seen { first, input: bucketed.input, source });
            if seen.input != bucketed.input || seen.source == ANY_SOURCE {
                seen.input = bucketed.input;
                seen.source = source;
            } else if seen.source != source && source != ANY_SOURCE {
                let row = bucketed.stretches.bounds[stretch as usize] as usize;
                return Some(Clash { input: bucketed.input, part: bucketed.part, row, sources: [seen.source, source] });
            }
            bucketed.firsts[stretch as usize].store(seen.first, Relaxed);
        }
    }
    None
}

fn hand_out<const WORDS: usize>(bucketed: BucketedPart<WORDS>) -> Handouts {
    let firsts = Vec::from_iter(bucketed.firsts.into_iter().map(AtomicU64::into_inner));
    let owner = |first: u64| (first >> 32) as usize;
    let owned = || firsts.iter().enumerate().filter(|(_, first)| **first != UNOWNED);
    let lowest = owned().map(|(_, &first)| owner(first)).min().unwrap_or(0);
    let owners = lowest..owned().map(|(_, &first)| owner(first) + 1).max().unwrap_or(0);
    let bounds = &bucketed.stretches.bounds;
    let handed = owned().map(|(stretch, &first)| {
        (
            owner(first) - lowest,
            Handed { first_stretch: first as u32, start: bounds[stretch], end: bounds[stretch + 1] },
        )
    });
    Handouts { by_owner: Binned::new(owners.len(), handed), owners }
}

impl Handouts {
    fn to(&self, owner: usize) -> &[Handed] {
        if self.owners.contains(&owner) { self.by_owner.bin(owner - self.owners.start) } else { &[] }
    }
}

/// The rows that one owner gets from `givers`, each of which has the row at which its part starts.
fn rows_of(owner: usize, stretches: usize, givers: &[(&Handouts, u32)]) -> Vec<u32> {
    let handed = givers.iter().flat_map(|&(handouts, offset)| {
        handouts
            .to(owner)
            .iter()
            .map(move |handed| (handed.first_stretch as usize, (offset + handed.start, offset + handed.end)))
    });
    let sorted = Binned::new(stretches, handed).items;
    let mut rows = Vec::with_capacity(sorted.iter().map(|(start, end)| (end - start) as usize).sum());
    for (start, end) in sorted {
        rows.extend(start..end);
    }
    rows
}

pub(super) fn shares<const WORDS: usize>(survey: &Survey<'_>) -> Result<Vec<Vec<Share>>> {
    let rows: u64 = survey.inputs.iter().map(|input| input.value.rows()).sum();
    let buckets = (rows as usize / STRETCHES_IN_BUCKET).next_power_of_two().min(MAX_BUCKETS);
    let hasher = foldhash::quality::FixedState::default();
    let mut parts = Vec::new();
    for (input, given) in survey.inputs.iter().enumerate() {
        parts.extend(in_part_order(given.value.parts.len(), |part| {
            let mut stretches = survey.stretches(input, part)?;
            let ids = (0..stretches.len()).map(|stretch| (stretches.id::<WORDS>(stretch), stretch as u32));
            let buckets =
                Binned::new(buckets, ids.map(|entry| (hasher.hash_one(entry.0) as usize & (buckets - 1), entry)));
            stretches.words = Vec::new();
            let firsts = (0..stretches.len()).map(|_| AtomicU64::new(UNOWNED)).collect();
            Ok(BucketedPart { input, part, stretches, buckets, firsts })
        })?);
    }
    if let Some(clash) = (0..buckets).into_par_iter().filter_map(|bucket| find_firsts(&parts, bucket)).min() {
        return Err(survey.clash(clash.input, clash.part, clash.row, clash.sources));
    }

    let leading = survey.inputs[0].value.parts.len();
    let stretch_counts = Vec::from_iter(parts[..leading].iter().map(|bucketed| bucketed.stretches.len()));
    let handouts: Vec<Handouts> = parts.into_par_iter().map(hand_out).collect();
    let owners = Vec::from_iter((0..leading).filter(|&part| !handouts[part].to(part).is_empty()));
    let mut shares = vec![Vec::new(); owners.len()];
    let mut handouts = handouts.as_slice();
    for input in survey.inputs {
        let own;
        (own, handouts) = handouts.split_at(input.value.parts.len());
        let mut givers = vec![Vec::new(); leading];
        for (part, handouts) in own.iter().enumerate() {
            for owner in handouts.owners.clone().filter(|&owner| !handouts.to(owner).is_empty()) {
                givers[owner].push(part);
            }
        }
        let takes_whole = givers.iter().map(Vec::len).sum::<usize>() > MAX_PARTS_FOR_A_TASK * leading.max(own.len());
        let share = |&owner: &usize| {
            let parts = if takes_whole { Vec::from_iter(0..own.len()) } else { givers[owner].clone() };
            let mut length = 0;
            let mut offsets = Vec::new();
            for &part in &parts {
                offsets.push((&own[part], length as u32));
                length += input.value.parts[part].rows;
            }
            ensure!(
                length < u32::MAX as usize,
                "the events of input `{}` are scattered over more than {} rows",
                input.name,
                u32::MAX
            );
            let selection = survey.store.select(Rows::List(rows_of(owner, stretch_counts[owner], &offsets)), length)?;
            Ok(Share {
                input: input.position,
                pieces: vec![SharePiece { parts: (!takes_whole).then_some(parts), selection: Some(selection) }],
            })
        };
        for (task, share) in shares.iter_mut().zip(owners.par_iter().map(share).collect::<Result<Vec<_>>>()?) {
            task.push(share);
        }
    }
    Ok(shares)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binning_keeps_the_order_within_a_bin() {
        let binned = Binned::new(3, [(2, 'a'), (0, 'b'), (2, 'c'), (0, 'd')].into_iter());
        assert_eq!([binned.bin(0), binned.bin(1), binned.bin(2)], [&['b', 'd'][..], &[], &['a', 'c']]);
    }
}
