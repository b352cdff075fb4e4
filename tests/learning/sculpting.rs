//! A run warns of sculpting where it biases the yield of a peak, and nowhere else.

use cutflow_numeric::Rng;
use cutflow_table::Frame;

use super::{floats, project};
use crate::project::assert_has;

/// A peak of width 1 at 0 on a flat background. `sloped` rises with the background's mass, and `peaked` tells the
/// distance from the peak.
fn candidates() -> Frame {
    const ROWS: usize = 12_000;
    let mut rng = Rng::new(1, 0);
    let (mut labels, mut masses, mut sloped, mut peaked) = (vec![], vec![], vec![], vec![]);
    for _ in 0..ROWS {
        let label = rng.chance(0.1);
        let mass = if label { rng.normal() } else { rng.between(-15.0, 15.0) };
        labels.push(label);
        masses.push(mass);
        sloped.push(rng.normal() + if label { 2.5 } else { mass / 15.0 });
        peaked.push(0.5 * rng.normal() - f64::abs(mass));
    }
    Frame::new(ROWS).with("label", labels).with("mass", masses).with("sloped", sloped).with("peaked", peaked)
}

#[test]
fn scans_cuts_and_classifiers_warn_of_a_bump_and_not_of_a_slope() {
    for stage in [
        "{uses: scan, in: rows, with: {variable: sloped, at: significance}}",
        "{uses: optimise_cuts, in: rows, with: {variables: {sloped: above}}}",
        "{uses: train, in: rows, with: {features: [sloped], trees: 10, event: none}}",
    ] {
        let project = project(&candidates(), &format!("\n  selection: {stage}"));
        let said = project.cutflow("run").expect(0).stderr;
        assert!(!said.contains("sculpts"), "{said}");
        assert_has(&project.edit("sloped", "peaked").cutflow("run").expect(0).stderr, "sculpts `mass`: a bump");
        let said = project.edit("in: rows, with: {", "in: rows, with: {mass: none, ").cutflow("run").expect(0).stderr;
        assert!(!said.contains("sculpts"), "{said}");
    }
}

#[test]
fn all_the_background_that_a_mass_window_passes_is_spurious_signal() {
    let stage = "\n  window: {uses: scan, in: rows, with: {variable: -abs(mass), at: {threshold: -1.5}}}";
    let project = project(&candidates(), stage);
    assert!(!project.cutflow("run").expect(0).stderr.contains("sculpts"));
    project.edit("variable:", "mass: mass, variable:");
    let passed = floats(&project.table("window.summary"), "false")[0];
    assert!((floats(&project.table("window.bias"), "spurious")[0] - passed).abs() < 1e-6);
}

#[test]
fn sidebands_show_a_bump_that_reaches_into_them() {
    let bands = "{column: mass, window: [-2.5, 2.5], low: [-15, -4], high: [4, 15]}";
    let stage = format!(
        "\n  cut: {{uses: scan, in: rows, with: {{variable: sloped, sidebands: {bands}, at: {{threshold: 0}}}}}}"
    );
    let project = project(&candidates(), &stage);
    assert!(!project.cutflow("run").expect(0).stderr.contains("sculpts"));
    project.edit("variable: sloped", "variable: sloped + 2 + peaked / 4");
    assert_has(&project.cutflow("run").expect(0).stderr, "the working point sculpts `mass`: a bump");
}
