//! Which tasks run when only the look of a figure changes, or an output is not asked for.

use super::*;
use crate::project::assert_has;

const STAGES: &str = "  h: {uses: histogram, in: data, with: {column: t, bins: 20, range: [0, 4], title: old}}
  peak: {uses: fit_mass, in: data, with: {column: mass, range: [0.4, 0.6], title: old}}
  curve: {uses: fit_curve, in: h, with: {x: centre, y: count, model: a * exp(-x / b), start: {a: 99, b: 1}, title: old}}
  p: {uses: plot, in: data, with: {x: t, bins: 9, title: old}}
publish: {h.svg: h.figure, peak.svg: peak.figure, curve.svg: curve.figure, p.svg: p}";

/// The names of the tasks that a run ran, sorted, and whether it decoded anything.
fn traced(project: &Project) -> (Vec<String>, bool) {
    project.run("--trace trace.json");
    let trace: serde_json::Value = serde_json::from_str(&project.read("trace.json")).unwrap();
    let spans = |category: &'static str| {
        trace["traceEvents"].as_array().unwrap().iter().filter(move |span| span["cat"] == category)
    };
    let mut tasks = Vec::from_iter(spans("task").map(|span| span["name"].as_str().unwrap().to_owned()));
    tasks.sort();
    (tasks, spans("decode").next().is_some())
}

#[test]
fn a_new_title_or_label_only_draws_again() {
    let project = with_peak(500, 500, STAGES);
    project.run("");
    project.edit("title: old", "title: new, x_label: 'y [cm]', legend: none");
    let (tasks, has_decoded) = traced(&project);
    assert_eq!(tasks, ["curve.figure", "h.figure", "peak.figure"]);
    assert!(!has_decoded);
    for name in ["h", "peak", "curve", "p"] {
        assert_has(&words(&project.read(&format!("results/pipeline/{name}.svg"))), "|new|");
    }
    assert_has(&words(&project.read("results/pipeline/p.svg")), " cm|");

    project
        .edit("bins: 20,", "bins: 20, draw: steps, log_y: true,")
        .edit("column: mass,", "column: mass, hide_values: true,");
    assert_eq!(traced(&project).0, ["h.figure", "peak.figure"]);
}

#[test]
fn normalising_a_histogram_does_not_fill_it_again() {
    let project = with_peak(500, 500, STAGES);
    project.run("");
    let (tasks, _) = traced(project.edit("bins: 20,", "bins: 20, normalise: fraction,"));
    assert!(!tasks.contains(&"h".to_owned()), "{tasks:?}");
    assert!((floats(&project.table("h"), "fraction").iter().sum::<f64>() - 1.0).abs() < 1e-12);
}

#[test]
fn sweights_are_made_only_when_they_are_asked_for() {
    let project = with_peak(500, 500, STAGES);
    assert!(!traced(&project).0.contains(&"peak.weights".to_owned()));
    project.edit("p.svg: p}", "p.svg: p, weights.csv: peak.weights}");
    assert_eq!(traced(&project).0, ["peak.weights"]);
    let signal: f64 = floats(&project.table("peak.weights"), "sweight_signal").iter().sum();
    assert!((signal - floats(&project.table("peak"), "signal")[0]).abs() < 1e-3);
    assert!(!traced(project.edit("title: old", "title: new")).0.contains(&"peak.weights".to_owned()));
}
