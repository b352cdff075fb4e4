//! Sorts each event's rows into those that each product may be, and counts their combinations.

use std::ops::Range;

use cutflow_vertex::{Event, MOST_COMBINATIONS, MOST_COUNTED, choose};

use super::background::{Pairs, at};
use super::columns::CONJUGATED;
use super::inputs::Inputs;
use super::request::Request;
use crate::shared::cut_flow::Step;
use cutflow_api::prelude::*;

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
        let mut rows = vec![0; events[events.len() - 1]];
        let mut bounds = vec![0];
        let mut count = 0;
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

    pub fn events(&self) -> Range<usize> {
        0..self.bounds.len() - 1
    }

    pub fn of(&self, event: usize) -> &[u32] {
        &self.rows[self.bounds[event]..self.bounds[event + 1]]
    }
}

/// The decay as it is written, or its conjugate.
struct Variant {
    is_conjugate: bool,
    /// Each product's rows. One that is the same as an earlier one has none of its own.
    products: Vec<Option<Grouped>>,
}

/// An event, and the one that its last product comes from.
#[derive(Clone, Copy)]
struct Meeting {
    event: usize,
    donor: usize,
}

pub struct Pairing<'a> {
    request: &'a Request<'a>,
    variants: Vec<Variant>,
    meetings: Vec<Meeting>,
    pub steps: Vec<Step>,
}

impl<'a> Pairing<'a> {
    /// `donors` are those of mixed events. The first step is called `name`.
    pub fn new(request: &'a Request<'a>, inputs: &Inputs<'_>, donors: &[Vec<usize>], name: &str) -> Result<Self> {
        let mut variants = Vec::new();
        for is_conjugate in [false, true].into_iter().take(if request.has_conjugate { 2 } else { 1 }) {
            let mut products = Vec::new();
            for (product, role) in request.roles.iter().enumerate() {
                let is_own = role.same_as.is_none();
                products.push(is_own.then(|| rows_of(request, inputs, product, is_conjugate)).transpose()?);
            }
            variants.push(Variant { is_conjugate, products });
        }
        let mut meetings = Vec::new();
        for event in inputs.primaries.rows.events() {
            if request.pairs == Pairs::Mixed {
                meetings.extend(donors[event].iter().map(|&donor| Meeting { event, donor }));
            } else {
                meetings.push(Meeting { event, donor: event });
            }
        }
        let mut pairing = Self { request, variants, meetings, steps: Vec::new() };
        pairing.add_step(name);
        Ok(pairing)
    }

