//! An analysis without truth: trees, model files, sidebands, sWeights, background pairs, and the two templates.

mod background;
mod pairs;
mod templates;
mod trees;

use cutflow_numeric::Rng;
use cutflow_table::Frame;

use crate::learning::{floats, project};

/// A peak of 4,000 rows at 0.5, on 20,000 that rise from 0 to 1. In the peak `x` is shifted by 2, which gives an AUC of
/// Phi(sqrt 2) = 0.9214. `shadow` follows the distance from the peak.
fn peak_on_a_slope() -> Frame {
    let mut rng = Rng::new(1, 0);
    let truth: Vec<bool> = (0..24_000).map(|row| row % 6 == 0).collect();
    let mut draw =
        |of: &dyn Fn(&mut Rng, usize) -> f64| (0..truth.len()).map(|row| of(&mut rng, row)).collect::<Vec<_>>();
    let mass = draw(&|rng, row| if truth[row] { 0.5 + 0.02 * rng.normal() } else { rng.uniform().sqrt() });
    Frame::new(truth.len())
        .with("event", (0..truth.len() as u64).collect::<Vec<_>>())
        .with("x", draw(&|rng, row| rng.normal() + 2.0 * f64::from(truth[row])))
        .with("noise", draw(&|rng, _| rng.normal()))
        .with("shadow", draw(&|rng, row| (mass[row] - 0.5).abs() + 0.05 * rng.normal()))
        .with("mass", mass)
        .with("truth", truth)
}

const BEST_AUC: f64 = 0.9214;

#[track_caller]
fn assert_within(frame: &Frame, column: &str, expected: f64, tolerance: f64) {
    let found = floats(frame, column)[0];
    assert!((found - expected).abs() <= tolerance, "`{column}` is {found}, not {expected} within {tolerance}");
}
