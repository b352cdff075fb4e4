//! One task of `fit_v0`: from the frames of some events to parts of candidates and a cut flow.

use std::cell::Cell;
use std::ops::Range;

use cutflow_table::PART_ROWS;
use cutflow_vertex::{Batch, Candidates, Counts, Errors, Finder, Tracks};
use rayon::prelude::*;

use super::background::{Floats, Measured, Pairs, turned_field};
use super::columns::{Ingredients, Recipe};
use super::fit_v0::FitV0;
use super::mixing::donors;
use super::pairing::{Grouped, Pairing};
use super::physics::{MOMENTUM, POSITION, covariance_columns};
use crate::shared::cut_flow::{CutFlow, Step};
use cutflow_api::prelude::*;

/// Tracks that one thread prepares together, and how many such groups are held at once.
const TRACKS_IN_GROUP: usize = 8192;
const GROUPS_AT_ONCE: usize = 8;
/// Batches of some 2,000 pairs that one thread takes together.
const BATCHES_IN_JOB: usize = 16;
/// Jobs whose candidates are held at once, which bounds the memory.
const JOBS_AT_ONCE: usize = 8;
/// The candidates that pass the first cut wait until there are so many, since each use of a cut has a fixed cost.
const POOLED: usize = 1024;

thread_local! {
    /// Kept from job to job, since clearing a new one takes as long as some thousand fits.
    static ROOM: Cell<Batch> = Cell::default();
}

const USABLE: &str = "usable_tracks";
const HAS_VERTEX: &str = "has_vertex";

pub fn run(settings: &FitV0, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let (mut frame, bounds) = (task.table("tracks")?.clone(), task.events("tracks")?);
    let key = task.event_id("tracks")?;
    let id = key.columns.clone();
    let names = settings.stored_names(frame.schema(), &id);
    if !frame.has("track") {
        let mut numbers = Vec::with_capacity(frame.rows());
        for event in bounds.windows(2) {
            numbers.extend(0..(event[1] - event[0]) as i64);
        }
        frame.set("track", numbers);
    }

    let (charge, position, momentum) = (frame.floats("charge")?, vector(&frame, POSITION)?, vector(&frame, MOMENTUM)?);
    let covariance = covariance_columns().filter(|(.., name)| frame.has(name));
    let covariance = covariance.map(|(i, j, name)| Ok((i, j, frame.floats(&name)?))).collect::<Result<Vec<_>>>()?;
    let unknown_charges = charge.iter().filter(|charge| charge.is_nan()).count();
    let mut measured = Measured { charge, position, momentum, covariance };
    let (points, mut vertices) = primary_vertices(settings, task, bounds.len() - 1)?;
    let mut mixing = Vec::new();
    if settings.pairs == Pairs::Mixed {
        mixing = donors(&frame, &key.form(), bounds, &vertices)?;
    }
    let mut pairing = pair(settings, bounds, &mixing, &mut measured, &mut vertices, &points);
    let Measured { charge, position, momentum, covariance } = &measured;
    let errors = errors(settings, covariance, out);
    let tracks = Tracks { charge, position: slices(position), momentum: slices(momentum), errors };

    pairing.keep_usable(USABLE, &tracks.usable());
    for (daughter, name, condition) in [(0, "positive", &settings.positive), (1, "negative", &settings.negative)] {
        if let Some(condition) = condition {
            pairing.identify(name, daughter, &frame.test(condition)?);
        }
    }
    let events = pairing.with_vertices(&vertices, |row| describe_event(&frame, &id, row))?;
    let pairs = events.iter().map(|event| pairing.pairs(event.positive, event.negative)).sum();

    let setup = settings.setup();
    let prepare = |events: &&[_]| Finder::new(&setup, &tracks, slices(&points), events);
    let groups = groups(&events);
    let finders = groups.chunks(GROUPS_AT_ONCE).map(|groups| groups.par_iter().map(prepare).collect());
    let recipe = |wanted| Recipe::new(wanted, &settings.define, &id);
    let cut = |(name, condition)| Cut { name, condition, recipe: recipe(Expr::columns(condition)) };
    let search = Search {
        settings,
        tracks: &frame,
        cuts: settings.cuts.named().into_iter().map(cut).collect(),
        output: recipe(names.iter().map(String::as_str).collect()),
        names: &names,
    };
    let fitting = search.emit(finders, out)?;
    let flow = CutFlow([&pairing.steps[..], &[Step::counted(HAS_VERTEX, pairs)], &fitting.0].concat());
    out.partial(&(flow, unknown_charges))
}

