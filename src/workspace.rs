//! A loaded pipeline with its folders, and the steps that every command takes with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use cutflow_api::settings::Mistake;
use cutflow_cache::{Cache, Damaged};
use cutflow_table::pool;

use crate::Frontend;
use crate::cluster::{BatchSystem, Cluster};
use crate::engine::data::store::Store;
use crate::engine::trace::Trace;
use crate::engine::{Engine, History, Outcome, Outlet, Schedule, Status};
use crate::graph::{Graph, Id, Wire};
use crate::pipeline::{Given, Mistakes, Pipeline};
use crate::results::about::about;
use crate::results::early::{Drafter, EarlyDrafts};
use crate::results::gate::Gate;
use crate::results::{checks, publish};
use crate::sharing::Sharing;
use cutflow_api::Program;

/// One retry mends any damage. More are needed only if something keeps deleting from the cache.
const MAX_ATTEMPTS: usize = 5;

/// Where and how pipelines are run.
pub struct Options {
    pub program: &'static Program,
    pub frontend: &'static dyn Frontend,
    pub given: &'static dyn Given,
    pub cache: PathBuf,
    /// The results' folder.
    pub out: PathBuf,
    /// A shared cache to fetch from, and whether to upload to it.
    pub remote: Option<String>,
    pub push: bool,
    pub batch_system: Option<BatchSystem>,
    pub site: Option<PathBuf>,
    /// A file to write the trace of the run to.
    pub trace: Option<PathBuf>,
}

pub struct Workspace {
    pub pipeline: Pipeline,
    pub graph: Graph,
    pub cache: PathBuf,
    pub out: PathBuf,
    pub early_drafts: EarlyDrafts,
    frontend: &'static dyn Frontend,
    sharing: Option<Sharing>,
    cluster: Option<Cluster>,
    trace: Arc<Trace>,
    trace_file: Option<PathBuf>,
}

#[derive(Default)]
pub struct Request {
    pub targets: Vec<Id>,
    pub forced: Vec<Id>,
    pub dry_run: bool,
    pub keep_going: bool,
    /// Whether the results will be published, so that tables can be drafted as they are made.
    pub publishes: bool,
    /// Whether to ignore the remembered hashes of files.
    pub rehash: bool,
}

impl Workspace {
    /// `assignments` are parameters as `KEY=VALUE`.
    pub fn open(options: &Options, path: &Path, assignments: &[String]) -> Result<Self> {
        let Options { program, frontend, .. } = *options;
        let pipeline = Pipeline::load_noting_files(program, path, assignments, options.given, &mut Vec::new())?;
        let graph = Graph::build(&pipeline);
        let sharing = Sharing::open(options.remote.as_deref(), options.push, frontend)?;
        let cluster = match options.batch_system {
            Some(system) => Some(Cluster::open(program, frontend, system, options.site.as_deref())?),
            None => None,
        };
        let workspace = Self {
            pipeline,
            graph,
            cache: options.cache.clone(),
            out: options.out.clone(),
            early_drafts: EarlyDrafts::default(),
            frontend,
            sharing,
            cluster,
            trace: Arc::new(if options.trace.is_some() { Trace::recording() } else { Trace::default() }),
            trace_file: options.trace.clone(),
        };
        if !workspace.graph.mistakes.is_empty() {
            // This fails, with whatever else is wrong too.
            let everything =
                Request { targets: (0..workspace.graph.len()).collect(), dry_run: true, ..Request::default() };
            workspace.bring_up_to_date(&everything, |_, _| Ok(()))?;
        }
        Ok(workspace)
    }

    pub fn named(&self, names: &[String]) -> Result<Vec<Wire>> {
        names.iter().map(|name| self.graph.named(name, &self.pipeline)).collect()
    }

    /// The named stages, or else the default ones.
    pub fn targets(&self, names: &[String]) -> Result<Vec<Id>> {
        let named: Vec<Id> = self.named(names)?.iter().flat_map(Wire::instances).collect();
        Ok(if names.is_empty() { self.graph.default_targets() } else { named })
    }

