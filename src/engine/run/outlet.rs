//! Lets a table flow into its published file while its parts are made.
//!
//! A writer takes its frames in order, so here it is the writer that draws the tasks. When it asks for more, the next few
//! tasks run, and their parts of the table are loaded while the columns that the cuts decoded are still at hand. If
//! anything goes wrong with the file, the other tasks run as usual, and the file is written after the run.

use anyhow::Result;
use cutflow_table::write::at_once;
use cutflow_table::{Frame, PART_ROWS, Schema};
use parking_lot::Mutex;
use rayon::prelude::*;

use super::book::Obtained;
use super::job::Job;
use crate::engine::Engine;
use crate::graph::Id;
use crate::panics::caught;

pub type Frames<'a> = &'a mut (dyn Iterator<Item = Result<Frame>> + Send);

/// Takes tables as they are made.
pub trait Outlet: Sync {
    /// Gives a number for the table, if it wants this output of the instance.
    fn wants(&self, id: Id, output: &str) -> Option<usize>;

    /// It may stop at any point, and hears of no failure but through the frames.
    fn take(&self, engine: &Engine<'_>, table: usize, schema: &Schema, frames: Frames<'_>);
}

/// The one output of a job or its riders that flows to the outlet.
#[derive(Clone)]
pub struct Tap {
    pub table: usize,
    pub output: String,
    pub schema: Schema,
}

/// One task's frames for the outlet.
pub type Outbox = Mutex<Vec<Result<Frame>>>;

impl Job<'_> {
    /// Runs tasks for as long as the outlet draws them, and reports each few. Gives those that it did not draw.
    pub(super) fn stream(
        &self,
        engine: &Engine<'_>,
        outlet: &dyn Outlet,
        tap: &Tap,
        tasks: &[usize],
        report: &(dyn Fn(Vec<usize>, Result<Vec<Obtained>>) + Sync),
    ) -> Vec<usize> {
        let mut batches = tasks.chunks(at_once(&tap.schema, PART_ROWS));
        let run = |&task: &usize| {
            let outbox = Outbox::default();
            caught(|| self.run(&engine.store, task, Some(&outbox))).map(|result| (result, outbox.into_inner()))
        };
        let mut has_failed = false;
        let mut frames = batches.by_ref().flat_map(|batch| {
            let outcomes: Vec<_> =
                if has_failed { Vec::new() } else { batch.par_iter().with_max_len(1).map(run).collect() };
            match outcomes.into_iter().collect::<Result<(Vec<_>, Vec<_>)>>() {
                Ok((results, frames)) if !has_failed => {
                    report(batch.to_vec(), Ok(results));
                    return frames.into_iter().flatten().collect();
                }
                Ok(_) => {}
                Err(error) => report(batch.to_vec(), Err(error)),
            }
            has_failed = true;
            vec![Err(anyhow::anyhow!("its stage has failed"))]
        });
        outlet.take(engine, tap.table, &tap.schema, &mut frames);
        batches.flatten().copied().collect()
    }
}
