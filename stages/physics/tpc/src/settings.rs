//! The collision's and the detector's settings, with their defaults and their limits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which events are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// Every event.
    #[default]
    All,
    /// The events that produce a strange particle.
    Strange,
}

/// A Boltzmann spectrum in transverse mass, with a Gaussian in rapidity about the centre of mass.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ThermalSource {
    /// The inverse slope, in GeV.
    pub temperature: f64,
    /// The standard deviation of the rapidity.
    pub rapidity_width: f64,
}

/// The collision. The defaults describe Ni + Cu at 2 GeV per nucleon; the yields do not follow the beam energy.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Collision {
    /// The beam's kinetic energy per nucleon, in GeV.
    pub beam_energy: f64,
    /// The mass numbers of the projectile and the target.
    pub nuclei: [u32; 2],
    /// The range of centrality, as fractions of the cross-section: `[0, 0.1]` is the most central tenth.
    pub centrality: [f64; 2],
    /// Whether a proton and a neutron of nearly equal momentum coalesce into a deuteron.
    pub deuterons: bool,
    /// The mean numbers of positive and negative pions for each participant nucleon.
    pub pions_per_participant: [f64; 2],
    /// The mean number of hyperon-kaon pairs for each participant nucleon.
    pub strange_pairs_per_participant: f64,
    /// The share of the hyperons that are Lambda or Sigma0. The rest are Sigma+ and Sigma-.
    pub neutral_hyperons: f64,
    /// The source of the participant nucleons.
    pub nucleons: ThermalSource,
    /// The source of the hyperons.
    pub hyperons: ThermalSource,
    /// The source of the kaons.
    pub kaons: ThermalSource,
    /// Two sources, each of which gives half of the pions.
    pub pions: [ThermalSource; 2],
}

impl Default for Collision {
    fn default() -> Self {
        let source = |temperature, rapidity_width| ThermalSource { temperature, rapidity_width };
        Self {
            beam_energy: 2.0,
            nuclei: [58, 63],
            centrality: [0.0, 1.0],
            deuterons: true,
            pions_per_participant: [0.058, 0.065],
            strange_pairs_per_participant: 0.0024,
            neutral_hyperons: 0.8,
            nucleons: source(0.125, 0.47),
            hyperons: source(0.115, 0.38),
            kaons: source(0.110, 0.45),
            pions: [source(0.055, 0.68), source(0.095, 0.68)],
        }
    }
}

/// The detector: a box of gas behind a thin target. The defaults are like the EOS TPC. Lengths are in cm.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Detector {
    /// The magnetic field along y, in tesla, of either sign.
    pub field: f64,
    /// The width, height and length of the gas.
    pub size: [f64; 3],
    /// The distance from the target to the entrance window, where the gas begins.
    pub entrance: f64,
    /// The number of pad rows along the length of the gas.
    pub pad_rows: u32,
    /// The standard deviation of the collision point across the beam.
    pub beam_spot: f64,
    /// The entrance window's thickness.
    pub window_radiation_lengths: f64,
    /// The probability that a hadron collides with a nucleus in the window.
    pub interactions: f64,
    /// The fewest pad rows that make a track.
    pub min_rows: u32,
    /// The probability of finding a track that crosses enough rows.
    pub efficiency: f64,
    /// The probability that a track is found as two pieces.
    pub split_tracks: f64,
    /// The error of one measured point, horizontally and vertically.
    pub point_resolution: [f64; 2],
    /// The displacement of each end of a track by distortions of the drift, which more points do not average away.
    pub distortion: f64,
    /// Tracks that start closer together than this confuse each other's points.
    pub two_track_distance: f64,
    /// The probability that an isolated track has wrong points. Each close neighbour adds as much again.
    pub mismeasured: f64,
    /// How many times its stated errors a track with wrong points really has.
    pub mismeasured_scale: f64,
    /// The relative error of dE/dx, for a track that crosses every pad row.
    pub dedx_resolution: f64,
}

impl Default for Detector {
    fn default() -> Self {
        Self {
            field: 1.3,
            size: [96.0, 75.0, 150.0],
            entrance: 17.0,
            pad_rows: 128,
            beam_spot: 0.2,
            window_radiation_lengths: 0.002,
            interactions: 0.001,
            min_rows: 25,
            efficiency: 0.88,
            split_tracks: 0.01,
            point_resolution: [0.03, 0.075],
            distortion: 0.2,
            two_track_distance: 2.5,
            mismeasured: 0.005,
            mismeasured_scale: 4.0,
            dedx_resolution: 0.05,
        }
    }
}

