//! The track fit: a Kalman filter from the last hit to the first, with multiple scattering, and a smoother.
//!
//! It is linear about the path of the starting state, whose momentum also sets the size of the scattering. A track in
//! each lane goes through the detector's planes together with the others. It stops at every plane between its ends, hit
//! or not, so that its result does not depend on its neighbours.

use cutflow_numeric::angles::fast_atan2;
use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{MOST_LANES, Mask, Real, vectorised};
use cutflow_particles::mass::PION;

use crate::detector::{Detector, Layer, Scatterer, Sensor};
use crate::field::{Jacobian, State};
use crate::kalman::{Filter, Measurement, Q_OVER_P, Smoother, UX, UY, Update, X, Y};
use crate::number::each_lane;
use crate::track::{FittedTrack, PARAMETERS, SidedHit};

/// A track's starting state, at any z, and its hits, which are in rising order of their numbers and not empty.
pub type Unfitted<'a> = (State, &'a [SidedHit]);

pub fn fit_tracks(detector: &Detector, tracks: &[Unfitted]) -> Vec<FittedTrack> {
    let mut fitted = vec![FittedTrack::default(); tracks.len()];
    vectorised!(simd => fit_all(simd, detector, tracks, &mut fitted));
    fitted
}

#[inline(always)]
fn fit_all<S: Simd>(simd: S, detector: &Detector, tracks: &[Unfitted], fitted: &mut [FittedTrack]) {
    let mut layers = ByLayer::default();
    let mut steps = Vec::with_capacity(2 * detector.layers.len());
    let mut kept = vec![];
    for (tracks, fitted) in tracks.chunks(Real::<S>::LANES).zip(fitted.chunks_mut(Real::<S>::LANES)) {
        layers.fill(detector, tracks);
        filter(simd, detector, &layers, &mut steps, &mut kept);
        smooth(simd, &mut steps, &mut kept, fitted);
    }
}

/// A bit for each lane.
type Lanes = u8;

/// One hit in one layer for each of some lanes. The others have any values.
#[derive(Clone, Default)]
struct Hits {
    lanes: Lanes,
    /// Those whose hit is not in zone 0.
    outer: Lanes,
    position: [f64; MOST_LANES],
    /// With the sign of the side.
    drift: [f64; MOST_LANES],
}

/// The lanes that have their last hit in a layer, their first, and their first of a station.
#[derive(Clone, Copy, Default)]
struct Marks {
    last: Lanes,
    first: Lanes,
    state: Lanes,
}

/// Some tracks, sorted by layer.
#[derive(Default)]
struct ByLayer {
    /// The first hit in each layer, then the second, and so on.
    hits: Vec<Vec<Hits>>,
    marks: Vec<Marks>,
    /// x, y, ux, uy and q/p at each track's last hit.
    starts: [[f64; MOST_LANES]; PARAMETERS],
    span: std::ops::Range<usize>,
}

impl ByLayer {
    fn fill(&mut self, detector: &Detector, tracks: &[Unfitted]) {
        let layer_of = |hit: &SidedHit| usize::from(hit.hit.layer);
        for hits in self.hits.iter_mut().flatten() {
            hits.lanes = 0;
            hits.outer = 0;
        }
        self.marks.clear();
        self.marks.resize(detector.layers.len(), Marks::default());
        self.span = detector.layers.len()..0;
        for (lane, (start, hits)) in tracks.iter().enumerate() {
            let bit = 1 << lane;
            let first = layer_of(&hits[0]);
            let last = layer_of(&hits[hits.len() - 1]);
            let mut round = 0;
            let mut previous_layer = usize::MAX;
            let mut previous_group = usize::MAX;
            for sided @ SidedHit { hit, side } in *hits {
                let layer = layer_of(sided);
                let group = station_group(&detector.layers[layer]);
                round = if layer == previous_layer { round + 1 } else { 0 };
                if round == self.hits.len() {
                    self.hits.push(vec![Hits::default(); detector.layers.len()]);
                }
                let slot = &mut self.hits[round][layer];
                slot.lanes |= bit;
                slot.outer |= u8::from(hit.zone != 0) << lane;
                slot.position[lane] = hit.position;
                slot.drift[lane] = f64::from(*side) * hit.drift;
                self.marks[layer].state |= u8::from(group != previous_group) << lane;
                previous_layer = layer;
                previous_group = group;
            }
            self.marks[first].first |= bit;
            self.marks[last].last |= bit;
            self.span = self.span.start.min(first)..self.span.end.max(last + 1);
            let State { x, y, ux, uy, q_over_p, .. } = detector.field.advance(start, detector.layers[last].z);
            for (lanes, value) in self.starts.iter_mut().zip([x, y, ux, uy, q_over_p]) {
                lanes[lane] = value;
            }
        }
    }
}

