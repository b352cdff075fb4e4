//! The particles that one collision produces: a thermal fireball, and nucleons that evaporate from the spectators.

use cutflow_numeric::{Real, Rng, Simd, exp, ln, vectorised};
use cutflow_particles::{Vector, azimuth, boost};

use crate::Particle;
use crate::lanes::{Vectors, gather};
use crate::settings::{Collision, ThermalSource};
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
    fireball: Vec<Thermal>,
}

impl<'a> Generator<'a> {
    pub fn new(settings: &'a Collision) -> Self {
        let rapidity = libm::acosh(1.0 + settings.beam_energy / PROTON.mass);
        let [beam, centre] = [rapidity, rapidity / 2.0].map(|rapidity| Vector::new(0.0, 0.0, libm::sinh(rapidity)));
        Self { settings, beam, centre, protons: Vec::new(), neutrons: Vec::new(), fireball: Vec::new() }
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
        let settings = self.settings;
        let centre = self.centre;
        particles.clear();
        self.draw_fireball(centrality, rng);
        vectorised!(simd => find_momenta(simd, &mut self.fireball));
        let mut emit = |species: &'static Species, momentum, frame| {
            particles.push(Particle::new(species, origin, boost(species.mass, momentum, frame)));
        };

        let (produced, nucleons) = self.fireball.split_at(self.fireball.len() - centrality.participants);
        for thermal in produced {
            emit(thermal.species, thermal.momentum, centre);
        }
        for thermal in nucleons {
            let nucleons = if thermal.species.charge > 0 { &mut self.protons } else { &mut self.neutrons };
            nucleons.push(thermal.momentum);
        }
        self.coalesce(|species, momentum| emit(species, momentum, centre));

        let evaporated = EVAPORATION * centrality.overlap.sqrt() * (1.0 - centrality.overlap);
        for (nucleus, frame) in settings.nuclei.into_iter().zip([self.beam, Vector::default()]) {
            let count = round_randomly(evaporated * f64::from(nucleus), rng);
            for _ in 0..count {
                let nucleons = if rng.chance(PROTON_SHARE) { &mut self.protons } else { &mut self.neutrons };
                nucleons.push(fermi_motion(rng));
            }
            self.coalesce(|species, momentum| emit(species, momentum, frame));
        }
    }

    /// The participant nucleons come last.
    fn draw_fireball(&mut self, centrality: &Centrality, rng: &mut Rng) {
        let settings = self.settings;
        let fireball = &mut self.fireball;
        fireball.clear();
        let neutral = settings.neutral_hyperons;
        let charged = 1.0 - settings.neutral_hyperons;
        let sigmas =
            [(neutral * SIGMA_ZERO_SHARE, &SIGMA_ZERO), (charged / 2.0, &SIGMA_PLUS), (charged / 2.0, &SIGMA_MINUS)];
        for _ in 0..centrality.strange_pairs {
            let hyperon = choose(&sigmas, rng).unwrap_or(&LAMBDA);
            let kaon = choose(&[(0.25, &K_SHORT), (0.25, &K_LONG)], rng).unwrap_or(&K_PLUS);
            fireball.push(Thermal::draw(hyperon, hyperon.mass, settings.hyperons, rng));
            fireball.push(Thermal::draw(kaon, kaon.mass, settings.kaons, rng));
        }
        for (pion, rate) in [&PI_PLUS, &PI_MINUS].into_iter().zip(settings.pions_per_participant) {
            for _ in 0..rng.poisson(rate * centrality.participants as f64) {
                fireball.push(Thermal::draw(pion, pion.mass, settings.pions[rng.below(2)], rng));
            }
        }
        for _ in 0..centrality.participants {
            let nucleon = if rng.chance(PROTON_SHARE) { &PROTON } else { &NEUTRON };
            fireball.push(Thermal::draw(nucleon, PROTON.mass, settings.nucleons, rng));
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
        for neutron in self.neutrons.drain(..) {
            emit(&NEUTRON, neutron);
        }
    }
}

/// An integer whose mean is `value`.
fn round_randomly(value: f64, rng: &mut Rng) -> usize {
    (value + rng.uniform()) as usize
}

/// The momentum of a nucleon in its nucleus.
pub fn fermi_motion(rng: &mut Rng) -> Vector {
    Vector::new(rng.normal(), rng.normal(), rng.normal()) * FERMI_MOMENTUM
}

/// A particle of a source, in whose frame dN/dmT is proportional to mT^2 exp(-mT / T).
struct Thermal {
    species: &'static Species,
    mass: f64,
    temperature: f64,
    /// exp(-K / T), for the transverse kinetic energy K.
    boltzmann: f64,
    /// The cosine and the sine.
    azimuth: (f64, f64),
    rapidity: f64,
    /// [`find_momenta`] fills it in.
    momentum: Vector,
}

impl Thermal {
    #[inline(always)]
    fn draw(
        species: &'static Species,
        mass: f64,
        ThermalSource { temperature, rapidity_width }: ThermalSource,
        rng: &mut Rng,
    ) -> Self {
        // In K, (m + K)^2 exp(-K / T) is a sum of gamma distributions of shape 1, 2 and 3.
        let weights = [mass * mass, 2.0 * mass * temperature, 2.0 * temperature * temperature];
        let pick = rng.uniform() * (weights[0] + weights[1] + weights[2]);
        let second = if pick > weights[0] { rng.uniform() } else { 1.0 };
        let third = if pick > weights[0] + weights[1] { rng.uniform() } else { 1.0 };
        let boltzmann = rng.uniform() * second * third;
        let azimuth = azimuth(rng);
        let rapidity = rapidity_width * rng.normal();
        Self { species, mass, temperature, boltzmann, azimuth, rapidity, momentum: Vector::default() }
    }
}

#[inline(always)]
fn find_momenta<S: Simd>(simd: S, fireball: &mut [Thermal]) {
    for some in fireball.chunks_mut(Real::<S>::LANES) {
        let mass = gather(simd, some, |thermal| thermal.mass);
        let log = Real::<S>(ln(simd, gather(simd, some, |thermal| thermal.boltzmann).0));
        let kinetic = -gather(simd, some, |thermal| thermal.temperature) * log;
        let transverse = (kinetic * (kinetic + mass * 2.0)).sqrt();
        let growth = Real::<S>(exp(simd, gather(simd, some, |thermal| thermal.rapidity).0));
        let momenta = Vectors::new(
            transverse * gather(simd, some, |thermal| thermal.azimuth.0),
            transverse * gather(simd, some, |thermal| thermal.azimuth.1),
            (mass + kinetic) * (growth - growth.recip()) * 0.5,
        );
        for (lane, thermal) in some.iter_mut().enumerate() {
            thermal.momentum = momenta.lane(lane);
        }
    }
}
