//! Lists the combinations of three or more products.
//!
//! Every two tracks are tried once, and are linked if they share no track and pass `max_dr` and `min_flight`. A
//! combination is a choice of tracks that are all linked, so the others are never listed.
//! Nor are these kept: a batch finds its own again, from where the one before it ends.

use crate::batch::Batch;
use crate::finder::{BATCH, Finder, MOST_COMBINATIONS, TooMany};
use crate::setup::MOST_PRODUCTS;

const WORD: u32 = u64::BITS;
/// Some events' combinations are counted no further, so that the sum of thousands of such counts does not overflow.
pub const MOST_COUNTED: u64 = 1 << 50;

type Tracks = [u32; MOST_PRODUCTS];

/// The number of ways to choose `some` of `all`, or the largest number there is.
pub fn choose(all: usize, some: usize) -> u64 {
    let mut ways = 1u128;
    for taken in 0..some {
        ways = ways.saturating_mul(all.saturating_sub(taken) as u128) / (taken as u128 + 1);
    }
    ways.try_into().unwrap_or(u64::MAX)
}

/// For each track of one product, a bit for each track of another in its event.
struct Links {
    sides: [usize; 2],
    starts: Vec<usize>,
    words: Vec<u64>,
}

pub struct Combinations {
    links: Vec<Links>,
    /// The links from each product to each later one.
    links_of: [[usize; MOST_PRODUCTS]; MOST_PRODUCTS],
    /// Where each batch starts, and the number of its stems: choices of all products but the last.
    batches: Vec<(Cursor, usize)>,
    pub displaced: u64,
}

/// Has chosen the products before `level`, and goes on from the track at `level`.
#[derive(Clone, Copy, Default)]
struct Cursor {
    tracks: Tracks,
    level: usize,
}

impl Links {
    fn new(finder: &Finder, products: [usize; 2], batch: &mut Batch) -> Self {
        let [first, second] = products.map(|product| finder.side(product));
        let sides = products.map(|product| finder.side_of[product]);
        let mut starts = vec![0];
        for &event in first.events.rows() {
            starts.push(starts[starts.len() - 1] + second.of_event(event).len().div_ceil(WORD as usize));
        }
        let mut words = vec![0; starts[first.len()]];
        let mut tracks = 0..first.len() as u32;
        while !tracks.is_empty() {
            batch.fill_pairs(|firsts, seconds| {
                for track in tracks.by_ref() {
                    let mut partners = second.of_event(first.event_of(track));
                    if sides[0] == sides[1] {
                        // Identical products take their tracks in rising order, and so each set once.
                        partners.start = track + 1;
                    }
                    seconds.extend(partners.filter(|&partner| !first.overlaps(track, second, partner)));
                    firsts.resize(seconds.len(), track);
                    if firsts.len() >= BATCH {
                        break;
                    }
                }
            });
            if finder.setup.max_dr.is_finite() || finder.setup.min_flight > 0.0 {
                batch.approach(finder, products);
                batch.keep_away(finder, products[0]);
            }
            for (&track, &partner) in batch.products[0].rows().iter().zip(batch.products[1].rows()) {
                let bit = partner - second.of_event(first.event_of(track)).start;
                words[starts[track as usize] + (bit / WORD) as usize] |= 1 << (bit % WORD);
            }
        }
        Self { sides, starts, words }
    }
}

impl Combinations {
    pub fn new(finder: &Finder) -> Result<Self, TooMany> {
        let mut all = Self { links: vec![], links_of: Default::default(), batches: vec![], displaced: 0 };
        let mut batch = Batch::default();
        for later in 1..finder.products() {
            for earlier in 0..later {
                let sides = [finder.side_of[earlier], finder.side_of[later]];
                let known = all.links.iter().position(|links| links.sides == sides);
                all.links_of[earlier][later] = known.unwrap_or(all.links.len());
                if known.is_none() {
                    all.links.push(Links::new(finder, [earlier, later], &mut batch));
                }
            }
        }
        for event in 0..finder.events.len() as u32 {
            let mut ways = 1u64;
            for product in (0..finder.products()).filter(|&product| finder.setup.products[product].same_as.is_none()) {
                let alike = finder.side_of.iter().filter(|&&side| side == finder.side_of[product]).count();
                ways = ways.saturating_mul(choose(finder.side(product).of_event(event).len(), alike));
            }
            all.displaced = all.displaced.saturating_add(ways).min(MOST_COUNTED);
        }
        all.batches = all.divide(finder)?;
        Ok(all)
    }

    pub fn batches(&self) -> usize {
        self.batches.len()
    }