    fn rows<'v>(&self, variant: &'v Variant, product: usize, meeting: Meeting) -> &'v [u32] {
        let roles = &self.request.roles;
        let event = if product + 1 == roles.len() { meeting.donor } else { meeting.event };
        variant.products[roles[product].same_as.unwrap_or(product)].as_ref().map_or(&[], |rows| rows.of(event))
    }

    /// Identical products take each set of rows once. Other combinations that use a track twice are still counted.
    fn combinations(&self, variant: &Variant, meeting: Meeting) -> u64 {
        if self.request.has_twins() {
            // A track is not paired with itself, and two tracks that could each take either role are paired once.
            let [first, second] = [0, 1].map(|product| self.rows(variant, product, meeting));
            let shared = first.iter().filter(|row| second.binary_search(row).is_ok()).count() as u64;
            return first.len() as u64 * second.len() as u64 - shared * (shared + 1) / 2;
        }
        let roles = &self.request.roles;
        let mut ways = 1u64;
        for product in (0..roles.len()).filter(|&product| roles[product].same_as.is_none()) {
            let alike = 1 + roles.iter().filter(|role| role.same_as == Some(product)).count();
            let rows = self.rows(variant, product, meeting).len();
            ways = ways.saturating_mul(if alike == 1 { rows as u64 } else { choose(rows, alike) });
        }
        ways
    }

    fn count(&self) -> u64 {
        let mut count = 0u64;
        for variant in &self.variants {
            for &meeting in &self.meetings {
                count = count.saturating_add(self.combinations(variant, meeting));
            }
        }
        count.min(MOST_COUNTED)
    }

    pub fn add_step(&mut self, name: &str) {
        self.steps.push(Step::counted(name, self.count()));
    }

    pub fn keep(&mut self, product: usize, keep: impl Fn(usize) -> bool) {
        for variant in &mut self.variants {
            if let Some(rows) = &mut variant.products[product] {
                *rows = rows.filter(&keep);
            }
        }
    }

    /// Keeps as a `product` only the rows for which `truths` is true.
    pub fn cut(&mut self, name: &str, product: usize, truths: &[Truth]) {
        let mut not_false = None;
        if truths.contains(&Truth::Unknown) {
            self.keep(product, |row| truths[row] != Truth::False);
            not_false = Some(self.count());
        }
        self.keep(product, |row| truths[row] == Truth::True);
        let passed = self.count();
        let unknown = not_false.map_or(0, |not_false| not_false - passed);
        self.steps.push(Step { unknown, ..Step::counted(name, passed) });
    }

    pub fn keep_with_vertices(&mut self, name: &str, vertices: &Grouped) {
        self.meetings.retain(|meeting| !vertices.of(meeting.event).is_empty());
        self.add_step(name);
    }

    /// Those that have combinations. An error holds a row of the first product of one with too many, and its pairs.
    pub fn events<'e>(&'e self, inputs: &'e Inputs<'_>) -> Result<Vec<Event<'e>>, (u32, u64)> {
        let vertices = &inputs.primaries.rows;
        let points = &inputs.primaries.position;
        let mut events = Vec::new();
        for &meeting in &self.meetings {
            for variant in &self.variants {
                let combinations = self.combinations(variant, meeting);
                if combinations == 0 {
                    continue;
                }
                let is_conjugate = variant.is_conjugate;
                let mut event = Event { vertices: vertices.of(meeting.event), is_conjugate, ..Event::default() };
                for product in 0..self.request.roles.len() {
                    event.products[product] = self.rows(variant, product, meeting);
                }
                if meeting.donor != meeting.event {
                    let [to, from] = [meeting.event, meeting.donor].map(|of| at(points, vertices.of(of)[0] as usize));
                    event.shift = [0, 1, 2].map(|axis| to[axis] - from[axis]);
                }
                if combinations > MOST_COMBINATIONS {
                    let mut sizes = event.products.map(|rows| rows.len() as u64);
                    sizes.sort_unstable_by(|a, b| b.cmp(a));
                    let pairs = combinations.min(sizes[0] * sizes[1]);
                    if pairs > MOST_COMBINATIONS {
                        return Err((event.products[0][0], pairs));
                    }
                }
                events.push(event);
            }
        }
        Ok(events)
    }
}

/// The rows that have a product's charge, and for a neutral candidate its flavour.
fn rows_of(request: &Request<'_>, inputs: &Inputs<'_>, product: usize, is_conjugate: bool) -> Result<Grouped> {
    let role = &request.roles[product];
    let table = inputs.of(product);
    let charge = &table.measured.charge;
    if role.sign != 0 {
        let sign = f64::from(if is_conjugate { -role.sign } else { role.sign });
        return Ok(Grouped::new(table.bounds, |row| sign * charge[row] > 0.0));
    }
    let rows = Grouped::new(table.bounds, |row| charge[row] == 0.0);
    let Some(particle) =
        role.particle.filter(|particle| !particle.is_own_antiparticle() && table.frame.has(CONJUGATED))
    else {
        return Ok(rows);
    };
    // A candidate whose products are their own conjugates could be either.
    let other = if (particle.pdg < 0) == is_conjugate { Truth::True } else { Truth::False };
    let truths = table.frame.test(&Expr::column(CONJUGATED))?;
    Ok(rows.filter(|row| truths[row] != other))
}
