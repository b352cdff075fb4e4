//! One task of `fit_v0`: from the frames of some events to parts of candidates and a cut flow.

use cutflow_table::PART_ROWS;
use cutflow_vertex::{Batch, Candidates, Counts, Errors, Finder, Tracks};
use rayon::prelude::*;

use super::background::{Floats, Measured, Pairs, turned_field};
use super::columns::Recipe;
use super::fit_v0::FitV0;
use super::mixing::donors;
use super::pairing::{Grouped, Pairing};
use super::physics::{MOMENTUM, POSITION, covariance_columns};
use crate::shared::cut_flow::{CutFlow, Step};
use cutflow_api::prelude::*;

/// Tracks that one thread prepares together, and how many such groups are held at once.
const TRACKS_IN_GROUP: usize = 1024;
const GROUPS_AT_ONCE: usize = 8;
/// Batches of some 2,000 pairs that one thread takes together.
const BATCHES_IN_JOB: usize = 8;
/// Jobs whose candidates are held at once, which bounds the memory.
const JOBS_AT_ONCE: usize = 16;

const USABLE: &str = "usable_tracks";
const HAS_VERTEX: &str = "has_vertex";

pub fn run(settings: &FitV0, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let (mut frame, bounds) = (task.table("tracks")?.clone(), task.events("tracks")?);
    let id = settings.event.columns(frame.schema());
    let names = settings.stored_names(frame.schema(), &id);
    if !frame.has("track") {
        frame.set("track", bounds.windows(2).flat_map(|event| 0..(event[1] - event[0]) as i64).collect::<Vec<_>>());
    }

    let (charge, position, momentum) = (frame.floats("charge")?, vector(&frame, POSITION)?, vector(&frame, MOMENTUM)?);
    let covariance = covariance_columns().filter(|(.., name)| frame.has(name));
    let covariance = covariance.map(|(i, j, name)| Ok((i, j, frame.floats(&name)?))).collect::<Result<Vec<_>>>()?;
    let unknown_charges = charge.iter().filter(|charge| charge.is_nan()).count();
    let mut measured = Measured { charge, position, momentum, covariance };
    let (points, mut vertices) = primary_vertices(settings, task, bounds.len() - 1)?;
    let mut mixing = Vec::new();
    if settings.pairs == Pairs::Mixed {
        mixing = donors(&frame, &id, bounds, &vertices)?;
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
    let search = Search {
        settings,
        tracks: &frame,
        cuts: settings.cuts.named().into_iter().map(|(name, cut)| (name, cut, recipe(cut.columns()))).collect(),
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
    cuts: Vec<(String, &'a Expr, Recipe<'a>)>,
    output: Recipe<'a>,
    names: &'a [String],
}

impl Search<'_> {
    /// Stores the candidates a part at a time. Where the parts end does not depend on the number of threads.
    fn emit<'a>(&self, finders: impl Iterator<Item = Vec<Finder<'a>>>, out: &mut dyn Sink) -> Result<CutFlow> {
        let (empty, mut flow) = self.job(&[], &mut Batch::default())?;
        let (mut held, mut rows, mut parts) = (Vec::new(), 0, 0);
        for finders in finders {
            let batches = finders.iter().flat_map(|finder| (0..finder.batches()).map(move |number| (finder, number)));
            for round in batches.collect::<Vec<_>>().chunks(BATCHES_IN_JOB * JOBS_AT_ONCE) {
                let jobs = round.par_chunks(BATCHES_IN_JOB).map_init(Batch::default, |room, job| self.job(job, room));
                for result in jobs.collect::<Vec<_>>() {
                    let (frame, counted) = result?;
                    flow.add(&counted);
                    rows += frame.rows();
                    held.extend((frame.rows() > 0).then_some(frame));
                    if rows >= PART_ROWS {
                        out.table("table", Frame::concat(empty.schema(), &std::mem::take(&mut held))?)?;
                        (rows, parts) = (0, parts + 1);
                    }
                }
            }
        }
        if parts == 0 || !held.is_empty() {
            out.table("table", Frame::concat(empty.schema(), &held)?)?;
        }
        Ok(flow)
    }

    fn job(&self, batches: &[(&Finder<'_>, usize)], room: &mut Batch) -> Result<(Frame, CutFlow)> {
        let mut cuts: Vec<Step> = self.cuts.iter().map(|(name, ..)| Step::counted(name, 0)).collect();
        let mut ingredients = self.output.start();
        for (finder, number) in batches {
            let mut candidates = finder.find(*number, room);
            self.cut(&mut candidates, &mut cuts)?;
            self.output.gather(&mut ingredients, &candidates);
        }
        let flow = CutFlow(self.steps(std::mem::take(&mut room.counts)).chain(cuts).collect());
        Ok((self.output.finish(ingredients, self.tracks)?.select(self.names)?, flow))
    }

    /// Each cut's columns are computed only for the candidates that passed the one before.
    fn cut(&self, candidates: &mut Candidates<'_>, steps: &mut [Step]) -> Result<()> {
        for ((_, cut, recipe), step) in self.cuts.iter().zip(steps) {
            if candidates.count() == 0 {
                break;
            }
            let mut ingredients = recipe.start();
            recipe.gather(&mut ingredients, candidates);
            let passing = recipe.finish(ingredients, self.tracks)?.cut(cut)?;
            candidates.retain(&passing.mask.passing_rows());
            step.passed += candidates.count() as u64;
            step.unknown += passing.unknown as u64;
        }
        Ok(())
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
