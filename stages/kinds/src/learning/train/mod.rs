//! `train`: fits a classifier, and reports how it went.

mod contributions;
mod review;
mod sculpting;
mod separation;
mod settings;
mod tables;

use cutflow_learn::{Error, Folds, Model, OneClass, Sample, Trained, find_wrong};
use indexmap::IndexSet;
use rayon::prelude::*;

use self::review::State;
use self::separation::Separation;
pub use self::settings::Train;
use super::{inputs, named};
use cutflow_api::Step;
use cutflow_api::prelude::*;

impl Kind for Train {
    const NAME: &'static str = "train";
    const COSTLY: bool = true;
    const STEPS: &'static [Step<Self>] = review::STEPS;
    const ALWAYS_RUN: &'static [&'static str] = &["sculpting"];
    const INPUTS: &'static [Port] = &[Port::table("table", "The labelled rows.")];
    const OUTPUTS: &'static [Port] = &[
        Port::model("model", "The classifier, for `score`."),
        Port::model("float32", "The same, whose ONNX form has inputs and outputs of 32 bits, as most frameworks need."),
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
             whether the model is `overtrained`, and the `cycles` or trees that it had. With `folds`, a row for each `fold`. \
             Of several classes, it has the mean AUC and the least p-value.",
        ),
        Port::table("classes", "As `summary`, for each `class` against all others."),
        Port::table(
            "confusion",
            "With several classes: the `share` of each `class`'s held-out rows whose highest score is that of `predicted`.",
        ),
        Port::table(
            "distributions",
            "For a network with one score, after each `cycle` and for each `label`, a histogram of the `score`: its bins from `low` to \
             `high`, and their `count`. It is of the held-out rows, or without them of the training rows.",
        ),
        Port::figure("figure", "The figures below, side by side."),
        Port::figure("overtraining", "Each class's scores, in the training rows and the held-out ones."),
        Port::figure("roc", "The background efficiency against the signal efficiency."),
        Port::figure("ranking", "The importance of the features."),
        Port::figure("calibration", "The fraction of a class among the held-out rows, against their score."),
        Port::figure("contributions", "For trees, each feature's contribution to the log odds (TreeSHAP).").optional(),
        Port::table(
            "price",
            "With `decorrelate`: the held-out `auc` and the columns of `scan`'s `.bias`, for the `decorrelated` trees and \
             for plain ones. The bias is at the cut of the best significance.",
        )
        .optional(),
        Port::figure("correlations", "The rank correlations of the features, the `mass` and the score, in each class."),
        Port::figure(
            "sculpting",
            "With a `mass`: the share of the background rows that three cuts on the score keep, against it.",
        )
        .optional(),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        self.plan_model(plan, "model");
        self.check(plan);
        for (output, table) in self.tables(&Trained::blank(&[], &[])) {
            plan.output(output, table.schema().clone());
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let labelled = self.classes().label_any(table, &self.listed_classes)?;
        ensure!(
            labelled.table.rows() > 0 || table.rows() == 0 || self.allow_empty,
            "no row has a weight: the fit had no answer, or no row is in the ranges"
        );
        self.classes().warn_of_unclassed(labelled.unclassed, out);
        let sample = labelled.sample(&self.inputs(), self.id_form(task)?.as_deref(), &self.sentinels())?;
        let trained = match self.train(task, &sample, self.decorrelate.is_some()) {
            Ok(mut trained) => {
                labelled.stamp(&mut trained.model, &sample);
                trained
            }
            Err(error) if self.allow_empty && is_lack_of_rows(&error) => {
                let score = if sample.named.is_some() { "alike" } else { "0.5" };
                out.warn(format!("every row will be scored {score}, since {error}"));
                let mut blank = Trained::blank(&self.input_names(), sample.class_names());
                // With no rows to show which features have gaps, any may.
                if self.grows_trees() {
                    blank.model.missing.features = (0..self.features.len()).collect();
                }
                blank
            }
            Err(error) => return Err(error),
        };
        self.warn(&trained, &sample, out);
        if sample.named.is_none() && !self.classes().is_mixture() && has_0_and_minus_1(table, self.classes().label)? {
            out.warn(
                "the labels 0 and -1 are both taken as background. For three classes, say `classes: [0, 1, -1]`".into(),
            );
        }
        for (output, table) in self.tables(&trained) {
            out.table(output, table)?;
        }
        let (model_json, separation) = rayon::join(|| trained.model.to_json(), || Separation::new(&trained));
        self.give_model(&trained.model, model_json.clone(), "model", task, out)?;
        out.state(&State { model_json, separation, ranked: self.ranked(&trained.diagnostics) })
    }
}

fn has_0_and_minus_1(table: &Frame, label: &Expr) -> Result<bool> {
    let column = table.evaluate(label)?;
    if *column.ty() == Type::Bool {
        return Ok(false);
    }
    let values = column.floats()?;
    Ok(values.contains(&0.0) && values.contains(&-1.0))
}

fn is_lack_of_rows(error: &anyhow::Error) -> bool {
    use Error::*;
    matches!(error.downcast_ref(), Some(NoRows | OneClass(_) | EmptyClass { .. } | NoWeight { .. }))
}

impl Train {
    fn input_names(&self) -> Vec<String> {
        self.inputs().iter().map(Expr::to_string).collect()
    }

