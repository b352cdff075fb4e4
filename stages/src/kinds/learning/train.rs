//! `train`: fits a classifier, and reports how it went.

use cutflow_learn::network::{self, Activation, Loss, Optimiser};
use cutflow_learn::{Cycle, Diagnostics, Folds, Scaling, Trained};

use super::inputs::{self, nullable};
use crate::prelude::*;

const MAX_FEATURES: usize = 1024;
const MAX_LAYERS: usize = 16;
const MAX_NEURONS: usize = 1024;
const MAX_BATCH: usize = 65_536;
const MAX_CYCLES: usize = 10_000;
const MAX_FOLDS: usize = 100;

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    /// A fully connected neural network.
    #[default]
    Network,
}

/// Trains a classifier to tell true rows from false ones.
///
/// The defaults need no tuning. Give the model to `score`, or publish it as `.json` or `.onnx`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Train {
    /// The classifier's inputs, as columns or expressions.
    features: Vec<Expr>,
    /// The kind of classifier.
    method: Method,
    /// True or 1 for a true row, and false, 0 or -1 for a false one.
    label: Expr,
    /// Each row's weight, which may be negative.
    weight: Option<Expr>,
    /// `true` gives the two classes the same total weight, and `false` leaves them as they are. By default they are
    /// left as they are up to 20 to 1, and brought to that beyond it.
    balance: Option<bool>,
    /// Divides the events into this many folds, and trains a classifier without each. `score` then gives every row the
    /// score of the one that never saw its event, so the training sample may be the data itself.
    folds: Option<usize>,
    /// The share of the events that is held out, to stop the training and to test for overtraining. With 0, all `cycles` run.
    validation: f64,
    /// The columns that identify an event: by default `event`, with `run` if there is one. With `none`, rows are
    /// divided by a hash of their features.
    event: Event,
    /// Chooses the first weights, the order of the rows, the folds and the held-out events.
    seed: u64,
    /// How each feature is brought to a scale near 1.
    transform: Scaling,
    /// The number of neurons in each hidden layer. With none, the network is a logistic regression.
    hidden: Vec<usize>,
    /// The function of each hidden neuron.
    activation: Activation,
    /// Whether neurons have biases, also called thresholds.
    biases: bool,
    /// What the training minimises, which also sets the range of the score.
    loss: Loss,
    /// How the weights move.
    optimiser: Optimiser,
    /// The learning rate.
    rate: f64,
    /// With `adam`, each update shrinks the weights by the fraction `rate * decay`.
    decay: f64,
    /// The rows for each update. By default from 32 to 512, growing with the sample.
    batch: Option<usize>,
    /// The most passes over the training rows. Fewer cycles give exactly the start of the same training.
    cycles: usize,
    /// The training stops after this many cycles in which the validation loss has not fallen by 0.1%.
    patience: usize,
}

impl Default for Train {
    fn default() -> Self {
        let network::Settings {
            hidden,
            activation,
            biases,
            loss,
            optimiser,
            rate,
            decay,
            batch,
            cycles,
            patience,
            balance,
            transform,
        } = network::Settings::default();
        Self {
            features: Vec::new(),
            method: Method::default(),
            label: inputs::default_label(),
            weight: None,
            balance,
            folds: None,
            validation: 0.2,
            event: Event::default(),
            seed: 0,
            transform,
            hidden,
            activation,
            biases,
            loss,
            optimiser,
            rate,
            decay,
            batch,
            cycles,
            patience,
        }
    }
}

