//! Follows each particle from its birth: decays, the entrance window, and the path that it leaves in the gas.

use cutflow_numeric::Rng;
use cutflow_particles::{Vector, azimuth, energy, scattering_strength, two_body};

use crate::Particle;
use crate::collision::fermi_motion;
use crate::helix::Helix;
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

pub fn inverse_beta_p(mass: f64, momentum: Vector) -> f64 {
    energy(mass, momentum) / momentum.squared()
}

/// Adds every descendant and secondary to `particles`, and replaces `paths` by what they all leave in the gas.
pub fn follow(detector: &Detector, particles: &mut Vec<Particle>, paths: &mut Vec<Path>, rng: &mut Rng) {
    paths.clear();
    let mut transport =
        Transport { detector, window: scattering_strength(detector.window_radiation_lengths), particles, paths, rng };
    let mut index = 0;
    while let Some(&particle) = transport.particles.get(index) {
        let Particle { species, momentum, .. } = particle;
        // The proper length that it lives, over its mass: times a momentum, this is a length.
        let life = if species.ctau.is_finite() {
            species.ctau * transport.rng.exponential() / species.mass
        } else {
            f64::INFINITY
        };
        if species.charge == 0 || life == 0.0 {
            transport.straight(index, &particle, life);
        } else if momentum.squared() > SLOWEST * SLOWEST * species.mass * species.mass {
            transport.curved(index, &particle, life);
        }
        index += 1;
    }
}

struct Transport<'a> {
    detector: &'a Detector,
    window: f64,
    particles: &'a mut Vec<Particle>,
    paths: &'a mut Vec<Path>,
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

    fn curved(&mut self, index: usize, particle: &Particle, life: f64) {
        let Detector { field, entrance, interactions, .. } = *self.detector;
        let species = particle.species;
        let mut helix = Helix::new(particle.position, particle.momentum, species.charge, field);
        let mut life = life;
        let entering = helix.position.z < entrance;
        if entering {
            let crossing = helix.at_plane(entrance);
            if life * helix.horizontal < crossing.map_or(STRAY_ARC, |(arc, _)| arc) {
                return self.decay_in_flight(index, &helix, life);
            }
            let Some((arc, there)) = crossing.filter(|(_, there)| self.within_walls(there.position)) else { return };
            life -= arc / helix.horizontal;
            // Exactly on the plane, so that nothing made here crosses the window again.
            let position = Vector { z: entrance, ..there.position };
            if species.hadron && self.rng.chance(interactions) {
                return self.interact(index, position, there.momentum());
            }
            helix = Helix::new(position, self.scatter(species.mass, there.momentum()), species.charge, field);
        }
        let Some((mut arc, mut depth)) = self.way_out(&helix) else { return };
        if life * helix.horizontal < arc {
            arc = life * helix.horizontal;
            depth = helix.after(arc).position.z - helix.position.z;
            self.decay_in_flight(index, &helix, life);
        }
        self.paths.push(Path { particle: index, start: helix, arc, depth, entering });
    }

    fn within_walls(&self, point: Vector) -> bool {
        let [width, height, length] = self.detector.size;
        point.x.abs() < width / 2.0 && point.y.abs() < height / 2.0 && point.z < self.detector.entrance + length
    }

    /// The arc and the depth after which a helix leaves the gas, or turns too far from the beam to be measured.
    fn way_out(&self, helix: &Helix) -> Option<(f64, f64)> {
        let Helix { position, sin, cos, slope, curvature, .. } = *helix;
        if !(self.within_walls(position) && cos > 0.0 && sin.abs() < STEEPEST) {
            return None;
        }
        // The sine changes in step with z, so the nearest end is the one of least depth.
        let [width, height, length] = self.detector.size;
        let mut depth =
            (self.detector.entrance + length - position.z).min((STEEPEST.copysign(curvature) - sin) / curvature);
        for wall in [-width / 2.0, width / 2.0] {
            let cos = cos - curvature * (wall - position.x);
            if 0.0 < cos && cos < 1.0 {
                let reached = ((1.0 - cos * cos).sqrt().copysign(wall) - sin) / curvature;
                depth = if reached > 0.0 { depth.min(reached) } else { depth };
            }
        }
        let (arc, end) = helix.at_plane(position.z + depth)?;
        if end.position.y.abs() < height / 2.0 {
            return Some((arc, depth));
        }
        let arc = ((height / 2.0).copysign(slope) - position.y) / slope;
        Some((arc, helix.after(arc).position.z - position.z))
    }

    fn scatter(&mut self, mass: f64, momentum: Vector) -> Vector {
        let rng = &mut *self.rng;
        let (mut sideways, mut upwards) = (rng.normal(), rng.normal());
        if rng.chance(TAIL_SHARE) {
            let ((cos, sin), angle) = (azimuth(rng), TAIL_START / rng.uniform().sqrt());
            sideways += angle * cos;
            upwards += angle * sin;
        }
        let width = self.window * inverse_beta_p(mass, momentum);
        deflect(momentum, width * sideways, width * upwards)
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
fn deflect(momentum: Vector, sideways: f64, upwards: f64) -> Vector {
    let Vector { x, y, z } = momentum;
    let (total, horizontal) = (momentum.length(), (x * x + z * z).sqrt());
    let side = Vector::new(z, 0.0, -x) * (total / horizontal);
    let up = Vector::new(-x * y / horizontal, horizontal, -z * y / horizontal);
    (momentum + side * sideways + up * upwards) * (1.0 / (1.0 + sideways * sideways + upwards * upwards).sqrt())
}
