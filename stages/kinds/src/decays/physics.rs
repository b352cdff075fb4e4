//! The units, the tracks' errors and the material, as the fits' settings give them.

use cutflow_api::prelude::*;

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(inline)]
pub struct Units {
    /// Of positions and distances.
    pub length: Length,
    /// Of momenta and masses.
    pub momentum: Momentum,
}

impl Units {
    /// Those that a table's `x` and `px` are marked with, or else cm and GeV.
    pub fn of(tracks: &Schema) -> Self {
        let mark = |column: &str| tracks.get(column).and_then(|field| field.unit.as_deref());
        Self {
            length: Length::ALL.into_iter().find(|unit| mark("x") == Some(unit.name())).unwrap_or_default(),
            momentum: Momentum::ALL.into_iter().find(|unit| mark("px") == Some(unit.name())).unwrap_or_default(),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Length {
    Um,
    Mm,
    #[default]
    Cm,
    M,
}

impl Length {
    pub const ALL: [Self; 4] = [Self::Um, Self::Mm, Self::Cm, Self::M];

    pub fn name(self) -> &'static str {
        ["um", "mm", "cm", "m"][self as usize]
    }

    pub fn per_cm(self) -> f64 {
        [1e4, 10.0, 1.0, 0.01][self as usize]
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub enum Momentum {
    MeV,
    #[default]
    GeV,
}

impl Momentum {
    pub const ALL: [Self; 2] = [Self::MeV, Self::GeV];

    pub fn name(self) -> &'static str {
        ["MeV", "GeV"][self as usize]
    }

    pub fn per_gev(self) -> f64 {
        [1000.0, 1.0][self as usize]
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Resolution {
    /// Of each coordinate, as a length.
    pub position: f64,
    /// Of the direction in each of two planes, in radians.
    pub angle: f64,
    /// Of the momentum's size, as a fraction of it.
    pub momentum: f64,
}

impl Resolution {
    pub fn check(&self, plan: &mut Plan<'_>) {
        let are_sizes = [self.position, self.angle, self.momentum].into_iter().all(is_size);
        plan.require(are_sizes, "resolution", "an error is finite and not negative");
        plan.require(
            self.position > 0.0 || self.angle > 0.0,
            "resolution",
            "`position` or `angle` must be more than zero",
        );
    }
}

pub fn is_size(value: f64) -> bool {
    value.is_finite() && value >= 0.0
}

impl From<Resolution> for cutflow_vertex::Resolution {
    fn from(Resolution { position, angle, momentum }: Resolution) -> Self {
        Self { position, angle, momentum }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Plane {
    /// Where it crosses the z axis.
    pub z: f64,
    /// Its thickness.
    pub radiation_lengths: f64,
    /// Makes it a disc round the axis.
    pub radius: Option<f64>,
}

impl From<Plane> for cutflow_vertex::Plane {
    fn from(Plane { z, radiation_lengths, radius }: Plane) -> Self {
        Self { z, radiation_lengths, radius: radius.unwrap_or(f64::INFINITY) }
    }
}

pub const POSITION: [&str; 3] = ["x", "y", "z"];
pub const MOMENTUM: [&str; 3] = ["px", "py", "pz"];

/// The row, column and name of each element in the covariance's upper triangle.
pub fn covariance_columns() -> impl Iterator<Item = (usize, usize, String)> {
    let name = |i: usize| [POSITION, MOMENTUM][i / 3][i % 3];
    (0..6).flat_map(move |i| (i..6).map(move |j| (i, j, format!("cov_{}_{}", name(i), name(j)))))
}

/// The covariance of a candidate's mass with each of x, y, z, px, py and pz.
pub const WITH_MASS: [&str; 6] =
    ["cov_x_mass", "cov_y_mass", "cov_z_mass", "cov_px_mass", "cov_py_mass", "cov_pz_mass"];
