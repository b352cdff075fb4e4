//! Follows particles from plane to plane, as they scatter, decay, convert and interact.

use cutflow_numeric::Rng;
use cutflow_particles::{Vector, two_body};

use super::readout::{HitSource, Readout};
use super::species::{Particle, Species, random_sign};
use super::{SPILLOVER, gaussian};
use crate::detector::{Place, Scatterer, Stop};
use crate::field::State;
use crate::number::square;

/// Slower particles are not followed.
const MIN_MOMENTUM: f64 = 0.05;
/// Particles further than this from the beam are not followed.
const MAX_DISTANCE: f64 = 4000.0;
/// A crossing makes no secondaries beyond this many particles, so that each has a 16-bit number.
const MAX_PARTICLES: usize = 32_000;
/// The chance that a photon converts in one radiation length.
const CONVERSION_CHANCE: f64 = 7.0 / 9.0;
/// The spread of the momentum that a hadronic interaction gives its secondaries, in x and in y.
const SECONDARY_PT: f64 = 0.25;

/// Follows each of `particles` and of the secondaries that this adds to them. `time` is that of their crossing.
/// Gives the places of those that decayed in flight, rising.
pub fn follow_all(particles: &mut Vec<Particle>, time: f64, readout: &mut Readout, rng: &mut Rng) -> Vec<usize> {
    let mut index = 0;
    let mut decayed = Vec::new();
    while index < particles.len().min(MAX_PARTICLES) {
        let particle = particles[index];
        let p = particle.momentum.length();
        let Vector { x, y, z } = particle.origin;
        let Vector { x: ux, y: uy, z: uz } = particle.momentum * (1.0 / p);
        if (particle.charge() != 0 || particle.species == Species::Photon) && p > MIN_MOMENTUM && uz > 0.0 {
            let state = State { z, x, y, ux, uy, q_over_p: f64::from(particle.charge()) / p };
            let source = HitSource { particle: if time == 0.0 { index as i16 } else { SPILLOVER }, time };
            let species = particle.species;
            let mut flight = Flight {
                index,
                species,
                p,
                state,
                stop: None,
                decay_z: f64::INFINITY,
                source,
                particles,
                readout,
                rng,
            };
            flight.follow();
            if flight.species != species {
                decayed.push(index);
            }
            readout.deposit_queued(source, rng);
        }
        index += 1;
    }
    decayed
}

struct Flight<'a, 'b> {
    index: usize,
    species: Species,
    p: f64,
    state: State,
    /// The stop that `state` is at, unless the particle was born or decayed after it.
    stop: Option<usize>,
    decay_z: f64,
    source: HitSource,
    particles: &'a mut Vec<Particle>,
    readout: &'a mut Readout<'b>,
    rng: &'a mut Rng,
}

impl Flight<'_, '_> {
    /// Returns `None` if the particle ends before the last layer.
    fn follow(&mut self) -> Option<()> {
        let detector = self.readout.detector;
        let born = self.state.z;
        let decays = self.readout.response.decays_in_flight && matches!(self.species, Species::Pion | Species::Kaon);
        if decays {
            self.decay_z = self.particles[self.index].decay_point(self.rng).z;
        }
        let mut slopes = self.state.slopes();
        let mut next = detector.stops.partition_point(|stop| stop.z <= born);
        while let Some(stop) = detector.stops.get(next) {
            let here = next;
            next += 1;
            match stop.place {
                Place::Passive(plane) => {
                    self.fly_to(here)?;
                    if plane.covers(&self.state) {
                        self.readout.deposit_queued(self.source, self.rng);
                        self.cross(&plane.scatterer)?;
                    }
                    slopes = self.state.slopes();
                }
                Place::Velo(layer, side) => {
                    let State { x, y, .. } = self.state;
                    let dz = stop.z - self.state.z;
                    let [x, y] = [x + slopes[0] * dz, y + slopes[1] * dz];
                    if detector.on_velo_sensor(side, [x, y]) {
                        self.fly_to(here)?;
                        if self.species != Species::Photon {
                            self.readout.deposit_in_silicon(layer, [self.state.x, self.state.y], self.source, self.rng);
                        }
                        self.cross(&detector.velo_scatterer)?;
                        slopes = self.state.slopes();
                    } else if x * x + y * y > square(detector.geometry.velo.radius[1])
                        && x * slopes[0] + y * slopes[1] > 0.0
                    {
                        // It has left the VELO for good.
                        next = next.max(detector.velo_stops);
                    }
                }
                Place::Plane(layer, height) => {
                    let passes_by = self.state.y.abs() > height + self.reach(stop.z, slopes);
                    if self.species != Species::Photon && !passes_by {
                        self.fly_to(here)?;
                        self.readout.queue(layer, &self.state);
                    }
                }
            }
        }
        Some(())
    }

