//! Heavy-ion collisions in a time projection chamber: a fast simulation from the impact parameter to measured tracks.
//!
//! An event passes through `collision` (the particles produced), `transport` (their decays, scattering and paths in
//! the gas), `tracking` (the tracks measured along those paths) and `vertex` (the event vertex fitted to the tracks).
//! Units are cm, GeV and tesla. The beam runs along z, the field along y, and the target is at the origin.

mod collision;
mod helix;
mod ionisation;
mod lanes;
mod settings;
mod species;
mod tracking;
mod transport;
mod vertex;

#[cfg(test)]
mod tests;

use cutflow_numeric::Rng;
use cutflow_particles::Vector;

pub use settings::{Collision, Detector, Problem, ThermalSource, Trigger};
pub use species::Species;
pub use tracking::Track;

use crate::collision::Generator;
use crate::tracking::Tracker;
use crate::transport::{Buffers, Path};

/// What really happened to one particle.
#[derive(Clone, Copy, Debug)]
pub struct Particle {
    pub species: &'static Species,
    /// The particle whose decay made it. Nothing made in a collision has one.
    pub parent: Option<usize>,
    pub position: Vector,
    pub momentum: Vector,
    /// It is a strange hadron, or descends from one.
    pub strange: bool,
    /// It decayed into two charged particles.
    pub charged_decay: bool,
    /// It has a track or, after a charged decay, both of its daughters have.
    pub reconstructed: bool,
}

impl Particle {
    fn new(species: &'static Species, position: Vector, momentum: Vector) -> Self {
        let strange = species.strange;
        Self { species, parent: None, position, momentum, strange, charged_decay: false, reconstructed: false }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Event {
    pub particles: Vec<Particle>,
    pub tracks: Vec<Track>,
    /// The event vertex as reconstructed from `tracks`.
    pub vertex: Vector,
}

/// Simulates events one at a time, reusing its buffers.
pub struct Simulation<'a> {
    generator: Generator<'a>,
    tracker: Tracker<'a>,
    detector: &'a Detector,
    trigger: Trigger,
    seed: u64,
    paths: Vec<Path>,
    buffers: Buffers,
    event: Event,
}

impl<'a> Simulation<'a> {
    /// The settings must be free of [`Collision::problems`] and [`Detector::problems`].
    pub fn new(collision: &'a Collision, detector: &'a Detector, trigger: Trigger, seed: u64) -> Self {
        let generator = Generator::new(collision);
        let tracker = Tracker::new(detector);
        Self {
            generator,
            tracker,
            detector,
            trigger,
            seed,
            paths: Vec::new(),
            buffers: Buffers::default(),
            event: Event::default(),
        }
    }

    /// The event with this number, unless the trigger rejects it. It depends on no other event.
    pub fn event(&mut self, number: u64) -> Option<&Event> {
        let rng = &mut Rng::new(self.seed, number);
        let centrality = self.generator.centrality(rng);
        if self.trigger == Trigger::Strange && centrality.strange_pairs == 0 {
            return None;
        }
        let Event { particles, tracks, vertex } = &mut self.event;
        let spot = self.detector.beam_spot;
        let origin = Vector::new(spot * rng.normal(), spot * rng.normal(), 0.0);
        self.generator.produce(&centrality, origin, particles, rng);
        transport::follow(self.detector, particles, &mut self.paths, &mut self.buffers, rng);
        self.tracker.measure(particles, &mut self.paths, tracks, rng);
        *vertex = vertex::fit(self.detector, tracks);
        mark_reconstructed(particles, tracks);
        Some(&self.event)
    }
}

fn mark_reconstructed(particles: &mut [Particle], tracks: &[Track]) {
    for track in tracks {
        particles[track.particle].reconstructed = true;
    }
    // The two daughters of a decay are neighbours in the list.
    for second in 1..particles.len() {
        let a = &particles[second - 1];
        let b = &particles[second];
        let Some(parent) = b.parent else { continue };
        if a.parent == b.parent && a.reconstructed && b.reconstructed && particles[parent].charged_decay {
            particles[parent].reconstructed = true;
        }
    }
}
