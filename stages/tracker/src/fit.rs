//! The track fit: a Kalman filter from the last hit to the first, with multiple scattering, and a smoother.
//!
//! It is linear about the path of the starting state, whose momentum also sets the size of the scattering.

use crate::detector::{Detector, Layer, Sensor, local_phi};
use crate::field::{Jacobian, State};
use crate::hit::Hit;
use crate::kalman::{Filter, Matrix, Measurement, Q_OVER_P, Smoother, UX, UY, Update, Vector, X, Y};
use crate::square;

/// A hit on a track. `side` is +1 if the track passes a wire at larger u and -1 if at smaller. Silicon ignores it.
#[derive(Clone, Copy, Debug)]
pub struct SidedHit {
    pub hit: Hit,
    pub side: i8,
}

impl Detector {
    /// A track's hits in the VELO, the TT and the T stations.
    pub fn segments<'a>(&self, hits: &'a [SidedHit]) -> [&'a [SidedHit]; 3] {
        let first_in = |layer| hits.partition_point(|sided| usize::from(sided.hit.layer) < layer);
        let (tt, t) = (first_in(self.tt_layers().start), first_in(self.t_layers().start));
        [&hits[..tt], &hits[tt..t], &hits[t..]]
    }
}

pub const PARAMETERS: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct FittedTrack {
    /// At the first hit in each of the VELO, the TT and the T stations, in order of z.
    pub states: Vec<State>,
    /// Of x, y, ux, uy and q/p in the first state.
    pub covariance: Matrix,
    pub chi2: f64,
}

impl FittedTrack {
    pub fn momentum(&self) -> [f64; 3] {
        let state = &self.states[0];
        [state.ux, state.uy, state.uz()].map(|cosine| cosine / state.q_over_p.abs())
    }

    /// Of x, y, z, px, py and pz. z is that of a layer, and has no error.
    pub fn cartesian_covariance(&self) -> [[f64; 6]; 6] {
        let state = &self.states[0];
        let (p, [tx, ty]) = (1.0 / state.q_over_p.abs(), state.slopes());
        let [by_x, by_y, by_z] = self.momentum().map(|component| -component / state.q_over_p);
        let jacobian: [Vector; 6] = [
            [1.0, 0.0, 0.0, 0.0, 0.0],
            [0.0, 1.0, 0.0, 0.0, 0.0],
            [0.0; 5],
            [0.0, 0.0, p, 0.0, by_x],
            [0.0, 0.0, 0.0, p, by_y],
            [0.0, 0.0, -p * tx, -p * ty, by_z],
        ];
        let dot = |a: &Vector, b: &Vector| a.iter().zip(b).map(|(a, b)| a * b).sum();
        let half = jacobian.map(|row| self.covariance.map(|column| dot(&row, &column)));
        half.map(|left| jacobian.map(|right| dot(&left, &right)))
    }
}

struct Step {
    jacobian: Jacobian,
    update: Update,
}

/// Fits one track after another, reusing its memory.
pub struct Fitter<'a> {
    detector: &'a Detector,
    reference: State,
    filter: Filter,
    steps: Vec<Step>,
    /// The steps whose smoothed state is wanted, with the reference and the filter there.
    kept: Vec<(usize, State, Filter)>,
    track: FittedTrack,
}

impl<'a> Fitter<'a> {
    pub fn new(detector: &'a Detector) -> Self {
        let (reference, track) = Default::default();
        Self { detector, reference, filter: Filter::new(), steps: Vec::new(), kept: Vec::new(), track }
    }

    /// `hits` are in rising order of their numbers, and not empty. `start` may be at any z.
    pub fn fit(&mut self, start: &State, hits: &[SidedHit]) -> &FittedTrack {
        let detector = self.detector;
        let layer_of = |hit: &SidedHit| usize::from(hit.hit.layer);
        // A sensor scatters a track whether or not it gave a hit, also beyond the track's last hit in the VELO.
        let mut next_layer = layer_of(&hits[hits.len() - 1]);
        let last_z = detector.layers[next_layer].z;
        let mut passive = detector.passive.iter().rev().skip_while(|plane| plane.z >= last_z).peekable();
        (self.reference, self.filter) = (detector.field.advance(start, last_z), Filter::new());
        self.steps.clear();
        self.kept.clear();

        for (index, hit) in hits.iter().enumerate().rev() {
            let layer = &detector.layers[layer_of(hit)];
            let mut sensors = (layer_of(hit) + 1).min(detector.velo_layers)..next_layer.min(detector.velo_layers);
            while let Some(plane) = passive.next_if(|plane| plane.z >= layer.z) {
                self.cross_sensors(&mut sensors, plane.z);
                self.move_to(plane.z);
                if plane.covers(&self.reference) {
                    self.scatter(plane.scatterer.variance_for_pion(&self.reference));
                }
            }
            self.cross_sensors(&mut sensors, layer.z);
            self.move_to(layer.z);
            let step = self.steps.len() - 1;
            self.steps[step].update = self.filter.update(&measure(detector, layer, hit, &self.reference));
            if layer.is_velo() {
                self.scatter(detector.velo_scatterer.variance_for_pion(&self.reference));
            }
            if index == 0 || station_group(&detector.layers[layer_of(&hits[index - 1])]) != station_group(layer) {
                self.kept.push((step, self.reference, self.filter.clone()));
            }
            next_layer = layer_of(hit);
        }
        self.smooth();
        &self.track
    }