/// 0 for the VELO, 1 for the TT, and 2 to 4 for the T stations.
fn station_group(layer: &Layer) -> usize {
    match layer.sensor {
        Sensor::VeloR | Sensor::VeloPhi => 0,
        Sensor::Tt => 1,
        Sensor::It | Sensor::Ot => 2 + layer.station,
    }
}

/// What the smoother retraces.
enum Step<S: Simd> {
    Transport(Jacobian<Real<S>>),
    Update(Update<S>),
    /// The smoothed state is wanted here, for the last of those kept.
    Keep,
}

type Kept<S> = (Marks, State<Real<S>>, Filter<S>);

#[inline(always)]
fn mask<S: Simd>(simd: S, lanes: Lanes) -> Mask<S> {
    Mask::<S>::from_bitmask(simd, lanes.into())
}

/// The reference path and the filter about it. A lane outside its track's ends has any values.
struct Sweep<S: Simd> {
    at: State<Real<S>>,
    filter: Filter<S>,
}

impl<S: Simd> Sweep<S> {
    #[inline(always)]
    fn move_to(&mut self, detector: &Detector, z: f64) -> Step<S> {
        let (at, jacobian) = detector.field.step(&self.at, z);
        self.at = at;
        self.filter.transport(&jacobian);
        Step::Transport(jacobian)
    }

    #[inline(always)]
    fn scatter(&mut self, material: &Scatterer, lanes: Mask<S>) {
        let variance = material.variance(&self.at, PION);
        self.filter.scatter(variance.when(lanes, variance.constant(0.0)), self.at.ux, self.at.uy);
    }

    #[inline(always)]
    fn restart(&mut self, simd: S, [x, y, ux, uy, q_over_p]: &[[f64; MOST_LANES]; PARAMETERS], lanes: Mask<S>) {
        let at = &mut self.at;
        (at.x, at.y) = (Real::load(simd, x).when(lanes, at.x), Real::load(simd, y).when(lanes, at.y));
        (at.ux, at.uy) = (Real::load(simd, ux).when(lanes, at.ux), Real::load(simd, uy).when(lanes, at.uy));
        at.q_over_p = Real::load(simd, q_over_p).when(lanes, at.q_over_p);
        self.filter.restart(simd, lanes);
    }

    #[inline(always)]
    fn radius_squared(&self) -> Real<S> {
        self.at.x.square() + self.at.y.square()
    }
}

#[inline(always)]
fn filter<S: Simd>(simd: S, detector: &Detector, tracks: &ByLayer, steps: &mut Vec<Step<S>>, kept: &mut Vec<Kept<S>>) {
    let z = detector.layers[tracks.span.end - 1].z;
    let zero = Real::splat(simd, 0.0);
    let at = State { z, x: zero, y: zero, ux: zero, uy: zero, q_over_p: zero };
    let mut sweep = Sweep { at, filter: Filter::new(simd) };
    let mut passive = detector.passive.iter().rev().skip_while(|plane| plane.z >= z).peekable();
    for index in tracks.span.clone().rev() {
        let layer = &detector.layers[index];
        let marks = tracks.marks[index];
        while let Some(plane) = passive.next_if(|plane| plane.z >= layer.z) {
            steps.push(sweep.move_to(detector, plane.z));
            sweep.scatter(&plane.scatterer, sweep.radius_squared().below(zero.constant(plane.radius_squared)));
        }
        steps.push(sweep.move_to(detector, layer.z));
        if marks.last != 0 {
            sweep.restart(simd, &tracks.starts, mask(simd, marks.last));
        }
        for hits in tracks.hits.iter().map(|round| &round[index]).take_while(|hits| hits.lanes != 0) {
            let measurement = measure(simd, detector, layer, hits, &sweep.at);
            steps.push(Step::Update(sweep.filter.update(&measurement, mask(simd, hits.lanes))));
        }
        if layer.is_velo() {
            // A sensor scatters a track whether or not it gave a hit.
            let [inner, outer] = detector.geometry.velo.radius;
            let r_squared = sweep.radius_squared();
            let in_range =
                r_squared.above(zero.constant(inner * inner)) & r_squared.below(zero.constant(outer * outer));
            let crosses = in_range & (sweep.at.x * layer.side).is_positive();
            sweep.scatter(&detector.velo_scatterer, crosses | mask(simd, tracks.hits[0][index].lanes));
        }
        if marks.state != 0 {
            steps.push(Step::Keep);
            kept.push((marks, sweep.at, sweep.filter));
        }
    }
}

