//! Turns crossings of sensors into hits, with inefficiency, smearing, noise, merged clusters and dead time.

use std::f64::consts::PI;

use cutflow_numeric::Rng;

use super::{NOISE, Response};
use crate::detector::{Detector, Layer, Sensor, local_phi, velo_sector};
use crate::field::State;
use crate::hit::{Channel, drift_reading, half, strip_reading};
use crate::number::square;

/// The time to drift across a straw's radius.
const MAX_DRIFT_TIME: f64 = 42.0;
/// Ionisations that can fire a straw, in each mm of gas.
const IONISATIONS_PER_MM: f64 = 3.333;
/// The one other crossing whose signal lasts long enough in silicon.
const PREVIOUS_CROSSING: f64 = -25.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrueHit {
    pub number: u32,
    pub reading: u8,
    pub high: bool,
    /// A place in [`Event::particles`](super::Event::particles), or negative.
    pub particle: i16,
    /// The side on which the particle passed a wire.
    pub side: i8,
}

#[derive(Clone, Copy)]
pub struct HitSource {
    pub particle: i16,
    pub time: f64,
}

const NO_SOURCE: HitSource = HitSource { particle: NOISE, time: f64::NAN };

#[derive(Clone, Copy)]
struct Signal {
    zone: u8,
    row: u8,
    high: bool,
    side: i8,
    particle: i16,
    /// In strips.
    position: f64,
    /// The drift distance that a straw's time of arrival suggests.
    drift: f64,
}

pub struct Readout<'a> {
    pub detector: &'a Detector,
    pub response: &'a Response,
    /// For each layer.
    signals: Vec<Vec<Signal>>,
    queued: Vec<Crossing>,
}

/// Where a particle passed a plane of strips or straws.
#[derive(Clone, Copy)]
struct Crossing {
    layer: usize,
    point: [f64; 2],
    secant: f64,
}

impl<'a> Readout<'a> {
    pub fn new(detector: &'a Detector, response: &'a Response) -> Self {
        let signals = detector.layers.iter().map(|_| Vec::with_capacity(128)).collect();
        Self { detector, response, signals, queued: Vec::new() }
    }

    /// The random numbers of a readout make branches that cannot be predicted. So a particle's crossings wait while it
    /// flies on to the next material, and the processor works on several of them at once.
    #[inline(always)]
    pub fn queue(&mut self, layer: usize, state: &State) {
        let secant = self.detector.layers[layer].secant(state.slopes());
        self.queued.push(Crossing { layer, point: [state.x, state.y], secant });
    }

    pub fn deposit_queued(&mut self, source: HitSource, rng: &mut Rng) {
        for place in 0..self.queued.len() {
            let crossing = self.queued[place];
            if self.detector.layers[crossing.layer].sensor == Sensor::Ot {
                self.deposit_in_straws(crossing, source, rng);
            } else {
                self.deposit_in_silicon(crossing.layer, crossing.point, source, rng);
            }
        }
        self.queued.clear();
    }

    #[inline(always)]
    pub fn deposit_in_silicon(&mut self, index: usize, point: [f64; 2], source: HitSource, rng: &mut Rng) {
        let layer = &self.detector.layers[index];
        let response = self.response;
        let lasts =
            source.time == 0.0 || (source.time == PREVIOUS_CROSSING && rng.chance(response.spillover.of(layer.sensor)));
        if lasts && rng.chance(response.efficiency.of(layer.sensor)) {
            self.add_cluster(index, point, source, rng);
        }
    }

