//! Splits, folds and matches go by a table's events, and by nothing else about its files.

use std::fs;

use super::{assert_near, floats, gaussians, project};
use crate::project::{Project, assert_has, repository};

#[test]
fn a_row_keeps_its_fold_and_its_side_when_other_files_join_the_list() {
    let project = Project::new(
        "params: {files: [b.parquet]}
stages:
  training: {uses: read, with: {path: b.parquet, index: true}}
  model: {uses: train, in: training, with: {features: [x, noise], folds: 3, trees: 5}}
  rows: {uses: read, with: {path: $params.files, index: true}}
  scored: {uses: score, in: {table: rows, model: model}}
  split: {uses: label, in: scored, with: {signal: label}}
  ours: {uses: select, in: split.test, with: {cuts: [ours], keep: [entry, score]}}",
    );
    for (file, seed) in [("a.parquet", 1), ("b.parquet", 2)] {
        let rows = gaussians(600, seed).select(["x", "noise", "label"]).unwrap();
        project.write_table(file, &rows.with("ours", vec![seed == 2; 600]));
    }
    let alone = project.csv("ours");
    assert!(alone.lines().count() > 100);
    assert_eq!(project.csv("ours -S files=[a.parquet,b.parquet]"), alone);
}

#[test]
fn the_entries_of_two_text_files_are_split_independently() {
    let project = Project::new(
        "stages:
  rows: {uses: read, with: {path: [a.csv, b.csv], index: true}}
  split: {uses: label, in: rows, with: {signal: label, test_fraction: 0.5}}
  entries: {uses: aggregate, in: split.test, with: {by: [entry], event: none, values: {files: count()}}}",
    );
    for (file, seed) in [("a.csv", 1), ("b.csv", 2)] {
        project.write_table(file, &gaussians(400, seed).select(["x", "label"]).unwrap());
    }
    // Half of the entries are in the test sample in just one file, give or take 10.
    let in_one_file = floats(&project.table("entries"), "files").into_iter().filter(|&files| files == 1.0).count();
    assert!(in_one_file.abs_diff(200) < 40, "{in_one_file}");
}

#[test]
fn without_an_id_a_split_does_not_depend_on_the_order_of_columns_or_on_the_index() {
    let rows = gaussians(300, 1);
    let project = project(&rows, "\n  split: {uses: label, in: rows, with: {signal: label, event: none}}");
    let expected = floats(&project.table("split.test"), "x");
    project.write_table("rows.parquet", &rows.select(["label", "noise", "y", "x", "event"]).unwrap());
    assert_eq!(floats(&project.table("split.test"), "x"), expected);
    project.edit("rows.parquet", "rows.parquet, index: true");
    assert_eq!(floats(&project.table("split.test"), "x"), expected);
}

#[test]
fn without_an_id_folds_do_not_depend_on_the_order_of_features() {
    let project = project(
        &gaussians(600, 1),
        "\n  model: {uses: train, in: rows, with: {features: [x, y], event: none, folds: 3, validation: 0, trees: 1}}",
    );
    // A classifier starts from the odds of the classes among its training rows, whatever the features.
    let offsets = || {
        project.cutflow("show pipeline.yaml model -o model.json").expect(0);
        let model: serde_json::Value = serde_json::from_str(&project.read("model.json")).unwrap();
        [0, 1, 2].map(|fold| model["classifiers"][fold]["offsets"][0].as_f64().unwrap())
    };
    let expected = offsets();
    project.edit("[x, y]", "[y, x]");
    assert_eq!(offsets(), expected);
}

#[test]
fn a_model_with_folds_refuses_a_table_whose_id_is_formed_otherwise() {
    let project = project(
        &gaussians(600, 1),
        "
  model: {uses: train, in: rows, with: {features: [x], folds: 2, trees: 2}}
  data: {uses: read, with: {path: data.csv}}
  scored: {uses: score, in: {table: data, model: model}}",
    );
    project.write("data.csv", "run,event,x\n1,1,0.5\n");
    assert_has(&project.refusal(""), "folds go by the event id [event], but this table's id is [run, event]");
    project.write("data.csv", "x\n0.5\n");
    assert_has(&project.refusal(""), "this table has no id");
    assert_eq!(project.edit("model: model}", "model: model}, with: {average: true}").table("scored").rows(), 1);
}

