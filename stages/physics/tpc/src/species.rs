//! The particles of the simulation: masses (GeV), lifetimes (cm) and two-body decays, from the Particle Data Group.

use cutflow_numeric::Rng;
use cutflow_particles::{Particle, charged_share, ctau, mass};

#[derive(Debug)]
pub struct Species {
    pub pdg: i32,
    pub mass: f64,
    pub charge: i8,
    pub(crate) strange: bool,
    /// It can collide with a nucleus.
    pub(crate) hadron: bool,
    pub(crate) ctau: f64,
    /// Branching fractions and daughters. In the decays that are left over, the particle just disappears.
    decays: &'static [(f64, [&'static Species; 2])],
}

impl Species {
    pub(crate) fn daughters(&self, rng: &mut Rng) -> Option<[&'static Species; 2]> {
        choose(self.decays, rng)
    }
}

/// Draws one of `options` with its probability, or nothing with the probability that is left.
pub fn choose<T: Copy>(options: &[(f64, T)], rng: &mut Rng) -> Option<T> {
    let mut rest = rng.uniform();
    options.iter().find_map(|&(probability, option)| {
        rest -= probability;
        (rest < 0.0).then_some(option)
    })
}

const fn stable(pdg: i32, mass: f64, charge: i8) -> Species {
    Species { pdg, mass, charge, strange: false, hadron: pdg.abs() > 100, ctau: f64::INFINITY, decays: &[] }
}

const fn strange(pdg: i32, mass: f64, charge: i8) -> Species {
    Species { strange: true, ..stable(pdg, mass, charge) }
}

static PHOTON: Species = stable(22, 0.0, 0);
static NEUTRINO: Species = stable(14, 0.0, 0);
static ANTINEUTRINO: Species = stable(-14, 0.0, 0);
static MU_PLUS: Species = stable(-13, mass::MUON, 1);
static MU_MINUS: Species = stable(13, mass::MUON, -1);

/// Its photons are not followed.
static PI_ZERO: Species = Species { ctau: 0.0, ..stable(111, Particle::known(111).mass, 0) };
pub static PI_PLUS: Species =
    Species { ctau: ctau::PION, decays: &[(1.0, [&MU_PLUS, &NEUTRINO])], ..stable(211, mass::PION, 1) };
pub static PI_MINUS: Species =
    Species { ctau: ctau::PION, decays: &[(1.0, [&MU_MINUS, &ANTINEUTRINO])], ..stable(-211, mass::PION, -1) };

pub static PROTON: Species = stable(2212, mass::PROTON, 1);
pub static NEUTRON: Species = stable(2112, Particle::known(2112).mass, 0);
pub static DEUTERON: Species = stable(1_000_010_020, Particle::known(1_000_010_020).mass, 1);

pub static DELTA_PLUS: Species = Species {
    ctau: 0.0,
    decays: &[(2.0 / 3.0, [&PROTON, &PI_ZERO]), (1.0 / 3.0, [&NEUTRON, &PI_PLUS])],
    ..stable(2214, 1.232, 1)
};
pub static DELTA_ZERO: Species = Species {
    ctau: 0.0,
    decays: &[(2.0 / 3.0, [&NEUTRON, &PI_ZERO]), (1.0 / 3.0, [&PROTON, &PI_MINUS])],
    ..stable(2114, 1.232, 0)
};

pub static K_PLUS: Species = Species {
    ctau: ctau::KAON,
    decays: &[(0.636, [&MU_PLUS, &NEUTRINO]), (0.207, [&PI_PLUS, &PI_ZERO])],
    ..strange(321, mass::KAON, 1)
};
pub static K_SHORT: Species = Species {
    ctau: ctau::K0S,
    decays: &[(charged_share::K0S, [&PI_PLUS, &PI_MINUS]), (0.3069, [&PI_ZERO, &PI_ZERO])],
    ..strange(310, mass::K0, 0)
};
pub static K_LONG: Species = strange(130, mass::K0, 0);

pub static LAMBDA: Species = Species {
    ctau: ctau::LAMBDA,
    decays: &[(charged_share::LAMBDA, [&PROTON, &PI_MINUS]), (0.359, [&NEUTRON, &PI_ZERO])],
    ..strange(3122, mass::LAMBDA, 0)
};
pub static SIGMA_ZERO: Species =
    Species { ctau: 0.0, decays: &[(1.0, [&LAMBDA, &PHOTON])], ..strange(3212, Particle::known(3212).mass, 0) };
pub static SIGMA_PLUS: Species = Species {
    ctau: Particle::known(3222).ctau,
    decays: &[(0.516, [&PROTON, &PI_ZERO]), (0.483, [&NEUTRON, &PI_PLUS])],
    ..strange(3222, Particle::known(3222).mass, 1)
};
pub static SIGMA_MINUS: Species = Species {
    ctau: Particle::known(3112).ctau,
    decays: &[(0.998, [&NEUTRON, &PI_MINUS])],
    ..strange(3112, Particle::known(3112).mass, -1)
};
