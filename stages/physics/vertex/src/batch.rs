//! A batch of combinations as a table, which the closest approach, the fit and then each cut leave with fewer rows.

use std::ops::AddAssign;

use cutflow_numeric::{MOST_LANES, Real, Simd, vectorised};

use crate::approach::{Approach, MOST_STEPS};
use crate::combinations::Stem;
use crate::finder::Finder;
use crate::helix::Helix;
use crate::lanes::{Columns, LaneRows, List, Sieve, look_up, retain, starts, store_some};
use crate::setup::{MOST_PRODUCTS, Mass, Setup};
use crate::side::Side;

/// The combinations that are left after each step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub displaced: u64,
    /// No track is used twice. Of three or more products, every two also pass `max_dr` and `min_flight`.
    pub distinct: u64,
    /// The search for the closest approach came to an end.
    pub approached: u64,
    pub close: u64,
    /// Of two products, those that meet beyond `min_flight`.
    pub away: u64,
    /// They passed the cuts before the fit.
    pub fitted: u64,
    pub not_parallel: u64,
    /// The covariance lets the tracks move towards each other.
    pub has_errors: u64,
    /// The fit converged, or at least had a chi2 under 1,000 at some step.
    pub compatible: u64,
    pub converged: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.displaced += other.displaced;
        self.distinct += other.distinct;
        self.approached += other.approached;
        self.close += other.close;
        self.away += other.away;
        self.fitted += other.fitted;
        self.not_parallel += other.not_parallel;
        self.has_errors += other.has_errors;
        self.compatible += other.compatible;
        self.converged += other.converged;
    }
}

/// How far the rows of a batch have come.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) enum Progress {
    #[default]
    Approached,
    /// They have a vertex and momenta, from the closest approach.
    Estimated,
    Fitted,
    /// They were fitted again, to come from the primary vertex.
    Pointed,
}

/// Room for a batch of combinations, to be used again and again, and the counts of all that have been in it.
#[derive(Default)]
pub struct Batch {
    pub counts: Counts,
    pub(crate) progress: Progress,
    /// Each product's track, as its place in its side.
    pub(crate) products: [List; MOST_PRODUCTS],
    /// Of the two searches for the closest approach of the first two products, the better and the other. They have a
    /// row for every pair that the batch began with, and `searches` has the rows of those that are left.
    pub(crate) closest: Columns<4>,
    rivals: Columns<4>,
    pub(crate) searches: List,
    /// Until the fit, where it starts on each of the first two products.
    pub(crate) starts: [Vec<f64>; 2],
    /// The position, and the chi2.
    pub(crate) vertices: Columns<4>,
    /// Each product's momentum at the vertex, and its t there.
    pub(crate) legs: [Columns<4>; MOST_PRODUCTS],
    /// Those that are measured, as they were refitted.
    pub(crate) masses: [Columns<1>; MOST_PRODUCTS],
    /// Once pointed, the refitted primary vertex and its number.
    pub(crate) primaries: Columns<4>,
    /// Once pointed, the values of [`crate::quantities::BEFORE_POINTING`].
    pub(crate) unpointed: Columns<4>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.products[0].rows().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn begin(&mut self) {
        self.progress = Progress::Approached;
    }

    /// Replaces the rows by pairs. The first of each never fall.
    pub(crate) fn fill_pairs(&mut self, fill: impl FnOnce(&mut Vec<u32>, &mut Vec<u32>)) {
        let [firsts, seconds, ..] = &mut self.products;
        firsts.refill(|firsts| {
            seconds.refill(|seconds| {
                firsts.clear();
                seconds.clear();
                fill(firsts, seconds);
            })
        });
    }

