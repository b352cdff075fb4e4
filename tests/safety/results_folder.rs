//! Publishing replaces and removes only what it wrote, and never leaves two runs mixed.

use std::fs;
use std::process::Stdio;

use super::{names_in, stored_by_the_first_release};
use crate::engine::with_csv;
use crate::project::{Project, assert_has};

const RESULTS: &str = "results/pipeline";

fn selection(publish: &str) -> Project {
    let stage = "  cut: {uses: select, in: data, with: {cuts: [x > $params.low]}}";
    with_csv("x\n1\n2\n3\n", &format!("{stage}\nparams: {{low: 1}}\npublish: {publish}"))
}

#[test]
fn a_file_that_cutflow_did_not_write_is_never_replaced() {
    let project = selection("{mine.csv: cut, other.csv: cut}");
    project.write("paper/mine.csv", "by hand");
    for _ in 0..2 {
        assert_has(&project.refusal("--out paper"), "paper/mine.csv is not a file that cutflow published");
    }
    assert_has(&project.cutflow("status --out paper").expect(0).stdout, "in the way in paper: mine.csv");
    assert_eq!([project.read("paper/mine.csv"), project.read("paper/other.csv")], ["by hand", "x\n2\n3\n"]);

    project.write("theirs/provenance.json", "not even JSON");
    assert_has(&project.refusal("--out theirs"), "is another program's");
    assert_eq!(names_in(&project, "theirs"), ["provenance.json"]);
}

#[test]
fn each_edit_is_kept_beside_the_restored_file() {
    let project = selection("{cut.csv: cut}");
    project.run("");
    project.write("results/pipeline/cut.csv", "first");
    assert_has(&project.cutflow("run").expect(0).stderr, "The edits are kept in results/pipeline: cut.csv.edited\n");
    project.write("results/pipeline/cut.csv", "second").run("-S low=2");
    let read = |name: &str| project.read(&format!("{RESULTS}/{name}"));
    assert_eq!(["cut.csv", "cut.csv.edited", "cut.csv.edited-2"].map(read), ["x\n3\n", "first", "second"]);
}

#[test]
fn a_loop_over_a_parameter_keeps_its_results_and_can_be_run_again() {
    let project = selection("{'above_${params.low}.csv': cut}");
    for data in ["x\n1\n2\n3\n", "x\n2\n5\n"] {
        project.write("data.csv", data);
        for low in 0..3 {
            project.run(&format!("-S low={low}"));
        }
        assert_eq!(names_in(&project, RESULTS), ["above_0.csv", "above_1.csv", "above_2.csv", "provenance.json"]);
        assert_eq!(project.read("results/pipeline/above_0.csv"), data);
    }
    let provenance: serde_json::Value =
        serde_json::from_str(&project.read("results/pipeline/provenance.json")).unwrap();
    assert_eq!(provenance["earlier"][1]["params"]["low"], 1);
    assert_eq!(provenance["earlier"][1]["results"]["above_1.csv"], blake3::hash(b"x\n2\n5\n").to_string());
}

#[test]
fn two_pipelines_of_one_name_can_share_a_folder() {
    let project = selection("{first.csv: cut}");
    project.write("b/pipeline.yaml", project.read("pipeline.yaml").replace("first", "second"));
    for data in ["x\n4\n", "x\n5\n"] {
        project.write("data.csv", data).write("b/data.csv", data);
        project.run("--out both");
        project.run("b/pipeline.yaml --out both");
        assert_eq!([project.read("both/first.csv"), project.read("both/second.csv")], [data, data]);
    }
}

#[test]
fn results_are_known_by_the_provenance_of_any_release_or_else_by_the_cache() {
    let project = stored_by_the_first_release();
    project.edit("cut.csv: cut, ", "").write("data.csv", "x,y\n2,5\n").run("");
    assert_eq!(names_in(&project, RESULTS), ["provenance.json", "total.csv"]);
    fs::remove_file(project.path("results/pipeline/provenance.json")).unwrap();
    project.write("data.csv", "x,y\n2,6\n").run("");
    assert_eq!(names_in(&project, RESULTS), ["provenance.json", "total.csv"]);
    assert_has(&project.read("results/pipeline/total.csv"), "1,6");
}

#[test]
fn what_a_killed_run_was_replacing_is_not_taken_for_an_edit() {
    let project = selection("{cut.csv: cut}");
    project.run("");
    let old = project.read("results/pipeline/cut.csv");
    project.run("-S low=2");
    let journal = format!("{{\"cut.csv\": \"{}\"}}", blake3::hash(old.as_bytes()));
    project.write("results/pipeline/.cutflow-replacing", journal).write("results/pipeline/cut.csv", old);
    project.write("results/pipeline/.cutflow-lock", "another-machine 1 1\n").run("-S low=0");
    assert_eq!(names_in(&project, RESULTS), ["cut.csv", "provenance.json"]);
    assert_eq!(project.read("results/pipeline/cut.csv"), "x\n1\n2\n3\n");
}

#[test]
fn after_gc_a_published_file_needs_nothing_from_the_cache() {
    let project = selection("{page.html: page}");
    project.edit("  cut:", "  page: {uses: report, in: cut}\n  cut:").run("");
    fs::remove_dir_all(project.path(".cutflow/cutflow-v1/objects")).unwrap();
    project.cutflow("gc").expect(0);
    assert_eq!(project.run(""), [""; 0]);
}

#[test]
fn runs_into_one_folder_take_turns() {
    let project = with_csv(
        "x\n1\n",
        "  s: {uses: select, in: data, foreach: {i: {from: 1, to: 30}}, with: {define: {c: $params.c}}}
params: {c: 0}
publish: {'s${item.i}.csv': s}",
    );
    for _ in 0..5 {
        let runs = [1, 2, 3].map(|c| project.command(&format!("run -S c={c}")).stderr(Stdio::null()).spawn().unwrap());
        for mut run in runs {
            assert!(run.wait().unwrap().success());
        }
        let provenance: serde_json::Value =
            serde_json::from_str(&project.read("results/pipeline/provenance.json")).unwrap();
        for i in 1..=30 {
            assert_eq!(project.read(&format!("{RESULTS}/s{i}.csv")), format!("x,c\n1,{}\n", provenance["params"]["c"]));
        }
        assert_eq!(names_in(&project, RESULTS).len(), 31);
    }
}

#[test]
fn a_check_that_cannot_run_says_why_to_ci() {
    let project = selection("{}\nchecks: {cut: {assert: x > 1}}");
    project.cutflow("check --junit checks.xml").expect(0);
    project.write("data.csv", "x,y\n1,2\n3,4\n5,6,7\n");
    for (file, cause) in [("data.csv", "error: data: "), ("nonsense.csv", "no file nonsense.csv")] {
        project.write("broken.yaml", project.read("pipeline.yaml").replace("data.csv", file));
        let markdown = project.cutflow("check broken.yaml --md --junit checks.xml").expect(2).stdout;
        for (text, part) in
            [(markdown, "**The pipeline could not run.**"), (project.read("checks.xml"), "errors=\"1\"")]
        {
            assert_has(&text, part);
            assert_has(&text, cause);
        }
    }
}
