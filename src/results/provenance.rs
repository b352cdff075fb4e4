//! provenance.json: how the files in a results folder were made. It is also how cutflow knows them for its own.
//!
//! It holds no time and no folder, so that equal runs publish equal bytes.

use std::collections::BTreeMap;
use std::path::Path;

use cutflow_api::secrets;
use cutflow_api::settings::numeral;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::Engine;
use crate::engine::data::input_file::InputFile;
use crate::engine::data::value::digest;
use crate::graph::PROVENANCE;
use crate::pipeline::params;

/// Files by name, each with its blake3 hash.
pub type Hashes = BTreeMap<String, String>;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    #[serde(flatten)]
    pub run: RecordedRun,
    pub inputs: BTreeMap<String, InputIdentity>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out_of_date: Vec<String>,
    /// The runs of other parameters or pipelines that still have results here, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<RecordedRun>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedRun {
    pub cutflow: String,
    pub pipeline: String,
    pub params: Value,
    /// The parameters that a text takes in another spelling than their value's, such as `1.10`, by their paths.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub spellings: BTreeMap<String, String>,
    pub results: Hashes,
}

/// What an input file is known by.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum InputIdentity {
    /// The blake3 hash of all its bytes.
    Whole(String),
    /// A ROOT, Parquet or Arrow file, of which only some columns are read.
    Columnar {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tree: Option<String>,
        /// The hash of the file's own description of its table.
        description: String,
        /// Those that the results depend on.
        columns: Vec<String>,
        /// The hash of their stored bytes.
        stored_bytes: String,
    },
    /// A ROOT file of which only this histogram is read.
    Histogram { histogram: String, stored_bytes: String },
}

/// What a folder has under the provenance's name.
pub enum FoundProvenance {
    Nothing,
    Provenance(Box<Provenance>),
    /// Ours, but edited until it cannot be read.
    Damaged,
    Foreign,
}

impl InputIdentity {
    /// `readings` are one table of one file, as each stage that reads it sees it.
    fn of(readings: &[InputFile]) -> Self {
        let first = &readings[0];
        let Some(view) = &first.view else { return Self::Whole(first.hash.to_string()) };
        if let Some(histogram) = view.histogram.clone() {
            return Self::Histogram { histogram, stored_bytes: first.hash.to_string() };
        }
        let columns: BTreeMap<_, _> = readings.iter().flat_map(InputFile::used_columns).collect();
        Self::Columnar {
            tree: view.tree.clone(),
            description: first.hash.to_string(),
            stored_bytes: digest(&columns).to_string(),
            columns: columns.into_keys().collect(),
        }
    }

    fn differs_only_in_bytes(&self, other: &Self) -> bool {
        let Self::Columnar { description, columns, stored_bytes, .. } = self else { return false };
        matches!(other, Self::Columnar { description: its_description, columns: its_columns, stored_bytes: its_bytes, .. }
            if its_description == description && its_columns == columns && its_bytes != stored_bytes)
    }
}

/// The run's input files by name, each with the readings that [`InputIdentity::of`] takes. Where one name stands for
/// several things, as for two trees of a file or two queries of a URL, the later ones are numbered.
pub fn named_inputs(engine: &Engine<'_>, is_wanted: impl Fn(&InputFile) -> bool) -> BTreeMap<String, Vec<InputFile>> {
    let mut files = engine.store.input_files();
    files.retain(is_wanted);
    let mut named = BTreeMap::new();
    for same_path in files.chunk_by_mut(|a, b| a.path == b.path) {
        same_path.sort_by_key(|file| {
            (file.view.as_ref().map(|view| (view.tree.clone(), view.histogram.clone())), file.hash)
        });
        let name = engine.pipeline.relative(&same_path[0].path);
        for (index, readings) in same_path.chunk_by(|a, b| a.hash == b.hash).enumerate() {
            let name = if index == 0 { name.clone() } else { format!("{name} ({})", index + 1) };
            named.insert(name, readings.to_vec());
        }
    }
    named
}

