//! YAML as people type it, and mistakes found before any work.

use super::*;
use crate::project::assert_has;

const CSV: &str = "px,py,y,n,no,on,tag\n3,4,1,0,1,1,007\n0,1,0,1,0,1,x7\n";

fn selecting(with: &str) -> Project {
    with_csv(CSV, &format!("  cut:\n    uses: select\n    in: data\n    with:\n      {with}"))
}

#[test]
fn numbers_are_numbers_however_they_are_written() {
    let project = selecting("{cuts: [px > $params.small], limit: $params.count}\nparams: {small: 1e-3, count: 2.5e5}");
    assert_eq!(project.table("cut").rows(), 1);
    assert_eq!(project.table("cut -S small=-1e-3 -S count=2e0").rows(), 2);
    assert_eq!(project.table("cut -S small=-inf -S count=1_000").rows(), 2);
    assert_has(&project.refusal("-S count=2.5"), "expected an integer");
    assert_has(&project.refusal("-S count=many"), "`count` is a number");
    project.edit("limit: $params.count", "limit: $params.count / 2.5e5");
    assert_eq!(project.table("cut -S small=-1").rows(), 1);
}

#[test]
fn words_that_old_yaml_takes_for_booleans_are_text() {
    assert_eq!(selecting("{keep: [y, n, no, on], cuts: [no, on], define: {y: n}}").csv("cut"), "y,n,no,on\n0,0,1,1\n");
}

#[test]
fn a_text_parameter_stays_text_and_is_never_source() {
    let project = selecting("{cuts: [tag == $params.sample], keep: tag}\nparams: {sample: x7}");
    assert_eq!(project.csv("cut -S sample=007"), "tag\n\"007\"\n");
    assert_eq!(project.csv("cut -S sample=\"||true||\""), "tag\n");
}

#[test]
fn a_parameter_is_a_literal_inside_an_expression_and_an_expression_on_its_own() {
    let project = selecting(
        "{define: {v: $params.x**2, w: $params.whole}, cuts: px in $params.list, keep: [v, w]}\nparams: {x: -2, list: [3, 5], whole: px + $params.x}",
    );
    assert_eq!(project.csv("cut"), "v,w\n4,1\n");
}

#[test]
fn a_mistake_shows_its_place_and_the_nearest_name() {
    for (with, place, advice) in [
        ("cuts: [px > 1]\n      cuts: [py > 1]", "8:7", "the key `cuts` is given twice"),
        ("cutz: [px > 1]", "7:7", "Did you mean `cuts`?"),
        ("cuts: [py > 0, PX > 1]", "7:22", "Did you mean `px`?"),
        ("cuts:\n        - hypot(px, py) > 1\n        - tag > 1", "9:11", "is text"),
        ("cuts: [hypot(px, py) > 1]", "7:14", "in quotes"),
        ("define: {pt: hypot(px, py)}", "7:20", "in quotes"),
        ("cuts:\n        - !on", "8:11", "in quotes"),
        ("cuts:\n        - ! on", "8:11", "in quotes"),
        ("cuts:\n        - !(px > 1)", "8:", "in quotes"),
        ("cuts:\n        a: !on && no", "8:", "in quotes"),
        ("cuts: [px in [1, 2]]", "7:20", "in quotes"),
        ("cuts: [px > $params.lwo]\nparams: {low: 1}", "7:14", "Did you mean `low`?"),
        ("limit: many", "7:14", "expected an integer"),
        ("cuts: $params.a\nparams: {a: $params.b, b: $params.a}", "7:13", "leads back to itself"),
    ] {
        let said = selecting(with).refusal("");
        assert_has(&said, &format!("pipeline.yaml:{place}"));
        assert_has(&said, advice);
    }
    assert_has(&selecting("{}\nparams: {cuts: {pt: 1}}").refusal("-S cuts.ptt=2"), "Did you mean `cuts.pt`?");
}

