//! The event vertex: a weighted mean of the tracks where they cross the target, starting from the beam spot.

use cutflow_numeric::{Real, Simd, vectorised};
use cutflow_particles::Vector;

use crate::helix::Helices;
use crate::lanes::{Vectors, gather};
use crate::settings::Detector;
use crate::tracking::Track;

/// In each round, a track counts only if its chi-square to the previous round's vertex is below the limit.
const CHI2_LIMITS: [f64; 3] = [25.0, 12.0, 9.0];

pub fn fit(detector: &Detector, tracks: &[Track]) -> Vector {
    let spot = detector.beam_spot * detector.beam_spot;
    let mut crossings = Vec::with_capacity(tracks.len());
    vectorised!(simd => cross_target(simd, tracks, detector.field, &mut crossings));
    let mut vertex = Vector::default();
    let mut variance = spot;
    for limit in CHI2_LIMITS {
        // Weights are relative to the beam spot's, which may then have no width.
        let mut sum = Vector::default();
        let mut weight = 1.0;
        for &(point, own_variance) in &crossings {
            if (point - vertex).squared() < limit * (own_variance + variance) {
                sum = sum + point * (spot / own_variance);
                weight += spot / own_variance;
            }
        }
        (vertex, variance) = (sum * (1.0 / weight), spot / weight);
    }
    vertex
}

/// Adds where each track crosses the target plane, if it does, and roughly the variance of either coordinate there.
#[inline(always)]
fn cross_target<S: Simd>(simd: S, tracks: &[Track], field: f64, found: &mut Vec<(Vector, f64)>) {
    for tracks in tracks.chunks(Real::<S>::LANES) {
        let position = Vectors::gather(simd, tracks, |track| track.position);
        let momentum = Vectors::gather(simd, tracks, |track| track.momentum);
        let helix = Helices::new(position, momentum, gather(simd, tracks, |track| track.charge.into()), field);
        let crossings = helix.at_plane(Real::splat(simd, 0.0));
        let xx = gather(simd, tracks, |track| track.momentum_covariance[0]);
        let xz = gather(simd, tracks, |track| track.momentum_covariance[2]);
        let zz = gather(simd, tracks, |track| track.momentum_covariance[5]);
        let sideways = xx * helix.cos * helix.cos - xz * 2.0 * helix.sin * helix.cos + zz * helix.sin * helix.sin;
        let of_direction = sideways * crossings.arc.square() / helix.horizontal.square();
        let across = gather(simd, tracks, |track| track.position_variance.x) + of_direction;
        let variance = across / crossings.there.cos.square();
        for lane in 0..tracks.len() {
            if let Some((_, there)) = crossings.lane(lane) {
                found.push((Vector { z: 0.0, ..there.position }, variance.lanes()[lane]));
            }
        }
    }
}
