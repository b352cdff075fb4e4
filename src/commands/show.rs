//! `cutflow show`.

use anyhow::{Context, Result, bail, ensure};
use cutflow_stages::Shape;
use cutflow_table::display::Grid;
use cutflow_table::write::terminal;

use super::Exit;
use crate::cli::{Common, Show};
use crate::engine::{Engine, Outcome};
use crate::export::Export;
use crate::pipeline::Rendered;
use crate::terminal::{count, print, say, summary};
use crate::workspace::{Request, Workspace};

/// Fails with the stages' errors, if any failed.
pub fn require_success(engine: &Engine<'_>, outcomes: &[Outcome]) -> Result<()> {
    let failures = summary::failures(engine, outcomes);
    ensure!(failures.is_empty(), Rendered(failures.trim_end().to_owned()));
    Ok(())
}

pub fn show(common: &Common, show: &Show) -> Result<Exit> {
    let workspace = Workspace::open(common)?;
    let Ok([wire]) = <[_; 1]>::try_from(workspace.named(common.stages())?) else {
        bail!(
            "name one stage to show, of: {}",
            workspace.pipeline.stages.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
        );
    };
    let request = Request { targets: wire.instances().collect(), ..Request::default() };
    let (_, (data, mut notes)) = workspace.bring_up_to_date(&request, |engine, outcomes| {
        require_success(engine, outcomes)?;
        let (value, mut notes) = (engine.wire(&wire)?.context("it did not run")?, summary::warnings(engine, outcomes));
        let data = match (&show.output, &value.shape) {
            (Some(path), shape) => {
                Export::of(path, shape)?.draft(&engine.store, &value, path)?.0.commit().map(|()| Vec::new())?
            }
            (None, Shape::Table(schema)) => {
                if value.rows() > show.rows as u64 || value.rows() == 0 {
                    notes += &format!(
                        "It has {}. --rows prints more, and -o FILE saves them all.\n",
                        count(value.rows() as usize, "row")
                    );
                }
                terminal(&Grid::of(&engine.store.head(&value, schema, show.rows)?)).into_bytes()
            }
            (None, _) => Export::Plain.bytes(&engine.store, &value)?,
        };
        Ok((data, notes))
    })?;
    print(data)?;
    if notes.pop().is_some() {
        say(notes);
    }
    Ok(Exit::Success)
}