    fn add_cluster(&mut self, index: usize, point: [f64; 2], source: HitSource, rng: &mut Rng) {
        let detector = self.detector;
        let response = self.response;
        let layer = &detector.layers[index];
        let r = || (square(point[0]) + square(point[1])).sqrt();
        let velo_resolution = detector.geometry.velo.resolution;
        let (zone, row, position, strips) = match layer.sensor {
            Sensor::VeloR => {
                let edges = &detector.r_edges;
                let r = r();
                let strip = edges.partition_point(|&edge| edge <= r).clamp(1, edges.len() - 1) - 1;
                let position = strip as f64 + (r - edges[strip]) / (edges[strip + 1] - edges[strip]);
                (velo_sector(point), 0, position + velo_resolution * rng.normal(), (edges.len() - 1) as f64)
            }
            Sensor::VeloPhi => {
                let zone = detector.phi_zone(r());
                let angle = local_phi(point) - layer.skew[zone] / r() + PI;
                let pitch = detector.phi_pitch(zone);
                (zone, 0, angle / pitch + velo_resolution * rng.normal(), 2.0 * PI / pitch)
            }
            _ => {
                let Some(row) = layer.row_at(layer.u(point), point[1]) else { return };
                let u = layer.u(point) + layer.resolution * rng.normal();
                (half(point[1]), row, (u - layer.origin) / layer.pitch, -2.0 * layer.origin / layer.pitch - 1.0)
            }
        };
        let chances = if source.time == 0.0 { response.high_threshold } else { response.spillover_high_threshold };
        let high = rng.chance(chances.of(layer.sensor));
        if (0.0..strips).contains(&position) {
            let zone = zone as u8;
            let row = row as u8;
            let particle = source.particle;
            self.signals[index].push(Signal { zone, row, high, side: 0, particle, position, drift: 0.0 });
        }
    }

    fn deposit_in_straws(&mut self, crossing: Crossing, source: HitSource, rng: &mut Rng) {
        let Crossing { layer: index, point: [x, y], secant } = crossing;
        let layer = &self.detector.layers[index];
        let response = self.response;
        let radius = self.detector.geometry.ot.straw_radius;
        for (straw, row, distance) in layer.straws(layer.u([x, y]), y, secant, radius) {
            let chord = 2.0 * (square(radius) - square(distance)).max(0.0).sqrt();
            if !fires(response.straw_efficiency, IONISATIONS_PER_MM * chord, rng) {
                continue;
            }
            let drift = distance.abs() + layer.resolution * rng.normal() + source.time * radius / MAX_DRIFT_TIME;
            let zone = half(y) as u8;
            let side = distance.signum() as i8;
            let position = f64::from(straw);
            let signal = Signal { zone, row: row as u8, high: false, side, particle: source.particle, position, drift };
            self.signals[index].push(signal);
            for neighbour in [straw.saturating_sub(1), straw + 1] {
                if rng.chance(response.crosstalk) && layer.row_at(layer.wire(neighbour), y) == Some(row) {
                    self.signals[index].push(Signal { particle: NOISE, position: f64::from(neighbour), ..signal });
                }
            }
        }
    }

    fn add_noise(&mut self, index: usize, rng: &mut Rng) {
        let detector = self.detector;
        let response = self.response;
        let layer = &detector.layers[index];
        let velo = &detector.geometry.velo;
        if layer.is_velo() {
            for _ in 0..rng.poisson(response.noise * f64::from(velo.phi_strips[0] + velo.phi_strips[1])) {
                let r = rng.between(velo.radius[0], velo.radius[1]);
                let (sin, cos) = libm::sincos(rng.between(0.0, PI));
                self.add_cluster(index, [r * sin * layer.side, r * cos], NO_SOURCE, rng);
            }
        }
        let occupancy = if layer.sensor == Sensor::Ot { response.straw_noise } else { response.noise };
        for area in &layer.rows {
            for _ in 0..rng.poisson(occupancy * 4.0 * (area.x[1] - area.x[0]) / layer.pitch) {
                let [u, y] = [area.x, area.y].map(|[low, high]| rng.between(low, high).copysign(rng.uniform() - 0.5));
                if layer.sensor != Sensor::Ot {
                    self.add_cluster(index, [(u - y * layer.sin) / layer.cos, y], NO_SOURCE, rng);
                } else if let Some((straw, row, _)) = layer.straws(u, y, 1.0, layer.pitch / 2.0).next() {
                    let zone = half(y) as u8;
                    let row = row as u8;
                    let position = f64::from(straw);
                    let drift = rng.between(-0.125, 0.875) * layer.pitch;
                    self.signals[index].push(Signal {
                        zone,
                        row,
                        high: false,
                        side: 1,
                        particle: NOISE,
                        position,
                        drift,
                    });
                }
            }
        }
    }

