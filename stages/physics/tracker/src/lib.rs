//! A forward spectrometer: simulation, pattern recognition, the track fit and expected hits.
//!
//! Lengths are in mm, momenta in GeV and times in ns. z runs along the beam, y up, and the magnet bends in x.
//! Only [`simulate`] knows which particle made a hit: everything else sees [`Hit`]s.

mod detector;
pub mod expected;
mod field;
pub mod find;
mod fit;
pub mod geometry;
mod hit;
mod kalman;
mod number;
pub mod simulate;
mod track;

pub use detector::Detector;
pub use field::State;
pub use fit::fit_tracks;
pub use geometry::Geometry;
pub use hit::{BadHit, Hit};
pub use track::{FittedTrack, PARAMETERS, SidedHit};
