//! `status`, `diff`, `--watch` and `gc`.

use std::fs;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use super::*;
use crate::project::assert_has;

#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn status_gives_the_reason_and_the_last_time_and_changes_nothing() {
    let project = chain();
    project.run("");
    let before = project.files("results");
    for command in ["status", "run -n"] {
        let outcome = project.cutflow(&format!("{command} -S low=1 --json")).expect(0);
        assert_eq!(
            [outcome.stages("cached"), outcome.stages("will_run"), outcome.stages("may_run")],
            [["data"], ["cut"], ["total"]]
        );
        assert!(outcome.json()["stages"][1]["seconds"].as_f64().unwrap() > 0.0);
    }
    let text = project.cutflow("status -S low=1").expect(0).stdout;
    for part in [
        "cuts.flight: x > 0.5 → x > 1.0",
        "last ",
        "waits for cut",
        "Out of date in results/pipeline: cut.csv",
        "The cache in .cutflow holds about",
    ] {
        assert_has(&text, part);
    }
    assert!(project.files("results") == before);
}

#[test]
fn diff_shows_the_settings_and_the_cells_and_publishes_nothing() {
    let project = chain();
    let text = project.cutflow("diff -S low=2").expect(0).stdout;
    for part in ["params.low: 0.5 → 2.0", "cut.cuts.flight: x > 0.5 → x > 2.0", "cut (summary)", "cut=flight", "-85.7%"]
    {
        assert_has(&text, part);
    }
    let json = project.cutflow("diff cut.cutflow -S low=2 --json").expect(0).json();
    assert_eq!(
        json["tables"][0]["cells"][0],
        serde_json::json!({"row": "cut=flight", "column": "passed", "old": 700, "new": 100})
    );
    assert_has(&project.cutflow("diff total -S low=2 --md").expect(0).stdout, "| sum ");
    assert_has(&project.cutflow("diff -S low=0.6").expect(0).stdout, "No table differs");
    assert_has(&project.cutflow("diff --both low=1 -S low=2").expect(0).stdout, "params.low: 1.0 → 2.0");
    assert!(!project.path("results").exists());
}

#[test]
fn diff_takes_the_pipeline_and_its_tracked_inputs_from_a_revision() {
    let project = Project::new("");
    let git = |arguments: &str| {
        let output = Command::new("git")
            .args("-c user.name=a -c user.email=a@b.c".split(' ').chain(arguments.split(' ')))
            .current_dir(project.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    };
    let pipeline = "stages:\n  data: {uses: read, with: {path: ../in/*.csv}}\n  total: {uses: aggregate, in: data, with: {values: {sum: 1 * sum(x)}}}".replace("1 * sum(x)", "sum(1 * x)");
    project.write("p/a.yaml", &pipeline).write("in/tracked.csv", "x\n1\n");
    git("init -q");
    git("add .");
    git("commit -qm first");
    project
        .write("p/a.yaml", pipeline.replace("1 *", "2 *"))
        .write("in/tracked.csv", "x\n2\n")
        .write("in/untracked.csv", "x\n10\n");
    let before = git("status --porcelain");
    let json = project.cutflow("diff p/a.yaml --rev HEAD --json").expect(0).json();
    let cell = &json["tables"][0]["cells"][0];
    assert_eq!((cell["old"].as_f64(), cell["new"].as_f64()), (Some(11.0), Some(24.0)));
    assert_has(&json["settings"].to_string(), "file ../in/tracked.csv: ");
    assert_eq!(git("status --porcelain"), before);
    assert_has(&project.cutflow("diff p/a.yaml --rev nowhere").expect(2).stderr, "git knows no revision `nowhere`");
}

struct Watcher(Child);

impl Drop for Watcher {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn watch_follows_saves_survives_a_broken_file_and_cancels_outdated_work() {
    let project = chain();
    let log = fs::File::create(project.path("log")).unwrap();
    let _watcher =
        Watcher(project.command("run --watch").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    let runs = |count: usize| eventually(|| project.read("log").matches("Watching").count() == count);
    let save = |text: &str| fs::rename(project.write("new", text).path("new"), project.path("pipeline.yaml")).unwrap();
    runs(1);
    save(&CHAIN.replace("0.5", "2.0"));
    runs(2);
    assert_has(&project.read("log"), "-85.7%");
    save("stages: [");
    runs(3);
    let started = project.path("started");
    let slow = format!(
        "  slow: {{uses: command, with: {{run: touch {}; sleep 600, outputs: {{a: a.csv}}}}}}\npublish",
        started.display()
    );
    save(&CHAIN.replace("publish", &slow));
    eventually(|| started.exists());
    save(CHAIN);
    runs(4);
    assert_has(&project.read("log"), "that run is cancelled");
    fs::rename(project.write_table("b.parquet", &rows(1000, 10)).path("b.parquet"), project.path("data/b.parquet"))
        .unwrap();
    runs(5);
    assert_as_cold(&project, "");
}

#[test]
fn gc_keeps_the_latest_run_and_what_the_limits_allow() {
    let project = chain();
    project.run("-S low=1");
    project.run("");
    let before = project.files(".cutflow").len();
    for arguments in ["-n", "--older-than 1h", "--max-size 1GB"] {
        project.cutflow(&format!("gc {arguments}")).expect(0);
        assert_eq!(project.files(".cutflow").len(), before, "{arguments}");
    }
    project.cutflow("gc").expect(0);
    assert_eq!(project.run(""), NOTHING);
    assert_eq!(project.run("-S low=1"), ["cut", "total"]);
    assert_has(&project.cutflow("gc --max-size 0").expect(0).stdout, "leaving 0 B");
    assert_eq!(project.run(""), ["cut", "data", "total"]);
}
