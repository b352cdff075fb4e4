//! Finds which parts hold each event, and from that, which parts each event-wise task reads.
//!
//! The parts' sorted lists of ids are merged in one sweep. A list is held only while the sweep is within its range,
//! so for files in event order, memory follows the part.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use anyhow::{Result, bail};
use cutflow_api::events::{EventId, stretches};
use cutflow_cache::Hash;
use cutflow_table::Schema;
use rayon::prelude::*;

use super::piece::Piece;
use super::store::Store;
use super::value::Part;

pub struct Indexed<'a> {
    pub name: &'a str,
    pub parts: &'a [Part],
    /// The id's columns.
    pub schema: Schema,
}

/// What the task of one leading part reads.
#[derive(Clone)]
pub struct Reach {
    /// For each input, the parts that hold the task's events.
    pub parts: Vec<BTreeSet<usize>>,
    /// The leading parts that own some of the events in the task's own.
    pub earlier: BTreeSet<usize>,
}

/// A part's distinct ids, sorted, each with its origin within the part.
type Ids = Vec<(EventId, u64)>;

impl Indexed<'_> {
    fn columns(&self) -> Vec<String> {
        self.schema.names().map(str::to_owned).collect()
    }

    /// Also gives the records that remember them.
    fn ids(&self, store: &Store, part: usize) -> Result<(Ids, Vec<Hash>)> {
        let part = &self.parts[part];
        let piece = Piece::hashed(store, part, &self.schema)?;
        let memo = store.key("ids", &(&self.schema, piece.identity(), part.is_mixed().then_some(part)));
        let list = || {
            let (stretches, origins) = (stretches(&piece.frame(store)?, &self.columns())?, store.inner_origins(part)?);
            let mut ids: Ids = match origins {
                Some(origins) => stretches
                    .into_iter()
                    .flat_map(|(id, rows)| origins[rows].iter().map(move |&origin| (id, origin)))
                    .collect(),
                None => stretches.into_iter().map(|(id, _)| (id, 0)).collect(),
            };
            ids.sort_unstable();
            ids.dedup();
            Ok(ids)
        };
        Ok((store.memoised(memo, list)?, piece.memo.into_iter().chain([memo]).collect()))
    }

    fn clash(&self, store: &Store, id: EventId, parts: [usize; 2]) -> Result<()> {
        let frame = store.frame(&self.parts[parts[0]], &self.schema)?;
        let row = stretches(&frame, &self.columns())?
            .into_iter()
            .find(|(other, _)| *other == id)
            .map_or(0, |(_, rows)| rows.start);
        let values: Vec<String> =
            frame.columns().map(|(field, column)| format!("{} = {}", field.name, column.get(row))).collect();
        let [first, second] = parts.map(|part| self.parts[part].origin + 1);
        let which = if first == second { String::new() } else { format!(" (number {first} and number {second})") };
        bail!(
            "in input `{}`, the event with {} is in two files or stacked tables{which}. Tell them apart: give `read` \
             `index: true` and this stage `event: [file, {}]`, or name the stacked axis in `event`",
            self.name,
            values.join(", "),
            self.columns().join(", ")
        )
    }
}

/// An inner origin of 0 is unknown, as that of the rows that an outer join adds.
fn are_apart(first: (u32, u64), second: (u32, u64)) -> bool {
    first.0 != second.0 || (first.1 != second.1 && first.1 != 0 && second.1 != 0)
}

/// The first input leads. Also gives the records that the index leans on.
pub fn index(store: &Store, inputs: &[Indexed<'_>]) -> Result<(Vec<Reach>, Vec<Hash>)> {
    let all: Vec<(usize, usize)> = inputs
        .iter()
        .enumerate()
        .flat_map(|(input, indexed)| (0..indexed.parts.len()).map(move |part| (input, part)))
        .collect();
    let first = |&(input, part): &(usize, usize)| {
        inputs[input].ids(store, part).map(|(ids, memos)| (ids.first().map(|(id, _)| *id), memos))
    };
    let (firsts, memos): (Vec<Option<EventId>>, Vec<Vec<Hash>>) = all.par_iter().map(first).collect::<Result<_>>()?;

    let mut reaches =
        vec![Reach { parts: vec![BTreeSet::new(); inputs.len()], earlier: BTreeSet::new() }; inputs[0].parts.len()];
    reaches.iter_mut().enumerate().for_each(|(part, reach)| _ = reach.parts[0].insert(part));
    let mut next: BinaryHeap<_> =
        firsts.iter().enumerate().filter_map(|(list, id)| Some(Reverse(((*id)?, list)))).collect();
    let mut open: Vec<Option<std::vec::IntoIter<(EventId, u64)>>> = vec![None; all.len()];
    // Of the event at hand: its id and owner, and where it was last met.
    let (mut event, mut last) = ((None, None), (0, 0, (0, 0)));
    while let Some(Reverse((id, list))) = next.pop() {
        let (input, part) = all[list];
        let ids = match &mut open[list] {
            Some(ids) => ids,
            closed => closed.insert(inputs[input].ids(store, part)?.0.into_iter()),
        };
        let origin = (inputs[input].parts[part].origin, ids.next().map_or(0, |(_, inner)| inner));
        // Ids that no other part has, and that have one origin here, need no look.
        let rival = next.peek().map(|Reverse((id, _))| *id);
        let is_alone = |pair: &&[(EventId, u64)]| {
            pair[0].0 != id && pair[0].0 != pair[1].0 && rival.is_none_or(|rival| pair[0].0 < rival)
        };
        let alone = ids.as_slice().windows(2).take_while(is_alone).count();
        if alone > 0 {
            ids.nth(alone - 1);
        }
        match ids.as_slice().first() {
            Some(&(following, _)) => next.push(Reverse((following, list))),
            None => open[list] = None,
        }

        // Equal ids come out in the order of inputs and then of parts, so the owner comes first.
        let was_met_in_input = event.0 == Some(id) && last.0 == input;
        if event.0 != Some(id) {
            event = (Some(id), (input == 0).then_some(part));
        } else if was_met_in_input && are_apart(last.2, origin) {
            inputs[input].clash(store, id, [last.1, part])?;
        } else if let Some(owner) = event.1 {
            reaches[owner].parts[input].insert(part);
            if input == 0 && part != owner {
                reaches[part].earlier.insert(owner);
            }
        }
        if !was_met_in_input || origin.1 != 0 {
            last = (input, part, origin);
        }
    }
    Ok((reaches, memos.concat()))
}
