//! Simulates bunch crossings: [`generator`] makes particles, [`transport`] follows them through the detector, and
//! [`readout`] turns what they leave into hits. An event depends only on the seed and its number.

mod generator;
mod readout;
mod response;
mod species;
mod transport;

use cutflow_numeric::Rng;
use cutflow_particles::Vector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::readout::TrueHit;
pub use self::response::{ByDetector, BySensor, Response};
use self::species::Particle;
use crate::detector::{Detector, Sensor};
use crate::hit::Channel;

/// Inelastic collisions in a crossing at 1e32 cm^-2 s^-1: 80 mb at 30 MHz.
const COLLISIONS_PER_LUMINOSITY: f64 = 1e32 * 80e-27 / 30e6;
/// The times of the other crossings that reach the readout.
const OTHER_CROSSINGS: [f64; 3] = [-50.0, -25.0, 25.0];
const LUMINOUS_REGION: [f64; 3] = [0.07, 0.07, 50.0];
const VERTEX_RESOLUTION: [f64; 3] = [0.01, 0.01, 0.06];

/// The `particle` of a hit that is noise or crosstalk.
pub const NOISE: i16 = -1;
/// The `particle` of a hit from another crossing.
pub const SPILLOVER: i16 = -2;

/// What the one collision that every event is sure to have makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Process {
    /// B0 to J/psi (two muons) K0S (two charged pions), with a second b hadron.
    #[default]
    BToJpsiK0s,
    /// Two b hadrons that decay to light hadrons.
    InclusiveB,
}

/// A particle of the event's own crossing that left a hit, or whose descendant did.
#[derive(Clone, Debug)]
pub struct TrueParticle {
    pub pdg: i32,
    pub charge: i8,
    /// Its parent's place in [`Event::particles`], or -1 if it comes from a collision.
    pub parent: i16,
    pub origin: [f64; 3],
    pub momentum: [f64; 3],
    pub reconstructible: Reconstructible,
    /// Whether it is a pion or a kaon that became a muon before the last layer.
    pub decayed_in_flight: bool,
}

/// The detectors in which a particle has enough hits to be found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reconstructible {
    /// Three r and three phi hits.
    pub velo: bool,
    /// A hit in the first two layers, and one in the last two.
    pub tt: bool,
    /// An x and a stereo hit in each station.
    pub t: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Event {
    /// In rising order of their numbers.
    pub hits: Vec<TrueHit>,
    /// The collisions, smeared by the resolution of a vertex fit.
    pub vertices: Vec<[f64; 3]>,
    pub particles: Vec<TrueParticle>,
}

pub struct Simulation<'a> {
    pub detector: &'a Detector,
    pub response: &'a Response,
    pub process: Process,
    /// In 1e32 cm^-2 s^-1.
    pub luminosity: f64,
    pub seed: u64,
}

impl Simulation<'_> {
    pub fn event(&self, number: u64) -> Event {
        let rng = &mut Rng::new(self.seed, number);
        let pile_up = self.luminosity * COLLISIONS_PER_LUMINOSITY;
        let mut readout = readout::Readout::new(self.detector, self.response);
        let mut particles = Vec::new();
        let mut vertices = Vec::new();

        for collision in 0..1 + rng.poisson(pile_up) {
            let vertex = gaussian(LUMINOUS_REGION, rng);
            generator::collide(vertex, (collision == 0).then_some(self.process), &mut particles, rng);
            vertices.push(<[f64; 3]>::from(vertex + gaussian(VERTEX_RESOLUTION, rng)));
        }
        // Nothing may learn from their order which collision made the b hadrons.
        vertices.sort_by(|a, b| a[2].total_cmp(&b[2]));
        let decayed = transport::follow_all(&mut particles, 0.0, &mut readout, rng);

        for time in OTHER_CROSSINGS {
            let mut others = Vec::new();
            for _ in 0..rng.poisson(pile_up) {
                generator::collide(gaussian(LUMINOUS_REGION, rng), None, &mut others, rng);
            }
            transport::follow_all(&mut others, time, &mut readout, rng);
        }

        let mut hits = readout.finish(rng);
        let particles = self.record_truth(&particles, &decayed, &mut hits);
        Event { hits, vertices, particles }
    }

    /// Keeps the particles that matter, and renumbers the hits' to match.
    fn record_truth(&self, particles: &[Particle], decayed: &[usize], hits: &mut [TrueHit]) -> Vec<TrueParticle> {
        let mut seen = vec![Seen::default(); particles.len()];
        for hit in hits.iter().filter(|hit| hit.particle >= 0) {
            let seen = &mut seen[hit.particle as usize];
            let layer = Channel::from_number(hit.number).layer;
            let layer = &self.detector.layers[layer];
            seen.matters = true;
            match layer.sensor {
                Sensor::VeloR => seen.velo_r += 1,
                Sensor::VeloPhi => seen.velo_phi += 1,
                Sensor::Tt => seen.tt_halves[layer.view / 2] = true,
                Sensor::It | Sensor::Ot => seen.t_views[layer.station][usize::from(layer.is_stereo())] = true,
            }
        }
        for (index, particle) in particles.iter().enumerate().rev() {
            if let Some(parent) = particle.parent {
                seen[parent].matters |= seen[index].matters;
            }
        }

        let mut kept = Vec::new();
        let mut numbers = vec![NOISE; particles.len()];
        for (index, (particle, seen)) in particles.iter().zip(&seen).enumerate().filter(|(_, (_, seen))| seen.matters) {
            numbers[index] = kept.len() as i16;
            kept.push(TrueParticle {
                pdg: particle.pdg(),
                charge: particle.charge(),
                parent: particle.parent.map_or(-1, |parent| numbers[parent]),
                origin: particle.origin.into(),
                momentum: particle.momentum.into(),
                decayed_in_flight: decayed.binary_search(&index).is_ok(),
                reconstructible: Reconstructible {
                    velo: seen.velo_r >= 3 && seen.velo_phi >= 3,
                    tt: seen.tt_halves == [true; 2],
                    t: seen.t_views == [[true; 2]; 3],
                },
            });
        }
        for hit in hits.iter_mut().filter(|hit| hit.particle >= 0) {
            hit.particle = numbers[hit.particle as usize];
        }
        kept
    }
}

fn gaussian([x, y, z]: [f64; 3], rng: &mut Rng) -> Vector {
    Vector::new(x * rng.normal(), y * rng.normal(), z * rng.normal())
}

#[derive(Clone, Default)]
struct Seen {
    matters: bool,
    velo_r: u8,
    velo_phi: u8,
    tt_halves: [bool; 2],
    t_views: [[bool; 2]; 3],
}
