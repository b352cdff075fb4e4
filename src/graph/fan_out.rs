//! Makes a stage's instances: the join, on shared axes, of its inputs' instances and its own `foreach`.
//!
//! With `in: {table: events, norm: sumw}`, both over `sample: [tt, data]`, and `foreach: {cut: [1, 2]}`, the three
//! factors give four rows: two from `events`, each matched with its own `sumw`, and each then taken with both cuts.

use std::sync::Arc;

use cutflow_api::settings::{AXIS, Mistake, Root, visit_references};
use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::selector::{Group, Selector};
use super::variation::{self, Missing, NOMINAL};
use super::{Graph, MAX_INSTANCES, Source, Wire, axis};
use crate::pipeline::{Bindings, Coordinate, Pipeline};
use crate::wording::abridged;

const ITEMS_SHOWN: usize = 5;

pub enum Stop {
    /// This stage must be fanned out first.
    Needs {
        stage: usize,
        at: String,
    },
    Mistake(Mistake),
    /// It depends on a stage whose mistake is reported.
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

/// One instance in the making.
#[derive(Clone, Default)]
pub struct Row {
    pub coordinates: Vec<Coordinate>,
    inputs: Vec<RowInput>,
    /// See [`super::Instance::with`].
    pub with: Option<Arc<Value>>,
}

#[derive(Clone)]
struct RowInput {
    /// A position among the factors.
    factor: usize,
    /// The selector, with its references filled in.
    text: String,
    sources: Vec<Source>,
}

/// `@axis=label` for each axis.
pub fn suffix(coordinates: &[Coordinate]) -> String {
    coordinates.iter().flat_map(|item| ["@", &item.axis, "=", &item.label]).collect()
}

impl Row {
    fn axes(&self) -> Vec<String> {
        self.coordinates.iter().map(|item| item.axis.clone()).collect()
    }

