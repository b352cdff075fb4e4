//! `foreach`, inherited axes, selectors and values from other stages.

use super::*;
use crate::project::assert_has;

fn fanned(rest: &str) -> Project {
    let stages = "  scaled:
    uses: select
    in: data
    foreach: {factor: [2, 3], species: {k0s: {pdg: 310}, lambda: {pdg: 3122}}}
    with: {define: {v: x * $item.factor + $item.species.pdg}, keep: v}
";
    with_csv("x\n1\n", &format!("{stages}{rest}"))
}

#[test]
fn axes_multiply_and_are_inherited_with_their_items() {
    let project = fanned(
        "  next: {uses: select, in: scaled@factor=2.0, foreach: {n: [0.5]}, with: {define: {v: v + $item.n, s: ($item.species)}}}",
    );
    assert_eq!(
        project.run(""),
        [
            "data",
            "next@species=k0s@n=0.5",
            "next@species=lambda@n=0.5",
            "scaled@factor=2@species=k0s",
            "scaled@factor=2@species=lambda"
        ]
    );
    assert_eq!(project.csv("next@*"), "species,n,v,s,pdg\nk0s,0.5,312.5,k0s,310\nlambda,0.5,3124.5,lambda,3122\n");
}

#[test]
fn stacking_one_axis_makes_it_a_typed_column_and_leaves_the_others() {
    let project = fanned(
        "  all: {uses: select, in: scaled@factor=*, with: {cuts: [factor > 2]}}\npublish:\n  ${item.species}/all.json: all",
    );
    project.run("");
    assert_eq!(project.read("results/pipeline/lambda/all.json"), "[\n  {\"factor\":3,\"v\":3125}\n]\n");
    assert_has(
        &project.edit("${item.species}/", "").refusal(""),
        "more than one result would be published as `all.json`",
    );
}

#[test]
fn inputs_that_share_an_axis_are_matched_by_value() {
    let project = fanned(
        "  shift: {uses: select, in: data, foreach: {factor: [3, 2]}, with: {define: {by: 1000 * $item.factor}}}
  both: {uses: select, in: {table: scaled@species=k0s, shift: shift}, with: {define: {v: v + $in.shift.by}}}",
    );
    assert_eq!(project.csv("both@*"), "factor,v\n2,2312\n3,3313\n");
    assert_has(&project.edit("[3, 2]", "[4]").refusal(""), "none of its items");
}

#[test]
fn items_can_name_inputs_and_other_axes() {
    let project = fanned(
        "  pick:
    uses: select
    foreach: {case: $params.cases, bin: {edges: $item.case.edges}}
    in: ${item.case.stage}@factor=$item.case.factor@species=k0s
    with: {define: {width: $item.bin.hi - $item.bin.lo}}
params:
  cases: {a: {stage: scaled, factor: 2, edges: [1, 2, 4]}, b: {stage: scaled, factor: 3, edges: [0, .inf]}}",
    );
    assert_eq!(
        project.csv("pick@*"),
        "case,bin,bin_lo,bin_hi,v,width,stage,factor\na,1-2,1.0,2.0,312,1.0,scaled,2\na,2-4,2.0,4.0,312,2.0,scaled,2\nb,0-inf,0.0,inf,313,inf,scaled,3\n"
    );
}

#[test]
fn a_sweep_runs_what_its_variants_share_once() {
    let project = chain();
    project
        .edit("    in: data\n", "    in: data\n    foreach: {low: {from: 0, to: 0.3, step: 0.1}}\n")
        .edit("$params.low", "$item.low");
    project.edit("{cut.csv: cut, flow.md: cut.cutflow, total.json: total}", "{total.csv: total@*}");
    let ran = project.run("-j1");
    assert_eq!(ran[..5], ["cut@low=0", "cut@low=0.1", "cut@low=0.2", "cut@low=0.3", "data"]);
    // The first three cuts keep the same rows.
    assert_eq!(ran[5..], ["total@low=0", "total@low=0.3"]);
}

#[test]
fn a_wrong_selector_names_the_choices() {
    for (selector, advice) in [
        ("scaled@factor=400", "2, 3"),
        ("scaled@specie=k0s", "Its axes are: factor, species"),
        ("scaled@k0s", "is no selector"),
    ] {
        assert_has(&fanned(&format!("  next: {{uses: select, in: {selector}}}")).refusal(""), advice);
    }
}

#[test]
fn only_the_value_from_another_stage_enters_the_key() {
    let project = chain();
    project.edit("{sum: sum(r)}", "{sum: sum(r), top: max(x)}");
    project.edit(
        "publish:",
        "  last: {uses: select, in: {table: data, best: total}, with: {cuts: [x >= $in.best.top]}}\npublish:",
    );
    assert_eq!(project.table("last").rows(), 100);
    assert_eq!(project.run("-S low=1"), ["cut", "total"]);
    assert_has(
        &project.edit("best: total", "best: cut").edit("best.top", "best.r").refusal(""),
        "needs a table of one row, and input `best` has 700",
    );
}
