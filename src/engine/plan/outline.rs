//! What a plan says of its outputs: their columns and their events' id.
//!
//! The same function serves before a stage has run and after, so that a stage which is planned on a forecast, as one
//! that rides on another's tasks is, sees what it will see in the end.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use cutflow_api::events::{FILE, TableEvents};
use cutflow_api::settings::{COLUMN, Mistake};
use cutflow_api::{Numbering, Output, Shape, Split};
use cutflow_table::Schema;

use super::configure::{Configured, Planned};
use crate::engine::data::record::Outline;
use crate::engine::data::value::Value;
use crate::engine::{Engine, Forecast};
use crate::graph::Id;
use crate::pipeline::Resources;

impl Planned {
    fn leading_table(&self) -> Option<(&Value, &Schema)> {
        let leader = self.inputs.get(self.work.leader).into_iter().chain(&self.inputs);
        leader.into_iter().find_map(|value| Some((&**value, value.schema().ok()?)))
    }

    fn events(&self, output: &Output, schema: &Schema) -> (TableEvents, bool) {
        let declared = self.work.event.declared();
        let Some((input, columns)) = self.leading_table() else {
            let numbers_files = self.work.numberings.contains(&(FILE, Numbering::Units));
            return (TableEvents { numbers_files, ..TableEvents::entering(schema, declared) }, false);
        };
        let passes = output.passes_rows_of(Some(&input.shape));
        (input.events.handed_on(columns, schema, passes, declared), passes)
    }

    /// `shape` is the planned one, or for an open output the one that was made.
    pub fn outline(&self, configured: &Configured<'_>, output: &Output, shape: Shape, hidden: &[String]) -> Outline {
        let mut outline =
            Outline { shape, extends: None, events: TableEvents::default(), layout: output.layout.clone() };
        let Shape::Table(schema) = &mut outline.shape else { return outline };
        let (mut events, passes) = self.events(output, schema);
        events.dropped.extend(schema.fields.extract_if(.., |field| hidden.contains(&field.name)));
        outline.events = events;
        match configured.wires.get(self.work.leader) {
            Some(wire) if passes && wire.sole_source().is_some() => {
                outline.extending(self.work.leader, &self.inputs[self.work.leader])
            }
            _ => outline,
        }
    }
}

impl Engine<'_> {
    /// Whether a mistake is about a column that these instances' outputs may yet gain, once the stages above are done.
    pub fn is_premature(&self, mistake: &Mistake, instances: impl Iterator<Item = Id>) -> bool {
        let Some(column) = mistake.unknown_name(COLUMN) else { return false };
        let mut seen = BTreeSet::new();
        let mut waiting = Vec::from_iter(instances);
        while let Some(id) = waiting.pop() {
            if !self.is_done(id) && seen.insert(id) {
                waiting.extend(self.graph.producers(id));
            }
        }
        let mut forecasts = seen.into_iter().filter_map(|id| self.forecast(id));
        forecasts.any(|forecast| forecast.may_gain.iter().any(|start| column.starts_with(start)))
    }

    /// Notes what the instance will make, for the stages below it to plan on.
    pub(in crate::engine) fn foresee(&self, configured: &Configured<'_>, planned: &Planned) -> Result<()> {
        let mut forecast = Forecast { may_gain: planned.work.may_gain.clone(), ..Forecast::default() };
        for output in &planned.work.outputs {
            let mut value = None;
            if let Some(shape) = output.shape.clone() {
                let outline = planned.outline(configured, output, shape, &planned.work.hidden);
                let base = match outline.extends {
                    Some(extension) => self.compact_wire(configured.wires[extension.input])?,
                    None => None,
                };
                value = Some(Arc::new(outline.value(base)));
            }
            forecast.outputs.push((output.name.clone(), value));
        }
        let kind = self.graph[configured.id].kind;
        let is_light = !kind.is_costly && !kind.starts_programs && configured.resources == Resources::default();
        if is_light && matches!(planned.work.split, Split::Rows) {
            forecast.rides_on = configured.wires.get(planned.work.leader).map(|wire| wire.name.clone());
        }
        *self.slots[configured.id].forecast.lock() = Some(Arc::new(forecast));
        Ok(())
    }
}
