//! A run that is stopped, or that cannot write.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use super::{RESULTS, analysis, assert_results, await_that, cold, held_run, soak, under};
use crate::project::{Outcome, Project, assert_has, ignores_interrupts};

#[test]
fn after_a_kill_at_any_moment_the_same_command_succeeds() {
    soak::kills(25);
}

#[test]
fn a_stopped_run_leaves_no_child_and_keeps_its_finished_parts() {
    for signal in ["-INT", "-TERM", "-KILL"] {
        let (project, mut run) = held_run();
        let state = format!("/proc/{}/stat", project.read("child").trim());
        let is_alive = || fs::read_to_string(&state).is_ok_and(|state| !state.contains(") Z "));
        assert!(is_alive());
        Outcome::of(Command::new("sh").args(["-c", &format!("kill {signal} {}", run.id())])).expect(0);
        if signal == "-INT" && ignores_interrupts() {
            run.kill().unwrap();
        }
        assert!(!run.wait().unwrap().success());
        await_that("the command's child has ended", || !is_alive());
        assert!(!project.path("results/pipeline/rows.csv").exists());

        fs::remove_file(project.path("hold")).unwrap();
        assert_eq!(project.run(""), ["slow"]);
        assert_eq!(project.read("parts").lines().count(), 3, "each part ran once");
        assert_eq!(project.read("results/pipeline/rows.csv"), project.csv("rows"));
    }
}

#[test]
fn a_mistake_below_a_text_file_stops_the_run_before_the_stages_between() {
    let project = Project::new(
        "stages:
           rows: {uses: read, with: {path: rows.csv}}
           long: {uses: select, in: rows, with: {define: {y: 2 * x}}}
           last: {uses: select, in: long, with: {cuts: [yy > 1]}}",
    );
    let outcome = project.write("rows.csv", "x\n1\n").cutflow("run --json").expect(2);
    assert_eq!(
        [outcome.stages("ran"), outcome.stages("skipped"), outcome.stages("failed")],
        [["rows"], ["long"], ["last"]]
    );
    assert_has(&outcome.stderr, "pipeline.yaml:4:");
}

#[test]
fn a_full_disk_is_an_error_with_the_path_and_leaves_the_results_whole() {
    // No file can grow past 512 bytes, so writes fail half way as they do on a full disk.
    const FULL: &str = "trap '' XFSZ; ulimit -f 1; exec \"$@\"";
    let (project, before, after) = (analysis(), cold(""), cold("-S cut=0.6"));
    let assert_intact = || {
        let mut now = project.files(RESULTS);
        for (name, bytes) in before.iter().filter(|(name, _)| !name.ends_with("provenance.json")) {
            let now = now.remove(name).unwrap();
            assert!(now == *bytes || now == after[name], "{} is neither old nor new", name.display());
        }
        assert_eq!(now.len(), 1, "more than the provenance is left: {:?}", now.keys());
    };
    project.run("");
    let in_the_cache = Outcome::of(&mut under(&project, FULL, "run -S cut=0.6")).expect(2);
    assert_has(&in_the_cache.stderr, "cannot write .cutflow/cutflow-v1/");
    assert_has(&in_the_cache.stderr, "OUT OF DATE");
    assert_intact();

    project.run("-S cut=0.6 --out elsewhere");
    let in_the_results = Outcome::of(&mut under(&project, FULL, "run -S cut=0.6")).expect(2);
    assert_has(&in_the_results.stderr, "cannot write results/pipeline/best.csv: File too large");
    assert_intact();

    assert!(project.run("-S cut=0.6").is_empty());
    assert_results(&project, RESULTS, &after, "with room again");
}

#[test]
fn a_read_only_results_folder_is_an_error_with_the_path() {
    let project = analysis();
    project.run("");
    let allow = |mode| fs::set_permissions(project.path(RESULTS), fs::Permissions::from_mode(mode)).unwrap();
    let shell = match project.path("").metadata().unwrap().uid() {
        // Root writes anywhere, unless it gives that right up.
        0 => "exec setpriv --inh-caps=-dac_override --bounding-set=-dac_override \"$@\"",
        _ => "exec \"$@\"",
    };
    allow(0o555);
    let refused = Outcome::of(&mut under(&project, shell, "run -S cut=0.6"));
    allow(0o755);
    assert_has(&refused.expect(2).stderr, "cannot write results/pipeline/best.csv: Permission denied");
    assert_results(&project, RESULTS, &cold(""), "after the refusal");
    assert!(project.run("-S cut=0.6").is_empty());
}
