//! Each experiment's five track parameters as a point and a momentum, with the derivatives that carry the covariance.

use cutflow_api::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Form {
    /// ATLAS and ACTS: `d0 z0 phi theta q_over_p`.
    Perigee,
    /// CMS's curvilinear `q_over_p lambda phi dxy dsz`, at `vx vy vz` if the tracks have those.
    Cms,
    /// `y z snp tgl q_over_pt` at `x`, in a frame that is turned by `alpha`.
    Alice,
    /// LCIO and EDM4hep: `d0 phi omega z0 tan_lambda`.
    Lcio,
    /// As `lcio`, with the opposite sign of `d0`.
    Belle2,
    /// LHCb: `x y tx ty q_over_p` at `z`.
    Slopes,
}

/// A track as it is stored.
pub struct Stored {
    /// In the order of the form's covariance.
    pub parameters: [f64; 5],
    /// What places the track and has no error: ALICE's `x` and `alpha`, LHCb's `z`, or the momentum for a unit of radius,
    /// which has the field's sign.
    pub givens: [f64; 2],
}

/// `x y z px py pz`.
pub type Cartesian = [f64; 6];

pub struct Converted {
    /// Its sign is the charge's.
    pub signed_curvature: f64,
    /// About the form's reference point.
    pub state: Cartesian,
    /// The state's derivative by each parameter.
    derivatives: [Cartesian; 5],
}

fn of_position([x, y, z]: [f64; 3]) -> Cartesian {
    [x, y, z, 0.0, 0.0, 0.0]
}

fn of_momentum([x, y, z]: [f64; 3]) -> Cartesian {
    [0.0, 0.0, 0.0, x, y, z]
}

/// Each form's momentum is inversely proportional to the size of one parameter.
fn by_curvature(momentum: [f64; 3], curvature: f64) -> Cartesian {
    of_momentum(momentum.map(|component| -component / curvature))
}

impl Form {
    pub fn convert(self, Stored { parameters, givens }: Stored) -> Converted {
        match self {
            Self::Perigee => perigee(parameters),
            Self::Cms => curvilinear(parameters),
            Self::Alice => turned_frame(parameters, givens),
            Self::Lcio => helix(parameters, givens[0], 1.0),
            Self::Belle2 => helix(parameters, givens[0], -1.0),
            Self::Slopes => slopes(parameters, givens[0]),
        }
    }
}

fn perigee([d0, z0, phi, theta, q_over_p]: [f64; 5]) -> Converted {
    let (sin_phi, cos_phi) = libm::sincos(phi);
    let (sin_theta, cos_theta) = libm::sincos(theta);
    let p = 1.0 / q_over_p.abs();
    let pt = p * sin_theta;
    let [x, y] = [-d0 * sin_phi, d0 * cos_phi];
    let momentum @ [px, py, pz] = [pt * cos_phi, pt * sin_phi, p * cos_theta];
    Converted {
        signed_curvature: q_over_p,
        state: [x, y, z0, px, py, pz],
        derivatives: [
            of_position([-sin_phi, cos_phi, 0.0]),
            of_position([0.0, 0.0, 1.0]),
            [-y, x, 0.0, -py, px, 0.0],
            of_momentum([pz * cos_phi, pz * sin_phi, -pt]),
            by_curvature(momentum, q_over_p),
        ],
    }
}

/// The errors of `dxy` and `dsz` lie in the plane across the track, which does not turn with its direction.
fn curvilinear([q_over_p, lambda, phi, dxy, dsz]: [f64; 5]) -> Converted {
    let (sin_phi, cos_phi) = libm::sincos(phi);
    let (sin_lambda, cos_lambda) = libm::sincos(lambda);
    let p = 1.0 / q_over_p.abs();
    let pt = p * cos_lambda;
    let momentum @ [px, py, pz] = [pt * cos_phi, pt * sin_phi, p * sin_lambda];
    Converted {
        signed_curvature: q_over_p,
        state: [-dxy * sin_phi, dxy * cos_phi, dsz / cos_lambda, px, py, pz],
        derivatives: [
            by_curvature(momentum, q_over_p),
            of_momentum([-pz * cos_phi, -pz * sin_phi, pt]),
            of_momentum([-py, px, 0.0]),
            of_position([-sin_phi, cos_phi, 0.0]),
            of_position([-sin_lambda * cos_phi, -sin_lambda * sin_phi, cos_lambda]),
        ],
    }
}