    pub fn wires(mut self, factors: &[Factor]) -> Vec<Wire> {
        self.inputs.sort_by_key(|input| input.factor);
        let mut wires: Vec<Wire> = Vec::new();
        for RowInput { factor, text, sources } in self.inputs {
            let name = if let Role::Input(Some(name)) = &factors[factor].role { name } else { &text };
            match wires.last_mut() {
                Some(wire) if wire.name == *name => wire.sources.extend(sources),
                _ => wires.push(Wire { name: name.clone(), at: factors[factor].at.clone(), sources }),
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

/// Joins the factors in their order. One that uses `$item` waits until the others have bound that axis.
///
/// An item that one factor lacks is a mistake, except on the axes in `common`, where it is left out.
pub fn rows(factors: &[Factor], common: &[String], pipeline: &Pipeline, graph: &Graph) -> Result<Vec<Row>, Stop> {
    let mut rows = vec![Row::default()];
    let mut waiting: Vec<usize> = (0..factors.len()).collect();
    let mut first_unbound = None;
    let mut next = 0;
    while let Some(&position) = waiting.get(next) {
        let join = Join { factor: &factors[position], position, common, pipeline, graph };
        match join.apply(&rows) {
            Ok(joined) => {
                rows = joined;
                waiting.remove(next);
                next = 0;
                first_unbound = None;
            }
            Err(Stop::Mistake(mistake)) if mistake.unknown_name(AXIS).is_some() => {
                first_unbound.get_or_insert(mistake);
                next += 1;
            }
            Err(stop) => return Err(stop),
        }
    }
    match first_unbound {
        Some(mistake) => Err(Stop::Mistake(mistake)),
        None => Ok(rows),
    }
}

/// An item's label on each of the axes that the rows and a factor share.
type SharedItems = Vec<SharedItem>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct SharedItem {
    axis: String,
    label: String,
}

impl SharedItem {
    fn of(item: &Coordinate) -> Self {
        Self { axis: item.axis.clone(), label: item.label.clone() }
    }
}

/// A factor's groups, found by their items on the axes that the rows already have.
struct Lookup {
    /// Positions among a row's coordinates.
    shared: Vec<usize>,
    /// The position in `shared` of the variation, if `vary` made it on both sides.
    variation: Option<usize>,
    /// Each with only its other coordinates.
    groups: IndexMap<SharedItems, Vec<Group>>,
}

impl Lookup {
    fn new(groups: Vec<Group>, row: &Row) -> Self {
        let axes = groups.first().map_or(&[][..], |group| &group.coordinates);
        let is_shared = |&at: &usize| axes.iter().any(|item| item.axis == row.coordinates[at].axis);
        let shared: Vec<usize> = (0..row.coordinates.len()).filter(is_shared).collect();
        let is_varied = |&at: &usize| row.coordinates[at].is_variation && variation::position(axes).is_some();
        let mut lookup = Self { variation: shared.iter().position(is_varied), shared, groups: IndexMap::new() };
        for mut group in groups {
            let mut items = SharedItems::new();
            for &at in &lookup.shared {
                let axis = &row.coordinates[at].axis;
                if let Some(position) = group.coordinates.iter().position(|item| item.axis == *axis) {
                    items.push(SharedItem::of(&group.coordinates.remove(position)));
                }
            }
            lookup.groups.entry(items).or_default().push(group);
        }
        lookup
    }

    /// What to look up for a row. A variation that the factor lacks does not touch it, so the nominal one serves.
    fn items_of(&self, row: &Row) -> SharedItems {
        let mut items: SharedItems = self.shared.iter().map(|&at| SharedItem::of(&row.coordinates[at])).collect();
        if let Some(at) = self.variation
            && !self.groups.contains_key(&items)
        {
            items[at].label = NOMINAL.to_owned();
        }
        items
    }

    /// A nominal row again for each variation that only the factor has.
    fn further_rows(&self, row: &Row, missing: &Missing) -> Vec<Row> {
        let Some(at) = self.variation else { return Vec::new() };
        let own = self.items_of(row);
        if own[at].label != NOMINAL {
            return Vec::new();
        }
        let mut rows = Vec::new();
        for offered in self.groups.keys() {
            if offered[..at] == own[..at] && offered[at + 1..] == own[at + 1..] {
                rows.extend(missing.varied(row, &offered[at].label));
            }
        }
        rows
    }
}

/// The join of one more factor to the rows so far.
struct Join<'a> {
    factor: &'a Factor,
    position: usize,
    common: &'a [String],
    pipeline: &'a Pipeline,
    graph: &'a Graph,
}

impl Join<'_> {
    fn here(&self, mistake: Mistake) -> Stop {
        Stop::Mistake(mistake.under(&self.factor.at))
    }

    fn refuse(&self, message: impl std::fmt::Display) -> Stop {
        self.here(Mistake::new("", message))
    }

    /// Whether the factor gives each row groups of its own.
    fn varies(&self) -> bool {
        let mut varies = false;
        visit_references(&self.factor.value, &mut |reference| varies |= reference.root == Root::Item);
        varies
    }

    fn groups(&self, text: &str, bindings: &Bindings<'_>) -> Result<Vec<Group>, Stop> {
        let Role::Axis(name) = &self.factor.role else {
            return select(text, &self.factor.at, self.pipeline, self.graph);
        };
        let items = axis::items(name, &self.factor.value, bindings, self.pipeline);
        let items = items.map_err(|mistake| self.here(mistake))?;
        Ok(items.into_iter().map(|item| Group { coordinates: vec![item], sources: Vec::new() }).collect())
    }

    fn apply(&self, rows: &[Row]) -> Result<Vec<Row>, Stop> {
        let varies = self.varies();
        let mut lookups: IndexMap<String, Lookup> = IndexMap::new();
        let mut joined: Vec<Row> = Vec::new();
        let mut asked_for = IndexSet::new();
        let mut not_found = IndexSet::new();
        let missing = Missing::among(rows);
        for row in rows {
            let bindings = Bindings { params: &self.pipeline.params, coordinates: &row.coordinates };
            let text = match &self.factor.role {
                Role::Input(_) => bindings.read(&self.factor.value).map_err(|mistake| self.here(mistake))?,
                Role::Axis(_) if varies => suffix(&row.coordinates),
                Role::Axis(_) => String::new(),
            };
            if !lookups.contains_key(&text) {
                lookups.insert(text.clone(), Lookup::new(self.groups(&text, &bindings)?, row));
            }
            let lookup = &lookups[&text];
            for row in [row].into_iter().chain(&lookup.further_rows(row, &missing)) {
                let items = lookup.items_of(row);
                asked_for.insert(items.clone());
                let Some(matching) = lookup.groups.get(&items) else {
                    not_found.insert(items);
                    continue;
                };
                // Where every row gives as many, the refusal need not wait for them to be made.
                let is_product = lookup.shared.is_empty() && !varies;
                self.limit(if is_product { rows.len() * matching.len() } else { joined.len() + matching.len() })?;
                joined.extend(matching.iter().map(|group| self.extended(row, group, &text)));
            }
        }
        if joined.is_empty() {
            return Err(self.refuse("this shares an axis with another input or `foreach`, but none of its items"));
        }
        let offered: IndexSet<SharedItems> =
            lookups.into_values().flat_map(|lookup| lookup.groups.into_keys()).collect();
        self.require_all_matched(&not_found, &asked_for, &offered)?;
        if varies {
            self.align_axes(&mut joined)?;
        }
        Ok(joined)
    }

    fn limit(&self, foreseen: usize) -> Result<(), Stop> {
        if self.graph.len() + foreseen <= MAX_INSTANCES {
            return Ok(());
        }
        Err(self.refuse(format!("this makes {foreseen} instances or more, past a pipeline's limit of {MAX_INSTANCES}")))
    }

    fn extended(&self, row: &Row, group: &Group, text: &str) -> Row {
        let mut row = row.clone();
        row.coordinates.extend(group.coordinates.iter().cloned());
        if matches!(self.factor.role, Role::Input(_)) {
            row.inputs.push(RowInput { factor: self.position, text: text.to_owned(), sources: group.sources.clone() });
        }
        row
    }

    fn require_all_matched(
        &self,
        not_found: &IndexSet<SharedItems>,
        asked_for: &IndexSet<SharedItems>,
        offered: &IndexSet<SharedItems>,
    ) -> Result<(), Stop> {
        let lacking = self.lost(not_found.iter(), offered);
        let surplus = self.lost(offered.difference(asked_for), asked_for);
        let Some(first) = lacking.first().or(surplus.first()) else { return Ok(()) };
        let spell = |lost: &IndexSet<SharedItems>| {
            let one = |items: &SharedItems| items.iter().map(|item| format!("@{}={}", item.axis, item.label)).collect();
            abridged(&lost.iter().map(one).collect::<Vec<String>>(), ITEMS_SHOWN, ", ")
        };
        let mut message = String::new();
        if !lacking.is_empty() {
            message += &format!("this lacks {}, which another input has. ", spell(&lacking));
        }
        if !surplus.is_empty() {
            let start = if message.is_empty() { "this" } else { "It" };
            message += &format!("{start} has {}, which another input lacks. ", spell(&surplus));
        }
        let axis = &first[0].axis;
        Err(self.refuse(format!("{message}To keep only the items that all have, give the stage `common: [{axis}]`")))
    }

    /// Of the items with no partner among `others`, those that `common` does not allow to be left out.
    fn lost<'i>(
        &self,
        unmatched: impl Iterator<Item = &'i SharedItems>,
        others: &IndexSet<SharedItems>,
    ) -> IndexSet<SharedItems> {
        let known: HashSet<&SharedItem> = others.iter().flatten().collect();
        let mut lost = IndexSet::new();
        for items in unmatched {
            let mut at_fault: SharedItems = items.iter().filter(|item| !known.contains(item)).cloned().collect();
            if at_fault.is_empty() {
                // Each item is known, and only their combination is not.
                at_fault = items.clone();
            }
            if !at_fault.is_empty() && !at_fault.iter().any(|item| self.common.contains(&item.axis)) {
                lost.insert(at_fault);
            }
        }
        lost
    }

    /// Gives every row the first one's order of axes.
    fn align_axes(&self, rows: &mut [Row]) -> Result<(), Stop> {
        let first = rows[0].axes();
        for row in rows {
            row.coordinates.sort_by_key(|item| first.iter().position(|axis| *axis == item.axis));
            if row.axes() != first {
                return Err(self.refuse("the stages that this names do not all have the same axes"));
            }
        }
        Ok(())
    }
}

/// As [`rows`], with the stage's own `common`.
pub fn stage_rows(stage: &str, factors: &[Factor], pipeline: &Pipeline, graph: &Graph) -> Result<Vec<Row>, Stop> {
    let here = |mistake: Mistake| Stop::Mistake(mistake.under(format!("stages.{stage}.common")));
    let bindings = Bindings { params: &pipeline.params, coordinates: &[] };
    let common: Vec<String> = bindings.read(&pipeline.stages[stage].common).map_err(here)?;
    let rows = rows(factors, &common, pipeline, graph)?;
    let axes = rows[0].axes();
    match common.iter().find(|axis| !axes.contains(axis)) {
        Some(unknown) => Err(here(Mistake::unknown("", AXIS, unknown, &axes))),
        None => Ok(rows),
    }
}

pub fn select(text: &str, at: &str, pipeline: &Pipeline, graph: &Graph) -> Result<Vec<Group>, Stop> {
    let here = |mistake: Mistake| Stop::Mistake(mistake.under(at));
    let selector = Selector::parse(text).map_err(here)?;
    let unknown = || here(Mistake::unknown("", "stage", selector.stage, pipeline.stages.keys()));
    let (stage, _, spec) = pipeline.stages.get_full(selector.stage).ok_or_else(unknown)?;
    let instances = graph.by_stage[stage].clone().ok_or_else(|| Stop::Needs { stage, at: at.to_owned() })?;
    if graph.broken[stage] {
        return Err(Stop::Broken);
    }
    let kind = spec.kind.ok_or(Stop::Broken)?;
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
