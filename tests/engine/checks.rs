//! A moved number fails `cutflow check`.

use super::*;
use crate::project::assert_has;

const TABLE: &str =
    "name,n,sigma,mean,mean_error\n007,9007199254740993,0.1,10.0,0.5\nb,2,0.30000000000000004,20.0,0.5\n";

fn checked(spec: &str) -> Project {
    with_csv(TABLE, &format!("checks:\n  data: {spec}"))
}

#[test]
fn a_reference_is_exact_once_it_is_stored() {
    let project = checked("{reference: ref/data.csv}");
    assert_has(&project.cutflow("check").expect(1).stdout, "Store it with `cutflow check --update`");
    project.cutflow("check --update").expect(0);
    assert_eq!(project.read("ref/data.csv"), TABLE.replacen("007", "\"007\"", 1));
    assert_eq!(project.cutflow("check --json").expect(0).json()["checks"][0]["passed"], true);
    for (from, to, said) in [
        ("0.30000000000000004", "0.3", "row 2 (name=b)  sigma   0.30000000000000004  0.3      exact"),
        ("9007199254740993", "9007199254740992", "9007199254740992"),
        ("20.0", "nan", "NaN"),
        ("20.0", "", "mean"),
        ("\nb,", "\nc,1,1,1,1\nb,", "(missing)"),
        (
            "b,2,0.30000000000000004,20.0,0.5\n",
            "b,2,0.30000000000000004,20.0,0.5\nb,2,0.30000000000000004,20.0,0.5\n",
            "row 3",
        ),
        ("sigma", "width", "(missing)"),
    ] {
        project.write("data.csv", TABLE.replace(from, to));
        assert_has(&project.cutflow("check").expect(1).stdout, said);
    }
    project.write("data.csv", TABLE.replace("20.0", "nan")).cutflow("check --update").expect(1);
}

#[test]
fn tolerances_hold_for_their_columns_only() {
    let project = checked("{reference: ref.csv, key: name, tolerance: {sigma: {rel: 0.1}, mean: {sigma: 2}}}");
    project.cutflow("check --update").expect(0);
    for (from, to, code) in
        [("0.1,", "0.109,", 0), ("0.1,", "0.111,", 1), ("10.0", "10.9", 0), ("10.0", "11.1", 1), ("b,2", "b,3", 1)]
    {
        project.write("data.csv", TABLE.replace(from, to)).cutflow("check").expect(code);
    }
    let lines: Vec<&str> = TABLE.lines().collect();
    project.write("data.csv", [lines[0], lines[2], lines[1]].join("\n")).cutflow("check").expect(0);
    assert_has(&project.edit("mean: {", "maen: {").cutflow("check").expect(2).stderr, "Did you mean `mean`?");
}

#[test]
fn published_numbers_are_compared_where_they_are_given_and_never_rewritten() {
    let project = checked("{published: paper.csv, key: name, tolerance: {abs: 0.5}}");
    project.write("paper.csv", "name;mean;sigma\nb;20,4;\n").cutflow("check").expect(0);
    project.write("paper.csv", "name,mean\nb,21\n").cutflow("check --update").expect(1);
    assert_eq!(project.read("paper.csv"), "name,mean\nb,21\n");
    assert_has(&project.edit("key:", "enforce: false, key:").cutflow("check").expect(0).stdout, "not enforced");
}

#[test]
fn an_assertion_holds_in_every_row_and_never_in_none() {
    let project = checked("{assert: [mean >= 10, sigma < 0.2]}");
    assert_has(
        &project.cutflow("check").expect(1).stdout,
        "`sigma < 0.2` fails in 1 of 2 rows, first in row 2, sigma = 0.30000000000000004",
    );
    project.edit("0.2", "0.4").cutflow("check").expect(0);
    assert_has(&project.write("data.csv", "mean,sigma\n").cutflow("check").expect(1).stdout, "the table is empty");
}

#[test]
fn a_failure_names_what_changed_since_in_every_format_and_in_the_report() {
    let project = chain();
    project.edit("publish: {", "  report: {uses: report, in: total}\nchecks: {'a<b': {stage: total, reference: total.csv}}\npublish: {report.html: report, ");
    project.cutflow("check --update").expect(0);
    assert_has(&project.read("results/pipeline/report.html"), "agrees with total.csv");
    project.edit("r < 100", "r < 5").write_table("data/a.parquet", &rows(0, 999));
    let markdown = project.cutflow("check -S low=1 --md --junit out.xml").expect(1).stdout;
    for change in
        ["- params.low: 0.5 → 1.0", "- cut.cuts.near: r \\< 100 → r \\< 5", "- file data/a.parquet: ", "| row 1 | sum "]
    {
        assert_has(&markdown, change);
    }
    assert_has(&project.read("out.xml"), "name=\"a&lt;b\"><failure message=\"1 difference from total.csv\">");
    assert_has(&project.read("results/pipeline/report.html"), "1 difference from total.csv");
}

#[test]
fn an_assertion_reads_the_members_of_a_record() {
    let project = with_csv("mu_pt,mu_eta\n30,1\n20,2\n", "checks:\n  data: {assert: mu.pt > 10}");
    project.cutflow("check").expect(0);
    let said = project.edit("> 10", "> 25").cutflow("check").expect(1).stdout;
    assert_has(&said, "fails in 1 of 2 rows, first in row 2, mu_pt = 20");
}
