//! Lets a part flow through every cheap row-wise stage that waits for it, while its columns are decoded.
//!
//! When `select` has cut a part, the `histogram` below it runs on that part at once, in the same thread. So do the other
//! 99 cuts of a sweep, and the histograms below those. These riders only enter their results in their own books. When a
//! rider's turn comes, it is prepared like any stage, finds all its tasks done, and is recorded. A rider that fails simply
//! stops riding, and meets its error again in its own turn. So riding changes when work is done, and nothing else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use cutflow_api::{Shape, Split, Stage};
use cutflow_cache::Hash;
use cutflow_table::{Field, Frame};
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::assemble::made_lineage;
use super::book::{Book, Obtained};
use super::job::Job;
use super::outlet::{Outbox, Outlet, Tap};
use super::sink::{Made, MadePart};
use super::task::{Assignment, JobContext, Runner};
use crate::engine::Engine;
use crate::engine::data::load::{Loader, Reuse};
use crate::engine::data::part::Part;
use crate::engine::data::record::PartRecord;
use crate::engine::plan::configure::Planned;
use crate::engine::plan::content::Use;
use crate::graph::{Id, Wire};
use crate::panics::caught;

/// A rider takes some places, and while those below it are found, one more for each column of its plan. Those that find
/// none ride with a later stage.
const PLACES: usize = 1 << 17;
const PLACES_FOR_A_RIDER: usize = 64;
pub const MAX_SIBLINGS: usize = 256;

/// The stages that ride on one stage's tasks.
#[derive(Default)]
pub struct Riders {
    /// Those that take the same rows as it does.
    beside: Vec<Rider>,
    /// Those that take one of its outputs, by that output's name.
    below: IndexMap<String, Vec<Rider>>,
    /// Set if one of its own outputs flows to the outlet.
    tap: Option<Tap>,
    /// The columns of its leading input that they, and their own riders, may read.
    pub columns: Vec<Field>,
    /// Whether they share the threads, because there are too few tasks to do so.
    is_parallel: bool,
    nanoseconds: AtomicU64,
}

struct Rider {
    id: Id,
    stage: Box<dyn Stage>,
    context: JobContext,
    unsplit: Hash,
    book: Arc<Book>,
    riders: Riders,
    has_failed: AtomicBool,
}

/// Who may ride on an instance's tasks, if they all run here.
pub struct Candidates<'a> {
    /// They are ready, and take the same rows as it does.
    pub siblings: Vec<Id>,
    /// Which instances are to run.
    pub is_pending: Arc<[bool]>,
    pub outlet: Option<&'a dyn Outlet>,
}

/// The search for one job's riders.
struct Search<'a> {
    engine: &'a Engine<'a>,
    is_pending: &'a [bool],
    places_left: usize,
    is_parallel: bool,
    reads: IndexSet<String>,
    /// Until it is given an output.
    outlet: Option<&'a dyn Outlet>,
    tap: Option<Tap>,
}

impl<'a> Engine<'a> {
    /// The input that an instance works through part by part, if it can ride.
    pub(super) fn ridden_wire(&self, id: Id) -> Option<&'a Wire> {
        let forecast = self.forecast(id)?;
        let name = forecast.rides_on.as_ref()?;
        self.graph[id].wires().iter().find(|wire| wire.name == *name)
    }

    /// Gives the job its riders, for `tasks` of its tasks.
    pub(super) fn find_riders(&self, job: &mut Job<'_>, tasks: usize, candidates: &Candidates<'_>) {
        // A file needs all the parts, and a costly stage's tasks must stay free to take turns with those of others.
        let can_stream = tasks == job.tasks.len() && !job.context.is_costly;
        let mut search = Search {
            engine: self,
            is_pending: &candidates.is_pending,
            places_left: PLACES,
            is_parallel: tasks < 2 * rayon::current_num_threads(),
            reads: IndexSet::new(),
            outlet: if can_stream { candidates.outlet } else { None },
            tap: None,
        };
        let mut riders = search.below(job.configured.id, &job.planned);
        if matches!(job.planned.work.split, Split::Rows) {
            riders.beside = candidates.siblings.iter().filter_map(|&sibling| search.rider(sibling)).collect();
        }
        let leader = job.planned.work.leader;
        if let Some(schema) = job.planned.inputs.get(leader).and_then(|input| input.schema().ok()) {
            riders.columns = search.reads.iter().filter_map(|name| schema.get(name).cloned()).collect();
            // Otherwise the first tasks would all hash the same columns at once. A failure shows when they are read.
            let names = Vec::from_iter(riders.columns.iter().map(|field| field.name.as_str()));
            let files = job.configured.wires[leader];
            if self.has_large_files(files) {
                let _ = self.file_content(files, &names, Use::Likely);
            }
        }
        job.riders = riders;
        job.tap = search.tap;
    }

    /// Whether an input has fewer files than parts, so that several tasks would open each.
    fn has_large_files(&self, wire: &Wire) -> bool {
        self.part_count(wire) > self.store.input_file_count()
    }

    pub(super) fn part_count(&self, wire: &Wire) -> usize {
        wire.sources.iter().filter_map(|source| self.output(source)).map(|output| output.parts).sum()
    }
}

