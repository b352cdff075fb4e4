//! `fit_tracks`: the Kalman fit.

use cutflow_ghost::ln_chi2_tails;
use cutflow_tracker::{Detector, FittedTrack, Geometry, PARAMETERS, SidedHit, fit_tracks};

use super::columns::*;
use crate::decays::{MOMENTUM, covariance_columns};
use cutflow_api::prelude::*;

/// Fits the tracks of `find_tracks` with a Kalman filter that allows for multiple scattering.
///
/// The errors come from the resolutions and material of `geometry`, so another geometry than the simulation's shows
/// what a wrong model of the detector does. Every hit is used, on the side of its wire that `t_sides` gives.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FitTracks {
    /// The detector.
    geometry: Geometry,
    /// Adds `cov_x_x` to `cov_pz_pz`, the covariance that `fit_v0` takes.
    covariance: bool,
    /// The columns that identify an event: by default the table's own id.
    event: Event,
}

impl Kind for FitTracks {
    const NAME: &'static str = "fit_tracks";
    const COSTLY: bool = true;
    const INPUTS: &'static [Port] = &[
        Port::table("tracks", "An output of `find_tracks`."),
        Port::table("hits", "The event's id, `hit` and `reading`."),
    ];
    const OUTPUTS: &'static [Port] = &[Port::table(
        "table",
        "The tracks, with `z x y tx ty q_over_p`, `px py pz p pt` and `charge` at the first hit; `chi2`, `ndof` and \
         `probability`; and the list `states`, which has `z x y tx ty q_over_p` in each station, one after another.",
    )];

    fn plan(&self, plan: &mut Plan<'_>) {
        check_geometry(plan, &self.geometry);
        for column in STATE {
            plan.read_number("tracks", column, "");
        }
        read_list(plan, "tracks", "t_sides", "");
        read_tracks_with_hits(plan, &self.event, "reading");
        plan.output("table", extended(plan.schema("tracks"), &self.frame(Fits::default())));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let tracks = task.table("tracks")?;
        let hits = task.table("hits")?;
        let detector = Detector::new(&self.geometry);
        let numbers = hits.numbers::<u32>("hit")?;
        let readings = hits.numbers::<u8>("reading")?;
        let track_hits = TrackHits::read(tracks)?;
        let sides = Ragged::<i8>::read(tracks, "t_sides")?;
        let starts = STATE.iter().map(|name| tracks.floats(name)).collect::<Result<Vec<_>>>()?;

        add_by_events(task, out, |events| {
            let mut fits = Fits::default();
            let mut on_track = Vec::new();
            let mut read = Vec::new();
            let mut sided = Vec::new();
            for [rows, hit_rows] in events {
                let event = EventHits::new(&numbers, &readings, hit_rows)?;
                let mut queued = Vec::new();
                sided.clear();
                for row in rows {
                    track_hits.gather(row, &mut on_track)?;
                    let count = on_track.len();
                    let sides = sides.row(row);
                    ensure!(count > PARAMETERS, "a track has {count} hits, too few to fit {PARAMETERS} parameters");
                    ensure!(sides.len() == track_hits.0[2].row(row).len(), "`t_sides` and `t_hits` differ in length");
                    event.look_up(&on_track, &mut read)?;
                    let sides = std::iter::repeat_n(&0, count - sides.len()).chain(sides);
                    for ((&number, &reading), &side) in on_track.iter().zip(&read).zip(sides) {
                        sided.push(SidedHit { hit: detector.hit(number, reading)?, side });
                    }
                    let start = state_from(std::array::from_fn(|index| starts[index][row]))?;
                    queued.push((start, sided.len() - count..sided.len()));
                }
                let tracks: Vec<_> = queued.into_iter().map(|(start, hits)| (start, &sided[hits])).collect();
                for (fitted, (_, hits)) in fit_tracks(&detector, &tracks).iter().zip(tracks) {
                    fits.push(fitted, hits.len() - PARAMETERS, self.covariance);
                }
            }
            Ok(self.frame(fits))
        })
    }
}

#[derive(Default)]
struct Fits {
    rows: Vec<Fit>,
    states: Ragged<f32>,
    covariances: Vec<[[f64; 6]; 6]>,
}

struct Fit {
    state: [f32; 6],
    momentum: [f64; 3],
    chi2: f64,
    ndof: u16,
}

impl Fits {
    fn push(&mut self, track: &FittedTrack, ndof: usize, with_covariance: bool) {
        let state = state_values(&track.states[0]);
        let momentum = track.momentum();
        self.rows.push(Fit { state, momentum, chi2: track.chi2, ndof: ndof as u16 });
        self.states.push(track.states.iter().flat_map(state_values));
        self.covariances.extend(with_covariance.then(|| track.cartesian_covariance()));
    }
}

impl FitTracks {
    fn frame(&self, Fits { rows, states, covariances }: Fits) -> Frame {
        let mut frame = Frame::new(rows.len());
        for (index, name) in STATE.into_iter().enumerate() {
            frame.set(name, column(&rows, |fit| fit.state[index]));
        }
        for (axis, name) in MOMENTUM.into_iter().enumerate() {
            frame.set(name, column(&rows, |fit| fit.momentum[axis] as f32));
        }
        let length = |vector: &[f64]| vector.iter().map(|x| x * x).sum::<f64>().sqrt() as f32;
        frame.set("p", column(&rows, |fit| length(&fit.momentum)));
        frame.set("pt", column(&rows, |fit| length(&fit.momentum[..2])));
        frame.set("charge", column(&rows, |fit| fit.state[5].signum() as i8));
        frame.set("chi2", column(&rows, |fit| fit.chi2));
        frame.set("ndof", column(&rows, |fit| fit.ndof));
        let tails = ln_chi2_tails(&column(&rows, |fit| fit.chi2), &column(&rows, |fit| fit.ndof.into()));
        frame.set("probability", column(&tails, |&tail| libm::exp(tail)));
        frame.set("states", states);
        if self.covariance {
            for (i, j, name) in covariance_columns() {
                frame.set(name, column(&covariances, |matrix| matrix[i][j]));
            }
        }
        frame
    }
}
