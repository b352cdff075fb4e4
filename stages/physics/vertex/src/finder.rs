//! Prepares the tracks of some events, and shares their combinations out among batches.

use std::ops::Range;

use cutflow_numeric::Simd;

use crate::approach::Limits;
use crate::batch::{Batch, Counts};
use crate::combinations::Combinations;
use crate::medium::Mover;
use crate::primary::{Primaries, Vertices};
use crate::quantities::Candidates;
use crate::setup::{MOST_PRODUCTS, Setup};
use crate::side::{Loader, Side};
use crate::tracks::{Errors, Tracks};

/// Combinations in a batch: few enough that its records stay in the processor's cache.
pub const BATCH: usize = 2048;
/// In one event: as many pairs as 20,000 tracks give. More are a sign that the id does not tell events apart.
pub const MOST_COMBINATIONS: u64 = 100_000_000;

/// Rows of the tracks and of the vertices. Each track of one product is combined with each of every other.
#[derive(Clone, Copy, Debug, Default)]
pub struct Event<'a> {
    /// Rows rise.
    pub products: [&'a [u32]; MOST_PRODUCTS],
    /// At least one.
    pub vertices: &'a [u32],
    /// The last product's tracks are moved by this.
    pub shift: [f64; 3],
    /// Its candidates are marked with this.
    pub is_conjugate: bool,
}

/// The event with this row of the first product has more than [`MOST_COMBINATIONS`] that come close enough.
#[derive(Debug)]
pub struct TooMany(pub u32);

/// The tracks and vertices of some events in the field's frame, and their combinations in batches.
pub struct Finder<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) events: &'a [Event<'a>],
    pub(crate) frame: [[f64; 3]; 3],
    pub(crate) primaries: Primaries,
    /// See [`crate::state::Covariance::is_round`].
    pub(crate) has_round_errors: bool,
    sides: Vec<Side<'a>>,
    /// The side of each product. Identical products have one.
    pub(crate) side_of: Vec<usize>,
    queue: Queue,
}

enum Queue {
    Pairs(Pairs),
    Combinations(Box<Combinations>),
}

#[derive(Default)]
struct Pairs {
    /// With `same_sign`, whether each track of each product is listed as the other too.
    twins: [Vec<bool>; 2],
    /// Ranges of the first product's tracks. Each is paired with all of the second's in its event.
    batches: Vec<Range<u32>>,
}

impl<'a> Finder<'a> {
    /// `tracks` has a table for each product. Those in `events` must be [usable](Tracks::usable), as must the vertices.
    pub fn new(
        setup: &'a Setup,
        tracks: &[Tracks<'a>],
        vertices: &Vertices,
        events: &'a [Event<'a>],
    ) -> Result<Self, TooMany> {
        let frame = setup.frame();
        let primaries = Primaries::new(frame, vertices, events.iter().map(|event| event.vertices));
        let is_shifted = events.iter().any(|event| event.shift != [0.0; 3]);
        let shifts = is_shifted.then(|| [0, 1, 2].map(|axis| Vec::from_iter(events.iter().map(|e| e.shift[axis]))));
        let mut sides = Vec::new();
        let mut side_of = Vec::new();
        for (number, product) in setup.products.iter().enumerate() {
            if let Some(earlier) = product.same_as {
                side_of.push(side_of[earlier]);
                continue;
            }
            let shifts = if number + 1 == setup.products.len() { shifts.as_ref() } else { None };
            let shifts = shifts.map(|shifts| shifts.each_ref().map(Vec::as_slice));
            let loader =
                Loader { setup, frame: &frame, product, tracks: &tracks[number], shifts, primaries: &primaries };
            side_of.push(sides.len());
            sides.push(loader.side(events.iter().map(|event| event.products[number])));
        }
        let is_round = |tracks: &Tracks| matches!(tracks.errors, Errors::Resolution(_)) && tracks.masses.is_none();
        let has_round_errors = tracks.iter().all(is_round);
        let queue = Queue::Pairs(Pairs::default());
        let mut finder = Self { setup, events, frame, primaries, has_round_errors, sides, side_of, queue };
        finder.queue = match setup.products.len() {
            2 => Queue::Pairs(Pairs::new(&finder)),
            _ => Queue::Combinations(Box::new(Combinations::new(&finder)?)),
        };
        Ok(finder)
    }

    pub fn batches(&self) -> usize {
        match &self.queue {
            Queue::Pairs(pairs) => pairs.batches.len(),
            Queue::Combinations(combinations) => combinations.batches(),
        }
    }

