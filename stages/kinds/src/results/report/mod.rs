//! `report`: one self-contained web page of text, tables and figures, with the checks and the pipeline.

mod checks;
pub mod comparison;
mod figures;
mod page;
mod prose;
mod provenance;
mod slider;
mod tables;

use std::path::{Path, PathBuf};

use cutflow_table::errors::Errors;
use indexmap::{IndexMap, IndexSet};

use super::text_or::TextOr;
use crate::shared::cuts::Cuts;
use crate::shared::patterns;
use cutflow_api::prelude::*;
use cutflow_api::{Data, PortType, paths};

/// Writes one HTML file with text, tables and figures, the checks' verdicts, and the stages, settings and parameters behind them.
///
/// It needs no network, and prints well. With no `sections` it shows its inputs in their order.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Report {
    /// By default the first line of the pipeline's `description`.
    title: Option<String>,
    /// Markdown beneath the title. `$\chi^2$` is TeX, and `{{peak.mean}}` is a value of the input `peak`, rounded to
    /// its error. `{{table[method=network].purity:.1%}}` picks a row and a format.
    text: String,
    /// Inputs that no section shows follow at the end, except tables of one row or that the text quotes.
    sections: Vec<Section>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Section {
    /// Its heading, and its entry in the table of contents.
    title: String,
    /// Markdown, as the report's own `text`.
    text: String,
    /// Inputs by name, or maps that say how to show them. Figures that follow one another stand side by side.
    show: Vec<TextOr<Item>>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Item {
    /// The table or figure to show.
    input: Option<String>,
    /// An SVG, PNG or JPEG file of your own to show as a figure, in place of an `input`.
    image: Option<String>,
    /// Markdown that goes before it.
    text: String,
    /// Markdown. By default the input's name.
    caption: Option<String>,
    /// Its number, such as `9a`, in place of the next one. Later ones count on from it.
    number: Option<String>,
    /// The columns of a table to show, by name or pattern, in this order. Each brings its errors along.
    columns: Option<Vec<String>>,
    /// Headings in place of columns' names, with TeX.
    headings: IndexMap<String, String>,
    /// Columns of fractions to show in per cent, by name or pattern.
    percent: Vec<String>,
    /// The number of decimals, by column, in place of rounding to the error.
    decimals: IndexMap<String, u8>,
    /// Conditions that a row must meet to be shown.
    cuts: Cuts,
    /// The most rows to show: by default 40. The download has up to 10,000.
    rows: Option<usize>,
}

impl From<String> for Item {
    fn from(input: String) -> Self {
        Self { input: Some(input), ..Self::default() }
    }
}

impl Kind for Report {
    const NAME: &'static str = "report";
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] = &[Port::page("page", "The report.")];
    const ANY_INPUTS: bool = true;
    const DESCRIBES_PIPELINE: bool = true;
    const FILE_SETTINGS: &'static [&'static str] = &["sections.show.image"];

    /// One for each item with an `image`, in their order.
    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        let mut files = Vec::new();
        for (number, section) in self.sections.iter().enumerate() {
            for (index, TextOr(item)) in section.show.iter().enumerate() {
                let Some(image) = &item.image else { continue };
                let at = format!("sections.{number}.show.{index}.image");
                if paths::is_address(image) {
                    return Err(Mistake::new(at, "an image must be a file on this machine"));
                }
                let found = paths::files(folder, std::slice::from_ref(image), "");
                match found.map_err(|mistake| Mistake::new(&at, mistake.message))?.as_slice() {
                    [file] => files.push(file.clone()),
                    several => return Err(Mistake::new(at, format!("this names {} files. Name one", several.len()))),
                }
            }
        }
        Ok(files)
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        prose::plan(plan, &self.text, "text");
        let mut shown = Vec::new();
        for (number, section) in self.sections.iter().enumerate() {
            prose::plan(plan, &section.text, &format!("sections.{number}.text"));
            for (index, TextOr(item)) in section.show.iter().enumerate() {
                item.plan(plan, &format!("sections.{number}.show.{index}"));
                shown.extend(item.input.as_deref());
            }
        }
        let inputs = Vec::from_iter(plan.inputs.iter().map(|input| input.name));
        for input in plan.inputs.clone() {
            let is_showable = matches!(input.shape.holds(), PortType::Table | PortType::Figure);
            plan.require(
                is_showable,
                "",
                format_args!(
                    "input `{}` is a {}: a report shows tables and figures",
                    input.name,
                    input.shape.holds().name()
                ),
            );
            if !shown.contains(&input.name) && !self.quotes(input.name, &inputs) {
                Item::from(input.name.to_owned()).plan(plan, "");
            }
        }
        plan.output("page", Shape::Page);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        out.blob("page", page::write(self, task)?.into_bytes())
    }
}

