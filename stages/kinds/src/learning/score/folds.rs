//! Checks that a table identifies its events as the one did that a model with folds was trained on.
//!
//! Otherwise a row could be scored by a classifier that has learnt from it.

use cutflow_api::events::{FILE, MARK};
use cutflow_api::prelude::*;

const FOR_OTHER_EVENTS: &str = "For events that it was not trained on, say `average: true`";

/// Declares that tasks read the columns `form` of the event id. With `own_id`, it must be the table's own.
pub fn plan_id(plan: &mut Plan<'_>, form: &[String], own_id: bool) {
    if form.is_empty() {
        return;
    }
    let columns: Vec<String> =
        form.iter().map(|column| if column == MARK { FILE.to_owned() } else { column.clone() }).collect();
    let events = plan.events("table");
    let lacks_column = columns.iter().any(|column| events.field(plan.schema("table"), column).is_none());
    let own = Event::default().find(plan, "table");
    let trained = columns.join(", ");
    if lacks_column || (own_id && own.as_ref().is_some_and(|own| *own != columns)) {
        let ours = match own.filter(|own| !own.is_empty()) {
            Some(own) => format!("this table's id is [{}]", own.join(", ")),
            None => "this table has no id".to_owned(),
        };
        let advice = format!("Give both the same `event` where they are read. {FOR_OTHER_EVENTS}");
        return plan
            .mistake("", format_args!("the model's folds go by the event id [{trained}], but {ours}. {advice}"));
    }
    if columns.iter().any(|column| column == FILE) && events.numbers_files != (columns != form) {
        let cause = match events.numbers_files {
            true => "the number in `file`, which here is only a file's place in a list. Train it again",
            false => {
                "the files that the rows were read from, which this table no longer tells. Score the table as read"
            }
        };
        return plan.mistake("", format_args!("the model's folds go by {cause}. {FOR_OTHER_EVENTS}"));
    }
    Event::Columns(columns).plan(plan, "table");
    // The scored rows keep the id that they had.
    Event::default().settle(plan);
}