/// Chooses the daughters as `pairs` says, and moves the negative ones if it says so.
fn pair(
    settings: &FitV0,
    events: &[usize],
    donors: &[Option<usize>],
    tracks: &mut Measured<'_>,
    vertices: &mut Grouped,
    points: &[Floats<'_>; 3],
) -> Pairing {
    match settings.pairs {
        Pairs::Opposite => Pairing::opposite(events, &tracks.charge, None),
        Pairs::SameSign => {
            *vertices = vertices.doubled();
            Pairing::same_sign(events, &tracks.charge)
        }
        Pairs::Rotated => {
            let pairing = Pairing::opposite(events, &tracks.charge, None);
            let field_sign = turned_field(settings.field, settings.beam).unwrap_or(1.0);
            tracks.turn(&pairing.daughters[1], settings.beam, field_sign, vertices, points);
            pairing
        }
        Pairs::Mixed => {
            let pairing = Pairing::opposite(events, &tracks.charge, Some(donors));
            tracks.shift(&pairing.daughters[1], donors, vertices, points);
            pairing
        }
    }
}

pub fn warnings(flow: &CutFlow, pairs: Pairs) -> impl Iterator<Item = String> {
    let lost = |name: &str, why: &str| {
        let steps = flow.0.windows(2).find(|steps| steps[1].name == name)?;
        let lost = steps[0].passed - steps[1].passed;
        (lost > 0).then(|| format!("{lost} of {} pairs are left out: {why}", steps[0].passed))
    };
    let no_pairs = flow.0.first().filter(|step| step.passed == 0);
    let lack = match pairs {
        Pairs::Opposite | Pairs::Rotated => "no event has tracks of both charges",
        Pairs::SameSign => "no event has two tracks of one charge",
        Pairs::Mixed => "no two events have a vertex and tracks of opposite charge",
    };
    let warnings = [
        lost(USABLE, "a track has a value that is missing or infinite, no momentum, or an impossible covariance"),
        lost(HAS_VERTEX, "their event has no primary vertex"),
        no_pairs.map_or_else(|| flow.warning(), |_| Some(lack.to_owned())),
    ];
    warnings.into_iter().flatten()
}

/// Runs of events that end as soon as they have enough tracks.
fn groups<'a, 'b>(events: &'a [cutflow_vertex::Event<'b>]) -> Vec<&'a [cutflow_vertex::Event<'b>]> {
    let mut tracks = 0;
    let ends_group = |event: &cutflow_vertex::Event<'_>| {
        tracks = if tracks < TRACKS_IN_GROUP { tracks } else { 0 } + event.positive.len() + event.negative.len();
        tracks >= TRACKS_IN_GROUP
    };
    events.split_inclusive(ends_group).collect()
}

fn vector<'a>(frame: &'a Frame, [x, y, z]: [&str; 3]) -> Result<[Floats<'a>; 3]> {
    Ok([frame.floats(x)?, frame.floats(y)?, frame.floats(z)?])
}

fn slices<'a>(vector: &'a [Floats<'_>; 3]) -> [&'a [f64]; 3] {
    vector.each_ref().map(|column| &**column)
}

fn errors<'a>(settings: &FitV0, covariance: &'a [(usize, usize, Floats<'_>)], out: &mut dyn Sink) -> Errors<'a> {
    match settings.resolution {
        Some(resolution) if covariance.is_empty() => return Errors::Resolution(resolution.into()),
        Some(_) => out.warn("`resolution` is not used, because the tracks have a covariance".to_owned()),
        None => {}
    }
    let mut matrix = Box::new([[None; 6]; 6]);
    covariance.iter().for_each(|(i, j, column)| matrix[*i][*j] = Some(&**column));
    Errors::Covariance(matrix)
}

/// The vertices' coordinates, and each event's rows in them. A vertex that is not finite counts as none.
fn primary_vertices<'a>(settings: &FitV0, task: &'a Task, events: usize) -> Result<([Floats<'a>; 3], Grouped)> {
    if let Some(point) = settings.primary_vertex {
        return Ok((point.map(|value| vec![value].into()), Grouped::repeated(events)));
    }
    let points = vector(task.table("vertices")?, POSITION)?;
    let is_finite = |row: usize| points.iter().map(|column| column[row] * column[row]).sum::<f64>().is_finite();
    let vertices = Grouped::new(task.events("vertices")?, is_finite);
    Ok((points, vertices))
}

fn describe_event(tracks: &Frame, id: &[String], row: usize) -> String {
    let columns = tracks.columns().filter(|(field, _)| id.contains(&field.name));
    columns.map(|(field, column)| format!("`{}` = {}", field.name, column.get(row))).collect::<Vec<_>>().join(" and ")
}

struct Search<'a> {
    settings: &'a FitV0,
    tracks: &'a Frame,
    cuts: Vec<Cut<'a>>,
    output: Recipe<'a>,
    names: &'a [String],
}

struct Cut<'a> {
    name: String,
    condition: &'a Expr,
    recipe: Recipe<'a>,
}

