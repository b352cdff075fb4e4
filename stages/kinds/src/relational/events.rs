//! Keeps a stage whose keys name events from merging the events of two files.
//!
//! Keys that include the whole id let the stage go event by event. Keys that include only the event's own number, as
//! `event` of the id `[run, event]`, still match events, so the engine is asked to refuse one that is in two files.

use cutflow_api::events::{FILE, MAX_ID_COLUMNS};
use cutflow_api::prelude::*;

/// Takes in the `event` setting, whose columns must be among the `keys`.
pub fn plan_setting(event: &Event, plan: &mut Plan<'_>, keys: &[&str]) {
    event.settle(plan);
    if let Some(column) = event.declared().unwrap_or_default().iter().find(|column| !keys.contains(&column.as_str())) {
        plan.mistake("event", format_args!("the id's column `{column}` must be one of the keys"));
    }
}

/// The id of an input's events, if the `keys` include all of it.
pub fn whole_id(event: &Event, plan: &Plan<'_>, input: &str, keys: &[&str]) -> Option<Vec<String>> {
    let id = event.find(plan, input)?;
    let is_included = !id.is_empty() && id.iter().all(|column| keys.contains(&column.as_str()));
    (is_included && plan.mistakes.is_empty()).then_some(id)
}

/// The positions of those `keys` that tell an input's events apart. There are none if no key is the event's number.
///
/// Beside the id's own columns, these are the file's number and texts, such as the name of a sample.
pub fn telling_keys(event: &Event, plan: &Plan<'_>, input: &str, keys: &[&str]) -> Vec<usize> {
    let id = event.find(plan, input).unwrap_or_default();
    if !id.last().is_some_and(|number| keys.contains(&number.as_str())) {
        return Vec::new();
    }
    let is_label = |key: &str| key == FILE || plan.schema(input).get(key).is_some_and(|field| field.ty == Type::Text);
    let (mut positions, others): (Vec<_>, Vec<_>) =
        (0..keys.len()).partition(|&key| id.iter().any(|id| id == keys[key]));
    positions.extend(others.into_iter().filter(|&key| is_label(keys[key])));
    positions.truncate(MAX_ID_COLUMNS);
    positions
}

/// Has the engine refuse an input in which the rows of two files are equal in these of its `keys`.
pub fn keep_apart(plan: &mut Plan<'_>, input: &str, keys: &[&str], positions: &[usize]) {
    if !positions.is_empty() && plan.mistakes.is_empty() {
        plan.distinct_events(input, &Vec::from_iter(positions.iter().map(|&key| keys[key].to_owned())));
    }
}
