//! One cache folder under several runs, `gc`, and other people's files.

use std::fs;

use super::{ALL_STAGES, ANALYSIS, CACHE, RESULTS, analysis, assert_results, cold, held_run, start};
use crate::project::assert_has;

#[test]
fn eight_runs_share_one_cache() {
    let project = analysis();
    let cuts = Vec::from_iter((1..=8).map(|tenths| format!("-S cut=0.{tenths}")));
    let run = |(index, cut)| start(project.command(&format!("run {cut} --out out{index}")));
    for (index, mut run) in Vec::from_iter(cuts.iter().enumerate().map(run)).into_iter().enumerate() {
        assert!(run.wait().unwrap().success());
        assert_results(&project, &format!("out{index}"), &cold(&cuts[index]), &cuts[index]);
    }
    cuts.iter().for_each(|cut| assert!(project.run(cut).is_empty(), "{cut} is cached"));
}

#[test]
fn runs_succeed_beside_a_gc_that_never_rests() {
    let project = analysis();
    project.run("");
    for (cut, gc) in ["-S cut=0.1", "-S cut=0.2", "", "-S cut=0.1"].into_iter().zip(["gc", "gc --max-size 0"].repeat(2))
    {
        let mut run = start(project.command(&format!("run {cut}")));
        while run.try_wait().unwrap().is_none() {
            project.cutflow(gc).expect(0);
        }
        assert!(run.wait().unwrap().success(), "{cut} beside {gc}");
        assert_results(&project, RESULTS, &cold(cut), cut);
    }
}

#[test]
fn status_keeps_count_of_the_cache_s_size() {
    let project = analysis();
    for command in ["run", "run -S cut=0.6", "gc"] {
        project.cutflow(command).expect(0);
        let on_shelf = |shelf| project.files(&format!("{CACHE}/{shelf}")).into_values().map(|bytes| bytes.len());
        let bytes: usize = ["objects", "records", "roots"].into_iter().flat_map(on_shelf).sum();
        let said = project.cutflow("status").expect(0).stdout;
        let kilobytes: f64 = said.split("holds about ").nth(1).unwrap().trim_end_matches(" kB.\n").parse().unwrap();
        assert!((1e3 * kilobytes / bytes as f64 - 1.0).abs() < 0.05, "{bytes} bytes after {command}: {said}");
    }
}

#[test]
fn gc_spares_what_a_run_under_way_has_made() {
    let (project, mut run) = held_run();
    assert_has(&project.cutflow("gc --max-size 0").expect(0).stdout, "Freed 0 B in 0 files");
    fs::remove_file(project.path("hold")).unwrap();
    assert!(run.wait().unwrap().success());
    assert_eq!(project.read("parts").lines().count(), 3, "each part ran once");

    assert_has(&project.cutflow("gc --max-size 0").expect(0).stdout, "leaving 0 B in 0 files");
    let left = project.files(CACHE);
    assert!(left.keys().eq([".gitignore", "CACHEDIR.TAG", "sizes"]), "{:?}", left.keys());
}

#[test]
fn gc_keeps_the_latest_run_of_each_pipeline_and_nothing_else() {
    let project = analysis();
    project.write("other.yaml", ANALYSIS.replace("0.3", "0.8"));
    for arguments in ["-S cut=0.5", "", "other.yaml"] {
        project.run(arguments);
    }
    let before = project.files(CACHE);
    assert_has(&project.cutflow("gc -n").expect(0).stdout, "Would free");
    assert!(project.files(CACHE) == before);
    project.cutflow("gc").expect(0);
    for pipeline in ["pipeline.yaml", "other.yaml"] {
        assert!(project.run(&format!("{pipeline} --out afresh-{pipeline}")).is_empty());
    }
    assert_eq!(project.run("-S cut=0.5"), Vec::from_iter(ALL_STAGES.into_iter().filter(|stage| *stage != "muons")));
}

#[test]
fn other_files_in_the_cache_and_results_folders_are_never_deleted() {
    let project = analysis();
    let theirs = ["thesis.tex", "objects/ab/cd", "records/notes", "logs/old/run.log", "scratch/a", "old.csv"];
    theirs.iter().for_each(|name| _ = project.write(&format!("mine/{name}"), name));
    project.run("--cache mine --out mine");
    project.edit("best.csv: best, ", "").run("--cache mine --out mine -F");
    project.cutflow("gc --cache mine --max-size 0").expect(0);
    assert!(!project.path("mine/best.csv").exists());
    theirs.iter().for_each(|name| assert_eq!(project.read(&format!("mine/{name}")), *name));
}
