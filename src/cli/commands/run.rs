//! `cutflow run` and `cutflow status`.

use std::time::Instant;

use anyhow::{Result, ensure};
use cutflow_cache::Cache;

use super::Exit;
use crate::cli::arguments::{Common, Run};
use crate::cli::closing::close;
use crate::cli::driver::tell_text;
use crate::cli::terminal::{moved, print, say, summary};
use cutflow_core::engine::{Engine, Outcome};
use cutflow_core::results::publish::publish;
use cutflow_core::workspace::{Request, Workspace};

pub fn run(common: &Common, run: &Run) -> Result<Exit> {
    let start = Instant::now();
    ensure!(
        !run.force || !common.stages().is_empty(),
        "-f runs the named stages again, and none is named. -F runs them all"
    );
    let workspace = common.open()?;
    let targets = workspace.targets(common.stages())?;
    let forced = match (run.force_all, run.force) {
        (true, _) => (0..workspace.graph.len()).collect(),
        (_, true) => targets.clone(),
        _ => Vec::new(),
    };
    let request =
        Request { targets, forced, keep_going: run.keep_going, dry_run: run.dry_run, rehash: false, publishes: true };
    if run.dry_run {
        return forecast(common, &workspace, &request, run.json);
    }
    let (_, (data, closing)) = workspace.bring_up_to_date(&request, |engine, outcomes| {
        let closing = close(&workspace, engine, outcomes, start, common.verbose)?;
        let data = match (run.json, run.moved) {
            (true, _) => summary::json(engine, outcomes, Vec::new()),
            (_, true) => moved::since_last_run(engine, &closing.changed_in_place),
            _ => String::new(),
        };
        Ok((data, closing))
    })?;
    say(closing.text);
    // A closed pipe must not hide a failure.
    let printed = print(data);
    if closing.failures.is_none() { printed.map(|()| Exit::Success) } else { Ok(Exit::CouldNotRun) }
}

pub fn status(common: &Common, json: bool) -> Result<Exit> {
    let workspace = common.open()?;
    let request = Request { targets: workspace.targets(common.stages())?, dry_run: true, ..Request::default() };
    forecast(common, &workspace, &request, json)?;
    if !json {
        let size = bytesize::ByteSize(Cache::at(&workspace.cache).size()).display().si();
        print(format!("The cache in {} holds about {size}.\n", workspace.cache.display()))?;
    }
    Ok(Exit::Success)
}

fn forecast(common: &Common, workspace: &Workspace, request: &Request, json: bool) -> Result<Exit> {
    let describe = |engine: &Engine<'_>, outcomes: &[Outcome]| {
        if json {
            tell_text(|| summary::stages(engine, outcomes, true) + &summary::totals(outcomes));
            return Ok(summary::json(engine, outcomes, Vec::new()));
        }
        let files =
            summary::files(&publish(engine, &workspace.out, &workspace.early_drafts, true)?, &workspace.out, true);
        Ok(format!("{}{files}{}\n", summary::stages(engine, outcomes, common.verbose), summary::totals(outcomes)))
    };
    print(workspace.bring_up_to_date(request, describe)?.1).map(|()| Exit::Success)
}
