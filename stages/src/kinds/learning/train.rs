//! `train`: fits a classifier, and reports how it went.

use cutflow_figure::markup::literal;
use cutflow_learn::{Diagnostics, Error, Folds, Sample, Trained};

use super::inputs;
use super::mixture::Classes;
use super::review::{FIGURES, Mass, Review};
use super::train_settings::Train;
use crate::prelude::*;

impl Kind for Train {
    const NAME: &'static str = "train";
    const INPUTS: &'static [Port] = &[Port::table("table", "The labelled rows.")];
    const OUTPUTS: &'static [Port] = &[
        Port::model("model", "The classifier, for `score`."),
        Port::table(
            "history",
            "For each `cycle` or tree: the training `loss`, the `validation_loss`, and whether it was `kept` as the model.",
        ),
        Port::table(
            "importance",
            "For each `feature`, its `importance`: the AUC lost by shuffling it. The highest comes first.",
        ),
        Port::table(
            "summary",
            "The `auc` on held-out events, the `train_auc`, the p-values of the overtraining test (`p_true`, `p_false`), \
             whether the model is `overtrained`, and the `cycles` or trees that it had. With `folds`, a row for each `fold`.",
        ),
        Port::table(
            "distributions",
            "For a network, after each `cycle` and for each `label`, a histogram of the `score`: its bins from `low` to \
             `high`, and their `count`. It is of the held-out rows, or without them of the training rows.",
        ),
        Port::figure("figure", "The figures below, side by side."),
        Port::figure("overtraining", "Each class's scores, in the training rows and the held-out ones."),
        Port::figure("roc", "The share of the false rows kept against that of the true rows."),
        Port::figure("ranking", "The importance of the features."),
        Port::figure("correlations", "The rank correlations of the features, the `mass` and the score, in each class."),
        Port::figure(
            "sculpting",
            "With a `mass`: the share of the false rows that three cuts on the score keep, against it.",
        )
        .optional(),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let features: Vec<_> =
            self.features.iter().enumerate().map(|(i, feature)| (format!("features.{i}"), feature)).collect();
        let mut reads = inputs::plan_features(plan, &features, self.classes().label);
        self.classes().plan(plan);
        let id = if self.divides_events() { self.event.plan(plan, "table") } else { Vec::new() };
        reads.extend(id.into_iter().filter(|_| self.folds.is_some()));
        self.check(plan);
        plan.output("model", Shape::Model { reads });
        for (output, table) in self.tables(&[], &[]) {
            plan.output(output, table.schema().clone());
        }
        ["figure"].into_iter().chain(FIGURES).for_each(|output| plan.output(output, Shape::Figure));
        if let Some(mass) = self.mass(plan.schema("table")) {
            plan.number("table", &mass, "mass");
            plan.output("sculpting", Shape::Figure);
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let id = self.event.columns(table.schema());
        let (sample, mass) = self.sample(table, self.divides_events().then_some(&id))?;
        let names: Vec<String> = self.features.iter().map(Expr::to_string).collect();
        let folds = self.folds.map(|count| (count, Folds { event: id, seed: self.seed }));
        let trained =
            cutflow_learn::train(&sample, &names, &self.method(table.rows()), self.validation, folds, self.seed);
        let trained = match trained {
            Err(lack @ (Error::NoRows | Error::EmptyClass { .. } | Error::NoWeight { .. })) if self.allow_empty => {
                out.warn(format!("every row will be scored 0.5, since {lack}"));
                Trained::blank(&names)
            }
            trained => trained?,
        };

        for (name, _) in names
            .iter()
            .zip(&sample.features)
            .filter(|(_, values)| values.len() > 1 && values.iter().all(|&x| x == values[0]))
        {
            out.warn(format!("the feature `{name}` is the same in every row, so it tells nothing"));
        }
        if let Some(Diagnostics { train_auc, auc, .. }) = trained.diagnostics.iter().find(|fold| fold.overtrained()) {
            out.warn(format!(
                "the model is overtrained: its AUC is {train_auc:.4} on its training rows and {auc:.4} on other events"
            ));
        }
        self.tables(&trained.history, &trained.diagnostics)
            .into_iter()
            .try_for_each(|(output, table)| out.table(output, table))?;
        Review { sample: &sample, trained: &trained, ranked: &self.ranked(&trained.diagnostics), mass }.publish(out)?;
        out.blob("model", trained.model.to_json())
    }
}

impl Train {
    fn divides_events(&self) -> bool {
        self.validation > 0.0 || self.folds.is_some()
    }

    fn sample(&self, table: &Frame, id: Option<&[String]>) -> Result<(Sample, Option<Mass>)> {
        let Classes { label, weight, .. } = self.classes();
        let (table, sample, off_peak) = match self.classes().unfold(table)? {
            Some(unfolded) => {
                ensure!(
                    !unfolded.rows.is_empty() || table.rows() == 0 || self.allow_empty,
                    "no row has a weight: the fit had no answer, or no row is in the ranges"
                );
                let table = table.take(&unfolded.rows);
                let sample = inputs::sample_with(&table, &self.features, unfolded.labels, unfolded.weights, id)?;
                (table, sample, Some(unfolded.off_peak))
            }
            None => (table.clone(), inputs::sample(table, &self.features, label, weight, id)?, None),
        };
        let Some(mass) = self.mass(table.schema()) else { return Ok((sample, None)) };
        let (name, values) = (mass.to_string(), table.evaluate_floats(&mass)?.into_owned());
        let label = literal(
            &mass
                .as_column()
                .and_then(|column| table.unit(column))
                .map_or(name.clone(), |unit| format!("{name} [{unit}]")),
        );
        let is_background = |&row: &usize| {
            !sample.labels[row]
                && sample.weights[row] > 0.0
                && values[row].is_finite()
                && off_peak.as_ref().is_none_or(|off| off[row])
        };
        let background = (0..sample.rows()).filter(is_background).collect();
        Ok((sample, Some(Mass { label, name, values, background, gave_weights: off_peak.is_some() })))
    }
}
