//! The model file: what a trained selection stores.

use std::borrow::Cow;

use cutflow_boosting::{Forest, Link};
use serde::{Deserialize, Serialize};

use crate::cuts::Cuts;
use crate::network::Network;
use crate::{Error, Fingerprints, Split};

const FORMAT: &str = "cutflow-model";
/// In version 1, folds without an event id took the features in their own order, and not in that of their names.
/// Version 3 added classes, missing values, and the trees' covers and flattening.
const VERSION: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    format: String,
    version: u32,
    /// The expressions whose values are the classifier's inputs.
    pub features: Vec<String>,
    /// The names of the classes, each of which gets a score. Without them there is one score.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<String>,
    #[serde(default, skip_serializing_if = "Missing::is_empty")]
    pub missing: Missing,
    /// Whether the inputs and outputs of its ONNX form have 32 bits, and not 64.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub float32: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folds: Option<Folds>,
    /// One classifier, or one for each fold.
    pub classifiers: Vec<Classifier>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trained_on: Option<Fingerprints>,
}

/// What trees have learnt of missing values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Missing {
    /// The places of the features that had missing values in training. No other feature may have any.
    pub features: Vec<usize>,
    /// What a column may hold in place of NaN to say that its value is missing. They are compared in single precision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sentinels: Vec<f32>,
    /// Whether an infinity of either sign says so too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub infinite: bool,
}

impl Missing {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// For a training in which these values, which may be NaN or infinite, mean "missing".
    pub fn marked_by(values: &[f64]) -> Self {
        let singles = values.iter().map(|&value| value as f32);
        Self {
            features: Vec::new(),
            sentinels: singles.clone().filter(|value| value.is_finite()).collect(),
            infinite: singles.clone().any(f32::is_infinite),
        }
    }

    #[inline]
    pub fn is_sentinel(&self, value: f64) -> bool {
        self.sentinels.contains(&(value as f32)) || (self.infinite && (value as f32).is_infinite())
    }

    /// Puts NaN in place of each sentinel. Values that have none are not copied.
    pub fn mark(&self, values: &mut Cow<'_, [f64]>) {
        let Some(first) = values.iter().position(|&value| self.is_sentinel(value)) else { return };
        for value in &mut values.to_mut()[first..] {
            *value = if self.is_sentinel(*value) { f64::NAN } else { *value };
        }
    }

    pub fn has_sentinels(&self) -> bool {
        self.infinite || !self.sentinels.is_empty()
    }
}

/// How to tell which classifier has never seen an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Folds {
    /// The columns of the event id. With none, the features stand for it.
    pub event: Vec<String>,
    /// Whether that was the table's own id, and not one that the training named. A scored table must then have it too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own_id: bool,
    pub seed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "snake_case")]
pub enum Classifier {
    Trees(Forest),
    Network(Network),
    Cuts(Cuts),
}

impl Classifier {
    /// Whether it gives the scores of so many named classes, or with 0 a single score.
    fn scores(&self, classes: usize) -> bool {
        match self {
            Self::Trees(forest) => match forest.link {
                Link::Softmax(_) => classes == 0 || classes == forest.offsets.len(),
                Link::Logistic => classes == 0 || classes == 2,
                Link::Identity | Link::Exponential => classes == 0,
            },
            Self::Network(network) => network.scores(classes),
            Self::Cuts(_) => classes == 0,
        }
    }

    fn fits(&self, features: usize) -> bool {
        match self {
            Self::Trees(forest) => forest.fits(features),
            Self::Network(network) => network.fits(features),
            Self::Cuts(cuts) => cuts.fits(features),
        }
    }
}

impl Model {
    pub fn new(features: &[String], folds: Option<Folds>, classifiers: Vec<Classifier>) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            features: features.to_vec(),
            classes: Vec::new(),
            missing: Missing::default(),
            float32: false,
            folds,
            classifiers,
            trained_on: None,
        }
    }

    /// The order in which the features are hashed if they stand for the event id.
    pub fn hashing_order(&self) -> Vec<usize> {
        if self.version == 1 { (0..self.features.len()).collect() } else { order_by_name(&self.features) }
    }

    /// The classifier that has never seen the event with this hash, if there are folds.
    pub fn fold(&self, event: u64) -> Option<usize> {
        self.folds.as_ref().map(|folds| Split::folds(folds.seed).fold(event, self.classifiers.len()))
    }

    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u32,
        }
        let unreadable = |error: serde_json::Error| Error::Model(error.to_string());
        let Header { format, version } = serde_json::from_slice(json).map_err(unreadable)?;
        if format != FORMAT || !(1..=VERSION).contains(&version) {
            return Err(Error::Model(format!(
                "it is `{format}` version {version}, not `{FORMAT}` up to version {VERSION}"
            )));
        }
        let model: Self = serde_json::from_slice(json).map_err(unreadable)?;
        let features = model.features.len();
        let classifiers = model.classifiers.len();
        if classifiers == 0 || (classifiers > 1) != model.folds.is_some() {
            return Err(Error::Model("it needs one classifier, or `folds` and one classifier for each".into()));
        }
        if features == 0 || !model.classifiers.iter().all(|classifier| classifier.fits(features)) {
            return Err(Error::Model(format!("its classifiers do not fit its {features} features")));
        }
        let classes = model.classes.len();
        let is_named_twice = (0..classes).any(|class| model.classes[..class].contains(&model.classes[class]));
        if is_named_twice || !model.classifiers.iter().all(|classifier| classifier.scores(classes)) {
            return Err(Error::Model("its `classes` must name each output of its classifiers once".into()));
        }
        let is_trees = model.classifiers.iter().all(|classifier| matches!(classifier, Classifier::Trees(_)));
        if model.missing.features.iter().any(|&feature| feature >= features || !is_trees) {
            return Err(Error::Model("only the features of trees can be `missing`".into()));
        }
        Ok(model)
    }

    pub fn to_json(&self) -> Vec<u8> {
        let mut json = serde_json::to_vec(self).expect("a model has only text keys");
        json.push(b'\n');
        json
    }
}

/// The places of the features in the order of their names, which does not depend on how they were listed.
pub fn order_by_name(features: &[String]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..features.len()).collect();
    order.sort_by_key(|&feature| &features[feature]);
    order
}
