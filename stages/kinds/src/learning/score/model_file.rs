//! Reads the model file that `score` is given: cutflow's own, or XGBoost's.

use std::path::Path;

use cutflow_learn::trees::{Link, xgboost};
use cutflow_learn::{Classifier, Error, Model};
use serde::de::IgnoredAny;

use cutflow_api::prelude::*;

pub const ONLY_FOR_XGBOOST: &str = "`features` and `class` are for XGBoost's models; cutflow's own know their features";

pub struct Loaded {
    pub model: Model,
    /// Whether it scores a row with a missing feature.
    pub takes_missing: bool,
}

impl Loaded {
    /// The features, and the columns of the event id that the folds need.
    pub fn expressions(&self) -> Result<(Vec<Expr>, Vec<String>)> {
        let parse = |feature: &String| Expr::parse(feature).with_context(|| format!("its feature `{feature}`"));
        let id = self.model.folds.as_ref().map(|folds| folds.event.clone());
        Ok((self.model.features.iter().map(parse).collect::<Result<_>>()?, id.unwrap_or_default()))
    }
}

pub fn load(path: &Path, features: &[Expr], class: Option<usize>) -> Result<Loaded> {
    #[derive(Deserialize)]
    struct Keys {
        learner: Option<IgnoredAny>,
    }
    let json = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    match serde_json::from_slice(&json) {
        Ok(Keys { learner: Some(_) }) => {
            Ok(Loaded { model: from_xgboost(&json, features, class)?, takes_missing: true })
        }
        Ok(_) => {
            ensure!(features.is_empty() && class.is_none(), ONLY_FOR_XGBOOST);
            Ok(Loaded { model: Model::from_json(&json)?, takes_missing: false })
        }
        Err(error) => {
            bail!("it is not a model in JSON ({error}). From XGBoost, write one with `save_model(\"model.json\")`")
        }
    }
}

fn from_xgboost(json: &[u8], features: &[Expr], class: Option<usize>) -> Result<Model> {
    let xgboost::Imported { mut forest, features: count, names } = xgboost::read(json).map_err(Error::Xgboost)?;
    let features =
        if features.is_empty() { names.iter().map(|name| Expr::column(name)).collect() } else { features.to_vec() };
    ensure!(features.len() == count, "the model has {count} inputs: list them in order in `features`");
    match (forest.link, class) {
        (Link::Softmax(_), Some(class)) if class < forest.offsets.len() => forest.link = Link::Softmax(class),
        (Link::Softmax(_), _) => {
            bail!("the model has several classes: give `class`, from 0 to {}", forest.offsets.len() - 1)
        }
        _ => ensure!(class.is_none(), "the model has one output, so leave `class` out"),
    }
    Ok(Model::new(&features.iter().map(Expr::to_string).collect::<Vec<_>>(), None, vec![Classifier::Trees(forest)]))
}
