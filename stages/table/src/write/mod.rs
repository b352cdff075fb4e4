//! Writes tables, a part at a time where the format allows.

mod latex;
mod markup;

use std::io::{Seek, Write};

use anyhow::{Result, ensure};
use polars_core::prelude::{CompatLevel, SchemaExt};
use polars_io::prelude::{IpcWriter, KeyValueMetadata, ParquetCompression, ParquetWriter, SerWriter};
use polars_parquet::write::schema_to_metadata_key;

use crate::display::Grid;
use crate::{Frame, PART_ROWS, Scalar, Schema};
pub use markup::{escape_html, escape_markdown, html, markdown, terminal};

/// Formats for reading by eye stop here.
const MAX_TYPESET_ROWS: usize = 10_000;
const MAX_ROOT_BYTES_IN_MEMORY: usize = 256 << 20;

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

pub type Parts<'a> = &'a mut dyn Iterator<Item = Result<Frame>>;

pub fn write(format: &Format, schema: &Schema, parts: Parts<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
    let polars_schema = || anyhow::Ok(Frame::empty(schema).to_polars()?.schema().clone());
    let text = match format {
        Format::Parquet => {
            // Polars would tell readers to load texts as Arrow's string views, which awkward cannot take.
            let schema_of_file = polars_schema()?;
            let plain = schema_to_metadata_key(&schema_of_file.to_arrow(CompatLevel::oldest()));
            let mut writer = ParquetWriter::new(out)
                .with_compression(ParquetCompression::Snappy)
                .with_key_value_metadata(Some(KeyValueMetadata::Static(vec![plain])))
                .batched(&schema_of_file)?;
            in_blocks(schema, parts, &mut |block| Ok(writer.write_batch(&block.to_polars()?)?))?;
            return Ok(writer.finish().map(drop)?);
        }
        Format::Arrow => {
            let schema_of_file = polars_schema()?;
            let arrow_schema = schema_of_file.to_arrow(CompatLevel::newest());
            let fields = polars_arrow::io::ipc::write::default_ipc_fields(arrow_schema.iter_values());
            let mut writer = IpcWriter::new(out).batched(&schema_of_file, fields)?;
            in_blocks(schema, parts, &mut |block| Ok(writer.write_batch(&block.to_polars()?)?))?;
            return Ok(writer.finish()?);
        }
        Format::Root => return root(schema, parts, out),
        Format::Csv => return csv(schema, parts, out),
        Format::Json => return json(parts, out),
        Format::Markdown => markdown(&grid(schema, parts)?),
        Format::Html => html(&grid(schema, parts)?),
        Format::Latex => latex::table(&grid(schema, parts)?),
        Format::Macros(prefix) => latex::macros(prefix, &grid(schema, parts)?)?,
    };
    Ok(out.write_all(text.as_bytes())?)
}

/// A ROOT file begins with where it ends, so it is put together aside.
fn root(schema: &Schema, parts: Parts<'_>, out: &mut dyn Write) -> Result<()> {
    let columns = schema.fields.iter().map(|field| Ok((field.name.as_str(), crate::root::branch_type(field)?)));
    let aside = tempfile::spooled_tempfile(MAX_ROOT_BYTES_IN_MEMORY);
    let mut writer = cutflow_root::Writer::new(aside, &columns.collect::<Result<Vec<_>>>()?)?;
    in_blocks(schema, parts, &mut |block| {
        let arrays = block.columns().map(|(field, column)| crate::root::array(&field.name, column));
        writer.add(block.rows(), arrays.collect::<Result<_>>()?)
    })?;
    let mut file = writer.finish()?;
    file.rewind()?;
    Ok(std::io::copy(&mut file, out).map(drop)?)
}

/// A frame as CSV, with every digit.
pub fn to_csv(frame: &Frame) -> Result<String> {
    let mut bytes = Vec::new();
    csv(frame.schema(), &mut std::iter::once(Ok(frame.clone())), &mut bytes)?;
    Ok(String::from_utf8(bytes)?)
}

/// Cuts the rows afresh, so that a file's bytes do not depend on the table's parts.
fn in_blocks(schema: &Schema, parts: Parts<'_>, write: &mut dyn FnMut(Frame) -> Result<()>) -> Result<()> {
    let (mut waiting, mut rows) = (Vec::new(), 0);
    for part in parts {
        let mut part = part?;
        while rows + part.rows() >= PART_ROWS {
            waiting.push(part.slice(0..PART_ROWS - rows));
            part = part.slice(PART_ROWS - rows..part.rows());
            write(Frame::concat(schema, &std::mem::take(&mut waiting))?)?;
            rows = 0;
        }
        rows += part.rows();
        waiting.push(part);
    }
    if rows > 0 { write(Frame::concat(schema, &waiting)?) } else { Ok(()) }
}

fn grid(schema: &Schema, parts: Parts<'_>) -> Result<Grid> {
    let (mut frames, mut rows) = (Vec::new(), 0);
    for part in parts {
        let part = part?;
        rows += part.rows();
        ensure!(
            rows <= MAX_TYPESET_ROWS,
            "a typeset table may have {MAX_TYPESET_ROWS} rows at most. Use .csv or .parquet"
        );
        frames.push(part);
    }
    Ok(Grid::of(&Frame::concat(schema, &frames)?))
}

/// Whether a spreadsheet would run this text. Such a cell is written with a `'` in front, which reading takes off.
pub(crate) fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}

fn csv(schema: &Schema, parts: Parts<'_>, out: &mut dyn Write) -> Result<()> {
    let inert = |text: String| if is_formula(&text) { format!("'{text}") } else { text };
    // Quoting `#` keeps a row from being read back as a comment.
    let mut writer = csv::WriterBuilder::new().comment(Some(b'#')).from_writer(out);
    writer.write_record(schema.names().map(|name| inert(name.to_owned())))?;
    for part in parts {
        let part = part?;
        for row in 0..part.rows() {
            writer.write_record(part.columns().map(|(_, column)| match column.get(row) {
                Scalar::Text(text) => inert(text),
                other => other.to_string(),
            }))?;
        }
    }
    Ok(writer.flush()?)
}

fn json(parts: Parts<'_>, out: &mut dyn Write) -> Result<()> {
    let mut separator = "";
    write!(out, "[")?;
    for part in parts {
        let part = part?;
        for row in 0..part.rows() {
            let object = part.columns().map(|(field, column)| (field.name.clone(), column.get(row).to_json()));
            write!(out, "{separator}\n  {}", object.collect::<serde_json::Value>())?;
            separator = ",";
        }
    }
    Ok(writeln!(out, "\n]")?)
}
