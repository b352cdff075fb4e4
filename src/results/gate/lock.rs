//! Lets one run at a time publish into a folder, also on a file system that has no locks.
//!
//! The lock is a file that only one process can create. It names its holder, who keeps adding to it. A lock whose
//! holder is known to be dead, or that has stopped growing, was left by a killed run and is taken over.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};

const NAME: &str = ".cutflow-lock";
const HEARTBEAT: Duration = Duration::from_secs(1);
/// By the clock of the run that waits, since two machines' clocks may disagree.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(5);

/// Dropping it frees the folder.
pub struct FolderLock {
    path: PathBuf,
    /// The file's first line: the machine, the process and the time.
    holder: String,
    _heartbeat: mpsc::Sender<()>,
}

impl FolderLock {
    /// Waits for any other run to finish publishing.
    pub fn take(folder: &Path) -> io::Result<Self> {
        let path = folder.join(NAME);
        let machine = machine().unwrap_or_default();
        fs_err::create_dir_all(folder)?;
        let mut file = create_when_free(&path, &machine)?;
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let holder = format!("{machine} {} {time}\n", std::process::id());
        if let Err(error) = file.write_all(holder.as_bytes()).and_then(|()| file.flush()) {
            let _ = std::fs::remove_file(&path);
            return Err(error);
        }
        let (heartbeat, dropped) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            while dropped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                let _ = file.write_all(b".").and_then(|()| file.sync_data());
            }
        })?;
        Ok(Self { path, holder, _heartbeat: heartbeat })
    }

    /// Fails if another run has taken the lock over, as it does while this one is suspended.
    pub fn confirm(&self) -> Result<()> {
        let is_held = std::fs::read_to_string(&self.path).is_ok_and(|text| text.starts_with(&self.holder));
        ensure!(is_held, "another run has published in {} meanwhile", self.path.with_file_name("").display());
        Ok(())
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        if self.confirm().is_ok() {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

fn create_when_free(path: &Path, machine: &str) -> io::Result<fs_err::File> {
    let mut last_seen = String::new();
    let mut last_change = Instant::now();
    loop {
        match fs_err::File::create_new(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return created,
        }
        let seen = std::fs::read_to_string(path).unwrap_or_default();
        if seen != last_seen {
            last_seen = seen;
            last_change = Instant::now();
        } else if holder_is_dead(&seen, machine) || last_change.elapsed() > ABANDONED_AFTER {
            match fs_err::remove_file(path) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => last_change = Instant::now(),
            }
        }
        std::thread::sleep(PAUSE);
    }
}

/// Processes that agree on this can look each other up by id.
fn machine() -> io::Result<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let namespace = std::fs::read_link("/proc/self/ns/pid")?;
    Ok(format!("{}/{}", boot.trim(), namespace.display()))
}

fn holder_is_dead(lock: &str, this_machine: &str) -> bool {
    let words: Vec<&str> = lock.split(' ').collect();
    let [machine, process, _] = words[..] else { return false };
    !machine.is_empty() && machine == this_machine && !Path::new("/proc").join(process).exists()
}
