//! What provenance.json and origin files record of the inputs.

use cutflow_table::Frame;

use crate::project::{Project, assert_has};

const PIPELINE: &str = "
stages:
  data: {uses: read, with: {path: data.arrow}}
  notes: {uses: read, with: {path: notes.csv}}
  total: {uses: aggregate, in: data, with: {values: {sum: sum(x)}}}
  other: {uses: aggregate, in: data, with: {values: {sum: sum(y)}}}
publish: {total.csv: total}
checks: {total: {reference: total.csv}}";

/// Each change is of one value, in a file that is too large to be known by all its bytes.
fn write_data(project: &Project, x: f64, unread: f64) {
    let column = |odd_one| (0..20_000).map(|row| if row == 777 { odd_one } else { 1.0 }).collect::<Vec<f64>>();
    let table = Frame::new(20_000).with("x", column(x)).with("y", column(1.0)).with("unread", column(unread));
    project.write_table("data.arrow", &table);
}

#[test]
fn a_columnar_file_is_recorded_by_the_columns_that_are_read() {
    let project = Project::new(PIPELINE);
    project.write("notes.csv", "a\n1\n");
    let inputs = |x, unread| {
        write_data(&project, x, unread);
        project.run("");
        let provenance = project.read("results/pipeline/provenance.json");
        serde_json::from_str::<serde_json::Value>(&provenance).unwrap()["inputs"].take()
    };
    let first = inputs(2.0, 2.0);
    assert_eq!(first["notes.csv"], blake3::hash(b"a\n1\n").to_string());
    assert_eq!(first["data.arrow"]["columns"], serde_json::json!(["x", "y"]));
    assert_eq!(inputs(2.0, 2.0), first, "a cached run records the same");
    assert_ne!(inputs(3.0, 2.0)["data.arrow"]["stored_bytes"], first["data.arrow"]["stored_bytes"]);
}

#[test]
fn one_changed_value_is_noticed_by_check_and_by_moved() {
    let project = Project::new(PIPELINE);
    write_data(project.write("notes.csv", "a\n1\n"), 2.0, 2.0);
    project.cutflow("check --update").expect(0);
    assert!(!project.read("total.origin.json").contains("column y"));
    write_data(&project, 3.0, 2.0);
    assert_has(&project.cutflow("check").expect(1).stdout, "stored column x: ");

    project.edit("{total.csv: total}", "{all.parquet: data}").run("");
    write_data(&project, 3.0, 5.0);
    assert_has(&project.cutflow("run --moved").expect(0).stdout, "may differ");
}

#[test]
fn a_trace_is_not_written_over_an_input() {
    let project = Project::new(PIPELINE);
    write_data(project.write("notes.csv", "a\n1\n"), 2.0, 2.0);
    assert_has(&project.refusal("total --trace notes.csv"), "notes.csv is read by this pipeline");
    assert_eq!(project.read("notes.csv"), "a\n1\n");
}
