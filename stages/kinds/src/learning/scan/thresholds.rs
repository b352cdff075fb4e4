//! The `thresholds` setting of `scan`: a list, or even steps.

use cutflow_learn::evenly_spaced;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};

use cutflow_api::prelude::*;

pub const MAX_THRESHOLDS: usize = 100_000;

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Given {
    List(Vec<f64>),
    Steps(Steps),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Steps {
    /// The first threshold.
    from: f64,
    /// The last, if a whole number of steps reaches it.
    to: f64,
    /// The distance between thresholds.
    step: f64,
}

impl Given {
    pub fn check(&self, plan: &mut Plan<'_>) {
        let count = match *self {
            Self::Steps(Steps { from, to, step }) => {
                plan.require(step > 0.0 && from <= to, "thresholds", "`step` must be above 0, and `from` at most `to`");
                if step > 0.0 { (to - from) / step } else { 0.0 }
            }
            Self::List(ref list) => list.len() as f64,
        };
        let limit = format_args!("a scan takes {MAX_THRESHOLDS} thresholds at most");
        plan.require(count <= MAX_THRESHOLDS as f64, "thresholds", limit);
    }

    pub fn values(&self) -> Vec<f64> {
        match *self {
            Self::List(ref list) => list.clone(),
            Self::Steps(Steps { from, to, step }) => evenly_spaced(from, to, step).collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Given {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListOrMap;
        impl<'de> Visitor<'de> for ListOrMap {
            type Value = Given;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a list of thresholds, or a map with `from`, `to` and `step`")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Given, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(Given::List)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Given, A::Error> {
                Steps::deserialize(MapAccessDeserializer::new(map)).map(Given::Steps)
            }
        }
        deserializer.deserialize_newtype_struct(cutflow_api::settings::LIST_OR_MAP, ListOrMap)
    }
}