    /// Replaces each pair that is left by the combinations that begin with it.
    pub(crate) fn expand(&mut self, products: usize, stems: &[Stem], lasts: &[u32]) {
        let pairs = std::mem::take(&mut self.searches);
        let starts = std::mem::take(&mut self.starts);
        let mut left = Vec::with_capacity(stems.len());
        let mut place = 0;
        for stem in stems {
            while pairs.rows().get(place).is_some_and(|&pair| pair < stem.pair) {
                place += 1;
            }
            if pairs.rows().get(place) == Some(&stem.pair) {
                left.push((stem, place));
            }
        }
        for (product, tracks) in self.products[..products].iter_mut().enumerate() {
            tracks.refill(|tracks| {
                tracks.clear();
                for (stem, _) in &left {
                    if product + 1 == products {
                        tracks.extend_from_slice(&lasts[stem.lasts.clone()]);
                    } else {
                        tracks.resize(tracks.len() + stem.lasts.len(), stem.tracks[product]);
                    }
                }
            });
        }
        for (expanded, starts) in self.starts.iter_mut().zip(starts) {
            expanded.reserve(lasts.len() + MOST_LANES);
            for &(stem, place) in &left {
                expanded.resize(expanded.len() + stem.lasts.len(), starts[place]);
            }
            expanded.resize(expanded.len() + MOST_LANES, 0.0);
        }
    }

    pub(crate) fn make_room_for_fits(&mut self, products: usize) {
        let rows = self.len();
        self.vertices.make_room(rows);
        for product in 0..products {
            self.legs[product].make_room(rows);
            self.masses[product].make_room(rows);
        }
    }

    pub(crate) fn retain(&mut self, setup: &Setup, kept: &[u32]) {
        if kept.len() == self.len() {
            return;
        }
        if setup.products.len() == 2 {
            self.searches.retain(kept);
        }
        if self.progress < Progress::Fitted {
            for starts in &mut self.starts {
                retain(starts, kept);
            }
        }
        for (number, product) in setup.products.iter().enumerate() {
            self.products[number].retain(kept);
            if self.progress >= Progress::Estimated {
                self.legs[number].retain(kept);
                if product.mass == Mass::Measured {
                    self.masses[number].retain(kept);
                }
            }
        }
        if self.progress >= Progress::Estimated {
            self.vertices.retain(kept);
        }
        if self.progress == Progress::Pointed {
            self.primaries.retain(kept);
            self.unpointed.retain(kept);
        }
    }

    /// Adds the fitted rows of another batch that have these numbers.
    pub(crate) fn append(&mut self, setup: &Setup, other: &Self, kept: &[u32]) {
        let first = self.len();
        let rows = || kept.iter().copied();
        self.progress = other.progress;
        for (number, product) in setup.products.iter().enumerate() {
            let theirs = other.products[number].rows();
            self.products[number].refill(|ours| ours.extend(rows().map(|row| theirs[row as usize])));
            self.legs[number].copy_from(first, &other.legs[number], rows());
            if product.mass == Mass::Measured {
                self.masses[number].copy_from(first, &other.masses[number], rows());
            }
        }
        self.vertices.copy_from(first, &other.vertices, rows());
        if setup.products.len() == 2 {
            self.searches.refill(|searches| searches.extend(first as u32..(first + kept.len()) as u32));
            self.closest.copy_from(first, &other.closest, rows().map(|row| other.searches.rows()[row as usize]));
        }
        if self.progress == Progress::Pointed {
            self.primaries.copy_from(first, &other.primaries, rows());
            self.unpointed.copy_from(first, &other.unpointed, rows());
        }
    }

    /// Keeps the pairs of these two products that come within `max_dr`. Gives the number whose search had no end.
    pub(crate) fn approach(&mut self, finder: &Finder, products: [usize; 2]) -> u64 {
        let sides = products.map(|product| finder.side(product));
        self.closest.make_room(self.len());
        self.rivals.make_room(self.len());
        let level = finder.setup.level;
        let mut unfinished = 0;
        if finder.setup.medium.is_some() {
            vectorised!(level, simd => self.search_in_medium(simd, finder, sides));
        } else {
            unfinished = vectorised!(level, simd => self.search(simd, finder, sides));
        }
        vectorised!(level, simd => self.keep_close(simd, finder));
        unfinished
    }

    /// After [`Self::approach`], keeps the pairs that meet beyond `min_flight`. `first` is the first of their products.
    pub(crate) fn keep_away(&mut self, finder: &Finder, first: usize) {
        if finder.setup.min_flight == 0.0 {
            return;
        }
        let away = vectorised!(finder.setup.level, simd => self.find_away(simd, finder, finder.side(first)));
        for i in 0..2 {
            self.products[i].retain(away.rows());
            retain(&mut self.starts[i], away.rows());
        }
        self.searches.retain(away.rows());
    }

