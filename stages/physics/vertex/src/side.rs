//! The tracks that one product may be, in the field's frame and ready to be read in any order.

use std::ops::Range;

use cutflow_numeric::{MOST_LANES, Real, Simd, mix, vectorised};

use crate::finder::Event;
use crate::helix::Helix;
use crate::lanes::{LaneRows, List, Record, gather, gather_rising, pick, retain, scatter, spread, starts};
use crate::medium::Mover;
use crate::primary::{Primaries, Vertices};
use crate::setup::{Mass, Product, Setup};
use crate::space::{Matrix, Vector};
use crate::state::{Covariance, State};
use crate::tracks::{Makeup, Tracks};

/// How near some tracks come to the nearest of their events' primary vertices.
#[derive(Default)]
pub struct Impacts {
    pub dca: Vec<f64>,
    /// Empty unless it was asked for.
    pub chi2: Vec<f64>,
}

impl Impacts {
    /// Of each event's tracks of the first product in turn, taken as `product`.
    pub fn new(
        setup: &Setup,
        product: &Product,
        tracks: &Tracks,
        vertices: &Vertices,
        events: &[Event],
        with_chi2: bool,
    ) -> Self {
        let frame = setup.frame();
        let primaries = Primaries::new(frame, vertices, events.iter().map(|event| event.vertices));
        let loader = Loader { setup, frame: &frame, product, tracks, shifts: None, primaries: &primaries };
        let side = Side::listed(*product, events.iter().map(|event| event.products[0]));
        let mut impacts = loader.impacts(&side, with_chi2);
        impacts.dca.truncate(side.len());
        impacts.chi2.truncate(side.len());
        impacts
    }
}

/// Each vector has an entry for each track.
pub struct Side<'a> {
    product: Product,
    pub rows: List,
    pub events: List,
    /// Where each event's tracks start.
    bounds: Vec<u32>,
    pub impacts: Impacts,
    /// The helix, and then the covariance.
    records: Vec<[Record; 4]>,
    /// For a measured mass, [`State::mass_fields`].
    masses: Vec<[Record; 1]>,
    /// For a constrained mass, the chi2 of that.
    pub penalties: Vec<f64>,
    makeup: Option<Makeup<'a>>,
    /// A bit for each track that it is made of. Two with no bit in common share no track.
    signatures: Vec<u64>,
}

