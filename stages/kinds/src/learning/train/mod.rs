//! `train`: fits a classifier, and reports how it went.

mod review;
mod sculpting;
mod separation;
mod settings;
mod tables;

use cutflow_learn::{Diagnostics, Error, Folds, Trained};

use self::review::State;
use self::separation::Separation;
pub use self::settings::Train;
use super::inputs;
use cutflow_api::Step;
use cutflow_api::events::{EventKey, FILE};
use cutflow_api::prelude::*;

impl Kind for Train {
    const NAME: &'static str = "train";
    const COSTLY: bool = true;
    const STEPS: &'static [Step<Self>] = review::STEPS;
    const ALWAYS_RUN: &'static [&'static str] = &["sculpting"];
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
        let model = self.plan_sample(plan);
        self.check(plan);
        plan.output("model", model);
        for (output, table) in self.tables(&[], &[]) {
            plan.output(output, table.schema().clone());
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let form = self.id_form(task)?;
        let labelled = self.classes().label(table)?;
        ensure!(
            labelled.table.rows() > 0 || table.rows() == 0 || self.allow_empty,
            "no row has a weight: the fit had no answer, or no row is in the ranges"
        );
        self.classes().warn_of_unclassed(labelled.unclassed, out);
        let sample = labelled.sample(&self.features, form.as_deref())?;
        let names: Vec<String> = self.features.iter().map(Expr::to_string).collect();
        let folds = Folds { event: form.unwrap_or_default(), own_id: self.event.declared().is_none(), seed: self.seed };
        let folds = self.folds.map(|count| (count, folds));
        let trained =
            cutflow_learn::train(&sample, &names, &self.method(table.rows()), self.validation, folds, self.seed);
        let trained = match trained {
            Err(lack @ (Error::NoRows | Error::EmptyClass { .. } | Error::NoWeight { .. })) if self.allow_empty => {
                out.warn(format!("every row will be scored 0.5, since {lack}"));
                Trained::blank(&names)
            }
            Err(error) => return Err(error.into()),
            Ok(mut trained) => {
                labelled.stamp(&mut trained.model, &sample);
                trained
            }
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
        for (output, table) in self.tables(&trained.history, &trained.diagnostics) {
            out.table(output, table)?;
        }
        let (model_json, separation) = rayon::join(
            || trained.model.to_json(),
            || (!trained.diagnostics.is_empty()).then(|| Separation::new(&trained.diagnostics)),
        );
        out.blob("model", model_json.clone())?;
        out.state(&State { model_json, separation, ranked: self.ranked(&trained.diagnostics) })
    }
}

impl Train {
    fn divides_events(&self) -> bool {
        self.validation > 0.0 || self.folds.is_some()
    }

    /// Declares the columns that the training rows are made of. Gives what applying the model will read.
    fn plan_sample(&self, plan: &mut Plan<'_>) -> Shape {
        let features: Vec<_> =
            self.features.iter().enumerate().map(|(i, feature)| (format!("features.{i}"), feature)).collect();
        let columns = inputs::plan_features(plan, &features, self.classes().label);
        self.classes().plan(plan);
        let mut id = Vec::new();
        if self.divides_events() {
            id = self.event.plan(plan, "table");
        }
        if self.folds.is_none() {
            id.clear();
        }
        let marks_files = plan.events("table").numbers_files && id.iter().any(|column| column == FILE);
        Shape::Model {
            columns,
            id: EventKey { columns: id, marks_files }.form(),
            own_id: self.event.declared().is_none(),
        }
    }

    /// The form of the event id, if events play a part.
    fn id_form(&self, task: &Task) -> Result<Option<Vec<String>>> {
        Ok(if self.divides_events() { Some(task.event_id("table")?.form()) } else { None })
    }
}
