//! Tables for a terminal, Markdown and HTML. Users' text stays text in each.

use comfy_table::{CellAlignment, ContentArrangement, Table};

use crate::display::Grid;

pub fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if "\\`*_[]<>|&~$#!".contains(c) {
            escaped.push('\\');
        }
        escaped.push(if c.is_control() { ' ' } else { c });
    }
    escaped
}

fn lay_out(grid: &Grid, borders: &str, escape: fn(&str) -> String) -> String {
    let mut table = Table::new();
    table.load_preset(borders).set_content_arrangement(ContentArrangement::Disabled);
    table.set_header(grid.titles().map(|title| escape(&title)));
    table.add_rows(grid.rows.iter().map(|row| row.iter().map(|cell| escape(&cell.to_string()))));
    for (column, _) in table.column_iter_mut().zip(&grid.headings).filter(|(_, heading)| heading.numeric) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt() + "\n"
}

pub fn terminal(grid: &Grid) -> String {
    const RULE_UNDER_HEADER: &str = "     -             ";
    lay_out(grid, RULE_UNDER_HEADER, |text| text.replace(char::is_control, " "))
}

pub fn markdown(grid: &Grid) -> String {
    let table = lay_out(grid, comfy_table::presets::ASCII_MARKDOWN, escape_markdown);
    let mut lines: Vec<String> = table.lines().map(str::to_owned).collect();
    lines.resize(lines.len().max(2), String::new());
    let mut rules = lines[1].split('|').skip(1);
    let aligned = grid.headings.iter().map(|heading| {
        let dashes = rules.next().and_then(|rule| rule.get(1..)).unwrap_or("--");
        format!("{dashes}{}|", if heading.numeric { ':' } else { '-' })
    });
    lines[1] = format!("|{}", aligned.collect::<String>());
    lines.join("\n") + "\n"
}

/// A `<table>` element, which a browser also opens as it stands.
pub fn html(grid: &Grid) -> String {
    let line = |tag: &str, cells: Vec<String>| {
        let cells = cells.iter().zip(&grid.headings).map(|(cell, heading)| {
            let alignment = if heading.numeric { " align=\"right\"" } else { "" };
            format!("<{tag}{alignment}>{}</{tag}>", quick_xml::escape::escape(cell))
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let head = line("th", grid.titles().collect());
    let body: String = grid.rows.iter().map(|row| line("td", row.iter().map(ToString::to_string).collect())).collect();
    format!("<meta charset=\"utf-8\">\n<table>\n<thead>\n{head}</thead>\n<tbody>\n{body}</tbody>\n</table>\n")
}
