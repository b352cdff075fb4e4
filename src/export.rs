//! Writes any value in the format that a file's extension says.

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use cutflow_cache::{Draft, Hash, HashedDraft};
use cutflow_stages::Shape;
use cutflow_table::PART_ROWS;
use cutflow_table::write::{Format, at_once, write};
use rayon::prelude::*;

use crate::engine::store::Store;
use crate::engine::value::{Part, Value};

#[derive(Debug)]
pub enum Export {
    Table(Format),
    /// As it is stored.
    Plain,
    Png,
    Pdf,
    Onnx,
}

impl Export {
    pub fn of(path: &Path, shape: &Shape) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let valid = match (shape, extension.as_str()) {
            (Shape::Table(_), _) if let Some(format) = Format::of(&name) => return Ok(Self::Table(format)),
            (Shape::Figure, "svg") | (Shape::Page, "html") | (Shape::Model { .. }, "json") => return Ok(Self::Plain),
            (Shape::File(_), _) => return Ok(Self::Plain),
            (Shape::Figure, "png") => return Ok(Self::Png),
            (Shape::Figure, "pdf") => return Ok(Self::Pdf),
            (Shape::Model { .. }, "onnx") => return Ok(Self::Onnx),
            (Shape::Table(_), _) => Format::EXTENSIONS,
            (Shape::Figure, _) => "svg, png or pdf",
            (Shape::Model { .. }, _) => "json or onnx",
            (Shape::Page, _) => "html",
        };
        bail!("a {} cannot be saved as `{name}`: its name must end in {valid}", shape.holds().name())
    }

    /// Writes the value beside `path`. Nothing is replaced until the draft is committed.
    pub fn draft(&self, store: &Store, value: &Value, path: &Path) -> Result<(Draft, Hash)> {
        let mut out = BufWriter::with_capacity(1 << 16, HashedDraft::of(path)?);
        let written = match self {
            Self::Table(format) => {
                let schema = value.schema()?;
                let load = |parts: &[Part]| parts.par_iter().map(|part| store.frame(part, schema)).collect::<Vec<_>>();
                write(format, schema, &mut value.parts.chunks(at_once(schema, PART_ROWS)).flat_map(load), &mut out)
            }
            _ => self.bytes(store, value).and_then(|bytes| Ok(out.write_all(&bytes)?)),
        };
        written.with_context(|| path.display().to_string())?;
        Ok(out.into_inner().map_err(|failure| failure.into_error())?.finish())
    }

    /// A model, a figure or a page. Stacked figures make a captioned grid.
    pub fn bytes(&self, store: &Store, value: &Value) -> Result<Vec<u8>> {
        if let (Self::Plain, [(_, only)]) = (self, value.blobs.as_slice()) {
            return store.get(only);
        }
        let texts =
            value.blobs.iter().map(|(caption, stored)| Ok((caption.clone(), String::from_utf8(store.get(stored)?)?)));
        let mut texts: Vec<(String, String)> = texts.collect::<Result<_>>()?;
        let text = if texts.len() == 1 { texts.remove(0).1 } else { cutflow_figure::grid(&texts) };
        Ok(match self {
            Self::Png => cutflow_figure::to_png(&text)?,
            Self::Pdf => cutflow_figure::to_pdf(&text)?,
            Self::Onnx => cutflow_learn::to_onnx(text.as_bytes())?,
            Self::Plain | Self::Table(_) => text.into_bytes(),
        })
    }
}
