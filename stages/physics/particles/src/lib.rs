//! What the simulations and the fits share. Units are cm, GeV and tesla, and the data are the Particle Data Group's.

mod kinematics;

pub use kinematics::{Vector, azimuth, boost, energy, two_body};

/// GeV of momentum for each cm of radius, for a unit charge in one tesla.
pub const RIGIDITY: f64 = 0.002_997_924_58;

/// Of the charged one, where a name could mean two.
pub mod mass {
    pub const ELECTRON: f64 = 0.000_510_999;
    pub const MUON: f64 = 0.105_658_38;
    pub const PION: f64 = 0.139_570_39;
    pub const KAON: f64 = 0.493_677;
    pub const K0: f64 = 0.497_611;
    pub const PROTON: f64 = 0.938_272_09;
    pub const LAMBDA: f64 = 1.115_683;
}

pub mod ctau {
    pub const PION: f64 = 780.45;
    pub const KAON: f64 = 371.1;
    pub const K0S: f64 = 2.6844;
    pub const LAMBDA: f64 = 7.845;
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
