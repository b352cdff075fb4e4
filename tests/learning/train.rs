use super::*;
use crate::project::{assert_has, test_data};

const CHAIN: &str = "
  fresh: {uses: read, with: {path: fresh.parquet}}
  model: {uses: train, in: rows, with: {method: network, features: [x, y, noise], SETTINGS}}
  scored: {uses: score, in: {table: fresh, model: model}}
  roc: {uses: scan, in: scored}
publish: {model.json: model, model.onnx: model, roc.csv: roc, history.csv: model.history, summary.csv: model.summary}";
const PAPER: &str = "hidden: [10, 5], activation: tanh, biases: false, loss: squared_error, optimiser: sgd, rate: 0.05, \
                     batch: 1, cycles: 4, validation: 0, balance: false, transform: standard";

fn chain(rows: &Frame, settings: &str) -> Project {
    let project = project(rows, &CHAIN.replace("SETTINGS", settings));
    project.write_table("fresh.parquet", &gaussians(20_000, 99));
    project
}

fn auc(project: &Project) -> f64 {
    floats(&project.table("roc.summary"), "auc")[0]
}

#[test]
fn rows_sorted_by_class_train_as_well_as_any() {
    let rows = gaussians(6000, 1);
    let sorted = rows.take(&rows.select(["label"]).unwrap().sorted_rows().unwrap());
    let project = chain(&sorted, "seed: 0");
    assert!(auc(&project) > 0.916);
    assert_eq!(project.table("model.importance").column("feature").unwrap().texts().unwrap(), ["x", "y", "noise"]);
    assert_near(&project.table("model.summary"), "overtrained", &[0.0]);
    assert!(auc(&chain(&sorted, PAPER)) > 0.89);
}

#[test]
fn models_have_the_same_bits_everywhere() {
    for settings in [PAPER, "folds: 2, cycles: 3, hidden: [20, 7], weight: 1 + noise"] {
        chain(&gaussians(1500, 1), settings).assert_same_bits("");
    }
}

#[test]
fn fewer_cycles_are_the_start_of_the_same_training() {
    let project = chain(&gaussians(1500, 1), PAPER);
    let four = project.csv("model.distributions");
    project.edit("cycles: 4", "cycles: 2");
    assert!(four.starts_with(&project.csv("model.distributions")));
    let counts = floats(&project.table("model.distributions"), "count");
    assert_eq!(counts.iter().sum::<f64>(), 2.0 * 1500.0);
}

#[test]
fn a_column_that_the_model_ignores_retrains_nothing() {
    let project = chain(&gaussians(600, 1), "cycles: 2");
    project.run("");
    project.write_table("rows.parquet", &gaussians(600, 1).with("extra", vec![1i32; 600]));
    assert_eq!(project.run(""), ["rows"]);
}

#[test]
fn folds_score_each_row_with_a_model_that_never_saw_its_event() {
    // The rows of an event are copies, and their label is random: only a leak could predict it.
    let copies: Vec<u32> = (0..900).map(|row| row % 300).collect();
    let events = gaussians(300, 1).with("event", (0..300).map(|event| (1u64 << 62) + event).collect::<Vec<_>>());
    let rows = events.with("label", (0..300).map(|event| event % 2 == 0).collect::<Vec<_>>()).take(&copies);
    let project = chain(&rows, "folds: 3, validation: 0, hidden: [64, 64], cycles: 200");
    project.write_table("fresh.parquet", &rows);
    assert_has(&project.cutflow("run").expect(0).stderr, "the model is overtrained");
    assert!((auc(&project) - 0.5).abs() < 0.1);
    project.edit("model: model}}", "model: model}, with: {average: true}}");
    assert!(auc(&project) > 0.85);
}

#[test]
fn unusable_features_are_named_with_their_count_and_first_row() {
    let spoilt = |rows: u64, places: [usize; 2]| {
        let mut y = floats(&gaussians(rows, 1), "y");
        (y[places[0]], y[places[1]]) = (f64::NAN, f64::INFINITY);
        gaussians(rows, 1).with("y", y)
    };
    let project = chain(&spoilt(600, [17, 400]), "cycles: 2");
    assert_has(&project.refusal(""), "`y` is NaN, infinite or null in 2 of 600 rows, first in row 17");
    project.write_table("rows.parquet", &gaussians(600, 1));
    project.write_table("fresh.parquet", &spoilt(140_000, [70_000, 139_000]));
    assert_has(&project.refusal(""), "`y` is NaN, infinite or null in 2 of 140000 rows, first in row 70000");
    project.edit("model: model}}", "model: model}, with: {allow_missing: true}}");
    assert_eq!(project.table("scored").column("score").unwrap().null_count(), 2);
}

#[test]
fn a_constant_feature_is_reported_and_does_no_harm() {
    for transform in ["transform: quantile", "transform: standard"] {
        let project = chain(&gaussians(3000, 1).with("noise", vec![0.1; 3000]), transform);
        assert_has(&project.cutflow("run").expect(0).stderr, "`noise` is the same in every row");
        assert!(auc(&project) > 0.91);
    }
}

#[test]
fn a_sample_that_teaches_nothing_is_refused() {
    let rows = gaussians(300, 1);
    assert_has(&chain(&rows, "label: x > 99").refusal(""), "there are no signal rows in the table");
    assert_has(&chain(&rows.take(&[]), "seed: 0").refusal(""), "no rows to learn from");
    assert_has(&chain(&rows, "weight: -1").refusal(""), "must add up to more than 0");
    assert_has(&chain(&rows, "label: event == 5").refusal(""), "use more events");
    assert_has(&chain(&rows, "hidden: [1e6]").refusal(""), "from 1 to 1024 neurons");
    assert_has(&chain(&rows, "seed: 0").edit("noise]", "label]").refusal(""), "`label` is the label");
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn the_defaults_match_boosted_trees_on_alice_candidates() {
    let project = Project::new(&format!(
        "
stages:
  v0s: {{uses: read, with: {{path: {:?}}}}}
  marked: {{uses: label, in: v0s, with: {{signal: true_pdg != 0, event: none}}}}
  model:
    uses: train
    in: marked
    with:
      features: [fV0radius, fDistOverTotMom, fV0CosPA, fChi2V0, fDcaNeg2PrimaryVertex, fDcaPos2PrimaryVertex, fDcaV0daughters]
      method: network
      folds: 5
      event: none
  scored: {{uses: score, in: {{table: marked, model: model}}}}
  roc: {{uses: scan, in: scored}}",
        test_data("alice-v0s/v0s.parquet")
    ));
    // scikit-learn's boosted trees reach 0.956 +- 0.005 in five folds.
    assert!(auc(&project) > 0.953, "{}", auc(&project));
}