    /// The `sample` has a column for each feature, and if it `is_decorrelated` one more.
    fn train(&self, task: &Task, sample: &Sample, is_decorrelated: bool) -> Result<Trained> {
        let names = &self.input_names()[..sample.features.len()];
        let event = self.id_form(task)?.unwrap_or_default();
        let folds = Folds { event, own_id: self.event.declared().is_none(), seed: self.seed };
        let folds = self.folds.map(|count| (count, folds));
        let method = self.method(sample, is_decorrelated);
        let mut trained = cutflow_learn::train(sample, names, &method, self.validation, folds, self.seed)?;
        if self.grows_trees() {
            let has_gaps = |&feature: &usize| find_wrong(&sample.features[feature], f64::is_nan).is_some();
            trained.model.missing = self.sentinels();
            trained.model.missing.features = (0..names.len()).into_par_iter().filter(has_gaps).collect();
        }
        Ok(trained)
    }

    fn warn(&self, trained: &Trained, sample: &Sample, out: &mut dyn Sink) {
        let names = &trained.model.features;
        for (name, values) in names.iter().zip(&sample.features) {
            if values.len() > 1 && values.iter().all(|&x| x == values[0] || (x.is_nan() && values[0].is_nan())) {
                out.warn(format!("the feature `{name}` is the same in every row, so it tells nothing"));
            }
        }
        let with_gaps = &trained.model.missing.features;
        if self.missing.is_empty()
            && let Some(&feature) = with_gaps.first()
            && let Some((count, first)) = find_wrong(&sample.features[feature], f64::is_nan)
        {
            let others = match with_gaps.len() - 1 {
                0 => String::new(),
                more => format!(", and {more} more feature(s) in some"),
            };
            out.warn(format!(
                "`{}` is NaN or null in {count} of {} rows, first in row {first}{others}. The trees learn from that too; \
                 say `missing: .nan` if it is meant",
                names[feature],
                sample.rows()
            ));
        }
        if trained.has_gap
            && let Some(mass) = &self.decorrelate
        {
            out.warn(format!(
                "next to no background lies under the signal in `{mass}`, as with sidebands, so the decorrelation there \
                 is only interpolated"
            ));
        }
        let mut classes = trained.diagnostics.iter().flat_map(|fold| fold.classes.iter().enumerate());
        if let Some((class, OneClass { train_auc, auc, .. })) = classes.find(|(_, class)| class.overtrained) {
            let of_class = trained.model.classes.get(class).map_or(String::new(), |name| format!(" for `{name}`"));
            out.warn(format!(
                "the model is overtrained: its AUC{of_class} is {train_auc:.4} on its training rows and {auc:.4} on other \
                 events"
            ));
        }
    }

    fn divides_events(&self) -> bool {
        self.validation > 0.0 || self.folds.is_some()
    }

    /// Declares the columns that the training rows are made of. Gives the type of a label that may name classes.
    fn plan_sample(&self, plan: &mut Plan<'_>) -> Option<Type> {
        let mut inputs: Vec<_> =
            self.features.iter().enumerate().map(|(i, feature)| (format!("features.{i}"), feature)).collect();
        if let Some(mass) = &self.decorrelate {
            if self.features.iter().any(|feature| feature.to_string() == mass.to_string()) {
                plan.mistake("decorrelate", format_args!("`{mass}` cannot also be among the `features`"));
            } else {
                inputs.push(("decorrelate".to_owned(), mass));
            }
        }
        inputs::plan_features(plan, &inputs, self.classes().label);
        if self.divides_events() {
            self.event.plan(plan, "table");
        }
        self.classes().plan_any(plan)
    }

    /// Unless they are listed, only the rows tell whether integers name classes, and what the names in a text are.
    fn plan_model(&self, plan: &mut Plan<'_>, output: &str) {
        let label = self.plan_sample(plan);
        let mut id = Vec::new();
        if self.folds.is_some() {
            let table = plan.inputs.iter().position(|input| input.name == "table");
            id = plan.work.needs[table.unwrap_or(0)].event_key.form();
        }
        if self.listed_classes.is_empty() {
            let guess = (label != Some(Type::Text)).then(|| self.model_shape(id, &[], label.is_some()));
            return plan.open_blob(output, guess);
        }
        let is_named = label.is_some() || !plan.mistakes.is_empty();
        plan.require(is_named, "classes", "this needs a label of text or integers");
        let names = named::names(&self.listed_classes, &label.unwrap_or(Type::Text));
        let is_valid =
            (2..=named::MAX_CLASSES).contains(&names.len()) && IndexSet::<_>::from_iter(&names).len() == names.len();
        plan.require(is_valid, "classes", format_args!("list from 2 to {} classes, each once", named::MAX_CLASSES));
        plan.output(output, self.model_shape(id, &names, false));
    }

    fn model_shape(&self, id: Vec<String>, classes: &[String], may_gain_classes: bool) -> Shape {
        let inputs = self.inputs();
        let columns: IndexSet<&str> = inputs.iter().flat_map(Expr::columns).collect();
        Shape::Model {
            columns: columns.into_iter().map(str::to_owned).collect(),
            id,
            own_id: self.event.declared().is_none(),
            classes: classes.to_vec(),
            may_gain_classes,
            explained: if self.grows_trees() { self.input_names() } else { Vec::new() },
        }
    }

    fn give_model(&self, model: &Model, json: Vec<u8>, output: &str, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let id = if self.folds.is_some() { task.event_id("table")?.form() } else { Vec::new() };
        out.shape(output, self.model_shape(id, &model.classes, false));
        out.blob(output, json)
    }

    /// The form of the event id, if events play a part.
    fn id_form(&self, task: &Task) -> Result<Option<Vec<String>>> {
        Ok(if self.divides_events() { Some(task.event_id("table")?.form()) } else { None })
    }
}