/// Some batches of one finder.
struct Job<'a> {
    finder: &'a Finder<'a>,
    batches: Range<usize>,
}

/// What a job has found so far.
struct Found {
    ingredients: Ingredients,
    /// One for each cut.
    steps: Vec<Step>,
}

impl Search<'_> {
    /// Stores the candidates a part at a time. Where the parts end does not depend on the number of threads.
    fn emit<'a>(&self, finders: impl Iterator<Item = Vec<Finder<'a>>>, out: &mut dyn Sink) -> Result<CutFlow> {
        let (empty, mut flow) = self.finish(self.nothing_found(), Counts::default())?;
        let mut held = Vec::new();
        let mut rows = 0;
        let mut has_stored = false;
        for finders in finders {
            let mut jobs = Vec::new();
            for finder in &finders {
                for first in (0..finder.batches()).step_by(BATCHES_IN_JOB) {
                    jobs.push(Job { finder, batches: first..finder.batches().min(first + BATCHES_IN_JOB) });
                }
            }
            for round in jobs.chunks(JOBS_AT_ONCE.max(rayon::current_num_threads())) {
                let results: Vec<_> = round.par_iter().map(|job| self.run(job)).collect();
                for result in results {
                    let (frame, counted) = result?;
                    flow.add(&counted);
                    rows += frame.rows();
                    if frame.rows() > 0 {
                        held.push(frame);
                    }
                    if rows >= PART_ROWS {
                        out.table("table", Frame::concat(empty.schema(), &std::mem::take(&mut held))?)?;
                        rows = 0;
                        has_stored = true;
                    }
                }
            }
        }
        if !has_stored || !held.is_empty() {
            out.table("table", Frame::concat(empty.schema(), &held)?)?;
        }
        Ok(flow)
    }

    fn run(&self, job: &Job<'_>) -> Result<(Frame, CutFlow)> {
        let mut found = self.nothing_found();
        let mut room = ROOM.take();
        let mut pool = Batch::default();
        for number in job.batches.clone() {
            let candidates = job.finder.find(number, &mut room);
            let Some(first) = self.cuts.first() else {
                self.output.gather(&mut found.ingredients, &candidates);
                continue;
            };
            candidates.add_to(&mut pool, &self.passing(first, &candidates, &mut found.steps[0])?);
            if pool.pairs() >= POOLED || number + 1 == job.batches.end {
                let mut pooled = job.finder.candidates(&mut pool);
                for (cut, step) in self.cuts.iter().zip(&mut found.steps).skip(1) {
                    pooled.retain(&self.passing(cut, &pooled, step)?);
                }
                self.output.gather(&mut found.ingredients, &pooled);
                pooled.retain(&[]);
            }
        }
        let counts = std::mem::take(&mut room.counts);
        ROOM.set(room);
        self.finish(found, counts)
    }

    /// A cut's columns are computed only for the candidates that reach it.
    fn passing(&self, cut: &Cut<'_>, candidates: &Candidates<'_>, step: &mut Step) -> Result<Vec<u32>> {
        if candidates.count() == 0 {
            return Ok(Vec::new());
        }
        let mut ingredients = cut.recipe.start();
        cut.recipe.gather(&mut ingredients, candidates);
        let passing = cut.recipe.finish(ingredients, self.tracks)?.cut(cut.condition)?;
        step.passed += passing.mask.passing() as u64;
        step.unknown += passing.unknown as u64;
        Ok(passing.mask.passing_rows())
    }

    fn nothing_found(&self) -> Found {
        let steps = self.cuts.iter().map(|cut| Step::counted(&cut.name, 0)).collect();
        Found { ingredients: self.output.start(), steps }
    }

    fn finish(&self, found: Found, counts: Counts) -> Result<(Frame, CutFlow)> {
        let frame = self.output.finish(found.ingredients, self.tracks)?.select(self.names)?;
        Ok((frame, CutFlow(self.steps(counts).chain(found.steps).collect())))
    }

    fn steps(&self, counts: Counts) -> impl Iterator<Item = Step> {
        let steps = [
            (!self.settings.min_dca.is_empty()).then_some(("min_dca", counts.displaced)),
            Some(("closest_approach", counts.approached)),
            self.settings.max_dr.map(|_| ("max_dr", counts.close)),
            Some(("not_parallel", counts.not_parallel)),
            Some(("has_errors", counts.has_errors)),
            Some(("converged", counts.converged)),
        ];
        steps.into_iter().flatten().map(|(name, passed)| Step::counted(name, passed))
    }
}
