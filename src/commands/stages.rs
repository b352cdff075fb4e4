//! `cutflow stages`: the reference, made from each kind's settings struct.

use anyhow::{Context, Result};
use cutflow_expr::unknown_name;
use cutflow_stages::{Entry, Port, all_kinds};
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::Exit;
use crate::cli::Stages;
use crate::pipeline::params::spell;
use crate::terminal::print;

const PAGE_WIDTH: usize = 100;
/// A longer default, such as a detector's geometry, is described and not listed.
const MAX_DEFAULT_LENGTH: usize = 120;

/// An input, an output or a setting.
struct Item {
    name: String,
    facts: String,
    doc: String,
}

struct Page {
    name: &'static str,
    paragraphs: Vec<String>,
    sections: [(&'static str, Vec<Item>); 3],
}

pub fn stages(options: &Stages) -> Result<Exit> {
    let named = |name: &String| {
        all_kinds()
            .find(|kind| kind.name == name)
            .with_context(|| unknown_name("kind of stage", name, all_kinds().map(|kind| kind.name)))
    };
    let pages = || all_kinds().map(Page::of);
    print(match (options.kind.as_ref().map(named).transpose()?, options.md) {
        (Some(kind), true) => Page::of(kind).markdown(),
        (Some(kind), false) => Page::of(kind).terminal(),
        (None, true) => {
            let index: String =
                pages().map(|page| format!("| [`{0}`](#{0}) | {1} |\n", page.name, page.paragraphs[0])).collect();
            let all: String = pages().map(|page| format!("\n{}", page.markdown())).collect();
            format!(
                "# Stage kinds\n\n`cutflow stages --md` writes this page, and `cutflow stages KIND` prints one section.\n\n| `uses` | |\n|---|---|\n{index}{all}"
            )
        }
        (None, false) => {
            pages().map(|page| format!("{:<18}{}\n", page.name, wrap(&page.paragraphs[0], 18).trim())).collect()
        }
    })?;
    Ok(Exit::Success)
}

impl Page {
    fn of(kind: &Entry) -> Self {
        let mut generator =
            SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
        let schema = (kind.schema)(&mut generator).to_value();
        let paragraphs = schema["description"]
            .as_str()
            .unwrap_or_default()
            .split("\n\n")
            .map(|text| text.replace('\n', " "))
            .collect();
        let ports = |ports: &[Port]| {
            let item = |port: &Port| Item {
                name: port.name.to_owned(),
                facts: format!("{}{}", port.holds.name(), if port.required { "" } else { ", optional" }),
                doc: port.doc.to_owned(),
            };
            ports.iter().map(item).collect::<Vec<_>>()
        };
        let (mut inputs, mut settings) = (ports(kind.inputs), Vec::new());
        inputs.extend(kind.any_inputs.then(|| Item {
            name: "…".to_owned(),
            facts: "any".to_owned(),
            doc: "Any number of inputs, as a list or under names of your own.".to_owned(),
        }));
        list_settings("", &schema, &mut settings);
        Self {
            name: kind.name,
            paragraphs,
            sections: [("Inputs", inputs), ("Settings", settings), ("Outputs", ports(kind.outputs))],
        }
    }

    fn terminal(&self) -> String {
        let mut text = format!(
            "{}\n\n{}",
            self.name,
            self.paragraphs.iter().map(|text| wrap(text, 0)).collect::<Vec<_>>().join("\n")
        );
        for (title, items) in self.sections.iter().filter(|(_, items)| !items.is_empty()) {
            text += &format!("\n{title}\n");
            text.extend(items.iter().map(|item| format!("  {} ({})\n{}", item.name, item.facts, wrap(&item.doc, 6))));
        }
        text
    }

    fn markdown(&self) -> String {
        let mut text = format!("## {}\n\n{}\n", self.name, self.paragraphs.join("\n\n"));
        for (title, items) in self.sections.iter().filter(|(_, items)| !items.is_empty()) {
            text += &format!("\n| {title} | | |\n|---|---|---|\n");
            text.extend(items.iter().map(|item| {
                format!("| `{}` | {} | {} |\n", item.name, item.facts.replace('|', "\\|"), item.doc.replace('|', "\\|"))
            }));
        }
        text
    }
}

fn wrap(text: &str, indent: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| indent + line.chars().count() + word.chars().count() < PAGE_WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines.iter().map(|line| format!("{:indent$}{line}\n", "")).collect()
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}

fn list_settings(prefix: &str, schema: &Value, into: &mut Vec<Item>) {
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
            facts: sort(setting) + &presence,
            doc: doc.split_whitespace().collect::<Vec<_>>().join(" "),
        });
        list_settings(&format!("{prefix}{name}."), setting, into);
    }
    for (step, inner) in [("N.", &schema["items"]), ("NAME.", &schema["additionalProperties"])] {
        if inner.is_object() {
            list_settings(&format!("{prefix}{step}"), inner, into);
        }
    }
    alternatives(schema).for_each(|choice| list_settings(prefix, choice, into));
}

/// What a setting takes, in words.
fn sort(schema: &Value) -> String {
    let listed = |key: &str| {
        schema[key]
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![schema[key].clone()])
            .into_iter()
            .filter_map(|name| name.as_str().map(str::to_owned))
    };
    let mut words: indexmap::IndexSet<String> =
        listed("enum").chain(listed("const")).chain(alternatives(schema).map(sort)).collect();
    if schema["format"] == "expression" {
        return "expression".to_owned();
    }
    if words.is_empty() {
        words.extend(listed("type").map(|ty| match ty.as_str() {
            "array" if schema["items"].is_object() => format!("list of {}", sort(&schema["items"])),
            "array" => "list".to_owned(),
            "object" if schema["additionalProperties"].is_object() => {
                format!("map of {}", sort(&schema["additionalProperties"]))
            }
            "object" => "map".to_owned(),
            "string" => "text".to_owned(),
            "integer" => "whole number".to_owned(),
            "null" => String::new(),
            _ => ty,
        }));
    }
    words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" | ")
}
