//! The detector as data: where its sensors, material and magnet are. The defaults resemble LHCb in 2008.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The spectrometer, in mm. Every stage that handles its hits needs the same one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Geometry {
    /// The vertex locator: silicon half discs that measure r and phi.
    pub velo: Velo,
    /// Four layers of silicon strips before the magnet.
    pub tt: TriggerTracker,
    /// Silicon strips round the beam, in the three stations after the magnet.
    pub it: InnerTracker,
    /// Straw tubes in the rest of those stations.
    pub ot: OuterTracker,
    /// A field along y, Gaussian in z.
    pub magnet: Magnet,
    /// All material but the VELO's sensors, as thin planes.
    pub material: Vec<Material>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Velo {
    /// z of the modules at positive x, rising. Each has an r sensor and a phi sensor.
    pub modules: Vec<f64>,
    /// How much further downstream the modules at negative x are.
    pub stagger: f64,
    /// From a module's r sensor to its phi sensor.
    pub sensor_gap: f64,
    /// Inner and outer edge of the sensors.
    pub radius: [f64; 2],
    /// Pitch of the r strips at those edges.
    pub r_pitch: [f64; 2],
    /// The radius at which the inner phi strips end and the outer ones begin.
    pub phi_boundary: f64,
    /// Number of inner and of outer phi strips.
    pub phi_strips: [u16; 2],
    /// By how much the inner and the outer phi strips miss the beam. The sign alternates between modules.
    pub phi_skew: [f64; 2],
    /// Resolution, as a fraction of the pitch.
    pub resolution: f64,
    /// Thickness of a sensor with its share of the foil, in radiation lengths.
    pub radiation_lengths: f64,
}