/// All that a side is made from.
pub struct Loader<'a, 'b> {
    pub setup: &'b Setup,
    pub frame: &'b [[f64; 3]; 3],
    pub product: &'b Product,
    pub tracks: &'b Tracks<'a>,
    /// By how much each event's tracks are moved, along each axis.
    pub shifts: Option<[&'b [f64]; 3]>,
    pub primaries: &'b Primaries,
}

impl<'a> Loader<'a, '_> {
    /// Takes the displaced of each event's `rows`.
    pub fn side<'e>(&self, rows: impl Iterator<Item = &'e [u32]>) -> Side<'a> {
        let mut side = Side::listed(*self.product, rows);
        side.impacts = self.impacts(&side, self.setup.needs_ip_chi2);
        if self.product.min_dca > 0.0 {
            side.keep_displaced();
        }
        vectorised!(self.setup.level, simd => self.load(simd, &mut side));
        side.makeup = self.tracks.makeup;
        if let Some(makeup) = side.makeup {
            let signature =
                |&row: &u32| makeup.of(row).iter().fold(0, |bits, &id| bits | 1 << (mix(0, id as u64) % 64));
            side.signatures = side.rows.rows().iter().map(signature).collect();
        }
        side
    }

    fn impacts(&self, side: &Side, with_chi2: bool) -> Impacts {
        let room = side.len() + MOST_LANES;
        let mut impacts = Impacts { dca: vec![0.0; room], chi2: vec![0.0; if with_chi2 { room } else { 0 }] };
        vectorised!(self.setup.level, simd => self.find_impacts(simd, side, &mut impacts));
        impacts
    }

    #[inline(always)]
    fn helix<S: Simd>(&self, simd: S, side: &Side, start: usize, bending: f64) -> Helix<S> {
        let frame = Matrix::splat(simd, *self.frame);
        let mut helix = self.tracks.helix(simd, side.rows.at(start), &frame, bending, self.product);
        if let Some(shifts) = self.shifts {
            helix.position = helix.position + frame.times(Vector::pick(simd, shifts, side.events.at(start)));
        }
        helix
    }

    #[inline(always)]
    fn state<S: Simd>(&self, simd: S, side: &Side, start: usize, helix: Helix<S>) -> State<S> {
        self.tracks.state(simd, side.rows.at(start), &Matrix::splat(simd, *self.frame), helix, self.product)
    }

    #[inline(always)]
    fn find_impacts<S: Simd>(&self, simd: S, side: &Side, impacts: &mut Impacts) {
        let mover = Mover { simd, setup: self.setup, frame: self.frame };
        let bending = self.setup.bending();
        for start in starts::<S>(side.len()) {
            let helix = self.helix(simd, side, start, bending);
            let mut dca = Real::splat(simd, f64::MAX);
            let mut chi2 = Real::splat(simd, f64::MAX);
            let mut primaries = self.primaries.of::<S>(side.events.at(start));
            while let Some(primary) = primaries.next(simd) {
                let nearest = mover.nearest(&helix, primary.position);
                dca = nearest.distance.min(dca);
                if !impacts.chi2.is_empty() {
                    let (point, covariance) = self.primaries.measured(simd, primary.number);
                    let state = mover.state_at(&self.state(simd, side, start, helix), nearest.t);
                    chi2 = state.chi2_to(point, &covariance).min(chi2);
                }
            }
            dca.store(&mut impacts.dca[start..]);
            if !impacts.chi2.is_empty() {
                chi2.store(&mut impacts.chi2[start..]);
            }
        }
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, side: &mut Side) {
        let room = side.len() + MOST_LANES;
        let bending = self.setup.bending();
        side.records = vec![Default::default(); room];
        match self.product.mass {
            Mass::Given(_) => {}
            Mass::Measured => side.masses = vec![Default::default(); room],
            Mass::Constrained(_) => side.penalties = vec![0.0; room],
        }
        for start in starts::<S>(side.len()) {
            let mut state = self.state(simd, side, start, self.helix(simd, side, start, bending));
            match self.product.mass {
                Mass::Given(_) => {}
                Mass::Measured => scatter(state.mass_fields(), &mut side.masses[start..], 0),
                Mass::Constrained(mass) => state.constrain_mass(simd, mass).store(&mut side.penalties[start..]),
            }
            scatter(state.helix.fields(), &mut side.records[start..], 0);
            for (part, fields) in (1..).zip(state.covariance.fields()) {
                scatter(fields, &mut side.records[start..], part);
            }
        }
    }
}

