//! The `variables` setting of `optimise_cuts`, in its short and its full forms.

use cutflow_learn::Keep;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};

use cutflow_api::prelude::*;

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Side {
    /// Keeps the rows at or above a value.
    Above,
    /// Keeps the rows at or below a value.
    Below,
    /// Keeps the rows between two values.
    #[default]
    Between,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Variable {
    /// The side to keep.
    keep: Side,
    /// Where the search starts: one value, or two for `between`. By default with no cut.
    pub start: Vec<f64>,
    /// Puts the cut on a multiple of this.
    pub step: Option<f64>,
}

/// A variable that may be written as its side alone.
#[derive(Serialize)]
pub struct Abbreviated(pub Variable);

/// The order is that of the one-at-a-time search.
pub struct Variables(pub Vec<(Expr, Abbreviated)>);

impl Variable {
    pub fn sides(&self) -> &'static [Keep] {
        match self.keep {
            Side::Above => &[Keep::Above],
            Side::Below => &[Keep::Below],
            Side::Between => &[Keep::Above, Keep::Below],
        }
    }
}

impl Serialize for Variables {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(expr, variable)| (expr.to_string(), variable)))
    }
}

impl JsonSchema for Variables {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Variables".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let list = generator.subschema_for::<Vec<Expr>>();
        let side = generator.subschema_for::<Side>();
        let full = generator.subschema_for::<Variable>();
        schemars::json_schema!({"anyOf": [list, {"type": "object", "additionalProperties": {"anyOf": [side, full]}}]})
    }
}

impl<'de> Deserialize<'de> for Abbreviated {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrMap;
        impl<'de> Visitor<'de> for TextOrMap {
            type Value = Variable;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("`above`, `below`, `between`, or a map with `keep`, `start` and `step`")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Variable, E> {
                Ok(Variable { keep: Side::deserialize(StrDeserializer::new(text))?, ..Variable::default() })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Variable, A::Error> {
                Variable::deserialize(MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_any(TextOrMap).map(Self)
    }
}

impl<'de> Deserialize<'de> for Variables {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListOrMap;
        impl<'de> Visitor<'de> for ListOrMap {
            type Value = Variables;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a list of variables, or a map from each to the side to keep")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Variables, A::Error> {
                let mut variables = Vec::new();
                while let Some(expr) = list.next_element::<Expr>()? {
                    variables.push((expr, Abbreviated(Variable::default())));
                }
                Ok(Variables(variables))
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Variables, A::Error> {
                let mut variables = Vec::new();
                while let Some((text, variable)) = map.next_entry::<String, _>()? {
                    variables.push((Expr::parse(&text).map_err(A::Error::custom)?, variable));
                }
                Ok(Variables(variables))
            }
        }
        deserializer.deserialize_newtype_struct(cutflow_api::settings::LIST_OR_MAP, ListOrMap)
    }
}