impl Report {
    fn items(&self) -> impl Iterator<Item = &Item> {
        self.sections.iter().flat_map(|section| &section.show).map(|item| &item.0)
    }

    /// Whether a report that places its inputs takes a value from this one.
    fn quotes(&self, input: &str, inputs: &[&str]) -> bool {
        let of_items = self.items().flat_map(|item| [Some(&item.text), item.caption.as_ref()]).flatten();
        let mut texts = self.sections.iter().map(|section| &section.text).chain([&self.text]).chain(of_items);
        self.items().next().is_some() && texts.any(|text| prose::quotes(text, input, inputs))
    }

    fn leftovers(&self, task: &Task) -> Option<Section> {
        let is_arranged = self.items().next().is_some();
        let inputs = prose::input_names(task);
        let is_left = |(name, data): &&(String, Data)| {
            let is_value = matches!(data, Data::Table { frame, .. } if frame.rows() == 1 && is_arranged);
            !is_value && !self.quotes(name, &inputs) && self.items().all(|item| item.input.as_ref() != Some(name))
        };
        let show: Vec<_> = task.inputs.iter().filter(is_left).map(|(name, _)| TextOr(name.clone().into())).collect();
        let title = if is_arranged { "Other results" } else { "Results" }.to_owned();
        (!show.is_empty()).then_some(Section { title, show, ..Section::default() })
    }
}

impl Item {
    fn plan(&self, plan: &mut Plan<'_>, at: &str) {
        prose::plan(plan, &self.text, &format!("{at}.text"));
        if let Some(caption) = &self.caption {
            prose::plan(plan, caption, &format!("{at}.caption"));
        }
        let Some(input) = self.input.as_deref() else {
            let is_empty = self.text.is_empty() && self.image.is_none();
            return plan.require(!is_empty, at, "give an `input`, an `image` or `text`");
        };
        plan.require(self.image.is_none(), at, "give an `input` or an `image`, and not both");
        if !plan.has(input) {
            return plan.mistakes.push(Mistake::unknown(
                at,
                "input",
                input,
                plan.inputs.iter().map(|input| input.name),
            ));
        }
        let schema = plan.schema(input);
        self.cuts.plan_at(plan, input, schema, &format!("{at}.cuts"));
        plan.mistakes.extend(patterns::pick(schema, &self.percent, &format!("{at}.percent")).err());
        for (setting, name) in self
            .headings
            .keys()
            .map(|name| ("headings", name))
            .chain(self.decimals.keys().map(|name| ("decimals", name)))
        {
            plan.read(input, name, &format!("{at}.{setting}.{name}"));
        }
        match self.columns(schema, at) {
            Ok(names) => {
                for name in &names {
                    plan.read(input, name, at);
                }
            }
            Err(mistake) => plan.mistakes.push(mistake),
        }
        for name in &slider::columns(schema) {
            plan.read(input, name, at);
        }
    }

    /// Moves the count of figures or tables on to this one.
    fn number(&self, count: &mut usize) -> String {
        let Some(own) = &self.number else {
            *count = count.saturating_add(1);
            return count.to_string();
        };
        *count = own.trim_end_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(*count);
        own.clone()
    }

    /// The columns to show, with their errors.
    fn columns(&self, schema: &Schema, at: &str) -> Result<Vec<String>, Mistake> {
        let Some(wanted) = &self.columns else {
            return Ok(schema
                .fields
                .iter()
                .filter(|field| !matches!(field.ty, Type::Unsupported(_)))
                .map(|field| field.name.clone())
                .collect());
        };
        let picked = patterns::pick(schema, wanted, &format!("{at}.columns"))?;
        let mut names = IndexSet::<String>::from_iter(picked.names().map(str::to_owned));
        for name in picked.names() {
            names.extend(Errors::for_text(schema, name).columns().into_iter().map(str::to_owned));
        }
        Ok(Vec::from_iter(names))
    }
}
