//! A batch of pairs as a table, which the closest approach, the fit and then each cut leave with fewer rows.

use cutflow_numeric::{MOST_LANES, Real, Simd};

use crate::approach::{Approach, MOST_STEPS};
use crate::finder::Finder;
use crate::fit::Outcome;
use crate::lanes::{Columns, List, Rows, Sieve, look_up, pick, starts, store_some};

/// The pairs that are left after each step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub displaced: u64,
    /// The search for the closest approach came to an end.
    pub approached: u64,
    pub close: u64,
    pub not_parallel: u64,
    /// The covariance lets the tracks move towards each other.
    pub has_errors: u64,
    pub converged: u64,
}

/// Room for a batch of pairs, to be used again and again, and the counts of all that have been in it.
#[derive(Default)]
pub struct Batch {
    pub counts: Counts,
    pub(crate) daughters: [List; 2],
    /// Of the two searches for the closest approach, the better and the other. They have a row for every pair that the
    /// batch began with, and `searches` has the rows of those that are left.
    pub(crate) closest: Columns<4>,
    rivals: Columns<4>,
    pub(crate) searches: List,
    /// Where the fit of each close pair starts, on each track.
    starts: [Vec<f64>; 2],
    pub(crate) fits: Columns<12>,
}

impl Batch {
    /// The number of pairs.
    pub fn pairs(&self) -> usize {
        self.daughters[0].rows().len()
    }

    #[inline(always)]
    pub(crate) fn daughters_at(&self, start: usize) -> [&Rows; 2] {
        [self.daughters[0].at(start), self.daughters[1].at(start)]
    }

    pub(crate) fn retain(&mut self, kept: &[u32]) {
        if kept.len() < self.pairs() {
            self.daughters.iter_mut().for_each(|daughters| daughters.retain(kept));
            self.searches.retain(kept);
            self.fits.retain(kept);
        }
    }

    /// Adds the fitted pairs of another batch that have these numbers.
    pub(crate) fn append(&mut self, other: &Self, kept: &[u32]) {
        let first = self.pairs();
        for (ours, theirs) in self.daughters.iter_mut().zip(&other.daughters) {
            ours.refill(|rows| rows.extend(kept.iter().map(|&pair| theirs.rows()[pair as usize])));
        }
        self.searches.refill(|rows| rows.extend(first as u32..(first + kept.len()) as u32));
        self.closest.copy_from(first, &other.closest, kept.iter().map(|&pair| other.searches.rows()[pair as usize]));
        self.fits.copy_from(first, &other.fits, kept.iter().copied());
    }

    /// Keeps the pairs that come within `max_dr`. Each round takes only the pairs whose search is still open.
    #[inline(always)]
    pub(crate) fn approach<S: Simd>(&mut self, simd: S, finder: &Finder) {
        let (limits, pairs) = (finder.limits(simd), self.pairs());
        self.closest.make_room(pairs);
        self.rivals.make_room(pairs);
        let mut open = Sieve::new(pairs);
        for start in starts::<S>(pairs) {
            let approach = Approach::start(&finder.helices_of(simd, self.daughters_at(start)), limits);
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
                let [positive, negative] = self.daughters_of::<S>(rows);
                let tracks = finder.helices_of(simd, [&positive, &negative]);
                let approach = Approach::from_fields([self.closest.pick(simd, rows), self.rivals.pick(simd, rows)]);
                let approach = approach.advance(&tracks, limits);
                self.closest.put(rows, approach.best.fields());
                self.rivals.put(rows, approach.other.fields());
                still_open.sift(simd, rows, approach.is_open(limits));
            }
            open = still_open.finish();
        }
        let mut close = Sieve::new(pairs);
        let mut daughters = [Sieve::new(pairs), Sieve::new(pairs)];
        for column in &mut self.starts {
            column.resize(column.len().max(pairs + MOST_LANES), 0.0);
        }
        for start in starts::<S>(pairs) {
            let approach = Approach::from_fields([self.closest.load(simd, start), self.rivals.load(simd, start)]);
            let is_close = approach.is_close(limits) & !approach.is_open(limits);
            for i in 0..2 {
                store_some(&mut self.starts[i][close.kept()..], approach.best.t[i], is_close);
                daughters[i].sift(simd, self.daughters[i].at(start), is_close);
            }
            close.sift_next(simd, is_close);
        }
        self.searches = close.finish();
        self.daughters = daughters.map(Sieve::finish);
        self.counts.displaced += pairs as u64;
        self.counts.approached += (pairs - open.rows().len()) as u64;
        self.counts.close += self.pairs() as u64;
    }

    /// Keeps the pairs whose fit converges. Most need one iteration, so the others are fitted again apart.
    #[inline(always)]
    pub(crate) fn fit<S: Simd>(&mut self, simd: S, finder: &Finder) {
        let pairs = self.pairs();
        self.fits.make_room(pairs);
        // Each call is compiled for its own kind of errors.
        let slow = match finder.has_round_errors {
            true => self.iterate_once(simd, finder, true),
            false => self.iterate_once(simd, finder, false),
        };
        let (mut failed, mut parallel, mut without_errors) = (Sieve::new(slow.rows().len()), 0, 0);
        for start in starts::<S>(slow.rows().len()) {
            let rows = slow.at(start);
            let [positive, negative] = self.daughters_of::<S>(rows);
            let t = [pick(simd, &self.starts[0], rows), pick(simd, &self.starts[1], rows)];
            let (fit, Outcome { not_parallel, has_errors, converged }) =
                finder.pair(simd, [&positive, &negative], false).fit(simd, t);
            self.fits.put(rows, fit.fields());
            parallel += failed.count::<S>(!not_parallel);
            without_errors += failed.count::<S>(!has_errors);
            failed.sift(simd, rows, !converged);
        }
        let failed = failed.finish();
        if !failed.rows().is_empty() {
            let mut failed = failed.rows().iter().peekable();
            self.retain(&(0..pairs as u32).filter(|pair| failed.next_if_eq(&pair).is_none()).collect::<Vec<_>>());
        }
        self.counts.not_parallel += pairs as u64 - parallel;
        self.counts.has_errors += pairs as u64 - without_errors;
        self.counts.converged += self.pairs() as u64;
    }

    /// Gives the pairs that have not converged.
    #[inline(always)]
    fn iterate_once<S: Simd>(&mut self, simd: S, finder: &Finder, has_round_errors: bool) -> List {
        let mut slow = Sieve::new(self.pairs());
        for start in starts::<S>(self.pairs()) {
            let pair = finder.pair(simd, self.daughters_at(start), has_round_errors);
            let t = [Real::load(simd, &self.starts[0][start..]), Real::load(simd, &self.starts[1][start..])];
            let (fit, outcome, _) = pair.iterate(t, [pair.tracks[0].momentum, pair.tracks[1].momentum]);
            self.fits.store(start, fit.fields());
            slow.sift_next(simd, !outcome.converged);
        }
        slow.finish()
    }

    #[inline(always)]
    fn daughters_of<S: Simd>(&self, pairs: &Rows) -> [Rows; 2] {
        [look_up::<S, _>(self.daughters[0].rows(), pairs), look_up::<S, _>(self.daughters[1].rows(), pairs)]
    }
}
