//! `cutflow show`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cutflow_stages::Shape;
use cutflow_table::display::Grid;
use cutflow_table::write::terminal;

use super::run::require_success;
use super::{Exit, show_file};
use crate::cli::{Common, Show};
use crate::export::Export;
use crate::pipeline::Pipeline;
use crate::terminal::{count, print, say, summary};
use crate::workspace::{Request, Workspace};

const ROWS_SHOWN: usize = 40;

pub fn show(common: &Common, options: &Show) -> Result<Exit> {
    match common.names.as_slice() {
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
    let (exists, selected) = (Path::new(name).is_file(), name.split('@').next().unwrap_or_default());
    let looks_like_one = selected.contains(['.', '/']);
    if !pipeline.is_file() {
        return exists || (looks_like_one && !name.contains('@'));
    }
    let is_stage = |name: &str| Pipeline::load(pipeline, &[]).is_ok_and(|pipeline| pipeline.stages.contains_key(name));
    selected.contains(['/', '*']) || (exists && (looks_like_one || !is_stage(name)))
}

fn show_stage(common: &Common, options: &Show) -> Result<Exit> {
    let workspace = Workspace::open(common)?;
    let Ok([wire]) = <[_; 1]>::try_from(workspace.named(common.stages())?) else {
        let stages: Vec<&str> = workspace.pipeline.stages.keys().map(String::as_str).collect();
        bail!("name a data file, or one stage of: {}", stages.join(", "));
    };
    ensure!(options.tree.is_none(), "--tree is for a ROOT file, and `{}` is a stage", wire.name);
    let rows = options.rows.unwrap_or(ROWS_SHOWN);
    let request = Request { targets: wire.instances().collect(), ..Request::default() };
    let (_, (data, notes)) = workspace.bring_up_to_date(&request, |engine, outcomes| {
        require_success(engine, outcomes)?;
        let (value, mut notes) = (engine.wire(&wire)?.context("it did not run")?, summary::warnings(engine, outcomes));
        let data = match (&options.output, &value.shape) {
            (Some(path), shape) => {
                Export::of(path, shape)?.draft(&engine.store, &value, path)?.0.commit().map(|()| Vec::new())?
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
                terminal(&Grid::of(&engine.store.head(&value, schema, rows)?)).into_bytes()
            }
            (None, Shape::Figure | Shape::Page) if std::io::IsTerminal::is_terminal(&std::io::stdout()) => {
                let extension = if matches!(value.shape, Shape::Page) { "html" } else { "png" };
                bail!("a {} cannot be printed here. Save it with `-o NAME.{extension}`", value.shape.holds().name())
            }
            (None, _) => Export::Plain.bytes(&engine.store, &value)?,
        };
        Ok((data, notes))
    })?;
    print(data)?;
    notes.lines().for_each(say);
    Ok(Exit::Success)
}
