//! Reads a pipeline file together with those that it includes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cutflow_api::settings::Mistake;
use foldhash::HashSet;
use serde_json::Value;

use super::Given;
use super::mistakes::{Rendered, render, snippet};
use super::yaml::YamlFile;

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 100;

/// The merged tree. Each file read is added to `sources`, ahead of those that it wins over, and each one tried to `files`.
pub fn read(path: &Path, given: &dyn Given, sources: &mut Vec<YamlFile>, files: &mut Vec<PathBuf>) -> Result<Value> {
    let mut reader = IncludeReader { given, sources, files, layers: Vec::new(), chain: Vec::new() };
    reader.read(path)?;
    let mut merged = Value::Null;
    let mut removed = HashSet::default();
    for layer in reader.layers.into_iter().rev() {
        merged = merge(merged, layer, &mut Vec::new(), &mut removed);
    }
    Ok(merged)
}

struct IncludeReader<'a> {
    given: &'a dyn Given,
    sources: &'a mut Vec<YamlFile>,
    files: &'a mut Vec<PathBuf>,
    /// Each source's tree without its `include`.
    layers: Vec<Value>,
    /// The file being read, after those that include it.
    chain: Vec<PathBuf>,
}

impl IncludeReader<'_> {
    fn read(&mut self, path: &Path) -> Result<()> {
        let source = match self.given.text(path) {
            Some(text) => parse(path, text)?,
            None => parse(path, &read_text(path)?)?,
        };
        let mut layer = source.value();
        let includes = match layer.as_object_mut().and_then(|entries| entries.shift_remove("include")) {
            Some(Value::Array(includes)) => includes,
            other => other.into_iter().collect(),
        };
        let position = self.sources.len();
        self.sources.push(source);
        self.layers.push(layer);
        self.chain.push(path.canonicalize().unwrap_or_else(|_| path.to_owned()));

        // A later file wins over an earlier one.
        for (index, include) in includes.iter().enumerate().rev() {
            let included = path.with_file_name(include.as_str().unwrap_or_default());
            self.files.push(included.clone());
            if let Some(fault) = self.fault(&included) {
                let mistake = Mistake::new(format!("include.{index}"), fault);
                return Err(render(&self.sources[position..=position], &[mistake], |_, _| None).into());
            }
            self.read(&included)?;
        }
        self.chain.pop();
        Ok(())
    }

    fn fault(&self, included: &Path) -> Option<String> {
        if !included.is_file() && self.given.text(included).is_none() {
            Some(format!("there is no file {}", included.display()))
        } else if included.canonicalize().is_ok_and(|file| self.chain.contains(&file)) {
            Some("this file includes the one that includes it".to_owned())
        } else if self.sources.len() >= MAX_FILES {
            Some(format!("a pipeline may include {MAX_FILES} files at most"))
        } else {
            None
        }
    }
}

fn read_text(path: &Path) -> Result<String> {
    let name = path.display();
    ensure!(fs_err::metadata(path)?.len() <= MAX_FILE_BYTES, "{name} is past the limit of 16 MB for a pipeline");
    let text = String::from_utf8(fs_err::read(path)?).ok();
    text.with_context(|| format!("{name} is not UTF-8. Save it as UTF-8"))
}

fn parse(path: &Path, text: &str) -> Result<YamlFile> {
    let text = text.trim_start_matches('\u{feff}');
    YamlFile::parse(path.to_owned(), text)
        .map_err(|error| Rendered(snippet(path, text, error.offset..error.offset, &error.message, None)).into())
}

/// Maps merge key by key. A null removes an entry, except a parameter, and a stage of another kind replaces the base's.
///
/// `at` is the path to the two values, and `removed` has the paths of the entries that a null has removed so far.
fn merge(base: Value, winner: Value, at: &mut Vec<String>, removed: &mut HashSet<Vec<String>>) -> Value {
    let is_stage = at.len() == 2 && at[0] == "stages";
    if is_stage && winner.get("uses").is_some_and(|kind| base.get("uses").is_some_and(|old| old != kind)) {
        return winner;
    }
    let (mut merged, entries) = match (base, winner) {
        (Value::Object(merged), Value::Object(entries)) => (merged, entries),
        (_, winner) => return winner,
    };
    for (key, value) in entries {
        at.push(key.clone());
        let removes = value.is_null() && at[0] != "params";
        if removes && (merged.shift_remove(&key).is_some() || removed.contains(at)) {
            removed.insert(at.clone());
        } else {
            let entry = merged.entry(key).or_insert(Value::Null);
            *entry = merge(entry.take(), value, at, removed);
        }
        at.pop();
    }
    merged.into()
}
