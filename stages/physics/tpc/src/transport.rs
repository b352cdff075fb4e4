//! Follows each particle from its birth: decays, the entrance window, and the path that it leaves in the gas.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Real, Rng, vectorised};
use cutflow_particles::{Vector, azimuth, energy, scattering_strength, two_body};

use crate::Particle;
use crate::collision::fermi_motion;
use crate::helix::{Helices, Helix};
use crate::lanes::{Vectors, gather};
use crate::settings::Detector;
use crate::species::{DELTA_PLUS, DELTA_ZERO, NEUTRON, PROTON};

/// The sine of the steepest angle to the beam, 70 degrees, at which the pad rows still measure a track.
const STEEPEST: f64 = 0.94;
/// A charged particle of lower momentum over mass stops in the target or the window.
const SLOWEST: f64 = 0.2;
/// The arc in cm over which a particle that cannot reach the window may still decay into one that can.
const STRAY_ARC: f64 = 30.0;
/// Single scattering adds Rutherford's tail to this share of the deflections, from `TAIL_START` core widths on.
const TAIL_SHARE: f64 = 0.02;
const TAIL_START: f64 = 2.5;
/// The share of the nuclear collisions that excite a Delta, where there is the energy for one.
const INELASTIC: f64 = 0.5;

/// The stretch of a particle's helix that the pad rows see.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    pub particle: usize,
    pub start: Helix,
    pub arc: f64,
    /// Its extent along the beam.
    pub depth: f64,
    /// It begins at the window.
    pub entering: bool,
}

/// A charged particle's helix at its birth, and the arc and the helix with which it reaches the plane of the window.
#[derive(Clone, Copy)]
struct Approach {
    helix: Helix,
    crossing: Option<(f64, Helix)>,
}

/// A charged particle at the window or born in the gas, whose path is not yet worked out.
struct Entry {
    particle: usize,
    position: Vector,
    momentum: Vector,
    /// Its deflection by the window in core widths, across y and towards y. Absent if it was born in the gas.
    kick: Option<[f64; 2]>,
}

/// What is reused from one event to the next.
#[derive(Default)]
pub struct Buffers {
    charged: Vec<usize>,
    approaches: Vec<Approach>,
    entries: Vec<Entry>,
}

/// Adds every descendant and secondary to `particles`, and replaces `paths` by what they all leave in the gas.
pub fn follow(
    detector: &Detector,
    particles: &mut Vec<Particle>,
    paths: &mut Vec<Path>,
    buffers: &mut Buffers,
    rng: &mut Rng,
) {
    let Buffers { charged, approaches, entries } = buffers;
    paths.clear();
    let window = scattering_strength(detector.window_radiation_lengths);
    let mut transport = Transport { detector, window, particles, paths, entries, rng };
    let mut generation = 0..transport.particles.len();
    while !generation.is_empty() {
        charged.clear();
        charged.extend(generation.clone().filter(|&index| moves_on_a_helix(&transport.particles[index])));
        approaches.clear();
        vectorised!(simd => transport.approach(simd, charged, approaches));
        let mut waiting = charged.iter().zip(&*approaches).peekable();
        for index in generation.clone() {
            let particle = transport.particles[index];
            let species = particle.species;
            // The proper length that it lives, over its mass: times a momentum, this is a length.
            let life = if species.ctau.is_finite() {
                species.ctau * transport.rng.exponential() / species.mass
            } else {
                f64::INFINITY
            };
            if let Some((_, approach)) = waiting.next_if(|&(&charged, _)| charged == index) {
                transport.curved(index, &particle, approach, life);
            } else if species.charge == 0 || life == 0.0 {
                transport.straight(index, &particle, life);
            }
        }
        generation = generation.end..transport.particles.len();
    }
    transport.add_paths();
}

fn moves_on_a_helix(&Particle { species, momentum, .. }: &Particle) -> bool {
    (species.charge != 0)
        & (species.ctau > 0.0)
        & (momentum.squared() > SLOWEST * SLOWEST * species.mass * species.mass)
}

struct Transport<'a> {
    detector: &'a Detector,
    window: f64,
    particles: &'a mut Vec<Particle>,
    paths: &'a mut Vec<Path>,
    entries: &'a mut Vec<Entry>,
    rng: &'a mut Rng,
}

