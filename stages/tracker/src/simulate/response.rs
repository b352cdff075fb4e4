//! How well the detector responds: the settings that only the simulation knows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Inefficiency, noise and everything else that reconstruction does not model. A list of three is for the VELO, the
/// TT and the IT.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Response {
    /// The chance that a particle makes a cluster in a VELO r sensor, a phi sensor, the TT and the IT.
    pub efficiency: [f64; 4],
    /// The same for a straw, at its centre. It falls to 0 at the wall.
    pub straw_efficiency: f64,
    /// The chance that a cluster passes the high threshold.
    pub high_threshold: [f64; 3],
    /// The same for a cluster that is spillover or noise.
    pub spillover_high_threshold: [f64; 3],
    /// The chance that a cluster is still there 25 ns later.
    pub spillover: [f64; 3],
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

impl Default for Response {
    fn default() -> Self {
        Self {
            efficiency: [0.967, 0.935, 0.93, 0.992],
            straw_efficiency: 0.977,
            high_threshold: [0.99, 0.91, 0.94],
            spillover_high_threshold: [0.10, 0.16, 0.06],
            spillover: [0.3, 0.3, 0.3],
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
            ("efficiency", &self.efficiency, CHANCE),
            ("straw_efficiency", &[self.straw_efficiency], CHANCE),
            ("high_threshold", &self.high_threshold, CHANCE),
            ("spillover_high_threshold", &self.spillover_high_threshold, CHANCE),
            ("spillover", &self.spillover, CHANCE),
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
