//! `cutflow fetch`: one result for the Python package. Its stdout is a file, which the package then maps.

use std::io::{BufWriter, Seek, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use cutflow_api::Shape;
use cutflow_api::histogram::{Axis, Category, Content};
use cutflow_table::Schema;
use cutflow_table::display::Grid;
use cutflow_table::write::{Format, html, terminal};
use serde_json::json;

use super::Exit;
use crate::cli::arguments::Common;
use crate::cli::closing::require_success;
use crate::cli::driver::{Driver, Form, tell};
use crate::cli::terminal::{say, summary};
use cutflow_core::engine::Engine;
use cutflow_core::engine::data::value::Value;
use cutflow_core::graph::{PublishedObject, Wire};
use cutflow_core::results::export::Export;
use cutflow_core::results::gate::Gate;
use cutflow_core::workspace::Request;

const ROWS_SHOWN: usize = 10;
const COLUMNS_SHOWN: usize = 16;
/// A table of so many cells takes less time to write than the program takes to start again.
const MAX_CELLS_AT_A_GLANCE: u64 = 200_000;

type Out<'a> = &'a mut (dyn Write + Send);

pub fn fetch(common: &Common) -> Result<Exit> {
    let wanted = &Driver::current().context("this command is for the Python package. Use `cutflow show`")?.wanted;
    let workspace = common.open()?;
    let Ok([wire]) = <[_; 1]>::try_from(workspace.named(common.stages())?) else { bail!("name one stage") };
    let request = Request { targets: wire.instances().collect(), ..Request::default() };
    workspace.bring_up_to_date(&request, |engine, outcomes| {
        require_success(engine, outcomes)?;
        wanted.state.confirm(engine)?;
        for line in summary::warnings(engine, outcomes).lines() {
            say(line);
        }
        // After damage in the cache, this is the second attempt.
        let mut file = std::fs::File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
        file.set_len(0)?;
        file.rewind()?;
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(engine, &wire, &wanted.form, &mut out)?;
        Ok(out.flush()?)
    })?;
    Ok(Exit::Success)
}

fn write(engine: &Engine<'_>, wire: &Wire, form: &Form, out: Out<'_>) -> Result<()> {
    let value = engine.wire(wire)?.context("it did not run")?;
    let objects = [PublishedObject { name: None, wire: wire.clone(), hepdata: None }];
    let mut warnings = Vec::new();
    match form {
        Form::Glance => glance(engine, &value, out)?,
        Form::Columns(names) => write_columns(engine, &value, names.as_deref(), out)?,
        Form::Bins => write_bins(engine, &value, out)?,
        Form::Bytes(name) => Export::of(engine, name, &objects)?.write(&engine.store, out, &mut warnings)?,
        Form::Saved(path) => save(engine, path, &objects, &mut warnings)?,
    }
    for warning in warnings {
        say(format_args!("warning: {warning}"));
    }
    Ok(())
}

fn save(engine: &Engine<'_>, path: &Path, objects: &[PublishedObject], warnings: &mut Vec<String>) -> Result<()> {
    let export = Export::of(engine, path, objects)?;
    Gate::of(engine).for_chosen_file(path).draft(path, |out| export.write(&engine.store, out, warnings))?.commit()
}

fn glance(engine: &Engine<'_>, value: &Value, out: Out<'_>) -> Result<()> {
    let holds = if value.histogram.is_some() { "histogram" } else { value.shape.holds().name() };
    let mut about = json!({"holds": holds, "extension": value.shape.extension()});
    if let Shape::Table(schema) = &value.shape {
        let readable = schema.fields.iter().filter(|field| field.require_readable().is_ok());
        let shown = Schema::from_iter(readable.clone().take(COLUMNS_SHOWN).cloned());
        let grid = Grid::of(&engine.store.head(value, &shown, ROWS_SHOWN)?);
        about["rows"] = value.rows().into();
        about["columns"] = schema.names().collect();
        about["text"] = terminal(&grid).into();
        about["html"] = html(&grid).into();
        let is_small = value.rows() * schema.fields.len() as u64 <= MAX_CELLS_AT_A_GLANCE;
        if is_small && !shown.fields.is_empty() && readable.count() == schema.fields.len() {
            write_columns(engine, value, None, out)?;
        }
    }
    tell("about", about);
    Ok(())
}

fn write_columns(engine: &Engine<'_>, value: &Value, names: Option<&[String]>, out: Out<'_>) -> Result<()> {
    let schema = value.schema()?;
    let mut chosen = value.clone();
    if let Some(names) = names {
        let mut narrow = Schema::default();
        for name in names {
            narrow.set(schema.fields[schema.find(name)?].clone());
        }
        chosen.shape = Shape::Table(narrow);
    }
    Export::Table(Format::Arrow, Arc::new(chosen)).write(&engine.store, out, &mut Vec::new())
}

/// Writes each axis's edges, and then for each group the sum and the variance of every cell, flow included.
fn write_bins(engine: &Engine<'_>, value: &Value, out: Out<'_>) -> Result<()> {
    let histograms = engine.store.histograms(value)?;
    let [histogram] = &histograms[..] else {
        bail!("its instances have different bins. Choose one, as in `NAME@AXIS=ITEM`");
    };
    for edge in histogram.axes.iter().flat_map(|axis| axis.bins.edges()) {
        out.write_all(&edge.to_ne_bytes())?;
    }
    for group in &histogram.groups {
        for count in group.cells.dense(histogram.cell_count())?.iter() {
            out.write_all(&count.sum.to_ne_bytes())?;
            out.write_all(&count.squares.to_ne_bytes())?;
        }
    }
    let axis = |axis: &Axis| {
        let Axis { name, title, unit, bins, labels } = axis;
        let is_regular = bins.width().is_some();
        json!({"name": name, "title": title, "unit": unit, "bins": bins.count(), "regular": is_regular, "labels": labels})
    };
    let category = |category: &Category| match category {
        Category::Int(number) if let Ok(number) = i32::try_from(*number) => json!(number),
        other => json!(other.to_string()),
    };
    let keys = histogram.groups.iter().map(|group| Vec::from_iter(group.key.iter().map(category)));
    let about = json!({
        "title": histogram.title,
        "content": histogram.content.name(),
        "adds_up": histogram.content == Content::Counts,
        "by": histogram.by,
        "keys": Vec::from_iter(keys),
        "axes": Vec::from_iter(histogram.axes.iter().map(axis)),
    });
    tell("about", about);
    Ok(())
}
