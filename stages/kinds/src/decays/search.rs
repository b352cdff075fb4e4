//! Shares a task's combinations among the threads, fits and cuts them, and stores the candidates a part at a time.

use std::cell::Cell;
use std::ops::Range;

use cutflow_table::PART_ROWS;
use cutflow_vertex::{Batch, Candidates, Counts, Event, Finder, TooMany};
use rayon::prelude::*;

use super::inputs::Inputs;
use super::recipe::{Cut, Ingredients, Recipe, Schedule};
use super::request::{Request, Style};
use crate::shared::cut_flow::{CutFlow, Step};
use cutflow_api::prelude::*;

/// Tracks that one thread prepares together, and how many such groups are held at once.
const TRACKS_IN_GROUP: usize = 8192;
const GROUPS_AT_ONCE: usize = 8;
/// Batches of some 2,000 combinations that one thread takes together.
const BATCHES_IN_JOB: usize = 16;
/// Jobs whose candidates are held at once, which bounds the memory.
const JOBS_AT_ONCE: usize = 8;
/// The candidates that pass the first cut wait until there are so many, since each use of a cut has a fixed cost.
const POOLED: usize = 1024;

thread_local! {
    /// Kept from job to job, since clearing a new one takes as long as some thousand fits.
    static ROOM: Cell<Batch> = Cell::default();
}

/// Runs of events that end as soon as they have enough tracks.
pub fn groups<'a, 'b>(events: &'a [Event<'b>]) -> Vec<&'a [Event<'b>]> {
    let mut tracks = 0;
    let ends_group = |event: &Event<'_>| {
        if tracks >= TRACKS_IN_GROUP {
            tracks = 0;
        }
        tracks += event.products.iter().map(|rows| rows.len()).sum::<usize>();
        tracks >= TRACKS_IN_GROUP
    };
    events.split_inclusive(ends_group).collect()
}

pub struct Search<'a> {
    pub request: &'a Request<'a>,
    pub inputs: &'a Inputs<'a>,
    pub schedule: &'a Schedule<'a>,
    pub output: &'a Recipe<'a>,
    pub names: &'a [String],
}

/// Some batches of one finder.
struct Job<'a> {
    finder: &'a Finder<'a>,
    batches: Range<usize>,
}

/// What a job has found.
struct Found {
    frame: Frame,
    /// A step for each of [`Schedule::on_candidates`].
    cuts: CutFlow,
    counts: Counts,
}