    /// Runs what the request needs, then `then`, in the pool. If either meets a damaged object, both start again.
    pub fn bring_up_to_date<T: Send>(
        &self,
        request: &Request,
        then: impl Fn(&Engine<'_>, &[Outcome]) -> Result<T> + Sync,
    ) -> Result<(Vec<Outcome>, T)> {
        let result = self.with_retries(request, then);
        if let Some(sharing) = &self.sharing {
            sharing.report();
        }
        result
    }

    fn with_retries<T: Send>(
        &self,
        request: &Request,
        then: impl Fn(&Engine<'_>, &[Outcome]) -> Result<T> + Sync,
    ) -> Result<(Vec<Outcome>, T)> {
        let waves = self.graph.waves_to_run(&request.targets);
        let mut earlier = Vec::<Outcome>::new();
        let mut lease = None;
        for attempt in 0..MAX_ATTEMPTS {
            let cache =
                Cache::at(&self.cache).distrusting(attempt > 0).backed_by(self.sharing.as_ref().map(Sharing::remote));
            let mut store = Store::new(self.pipeline.program.fingerprint, cache, request.rehash);
            store.trace = self.trace.clone();
            let history = History::load(&store, &self.pipeline.path, &self.cache);
            let forced: Vec<Id> =
                request.forced.iter().copied().filter(|&id| earlier.iter().all(|outcome| outcome.id != id)).collect();
            let engine = Engine::new(&self.pipeline, &self.graph, store, history, about, &forced);

            let surveying = self.trace.span("survey", String::new);
            let mut outcomes = pool().install(|| engine.survey(&waves));
            drop(surveying);
            let result = self.refuse_mistakes(&engine, &mut outcomes).and_then(|()| {
                if !request.dry_run {
                    if lease.is_none() && outcomes.iter().any(|outcome| outcome.status != Status::Cached) {
                        // Without one, `gc` can still cost only time.
                        lease = engine.store.cache.lease().ok();
                    }
                    self.execute(&engine, request, &mut outcomes)?;
                }
                for outcome in outcomes.iter_mut().filter(|outcome| outcome.status == Status::Cached) {
                    if let Some(ran) = earlier.iter().position(|ran| ran.id == outcome.id) {
                        *outcome = earlier.swap_remove(ran);
                    }
                }
                self.absorb_steps(&mut outcomes);
                let _span = self.trace.span("results", String::new);
                pool().install(|| then(&engine, &outcomes))
            });
            // The inputs of a pipeline with mistakes are not all known, so nothing is written for it.
            if let (Some(path), []) = (&self.trace_file, self.graph.mistakes.as_slice()) {
                Gate::of(&engine).replace(path, self.trace.to_json().as_bytes())?;
            }
            self.early_drafts.clear();
            match result {
                Err(error) if error.is::<Damaged>() => {
                    earlier.extend(outcomes.into_iter().filter(|outcome| outcome.status == Status::Ran))
                }
                Err(error) => return Err(self.pipeline.locate(error)),
                Ok(value) => {
                    if !request.dry_run
                        && let Some(sharing) = &self.sharing
                    {
                        sharing.push(&engine, &outcomes);
                    }
                    return Ok((outcomes, value));
                }
            }
        }
        bail!("objects keep going missing from the cache in {}", self.cache.display())
    }

    /// Users see an instance's steps as part of it.
    fn absorb_steps(&self, outcomes: &mut Vec<Outcome>) {
        let steps: Vec<Outcome> = outcomes.extract_if(.., |outcome| self.graph[outcome.id].step.is_some()).collect();
        let places: foldhash::HashMap<Id, usize> =
            outcomes.iter().enumerate().map(|(place, outcome)| (outcome.id, place)).collect();
        for step in steps {
            outcomes[places[&self.graph.main(step.id)]].absorb(step);
        }
    }

    fn refuse_mistakes(&self, engine: &Engine<'_>, outcomes: &mut [Outcome]) -> Result<()> {
        let mut mistakes = self.graph.mistakes.clone();
        let mut other = None;
        let in_goals = publish::mistakes(engine).chain(checks::mistakes(engine));
        for error in outcomes.iter_mut().filter_map(|outcome| outcome.error.take()).chain(in_goals) {
            match error.downcast::<Mistakes>() {
                Ok(found) => mistakes.extend::<Vec<Mistake>>(found.0),
                Err(error) => other = other.or(Some(error)),
            }
        }
        if mistakes.is_empty() { other.map_or(Ok(()), Err) } else { Err(Mistakes(mistakes).into()) }
    }

    /// Replaces the survey's outcomes by what happens.
    fn execute(&self, engine: &Engine<'_>, request: &Request, outcomes: &mut [Outcome]) -> Result<()> {
        let pending: Vec<Id> =
            outcomes.iter().filter(|outcome| outcome.status != Status::Cached).map(|outcome| outcome.id).collect();
        let drafter = Drafter::new(&self.graph, &self.out, &self.early_drafts);
        let outlet = if request.publishes { Some(&drafter as &dyn Outlet) } else { None };
        let schedule = Schedule { jobs: pool().current_num_threads(), keep_going: request.keep_going, outlet };
        let executed = if pending.is_empty() {
            Vec::new()
        } else {
            std::thread::scope(|scope| {
                let cluster = self.cluster.as_ref().map(|cluster| cluster.start(&engine.store.cache, scope));
                engine.execute(&pending, schedule, cluster, &mut *self.frontend.progress(&self.graph, &pending))
            })
        };
        let mut executed: foldhash::HashMap<Id, Outcome> =
            executed.into_iter().map(|outcome| (outcome.id, outcome)).collect();
        for outcome in outcomes.iter_mut() {
            *outcome = executed.remove(&outcome.id).unwrap_or(Outcome::new(outcome.id, Status::Cached));
        }
        let damage = outcomes.iter_mut().find_map(|outcome| outcome.error.take_if(|error| error.is::<Damaged>()));
        damage.map_or(Ok(()), Err)
    }
}
