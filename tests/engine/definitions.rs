//! A definition is computed when something reads it, for the rows that passed.

use super::*;
use crate::project::assert_has;

/// Three parts.
const ROWS: usize = 150_000;

fn with_rows(stages: &str) -> Project {
    let project = Project::new(&format!("stages:\n  data: {{uses: read, with: {{path: a.arrow}}}}\n{stages}\n"));
    project.write_table("a.arrow", &rows(0, ROWS));
    project
}

#[test]
fn one_that_nothing_reads_costs_nothing_and_reruns_nothing() {
    let project = with_rows(
        "  cut: {uses: select, in: data, with: {define: {a: exp(x), b: exp(y)}}}
  total: {uses: aggregate, in: cut, with: {values: {sum: sum(a)}}}",
    );
    let trace = project.traced("run -j1");
    assert_eq!([trace.spans("decode"), trace.spans("define")], ["a.arrow: x ×3", "a ×3"]);
    assert!(project.files(".cutflow/cutflow-v1").values().all(|bytes| bytes.len() < 10_000));
    assert_eq!(project.edit("exp(y)", "exp(-y)").traced("run").tasks(), "");
    assert_eq!(project.edit("exp(x)", "exp(-x)").traced("run").tasks(), "total ×3");
}

#[test]
fn columns_that_several_stages_read_come_from_one_program() {
    let project = with_rows(
        "  cut: {uses: select, in: data, with: {define: {a: exp(x), b: exp(x) + y}, cuts: [y > 0]}}
  one: {uses: aggregate, in: cut, with: {values: {sum: sum(a)}}}
  two: {uses: aggregate, in: cut, with: {values: {sum: sum(b)}}}",
    );
    assert_eq!(project.traced("run -j1").spans("define"), "#cut0 ×3, a ×3, b");
}

#[test]
fn one_that_a_cut_uses_is_not_computed_again() {
    let project = with_rows(
        "  cut: {uses: select, in: data, with: {define: {a: 2 * x + y}, cuts: [a > 7]}}
  total: {uses: aggregate, in: cut, with: {values: {sum: sum(a)}}}",
    );
    assert_eq!(project.traced("run -j1").spans("define"), "#cut0 ×3");
    let values = (0..ROWS).map(|row| (row % 10) as f64 / 2.0 + (row % 7) as f64);
    assert_eq!(project.csv("total"), format!("sum\n{:?}\n", values.filter(|&a| a > 7.0).sum::<f64>()));
}

#[test]
fn a_failure_counts_only_in_rows_that_passed_and_names_the_column() {
    let stage =
        "  cut: {uses: select, in: data, with: {define: {y: x * 2**62}, cuts: [x < 2]}}\npublish: {cut.csv: cut}";
    let project = with_csv("x\n1\n4\n", stage);
    project.run("");
    assert_eq!(project.csv("cut"), format!("x,y\n1,{}\n", 1_i64 << 62));
    let message = project.edit("x < 2", "x < 5").refusal("");
    assert_has(&message, "in `y`, which an earlier stage defines");
    assert_has(&message, "an integer is too large");
}

#[test]
fn a_long_chain_of_them_is_read_at_its_end() {
    const STAGES: usize = 3_000;
    let mut stages = "  s0: {uses: select, in: data}\n".to_owned();
    for stage in 1..=STAGES {
        stages += &format!("  s{stage}: {{uses: select, in: s{}, with: {{define: {{x: x + 1}}}}}}\n", stage - 1);
    }
    let project = with_csv("x\n1\n", &format!("{stages}publish: {{end.csv: s{STAGES}}}"));
    project.run("");
    assert_eq!(project.read("results/pipeline/end.csv"), format!("x\n{}\n", STAGES + 1));
}
