//! `cutflow run` and `cutflow status`.

use std::time::Instant;

use anyhow::{Result, ensure};
use cutflow_cache::Cache;

use super::{Exit, moved};
use crate::cli::arguments::{Common, Run};
use crate::cli::terminal::{describe, print, say, seconds, summary};
use cutflow_core::engine::{Engine, Outcome, Status};
use cutflow_core::pipeline::Rendered;
use cutflow_core::results::publish::publish;
use cutflow_core::workspace::{Request, Workspace};

/// What a run leaves to be said.
pub struct Closing {
    pub text: String,
    /// The errors of the stages and of publishing, if there are any. `text` has them too.
    pub failures: Option<String>,
}

/// Publishes what is up to date, and sums the run up.
pub fn close(workspace: &Workspace, engine: &Engine<'_>, outcomes: &[Outcome], start: Instant) -> Result<Closing> {
    let mut published = publish(engine, &workspace.out, false)?;
    published.errors.extend(engine.save_history().err());
    let errors: String =
        published.errors.drain(..).map(|error| describe(&engine.pipeline.locate(error)) + "\n").collect();
    let succeeded = errors.is_empty() && outcomes.iter().all(|outcome| outcome.status != Status::Failed);
    let stage_errors = summary::failures(engine, outcomes);
    let failures = if succeeded { None } else { Some(format!("{stage_errors}{errors}")) };
    let text = [
        summary::stages(engine, outcomes),
        summary::warnings(engine, outcomes),
        stage_errors,
        summary::files(&published, &workspace.out, false),
        errors,
        format!("{} in {}", summary::totals(outcomes), seconds(start.elapsed().as_secs_f64())),
    ];
    Ok(Closing { text: text.concat(), failures })
}

/// Fails with the stages' errors, if any failed.
pub fn require_success(engine: &Engine<'_>, outcomes: &[Outcome]) -> Result<()> {
    let failures = summary::failures(engine, outcomes);
    ensure!(failures.is_empty(), Rendered(failures.trim_end().to_owned()));
    Ok(())
}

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
    let request = Request { targets, forced, keep_going: run.keep_going, dry_run: run.dry_run, rehash: false };
    if run.dry_run {
        return forecast(&workspace, &request, run.json);
    }
    let (_, (data, closing)) = workspace.bring_up_to_date(&request, |engine, outcomes| {
        let data = match (run.json, run.moved) {
            (true, _) => summary::json(engine, outcomes, Vec::new()),
            (_, true) => moved::since_last_run(engine),
            _ => String::new(),
        };
        Ok((data, close(&workspace, engine, outcomes, start)?))
    })?;
    say(closing.text);
    // A closed pipe must not hide a failure.
    let printed = print(data);
    if closing.failures.is_none() { printed.map(|()| Exit::Success) } else { Ok(Exit::CouldNotRun) }
}

pub fn status(common: &Common, json: bool) -> Result<Exit> {
    let workspace = common.open()?;
    forecast(
        &workspace,
        &Request { targets: workspace.targets(common.stages())?, dry_run: true, ..Request::default() },
        json,
    )?;
    if !json {
        let size = bytesize::ByteSize(Cache::at(&workspace.cache).size()).display().si();
        print(format!("The cache in {} holds about {size}.\n", workspace.cache.display()))?;
    }
    Ok(Exit::Success)
}

fn forecast(workspace: &Workspace, request: &Request, json: bool) -> Result<Exit> {
    let describe = |engine: &Engine<'_>, outcomes: &[Outcome]| {
        if json {
            return Ok(summary::json(engine, outcomes, Vec::new()));
        }
        let files = summary::files(&publish(engine, &workspace.out, true)?, &workspace.out, true);
        Ok(format!("{}{files}{}\n", summary::stages(engine, outcomes), summary::totals(outcomes)))
    };
    print(workspace.bring_up_to_date(request, describe)?.1).map(|()| Exit::Success)
}
