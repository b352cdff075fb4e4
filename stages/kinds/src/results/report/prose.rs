//! The report's text: Markdown with TeX in it, and `{{input.column}}` for values from tables.

use cutflow_figure::markup::to_html;
use cutflow_table::display::Cell;
use cutflow_table::write::escape_markdown;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd, TextMergeStream};

use super::super::groups::is_written;
use super::super::look::{measurement, tidy};
use cutflow_api::prelude::*;

/// `{{input[column=value, ...].column:format}}`
struct Quote<'a> {
    written: &'a str,
    input: &'a str,
    row: Vec<(&'a str, &'a str)>,
    column: &'a str,
    format: &'a str,
}

fn quotes_in(text: &str) -> impl Iterator<Item = Quote<'_>> {
    text.match_indices("{{").filter_map(|(start, _)| {
        let written = &text[start..start + text[start..].find("}}")? + 2];
        let inner = written[2..written.len() - 2].trim();
        let (path, format) = inner.rsplit_once(':').filter(|(_, format)| !format.contains(']')).unwrap_or((inner, ""));
        let (source, column) = path.rsplit_once('.').filter(|_| !inner.contains(['{', '\\', '\n']))?;
        let (input, row) = source.strip_suffix(']').and_then(|source| source.split_once('[')).unwrap_or((source, ""));
        let conditions = row.split(',').filter(|condition| !condition.is_empty());
        let row = conditions
            .map(|condition| condition.split_once('=').unwrap_or((condition, "")))
            .map(|(name, value)| (name.trim(), value));
        Some(Quote { written, input, row: row.collect(), column: column.trim(), format: format.trim() })
    })
}

pub fn quotes(text: &str, input: &str) -> bool {
    quotes_in(text).any(|quote| quote.input == input)
}

pub fn plan(plan: &mut Plan<'_>, text: &str, at: &str) {
    for quote in quotes_in(text) {
        if !plan.has(quote.input) {
            plan.mistakes.push(Mistake::unknown(at, "input", quote.input, plan.inputs.iter().map(|input| input.name)));
            continue;
        }
        let error = format!("{}_error", quote.column);
        let error = Some(error.as_str()).filter(|error| plan.schema(quote.input).has(error));
        for column in quote.row.iter().map(|condition| condition.0).chain([quote.column]).chain(error) {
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
        let value = frame.column(self.column)?.get(row);
        let error = frame.column(&format!("{}_error", self.column)).ok().and_then(|errors| errors.get(row).as_float());
        let (scale, sign) = if self.format.ends_with('%') { (100.0, "%") } else { (1.0, "") };
        Ok(match (value.as_float(), self.decimals(), error) {
            _ if value == Scalar::Null => "–".to_owned(),
            (Some(number), Some(decimals), _) => format!("{:.decimals$}{sign}", scale * number).replace('-', "−"),
            (Some(number), None, Some(error)) if error > 0.0 && scale > 1.0 => {
                format!("({})%", measurement(scale * number, scale * error))
            }
            (Some(number), None, _) if scale > 1.0 || error.is_some() => {
                measurement(scale * number, error.unwrap_or(0.0)) + sign
            }
            _ => escape_markdown(&Cell::of(value, None).to_string()),
        })
    }
}

pub fn html(text: &str, task: &Task) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), text);
    for quote in quotes_in(text) {
        let Some((before, after)) = rest.split_once(quote.written) else { continue };
        filled += &(tidy(before) + &quote.value(task)?.replace(" ± ", "\u{a0}±\u{a0}"));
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
