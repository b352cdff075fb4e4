//! What a command's Python interpreter has installed, and the modules that its scripts import from elsewhere.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use cutflow_cache::Stamp;
use parking_lot::Mutex;
use serde::Deserialize;

use super::search::Found;

const SURVEY: &str = include_str!("python_modules.py");

#[derive(Default, Deserialize)]
struct Answer {
    facts: BTreeMap<String, String>,
    /// One of these changes whenever a fact does.
    paths: Vec<PathBuf>,
    #[serde(skip)]
    stamps: Vec<Option<Stamp>>,
}

impl Answer {
    fn stamps_now(&self) -> Vec<Option<Stamp>> {
        self.paths.iter().map(|path| Stamp::of(path).ok()).collect()
    }
}

/// Whether it is called `python`, `python3.12` or the like.
pub fn is_interpreter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    matches!(name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.'), "python" | "pypy")
}

/// Facts by name, such as `package numpy`. The interpreter is asked again only if one of them may have changed.
pub fn facts(interpreter: &Path, found: &Found) -> Result<BTreeMap<String, String>> {
    static ANSWERS: Mutex<BTreeMap<(PathBuf, String), Answer>> = Mutex::new(BTreeMap::new());
    let folders = Vec::from_iter(found.module_folders.iter().map(|folder| folder.to_string_lossy()));
    let question = serde_json::json!({"imports": found.imports, "folders": folders}).to_string();
    let key = (interpreter.to_owned(), question);
    let mut answers = ANSWERS.lock();
    if let Some(answer) = answers.get(&key).filter(|answer| answer.stamps == answer.stamps_now()) {
        return Ok(answer.facts.clone());
    }
    let answer = ask(interpreter, &key.1)?;
    let facts = answer.facts.clone();
    answers.insert(key, answer);
    Ok(facts)
}

fn ask(interpreter: &Path, question: &str) -> Result<Answer> {
    let mut input = tempfile::tempfile()?;
    input.write_all(question.as_bytes())?;
    input.rewind()?;
    let mut command = Command::new(interpreter);
    // The command's own working folder will hold nothing but what it declares.
    command.args(["-B", "-c", SURVEY]).current_dir("/").stdin(input).stderr(Stdio::null());
    let printed = command.output().map(|output| output.stdout).unwrap_or_default();
    let last_line = printed.trim_ascii().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    // One that cannot answer is Python 2, or a shim with nothing behind it. It is still known by its own bytes.
    let mut answer: Answer = serde_json::from_slice(last_line).unwrap_or_default();
    answer.stamps = answer.stamps_now();
    Ok(answer)
}
