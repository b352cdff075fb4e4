//! Prepares the tracks of some events, and shares their pairs out among batches.

use std::ops::Range;

use cutflow_numeric::{Level, MOST_LANES, Real, Simd, vectorised};
use cutflow_particles::RIGIDITY;

use crate::approach::Limits;
use crate::batch::Batch;
use crate::fit::{Covariance, Pair};
use crate::helix::Helix;
use crate::lanes::{List, Record, Rows, gather, gather_rising, retain, scatter, starts};
use crate::primary::Primaries;
use crate::quantities::Candidates;
use crate::space::{Matrix, field_frame, length};
use crate::tracks::{Errors, Tracks};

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
    pub(crate) primaries: Primaries,
    /// See [`Covariance::is_round`].
    pub(crate) has_round_errors: bool,
    // These have an entry for each track that may be paired.
    pub(crate) rows: List,
    pub(crate) events: List,
    pub(crate) dca: Vec<f64>,
    /// The helix, and then the covariance.
    tracks: Vec<[Record; 4]>,
    /// With `same_sign`, whether it is queued as the other daughter too.
    twins: Vec<bool>,
    /// Each positive track with its partners.
    positives: Vec<(u32, Range<u32>)>,
    /// Ranges of `positives`.
    batches: Vec<Range<usize>>,
}

impl<'a> Finder<'a> {
    /// The tracks in `events` must be [usable](Tracks::usable), and their vertices finite.
    pub fn new(setup: &'a Setup, tracks: &Tracks, vertices: [&[f64]; 3], events: &[Event]) -> Self {
        let frame = field_frame(setup.field);
        let (mut rows, mut numbers) = (vec![], vec![]);
        for (number, event) in (0..).zip(events) {
            rows.extend_from_slice(event.positive);
            rows.extend_from_slice(event.negative);
            numbers.resize(rows.len(), number);
        }
        let mut finder = Self {
            setup,
            frame,
            primaries: Primaries::new(frame, vertices, events.iter().map(|event| event.vertices)),
            has_round_errors: matches!(tracks.errors, Errors::Resolution(_)),
            dca: vec![0.0; rows.len() + MOST_LANES],
            rows: rows.into(),
            events: numbers.into(),
            tracks: vec![],
            twins: vec![],
            positives: vec![],
            batches: vec![],
        };
        vectorised!(setup.level, simd => finder.find_dca(simd, tracks));
        finder.queue(events);
        vectorised!(setup.level, simd => finder.load(simd, tracks));
        finder
    }

    pub fn batches(&self) -> usize {
        self.batches.len()
    }

    /// Fits the batch of this `number`. Pairs come in the order of their events, positive tracks and negative tracks.
    pub fn find<'b>(&'b self, number: usize, batch: &'b mut Batch) -> Candidates<'b> {
        let [positives, negatives] = &mut batch.daughters;
        positives.refill(|positives| {
            negatives.refill(|negatives| {
                positives.clear();
                negatives.clear();
                for (positive, partners) in self.positives[self.batches[number].clone()].iter().cloned() {
                    if self.twins.get(positive as usize) == Some(&true) {
                        negatives.extend(partners.filter(|&partner| self.leads(positive, partner)));
                    } else {
                        negatives.extend(partners);
                    }
                    positives.resize(negatives.len(), positive);
                }
            })
        });
        vectorised!(self.setup.level, simd => batch.approach(simd, self));
        vectorised!(self.setup.level, simd => batch.fit(simd, self));
        self.candidates(batch)
    }

    /// The pairs that were [added to](Candidates::add_to) a pool.
    pub fn candidates<'b>(&'b self, pool: &'b mut Batch) -> Candidates<'b> {
        Candidates { finder: self, batch: pool }
    }

    #[inline(always)]
    fn helix<S: Simd>(&self, simd: S, tracks: &Tracks, start: usize) -> Helix<S> {
        let bending = RIGIDITY * length(self.setup.field) * self.setup.gev / self.setup.cm;
        tracks.helix(simd, self.rows.at(start), &Matrix::splat(simd, self.frame), bending)
    }

