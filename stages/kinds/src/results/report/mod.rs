//! `report`: one self-contained web page of text, tables and figures, with the checks and the pipeline.

mod prose;
mod slider;
mod tables;

use base64::Engine;
use cutflow_figure::markup::{plain, to_html};
use cutflow_figure::{Gallery, graph};
use indexmap::IndexMap;
use minijinja::{Environment, Value, context};

use super::look::tidy;
use super::text_or::TextOr;
use crate::shared::cuts::Cuts;
use crate::shared::patterns;
use cutflow_api::prelude::*;
use cutflow_api::{About, Data, PortType};

/// Writes one HTML file with text, tables and figures, the checks' verdicts, the graph and the parameters.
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
    /// Markdown that goes before it.
    text: String,
    /// Markdown. By default the input's name.
    caption: Option<String>,
    /// Its number, such as `9a`, in place of the next one. Later ones count on from it.
    number: Option<String>,
    /// The columns of a table to show, by name or pattern, in this order. Each brings its `_error` along.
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
            if !shown.contains(&input.name) && !self.quotes(input.name) {
                Item::from(input.name.to_owned()).plan(plan, "");
            }
        }
        plan.output("page", Shape::Page);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let about = task.about.as_deref().cloned().unwrap_or_default();
        let (heading, rest) = about.description.trim().split_once('\n').unwrap_or((about.description.trim(), ""));
        let title = tidy(self.title.as_deref().unwrap_or(if heading.is_empty() { "Report" } else { heading }));
        let text = if self.title.is_none() && self.text.is_empty() {
            prose::markdown(rest)
        } else {
            prose::html(&self.text, task)?
        };

        let mut page = Page { task, gallery: Gallery::default(), figures: 0, tables: 0 };
        let leftovers = self.leftovers(task);
        let sections =
            self.sections.iter().chain(&leftovers).map(|section| page.section(section)).collect::<Result<Vec<_>>>()?;
        let graph = page.graph(&about);
        let content = context! {
            title => plain(&title), heading => html(to_html(&title)), text => html(text), sections, about, graph,
            letters => html(page.gallery.definitions()),
            style => html(include_str!("page.css").to_owned()), script => html(include_str!("page.js").to_owned()),
        };
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        out.blob("page", environment.render_named_str("page.html", include_str!("page.html"), content)?.into_bytes())
    }
}

fn html(markup: String) -> Value {
    Value::from_safe_string(markup)
}

fn data_address(media_type: &str, bytes: &[u8]) -> Value {
    html(format!("data:{media_type};base64,{}", base64::prelude::BASE64_STANDARD.encode(bytes)))
}

impl Report {
    fn items(&self) -> impl Iterator<Item = &Item> {
        self.sections.iter().flat_map(|section| &section.show).map(|item| &item.0)
    }

    /// Whether a report that places its inputs takes a value from this one.
    fn quotes(&self, input: &str) -> bool {
        let of_items = self.items().flat_map(|item| [Some(&item.text), item.caption.as_ref()]).flatten();
        let mut texts = self.sections.iter().map(|section| &section.text).chain([&self.text]).chain(of_items);
        self.items().next().is_some() && texts.any(|text| prose::quotes(text, input))
    }

    fn leftovers(&self, task: &Task) -> Option<Section> {
        let is_arranged = self.items().next().is_some();
        let is_left = |(name, data): &&(String, Data)| {
            let is_value = matches!(data, Data::Table { frame, .. } if frame.rows() == 1 && is_arranged);
            !is_value && !self.quotes(name) && self.items().all(|item| item.input.as_ref() != Some(name))
        };
        let show: Vec<_> = task.inputs.iter().filter(is_left).map(|(name, _)| TextOr(name.clone().into())).collect();
        let title = if is_arranged { "Other results" } else { "Results" }.to_owned();
        (!show.is_empty()).then_some(Section { title, show, ..Section::default() })
    }
}

impl Item {
    fn plan(&self, plan: &mut Plan<'_>, at: &str) {
        prose::plan(plan, &self.text, &format!("{at}.text"));
        self.caption.iter().for_each(|caption| prose::plan(plan, caption, &format!("{at}.caption")));
        let Some(input) = self.input.as_deref() else {
            return plan.require(!self.text.is_empty(), at, "give an `input`, or `text`");
        };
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
            Ok(names) => names.iter().for_each(|name| _ = plan.read(input, name, at)),
            Err(mistake) => plan.mistakes.push(mistake),
        }
        slider::columns(schema).iter().for_each(|name| _ = plan.read(input, name, at));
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
        let errors =
            picked.names().map(|name| format!("{name}_error")).filter(|error| schema.has(error) && !picked.has(error));
        Ok(picked.names().map(str::to_owned).chain(errors).collect())
    }
}

/// The page as it fills, with the numbers of its figures and tables so far.
struct Page<'a> {
    task: &'a Task,
    gallery: Gallery,
    figures: usize,
    tables: usize,
}

impl Page<'_> {
    fn section(&mut self, section: &Section) -> Result<Value> {
        let mut blocks = vec![context! { text => html(prose::html(&section.text, self.task)?) }];
        let mut row = Vec::new();
        for TextOr(item) in &section.show {
            let name = item.input.as_deref().unwrap_or_default();
            let caption = html(match &item.caption {
                Some(caption) => prose::inline(prose::html(caption, self.task)?),
                None => format!("<code>{}</code>", cutflow_figure::escape(name)),
            });
            let data = self.task.input(name);
            let joins_row = matches!(data, Some(Data::Blobs(blobs)) if blobs.len() == 1);
            if !(joins_row && item.text.is_empty()) {
                blocks.push(
                    context! { figures => std::mem::take(&mut row), text => html(prose::html(&item.text, self.task)?) },
                );
            }
            match data {
                Some(Data::Table { frame, .. }) => {
                    let number = item.number(&mut self.tables);
                    blocks.push(context! { table => tables::show(frame, item, name)?, number, caption });
                }
                Some(Data::Blobs(blobs)) => {
                    let number = item.number(&mut self.figures);
                    let panels: Vec<Value> = blobs.iter().map(|(caption, svg)| self.panel(caption, svg)).collect();
                    row.push(context! { panels, number, caption });
                    if !joins_row {
                        blocks.push(context! { figures => std::mem::take(&mut row) });
                    }
                }
                None => {}
            }
        }
        blocks.push(context! { figures => row });
        Ok(context! { title => html(to_html(&tidy(&section.title))), blocks })
    }

    /// Another program's figure is an image, in which no script runs and no style escapes.
    fn panel(&mut self, caption: &str, svg: &[u8]) -> Value {
        match str::from_utf8(svg).ok().and_then(|svg| self.gallery.inline(svg)) {
            Some(element) => context! { caption, svg => html(element) },
            None => context! { caption, image => data_address("image/svg+xml", svg) },
        }
    }

    fn graph(&mut self, about: &About) -> Value {
        html(self.gallery.inline(&graph(&about.stages, &about.edges)).unwrap_or_default())
    }
}
