//! Writes tables, a part at a time where the format allows.

mod arrow;
mod file_bytes;
mod latex;
mod markup;
mod parquet;
mod root;
mod text;

use std::io::Write;

use anyhow::{Result, ensure};

use crate::display::Grid;
use crate::in_order::in_order;
use crate::recut::Recut;
use crate::{Frame, Schema};
pub use cutflow_root::check_path as check_root_path;
pub use markup::{escape_markdown, html, markdown, terminal};
pub use root::{DEFAULT_TREE, RootWriter};

/// Formats for reading by eye stop here.
const MAX_TYPESET_ROWS: usize = 10_000;
/// Each thread has blocks of about so many cells in hand at once, or one block.
const CELLS_PER_THREAD: usize = 1 << 19;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    Parquet,
    Arrow,
    Root,
    Csv,
    Json,
    Markdown,
    Html,
    Latex,
    /// One LaTeX macro for each cell, whose name starts with this prefix.
    Macros(String),
}

impl Format {
    pub const EXTENSIONS: &str = "parquet, arrow, root, csv, json, md, html, tex or macros.tex";

    pub fn of(file_name: &str) -> Option<Self> {
        if let Some(stem) = file_name.strip_suffix(".macros.tex") {
            return Some(Self::Macros(stem.to_owned()));
        }
        Some(match file_name.rsplit_once('.')?.1.to_lowercase().as_str() {
            "parquet" => Self::Parquet,
            "arrow" | "feather" => Self::Arrow,
            "root" => Self::Root,
            "csv" => Self::Csv,
            "json" => Self::Json,
            "md" => Self::Markdown,
            "html" => Self::Html,
            "tex" => Self::Latex,
            _ => return None,
        })
    }
}

pub type Parts<'a> = &'a mut (dyn Iterator<Item = Result<Frame>> + Send);

pub fn write(format: &Format, schema: &Schema, parts: Parts<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
    for field in &schema.fields {
        field.require_readable()?;
    }
    let is_columnar = matches!(format, Format::Parquet | Format::Arrow | Format::Root);
    ensure!(!is_columnar || !schema.fields.is_empty(), "a table needs at least one column");
    let grid = |parts| Grid::keeping(&gather(schema, parts)?, &[]);
    let text = match format {
        Format::Parquet => return parquet::write(schema, parts, out),
        Format::Arrow => return arrow::write(schema, parts, out),
        Format::Root => return root::write_one_tree(schema, parts, out),
        Format::Csv => return text::csv(schema, parts, out),
        Format::Json => return text::json(schema, parts, out),
        Format::Markdown => markdown(&grid(parts)?),
        Format::Html => html(&grid(parts)?),
        Format::Latex => latex::table(&grid(parts)?),
        Format::Macros(prefix) => latex::macros(prefix, &Grid::detailed(&gather(schema, parts)?)?)?,
    };
    Ok(out.write_all(text.as_bytes())?)
}

/// A frame as CSV, with every digit.
pub fn to_csv(frame: &Frame) -> Result<String> {
    let mut bytes = Vec::new();
    text::csv(frame.schema(), &mut std::iter::once(Ok(frame.clone())), &mut bytes)?;
    Ok(String::from_utf8(bytes)?)
}

/// How many parts or blocks of so many rows keep all threads busy. A wide one does so alone, by its columns.
pub fn at_once(schema: &Schema, rows: usize) -> usize {
    (CELLS_PER_THREAD * rayon::current_num_threads()).div_ceil((rows * schema.fields.len()).max(1))
}

/// Encodes blocks of `rows` in parallel and writes them in order. So a file's bytes do not depend on the table's parts.
fn in_blocks<T: Send>(
    schema: &Schema,
    parts: Parts<'_>,
    rows: usize,
    encode: impl Fn(Frame) -> Result<T> + Sync,
    write: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let mut blocks = Recut::into_parts_of(rows);
    let blocks = parts.map(Some).chain([None]).flat_map(|part| match part {
        Some(Ok(part)) => blocks.add(&part).into_iter().map(Ok).collect(),
        Some(Err(error)) => vec![Err(error)],
        None => Vec::from_iter(blocks.rest().map(Ok)),
    });
    in_order(blocks, at_once(schema, rows), |pieces| encode(Frame::concat(schema, &pieces)?), write)
}

fn gather(schema: &Schema, parts: Parts<'_>) -> Result<Frame> {
    let mut frames = Vec::new();
    let mut rows = 0;
    for part in parts {
        let part = part?;
        rows += part.rows();
        ensure!(
            rows <= MAX_TYPESET_ROWS,
            "a typeset table may have {MAX_TYPESET_ROWS} rows at most. Use .csv or .parquet"
        );
        frames.push(part);
    }
    Frame::concat(schema, &frames)
}
