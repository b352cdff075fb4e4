//! The particles that the simulation knows, and two-body decays. Masses and lifetimes are the Particle Data Group's.

use cutflow_numeric::Rng;

use crate::{PION_MASS, square};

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
            Self::Electron => 0.000_510_999,
            Self::Muon => 0.105_658_38,
            Self::Pion => PION_MASS,
            Self::Kaon => 0.493_677,
            Self::Proton => 0.938_272_09,
            Self::K0s => 0.497_611,
            Self::Lambda => 1.115_683,
            Self::Jpsi => 3.096_9,
            Self::B0 => 5.279_7,
        }
    }

    /// c tau, in mm.
    fn lifetime(self) -> f64 {
        match self {
            Self::Pion => 7804.5,
            Self::Kaon => 3711.0,
            Self::K0s => 26.844,
            Self::Lambda => 78.45,
            Self::Jpsi => 0.0,
            Self::B0 => 0.455,
            Self::Photon | Self::Electron | Self::Muon | Self::Proton => f64::INFINITY,
        }
    }

    pub fn is_charged_hadron(self) -> bool {
        matches!(self, Self::Pion | Self::Kaon | Self::Proton)
    }
}

pub type Vector = [f64; 3];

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
        let scale = self.species.lifetime() * rng.exponential() / self.species.mass();
        [0, 1, 2].map(|axis| self.origin[axis] + scale * self.momentum[axis])
    }
}

pub fn norm(v: Vector) -> f64 {
    (square(v[0]) + square(v[1]) + square(v[2])).sqrt()
}

pub fn random_sign(rng: &mut Rng) -> i8 {
    if rng.chance(0.5) { 1 } else { -1 }
}

/// The daughters' momenta in an isotropic decay.
pub fn two_body(mass: f64, momentum: Vector, [first, second]: [f64; 2], rng: &mut Rng) -> [Vector; 2] {
    let energy_at_rest = (square(mass) + square(first) - square(second)) / (2.0 * mass);
    let direction = [rng.normal(), rng.normal(), rng.normal()];
    let scale = (square(energy_at_rest) - square(first)).max(0.0).sqrt() / norm(direction);
    let at_rest = direction.map(|component| component * scale);

    let energy = (square(mass) + square(norm(momentum))).sqrt();
    let along: f64 = (0..3).map(|axis| at_rest[axis] * momentum[axis]).sum();
    let boost = (along / (energy + mass) + energy_at_rest) / mass;
    let boosted = [0, 1, 2].map(|axis| at_rest[axis] + boost * momentum[axis]);
    [boosted, [0, 1, 2].map(|axis| momentum[axis] - boosted[axis])]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decay_keeps_the_energy() {
        let (momentum, masses) = ([0.4, -1.0, 30.0], [Species::Proton.mass(), PION_MASS]);
        let energy = |mass: f64, momentum| (square(mass) + square(norm(momentum))).sqrt();
        let [proton, pion] = two_body(Species::Lambda.mass(), momentum, masses, &mut Rng::new(1, 1));
        let after = energy(masses[0], proton) + energy(masses[1], pion);
        assert!((after - energy(Species::Lambda.mass(), momentum)).abs() < 1e-10);
    }
}
