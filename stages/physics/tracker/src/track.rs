//! A track's hits, and what the fit makes of them.

use crate::detector::Detector;
use crate::field::State;
use crate::hit::Hit;

pub const PARAMETERS: usize = 5;

/// A hit on a track. `side` is +1 if the track passes a wire at larger u and -1 if at smaller. Silicon ignores it.
#[derive(Clone, Copy, Debug)]
pub struct SidedHit {
    pub hit: Hit,
    pub side: i8,
}

impl Detector {
    /// A track's hits in the VELO, the TT and the T stations.
    pub fn segments<'a>(&self, hits: &'a [SidedHit]) -> [&'a [SidedHit]; 3] {
        let first_in = |layer| hits.partition_point(|sided| usize::from(sided.hit.layer) < layer);
        let tt = first_in(self.tt_layers().start);
        let t = first_in(self.t_layers().start);
        [&hits[..tt], &hits[tt..t], &hits[t..]]
    }
}

#[derive(Clone, Debug, Default)]
pub struct FittedTrack {
    /// At the first hit in each of the VELO, the TT and the T stations, in order of z.
    pub states: Vec<State>,
    /// Of x, y, ux, uy and q/p in the first state.
    pub covariance: [[f64; PARAMETERS]; PARAMETERS],
    pub chi2: f64,
}

impl FittedTrack {
    pub fn momentum(&self) -> [f64; 3] {
        let state = &self.states[0];
        [state.ux, state.uy, state.uz()].map(|cosine| cosine / state.q_over_p.abs())
    }

    /// Of x, y, z, px, py and pz. z is that of a layer, and has no error.
    pub fn cartesian_covariance(&self) -> [[f64; 6]; 6] {
        let state = &self.states[0];
        let p = 1.0 / state.q_over_p.abs();
        let [tx, ty] = state.slopes();
        let [by_x, by_y, by_z] = self.momentum().map(|component| -component / state.q_over_p);
        let jacobian: [[f64; PARAMETERS]; 6] = [
            [1.0, 0.0, 0.0, 0.0, 0.0],
            [0.0, 1.0, 0.0, 0.0, 0.0],
            [0.0; 5],
            [0.0, 0.0, p, 0.0, by_x],
            [0.0, 0.0, 0.0, p, by_y],
            [0.0, 0.0, -p * tx, -p * ty, by_z],
        ];
        let dot = |a: &[f64; PARAMETERS], b: &[f64; PARAMETERS]| a.iter().zip(b).map(|(a, b)| a * b).sum();
        let half = jacobian.map(|row| self.covariance.map(|column| dot(&row, &column)));
        half.map(|left| jacobian.map(|right| dot(&left, &right)))
    }
}