impl Search<'_> {
    /// The consumers that wait for nothing but this instance's rows.
    fn below(&mut self, id: Id, planned: &Planned) -> Riders {
        let engine = self.engine;
        let mut riders = Riders { is_parallel: self.is_parallel, ..Riders::default() };
        for output in planned.work.outputs.iter().take(1).filter(|output| output.exact) {
            if let (Some(outlet), Some(Shape::Table(schema))) = (self.outlet, &output.shape)
                && let Some(table) = outlet.wants(id, &output.name)
                && output.passes_rows_of(planned.inputs.get(planned.work.leader).map(|input| &input.shape))
            {
                riders.tap = Some(Tap { table, output: output.name.clone(), schema: schema.clone() });
                self.reads.extend(schema.names().map(str::to_owned));
                self.tap.clone_from(&riders.tap);
                self.outlet = None;
            }
        }
        let mut consumers = Vec::from_iter(engine.graph.consumers(id).filter(|&consumer| self.is_pending[consumer]));
        consumers.sort_unstable();
        for consumer in consumers {
            let Some(source) = engine.ridden_wire(consumer).and_then(Wire::sole_source) else { continue };
            let is_exact = planned.work.outputs.iter().any(|output| output.exact && output.name == *source.output);
            let awaited = engine.graph.producers(consumer).filter(|&producer| !engine.is_done(producer)).count();
            if source.instance == id
                && is_exact
                && awaited == 1
                && let Some(rider) = self.rider(consumer)
            {
                riders.below.entry(source.output.to_string()).or_default().push(rider);
            }
        }
        riders
    }

    fn rider(&mut self, id: Id) -> Option<Rider> {
        let engine = self.engine;
        self.places_left = self.places_left.checked_sub(PLACES_FOR_A_RIDER)?;
        let expected = engine.ridden_wire(id)?;
        let mut configured = engine.configure(id).ok()?.filter(|configured| !configured.provisional)?;
        if engine.look_up(&configured) {
            return None;
        }
        let planned = engine.plan(&mut configured).ok()??;
        engine.foresee(&configured, &planned).ok()?;
        if engine.ridden_wire(id)?.name != expected.name {
            return None;
        }
        let width = planned.inputs[planned.work.leader].schema().ok()?.fields.len();
        let for_plan = width.min(self.places_left);
        let context = engine.job_context(&configured, &planned);
        self.reads.extend(planned.stored_reads(context.leader).into_iter().map(str::to_owned));
        self.places_left -= for_plan;
        let riders = self.below(id, &planned);
        self.places_left += for_plan;
        Some(Rider {
            id,
            unsplit: context.unsplit_origins(&engine.store).ok()?,
            book: engine.book(id, context.settings),
            riders,
            stage: configured.stage,
            context,
            has_failed: AtomicBool::new(false),
        })
    }
}

/// A part that a task has made, and that riders or the outlet wait for.
struct AwaitedPart<'a> {
    /// Its position in the task's record.
    index: usize,
    output: &'a String,
    is_tapped: bool,
    part: Part,
}

