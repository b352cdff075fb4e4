//! The settings of `train`, their limits, and the method that they add up to.

use std::ops::RangeInclusive;

use cutflow_learn::network::{self, Activation, Loss, Optimiser};
use cutflow_learn::{Missing, Sample, Scaling, trees};

use crate::learning::classes::{Classes, Sidebands, default_label};
use cutflow_api::prelude::*;

const MAX_FEATURES: usize = 1024;
const MAX_LAYERS: usize = 16;
const MAX_NEURONS: usize = 1024;
const MAX_BATCH: usize = 65_536;
const MAX_CYCLES: usize = 10_000;
const MAX_FOLDS: usize = 100;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    /// Gradient-boosted decision trees.
    Trees,
    /// A fully connected neural network.
    Network,
}

/// Trains a classifier to tell signal from background, or several classes from each other.
///
/// The defaults need no tuning. Give the model to `score`, or publish it as `.json` or `.onnx`.
/// The trees' defaults below are for two ample classes. With a scarce class, several classes or `decorrelate` they differ.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Train {
    /// The classifier's inputs, as columns or expressions.
    pub(super) features: Vec<Expr>,
    /// The kind of classifier: by default `trees`, unless a setting asks for a network.
    method: Option<Method>,
    /// True or 1 for signal, and false, 0 or -1 for background. Text or other integers name classes, each of which gets a
    /// score. Their background is the one called `background`, `bkg` or 0.
    label: Expr,
    /// The label's values, in the order of the scores, with any background first. By default they are read from the rows.
    /// List them if a bin may lack one, or for the three classes 1, 0 and -1.
    #[serde(rename = "classes")]
    pub(super) listed_classes: Vec<String>,
    /// Each row's weight, which may be negative.
    weight: Option<Expr>,
    /// In place of labels, takes each row as signal with its `sweight_signal` and as background with its `sweight_background`.
    sweights: bool,
    /// In place of labels, subtracts sidebands, as in `scan`.
    sidebands: Option<Sidebands>,
    /// The variable that a cut on the score must not sculpt: by default the column `mass`, if there is one. Say `none`
    /// to look at none. It shapes only the figures, so a change retrains nothing.
    mass: Option<Expr>,
    /// `true` gives the classes the same total weight, and `false` leaves them as they are. By default they are
    /// left as they are up to 20 to 1, and brought to that beyond it.
    balance: Option<bool>,
    /// If a class has no rows, or too few to divide, warns and gives a model that scores every row alike. Other bins of an
    /// analysis then go on. By default that is an error.
    pub(super) allow_empty: bool,
    /// Divides the events into this many folds, and trains a classifier without each. `score` then gives every row the
    /// score of the one that never saw its event, so the training sample may be the data itself.
    pub(super) folds: Option<usize>,
    /// The share of the events that is held out, to stop the training and to test for overtraining. With 0, all `trees`
    /// or `cycles` run.
    pub(super) validation: f64,
    /// The columns that identify an event: by default the table's own id. With `none`, rows are
    /// divided by a hash of their features.
    pub(super) event: Event,
    /// Chooses the folds, the held-out events and all that is random in the training.
    pub(super) seed: u64,
    /// The learning rate: by default 0.01 for a network, and for trees from 0.1 to 0.25, growing with the sample.
    rate: Option<f64>,
    /// The training stops after so many trees (by default 15) or cycles (6) in which the validation loss has not
    /// fallen by 0.1%.
    patience: Option<usize>,

    /// Trees: the values that mean "missing" in any column of the features, such as -999. NaN and null always do, and
    /// saying `.nan` ends the warning of them. Each cut learns the side that missing values take.
    pub(super) missing: Vec<f64>,
    /// Trees: a variable, such as the mass, whose shape in the background no cut on the score may change. `score` then
    /// needs it too. `.price` says what that costs.
    pub(super) decorrelate: Option<Expr>,
    /// Trees: the most rounds of boosting. By default from 160 down to 100, as the sample grows.
    trees: Option<usize>,
    /// Trees: the most leaves of one. By default 31.
    leaves: Option<usize>,
    /// Trees: the most cuts on the way to a leaf. By default there is no limit.
    depth: Option<usize>,
    /// Trees: the most bins of a feature, whose edges are the possible cuts. By default from 128 to 256.
    bins: Option<usize>,
    /// Trees: the most rows that choose a tree's cuts, as a share. By default from 0.7 down to 0.08.
    row_fraction: Option<f64>,
    /// Trees: the share of the features that each cut is chosen from. By default all.
    feature_fraction: Option<f64>,
    /// Trees: shrinks a leaf as so many more rows would, if they pulled neither way. By default 10 or more.
    ridge: Option<f64>,
    /// Trees: the least weight of a leaf, in rows of typical doubt. By default 6.
    min_leaf: Option<f64>,

    /// Network: how each feature is brought to a scale near 1.
    transform: Scaling,
    /// Network: the number of neurons in each hidden layer, by default `[32, 32]`. `[]` is a logistic regression.
    hidden: Option<Vec<usize>>,
    /// Network: the function of each hidden neuron.
    activation: Activation,
    /// Network: whether neurons have biases, also called thresholds.
    biases: bool,
    /// Network: what the training minimises, which also sets the range of the score.
    loss: Loss,
    /// Network: how the weights move.
    optimiser: Optimiser,
    /// Network: with `adam`, each update shrinks the weights by the fraction `rate * weight_decay`.
    weight_decay: f64,
    /// Network: the rows for each update. By default from 32 to 512, and in a large sample a cycle then skips most
    /// of the rows that are classified rightly.
    batch: Option<usize>,
    /// Network: the most passes over the training rows, by default 200. Fewer give exactly the start of the same training.
    cycles: Option<usize>,
}

