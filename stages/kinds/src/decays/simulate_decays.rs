//! `simulate_decays`: chosen decays among prompt tracks, to try fits and templates on.

use cutflow_numeric::Rng;
use cutflow_particles::Vector;
use cutflow_particles::source::{Event, EventSource};

use super::physics::{MOMENTUM, POSITION, Resolution, covariance_columns, is_size};
use crate::shared::parallel::in_runs;
use crate::shared::particles::Written;
use cutflow_api::prelude::*;

/// About so many tracks are in one task, which is the unit of caching.
const TRACKS_IN_TASK: f64 = 250_000.0;
/// Of the mean number of prompt tracks in an event, and of each decay.
const MOST_IN_EVENT: f64 = 10_000.0;

/// Simulates chosen decays among prompt tracks, in a solenoid with Gaussian errors and no material.
///
/// Particles come from one vertex, within one unit of pseudorapidity, and decay evenly in phase space after their
/// lifetimes. A photon converts after 3 to 40 cm. The beam runs along z, and the units are cm, GeV and tesla.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SimulateDecays {
    /// How many events to make. An event depends only on the seed and its number.
    events: u64,
    /// Chooses another sample.
    seed: u64,
    /// What decays: `[{decay: Xi- -> (Lambda -> p+ pi-) pi-, per_event: 0.1}]`. Half of each are its conjugate.
    decays: Vec<Rate>,
    /// The mean number of prompt pions, kaons and protons in an event.
    prompt: f64,
    /// The magnetic field, as `[x, y, z]`.
    field: [f64; 3],
    /// The errors of a track where it is measured: on the first cylinder outside its start, with one every 3 cm.
    resolution: Resolution,
    /// The error of each coordinate of the primary vertex.
    vertex_error: f64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Rate {
    /// The whole chain.
    decay: Written,
    /// Its mean number in an event.
    per_event: f64,
}

impl Default for SimulateDecays {
    fn default() -> Self {
        let resolution = Resolution { position: 0.002, angle: 0.001, momentum: 0.01 };
        Self {
            events: 1000,
            seed: 0,
            decays: vec![],
            prompt: 20.0,
            field: [0.0, 0.0, 2.0],
            resolution,
            vertex_error: 0.001,
        }
    }
}

impl Kind for SimulateDecays {
    const NAME: &'static str = "simulate_decays";
    const COSTLY: bool = true;
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "tracks",
            "`event`, `track`, `charge`, the true `particle`, `x y z`, `px py pz` and their covariance.",
        ),
        Port::table("vertices", "The primary vertex of each event: `event`, `x y z` and their variances."),
        Port::table(
            "particles",
            "The truth: `event`, `particle`, `pdg`, its `parent` (or -1), `x y z` and `px py pz` at birth, its \
             `decay_length`, and whether it is `reconstructed`, as a track or as the tracks of all its products.",
        ),
    ];
    const UNIT_SETTINGS: &'static [&'static str] = &["events"];

    fn plan(&self, plan: &mut Plan<'_>) {
        let rule = format!("this is from 0 to {MOST_IN_EVENT}");
        plan.require((0.0..=MOST_IN_EVENT).contains(&self.prompt), "prompt", &rule);
        let mut tracks = self.prompt;
        for (index, Rate { decay: Written(chain), per_event }) in self.decays.iter().enumerate() {
            let at = format!("decays.{index}");
            plan.require((0.0..=MOST_IN_EVENT).contains(per_event), format!("{at}.per_event"), &rule);
            if let Some(problem) = EventSource::problem(chain) {
                plan.mistake(format!("{at}.decay"), problem);
            }
            tracks += per_event * chain.ends() as f64;
        }
        plan.require(self.field.iter().all(|value| value.is_finite()), "field", "the field must be finite");
        plan.require(is_size(self.vertex_error), "vertex_error", "an error is finite and not negative");
        self.resolution.check(plan);
        plan.by_event_ranges(0..self.events, ((TRACKS_IN_TASK / (tracks + 1.0)) as u64).next_power_of_two(), "events");
        for (port, frame) in Self::OUTPUTS.iter().zip(self.simulate(0..0)) {
            let marked = |field: &Field| match field.name.as_str() {
                "x" | "y" | "z" | "decay_length" => field.clone().with_unit("cm"),
                "px" | "py" | "pz" => field.clone().with_unit("GeV"),
                _ => field.clone(),
            };
            plan.output(port.name, frame.schema().fields.iter().map(marked).collect::<Schema>());
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let first = task.event_range.start;
        let count = task.event_range.end - task.event_range.start;
        let frames =
            in_runs(count as usize, |run| Ok(self.simulate(first + run.start as u64..first + run.end as u64)))?;
        for (port, frame) in Self::OUTPUTS.iter().zip(frames) {
            out.table(port.name, frame)?;
        }
        Ok(())
    }
}

