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

#[test]
fn a_cut_guards_those_after_it() {
    let project = Project::new(
        "stages:
  data: {uses: read, with: {path: a.jsonl}}
  cut: {uses: select, in: data, with: {cuts: [len(a) == len(b), n < $params.n, sum(a * b) > 2]}}
params: {n: 0}",
    );
    let rows =
        [("[1, 2]", "[1]"), ("[3]", "[1]"), ("[1]", "[1]"), ("[null]", "[1]"), ("[2, 2]", "[1, 1]"), ("[9]", "[1]")];
    let line = |(n, (a, b))| format!("{{\"n\": {n}, \"a\": {a}, \"b\": {b}}}\n");
    project.write("a.jsonl", String::from_iter(rows.into_iter().enumerate().map(line)));
    for (limit, passed, unknown) in [(0, 0, 0), (2, 1, 0), (4, 1, 1), (9, 3, 1)] {
        project.edit("params: {n: ", &format!("params: {{n: {limit}, was{limit}: ")).run("");
        let flow = project.table("cut.cutflow");
        let last = |column| flow.floats(column).unwrap()[3];
        assert_eq!([last("passed"), last("unknown")], [passed, unknown].map(f64::from));
    }
}

#[test]
fn a_cut_on_lists_is_computed_only_for_the_few_rows_that_reach_it() {
    let project = with_rows(
        "  cut: {uses: select, in: data, with: {cuts: [y == 0, sum(list) > 5, x > 0]}}
  total: {uses: aggregate, in: cut, with: {values: {rows: count()}}}",
    );
    let offsets = Vec::from_iter((0..=ROWS).map(|row| 2 * row));
    let list = cutflow_table::Column::from_lists(&offsets, Vec::from_iter((0..2 * ROWS).map(|item| (item % 5) as f64)));
    project.write_table("a.arrow", &rows(0, ROWS).with("list", list));
    assert_eq!(project.traced("run -j1").spans("define"), "#cut0 ×3, #cut1 #cut2 ×3");
    let passes = |row: &usize| row.is_multiple_of(7) && 2 * row % 5 + (2 * row + 1) % 5 > 5 && !row.is_multiple_of(10);
    assert_eq!(project.csv("total"), format!("rows\n{}\n", (0..ROWS).filter(passes).count()));
}