impl Default for Train {
    fn default() -> Self {
        let network::Settings { activation, biases, loss, optimiser, weight_decay, balance, transform, .. } =
            Default::default();
        Self {
            features: Vec::new(),
            method: None,
            label: default_label(),
            listed_classes: Vec::new(),
            weight: None,
            sweights: false,
            sidebands: None,
            mass: None,
            balance,
            allow_empty: false,
            folds: None,
            validation: 0.2,
            event: Event::default(),
            seed: 0,
            rate: None,
            patience: None,
            missing: Vec::new(),
            decorrelate: None,
            trees: None,
            leaves: None,
            depth: None,
            bins: None,
            row_fraction: None,
            feature_fraction: None,
            ridge: None,
            min_leaf: None,
            transform,
            hidden: None,
            activation,
            biases,
            loss,
            optimiser,
            weight_decay,
            batch: None,
            cycles: None,
        }
    }
}

impl Train {
    pub(super) fn classes(&self) -> Classes<'_> {
        let Self { label, weight, sweights, sidebands, .. } = self;
        Classes { label, weight: weight.as_ref(), sweights: *sweights, sidebands: sidebands.as_ref() }
    }

    pub(super) fn mass(&self, schema: &Schema) -> Option<Expr> {
        crate::learning::sculpting::mass(self.mass.as_ref().or(self.decorrelate.as_ref()), self.classes(), schema, [])
    }

    /// The model's inputs: the features, and then what the score is decorrelated from.
    pub(super) fn inputs(&self) -> Vec<Expr> {
        self.features.iter().chain(&self.decorrelate).cloned().collect()
    }

    pub(super) fn sentinels(&self) -> Missing {
        Missing::marked_by(&self.missing)
    }

    pub(super) fn grows_trees(&self) -> bool {
        self.chosen() == Method::Trees
    }

    /// The first setting that was given and that only this method has.
    fn setting_of(&self, method: Method) -> Option<&'static str> {
        let usual = Self::default();
        let of_trees = [
            ("missing", !self.missing.is_empty()),
            ("decorrelate", self.decorrelate.is_some()),
            ("trees", self.trees.is_some()),
            ("leaves", self.leaves.is_some()),
            ("depth", self.depth.is_some()),
            ("bins", self.bins.is_some()),
            ("row_fraction", self.row_fraction.is_some()),
            ("feature_fraction", self.feature_fraction.is_some()),
            ("ridge", self.ridge.is_some()),
            ("min_leaf", self.min_leaf.is_some()),
        ];
        let of_network = [
            ("transform", self.transform != usual.transform),
            ("hidden", self.hidden.is_some()),
            ("activation", self.activation != usual.activation),
            ("biases", self.biases != usual.biases),
            ("loss", self.loss != usual.loss),
            ("optimiser", self.optimiser != usual.optimiser),
            ("weight_decay", self.weight_decay != usual.weight_decay),
            ("batch", self.batch.is_some()),
            ("cycles", self.cycles.is_some()),
        ];
        let settings: &[_] = if method == Method::Trees { &of_trees } else { &of_network };
        settings.iter().find(|(_, is_given)| *is_given).map(|&(name, _)| name)
    }

    fn chosen(&self) -> Method {
        self.method.unwrap_or(if self.setting_of(Method::Network).is_some() { Method::Network } else { Method::Trees })
    }

    pub(super) fn check(&self, plan: &mut Plan<'_>) {
        let (other, name) =
            if self.chosen() == Method::Trees { (Method::Network, "network") } else { (Method::Trees, "trees") };
        if let Some(setting) = self.setting_of(other) {
            plan.mistake(setting, format_args!("`{setting}` is only for `method: {name}`"));
        }
        let mut within = |at: &str, value: Option<usize>, range: RangeInclusive<usize>, what: &str| {
            let holds = value.is_none_or(|value| range.contains(&value));
            plan.require(holds, at, format_args!("give from {} to {} {what}", range.start(), range.end()));
        };
        within("features", Some(self.features.len()), 1..=MAX_FEATURES, "`features`");
        within("hidden", self.hidden.as_ref().map(Vec::len), 0..=MAX_LAYERS, "layers");
        for &neurons in self.hidden.iter().flatten() {
            within("hidden", Some(neurons), 1..=MAX_NEURONS, "neurons to a layer");
        }
        within("folds", self.folds, 2..=MAX_FOLDS, "folds");
        within("batch", self.batch, 1..=MAX_BATCH, "rows");
        within("cycles", self.cycles, 1..=MAX_CYCLES, "cycles");
        within("patience", self.patience, 1..=MAX_CYCLES, "cycles or trees");
        within("trees", self.trees, 1..=MAX_CYCLES, "trees");
        within("leaves", self.leaves, 2..=trees::MAX_LEAVES, "leaves");
        within("depth", self.depth, 1..=trees::MAX_LEAVES, "cuts");
        within("bins", self.bins, 2..=trees::MAX_BINS, "bins");
        plan.require((0.0..1.0).contains(&self.validation), "validation", "this is at least 0, and below 1");
        plan.require(self.rate.is_none_or(|rate| rate > 0.0 && rate.is_finite()), "rate", "this is a number above 0");
        plan.require(
            self.chosen() == Method::Network || !self.rate.is_some_and(|rate| rate > 1.0),
            "rate",
            "for trees this is at most 1",
        );
        for (at, share) in [("row_fraction", self.row_fraction), ("feature_fraction", self.feature_fraction)] {
            plan.require(share.is_none_or(|share| (0.001..=1.0).contains(&share)), at, "give from 0.001 to 1");
        }
        for (at, size) in
            [("weight_decay", Some(self.weight_decay)), ("ridge", self.ridge), ("min_leaf", self.min_leaf)]
        {
            plan.require(size.is_none_or(|size| size >= 0.0 && size.is_finite()), at, "this is a number, at least 0");
        }
    }

    pub(super) fn method(&self, sample: &Sample, is_decorrelated: bool) -> cutflow_learn::Method {
        let &Self { activation, biases, loss, optimiser, weight_decay, batch, balance, transform, .. } = self;
        match self.chosen() {
            Method::Trees => {
                let classes = sample.class_count();
                let features = self.features.len();
                let mut usual = trees::Settings::for_table(sample.classes(), classes, &sample.weights, features);
                if is_decorrelated {
                    usual = usual.smoother();
                }
                let method =
                    if is_decorrelated { cutflow_learn::Method::Decorrelated } else { cutflow_learn::Method::Trees };
                method(trees::Settings {
                    trees: self.trees.unwrap_or(usual.trees),
                    leaves: self.leaves.unwrap_or(usual.leaves),
                    depth: self.depth.unwrap_or(usual.depth),
                    rate: self.rate.unwrap_or(usual.rate),
                    bins: self.bins.unwrap_or(usual.bins),
                    row_fraction: self.row_fraction.unwrap_or(usual.row_fraction),
                    feature_fraction: self.feature_fraction.unwrap_or(usual.feature_fraction),
                    ridge: self.ridge.unwrap_or(usual.ridge),
                    floor: self.min_leaf.unwrap_or(usual.floor),
                    patience: self.patience.unwrap_or(usual.patience),
                    most_odds: cutflow_learn::most_imbalance(balance),
                })
            }
            Method::Network => {
                let usual = network::Settings::default();
                cutflow_learn::Method::Network(network::Settings {
                    hidden: self.hidden.clone().unwrap_or(usual.hidden),
                    rate: self.rate.unwrap_or(usual.rate),
                    cycles: self.cycles.unwrap_or(usual.cycles),
                    patience: self.patience.unwrap_or(usual.patience),
                    activation,
                    biases,
                    loss,
                    optimiser,
                    weight_decay,
                    batch,
                    balance,
                    transform,
                })
            }
        }
    }
}
