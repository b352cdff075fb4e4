//! `simulate_tracker`: hits in a forward spectrometer, with their truth.

use std::ops::Range;

use cutflow_tracker::simulate::{Process, Response, Simulation, TrueParticle};
use cutflow_tracker::{Detector, Geometry};

use super::columns::{check_geometry, column, extended};
use crate::shared::parallel::in_runs;
use cutflow_api::prelude::*;

const MAX_LUMINOSITY: f64 = 50.0;

/// Simulates proton-proton collisions with b quarks, and the hits that they leave in a tracker like LHCb's.
///
/// It has pile-up, K0S and Lambda decays, secondaries, scattering, a dipole magnet, inefficiency, noise, drift tubes
/// with dead time, and spillover from other crossings. Lengths are in mm and momenta in GeV. An event depends only on
/// `seed` and its number, so more events leave the earlier ones as they were.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SimulateTracker {
    /// How many events to make.
    events: u32,
    /// The number of the first. Samples with different numbers can be stacked.
    #[serde(default)]
    first_event: u32,
    /// What one collision in each event makes. The others are ordinary inelastic ones.
    #[serde(default)]
    process: Process,
    /// In 1e32 cm⁻² s⁻¹, from 0 to 50. It sets the pile-up and the spillover.
    #[serde(default = "nominal_luminosity")]
    luminosity: f64,
    /// Chooses another sample.
    #[serde(default)]
    seed: u64,
    /// The detector.
    #[serde(default)]
    geometry: Geometry,
    /// Its inefficiencies and noise.
    #[serde(default)]
    response: Response,
}

fn nominal_luminosity() -> f64 {
    2.0
}

impl Kind for SimulateTracker {
    const NAME: &'static str = "simulate_tracker";
    const COSTLY: bool = true;
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "hits",
            "`event`; `hit`, the channel's number; `reading`, the place within the strip or the drift distance; \
             `high`, the high-threshold bit; and as truth the `particle`, which is -1 for noise and -2 for spillover, \
             and the `side` of the wire on which it passed, which is 0 in silicon.",
        ),
        Port::table("vertices", "`event`, `x`, `y`, `z` of each collision, smeared as by a vertex fit."),
        Port::table(
            "particles",
            "Those that left a hit, and their ancestors: `event`, `particle`, `pdg`, `charge`, `parent` (-1 for none), \
             `x y z` and `px py pz` at birth, whether it `decayed_in_flight` and went on as a muon, and \
             whether it has enough hits to be found: `in_velo`, `in_tt`, `in_t`.",
        ),
    ];
    const UNIT_SETTINGS: &'static [&'static str] = &["events", "first_event"];

    fn plan(&self, plan: &mut Plan<'_>) {
        check_geometry(plan, &self.geometry);
        for (setting, rule) in self.response.mistakes() {
            plan.mistake(format!("response.{setting}"), format_args!("`{setting}` {rule}"));
        }
        let in_range = (0.0..=MAX_LUMINOSITY).contains(&self.luminosity);
        plan.require(in_range, "luminosity", format_args!("this is in 1e32 cm⁻² s⁻¹, from 0 to {MAX_LUMINOSITY}"));
        let last = self.first_event.checked_add(self.events);
        plan.require(last.is_some(), "events", format_args!("events are numbered below {}", u32::MAX));

        // About a million and a half hits in each part.
        let part = ((800.0 / (1.0 + self.luminosity)) as u64).clamp(16, 512).next_power_of_two();
        plan.by_event_ranges(u64::from(self.first_event)..last.map_or(0, u64::from), part, "events");
        for (port, frame) in Self::OUTPUTS.iter().zip(frames([])) {
            plan.output(port.name, extended(&Schema::default(), &frame));
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let Self { process, luminosity, seed, ref geometry, ref response, .. } = *self;
        let simulation = Simulation { detector: &Detector::new(geometry), response, process, luminosity, seed };
        let Range { start, end } = task.event_range;
        let simulate = |place: usize| (start as u32 + place as u32, simulation.event(start + place as u64));
        let frames = in_runs((end - start) as usize, |run| Ok(frames(run.map(simulate))))?;
        for (port, frame) in Self::OUTPUTS.iter().zip(frames) {
            out.table(port.name, frame)?;
        }
        Ok(())
    }
}

fn frames(events: impl IntoIterator<Item = (u32, cutflow_tracker::simulate::Event)>) -> [Frame; 3] {
    let mut event = vec![];
    let mut number = vec![];
    let mut reading = vec![];
    let mut high = vec![];
    let mut particle = vec![];
    let mut side = Vec::new();
    let mut vertices = Vec::new();
    let mut particles: Vec<TrueParticle> = Vec::new();
    let mut particle_events = Vec::new();
    let mut particle_numbers: Vec<i16> = Vec::new();
    for (id, made) in events {
        event.extend(made.hits.iter().map(|_| id));
        number.extend(made.hits.iter().map(|hit| hit.number));
        reading.extend(made.hits.iter().map(|hit| hit.reading));
        high.extend(made.hits.iter().map(|hit| hit.high));
        particle.extend(made.hits.iter().map(|hit| hit.particle));
        side.extend(made.hits.iter().map(|hit| hit.side));
        vertices.extend(made.vertices.into_iter().map(|vertex| (id, vertex)));
        particle_events.extend(made.particles.iter().map(|_| id));
        particle_numbers.extend(0..made.particles.len() as i16);
        particles.extend(made.particles);
    }

    let hits = Frame::new(event.len()).with("event", event).with("hit", number).with("reading", reading);
    let mut collisions = Frame::new(vertices.len()).with("event", column(&vertices, |(event, _)| *event));
    let mut truth = Frame::new(particles.len())
        .with("event", particle_events)
        .with("particle", particle_numbers)
        .with("pdg", column(&particles, |particle| particle.pdg))
        .with("charge", column(&particles, |particle| particle.charge))
        .with("parent", column(&particles, |particle| particle.parent));
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        collisions.set(name, column(&vertices, |(_, position)| position[axis]));
        truth.set(name, column(&particles, |particle| particle.origin[axis] as f32));
    }
    for (axis, name) in ["px", "py", "pz"].into_iter().enumerate() {
        truth.set(name, column(&particles, |particle| particle.momentum[axis] as f32));
    }
    truth.set("in_velo", column(&particles, |particle| particle.reconstructible.velo));
    truth.set("in_tt", column(&particles, |particle| particle.reconstructible.tt));
    truth.set("in_t", column(&particles, |particle| particle.reconstructible.t));
    truth.set("decayed_in_flight", column(&particles, |particle| particle.decayed_in_flight));
    [hits.with("high", high).with("particle", particle).with("side", side), collisions, truth]
}
