//! The shares of inputs whose rows are in the order of their ids, although their files may be in any order.
//!
//! With leading parts that hold the events 1 to 5 and 5 to 9, the first task has the ids from 1 through 5, and the second
//! those after 5 through 9. In every input, each of these limits is one row, so only a few numbers are kept of each part.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use rayon::prelude::*;

use super::{Stretches, Survey};
use crate::engine::data::record::{Share, SharePiece};
use crate::engine::data::selection::Selection;

/// A place among the ids: just before an id, or just after it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Limit<const WORDS: usize> {
    id: [u64; WORDS],
    is_after: bool,
}

impl<const WORDS: usize> Limit<WORDS> {
    fn follows(&self, id: &[u64; WORDS]) -> bool {
        *id < self.id || (self.is_after && *id == self.id)
    }
}

/// What is kept of a part whose ids rise.
struct OrderedPart<const WORDS: usize> {
    part: usize,
    rows: usize,
    first: [u64; WORDS],
    last: [u64; WORDS],
    first_source: u64,
    last_source: u64,
    /// How many rows the first id has.
    first_rows: usize,
    /// The limits that lie between its ids, each with the row that follows it.
    limits: Vec<(Limit<WORDS>, usize)>,
}

impl<const WORDS: usize> OrderedPart<WORDS> {
    /// `limits` are sorted.
    fn of(part: usize, stretches: &Stretches, limits: &[Limit<WORDS>]) -> Option<Self> {
        let ids = Vec::from_iter((0..stretches.len()).map(|stretch| stretches.id::<WORDS>(stretch)));
        if !ids.is_sorted_by(|before, after| before < after) {
            return None;
        }
        let first = *ids.first()?;
        let last = *ids.last()?;
        let inside = limits.partition_point(|limit| !limit.follows(&first))
            ..limits.partition_point(|limit| !limit.follows(&last));
        let row_after = |limit: &Limit<WORDS>| stretches.bounds[ids.partition_point(|id| limit.follows(id))] as usize;
        Some(Self {
            part,
            rows: stretches.bounds[ids.len()] as usize,
            first,
            last,
            first_source: stretches.source(0),
            last_source: stretches.source(ids.len() - 1),
            first_rows: stretches.bounds[1] as usize,
            limits: limits[inside].iter().map(|limit| (*limit, row_after(limit))).collect(),
        })
    }

    fn precedes(&self, next: &Self) -> bool {
        self.last < next.first
            || (self.last == next.first && self.part < next.part && self.last_source == next.first_source)
    }
}

/// An input's parts in the order of their ids, as one long row of rows.
struct Line<const WORDS: usize> {
    ordered_parts: Vec<OrderedPart<WORDS>>,
    /// The row at which each starts, and then the number of rows.
    starts: Vec<usize>,
}

impl<const WORDS: usize> Line<WORDS> {
    fn new(mut ordered_parts: Vec<OrderedPart<WORDS>>) -> Option<Self> {
        ordered_parts.sort_by_key(|ordered| (ordered.first, ordered.last, ordered.part));
        if !ordered_parts.is_sorted_by(OrderedPart::precedes) {
            return None;
        }
        let mut starts = vec![0];
        for (index, ordered) in ordered_parts.iter().enumerate() {
            starts.push(starts[index] + ordered.rows);
        }
        Some(Self { ordered_parts, starts })
    }

    fn of(survey: &Survey<'_>, input: usize, limits: &[Limit<WORDS>]) -> Result<Option<Self>> {
        let is_disordered = AtomicBool::new(false);
        let ordered = |part: usize| {
            if is_disordered.load(Relaxed) {
                return Ok(None);
            }
            let ordered = OrderedPart::of(part, &survey.stretches(input, part)?, limits);
            is_disordered.fetch_or(ordered.is_none(), Relaxed);
            Ok(ordered)
        };
        let parts = survey.inputs[input].value.parts.len();
        let ordered_parts = in_part_order(parts, ordered)?;
        Ok(ordered_parts.into_iter().collect::<Option<_>>().and_then(Self::new))
    }

    /// The row that follows a limit which the ordered parts were made with.
    fn row_after(&self, limit: &Limit<WORDS>) -> usize {
        let index = self.ordered_parts.partition_point(|ordered| limit.follows(&ordered.last));
        let within = self.ordered_parts.get(index).and_then(|ordered| {
            let place = ordered.limits.binary_search_by_key(limit, |(limit, _)| *limit).ok()?;
            Some(ordered.limits[place].1)
        });
        self.starts[index] + within.unwrap_or(0)
    }

