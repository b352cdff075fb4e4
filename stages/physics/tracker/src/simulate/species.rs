//! The particles that the simulation knows.

use cutflow_numeric::Rng;
use cutflow_particles::{Vector, ctau, mass};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Species {
    Photon,
    Electron,
    Muon,
    Pion,
    Kaon,
    Proton,
    K0s,
    Lambda,
    Jpsi,
    B0,
}

impl Species {
    pub fn mass(self) -> f64 {
        match self {
            Self::Photon => 0.0,
            Self::Electron => mass::ELECTRON,
            Self::Muon => mass::MUON,
            Self::Pion => mass::PION,
            Self::Kaon => mass::KAON,
            Self::Proton => mass::PROTON,
            Self::K0s => mass::K0,
            Self::Lambda => mass::LAMBDA,
            Self::Jpsi => 3.096_9,
            Self::B0 => 5.279_7,
        }
    }

    /// In cm.
    fn ctau(self) -> f64 {
        match self {
            Self::Pion => ctau::PION,
            Self::Kaon => ctau::KAON,
            Self::K0s => ctau::K0S,
            Self::Lambda => ctau::LAMBDA,
            Self::Jpsi => 0.0,
            Self::B0 => 0.0455,
            Self::Photon | Self::Electron | Self::Muon | Self::Proton => f64::INFINITY,
        }
    }

    pub fn is_charged_hadron(self) -> bool {
        matches!(self, Self::Pion | Self::Kaon | Self::Proton)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Particle {
    pub species: Species,
    /// The charge of a charged particle. A neutral one is an antiparticle if this is -1.
    pub sign: i8,
    pub parent: Option<usize>,
    pub origin: Vector,
    pub momentum: Vector,
}

impl Particle {
    pub fn charge(&self) -> i8 {
        let is_lepton = matches!(self.species, Species::Electron | Species::Muon);
        if is_lepton || self.species.is_charged_hadron() { self.sign } else { 0 }
    }

    pub fn pdg(&self) -> i32 {
        let sign = i32::from(self.sign);
        match self.species {
            Species::Photon => 22,
            Species::Electron => -11 * sign,
            Species::Muon => -13 * sign,
            Species::Pion => 211 * sign,
            Species::Kaon => 321 * sign,
            Species::Proton => 2212 * sign,
            Species::K0s => 310,
            Species::Lambda => 3122 * sign,
            Species::Jpsi => 443,
            Species::B0 => 511 * sign,
        }
    }

    /// Draws the point where it decays, if it flies straight.
    pub fn decay_point(&self, rng: &mut Rng) -> Vector {
        const MM_PER_CM: f64 = 10.0;
        self.origin + self.momentum * (MM_PER_CM * self.species.ctau() * rng.exponential() / self.species.mass())
    }
}

pub fn random_sign(rng: &mut Rng) -> i8 {
    if rng.chance(0.5) { 1 } else { -1 }
}
