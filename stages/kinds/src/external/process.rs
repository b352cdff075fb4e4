//! Runs a shell command so that any failure in it fails it, and nothing that it starts can outlive it.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cutflow_api::{Watchdog, Workplace, log_tail, secrets};

use super::script::RenderedScript;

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

/// Does what `conda activate` and a virtual environment's `activate` do, so that a cluster's nodes need neither.
const ACTIVATION: &str = r#"
export PATH="$CUTFLOW_PREFIX/bin:$PATH" PYTHONNOUSERSITE=1;
unset PYTHONPATH PYTHONHOME VIRTUAL_ENV;
if [ -d "$CUTFLOW_PREFIX/conda-meta" ]; then
    export CONDA_PREFIX="$CUTFLOW_PREFIX";
    for cutflow_hook in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
        [ ! -e "$cutflow_hook" ] || . "$cutflow_hook";
    done;
else
    export VIRTUAL_ENV="$CUTFLOW_PREFIX";
fi;
"#;
/// A container sees neither the user's variables nor their home folder, and root has no powers in it.
const CONTAINER_OPTIONS: [&str; 6] = ["--silent", "exec", "--cleanenv", "--no-eval", "--no-home", "--no-privs"];
const WORK_IN_CONTAINER: &str = "/cutflow/work";
const NOTES_IN_CONTAINER: &str = "/cutflow/notes";

/// What a script runs on.
pub enum Launch {
    Host,
    /// The folder of a conda or pip environment.
    Environment {
        prefix: PathBuf,
    },
    /// An Apptainer image, and the names of the variables to let in.
    Container {
        image: PathBuf,
        variables: Vec<String>,
    },
}

/// A script for bash, which is needed since `sh` may have no way to see a failure inside a pipe.
struct Shell {
    command: Command,
    notes: tempfile::TempDir,
}

impl Shell {
    /// For a container, `notes` must lie beside `folder`.
    fn new(source: &RenderedScript, folder: &Path, notes: tempfile::TempDir, launch: &Launch) -> Result<Self> {
        let mut command = Command::new(bash());
        let mut prelude = PRELUDE.to_owned();
        let mut notes_folder = std::path::absolute(notes.path())?;
        let mut variable_prefix = "";
        match launch {
            Launch::Host => {}
            Launch::Environment { prefix } => {
                prelude.insert_str(0, ACTIVATION);
                command.env("CUTFLOW_PREFIX", prefix);
            }
            Launch::Container { image, variables } => {
                let program = on_path("apptainer").or_else(|| on_path("singularity"));
                let program = program.context("a container needs `apptainer` on the PATH. conda-forge has it")?;
                variable_prefix = if program.ends_with("apptainer") { "APPTAINERENV_" } else { "SINGULARITYENV_" };
                // The paths are relative, since the cache's own may hold a colon or a comma.
                let notes = notes.path().file_name().unwrap_or_default().display();
                let binds = format!(".:{WORK_IN_CONTAINER},../{notes}:{NOTES_IN_CONTAINER}");
                command = Command::new(program);
                command.args(CONTAINER_OPTIONS).args(["--bind", &binds, "--pwd", WORK_IN_CONTAINER]);
                command.arg(image).arg("bash");
                for name in variables {
                    command.envs(std::env::var_os(name).map(|value| (format!("{variable_prefix}{name}"), value)));
                }
                notes_folder = NOTES_IN_CONTAINER.into();
            }
        }
        // Scripts are written for the machine's `sh`, and dash's `echo` turns `\n` into a line end.
        if Path::new("/bin/sh").canonicalize().is_ok_and(|sh| sh.ends_with("dash")) {
            command.args(["-O", "xpg_echo"]);
        }
        // On one line, so that the line numbers in bash's messages are the script's.
        command.arg("-c").arg(prelude.replace('\n', " ") + &secrets::reveal(&source.text));
        command.env(format!("{variable_prefix}CUTFLOW_BROKEN_PIPE"), notes_folder.join("broken-pipe"));
        for (name, value) in &source.variables {
            command.env(format!("{variable_prefix}{name}"), secrets::reveal(value));
        }
        command.current_dir(Path::new(".").join(folder)).stdin(Stdio::null());
        Ok(Self { command, notes })
    }

    fn succeeded(&self, status: ExitStatus) -> bool {
        status.success() || (status.code() == Some(BROKEN_PIPE) && self.notes.path().join("broken-pipe").exists())
    }
}

fn on_path(program: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_absolute() && path.is_file())
}

fn bash() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "bash" }
}

/// What a script prints, on both of its outputs.
pub fn output_of(script: &str, folder: &Path) -> Result<Vec<u8>> {
    let source = RenderedScript { text: script.to_owned(), variables: Vec::new() };
    let mut shell = Shell::new(&source, folder, tempfile::tempdir()?, &Launch::Host)?;
    let output = shell.command.output().context("cannot start bash")?;
    if !shell.succeeded(output.status) {
        bail!("it ended with {}: {}", output.status, secrets::mask(String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok([output.stdout, output.stderr].concat())
}

pub fn run(source: &RenderedScript, folder: &Path, workplace: &Workplace, launch: &Launch) -> Result<()> {
    fs_err::create_dir_all(&workplace.scratch)?;
    fs_err::create_dir_all(workplace.log.parent().unwrap_or(folder))?;
    let log = fs_err::File::create(&workplace.log)?.into_parts().0;
    let watchdog = Watchdog::start(&["kill", "-KILL", "0"], |_| {}).context("cannot start /bin/sh")?;
    let mut shell = Shell::new(source, folder, tempfile::tempdir_in(&workplace.scratch)?, launch)?;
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