impl Transport<'_> {
    fn straight(&mut self, index: usize, particle: &Particle, life: f64) {
        let Particle { species, position, momentum, .. } = *particle;
        if life.is_finite() {
            self.decay(index, position + momentum * life, momentum);
        } else if species.hadron && self.rng.chance(self.detector.interactions) {
            let gap = self.detector.entrance - position.z;
            let crossing = position + momentum * (gap / momentum.z);
            if gap > 0.0 && momentum.z > 0.0 && self.within_walls(crossing) {
                self.interact(index, crossing, momentum);
            }
        }
    }

    #[inline(always)]
    fn approach<S: Simd>(&self, simd: S, charged: &[usize], approaches: &mut Vec<Approach>) {
        let particles = &self.particles[..];
        for indices in charged.chunks(Real::<S>::LANES) {
            let position = Vectors::gather(simd, indices, |&index| particles[index].position);
            let momentum = Vectors::gather(simd, indices, |&index| particles[index].momentum);
            let charge = gather(simd, indices, |&index| particles[index].species.charge.into());
            let helices = Helices::new(position, momentum, charge, self.detector.field);
            let crossings = helices.at_plane(Real::splat(simd, self.detector.entrance));
            for lane in 0..indices.len() {
                approaches.push(Approach { helix: helices.lane(lane), crossing: crossings.lane(lane) });
            }
        }
    }

    fn curved(&mut self, index: usize, particle: &Particle, Approach { helix, crossing }: &Approach, mut life: f64) {
        let Detector { entrance, interactions, .. } = *self.detector;
        let mut entry = Entry { particle: index, position: particle.position, momentum: particle.momentum, kick: None };
        if helix.position.z < entrance {
            if life * helix.horizontal < crossing.map_or(STRAY_ARC, |(arc, _)| arc) {
                return self.decay_in_flight(index, helix, life);
            }
            let Some((arc, there)) = crossing.filter(|(_, there)| self.within_walls(there.position)) else { return };
            life -= arc / helix.horizontal;
            // Exactly on the plane, so that nothing made here crosses the window again.
            entry.position = Vector { z: entrance, ..there.position };
            entry.momentum = there.momentum();
            if particle.species.hadron && self.rng.chance(interactions) {
                return self.interact(index, entry.position, entry.momentum);
            }
            entry.kick = Some(self.kick());
        }
        self.entries.push(entry);
        // A decay draws random numbers, so an unstable particle's path cannot wait for those of the others.
        if life.is_finite() {
            self.add_paths();
            let Some(path) = self.paths.last_mut().filter(|path| path.particle == index) else { return };
            let start = path.start;
            if life * start.horizontal < path.arc {
                path.arc = life * start.horizontal;
                path.depth = start.after(path.arc).position.z - start.position.z;
                self.decay_in_flight(index, &start, life);
            }
        }
    }

    /// Turns the entries that wait into paths.
    fn add_paths(&mut self) {
        vectorised!(simd => self.cross_gas(simd));
        self.entries.clear();
    }

    #[inline(always)]
    fn cross_gas<S: Simd>(&mut self, simd: S) {
        let particles = &self.particles[..];
        let half_height = self.detector.size[1] / 2.0;
        for entries in self.entries.chunks(Real::<S>::LANES) {
            let momentum = Vectors::gather(simd, entries, |entry| entry.momentum);
            let mass = gather(simd, entries, |entry| particles[entry.particle].species.mass);
            let width = momentum.inverse_beta_p(mass) * self.window;
            let sideways = gather(simd, entries, |entry| entry.kick.unwrap_or_default()[0]);
            let upwards = gather(simd, entries, |entry| entry.kick.unwrap_or_default()[1]);
            let helices = Helices::new(
                Vectors::gather(simd, entries, |entry| entry.position),
                deflect(momentum, width * sideways, width * upwards),
                gather(simd, entries, |entry| particles[entry.particle].species.charge.into()),
                self.detector.field,
            );
            let depths = self.depth_in_gas(&helices);
            let ends = helices.at_plane(helices.position.z + depths);
            for (lane, entry) in entries.iter().enumerate() {
                let start = helices.lane(lane);
                let Some((mut arc, end)) = ends.lane(lane) else { continue };
                if !(self.within_walls(start.position) && start.sin.abs() < STEEPEST) {
                    continue;
                }
                let mut depth = depths.lanes()[lane];
                if !(end.position.y.abs() < half_height) {
                    arc = (half_height.copysign(start.slope) - start.position.y) / start.slope;
                    depth = start.after(arc).position.z - start.position.z;
                }
                self.paths.push(Path { particle: entry.particle, start, arc, depth, entering: entry.kick.is_some() });
            }
        }
    }

    fn within_walls(&self, point: Vector) -> bool {
        let [width, height, length] = self.detector.size;
        point.x.abs() < width / 2.0 && point.y.abs() < height / 2.0 && point.z < self.detector.entrance + length
    }

    /// The depth after which helices meet the end or a side of the gas, or turn too far from the beam to be measured.
    #[inline(always)]
    fn depth_in_gas<S: Simd>(&self, helices: &Helices<S>) -> Real<S> {
        let Helices { position, sin, cos, curvature, .. } = *helices;
        let [width, _, length] = self.detector.size;
        let one = sin.constant(1.0);
        // The sine changes in step with z, so the nearest end is the one of least depth.
        let to_end = sin.constant(self.detector.entrance + length) - position.z;
        let mut depth = to_end.min((sin.constant(STEEPEST).copysign(curvature) - sin) / curvature);
        for wall in [sin.constant(-width / 2.0), sin.constant(width / 2.0)] {
            let cos = cos - curvature * (wall - position.x);
            let reached = ((one - cos * cos).sqrt().copysign(wall) - sin) / curvature;
            depth = depth.min(reached).when(cos.is_positive() & cos.below(one) & reached.is_positive(), depth);
        }
        depth
    }

    fn kick(&mut self) -> [f64; 2] {
        let rng = &mut *self.rng;
        let mut sideways = rng.normal();
        let mut upwards = rng.normal();
        if rng.chance(TAIL_SHARE) {
            let (cos, sin) = azimuth(rng);
            let angle = TAIL_START / rng.uniform().sqrt();
            sideways += angle * cos;
            upwards += angle * sin;
        }
        [sideways, upwards]
    }

    fn decay_in_flight(&mut self, index: usize, helix: &Helix, life: f64) {
        let end = helix.after(life * helix.horizontal);
        self.decay(index, end.position, end.momentum());
    }

    fn decay(&mut self, index: usize, position: Vector, momentum: Vector) {
        let Particle { species, strange, .. } = self.particles[index];
        let Some(daughters) = species.daughters(self.rng) else { return };
        self.particles[index].charged_decay = daughters.iter().all(|daughter| daughter.charge != 0);
        let momenta = two_body(species.mass, momentum, daughters.map(|daughter| daughter.mass), self.rng);
        for (daughter, momentum) in daughters.into_iter().zip(momenta) {
            self.particles.push(Particle {
                parent: Some(index),
                strange,
                ..Particle::new(daughter, position, momentum)
            });
        }
    }

    /// A collision with a nucleon in a nucleus of the window, which recoils or becomes a Delta.
    fn interact(&mut self, index: usize, position: Vector, momentum: Vector) {
        let projectile = self.particles[index].species;
        let (nucleon, delta) = if self.rng.chance(0.5) { (&PROTON, &DELTA_PLUS) } else { (&NEUTRON, &DELTA_ZERO) };
        let struck = fermi_motion(self.rng);
        let total = energy(projectile.mass, momentum) + energy(nucleon.mass, struck);
        let momentum = momentum + struck;
        let mass = (total * total - momentum.squared()).sqrt();
        let recoil = if mass > projectile.mass + delta.mass && self.rng.chance(INELASTIC) { delta } else { nucleon };
        let momenta = two_body(mass, momentum, [projectile.mass, recoil.mass], self.rng);
        let position = Vector { z: self.detector.entrance, ..position };
        self.particles.extend(
            [projectile, recoil]
                .into_iter()
                .zip(momenta)
                .map(|(species, momentum)| Particle::new(species, position, momentum)),
        );
    }
}

/// Turns a momentum that has a component along z by two small angles, across y and towards y.
#[inline(always)]
fn deflect<S: Simd>(momentum: Vectors<S>, sideways: Real<S>, upwards: Real<S>) -> Vectors<S> {
    let Vectors { x, y, z } = momentum;
    let total = momentum.squared().sqrt();
    let horizontal = (x * x + z * z).sqrt();
    let side = Vectors::new(z, x.constant(0.0), -x) * (total / horizontal);
    let up = Vectors::new(-x * y / horizontal, horizontal, -z * y / horizontal);
    (momentum + side * sideways + up * upwards) * (sideways * sideways + 1.0 + upwards * upwards).sqrt().recip()
}
