//! Takes in a table that a command has written.

use std::io::Read;
use std::path::Path;

use cutflow_api::prelude::*;
use cutflow_table::parts;
use cutflow_table::read::{ColumnarFile, TextOptions, View, read_text, tree_names};

const EXTENSIONS: [&str; 8] = ["parquet", "arrow", "feather", "root", "csv", "tsv", "csv.gz", "tsv.gz"];

/// The extension of a file whose name says that it is a table.
pub fn extension(file: &str) -> Option<&'static str> {
    let file = file.to_lowercase();
    EXTENSIONS.into_iter().find(|extension| file.strip_suffix(extension).is_some_and(|stem| stem.ends_with('.')))
}

/// Gives the output the file's rows. It gets none if the file is whole but holds no one table, as with histograms.
/// Says whether it is a table.
pub fn read(output: &str, path: &Path, extension: &str, out: &mut dyn Sink) -> Result<bool> {
    if matches!(extension.trim_end_matches(".gz"), "csv" | "tsv") {
        let mut frames: Vec<Frame> = Vec::new();
        for warning in read_text(path, &TextOptions::default(), &mut frames)? {
            out.warn(format!("output `{output}`: {warning}"));
        }
        for frame in frames {
            out.table(output, frame)?;
        }
        return Ok(true);
    }
    let trees = tree_names(path)?;
    if trees.len() > 1 {
        out.warn(format!("output `{output}` is kept as a file and is no table, since it has {} trees", trees.len()));
        return Ok(false);
    }
    if trees.is_empty() && starts_as_root(path)? {
        return Ok(false);
    }
    let file = ColumnarFile::open(path, &View::default())?.context("it is not in the format that its name says")?;
    let schema = file.schema();
    if let Some(Field { name, ty, .. }) = schema.fields.iter().find(|field| matches!(field.ty, Type::Unsupported(_))) {
        out.warn(format!("output `{output}` is kept as a file and is no table, since column `{name}` holds {ty}"));
        return Ok(false);
    }
    if file.rows() == 0 {
        out.table(output, Frame::empty(schema))?;
        return Ok(true);
    }
    let names = Vec::from_iter(schema.names());
    for rows in parts(file.rows()) {
        let columns = file.columns(&View::default(), &names, rows.clone())?;
        out.table(output, Frame::from_columns(rows.len(), schema.clone(), columns))?;
    }
    Ok(true)
}

fn starts_as_root(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    fs_err::File::open(path)?.take(4).read_to_end(&mut start)?;
    Ok(start == b"root")
}
