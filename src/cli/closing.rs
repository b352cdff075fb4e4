//! How the commands that run stages end: they publish and sum up, or fail with the stages' errors.

use std::time::Instant;

use anyhow::{Result, ensure};
use cutflow_core::engine::{Engine, Outcome, Status};
use cutflow_core::pipeline::Rendered;
use cutflow_core::results::publish::publish;
use cutflow_core::workspace::Workspace;

use super::driver::Driver;
use super::terminal::{describe, seconds, summary};

/// What a run leaves to be said.
pub struct Closing {
    pub text: String,
    /// The errors of the stages and of publishing, if there are any. `text` has them too.
    pub failures: Option<String>,
    pub changed_in_place: Vec<String>,
}

/// Publishes what is up to date, and sums the run up.
pub fn close(
    workspace: &Workspace,
    engine: &Engine<'_>,
    outcomes: &[Outcome],
    start: Instant,
    is_verbose: bool,
) -> Result<Closing> {
    let mut published = publish(engine, &workspace.out, &workspace.early_drafts, false)?;
    published.errors.extend(engine.save_history().err());
    if let Some(driver) = Driver::current() {
        driver.ran(engine);
    }
    let errors: String =
        published.errors.drain(..).map(|error| describe(&engine.pipeline.locate(error)) + "\n").collect();
    let succeeded = errors.is_empty() && outcomes.iter().all(|outcome| outcome.status != Status::Failed);
    let stage_errors = summary::failures(engine, outcomes);
    let failures = if succeeded { None } else { Some(format!("{stage_errors}{errors}")) };
    let text = [
        summary::stages(engine, outcomes, is_verbose),
        summary::warnings(engine, outcomes),
        published.warnings.iter().map(|warning| format!("warning: {warning}\n")).collect(),
        stage_errors,
        summary::files(&published, &workspace.out, false),
        errors,
        format!("{} in {}", summary::totals(outcomes), seconds(start.elapsed().as_secs_f64())),
    ];
    Ok(Closing { text: text.concat(), failures, changed_in_place: published.changed_in_place })
}

/// Fails with the stages' errors, if any failed.
pub fn require_success(engine: &Engine<'_>, outcomes: &[Outcome]) -> Result<()> {
    let failures = summary::failures(engine, outcomes);
    ensure!(failures.is_empty(), Rendered(failures.trim_end().to_owned()));
    Ok(())
}
