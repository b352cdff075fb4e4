//! Takes a batch through the fit. Most rows need few steps, so the others are fitted again apart.

use cutflow_numeric::{MOST_LANES, Real, Simd, vectorised};

use crate::batch::{Batch, Progress, helices};
use crate::finder::Finder;
use crate::fitter::{Fitter, Origin, Place};
use crate::lanes::{LaneRows, Lanes, List, Sieve, pick, starts};
use crate::pair::{Fit, Outcome, Pair};
use crate::quantities::{BEFORE_POINTING, Candidates};
use crate::setup::Mass;
use crate::space::Vector;

/// The steps of the general fit for all rows, without and with constraints, and then for those that need more.
const QUICK_STEPS: [usize; 2] = [2, 4];
const MOST_STEPS: usize = 60;

/// Rising rows of a batch whose fit failed.
#[derive(Default)]
struct Failures {
    all: List,
    parallel: u64,
    /// Those that are parallel are among them.
    without_errors: u64,
    hopeless: u64,
}

impl Candidates<'_> {
    /// Gives each a vertex and momenta from the closest approach, so that cuts can spare some the fit.
    pub fn estimate(&mut self) {
        self.batch.make_room_for_fits(self.finder.products());
        vectorised!(self.finder.setup.level, simd => self.batch.estimate(simd, self.finder));
        self.batch.progress = Progress::Estimated;
    }

    /// Keeps those whose fit converges.
    pub fn fit(&mut self) {
        let finder = self.finder;
        let setup = self.finder.setup;
        let rows = self.count() as u64;
        self.batch.make_room_for_fits(finder.products());
        let mut failures;
        if setup.is_pair() {
            failures = vectorised!(setup.level, simd => self.batch.fit_pairs(simd, finder, setup.tries_again));
            if setup.tries_again && !failures.all.rows().is_empty() {
                failures = self.batch.fit_generally(finder, Some(&failures.all));
            }
        } else {
            failures = self.batch.fit_generally(finder, None);
        }
        self.batch.progress = Progress::Fitted;
        self.leave_out(&failures.all);
        if setup.pointing {
            failures.hopeless += self.point();
        }
        self.batch.counts.fitted += rows;
        self.batch.counts.not_parallel += rows - failures.parallel;
        self.batch.counts.has_errors += rows - failures.without_errors;
        self.batch.counts.compatible += rows - failures.without_errors - failures.hopeless;
        self.batch.counts.converged += self.count() as u64;
    }

    /// Fits each again, to come from the primary vertex that it points at best. Gives the number of hopeless ones.
    fn point(&mut self) -> u64 {
        let mut before = BEFORE_POINTING.map(|_| Vec::new());
        self.measure(&BEFORE_POINTING, &mut before);
        vectorised!(self.finder.setup.level, simd => self.choose_primaries(simd, before));
        self.batch.progress = Progress::Pointed;
        let failures = self.batch.fit_generally(self.finder, None);
        self.leave_out(&failures.all);
        failures.hopeless
    }

    #[inline(always)]
    fn choose_primaries<S: Simd>(&mut self, simd: S, mut before: [Vec<f64>; 4]) {
        let rows = self.count();
        self.batch.primaries.make_room(rows);
        self.batch.unpointed.make_room(rows);
        for column in &mut before {
            column.resize(rows + MOST_LANES, 0.0);
        }
        for start in starts::<S>(rows) {
            let primary = self.primary(simd, start);
            let Vector { x, y, z } = primary.position;
            self.batch.primaries.store(start, [x, y, z, primary.number]);
            let mut values = [x; 4];
            for i in 0..4 {
                values[i] = Real::load(simd, &before[i][start..]);
            }
            self.batch.unpointed.store(start, values);
        }
    }

    fn leave_out(&mut self, failed: &List) {
        if !failed.rows().is_empty() {
            let mut failed = failed.rows().iter().peekable();
            self.retain(&Vec::from_iter((0..self.count() as u32).filter(|row| failed.next_if_eq(&row).is_none())));
        }
    }
}

