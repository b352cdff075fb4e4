//! The event vertex: a weighted mean of the tracks where they cross the target, starting from the beam spot.

use cutflow_particles::Vector;

use crate::helix::Helix;
use crate::settings::Detector;
use crate::tracking::Track;

/// In each round, a track counts only if its chi-square to the previous round's vertex is below the limit.
const CHI2_LIMITS: [f64; 3] = [25.0, 12.0, 9.0];

pub fn fit(detector: &Detector, tracks: &[Track]) -> Vector {
    let spot = detector.beam_spot * detector.beam_spot;
    let crossings: Vec<(Vector, f64)> = tracks.iter().filter_map(|track| crossing(track, detector.field)).collect();
    let (mut vertex, mut variance) = (Vector::default(), spot);
    for limit in CHI2_LIMITS {
        // Weights are relative to the beam spot's, which may then have no width.
        let (mut sum, mut weight) = (Vector::default(), 1.0);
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

/// Where a track crosses the target plane, and roughly the variance of either coordinate there.
fn crossing(track: &Track, field: f64) -> Option<(Vector, f64)> {
    let helix = Helix::new(track.position, track.momentum, track.charge, field);
    let (arc, there) = helix.at_plane(0.0)?;
    let [xx, _, xz, _, _, zz] = track.momentum_covariance;
    let sideways = xx * helix.cos * helix.cos - 2.0 * xz * helix.sin * helix.cos + zz * helix.sin * helix.sin;
    let across = track.position_variance.x + sideways * (arc * arc) / (helix.horizontal * helix.horizontal);
    Some((Vector { z: 0.0, ..there.position }, across / (there.cos * there.cos)))
}
