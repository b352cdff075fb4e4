//! No command touches a file that the pipeline names as an input, and none is read twice.

use std::fs;
use std::os::unix::fs::symlink;

use crate::engine::with_csv;
use crate::project::{Project, assert_has};

const PRECIOUS: &str = "x\n7\n8\n9\n";

/// `other` is a stage that `data` does not need.
fn beside(other: &str, rest: &str) -> Project {
    let project = with_csv("x\n1\n", &format!("  other: {other}\n{rest}"));
    project.write("raw/b.csv", PRECIOUS);
    project
}

#[test]
fn every_command_spares_an_input_that_this_run_does_not_need() {
    for other in [
        "{uses: read, with: {path: raw/b.csv}}",
        "{uses: read, with: {path: ./raw/../raw/b.csv}}",
        "{uses: read, with: {path: 'r*/?.csv'}}",
        "{uses: read, with: {path: link.csv}}",
        "{uses: read, with: {path: hard.csv}}",
        "{uses: read, with: {path: linked/b.csv}}",
        "{uses: read, with: {path: [missing.csv, raw/b.csv], misspelt: 1}}",
        "{uses: read, foreach: {f: [a, b]}, with: {path: 'raw/${item.f}.csv'}}",
        "{uses: command, with: {run: 'true', files: raw/b.csv, outputs: {a: a.txt}}}",
    ] {
        let project = beside(other, "publish: {b.csv: data}\nchecks: {data: {reference: raw/b.csv}}");
        symlink("raw/b.csv", project.path("link.csv")).unwrap();
        symlink("raw", project.path("linked")).unwrap();
        fs::hard_link(project.path("raw/b.csv"), project.path("hard.csv")).unwrap();
        for command in
            ["run data --out raw", "show data -o raw/b.csv", "check data --update", "check data --junit raw/b.csv"]
        {
            assert_has(&project.cutflow(command).expect(2).stderr, "raw/b.csv is read by this pipeline");
            assert_eq!(project.read("raw/b.csv"), PRECIOUS, "{command} beside {other}");
        }
    }
}

#[test]
fn a_path_from_another_stage_is_an_input_too() {
    let other = "{uses: read, in: {list: list}, with: {path: $in.list.name}}";
    let project = beside(other, "  list: {uses: read, with: {path: list.csv}}");
    project.write("list.csv", "name\nraw/b.csv\n").run("");
    project.cutflow("show data -o raw/b.csv").expect(2);
    assert_eq!(project.read("raw/b.csv"), PRECIOUS);
}

#[test]
fn no_result_is_published_where_a_glob_would_read_it() {
    let project = beside("{uses: read, with: {path: 'raw/**/*.csv'}}", "publish: {new.csv: data}");
    assert_has(&project.refusal("--out raw/deeper"), "raw/deeper/new.csv would be read by this pipeline");
    assert_eq!(project.csv("other"), PRECIOUS);
    assert_has(&project.cutflow("show data -o raw/new.csv").expect(0).stderr, "as an input, and will read it");
}

#[test]
fn the_pipeline_and_the_numbers_that_it_is_checked_against_are_inputs() {
    let project =
        beside("{uses: select, in: data}", "checks: {data: {published: raw/b.csv}, other: {reference: r.csv}}");
    project.cutflow("check other --update").expect(0);
    let pipeline = project.read("pipeline.yaml");
    for command in ["show data -o raw/b.csv", "show data -o r.csv", "check other --junit pipeline.yaml"] {
        assert_has(&project.cutflow(command).expect(2).stderr, "is read by this pipeline");
    }
    project.cutflow("check nothing --junit pipeline.yaml").expect(2);
    assert_eq!(project.read("pipeline.yaml"), pipeline);
}

#[test]
fn a_result_that_has_become_an_input_stays() {
    let project = with_csv("x\n1\n", "publish: {skim.csv: data}");
    project.run("");
    project.edit("publish: {skim.csv: data}", "  skim: {uses: read, with: {path: results/pipeline/skim.csv}}");
    project.run("data");
    assert_eq!(project.csv("skim"), "x\n1\n");
}

#[test]
fn a_file_that_is_named_twice_is_read_once() {
    let project = Project::new(
        "stages: {data: {uses: read, with: {path: [in/b.csv, in/*.csv, ./in/a.csv, link.csv, hard.csv, copy.csv]}}}",
    );
    project.write("in/a.csv", "x\n1\n").write("in/b.csv", "x\n2\n").write("copy.csv", "x\n1\n");
    symlink("in/a.csv", project.path("link.csv")).unwrap();
    fs::hard_link(project.path("in/b.csv"), project.path("hard.csv")).unwrap();
    assert_eq!(project.csv("data"), "x\n2\n1\n1\n");
}
