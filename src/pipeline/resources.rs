//! A stage's `resources`, which never enter its key.

use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Resources {
    /// The cores for one task.
    pub threads: Option<std::num::NonZeroU16>,
    /// The bytes for one task, written with a unit: `4GB`.
    #[serde(deserialize_with = "memory")]
    #[schemars(with = "String")]
    pub memory: Option<u64>,
    /// The time limit for one task, written with a unit: `30m`.
    #[serde(deserialize_with = "time")]
    #[schemars(with = "String")]
    pub time: Option<Duration>,
}

/// A bare number is refused, since every batch system reads one differently.
pub fn with_unit<'de, D: Deserializer<'de>, T: FromStr>(deserializer: D, example: &str) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer)?;
    let parsed = if text.ends_with(char::is_alphabetic) { text.parse().ok() } else { None };
    parsed.ok_or_else(|| {
        D::Error::custom(format!("expected a number with a unit, such as {example}, but found `{text}`"))
    })
}

fn memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    with_unit(deserializer, "4GB").map(|size: bytesize::ByteSize| Some(size.0))
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    with_unit(deserializer, "90s, 30m or 2h").map(|time: humantime::Duration| Some(time.into()))
}
