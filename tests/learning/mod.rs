//! `label`, `train`, `score`, `calibrate`, `scan` and `optimise_cuts`.

mod calibrate;
mod classes;
mod cuts;
mod events;
mod explained;
mod label;
mod leaks;
mod missing;
mod reruns;
mod scan;
mod sculpting;
mod train;

use cutflow_numeric::Rng;
use cutflow_table::Frame;

use crate::project::Project;

/// Three rows an event. A signal row's `x` and `y` are shifted by 1.6 and 1.2, so the best AUC is Phi(sqrt 2) = 0.9214.
fn gaussians(rows: u64, seed: u64) -> Frame {
    let mut rng = Rng::new(seed, 0);
    let labels: Vec<bool> = (0..rows).map(|_| rng.chance(0.3)).collect();
    let mut column =
        |shift: f64| labels.iter().map(|&label| rng.normal() + shift * f64::from(label)).collect::<Vec<_>>();
    Frame::new(rows as usize)
        .with("event", (0..rows).map(|row| row / 3).collect::<Vec<_>>())
        .with("x", column(1.6))
        .with("y", column(1.2))
        .with("noise", column(0.0))
        .with("label", labels)
}

/// A project whose stage `rows` reads this table, followed by these stages.
pub fn project(rows: &Frame, stages: &str) -> Project {
    let project = Project::new(&format!("stages:\n  rows: {{uses: read, with: {{path: rows.parquet}}}}{stages}"));
    project.write_table("rows.parquet", rows);
    project
}

pub fn floats(frame: &Frame, column: &str) -> Vec<f64> {
    frame.floats(column).unwrap().into_owned()
}

#[track_caller]
fn assert_near(frame: &Frame, column: &str, expected: &[f64]) {
    let ours = floats(frame, column);
    let near = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-12 || (a.is_nan() && b.is_nan());
    assert!(
        ours.len() == expected.len() && ours.iter().zip(expected).all(near),
        "{column}: {ours:?}, not {expected:?}"
    );
}
