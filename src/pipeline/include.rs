//! Reads a pipeline file together with those that it includes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cutflow_api::settings::Mistake;
use serde_json::Value;

use super::mistakes::{Rendered, render, snippet};
use super::yaml::Source;

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 100;

/// The merged tree. Each file read is added to `sources`, ahead of those that it wins over.
pub fn read(
    path: &Path,
    sources: &mut Vec<Source>,
    chain: &mut Vec<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Result<Value> {
    ensure!(
        fs_err::metadata(path)?.len() <= MAX_FILE_BYTES,
        "{} is past the limit of 16 MB for a pipeline",
        path.display()
    );
    let text = String::from_utf8(fs_err::read(path)?)
        .ok()
        .with_context(|| format!("{} is not UTF-8. Save it as UTF-8", path.display()))?;
    let text = text.trim_start_matches('\u{feff}');
    let source = Source::parse(path.to_owned(), text)
        .map_err(|error| Rendered(snippet(path, text, error.offset..error.offset, &error.message, None)))?;
    let (mut value, position) = (source.value(), sources.len());
    sources.push(source);
    chain.push(fs_err::canonicalize(path)?);

    let includes = match value.as_object_mut().and_then(|entries| entries.shift_remove("include")) {
        Some(Value::Array(includes)) => includes,
        other => other.into_iter().collect(),
    };
    // A later file wins over an earlier one.
    for (index, include) in includes.iter().enumerate().rev() {
        let included = path.with_file_name(include.as_str().unwrap_or_default());
        files.push(included.clone());
        let fault = match included.canonicalize() {
            _ if !included.is_file() => Some(format!("there is no file {}", included.display())),
            Ok(file) if chain.contains(&file) => Some("this file includes the one that includes it".to_owned()),
            _ => (sources.len() >= MAX_FILES).then(|| format!("a pipeline may include {MAX_FILES} files at most")),
        };
        if let Some(fault) = fault {
            return Err(render(
                &sources[position..=position],
                &[Mistake::new(format!("include.{index}"), fault)],
                |_, _| None,
            )
            .into());
        }
        value = merge(read(&included, sources, chain, files)?, value, "");
    }
    chain.pop();
    Ok(value)
}

/// Maps merge key by key. A null removes an entry, except a parameter, and a stage of another kind replaces the base's.
fn merge(base: Value, winner: Value, section: &str) -> Value {
    let (Value::Object(mut merged), Value::Object(entries)) = (base, winner.clone()) else { return winner };
    if section == "stages" && entries.get("uses").is_some_and(|kind| merged.get("uses").is_some_and(|old| old != kind))
    {
        return winner;
    }
    for (key, value) in entries {
        let section = if section.is_empty() { &key } else { section };
        match merged.get_mut(&key) {
            Some(_) if value.is_null() && section != "params" => drop(merged.shift_remove(&key)),
            Some(old) => *old = merge(old.take(), value, section),
            None => drop(merged.insert(key, value)),
        }
    }
    merged.into()
}