/// The part as the stage's output will have it.
fn made_part(context: &JobContext, task: &Assignment, made: &MadePart) -> Part {
    let input = made.passed.as_ref().map_or(context.leader, |passed| passed.input);
    let share = task.parts.iter().find(|(split, _)| *split == input).map(|(_, part)| part.as_stored());
    let share = share.or_else(|| context.inputs.get(input)?.whole.as_ref());
    let lineage = made_lineage(made, share, 0);
    let record = PartRecord { rows: made.rows, cells: made.named_cells(), lineage, kept: None };
    record.build(share.map_or(&[], std::slice::from_ref), &[], context.definer.as_ref(), 1)
}

impl Riders {
    pub fn is_empty(&self) -> bool {
        self.beside.is_empty() && self.below.is_empty() && self.tap.is_none()
    }

    pub fn siblings(&self) -> impl Iterator<Item = Id> {
        self.beside.iter().map(|rider| rider.id)
    }

    pub fn add_time(&self, time: Duration) {
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// The processor time that they have taken.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    /// Runs them on the rows of one task, and on what it made. `frames` are the columns of that which are at hand.
    pub fn ride(
        &self,
        runner: &Runner<'_>,
        task: &Assignment,
        result: &Obtained,
        frames: Vec<(usize, Frame)>,
        outbox: Option<&Outbox>,
    ) {
        let loader = runner.loader;
        let mut awaited = Vec::new();
        for (index, (output, made)) in result.finished.record.made.iter().enumerate() {
            let Made::Part(made) = made else { continue };
            let is_tapped = outbox.is_some() && self.tap.as_ref().is_some_and(|tap| tap.output == *output);
            if made.rows > 0 && (is_tapped || self.below.contains_key(output)) {
                awaited.push(AwaitedPart { index, output, is_tapped, part: made_part(runner.context, task, made) });
            }
        }
        // Each part of a sorted table has rows from all over the input. A failure shows when the columns are read.
        let _held = loader.hold(awaited.iter().map(|awaited| &awaited.part), &Vec::from_iter(&self.columns));

        let mut frames = foldhash::HashMap::from_iter(frames);
        for AwaitedPart { index, output, is_tapped, part } in &awaited {
            if let Some(frame) = frames.remove(index) {
                loader.offer(part, &frame);
            }
            self.run_each(self.below.get(*output).map_or(&[], Vec::as_slice), loader, part, outbox);
            if *is_tapped && let (Some(tap), Some(outbox)) = (&self.tap, outbox) {
                let frame = loader.for_export().frame(part, &tap.schema, Reuse::Never);
                outbox.lock().push(frame);
            }
        }
        if let Some((_, part)) = task.parts.first() {
            self.run_each(&self.beside, loader, part, outbox);
        }
    }

    fn run_each(&self, riders: &[Rider], loader: &Loader<'_>, part: &Part, outbox: Option<&Outbox>) {
        let run = |rider: &Rider| {
            if !rider.has_failed.load(Relaxed) && caught(|| rider.run(loader, part, riders.len() > 1, outbox)).is_err()
            {
                rider.has_failed.store(true, Relaxed);
            }
        };
        if self.is_parallel {
            riders.par_iter().for_each(run);
        } else {
            for rider in riders {
                run(rider);
            }
        }
    }
}

impl Rider {
    fn run(&self, loader: &Loader<'_>, part: &Part, has_siblings: bool, outbox: Option<&Outbox>) -> Result<()> {
        let start = Instant::now();
        let store = loader.store;
        let task = self.context.assign(store, self.unsplit, None, vec![(self.context.leader, part.clone())])?;
        let has_riders = has_siblings || !self.riders.is_empty();
        let runner = Runner { context: &self.context, stage: &*self.stage, book: &self.book, loader, has_riders };
        let (result, frames) = runner.run(&task)?;
        self.book.enter(store, &result)?;
        self.book.add_riding_time(start.elapsed());
        self.riders.ride(&runner, &task, &result, frames, outbox);
        Ok(())
    }
}
