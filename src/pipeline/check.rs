//! One entry of `checks`.

use std::collections::BTreeMap;

use cutflow_api::settings::Mistake;
use cutflow_api::{Input, Plan, Shape};
use cutflow_expr::{Expr, unknown_name};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckSpec {
    /// The table: an output, a selector or a list. By default the stage of the check's name.
    #[serde(rename = "stage", default, skip_serializing)]
    #[schemars(with = "Vec<String>")]
    _stage: IgnoredAny,
    #[serde(rename = "description", default, skip_serializing)]
    #[schemars(with = "String")]
    _description: IgnoredAny,
    /// A CSV file of our own numbers, which `cutflow check --update` writes.
    pub reference: Option<String>,
    /// A CSV file of someone else's numbers, which is never rewritten.
    pub published: Option<String>,
    /// Conditions that must hold in every row.
    #[serde(default)]
    pub assert: Vec<Expr>,
    /// The columns that match rows. Without them, rows are matched by position.
    #[serde(default)]
    pub key: Vec<String>,
    /// How far a number may move, in every column (`{abs: 0.1}`) or in one (`{mean: {abs: 0.1}}`).
    #[serde(default)]
    #[schemars(schema_with = "tolerances_schema", skip_serializing)]
    pub tolerance: Tolerances,
    /// With `false`, a known disagreement is shown and does not fail.
    #[serde(default = "yes")]
    pub enforce: bool,
}

fn yes() -> bool {
    true
}

/// A cell may move by the largest of these.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Tolerance {
    /// A distance.
    pub abs: Option<f64>,
    /// A share of the stored value.
    pub rel: Option<f64>,
    /// A number of errors.
    pub sigma: Option<f64>,
    /// The column that `sigma` multiplies: by default the column's own name with `_error`.
    pub error: Option<String>,
}

/// `{abs: 0.1}` holds for every column, and `{mean: {abs: 0.1}}` for one.
#[derive(Default, Serialize)]
pub struct Tolerances {
    pub all: Tolerance,
    pub columns: BTreeMap<String, Tolerance>,
}

fn tolerances_schema(generator: &mut SchemaGenerator) -> Schema {
    let tolerance = generator.subschema_for::<Tolerance>();
    let entry = json_schema!({"anyOf": [{"type": ["number", "string"]}, tolerance]});
    json_schema!({"anyOf": [tolerance, {"type": "object", "additionalProperties": entry}]})
}

impl Tolerances {
    pub fn of(&self, column: &str) -> &Tolerance {
        self.columns.get(column).unwrap_or(&self.all)
    }
}

impl<'de> Deserialize<'de> for Tolerances {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;
        impl<'de> Visitor<'de> for Entries {
            type Value = Tolerances;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a tolerance, such as {abs: 0.1} or {mean: {rel: 0.05}}")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Tolerances, A::Error> {
                let mut tolerances = Tolerances::default();
                while let Some((name, value)) = map.next_entry::<String, serde_json::Value>()? {
                    // A column may itself be called `sigma`, so the value decides which is meant.
                    let set = match value.as_object() {
                        Some(entries) => entries.iter().try_for_each(|(key, value)| {
                            tolerances.columns.entry(name.clone()).or_default().set(key, value)
                        }),
                        None => tolerances.all.set(&name, &value),
                    };
                    set.map_err(A::Error::custom)?;
                }
                Ok(tolerances)
            }
        }
        deserializer.deserialize_map(Entries)
    }
}

impl Tolerance {
    fn set(&mut self, key: &str, value: &serde_json::Value) -> Result<(), String> {
        let slot = match key {
            "abs" => &mut self.abs,
            "rel" => &mut self.rel,
            "sigma" => &mut self.sigma,
            "error" => {
                let column = value.as_str().ok_or("`error` names a column")?;
                self.error = Some(column.to_owned());
                return Ok(());
            }
            _ => return Err(unknown_name("kind of tolerance", key, ["abs", "rel", "sigma", "error"])),
        };
        *slot = Some(
            value
                .as_f64()
                .filter(|size| *size >= 0.0)
                .ok_or(format!("`{key}` must be a number that is not negative"))?,
        );
        Ok(())
    }

    pub fn error_column(&self, column: &str) -> String {
        self.error.clone().unwrap_or_else(|| format!("{column}_error"))
    }
}

impl CheckSpec {
    pub fn complete(self) -> Result<Self, Mistake> {
        match (&self.reference, &self.published) {
            (Some(_), Some(_)) => Err(Mistake::new(
                "published",
                "a check has a `reference` or a `published` file, not both. Make it two checks",
            )),
            (None, None) if self.assert.is_empty() => {
                Err(Mistake::new("", "a check needs `reference`, `published` or `assert`"))
            }
            (Some(file), _) if !file.ends_with(".csv") => {
                Err(Mistake::new("reference", "a reference's name ends in .csv"))
            }
            _ => Ok(self),
        }
    }

    pub fn file(&self) -> Option<&String> {
        self.reference.as_ref().or(self.published.as_ref())
    }

    pub fn mistakes(&self, shape: &Shape) -> Vec<Mistake> {
        if !matches!(shape, Shape::Table(_)) {
            return vec![Mistake::new(
                "stage",
                format!("only a table can be checked, and this is a {}", shape.holds().name()),
            )];
        }
        let mut plan = Plan::new(vec![Input::new("table", shape)], &[]);
        for (index, condition) in self.assert.iter().enumerate() {
            plan.condition("table", condition, &format!("assert.{index}"));
        }
        for (index, column) in self.key.iter().enumerate() {
            plan.read("table", column, &format!("key.{index}"));
        }
        for column in self.tolerance.columns.keys() {
            plan.read_number("table", column, &format!("tolerance.{column}"));
        }
        plan.mistakes
    }
}
