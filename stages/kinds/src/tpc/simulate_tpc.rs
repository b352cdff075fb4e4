//! `simulate_tpc`: simulated collisions as tables of tracks, vertices and particles.

use std::mem::take;

use cutflow_table::PART_ROWS;
use cutflow_tpc::{Collision, Detector, Particle, Simulation, Track, Trigger};

use crate::shared::parallel::{in_runs, stack};
use cutflow_api::prelude::*;

/// The unit of caching.
const EVENTS_PER_TASK: u64 = 1 << 14;
/// A task ends a part early once it holds this many rows, which bounds the memory that large events take.
const MOST_ROWS: usize = 8 * PART_ROWS;
/// Stands for no particle.
const NONE: i32 = -1;

/// Simulates heavy-ion collisions in a time projection chamber: by default, Ni + Cu at 2 GeV per nucleon in one like
/// that of EOS.
///
/// The beam runs along z and the field along y, and the units are cm, GeV and tesla. An event depends only on the
/// seed and its number, so asking for more events computes only the new ones.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SimulateTpc {
    /// The number of collisions, before the trigger.
    events: u64,
    /// The number of the first event. Samples that are to be stacked need different numbers.
    #[serde(default)]
    first_event: u64,
    /// Chooses another sample.
    #[serde(default)]
    seed: u64,
    /// Which events are kept. The others cost almost no time.
    #[serde(default)]
    trigger: Trigger,
    /// Which particles are listed in `.particles`. The tracks of the others have `particle` -1.
    #[serde(default)]
    truth: Listed,
    /// What is produced.
    #[serde(default)]
    collision: Collision,
    /// How it is measured.
    #[serde(default)]
    detector: Detector,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Listed {
    /// Every particle.
    #[default]
    All,
    /// The strange hadrons and their descendants: all that a V0 study needs, in far fewer rows.
    Strange,
}

impl Kind for SimulateTpc {
    const NAME: &'static str = "simulate_tpc";
    const COSTLY: bool = true;
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "tracks",
            "Each track at its first measured point: `event`, `track`, `charge`, the true `particle`, `x y z`, \
             `px py pz`, their covariance, `dedx` (1 at minimum ionisation), and its distance in standard deviations \
             from that of each hypothesis, `n_sigma_pion` and `n_sigma_proton`.",
        ),
        Port::table("vertices", "The reconstructed vertex of each event: `event`, `x y z`."),
        Port::table(
            "particles",
            "The truth: `event`, `particle`, `pdg`, the `parent` whose decay made it (or -1), `x y z` and `px py pz` \
             at birth, whether it had a `charged_decay` into two charged particles, and whether it was \
             `reconstructed`, as a track or as the tracks of both such daughters.",
        ),
    ];
    const UNIT_SETTINGS: &'static [&'static str] = &["events", "first_event"];

    fn plan(&self, plan: &mut Plan<'_>) {
        for (group, problems) in [("collision", self.collision.problems()), ("detector", self.detector.problems())] {
            for problem in problems {
                plan.mistake(format!("{group}.{}", problem.setting), problem.message);
            }
        }
        match self.first_event.checked_add(self.events) {
            Some(end) => plan.by_event_ranges(self.first_event..end, EVENTS_PER_TASK, "events"),
            None => plan.mistake("first_event", "the last event's number must be below 2^64"),
        }
        for (port, frame) in Self::OUTPUTS.iter().zip(Tables::default().frames()) {
            plan.output(port.name, frame.schema().clone());
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let mut events = task.event_range.clone();
        let mut held = Vec::new();
        let at_once = (MOST_ROWS / self.collision.head_on_particles()).next_power_of_two() as u64;
        loop {
            let count = at_once.min(events.end - events.start);
            held.push(in_runs(count as usize, |run| Ok(self.simulate(run.map(|place| events.start + place as u64))))?);
            events.start += count;
            let rows = |table: usize| held.iter().map(|tables| tables[table].rows()).sum::<usize>();
            if events.is_empty() || (0..Self::OUTPUTS.len()).any(|table| rows(table) >= MOST_ROWS) {
                let parts = stack(&take(&mut held))?;
                for (port, part) in Self::OUTPUTS.iter().zip(parts) {
                    out.table(port.name, part)?;
                }
            }
            if events.is_empty() {
                return Ok(());
            }
        }
    }
}

impl SimulateTpc {
    fn simulate(&self, events: impl Iterator<Item = u64>) -> [Frame; 3] {
        let mut simulation = Simulation::new(&self.collision, &self.detector, self.trigger, self.seed);
        let mut tables = Tables::default();
        for number in events {
            if let Some(event) = simulation.event(number) {
                tables.add(number, event, self.truth);
            }
        }
        tables.frames()
    }
}

/// The event numbers of a table's rows, and its `N` measured columns, in single precision.
struct MeasuredColumns<const N: usize> {
    event: Vec<u64>,
    measured: [Vec<f32>; N],
    /// The rows that are being added.
    of_event: Vec<[f32; N]>,
}

