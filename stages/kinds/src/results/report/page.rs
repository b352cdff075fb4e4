//! Fills the report's page: its sections, with their numbered figures and tables.

use base64::Engine;
use cutflow_figure::markup::{plain, to_html};
use cutflow_figure::{Gallery, escape};
use minijinja::{Environment, Value, context};

use super::super::look::tidy;
use super::super::text_or::TextOr;
use super::provenance::Provenance;
use super::{Item, Report, Section, checks, figures, prose, tables};
use cutflow_api::Data;
use cutflow_api::prelude::*;

const TEMPLATES: [(&str, &str); 4] = [
    ("frame.html", include_str!("frame.html")),
    ("parts.html", include_str!("parts.html")),
    ("report.html", include_str!("report.html")),
    ("comparison.html", include_str!("comparison.html")),
];

/// Marks text as HTML, which a template then leaves unescaped.
pub fn html(markup: String) -> Value {
    Value::from_safe_string(markup)
}

pub fn data_url(media_type: &str, bytes: &[u8]) -> Value {
    html(format!("data:{media_type};base64,{}", base64::prelude::BASE64_STANDARD.encode(bytes)))
}

/// The name of a download, without its extension.
pub fn file_stem(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    Vec::from_iter(words.filter(|word| !word.is_empty())).join("_")
}

/// `gallery` has inlined all the page's figures.
pub fn render(template: &str, gallery: &Gallery, content: Value) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    Ok(environment.get_template(template)?.render(context! {
        letters => html(gallery.definitions()),
        style => html(include_str!("page.css").to_owned()),
        script => html(include_str!("page.js").to_owned()),
        ..content
    })?)
}

pub fn write(report: &Report, task: &Task) -> Result<String> {
    let about = task.about.clone().unwrap_or_default();
    let (heading, rest) = about.description.trim().split_once('\n').unwrap_or((about.description.trim(), ""));
    let title = tidy(report.title.as_deref().unwrap_or(if heading.is_empty() { "Report" } else { heading }));
    let text = if report.title.is_none() && report.text.is_empty() {
        prose::markdown(rest)
    } else {
        prose::html(&report.text, task)?
    };

    let mut page = Page {
        task,
        gallery: Gallery::default(),
        provenance: Provenance::new(&about),
        images: task.files.iter(),
        figures: 0,
        tables: 0,
    };
    let mut sections = Vec::new();
    for section in report.sections.iter().chain(&report.leftovers(task)) {
        sections.push(page.section(section)?);
    }
    let content = context! {
        title => plain(&title),
        heading => html(to_html(&title)),
        text => html(text),
        sections,
        checks => checks::all(&about.checks),
        provenance => page.provenance.finish(&mut page.gallery),
    };
    render("report.html", &page.gallery, content)
}

/// The page as it fills, with the numbers of its figures and tables so far.
struct Page<'a> {
    task: &'a Task,
    gallery: Gallery,
    provenance: Provenance<'a>,
    /// The files of the items that are still to come.
    images: std::slice::Iter<'a, std::path::PathBuf>,
    figures: usize,
    tables: usize,
}

impl Page<'_> {
    fn section(&mut self, section: &Section) -> Result<Value> {
        let task = self.task;
        let mut blocks = vec![context! { text => html(prose::html(&section.text, task)?) }];
        // Single figures that follow one another gather here.
        let mut row = Vec::new();
        for TextOr(item) in &section.show {
            let data = item.input.as_deref().and_then(|name| task.input(name));
            let joins_row = item.image.is_some() || matches!(data, Some(Data::Blobs(blobs)) if blobs.len() == 1);
            if !(joins_row && item.text.is_empty()) {
                let text = html(prose::html(&item.text, task)?);
                blocks.push(context! { figures => std::mem::take(&mut row), text });
            }
            let panels = match (data, &item.image) {
                (Some(Data::Table { frame, .. }), _) => {
                    let number = item.number(&mut self.tables);
                    let label = self.label(item, "Table", &number)?;
                    let table = tables::show(frame, item).with_context(|| format!("table {number}"))?;
                    blocks.push(context! { table, label });
                    continue;
                }
                (Some(Data::Blobs(blobs)), _) => figures::drawn(blobs, &mut self.gallery),
                (None, Some(name)) => {
                    let file = self.images.next().context("internal error: an image has no file")?;
                    figures::image(&fs_err::read(file)?).with_context(|| format!("the image {name}"))?
                }
                (None, None) => continue,
            };
            let number = item.number(&mut self.figures);
            row.push(context! { label => self.label(item, "Figure", &number)?, ..panels });
            if !joins_row {
                blocks.push(context! { figures => std::mem::take(&mut row) });
            }
        }
        blocks.push(context! { figures => row });
        Ok(context! { title => html(to_html(&tidy(&section.title))), blocks })
    }

    /// What names a figure or a table: on the page, in links and as a download.
    fn label(&mut self, item: &Item, sort: &str, number: &str) -> Result<Value> {
        let source = item.input.as_deref().or(item.image.as_deref()).unwrap_or_default();
        let caption = html(match &item.caption {
            Some(caption) => prose::inline(prose::html(caption, self.task)?),
            None => format!("<code>{}</code>", escape(source)),
        });
        let name = format!("{sort} {number}");
        let id = format!("{}-{number}", sort.to_lowercase());
        let origin = self.provenance.link(item.input.as_deref(), &name, &id);
        let file = file_stem(&format!("{id} {}", item.input.as_deref().unwrap_or_default()));
        Ok(context! { name, id, caption, origin, file })
    }
}
