//! Training trees, reviewing them, and scoring with a model file.

use super::{BEST_AUC, assert_within, floats, peak_on_a_slope, project};
use crate::project::{Project, assert_has};

fn trained(settings: &str) -> Project {
    let stages = format!(
        "
  model: {{uses: train, in: rows, with: {{label: truth, {settings}}}}}
  scored: {{uses: score, in: {{table: rows, model: model}}}}
  roc: {{uses: scan, in: scored, with: {{label: truth}}}}
publish: {{model.json: model, review.svg: model.figure, scored.parquet: scored, roc.csv: roc.summary}}"
    );
    project(&peak_on_a_slope(), &stages)
}

#[test]
fn the_default_is_trees_that_come_near_the_best_auc_without_a_warning() {
    let project = trained("features: [x, noise], folds: 3");
    let said = project.cutflow("run").expect(0).stderr;
    assert!(!said.contains("warning"), "{said}");
    assert_has(&project.read("results/pipeline/model.json"), r#""method":"trees""#);
    assert_within(&project.table("roc.summary"), "auc", BEST_AUC, 0.008);
    for label in ["Signal, held out", "Held out, AUC 0.9", "noise", "Rank correlation", "Top 10% in score"] {
        assert_has(&project.read("results/pipeline/review.svg"), label);
    }
}

#[test]
fn trees_have_the_same_bits_on_any_threads_and_instructions() {
    trained("features: [x, noise, shadow], weight: 1 + noise, trees: 30").assert_same_bits("");
}

#[test]
fn trees_that_memorise_are_flagged_and_folds_see_through_them() {
    let project =
        trained("features: [noise, x * 1e6 - floor(x * 1e6)], folds: 2, validation: 0, leaves: 256, rate: 1, ridge: 0");
    assert_has(&project.cutflow("run").expect(0).stderr, "the model is overtrained");
    assert_within(&project.table("roc.summary"), "auc", 0.5, 0.02);
}

#[test]
fn a_feature_that_shadows_the_mass_biases_the_yield_though_it_is_not_correlated_with_it() {
    let project = trained("features: [x, shadow]");
    let said = project.cutflow("run").expect(0).stderr;
    assert_has(&said, "sculpts `mass`: a bump");
    assert!(
        !project.edit("[x, shadow]", "[x, shadow], mass: none").cutflow("run").expect(0).stderr.contains("sculpts")
    );
}

#[test]
fn a_setting_of_the_other_method_is_refused() {
    assert_has(
        &trained("features: [x], method: trees, hidden: [4]").refusal(""),
        "`hidden` is only for `method: network`",
    );
    assert_has(&trained("features: [x], method: network, depth: 3").refusal(""), "`depth` is only for `method: trees`");
    assert_has(&trained("features: [x], leaves: 1000").refusal(""), "from 2 to 256 leaves");
}

#[test]
fn a_published_model_scores_as_its_stage_does_and_an_edit_of_it_reruns() {
    let project = trained("features: [x, noise], folds: 2, trees: 10");
    project.run("");
    let (expected, model) = (floats(&project.table("scored"), "score"), project.read("results/pipeline/model.json"));
    project.write("kept.json", &model).edit("in: {table: rows, model: model}", "in: rows, with: {model: kept.json}");
    assert_eq!(floats(&project.table("scored"), "score"), expected);
    project.write("kept.json", model.replace(r#"["x","noise"]"#, r#"["noise","x"]"#));
    assert_eq!(project.run(""), ["roc", "scored"]);
    assert_has(&project.write("kept.json", model.replace(r#""noise""#, r#""noize""#)).refusal(""), "noize");
    assert_has(&project.write("kept.json", &model[..100]).refusal(""), "not a model in JSON");
}

#[test]
fn an_xgboost_model_without_names_needs_its_features_and_scores_missing_values() {
    let project = Project::new(
        "stages:
  rows: {uses: read, with: {path: rows.csv}}
  scored: {uses: score, in: rows, with: {model: stump.json}}",
    );
    project.write("rows.csv", "id,x\n1,-1\n2,\n3,4\n").write(
        "stump.json",
        r#"{"learner": {"objective": {"name": "reg:squarederror"},
            "learner_model_param": {"base_score": "5E-1", "num_feature": "1"},
            "gradient_booster": {"name": "gbtree", "model": {"trees": [{"left_children": [1, -1, -1],
                "right_children": [2, -1, -1], "split_indices": [0, 0, 0], "split_conditions": [6, 1, 2],
                "default_left": [0, 0, 0]}]}}}}"#,
    );
    assert_has(&project.refusal(""), "list them in order in `features`");
    project.edit("stump.json", "stump.json, features: [2 * x]");
    assert_eq!(floats(&project.table("scored"), "score"), [1.5, 2.5, 2.5]);
}

#[test]
fn newer_xgboost_files_have_infinite_thresholds_and_dropout_weights_among_the_trees() {
    let project = Project::new(
        "stages:
  rows: {uses: read, with: {path: rows.csv}}
  scored: {uses: score, in: rows, with: {model: stump.json}}",
    );
    project.write("rows.csv", "id,NaN\n1,-3e30\n2,\n3,4\n").write(
        "stump.json",
        r#"{"learner": {"objective": {"name": "reg:squarederror"}, "feature_names": ["NaN"],
            "learner_model_param": {"base_score": "[5E-1]", "num_feature": "1"},
            "gradient_booster": {"name": "gbtree", "model": {"weight_drop": [0.25], "trees": [{
                "left_children": [1, -1, -1], "right_children": [2, -1, -1], "split_indices": [0, 0, 0],
                "split_conditions": [-Infinity, 4, 8], "loss_changes": [NaN], "default_left": [1, 0, 0]}]}}}}"#,
    );
    assert_eq!(floats(&project.table("scored"), "score"), [2.5, 1.5, 2.5]);
}