    /// Takes the VELO sensors beyond `z` off the end of `sensors`, and scatters in those that the track crosses.
    fn cross_sensors(&mut self, sensors: &mut std::ops::Range<usize>, z: f64) {
        let detector = self.detector;
        if sensors.start >= sensors.end || detector.layers[sensors.end - 1].z < z {
            return;
        }
        let line = detector.field.advance(&self.reference, detector.layers[sensors.end - 1].z);
        let [tx, ty] = line.slopes();
        while sensors.start < sensors.end && detector.layers[sensors.end - 1].z >= z {
            sensors.end -= 1;
            let sensor = &detector.layers[sensors.end];
            if detector.on_velo_sensor(sensor, [line.x + tx * (sensor.z - line.z), line.y + ty * (sensor.z - line.z)]) {
                self.move_to(sensor.z);
                self.scatter(detector.velo_scatterer.variance_for_pion(&self.reference));
            }
        }
    }

    fn move_to(&mut self, z: f64) {
        let (reference, jacobian) = self.detector.field.step(&self.reference, z);
        self.reference = reference;
        self.filter.transport(&jacobian);
        self.steps.push(Step { jacobian, update: Update::default() });
    }

    fn scatter(&mut self, variance: f64) {
        self.filter.scatter(variance, self.reference.ux, self.reference.uy);
    }

    fn smooth(&mut self) {
        self.track.states.clear();
        (self.track.covariance, self.track.chi2) = (self.filter.covariance, self.filter.chi2);
        let mut smoother = Smoother::default();
        for (index, step) in self.steps.iter().enumerate().rev() {
            if let Some((_, at, filtered)) = self.kept.pop_if(|kept| kept.0 == index) {
                let shift = smoother.smoothed(&filtered);
                self.track.states.push(State {
                    z: at.z,
                    x: at.x + shift[X],
                    y: at.y + shift[Y],
                    ux: at.ux + shift[UX],
                    uy: at.uy + shift[UY],
                    q_over_p: at.q_over_p + shift[Q_OVER_P],
                });
            }
            smoother.retrace_update(&step.update);
            smoother.retrace_transport(&step.jacobian);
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

#[inline]
fn measure(detector: &Detector, layer: &Layer, &SidedHit { hit, side }: &SidedHit, at: &State) -> Measurement {
    let (x, y) = (at.x, at.y);
    let r = || (x * x + y * y).sqrt();
    let in_pitches = detector.geometry.velo.resolution;
    let (gradient, residual, sigma) = match layer.sensor {
        Sensor::VeloR => ([x / r(), y / r()], hit.position - r(), in_pitches * detector.r_pitch(hit.position)),
        Sensor::VeloPhi => {
            let (zone, inverse_r) = (usize::from(hit.zone), 1.0 / r());
            let skew_angle = layer.skew[zone] * inverse_r;
            // A reference just across the edge of this half has its azimuth on the other branch.
            let turn = if x * layer.side < 0.0 { std::f64::consts::PI.copysign(y * layer.side) } else { 0.0 };
            let gradient = [skew_angle * x - y, skew_angle * y + x].map(|value| value * square(inverse_r));
            (gradient, hit.position - (local_phi([x, y]) + turn - skew_angle), in_pitches * detector.phi_pitch(zone))
        }
        Sensor::Tt | Sensor::It => ([layer.cos, layer.sin], hit.position - layer.u([x, y]), layer.resolution),
        Sensor::Ot => {
            let secant = (1.0 + square(layer.u(at.slopes()))).sqrt();
            let u = hit.position + f64::from(side) * hit.drift * secant;
            ([layer.cos, layer.sin], u - layer.u([x, y]), layer.resolution * secant)
        }
    };
    Measurement { gradient, residual, variance: sigma * sigma }
}
