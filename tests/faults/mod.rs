//! Crashes, damage, sharing and limits. The cache may cost time, and never a wrong result or a repair by hand.

mod crashes;
mod damage;
mod limits;
mod remote;
pub mod server;
mod sharing;
mod soak;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use cutflow_numeric::Rng;
use cutflow_table::Frame;

use crate::project::Project;

type Files = BTreeMap<PathBuf, Vec<u8>>;

const RESULTS: &str = "results/pipeline";
const CACHE: &str = ".cutflow/cutflow-v1";
const ALL_STAGES: [&str; 6] = ["best", "copied", "muons", "selected", "spectrum", "totals"];

/// Small, with each way of splitting work and of storing a column: text, deferred, defined, stored and passed on.
const ANALYSIS: &str = "
params: {cut: 0.3}
stages:
  muons: {uses: read, with: {path: data/*}}
  selected:
    uses: select
    in: muons
    with: {define: {square: x * x + y * y, r: sqrt(square), unused: r - y}, cuts: [x > $params.cut]}
  best: {uses: select, in: selected, with: {best: {highest: r}, keep: [event, r, y]}}
  spectrum: {uses: histogram, in: best, with: {column: r, bins: 20, range: [0, 1.5]}}
  totals: {uses: select, in: spectrum, with: {cuts: [count > 0]}}
  copied: {uses: command, in: {bins: totals}, with: {run: cp $in.bins $out.bins, outputs: {bins: bins.parquet}}}
publish: {best.csv: best, cutflow.csv: selected.cutflow, spectrum.svg: spectrum.figure, bins.csv: copied}
";

/// A command that notes each part that it is given, and waits in the third while the file `hold` exists.
const HELD: &str = "
params: {folder: ''}
stages:
  rows: {uses: read, with: {path: data/*}}
  slow:
    uses: command
    in: {rows: rows}
    with:
      run: |
        if [ -e $params.folder/hold ] && [ $(wc -l < $params.folder/parts) = 2 ]; then
          while [ -e $params.folder/hold ]; do sleep 0.02; done &
          echo $! > $params.folder/child.new
          mv $params.folder/child.new $params.folder/child
          wait
        fi
        cp $in.rows $out.rows
        echo part >> $params.folder/parts
      outputs: {rows: rows.parquet}
      per_part: rows
publish: {rows.csv: slow}
";

fn with_data(pipeline: &str) -> Project {
    let project = Project::new(pipeline);
    for (file, name) in (0..).zip(["data/a.csv", "data/b.parquet", "data/c.parquet"]) {
        let mut rng = Rng::new(file, 0);
        let mut uniform = || Vec::from_iter((0..300).map(|_| rng.uniform()));
        let events = Vec::from_iter((0..300).map(|row| 100 * file as i64 + row / 3));
        let mut frame = Frame::new(300).with("event", events);
        for column in ["x", "y", "unread1", "unread2", "unread3", "unread4", "unread5"] {
            frame.set(column, uniform());
        }
        project.write_table(name, &frame);
    }
    project
}

fn analysis() -> Project {
    with_data(ANALYSIS)
}

/// What a run from an empty cache publishes, in a folder of its own.
fn cold(arguments: &str) -> Files {
    let project = analysis();
    assert_eq!(project.run(arguments), ALL_STAGES);
    project.files(RESULTS)
}

/// Drafts that a killed run left are no results.
#[track_caller]
fn assert_results(project: &Project, folder: &str, expected: &Files, case: &str) {
    let mut found = project.files(folder);
    found.retain(|name, _| !name.to_string_lossy().starts_with(".cutflow-draft"));
    assert!(found.keys().eq(expected.keys()), "{case}: the results are {:?}", found.keys());
    expected.iter().for_each(|(name, bytes)| assert!(found[name] == *bytes, "{case}: {} differs", name.display()));
}

fn remove(project: &Project, folder: &str) {
    if project.path(folder).exists() {
        fs::remove_dir_all(project.path(folder)).unwrap();
    }
}

fn start(mut command: Command) -> Child {
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

#[track_caller]
fn await_that(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A run of [`HELD`] that has finished two of its three parts, and is waiting in the third.
fn held_run() -> (Project, Child) {
    let project = with_data(HELD);
    project.edit("''", &project.path("").to_string_lossy()).write("hold", "").write("parts", "");
    let run = start(project.command("run -j1"));
    await_that("the third part starts", || project.path("child").exists());
    (project, run)
}

/// The same command, after some lines of shell that set its limits.
fn under(project: &Project, shell: &str, arguments: &str) -> Command {
    let (plain, mut command) = (project.command(arguments), Command::new("sh"));
    command.args(["-c", shell, "sh"]).arg(plain.get_program()).args(plain.get_args()).current_dir(project.path(""));
    for (name, value) in plain.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

#[derive(Clone, Copy, Debug)]
enum Damage {
    Truncate,
    Flip,
    Delete,
}

impl Damage {
    const ALL: [Self; 3] = [Self::Truncate, Self::Flip, Self::Delete];

    /// `place`, from 0 to 1, is where in the file.
    fn strike(self, file: &Path, place: f64) {
        let mut bytes = fs::read(file).unwrap();
        let at = (place * bytes.len() as f64) as usize;
        match self {
            Self::Truncate => bytes.truncate(at),
            Self::Flip => bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= 1),
            Self::Delete => return fs::remove_file(file).unwrap(),
        }
        fs::write(file, bytes).unwrap();
    }
}
