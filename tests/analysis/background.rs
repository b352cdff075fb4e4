//! Signal and background without labels.

use cutflow_table::Frame;

use super::{BEST_AUC, assert_within, floats, peak_on_a_slope, project};
use crate::project::assert_has;

/// Uneven, so that a plain ratio of lengths would miss the slope.
const SIDEBANDS: &str = "sidebands: {column: mass, window: [0.42, 0.58], low: [0.35, 0.4], high: [0.6, 0.9]}";

#[test]
fn sidebands_are_subtracted_with_their_errors() {
    let rows = Frame::new(8).with("mass", vec![0.5, 2.0, 2.5, 2.5, 2.9, 4.0, 5.9, 9.0]).with("score", vec![1.0; 8]);
    // The window is half as long as a sideband and midway between them, so each of their three rows stands for 1/4.
    let stage = "\n  cut: {uses: scan, in: rows, with: {sidebands: {column: mass, window: [2, 3], low: [-1, 1], high: [4, 6]}}}";
    let project = project(&rows, stage);
    let summary = project.table("cut.summary");
    for (column, value) in [("true", 3.25), ("false", 0.75), ("true_error", (4.0f64 + 3.0 / 16.0).sqrt())] {
        assert_within(&summary, column, value, 1e-12);
    }
    assert_has(&project.edit("[4, 6]", "[2.5, 6]").refusal(""), "with no overlap");
}

#[test]
fn sidebands_and_sweights_give_the_true_yield_and_auc() {
    for (input, classes) in [("rows", SIDEBANDS), ("peak.weights", "sweights: true")] {
        let stages = format!(
            "
  peak: {{uses: fit_mass, in: rows, with: {{column: mass, range: [0.2, 1]}}}}
  cut: {{uses: scan, in: {input}, with: {{variable: x, at: {{threshold: 2}}, {classes}}}}}
  model: {{uses: train, in: {input}, with: {{features: [x, noise], folds: 2, {classes}}}}}
  scored: {{uses: score, in: {{table: rows, model: model}}}}
  roc: {{uses: scan, in: scored, with: {{label: truth}}}}
  tuned: {{uses: optimise_cuts, in: {input}, with: {{variables: {{x: above}}, at: {{efficiency: 0.5}}, {classes}}}}}"
        );
        let project = project(&peak_on_a_slope(), &stages);
        let summary = project.table("cut.summary");
        for (column, value, largest_error) in
            [("true", 2000.0, 70.0), ("efficiency", 0.5, 0.02), ("auc", BEST_AUC, 0.02)]
        {
            let error = floats(&summary, &format!("{column}_error"))[0];
            assert!(error < largest_error, "{column}: {error}");
            assert_within(&summary, column, value, 3.0 * error);
        }
        assert_within(&project.table("roc.summary"), "auc", BEST_AUC, 0.02);
        assert_within(&project.table("tuned.cuts"), "value", 2.0, 0.1);
    }
}

#[test]
fn expected_yields_move_the_working_point_as_the_gaussians_say() {
    let stage = "\n  cut: {uses: scan, in: rows, with: {variable: x, label: truth, at: significance, expected: {signal: 100, background: 2000}}}";
    let project = project(&peak_on_a_slope(), stage);
    // 100 Q(t - 2) / sqrt(100 Q(t - 2) + 2000 Q(t)) is highest at t = 1.96, where it is 5.12.
    assert_within(&project.table("cut.summary"), "significance", 5.12, 0.2);
    assert_within(&project.table("cut.summary"), "threshold", 1.96, 0.3);
    assert_within(&project.table("cut.summary"), "total", 100.0, 1e-9);
    let said = project.edit("signal: 100", "signal: -3").cutflow("run").expect(0).stderr;
    assert_has(&said, "the working point is null");
}
