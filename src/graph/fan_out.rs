//! Makes a stage's instances: the join, on shared axes, of its inputs' instances and its own `foreach`.

use cutflow_api::settings::{AXIS, Mistake, Root, visit_references};
use foldhash::HashMap;
use serde_json::Value;

use super::axis;
use super::selector::{Group, Selector};
use super::{Graph, MAX_INSTANCES, Source, Wire};
use crate::pipeline::{Bindings, Coordinate, Pipeline};

pub enum Stop {
    /// This stage must be fanned out first.
    Needs {
        stage: usize,
        at: String,
    },
    Mistake(Mistake),
    /// It leans on a stage whose mistake is reported.
    Broken,
}

/// One entry of `in`, or one axis of `foreach`.
pub struct Factor {
    /// The path to it in the file.
    pub at: String,
    pub role: Role,
    pub value: Value,
}

pub enum Role {
    /// Feeds the input of this name, or one named as the entry reads.
    Input(Option<String>),
    Axis(String),
}

#[derive(Clone, Default)]
pub struct Row {
    pub coordinates: Vec<Coordinate>,
    /// Each with the position of its factor and its text.
    inputs: Vec<(usize, String, Vec<Source>)>,
}

impl Row {
    /// `@axis=label` for each axis.
    pub fn suffix(&self) -> String {
        self.coordinates.iter().flat_map(|item| ["@", &item.axis, "=", &item.label]).collect()
    }

    pub fn wires(mut self, factors: &[Factor]) -> Vec<Wire> {
        self.inputs.sort_by_key(|(factor, ..)| *factor);
        let mut wires: Vec<Wire> = Vec::new();
        for (factor, text, sources) in self.inputs {
            let name = if let Role::Input(Some(name)) = &factors[factor].role { name } else { &text };
            match wires.last_mut().filter(|wire| wire.name == *name) {
                Some(wire) => wire.sources.extend(sources),
                None => wires.push(Wire { name: name.clone(), at: factors[factor].at.clone(), sources }),
            }
        }
        wires
    }
}

/// The entries of one input: a stage or a list of them.
pub fn input_factors(name: Option<&str>, value: &Value, at: &str, params: &Value) -> Vec<Factor> {
    let factor =
        |at: String, value: &Value| Factor { at, role: Role::Input(name.map(str::to_owned)), value: value.clone() };
    match (Bindings { params, coordinates: &[] }).written(value) {
        Ok(Value::Array(entries)) => {
            entries.iter().enumerate().map(|(index, entry)| factor(format!("{at}.{index}"), entry)).collect()
        }
        _ => vec![factor(at.to_owned(), value)],
    }
}

/// A factor that uses `$item` waits until the others have bound that axis.
pub fn rows(factors: &[Factor], pipeline: &Pipeline, graph: &Graph) -> Result<Vec<Row>, Stop> {
    let (mut rows, mut waiting): (_, Vec<usize>) = (vec![Row::default()], (0..factors.len()).collect());
    let mut unbound = None;
    let mut next = 0;
    while let Some(&factor) = waiting.get(next) {
        match join(&rows, factor, &factors[factor], pipeline, graph) {
            Ok(joined) => (rows, next, unbound, _) = (joined, 0, None, waiting.remove(next)),
            Err(Stop::Mistake(mistake)) if mistake.unknown_name(AXIS).is_some() => {
                (next, unbound) = (next + 1, unbound.or(Some(mistake)))
            }
            Err(stop) => return Err(stop),
        }
    }
    unbound.map_or(Ok(rows), |mistake| Err(Stop::Mistake(mistake)))
}

/// A factor's groups, found by their labels on the axes that the rows already have.
struct Lookup {
    text: String,
    /// Positions among a row's coordinates.
    shared: Vec<usize>,
    groups: HashMap<Vec<String>, Vec<Group>>,
}

