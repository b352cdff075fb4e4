//! A model is never measured on its own training events unawares.

use super::{gaussians, project};
use crate::project::{Project, assert_has};

fn measured(model: &str, scored: &str) -> Project {
    let stages = format!(
        "
  split: {{uses: label, in: rows, with: {{signal: label, test_fraction: 0.5}}}}
  model: {{in: split.train, {model}}}
  renumbered: {{uses: select, in: split.train, with: {{define: {{event: event + 1}}}}}}
  scored: {{uses: score, in: {{table: {scored}, model: model}}}}
  roc: {{uses: scan, in: scored}}
publish: {{roc.csv: roc.summary}}"
    );
    project(&gaussians(1800, 1), &stages)
}

#[test]
fn measuring_on_training_rows_is_said_with_their_share() {
    for model in ["uses: train, with: {features: [x, y]}", "uses: optimise_cuts, with: {variables: [x, y]}"] {
        let said = |scored| measured(model, scored).cutflow("run").expect(0).stderr;
        assert_has(&said("split.train"), "the model was trained on all of these");
        assert!(!said("split.test").contains("was trained on"));

        let whole = measured(model, "split");
        let share = 100.0 * whole.table("split.train").rows() as f64 / 1800.0;
        assert_has(&whole.cutflow("run").expect(0).stderr, &format!("trained on about {share:.0}% of these 1800 rows"));
    }
}

#[test]
fn folds_score_their_training_rows_unless_the_events_are_renumbered() {
    let model = "uses: train, with: {features: [x, y], folds: 3}";
    assert!(!measured(model, "split").cutflow("run").expect(0).stderr.contains("was trained on"));
    assert_has(&measured(model, "renumbered").cutflow("run").stderr, "were trained on under another event id");

    let averaged = measured(model, "split.train");
    averaged.edit("model: model}", "model: model}, with: {average: true}");
    assert_has(&averaged.cutflow("run").expect(0).stderr, "the model was trained on all of these");
}