/// A rectangle read out by one row of strips or straws, mirrored into all four quadrants.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Row {
    /// Range of the distance from the beam, across the strips.
    pub x: [f64; 2],
    /// Range of the height above or below the beam.
    pub y: [f64; 2],
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TriggerTracker {
    /// z of the x, u, v and x layers.
    pub layers: [f64; 4],
    /// Tilt of the u and v strips, in degrees.
    pub stereo_angle: f64,
    /// Distance between strips.
    pub pitch: f64,
    /// Error of a cluster's position.
    pub resolution: f64,
    /// The sensitive area.
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InnerTracker {
    /// z of the stations' centres.
    pub stations: [f64; 3],
    /// z of the x, u, v and x layers, from a station's centre.
    pub layers: [f64; 4],
    /// Tilt of the u and v strips, in degrees.
    pub stereo_angle: f64,
    /// Distance between strips.
    pub pitch: f64,
    /// Error of a cluster's position.
    pub resolution: f64,
    /// The sensitive area.
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OuterTracker {
    /// z of the stations' centres.
    pub stations: [f64; 3],
    /// z of the x, u, v and x layers, from a station's centre.
    pub layers: [f64; 4],
    /// Distance in z between a layer's two planes of straws, which are staggered by half a pitch.
    pub monolayer_gap: f64,
    /// Tilt of the u and v straws, in degrees.
    pub stereo_angle: f64,
    /// Distance between wires.
    pub pitch: f64,
    /// Inner radius of a straw.
    pub straw_radius: f64,
    /// Error of a drift distance.
    pub resolution: f64,
    /// The sensitive area.
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Magnet {
    /// z of the peak.
    pub centre: f64,
    /// The Gaussian's sigma.
    pub width: f64,
    /// The field at the peak, in tesla. Its sign is the polarity.
    pub peak: f64,
    /// There is no field before this z.
    pub start: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Material {
    /// Where the plane is.
    pub z: f64,
    /// Its thickness.
    pub radiation_lengths: f64,
    /// Makes it a disc round the beam, like a flange of the beam pipe.
    #[serde(default)]
    pub radius: Option<f64>,
}

impl Default for Geometry {
    fn default() -> Self {
        let plane = |z, radiation_lengths| Material { z, radiation_lengths, radius: None };
        let pipe = |z, radiation_lengths, radius| Material { z, radiation_lengths, radius: Some(radius) };
        Self {
            velo: Velo::default(),
            tt: TriggerTracker::default(),
            it: InnerTracker::default(),
            ot: OuterTracker::default(),
            magnet: Magnet::default(),
            material: vec![
                plane(830.0, 0.06),
                plane(1700.0, 0.065),
                pipe(2200.0, 0.3, 30.0),
                plane(2485.0, 0.045),
                plane(5200.0, 0.016),
                pipe(7100.0, 0.5, 85.0),
                plane(7600.0, 0.015),
                plane(8100.0, 0.035),
                plane(8800.0, 0.035),
            ],
        }
    }
}

impl Default for Velo {
    fn default() -> Self {
        let near_the_collisions = (0..16).map(|module| -175.0 + 30.0 * f64::from(module));
        Self {
            modules: near_the_collisions.chain([435.0, 585.0, 635.0, 685.0, 735.0]).collect(),
            stagger: 15.0,
            sensor_gap: 2.0,
            radius: [8.2, 42.0],
            r_pitch: [0.040, 0.102],
            phi_boundary: 17.25,
            phi_strips: [683, 1365],
            phi_skew: [2.8, -3.1],
            resolution: 0.2,
            radiation_lengths: 0.009,
        }
    }
}

const fn row(x: [f64; 2], y: [f64; 2]) -> Row {
    Row { x, y }
}

impl Default for TriggerTracker {
    fn default() -> Self {
        Self {
            layers: [2332.0, 2368.0, 2602.0, 2638.0],
            stereo_angle: 5.0,
            pitch: 0.183,
            resolution: 0.055,
            rows: vec![
                row([40.0, 750.0], [0.0, 40.0]),
                row([0.0, 750.0], [40.0, 130.0]),
                row([0.0, 750.0], [130.0, 320.0]),
                row([0.0, 750.0], [320.0, 660.0]),
            ],
        }
    }
}

impl Default for InnerTracker {
    fn default() -> Self {
        Self {
            stations: [7700.0, 8380.0, 9070.0],
            layers: [-27.0, -9.0, 9.0, 27.0],
            stereo_angle: 5.0,
            pitch: 0.198,
            resolution: 0.055,
            rows: vec![row([99.0, 628.0], [0.0, 99.0]), row([0.0, 265.0], [99.0, 207.0])],
        }
    }
}

impl Default for OuterTracker {
    fn default() -> Self {
        Self {
            stations: [7947.5, 8629.5, 9314.5],
            layers: [-87.5, -32.5, 32.5, 87.5],
            monolayer_gap: 5.5,
            stereo_angle: 5.0,
            pitch: 5.25,
            straw_radius: 2.45,
            resolution: 0.2,
            rows: vec![
                row([0.0, 255.0], [200.0, 2425.0]),
                row([255.0, 610.0], [95.0, 2425.0]),
                row([610.0, 2985.0], [0.0, 2425.0]),
            ],
        }
    }
}

impl Default for Magnet {
    fn default() -> Self {
        Self { centre: 5200.0, width: 1500.0, peak: 1.08, start: 770.0 }
    }
}

/// The longest spectrometer, which bounds the table of the field.
const MAX_LENGTH: f64 = 100_000.0;
/// A hit's number has four digits for its strip and one for its row.
const MAX_STRIPS: f64 = 9_990.0;
const MAX_ROWS: usize = 10;

impl Geometry {
    /// Each setting that describes no detector, with what it must be.
    pub fn mistakes(&self) -> Vec<(String, &'static str)> {
        let Self { velo, tt, it, ot, magnet, material } = self;
        let mut mistakes = Vec::new();
        let mut require = |holds: bool, setting: &str, rule: &'static str| {
            if !holds {
                mistakes.push((setting.to_owned(), rule));
            }
        };
        let within = |x: f64, low: f64, high: f64| low <= x && x <= high;
        let rising = |values: &[f64]| values.is_sorted_by(|a, b| a < b) && values.iter().all(|z| z.abs() < MAX_LENGTH);

        let [inner, outer] = velo.radius;
        let finest = velo.r_pitch[0].min(velo.r_pitch[1]);
        require(rising(&velo.modules), "velo.modules", "must rise, within 100 m of the origin");
        require((3..=60).contains(&velo.modules.len()), "velo.modules", "must number 3 to 60");
        require(within(velo.stagger, 0.0, 1000.0), "velo.stagger", "must be between 0 and 1000");
        require(within(velo.sensor_gap, 0.0, 20.0), "velo.sensor_gap", "must be between 0 and 20");
        require(rising(&[0.0, inner, outer]), "velo.radius", "must be positive and rise");
        require(within(velo.phi_boundary, inner, outer), "velo.phi_boundary", "must be within `radius`");
        let strips_fit = velo.r_pitch.iter().all(|&pitch| within(pitch, 1e-6, outer));
        require(strips_fit && outer - inner < finest * MAX_STRIPS, "velo.r_pitch", "must give 1 to 9,990 strips");
        require(velo.phi_strips.iter().all(|n| (8..=4000).contains(n)), "velo.phi_strips", "must be 8 to 4,000");
        require(velo.phi_skew.iter().all(|skew| skew.abs() < inner), "velo.phi_skew", "must be under the inner radius");
        require(within(velo.resolution, 0.01, 2.0), "velo.resolution", "must be between 0.01 and 2");
        require(within(velo.radiation_lengths, 0.0, 1.0), "velo.radiation_lengths", "must be between 0 and 1");

        let tt_start = velo.modules.last().map_or(0.0, |z| z + velo.stagger + velo.sensor_gap).max(0.0);
        let in_order = |name: &str| match name {
            "tt" => rising(&[tt_start, tt.layers[0]]) && rising(&[tt.layers[3], magnet.centre]),
            "it" => rising(&it.stations) && magnet.centre < it.stations[0] + it.layers[0],
            _ => rising(&ot.stations) && magnet.centre < ot.stations[0] + ot.layers[0],
        };
        for (name, layers, angle, pitch, resolution, rows) in [
            ("tt", tt.layers, tt.stereo_angle, tt.pitch, tt.resolution, &tt.rows),
            ("it", it.layers, it.stereo_angle, it.pitch, it.resolution, &it.rows),
            ("ot", ot.layers, ot.stereo_angle, ot.pitch, ot.resolution, &ot.rows),
        ] {
            let field = |field: &str| format!("{name}.{field}");
            let sound = |row: &Row| rising(&row.x) && rising(&row.y) && row.x[0] >= 0.0 && row.y[0] >= 0.0;
            let strips_fit = within(pitch, 1e-6, 100.0) && rows.iter().all(|row| 2.0 * row.x[1] < pitch * MAX_STRIPS);
            require(in_order(name), name, "is out of order: VELO, TT, the magnet's centre, then the stations");
            require(rising(&layers), &field("layers"), "must rise");
            require(within(angle, 1.0, 45.0), &field("stereo_angle"), "must be between 1 and 45 degrees");
            require(strips_fit, &field("pitch"), "must be at most 100, and give at most 9,990 strips across a layer");
            require(within(resolution, 1e-3, 2.0 * pitch), &field("resolution"), "must be between 0.001 and 2 pitches");
            require((1..=MAX_ROWS).contains(&rows.len()), &field("rows"), "must number 1 to 10");
            require(rows.iter().all(sound), &field("rows"), "must have ranges that rise from 0 or above");
        }
        require(within(ot.monolayer_gap, 0.1, 50.0), "ot.monolayer_gap", "must be between 0.1 and 50");
        require(within(ot.straw_radius, 1e-3, ot.pitch / 2.0), "ot.straw_radius", "must be at most half the pitch");

        require(within(magnet.width, 100.0, MAX_LENGTH), "magnet.width", "must be between 100 and 100,000");
        require(within(magnet.peak.abs(), 0.05, 10.0), "magnet.peak", "must be between 0.05 and 10 T, of either sign");
        require(within(magnet.start, tt_start, tt.layers[0]), "magnet.start", "must be between the VELO and the TT");
        let sound = |plane: &Material| {
            plane.z.abs() < MAX_LENGTH
                && within(plane.radiation_lengths, 0.0, 1.0)
                && plane.radius.is_none_or(|radius| radius > 0.0)
        };
        require(material.len() <= 100, "material", "must have at most 100 planes");
        require(material.iter().all(sound), "material", "must have 0 to 1 radiation lengths, and a positive radius");
        mistakes
    }
}
