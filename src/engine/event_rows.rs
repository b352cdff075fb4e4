//! Gathers the rows of a task's events, so that each event's rows are together and in one order in every input.

use std::ops::Range;

use anyhow::Result;
use cutflow_stages::Data;
use cutflow_stages::events::{EventId, stretches};
use cutflow_table::{Frame, Schema};
use foldhash::HashSet;
use indexmap::IndexSet;

pub struct Owned<'a> {
    columns: &'a [String],
    /// In order of first appearance.
    ids: IndexSet<EventId, foldhash::fast::RandomState>,
}

impl<'a> Owned<'a> {
    /// The events of `own` that are not in `earlier`.
    pub fn new(columns: &'a [String], own: &[Frame], earlier: &[Frame]) -> Result<Self> {
        let ids = |frames: &[Frame]| {
            frames
                .iter()
                .map(|frame| stretches(frame, columns))
                .collect::<Result<Vec<_>>>()
                .map(|all| all.into_iter().flatten().map(|(id, _)| id))
        };
        let taken: HashSet<EventId> = ids(earlier)?.collect();
        Ok(Self { columns, ids: ids(own)?.filter(|id| !taken.contains(id)).collect() })
    }

    /// The events' rows in `frames`. Also gives where each lies in the frames end to end, unless they are all, in order.
    pub fn gather(&self, schema: &Schema, frames: &[Frame]) -> Result<(Data, Option<Vec<u32>>)> {
        // Each frame is cut to the span that is wanted, which is usually just the wanted rows.
        let mut spans: Vec<Frame> = Vec::new();
        // Each stretch's event, its rows in the spans, and its first row in the frames.
        let mut found: Vec<(usize, Range<usize>, usize)> = Vec::new();
        let (mut whole_rows, mut span_rows) = (0, 0);
        for frame in frames {
            let wanted: Vec<(usize, Range<usize>)> = stretches(frame, self.columns)?
                .into_iter()
                .filter_map(|(id, rows)| Some((self.ids.get_index_of(&id)?, rows)))
                .collect();
            let span = wanted.first().zip(wanted.last()).map_or(0..0, |((_, first), (_, last))| first.start..last.end);
            let shift = |row: usize| span_rows + row - span.start;
            found.extend(
                wanted
                    .into_iter()
                    .map(|(event, rows)| (event, shift(rows.start)..shift(rows.end), whole_rows + rows.start)),
            );
            (whole_rows, span_rows) = (whole_rows + frame.rows(), span_rows + span.len());
            spans.push(frame.slice(span));
        }
        let in_order = found.is_sorted_by_key(|(event, ..)| *event);
        found.sort_by_key(|(event, ..)| *event);

        let mut events = vec![0; self.ids.len() + 1];
        found.iter().for_each(|(event, rows, _)| events[event + 1] += rows.len());
        (1..events.len()).for_each(|event| events[event] += events[event - 1]);
        let (rows, mut frame) = (events[self.ids.len()], Frame::concat(schema, &spans)?);
        if !in_order || rows < span_rows {
            frame = frame
                .take(&found.iter().flat_map(|(_, rows, _)| rows.start as u32..rows.end as u32).collect::<Vec<_>>());
        }
        let positions =
            || found.iter().flat_map(|(_, rows, start)| *start as u32..(start + rows.len()) as u32).collect();
        Ok((Data::Table { frame, events }, (!in_order || rows < whole_rows).then(positions)))
    }
}
