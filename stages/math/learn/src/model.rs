//! The model file: what a trained selection stores.

use cutflow_boosting::Forest;
use serde::{Deserialize, Serialize};

use crate::cuts::Cuts;
use crate::network::Network;
use crate::{Error, Fingerprints, Split};

const FORMAT: &str = "cutflow-model";
/// In version 1, folds without an event id took the features in their own order, and not in that of their names.
const VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    format: String,
    version: u32,
    /// The expressions whose values are the classifier's inputs.
    pub features: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folds: Option<Folds>,
    /// One classifier, or one for each fold.
    pub classifiers: Vec<Classifier>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trained_on: Option<Fingerprints>,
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
        let (features, classifiers) = (model.features.len(), model.classifiers.len());
        if classifiers == 0 || (classifiers > 1) != model.folds.is_some() {
            return Err(Error::Model("it needs one classifier, or `folds` and one classifier for each".into()));
        }
        if features == 0 || !model.classifiers.iter().all(|classifier| classifier.fits(features)) {
            return Err(Error::Model(format!("its classifiers do not fit its {features} features")));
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