    fn divide(&self, finder: &Finder) -> Result<Vec<(Cursor, usize)>, TooMany> {
        let mut batches = Vec::new();
        let mut cursor = Cursor::default();
        let mut start = cursor;
        let mut stems = 0;
        let mut in_batch = 0;
        let mut event = 0;
        let mut in_event = 0;
        let last = finder.products() - 1;
        while let Some(stem) = self.next_stem(finder, &mut cursor) {
            let words = 0..self.words(last, &stem);
            let count: u32 = words.map(|word| self.linked(last, &stem, word).count_ones()).sum();
            if event != finder.side(0).event_of(stem[0]) {
                event = finder.side(0).event_of(stem[0]);
                in_event = 0;
            }
            in_event += u64::from(count.max(1));
            if in_event > MOST_COMBINATIONS {
                return Err(TooMany(finder.side(0).row_of(stem[0])));
            }
            stems += 1;
            in_batch += count as usize;
            if in_batch >= BATCH {
                batches.push((start, stems));
                start = cursor;
                stems = 0;
                in_batch = 0;
            }
        }
        if in_batch > 0 {
            batches.push((start, stems));
        }
        Ok(batches)
    }

    /// Fills the batch. The closest approach of the first two products, where the fit starts, is found once for all the
    /// combinations that share them.
    pub fn find(&self, finder: &Finder, number: usize, batch: &mut Batch) {
        let (mut cursor, count) = self.batches[number];
        let last = finder.products() - 1;
        // Only the stems that lead to some combination are listed.
        let mut stems = Vec::new();
        let mut lasts = Vec::with_capacity(2 * BATCH);
        batch.fill_pairs(|firsts, seconds| {
            for stem in std::iter::from_fn(|| self.next_stem(finder, &mut cursor)).take(count) {
                let before = lasts.len();
                let first = finder.side(last).of_event(finder.side(0).event_of(stem[0])).start;
                for word in 0..self.words(last, &stem) {
                    let mut bits = self.linked(last, &stem, word);
                    while bits != 0 {
                        lasts.push(first + word * WORD + bits.trailing_zeros());
                        bits &= bits - 1;
                    }
                }
                if lasts.len() == before {
                    continue;
                }
                if (firsts.last(), seconds.last()) != (Some(&stem[0]), Some(&stem[1])) {
                    firsts.push(stem[0]);
                    seconds.push(stem[1]);
                }
                stems.push(Stem { tracks: stem, pair: firsts.len() as u32 - 1, lasts: before..lasts.len() });
            }
        });
        batch.approach(finder, [0, 1]);
        batch.expand(finder.products(), &stems, &lasts);
        batch.counts.distinct += lasts.len() as u64;
        batch.counts.approached += batch.len() as u64;
        batch.counts.close += batch.len() as u64;
    }

    fn next_stem(&self, finder: &Finder, cursor: &mut Cursor) -> Option<Tracks> {
        loop {
            let level = cursor.level;
            let Some(track) = self.next_track(finder, level, &cursor.tracks) else {
                cursor.level = level.checked_sub(1)?;
                cursor.tracks[level - 1] += 1;
                continue;
            };
            cursor.tracks[level] = track;
            if level + 2 == finder.products() {
                let stem = cursor.tracks;
                cursor.tracks[level] += 1;
                return Some(stem);
            }
            cursor.level += 1;
            cursor.tracks[level + 1] = 0;
        }
    }

    /// The first track of a product, from its own in `tracks` on, that is linked with those of all products before it.
    fn next_track(&self, finder: &Finder, product: usize, tracks: &Tracks) -> Option<u32> {
        if product == 0 {
            return ((tracks[0] as usize) < finder.side(0).len()).then_some(tracks[0]);
        }
        let first = finder.side(product).of_event(finder.side(0).event_of(tracks[0])).start;
        let from = tracks[product].saturating_sub(first);
        let mut allowed = u64::MAX << (from % WORD);
        for word in from / WORD..self.words(product, tracks) {
            let bits = self.linked(product, tracks, word) & allowed;
            if bits != 0 {
                return Some(first + word * WORD + bits.trailing_zeros());
            }
            allowed = u64::MAX;
        }
        None
    }

    /// How many words hold a product's tracks in the event of `tracks`.
    #[inline]
    fn words(&self, product: usize, tracks: &Tracks) -> u32 {
        let starts = &self.links[self.links_of[0][product]].starts;
        (starts[tracks[0] as usize + 1] - starts[tracks[0] as usize]) as u32
    }

    /// One word of the tracks of a product that are linked with the `tracks` of all products before it.
    #[inline]
    fn linked(&self, product: usize, tracks: &Tracks, word: u32) -> u64 {
        let mut bits = u64::MAX;
        for earlier in 0..product {
            let links = &self.links[self.links_of[earlier][product]];
            bits &= links.words[links.starts[tracks[earlier] as usize] + word as usize];
        }
        bits
    }
}

/// A choice of all products but the last.
pub struct Stem {
    pub tracks: Tracks,
    /// The row of its first two among the batch's pairs.
    pub pair: u32,
    /// Its share of the batch's tracks of the last product.
    pub lasts: std::ops::Range<usize>,
}
