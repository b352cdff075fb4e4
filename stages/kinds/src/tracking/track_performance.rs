//! `track_performance`: the efficiency, ghost rate and clone rate against a variable.

use cutflow_api::histogram::Bins;
use cutflow_ghost::performance::{CLONE_RATE, EFFICIENCY, GHOST_RATE, Performance, Row, Share, Twins};
use cutflow_learn::scan::{Estimate, Fraction};
use rayon::prelude::*;

use super::columns::Ids;
use crate::learning::{EventNumbers, collect_all, nullable};
use crate::shared::groups::{Groups, Members};
use cutflow_api::prelude::*;

const MAX_BINS: usize = 1000;
/// Events are summed this many at a time, so that the sums do not depend on the threads.
const EVENTS_AT_ONCE: usize = 2048;

/// Gives the tracking efficiency, the ghost rate and the clone rate in bins of a variable, for any detector.
///
/// The efficiency is the share of `particles` with a track. The ghost (or fake) rate is the share of `tracks` with no
/// particle. The clone (or duplicate) rate is the share of the other tracks that repeat a particle: each of a particle's
/// n tracks counts as (n - 1) / n of a clone. The errors take events, and not tracks, to be independent.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrackPerformance {
    /// The variable, such as `pt`: a column or an expression of `tracks`.
    column: Expr,
    /// The same for `particles`, if it has another name there.
    true_column: Option<Expr>,
    /// Every edge of the bins. The ends may be `-.inf` and `.inf`.
    edges: Vec<f64>,
    /// The id of each track's particle within its event, as `label` gives it. It is negative or null for a ghost.
    #[serde(default = "particle")]
    particle: Expr,
    /// That id in `particles`.
    #[serde(default = "particle")]
    true_particle: Expr,
    /// The columns that identify an event: by default the own id of `tracks`.
    #[serde(default)]
    event: Event,
}

fn particle() -> Expr {
    Expr::column("particle")
}

impl Kind for TrackPerformance {
    const NAME: &'static str = "track_performance";
    const INPUTS: &'static [Port] = &[
        Port::table("tracks", "A row for each track."),
        Port::table("particles", "Those that could have been found. Without them there is no efficiency.").optional(),
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "For each bin: `low`, `high` and `centre`; the `particles` and those `found`; the `tracks`, `ghosts` and \
             `clones`; and `efficiency`, `ghost_rate` and `clone_rate`, each with `_error`, `_low` and `_high`.",
        ),
        Port::table("summary", "The same counts and rates for all rows, in a bin or not."),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let usable = (2..=MAX_BINS + 1).contains(&self.edges.len()) && self.edges.is_sorted_by(|a, b| a < b);
        plan.require(usable, "edges", format_args!("give the rising edges of 1 to {MAX_BINS} bins"));
        let id = self.event.plan(plan, "tracks");
        plan.require(
            !id.is_empty() || !plan.mistakes.is_empty(),
            "event",
            "tracks are matched by event, so give an id",
        );
        plan.number("tracks", &self.column, "column");
        plan_id(plan, "tracks", &self.particle, "particle");
        plan.distinct_events("tracks", &id);
        if plan.has("particles") {
            plan.number(
                "particles",
                self.true_column(),
                if self.true_column.is_some() { "true_column" } else { "column" },
            );
            plan_id(plan, "particles", &self.true_particle, "true_particle");
            plan.distinct_events("particles", &id);
        } else {
            plan.require(self.true_column.is_none(), "true_column", "this needs the input `particles`");
        }
        plan.output("table", table(&[0.0], &[], plan.has("particles")).schema().clone());
        plan.output("summary", with_rates(Frame::new(0), &[], plan.has("particles")).schema().clone());
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let tracks = task.table("tracks")?;
        let particles = task.table("particles").ok();
        let events = EventNumbers::new(tracks, particles, &task.event_id("tracks")?.columns)?;
        let count = events.of_table.iter().chain(&events.of_total).max().map_or(0, |&last| last as usize + 1);
        let bins = Bins::new(self.edges.clone());
        let (tracks, of_particles) = rayon::join(
            || ByEvent::new(tracks, &self.column, &self.particle, &bins, &events.of_table, count),
            || {
                particles.map(|particles| {
                    ByEvent::new(particles, self.true_column(), &self.true_particle, &bins, &events.of_total, count)
                })
            },
        );
        let tracks = tracks?;
        let particles = of_particles.transpose()?;
        if let Some(particles) = &particles {
            ensure!(particles.has_ids, "`{}` is negative or null in `particles`, so it is no id", self.true_particle);
        }

        let measure = |first: usize| {
            let mut performance = Performance::new(bins.count());
            let mut own_tracks = Vec::new();
            let mut own_particles = Vec::new();
            for event in first..count.min(first + EVENTS_AT_ONCE) {
                tracks.copy_event(event, &mut own_tracks);
                if let Some(particles) = &particles {
                    particles.copy_event(event, &mut own_particles);
                }
                if let Err(Twins(id)) = performance.add_event(&mut own_tracks, &mut own_particles) {
                    bail!("`particles` lists particle {id} twice in one event");
                }
            }
            Ok(performance)
        };
        let mut all = Performance::new(bins.count());
        for some in collect_all((0..count).into_par_iter().step_by(EVENTS_AT_ONCE).map(measure))? {
            all.add(&some);
        }

        if tracks.unknown > 0 {
            out.warn(format!("`{}` is NaN or null for {} track(s), which are in no bin", self.column, tracks.unknown));
        }
        if let Some(ByEvent { unknown: unknown @ 1.., .. }) = particles {
            out.warn(format!("`{}` is NaN or null for {unknown} particle(s), which are in no bin", self.true_column()));
        }
        let [efficiency, _, clones] = all.overall;
        if efficiency.value() == 0.0 && clones.whole > 0.0 {
            out.warn("no track has one of `particles`: do both inputs number their events and particles alike?".into());
        }
        out.table("table", table(&self.edges, &all.bins[..bins.count()], particles.is_some()))?;
        out.table("summary", with_rates(Frame::new(1), &[all.overall], particles.is_some()))
    }
}