impl RecordedRun {
    /// This one, with no results yet.
    pub fn of(engine: &Engine<'_>) -> Self {
        let pipeline = engine.pipeline;
        let mut params = params::resolved(&pipeline.params);
        params.sort_all_objects();
        let mut spellings = BTreeMap::new();
        take_spellings(&mut params, "params", &mut spellings);
        Self {
            cutflow: env!("CARGO_PKG_VERSION").to_owned(),
            pipeline: pipeline.relative(&pipeline.path),
            params,
            spellings,
            results: Hashes::new(),
        }
    }

    pub fn is_same_variant(&self, other: &Self) -> bool {
        self.pipeline == other.pipeline && self.params == other.params && self.spellings == other.spellings
    }

    /// cutflow 0.1.0 recorded parameters with their secrets, which must not be carried on. `now` shows where they are.
    pub fn forget_secrets(&mut self, now: &Self) {
        if self.cutflow != now.cutflow {
            forget_secrets(&mut self.params, &now.params);
        }
    }
}

fn forget_secrets(old: &mut Value, now: &Value) {
    match old {
        Value::String(_) if now.as_str().is_some_and(secrets::has_placeholder) => *old = now.clone(),
        Value::String(text) => *text = secrets::mask(text),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                forget_secrets(item, &now[index]);
            }
        }
        Value::Object(entries) => {
            for (key, entry) in entries {
                forget_secrets(entry, &now[key]);
            }
        }
        _ => {}
    }
}

/// Leaves plain numbers in the place of those that carry their spelling.
fn take_spellings(value: &mut Value, path: &str, spellings: &mut BTreeMap<String, String>) {
    if let (Some(spelling), Some(number)) = (numeral::spelling(value), numeral::number(value)) {
        spellings.insert(path.to_owned(), spelling.to_owned());
        *value = number.into();
    }
    for (index, item) in value.as_array_mut().into_iter().flatten().enumerate() {
        take_spellings(item, &format!("{path}.{index}"), spellings);
    }
    for (key, entry) in value.as_object_mut().into_iter().flatten() {
        take_spellings(entry, &format!("{path}.{key}"), spellings);
    }
}

impl Provenance {
    /// That of this run, with no results yet.
    pub fn of(engine: &Engine<'_>) -> Self {
        let inputs =
            named_inputs(engine, |_| true).into_iter().map(|(name, readings)| (name, InputIdentity::of(&readings)));
        Self { run: RecordedRun::of(engine), inputs: inputs.collect(), ..Self::default() }
    }

    pub fn changed_in_place(&self, old: &Self) -> Vec<String> {
        let has_changed =
            |name: &&String| old.inputs.get(*name).is_some_and(|was| was.differs_only_in_bytes(&self.inputs[*name]));
        self.inputs.keys().filter(has_changed).cloned().collect()
    }

    pub fn read(folder: &Path) -> FoundProvenance {
        let path = folder.join(PROVENANCE);
        if path.symlink_metadata().is_err() {
            return FoundProvenance::Nothing;
        }
        let text = if path.is_file() { std::fs::read_to_string(&path).unwrap_or_default() } else { String::new() };
        match serde_json::from_str(&text) {
            Ok(provenance) => FoundProvenance::Provenance(provenance),
            Err(_) if text.starts_with("{\n  \"cutflow\":") => FoundProvenance::Damaged,
            Err(_) => FoundProvenance::Foreign,
        }
    }

    pub fn text(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// Oldest first.
    pub fn runs(&self) -> impl Iterator<Item = &RecordedRun> {
        self.earlier.iter().chain([&self.run])
    }

    /// The hash under which a file was last published.
    pub fn hash_of(&self, file: &str) -> Option<&String> {
        self.runs().filter_map(|run| run.results.get(file)).last()
    }
}
