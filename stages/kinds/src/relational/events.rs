//! Tells whether a stage's keys identify events.

use cutflow_api::prelude::*;

/// The event's id, if `keys` include it, so that a stage can work event by event. An `event` that is given must be.
pub fn event_among(event: &Event, keys: &[&str], schema: &Schema) -> Result<Option<Vec<String>>, Mistake> {
    let id = event.columns(schema);
    match id.iter().find(|column| !keys.contains(&column.as_str())) {
        Some(column) if *event != Event::default() => {
            Err(Mistake::new("event", format_args!("the id's column `{column}` must be one of the keys")))
        }
        missing => Ok((missing.is_none() && !id.is_empty()).then_some(id)),
    }
}
