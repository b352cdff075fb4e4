//! `show`, `dag`, `stages`, and how the program behaves in a shell.

use std::process::Stdio;

use super::*;
use crate::project::{Outcome, assert_has};

#[test]
fn show_prints_data_on_stdout_and_the_rest_on_stderr() {
    let outcome = chain().cutflow("show pipeline.yaml cut --rows 1").expect(0);
    assert_eq!(outcome.stdout, " event     x  y       r\n------------------------\n     0  0.75  3  3.0923\n");
    assert_has(&outcome.stderr, "It has 700 rows");
    assert!(!outcome.stderr.contains('\x1b'));
}

#[test]
fn dag_draws_each_stage_once_in_every_format() {
    let project = chain();
    project.edit("  total: {", "  total: {foreach: {n: [1, 2]}, ").edit("total.json: total", "total.json: total@*");
    let dag = |format: &str| project.cutflow(&format!("dag --format {format}")).expect(0).stdout;
    assert_eq!(dag("terminal"), "data   read\ncut    select               ← data\ntotal  aggregate ×2 over n  ← cut\n");
    assert_has(&dag("dot"), "n1 -> n2;");
    assert_has(&dag("mermaid"), "n0[\"data<br/>read\"]");
    assert_has(&dag("svg"), "<svg");
}

#[test]
fn stages_describes_each_setting_from_the_code() {
    let project = Project::new("");
    assert_has(&project.cutflow("stages").expect(0).stdout, "fit_v0");
    assert_has(&project.cutflow("stages read").expect(0).stdout, "path (list of text)");
    assert_has(&project.cutflow("stages fit_curve").expect(0).stdout, "model (expression, required)");
    assert_has(&project.cutflow("stages fit_vo").expect(2).stderr, "Did you mean `fit_v0`?");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let project = chain();
    project.run("");
    let mut show =
        project.command("show cut --rows 1000").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(show.stdout.take());
    let output = show.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn the_cache_follows_its_variable_and_a_wrong_instruction_set_is_refused() {
    let project = chain();
    Outcome::of(project.command("run").env("CUTFLOW_CACHE", "elsewhere")).expect(0);
    assert!(!project.path(".cutflow").exists());
    assert_eq!(project.run("--cache elsewhere"), NOTHING);
    assert_has(
        &Outcome::of(project.command("run").env("CUTFLOW_SIMD", "sse")).expect(2).stderr,
        "scalar, avx2 or avx512",
    );
}
