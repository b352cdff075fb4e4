//! A table as the report shows it: rounded, cut to length, and with its download.

use std::fmt::Write;

use cutflow_figure::escape;
use cutflow_figure::markup::to_html;
use cutflow_table::display::{Cell, Grid, Notation};
use cutflow_table::errors::Errors;
use cutflow_table::write::to_csv;
use minijinja::{Value, context};

use super::page::{data_url, html};
use super::{Item, slider};
use crate::shared::patterns;
use cutflow_api::prelude::*;

const DEFAULT_ROWS: usize = 40;
const MAX_ROWS: usize = 10_000;
/// A lone row with more columns than this is shown as a list of names and values.
const WIDE: usize = 6;
/// A printed page has room for so many letters of 7.5 points. A wider table is printed in several parts.
const PRINTED_LETTERS: usize = 106;

pub fn show(input: &Frame, item: &Item) -> Result<Value> {
    let input = item.cuts.filter(input)?;
    let columns = item.columns(input.schema(), "").map_err(|mistake| anyhow::anyhow!(mistake.message))?;
    let frame = input.select(&columns)?;
    let total = frame.rows();
    let limit = item.rows.unwrap_or(DEFAULT_ROWS).min(MAX_ROWS);
    let slider = slider::of(&input)?;
    // The first rows of a scan all say the same.
    let is_sampled = slider.is_some() && total > limit && limit > 1;
    let row = |place: usize| if is_sampled { place * (total - 1) / (limit - 1) } else { place } as u32;
    let grid = grid(frame.take(&Vec::from_iter((0..total.min(limit)).map(row))), item)?;

    let mut note = match total {
        0 => "The table has no rows.".to_owned(),
        _ if is_sampled => format!("{limit} of {total} rows, at equal steps."),
        _ if total > limit => format!("The first {limit} of {total} rows."),
        _ => String::new(),
    };
    if total > MAX_ROWS {
        note += &format!(" The download has the first {MAX_ROWS}: publish the table for all of them.");
    }
    // A download has no caption, so it needs the columns that say which rows these are.
    let is_cut_on =
        |name: &&str| !frame.has(name) && item.cuts.conditions().iter().any(|cut| cut.columns().contains(name));
    let download = input.select(input.schema().names().filter(is_cut_on).chain(frame.schema().names()))?;
    let csv = data_url("text/csv", to_csv(&download.slice(0..total.min(MAX_ROWS)))?.as_bytes());
    Ok(context! { note, csv, slider, ..Typeset { grid: &grid, item, is_marked: &|_, _| false }.all() })
}

fn is_percent(item: &Item, column: &str) -> bool {
    item.percent.iter().any(|pattern| patterns::matches(pattern, column))
}

fn grid(mut frame: Frame, item: &Item) -> Result<Grid> {
    let schema = frame.schema().clone();
    let is_named = |name: &str| item.columns.iter().flatten().any(|pattern| patterns::matches(pattern, name));
    let mut in_percent = indexmap::IndexSet::new();
    let mut kept = Vec::new();
    for field in schema.fields.iter().filter(|field| field.ty.is_number()) {
        let errors = Errors::for_text(&schema, &field.name);
        // Intervals and sources stay in the download, and have columns of their own only if they are asked for.
        kept.extend(errors.details().into_iter().filter(|name| is_named(name)).map(str::to_owned));
        if is_percent(item, &field.name) {
            in_percent.extend(errors.columns().into_iter().chain([field.name.as_str()]).map(str::to_owned));
        }
    }
    for name in &in_percent {
        let percent = |value: Scalar| value.as_float().map(|value| 100.0 * value);
        frame.set(name, Vec::from_iter(frame.column(name)?.scalars().into_iter().map(percent)));
    }
    let mut grid = Grid::keeping(&frame, &kept)?;
    for (column, heading) in grid.headings.iter_mut().enumerate() {
        if in_percent.contains(&heading.name) {
            heading.unit = Some("%".to_owned());
        }
        if let Some(&decimals) = item.decimals.get(&heading.name) {
            let errors = Errors::for_text(frame.schema(), &heading.name);
            for (row, cell) in grid.rows.iter_mut().zip(Cell::column(&frame, &errors, Some(decimals.into()))?) {
                row[column] = cell;
            }
        }
    }
    Ok(grid)
}

