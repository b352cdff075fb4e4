//! `run --watch` with commands.

use std::process::{Child, Command, Stdio};

use super::running;
use crate::engine::tweaking::eventually;
use crate::project::Project;

struct Watcher(Child);

impl Watcher {
    fn start(project: &Project) -> Self {
        Self(project.command("run --watch").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_script_is_watched_although_its_command_takes_a_value_from_a_table() {
    let more = "      files: [fit.sh]\n    in: {best: best}\n  best: {uses: read, with: {path: a.csv}}\npublish: {o.txt: tool}";
    let project = running("sh fit.sh $in.best.x > $out.o", more);
    project.write("a.csv", "x\n7\n").write("fit.sh", "echo old $1");
    let _watcher = Watcher::start(&project);
    let published = || std::fs::read_to_string(project.path("results/pipeline/o.txt")).unwrap_or_default();
    eventually(|| published() == "old 7\n");
    project.write("fit.sh", "echo new $1");
    eventually(|| published() == "new 7\n");
}

#[test]
fn the_run_ends_with_its_watcher() {
    let project = running("echo $PPID > FOLDER/pid\nsleep 600", "");
    project.edit("FOLDER", &project.path("").to_string_lossy());
    let watcher = Watcher::start(&project);
    eventually(|| std::fs::read_to_string(project.path("pid")).is_ok_and(|pid| pid.ends_with('\n')));
    drop(watcher);
    eventually(|| {
        let state = Command::new("ps").args(["-o", "stat=", "-p", project.read("pid").trim()]).output().unwrap().stdout;
        state.trim_ascii().first().is_none_or(|state| *state == b'Z')
    });
}
