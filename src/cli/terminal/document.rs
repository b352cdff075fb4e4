//! Headings, lists and tables, written once for both a terminal and Markdown.

use std::ops::Range;

use cutflow_table::display::{Cell, Grid, Heading};
use cutflow_table::write::{escape_markdown, markdown, terminal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Terminal,
    Markdown,
}

impl Style {
    pub fn markdown_if(wanted: bool) -> Self {
        if wanted { Self::Markdown } else { Self::Terminal }
    }
}

pub struct Document {
    style: Style,
    blocks: Vec<String>,
}

impl Document {
    pub fn new(style: Style) -> Self {
        Self { style, blocks: Vec::new() }
    }

    fn add(&mut self, terminal: impl FnOnce() -> String, markdown: impl FnOnce() -> String) {
        self.blocks.push(if self.style == Style::Terminal { terminal() } else { markdown() });
    }

    pub fn heading(&mut self, text: &str) {
        let gap = if self.blocks.is_empty() { "" } else { "\n" };
        self.add(|| format!("{gap}{text}\n"), || format!("**{}**\n", escape_markdown(text)));
    }

    pub fn line(&mut self, text: &str) {
        self.add(|| format!("  {text}\n"), || escape_markdown(text) + "\n");
    }

    pub fn list(&mut self, title: &str, items: &[String], shown: usize) {
        self.line(title);
        let more = (items.len() > shown).then(|| format!("and {} more", items.len() - shown));
        let items = || items.iter().take(shown).chain(&more);
        self.add(
            || items().map(|item| format!("    {item}\n")).collect(),
            || items().map(|item| format!("- {}\n", escape_markdown(item))).collect(),
        );
    }

    /// `rows` are the first of `total`. The `numeric` columns are aligned to the right.
    pub fn table<const N: usize>(
        &mut self,
        names: [&str; N],
        numeric: Range<usize>,
        rows: impl Iterator<Item = [String; N]>,
        total: usize,
    ) {
        let heading = |(index, name): (usize, &str)| Heading {
            name: name.to_owned(),
            unit: None,
            numeric: numeric.contains(&index),
        };
        let grid = Grid {
            headings: names.into_iter().enumerate().map(heading).collect(),
            rows: rows.map(|row| row.map(Cell::Text).to_vec()).collect(),
        };
        if !grid.rows.is_empty() {
            self.add(|| terminal(&grid).lines().map(|line| format!(" {line}\n")).collect(), || markdown(&grid));
        }
        if total > grid.rows.len() {
            self.line(&format!("and {} more", total - grid.rows.len()));
        }
    }

    pub fn finish(self) -> String {
        self.blocks.join(if self.style == Style::Terminal { "" } else { "\n" })
    }
}