    #[inline(always)]
    fn find_away<S: Simd>(&self, simd: S, finder: &Finder, side: &Side) -> List {
        let least = Real::splat(simd, finder.setup.min_flight).square();
        let mut away = Sieve::new(self.len());
        for start in starts::<S>(self.len()) {
            let tracks = self.products[0].at(start);
            let t = Real::load(simd, &self.starts[0][start..]);
            let point = finder.mover(simd).helix_at(&side.helix::<S, true>(simd, tracks), t).position;
            let mut nearest = Real::splat(simd, f64::MAX);
            let mut primaries = finder.primaries.of::<S>(&look_up::<S, _>(side.events.rows(), tracks));
            while let Some(primary) = primaries.next(simd) {
                nearest = (point - primary.position).square().min(nearest);
            }
            away.sift_next(simd, nearest.above(least));
        }
        away.finish()
    }

    /// Each round takes only the pairs whose search is still open.
    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, finder: &Finder, sides: [&Side; 2]) -> u64 {
        let limits = finder.limits(simd);
        let pairs = self.len();
        let mut open = Sieve::new(pairs);
        for start in starts::<S>(pairs) {
            let approach = Approach::start(&helices(simd, sides, self.pair_at(start)), limits);
            self.closest.store(start, approach.best.fields());
            self.rivals.store(start, approach.other.fields());
            open.sift_next(simd, approach.is_open(limits));
        }
        let mut open = open.finish();
        for _ in 0..MOST_STEPS {
            if open.rows().is_empty() {
                break;
            }
            let mut still_open = Sieve::new(open.rows().len());
            for start in starts::<S>(open.rows().len()) {
                let rows = open.at(start);
                let tracks = helices(simd, sides, [&self.tracks_of::<S>(0, rows), &self.tracks_of::<S>(1, rows)]);
                let approach = Approach::from_fields([self.closest.pick(simd, rows), self.rivals.pick(simd, rows)]);
                let approach = approach.advance(&tracks, limits);
                self.closest.put(rows, approach.best.fields());
                self.rivals.put(rows, approach.other.fields());
                still_open.sift(simd, rows, approach.is_open(limits));
            }
            open = still_open.finish();
        }
        open.rows().len() as u64
    }

    #[inline(always)]
    fn search_in_medium<S: Simd>(&mut self, simd: S, finder: &Finder, sides: [&Side; 2]) {
        for start in starts::<S>(self.len()) {
            let tracks = helices(simd, sides, self.pair_at(start));
            let approach = finder.mover(simd).approach(&tracks, [Real::splat(simd, 0.0); 2]);
            self.closest.store(start, approach.best.fields());
            self.rivals.store(start, approach.other.fields());
        }
    }

    #[inline(always)]
    fn keep_close<S: Simd>(&mut self, simd: S, finder: &Finder) {
        let limits = finder.limits(simd);
        let pairs = self.len();
        let mut close = Sieve::new(pairs);
        let mut tracks = [Sieve::new(pairs), Sieve::new(pairs)];
        for column in &mut self.starts {
            column.resize(column.len().max(pairs + MOST_LANES), 0.0);
        }
        for start in starts::<S>(pairs) {
            let approach = Approach::from_fields([self.closest.load(simd, start), self.rivals.load(simd, start)]);
            let is_close = approach.is_close(limits) & !approach.is_open(limits);
            for i in 0..2 {
                store_some(&mut self.starts[i][close.kept()..], approach.best.t[i], is_close);
                tracks[i].sift(simd, self.products[i].at(start), is_close);
            }
            close.sift_next(simd, is_close);
        }
        self.searches = close.finish();
        [self.products[0], self.products[1]] = tracks.map(Sieve::finish);
    }

    #[inline(always)]
    pub(crate) fn pair_at(&self, start: usize) -> [&LaneRows; 2] {
        [self.products[0].at(start), self.products[1].at(start)]
    }

    #[inline(always)]
    pub(crate) fn tracks_of<S: Simd>(&self, product: usize, rows: &LaneRows) -> LaneRows {
        look_up::<S, _>(self.products[product].rows(), rows)
    }
}

#[inline(always)]
pub(crate) fn helices<S: Simd>(simd: S, sides: [&Side; 2], tracks: [&LaneRows; 2]) -> [Helix<S>; 2] {
    [sides[0].helix::<S, true>(simd, tracks[0]), sides[1].helix::<S, false>(simd, tracks[1])]
}
