//! Hashes of the software that a command runs on.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use parking_lot::Mutex;

const HASH_DIGITS: usize = 32;

/// `None` for a word that names no executable, as the shell's own commands do.
pub fn executable(name: &str) -> Option<Result<String>> {
    find(name).map(|path| once(&path.to_string_lossy(), || Ok(digest(&fs_err::read(&path)?))))
}

pub fn versions(command: &str, folder: &Path) -> Result<String> {
    once(&format!("{}: {command}", folder.display()), || output_of(command, folder))
}

pub fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..HASH_DIGITS].to_owned()
}

/// As the shell would find it. One named by a relative path is among `files`, or is not there at all.
fn find(name: &str) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        path.is_absolute() && path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(is_executable)
}

fn output_of(command: &str, folder: &Path) -> Result<String> {
    let output = std::process::Command::new("/bin/sh")
        .args(["-ec", command])
        .current_dir(Path::new(".").join(folder))
        .output()?;
    ensure!(
        output.status.success(),
        "it ended with {}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );
    // Many programs print their version to stderr.
    Ok(digest(if output.stdout.is_empty() { &output.stderr } else { &output.stdout }))
}

/// Every instance asks the same questions, and gets the same answers throughout a run.
fn once(question: &str, answer: impl FnOnce() -> Result<String>) -> Result<String> {
    static ANSWERS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let mut answers = ANSWERS.lock();
    if !answers.contains_key(question) {
        answers.insert(question.to_owned(), answer()?);
    }
    Ok(answers[question].clone())
}
