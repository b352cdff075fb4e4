//! The tables of a HEPData record in `publish`, each with its figure.

use std::sync::Arc;

use cutflow_api::PortType;
use cutflow_api::settings::Mistake;
use serde_json::Value;

use super::fan_out::Stop;
use super::{Graph, PublishedObject, Source, Wire};
use crate::pipeline::{Bindings, Pipeline};
use crate::results::hepdata::{MAX_NAME_LETTERS, TableSpec};

const FIGURE: &str = "figure";

impl Graph {
    /// The table on this `wire`, and then its figure if it has one. `entry` is what the record says of it.
    pub(super) fn record_objects(
        &self,
        name: String,
        wire: Wire,
        mut entry: serde_json::Map<String, Value>,
        bindings: &Bindings<'_>,
        at: &str,
        pipeline: &Pipeline,
    ) -> Result<Vec<PublishedObject>, Stop> {
        let mistake = |at: &str, message: &str| Stop::Mistake(Mistake::new(at, message));
        if !(1..=MAX_NAME_LETTERS).contains(&name.chars().count()) {
            let message = format!("the name of a table in HEPData has 1 to {MAX_NAME_LETTERS} letters");
            return Err(Stop::Mistake(Mistake::new(at, message).at_key()));
        }
        if wire.sources.iter().any(|source| source.holds != PortType::Table) {
            return Err(mistake(at, "this is not a table. Give a figure with its table, as in {table: …, figure: …}"));
        }
        entry.remove("table");
        let at_figure = format!("{at}.{FIGURE}");
        let figure = match entry.remove(FIGURE) {
            None => self.figure_of(&wire),
            Some(Value::Null | Value::Bool(false)) => None,
            Some(Value::Array(names)) if names.is_empty() => None,
            Some(names) => {
                let is_own = |item: &crate::pipeline::Coordinate| {
                    bindings.coordinates.iter().any(|own| own.axis == item.axis && own.label == item.label)
                };
                let mut goals = self.goals(&names, &at_figure, pipeline)?.into_iter();
                let goal = goals.find(|goal| goal.coordinates.iter().all(is_own));
                let several =
                    "this has an axis that the table lacks. Choose an item with `@axis=value`, or all with `@*`";
                Some(goal.ok_or_else(|| mistake(&at_figure, several))?.wire)
            }
        };
        if figure.iter().flat_map(|wire| &wire.sources).any(|source| source.holds != PortType::Figure) {
            return Err(mistake(&at_figure, "this is not a figure"));
        }
        let spec: TableSpec = bindings.read(&Value::Object(entry)).map_err(|found| Stop::Mistake(found.under(at)))?;
        let mut objects = vec![PublishedObject { name: Some(name.clone()), wire, hepdata: Some(Arc::new(spec)) }];
        objects.extend(figure.map(|wire| PublishedObject { name: Some(name), wire, hepdata: None }));
        Ok(objects)
    }

    /// The one stage that only draws this table, or else the figure of the stage whose main output it is.
    fn figure_of(&self, table: &Wire) -> Option<Wire> {
        let wire = |sources| Wire { name: FIGURE.to_owned(), at: table.at.clone(), sources };
        let draws_it = |&id: &usize| {
            let is_plot = self[id].kind.outputs.first().is_some_and(|main| main.holds == PortType::Figure);
            is_plot && self[id].step.is_none() && self[id].wires().iter().any(|input| input.is_same(table))
        };
        let mut plots = Vec::from_iter(self.consumers(table.sources.first()?.instance).filter(draws_it));
        plots.sort_unstable();
        plots.dedup();
        if let [plot] = plots[..] {
            let output = self[plot].kind.outputs[0].name;
            let instance = self.maker(plot, output);
            return Some(wire(vec![Source {
                instance,
                output: output.into(),
                holds: PortType::Figure,
                stacked: Vec::new(),
            }]));
        }

        let mut sources = Vec::new();
        for source in &table.sources {
            let outputs = self[source.instance].kind.outputs;
            let has_figure = outputs.iter().any(|port| port.name == FIGURE && port.required);
            if !has_figure || *outputs[0].name != *source.output {
                return None;
            }
            let instance = self.maker(source.instance, FIGURE);
            sources.push(Source {
                instance,
                output: FIGURE.into(),
                holds: PortType::Figure,
                stacked: source.stacked.clone(),
            });
        }
        Some(wire(sources))
    }
}
