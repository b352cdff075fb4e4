//! Reads a file's JSON, and builds in memory only the corrections that are wanted.

use std::fmt;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

const MAX_BYTES: u64 = 1 << 30;
const SCHEMA_VERSION: u64 = 2;

/// The file's text, unzipped, as strict JSON.
pub fn json_text(file: impl Read) -> Result<Vec<u8>> {
    let mut text = read_all(file)?;
    if text.starts_with(&[0x1f, 0x8b]) {
        text = read_all(flate2::read::MultiGzDecoder::new(&text[..])).context("its gzip cannot be read")?;
    }
    if text.starts_with("\u{feff}".as_bytes()) {
        text.drain(..3);
    }
    let has = |word: &[u8]| memchr::memmem::find(&text, word).is_some();
    Ok(if has(b"Infinity") || has(b"NaN") { quote_special_numbers(&text) } else { text })
}

fn read_all(file: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is longer than the limit of 1 GiB");
    Ok(bytes)
}

/// Python writes `Infinity` and `NaN` bare, which JSON does not allow and correctionlib does.
fn quote_special_numbers(text: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(text.len());
    let mut is_in_string = false;
    let mut rest = text;
    while let Some(&first) = rest.first() {
        let special = ["-Infinity", "Infinity", "NaN"].into_iter().find(|word| rest.starts_with(word.as_bytes()));
        if let Some(word) = special
            && !is_in_string
        {
            quoted.extend(format!("\"{word}\"").bytes());
            rest = &rest[word.len()..];
            continue;
        }
        is_in_string ^= first == b'"';
        let length = if first == b'\\' { rest.len().min(2) } else { 1 };
        quoted.extend(&rest[..length]);
        rest = &rest[length..];
    }
    quoted
}

/// A correctionlib file without its corrections' content.
#[derive(Deserialize)]
pub struct Contents {
    pub corrections: Vec<Named>,
    pub compound_corrections: Option<Vec<Value>>,
    schema_version: u64,
}

#[derive(Deserialize)]
pub struct Named {
    pub name: String,
}

impl Contents {
    pub fn read(text: &[u8]) -> Result<Self> {
        let contents: Self = serde_json::from_slice(text).context("it is not a correctionlib file")?;
        let version = contents.schema_version;
        ensure!(version == SCHEMA_VERSION, "it has schema version {version}, and only {SCHEMA_VERSION} can be read");
        Ok(contents)
    }
}

/// The file's corrections, with null for each that is not wanted.
pub fn corrections(text: &[u8], is_wanted: &[bool]) -> Result<Vec<Value>> {
    Ok(serde_json::Deserializer::from_slice(text).deserialize_map(Picker(is_wanted))?)
}

/// Visits the file's map, and then its list of corrections.
#[derive(Clone, Copy)]
struct Picker<'a>(&'a [bool]);

impl<'de> Visitor<'de> for Picker<'_> {
    type Value = Vec<Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a set of corrections")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut corrections = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            if key == "corrections" {
                corrections = map.next_value_seed(self)?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(corrections)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut corrections = Vec::new();
        for &is_wanted in self.0 {
            let correction =
                if is_wanted { list.next_element()? } else { list.next_element::<IgnoredAny>()?.map(|_| Value::Null) };
            corrections.extend(correction);
        }
        Ok(corrections)
    }
}

impl<'de> DeserializeSeed<'de> for Picker<'_> {
    type Value = Vec<Value>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

/// The fields of a JSON object, with errors that name them.
pub trait Fields {
    fn field(&self, name: &str) -> Result<&Value>;
    fn text(&self, name: &str) -> Result<&str>;
    fn list(&self, name: &str) -> Result<&[Value]>;
    fn texts(&self, name: &str) -> Result<Vec<&str>>;
    /// Empty if the field is absent or null.
    fn optional_list(&self, name: &str) -> Result<&[Value]>;
    fn numbers(&self, name: &str) -> Result<Vec<f64>>;
}

impl Fields for Value {
    fn field(&self, name: &str) -> Result<&Value> {
        self.get(name).with_context(|| format!("`{name}` is missing"))
    }

    fn text(&self, name: &str) -> Result<&str> {
        self.field(name)?.as_str().with_context(|| format!("`{name}` must be text"))
    }

    fn list(&self, name: &str) -> Result<&[Value]> {
        Ok(self.field(name)?.as_array().with_context(|| format!("`{name}` must be a list"))?)
    }

    fn texts(&self, name: &str) -> Result<Vec<&str>> {
        self.list(name)?.iter().map(|item| item.as_str().with_context(|| format!("`{name}` must list texts"))).collect()
    }

    fn optional_list(&self, name: &str) -> Result<&[Value]> {
        if self.get(name).is_none_or(Value::is_null) { Ok(&[]) } else { self.list(name) }
    }

    fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        self.optional_list(name)?.iter().map(number).collect::<Result<_>>().with_context(|| format!("in `{name}`"))
    }
}

/// Infinities and NaN are written as text.
pub fn number(json: &Value) -> Result<f64> {
    let special = || json.as_str()?.parse().ok().filter(|value: &f64| !value.is_finite());
    json.as_f64().or_else(special).with_context(|| format!("{:.40} is not a number", json.to_string()))
}
