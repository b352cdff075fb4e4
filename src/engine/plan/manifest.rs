//! Everything that a stage's result depends on.
//!
//! One manifest is hashed for the key, and compared with the last run's for the reason, so the two cannot drift apart.
//! If `cuts.flight` was `d > 0.5` and is `d > 1.0`, the key differs and the reason is `cuts.flight: d > 0.5 → d > 1.0`.

use cutflow_cache::Hash;
use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use crate::wording::abridged;

const CHANGES_SHOWN: usize = 3;
const VALUE_BYTES_SHOWN: usize = 72;

/// Dotted names, each with its value or `None` for a setting that is left out.
pub type Settings = Vec<(String, Option<String>)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub kind: String,
    /// Which of the kind's steps, unless it is the main work.
    pub step: Option<usize>,
    pub code: String,
    pub settings: Settings,
    pub inputs: Vec<(String, Hash)>,
    pub files: Vec<Hash>,
    /// The columns that it reads of its inputs and that lie in files, each with the hash of its stored bytes.
    pub file_columns: Vec<(String, Hash)>,
    /// For a kind that shows the pipeline itself.
    pub about: Option<Hash>,
}

pub fn flatten(name: &mut String, value: Value, into: &mut Settings) {
    let mut under = |key: &str, value: Value| {
        let length = name.len();
        name.extend([if length > 0 { "." } else { "" }, key]);
        flatten(name, value, into);
        name.truncate(length);
    };
    match value {
        Value::Mapping(entries) if !entries.is_empty() => {
            for (key, value) in entries {
                let key = scalar(key).unwrap_or_default();
                // In quotes, a number cannot pass for a position in a list.
                under(&if key.parse::<usize>().is_ok() { format!("{key:?}") } else { key }, value);
            }
        }
        Value::Sequence(items) if !items.is_empty() => {
            for (index, item) in items.into_iter().enumerate() {
                under(&index.to_string(), item);
            }
        }
        Value::Tagged(variant) => under(variant.tag.to_string().trim_start_matches('!'), variant.value),
        other => into.push((name.clone(), scalar(other))),
    }
}

const EMPTY: &str = "[]";

fn scalar(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Bool(value) => Some(value.to_string()),
        Value::Number(value) => Some(value.to_string()),
        Value::String(text) => Some(text),
        _ => Some(EMPTY.to_owned()),
    }
}

/// A line such as `cuts.flight: d > 0.5 → d > 1.0` for each difference.
pub fn changes<'a>(
    old: impl Iterator<Item = (&'a str, &'a str)>,
    new: impl Iterator<Item = (&'a str, &'a str)>,
) -> Vec<String> {
    let old: indexmap::IndexMap<_, _> = old.collect();
    let new: indexmap::IndexMap<_, _> = new.collect();
    let changed = new.iter().filter_map(|(name, now)| match old.get(name) {
        Some(was) => (was != now).then(|| {
            let same = was.bytes().zip(now.bytes()).take_while(|(a, b)| a == b).count();
            format!("{name}: {} → {}", excerpt(was, same), excerpt(now, same))
        }),
        None => Some(format!("{name}: added {}", excerpt(now, 0))),
    });
    let removed = old
        .iter()
        .filter(|(name, _)| !new.contains_key(*name))
        .map(|(name, was)| format!("{name}: removed {}", excerpt(was, 0)));
    changed.chain(removed).collect()
}

/// A value on one line. Of a long one, only the stretch around the byte `at`.
fn excerpt(value: &str, at: usize) -> String {
    let start = if value.len() > VALUE_BYTES_SHOWN {
        value.floor_char_boundary(at.saturating_sub(VALUE_BYTES_SHOWN / 3))
    } else {
        0
    };
    let end = value.floor_char_boundary(start + VALUE_BYTES_SHOWN);
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", dots(start > 0), value[start..end].replace('\n', " "), dots(end < value.len()))
}

impl Manifest {
    pub fn new(fingerprint: &str, kind: &str, settings: Value) -> Self {
        let mut flat = Vec::new();
        flatten(&mut String::new(), settings, &mut flat);
        Self {
            kind: kind.to_owned(),
            code: fingerprint.to_owned(),
            settings: flat,
            inputs: Vec::new(),
            files: Vec::new(),
            step: None,
            file_columns: Vec::new(),
            about: None,
        }
    }

    /// The settings that have a value.
    pub fn given(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), value.as_deref().filter(|value| *value != EMPTY)?)))
    }

    pub fn changed_settings(&self, old: &Self) -> Vec<String> {
        if old.kind != self.kind {
            return vec![format!("uses: {} → {}", old.kind, self.kind)];
        }
        let lines = changes(old.given(), self.given());
        if lines.is_empty() && old.settings != self.settings && old.code == self.code {
            vec!["the order of its settings changed".to_owned()]
        } else {
            lines
        }
    }

    /// Why this is not `old`. The names are those of `files` and of what feeds each input.
    pub fn reason(&self, old: &Self, file_names: &[String], producer: impl Fn(&str) -> String) -> String {
        let mut lines = self.changed_settings(old);
        let known: foldhash::HashSet<&Hash> = old.files.iter().collect();
        let verb = if self.files.len() > old.files.len() { "is new" } else { "changed" };
        lines.extend(
            self.files
                .iter()
                .zip(file_names)
                .filter(|(hash, _)| !known.contains(hash))
                .map(|(_, name)| format!("{name} {verb}")),
        );
        if lines.is_empty() && self.files != old.files {
            lines.push(format!("its list of files changed: {} → {}", old.files.len(), self.files.len()));
        }
        let changed = self.inputs.iter().filter(|input| !old.inputs.contains(input));
        lines.extend(changed.map(|(name, _)| format!("{} changed", producer(name))).collect::<indexmap::IndexSet<_>>());
        lines.extend(
            old.inputs
                .iter()
                .filter(|(name, _)| self.inputs.iter().all(|(now, _)| now != name))
                .map(|(name, _)| format!("input {name} is gone")),
        );
        if old.code != self.code {
            lines.push("the program changed".to_owned());
        }
        match lines.as_slice() {
            [] if old.about != self.about => "the parameters, stages or verdicts that it shows changed".to_owned(),
            [] if let Some((name, _)) = self.file_columns.iter().find(|column| !old.file_columns.contains(column)) => {
                format!("the column `{name}` changed in its file")
            }
            [] if old.inputs != self.inputs => "the order of its inputs changed".to_owned(),
            [] => "its cached result is missing or damaged".to_owned(),
            _ => abridged(&lines, CHANGES_SHOWN, "; "),
        }
    }
}
