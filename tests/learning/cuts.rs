use super::*;
use crate::project::assert_has;

const CHAIN: &str = "
  tuned: {uses: optimise_cuts, in: rows, with: {at: {purity: 0.9}, SETTINGS}}
  scored: {uses: score, in: {table: rows, model: tuned}}
  roc: {uses: scan, in: scored, with: {at: {threshold: 0}}}
publish: {cuts.csv: tuned.cuts, tuned.json: tuned, roc.csv: roc}";

fn chain(settings: &str) -> Project {
    project(&gaussians(4000, 1), &CHAIN.replace("SETTINGS", settings))
}

/// `x` runs from 0 to 9, and the signal is 3, 4 and 5.
fn window(settings: &str) -> Project {
    let rows = Frame::new(10)
        .with("x", Vec::from_iter((0..10).map(f64::from)))
        .with("label", Vec::from_iter((0..10).map(|x| (3..6).contains(&x))));
    project(&rows, &CHAIN.replace("SETTINGS", settings))
}

#[test]
fn the_printed_cuts_select_the_rows_that_score_above_zero() {
    let project = chain("variables: [x, y]");
    let (scanned, cuts) = (project.table("roc.summary"), project.table("tuned.cuts"));
    let cuts = cuts.column("cut").unwrap().texts().unwrap().join(" && ");
    project.edit("\npublish", &format!("\n  kept: {{uses: select, in: rows, with: {{cuts: [{cuts}]}}}}\npublish"));
    let labels = floats(&project.table("kept"), "label");
    let signal: f64 = labels.iter().sum();
    assert!(signal >= 0.9 * labels.len() as f64 && signal > 400.0);
    for table in [scanned, project.table("tuned.summary")] {
        assert_near(&table, "true", &[signal]);
        assert_near(&table, "false", &[labels.len() as f64 - signal]);
    }
    project.assert_same_bits("");
}

#[test]
fn a_window_on_the_only_variable_keeps_both_of_its_cuts() {
    let project = window("variables: {x: {keep: between, step: 1}}");
    assert_near(&project.table("tuned.cuts"), "value", &[3.0, 5.0]);
    let scanned = project.table("roc.summary");
    assert_near(&scanned, "true", &[3.0]);
    assert_near(&scanned, "false", &[0.0]);
}

#[test]
fn a_cut_on_a_condition_is_printed_so_that_select_takes_it() {
    let project = window("variables: [x > 2 and x < 6]");
    let cuts = project.table("tuned.cuts");
    let cut = cuts.column("cut").unwrap().texts().unwrap().join(" && ");
    project.edit("\npublish", &format!("\n  kept: {{uses: select, in: rows, with: {{cuts: [{cut}]}}}}\npublish"));
    assert_near(&project.table("kept"), "x", &[3.0, 4.0, 5.0]);
}

#[test]
fn one_at_a_time_gives_round_cuts_that_the_global_search_beats() {
    let by_hand = chain(
        "search: one_at_a_time, variables: {x: {keep: above, start: 1, step: 0.25}, -y: {keep: below, step: 0.5}}",
    );
    let values = floats(&by_hand.table("tuned.cuts"), "value");
    assert!(values[0] % 0.25 == 0.0 && values[1] % 0.5 == 0.0, "{values:?}");
    let signal = |project: &Project| floats(&project.table("tuned.summary"), "true")[0];
    assert!(signal(&chain("variables: {x: above, -y: below}")) > signal(&by_hand));
}

#[test]
fn an_unreachable_goal_and_mistaken_variables_are_reported() {
    let project = chain("variables: {event % 2: above}");
    assert_has(&project.cutflow("run").expect(0).stderr, "no cuts that were tried meet the goal");
    assert_near(&project.table("tuned.summary"), "goal_met", &[0.0]);
    assert_has(&project.edit("tuned.json", "tuned.onnx").refusal(""), "no ONNX form");
    assert_has(&chain("variables: {x: abov}").refusal(""), "above");
    assert_has(&chain("variables: {x: {start: 1}}").refusal(""), "two with `between`");
}
