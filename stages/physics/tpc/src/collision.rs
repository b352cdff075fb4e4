//! The particles that one collision produces: a thermal fireball, and nucleons that evaporate from the spectators.

use cutflow_numeric::Rng;
use cutflow_particles::{Vector, azimuth, boost};

use crate::Particle;
use crate::settings::{Collision, Source};
use crate::species::*;

/// The share of the nucleons that take part is `HEAD_ON * (1 - b / b_max)^OVERLAP_POWER`: a quarter, on average.
const HEAD_ON: f64 = 0.95;
const OVERLAP_POWER: f64 = 1.3;
const PROTON_SHARE: f64 = 0.47;
/// A spectator loses this share of its nucleons, times the root of the share that takes part.
const EVAPORATION: f64 = 0.6;
/// Nucleons coalesce within this many momentum spreads, over the cube root of their number, since a larger source is
/// more dilute. It binds about a fifth of the protons.
const COALESCENCE: f64 = 1.7;
/// The share of the neutral hyperons that are born as Sigma0.
const SIGMA_ZERO_SHARE: f64 = 0.3;
/// The spread of each component of a bound nucleon's momentum, in GeV.
const FERMI_MOMENTUM: f64 = 0.09;

/// All that the trigger needs, drawn before any particle.
pub struct Centrality {
    /// The share of the nucleons that take part.
    overlap: f64,
    participants: usize,
    pub strange_pairs: usize,
}

pub struct Generator<'a> {
    settings: &'a Collision,
    /// The four-velocities of the beam and of the nucleon-nucleon centre of mass.
    beam: Vector,
    centre: Vector,
    protons: Vec<Vector>,
    neutrons: Vec<Vector>,
}

impl<'a> Generator<'a> {
    pub fn new(settings: &'a Collision) -> Self {
        let rapidity = libm::acosh(1.0 + settings.beam_energy / PROTON.mass);
        let [beam, centre] = [rapidity, rapidity / 2.0].map(|rapidity| Vector::new(0.0, 0.0, libm::sinh(rapidity)));
        Self { settings, beam, centre, protons: Vec::new(), neutrons: Vec::new() }
    }

    pub fn centrality(&self, rng: &mut Rng) -> Centrality {
        let Collision { centrality: [central, peripheral], nuclei: [projectile, target], .. } = *self.settings;
        let impact = rng.between(central, peripheral).sqrt();
        let overlap = HEAD_ON * libm::pow(1.0 - impact, OVERLAP_POWER);
        let participants = round_randomly(overlap * f64::from(projectile + target), rng).max(2);
        let strange_pairs = rng.poisson(self.settings.strange_pairs_per_participant * participants as f64);
        Centrality { overlap, participants, strange_pairs }
    }

    /// Replaces `particles` by those that leave a collision at `origin`.
    pub fn produce(&mut self, centrality: &Centrality, origin: Vector, particles: &mut Vec<Particle>, rng: &mut Rng) {
        let (settings, centre) = (self.settings, self.centre);
        particles.clear();
        let mut emit = |species: &'static Species, momentum, frame| {
            particles.push(Particle::new(species, origin, boost(species.mass, momentum, frame)));
        };

        let (neutral, charged) = (settings.neutral_hyperons, 1.0 - settings.neutral_hyperons);
        let sigmas =
            [(neutral * SIGMA_ZERO_SHARE, &SIGMA_ZERO), (charged / 2.0, &SIGMA_PLUS), (charged / 2.0, &SIGMA_MINUS)];
        for _ in 0..centrality.strange_pairs {
            let hyperon = choose(&sigmas, rng).unwrap_or(&LAMBDA);
            let kaon = choose(&[(0.25, &K_SHORT), (0.25, &K_LONG)], rng).unwrap_or(&K_PLUS);
            emit(hyperon, thermal(hyperon.mass, settings.hyperons, rng), centre);
            emit(kaon, thermal(kaon.mass, settings.kaons, rng), centre);
        }

        for (pion, rate) in [&PI_PLUS, &PI_MINUS].into_iter().zip(settings.pions_per_participant) {
            for _ in 0..rng.poisson(rate * centrality.participants as f64) {
                emit(pion, thermal(pion.mass, settings.pions[rng.below(2)], rng), centre);
            }
        }

        self.draw_nucleons(centrality.participants, rng, |rng| thermal(PROTON.mass, settings.nucleons, rng));
        self.coalesce(|species, momentum| emit(species, momentum, centre));

        let evaporated = EVAPORATION * centrality.overlap.sqrt() * (1.0 - centrality.overlap);
        for (nucleus, frame) in settings.nuclei.into_iter().zip([self.beam, Vector::default()]) {
            let count = round_randomly(evaporated * f64::from(nucleus), rng);
            self.draw_nucleons(count, rng, fermi_motion);
            self.coalesce(|species, momentum| emit(species, momentum, frame));
        }
    }

    fn draw_nucleons(&mut self, count: usize, rng: &mut Rng, momentum: impl Fn(&mut Rng) -> Vector) {
        for _ in 0..count {
            let nucleons = if rng.chance(PROTON_SHARE) { &mut self.protons } else { &mut self.neutrons };
            nucleons.push(momentum(rng));
        }
    }

    /// Emits the drawn nucleons, each proton bound to a neutron if one is close enough in momentum.
    fn coalesce(&mut self, mut emit: impl FnMut(&'static Species, Vector)) {
        let count = (self.protons.len() + self.neutrons.len()) as f64;
        let variance = self.protons.iter().chain(&self.neutrons).map(|p| p.squared()).sum::<f64>() / (3.0 * count);
        let radius = if self.settings.deuterons { COALESCENCE * variance.sqrt() / libm::cbrt(count) } else { 0.0 };
        for proton in self.protons.drain(..) {
            match self.neutrons.iter().position(|&neutron| (neutron - proton).squared() < radius * radius) {
                Some(partner) => emit(&DEUTERON, proton + self.neutrons.swap_remove(partner)),
                None => emit(&PROTON, proton),
            }
        }
        self.neutrons.drain(..).for_each(|neutron| emit(&NEUTRON, neutron));
    }
}

/// A whole number whose mean is `value`.
fn round_randomly(value: f64, rng: &mut Rng) -> usize {
    (value + rng.uniform()) as usize
}

/// The momentum of a nucleon in its nucleus.
pub fn fermi_motion(rng: &mut Rng) -> Vector {
    Vector::new(rng.normal(), rng.normal(), rng.normal()) * FERMI_MOMENTUM
}

/// A momentum in the source's frame, with dN/dmT proportional to mT^2 exp(-mT / T).
fn thermal(mass: f64, Source { temperature, rapidity_width }: Source, rng: &mut Rng) -> Vector {
    // In the kinetic energy K, (m + K)^2 exp(-K / T) is a sum of gamma distributions of shape 1, 2 and 3.
    let weights = [mass * mass, 2.0 * mass * temperature, 2.0 * temperature * temperature];
    let pick = rng.uniform() * (weights[0] + weights[1] + weights[2]);
    let second = if pick > weights[0] { rng.uniform() } else { 1.0 };
    let third = if pick > weights[0] + weights[1] { rng.uniform() } else { 1.0 };
    let kinetic = -temperature * libm::log(rng.uniform() * second * third);

    let transverse = (kinetic * (kinetic + 2.0 * mass)).sqrt();
    let (cos, sin) = azimuth(rng);
    let growth = libm::exp(rapidity_width * rng.normal());
    Vector::new(transverse * cos, transverse * sin, (mass + kinetic) * (growth - 1.0 / growth) / 2.0)
}
