//! A first look into a data file, which reads only its start: its tables, their columns and their first rows.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use cutflow_api::paths::{files as matching_files, is_address};
use cutflow_cache::served::{ServedFile, with_waiting_threads};
use cutflow_table::read::{ColumnarFile, TextOptions, View, read_text, tree_names};
use cutflow_table::{Column, Frame, Schema, Type, pool};

use crate::cli::arguments::Reading;

/// Some files have a set of trees for each of thousands of time frames.
const MAX_TREES_OPENED: usize = 40;
/// A text file is read about this far.
const TEXT_ROWS: usize = 10_000;

pub struct Preview {
    /// The largest first. There is at least one.
    pub tables: Vec<Table>,
    /// The trees that were past the limit or could not be opened.
    pub other_trees: Vec<String>,
}

pub struct Table {
    pub tree: Option<String>,
    pub warnings: Vec<String>,
    data: TableData,
}

enum TableData {
    Columnar(Box<ColumnarFile>),
    /// The first rows of a text file.
    Text(Frame),
}

/// The first file that a path, a glob or a URL on the command line names.
pub fn first_file(pattern: &str) -> Result<PathBuf> {
    if is_address(pattern) {
        let mount = with_waiting_threads(|| ServedFile::find(pattern))?.swap_remove(0).mount_for_a_look()?;
        // It is read until the command ends.
        return Ok(Box::leak(Box::new(mount)).path().to_owned());
    }
    let files = matching_files(Path::new(""), &[pattern.to_owned()], "");
    Ok(files.map_err(|mistake| anyhow!(mistake.message))?.swap_remove(0))
}

pub fn type_name(ty: &Type) -> String {
    let note = if matches!(ty, Type::Unsupported(_)) { " (unreadable)" } else { "" };
    format!("{ty}{note}").replace(char::is_control, " ")
}

impl Preview {
    /// Of one tree, or else of all.
    pub fn of(path: &Path, reading: &Reading) -> Result<Self> {
        Self::open(path, reading).map_err(|error| {
            // The reader names its setting, which here is an option.
            anyhow!("{}: {}", path.display(), format!("{error:#}").replace("`names`", "names with --names A,B,…"))
        })
    }

    fn open(path: &Path, reading: &Reading) -> Result<Self> {
        let names = tree_names(path)?;
        let tree = reading.tree.as_deref();
        ensure!(tree.is_none() || !names.is_empty(), "it has no trees. Leave out --tree");
        let options = &TextOptions { names: reading.names.clone(), limit: Some(TEXT_ROWS), ..TextOptions::default() };
        if tree.is_some() || names.is_empty() {
            return Ok(Self { tables: vec![Table::open(path, tree, options)?], other_trees: Vec::new() });
        }
        let mut tables = Vec::new();
        let mut other_trees = Vec::new();
        for (position, name) in names.into_iter().enumerate() {
            match (position < MAX_TREES_OPENED).then(|| Table::open(path, Some(&name), options)) {
                Some(Ok(table)) => tables.push(table),
                _ => other_trees.push(name),
            }
        }
        if tables.is_empty() {
            // This fails again, and so gives the cause.
            tables.push(Table::open(path, Some(&other_trees[0]), options)?);
        }
        tables.sort_by_key(|table| Reverse(table.rows().unwrap_or(0).saturating_mul(table.schema().fields.len())));
        Ok(Self { tables, other_trees })
    }
}

impl Table {
    fn open(path: &Path, tree: Option<&str>, options: &TextOptions) -> Result<Self> {
        let view = View { tree: tree.map(str::to_owned), ..View::default() };
        let mut warnings = Vec::new();
        let data = match ColumnarFile::open(path, &view)? {
            Some(file) => TableData::Columnar(Box::new(file)),
            None => {
                let mut parts = Vec::new();
                warnings = pool().install(|| read_text(path, options, &mut parts))?;
                TableData::Text(Frame::concat(parts[0].schema(), &parts)?)
            }
        };
        Ok(Self { tree: view.tree, warnings, data })
    }

    pub fn schema(&self) -> &Schema {
        match &self.data {
            TableData::Columnar(file) => file.schema(),
            TableData::Text(frame) => frame.schema(),
        }
    }

    /// Unknown for a long text file.
    pub fn rows(&self) -> Option<usize> {
        Some(self.rows_at_hand()).filter(|&rows| rows < TEXT_ROWS || matches!(self.data, TableData::Columnar(_)))
    }

    /// How many rows [`Self::head`] can give.
    pub fn rows_at_hand(&self) -> usize {
        match &self.data {
            TableData::Columnar(file) => file.rows(),
            TableData::Text(frame) => frame.rows(),
        }
    }

    pub fn head(&self, name: &str, rows: usize) -> Result<Column> {
        let rows = 0..rows.min(self.rows_at_hand());
        match &self.data {
            TableData::Columnar(file) => file.column(name, rows),
            TableData::Text(frame) => Ok(frame.column(name)?.slice(rows)),
        }
    }
}

/// How to call a function, with the values that its categories take.
pub fn signature(name: &str, signature: &cutflow_expr::Signature) -> String {
    let mut text = format!("{name}{signature}\n");
    for parameter in signature.parameters.iter().filter(|parameter| !parameter.choices.is_empty()) {
        text += &format!("  {}: {}\n", parameter.name, parameter.choices.join(", "));
    }
    text
}
