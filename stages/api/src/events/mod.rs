//! Which columns identify an event, and the ids in them.
//!
//! A table brings its id along ([`TableEvents`]), and a stage's `event` setting ([`Event`]) may name another. Planning
//! resolves the two into an [`EventKey`], which is what a task goes by.

mod ids;
mod spelling;
mod table;

use anyhow::Result;
use cutflow_table::{Field, Frame, Type};
pub use ids::{EventId, Ids, MAX_ID_COLUMNS, draw_by_event, draw_by_values, stretches};
use schemars::JsonSchema;
use serde::de::{MapAccess, SeqAccess, Visitor, value};
use serde::{Deserialize, Serialize};
pub use table::{Identity, TableEvents};

use crate::Plan;
use crate::settings::LIST_OR_MAP;

/// The column with a file's position in its list.
pub const FILE: &str = "file";
/// The column with a row's position in its file.
pub const ENTRY: &str = "entry";
/// A column that no table shows. It tells a row's file by the file's content, wherever that stands in a list.
pub const MARK: &str = "#file";

/// The `event` setting.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Event {
    Columns(Vec<String>),
    Options(EventOptions),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(inline)]
pub struct EventOptions {
    /// The id's columns. By default, the table's own id.
    columns: Vec<String>,
    /// Whether rows with one id are one event, whichever file or table they come from.
    merge: bool,
}

impl Default for Event {
    fn default() -> Self {
        Self::Columns(Vec::new())
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListOrMap;
        impl<'de> Visitor<'de> for ListOrMap {
            type Value = Event;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a list of columns")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Event, A::Error> {
                Vec::deserialize(value::SeqAccessDeserializer::new(list)).map(Event::Columns)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Event, A::Error> {
                let options = EventOptions::deserialize(value::MapAccessDeserializer::new(map))?;
                Ok(if options.merge { Event::Options(options) } else { Event::Columns(options.columns) })
            }
        }
        deserializer.deserialize_newtype_struct(LIST_OR_MAP, ListOrMap)
    }
}

impl Event {
    /// The columns that the setting names, if it names any. There are none for `event: none`.
    pub fn declared(&self) -> Option<&[String]> {
        let (Self::Columns(columns) | Self::Options(EventOptions { columns, .. })) = self;
        match columns.as_slice() {
            [] => None,
            [only] if only == "none" => Some(&[]),
            named => Some(named),
        }
    }

    pub fn merges(&self) -> bool {
        matches!(self, Self::Options(EventOptions { merge: true, .. }))
    }

    /// The id's columns in an input, if it has an id. This declares nothing.
    pub fn find(&self, plan: &Plan<'_>, input: &str) -> Option<Vec<String>> {
        match self.declared() {
            Some(columns) => Some(columns.to_vec()),
            None => plan.events(input).id(plan.schema(input)),
        }
    }

    /// Declares that tasks read the id of `input`, which they get from [`crate::Task::event_id`]. Gives its columns.
    pub fn plan(&self, plan: &mut Plan<'_>, input: &str) -> Vec<String> {
        let Some(columns) = self.find(plan, input) else {
            let advice = "Name the columns that identify an event with `event`, or say `event: none`";
            plan.mistake("event", format_args!("input `{input}` has no column `event`. {advice}"));
            return Vec::new();
        };
        plan.require(
            columns.len() <= MAX_ID_COLUMNS,
            "event",
            format_args!("an id has {MAX_ID_COLUMNS} columns at most"),
        );
        for column in &columns {
            plan.read_id(input, column);
        }
        let marks_files = plan.events(input).numbers_files && columns.iter().any(|column| column == FILE);
        self.settle(plan);
        plan.set_event_key(input, EventKey { columns: columns.clone(), marks_files });
        columns
    }

    /// Tells the engine what the setting says, for the stage's outputs.
    pub fn settle(&self, plan: &mut Plan<'_>) {
        plan.work.event = self.clone();
    }
}

/// The id of one input's events, as a stage has resolved it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventKey {
    /// With none, each row stands alone.
    pub columns: Vec<String>,
    /// Whether one of them is a file's position, and the frame has the column [`MARK`] to draw by.
    pub marks_files: bool,
}

impl EventKey {
    pub(crate) fn mark_field() -> Field {
        Field::new(MARK, Type::U64)
    }

    /// The columns that draws follow from. Two tables divide their events alike only if they agree in this.
    pub fn form(&self) -> Vec<String> {
        let drawn = |column: &String| if self.marks_files && column == FILE { MARK.to_owned() } else { column.clone() };
        self.columns.iter().map(drawn).collect()
    }

    /// For each row, a number between 0 and 1 that depends only on the seed and its event.
    ///
    /// Without an id it depends on the row's values in the frame, whatever the order of their columns.
    pub fn draws(&self, frame: &Frame, seed: u64) -> Result<Vec<f64>> {
        if !self.columns.is_empty() {
            return draw_by_event(frame, &self.form(), seed);
        }
        let mut flat = Vec::from_iter(frame.columns().filter(|(field, _)| field.ty.value_type().is_some()));
        // Where a row stands would tie its draw to the list of files.
        let is_place = |field: &Field| [FILE, ENTRY].contains(&field.name.as_str());
        if !flat.iter().all(|(field, _)| is_place(field)) {
            flat.retain(|(field, _)| !is_place(field));
        }
        flat.sort_by_key(|(field, _)| &field.name);
        draw_by_values(frame.rows(), flat.into_iter().map(|(_, column)| column), seed)
    }
}