fn join(rows: &[Row], position: usize, factor: &Factor, pipeline: &Pipeline, graph: &Graph) -> Result<Vec<Row>, Stop> {
    let here = |mistake: Mistake| Stop::Mistake(mistake.under(&factor.at));
    let mut varies = false;
    visit_references(&factor.value, &mut |reference| varies |= reference.root == Root::Item);
    let (mut lookups, mut joined): (HashMap<String, Lookup>, Vec<Row>) = Default::default();
    for row in rows {
        let bindings = Bindings { params: &pipeline.params, coordinates: &row.coordinates };
        let text = match &factor.role {
            Role::Input(_) => bindings.read(&factor.value).map_err(here)?,
            Role::Axis(_) if varies => row.suffix(),
            Role::Axis(_) => String::new(),
        };
        if !lookups.contains_key(&text) {
            let groups = match &factor.role {
                Role::Input(_) => select(&text, &factor.at, pipeline, graph)?,
                Role::Axis(name) => {
                    let group = |item| Group { coordinates: vec![item], sources: Vec::new() };
                    axis::items(name, &factor.value, &bindings).map_err(here)?.into_iter().map(group).collect()
                }
            };
            lookups.insert(text.clone(), Lookup::new(text.clone(), groups, row));
        }
        let lookup = &lookups[&text];
        let labels: Vec<String> = lookup.shared.iter().map(|&at| row.coordinates[at].label.clone()).collect();
        let matching = lookup.groups.get(&labels).map_or(&[][..], Vec::as_slice);
        // Where every row gives as many, the refusal need not wait for them to be made.
        let foreseen = if lookup.shared.is_empty() && !varies {
            rows.len() * matching.len()
        } else {
            joined.len() + matching.len()
        };
        if graph.len() + foreseen > MAX_INSTANCES {
            return Err(here(Mistake::new(
                "",
                format!("this makes {foreseen} instances or more, past a pipeline's limit of {MAX_INSTANCES}"),
            )));
        }
        for group in matching {
            let mut row = row.clone();
            row.coordinates.extend(group.coordinates.iter().cloned());
            if matches!(factor.role, Role::Input(_)) {
                row.inputs.push((position, lookup.text.clone(), group.sources.clone()));
            }
            joined.push(row);
        }
    }
    let axes = |row: &Row| row.coordinates.iter().map(|item| item.axis.clone()).collect::<Vec<_>>();
    match joined.first().map(axes) {
        None => {
            Err(here(Mistake::new("", "this shares an axis with another input or `foreach`, but none of its items")))
        }
        Some(first) if varies => {
            for row in &mut joined {
                row.coordinates.sort_by_key(|item| first.iter().position(|axis| *axis == item.axis));
                if axes(row) != first {
                    return Err(here(Mistake::new("", "the stages that this names do not all have the same axes")));
                }
            }
            Ok(joined)
        }
        Some(_) => Ok(joined),
    }
}

impl Lookup {
    fn new(text: String, groups: Vec<Group>, row: &Row) -> Self {
        let axes = groups.first().map_or(&[][..], |group| &group.coordinates);
        let shared: Vec<usize> = (0..row.coordinates.len())
            .filter(|&at| axes.iter().any(|item| item.axis == row.coordinates[at].axis))
            .collect();
        let mut lookup = Self { text, shared, groups: HashMap::default() };
        for mut group in groups {
            let mut take = |&at: &usize| {
                let position = group.coordinates.iter().position(|item| item.axis == row.coordinates[at].axis)?;
                Some(group.coordinates.remove(position).label.clone())
            };
            let labels = lookup.shared.iter().filter_map(&mut take).collect();
            lookup.groups.entry(labels).or_default().push(group);
        }
        lookup
    }
}

pub fn select(text: &str, at: &str, pipeline: &Pipeline, graph: &Graph) -> Result<Vec<Group>, Stop> {
    let here = |mistake: Mistake| Stop::Mistake(mistake.under(at));
    let selector = Selector::parse(text).map_err(here)?;
    let unknown = || here(Mistake::unknown("", "stage", selector.stage, pipeline.stages.keys()));
    let (stage, _, spec) = pipeline.stages.get_full(selector.stage).ok_or_else(unknown)?;
    let instances = graph.by_stage[stage].clone().ok_or_else(|| Stop::Needs { stage, at: at.to_owned() })?;
    let Some(kind) = spec.kind.filter(|_| !graph.broken[stage]) else { return Err(Stop::Broken) };
    // On the command line, a bare name stands for the stage.
    if selector.output.is_none() && kind.outputs.is_empty() && spec.outputs.len() > 1 && !at.is_empty() {
        let example = format!("{}.{}", selector.stage, spec.outputs[0].0);
        return Err(here(Mistake::new("", format!("this stage has several outputs. Name one, such as `{example}`"))));
    }
    let mut groups = selector.groups(spec, instances.map(|id| (id, graph[id].coordinates.as_slice()))).map_err(here)?;
    for source in groups.iter_mut().flat_map(|group| &mut group.sources) {
        source.instance = graph.maker(source.instance, &source.output);
    }
    Ok(groups)
}
