//! Writes any value in the format that a file's extension says.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};
use cutflow_api::{Conversion, Program, Shape};
use cutflow_table::PART_ROWS;
use cutflow_table::write::{Format, at_once, write};
use rayon::prelude::*;

use crate::engine::data::load::{Loader, Purpose, Reuse};
use crate::engine::data::part::Part;
use crate::engine::data::store::Store;
use crate::engine::data::value::Value;
use crate::wording::alternatives;

pub enum Export {
    Table(Format),
    /// A command's file, byte for byte.
    Plain,
    Converted(&'static Conversion),
}

impl Export {
    pub fn of(program: &Program, path: &Path, value: &Value) -> Result<Self> {
        let shape = &value.shape;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut valid = Vec::new();
        match shape {
            Shape::File(_) => return Ok(Self::Plain),
            Shape::Function(_) => bail!("a function cannot be saved. Call it in a `select`, and save that"),
            _ if value
                .original
                .as_ref()
                .is_some_and(|(own, _)| name.to_lowercase().ends_with(&format!(".{}", own.to_lowercase()))) =>
            {
                return Ok(Self::Plain);
            }
            Shape::Table(_) if let Some(format) = Format::of(&name) => return Ok(Self::Table(format)),
            Shape::Table(_) => valid.push(Format::EXTENSIONS),
            _ => {}
        }
        for conversion in program.conversions.iter().filter(|conversion| conversion.from == shape.holds()) {
            if conversion.extension == extension {
                return Ok(Self::Converted(conversion));
            }
            valid.push(conversion.extension);
        }
        bail!("a {} cannot be saved as `{name}`: its name must end in {}", shape.holds().name(), alternatives(&valid))
    }

    /// What tells this format from the others in a key.
    pub fn identity(&self) -> String {
        match self {
            Self::Table(format) => format!("{format:?}"),
            Self::Plain => "plain".to_owned(),
            Self::Converted(conversion) => conversion.extension.to_owned(),
        }
    }

    pub fn write(&self, store: &Store, value: &Value, mut out: &mut (dyn Write + Send)) -> Result<()> {
        let Self::Table(format) = self else { return Ok(out.write_all(&self.bytes(store, value)?)?) };
        let schema = value.schema()?;
        let _held = store.hold(&value.parts, schema)?;
        let load_part = |part| Loader::new(store, Purpose::Export).frame(part, schema, Reuse::Never);
        let load = |parts| <&[Part]>::into_par_iter(parts).map(load_part).collect::<Vec<_>>();
        write(format, schema, &mut value.parts.chunks(at_once(schema, PART_ROWS)).flat_map(load), &mut out)
    }

    /// Any value but a table that is converted.
    pub fn bytes(&self, store: &Store, value: &Value) -> Result<Vec<u8>> {
        if let Some((_, original)) = &value.original {
            return store.get(original);
        }
        let mut blobs = Vec::new();
        for (caption, stored) in &value.blobs {
            blobs.push((caption.clone(), store.get(stored)?));
        }
        match self {
            Self::Converted(conversion) => (conversion.convert)(blobs),
            Self::Plain | Self::Table(_) => Ok(blobs.into_iter().flat_map(|(_, bytes)| bytes).collect()),
        }
    }
}
