//! Some of an instance's tasks, written out so that another machine can run them against the same cache folder.
//!
//! An order is whole in itself. The pipeline file can be edited while it waits, and its size follows its own tasks.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cutflow_api::settings::{Found, Mistake, Reference, Scope, Setting};
use cutflow_api::{Program, Unit};
use cutflow_cache::Hash;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::executor::Done;
use super::job::Job;
use super::task::{Assignment, Input, JobContext};
use crate::engine::Engine;
use crate::engine::data::input_file::InputFile;
use crate::engine::data::store::Store;
use crate::engine::data::value::{Inherited, Part, Value};
use crate::engine::plan::manifest::{Manifest, Settings};
use crate::wording::abridged;

#[derive(Serialize, Deserialize)]
pub struct RemoteBatch {
    kind: String,
    /// A [`Recipe`] as JSON.
    recipe: String,
    /// What the recipe and the environment gave where the keys were made.
    settings: Settings,
    common: JobContext,
    /// The files that hold deferred columns.
    sources: Vec<InputFile>,
    tasks: Vec<Assignment>,
}

/// A stage's `with` as it is written, and what each reference in it stood for.
#[derive(Serialize, Deserialize)]
struct Recipe {
    with: serde_json::Value,
    /// Each with whether it may hold references of its own.
    answers: BTreeMap<String, (serde_json::Value, bool)>,
}

fn spell(reference: &Reference<'_>) -> String {
    format!("{:?}.{}", reference.root, reference.path)
}

impl Scope for Recipe {
    fn find(&self, reference: &Reference<'_>) -> Result<Found<'_>, Mistake> {
        match self.answers.get(&spell(reference)) {
            Some((value, true)) => Ok(Found::Written(value)),
            Some((value, false)) => Ok(Found::Data(Cow::Borrowed(value))),
            None => Err(Mistake::new("", format!("`{}` has no value", reference.path))),
        }
    }
}

struct Noting<'a>(&'a dyn Scope, RefCell<Recipe>);

impl Scope for Noting<'_> {
    fn find(&self, reference: &Reference<'_>) -> Result<Found<'_>, Mistake> {
        let found = self.0.find(reference)?;
        let answer = match &found {
            Found::Written(value) => ((*value).clone(), true),
            Found::Data(value) => (value.as_ref().clone(), false),
        };
        self.1.borrow_mut().answers.insert(spell(reference), answer);
        Ok(found)
    }
}

fn source_files(part: &Part, into: &mut IndexSet<Hash>) {
    match &part.rest {
        Some(Inherited::File { file, .. }) => _ = into.insert(*file),
        Some(Inherited::Take { from, .. }) => from.iter().for_each(|part| source_files(part, into)),
        None => {}
    }
}

