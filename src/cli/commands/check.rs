//! `cutflow check`.

use std::time::Instant;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::Exit;
use crate::cli::arguments::{self, Common};
use crate::cli::closing::close;
use crate::cli::driver::tell_text;
use crate::cli::terminal::checks::{self as render, Checked};
use crate::cli::terminal::{Style, describe, print, say, summary};
use cutflow_core::engine::Engine;
use cutflow_core::graph::Check;
use cutflow_core::results::checks::{self, Judgement, origin};
use cutflow_core::results::gate::Gate;
use cutflow_core::workspace::{Request, Workspace};

pub fn check(common: &Common, options: &arguments::Check) -> Result<Exit> {
    let (exit, data) = match run_checks(common, options) {
        Ok(outcome) => outcome,
        Err(error) => {
            report_failure(common, options, &describe(&error));
            return Err(error);
        }
    };
    // A closed pipe must not hide a failure.
    let printed = print(data);
    if exit == Exit::Success { printed.map(|()| exit) } else { Ok(exit) }
}

/// Gives the exit code, and what to print.
fn run_checks(common: &Common, options: &arguments::Check) -> Result<(Exit, String)> {
    let start = Instant::now();
    let workspace = common.open()?;
    let checks = chosen(&workspace, common.stages())?;
    let request = |targets| Request { targets, rehash: true, keep_going: true, ..Request::default() };
    let checked_stages = || checks.iter().flat_map(|check| check.wire.instances()).collect();

    // References are stored first, so that a report shows the new verdicts.
    if options.update {
        workspace.bring_up_to_date(&request(checked_stages()), |engine, _| {
            for reference in checks::store_references(engine, &checks)? {
                say(format_args!("Stored {}", reference.display()));
            }
            Ok(())
        })?;
    }

    let targets = if common.stages().is_empty() { workspace.graph.default_targets() } else { checked_stages() };
    let (_, outcome) = workspace.bring_up_to_date(&request(targets), |engine, outcomes| {
        let checked: Vec<Checked> = checks.par_iter().map(|check| examine(engine, check)).collect::<Result<_>>()?;
        let closing = close(&workspace, engine, outcomes, start, common.verbose)?;
        say(&closing.text);
        let mut failure = closing.failures;
        if let Some(path) = &options.junit {
            let xml = render::junit(&common.pipeline().to_string_lossy(), &checked, failure.as_deref());
            if let Err(error) = Gate::of(engine).replace(path, xml.as_bytes()) {
                say(describe(&error));
                failure.get_or_insert_with(|| describe(&error));
            }
        }
        let failure = failure.as_deref();
        let data = if options.json {
            tell_text(|| render::text(&checked, Style::Terminal));
            summary::json(engine, outcomes, checked.iter().map(Checked::json).collect())
        } else if options.md {
            failure.map(render::markdown_failure).unwrap_or_default() + &render::text(&checked, Style::Markdown)
        } else {
            render::text(&checked, Style::Terminal)
        };
        let exit = match (failure, checked.iter().any(Checked::fails)) {
            (Some(_), _) => Exit::CouldNotRun,
            (None, true) => Exit::CheckFailed,
            (None, false) => Exit::Success,
        };
        Ok((exit, data))
    })?;
    Ok(outcome)
}

/// CI shows the Markdown and the JUnit file, so these must say why there is no verdict. The error itself follows.
fn report_failure(common: &Common, options: &arguments::Check, failure: &str) {
    if options.md {
        let _ = print(render::markdown_failure(failure));
    }
    let Some(path) = &options.junit else { return };
    // The pipeline's inputs may be unknown, so only an earlier outcome is replaced.
    if !path.exists() || render::is_junit_file(path) {
        let xml = render::junit(&common.pipeline().to_string_lossy(), &[], Some(failure));
        let _ = Gate::without_pipeline().replace(path, xml.as_bytes());
    }
}

/// The checks of these names, or on these stages. With no names, all.
fn chosen<'a>(workspace: &'a Workspace, names: &[String]) -> Result<Vec<&'a Check>> {
    let all = &workspace.graph.checks;
    ensure!(
        !all.is_empty(),
        "{} has no `checks`. Add one, such as `checks: {{STAGE: {{reference: reference/STAGE.csv}}}}`",
        workspace.pipeline.path.display()
    );
    let is_named = |check: &Check, name: &String| {
        let stages = check.wire.instances().map(|id| &workspace.graph[id].name);
        stages.chain([&check.name]).any(|full| full == name || full.split('@').next() == Some(name))
    };
    for name in names {
        ensure!(
            all.iter().any(|check| is_named(check, name)),
            cutflow_expr::unknown_name("check", name, all.iter().map(|check| &check.name))
        );
    }
    Ok(all.iter().filter(|check| names.is_empty() || names.iter().any(|name| is_named(check, name))).collect())
}

fn examine(engine: &Engine<'_>, check: &Check) -> Result<Checked> {
    let judgement = match engine.is_ready(&check.wire) {
        true => checks::judge(engine, check)?,
        false => Judgement { faults: vec!["its stage did not run".to_owned()], ..Judgement::default() },
    };
    let changes = if judgement.moved > 0 { origin::changes_since(engine, check) } else { None };
    Ok(Checked { verdict: judgement.verdict(check), judgement, changes })
}
