//! How much a run prints.

use super::{chain, with_csv};
use crate::project::{Project, assert_has};

/// Thirty stages that all depend on one parameter.
fn many_stages() -> Project {
    let stage = |n| format!("  s{n}: {{uses: select, in: data, with: {{cuts: [x > $params.low + {n}]}}}}\n");
    let stages: String = (0..30).map(stage).collect();
    with_csv("x\n1\n100\n", &format!("{stages}params: {{low: 0}}"))
}

#[test]
fn a_first_run_names_no_stage_that_was_quick() {
    let said = many_stages().cutflow("run").expect(0).stderr;
    assert_has(&said, "31 stages: 31 ran");
    assert!(!said.contains("has not run before") && said.lines().count() < 10, "{said}");
}

#[test]
fn verbose_lists_every_stage_as_it_ends_and_at_the_end() {
    let said = many_stages().cutflow("run --verbose").expect(0).stderr;
    assert_eq!(said.matches("it has not run before").count(), 31, "{said}");
    assert_has(&said, "[31/31]");
}

#[test]
fn progress_counts_a_figure_as_part_of_its_stage() {
    let stage = "  h: {uses: histogram, in: data, with: {column: x, edges: [0, 5]}}\npublish: {h.svg: h.figure}";
    let said = with_csv("x\n1\n", stage).cutflow("run --verbose").expect(0).stderr;
    assert_has(&said, "[2/2] h.figure");
    assert_has(&said, "2 stages: 2 ran");
}

#[test]
fn an_instance_with_a_very_long_name_is_listed() {
    let runs = Vec::from_iter((100_000..110_000).map(|run: u32| run.to_string())).join(", ");
    let stage = format!("  s: {{uses: select, in: data, foreach: {{runs: [[{runs}]]}}, with: {{cuts: [x > 0]}}}}");
    assert_has(&with_csv("x\n1\n", &stage).cutflow("run --verbose").expect(0).stderr, "2 stages: 2 ran");
}

#[test]
fn a_rerun_gives_reasons_and_says_where_the_rest_are() {
    let project = many_stages();
    project.run("");
    let said = project.cutflow("run -S low=1").expect(0).stderr;
    assert_eq!(said.matches(" → ").count(), 16, "{said}");
    assert_has(&said, "and 14 more, which --verbose lists");
    assert_eq!(project.cutflow("run -v -S low=2").expect(0).stderr.matches(" → ").count(), 30);
}

#[test]
fn a_rerun_names_the_new_and_the_cached_stages() {
    let project = chain();
    project.run("");
    project.edit("  total:", "  few: {uses: select, in: cut, with: {cuts: [x > 2]}}\n  total:");
    let said = project.cutflow("run").expect(0).stderr;
    assert_has(&said, "new      few\n");
    assert_has(&said, "cached   data, cut, total\n");
}
