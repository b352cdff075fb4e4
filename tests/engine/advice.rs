//! A new user's mistakes, each of which must be told what to do next.

use super::*;
use crate::project::assert_has;

#[test]
fn a_mistake_in_the_file_is_one_error_with_advice() {
    for (from, to, advice) in [
        ("read, with: {path: data/*.parquet}", "read, path: a.csv", "a setting of `read`. Indent it under `with`"),
        ("publish:", "more: {uses: read}\npublish:", "a stage. Indent it under `stages`"),
        ("{low: 0.5}", "\n  - low: 0.5", "with no dash"),
        ("{low: 0.5}", "{low: }", "a parameter in this expression is empty"),
        ("$params.low", "low", "write `$params.low`"),
        ("data/*.parquet", "$params.low", "it is `0.5`. Change it under `params`, or with -S low="),
        ("data/*.parquet", "*.parquet", "Put a glob that starts with `*` in quotes"),
        (", with: {path: data/*.parquet}", "", "`cutflow stages read` describes"),
        ("in: data", "in: data/a.parquet", "A file is a stage of its own"),
        ("uses: select", "uses:select", "needs a space after its colon"),
        ("    in: data", "\u{a0}   in: data\n    x: y", "no-break spaces"),
        ("r < 100}", "r < 100", "Close the bracket at line 10"),
        ("{r: 'hypot(x, y)'}", "\n        r: |x|", "write `abs(x)`"),
        ("in: data", "in: data\n    description: \"$\\pi$\"", "Put TeX in 'single quotes'"),
        ("in: data", "in: data\n    description: \"$\\beta$\"", "Put TeX in 'single quotes'"),
        ("publish:", "---\npublish:", "Remove the `---`"),
        ("cut.csv: cut", "cut: cut.csv", "the file's name comes first: `cut.csv: cut`"),
        ("publish:", "checks: {sane: {assert: sum > 0}}\npublish:", "unless it says `stage: NAME`"),
    ] {
        let said = chain().edit(from, to).refusal("");
        assert_has(&said, advice);
        assert_eq!(said.matches("error: ").count(), 1, "{said}");
    }
}

#[test]
fn the_command_that_is_advised_for_an_unknown_column_prints_the_columns() {
    let project = with_csv(
        &format!("{}\n{}", Vec::from_iter((0..30).map(|n| format!("c{n}"))).join(","), ["1"; 30].join(",")),
        "  cut: {uses: select, in: data, with: {cuts: momentum > 1}}",
    );
    let said = project.write("p.YAML", project.read("pipeline.yaml")).refusal("p.YAML");
    let advised = said.rsplit_once("`cutflow ").unwrap().1.split('`').next().unwrap();
    assert_has(&project.cutflow(advised).expect(0).stdout, " c29  1\n");
}

#[test]
fn a_mistake_on_the_command_line_is_told_what_was_meant() {
    let project = chain();
    project.write("other.yaml", CHAIN).write("bare.txt", "1 2\n3 4\n");
    for (arguments, advice) in [
        ("run other", "write `other.yaml`"),
        ("run othr.yaml", "Did you mean `other.yaml`?"),
        ("run cut other.yaml", "before any stages"),
        ("run justice1996", "`cutflow init justice1996`"),
        ("run pipelines/k0s.yaml", "`cutflow init k0s`"),
        ("run data/a.parquet", "`cutflow init --from data/a.parquet`"),
        ("run low=1", "`-S low=1`"),
        ("run --low 1", "'-S low=VALUE'"),
        ("run -S stages.cut.with.limit=1", "-S sets only `params`"),
        ("other.yaml", "'cutflow run other.yaml'"),
        ("diff", "`-S NAME=VALUE` or `--rev GIT_REV`"),
        ("show gone.root", "there is no file gone.root"),
        ("show bare.txt", "--names"),
        ("init a.root", "`cutflow init --from a.root`"),
        ("init data", "`-o data/pipeline.yaml`"),
    ] {
        assert_has(&project.cutflow(arguments).expect(2).stderr, advice);
    }
    std::fs::remove_file(project.path("pipeline.yaml")).unwrap();
    assert_has(&project.refusal(""), "Name a pipeline: other.yaml");
}

#[test]
fn warnings_that_differ_only_in_numbers_are_one_line_and_all_in_json() {
    let stages = "  cut: {uses: select, in: data, foreach: {n: [1, 2, 3]}, with: {limit: $item.n}}
  drawn: {uses: histogram, in: cut, foreach: {c: [x1, x2]}, with: {column: $item.c, range: [0, 1]}}";
    let outcome = with_csv("x1,x2\nnan,nan\n1,1\n1,1\n", stages).cutflow("run --json").expect(0);
    let lines: Vec<&str> = outcome.stderr.lines().filter(|line| line.contains("NaN or missing")).collect();
    assert_eq!(lines.len(), 2, "{}", outcome.stderr);
    assert_has(lines[0], "(and 2 more with other numbers): `x1` is in no bin for 1 of 1 values");
    assert_eq!(outcome.stdout.matches("NaN or missing").count(), 6);
}