impl TrackPerformance {
    fn true_column(&self) -> &Expr {
        self.true_column.as_ref().unwrap_or(&self.column)
    }
}

fn plan_id(plan: &mut Plan<'_>, input: &str, id: &Expr, at: &str) {
    if let Some(Field { ty, .. }) = plan.expression(input, id, at) {
        plan.require(ty.is_whole(), at, format_args!("`{id}` is {ty}, where an integer id is wanted"));
    }
}

/// A table's rows in the order of their events.
struct ByEvent {
    rows: Members<Row>,
    /// Whether every row has a particle.
    has_ids: bool,
    /// How many have no value of the variable.
    unknown: usize,
}

impl ByEvent {
    fn new(table: &Frame, variable: &Expr, id: &Expr, bins: &Bins, events: &[u32], count: usize) -> Result<Self> {
        let values = table.evaluate_floats(variable)?;
        let ids = Ids::evaluate(table, id)?;
        let mut places = vec![0; table.rows()];
        bins.locate(&values, &mut places);
        let rows = places.iter().enumerate().map(|(row, &bin)| Row { particle: ids.row(row).first().copied(), bin });
        Ok(Self {
            rows: Groups::numbered(events.to_vec(), count).gather(rows),
            has_ids: ids.values.len() == table.rows(),
            unknown: values.iter().filter(|value| value.is_nan()).count(),
        })
    }

    fn copy_event(&self, event: usize, rows: &mut Vec<Row>) {
        rows.clear();
        rows.extend_from_slice(self.rows.of(event as u32));
    }
}

fn table(edges: &[f64], bins: &[[Share; 3]], has_particles: bool) -> Frame {
    let centres = edges.windows(2).map(|bin| 0.5 * (bin[0] + bin[1]));
    let frame = Frame::new(bins.len())
        .with("low", edges[..bins.len()].to_vec())
        .with("high", edges[1..].to_vec())
        .with("centre", centres.map(|centre| centre.is_finite().then_some(centre)).collect::<Vec<_>>());
    with_rates(frame, bins, has_particles)
}

fn with_rates(mut frame: Frame, bins: &[[Share; 3]], has_particles: bool) -> Frame {
    let counts = |count: fn(&[Share; 3]) -> f64| bins.iter().map(|bin| count(bin) as i64).collect::<Vec<_>>();
    if has_particles {
        frame.set("particles", counts(|bin| bin[EFFICIENCY].whole));
        frame.set("found", counts(|bin| bin[EFFICIENCY].part));
    }
    frame.set("tracks", counts(|bin| bin[GHOST_RATE].whole));
    frame.set("ghosts", counts(|bin| bin[GHOST_RATE].part));
    frame.set("clones", bins.iter().map(|bin| bin[CLONE_RATE].part).collect::<Vec<_>>());
    for (rate, name) in [(EFFICIENCY, "efficiency"), (GHOST_RATE, "ghost_rate"), (CLONE_RATE, "clone_rate")] {
        if rate == EFFICIENCY && !has_particles {
            continue;
        }
        let fraction =
            |share: Share| Fraction::new(Estimate { value: share.value(), error: share.error() }, share.whole);
        let fractions: Vec<Fraction> = bins.iter().map(|bin| fraction(bin[rate])).collect();
        frame.set(name, nullable(fractions.iter().map(|fraction| fraction.value)));
        frame.set(format!("{name}_error"), nullable(fractions.iter().map(|fraction| fraction.error)));
        frame.set(format!("{name}_low"), nullable(fractions.iter().map(|fraction| fraction.low)));
        frame.set(format!("{name}_high"), nullable(fractions.iter().map(|fraction| fraction.high)));
    }
    frame
}