impl Batch {
    #[inline(always)]
    fn estimate<S: Simd>(&mut self, simd: S, finder: &Finder) {
        let mut fitter = Fitter::new(finder.mover(simd));
        for start in starts::<S>(self.len()) {
            for (product, leg) in fitter.legs.iter_mut().enumerate() {
                finder.side(product).load_helix(simd, self.products[product].at(start), &mut leg.given);
            }
            fitter.start(self.starts_at(simd, Lanes::From(start)));
            self.store(&fitter, Real::splat(simd, 0.0), Lanes::From(start));
        }
    }

    /// With `hands_on`, it takes one step, and the general fit is to take the rest.
    #[inline(always)]
    fn fit_pairs<S: Simd>(&mut self, simd: S, finder: &Finder, hands_on: bool) -> Failures {
        // Each call is compiled for its own kind of errors.
        let slow = match finder.has_round_errors {
            true => self.step_pairs(simd, finder, true),
            false => self.step_pairs(simd, finder, false),
        };
        if hands_on {
            return Failures { all: slow, ..Failures::default() };
        }
        let mut failed = Sieve::new(slow.rows().len());
        let mut failures = Failures::default();
        for start in starts::<S>(slow.rows().len()) {
            let rows = slow.at(start);
            let tracks = [&self.tracks_of::<S>(0, rows), &self.tracks_of::<S>(1, rows)];
            let (fit, Outcome { not_parallel, has_errors, converged }) =
                pair(simd, finder, tracks, false).fit(simd, self.starts_at(simd, Lanes::At(rows)));
            self.store_pair(&fit, Lanes::At(rows));
            failures.parallel += failed.count::<S>(!not_parallel);
            failures.without_errors += failed.count::<S>(!has_errors);
            failed.sift(simd, rows, !converged);
        }
        Failures { all: failed.finish(), ..failures }
    }

    /// Gives the pairs that have not converged.
    #[inline(always)]
    fn step_pairs<S: Simd>(&mut self, simd: S, finder: &Finder, has_round_errors: bool) -> List {
        let mut slow = Sieve::new(self.len());
        for start in starts::<S>(self.len()) {
            let pair = pair(simd, finder, self.pair_at(start), has_round_errors);
            let t = self.starts_at(simd, Lanes::From(start));
            let (fit, outcome, _) = pair.iterate(t, [pair.tracks[0].momentum, pair.tracks[1].momentum]);
            self.store_pair(&fit, Lanes::From(start));
            slow.sift_next(simd, !outcome.converged);
        }
        slow.finish()
    }

    /// Fits these `rows`, or all.
    fn fit_generally(&mut self, finder: &Finder, rows: Option<&List>) -> Failures {
        let is_constrained = finder.setup.collinear || self.progress == Progress::Pointed;
        let slow = self.pass(finder, rows, QUICK_STEPS[usize::from(is_constrained)]).all;
        self.pass(finder, Some(&slow), MOST_STEPS)
    }

    fn pass(&mut self, finder: &Finder, rows: Option<&List>, most_steps: usize) -> Failures {
        vectorised!(finder.setup.level, simd => self.pass_with(simd, finder, rows, most_steps))
    }

    #[inline(always)]
    fn pass_with<S: Simd>(&mut self, simd: S, finder: &Finder, rows: Option<&List>, most_steps: usize) -> Failures {
        let count = rows.map_or(self.len(), |rows| rows.rows().len());
        let mut fitter = Fitter::new(finder.mover(simd));
        let mut failed = Sieve::new(count);
        let mut failures = Failures::default();
        for start in starts::<S>(count) {
            let lanes = rows.map_or(Lanes::From(start), |rows| Lanes::At(rows.at(start)));
            self.load_tracks(&mut fitter, finder, lanes);
            if self.progress == Progress::Pointed {
                self.load_fit(&mut fitter, finder, lanes);
            } else {
                fitter.start(self.starts_at(simd, lanes));
            }
            let outcome = fitter.fit(most_steps);
            self.store(&fitter, outcome.chi2, lanes);
            failures.without_errors += failed.count::<S>(!outcome.has_errors);
            failures.hopeless += failed.count::<S>(outcome.has_errors & outcome.is_hopeless & !outcome.converged);
            match lanes {
                Lanes::From(_) => failed.sift_next(simd, !outcome.converged),
                Lanes::At(rows) => failed.sift(simd, rows, !outcome.converged),
            }
        }
        Failures { all: failed.finish(), ..failures }
    }