pub fn cell_html(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) if text.is_empty() => "–".to_owned(),
        Cell::Text(text) => escape(text),
        Cell::Number(number) => {
            let markup = number.in_table(Notation::Markup);
            if markup.contains('^') { to_html(&markup) } else { markup }
        }
    }
}

/// The rows of a `<table>`.
pub struct Typeset<'a> {
    pub grid: &'a Grid,
    pub item: &'a Item,
    /// Whether the cell at a row and a column stands out.
    pub is_marked: &'a dyn Fn(usize, usize) -> bool,
}

impl Typeset<'_> {
    /// The whole table, and its parts for paper if it is too wide for that.
    pub fn all(&self) -> Value {
        let count = self.grid.headings.len();
        if self.grid.rows.len() == 1 && count > WIDE {
            return context! { whole => context! { markup => html(self.as_list()), letters => 1 } };
        }
        let widths = Vec::from_iter((0..count).map(|column| self.letters(column)));
        let width = |columns: &[usize]| columns.iter().map(|&column| widths[column]).sum::<usize>();
        let part =
            |columns: &Vec<usize>| context! { markup => html(self.as_rows(columns)), letters => 1 + width(columns) };

        // Each part repeats the leading columns that name the rows.
        let texts = self.grid.headings.iter().take_while(|heading| !heading.numeric).count();
        let mut labels = Vec::from_iter(0..texts.max(1).min(count));
        while width(&labels) > PRINTED_LETTERS / 2 {
            labels.pop();
        }
        let mut parts = Vec::new();
        let mut columns = labels.clone();
        for column in labels.len()..count {
            if width(&columns) + widths[column] > PRINTED_LETTERS && columns.len() > labels.len() {
                parts.push(std::mem::replace(&mut columns, labels.clone()));
            }
            columns.push(column);
        }
        if !parts.is_empty() {
            parts.push(columns);
        }
        context! { whole => part(&Vec::from_iter(0..count)), parts => Vec::from_iter(parts.iter().map(part)) }
    }

    /// About how wide a column is.
    fn letters(&self, column: usize) -> usize {
        let name = &self.grid.headings[column].name;
        let heading = self.item.headings.get(name).map_or(name.clone(), |text| cutflow_figure::markup::plain(text));
        let words = heading.split(['_', ' ']).map(|word| word.chars().count() + 1);
        let cells = self.grid.rows.iter().map(|row| row[column].to_string().chars().count());
        2 + words.chain(cells).max().unwrap_or(0)
    }

    fn heading(&self, column: usize) -> String {
        let heading = &self.grid.headings[column];
        let mut markup = match self.item.headings.get(&heading.name) {
            Some(text) => to_html(text),
            None => escape(&heading.name).replace('_', "_<wbr>"),
        };
        if let Some(unit) = &heading.unit
            && !markup.ends_with(']')
        {
            let _ = write!(markup, " <span class=\"unit\">[{}]</span>", to_html(unit));
        }
        if let Some(legend) = self.grid.legend(column) {
            let _ = write!(markup, " <span class=\"unit\">{legend}</span>");
        }
        markup
    }

    fn cell(&self, row: usize, column: usize) -> String {
        let markup = cell_html(&self.grid.rows[row][column]);
        if (self.is_marked)(row, column) { format!("<mark>{markup}</mark>") } else { markup }
    }

    fn as_list(&self) -> String {
        let mut markup = String::new();
        for column in 0..self.grid.headings.len() {
            let name = self.heading(column);
            let value = self.cell(0, column);
            let _ = writeln!(markup, "<tr><th scope=\"row\">{name}</th><td class=\"number\">{value}</td></tr>");
        }
        markup
    }

    fn as_rows(&self, columns: &[usize]) -> String {
        let class = |column: usize| if self.grid.headings[column].numeric { " class=\"number\"" } else { "" };
        let mut markup = "<thead><tr>".to_owned();
        for &column in columns {
            let _ = write!(markup, "<th scope=\"col\"{}>{}</th>", class(column), self.heading(column));
        }
        markup += "</tr></thead>\n";
        for row in 0..self.grid.rows.len() {
            markup += "<tr>";
            for &column in columns {
                let _ = write!(markup, "<td{}>{}</td>", class(column), self.cell(row, column));
            }
            markup += "</tr>\n";
        }
        markup
    }
}