#[test]
fn every_faulty_stage_is_reported_at_once_and_nothing_runs() {
    let project = chain();
    let stages = "  a: {use: select}
  b: {uses: fit_vo}
  c: {uses: select, in: dat, with: {kep: x}}
  d: {uses: select, in: cut, with: {cuts: [rr > 1]}}
  e: {uses: select, in: cut.cutflo}
  f: {uses: select, in: g}
  g: {uses: select, in: f}
  h: {uses: select, in: {table: cut, best: total}, with: {cuts: [x > $in.best.summ]}}
  i: {uses: select}
publish: {cut.png: cut, ";
    let said = project.edit("publish: {", stages).refusal("");
    for advice in [
        "`uses`?",
        "`fit_v0`?",
        "`data`?",
        "`keep`?",
        "`r`?",
        "`cutflow`?",
        "cycle: f needs g needs f",
        "`sum`?",
        "needs the input `table`",
        "cannot be saved",
    ] {
        assert_has(&said, advice);
    }
    assert_eq!(said.matches("error: ").count(), 10, "{said}");
    assert_has(&said, "d: {uses: select, in: cut, with: {cuts: [rr > 1]}}");
    assert!(!said.contains(" ran") && !project.path("results").exists());
}

#[test]
fn anchors_merges_crlf_and_a_byte_order_mark_work() {
    let project = with_csv(
        CSV,
        "  a: &base {uses: select, in: data, with: {cuts: [px > 1]}}\n  b:\n    <<: *base\n    with: {cuts: [px >= 0]}\n  c: *base",
    );
    project.write("pipeline.yaml", format!("\u{feff}{}", project.read("pipeline.yaml").replace('\n', "\r\n")));
    assert_eq!(["a", "b", "c"].map(|stage| project.table(stage).rows()), [1, 2, 1]);
    assert_has(&project.edit("px >= 0", "pz >= 0").refusal(""), "pipeline.yaml:6:19");
}

#[test]
fn bombs_are_refused_with_the_limit() {
    let level = |name: &str, item: &dyn Fn(usize) -> String| {
        (1..12)
            .map(|n| format!("  l{n}: {}[{}]\n", name.replace('N', &n.to_string()), vec![item(n - 1); 9].join(", ")))
            .collect::<String>()
    };
    let aliases = format!("{{}}\nparams:\n  l0: &l0 [1]\n{}", level("&lN ", &|n| format!("*l{n}")));
    assert_has(&selecting(&aliases).refusal(""), "limit of");
    let references =
        format!("cuts: px in $params.l11\nparams:\n  l0: [1]\n{}", level("", &|n| format!("$params.l{n}")));
    assert_has(&selecting(&references).refusal(""), "limit of");
    let axis = "{from: 1, to: 1000}";
    for foreach in [format!("{{a: {axis}, b: {axis}, c: {axis}}}"), "{a: {from: 1, to: 1e9}}".to_owned()] {
        assert_has(&selecting(&format!("{{}}\n    foreach: {foreach}")).refusal(""), "limit of 500000");
    }
}

#[test]
fn an_included_file_is_merged_and_this_one_wins() {
    let project = chain();
    project.write("lib/base.yaml", CHAIN);
    project.write("pipeline.yaml", "include: [lib/base.yaml]\nparams: {low: 2}\nstages:\n  cut: {with: {cuts: {near: null, high: y == 6}}}\npublish: {cut.csv: null}");
    assert!(project.csv("cut.cutflow").lines().map(|line| line.split(',').take(2).collect::<Vec<_>>().join("=")).eq([
        "cut=passed",
        "all=1000",
        "flight=100",
        "high=14"
    ]));
    project.run("");
    assert!(!project.path("results/pipeline/cut.csv").exists());
    project.write("lib/base.yaml", CHAIN.replace("hypot(x, y)", "hypot(x, z)"));
    assert_has(&project.refusal(""), "lib/base.yaml:9:19");
    project.write("lib/base.yaml", "include: ../pipeline.yaml");
    assert_has(&project.refusal(""), "includes the one that includes it");
}
