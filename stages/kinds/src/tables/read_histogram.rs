//! `read` with `histogram`: a ROOT histogram, profile, efficiency or graph, summed over the files.

use std::path::Path;

use cutflow_api::FileFault;
use cutflow_api::histogram::{Histogram, Layout, Storage};
use cutflow_api::prelude::*;
use cutflow_table::read::{list_histograms, read_histogram};
use cutflow_table::root_histogram::{Graph, Missing, Object, Statistic, Total};
use rayon::prelude::*;

use super::read_efficiency;

/// While all the files' histograms are no larger than this, each is cached, so that a new file costs only that file.
/// Larger ones take as long to read from the cache as from their files, and are summed in one task as they are read.
const MAX_CACHED_BYTES: usize = 16 << 20;
/// How much is read before it is added. A first histogram that is nearly empty says little of the others' size.
const BYTES_PER_THREAD: usize = 2 << 20;
const MAX_BYTES_AT_ONCE: usize = 1 << 30;
const MIN_BYTES: usize = 64 << 10;

pub(super) fn plan(name: &str, plan: &mut Plan<'_>) {
    let first = &plan.files[0];
    let mut object = match read(first, name) {
        Ok(object) => object,
        Err(error) => return plan.mistake("histogram", format_args!("{}: {error:#}", first.display())),
    };
    // One that is filled by label has no labels while it is empty.
    if object.is_empty() {
        let mut others = plan.files[1..].iter().map_while(|file| read_histogram(file, name).ok());
        if let Some(filled) = others.find(|other| !other.is_empty()) {
            let mut total = Total::new(object);
            // The run says so if they do not add up.
            let _ = total.add(filled);
            object = total.finish();
        }
    }
    if bytes(&object) * plan.files.len() <= MAX_CACHED_BYTES {
        plan.by_files();
        plan.work.has_quick_tasks = true;
    }
    match &object {
        Object::Histogram(histogram) => plan.histogram_output("table", Layout::of(histogram)),
        Object::Profile(profile) => {
            plan.histogram_output("table", Layout { content: profile.content(), ..Layout::of(&profile.values) });
        }
        Object::Efficiency(efficiency) => read_efficiency::plan(efficiency, plan),
        Object::Graph(graph) => plan.output("table", points(graph).schema().clone()),
    }
}

fn bytes(object: &Object) -> usize {
    let of = |histogram: &Histogram| match &histogram.groups[0].cells {
        Storage::Dense(cells) => size_of_val(cells.as_slice()),
        Storage::Sparse(filled) => size_of_val(filled.as_slice()),
    };
    match object {
        Object::Histogram(histogram) => of(histogram),
        Object::Profile(profile) => 2 * of(&profile.values),
        Object::Efficiency(efficiency) => 2 * of(&efficiency.total),
        Object::Graph(graph) => graph.points() * graph.columns.len() * size_of::<f64>(),
    }
}

/// Reads one file's histogram. If there is none of that name, the error suggests the nearest.
pub fn read(file: &Path, name: &str) -> Result<Object> {
    match read_histogram(file, name) {
        Err(error) if error.is::<Missing>() => {
            let listed = list_histograms(file, drop)?;
            ensure!(!listed.is_empty(), "it holds no histograms");
            // People often leave out the folders.
            if let Some(found) = listed.iter().find(|found| found.path.ends_with(&format!("/{name}"))) {
                bail!("it has no histogram `{name}`. Did you mean `{}`?", found.path);
            }
            bail!(cutflow_expr::unknown_name("histogram", name, listed.iter().map(|found| &found.path)))
        }
        other => other,
    }
}

/// A task has one file or all of them.
pub(super) fn run(name: &str, task: &Task, out: &mut dyn Sink) -> Result<()> {
    if let [only] = task.files.as_slice() {
        return out.partial(&read(only, name)?);
    }
    let read = |file: usize| read(&task.files[file], name).map_err(|cause| FileFault::at([file], cause));
    out.partial(&sum(task.files.len(), &read)?)
}

pub(super) fn merge(partials: &Partials<'_>, out: &mut dyn Sink) -> Result<()> {
    let total = sum(partials.count(), &|task| Ok(postcard::from_bytes(&partials.bytes(task)?)?))?;
    if let Object::Efficiency(efficiency) = &total
        && let Statistic::Other(name) = &efficiency.statistic
    {
        out.warn(format!("the TEfficiency asks for {name}, and has got Clopper and Pearson's intervals instead"));
    }
    match Finished::of(total)? {
        Finished { table, histogram: Some(histogram) } => out.histogram_with("table", &histogram, table),
        Finished { table, histogram: None } => out.table("table", table),
    }
}

/// What a stored object is to the stages.
pub struct Finished {
    pub table: Frame,
    /// A graph is a table alone.
    pub histogram: Option<Histogram>,
}

impl Finished {
    pub fn of(object: Object) -> Result<Self> {
        let mut histogram = match object {
            Object::Histogram(histogram) => histogram,
            Object::Profile(profile) => profile.means()?,
            Object::Efficiency(efficiency) => return read_efficiency::finished(&efficiency),
            Object::Graph(graph) => return Ok(Self { table: points(&graph), histogram: None }),
        };
        let cell_count = histogram.cell_count();
        let cells = &mut histogram.groups[0].cells;
        if let Storage::Sparse(filled) = cells {
            *cells = Storage::from_filled(cell_count, std::mem::take(filled));
        }
        Ok(Self { table: Layout::of(&histogram).table(&histogram)?, histogram: Some(histogram) })
    }
}

/// Reads a few at a time on all threads, and adds them in their order.
fn sum(files: usize, get: &(dyn Fn(usize) -> Result<Object> + Sync)) -> Result<Object> {
    let first = get(0)?;
    let size = bytes(&first).max(MIN_BYTES);
    let at_once =
        (rayon::current_num_threads() * BYTES_PER_THREAD.div_ceil(size)).min(MAX_BYTES_AT_ONCE.div_ceil(size));
    let mut total = Total::new(first);
    for start in (1..files).step_by(at_once) {
        let batch: Vec<Result<Object>> = (start..files.min(start + at_once)).into_par_iter().map(get).collect();
        for (file, object) in (start..).zip(batch) {
            total.add(object?).map_err(|cause| FileFault::at([0, file], cause.context("they cannot be added")))?;
        }
    }
    Ok(total.finish())
}

fn points(graph: &Graph) -> Frame {
    let mut frame = Frame::new(graph.points());
    for (name, values) in &graph.columns {
        frame = frame.with(name, values.clone());
    }
    frame
}
