//! Turns a table that is too wide for the screen on its side.

use cutflow_table::display::{Cell, Grid};

const SCREEN_WIDTH: usize = 120;
/// One longer name does not push all the others' values aside.
const MAX_ALIGNED_NAME: usize = 40;

pub fn fits_screen(table: &str) -> bool {
    table.lines().all(|line| line.chars().count() <= SCREEN_WIDTH)
}

/// A line for each column: its name, its label if there are any, and as many of its values as fit.
pub fn by_column(grid: &Grid, labels: &[String]) -> String {
    let names: Vec<String> = grid.headings.iter().map(ToString::to_string).collect();
    let width = |texts: &[String]| {
        texts.iter().map(|text| text.chars().count()).filter(|&width| width <= MAX_ALIGNED_NAME).max().unwrap_or(0)
    };
    let name_width = width(&names);
    let label_width = width(labels);
    let line = |(index, name): (usize, &String)| {
        let label = labels.get(index).map_or_else(String::new, |label| format!("{label:label_width$}  "));
        let mut line = format!(" {name:name_width$}  {label}");
        for (row, value) in grid.rows.iter().map(|row| Cell::to_string(&row[index])).enumerate() {
            if row > 0 && line.chars().count() + value.chars().count() + ", , …".len() > SCREEN_WIDTH {
                line += ", …";
                break;
            }
            line.extend([if row > 0 { ", " } else { "" }, &value]);
        }
        line.replace(char::is_control, " ").trim_end().to_owned() + "\n"
    };
    names.iter().enumerate().map(line).collect()
}