    fn pieces(&self, rows: Range<usize>) -> Vec<SharePiece> {
        if rows.is_empty() {
            return Vec::new();
        }
        let first = self.starts.partition_point(|&start| start <= rows.start) - 1;
        let end = self.starts.partition_point(|&start| start < rows.end);
        let parts = self.ordered_parts[first..end].iter().map(|ordered| ordered.part).collect();
        let span = rows.start - self.starts[first]..rows.end - self.starts[first];
        vec![SharePiece { parts: Some(parts), selection: Some(Selection::span(span)) }]
    }
}

/// Works on parts side by side, taking them in their order, since neighbouring parts share the blocks of a file.
pub(super) fn in_part_order<T: Send>(parts: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    let mut results: Vec<(usize, Result<T>)> = (0..parts).par_bridge().map(|part| (part, work(part))).collect();
    results.sort_by_key(|(part, _)| *part);
    results.into_iter().map(|(_, result)| result).collect()
}

/// What one leading part owns.
struct Owned<const WORDS: usize> {
    part: usize,
    rows: Range<usize>,
    limits: [Limit<WORDS>; 2],
}

fn owned<const WORDS: usize>(leader: &Line<WORDS>) -> Vec<Owned<WORDS>> {
    let mut tasks: Vec<Owned<WORDS>> = Vec::new();
    for (index, ordered) in leader.ordered_parts.iter().enumerate() {
        let continues = index > 0 && leader.ordered_parts[index - 1].last == ordered.first;
        let start = leader.starts[index] + if continues { ordered.first_rows } else { 0 };
        if let Some(before) = tasks.last_mut() {
            before.rows.end = start;
        }
        if start < leader.starts[index + 1] {
            let limits = [Limit { id: ordered.first, is_after: continues }, Limit { id: ordered.last, is_after: true }];
            tasks.push(Owned { part: ordered.part, rows: start..leader.starts[index + 1], limits });
        }
    }
    tasks
}

/// `None` if some input is not in order.
pub(super) fn shares<const WORDS: usize>(survey: &Survey<'_>) -> Result<Option<Vec<Vec<Share>>>> {
    let Some(leader) = Line::<WORDS>::of(survey, 0, &[])? else { return Ok(None) };
    let mut tasks = owned(&leader);
    let limits = Vec::from_iter(tasks.iter().flat_map(|task| task.limits));
    tasks.sort_by_key(|task| task.part);
    let share = |input: usize, pieces| Share { input: survey.inputs[input].position, pieces };
    let mut shares = Vec::from_iter(tasks.iter().map(|task| vec![share(0, leader.pieces(task.rows.clone()))]));
    for input in 1..survey.inputs.len() {
        let Some(line) = Line::of(survey, input, &limits)? else { return Ok(None) };
        for (task, shares) in tasks.iter().zip(&mut shares) {
            shares.push(share(input, line.pieces(line.row_after(&task.limits[0])..line.row_after(&task.limits[1]))));
        }
    }
    Ok(Some(shares))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(parts: &[&[u64]], limits: &[Limit<1>]) -> Option<Line<1>> {
        let ordered = |(part, ids): (usize, &&[u64])| {
            let mut bounds = Vec::from_iter(
                (0..ids.len() as u32).filter(|&row| row == 0 || ids[row as usize] != ids[row as usize - 1]),
            );
            let words = vec![bounds.iter().map(|&row| ids[row as usize]).collect()];
            bounds.push(ids.len() as u32);
            OrderedPart::of(part, &Stretches { bounds, words, sources: vec![1] }, limits)
        };
        Line::new(parts.iter().enumerate().map(ordered).collect::<Option<_>>()?)
    }

    #[test]
    fn an_event_that_spans_three_parts_belongs_to_the_first() {
        let tasks = owned(&line(&[&[7, 8], &[1, 2, 2], &[2, 2], &[2, 3]], &[]).unwrap());
        let found = Vec::from_iter(tasks.iter().map(|task| (task.part, task.rows.clone())));
        assert_eq!(found, [(1, 0..6), (3, 6..7), (0, 7..9)]);

        let limits = Vec::from_iter(tasks.iter().flat_map(|task| task.limits));
        let other = line(&[&[0, 1, 2], &[2, 3, 5, 8], &[9]], &limits).unwrap();
        assert_eq!(Vec::from_iter(limits.iter().map(|limit| other.row_after(limit))), [1, 4, 4, 5, 6, 7]);
    }

    #[test]
    fn parts_that_overlap_or_fall_are_not_in_order() {
        assert!(line(&[&[1, 5], &[3, 8]], &[]).is_none());
        assert!(line(&[&[2, 1]], &[]).is_none());
        assert!(line(&[&[5, 6], &[1, 5]], &[]).is_none());
    }
}
