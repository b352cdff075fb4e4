//! `find_tracks`: pattern recognition.

use cutflow_tracker::find::{MAX_HITS, Settings, Track, Tracks, find_tracks};
use cutflow_tracker::{Detector, Geometry};

use super::columns::{EventHits, Ragged, SEGMENTS, STATE, check_geometry, column, extended, state_values};
use crate::shared::parallel::in_runs;
use cutflow_api::prelude::*;

/// Finds tracks among the hits of `simulate_tracker`. It reads no truth, so its ghosts are its own mistakes.
///
/// Each output has the event's id, `track` (from 0 in each event), `velo_segment` (-1 for none), a first estimate in
/// `z x y tx ty q_over_p`, the lists `velo_hits`, `tt_hits` and `t_hits`, and `t_sides`, the side of each wire.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FindTracks {
    /// The detector.
    geometry: Geometry,
    /// How badly a VELO segment and a seed may meet, as a chi2 with three degrees of freedom. Lower gives fewer ghosts.
    max_match_chi2: f64,
    /// The lowest transverse momentum of a long track, in GeV. A softer pair leaves its segment and seed to others.
    min_pt: f64,
    /// Gives only the output `long`, which is quicker.
    only_long: bool,
    /// The columns that identify an event: by default the table's own id.
    event: Event,
}

impl Default for FindTracks {
    fn default() -> Self {
        Self {
            geometry: Geometry::default(),
            max_match_chi2: 170.0,
            min_pt: 0.0,
            only_long: false,
            event: Event::default(),
        }
    }
}

impl Kind for FindTracks {
    const NAME: &'static str = "find_tracks";
    const COSTLY: bool = true;
    const INPUTS: &'static [Port] = &[Port::table("hits", "The event's id, `hit` and `reading`.")];
    const OUTPUTS: &'static [Port] = &[
        Port::table("long", "A VELO segment joined to a seed, with TT hits where there are three or four."),
        Port::table("downstream", "A seed with TT hits.").optional(),
        Port::table("velo_tt", "A VELO segment that is in no long track, with the TT hits that fit it best.")
            .optional(),
        Port::table("seed", "A track in the T stations alone.").optional(),
        Port::table("velo_tt_candidates", "Up to four sets of TT hits for each of those VELO segments.").optional(),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        check_geometry(plan, &self.geometry);
        plan.require(self.max_match_chi2 > 0.0, "max_match_chi2", "this must be above 0");
        plan.require(self.min_pt >= 0.0 && self.min_pt.is_finite(), "min_pt", "this is in GeV, from 0");
        for column in ["hit", "reading"] {
            plan.read_number("hits", column, "");
        }
        let id = self.event.plan(plan, "hits");
        let id_fields = id.iter().filter_map(|column| plan.read_id("hits", column)).cloned().collect();
        let schema = extended(&id_fields, &TrackTable::default().into_frame(&Frame::new(0)));
        for port in self.outputs() {
            plan.output(port.name, schema.clone());
        }
        plan.by_events(&["hits"], id);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let frame = task.table("hits")?;
        let detector = Detector::new(&self.geometry);
        let numbers = frame.numbers::<u32>("hit")?;
        let readings = frame.numbers::<u8>("reading")?;
        let events = task.events("hits")?;
        let ids = frame.select(&task.event_id("hits")?.columns)?;
        let Self { max_match_chi2, min_pt, only_long, .. } = *self;
        let found = in_runs(events.len() - 1, |run| {
            let mut tables: [TrackTable; 5] = Default::default();
            for rows in run.map(|event| events[event]..events[event + 1]) {
                ensure!(rows.len() <= MAX_HITS, "an event has {} hits, and the limit is {MAX_HITS}", rows.len());
                let event = EventHits::new(&numbers, &readings, rows.clone())?;
                let mut hits = Vec::with_capacity(rows.len());
                for (&number, &reading) in event.numbers.iter().zip(&*event.values) {
                    hits.push(detector.hit(number, reading)?);
                }
                let Tracks { long, downstream, velo_tt, seed, velo_tt_candidates } =
                    find_tracks(&detector, hits, Settings { max_match_chi2, min_pt, only_long });
                for (table, tracks) in tables.iter_mut().zip([long, downstream, velo_tt, seed, velo_tt_candidates]) {
                    for (place, track) in (0..).zip(&tracks) {
                        table.push(&detector, rows.start, place, track);
                    }
                }
            }
            Ok(tables.map(|table| table.into_frame(&ids)))
        })?;
        for (port, frame) in self.outputs().iter().zip(found) {
            out.table(port.name, frame)?;
        }
        Ok(())
    }
}

impl FindTracks {
    fn outputs(&self) -> &'static [Port] {
        if self.only_long { &Self::OUTPUTS[..1] } else { Self::OUTPUTS }
    }
}

#[derive(Default)]
struct TrackTable {
    /// For each track, a row of its event in the hits.
    first_hits: Vec<u32>,
    places: Vec<u32>,
    velo_segments: Vec<i32>,
    states: Vec<[f32; 6]>,
    segments: [Ragged<u32>; 3],
    sides: Ragged<i8>,
}

impl TrackTable {
    fn push(&mut self, detector: &Detector, first_hit: usize, place: u32, track: &Track) {
        self.first_hits.push(first_hit as u32);
        self.places.push(place);
        self.velo_segments.push(track.velo_segment.map_or(-1, |segment| segment as i32));
        self.states.push(state_values(&track.start));
        let segments = detector.segments(&track.hits);
        for (column, hits) in self.segments.iter_mut().zip(segments) {
            column.push(hits.iter().map(|sided| sided.hit.number));
        }
        self.sides.push(segments[2].iter().map(|sided| sided.side));
    }

    fn into_frame(self, ids: &Frame) -> Frame {
        let mut frame = ids.take(&self.first_hits).with("track", self.places).with("velo_segment", self.velo_segments);
        for (index, name) in STATE.into_iter().enumerate() {
            frame.set(name, column(&self.states, |state| state[index]));
        }
        for (name, hits) in SEGMENTS.into_iter().zip(self.segments) {
            frame.set(name, hits);
        }
        frame.with("t_sides", self.sides)
    }
}
