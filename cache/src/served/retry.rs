//! When a request that has failed is made again.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use crate::storage::timeout;

/// The kind of the error for a broken connection, an answer that is cut short, or a fault in the server.
pub const BROKEN: ErrorKind = ErrorKind::ConnectionAborted;
/// The kind of the error for a server that asks to be called later.
pub const BUSY: ErrorKind = ErrorKind::ResourceBusy;

const RETRIES: usize = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// For the first request, where a failure mostly means a wrong URL.
    Little,
    /// For a server that has worked, and may be restarting.
    Much,
}

pub fn is_transient(error: &io::Error) -> bool {
    [BROKEN, BUSY, ErrorKind::TimedOut].contains(&error.kind())
}

pub fn with_retries<T>(patience: Patience, mut request: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let timeout = timeout()?;
    let mut first_failure = None;
    let mut retries = 0;
    let mut pause = FIRST_PAUSE;
    loop {
        let error = match request() {
            Err(error) if is_transient(&error) => error,
            result => return result,
        };
        let has_time = first_failure.get_or_insert_with(Instant::now).elapsed() + pause < timeout;
        let goes_on = match (patience, error.kind()) {
            (Patience::Much, _) | (_, BUSY) => has_time,
            (Patience::Little, kind) => kind == BROKEN && retries < RETRIES,
        };
        if !goes_on {
            return Err(error);
        }
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(2 * pause);
        retries += 1;
    }
}