/// Empties `steps` and `kept`.
#[inline(always)]
fn smooth<S: Simd>(simd: S, steps: &mut Vec<Step<S>>, kept: &mut Vec<Kept<S>>, tracks: &mut [FittedTrack]) {
    let mut smoother = Smoother::new(simd);
    let mut later = kept.iter().rev();
    for step in steps.iter().rev() {
        match step {
            Step::Transport(jacobian) => smoother.retrace_transport(jacobian),
            Step::Update(update) => smoother.retrace_update(update),
            Step::Keep => {
                let (marks, at, filter) = later.next().expect("each such step has kept a state");
                smoother.restart(mask(simd, marks.first));
                let shift = smoother.smoothed(filter);
                let state = [
                    at.x + shift[X],
                    at.y + shift[Y],
                    at.ux + shift[UX],
                    at.uy + shift[UY],
                    at.q_over_p + shift[Q_OVER_P],
                ];
                for lane in each_lane(marks.state.into()) {
                    let [x, y, ux, uy, q_over_p] = [0, 1, 2, 3, 4].map(|i| state[i].lanes()[lane]);
                    tracks[lane].states.push(State { z: at.z, x, y, ux, uy, q_over_p });
                }
                for lane in each_lane(marks.first.into()) {
                    tracks[lane].chi2 = filter.chi2.lanes()[lane];
                    tracks[lane].covariance = filter.covariance_in(lane);
                }
            }
        }
    }
    steps.clear();
    kept.clear();
}

#[inline(always)]
fn measure<S: Simd>(simd: S, detector: &Detector, layer: &Layer, hits: &Hits, at: &State<Real<S>>) -> Measurement<S> {
    let State { x, y, .. } = *at;
    let position = Real::load(simd, &hits.position);
    let in_pitches = detector.geometry.velo.resolution;
    let gradient = [x.constant(layer.cos), x.constant(layer.sin)];
    match layer.sensor {
        Sensor::VeloR => {
            let r = (x * x + y * y).sqrt();
            let gradient = [x * r.recip(), y * r.recip()];
            let sigma = detector.r_pitch(position) * in_pitches;
            Measurement { gradient, residual: position - r, sigma }
        }
        Sensor::VeloPhi => {
            let outer = mask(simd, hits.outer);
            let inverse_r = (x * x + y * y).sqrt().recip();
            let skew_angle = x.constant(layer.skew[1]).when(outer, x.constant(layer.skew[0])) * inverse_r;
            let pitch = x.constant(detector.phi_pitch(1)).when(outer, x.constant(detector.phi_pitch(0)));
            Measurement {
                gradient: [(skew_angle * x - y) * inverse_r.square(), (skew_angle * y + x) * inverse_r.square()],
                residual: position - (fast_atan2(y * layer.side, x * layer.side) - skew_angle),
                sigma: pitch * in_pitches,
            }
        }
        Sensor::Tt | Sensor::It => {
            Measurement { gradient, residual: position - layer.u([x, y]), sigma: x.constant(layer.resolution) }
        }
        Sensor::Ot => {
            let secant = layer.secant(at.slopes());
            let u = position + Real::load(simd, &hits.drift) * secant;
            Measurement { gradient, residual: u - layer.u([x, y]), sigma: secant * layer.resolution }
        }
    }
}
