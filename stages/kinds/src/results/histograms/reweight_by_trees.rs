//! `reweight` without bins: trees learn the ratio of the two samples' densities.

use std::borrow::Cow;

use cutflow_api::events::{EventKey, FILE};
use cutflow_api::prelude::*;
use cutflow_learn::reweighting::{Weighted, reweight};
use cutflow_learn::{Folds, check_finite, order_by_name};

use super::per_axis::entry_path;
use crate::learning::inputs;

const FOLDS: usize = 3;
const MAX_FOLDS: usize = 20;
/// The run warns if the table reaches a smaller share of the target.
const LEAST_REACHED: f64 = 0.85;
/// The run warns if a smaller share of the table's effective rows is left.
const LEAST_KEPT: f64 = 0.1;

pub struct ByTrees<'a> {
    pub columns: &'a [Expr],
    pub folds: Option<usize>,
    pub event: &'a Event,
    pub seed: u64,
}

/// What is read of one input.
struct TrainingRows<'a> {
    columns: Vec<Cow<'a, [f64]>>,
    weights: Cow<'a, [f64]>,
    events: Vec<u64>,
}

impl ByTrees<'_> {
    pub fn plan(&self, plan: &mut Plan<'_>) {
        let mut columns: Vec<String> = Vec::new();
        for (position, column) in self.columns.iter().enumerate() {
            plan.number("target", column, &entry_path("column", position, self.columns.len()));
            for name in column.columns() {
                if !columns.iter().any(|known| known == name) {
                    columns.push(name.to_owned());
                }
            }
        }
        let has_folds = self.folds.is_none_or(|folds| (2..=MAX_FOLDS).contains(&folds));
        plan.require(has_folds, "folds", format_args!("give from 2 to {MAX_FOLDS} folds"));
        // In a table without an id, each row stands alone.
        let none = Event::Columns(vec!["none".into()]);
        let event = if self.event.find(plan, "table").is_some() { self.event } else { &none };
        let id = event.plan(plan, "table");
        let marks_files = plan.events("table").numbers_files && id.iter().any(|column| column == FILE);
        let id = EventKey { columns: id, marks_files }.form();
        plan.output("map", Shape::model(columns, id, self.event.declared().is_none()));
    }

    /// Gives the new weights, and the output `map`.
    pub fn run(
        &self,
        task: &Task,
        weight: Option<&Expr>,
        target_weight: Option<&Expr>,
        out: &mut dyn Sink,
    ) -> Result<Vec<f64>> {
        let names: Vec<String> = self.columns.iter().map(Expr::to_string).collect();
        let id = task.event_id("table")?.form();
        let table = self.read(task.table("table")?, weight, &id, &names).context("in `table`")?;
        let target = self.read(task.table("target")?, target_weight, &[], &names).context("in `target`")?;
        let folds = Folds { event: id, own_id: self.event.declared().is_none(), seed: self.seed };
        let count = self.folds.unwrap_or(FOLDS);
        let Some(found) = reweight(&table.weighted(), &target.weighted(), &names, count, folds) else {
            bail!(
                "the {} rows of `table` and the {} of `target` have too few events, or too little positive weight, to train \
                 trees in {count} folds. Give `bins` or `edges` to match histograms",
                table.weights.len(),
                target.weights.len()
            );
        };
        if found.reached < LEAST_REACHED {
            let missed = 100.0 * (1.0 - found.reached);
            out.warn(format!(
                "about {missed:.0}% of `target` lies where `table` has next to no rows, and cannot be matched"
            ));
        }
        let weights: Vec<f64> =
            found.factors.iter().zip(&*table.weights).map(|(factor, weight)| factor * weight).collect();
        let [before, after] = [&table.weights[..], &weights].map(effective_rows);
        if after < LEAST_KEPT * before {
            out.warn(format!(
                "the new weights vary so much that `table` is worth {after:.0} rows, where it was worth {before:.0}"
            ));
        }
        out.blob("map", found.map.to_json())?;
        Ok(weights)
    }

    fn read<'a>(
        &self,
        frame: &'a Frame,
        weight: Option<&Expr>,
        id: &[String],
        names: &[String],
    ) -> Result<TrainingRows<'a>> {
        let columns = inputs::features(frame, self.columns)?;
        for (name, values) in names.iter().zip(&columns) {
            check_finite(name, values)?;
        }
        let weights = match weight {
            Some(weight) => {
                let weights = frame.evaluate_floats(weight)?;
                check_finite(&weight.to_string(), &weights)?;
                weights
            }
            None => vec![1.0; frame.rows()].into(),
        };
        let events = inputs::event_hashes(frame, id, &columns, &order_by_name(names))?;
        Ok(TrainingRows { columns, weights, events })
    }
}

impl TrainingRows<'_> {
    fn weighted(&self) -> Weighted<'_> {
        Weighted {
            columns: self.columns.iter().map(AsRef::as_ref).collect(),
            weights: &self.weights,
            events: &self.events,
        }
    }
}

fn effective_rows(weights: &[f64]) -> f64 {
    let sum: f64 = weights.iter().sum();
    sum * sum / weights.iter().map(|weight| weight * weight).sum::<f64>()
}