impl Engine<'_> {
    /// Also brings into the cache folder all that the tasks read, since the other machine may reach no server.
    pub fn order(&self, job: &Job<'_>, tasks: &[usize]) -> Result<RemoteBatch> {
        let (common, cache) = (&job.common, &self.store.cache);
        // Only the files and parts that these tasks use go along, so they are numbered afresh.
        let mut tasks: Vec<Assignment> = tasks.iter().map(|&task| job.tasks[task].clone()).collect();
        let (mut files, mut used) = (IndexSet::new(), vec![None::<IndexSet<usize>>; common.inputs.len()]);
        for task in &mut tasks {
            match &mut task.unit {
                Some(Unit::File(file)) => *file = files.insert_full(*file).0,
                _ => files.extend(0..common.files.len()),
            }
            let earlier = task.parts.first().map(|(leader, _)| (*leader, &mut task.earlier));
            for (input, parts) in task.parts.iter_mut().map(|(input, parts)| (*input, parts)).chain(earlier) {
                let used = used[input].get_or_insert_default();
                parts.iter_mut().for_each(|part| *part = used.insert_full(*part).0);
            }
        }
        let (mut objects, mut sources) = (Vec::new(), IndexSet::new());
        let excerpt = |(input, used): (&Input, Option<IndexSet<usize>>)| {
            let Value { shape, parts, blobs } = &*input.value;
            let parts =
                used.map_or_else(|| parts.clone(), |used| used.iter().map(|&part| parts[part].clone()).collect());
            let read = parts.iter().map(|part| part.keeping(&|column| input.reads.has(column))).collect();
            let read = Value { shape: shape.clone(), parts: read, blobs: blobs.clone() };
            read.objects(&mut objects);
            read.parts.iter().for_each(|part| source_files(part, &mut sources));
            Input::new(input.name.clone(), Value { parts, ..read }.into(), input.reads.clone())
        };
        let inputs = common.inputs.iter().zip(used).map(excerpt).collect();
        cache.prefetch_objects(objects);

        let files = files.iter().map(|&file| common.files[file].to_send(cache)).collect::<Result<_>>()?;
        let JobContext { base, forced, .. } = *common;
        let (event_columns, about) = (common.event_columns.clone(), common.about.clone());
        Ok(RemoteBatch {
            kind: job.configured.manifest.kind.clone(),
            recipe: serde_json::to_string(&self.recipe(job)?)?,
            settings: job.configured.manifest.settings.clone(),
            common: JobContext {
                base,
                forced,
                inputs,
                event_columns,
                files,
                about,
                workplace: common.workplace.clone(),
                shared: Default::default(),
            },
            sources: sources.iter().map(|&hash| self.store.file_of(hash)?.to_send(cache)).collect::<Result<_>>()?,
            tasks,
        })
    }

    fn recipe(&self, job: &Job<'_>) -> Result<Recipe> {
        let (instance, scope) = (&self.graph[job.configured.id], self.scope(job.configured.id));
        let with = &self.pipeline.stages[instance.stage].with;
        let noting = Noting(&scope, RefCell::new(Recipe { with: with.clone(), answers: BTreeMap::new() }));
        let configured = (instance.kind.configure)(Setting::new(with, &noting));
        scope.failure.take().map_or(Ok(()), Err)?;
        configured?;
        Ok(noting.1.into_inner())
    }
}

impl RemoteBatch {
    /// With `same_software`, it fails unless all else that the stage depends on is as it was for the sender.
    pub fn fulfil(mut self, program: &Program, store: &Store, same_software: bool) -> Result<Done> {
        let recipe: Recipe = serde_json::from_str(&self.recipe)?;
        let kind = program.kind(&self.kind).context("its kind is unknown")?;
        let stage = (kind.configure)(Setting::new(&recipe.with, &recipe))?;
        if same_software {
            let mut here = Manifest::new(program.fingerprint, kind.name, stage.settings()?).settings;
            let environment = stage.environment(&self.common.workplace.folder)?;
            here.extend(environment.into_iter().map(|(name, value)| (name, Some(value))));
            let is_odd = |entry: &&(String, _)| !here.contains(entry) || !self.settings.contains(entry);
            let odd =
                || here.iter().chain(&self.settings).filter(is_odd).map(|(name, _)| name).collect::<IndexSet<_>>();
            ensure!(
                here == self.settings,
                "on the job's node, this is not as it is here: {}. Make the two agree, or put `same_software: false` \
                 in the site file if the result cannot depend on it",
                abridged(&Vec::from_iter(odd()), 3, ", ")
            );
        }
        for file in &mut self.common.files {
            *file = file.received(&store.cache)?;
        }
        self.sources.iter().try_for_each(|file| file.received(&store.cache).map(|file| store.note(file)))?;

        let start = Instant::now();
        let tasks = self.tasks.iter().map(|task| self.common.run(&*stage, store, task)).collect::<Result<_>>()?;
        Ok(Done { tasks, seconds: start.elapsed().as_secs_f64() })
    }
}