impl Kind for Train {
    const NAME: &'static str = "train";
    const INPUTS: &'static [Port] = &[Port::table("table", "The labelled rows.")];
    const OUTPUTS: &'static [Port] = &[
        Port::model("model", "The classifier, for `score`."),
        Port::table(
            "history",
            "For each `cycle`: the training `loss`, the `validation_loss`, and whether it was `kept` as the model.",
        ),
        Port::table(
            "importance",
            "For each `feature`, its `importance`: the AUC lost by shuffling it. The highest comes first.",
        ),
        Port::table(
            "summary",
            "The `auc` on held-out events, the `train_auc`, the p-values of the overtraining test (`p_true`, `p_false`), \
             whether the model is `overtrained`, and the `cycles` that it had. With `folds`, a row for each `fold`.",
        ),
        Port::table(
            "distributions",
            "After each `cycle` and for each `label`, a histogram of the `score`: its bins from `low` to `high`, and their \
             `count`. It is of the held-out rows, or without them of the training rows.",
        ),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let features: Vec<_> =
            self.features.iter().enumerate().map(|(i, feature)| (format!("features.{i}"), feature)).collect();
        let mut reads = inputs::plan_features(plan, &features, &self.label);
        inputs::plan_classes(plan, &self.label, self.weight.as_ref());
        let id = if self.divides_events() { self.event.plan(plan, "table") } else { Vec::new() };
        reads.extend(id.into_iter().filter(|_| self.folds.is_some()));
        self.check_ranges(plan);
        plan.output("model", Shape::Model { reads });
        for (output, table) in self.tables(&[], &[]) {
            plan.output(output, table.schema().clone());
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let id = self.event.columns(table.schema());
        let sample = inputs::sample(
            table,
            &self.features,
            &self.label,
            self.weight.as_ref(),
            self.divides_events().then_some(&id),
        )?;
        let names: Vec<String> = self.features.iter().map(Expr::to_string).collect();
        let folds = self.folds.map(|count| (count, Folds { event: id, seed: self.seed }));
        let Trained { model, history, diagnostics } =
            cutflow_learn::train(&sample, &names, &self.method(), self.validation, folds, self.seed)?;

        for (name, _) in names.iter().zip(&sample.features).filter(|(_, values)| values.iter().all(|&x| x == values[0]))
        {
            out.warn(format!("the feature `{name}` is the same in every row, so it tells nothing"));
        }
        if let Some(Diagnostics { train_auc, auc, .. }) = diagnostics.iter().find(|fold| fold.overtrained()) {
            out.warn(format!(
                "the model is overtrained: its AUC is {train_auc:.4} on its training rows and {auc:.4} on other events"
            ));
        }
        self.tables(&history, &diagnostics).into_iter().try_for_each(|(output, table)| out.table(output, table))?;
        out.blob("model", model.to_json())
    }
}

impl Train {
    fn divides_events(&self) -> bool {
        self.validation > 0.0 || self.folds.is_some()
    }

    fn check_ranges(&self, plan: &mut Plan<'_>) {
        let mut within = |at: &str, value: usize, range: std::ops::RangeInclusive<usize>, what: &str| {
            plan.require(
                range.contains(&value),
                at,
                format_args!("give from {} to {} {what}", range.start(), range.end()),
            );
        };
        within("features", self.features.len(), 1..=MAX_FEATURES, "`features`");
        within("hidden", self.hidden.len(), 0..=MAX_LAYERS, "layers");
        self.hidden.iter().for_each(|&neurons| within("hidden", neurons, 1..=MAX_NEURONS, "neurons to a layer"));
        self.folds.iter().for_each(|&folds| within("folds", folds, 2..=MAX_FOLDS, "folds"));
        self.batch.iter().for_each(|&rows| within("batch", rows, 1..=MAX_BATCH, "rows"));
        within("cycles", self.cycles, 1..=MAX_CYCLES, "cycles");
        within("patience", self.patience, 1..=MAX_CYCLES, "cycles");
        plan.require((0.0..1.0).contains(&self.validation), "validation", "this is at least 0, and below 1");
        plan.require(self.rate > 0.0 && self.rate.is_finite(), "rate", "this is a number above 0");
        plan.require(self.decay >= 0.0 && self.decay.is_finite(), "decay", "this is a number, at least 0");
    }

    fn method(&self) -> cutflow_learn::Method {
        let &Self {
            activation, biases, loss, optimiser, rate, decay, batch, cycles, patience, balance, transform, ..
        } = self;
        match self.method {
            Method::Network => cutflow_learn::Method::Network(network::Settings {
                hidden: self.hidden.clone(),
                activation,
                biases,
                loss,
                optimiser,
                rate,
                decay,
                batch,
                cycles,
                patience,
                balance,
                transform,
            }),
        }
    }

