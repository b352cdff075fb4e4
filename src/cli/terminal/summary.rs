//! The closing summary: what ran and why, what was cached, and where the results are.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::json;

use super::count;
use super::stage_lines::{in_brief, in_full, slowest, word};
use cutflow_core::engine::{Engine, Outcome, Status};
use cutflow_core::graph::Id;
use cutflow_core::results::publish::{FileState, Published};
use cutflow_core::wording::abridged;

const NAMES_SHOWN: usize = 8;

/// Which stages ran or will run, and why.
pub fn stages(engine: &Engine<'_>, outcomes: &[Outcome], is_verbose: bool) -> String {
    if is_verbose { in_full(engine, outcomes) } else { in_brief(engine, outcomes) + &slowest(engine, outcomes) }
}

pub fn totals(outcomes: &[Outcome]) -> String {
    let statuses = [Status::Ran, Status::WillRun, Status::MayRun, Status::Cached, Status::Failed, Status::Skipped];
    let counts =
        statuses.map(|status| (outcomes.iter().filter(|outcome| outcome.status == status).count(), word(status)));
    let counts: Vec<String> =
        counts.iter().filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}")).collect();
    format!("{}: {}", count(outcomes.len(), "stage"), counts.join(", "))
}

/// The stages' warnings, each once. Of those in which a stage's instances differ only in numbers, the first is shown.
pub fn warnings(engine: &Engine<'_>, outcomes: &[Outcome]) -> String {
    let mut givers: IndexMap<&str, Vec<Id>> = IndexMap::new();
    for outcome in outcomes {
        for warning in engine.warnings(outcome.id) {
            givers.entry(warning).or_default().push(outcome.id);
        }
    }
    let mut alike: IndexMap<(&str, String), Vec<&str>> = IndexMap::new();
    for (&warning, ids) in &givers {
        alike.entry((engine.stage_name(ids[0]), without_numbers(warning))).or_default().push(warning);
    }
    let line = |warnings: &Vec<&str>| {
        let names: Vec<&String> = givers[warnings[0]].iter().map(|&id| &engine.graph[id].name).collect();
        let others: usize = warnings[1..].iter().map(|warning| givers[warning].len()).sum();
        let others = if others == 0 { String::new() } else { format!(" (and {others} more with other numbers)") };
        format!("warning: {}{others}: {}\n", abridged(&names, 2, ", "), warnings[0])
    };
    alike.values().map(line).collect()
}

/// Digits between backticks stay, since they are part of a name.
fn without_numbers(text: &str) -> String {
    let pieces = text.split('`').zip([false, true].into_iter().cycle());
    pieces.map(|(piece, is_name)| piece.replace(|c: char| !is_name && c.is_ascii_digit(), "")).collect()
}

pub fn files(published: &Published, folder: &Path, dry_run: bool) -> String {
    const ALL: usize = usize::MAX;
    let lines: &[(&[FileState], &str, usize)] = if dry_run {
        &[
            (&[FileState::Written], "Will be written", ALL),
            (&[FileState::Restored], "Edited or deleted, and will be restored", ALL),
            (&[FileState::Blocked], "Not published by cutflow, and in the way", ALL),
            (&[FileState::OutOfDate], "Out of date", ALL),
            (&[FileState::Removed], "No longer published, and will be removed", ALL),
        ]
    } else {
        &[
            (&[FileState::Written, FileState::Unchanged, FileState::Restored], "Results", NAMES_SHOWN),
            (&[FileState::Restored], "Edited or deleted, and now restored", ALL),
            (&[FileState::SetAside], "The edits are kept", ALL),
            (&[FileState::Removed], "No longer published, and now removed", ALL),
            (&[FileState::Earlier], "Kept from earlier runs", NAMES_SHOWN),
            (&[FileState::OutOfDate], "OUT OF DATE", ALL),
        ]
    };
    let mut text = String::new();
    for &(states, title, shown) in lines {
        let files = published.files.iter().filter(|(_, state)| states.contains(state));
        let names: Vec<&String> = files.map(|(name, _)| name).collect();
        if !names.is_empty() {
            text += &format!("{title} in {}: {}\n", folder.display(), abridged(&names, shown, ", "));
        }
    }
    text
}

/// Each distinct error of the failed stages.
pub fn failures(engine: &Engine<'_>, outcomes: &[Outcome]) -> String {
    let mut mistakes = Vec::new();
    let mut others = IndexMap::<String, Vec<&str>>::new();
    for (outcome, error) in outcomes.iter().filter_map(|outcome| Some((outcome, outcome.error.as_ref()?))) {
        match error.downcast_ref::<cutflow_core::pipeline::Mistakes>() {
            Some(found) => mistakes.extend(found.0.iter().cloned()),
            None => others.entry(format!("{error:#}")).or_default().push(&engine.graph[outcome.id].name),
        }
    }
    let located = (!mistakes.is_empty())
        .then(|| format!("{}\n", engine.pipeline.locate(cutflow_core::pipeline::Mistakes(mistakes).into())));
    located
        .into_iter()
        .chain(others.iter().map(|(error, names)| format!("error: {}: {error}\n", abridged(names, 2, ", "))))
        .collect()
}

pub fn json(engine: &Engine<'_>, outcomes: &[Outcome], checks: Vec<serde_json::Value>) -> String {
    let stage = |outcome: &Outcome| {
        let reason = outcome.error.as_ref().map_or_else(|| outcome.reason.clone(), |error| format!("{error:#}"));
        json!({
            "name": engine.graph[outcome.id].name,
            "status": outcome.status,
            "seconds": outcome.seconds,
            "reason": reason,
            "warnings": engine.warnings(outcome.id),
        })
    };
    format!("{}\n", json!({"stages": outcomes.iter().map(stage).collect::<Vec<_>>(), "checks": checks}))
}