impl Search<'_> {
    /// Where the parts end does not depend on the number of threads. `too_many` describes [`TooMany`].
    pub fn emit(
        &self,
        events: &[Event<'_>],
        out: &mut dyn Sink,
        too_many: impl Fn(u32) -> anyhow::Error,
    ) -> Result<(CutFlow, Counts)> {
        let tracks = self.inputs.tracks(self.request);
        let vertices = self.inputs.primaries.vertices();
        let empty = self.frame(self.output.start())?;
        let mut cuts = self.no_cuts_passed();
        let mut counts = Counts::default();
        let mut held = Vec::new();
        let mut rows = 0;
        let mut has_stored = false;
        for groups in groups(events).chunks(GROUPS_AT_ONCE) {
            let finders: Vec<_> =
                groups.par_iter().map(|events| Finder::new(&self.inputs.setup, &tracks, &vertices, events)).collect();
            let mut jobs = Vec::new();
            for finder in &finders {
                let finder = finder.as_ref().map_err(|&TooMany(row)| too_many(row))?;
                counts += finder.counts();
                for first in (0..finder.batches()).step_by(BATCHES_IN_JOB) {
                    jobs.push(Job { finder, batches: first..finder.batches().min(first + BATCHES_IN_JOB) });
                }
            }
            for round in jobs.chunks(JOBS_AT_ONCE.max(rayon::current_num_threads())) {
                let results: Vec<_> = round.par_iter().map(|job| self.run(job)).collect();
                for found in results {
                    let found = found?;
                    cuts.add(&found.cuts);
                    counts += found.counts;
                    rows += found.frame.rows();
                    if found.frame.rows() > 0 {
                        held.push(found.frame);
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
        Ok((self.flow(counts, cuts.0), counts))
    }

    fn run(&self, job: &Job<'_>) -> Result<Found> {
        let Schedule { on_measured, on_estimates, on_fits, .. } = self.schedule;
        let mut ingredients = self.output.start();
        let mut cuts = self.no_cuts_passed();
        let (measured_steps, steps) = cuts.0.split_at_mut(on_measured.len());
        let (estimated_steps, fitted_steps) = steps.split_at_mut(on_estimates.len());
        let mut room = ROOM.take();
        let mut pool = Batch::default();
        for number in job.batches.clone() {
            let mut candidates = job.finder.find(number, &mut room);
            self.apply(on_measured, &mut candidates, measured_steps)?;
            if !on_estimates.is_empty() {
                candidates.estimate();
                self.apply(on_estimates, &mut candidates, estimated_steps)?;
            }
            candidates.fit();
            let Some((first, others)) = on_fits.split_first() else {
                self.output.gather(&mut ingredients, &candidates);
                continue;
            };
            candidates.add_to(&mut pool, &self.passing(first, &candidates, &mut fitted_steps[0])?);
            if pool.len() >= POOLED || number + 1 == job.batches.end {
                let mut pooled = job.finder.candidates(&mut pool);
                self.apply(others, &mut pooled, &mut fitted_steps[1..])?;
                self.output.gather(&mut ingredients, &pooled);
                pooled.retain(&[]);
            }
        }
        let counts = std::mem::take(&mut room.counts);
        ROOM.set(room);
        Ok(Found { frame: self.frame(ingredients)?, cuts, counts })
    }

    fn apply(&self, cuts: &[Cut<'_>], candidates: &mut Candidates<'_>, steps: &mut [Step]) -> Result<()> {
        for (cut, step) in cuts.iter().zip(steps) {
            candidates.retain(&self.passing(cut, candidates, step)?);
        }
        Ok(())
    }

    /// A cut's columns are computed only for the candidates that reach it.
    fn passing(&self, cut: &Cut<'_>, candidates: &Candidates<'_>, step: &mut Step) -> Result<Vec<u32>> {
        if candidates.count() == 0 {
            return Ok(Vec::new());
        }
        let mut ingredients = cut.recipe.start();
        cut.recipe.gather(&mut ingredients, candidates);
        let passing = cut.recipe.finish(ingredients, self.inputs)?.cuts.remove(0);
        step.passed += passing.mask.passing() as u64;
        step.unknown += passing.unknown as u64;
        Ok(passing.mask.passing_rows())
    }

    fn no_cuts_passed(&self) -> CutFlow {
        CutFlow(self.schedule.on_candidates().map(|cut| Step::counted(&cut.name, 0)).collect())
    }

    fn frame(&self, ingredients: Ingredients) -> Result<Frame> {
        let mut frame = Frame::new(ingredients.rows);
        for (name, column) in self.names.iter().zip(self.output.finish(ingredients, self.inputs)?.values) {
            frame.set(name, column);
        }
        Ok(frame)
    }

    /// Puts the finder's steps and the cuts in the order in which they were applied.
    fn flow(&self, counts: Counts, mut cuts: Vec<Step>) -> CutFlow {
        let Request { style, min_dca, max_dr, min_flight, roles, .. } = self.request;
        let mut steps = Vec::new();
        if !min_dca.is_empty() {
            steps.push(Step::counted("min_dca", counts.displaced));
        }
        let is_pair = roles.len() == 2;
        if *style == Style::Decay {
            // Of more than two products, those that are far apart are never listed, and so not told from the rest.
            let name = match (is_pair, max_dr, min_flight) {
                (false, _, Some(_)) => "min_flight",
                (false, Some(_), None) => "max_dr",
                _ => "distinct_tracks",
            };
            steps.push(Step::counted(name, counts.distinct));
        }
        steps.push(Step::counted("closest_approach", counts.approached));
        if is_pair && max_dr.is_some() {
            steps.push(Step::counted("max_dr", counts.close));
        }
        if is_pair && min_flight.is_some() {
            steps.push(Step::counted("min_flight", counts.away));
        }
        let after_fit = cuts.split_off(cuts.len() - self.schedule.on_fits.len());
        steps.extend(cuts);
        if *style == Style::V0 {
            steps.push(Step::counted("not_parallel", counts.not_parallel));
        }
        steps.push(Step::counted("has_errors", counts.has_errors));
        if self.inputs.setup.tries_again {
            steps.push(Step::counted("compatible", counts.compatible));
        }
        steps.push(Step::counted("converged", counts.converged));
        steps.extend(after_fit);
        CutFlow(steps)
    }
}
