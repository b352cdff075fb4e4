//! Sorts each event's tracks into those that may be the positive daughter and the negative one, and counts the pairs.

use std::ops::Range;

use cutflow_vertex::Event;

use crate::shared::cut_flow::Step;
use cutflow_api::prelude::*;

/// As many as 20,000 tracks give. More are a sign that the id does not tell events apart.
const MAX_PAIRS_IN_EVENT: u64 = 100_000_000;

/// Rows of a table, event by event.
pub struct Grouped {
    rows: Vec<u32>,
    bounds: Vec<usize>,
}

impl Grouped {
    /// The rows that `keep` accepts, where event `i` has the rows `events[i]..events[i + 1]`.
    pub fn new(events: &[usize], keep: impl Fn(usize) -> bool) -> Self {
        Self::sifted(events, |place| place as u32, keep)
    }

    /// The first row, for each of so many events.
    pub fn repeated(events: usize) -> Self {
        Self { rows: vec![0; events], bounds: (0..=events).collect() }
    }

    fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        Self::sifted(&self.bounds, |place| self.rows[place], keep)
    }

    /// Without a branch, since half of all tracks have either charge.
    fn sifted(events: &[usize], row_at: impl Fn(usize) -> u32, keep: impl Fn(usize) -> bool) -> Self {
        let (mut rows, mut bounds, mut count) = (vec![0; events[events.len() - 1]], vec![0], 0);
        for event in events.windows(2) {
            for row in (event[0]..event[1]).map(&row_at) {
                rows[count] = row;
                count += usize::from(keep(row as usize));
            }
            bounds.push(count);
        }
        rows.truncate(count);
        Self { rows, bounds }
    }

    /// Event `i` takes the rows of event `sources[i]` that `keep(i, row)` accepts.
    fn regrouped(&self, sources: impl Iterator<Item = Option<usize>>, keep: impl Fn(usize, usize) -> bool) -> Self {
        let mut grouped = Self { rows: Vec::new(), bounds: vec![0] };
        for (event, source) in sources.enumerate() {
            let rows = source.map_or(&[][..], |source| self.of(source));
            grouped.rows.extend(rows.iter().filter(|&&row| keep(event, row as usize)));
            grouped.bounds.push(grouped.rows.len());
        }
        grouped
    }

    /// Each event twice over.
    pub fn doubled(&self) -> Self {
        self.regrouped(self.events().flat_map(|event| [Some(event); 2]), |_, _| true)
    }

    pub fn events(&self) -> Range<usize> {
        0..self.bounds.len() - 1
    }

    pub fn of(&self, event: usize) -> &[u32] {
        &self.rows[self.bounds[event]..self.bounds[event + 1]]
    }
}

pub struct Pairing {
    pub daughters: [Grouped; 2],
    /// Whether a track may be among both daughters.
    same_sign: bool,
    pub steps: Vec<Step>,
}

impl Pairing {
    /// With `donors`, each event takes the negative tracks of its donor.
    pub fn opposite(events: &[usize], charge: &[f64], donors: Option<&[Option<usize>]>) -> Self {
        let [positive, mut negative] = [1.0, -1.0].map(|sign| Grouped::new(events, |row| sign * charge[row] > 0.0));
        if let Some(donors) = donors {
            negative = negative.regrouped(donors.iter().copied(), |_, _| true);
        }
        Self::new([positive, negative], false)
    }

    /// Each event becomes two: one of its positive tracks, and one of its negative tracks.
    pub fn same_sign(events: &[usize], charge: &[f64]) -> Self {
        let all = Grouped::new(events, |_| true);
        let twice = || all.events().flat_map(|event| [Some(event); 2]);
        Self::new([0, 1].map(|_| all.regrouped(twice(), |half, row| [1.0, -1.0][half % 2] * charge[row] > 0.0)), true)
    }

    fn new(daughters: [Grouped; 2], same_sign: bool) -> Self {
        let mut pairing = Self { daughters, same_sign, steps: Vec::new() };
        pairing.count("pairs");
        pairing
    }

    fn events(&self) -> Range<usize> {
        self.daughters[0].events()
    }

    /// A track is not paired with itself, and two tracks that could each take either role are paired once.
    pub fn pairs(&self, first: &[u32], second: &[u32]) -> u64 {
        let shared =
            if self.same_sign { first.iter().filter(|row| second.binary_search(row).is_ok()).count() } else { 0 };
        first.len() as u64 * second.len() as u64 - shared as u64 * (shared as u64 + 1) / 2
    }

    fn all_pairs(&self, first: &Grouped, second: &Grouped) -> u64 {
        self.events().map(|event| self.pairs(first.of(event), second.of(event))).sum()
    }

    fn count(&mut self, name: &str) {
        self.steps.push(Step::counted(name, self.all_pairs(&self.daughters[0], &self.daughters[1])));
    }

    pub fn keep_usable(&mut self, name: &str, usable: &[bool]) {
        if usable.contains(&false) {
            self.daughters = self.daughters.each_ref().map(|tracks| tracks.filter(|row| usable[row]));
        }
        self.count(name);
    }

    /// Keeps as the positive (0) or negative (1) `daughter` only the tracks for which `truths` is true.
    pub fn identify(&mut self, name: &str, daughter: usize, truths: &[Truth]) {
        let unknown = self.daughters[daughter].filter(|row| truths[row] == Truth::Unknown);
        let unknown = self.all_pairs(&unknown, &self.daughters[1 - daughter]);
        self.daughters[daughter] = self.daughters[daughter].filter(|row| truths[row] == Truth::True);
        self.count(name);
        self.steps.last_mut().into_iter().for_each(|step| step.unknown = unknown);
    }

    /// The events that have pairs and a vertex. `describe` names the event of a track.
    pub fn with_vertices<'a>(
        &'a self,
        vertices: &'a Grouped,
        describe: impl Fn(usize) -> String,
    ) -> Result<Vec<Event<'a>>> {
        let [positive, negative] = &self.daughters;
        let mut events = Vec::new();
        for event in self.events().filter(|&event| !vertices.of(event).is_empty()) {
            match self.pairs(positive.of(event), negative.of(event)) {
                0 => {}
                1..=MAX_PAIRS_IN_EVENT => events.push(Event {
                    positive: positive.of(event),
                    negative: negative.of(event),
                    vertices: vertices.of(event),
                }),
                count => bail!(
                    "the event with {} has {count} pairs of tracks, and the limit is {MAX_PAIRS_IN_EVENT}. Check that \
                     `event` names the right columns, or choose fewer tracks with `positive` and `negative`",
                    describe(positive.of(event)[0] as usize)
                ),
            }
        }
        Ok(events)
    }
}
