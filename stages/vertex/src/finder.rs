//! Takes the pairs of some events through the closest approach and the fit.

use std::ops::Range;

use cutflow_numeric::vectorised;
use cutflow_numeric::{Level, Simd};

use crate::approach::{Approach, Limits, MOST_STEPS};
use crate::batch::Batch;
use crate::fit::{Covariance, Pair};
use crate::helix::Helix;
use crate::lanes::{Real, Record, Rows, Sieve, gather, gather_rising, look_up, rows_from, scatter};
use crate::space::{Matrix, Vector, field_frame, length};
use crate::tracks::Tracks;

/// GeV of momentum per cm of radius, for a unit charge in one tesla.
const SPEED_OF_LIGHT: f64 = 0.002_997_924_58;
/// Distances between helices, points and planes are found to this many cm.
const TOLERANCE: f64 = 1e-6;
/// Pairs in a batch: few enough that its records stay in the processor's cache.
const BATCH: usize = 2048;

#[derive(Clone, Debug)]
pub struct Setup {
    /// In tesla.
    pub field: [f64; 3],
    pub beam: [f64; 3],
    /// Of the positive daughter and the negative one.
    pub masses: [f64; 2],
    pub max_dr: f64,
    /// A positive and a negative track that pass nearer than this to a vertex are not paired.
    pub min_dca: [f64; 2],
    /// Whether a track may be listed as both daughters. Two such tracks are paired once, and none with itself.
    pub same_sign: bool,
    /// One cm in the unit of length, and one GeV in the unit of momentum and mass.
    pub cm: f64,
    pub gev: f64,
    pub level: Level,
}

/// Rows of the tracks and of the vertices. Each positive track is paired with each negative one. Rows rise.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub positive: &'a [u32],
    pub negative: &'a [u32],
    /// At least one.
    pub vertices: &'a [u32],
}

/// The tracks and vertices of some events in the field's frame, and their pairs in batches.
pub struct Finder<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) frame: [[f64; 3]; 3],
    pub(crate) vertices: Vec<Record>,
    // These have an entry for each track.
    rows: Vec<u32>,
    pub(crate) helices: Vec<Record>,
    covariances: [Vec<Record>; 3],
    pub(crate) first_vertex: Vec<u32>,
    pub(crate) last_vertex: Vec<u32>,
    pub(crate) dca: Vec<f64>,
    /// Each positive track with its partners, which are a range of `negatives`.
    positives: Vec<(u32, Range<usize>)>,
    negatives: Vec<u32>,
    /// With `same_sign`, for each track, whether it is queued as the other daughter too.
    twins: Vec<bool>,
    /// Ranges of `positives`.
    batches: Vec<Range<usize>>,
}

/// One batch of fitted pairs.
pub struct Candidates<'a> {
    pub(crate) finder: &'a Finder<'a>,
    pub(crate) batch: &'a Batch,
    /// The numbers of the pairs that were fitted, in rising order.
    pub fitted: Vec<u32>,
}

impl Candidates<'_> {
    /// The rows of the tracks that are the positive (0) or negative (1) `daughter` of `pairs`.
    pub fn track_rows(&self, daughter: usize, pairs: &[u32]) -> Vec<u32> {
        pairs.iter().map(|&pair| self.finder.rows[self.batch.daughters[daughter][pair as usize] as usize]).collect()
    }
}

impl<'a> Finder<'a> {
    /// The tracks in `events` must be [usable](Tracks::usable), and their vertices finite.
    pub fn new(setup: &'a Setup, tracks: &Tracks, vertices: [&[f64]; 3], events: &[Event]) -> Self {
        let frame = field_frame(setup.field);
        let (mut rows, mut first_vertex, mut last_vertex, mut points) = (vec![], vec![], vec![], vec![]);
        for event in events {
            rows.extend(event.positive.iter().chain(event.negative));
            first_vertex.resize(rows.len(), points.len() as u32);
            points.extend(event.vertices.iter().map(|&row| {
                let [x, y, z] = vertices.map(|column| column[row as usize]);
                let [x, y, z] = frame.map(|axis| axis[0] * x + axis[1] * y + axis[2] * z);
                Record([x, y, z, 0.0, 0.0, 0.0, 0.0, 0.0])
            }));
            last_vertex.resize(rows.len(), points.len() as u32 - 1);
        }
        let records = || vec![Record::default(); rows.len()];
        let mut finder = Self {
            setup,
            frame,
            vertices: points,
            helices: records(),
            covariances: [records(), records(), records()],
            dca: vec![0.0; rows.len()],
            rows,
            first_vertex,
            last_vertex,
            positives: vec![],
            negatives: vec![],
            twins: vec![],
            batches: vec![],
        };
        vectorised!(setup.level, simd => finder.load_helices(simd, tracks));
        finder.queue(events);
        vectorised!(setup.level, simd => finder.load_covariances(simd, tracks));
        finder
    }

    pub fn batches(&self) -> usize {
        self.batches.len()
    }

