//! Runs a shell command so that nothing it starts can outlive it, its time limit or this program.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;

use anyhow::{Context, Result, bail};

use cutflow_api::{Workplace, secrets};

/// It leads the command's process group, and kills the group when its input closes, as that does however we end.
const WATCHDOG: &str = "read line; kill -KILL 0";

pub fn run(source: &str, variables: Vec<(String, String)>, folder: &Path, workplace: &Workplace) -> Result<()> {
    fs_err::create_dir_all(workplace.log.parent().unwrap_or(folder))?;
    let log = fs_err::File::create(&workplace.log)?.into_parts().0;
    let mut watchdog = Command::new("/bin/sh");
    watchdog.args(["-c", WATCHDOG]).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut watchdog = watchdog.spawn().context("cannot start /bin/sh")?;
    let lifeline = watchdog.stdin.take();

    let mut command = Command::new("/bin/sh");
    // With -e, a script of several lines stops at the first that fails.
    let variables = variables.iter().map(|(name, value)| (name, secrets::reveal(value)));
    command
        .args(["-ec", &secrets::reveal(source)])
        .current_dir(folder)
        .envs(variables)
        .process_group(watchdog.id() as i32);
    let started = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn();
    let (sender, ended) = mpsc::channel();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(move || sender.send(started.and_then(|mut child| child.wait())));
        let outcome = ended.recv_timeout(workplace.time_limit.unwrap_or(std::time::Duration::MAX));
        drop(lifeline);
        outcome
    });
    watchdog.wait()?;
    secrets::mask_log(&workplace.log)?;
    match outcome {
        Ok(status) => match status.context("cannot start /bin/sh")? {
            status if status.success() => Ok(()),
            status => bail!("the command ended with {status}{}", cutflow_api::log_tail(&workplace.log)),
        },
        Err(_) => bail!(
            "the command was stopped at its time limit of {:?}{}",
            workplace.time_limit.unwrap_or_default(),
            cutflow_api::log_tail(&workplace.log)
        ),
    }
}
