//! The model file: what a trained selection stores, and how it scores rows.

use cutflow_trees::{Forest, Scorer};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cuts::Cuts;
use crate::network::Network;
use crate::sample::take;
use crate::{Error, Split};

const FORMAT: &str = "cutflow-model";
const VERSION: u32 = 1;
/// Rows are scored this many at a time, which keeps them in the processor's cache.
const CHUNK_ROWS: usize = 2048;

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
}

/// How to tell which classifier has never seen an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Folds {
    /// The columns of the event id. With none, the features stand for it.
    pub event: Vec<String>,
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
    /// The features must be finite, but for trees.
    pub(crate) fn score(&self, features: &[impl AsRef<[f64]>]) -> Vec<f64> {
        self.scorer(features.len())(&features.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }

    /// As [`Self::score`], for several tables.
    pub(crate) fn scorer(&self, features: usize) -> impl Fn(&[&[f64]]) -> Vec<f64> + Sync {
        type OfChunk<'a> = Box<dyn Fn(&[&[f64]], &mut [f64]) + Sync + 'a>;
        let score: OfChunk<'_> = match self {
            Self::Trees(forest) => {
                let scorer = Scorer::new(forest, features);
                Box::new(move |features, scores| scorer.score(features, scores))
            }
            Self::Network(network) => Box::new(|features, scores| network.score(features, scores)),
            Self::Cuts(cuts) => Box::new(|features, scores| cuts.score(features, scores)),
        };
        move |features| {
            let mut scores = vec![0.0; features[0].len()];
            scores.par_chunks_mut(CHUNK_ROWS).enumerate().for_each(|(chunk, scores)| {
                let rows = chunk * CHUNK_ROWS..chunk * CHUNK_ROWS + scores.len();
                score(&features.iter().map(|column| &column[rows.clone()]).collect::<Vec<_>>(), scores);
            });
            scores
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
        Self { format: FORMAT.into(), version: VERSION, features: features.to_vec(), folds, classifiers }
    }

    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u32,
        }
        let unreadable = |error: serde_json::Error| Error::Model(error.to_string());
        let Header { format, version } = serde_json::from_slice(json).map_err(unreadable)?;
        if format != FORMAT || version != VERSION {
            return Err(Error::Model(format!("it is `{format}` version {version}, not `{FORMAT}` version {VERSION}")));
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

    /// Scores rows with finite features. Given hashes of the event ids, each row is scored by the fold that has never
    /// seen its event. Without them, it gets the mean over the folds.
    pub fn score(&self, features: &[&[f64]], events: Option<&[u64]>) -> Vec<f64> {
        let count = self.classifiers.len();
        let (Some(folds), Some(events)) = (&self.folds, events) else {
            let mut sums = self.classifiers[0].score(features);
            if count > 1 {
                for classifier in &self.classifiers[1..] {
                    sums.iter_mut().zip(classifier.score(features)).for_each(|(sum, score)| *sum += score);
                }
                sums.iter_mut().for_each(|sum| *sum /= count as f64);
            }
            return sums;
        };
        let (split, mut members) = (Split::folds(folds.seed), vec![Vec::new(); count]);
        events.iter().enumerate().for_each(|(row, &event)| members[split.fold(event, count)].push(row));
        let mut scores = vec![0.0; events.len()];
        for (classifier, rows) in self.classifiers.iter().zip(members) {
            let features: Vec<Vec<f64>> = features.iter().map(|column| take(column, &rows)).collect();
            rows.into_iter().zip(classifier.score(&features)).for_each(|(row, score)| scores[row] = score);
        }
        scores
    }
}