    #[inline(always)]
    fn fly_to(&mut self, stop: usize) -> Option<()> {
        let detector = self.readout.detector;
        let Stop { z, legs, .. } = &detector.stops[stop];
        if self.decay_z < *z {
            self.decay()?;
        }
        match self.stop.replace(stop).and_then(|from| legs.get(stop - from - 1)) {
            Some(leg) => leg.advance(&mut self.state),
            None => self.state = detector.field.advance(&self.state, *z),
        }
        (!self.state.is_curling() && self.state.x.abs().max(self.state.y.abs()) < MAX_DISTANCE).then_some(())
    }

    /// The muon keeps its parent's number: a track with a kink is still that particle's track.
    #[cold]
    fn decay(&mut self) -> Option<()> {
        self.readout.deposit_queued(self.source, self.rng);
        self.state = self.readout.detector.field.advance(&self.state, self.decay_z);
        self.stop = None;
        self.decay_z = f64::INFINITY;
        let [muon, _] = two_body(self.species.mass(), self.momentum(), [Species::Muon.mass(), 0.0], self.rng);
        (self.species, self.p) = (Species::Muon, muon.length());
        self.state.q_over_p = (1.0 / self.p).copysign(self.state.q_over_p);
        self.turn_to(muon)
    }

    /// More than y can change on the way to `z`.
    fn reach(&self, z: f64, [_, ty]: [f64; 2]) -> f64 {
        2.0 * (ty * (z - self.state.z)).abs()
    }

    fn direction(&self) -> Vector {
        Vector::new(self.state.ux, self.state.uy, self.state.uz())
    }

    fn momentum(&self) -> Vector {
        self.direction() * self.p
    }

    fn turn_to(&mut self, direction: Vector) -> Option<()> {
        let inverse = 1.0 / direction.length();
        (self.state.ux, self.state.uy) = (direction.x * inverse, direction.y * inverse);
        (direction.z > 0.0).then_some(())
    }

    fn cross(&mut self, material: &Scatterer) -> Option<()> {
        let response = self.readout.response;
        let thickness = material.radiation_lengths / self.state.uz();
        if self.species == Species::Photon {
            if !self.rng.chance(CONVERSION_CHANCE * thickness) {
                return Some(());
            }
            let share = self.rng.uniform();
            self.emit(Species::Electron, 1, share, 0.0);
            self.emit(Species::Electron, -1, 1.0 - share, 0.0);
            return None;
        }
        if self.species.is_charged_hadron() && self.rng.chance(response.interactions * thickness) {
            self.interact();
            return None;
        }
        let angle = material.variance(&self.state, self.species.mass()).sqrt();
        let kick = gaussian([angle; 3], self.rng);
        self.turn_to(self.direction() + kick)
    }

    /// Shares the momentum at random among pions and photons, whose number grows with its logarithm.
    fn interact(&mut self) {
        let count = 2 + self.rng.poisson(2.0 * libm::log(1.0 + self.p));
        let shares: Vec<f64> = (0..count).map(|_| square(self.rng.exponential())).collect();
        let total: f64 = shares.iter().sum();
        for share in shares {
            let species = if self.rng.chance(0.6) { Species::Pion } else { Species::Photon };
            let sign = random_sign(self.rng);
            self.emit(species, sign, share / total, SECONDARY_PT);
        }
    }

    fn emit(&mut self, species: Species, sign: i8, share: f64, pt: f64) {
        let momentum = self.momentum() * share + gaussian([pt, pt, 0.0], self.rng);
        let origin = Vector::new(self.state.x, self.state.y, self.state.z);
        self.particles.push(Particle { species, sign, parent: Some(self.index), origin, momentum });
    }
}