impl SimulateDecays {
    fn simulate(&self, numbers: std::ops::Range<u64>) -> [Frame; 3] {
        let decays = Vec::from_iter(
            self.decays.iter().map(|Rate { decay: Written(chain), per_event }| (chain.clone(), *per_event)),
        );
        let source = EventSource {
            decays: &decays,
            prompt: self.prompt,
            field: self.field.into(),
            position_error: self.resolution.position,
            angle_error: self.resolution.angle,
            momentum_error: self.resolution.momentum,
            vertex_error: self.vertex_error,
        };
        let events = Vec::from_iter(numbers.map(|number| (number, source.event(&mut Rng::new(self.seed, number)))));

        let rows = numbered(&events, |event| &event.tracks);
        let mut tracks = rows.frame("track");
        tracks.set("charge", rows.column(|event, track| event.particles[track.particle].species.charge));
        tracks.set("particle", rows.column(|_, track| track.particle as i32));
        rows.add_vector(&mut tracks, POSITION, |track| track.position);
        rows.add_vector(&mut tracks, MOMENTUM, |track| track.momentum);
        for (i, j, name) in covariance_columns() {
            if i >= 3 {
                tracks.set(name, rows.column(|_, track| source.momentum_covariance(track.momentum)[i - 3][j - 3]));
            } else if i == j {
                tracks.set(name, vec![source.position_error * source.position_error; tracks.rows()]);
            }
        }

        let rows = numbered(&events, |event| std::slice::from_ref(&event.vertex));
        let mut vertices = Frame::new(events.len()).with("event", Vec::from_iter(events.iter().map(|event| event.0)));
        rows.add_vector(&mut vertices, POSITION, |&vertex| vertex);
        for axis in POSITION {
            vertices.set(format!("cov_{axis}_{axis}"), vec![self.vertex_error * self.vertex_error; events.len()]);
        }

        let rows = numbered(&events, |event| &event.particles);
        let mut particles = rows.frame("particle");
        particles.set("pdg", rows.column(|_, particle| particle.species.pdg));
        particles.set("parent", rows.column(|_, particle| particle.parent.map_or(-1, |parent| parent as i32)));
        rows.add_vector(&mut particles, POSITION, |particle| particle.position);
        rows.add_vector(&mut particles, MOMENTUM, |particle| particle.momentum);
        particles.set("decay_length", rows.column(|_, particle| particle.path));
        particles.set("reconstructed", rows.column(|_, particle| particle.reconstructed));
        [tracks, vertices, particles]
    }
}

/// The items of some events, each with its event's number, its event and its place there.
struct NumberedItems<'a, T>(Vec<(u64, &'a Event, i32, &'a T)>);

fn numbered<'a, T>(events: &'a [(u64, Event)], items: impl Fn(&'a Event) -> &'a [T]) -> NumberedItems<'a, T> {
    let mut rows = Vec::new();
    for (number, event) in events {
        rows.extend((0..).zip(items(event)).map(|(place, item)| (*number, event, place, item)));
    }
    NumberedItems(rows)
}

impl<T> NumberedItems<'_, T> {
    /// With `event`, and the place under this `name`.
    fn frame(&self, name: &str) -> Frame {
        let (events, places): (Vec<u64>, Vec<i32>) =
            self.0.iter().map(|&(number, _, place, _)| (number, place)).unzip();
        Frame::new(events.len()).with("event", events).with(name, places)
    }

    fn column<V>(&self, value: impl Fn(&Event, &T) -> V) -> Vec<V> {
        self.0.iter().map(|&(_, event, _, item)| value(event, item)).collect()
    }

    fn add_vector(&self, frame: &mut Frame, names: [&str; 3], vector: impl Fn(&T) -> Vector) {
        for (axis, name) in names.into_iter().enumerate() {
            frame.set(name, self.column(|_, item| <[f64; 3]>::from(vector(item))[axis]));
        }
    }
}
