//! Turns a panic, which is a fault in the program, into an error that says so.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;

static LAST: Mutex<String> = Mutex::new(String::new());

/// Keeps panics quiet, since decoders panic on damaged files and those are reported as such.
pub fn install_hook() {
    std::panic::set_hook(Box::new(|panic| *LAST.lock() = panic.to_string().replace('\n', " ")));
}

pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("internal error, which is cutflow's fault and not yours: {}", LAST.lock())))
}
