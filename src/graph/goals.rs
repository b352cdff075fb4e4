//! `publish` and `checks`, fanned out over the axes that their stages leave open.

use std::path::{Component, Path};
use std::sync::Arc;

use cutflow_api::settings::Mistake;
use cutflow_table::write::{Format, check_root_path};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::fan_out::{self, Stop, input_factors};
use super::{Graph, Id, Wire};
use crate::pipeline::{Bindings, CheckSpec, Coordinate, Pipeline};
use crate::results::hepdata::{self, TableSpec};

pub const PROVENANCE: &str = "provenance.json";
const SELECT_ONE: &str =
    "Choose one with `@axis=value`, stack them with `@*`, or put `${item.axis}` in the file's name";
const SELECT_ONE_OBJECT: &str =
    "Choose one with `@axis=value`, stack them with `@*`, or put `${item.axis}` in the object's name";

pub struct Publication {
    /// Relative to the results folder, and inside it.
    pub file: String,
    /// One with no name, or any number that have names in a ROOT file or a HEPData record.
    pub objects: Vec<PublishedObject>,
}

pub struct PublishedObject {
    /// Its path in the file.
    pub name: Option<String>,
    pub wire: Wire,
    /// For a table of a HEPData record.
    pub hepdata: Option<Arc<TableSpec>>,
}

impl Publication {
    pub fn wires(&self) -> impl Iterator<Item = &Wire> {
        self.objects.iter().map(|object| &object.wire)
    }
}

pub struct Check {
    pub name: String,
    /// The path to it in the file.
    pub at: String,
    pub spec: CheckSpec,
    pub wire: Wire,
}

pub(super) struct Goal {
    suffix: String,
    pub coordinates: Vec<Coordinate>,
    pub wire: Wire,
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

    pub(super) fn goals(&self, stages: &Value, at: &str, pipeline: &Pipeline) -> Result<Vec<Goal>, Stop> {
        let factors = input_factors(Some("table"), stages, at, &pipeline.params);
        let goal = |row: fan_out::Row| {
            let suffix = fan_out::suffix(&row.coordinates);
            let coordinates = row.coordinates.clone();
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
        let mut add = |publication: Publication, has_items: bool| {
            if !files.insert(publication.file.clone()) {
                let advice = if has_items { SELECT_ONE } else { "" };
                let message = format!("more than one result would be published as `{}`. {advice}", publication.file);
                return Err(in_key(&at, message));
            }
            Ok(publication)
        };
        if let Ok(Value::Object(objects)) = (Bindings { params: &pipeline.params, coordinates: &[] }).written(stages) {
            for publication in self.named_objects(written, &objects, &at, pipeline)? {
                self.publications.push(add(publication, false)?);
            }
            return Ok(());
        }
        for Goal { coordinates, wire, .. } in self.goals(stages, &at, pipeline)? {
            let bindings = Bindings { params: &pipeline.params, coordinates: &coordinates };
            let file = file_name(written, &bindings, &at)?;
            let objects = match wire.sources.first() {
                Some(source) if hepdata::is_record(&file) => {
                    let name = self[source.instance].name.split('@').next().unwrap_or_default().to_owned();
                    self.record_objects(name, wire, Map::new(), &bindings, &at, pipeline)?
                }
                _ => vec![PublishedObject { name: None, wire, hepdata: None }],
            };
            self.publications.push(add(Publication { file, objects }, !coordinates.is_empty())?);
        }
        Ok(())
    }

    /// The ROOT files or HEPData records that a map of names to outputs makes. An item may enter the file's name or the object's.
    fn named_objects(
        &self,
        written: &str,
        objects: &Map<String, Value>,
        at: &str,
        pipeline: &Pipeline,
    ) -> Result<Vec<Publication>, Stop> {
        if objects.is_empty() {
            return Err(Stop::Mistake(Mistake::new(at, "this names no stage")));
        }
        let mut files: IndexMap<String, IndexMap<String, Vec<PublishedObject>>> = IndexMap::new();
        for (written_name, entry) in objects {
            let at_name = format!("{at}.{written_name}");
            let resolved = Bindings { params: &pipeline.params, coordinates: &[] }.written(entry);
            let entry = resolved.unwrap_or_else(|_| entry.clone());
            let (stages, at_table) = match entry.get("table") {
                Some(table) => (table, format!("{at_name}.table")),
                None if entry.is_object() => return Err(in_key(&at_name, "say which `table` this is")),
                None => (&entry, at_name.clone()),
            };
            for Goal { coordinates, wire, .. } in self.goals(stages, &at_table, pipeline)? {
                let bindings = Bindings { params: &pipeline.params, coordinates: &coordinates };
                let file = file_name(written, &bindings, at)?;
                let name: String = bindings
                    .read(&written_name.as_str().into())
                    .map_err(|mistake| in_key(&at_name, mistake.message))?;
                let objects = if hepdata::is_record(&file) {
                    let settings = TableSpec::as_map(entry.clone());
                    self.record_objects(name.clone(), wire, settings, &bindings, &at_name, pipeline)?
                } else if Format::of(&file) != Some(Format::Root) {
                    let message =
                        "only a .root file holds several objects by name, or a .hepdata.tar.gz. Give this one output";
                    return Err(in_key(at, message));
                } else if entry.is_object() {
                    return Err(in_key(&at_name, "an object of a ROOT file is an output, and has no settings"));
                } else {
                    check_root_path(&name).map_err(|error| in_key(&at_name, error))?;
                    vec![PublishedObject { name: Some(name.clone()), wire, hepdata: None }]
                };
                if files.entry(file).or_default().insert(name.clone(), objects).is_some() {
                    let advice = if coordinates.is_empty() { "" } else { SELECT_ONE_OBJECT };
                    return Err(in_key(&at_name, format!("more than one object would be called `{name}`. {advice}")));
                }
            }
        }
        let publication = |(file, objects): (String, IndexMap<String, Vec<PublishedObject>>)| Publication {
            file,
            objects: objects.into_values().flatten().collect(),
        };
        Ok(files.into_iter().map(publication).collect())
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
            if let Some(file) = &spec.reference
                && self.checks.iter().any(|other| other.spec.reference == spec.reference)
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

fn in_key(at: &str, message: impl std::fmt::Display) -> Stop {
    Stop::Mistake(Mistake::new(at, message).at_key())
}

/// A result's path within the results folder.
fn file_name(written: &str, bindings: &Bindings<'_>, at: &str) -> Result<String, Stop> {
    let file: String = bindings.read(&written.into()).map_err(|mistake| in_key(at, mistake.message))?;
    let steps = Path::new(&file).components().filter(|step| *step != Component::CurDir);
    let steps: Option<Vec<_>> =
        steps.map(|step| if let Component::Normal(name) = step { name.to_str() } else { None }).collect();
    let file = steps.ok_or_else(|| in_key(at, format!("`{file}` would lie outside the results folder")))?.join("/");
    if file == PROVENANCE {
        return Err(in_key(at, format!("`{PROVENANCE}` is written by every run. Choose another name")));
    }
    Ok(file)
}
