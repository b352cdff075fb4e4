//! The page of `diff --html`: the figures and tables of two variants of a pipeline, side by side.

use cutflow_api::prelude::*;
use cutflow_api::{Captioned, Difference};
use cutflow_figure::Gallery;
use cutflow_table::display::Grid;
use indexmap::IndexSet;
use minijinja::{Value, context};

use super::page::{file_stem, render};
use super::tables::Typeset;
use super::{Item, checks, figures};

/// The rows that are shown of a table.
pub const ROWS: usize = 40;

pub struct Comparison {
    /// The names of the two variants.
    pub names: [String; 2],
    /// A line for each setting or input that differs.
    pub settings: Vec<String>,
    pub pairs: Vec<Pair>,
    /// The names of the outputs that are the same in both.
    pub unchanged: Vec<String>,
}

/// An output that differs.
pub struct Pair {
    pub name: String,
    pub sides: [Shown; 2],
    /// The columns that match two tables' rows. With none, they are matched by position.
    pub key: Vec<String>,
    pub differences: Vec<Difference>,
}

pub enum Shown {
    Nothing,
    Figures(Vec<Captioned>),
    /// The first [`ROWS`] of so many.
    Table {
        head: Frame,
        rows: u64,
    },
}

impl Comparison {
    pub fn html(&self) -> Result<String> {
        let mut gallery = Gallery::default();
        let mut pairs = Vec::new();
        for pair in &self.pairs {
            let moved = checks::moved(&pair.differences, pair.differences.len());
            pairs.push(context! { name => pair.name, rows => self.rows(pair, &mut gallery), moved });
        }
        let content = context! {
            title => "Two variants side by side",
            names => self.names,
            settings => self.settings,
            unchanged => self.unchanged,
            pairs,
        };
        render("comparison.html", &gallery, content)
    }

    /// What stands left and right: two tables, or else each panel beside the one with its caption.
    fn rows(&self, pair: &Pair, gallery: &mut Gallery) -> Vec<[Value; 2]> {
        let panels =
            pair.sides.each_ref().map(|side| if let Shown::Figures(panels) = side { &panels[..] } else { &[] });
        let mut rows = Vec::new();
        for caption in IndexSet::<&String>::from_iter(panels.iter().copied().flatten().map(|(caption, _)| caption)) {
            rows.push([0, 1].map(|side| {
                let Some(panel) = panels[side].iter().find(|(own, _)| own == caption) else { return Value::from(()) };
                let file = file_stem(&format!("{} {}", pair.name, self.names[side]));
                let label = context! { name => format!("{}, {}", pair.name, self.names[side]), file };
                context! { label, ..figures::drawn(std::slice::from_ref(panel), gallery) }
            }));
        }
        let grids = pair.sides.each_ref().map(|side| match side {
            Shown::Table { head, rows } => Some((Grid::of(head), *rows)),
            _ => None,
        });
        if grids.iter().any(Option::is_some) {
            rows.push([0, 1].map(|side| {
                let Some((grid, total)) = &grids[side] else { return Value::from(()) };
                let other = grids[1 - side].as_ref().map(|(other, _)| other);
                let is_marked = |row, column| other.is_some_and(|other| differs(grid, other, &pair.key, row, column));
                let shown = grid.rows.len();
                let note = if *total > shown as u64 { format!("The first {shown} of {total} rows.") } else { String::new() };
                context! { table => context! { note, ..Typeset { grid, item: &Item::default(), is_marked: &is_marked }.all() } }
            }));
        }
        rows
    }
}

/// Whether a cell reads otherwise in the other table, or is not there.
fn differs(grid: &Grid, other: &Grid, key: &[String], row: usize, column: usize) -> bool {
    let cell = |grid: &'_ Grid, row: usize, name: &str| {
        let column = grid.headings.iter().position(|heading| heading.name == name)?;
        Some(grid.rows.get(row)?[column].clone())
    };
    let is_match = |&their_row: &usize| key.iter().all(|name| cell(grid, row, name) == cell(other, their_row, name));
    let their_row = if key.is_empty() { Some(row) } else { (0..other.rows.len()).find(is_match) };
    let theirs = their_row.and_then(|their_row| cell(other, their_row, &grid.headings[column].name));
    theirs.as_ref() != Some(&grid.rows[row][column])
}
