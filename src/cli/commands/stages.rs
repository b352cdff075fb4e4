//! `cutflow stages`: the reference, made from each kind's settings struct.

use crate::PROGRAM;
use anyhow::{Context, Result};
use cutflow_api::{Entry, Port};
use cutflow_expr::unknown_name;
use schemars::generate::SchemaSettings;

use super::Exit;
use crate::cli::arguments::Stages;
use crate::cli::terminal::settings::{Item, list_settings};
use crate::cli::terminal::{print, wrap};

/// So many settings in a row that were described before are only named.
const SHORTEST_REPEAT: usize = 5;

/// Where a setting was first described, by its last name, facts and text.
type Described = foldhash::HashMap<[String; 3], Description>;

#[derive(Clone, PartialEq)]
struct Description {
    kind: &'static str,
    /// The setting's whole name on that kind's page.
    setting: String,
}

struct Page {
    name: &'static str,
    paragraphs: Vec<String>,
    inputs: Vec<Item>,
    settings: Vec<Item>,
    outputs: Vec<Item>,
}

pub fn stages(options: &Stages) -> Result<Exit> {
    let named = |name: &String| {
        PROGRAM.kind(name).with_context(|| unknown_name("kind of stage", name, PROGRAM.kinds().map(|kind| kind.name)))
    };
    let pages = || PROGRAM.kinds().map(Page::of);
    print(match (options.kind.as_ref().map(named).transpose()?, options.md) {
        (Some(kind), true) => Page::of(kind).markdown(&mut Described::default()),
        (Some(kind), false) => Page::of(kind).terminal(),
        (None, true) => {
            let index: String =
                pages().map(|page| format!("| [`{0}`](#{0}) | {1} |\n", page.name, page.paragraphs[0])).collect();
            let mut described = Described::default();
            let all: String = pages().map(|page| format!("\n{}", page.markdown(&mut described))).collect();
            format!(
                "# Stage kinds\n\n`cutflow stages --md` writes this page, and `cutflow stages KIND` prints one section.\n\n| `uses` | |\n|---|---|\n{index}{all}"
            )
        }
        (None, false) => pages()
            .map(|page| format!("{:<18}{}\n", page.name, wrap(&page.paragraphs[0], &" ".repeat(18)).trim()))
            .collect(),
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
        let mut inputs = ports(kind.inputs);
        let mut settings = Vec::new();
        inputs.extend(kind.any_inputs.then(|| Item {
            name: "…".to_owned(),
            facts: "any".to_owned(),
            doc: "Any number of inputs, as a list or under names of your own.".to_owned(),
        }));
        inputs.extend(kind.names_in_place_of_first.then(|| Item {
            name: "…".to_owned(),
            facts: "table, optional".to_owned(),
            doc: "In place of the first, two or more inputs under names of your own.".to_owned(),
        }));
        list_settings("", &schema, &mut settings);
        Self { name: kind.name, paragraphs, inputs, settings, outputs: ports(kind.outputs) }
    }

    /// Puts one item in place of each long run of settings that were described before.
    fn abridge(&mut self, described: &mut Described) {
        let mut items = Vec::new();
        for item in std::mem::take(&mut self.settings) {
            let key = [item.name.rsplit('.').next().unwrap_or_default(), &item.facts, &item.doc].map(str::to_owned);
            let here = Description { kind: self.name, setting: item.name.clone() };
            let first = described.entry(key).or_insert_with(|| here.clone());
            let earlier = if *first == here { None } else { Some(first.clone()) };
            items.push((earlier, item));
        }
        let kind = |earlier: &Option<Description>| earlier.as_ref().map(|earlier| earlier.kind);
        for run in items.chunk_by(|(a, _), (b, _)| kind(a) == kind(b)) {
            let (kind, first) = match &run[0] {
                (Some(earlier), _) if run.len() >= SHORTEST_REPEAT => (earlier.kind, &earlier.setting),
                _ => {
                    self.settings.extend(run.iter().map(|(_, item)| item.clone()));
                    continue;
                }
            };
            let names = || run.iter().map(|(_, item)| item.name.as_str());
            let outer = names().filter(|name| !names().any(|other| name.starts_with(&format!("{other}."))));
            let place = if kind == self.name { "above".to_owned() } else { format!("in [`{kind}`](#{kind})") };
            self.settings.push(Item {
                name: outer.collect::<Vec<_>>().join(", "),
                facts: String::new(),
                doc: format!("As {place}, from `{first}` on."),
            });
        }
    }

    /// The sections that have items, each with its title.
    fn sections(&self) -> impl Iterator<Item = (&'static str, &Vec<Item>)> {
        let all = [("Inputs", &self.inputs), ("Settings", &self.settings), ("Outputs", &self.outputs)];
        all.into_iter().filter(|(_, items)| !items.is_empty())
    }

    fn terminal(&self) -> String {
        let mut text = format!(
            "{}\n\n{}",
            self.name,
            self.paragraphs.iter().map(|text| wrap(text, "")).collect::<Vec<_>>().join("\n")
        );
        for (title, items) in self.sections() {
            text += &format!("\n{title}\n");
            text.extend(
                items.iter().map(|item| format!("  {} ({})\n{}", item.name, item.facts, wrap(&item.doc, "      "))),
            );
        }
        text
    }

    fn markdown(mut self, described: &mut Described) -> String {
        self.abridge(described);
        let mut text = format!("## {}\n\n{}\n", self.name, self.paragraphs.join("\n\n"));
        for (title, items) in self.sections() {
            text += &format!("\n| {title} | | |\n|---|---|---|\n");
            text.extend(items.iter().map(|item| {
                format!("| `{}` | {} | {} |\n", item.name, item.facts.replace('|', "\\|"), item.doc.replace('|', "\\|"))
            }));
        }
        text
    }
}