impl<const N: usize> Default for MeasuredColumns<N> {
    fn default() -> Self {
        Self { event: Vec::new(), measured: [const { Vec::new() }; N], of_event: Vec::new() }
    }
}

impl<const N: usize> MeasuredColumns<N> {
    /// A column at a time, which spares a test of its capacity for every value.
    fn extend(&mut self, event: u64, rows: impl Iterator<Item = [f64; N]>) {
        self.of_event.clear();
        self.of_event.extend(rows.map(|row| row.map(|value| value as f32)));
        self.event.resize(self.event.len() + self.of_event.len(), event);
        for (place, column) in self.measured.iter_mut().enumerate() {
            column.extend(self.of_event.iter().map(|row| row[place]));
        }
    }

    /// The columns are `event`, then `exact`, then the measured ones under `names`.
    fn frame(self, exact: Vec<(&str, Column)>, names: [&str; N]) -> Frame {
        let rows = self.event.len();
        let measured = names.into_iter().zip(self.measured.map(Column::from));
        let named = [("event", self.event.into())].into_iter().chain(exact).chain(measured);
        let (fields, columns) = named.map(|(name, column)| (field(name, &column), column)).unzip();
        Frame::from_columns(rows, Schema { fields }, columns)
    }
}

fn field(name: &str, column: &Column) -> Field {
    let field = Field::new(name, column.ty().clone());
    match name {
        "x" | "y" | "z" => field.with_unit("cm"),
        "px" | "py" | "pz" => field.with_unit("GeV"),
        _ => field,
    }
}

#[rustfmt::skip]
const TRACK: [&str; 18] = [
    "x", "y", "z", "px", "py", "pz", "cov_x_x", "cov_y_y", "cov_z_z",
    "cov_px_px", "cov_px_py", "cov_px_pz", "cov_py_py", "cov_py_pz", "cov_pz_pz",
    "dedx", "n_sigma_pion", "n_sigma_proton",
];

#[rustfmt::skip]
fn track_values(track: &Track) -> [f64; 18] {
    let Track { position: at, momentum: p, position_variance: variance, momentum_covariance: cov, .. } = track;
    [
        at.x, at.y, at.z, p.x, p.y, p.z, variance.x, variance.y, variance.z,
        cov[0], cov[1], cov[2], cov[3], cov[4], cov[5],
        track.dedx, track.n_sigma_pion, track.n_sigma_proton,
    ]
}

#[derive(Default)]
struct Tables {
    tracks: MeasuredColumns<18>,
    track: Vec<i32>,
    charge: Vec<i8>,
    track_particle: Vec<i32>,
    vertices: MeasuredColumns<3>,
    particles: MeasuredColumns<6>,
    particle: Vec<i32>,
    pdg: Vec<i32>,
    parent: Vec<i32>,
    charged_decay: Vec<bool>,
    reconstructed: Vec<bool>,
}

impl Tables {
    fn add(&mut self, number: u64, event: &cutflow_tpc::Event, listed: Listed) {
        let is_listed = |particle: &Particle| listed == Listed::All || particle.strange;
        self.tracks.extend(number, event.tracks.iter().map(track_values));
        for (index, track) in (0..).zip(&event.tracks) {
            self.track.push(index);
            self.charge.push(track.charge);
            self.track_particle.push(if is_listed(&event.particles[track.particle]) {
                track.particle as i32
            } else {
                NONE
            });
        }
        self.vertices.extend(number, [[event.vertex.x, event.vertex.y, event.vertex.z]].into_iter());
        let births = event.particles.iter().filter(|particle| is_listed(particle));
        let births = births.map(|Particle { position: at, momentum: p, .. }| [at.x, at.y, at.z, p.x, p.y, p.z]);
        self.particles.extend(number, births);
        for (index, particle) in (0..).zip(&event.particles).filter(|(_, particle)| is_listed(particle)) {
            self.particle.push(index);
            self.pdg.push(particle.species.pdg);
            self.parent.push(particle.parent.map_or(NONE, |parent| parent as i32));
            self.charged_decay.push(particle.charged_decay);
            self.reconstructed.push(particle.reconstructed);
        }
    }

    fn frames(self) -> [Frame; 3] {
        let of_tracks = vec![
            ("track", self.track.into()),
            ("charge", self.charge.into()),
            ("particle", self.track_particle.into()),
        ];
        let of_particles = vec![
            ("particle", self.particle.into()),
            ("pdg", self.pdg.into()),
            ("parent", self.parent.into()),
            ("charged_decay", self.charged_decay.into()),
            ("reconstructed", self.reconstructed.into()),
        ];
        [
            self.tracks.frame(of_tracks, TRACK),
            self.vertices.frame(Vec::new(), ["x", "y", "z"]),
            self.particles.frame(of_particles, ["x", "y", "z", "px", "py", "pz"]),
        ]
    }
}
