//! Writes any value in the format that a file's extension says.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use cutflow_api::settings::Mistake;
use cutflow_api::{Conversion, Program, Shape};
use cutflow_table::write::{Format, Parts, at_once, write};
use cutflow_table::{PART_ROWS, Schema};
use rayon::prelude::*;

use super::hepdata::{self, Record};
use super::root_file::{self, RootFile};
use crate::engine::Engine;
use crate::engine::data::load::{Loader, Purpose, Reuse};
use crate::engine::data::part::Part;
use crate::engine::data::store::Store;
use crate::engine::data::value::Value;
use crate::graph::PublishedObject;
use crate::pipeline::Mistakes;
use crate::wording::alternatives;

/// What one file is to hold.
pub enum Export {
    Table(Format, Arc<Value>),
    /// A command's file, byte for byte.
    Plain(Arc<Value>),
    Converted(&'static Conversion, Arc<Value>),
    Root(RootFile),
    HepData(Record),
}

impl Export {
    /// Finds what is wrong with a file of these objects, as far as their shapes are known.
    pub fn check(engine: &Engine<'_>, path: &Path, objects: &[PublishedObject]) -> Result<()> {
        for PublishedObject { name, wire, hepdata: spec } in objects {
            let Some(value) = engine.wire(wire)? else { continue };
            let checked = match name {
                _ if let Some(spec) = spec => hepdata::check(&value, spec),
                _ if hepdata::is_record(&path.to_string_lossy()) => Ok(()),
                Some(_) => root_file::check(&value),
                None => match Self::alone(engine.pipeline.program, path, value) {
                    Ok(Self::Table(Format::Root, value)) => root_file::check(&value),
                    other => other.map(drop),
                },
            };
            checked.map_err(|error| Mistakes(vec![Mistake::new(&wire.at, error).at_key()]))?;
        }
        Ok(())
    }

    /// The objects' stages must be done.
    pub fn of(engine: &Engine<'_>, path: &Path, objects: &[PublishedObject]) -> Result<Self> {
        if hepdata::is_record(&path.to_string_lossy()) {
            return Record::of(engine, objects).map(Self::HepData);
        }
        let [PublishedObject { name: None, wire, .. }] = objects else {
            return RootFile::of(engine, objects).map(Self::Root);
        };
        let value = engine.wire(wire)?.context("its stage is not done")?;
        match Self::alone(engine.pipeline.program, path, value)? {
            Self::Table(Format::Root, _) => RootFile::of(engine, objects).map(Self::Root),
            other => Ok(other),
        }
    }

    fn alone(program: &Program, path: &Path, value: Arc<Value>) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let came_as = |(own, _): &(String, _)| name.to_lowercase().ends_with(&format!(".{}", own.to_lowercase()));
        let mut valid = Vec::new();
        match &value.shape {
            Shape::File(_) => return Ok(Self::Plain(value)),
            Shape::Function(_) => bail!("a function cannot be saved. Call it in a `select`, and save that"),
            _ if value.original.as_ref().is_some_and(came_as) => return Ok(Self::Plain(value)),
            Shape::Table(_) if let Some(format) = Format::of(&name) => return Ok(Self::Table(format, value)),
            Shape::Table(_) => valid.push(Format::EXTENSIONS),
            _ => {}
        }
        let holds = value.shape.holds();
        for conversion in program.conversions.iter().filter(|conversion| conversion.from == holds) {
            if conversion.extension == extension {
                return Ok(Self::Converted(conversion, value));
            }
            valid.push(conversion.extension);
        }
        bail!("a {} cannot be saved as `{name}`: its name must end in {}", holds.name(), alternatives(&valid))
    }

    /// What tells this file from others of the same values in a key.
    pub fn identity(&self) -> String {
        match self {
            Self::Table(format, _) => format!("{format:?}"),
            Self::Plain(_) => "plain".to_owned(),
            Self::Converted(conversion, _) => conversion.extension.to_owned(),
            Self::Root(file) => file.identity(),
            Self::HepData(record) => record.identity(),
        }
    }

    /// The number of its rows, if it is one table and nothing else.
    pub fn rows_of_plain_table(&self) -> Option<u64> {
        match self {
            Self::Table(_, value) => Some(value.rows()),
            Self::Root(file) => file.plain_tree().map(Value::rows),
            Self::Plain(_) | Self::Converted(..) | Self::HepData(_) => None,
        }
    }

    pub fn write(&self, store: &Store, mut out: &mut (dyn Write + Send), warnings: &mut Vec<String>) -> Result<()> {
        let bytes = match self {
            Self::Table(format, value) => {
                let schema = value.schema()?;
                return with_parts(store, value, schema, |parts| write(format, schema, parts, &mut out));
            }
            Self::Root(file) => return file.write(store, out, warnings),
            Self::HepData(record) => return record.write(store, out),
            Self::Plain(value) if let Some((_, original)) = &value.original => store.get(original)?,
            Self::Plain(value) => blobs(store, value)?.into_iter().flat_map(|(_, bytes)| bytes).collect(),
            Self::Converted(conversion, value) => (conversion.convert)(blobs(store, value)?)?,
        };
        Ok(out.write_all(&bytes)?)
    }
}

/// Loads some columns of a table's parts as `consume` asks for them.
pub(super) fn with_parts<T>(
    store: &Store,
    value: &Value,
    schema: &Schema,
    consume: impl FnOnce(Parts<'_>) -> Result<T>,
) -> Result<T> {
    let _held = store.hold(&value.parts, schema)?;
    let load_part = |part| Loader::new(store, Purpose::Export).frame(part, schema, Reuse::Never);
    let load = |parts| <&[Part]>::into_par_iter(parts).map(load_part).collect::<Vec<_>>();
    consume(&mut value.parts.chunks(at_once(schema, PART_ROWS)).flat_map(load))
}

/// A figure, a model or a page: its bytes, or those of each that was stacked, with its caption.
pub fn blobs(store: &Store, value: &Value) -> Result<Vec<(String, Vec<u8>)>> {
    value.blobs.iter().map(|(caption, stored)| Ok((caption.clone(), store.get(stored)?))).collect()
}
