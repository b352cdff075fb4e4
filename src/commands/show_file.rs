//! `cutflow show FILE`: a data file's trees, columns and first rows.

use anyhow::{Result, ensure};
use cutflow_table::display::{Cell, Grid, Heading};
use cutflow_table::write::terminal;
use cutflow_table::{Field, Scalar, Type, pool};
use rayon::prelude::*;

use super::Exit;
use crate::cli::Show;
use crate::engine::manifest::abridged;
use crate::preview::{Preview, Table, first_file};
use crate::terminal::{PAGE_WIDTH, count, print, say};

const ROWS_SHOWN: usize = 5;
const MAX_TREES_SHOWN: usize = 6;
/// A longer list, text or type is cut short.
const MAX_CELL_WIDTH: usize = 24;
/// A table may be this wide, with its rows as lines.
const MAX_WIDTH: usize = PAGE_WIDTH + 20;

pub fn show(pattern: &str, options: &Show) -> Result<Exit> {
    ensure!(options.output.is_none(), "-o saves a stage's output. `cutflow init --from {pattern}` makes the file one");
    let path = first_file(pattern)?;
    let Preview { tables, other_trees } = Preview::of(&path, options.tree.as_deref())?;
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
    for table in shown.iter().rev() {
        blocks.push(title(table) + &first_rows(table, options.rows.unwrap_or(ROWS_SHOWN))?);
    }
    print(blocks.join("\n"))?;
    let left_out: Vec<&String> = listed.iter().filter_map(|table| table.tree.as_ref()).chain(&other_trees).collect();
    if !left_out.is_empty() {
        say(format_args!("\n--tree shows any other tree: {}", abridged(&left_out, 8, ", ")));
    }
    Ok(Exit::Success)
}

/// A line for each row if that fits the screen, and else a line for each column.
fn first_rows(table: &Table, rows: usize) -> Result<String> {
    let (fields, rows) = (&table.schema().fields, rows.min(table.rows_at_hand()));
    let cells = |field: &Field| {
        let values = match field.ty {
            Type::Unsupported(_) => (0..rows).map(|_| "(cannot be read)".to_owned()).collect(),
            _ if rows == 0 => Vec::new(),
            _ => table.head(&field.name, rows)?.scalars().into_iter().map(spell).collect(),
        };
        Ok([field.ty.to_string()].into_iter().chain(values).map(|text| Cell::Text(shortened(text))).collect())
    };
    let columns: Vec<Vec<Cell>> = pool().install(|| fields.par_iter().map(cells).collect::<Result<_>>())?;
    let heading = |name: &str, numeric| Heading { name: name.to_owned(), unit: None, numeric };
    let by_row = terminal(&Grid {
        headings: fields.iter().map(|field| heading(&field.name, field.ty.is_number())).collect(),
        rows: (0..=rows).map(|row| columns.iter().map(|cells| cells[row].clone()).collect()).collect(),
    });
    if by_row.lines().all(|line| line.chars().count() <= MAX_WIDTH) {
        return Ok(by_row);
    }
    let line = |(field, cells): (&Field, Vec<Cell>)| {
        let values: Vec<String> = cells[1..].iter().map(Cell::to_string).collect();
        vec![Cell::Text(field.name.clone()), cells[0].clone(), Cell::Text(values.join(", "))]
    };
    Ok(terminal(&Grid {
        headings: ["column", "type", "first rows"].map(|name| heading(name, false)).to_vec(),
        rows: fields.iter().zip(columns).map(line).collect(),
    }))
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
