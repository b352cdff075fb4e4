//! `publish` and `checks`, fanned out over the axes that their stages leave open.

use std::path::{Component, Path};

use cutflow_api::settings::Mistake;
use serde_json::Value;

use super::fan_out::{self, Stop, input_factors};
use super::{Graph, Id, Wire};
use crate::pipeline::{Bindings, CheckSpec, Coordinate, Pipeline};

pub const PROVENANCE: &str = "provenance.json";
const SELECT_ONE: &str =
    "Choose one with `@axis=value`, stack them with `@*`, or put `${item.axis}` in the file's name";

pub struct Publication {
    /// Relative to the results folder, and inside it.
    pub file: String,
    pub wire: Wire,
}

pub struct Check {
    pub name: String,
    /// The path to it in the file.
    pub at: String,
    pub spec: CheckSpec,
    pub wire: Wire,
}

struct Goal {
    suffix: String,
    coordinates: Vec<Coordinate>,
    wire: Wire,
}

impl Graph {
    pub(super) fn add_goals(&mut self, pipeline: &Pipeline) {
        let mut files = foldhash::HashSet::default();
        let published = pipeline
            .publish
            .iter()
            .map(|(file, stages)| self.add_publication(file, stages, pipeline, &mut files))
            .collect::<Vec<_>>();
        let checked =
            pipeline.checks.iter().map(|(name, spec)| self.add_check(name, spec, pipeline)).collect::<Vec<_>>();
        for stop in published.into_iter().chain(checked) {
            if let Err(Stop::Mistake(mistake)) = stop {
                self.mistakes.push(mistake);
            }
        }
        // A report shows the checks' verdicts. One that a checked table needs does not wait for them.
        let is_table = |source: &&super::Source| source.holds == cutflow_api::PortType::Table;
        let checked: Vec<Id> = self
            .checks
            .iter()
            .flat_map(|check| &check.wire.sources)
            .filter(is_table)
            .map(|source| source.instance)
            .collect();
        let needed_by_checks: foldhash::HashSet<Id> = self.waves(&checked).into_iter().flatten().collect();
        for id in 0..self.len() {
            if self[id].kind.describes_pipeline && !needed_by_checks.contains(&id) {
                self.connect(checked.iter().copied(), id);
            }
        }
    }

    fn goals(&self, stages: &Value, at: &str, pipeline: &Pipeline) -> Result<Vec<Goal>, Stop> {
        let factors = input_factors(Some("table"), stages, at, &pipeline.params);
        let goal = |row: fan_out::Row| {
            let (suffix, coordinates) = (row.suffix(), row.coordinates.clone());
            let wire =
                row.wires(&factors).pop().ok_or_else(|| Stop::Mistake(Mistake::new(at, "this names no stage")))?;
            Ok(Goal { suffix, coordinates, wire })
        };
        fan_out::rows(&factors, &[], pipeline, self)?.into_iter().map(goal).collect()
    }

    fn add_publication(
        &mut self,
        written: &str,
        stages: &Value,
        pipeline: &Pipeline,
        files: &mut foldhash::HashSet<String>,
    ) -> Result<(), Stop> {
        let at = format!("publish.{written}");
        let in_name = |message: String| Stop::Mistake(Mistake::new(&at, message).at_key());
        for Goal { coordinates, wire, .. } in self.goals(stages, &at, pipeline)? {
            let bindings = Bindings { params: &pipeline.params, coordinates: &coordinates };
            let file: String = bindings.read(&written.into()).map_err(|mistake| in_name(mistake.message))?;
            let steps = Path::new(&file).components().filter(|step| *step != Component::CurDir);
            let steps: Option<Vec<_>> =
                steps.map(|step| if let Component::Normal(name) = step { name.to_str() } else { None }).collect();
            let file =
                steps.ok_or_else(|| in_name(format!("`{file}` would lie outside the results folder")))?.join("/");
            if file == PROVENANCE {
                return Err(in_name(format!("`{PROVENANCE}` is written by every run. Choose another name")));
            }
            if !files.insert(file.clone()) {
                let advice = if coordinates.is_empty() { "" } else { SELECT_ONE };
                return Err(in_name(format!("more than one result would be published as `{file}`. {advice}")));
            }
            self.publications.push(Publication { file, wire });
        }
        Ok(())
    }

    fn add_check(&mut self, name: &str, written: &Value, pipeline: &Pipeline) -> Result<(), Stop> {
        let at = format!("checks.{name}");
        let stages = written.get("stage").cloned().unwrap_or_else(|| name.into());
        for Goal { suffix, coordinates, wire } in self.goals(&stages, &format!("{at}.stage"), pipeline)? {
            let bindings = Bindings { params: &pipeline.params, coordinates: &coordinates };
            let spec = bindings
                .read(written)
                .and_then(CheckSpec::complete)
                .map_err(|mistake| Stop::Mistake(mistake.under(&at)))?;
            if let Some(file) = spec
                .reference
                .as_ref()
                .filter(|_| self.checks.iter().any(|other| other.spec.reference == spec.reference))
            {
                let advice = if coordinates.is_empty() { "" } else { SELECT_ONE };
                return Err(Stop::Mistake(Mistake::new(
                    format!("{at}.reference"),
                    format!("more than one table would be stored in `{file}`. {advice}"),
                )));
            }
            self.checks.push(Check { name: format!("{name}{suffix}"), at: at.clone(), spec, wire });
        }
        Ok(())
    }
}
