//! Joins VELO segments to T seeds. The momentum that turns one into the other must also bring them together.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{MOST_LANES, Real, vectorised};

use super::seed_fit::blank_arc;
use super::{Segment, Settings};
use crate::detector::Detector;
use crate::field::State;
use crate::number::{each_lane, square};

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

struct Pair {
    chi2: f64,
    velo: usize,
    matched: Match,
}

/// For each VELO segment, its seed. The best pairs are taken first, and nothing is used twice.
pub fn match_segments(
    detector: &Detector,
    velo: &[Segment],
    seeds: &[Segment],
    settings: Settings,
) -> Vec<Option<Match>> {
    let mut pairs = vectorised!(simd => close_pairs(simd, detector, velo, seeds, settings));
    pairs.sort_by(|a, b| a.chi2.total_cmp(&b.chi2));
    let mut matches = vec![None; velo.len()];
    let mut taken = vec![false; seeds.len()];
    for Pair { velo, matched, .. } in pairs {
        if matches[velo].is_none() && !taken[matched.seed] {
            matches[velo] = Some(matched);
            taken[matched.seed] = true;
        }
    }
    matches
}

/// One VELO segment meets a seed in each lane. All seeds have their states at one z.
#[inline(always)]
fn close_pairs<S: Simd>(
    simd: S,
    detector: &Detector,
    velo: &[Segment],
    seeds: &[Segment],
    settings: Settings,
) -> Vec<Pair> {
    let field = &detector.field;
    let lanes = Real::<S>::LANES;
    let pivot_z = PIVOT * detector.geometry.tt.layers[0];
    let seed_z = blank_arc(detector).z;
    let per_kick = 1.0 / field.kick(seed_z);
    let kick_z = detector.kick_z();
    let column = |value: fn(&State) -> f64| -> Vec<f64> {
        seeds.iter().map(|seed| value(&seed.state)).chain([f64::NAN; MOST_LANES]).collect()
    };
    let seed_y = column(|state| state.y);
    let seed_ux = column(|state| state.ux);
    let mut pairs = Vec::new();
    let mut partners = Vec::new();
    for (index, before) in velo.iter().map(|segment| &segment.state).enumerate() {
        let rise = before.slopes()[1] * (seed_z - before.z);
        let sine = (square(before.ux) + square(before.uy)).sqrt();
        partners.clear();
        for first in (0..seeds.len()).step_by(lanes) {
            let y = Real::load(simd, &seed_y[first..]);
            let q_over_p = (Real::load(simd, &seed_ux[first..]) - before.ux) * per_kick;
            // Bending lengthens the path, and so moves y off the straight line, but by less than a tenth.
            let miss = (y - before.y - rise).abs() - y.abs() * 0.1;
            let is_near = (miss * miss.abs()).0.simd_le((variance(1, q_over_p) * settings.max_match_chi2).0);
            let is_fast =
                q_over_p.abs().0.simd_le(1.0 / MIN_MOMENTUM) & (q_over_p.abs() * settings.min_pt).0.simd_le(sine);
            partners.extend(each_lane((is_near & is_fast).to_bitmask()).map(|lane| first + lane));
        }
        for partners in partners.chunks(lanes) {
            let mut after = [[0.0; MOST_LANES]; 4];
            for (lane, &seed) in partners.iter().enumerate() {
                let State { x, y, ux, uy, .. } = seeds[seed].state;
                [after[0][lane], after[1][lane], after[2][lane], after[3][lane]] = [x, y, ux, uy];
            }
            let q_over_p = (Real::load(simd, &after[2]) - before.ux) * per_kick;
            let x = q_over_p.constant(before.x);
            let y = q_over_p.constant(before.y);
            let start = State { z: before.z, x, y, ux: x.constant(before.ux), uy: x.constant(before.uy), q_over_p };
            let at_pivot = field.advance(&start, pivot_z);
            let arrived = field.advance(&at_pivot, seed_z);
            let miss_x = Real::load(simd, &after[0]) - arrived.x;
            let miss_y = Real::load(simd, &after[1]) - arrived.y;
            let miss_uy = Real::load(simd, &after[3]) - arrived.uy;
            let chi2 = miss_x.square() / variance(0, q_over_p)
                + miss_y.square() / variance(1, q_over_p)
                + miss_uy.square() / variance(2, q_over_p);
            let ux = at_pivot.ux + miss_x / (kick_z - pivot_z);
            let uy = at_pivot.uy + miss_y / (seed_z - pivot_z);
            for (lane, &seed) in partners.iter().enumerate() {
                if chi2.lanes()[lane] < settings.max_match_chi2 {
                    let [x, y, ux, uy, q_over_p] =
                        [at_pivot.x, at_pivot.y, ux, uy, q_over_p].map(|all| all.lanes()[lane]);
                    let aimed = State { z: pivot_z, x, y, ux, uy, q_over_p };
                    pairs.push(Pair { chi2: chi2.lanes()[lane], velo: index, matched: Match { seed, aimed } });
                }
            }
        }
    }
    pairs
}

/// Of one of the mismatches of [`ERRORS`].
#[inline(always)]
fn variance<S: Simd>(mismatch: usize, q_over_p: Real<S>) -> Real<S> {
    let [constant, scattering] = ERRORS[mismatch];
    (q_over_p * scattering).square() + square(constant)
}
