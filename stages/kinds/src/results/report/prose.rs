//! The report's text: Markdown with TeX in it, and `{{input.column}}` for values from tables.

use cutflow_figure::markup::to_html;
use cutflow_table::display::{Cell, Notation, fixed};
use cutflow_table::errors::Errors;
use cutflow_table::write::escape_markdown;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd, TextMergeStream};

use super::super::groups::is_written;
use super::super::look::tidy;
use cutflow_api::prelude::*;

/// `{{input[column=value, ...].column:format}}`
struct Quote<'a> {
    written: &'a str,
    input: &'a str,
    row: Vec<(&'a str, &'a str)>,
    column: &'a str,
    format: &'a str,
}

pub fn input_names(task: &Task) -> Vec<&str> {
    task.inputs.iter().map(|(name, _)| name.as_str()).collect()
}

/// Both an input and a column may have dots in their names, as in `fit.toys.signal.yield`. The longest input counts.
fn split_column<'a>(path: &'a str, inputs: &[&str]) -> Option<(&'a str, &'a str)> {
    let ends_source = |&dot: &usize| path[..dot].ends_with(']') || inputs.contains(&&path[..dot]);
    let dot = path.rmatch_indices('.').map(|(dot, _)| dot).find(ends_source).or(path.rfind('.'))?;
    Some((&path[..dot], &path[dot + 1..]))
}

fn quotes_in<'a>(text: &'a str, inputs: &[&str]) -> impl Iterator<Item = Quote<'a>> {
    text.match_indices("{{").filter_map(move |(start, _)| {
        let written = &text[start..start + text[start..].find("}}")? + 2];
        let inner = written[2..written.len() - 2].trim();
        let (path, format) = inner.rsplit_once(':').filter(|(_, format)| !format.contains(']')).unwrap_or((inner, ""));
        if inner.contains(['{', '\\', '\n']) {
            return None;
        }
        let (source, column) = split_column(path, inputs)?;
        let (input, row) = source.strip_suffix(']').and_then(|source| source.split_once('[')).unwrap_or((source, ""));
        let conditions = row.split(',').filter(|condition| !condition.is_empty());
        let row = conditions
            .map(|condition| condition.split_once('=').unwrap_or((condition, "")))
            .map(|(name, value)| (name.trim(), value));
        Some(Quote { written, input, row: row.collect(), column: column.trim(), format: format.trim() })
    })
}

pub fn quotes(text: &str, input: &str, inputs: &[&str]) -> bool {
    quotes_in(text, inputs).any(|quote| quote.input == input)
}

pub fn plan(plan: &mut Plan<'_>, text: &str, at: &str) {
    let inputs = Vec::from_iter(plan.inputs.iter().map(|input| input.name));
    for quote in quotes_in(text, &inputs) {
        if !plan.has(quote.input) {
            plan.mistakes.push(Mistake::unknown(at, "input", quote.input, plan.inputs.iter().map(|input| input.name)));
            continue;
        }
        let errors = Errors::for_text(plan.schema(quote.input), quote.column);
        for column in quote.row.iter().map(|condition| condition.0).chain([quote.column]).chain(errors.columns()) {
            plan.read(quote.input, column, at);
        }
        let message = format_args!("in `{}`, the format must be like `.2f`, `.1%` or `%`", quote.written);
        plan.require(quote.decimals().is_some() || ["", "%"].contains(&quote.format), at, message);
    }
}

impl Quote<'_> {
    fn decimals(&self) -> Option<usize> {
        self.format.strip_prefix('.')?.strip_suffix(['f', '%'])?.parse::<u8>().ok().map(usize::from)
    }

    /// The value as Markdown.
    fn value(&self, task: &Task) -> Result<String> {
        let frame = task.table(self.input)?;
        let mut rows: Vec<usize> = (0..frame.rows()).collect();
        for (name, wanted) in &self.row {
            let column = frame.column(name)?;
            rows.retain(|&row| is_written(&column.get(row), wanted));
        }
        let [row] = rows[..] else { bail!("`{}` matches {} rows, where one is wanted", self.written, rows.len()) };
        let frame = frame.slice(row..row + 1);
        let value = frame.column(self.column)?.get(0);
        let (scale, sign) = if self.format.ends_with('%') { (100.0, "%") } else { (1.0, "") };
        let scaled = match (value.as_float(), self.decimals()) {
            _ if value == Scalar::Null => return Ok("–".to_owned()),
            (Some(number), Some(decimals)) => return Ok(fixed(scale * number, decimals).replace('-', "−") + sign),
            (Some(number), None) if scale > 1.0 => Scalar::Float(scale * number),
            _ => value,
        };
        let errors = Errors::for_text(frame.schema(), self.column);
        let [stat, syst] =
            [errors.quoted_stat(&frame)?[0], errors.syst(&frame)?[0]].map(|error| Some(error?.scaled(scale)));
        let number = match Cell::with_errors(scaled, stat, syst) {
            Cell::Number(number) => number,
            Cell::Text(text) => return Ok(escape_markdown(&text)),
        };
        let text = escape_markdown(&number.in_sentence(Notation::Markup).replace(' ', "\u{a0}"));
        Ok(if number.has_error() && scale > 1.0 { format!("({text}){sign}") } else { text + sign })
    }
}

pub fn html(text: &str, task: &Task) -> Result<String> {
    let mut filled = String::new();
    let mut rest = text;
    for quote in quotes_in(text, &input_names(task)) {
        let Some((before, after)) = rest.split_once(quote.written) else { continue };
        filled += &(tidy(before) + &quote.value(task)?);
        rest = after;
    }
    Ok(markdown(&(filled + &tidy(rest))))
}

/// HTML in the text stays text, and nothing in it can run or be fetched.
pub fn markdown(text: &str) -> String {
    let options = Options::ENABLE_MATH | Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    // The page has its own two levels of headings.
    let lowered = |level: HeadingLevel| HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6);
    let mut in_code = false;
    let events = TextMergeStream::new(Parser::new_ext(text, options)).map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Text(text) if !in_code => Event::InlineHtml(to_html(&text).into()),
        Event::InlineMath(formula) => Event::InlineHtml(to_html(&format!("${}$", formula.trim())).into()),
        Event::DisplayMath(formula) => Event::InlineHtml(
            format!("<span class=\"formula\">{}</span>", to_html(&format!("${}$", formula.trim()))).into(),
        ),
        Event::Start(Tag::Heading { level, .. }) => Event::Html(format!("<{}>", lowered(level)).into()),
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lowered(level))),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        Event::Start(Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id }) => {
            let scheme = dest_url.split_once(':').map(|parts| parts.0.to_ascii_lowercase());
            let is_safe = scheme.is_none_or(|scheme| ["http", "https", "mailto"].contains(&scheme.as_str()));
            Event::Start(Tag::Link { link_type, dest_url: if is_safe { dest_url } else { "#".into() }, title, id })
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => {
            in_code = !in_code;
            event
        }
        other => other,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

/// A lone paragraph without its tags, for a caption.
pub fn inline(html: String) -> String {
    let inner = html.trim_end().strip_prefix("<p>").and_then(|rest| rest.strip_suffix("</p>"));
    inner.filter(|inner| !inner.contains("<p>")).map(str::to_owned).unwrap_or(html)
}