#[test]
fn models_of_version_1_score_each_row_as_they_did_unless_their_folds_went_by_a_place_in_a_list() {
    let project = Project::new(
        "params: {model: by_event}
stages:
  rows: {uses: read, with: {path: rows.csv, index: true}}
  scored: {uses: score, in: rows, with: {model: '${params.model}.json'}}",
    );
    // The last two columns of the rows are the scores that release 0.1.0 gave them.
    for file in ["rows.csv", "by_event.json", "by_features.json", "by_entry.json"] {
        project.write(file, fs::read(repository("tests/learning/version_1").join(file)).unwrap());
    }
    for model in ["by_event", "by_features"] {
        let scored = project.table(&format!("scored -S model={model}"));
        assert_eq!(floats(&scored, "score"), floats(&scored, model));
    }
    assert_has(&project.refusal("-S model=by_entry"), "a file's place in a list");
}

#[test]
fn models_of_version_2_score_each_row_as_they_did() {
    let project = Project::new(
        "params: {model: trees, contributions: false}
stages:
  rows: {uses: read, with: {path: rows.csv}}
  scored: {uses: score, in: rows, with: {model: '${params.model}.json', contributions: $params.contributions}}",
    );
    // The last three columns of the rows are the scores of the program that wrote the models.
    for file in ["rows.csv", "trees.json", "network.json", "cuts.json"] {
        project.write(file, fs::read(repository("tests/learning/version_2").join(file)).unwrap());
    }
    for model in ["trees", "network", "cuts"] {
        let scored = project.table(&format!("scored -S model={model}"));
        assert_eq!(floats(&scored, "score"), floats(&scored, model));
    }
    assert_has(&project.refusal("-S contributions=true"), "contributions need trees that record");
}

#[test]
fn two_labelled_tables_do_not_merge_their_events() {
    let project = Project::new(
        "stages:
  signal: {uses: read, with: {path: signal.csv}}
  background: {uses: read, with: {path: background.csv}}
  labelled: {uses: label, in: {signal: signal, background: background}}
  best: {uses: select, in: labelled, with: {best: {highest: pt}}}",
    );
    project.write("signal.csv", "event,pt\n1,10\n2,11\n").write("background.csv", "event,pt\n1,20.5\n2,21\n");
    assert_has(&project.refusal(""), "is in two");
    project.edit("{highest: pt}", "{highest: pt}, event: [label, event]");
    assert_eq!(floats(&project.table("best"), "pt"), [10.0, 11.0, 20.5, 21.0]);
    project.write("background.csv", "run,event,pt\n1,1,20\n2,1,21\n");
    assert_has(&project.refusal(""), "`signal` has the event id [event], and `background` [run, event]");
}

#[test]
fn a_scan_never_merges_the_particles_of_two_files_or_two_runs() {
    let project = Project::new(
        "stages:
  rows: {uses: read, with: {path: [a.csv, b.csv], index: true}}
  curve: {uses: scan, in: rows, with: {match: [event, particle], thresholds: [0.5]}}",
    );
    let write = |column: &str| {
        project.write("a.csv", format!("{column},event,particle,label,score\n1,1,1,1,0.9\n1,2,1,1,0.1\n"));
        project.write("b.csv", format!("{column},event,particle,label,score\n2,1,1,1,0.1\n2,2,1,1,0.9\n"));
    };
    write("run");
    assert_near(&project.table("curve"), "efficiency", &[0.5]);
    write("period");
    assert_has(&project.refusal(""), "is in two");
    assert_near(&project.edit("thresholds", "by: period, thresholds").table("curve"), "efficiency", &[0.5, 0.5]);
}
