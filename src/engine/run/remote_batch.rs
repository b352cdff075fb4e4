//! Some of an instance's tasks, written out so that another machine can run them against the same cache folder.
//!
//! A remote batch is whole in itself. The pipeline file can be edited while it waits, and its size follows its own tasks.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cutflow_api::settings::{Found, Mistake, Reference, Scope, Setting};
use cutflow_api::{Program, Unit};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::book::Book;
use super::executor::Done;
use super::job::Job;
use super::part_graph::{Lister, PartGraph};
use super::task::{Assignment, JobContext, Runner};
use crate::engine::Engine;
use crate::engine::data::input_file::InputFile;
use crate::engine::data::load::{Loader, Purpose};
use crate::engine::data::store::Store;
use crate::engine::plan::manifest::{Manifest, Settings};
use crate::wording::abridged;

#[derive(Serialize, Deserialize)]
pub struct RemoteBatch {
    kind: String,
    step: Option<usize>,
    /// A [`Recipe`] as JSON.
    recipe: String,
    /// What the recipe and the environment gave where the keys were made.
    settings: Settings,
    context: JobContext,
    parts: PartGraph,
    /// For each input that is a table and is not split, its position in `parts`.
    wholes: Vec<Option<usize>>,
    /// Each with its inputs and their positions in `parts`.
    tasks: Vec<(Assignment, Vec<(usize, usize)>)>,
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

/// A scope that writes each of its answers into a recipe.
struct Noting<'a> {
    scope: &'a dyn Scope,
    recipe: RefCell<Recipe>,
}

impl Scope for Noting<'_> {
    fn find(&self, reference: &Reference<'_>) -> Result<Found<'_>, Mistake> {
        let found = self.scope.find(reference)?;
        let answer = match &found {
            Found::Written(value) => ((*value).clone(), true),
            Found::Data(value) => (value.as_ref().clone(), false),
        };
        self.recipe.borrow_mut().answers.insert(spell(reference), answer);
        Ok(found)
    }
}

impl Job<'_> {
    /// Whether these tasks read rows from a server.
    pub(super) fn reads_served_rows(&self, tasks: &[usize]) -> bool {
        !self.lister(tasks).served().is_empty() || self.context.files.iter().any(InputFile::is_decoded_as_it_is_served)
    }

    /// Has what these tasks and their riders read of servers fetched ahead of them.
    pub(super) fn fetch_ahead(&self, store: &Store, tasks: &[usize]) {
        store.expect(self.lister(tasks).served().iter().copied());
    }

    /// One that has been asked for all the columns that the tasks and their riders read.
    fn lister(&self, tasks: &[usize]) -> Lister<'_> {
        let inputs = &self.context.inputs;
        let split = tasks.iter().flat_map(|&task| &self.tasks[task].parts).map(|(input, part)| (&inputs[*input], part));
        let mut lister = Lister::default();
        for (input, part) in split.chain(inputs.iter().filter_map(|input| Some((input, input.whole.as_ref()?)))) {
            for column in input.reads.names() {
                lister.ask_for(part, column);
            }
            if std::ptr::eq(input, &inputs[self.context.leader]) {
                for field in &self.riders.columns {
                    lister.ask_for(part, &field.name);
                }
            }
        }
        if let Some(definer) = &self.context.definer {
            for (_, leading) in tasks.iter().filter_map(|&task| self.tasks[task].parts.first()) {
                for column in definer.inputs_of_calls() {
                    lister.ask_for(leading, column);
                }
            }
        }
        lister
    }
}

impl Engine<'_> {
    /// Also brings into the cache folder what the tasks need of a shared cache, and without a network their files too.
    pub fn remote_batch(&self, job: &Job<'_>, tasks: &[usize], has_network: bool) -> Result<RemoteBatch> {
        let cache = &self.store.cache;
        let inputs = &job.context.inputs;
        let mut lister = job.lister(tasks);
        cache.prefetch_objects(inputs.iter().flat_map(|input| &input.blobs).filter_map(|(_, stored)| stored.object()));

        // Only the files that these tasks use go along, so they are numbered afresh.
        let mut files = IndexSet::new();
        let mut listed = Vec::new();
        for &task in tasks {
            let parts = job.tasks[task].parts.iter().map(|(input, part)| (*input, lister.list(part))).collect();
            let mut task = job.tasks[task].clone();
            match &mut task.unit {
                Some(Unit::File(file)) => *file = files.insert_full(*file).0,
                _ => files.extend(0..job.context.files.len()),
            }
            listed.push((task, parts));
        }
        let files = files
            .iter()
            .map(|&file| job.context.files[file].to_send(&self.store, has_network))
            .collect::<Result<_>>()?;
        let manifest = &job.configured.manifest;
        Ok(RemoteBatch {
            kind: manifest.kind.clone(),
            step: manifest.step,
            recipe: serde_json::to_string(&self.recipe(job)?)?,
            settings: manifest.settings.clone(),
            context: JobContext { files, ..job.context.clone() },
            wholes: inputs.iter().map(|input| input.whole.as_ref().map(|whole| lister.list(whole))).collect(),
            parts: lister.finish(&self.store, has_network)?,
            tasks: listed,
        })
    }

    fn recipe(&self, job: &Job<'_>) -> Result<Recipe> {
        let instance = &self.graph[job.configured.id];
        let scope = self.scope(job.configured.id);
        let with = instance.with(self.pipeline);
        let noting =
            Noting { scope: &scope, recipe: RefCell::new(Recipe { with: with.clone(), answers: BTreeMap::new() }) };
        let configured = (instance.kind.configure)(Setting::new(with, &noting));
        scope.failure.take().map_or(Ok(()), Err)?;
        configured?;
        Ok(noting.recipe.into_inner())
    }
}

impl RemoteBatch {
    /// With `same_software`, it fails unless all else that the stage depends on is as it was for the sender.
    pub fn fulfil(mut self, program: &Program, store: &Store, same_software: bool) -> Result<Done> {
        let recipe: Recipe = serde_json::from_str(&self.recipe)?;
        let kind = program.kind(&self.kind).context("its kind is unknown")?;
        let stage = (kind.configure_step)(Setting::new(&recipe.with, &recipe), self.step)?;
        if same_software {
            let mut here = Manifest::new(program.fingerprint, kind.name, stage.settings()?).settings;
            let workplace = &self.context.workplace;
            let environment = stage.environment(&workplace.folder, &workplace.environments)?;
            here.extend(environment.into_iter().map(|dependency| (dependency.name, Some(dependency.value))));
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
        for file in &mut self.context.files {
            *file = file.received(store)?;
        }
        let parts = self.parts.into_parts(store)?;
        for (input, whole) in self.context.inputs.iter_mut().zip(self.wholes) {
            input.whole = whole.map(|position| parts[position].clone());
        }
        let mut tasks = Vec::new();
        for (task, own) in self.tasks {
            tasks.push(Assignment {
                parts: own.into_iter().map(|(input, position)| (input, parts[position].clone())).collect(),
                ..task
            });
        }

        let start = Instant::now();
        let book = Book::new(None, Vec::new());
        let _held = self.context.hold(store, &Vec::from_iter(&tasks), &[])?;
        let mut results = Vec::new();
        for task in &tasks {
            let loader = Loader::new(store, Purpose::Stage);
            let runner =
                Runner { context: &self.context, stage: &*stage, book: &book, loader: &loader, has_riders: false };
            results.push(runner.run(task)?.0);
        }
        Ok(Done { tasks: results, seconds: start.elapsed().as_secs_f64() })
    }
}