    #[inline(always)]
    fn starts_at<S: Simd>(&self, simd: S, lanes: Lanes) -> [Real<S>; 2] {
        let [first, second] = &self.starts;
        match lanes {
            Lanes::From(start) => [Real::load(simd, &first[start..]), Real::load(simd, &second[start..])],
            Lanes::At(rows) => [pick(simd, first, rows), pick(simd, second, rows)],
        }
    }

    #[inline(always)]
    pub(crate) fn load_tracks<S: Simd>(&self, fitter: &mut Fitter<S>, finder: &Finder, lanes: Lanes) {
        for (product, leg) in fitter.legs.iter_mut().enumerate() {
            let tracks = match lanes {
                Lanes::From(start) => *self.products[product].at(start),
                Lanes::At(rows) => self.tracks_of::<S>(product, rows),
            };
            finder.side(product).load_state(fitter.mover.simd, &tracks, &mut leg.given);
        }
    }

    /// Puts the fitter where the fit ended. It has the tracks already.
    #[inline(always)]
    pub(crate) fn load_fit<S: Simd>(&self, fitter: &mut Fitter<S>, finder: &Finder, lanes: Lanes) {
        let simd = fitter.mover.simd;
        let [x, y, z, _] = self.vertices.get(simd, lanes);
        fitter.vertex = Vector::new(x, y, z);
        for (product, leg) in fitter.legs.iter_mut().enumerate() {
            let [px, py, pz, t] = self.legs[product].get(simd, lanes);
            let is_measured = finder.setup.products[product].mass == Mass::Measured;
            let mass = if is_measured { self.masses[product].get(simd, lanes)[0] } else { leg.given.mass };
            leg.place = Place { t, momentum: Vector::new(px, py, pz), mass };
        }
        if self.progress == Progress::Pointed {
            let (position, covariance) = finder.primaries.measured(simd, self.primaries.get(simd, lanes)[3]);
            fitter.origin = Some(Origin { position, covariance, fitted: position });
        }
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, fitter: &Fitter<S>, chi2: Real<S>, lanes: Lanes) {
        self.vertices.set(lanes, fields(fitter.vertex, chi2));
        for (product, leg) in fitter.legs.iter().enumerate() {
            self.legs[product].set(lanes, fields(leg.place.momentum, leg.place.t));
            if fitter.mover.setup.products[product].mass == Mass::Measured {
                self.masses[product].set(lanes, [leg.place.mass]);
            }
        }
        if let Some(origin) = &fitter.origin {
            let number = self.primaries.get(fitter.mover.simd, lanes)[3];
            self.primaries.set(lanes, fields(origin.fitted, number));
        }
    }

    #[inline(always)]
    fn store_pair<S: Simd>(&mut self, fit: &Fit<S>, lanes: Lanes) {
        self.vertices.set(lanes, fields(fit.vertex, fit.chi2));
        self.legs[0].set(lanes, fields(fit.momenta[0], fit.t[0]));
        self.legs[1].set(lanes, fields(fit.momenta[1], fit.t[1]));
    }
}

#[inline(always)]
fn fields<S: Simd>(Vector { x, y, z }: Vector<S>, last: Real<S>) -> [Real<S>; 4] {
    [x, y, z, last]
}

/// `are_round` may be set if [`Finder::has_round_errors`] is.
#[inline(always)]
pub fn pair<S: Simd>(simd: S, finder: &Finder, tracks: [&LaneRows; 2], are_round: bool) -> Pair<S> {
    let sides = [finder.side(0), finder.side(1)];
    let first = sides[0].covariance::<S, true>(simd, tracks[0], are_round);
    let covariances = [first, sides[1].covariance::<S, false>(simd, tracks[1], are_round)];
    Pair { tracks: helices(simd, sides, tracks), covariances }
}
