//! Proton-proton collisions at 14 TeV, in the forward direction only, with the decays of their neutral particles.

use cutflow_numeric::Rng;
use cutflow_particles::{Vector, azimuth, charged_share, two_body};

use super::Process;
use super::species::{Particle, Species, random_sign};
use crate::number::square;

/// The range of pseudorapidity that is generated. The ends reach only the VELO and the beam pipe.
const ETA: [f64; 2] = [1.5, 6.5];
/// Charged particles for each unit of pseudorapidity in an inelastic collision, at the two ends of that range.
const DENSITY: [f64; 2] = [6.0, 3.0];
/// A collision with b quarks has so many times as many.
const B_ACTIVITY: f64 = 2.0;
/// Each species with its number for each charged particle, and its mean pT.
const SOFT_PARTICLES: [(Species, f64, f64); 6] = [
    (Species::Pion, 0.82, 0.48),
    (Species::Kaon, 0.11, 0.65),
    (Species::Proton, 0.07, 0.8),
    (Species::Photon, 0.95, 0.25),
    (Species::K0s, 0.055, 0.65),
    (Species::Lambda, 0.025, 0.85),
];
const B_MEAN_PT: f64 = 5.5;
const B_ETA: [f64; 2] = [2.0, 5.0];

/// A gamma variate of mean 1 and an integer `shape`.
fn gamma(shape: u8, rng: &mut Rng) -> f64 {
    -libm::log((0..shape).map(|_| rng.uniform()).product()) / f64::from(shape)
}

fn momentum(pt: f64, eta: f64, rng: &mut Rng) -> Vector {
    let (cos, sin) = azimuth(rng);
    Vector::new(cos, sin, libm::sinh(eta)) * pt
}

/// Adds one collision's particles. `process` is `None` for an ordinary inelastic one.
pub fn collide(origin: Vector, process: Option<Process>, particles: &mut Vec<Particle>, rng: &mut Rng) {
    // A Poisson count with a gamma-distributed mean is negative binomial. Hard collisions vary less.
    let activity = if process.is_some() { B_ACTIVITY * gamma(5, rng) } else { gamma(2, rng) };
    let charged = activity * 0.5 * (DENSITY[0] + DENSITY[1]) * (ETA[1] - ETA[0]);
    for (species, share, mean_pt) in SOFT_PARTICLES {
        for _ in 0..rng.poisson(charged * share) {
            let density = (square(DENSITY[0]) + rng.uniform() * (square(DENSITY[1]) - square(DENSITY[0]))).sqrt();
            let eta = ETA[0] + (ETA[1] - ETA[0]) * (density - DENSITY[0]) / (DENSITY[1] - DENSITY[0]);
            let momentum = momentum(mean_pt * gamma(2, rng), eta, rng);
            let sign = random_sign(rng);
            particles.push(Particle { species, sign, parent: None, origin, momentum });
            let (share, daughters) = match species {
                Species::K0s => (charged_share::K0S, [Species::Pion; 2]),
                Species::Lambda => (charged_share::LAMBDA, [Species::Proton, Species::Pion]),
                _ => continue,
            };
            if rng.chance(share) {
                decay(particles.len() - 1, daughters, particles, rng);
            }
        }
    }

    let Some(process) = process else { return };
    let eta = rng.between(B_ETA[0], B_ETA[1]);
    for (is_signal, eta) in [(process == Process::BToJpsiK0s, eta), (false, eta + rng.normal())] {
        let momentum = momentum(B_MEAN_PT * gamma(2, rng), eta, rng);
        let b = particles.len();
        particles.push(Particle { species: Species::B0, sign: random_sign(rng), parent: None, origin, momentum });
        if is_signal {
            decay(b, [Species::Jpsi, Species::K0s], particles, rng);
            decay(b + 1, [Species::Muon; 2], particles, rng);
            decay(b + 2, [Species::Pion; 2], particles, rng);
        } else {
            let at = Particle { parent: Some(b), origin: particles[b].decay_point(rng), ..particles[b] };
            fragment(Species::B0.mass(), at, particles, rng);
        }
    }
}

fn decay(parent: usize, daughters: [Species; 2], particles: &mut Vec<Particle>, rng: &mut Rng) {
    let mother = particles[parent];
    let at = Particle { parent: Some(parent), origin: mother.decay_point(rng), ..mother };
    particles.extend(pair(mother.species.mass(), at, daughters, rng));
}

/// Two particles of opposite sign that share the momentum of `at`, and have its origin and parent.
fn pair(mass: f64, at: Particle, species: [Species; 2], rng: &mut Rng) -> [Particle; 2] {
    let momenta = two_body(mass, at.momentum, species.map(Species::mass), rng);
    [0, 1].map(|i| Particle { species: species[i], sign: [at.sign, -at.sign][i], momentum: momenta[i], ..at })
}

/// Splits a neutral system in two until the pieces are light, and makes each a pair of pions or of photons.
fn fragment(mass: f64, at: Particle, particles: &mut Vec<Particle>, rng: &mut Rng) {
    const LIGHT: f64 = 1.2;
    const LIGHTEST: f64 = 0.4;
    const CHARGED: f64 = 0.65;
    if mass < LIGHT {
        let species = if rng.chance(CHARGED) { Species::Pion } else { Species::Photon };
        return particles.extend(pair(mass, at, [species; 2], rng));
    }
    let masses = [(); 2].map(|()| rng.between(LIGHTEST, mass / 2.0));
    for (mass, momentum) in masses.into_iter().zip(two_body(mass, at.momentum, masses, rng)) {
        fragment(mass, Particle { momentum, ..at }, particles, rng);
    }
}
