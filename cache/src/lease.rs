//! Tells `gc` that a run is under way, so that it spares what the run has written so far.
//!
//! A lease is a file that says when it was taken, and that is touched while its process lives. It locks nothing.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::{Cache, LEASES};

const HEARTBEAT: Duration = Duration::from_secs(20);
/// A lease untouched for this long was left by a killed run.
const EXPIRY: Duration = Duration::from_secs(120);

/// Dropping it ends the lease.
pub struct Lease {
    _file: tempfile::TempPath,
    _heartbeat: mpsc::Sender<()>,
}

impl Cache {
    pub fn lease(&self) -> io::Result<Lease> {
        self.create()?;
        fs_err::create_dir_all(self.root.join(LEASES))?;
        let (mut file, path) = crate::atomic::shareable("run-").tempfile_in(self.root.join(LEASES))?.into_parts();
        // By the file system's clock, which also dates the run's files.
        let start = file.metadata()?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        file.write_all(&(start.as_nanos() as u64).to_le_bytes())?;
        let (heartbeat, dropped) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            while dropped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                let _ = file.set_modified(SystemTime::now());
            }
        })?;
        Ok(Lease { _file: path, _heartbeat: heartbeat })
    }

    /// When the oldest run under way started, or else now.
    pub(crate) fn busy_since(&self) -> SystemTime {
        let now = SystemTime::now();
        let start = |lease: PathBuf| {
            let touched = lease.metadata().ok()?.modified().ok()?;
            let nanoseconds = std::fs::read(lease).ok()?.try_into().map(u64::from_le_bytes);
            let start = nanoseconds.map_or(touched, |nanoseconds| UNIX_EPOCH + Duration::from_nanos(nanoseconds));
            (touched.elapsed().unwrap_or_default() < EXPIRY).then_some(start)
        };
        crate::entries(&self.root.join(LEASES)).filter_map(|entry| start(entry.path())).fold(now, SystemTime::min)
    }
}
