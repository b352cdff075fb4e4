//! What a `command` depends on, and how its script is run.

mod files;
mod secrets;
mod shell;
mod stale;
mod watch;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::project::{Outcome, Project};

/// A project whose stage `tool` runs this script and writes `$out.o`. `more` are lines under `with`, or after it.
fn running(script: &str, more: &str) -> Project {
    let script = script.replace('\n', "\n        ");
    let stage =
        format!("  tool:\n    uses: command\n    with:\n      outputs: {{o: o.txt}}\n      run: |\n        {script}\n");
    Project::new(&format!("stages:\n{stage}{more}"))
}

pub fn install(project: &Project, path: &str, script: &str) {
    // Renamed into place, as installers do.
    project.write(&format!("{path}.new"), script);
    let new = project.path(&format!("{path}.new"));
    std::fs::set_permissions(&new, std::fs::Permissions::from_mode(0o755)).unwrap();
    std::fs::rename(new, project.path(path)).unwrap();
}

/// The program, with the project as the home folder and its `bin` first on the PATH.
pub fn at_home(project: &Project, arguments: &str) -> Command {
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let mut command = project.command(arguments);
    command.env("PATH", path).env("HOME", project.path(""));
    command
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    Outcome::of(command).expect(0).stdout
}
