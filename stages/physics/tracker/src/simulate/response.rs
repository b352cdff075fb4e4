//! How well the detector responds: the settings that only the simulation knows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::detector::Sensor;

/// Inefficiency, noise and everything else that reconstruction does not model.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Response {
    /// The chance that a particle makes a cluster.
    pub efficiency: BySensor,
    /// The same for a straw, at its centre. It falls to 0 at the wall.
    pub straw_efficiency: f64,
    /// The chance that a cluster passes the high threshold.
    pub high_threshold: ByDetector,
    /// The same for a cluster that is spillover or noise.
    pub spillover_high_threshold: ByDetector,
    /// The chance that a cluster is still there 25 ns later.
    pub spillover: ByDetector,
    /// The share of silicon strips that fire by themselves.
    pub noise: f64,
    /// The share of straws that do.
    pub straw_noise: f64,
    /// The chance that a straw fires each of its neighbours.
    pub crosstalk: f64,
    /// How long a straw is blind after a hit, in ns.
    pub dead_time: f64,
    /// Clusters closer than this many strips become one.
    pub merge_distance: f64,
    /// The chance that a hadron interacts in one radiation length.
    pub interactions: f64,
    /// Whether charged pions and kaons decay in flight.
    pub decays_in_flight: bool,
}

/// A chance for each kind of silicon sensor.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BySensor {
    /// In the VELO's r sensors.
    pub velo_r: f64,
    /// In its phi sensors.
    pub velo_phi: f64,
    /// In the TT.
    pub tt: f64,
    /// In the IT.
    pub it: f64,
}

/// A chance for each silicon detector.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ByDetector {
    /// In the VELO.
    pub velo: f64,
    /// In the TT.
    pub tt: f64,
    /// In the IT.
    pub it: f64,
}

impl BySensor {
    /// In the order of [`Sensor`].
    fn all(&self) -> [f64; 4] {
        [self.velo_r, self.velo_phi, self.tt, self.it]
    }

    /// `sensor` is not a straw.
    pub(super) fn of(&self, sensor: Sensor) -> f64 {
        self.all()[sensor as usize]
    }
}

impl ByDetector {
    fn all(&self) -> [f64; 4] {
        [self.velo, self.velo, self.tt, self.it]
    }

    pub(super) fn of(&self, sensor: Sensor) -> f64 {
        self.all()[sensor as usize]
    }
}

impl Default for Response {
    fn default() -> Self {
        Self {
            efficiency: BySensor { velo_r: 0.967, velo_phi: 0.935, tt: 0.93, it: 0.992 },
            straw_efficiency: 0.977,
            high_threshold: ByDetector { velo: 0.99, tt: 0.91, it: 0.94 },
            spillover_high_threshold: ByDetector { velo: 0.10, tt: 0.16, it: 0.06 },
            spillover: ByDetector { velo: 0.3, tt: 0.3, it: 0.3 },
            noise: 2e-4,
            straw_noise: 2e-3,
            crosstalk: 0.025,
            dead_time: 50.0,
            merge_distance: 1.5,
            interactions: 0.5,
            decays_in_flight: true,
        }
    }
}

impl Response {
    /// Each setting that is out of range, with its range.
    pub fn mistakes(&self) -> Vec<(String, &'static str)> {
        const CHANCE: (f64, &str) = (1.0, "must be between 0 and 1");
        const NOISE: (f64, &str) = (0.05, "must be between 0 and 0.05");
        const FACTOR: (f64, &str) = (100.0, "must be between 0 and 100");
        let settings: [(&str, &[f64], _); 11] = [
            ("efficiency", &self.efficiency.all(), CHANCE),
            ("straw_efficiency", &[self.straw_efficiency], CHANCE),
            ("high_threshold", &self.high_threshold.all(), CHANCE),
            ("spillover_high_threshold", &self.spillover_high_threshold.all(), CHANCE),
            ("spillover", &self.spillover.all(), CHANCE),
            ("noise", &[self.noise], NOISE),
            ("straw_noise", &[self.straw_noise], NOISE),
            ("crosstalk", &[self.crosstalk], CHANCE),
            ("dead_time", &[self.dead_time], FACTOR),
            ("merge_distance", &[self.merge_distance], FACTOR),
            ("interactions", &[self.interactions], CHANCE),
        ];
        let faulty = settings.iter().filter(|(_, values, (most, _))| values.iter().any(|x| !(0.0..=*most).contains(x)));
        faulty.map(|(name, _, (_, rule))| (name.to_string(), *rule)).collect()
    }
}
