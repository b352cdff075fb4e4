//! `cutflow check`.

use std::time::Instant;

use anyhow::{Result, ensure};
use cutflow_cache::Draft;
use rayon::prelude::*;

use super::{Exit, run};
use crate::cli::arguments::{self, Common};
use crate::cli::terminal::checks::{self as render, Checked};
use crate::cli::terminal::{Style, print, say, summary};
use cutflow_core::engine::{Engine, Outcome};
use cutflow_core::graph::Check;
use cutflow_core::results::checks::{judge, origin};
use cutflow_core::workspace::{Request, Workspace};

pub fn check(common: &Common, options: &arguments::Check) -> Result<Exit> {
    let start = Instant::now();
    let workspace = common.open()?;
    let checks = chosen(&workspace, common.stages())?;
    let request = |targets| Request { targets, rehash: true, keep_going: true, ..Request::default() };
    let checked_stages = || checks.iter().flat_map(|check| check.wire.instances()).collect();

    // References are stored first, so that a report shows the new verdicts.
    if options.update {
        let update = |engine: &Engine<'_>, _: &[Outcome]| {
            for check in checks.iter().filter(|check| engine.wire_digest(&check.wire).is_some()) {
                if let (true, Some(file)) = (origin::update(engine, check)?, &check.spec.reference) {
                    say(format_args!("Stored {}", workspace.pipeline.folder().join(file).display()));
                }
            }
            Ok(())
        };
        workspace.bring_up_to_date(&request(checked_stages()), update)?;
    }

    let targets = if common.stages().is_empty() { workspace.graph.default_targets() } else { checked_stages() };
    let (_, (closing, data, checked)) = workspace.bring_up_to_date(&request(targets), |engine, outcomes| {
        let checked: Vec<Checked> = checks.par_iter().map(|check| examine(engine, check)).collect::<Result<_>>()?;
        let data = match options.json {
            true => summary::json(engine, outcomes, checked.iter().map(Checked::json).collect()),
            false => render::text(&checked, Style::markdown_if(options.md)),
        };
        Ok((run::close(&workspace, engine, outcomes, start)?, data, checked))
    })?;
    say(closing.text);
    if let Some(path) = &options.junit {
        Draft::replace(path, render::junit(&workspace.pipeline.path.to_string_lossy(), &checked).as_bytes())?;
    }
    // A closed pipe must not hide a failure.
    let printed = print(data);
    match (closing.succeeded, checked.iter().any(Checked::fails)) {
        (false, _) => Ok(Exit::CouldNotRun),
        (true, true) => Ok(Exit::CheckFailed),
        (true, false) => printed.map(|()| Exit::Success),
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
    let judgement = match engine.wire_digest(&check.wire) {
        Some(_) => judge(engine, check)?,
        None => cutflow_core::results::checks::Judgement {
            faults: vec!["its stage did not run".to_owned()],
            ..Default::default()
        },
    };
    let changes = (judgement.moved > 0).then(|| origin::changes_since(engine, check)).flatten();
    Ok(Checked { verdict: judgement.verdict(check), judgement, changes })
}