    /// Fits the batch of this `number`. Pairs come in the order of their events, positive tracks and negative tracks.
    pub fn find<'b>(&'b self, number: usize, batch: &'b mut Batch) -> Candidates<'b> {
        let [positives, negatives] = &mut batch.daughters;
        positives.clear();
        negatives.clear();
        for (positive, partners) in &self.positives[self.batches[number].clone()] {
            let partners = &self.negatives[partners.clone()];
            if self.twins.get(*positive as usize) == Some(&true) {
                negatives.extend(partners.iter().filter(|&&partner| self.leads(*positive, partner)));
            } else {
                negatives.extend(partners);
            }
            positives.resize(negatives.len(), *positive);
        }
        let pairs = negatives.len();
        for records in batch.fits.iter_mut().chain([&mut batch.approaches]) {
            records.resize(pairs.max(records.len()), Record::default());
        }
        batch.counts.displaced += pairs as u64;
        let close = vectorised!(self.setup.level, simd => self.approach(simd, batch));
        let fitted = vectorised!(self.setup.level, simd => self.fit(simd, batch, &close));
        Candidates { finder: self, batch, fitted }
    }

    #[inline(always)]
    fn load_helices<S: Simd>(&mut self, simd: S, tracks: &Tracks) {
        let frame = Matrix::splat(simd, self.frame);
        let bending = SPEED_OF_LIGHT * length(self.setup.field) * self.setup.gev / self.setup.cm;
        let all: Vec<u32> = (0..self.rows.len() as u32).collect();
        for start in (0..all.len()).step_by(Real::<S>::LANES) {
            let places = rows_from::<S>(&all, start);
            let helix = tracks.helix(simd, &look_up::<S>(&self.rows, &places), &frame, bending);
            scatter(helix.fields(), &mut self.helices, &places);
            let mut dca = Real::splat(simd, f64::MAX);
            let mut vertices = self.vertices_of::<S>(&places);
            while let Some(vertex) = vertices.next(simd) {
                dca = helix.distance_to(vertex, self.limits(simd).tolerance).min(dca);
            }
            for (place, &dca) in self.dca[start..].iter_mut().zip(dca.lanes()) {
                *place = dca;
            }
        }
    }

    /// Only for the tracks that are paired.
    #[inline(always)]
    fn load_covariances<S: Simd>(&mut self, simd: S, tracks: &Tracks) {
        let frame = Matrix::splat(simd, self.frame);
        let paired: Vec<u32> = self.positives.iter().map(|(track, _)| track).chain(&self.negatives).copied().collect();
        for start in (0..paired.len()).step_by(Real::<S>::LANES) {
            let places = rows_from::<S>(&paired, start);
            let covariance = tracks.covariance(simd, &look_up::<S>(&self.rows, &places), &frame);
            for (fields, records) in covariance.fields().into_iter().zip(&mut self.covariances) {
                scatter(fields, records, &places);
            }
        }
    }

    /// Whether a twin takes the first role with this partner. Between twins it alternates, as tracks may be sorted.
    fn leads(&self, twin: u32, partner: u32) -> bool {
        let [first, second] = [twin, partner].map(|track| self.rows[track as usize]);
        !self.twins[partner as usize] || (first != second && (first < second) == (first % 2 == second % 2))
    }

    fn queue(&mut self, events: &[Event]) {
        let displaced = |track: u32, daughter: usize| self.dca[track as usize] >= self.setup.min_dca[daughter];
        let (mut start, mut room) = (0, 0);
        for event in events {
            let (middle, first) = (start + event.positive.len() as u32, self.negatives.len());
            let end = middle + event.negative.len() as u32;
            self.negatives.extend((middle..end).filter(|&track| displaced(track, 1)));
            let partners = first..self.negatives.len();
            if self.setup.same_sign {
                let is_listed = |others: &[u32], row| others.binary_search(row).is_ok();
                let listed = (event.positive.iter().map(|row| is_listed(event.negative, row)))
                    .chain(event.negative.iter().map(|row| is_listed(event.positive, row)));
                let twins = (start..end).zip(listed);
                self.twins.extend(twins.map(|(track, listed)| listed && displaced(track, 0) && displaced(track, 1)));
            }
            for track in (start..middle).filter(|&track| displaced(track, 0) && !partners.is_empty()) {
                match self.batches.last_mut() {
                    Some(batch) if room >= partners.len() => batch.end += 1,
                    _ => {
                        self.batches.push(self.positives.len()..self.positives.len() + 1);
                        room = BATCH;
                    }
                }
                self.positives.push((track, partners.clone()));
                room = room.saturating_sub(partners.len());
            }
            start = end;
        }
    }

