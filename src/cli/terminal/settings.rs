//! A kind's settings in words, from its JSON Schema.

use serde_json::Value;

use cutflow_core::pipeline::params::spell;

/// A longer default, such as a detector's geometry, is described and not listed.
const MAX_DEFAULT_LENGTH: usize = 120;

/// An input, an output or a setting.
#[derive(Clone)]
pub struct Item {
    pub name: String,
    pub facts: String,
    pub doc: String,
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}

pub fn list_settings(prefix: &str, schema: &Value, into: &mut Vec<Item>) {
    for (name, setting) in schema["properties"].as_object().into_iter().flatten() {
        // A choice such as `{purity: 0.9}` is a map of one setting, and carries that setting's description itself.
        let is_choice = !prefix.is_empty() && schema["properties"].as_object().is_some_and(|all| all.len() == 1);
        let default = Some(&setting["default"]).filter(|value| {
            !value.is_null() && !value.is_object() && value.as_array().is_none_or(|items| !items.is_empty())
        });
        let presence = match default.map(spell) {
            Some(default) if default.len() <= MAX_DEFAULT_LENGTH && !default.is_empty() => {
                format!(", default {default}")
            }
            _ if schema["required"].as_array().is_some_and(|required| required.contains(&name.as_str().into()))
                && !is_choice =>
            {
                ", required".to_owned()
            }
            _ => String::new(),
        };
        let described = if is_choice && setting["description"].is_null() { schema } else { setting };
        let mut doc = described["description"].as_str().unwrap_or_default().to_owned();
        for choice in alternatives(setting).flat_map(|choice| alternatives(choice).chain([choice])) {
            doc.extend(
                choice["const"]
                    .as_str()
                    .zip(choice["description"].as_str())
                    .map(|(name, text)| format!(" `{name}`: {text}")),
            );
        }
        into.push(Item {
            name: format!("{prefix}{name}"),
            facts: type_in_words(setting) + &presence,
            doc: doc.split_whitespace().collect::<Vec<_>>().join(" "),
        });
        list_settings(&format!("{prefix}{name}."), setting, into);
    }
    for (step, inner) in [("N.", &schema["items"]), ("NAME.", &schema["additionalProperties"])] {
        if inner.is_object() {
            list_settings(&format!("{prefix}{step}"), inner, into);
        }
    }
    for choice in alternatives(schema) {
        list_settings(prefix, choice, into);
    }
}

/// What a setting takes, in words.
fn type_in_words(schema: &Value) -> String {
    let listed = |key: &str| {
        schema[key]
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![schema[key].clone()])
            .into_iter()
            .filter_map(|name| name.as_str().map(str::to_owned))
    };
    let mut words: indexmap::IndexSet<String> =
        listed("enum").chain(listed("const")).chain(alternatives(schema).map(type_in_words)).collect();
    if schema["format"] == "expression" {
        return "expression".to_owned();
    }
    if words.is_empty() {
        words.extend(listed("type").map(|ty| match ty.as_str() {
            "array" if schema["items"].is_object() => match schema["minItems"].as_u64() {
                Some(length) if schema["maxItems"] == length => {
                    format!("[{}]", vec![type_in_words(&schema["items"]); length as usize].join(", "))
                }
                _ => format!("list of {}", type_in_words(&schema["items"])),
            },
            "array" => "list".to_owned(),
            "object" if schema["additionalProperties"].is_object() => {
                format!("map of {}", type_in_words(&schema["additionalProperties"]))
            }
            "object" => "map".to_owned(),
            "string" => "text".to_owned(),
            "null" => String::new(),
            _ => ty,
        }));
    }
    words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" | ")
}
