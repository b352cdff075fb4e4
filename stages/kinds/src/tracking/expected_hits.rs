//! `expected_hits`: the hits that each track has, and those that it should have.

use cutflow_tracker::expected::{Count, Counts, HitCounter};
use cutflow_tracker::{Detector, Geometry};

use super::columns::*;
use cutflow_api::prelude::*;

/// Counts each fitted track's hits in each detector, and the sensors and straws that it crosses.
///
/// A track is expected in the detectors from its first hit to its last, and in the VELO only from its first hit on.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ExpectedHits {
    /// The detector.
    geometry: Geometry,
    /// Counts only the layers between these two values of z, in mm.
    z_range: Option<[f64; 2]>,
    /// The columns that identify an event: by default the table's own id.
    event: Event,
}

impl Kind for ExpectedHits {
    const NAME: &'static str = "expected_hits";
    const COSTLY: bool = true;
    const INPUTS: &'static [Port] = &[
        Port::table("tracks", "The output of `fit_tracks`."),
        Port::table("hits", "The event's id, `hit` and `high`."),
    ];
    const OUTPUTS: &'static [Port] = &[Port::table(
        "table",
        "The tracks, with the hits found in `velo_r`, `velo_phi`, `tt`, `it` and `ot`, and each of those with \
         `_expected`; those over the high threshold in `velo_high`, `tt_high` and `it_high`; `velo_missed`, the \
         stations crossed before the first hit; and the list `ot_miss_mm`, the distance to each wire that gave no hit.",
    )];

    fn plan(&self, plan: &mut Plan<'_>) {
        check_geometry(plan, &self.geometry);
        plan.require(self.z_range.is_none_or(|[start, end]| start < end), "z_range", "the range must rise");
        read_list(plan, "tracks", "states", "");
        read_tracks_with_hits(plan, &self.event, "high");
        plan.output("table", extended(plan.schema("tracks"), &frame(&[], Ragged::default())));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let tracks = task.table("tracks")?;
        let hits = task.table("hits")?;
        let detector = Detector::new(&self.geometry);
        let numbers = hits.numbers::<u32>("hit")?;
        let high = hits.column("high")?.cast(&Type::Bool)?.bools().context("`high` is boolean")?;
        let track_hits = TrackHits::read(tracks)?;
        let all_states = Ragged::<f32>::read(tracks, "states")?;
        let counter = HitCounter::new(&detector, self.z_range.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]));

        add_by_events(task, out, |events| {
            let mut counts = Vec::new();
            let mut misses = Ragged::default();
            let mut on_track = Vec::new();
            let mut is_high = Vec::new();
            let mut states = Vec::new();
            for [rows, hit_rows] in events {
                let event = EventHits::new(&numbers, &high, hit_rows)?;
                for row in rows {
                    track_hits.gather(row, &mut on_track)?;
                    let (whole, rest) = all_states.row(row).as_chunks();
                    ensure!(!whole.is_empty() && rest.is_empty(), "`states` must have six numbers for each state");
                    states.clear();
                    for values in whole {
                        states.push(state_from(values.map(f64::from))?);
                    }
                    event.look_up(&on_track, &mut is_high)?;
                    counts.push(counter.count(&states, &on_track, &is_high, &mut misses.values)?);
                    misses.push([]);
                }
            }
            Ok(frame(&counts, misses))
        })
    }
}

fn frame(counts: &[Counts], misses: Ragged<f32>) -> Frame {
    type Pick = fn(&Counts) -> Count;
    let detectors: [(&str, Pick); 5] =
        [("velo_r", |c| c.velo_r), ("velo_phi", |c| c.velo_phi), ("tt", |c| c.tt), ("it", |c| c.it), ("ot", |c| c.ot)];
    let mut frame = Frame::new(counts.len());
    for (name, pick) in detectors {
        frame.set(name, column(counts, |track| pick(track).found));
        frame.set(format!("{name}_expected"), column(counts, |track| pick(track).expected));
    }
    frame
        .with("velo_high", column(counts, |track| track.velo_r.high.saturating_add(track.velo_phi.high)))
        .with("tt_high", column(counts, |track| track.tt.high))
        .with("it_high", column(counts, |track| track.it.high))
        .with("velo_missed", column(counts, |track| track.velo_missed))
        .with("ot_miss_mm", misses)
}