    /// Gives the pairs that come within `max_dr`. Each round takes only the pairs whose search is still open.
    #[inline(always)]
    fn approach<S: Simd>(&self, simd: S, batch: &mut Batch) -> Vec<u32> {
        let limits = self.limits(simd);
        let all: Vec<u32> = (0..batch.daughters[0].len() as u32).collect();
        let (mut open, mut promising) = (Sieve::new(all.len()), Sieve::new(all.len()));
        for start in (0..all.len()).step_by(Real::<S>::LANES) {
            let pairs = rows_from::<S>(&all, start);
            let approach = Approach::start(&self.helices_of(simd, &batch.daughters_of::<S>(&pairs)), limits);
            scatter(approach.fields(), &mut batch.approaches, &pairs);
            open.sift::<S>(&pairs, approach.is_open(limits));
            promising.sift::<S>(&pairs, approach.is_open(limits) | approach.is_close(limits));
        }
        let (mut open, promising) = (open.finish(), promising.finish());
        for _ in 0..MOST_STEPS {
            if open.is_empty() {
                break;
            }
            let mut still_open = Sieve::new(open.len());
            for start in (0..open.len()).step_by(Real::<S>::LANES) {
                let pairs = rows_from::<S>(&open, start);
                let tracks = self.helices_of(simd, &batch.daughters_of::<S>(&pairs));
                let approach = Approach::from_fields(gather(simd, &batch.approaches, &pairs)).advance(&tracks, limits);
                scatter(approach.fields(), &mut batch.approaches, &pairs);
                still_open.sift::<S>(&pairs, approach.is_open(limits));
            }
            open = still_open.finish();
        }
        let mut close = Sieve::new(promising.len());
        for start in (0..promising.len()).step_by(Real::<S>::LANES) {
            let pairs = rows_from::<S>(&promising, start);
            let approach = Approach::from_fields(gather(simd, &batch.approaches, &pairs));
            close.sift::<S>(&pairs, approach.is_close(limits) & !approach.is_open(limits));
        }
        let close = close.finish();
        batch.counts.approached += (all.len() - open.len()) as u64;
        batch.counts.close += close.len() as u64;
        close
    }

    #[inline(always)]
    fn fit<S: Simd>(&self, simd: S, batch: &mut Batch, close: &[u32]) -> Vec<u32> {
        let mut fitted = Sieve::new(close.len());
        for start in (0..close.len()).step_by(Real::<S>::LANES) {
            let pairs = rows_from::<S>(close, start);
            let (fit, outcome) =
                self.pair(simd, &batch.daughters_of::<S>(&pairs)).fit(simd, batch.closest(simd, &pairs).t);
            batch.store(&pairs, &fit);
            batch.counts.not_parallel += fitted.count::<S>(outcome.not_parallel);
            batch.counts.has_errors += fitted.count::<S>(outcome.has_errors);
            batch.counts.converged += fitted.count::<S>(outcome.converged);
            fitted.sift::<S>(&pairs, outcome.converged);
        }
        fitted.finish()
    }

    #[inline(always)]
    pub(crate) fn limits<S: Simd>(&self, simd: S) -> Limits<S> {
        Limits { max_dr: Real::splat(simd, self.setup.max_dr), tolerance: Real::splat(simd, TOLERANCE * self.setup.cm) }
    }

    #[inline(always)]
    pub(crate) fn helices_of<S: Simd>(&self, simd: S, [positive, negative]: &[Rows; 2]) -> [Helix<S>; 2] {
        [
            Helix::from_fields(gather_rising(simd, &self.helices, positive)),
            Helix::from_fields(gather(simd, &self.helices, negative)),
        ]
    }

    #[inline(always)]
    pub(crate) fn pair<S: Simd>(&self, simd: S, daughters: &[Rows; 2]) -> Pair<S> {
        let ([a, b, c], [p, n]) = (&self.covariances, daughters);
        let covariances = [
            Covariance::from_fields([gather_rising(simd, a, p), gather_rising(simd, b, p), gather_rising(simd, c, p)]),
            Covariance::from_fields([gather(simd, a, n), gather(simd, b, n), gather(simd, c, n)]),
        ];
        Pair { tracks: self.helices_of(simd, daughters), covariances }
    }

    #[inline(always)]
    pub(crate) fn vertices_of<S: Simd>(&self, tracks: &Rows) -> Vertices<'_> {
        let (first, last) = (look_up::<S>(&self.first_vertex, tracks), look_up::<S>(&self.last_vertex, tracks));
        let mut more = 0;
        for lane in 0..Real::<S>::LANES {
            more = more.max(last[lane] - first[lane]);
        }
        Vertices { records: &self.vertices, first, last, steps: 0..more + 1 }
    }
}

/// Goes through the vertices of each lane's event. A lane that has run out repeats its last one.
pub(crate) struct Vertices<'a> {
    records: &'a [Record],
    first: Rows,
    last: Rows,
    steps: Range<u32>,
}

impl Vertices<'_> {
    #[inline(always)]
    pub fn is_one_each(&self) -> bool {
        self.steps.end == 1
    }

    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S) -> Option<Vector<S>> {
        let (step, mut rows) = (self.steps.next()?, self.first);
        for lane in 0..Real::<S>::LANES {
            rows[lane] = (rows[lane] + step).min(self.last[lane]);
        }
        let [x, y, z, ..] = gather(simd, self.records, &rows);
        Some(Vector::new(x, y, z))
    }
}
