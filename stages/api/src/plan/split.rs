//! How a stage's work is split into tasks.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Plan;

/// So many units would take longer to list than any sample takes to make.
const MAX_UNITS: u64 = 10_000_000;

/// One task of a stage with no input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unit {
    Events(Range<u64>),
    /// A position in [`Plan::files`].
    File(usize),
}

#[derive(Clone, Debug, Default)]
pub enum Split {
    /// One task, which sees every row.
    #[default]
    Whole,
    /// A task for each part of the leading input. The other inputs are whole.
    Rows,
    /// A task owns the events that first appear in one part of the leading input, or all of them if `whole`.
    /// `inputs` are cut to those events, and the other inputs are whole.
    Events {
        inputs: Vec<usize>,
        columns: Vec<String>,
        whole: bool,
    },
    Units(Vec<Unit>),
}

impl Plan<'_> {
    fn lead(&mut self, input: &str, split: Split) {
        self.work.leader = self.position(input).unwrap_or(0);
        self.work.split = split;
    }

    pub fn whole(&mut self, leader: &str) {
        self.lead(leader, Split::Whole);
    }

    pub fn by_rows(&mut self, leader: &str) {
        self.lead(leader, Split::Rows);
    }

    /// A task for each of the stage's files.
    pub fn by_files(&mut self) {
        self.work.split = Split::Units((0..self.files.len()).map(Unit::File).collect());
    }

    /// The first of `inputs` leads. `columns` come from [`crate::events::Event::plan`], and every input must have them.
    pub fn by_events(&mut self, inputs: &[&str], columns: Vec<String>) {
        self.split_events(inputs, columns, false);
    }

    /// As [`Self::by_events`], in one task.
    pub fn whole_by_events(&mut self, inputs: &[&str], columns: Vec<String>) {
        self.split_events(inputs, columns, true);
    }

    /// Has the engine refuse an input in which one id is in two files, as it does under [`Self::by_events`]. It is for
    /// a stage that matches or counts events without being split by them.
    pub fn distinct_events(&mut self, input: &str, columns: &[String]) {
        for column in columns {
            self.read_id(input, column);
        }
        if let Some(index) = self.position(input) {
            self.work.needs[index].distinct = Some(columns.to_vec());
        }
    }

    fn split_events(&mut self, inputs: &[&str], columns: Vec<String>, whole: bool) {
        let has_id = !columns.is_empty() || !self.mistakes.is_empty();
        self.require(has_id, "event", "this stage works event by event, so it needs an id");
        let mut positions = Vec::new();
        for input in inputs {
            for column in &columns {
                self.read_id(input, column);
            }
            if let Some(index) = self.position(input) {
                self.work.needs[index].event_key.columns.clone_from(&columns);
                positions.push(index);
            }
        }
        self.lead(inputs[0], Split::Events { inputs: positions, columns, whole });
    }

    /// A task for each `size` events of `events`, cut at multiples of `size` so that more events change only the last.
    pub fn by_event_ranges(&mut self, events: Range<u64>, size: u64, at: &str) {
        let blocks = events.start / size..events.end.div_ceil(size).max(events.start / size + 1);
        if blocks.end - blocks.start > MAX_UNITS {
            return self.mistake(at, format_args!("one stage can make {} events at most", MAX_UNITS * size));
        }
        let range = |block: u64| {
            Unit::Events((block * size).max(events.start)..(block + 1).saturating_mul(size).min(events.end))
        };
        self.work.split = Split::Units(blocks.map(range).collect());
    }
}
