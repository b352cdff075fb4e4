//! Which tasks run when only the look of a figure changes, or an output is not asked for.

use super::*;
use crate::project::assert_has;

const STAGES: &str = "  h: {uses: histogram, in: data, with: {column: t, bins: 20, range: [0, 4], title: old}}
  peak: {uses: fit_mass, in: data, with: {column: mass, range: [0.4, 0.6], title: old}}
  curve: {uses: fit_curve, in: h, with: {x: centre, y: count, model: a * exp(-x / b), start: {a: 99, b: 1}, title: old}}
  p: {uses: plot, in: data, with: {x: t, bins: 9, title: old}}
publish: {h.svg: h.figure, peak.svg: peak.figure, curve.svg: curve.figure, p.svg: p}";

#[test]
fn a_new_title_or_label_only_draws_again() {
    let project = with_peak(500, 500, STAGES);
    project.run("");
    project.edit("title: old", "title: new, x_label: 'y [cm]', legend: none");
    let trace = project.traced("run");
    assert_eq!(trace.tasks(), "curve.figure, h.figure, peak.figure");
    assert_eq!(trace.spans("decode"), "");
    for name in ["h", "peak", "curve", "p"] {
        assert_has(&words(&project.read(&format!("results/pipeline/{name}.svg"))), "|new|");
    }
    assert_has(&words(&project.read("results/pipeline/p.svg")), " cm|");

    project
        .edit("bins: 20,", "bins: 20, draw: steps, log_y: true,")
        .edit("column: mass,", "column: mass, hide_values: true,");
    assert_eq!(project.traced("run").tasks(), "h.figure, peak.figure");
    let said = project.edit("draw: steps,", "size: [1, 1],").refusal("");
    assert_eq!(said.matches("200 to 4000 pixels").count(), 1, "{said}");
}

#[test]
fn normalising_a_histogram_does_not_fill_it_again() {
    let project = with_peak(500, 500, STAGES);
    project.run("");
    let tasks = project.edit("bins: 20,", "bins: 20, normalise: fraction,").traced("run h").tasks();
    assert!(tasks.split(", ").all(|task| task != "h"), "{tasks}");
    assert!((floats(&project.table("h"), "fraction").iter().sum::<f64>() - 1.0).abs() < 1e-12);
}

#[test]
fn sweights_are_made_only_when_they_are_asked_for() {
    let project = with_peak(500, 500, STAGES);
    assert!(!project.traced("run").tasks().contains("peak.weights"));
    project.edit("p.svg: p}", "p.svg: p, weights.csv: peak.weights}");
    assert_eq!(project.traced("run").tasks(), "peak.weights");
    let signal: f64 = floats(&project.table("peak.weights"), "sweight_signal").iter().sum();
    assert!((signal - floats(&project.table("peak"), "signal")[0]).abs() < 1e-3);
    assert!(!project.edit("title: old", "title: new").traced("run").tasks().contains("peak.weights"));
}
