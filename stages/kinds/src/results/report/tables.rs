//! A table as the report shows it: rounded, cut to length, and with its download.

use cutflow_figure::escape;
use cutflow_figure::markup::to_html;
use cutflow_table::display::{Cell, Grid, Heading};
use cutflow_table::write::to_csv;
use minijinja::{Value, context};

use super::{Item, data_address, html, slider};
use crate::shared::patterns;
use cutflow_api::prelude::*;

const DEFAULT_ROWS: usize = 40;
const MAX_ROWS: usize = 10_000;
/// A lone row with more columns than this is shown as a list of names and values.
const WIDE: usize = 6;

pub fn show(input: &Frame, item: &Item, name: &str) -> Result<Value> {
    let input = item.cuts.filter(input)?;
    let frame = input.select(item.columns(input.schema(), "").map_err(|mistake| anyhow::anyhow!(mistake.message))?)?;
    let (total, limit) = (frame.rows(), item.rows.unwrap_or(DEFAULT_ROWS).min(MAX_ROWS));
    let slider = slider::of(&input)?;
    // The first rows of a scan all say the same.
    let is_sampled = slider.is_some() && total > limit && limit > 1;
    let row = |place: usize| if is_sampled { place * (total - 1) / (limit - 1) } else { place } as u32;
    // An interval beside an error says the same at more length, and stays in the download.
    let is_interval = |name: &&str| {
        let value = name.strip_suffix("_low").or(name.strip_suffix("_high"));
        item.columns.is_none() && value.is_some_and(|value| frame.has(value) && frame.has(&format!("{value}_error")))
    };
    let shown = frame.select(frame.schema().names().filter(|name| !is_interval(name)))?;
    let grid = grid(shown.take(&(0..total.min(limit)).map(row).collect::<Vec<_>>()), item)?;

    let heading = |heading: &Heading| {
        let name = item
            .headings
            .get(&heading.name)
            .map_or_else(|| escape(&heading.name).replace('_', "_<wbr>"), |text| to_html(text));
        let unit = if is_percent(item, &heading.name) { Some("%") } else { heading.unit.as_deref() };
        let unit = unit
            .filter(|_| !name.ends_with(']'))
            .map(|unit| format!(" <span class=\"unit\">[{}]</span>", to_html(unit)));
        name + &unit.unwrap_or_default()
    };
    let class = |heading: &Heading| if heading.numeric { " class=\"number\"" } else { "" };
    let (mut markup, mut letters) = (String::new(), 1);
    if let ([cells], true) = (&grid.rows[..], grid.headings.len() > WIDE) {
        for (name, value) in grid.headings.iter().zip(cells) {
            markup += &format!(
                "<tr><th scope=\"row\">{}</th><td class=\"number\">{}</td></tr>\n",
                heading(name),
                cell(value)
            );
        }
    } else {
        let head: String = grid
            .headings
            .iter()
            .map(|name| format!("<th scope=\"col\"{}>{}</th>", class(name), heading(name)))
            .collect();
        letters += width_in_letters(&grid);
        markup += &format!("<thead><tr>{head}</tr></thead>\n");
        for cells in &grid.rows {
            let cells: String = cells
                .iter()
                .zip(&grid.headings)
                .map(|(value, name)| format!("<td{}>{}</td>", class(name), cell(value)))
                .collect();
            markup += &format!("<tr>{cells}</tr>\n");
        }
    }

    let mut note = match total {
        0 => "The table has no rows.".to_owned(),
        _ if is_sampled => format!("{limit} of {total} rows, at equal steps."),
        _ if total > limit => format!("The first {limit} of {total} rows."),
        _ => String::new(),
    };
    if total > MAX_ROWS {
        note += &format!(" The download has the first {MAX_ROWS}: publish the table for all of them.");
    }
    let csv = data_address("text/csv", to_csv(&frame.slice(0..total.min(MAX_ROWS)))?.as_bytes());
    let file = name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "_") + ".csv";
    Ok(context! { markup => html(markup), letters, note, csv, file, slider })
}

/// About how wide the table is, so that it can be shrunk to a printed page.
fn width_in_letters(grid: &Grid) -> usize {
    let width = |(place, heading): (usize, &Heading)| {
        let cells = grid.rows.iter().map(|row| row[place].to_string().chars().count());
        2 + heading.name.split('_').map(|word| word.chars().count() + 2).chain(cells).max().unwrap_or(0)
    };
    grid.headings.iter().enumerate().map(width).sum()
}

fn is_percent(item: &Item, column: &str) -> bool {
    let name = column.strip_suffix("_error").unwrap_or(column);
    item.percent.iter().any(|pattern| patterns::matches(pattern, name))
}

fn grid(mut frame: Frame, item: &Item) -> Result<Grid> {
    for field in
        frame.schema().clone().fields.iter().filter(|field| field.ty.is_number() && is_percent(item, &field.name))
    {
        let percent = |value: Scalar| value.as_float().map(|value| 100.0 * value);
        frame.set(&field.name, frame.column(&field.name)?.scalars().into_iter().map(percent).collect::<Vec<_>>());
    }
    let mut grid = Grid::of(&frame);
    for (place, heading) in grid.headings.iter().enumerate() {
        let Some(decimals) = item.decimals.get(&heading.name).map(|&decimals| usize::from(decimals)) else { continue };
        let fixed =
            |name: &str, row: usize| Some(format!("{:.decimals$}", frame.column(name).ok()?.get(row).as_float()?));
        for (row, cells) in grid.rows.iter_mut().enumerate() {
            if let Some(value) = fixed(&heading.name, row) {
                cells[place] =
                    Cell::Number { value, error: fixed(&format!("{}_error", heading.name), row), exponent: None };
            }
        }
    }
    Ok(grid)
}

fn cell(cell: &Cell) -> String {
    let Cell::Number { value, error, exponent } = cell else {
        return if *cell == Cell::Text(String::new()) { "–".to_owned() } else { escape(&cell.to_string()) };
    };
    let number = match (error, exponent) {
        (None, None) => value.clone(),
        (Some(error), None) => format!("{value} ± {error}"),
        (None, Some(power)) => format!("{value}×10<sup>{power}</sup>"),
        (Some(error), Some(power)) => format!("({value} ± {error})×10<sup>{power}</sup>"),
    };
    number.replace('-', "−")
}
