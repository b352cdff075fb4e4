//! A forward spectrometer: simulation, pattern recognition, the track fit and expected hits.
//!
//! Lengths are in mm, momenta in GeV and times in ns. z runs along the beam, y up, and the magnet bends in x.
//! Only [`simulate`] knows which particle made a hit: everything else sees [`Hit`]s.

mod detector;
pub mod expected;
mod field;
pub mod find;
pub mod fit;
pub mod geometry;
mod hit;
mod kalman;
pub mod simulate;

pub use detector::Detector;
pub use field::State;
pub use geometry::Geometry;
pub use hit::{BadHit, Hit};

/// Charged pion, the mass that reconstruction assumes.
const PION_MASS: f64 = 0.139_570_39;

fn square(x: f64) -> f64 {
    x * x
}
