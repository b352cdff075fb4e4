//! An instance's work, split into tasks.

use anyhow::{Context, Result};
use cutflow_api::{Shape, Split, Unit, Workplace};
use cutflow_cache::Hash;
use cutflow_table::Schema;
use rayon::prelude::*;

use super::sink::Recorder;
use super::task::{Assignment, Finished, Input, JobContext};
use crate::engine::data::event_index::{Indexed, Reach, index};
use crate::engine::data::piece::Piece;
use crate::engine::data::store::Store;
use crate::engine::data::value::{Part, Value};
use crate::engine::plan::configure::{Configured, Planned};

pub struct Job<'a> {
    pub configured: Configured<'a>,
    pub planned: Planned,
    pub common: JobContext,
    pub tasks: Vec<Assignment>,
    /// The records that splitting leaned on.
    pub memos: Vec<Hash>,
}

fn read_schema(value: &Value, names: &[String]) -> Schema {
    let fields = value.schema().into_iter().flat_map(|schema| &schema.fields);
    if names.len() == fields.clone().count() {
        fields.cloned().collect()
    } else {
        fields.filter(|field| names.contains(&field.name)).cloned().collect()
    }
}

impl<'a> Job<'a> {
    pub fn new(
        store: &Store,
        configured: Configured<'a>,
        planned: Planned,
        unit_settings: &[&str],
        forced: bool,
        workplace: Workplace,
    ) -> Result<Self> {
        let input = |(input, value): (usize, &std::sync::Arc<Value>)| {
            Input::new(
                configured.wires[input].name.clone(),
                value.clone(),
                read_schema(value, &planned.plan.reads[input]),
            )
        };
        let inputs = planned.inputs.iter().enumerate().map(input).collect();
        let event_columns =
            if let Split::Events { columns, .. } = &planned.plan.split { Some(columns.clone()) } else { None };
        let (files, about) = (configured.files.clone(), configured.about.clone());
        let common = JobContext {
            base: Hash::of(&[]),
            forced,
            inputs,
            event_columns,
            files,
            about,
            workplace,
            shared: Default::default(),
        };
        let mut job = Self { configured, planned, common, tasks: Vec::new(), memos: Vec::new() };
        job.tasks = job.split(store)?;
        if let tasks @ [_, _, ..] = &mut job.tasks[..] {
            tasks.iter_mut().zip(1..).for_each(|(task, number)| task.number = Some(number));
        }

        let mut inputs = Vec::new();
        for (input, Input { name, value, reads, .. }) in job.common.inputs.iter().enumerate() {
            let is_whole = job.tasks[0].parts.iter().all(|(split, _)| *split != input);
            let whole = if is_whole { &value.parts[..] } else { &[] }.par_iter();
            let pieces: Vec<_> = whole.map(|part| Piece::hashed(store, part, reads)).collect::<Result<_>>()?;
            job.common.inputs[input].hold(store, &pieces)?;
            job.memos.extend(pieces.iter().filter_map(|piece| piece.memo));
            let blobs: Vec<(&str, Hash)> =
                value.blobs.iter().map(|(caption, stored)| (caption.as_str(), stored.hash())).collect();
            let content = store.key(
                "input",
                &(is_whole, value.shape.extension(), pieces.iter().map(Piece::identity).collect::<Vec<_>>(), blobs),
            );
            inputs.push((name, reads, content));
        }
        let manifest = &job.configured.manifest;
        let is_for_tasks =
            |(name, _): &&(String, _)| !unit_settings.contains(&name.split('.').next().unwrap_or_default());
        let settings: Vec<_> = manifest.settings.iter().filter(is_for_tasks).collect();
        job.common.base =
            store.key("job", &(&manifest.kind, settings, manifest.about, inputs, &job.common.event_columns));
        Ok(job)
    }