    /// The event's hits, in rising order of their numbers.
    pub fn finish(mut self, rng: &mut Rng) -> Vec<TrueHit> {
        let mut hits = Vec::with_capacity(self.signals.iter().map(Vec::len).sum::<usize>() + 256);
        let dead_distance = self.response.dead_time * self.detector.geometry.ot.straw_radius / MAX_DRIFT_TIME;
        // A channel holds one hit, so clusters in one strip always merge.
        let merge_distance = self.response.merge_distance.max(1.0);
        let mut order = Vec::new();
        let mut sorted = Vec::new();
        for (index, layer) in self.detector.layers.iter().enumerate() {
            self.add_noise(index, rng);
            let signals = &self.signals[index];
            // Zone, row, position, then the signal's own place: integers sort faster than the signals would.
            let key = |(place, signal): (usize, &Signal)| {
                let position = (signal.position * 65536.0) as u32;
                u64::from(signal.zone) << 60 | u64::from(signal.row) << 56 | u64::from(position) << 24 | place as u64
            };
            order.clear();
            order.extend(signals.iter().enumerate().map(key));
            order.sort_unstable();
            sorted.clear();
            sorted.extend(order.iter().map(|key| signals[(key & 0xff_ffff) as usize]));

            let start = hits.len();
            let reach = if layer.sensor == Sensor::Ot { 0.5 } else { merge_distance };
            let together =
                |a: &Signal, b: &Signal| (a.zone, a.row) == (b.zone, b.row) && b.position - a.position < reach;
            for group in sorted.chunk_by_mut(together) {
                let read = if layer.sensor == Sensor::Ot {
                    read_straw(group, layer, dead_distance)
                } else {
                    read_cluster(group)
                };
                hits.extend(read.map(|(Signal { zone, row, high, side, particle, position, .. }, reading)| {
                    let channel = Channel { layer: index, zone: zone.into(), strip: position as u32, row: row.into() };
                    TrueHit { number: channel.number(), reading, high, particle, side }
                }));
            }
            hits[start..].sort_unstable_by_key(|hit| hit.number);
        }
        hits
    }
}

/// Whether a straw gives a signal, which needs one of so many `ionisations` on average.
fn fires(efficiency: f64, ionisations: f64, rng: &mut Rng) -> bool {
    /// With more than this on average, the chance of none is under `RARE`, which nearly always settles it.
    const MANY: f64 = 5.0;
    const RARE: f64 = 0.01;
    let draw = rng.uniform();
    (ionisations > MANY && draw < efficiency * (1.0 - RARE)) || draw < efficiency * (1.0 - libm::exp(-ionisations))
}

/// Neighbouring signals make one cluster at their mean. It belongs to the oldest of the event's own particles in it.
fn read_cluster(group: &[Signal]) -> Option<(Signal, u8)> {
    let position = group.iter().map(|signal| signal.position).sum::<f64>() / group.len() as f64;
    let owner = group.iter().min_by_key(|signal| signal.particle as u16)?;
    Some((Signal { position, high: group.iter().any(|signal| signal.high), ..*owner }, strip_reading(position)))
}

/// The first signal in the readout window that finds the straw live.
fn read_straw(group: &mut [Signal], layer: &Layer, dead_distance: f64) -> Option<(Signal, u8)> {
    group.sort_by(|a, b| a.drift.total_cmp(&b.drift));
    let mut live_from = f64::NEG_INFINITY;
    group.iter().find_map(|signal| {
        if signal.drift < live_from {
            return None;
        }
        live_from = signal.drift + dead_distance;
        drift_reading(signal.drift / layer.pitch).map(|reading| (*signal, reading))
    })
}