/// A setting outside its limits.
#[derive(Debug, PartialEq)]
pub struct Problem {
    pub setting: &'static str,
    pub message: String,
}

/// Checks rows of: the setting, what it holds, its values, the least and the most allowed.
fn outside(limits: &[(&'static str, &str, &[f64], f64, f64)]) -> Vec<Problem> {
    let problem = |&(setting, what, values, least, most): &(&'static str, &str, &[f64], f64, f64)| {
        let value = values.iter().find(|value| !(least..=most).contains(value))?;
        Some(Problem { setting, message: format!("{what} must be between {least} and {most}, but is {value}") })
    };
    limits.iter().filter_map(problem).collect()
}

impl Collision {
    /// About how many particles the most central collision makes.
    pub fn head_on_particles(&self) -> usize {
        let produced = self.pions_per_participant.iter().sum::<f64>() + 2.0 * self.strange_pairs_per_participant;
        (f64::from(self.nuclei[0] + self.nuclei[1]) * (1.0 + produced)) as usize
    }

    pub fn problems(&self) -> Vec<Problem> {
        let [central, peripheral] = self.centrality;
        let mut problems = outside(&[
            ("beam_energy", "the energy per nucleon in GeV", &[self.beam_energy], 0.1, 200.0),
            ("nuclei", "a mass number", &self.nuclei.map(f64::from), 2.0, 300.0),
            ("centrality", "the centrality", &self.centrality, 0.0, 1.0),
            ("centrality", "the width of the range", &[peripheral - central], 0.0, 1.0),
            ("pions_per_participant", "a yield", &self.pions_per_participant, 0.0, 2.0),
            ("strange_pairs_per_participant", "the yield", &[self.strange_pairs_per_participant], 0.0, 0.5),
            ("neutral_hyperons", "the share", &[self.neutral_hyperons], 0.0, 1.0),
        ]);
        let [soft, hard] = self.pions;
        let sources = [
            ("nucleons", self.nucleons),
            ("hyperons", self.hyperons),
            ("kaons", self.kaons),
            ("pions", soft),
            ("pions", hard),
        ];
        for (setting, source) in sources {
            problems.extend(outside(&[
                (setting, "the temperature in GeV", &[source.temperature], 0.001, 1.0),
                (setting, "the rapidity width", &[source.rapidity_width], 0.0, 2.0),
            ]));
        }
        problems
    }
}

impl Detector {
    pub fn problems(&self) -> Vec<Problem> {
        outside(&[
            ("field", "the strength of the field in tesla", &[self.field.abs()], 0.01, 10.0),
            ("size", "a length in cm", &self.size, 1.0, 1000.0),
            ("entrance", "the distance in cm", &[self.entrance], 0.1, 1000.0),
            ("pad_rows", "the number of rows", &[self.pad_rows.into()], 3.0, 10_000.0),
            ("beam_spot", "the width in cm", &[self.beam_spot], 0.0, 10.0),
            ("window_radiation_lengths", "the thickness", &[self.window_radiation_lengths], 0.0, 1.0),
            ("interactions", "the probability", &[self.interactions], 0.0, 1.0),
            ("min_rows", "the number of rows", &[self.min_rows.into()], 3.0, self.pad_rows.into()),
            ("efficiency", "the probability", &[self.efficiency], 0.0, 1.0),
            ("split_tracks", "the probability", &[self.split_tracks], 0.0, 1.0),
            ("point_resolution", "an error in cm", &self.point_resolution, 0.0001, 1.0),
            ("distortion", "the displacement in cm", &[self.distortion], 0.0, 1.0),
            ("two_track_distance", "the distance in cm", &[self.two_track_distance], 0.0, 100.0),
            ("mismeasured", "the probability", &[self.mismeasured], 0.0, 1.0),
            ("mismeasured_scale", "the factor", &[self.mismeasured_scale], 1.0, 100.0),
            ("dedx_resolution", "the relative error", &[self.dedx_resolution], 0.001, 0.5),
        ])
    }
}
