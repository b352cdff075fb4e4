//! provenance.json: how the files in a results folder were made. It is also how cutflow knows them for its own.
//!
//! It holds no time and no folder, so that equal runs publish equal bytes.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::graph::PROVENANCE;

/// Files by name, each with its blake3 hash.
pub type Hashes = BTreeMap<String, String>;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    #[serde(flatten)]
    pub run: Run,
    pub inputs: Hashes,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out_of_date: Vec<String>,
    /// The runs of other parameters or pipelines that still have results here, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Run>,
    /// The old files that are being replaced. It is there only while a run publishes, or if that run was killed.
    #[serde(default, skip_serializing_if = "Hashes::is_empty")]
    pub replacing: Hashes,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub cutflow: String,
    pub pipeline: String,
    pub params: serde_json::Value,
    pub results: Hashes,
}

/// What a folder has under the provenance's name.
pub enum Found {
    Nothing,
    Provenance(Box<Provenance>),
    /// Ours, but edited until it cannot be read.
    Damaged,
    Foreign,
}

impl Run {
    pub fn is_same_variant(&self, other: &Self) -> bool {
        self.pipeline == other.pipeline && self.params == other.params
    }
}

impl Provenance {
    /// That of this run, with no results yet.
    pub fn of(engine: &Engine<'_>) -> Self {
        let pipeline = engine.pipeline;
        let mut params = pipeline.params.clone();
        params.sort_all_objects();
        let run = Run {
            cutflow: env!("CARGO_PKG_VERSION").to_owned(),
            pipeline: pipeline.relative(&pipeline.path),
            params,
            results: Hashes::new(),
        };
        let files = engine.store.input_files();
        let inputs = files.iter().map(|file| (pipeline.relative(&file.path), file.hash.to_string())).collect();
        Self { run, inputs, ..Self::default() }
    }

    pub fn read(folder: &Path) -> Found {
        let path = folder.join(PROVENANCE);
        if path.symlink_metadata().is_err() {
            return Found::Nothing;
        }
        let text = if path.is_file() { std::fs::read_to_string(&path).unwrap_or_default() } else { String::new() };
        match serde_json::from_str(&text) {
            Ok(provenance) => Found::Provenance(provenance),
            Err(_) if text.starts_with("{\n  \"cutflow\":") => Found::Damaged,
            Err(_) => Found::Foreign,
        }
    }

    pub fn text(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// Oldest first.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.earlier.iter().chain([&self.run])
    }

    /// The hash under which a file was last published.
    pub fn hash_of(&self, file: &str) -> Option<&String> {
        self.runs().filter_map(|run| run.results.get(file)).last()
    }
}
