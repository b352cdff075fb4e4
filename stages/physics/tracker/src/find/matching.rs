//! Joins VELO segments to T seeds. The momentum that turns one into the other must also bring them together.

use super::Segment;
use crate::detector::Detector;
use crate::field::State;
use crate::number::square;

/// The errors of the mismatch in x, in y and in uy: a constant from the hits, and a term in 1/p from scattering.
const ERRORS: [[f64; 2]; 3] = [[1.0, 20.0], [2.0, 35.0], [0.002, 0.006]];
/// No slower particle gets through the magnet.
const MIN_MOMENTUM: f64 = 1.0;
/// About where a track scatters on its way to the TT, as a share of the way.
const PIVOT: f64 = 0.45;

#[derive(Clone, Copy)]
pub struct Match {
    pub seed: usize,
    /// The VELO segment with its momentum, turned so that it meets the seed.
    pub aimed: State,
}

/// For each VELO segment, its seed. The best pairs are taken first, and nothing is used twice.
pub fn match_segments(detector: &Detector, velo: &[Segment], seeds: &[Segment], max_chi2: f64) -> Vec<Option<Match>> {
    let field = &detector.field;
    let pivot_z = PIVOT * detector.geometry.tt.layers[0];
    let seeds: Vec<_> = seeds.iter().map(|seed| (seed.state, 1.0 / field.kick(seed.state.z))).collect();
    let variances =
        |q_over_p: f64| ERRORS.map(|[constant, scattering]| square(constant) + square(scattering * q_over_p));
    let (mut pairs, mut partners) = (Vec::new(), vec![(0, 0.0); seeds.len()]);
    for (index, before) in velo.iter().map(|segment| &segment.state).enumerate() {
        let ty = before.slopes()[1];
        // Listed without a branch, which would go either way.
        let mut count = 0;
        for (seed, (after, per_kick)) in seeds.iter().enumerate() {
            let q_over_p = (after.ux - before.ux) * per_kick;
            // Bending lengthens the path, and so moves y off the straight line, but by less than a tenth.
            let straight_miss = (after.y - before.y - ty * (after.z - before.z)).abs() - 0.1 * after.y.abs();
            let is_near = straight_miss * straight_miss.abs() <= max_chi2 * variances(q_over_p)[1];
            partners[count] = (seed, q_over_p);
            count += usize::from(is_near & (q_over_p.abs() <= 1.0 / MIN_MOMENTUM));
        }
        for &(seed, q_over_p) in &partners[..count] {
            let (after, variances) = (seeds[seed].0, variances(q_over_p));
            let at_pivot = field.advance(&State { q_over_p, ..*before }, pivot_z);
            let arrived = field.advance(&at_pivot, after.z);
            let miss = [after.x - arrived.x, after.y - arrived.y, after.uy - arrived.uy];
            let chi2: f64 = (0..3).map(|i| square(miss[i]) / variances[i]).sum();
            if chi2 < max_chi2 {
                let ux = at_pivot.ux + miss[0] / (detector.kick_z() - pivot_z);
                let uy = at_pivot.uy + miss[1] / (after.z - pivot_z);
                pairs.push((chi2, index, Match { seed, aimed: State { ux, uy, ..at_pivot } }));
            }
        }
    }
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut matches, mut taken) = (vec![None; velo.len()], vec![false; seeds.len()]);
    for (_, index, pair) in pairs {
        if matches[index].is_none() && !taken[pair.seed] {
            (matches[index], taken[pair.seed]) = (Some(pair), true);
        }
    }
    matches
}
