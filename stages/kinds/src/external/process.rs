//! Runs a shell command so that any failure in it fails it, and nothing that it starts can outlive it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cutflow_api::{Watchdog, Workplace, log_tail, secrets};

use super::script::Source;

/// The status of a program that wrote to a pipe which its reader had closed, as `sort` does in `sort | head`.
const BROKEN_PIPE: i32 = 141;
/// Stops a script at the first failure, also inside a pipe, but lets a pipe's reader end before its writer.
///
/// bash's own `-e` cannot make that exception, so after the first such pipe this function takes its place. It then
/// leaves a file, because a subshell or the script may end with the pipe's status.
const PRELUDE: &str = r#"
cutflow_failed() {
    [[ $- == *e* || -n ${cutflow_replaces_e-} ]] || return 0;
    local status;
    for status; do
        [[ $status == 0 || $status == 141 ]] || exit "$status";
    done;
    if [[ $status == 0 ]]; then
        : >"$CUTFLOW_BROKEN_PIPE";
    elif [[ $# != 1 || ! -e $CUTFLOW_BROKEN_PIPE ]]; then
        exit 1;
    fi;
    cutflow_replaces_e=1;
    set +e;
};
trap 'cutflow_failed "${PIPESTATUS[@]}"' ERR;
shopt -s inherit_errexit 2>/dev/null || :;
set -eE -o pipefail;
"#;

/// A script for bash, which is needed since `sh` may have no way to see a failure inside a pipe.
struct Shell {
    command: Command,
    notes: tempfile::TempDir,
}

impl Shell {
    fn new(script: &str, folder: &Path, notes: tempfile::TempDir) -> Result<Self> {
        let mut command = Command::new(bash());
        // Scripts are written for the machine's `sh`, and dash's `echo` turns `\n` into a line end.
        if Path::new("/bin/sh").canonicalize().is_ok_and(|sh| sh.ends_with("dash")) {
            command.args(["-O", "xpg_echo"]);
        }
        // On one line, so that the line numbers in bash's messages are the script's.
        command.arg("-c").arg(PRELUDE.replace('\n', " ") + &secrets::reveal(script));
        command.env("CUTFLOW_BROKEN_PIPE", std::path::absolute(notes.path())?.join("broken-pipe"));
        command.current_dir(Path::new(".").join(folder)).stdin(Stdio::null());
        Ok(Self { command, notes })
    }

    fn succeeded(&self, status: ExitStatus) -> bool {
        status.success() || (status.code() == Some(BROKEN_PIPE) && self.notes.path().join("broken-pipe").exists())
    }
}

fn bash() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "bash" }
}

/// What a script prints, on both of its outputs.
pub fn output_of(script: &str, folder: &Path) -> Result<Vec<u8>> {
    let mut shell = Shell::new(script, folder, tempfile::tempdir()?)?;
    let output = shell.command.output().context("cannot start bash")?;
    if !shell.succeeded(output.status) {
        bail!("it ended with {}: {}", output.status, secrets::mask(String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok([output.stdout, output.stderr].concat())
}

pub fn run(source: &Source, folder: &Path, workplace: &Workplace) -> Result<()> {
    fs_err::create_dir_all(workplace.log.parent().unwrap_or(folder))?;
    let log = fs_err::File::create(&workplace.log)?.into_parts().0;
    let watchdog = Watchdog::start(&["kill", "-KILL", "0"], |_| {}).context("cannot start /bin/sh")?;
    let mut shell = Shell::new(&source.text, folder, tempfile::tempdir_in(&workplace.scratch)?)?;
    shell.command.envs(source.variables.iter().map(|(name, value)| (name, secrets::reveal(value))));
    shell.command.process_group(watchdog.group()).stdout(log.try_clone()?).stderr(log);
    let mut child = shell.command.spawn().context("cannot start bash")?;

    let time_limit = workplace.time_limit.unwrap_or(Duration::MAX);
    let (sender, ended) = mpsc::channel();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(move || sender.send(child.wait()));
        let outcome = ended.recv_timeout(time_limit);
        drop(watchdog);
        outcome
    });
    secrets::mask_log(&workplace.log)?;
    let Ok(status) = outcome else {
        bail!("the command was stopped at its time limit of {time_limit:?}{}", log_tail(&workplace.log));
    };
    let status = status?;
    if !shell.succeeded(status) {
        bail!("the command ended with {status}{}", log_tail(&workplace.log));
    }
    Ok(())
}