    #[inline(always)]
    fn find_dca<S: Simd>(&mut self, simd: S, tracks: &Tracks) {
        for start in starts::<S>(self.rows.rows().len()) {
            let (helix, mut dca) = (self.helix(simd, tracks, start), Real::splat(simd, f64::MAX));
            let mut vertices = self.primaries.of::<S>(self.events.at(start));
            while let Some(vertex) = vertices.next(simd) {
                dca = helix.distance_to(vertex, self.limits(simd).tolerance).min(dca);
            }
            dca.store(&mut self.dca[start..]);
        }
    }

    #[inline(always)]
    fn load<S: Simd>(&mut self, simd: S, tracks: &Tracks) {
        let count = self.rows.rows().len();
        self.tracks = vec![Default::default(); count + MOST_LANES];
        for start in starts::<S>(count) {
            scatter(self.helix(simd, tracks, start).fields(), &mut self.tracks[start..], 0);
            let covariance = tracks.covariance(simd, self.rows.at(start), &Matrix::splat(simd, self.frame));
            for (part, fields) in (1..).zip(covariance.fields()) {
                scatter(fields, &mut self.tracks[start..], part);
            }
        }
    }

    /// Whether a twin takes the first role with this partner. Between twins it alternates, as tracks may be sorted.
    fn leads(&self, twin: u32, partner: u32) -> bool {
        let [first, second] = [twin, partner].map(|track| self.rows.rows()[track as usize]);
        !self.twins[partner as usize] || (first != second && (first < second) == (first % 2 == second % 2))
    }

    /// Keeps only the displaced tracks, and lists their pairs.
    fn queue(&mut self, events: &[Event]) {
        let displaced = |track: u32, daughter: usize| self.dca[track as usize] >= self.setup.min_dca[daughter];
        let (mut kept, mut end, mut room) = (Vec::with_capacity(self.dca.len()), 0, 0);
        for event in events {
            let mut keep = |daughter: usize, rows: &[u32], others: &[u32]| {
                let (first, tracks) = (kept.len(), end..end + rows.len() as u32);
                end = tracks.end;
                kept.extend(tracks.filter(|&track| displaced(track, daughter)));
                if self.setup.same_sign {
                    let is_listed = |track: u32| others.binary_search(&self.rows.rows()[track as usize]).is_ok();
                    self.twins
                        .extend(kept[first..].iter().map(|&track| is_listed(track) && displaced(track, 1 - daughter)));
                }
                first as u32..kept.len() as u32
            };
            let (positives, partners) =
                (keep(0, event.positive, event.negative), keep(1, event.negative, event.positive));
            for track in positives.filter(|_| !partners.is_empty()) {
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
        }
        self.rows.retain(&kept);
        self.events.retain(&kept);
        retain(&mut self.dca, &kept);
    }

    #[inline(always)]
    pub(crate) fn limits<S: Simd>(&self, simd: S) -> Limits<S> {
        Limits { max_dr: Real::splat(simd, self.setup.max_dr), tolerance: Real::splat(simd, TOLERANCE * self.setup.cm) }
    }

    #[inline(always)]
    pub(crate) fn helices_of<S: Simd>(&self, simd: S, [positive, negative]: [&Rows; 2]) -> [Helix<S>; 2] {
        [
            Helix::from_fields(gather_rising(simd, &self.tracks, 0, positive)),
            Helix::from_fields(gather(simd, &self.tracks, 0, negative)),
        ]
    }

    #[inline(always)]
    fn covariances_of<S: Simd>(&self, simd: S, [p, n]: [&Rows; 2], are_round: bool) -> [Covariance<S>; 2] {
        let all = &self.tracks;
        [
            Covariance::from_fields(
                [gather_rising(simd, all, 1, p), gather_rising(simd, all, 2, p), gather_rising(simd, all, 3, p)],
                are_round,
            ),
            Covariance::from_fields(
                [gather(simd, all, 1, n), gather(simd, all, 2, n), gather(simd, all, 3, n)],
                are_round,
            ),
        ]
    }

    /// `are_round` may be set if [`Self::has_round_errors`] is.
    #[inline(always)]
    pub(crate) fn pair<S: Simd>(&self, simd: S, daughters: [&Rows; 2], are_round: bool) -> Pair<S> {
        Pair { tracks: self.helices_of(simd, daughters), covariances: self.covariances_of(simd, daughters, are_round) }
    }
}
