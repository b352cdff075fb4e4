//! What the simulations and the fits share. Units are cm, GeV and tesla, and the data are the Particle Data Group's.

mod chain;
mod kinematics;
pub mod source;
mod table;

pub use chain::{Chain, ChainError};
pub use kinematics::{Vector, azimuth, boost, energy, two_body};
pub use table::Particle;

/// GeV of momentum for each cm of radius, for a unit charge in one tesla.
pub const RIGIDITY: f64 = 0.002_997_924_58;

/// Of the charged one, where a name could mean two.
pub mod mass {
    use crate::Particle;

    pub const ELECTRON: f64 = Particle::known(11).mass;
    pub const MUON: f64 = Particle::known(13).mass;
    pub const PION: f64 = Particle::known(211).mass;
    pub const KAON: f64 = Particle::known(321).mass;
    pub const K0: f64 = Particle::known(310).mass;
    pub const PROTON: f64 = Particle::known(2212).mass;
    pub const LAMBDA: f64 = Particle::known(3122).mass;
}

pub mod ctau {
    use crate::Particle;

    pub const PION: f64 = Particle::known(211).ctau;
    pub const KAON: f64 = Particle::known(321).ctau;
    pub const K0S: f64 = Particle::known(310).ctau;
    pub const LAMBDA: f64 = Particle::known(3122).ctau;
}

/// The branching fractions to two charged particles.
pub mod charged_share {
    pub const K0S: f64 = 0.692;
    pub const LAMBDA: f64 = 0.641;
}

/// The width of the scattering angle in a thin layer, times beta p (Highland's formula).
pub fn scattering_strength(radiation_lengths: f64) -> f64 {
    0.0136 * radiation_lengths.sqrt() * (1.0 + 0.038 * libm::log(radiation_lengths)).max(0.0)
}
