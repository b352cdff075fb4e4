//! The lines that say which stages ran or will run, and why.

use indexmap::IndexMap;

use super::seconds;
use cutflow_core::engine::{Engine, FIRST_RUN, Outcome, Status};
use cutflow_core::wording::abridged;

const NAMES_SHOWN: usize = 8;
/// Without `--verbose`, the stages get this many lines at most, besides those that failed.
const LINES_SHOWN: usize = 16;
/// Without `--verbose`, a stage gets this many lines at most, however its instances' reasons differ.
const LINES_FOR_A_STAGE: usize = 4;
/// A longer name, as of an item that is a long list, does not widen the other lines.
const MAX_ALIGNED_NAME: usize = 200;
const SLOWEST_SHOWN: usize = 3;
/// Nobody waits for a stage that takes less.
const SLOW_SECONDS: f64 = 0.5;

pub fn word(status: Status) -> &'static str {
    match status {
        Status::Cached => "cached",
        Status::WillRun => "will run",
        Status::MayRun => "may run",
        Status::Ran => "ran",
        Status::Failed => "failed",
        Status::Skipped => "skipped",
    }
}

/// The instances of one stage that share a status and a reason.
struct Group<'a> {
    stage: &'a str,
    status: Status,
    reason: &'a str,
    members: Vec<&'a Outcome>,
}

impl Group<'_> {
    fn name(&self, engine: &Engine<'_>) -> String {
        match self.members[..] {
            [only] => engine.graph[only.id].name.clone(),
            _ => format!("{} ×{}", self.stage, self.members.len()),
        }
    }

    /// As wide as the other times of the same command.
    fn time(&self) -> String {
        let total: f64 = self.members.iter().map(|outcome| outcome.seconds).sum();
        let is_forecast = matches!(self.status, Status::WillRun | Status::MayRun);
        match (is_forecast, total > 0.0) {
            (true, true) => format!("{:>11}", format!("last {}", seconds(total))),
            (true, false) => " ".repeat(11),
            (false, true) => format!("{:>6}", seconds(total)),
            (false, false) => " ".repeat(6),
        }
    }
}

fn groups<'a>(engine: &'a Engine<'_>, outcomes: &[&'a Outcome], lines_for_a_stage: usize) -> Vec<Group<'a>> {
    let mut groups: IndexMap<(&str, &str, &str), Group<'a>> = IndexMap::new();
    let mut reasons_of: IndexMap<&str, usize> = IndexMap::new();
    for &outcome in outcomes {
        let stage = engine.stage_name(outcome.id);
        let status = outcome.status;
        let mut reason = outcome.reason.as_str();
        if !groups.contains_key(&(stage, word(status), reason)) {
            let reasons = reasons_of.entry(stage).or_default();
            *reasons += 1;
            if *reasons >= lines_for_a_stage {
                reason = "for other reasons";
            }
        }
        let empty = Group { stage, status, reason, members: Vec::new() };
        groups.entry((stage, word(status), reason)).or_insert(empty).members.push(outcome);
    }
    groups.into_values().collect()
}

fn aligned(engine: &Engine<'_>, groups: &[Group<'_>]) -> String {
    let widths = groups.iter().map(|group| group.name(engine).chars().count());
    let width = widths.filter(|&width| width <= MAX_ALIGNED_NAME).max().unwrap_or(0);
    let mut text = String::new();
    for group in groups {
        let line =
            format!("{:<8} {:<width$}  {}  {}", word(group.status), group.name(engine), group.time(), group.reason);
        text += line.trim_end();
        text.push('\n');
    }
    text
}

/// One line that names the stages of `outcomes`, if there are any.
fn names_line(engine: &Engine<'_>, label: &str, outcomes: &[&Outcome], shown: usize) -> String {
    let mut instances: IndexMap<&str, usize> = IndexMap::new();
    for outcome in outcomes {
        *instances.entry(engine.stage_name(outcome.id)).or_default() += 1;
    }
    let mut names = Vec::new();
    for (stage, number) in instances {
        names.push(if number == 1 { stage.to_owned() } else { format!("{stage} ×{number}") });
    }
    if names.is_empty() { String::new() } else { format!("{label:<8} {}\n", abridged(&names, shown, ", ")) }
}

/// A line for each stage that is not cached, and one for those that are.
pub fn in_full(engine: &Engine<'_>, outcomes: &[Outcome]) -> String {
    let (cached, others): (Vec<_>, Vec<_>) = outcomes.iter().partition(|outcome| outcome.status == Status::Cached);
    aligned(engine, &groups(engine, &others, usize::MAX)) + &names_line(engine, "cached", &cached, usize::MAX)
}

/// A line for each stage that failed or has a reason to run again. The rest are only named.
pub fn in_brief(engine: &Engine<'_>, outcomes: &[Outcome]) -> String {
    let mut explained = Vec::new();
    let mut new = Vec::new();
    let mut skipped = Vec::new();
    let mut cached = Vec::new();
    for outcome in outcomes {
        match outcome.status {
            Status::Cached => cached.push(outcome),
            Status::Skipped => skipped.push(outcome),
            Status::Ran if outcome.reason == FIRST_RUN => new.push(outcome),
            _ => explained.push(outcome),
        }
    }
    // Even a first run finds some instances cached, where two of them do the same work.
    let is_first_run = new.len() > cached.len() && explained.iter().all(|outcome| outcome.status == Status::Failed);

    let mut shown = Vec::new();
    let mut hidden = 0;
    for group in groups(engine, &explained, LINES_FOR_A_STAGE) {
        if shown.len() < LINES_SHOWN || group.status == Status::Failed {
            shown.push(group);
        } else {
            hidden += group.members.len();
        }
    }
    let mut text = aligned(engine, &shown);
    if hidden > 0 {
        text += &format!("{:<8} and {hidden} more, which --verbose lists\n", "");
    }
    text += &names_line(engine, word(Status::Skipped), &skipped, NAMES_SHOWN);
    if !is_first_run {
        text += &names_line(engine, "new", &new, NAMES_SHOWN);
        text += &names_line(engine, word(Status::Cached), &cached, NAMES_SHOWN);
    }
    text
}

/// The stages that took longest, each with all its instances.
pub fn slowest(engine: &Engine<'_>, outcomes: &[Outcome]) -> String {
    let mut times: IndexMap<&str, f64> = IndexMap::new();
    for outcome in outcomes.iter().filter(|outcome| outcome.status == Status::Ran) {
        *times.entry(engine.stage_name(outcome.id)).or_default() += outcome.seconds;
    }
    times.retain(|_, time| *time >= SLOW_SECONDS);
    times.sort_by(|_, first, _, second| second.total_cmp(first));
    times.truncate(SLOWEST_SHOWN);
    let named: Vec<String> = times.iter().map(|(stage, &time)| format!("{stage} {}", seconds(time))).collect();
    if named.is_empty() { String::new() } else { format!("Slowest: {}\n", named.join(", ")) }
}
