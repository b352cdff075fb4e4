//! What `aggregate` makes of each part of a table, and how it combines those pieces.
//!
//! A part with few groups is summarised at once. One in which nearly every row is its own group would only grow, so
//! its rows wait as they are. Every statistic is exact, so the choice shows in no result.

use std::ops::Range;

use rayon::prelude::*;

use super::statistic::{State, Statistic};
use crate::shared::groups::{self, Groups};
use crate::shared::stored;
use cutflow_api::prelude::*;

/// So many rows tell whether a part is worth summarising.
const PROBED_ROWS: usize = 4096;
/// The share of those that differ if a part has about as many groups as rows.
const DISTINCT_SHARE: f64 = 0.95;
/// The groups in so many bytes of pieces fit the processor's cache.
const BUCKET_BYTES: usize = 1 << 19;
/// Each piece is cut once for each bucket, and more cuts would cost more than they save.
const MAX_BUCKETS: usize = 128;
/// Fewer buckets are not worth the cuts.
const MIN_BUCKETS: usize = 4;

#[derive(Serialize, Deserialize)]
pub enum AggregatePiece {
    Rows(KeyedRows),
    Summarised(Summarised),
}

#[derive(Serialize, Deserialize)]
pub struct KeyedRows {
    #[serde(with = "stored::frame")]
    pub keys: Frame,
    /// A column for each expression that a statistic takes.
    #[serde(with = "stored::frame")]
    pub arguments: Frame,
}

#[derive(Serialize, Deserialize)]
pub struct Summarised {
    /// A row for each group.
    #[serde(with = "stored::frame")]
    keys: Frame,
    /// One for each statistic.
    states: Vec<State>,
}

impl KeyedRows {
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { keys: self.keys.slice(rows.clone()), arguments: self.arguments.slice(rows) }
    }

    pub fn into_piece(self, statistics: &[&Statistic]) -> Result<AggregatePiece> {
        if self.keys.rows() >= PROBED_ROWS {
            let distinct = Groups::of(&self.keys.slice(0..PROBED_ROWS))?.count();
            if distinct as f64 > DISTINCT_SHARE * PROBED_ROWS as f64 {
                return Ok(AggregatePiece::Rows(self));
            }
        }
        Ok(AggregatePiece::Summarised(self.summarise(statistics)?))
    }

    pub fn summarise(&self, statistics: &[&Statistic]) -> Result<Summarised> {
        let groups = Groups::of(&self.keys)?;
        let states = statistics.iter().map(|statistic| statistic.start(&self.arguments, &groups));
        Ok(Summarised { keys: groups.keys(&self.keys), states: states.collect::<Result<_>>()? })
    }
}

impl Summarised {
    /// The keys, and a column for each statistic.
    pub fn finish(self, statistics: &[&Statistic]) -> Result<Frame> {
        let mut results = self.keys;
        for (statistic, state) in statistics.iter().zip(self.states) {
            results.set(statistic.to_string(), statistic.finish(state)?);
        }
        Ok(results)
    }
}

impl AggregatePiece {
    fn keys(&self) -> &Frame {
        match self {
            Self::Rows(rows) => &rows.keys,
            Self::Summarised(summarised) => &summarised.keys,
        }
    }

    fn take(&self, rows: &[u32]) -> Self {
        let keys = self.keys().take(rows);
        match self {
            Self::Rows(all) => Self::Rows(KeyedRows { keys, arguments: all.arguments.take(rows) }),
            Self::Summarised(all) => {
                Self::Summarised(Summarised { keys, states: all.states.iter().map(|state| state.take(rows)).collect() })
            }
        }
    }
}

/// Frames of one schema, end to end.
pub fn concat(frames: &[Frame]) -> Result<Frame> {
    Frame::concat(frames.first().context("there are no rows to combine")?.schema(), frames)
}

/// The keys and the statistics of the pieces' groups, in the order in which they first appear.
pub fn combine(pieces: Vec<AggregatePiece>, statistics: &[&Statistic]) -> Result<Frame> {
    // Neighbouring pieces of rows are summarised together, which keeps the order that `first` and `last` need.
    let mut summaries = Vec::new();
    let mut pieces = pieces.into_iter().peekable();
    while let Some(piece) = pieces.next() {
        match piece {
            AggregatePiece::Summarised(summarised) => summaries.push(summarised),
            AggregatePiece::Rows(first) => {
                let mut keys = vec![first.keys];
                let mut arguments = vec![first.arguments];
                while let Some(AggregatePiece::Rows(next)) =
                    pieces.next_if(|next| matches!(next, AggregatePiece::Rows(_)))
                {
                    keys.push(next.keys);
                    arguments.push(next.arguments);
                }
                summaries
                    .push(KeyedRows { keys: concat(&keys)?, arguments: concat(&arguments)? }.summarise(statistics)?);
            }
        }
    }
    if summaries.len() == 1 {
        return summaries.remove(0).finish(statistics);
    }
    let keys = concat(&Vec::from_iter(summaries.iter().map(|summary| summary.keys.clone())))?;
    let groups = Groups::of(&keys)?;
    let mut states = Vec::new();
    for (index, statistic) in statistics.iter().enumerate() {
        let own: Vec<&State> = summaries.iter().map(|summary| &summary.states[index]).collect();
        states.push(statistic.combine(&own, &groups)?);
    }
    Summarised { keys: groups.keys(&keys), states }.finish(statistics)
}

/// As [`combine`], on all threads and in no particular order. Each group is in one of the frames.
///
/// The pieces take about `bytes` in all. Each is made only when it is cut, so that they are never held twice.
pub fn combine_in_buckets(
    pieces: impl IndexedParallelIterator<Item = Result<AggregatePiece>>,
    bytes: usize,
    statistics: &[&Statistic],
) -> Result<Vec<Frame>> {
    let count = (bytes / BUCKET_BYTES).min(MAX_BUCKETS);
    if count < MIN_BUCKETS {
        return Ok(vec![combine(pieces.collect::<Result<_>>()?, statistics)?]);
    }
    let cut = |piece: Result<AggregatePiece>| {
        let piece = piece?;
        let members = groups::buckets(piece.keys(), count)?;
        Ok(Vec::from_iter((0..count as u32).map(|bucket| piece.take(members.of(bucket)))))
    };
    let mut buckets: Vec<Vec<AggregatePiece>> = (0..count).map(|_| Vec::new()).collect();
    for cuts in pieces.map(cut).collect::<Result<Vec<_>>>()? {
        for (bucket, piece) in buckets.iter_mut().zip(cuts) {
            bucket.push(piece);
        }
    }
    // Collected first, so that the error is always that of the first bucket.
    Vec::from_par_iter(buckets.into_par_iter().map(|bucket| combine(bucket, statistics))).into_iter().collect()
}