    /// What was counted before there were any batches. The batches' own counts add to it.
    pub fn counts(&self) -> Counts {
        match &self.queue {
            Queue::Pairs(_) => Counts::default(),
            Queue::Combinations(combinations) => Counts { displaced: combinations.displaced, ..Counts::default() },
        }
    }

    /// The combinations of the batch of this `number` whose tracks come close enough, not yet [fitted](Candidates::fit).
    /// They are in the order of their events, and then of each product's tracks.
    pub fn find<'b>(&'b self, number: usize, batch: &'b mut Batch) -> Candidates<'b> {
        batch.begin();
        match &self.queue {
            Queue::Pairs(pairs) => pairs.find(self, number, batch),
            Queue::Combinations(combinations) => combinations.find(self, number, batch),
        }
        self.candidates(batch)
    }

    /// The candidates that were [added to](Candidates::add_to) a pool.
    pub fn candidates<'b>(&'b self, pool: &'b mut Batch) -> Candidates<'b> {
        Candidates { finder: self, batch: pool }
    }

    #[inline(always)]
    pub(crate) fn side(&self, product: usize) -> &Side<'a> {
        &self.sides[self.side_of[product]]
    }

    #[inline(always)]
    pub(crate) fn products(&self) -> usize {
        self.side_of.len()
    }

    #[inline(always)]
    pub(crate) fn limits<S: Simd>(&self, simd: S) -> Limits<S> {
        Limits::new(simd, self.setup.max_dr, self.setup.tolerance())
    }

    #[inline(always)]
    pub(crate) fn mover<S: Simd>(&self, simd: S) -> Mover<'_, S> {
        Mover { simd, setup: self.setup, frame: &self.frame }
    }
}

impl Pairs {
    fn new(finder: &Finder) -> Self {
        let sides = [finder.side(0), finder.side(1)];
        let mut pairs = Self::default();
        if finder.setup.same_sign {
            for (product, twins) in pairs.twins.iter_mut().enumerate() {
                let ours = sides[product];
                let theirs = sides[1 - product];
                for track in 0..ours.len() as u32 {
                    let Range { start, end } = theirs.of_event(ours.event_of(track));
                    twins.push(
                        theirs.rows.rows()[start as usize..end as usize].binary_search(&ours.row_of(track)).is_ok(),
                    );
                }
            }
        }
        let mut room = 0;
        for event in 0..finder.events.len() as u32 {
            let partners = sides[1].of_event(event).len();
            if partners == 0 {
                continue;
            }
            for track in sides[0].of_event(event) {
                match pairs.batches.last_mut() {
                    Some(batch) if room >= partners => batch.end = track + 1,
                    _ => {
                        pairs.batches.push(track..track + 1);
                        room = BATCH;
                    }
                }
                room = room.saturating_sub(partners);
            }
        }
        pairs
    }

    fn find(&self, finder: &Finder, number: usize, batch: &mut Batch) {
        let [first, second] = [finder.side(0), finder.side(1)];
        let may_overlap = first.may_overlap(second);
        let mut overlapping = 0;
        batch.fill_pairs(|firsts, seconds| {
            for track in self.batches[number].clone() {
                let partners = second.of_event(first.event_of(track));
                let is_twin = self.twins[0].get(track as usize) == Some(&true);
                if !is_twin && !may_overlap {
                    seconds.extend(partners);
                } else {
                    for partner in partners {
                        if is_twin
                            && self.twins[1][partner as usize]
                            && !leads(first.row_of(track), second.row_of(partner))
                        {
                            continue;
                        }
                        if first.overlaps(track, second, partner) {
                            overlapping += 1;
                        } else {
                            seconds.push(partner);
                        }
                    }
                }
                firsts.resize(seconds.len(), track);
            }
        });
        let distinct = batch.len() as u64;
        let unfinished = batch.approach(finder, [0, 1]);
        batch.counts.displaced += distinct + overlapping;
        batch.counts.distinct += distinct;
        batch.counts.approached += distinct - unfinished;
        batch.counts.close += batch.len() as u64;
        batch.keep_away(finder, 0);
        batch.counts.away += batch.len() as u64;
    }
}

/// Which of two tracks that could take either role takes the first. It alternates, as tracks may be sorted.
fn leads(first: u32, second: u32) -> bool {
    first != second && (first < second) == (first % 2 == second % 2)
}
