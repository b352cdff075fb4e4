//! The decay, the units and the tracks' errors, as `fit_v0`'s settings give them.

use cutflow_particles::mass::{PION, PROTON};

use cutflow_api::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Decay {
    Lambda,
    Antilambda,
    K0s,
    /// Of the positive daughter and the negative one.
    Masses([f64; 2]),
}

impl Decay {
    /// Of the positive daughter and the negative one.
    pub fn masses(&self, units: &Units) -> [f64; 2] {
        let in_gev = match self {
            Self::Lambda => [PROTON, PION],
            Self::Antilambda => [PION, PROTON],
            Self::K0s => [PION, PION],
            Self::Masses(masses) => return *masses,
        };
        in_gev.map(|mass| mass * units.momentum.per_gev())
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(inline)]
pub struct Units {
    /// Of positions and distances.
    pub length: Length,
    /// Of momenta and masses.
    pub momentum: Momentum,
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

impl From<Resolution> for cutflow_vertex::Resolution {
    fn from(Resolution { position, angle, momentum }: Resolution) -> Self {
        Self { position, angle, momentum }
    }
}

pub const POSITION: [&str; 3] = ["x", "y", "z"];
pub const MOMENTUM: [&str; 3] = ["px", "py", "pz"];

/// The row, column and name of each element in the covariance's upper triangle.
pub fn covariance_columns() -> impl Iterator<Item = (usize, usize, String)> {
    let name = |i: usize| [POSITION, MOMENTUM][i / 3][i % 3];
    (0..6).flat_map(move |i| (i..6).map(move |j| (i, j, format!("cov_{}_{}", name(i), name(j)))))
}
