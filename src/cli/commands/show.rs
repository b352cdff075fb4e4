//! `cutflow show`.

use std::io::{IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cutflow_api::Shape;
use cutflow_table::display::Grid;
use cutflow_table::write::terminal;

use super::{Exit, show_file};
use crate::cli::arguments::{Common, Reading, Show};
use crate::cli::closing::require_success;
use crate::cli::terminal::{by_column, count, fits_screen, print, say, summary};
use cutflow_core::graph::PublishedObject;
use cutflow_core::pipeline::Pipeline;
use cutflow_core::results::export::Export;
use cutflow_core::results::gate::Gate;
use cutflow_core::workspace::Request;

const ROWS_SHOWN: usize = 40;
const MAX_COLUMNS_ABREAST: usize = 24;

pub fn show(common: &Common, options: &Show) -> Result<Exit> {
    match common.words.as_slice() {
        [name] if !common.stages().is_empty() && is_file_name(name, common.pipeline()) => {
            show_file::show(name, options)
        }
        [first, _, ..] if common.stages().contains(first) && Path::new(first).is_file() => {
            bail!("name one file to show. --tree chooses one of its trees")
        }
        _ => show_stage(common, options),
    }
}

/// Whether a lone name is meant as a file's. `peak.csv` may also be an output of the stage `peak`.
fn is_file_name(name: &str, pipeline: &Path) -> bool {
    let exists = Path::new(name).is_file();
    let selected = name.split('@').next().unwrap_or_default();
    let looks_like_one = selected.contains(['.', '/']);
    if !pipeline.is_file() {
        return exists || (looks_like_one && !name.contains('@'));
    }
    // A pipeline that cannot be read is left to say so.
    let stage = selected.split('.').next().unwrap_or_default();
    let is_stage = || {
        Pipeline::load(&crate::PROGRAM, pipeline, &[]).map_or(!exists, |pipeline| pipeline.stages.contains_key(stage))
    };
    let is_data =
        || Path::new(name).extension().is_some_and(|end| ["root", "parquet", "csv"].iter().any(|data| end == *data));
    selected.contains(['/', '*']) || (exists && looks_like_one) || ((exists || is_data()) && !is_stage())
}

fn show_stage(common: &Common, options: &Show) -> Result<Exit> {
    let workspace = common.open()?;
    let Ok([wire]) = <[_; 1]>::try_from(workspace.named(common.stages())?) else {
        let stages: Vec<&str> = workspace.pipeline.stages.keys().map(String::as_str).collect();
        bail!("name a data file, or one stage of: {}", stages.join(", "));
    };
    ensure!(
        options.reading == Reading::default(),
        "--tree, --histogram and --names are for a data file, and `{}` is a stage",
        wire.name
    );
    let rows = options.rows.unwrap_or(ROWS_SHOWN);
    let request = Request { targets: wire.instances().collect(), ..Request::default() };
    let (_, (data, notes)) = workspace.bring_up_to_date(&request, |engine, outcomes| {
        require_success(engine, outcomes)?;
        let value = engine.wire(&wire)?.context("it did not run")?;
        let mut notes = summary::warnings(engine, outcomes);
        let objects = [PublishedObject { name: None, wire: wire.clone(), hepdata: None }];
        let data = match (&options.output, &value.shape) {
            (Some(path), _) => {
                let export = Export::of(engine, path, &objects)?;
                let gate = Gate::of(engine);
                if gate.protects(path) {
                    notes += &format!("warning: the pipeline names {} as an input, and will read it\n", path.display());
                }
                let mut warnings = Vec::new();
                let write = |out: &mut (dyn Write + Send)| export.write(&engine.store, out, &mut warnings);
                gate.for_chosen_file(path).draft(path, write)?.commit()?;
                notes.extend(warnings.iter().map(|warning| format!("warning: {warning}\n")));
                Vec::new()
            }
            (None, Shape::Table(schema)) => {
                match value.rows() as usize {
                    0 => notes += "It has no rows.\n",
                    all if all > rows => {
                        notes +=
                            &format!("It has {}. --rows prints more, and -o FILE saves them all.\n", count(all, "row"))
                    }
                    _ => {}
                }
                let grid = Grid::of(&engine.store.head(&value, schema, rows)?);
                let by_row = terminal(&grid);
                let is_flat = grid.rows.len() == 1 || grid.headings.len() > MAX_COLUMNS_ABREAST;
                if is_flat && !fits_screen(&by_row) { by_column(&grid, &[]) } else { by_row }.into_bytes()
            }
            (None, Shape::Function(signature)) => crate::cli::preview::signature(&wire.name, signature).into_bytes(),
            (None, Shape::Figure | Shape::Page) if std::io::stdout().is_terminal() => {
                let extension = if matches!(value.shape, Shape::Page) { "html" } else { "png" };
                bail!("a {} cannot be printed here. Save it with `-o NAME.{extension}`", value.shape.holds().name())
            }
            (None, other) => {
                let export = Export::of(engine, &Path::new("shown").with_extension(other.extension()), &objects)?;
                let mut bytes = Vec::new();
                export.write(&engine.store, &mut bytes, &mut Vec::new())?;
                bytes
            }
        };
        Ok((data, notes))
    })?;
    print(data)?;
    for line in notes.lines() {
        say(line);
    }
    Ok(Exit::Success)
}
