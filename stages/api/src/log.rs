//! Quotes the log of a program that failed.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

const TAIL_LINES: usize = 20;
const TAIL_BYTES: u64 = 4096;

/// The end of a log, to follow an error's first sentence.
pub fn log_tail(log: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = std::fs::File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        file.read_to_end(&mut bytes)
    });
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.lines().collect();
    match &lines[lines.len().saturating_sub(TAIL_LINES)..] {
        [] => ". It printed nothing".to_owned(),
        last => format!(". The end of {}:\n    {}", log.display(), last.join("\n    ")),
    }
}