impl Side<'_> {
    fn listed<'e>(product: Product, events: impl Iterator<Item = &'e [u32]>) -> Self {
        let mut rows = vec![];
        let mut numbers = vec![];
        let mut bounds = vec![0];
        for (number, listed) in (0..).zip(events) {
            rows.extend_from_slice(listed);
            numbers.resize(rows.len(), number);
            bounds.push(rows.len() as u32);
        }
        Self {
            product,
            rows: rows.into(),
            events: numbers.into(),
            bounds,
            impacts: Impacts::default(),
            records: vec![],
            masses: vec![],
            penalties: vec![],
            makeup: None,
            signatures: vec![],
        }
    }

    fn keep_displaced(&mut self) {
        let mut kept = Vec::with_capacity(self.len());
        let mut start = 0;
        for end in &mut self.bounds[1..] {
            kept.extend((start..*end).filter(|&track| self.impacts.dca[track as usize] >= self.product.min_dca));
            start = *end;
            *end = kept.len() as u32;
        }
        self.rows.retain(&kept);
        self.events.retain(&kept);
        retain(&mut self.impacts.dca, &kept);
        if !self.impacts.chi2.is_empty() {
            retain(&mut self.impacts.chi2, &kept);
        }
    }

    pub fn len(&self) -> usize {
        self.rows.rows().len()
    }

    pub fn of_event(&self, event: u32) -> Range<u32> {
        self.bounds[event as usize]..self.bounds[event as usize + 1]
    }

    pub fn event_of(&self, track: u32) -> u32 {
        self.events.rows()[track as usize]
    }

    pub fn row_of(&self, track: u32) -> u32 {
        self.rows.rows()[track as usize]
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        self.makeup.is_some() && other.makeup.is_some()
    }

    /// Whether one of ours and one of the `other` side's are made of the same track, in part or in whole.
    #[inline]
    pub fn overlaps(&self, ours: u32, other: &Self, theirs: u32) -> bool {
        let (Some(our_makeup), Some(their_makeup)) = (&self.makeup, &other.makeup) else { return false };
        if self.signatures[ours as usize] & other.signatures[theirs as usize] == 0 {
            return false;
        }
        let theirs = their_makeup.of(other.row_of(theirs));
        our_makeup.of(self.row_of(ours)).iter().any(|id| theirs.contains(id))
    }

    /// With `RISING`, the `tracks` never fall.
    #[inline(always)]
    fn part<S: Simd, const RISING: bool>(&self, simd: S, part: usize, tracks: &LaneRows) -> [Real<S>; MOST_LANES] {
        if RISING {
            gather_rising(simd, &self.records, part, tracks)
        } else {
            gather(simd, &self.records, part, tracks)
        }
    }

    #[inline(always)]
    pub fn helix<S: Simd, const RISING: bool>(&self, simd: S, tracks: &LaneRows) -> Helix<S> {
        Helix::from_fields(self.part::<S, RISING>(simd, 0, tracks))
    }

    /// See [`Covariance::is_round`].
    #[inline(always)]
    pub fn covariance<S: Simd, const RISING: bool>(&self, simd: S, tracks: &LaneRows, is_round: bool) -> Covariance<S> {
        let first = self.part::<S, RISING>(simd, 1, tracks);
        let second = self.part::<S, RISING>(simd, 2, tracks);
        Covariance::from_fields([first, second, self.part::<S, RISING>(simd, 3, tracks)], is_round)
    }

    /// Whether all lanes have one track, as all but the last of three or more products mostly do.
    #[inline(always)]
    fn is_one<S: Simd>(tracks: &LaneRows) -> bool {
        tracks[1..Real::<S>::LANES].iter().fold(0, |others, &track| others | (track ^ tracks[0])) == 0
    }

    /// Sets the helix and the mass alone.
    #[inline(always)]
    pub fn load_helix<S: Simd>(&self, simd: S, tracks: &LaneRows, state: &mut State<S>) {
        if Self::is_one::<S>(tracks) {
            state.helix = Helix::from_fields(spread(simd, &self.records[tracks[0] as usize][0]));
        } else {
            state.helix = self.helix::<S, false>(simd, tracks);
        }
        state.mass = self.mass(simd, tracks);
    }

    /// `state` has held no other product's.
    #[inline(always)]
    pub fn load_state<S: Simd>(&self, simd: S, tracks: &LaneRows, state: &mut State<S>) {
        self.load_helix(simd, tracks, state);
        if Self::is_one::<S>(tracks) {
            let [_, first, second, third] = &self.records[tracks[0] as usize];
            let fields = [spread(simd, first), spread(simd, second), spread(simd, third)];
            state.covariance = Covariance::from_fields(fields, false);
        } else {
            state.covariance = self.covariance::<S, false>(simd, tracks, false);
        }
        if self.product.mass == Mass::Measured {
            state.set_mass_fields(gather(simd, &self.masses, 0, tracks));
        }
    }

    #[inline(always)]
    fn mass<S: Simd>(&self, simd: S, tracks: &LaneRows) -> Real<S> {
        match self.product.mass {
            Mass::Given(mass) | Mass::Constrained(mass) => Real::splat(simd, mass),
            Mass::Measured => gather(simd, &self.masses, 0, tracks)[0],
        }
    }

    #[inline(always)]
    pub fn dca<S: Simd>(&self, simd: S, tracks: &LaneRows) -> Real<S> {
        pick(simd, &self.impacts.dca, tracks)
    }
}
