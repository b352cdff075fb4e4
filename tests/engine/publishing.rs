//! The results folder.

use super::*;
use crate::project::assert_has;

#[test]
fn users_text_stays_text_in_every_format() {
    let csv = "<script>,a_b,c\n=SUM(A1),50% & $x$,|*#*|\n";
    let project = with_csv(csv, "publish: {t.csv: data, t.html: data, t.md: data, t.tex: data, t.json: data}");
    project.run("");
    for (file, expected) in [
        ("csv", "'=SUM(A1),50% & $x$"),
        ("html", "<th>&lt;script&gt;</th>"),
        ("md", r"| =SUM(A1)   | 50% \& \$x\$ | \|\*\#\*\| |"),
        ("tex", r"$<$script$>$ & a\_b & c \\"),
        ("tex", r"=SUM(A1) & 50\% \& \$x\$ & "),
        ("json", r#"{"<script>":"=SUM(A1)""#),
    ] {
        assert_has(&project.read(&format!("results/pipeline/t.{file}")), expected);
    }
    project.write("data.csv", project.read("results/pipeline/t.csv")).run("");
    assert_has(&project.read("results/pipeline/t.json"), r#""=SUM(A1)""#);
}

#[test]
fn values_are_rounded_to_their_errors_in_tables_and_macros() {
    let project = with_csv(
        "species,mean,mean_error\nk0s,0.49791,0.00052\nlambda,1.115683,0.00012\n",
        "publish: {t.tex: data, fit2.macros.tex: data}",
    );
    project.run("");
    assert_has(
        &project.read("results/pipeline/t.tex"),
        "k0s & $0.4979 \\pm 0.0005$ \\\\\nlambda & $1.11568 \\pm 0.00012$",
    );
    assert_has(
        &project.read("results/pipeline/fit2.macros.tex"),
        r"\newcommand{\FitTwoKZeroSMeanError}{\ensuremath{0.0005}}",
    );
}

#[test]
fn the_provenance_has_the_parameters_and_each_file_s_hash() {
    let project = chain();
    project.run("-S low=1");
    let provenance: serde_json::Value =
        serde_json::from_str(&project.read("results/pipeline/provenance.json")).unwrap();
    let hash = |name: &str| blake3::hash(&std::fs::read(project.path(name)).unwrap()).to_string();
    assert_eq!(provenance["params"]["low"], 1.0);
    assert_eq!(provenance["inputs"]["data/a.parquet"]["columns"], serde_json::json!(["event", "x", "y"]));
    assert_eq!(provenance["results"]["cut.csv"], hash("results/pipeline/cut.csv"));
}

#[test]
fn a_failed_or_partial_run_names_the_files_that_are_out_of_date() {
    let project = chain();
    project.run("");
    let before = project.read("results/pipeline/total.json");
    assert_has(&project.cutflow("run cut -S low=1").expect(0).stderr, "OUT OF DATE in results/pipeline: total.json\n");
    project.edit("sum(r)", "sum(event * 2**62)");
    assert_has(&project.refusal(""), "OUT OF DATE in results/pipeline: total.json\n");
    assert_eq!(project.read("results/pipeline/total.json"), before);
    assert_has(&project.read("results/pipeline/provenance.json"), "\"out_of_date\": [\n    \"total.json\"");
    assert_has(
        &project.edit("r < 100", "r <").refusal(""),
        "May be out of date in results/pipeline: cut.csv, flow.md, total.json",
    );
}

#[test]
fn keep_going_runs_what_does_not_need_the_failed_stage() {
    let project = with_csv(
        "x\n4\n",
        "  bad: {uses: select, in: data, with: {weight: 1 / (x - 4)}}\n  after: {uses: select, in: bad}\n  other: {uses: select, in: data}",
    );
    assert_eq!(project.cutflow("run --json -j1").expect(2).stages("skipped"), ["after", "other"]);
    let outcome = project.cutflow("run --json -j1 -k").expect(2);
    assert_eq!(
        [outcome.stages("failed"), outcome.stages("skipped"), outcome.stages("ran")],
        [["bad"], ["after"], ["other"]]
    );
}

#[test]
fn a_result_that_is_no_longer_published_goes_unless_it_was_edited() {
    let project = chain();
    project.run("");
    project.write("results/pipeline/flow.md", "my notes").edit("cut.csv: cut, flow.md: cut.cutflow, ", "");
    assert_has(&project.cutflow("run").expect(0).stderr, "now removed in results/pipeline: cut.csv");
    assert_eq!(project.read("results/pipeline/flow.md"), "my notes");
}

#[test]
fn nothing_is_published_over_an_input_or_outside_the_folder() {
    let project =
        with_csv("x\n1\n2\n", "  cut: {uses: select, in: data, with: {cuts: x > 1}}\npublish: {data.csv: cut}");
    assert_has(&project.refusal("--out ."), "is read by this pipeline");
    assert_eq!(project.read("data.csv"), "x\n1\n2\n");
    assert_has(&project.edit("{data.csv: cut}", "{../up.csv: cut}").refusal(""), "outside the results folder");
}
