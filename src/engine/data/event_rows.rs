//! Gathers the rows of a task's events, so that each event's rows are together and in one order in every input.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use cutflow_api::Data;
use cutflow_api::events::{EventId, stretches};
use cutflow_table::{Frame, Schema};
use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;

type Stretch = (EventId, Range<usize>);

/// A loaded part, with where its events lie.
pub struct Events {
    frame: Frame,
    stretches: Vec<Stretch>,
    is_sorted: bool,
}

impl Events {
    pub fn of(frame: Frame, columns: &[String]) -> Result<Arc<Self>> {
        let stretches = stretches(&frame, columns)?;
        Ok(Arc::new(Self { frame, is_sorted: stretches.is_sorted_by_key(|(id, _)| id), stretches }))
    }

    /// At least those whose ids lie between the two, ends included.
    fn between(&self, bounds: Option<[EventId; 2]>) -> &[Stretch] {
        match bounds {
            None => &[],
            Some([lowest, highest]) if self.is_sorted => {
                let start = self.stretches.partition_point(|(id, _)| *id < lowest);
                &self.stretches[start..self.stretches.partition_point(|(id, _)| *id <= highest)]
            }
            Some(_) => &self.stretches,
        }
    }
}

pub struct Owned {
    /// In order of first appearance.
    ids: Vec<EventId>,
    /// Where each is in `ids`. Absent if they are sorted.
    numbers: Option<HashMap<EventId, usize>>,
    /// None is outside these.
    bounds: Option<[EventId; 2]>,
}

/// One input's rows for a task.
pub struct Gathered {
    pub data: Data,
    /// Where each lies in the parts end to end, unless they are all, in order.
    pub positions: Option<Vec<u32>>,
    /// For each part, whether it also has other tasks' rows.
    pub has_more: Vec<bool>,
}

impl Owned {
    /// The events of `own` that are not in `earlier`.
    pub fn new(own: &[Arc<Events>], earlier: &[Arc<Events>]) -> Self {
        let mut ids = Vec::with_capacity(own.iter().map(|part| part.stretches.len()).sum());
        own.iter().for_each(|part| ids.extend(part.stretches.iter().map(|(id, _)| *id)));
        let is_sorted = matches!(own, [only] if only.is_sorted) || ids.is_sorted_by(|a, b| a < b);
        let ends = if is_sorted { ids.first().zip(ids.last()) } else { ids.iter().min().zip(ids.iter().max()) };
        let bounds = ends.map(|(&lowest, &highest)| [lowest, highest]);

        let taken: HashSet<EventId> = earlier.iter().flat_map(|part| part.between(bounds)).map(|(id, _)| *id).collect();
        let highest_taken = taken.iter().max();
        ids.retain(|id| Some(id) > highest_taken || !taken.contains(id));
        let numbers = (!is_sorted).then(|| {
            let mut numbers = HashMap::with_capacity(ids.len());
            ids.retain(|&id| {
                let next = numbers.len();
                *numbers.entry(id).or_insert(next) == next
            });
            numbers
        });
        Self { ids, numbers, bounds }
    }

    fn number(&self, id: &EventId) -> Option<usize> {
        self.numbers.as_ref().map_or_else(|| self.ids.binary_search(id).ok(), |numbers| numbers.get(id).copied())
    }

    /// The stretches of a part that are wanted, each with its event's number.
    fn wanted(&self, part: &Events) -> Vec<(usize, Range<usize>)> {
        let mut next = 0;
        let number = |(id, rows): &Stretch| {
            // Inputs mostly list their events in one order.
            let event = if self.ids.get(next) == Some(id) { next } else { self.number(id)? };
            next = event + 1;
            Some((event, rows.clone()))
        };
        part.between(self.bounds).iter().filter_map(number).collect()
    }

    /// `positions` are worked out only for the input that `leads`.
    pub fn gather(&self, schema: &Schema, parts: &[Arc<Events>], leads: bool) -> Result<Gathered> {
        // Each frame is cut to the span that is wanted, which is usually just the wanted rows.
        let (mut spans, mut has_more) = (Vec::new(), Vec::new());
        // Each stretch's event, its rows in the spans, and its first row in the parts.
        let mut found: Vec<(usize, Range<usize>, usize)> = Vec::new();
        let (mut whole_rows, mut span_rows) = (0, 0);
        for (part, wanted) in parts.iter().zip(parts.par_iter().map(|part| self.wanted(part)).collect::<Vec<_>>()) {
            let span = wanted.first().zip(wanted.last()).map_or(0..0, |((_, first), (_, last))| first.start..last.end);
            let shift = |row: usize| span_rows + row - span.start;
            has_more.push(wanted.len() < part.stretches.len());
            found.extend(
                wanted
                    .into_iter()
                    .map(|(event, rows)| (event, shift(rows.start)..shift(rows.end), whole_rows + rows.start)),
            );
            (whole_rows, span_rows) = (whole_rows + part.frame.rows(), span_rows + span.len());
            spans.push(part.frame.slice(span));
        }
        let in_order = found.is_sorted_by_key(|(event, ..)| *event);
        found.sort_by_key(|(event, ..)| *event);

        let mut events = vec![0; self.ids.len() + 1];
        found.iter().for_each(|(event, rows, _)| events[event + 1] += rows.len());
        (1..events.len()).for_each(|event| events[event] += events[event - 1]);
        let (count, mut frame) = (events[self.ids.len()], Frame::concat(schema, &spans)?);
        let list = |first: fn(&Range<usize>, usize) -> usize| {
            let mut list = Vec::with_capacity(count);
            for (_, rows, start) in &found {
                list.extend(first(rows, *start) as u32..(first(rows, *start) + rows.len()) as u32);
            }
            list
        };
        if !in_order || count < span_rows {
            frame = frame.take(&list(|rows, _| rows.start));
        }
        let positions = (leads && (!in_order || count < whole_rows)).then(|| list(|_, start| start));
        Ok(Gathered { data: Data::Table { frame, events }, positions, has_more })
    }
}
