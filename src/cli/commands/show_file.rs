//! `cutflow show FILE`: a data file's histograms, and its trees with their columns and first rows.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cutflow_kinds::stored_histogram;
use cutflow_table::display::{Cell, Grid, Heading};
use cutflow_table::read::tree_names;
use cutflow_table::write::terminal;
use cutflow_table::{Field, Scalar, Type, pool};
use rayon::prelude::*;

use super::Exit;
use crate::cli::arguments::Show;
use crate::cli::preview::{Preview, Table, first_file, type_name};
use crate::cli::stored_histograms::{Outline, listing, outlines};
use crate::cli::terminal::{by_column, count, fits_screen, print, say};

const ROWS_SHOWN: usize = 5;
const BINS_SHOWN: usize = 40;
const MAX_TREES_SHOWN: usize = 6;
const MAX_FAILURES_SHOWN: usize = 5;
/// A longer list or text is cut short.
const MAX_CELL_WIDTH: usize = 24;

pub fn show(pattern: &str, options: &Show) -> Result<Exit> {
    ensure!(options.output.is_none(), "-o saves a stage's output. `cutflow init --from {pattern}` makes the file one");
    let path = first_file(pattern)?;
    if let Some(name) = &options.reading.histogram {
        return show_histogram(&path, name, options.rows.unwrap_or(BINS_SHOWN));
    }
    if options.reading.tree.is_none() {
        let listed = outlines(&path)?;
        if !listed.is_empty() {
            let lines: String = listing(&listed).iter().map(|line| format!(" {line}\n")).collect();
            print(format!("{}\n{lines}", count(listed.len(), "histogram")))?;
            if tree_names(&path)?.is_empty() {
                say("\n--histogram shows the axes and bins of one.");
                return Ok(Exit::Success);
            }
            print("\n")?;
        }
    }
    let Preview { tables, other_trees } = Preview::of(&path, &options.reading)?;
    let title = |table: &Table| {
        let rows = table
            .rows()
            .map_or_else(|| format!("at least {}", count(table.rows_at_hand(), "row")), |rows| count(rows, "row"));
        let name = table.tree.as_ref().map_or_else(|| path.display().to_string(), |tree| format!("tree {tree}"));
        format!("{}: {rows}, {}\n", name.replace(char::is_control, " "), count(table.schema().fields.len(), "column"))
    };
    let (shown, listed) = tables.split_at(tables.len().min(MAX_TREES_SHOWN));
    let mut blocks = Vec::new();
    // The largest tree comes last, where it stays on the screen.
    blocks.extend((tables.len() > 1).then(|| tables.iter().map(title).collect()));
    let mut warnings = tables[0].warnings.clone();
    for table in shown.iter().rev() {
        blocks.push(title(table) + &first_rows(table, options.rows.unwrap_or(ROWS_SHOWN), &mut warnings));
    }
    print(blocks.join("\n"))?;
    for warning in warnings {
        say(format_args!("warning: {warning}"));
    }
    let trees = listed.iter().filter_map(|table| table.tree.as_ref()).chain(&other_trees);
    let left_out: Vec<&str> = trees.map(String::as_str).collect();
    if !left_out.is_empty() {
        say(format_args!("\n--tree shows any other tree: {}", left_out.join(", ")));
    }
    Ok(Exit::Success)
}

fn show_histogram(path: &Path, name: &str, rows: usize) -> Result<Exit> {
    let object = stored_histogram::read(path, name).with_context(|| path.display().to_string())?;
    let outline = Outline::of(object.clone());
    let table = pool().install(|| stored_histogram::Finished::of(object))?.table;
    let axes: String = outline.axes.iter().map(|axis| format!(" {}\n", axis.line)).collect();
    let bins = terminal(&Grid::of(&table.slice(0..rows.min(table.rows()))));
    print(format!("{}: {}\n{axes}\n{bins}", name.escape_debug(), outline.size()))?;
    if table.rows() > rows {
        say(format_args!("It has {}. --rows prints more.", count(table.rows(), "row")));
    }
    Ok(Exit::Success)
}

/// A line for each row if that fits the screen, and else a line for each column.
///
/// A column that cannot be decoded shows `?`, and adds its cause to the warnings.
fn first_rows(table: &Table, rows: usize, warnings: &mut Vec<String>) -> String {
    let fields = &table.schema().fields;
    let rows = rows.min(table.rows_at_hand());
    let unknown = || vec![Cell::Text("?".to_owned()); rows];
    let cells = |field: &Field| {
        if rows == 0 || matches!(field.ty, Type::Unsupported(_)) {
            return anyhow::Ok(unknown());
        }
        let values = table.head(&field.name, rows)?.scalars();
        Ok(values.into_iter().map(|value| Cell::Text(shortened(spell(value)))).collect())
    };
    let mut columns = Vec::new();
    let mut failures = Vec::new();
    for decoded in pool().install(|| fields.par_iter().map(cells).collect::<Vec<_>>()) {
        columns.push(decoded.unwrap_or_else(|error| {
            failures.push(format!("{error:#}").replace(char::is_control, " "));
            unknown()
        }));
    }
    if failures.len() > MAX_FAILURES_SHOWN {
        let more = failures.split_off(MAX_FAILURES_SHOWN).len();
        failures.push(format!("{} cannot be decoded either", count(more, "more column")));
    }
    warnings.extend(failures);
    let heading = |field: &Field| Heading { name: field.name.clone(), unit: None, numeric: field.ty.is_number() };
    let mut grid = Grid {
        headings: fields.iter().map(heading).collect(),
        rows: (0..rows).map(|row| columns.iter().map(|cells| cells[row].clone()).collect()).collect(),
    };
    let types: Vec<String> = fields.iter().map(|field| type_name(&field.ty)).collect();
    let on_its_side = by_column(&grid, &types);
    grid.rows.insert(0, types.into_iter().map(Cell::Text).collect());
    let by_row = terminal(&grid);
    if fits_screen(&by_row) { by_row } else { on_its_side }
}

fn spell(value: Scalar) -> String {
    if value == Scalar::Null { "null".to_owned() } else { Cell::of(value, None).to_string() }
}

fn shortened(text: String) -> String {
    let Some((end, _)) = text.char_indices().nth(MAX_CELL_WIDTH) else { return text };
    match text[..end].rsplit_once(", ") {
        Some((items, _)) if text.starts_with('[') => format!("{items}, …]"),
        _ => format!("{}…", &text[..end]),
    }
}
