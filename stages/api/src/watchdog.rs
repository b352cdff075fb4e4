//! Cleans up after this program however it ends, even by SIGKILL.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Runs its arguments when its input closes without a line, as that does when this program ends.
const SCRIPT: &str = "trap '' HUP INT TERM; read line || \"$@\"";

/// A shell that runs a command when it is dropped or this program ends, unless it was dismissed.
pub struct Watchdog {
    shell: Child,
    lifeline: Option<PipeWriter>,
}

impl Watchdog {
    /// `adjust` may change the environment of the command.
    pub fn start<S: AsRef<str>>(command: &[S], adjust: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let (input, lifeline) = io::pipe()?;
        let mut shell = Command::new("/bin/sh");
        adjust(&mut shell);
        shell.args(["-c", SCRIPT, "sh"]).args(command.iter().map(S::as_ref));
        // Ctrl-C does not reach a process group of its own.
        shell.process_group(0).stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { shell: shell.spawn()?, lifeline: Some(lifeline) })
    }

    /// The process group that it leads.
    pub fn group(&self) -> i32 {
        self.shell.id() as i32
    }

    /// While a process has this as its input, the watchdog waits for that process too.
    pub fn leash(&self) -> io::Result<Stdio> {
        match &self.lifeline {
            Some(lifeline) => Ok(lifeline.try_clone()?.into()),
            None => Ok(Stdio::null()),
        }
    }

    pub fn dismiss(mut self) {
        if let Some(lifeline) = &mut self.lifeline {
            // If the shell is gone, there is nothing to dismiss.
            let _ = lifeline.write_all(b"\n");
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.lifeline = None;
        let _ = self.shell.wait();
    }
}