/// `snp` is the sine of the track's azimuth in the turned frame, and `tgl` the tangent of its dip.
fn turned_frame([y, z, snp, tgl, q_over_pt]: [f64; 5], [x, alpha]: [f64; 2]) -> Converted {
    let (sin_alpha, cos_alpha) = libm::sincos(alpha);
    let turned =
        |along: f64, across: f64| [along * cos_alpha - across * sin_alpha, along * sin_alpha + across * cos_alpha];
    let csp = ((1.0 - snp) * (1.0 + snp)).sqrt();
    let pt = 1.0 / q_over_pt.abs();
    let [global_x, global_y] = turned(x, y);
    let [px, py] = turned(pt * csp, pt * snp);
    let momentum = [px, py, pt * tgl];
    Converted {
        signed_curvature: q_over_pt,
        state: [global_x, global_y, z, px, py, momentum[2]],
        derivatives: [
            of_position([-sin_alpha, cos_alpha, 0.0]),
            of_position([0.0, 0.0, 1.0]),
            of_momentum([-py / csp, px / csp, 0.0]),
            of_momentum([0.0, 0.0, pt]),
            by_curvature(momentum, q_over_pt),
        ],
    }
}

/// A positive `omega` turns clockwise, as a positive charge does in a field along +z. `side` is 1 if a positive `d0`
/// has the track pass to the left of the reference point, and else -1.
fn helix([d0, phi, omega, z0, tan_lambda]: [f64; 5], rigidity: f64, side: f64) -> Converted {
    let (sin_phi, cos_phi) = libm::sincos(phi);
    let pt = (rigidity / omega).abs();
    let [x, y] = [-side * d0 * sin_phi, side * d0 * cos_phi];
    let momentum @ [px, py, pz] = [pt * cos_phi, pt * sin_phi, pt * tan_lambda];
    Converted {
        signed_curvature: omega / rigidity,
        state: [x, y, z0, px, py, pz],
        derivatives: [
            of_position([-side * sin_phi, side * cos_phi, 0.0]),
            [-y, x, 0.0, -py, px, 0.0],
            by_curvature(momentum, omega),
            of_position([0.0, 0.0, 1.0]),
            of_momentum([0.0, 0.0, pt]),
        ],
    }
}

/// The track goes towards +z.
fn slopes([x, y, tx, ty, q_over_p]: [f64; 5], z: f64) -> Converted {
    let norm = 1.0 + tx * tx + ty * ty;
    let pz = 1.0 / (q_over_p.abs() * norm.sqrt());
    let momentum @ [px, py, _] = [tx * pz, ty * pz, pz];
    let [by_tx, by_ty] = [-tx / norm, -ty / norm];
    Converted {
        signed_curvature: q_over_p,
        state: [x, y, z, px, py, pz],
        derivatives: [
            of_position([1.0, 0.0, 0.0]),
            of_position([0.0, 1.0, 0.0]),
            of_momentum([pz + px * by_tx, py * by_tx, pz * by_tx]),
            of_momentum([px * by_ty, pz + py * by_ty, pz * by_ty]),
            by_curvature(momentum, q_over_p),
        ],
    }
}

impl Converted {
    /// The state's covariance, from that of the parameters.
    pub fn covariance(&self, stored: &[[f64; 5]; 5]) -> [Cartesian; 6] {
        let mut covariance = [[0.0; 6]; 6];
        for (row, derivative) in stored.iter().zip(&self.derivatives) {
            let mut weighted = [0.0; 6];
            for (element, other) in row.iter().zip(&self.derivatives) {
                for (sum, by_other) in weighted.iter_mut().zip(other) {
                    *sum += element * by_other;
                }
            }
            for (sums, by_own) in covariance.iter_mut().zip(derivative) {
                for (sum, weighted) in sums.iter_mut().zip(&weighted) {
                    *sum += by_own * weighted;
                }
            }
        }
        covariance
    }
}