    /// A frame whose rows belong to these folds.
    fn by_fold(&self, folds: impl Iterator<Item = usize>) -> Frame {
        let folds: Vec<i64> = folds.map(|fold| fold as i64).collect();
        if self.folds.is_some() { Frame::new(folds.len()).with("fold", folds) } else { Frame::new(folds.len()) }
    }

    fn tables(&self, history: &[Vec<Cycle>], diagnostics: &[Diagnostics]) -> [(&'static str, Frame); 4] {
        let numbered = history
            .iter()
            .enumerate()
            .flat_map(|(fold, cycles)| (1..).zip(cycles).map(move |(i, cycle)| (fold, i, cycle)));
        let cycles: Vec<(usize, i64, &Cycle)> = numbered.collect();
        let losses = self
            .by_fold(cycles.iter().map(|row| row.0))
            .with("cycle", cycles.iter().map(|row| row.1).collect::<Vec<_>>())
            .with("loss", nullable(cycles.iter().map(|row| row.2.loss)))
            .with("validation_loss", cycles.iter().map(|row| row.2.validation_loss).collect::<Vec<_>>())
            .with("kept", cycles.iter().map(|row| row.2.kept).collect::<Vec<_>>());
        let summary = self
            .by_fold(0..diagnostics.len())
            .with("auc", nullable(diagnostics.iter().map(|fold| fold.auc)))
            .with("train_auc", nullable(diagnostics.iter().map(|fold| fold.train_auc)))
            .with("p_true", nullable(diagnostics.iter().map(|fold| fold.p_values[1])))
            .with("p_false", nullable(diagnostics.iter().map(|fold| fold.p_values[0])))
            .with(
                "overtrained",
                diagnostics.iter().map(|fold| fold.auc.is_finite().then(|| fold.overtrained())).collect::<Vec<_>>(),
            )
            .with("cycles", cycles.iter().filter(|row| row.2.kept).map(|row| row.1).collect::<Vec<_>>());
        [
            ("history", losses),
            ("importance", self.importance(diagnostics)),
            ("summary", summary),
            ("distributions", self.distributions(&cycles)),
        ]
    }

    fn importance(&self, diagnostics: &[Diagnostics]) -> Frame {
        let mean = |feature: usize| {
            let losses: Vec<f64> =
                diagnostics.iter().map(|fold| fold.importance[feature]).filter(|loss| loss.is_finite()).collect();
            losses.iter().sum::<f64>() / losses.len() as f64
        };
        let mut rows: Vec<(String, f64)> =
            self.features.iter().enumerate().map(|(i, feature)| (feature.to_string(), mean(i))).collect();
        rows.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (features, losses): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        Frame::new(features.len()).with("feature", features).with("importance", nullable(losses))
    }

    fn distributions(&self, cycles: &[(usize, i64, &Cycle)]) -> Frame {
        let mut bins = Vec::new();
        for &(fold, number, cycle) in cycles {
            for label in [true, false] {
                bins.extend(
                    cycle
                        .distribution
                        .iter()
                        .map(|(edges, counts)| (fold, number, label, *edges, counts[usize::from(label)])),
                );
            }
        }
        self.by_fold(bins.iter().map(|bin| bin.0))
            .with("cycle", bins.iter().map(|bin| bin.1).collect::<Vec<_>>())
            .with("label", bins.iter().map(|bin| bin.2).collect::<Vec<_>>())
            .with("low", bins.iter().map(|bin| bin.3[0]).collect::<Vec<_>>())
            .with("high", bins.iter().map(|bin| bin.3[1]).collect::<Vec<_>>())
            .with("score", bins.iter().map(|bin| 0.5 * (bin.3[0] + bin.3[1])).collect::<Vec<_>>())
            .with("count", bins.iter().map(|bin| bin.4).collect::<Vec<_>>())
    }
}