    fn split(&mut self, store: &Store) -> Result<Vec<Assignment>> {
        let (plan, inputs) = (&self.planned.plan, &self.planned.inputs);
        let all_of = |input: usize| (input, (0..inputs[input].parts.len()).collect());
        let with_parts = |parts| Assignment { parts, ..Assignment::default() };
        let tables = || (0..inputs.len()).filter(|&input| matches!(inputs[input].shape, Shape::Table(_)));
        let leader_first =
            || tables().filter(|&input| input == plan.leader).chain(tables().filter(|&input| input != plan.leader));
        let has_parts = inputs.get(plan.leader).is_some_and(|leader| !leader.parts.is_empty());
        Ok(match &plan.split {
            Split::Units(units) => {
                units.iter().map(|unit| Assignment { unit: Some(unit.clone()), ..Assignment::default() }).collect()
            }
            Split::Rows if has_parts => {
                (0..inputs[plan.leader].parts.len()).map(|part| with_parts(vec![(plan.leader, vec![part])])).collect()
            }
            Split::Rows | Split::Whole => vec![with_parts(leader_first().map(all_of).collect())],
            Split::Events { inputs: names, whole, .. } => {
                let position = |name: &String| {
                    self.configured
                        .wires
                        .iter()
                        .position(|wire| wire.name == *name)
                        .with_context(|| format!("it has no input `{name}`"))
                };
                let split: Vec<usize> = names.iter().map(position).collect::<Result<_>>()?;
                let indexed: Vec<_> = split
                    .iter()
                    .zip(names)
                    .map(|(input, name)| Indexed {
                        name,
                        parts: &inputs[*input].parts,
                        schema: self.common.id_schema(*input),
                    })
                    .collect();
                let (reaches, memos) = index(store, &indexed)?;
                let assign = |reach: Reach| Assignment {
                    number: None,
                    unit: None,
                    parts: split
                        .iter()
                        .zip(reach.parts)
                        .map(|(&input, parts)| (input, parts.into_iter().collect()))
                        .collect(),
                    earlier: reach.earlier.into_iter().collect(),
                };
                let tasks = match (has_parts, whole) {
                    (true, false) => reaches.into_iter().map(assign).collect(),
                    (true, true) => vec![with_parts(split.iter().copied().map(all_of).collect())],
                    (false, _) => vec![with_parts(split.iter().map(|&input| (input, Vec::new())).collect())],
                };
                self.memos = memos;
                tasks
            }
        })
    }

    /// The parts whose columns a task can pass on.
    pub fn leading_parts(&self, task: usize) -> Vec<&Part> {
        let leading = self.tasks[task].parts.first();
        leading.map_or_else(Vec::new, |(input, parts)| self.common.inputs[*input].parts(parts))
    }

    /// A task's share of the work, in rows, events or files.
    pub fn size(&self, task: usize) -> u64 {
        match (&self.tasks[task].unit, self.tasks.len()) {
            (Some(Unit::Events(events)), _) => events.end - events.start,
            (Some(Unit::File(_)), _) => 1,
            (None, tasks) => self
                .leading_parts(task)
                .iter()
                .take(if tasks > 1 { 1 } else { usize::MAX })
                .map(|part| u64::from(part.rows))
                .sum(),
        }
    }

    pub fn measure(&self) -> &'static str {
        match self.tasks[0].unit {
            Some(Unit::Events(_)) => "events",
            Some(Unit::File(_)) => "files",
            None => "rows",
        }
    }

    /// The stage's `merge`, as one more task, if the others left anything for it.
    pub fn merge(&self, store: &Store, tasks: &[Finished]) -> Result<Option<Finished>> {
        let partials: Vec<_> = tasks.iter().flat_map(|task| &task.record.partials).collect();
        if partials.is_empty() {
            return Ok(None);
        }
        let merge_key = store.key(
            "merge",
            &(
                self.common.base,
                &self.configured.manifest.settings,
                partials.iter().map(|stored| stored.hash()).collect::<Vec<_>>(),
            ),
        );
        let merge = |out: &mut Recorder<'_>| {
            let partials = partials.par_iter().map(|stored| store.get(stored)).collect::<Result<_>>()?;
            self.configured.stage.merge(&cutflow_api::Partials(partials), out)
        };
        self.common.cached_or(store, merge_key, merge).map(Some)
    }
}
