//! Reads the model file that `score` is given: cutflow's own, or XGBoost's.

use std::path::Path;

use cutflow_learn::trees::{Link, xgboost};
use cutflow_learn::{Classifier, Error, Model};
use serde::de::IgnoredAny;

use super::sentinels::Suspects;
use super::{Rounds, Score};
use cutflow_api::prelude::*;

pub const ONLY_FOR_XGBOOST: &str =
    "`features`, `class`, `missing` and `rounds` are for XGBoost's models; cutflow's own need none of them";

pub struct Loaded {
    pub model: Model,
    pub missing: MissingRule,
}

/// What a model takes for a missing value.
pub enum MissingRule {
    /// It can score one only as its own [`Model::missing`] says.
    Unscored,
    /// NaN, and this number.
    Marked(f32),
    /// NaN, and perhaps a sentinel that nobody has named.
    Unknown(Suspects),
}

impl Loaded {
    pub fn own(json: &[u8]) -> Result<Self> {
        Ok(Self { model: Model::from_json(json)?, missing: MissingRule::Unscored })
    }

    pub fn features(&self) -> Result<Vec<Expr>> {
        let parse = |feature: &String| Expr::parse(feature).with_context(|| format!("its feature `{feature}`"));
        self.model.features.iter().map(parse).collect()
    }
}

impl Score {
    pub(super) fn has_xgboost_settings(&self) -> bool {
        !self.features.is_empty() || self.class.is_some() || self.missing.is_some() || self.rounds.is_some()
    }

    pub(super) fn load(&self, path: &Path) -> Result<Loaded> {
        #[derive(Deserialize)]
        struct Keys {
            learner: Option<IgnoredAny>,
        }
        let json = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let json = xgboost::strict_json(&json);
        match serde_json::from_slice(&json) {
            Ok(Keys { learner: Some(_) }) => self.load_xgboost(&json),
            Ok(_) => {
                ensure!(!self.has_xgboost_settings(), ONLY_FOR_XGBOOST);
                Loaded::own(&json)
            }
            Err(error) => {
                bail!("it is not a model in JSON ({error}). From XGBoost, write one with `save_model(\"model.json\")`")
            }
        }
    }

    fn load_xgboost(&self, json: &[u8]) -> Result<Loaded> {
        let imported = xgboost::read(json).map_err(Error::Xgboost)?;
        let trees = self.trees_used(&imported)?;
        let xgboost::Imported { mut forest, features: count, names, missing, .. } = imported;
        forest.trees.truncate(trees);

        let mut features: Vec<String> = self.features.iter().map(Expr::to_string).collect();
        if features.is_empty() {
            features = names.iter().map(|name| Expr::column(name).to_string()).collect();
        }
        ensure!(features.len() == count, "the model has {count} inputs: list them in order in `features`");
        let mut classes = Vec::new();
        match (forest.link, self.class) {
            (Link::Softmax(_), Some(class)) if class < forest.offsets.len() => forest.link = Link::Softmax(class),
            (Link::Softmax(_), Some(_)) => bail!("the model's `class` is from 0 to {}", forest.offsets.len() - 1),
            (Link::Softmax(_), None) => classes.extend((0..forest.offsets.len()).map(|class| class.to_string())),
            _ => ensure!(self.class.is_none(), "the model has one output, so leave `class` out"),
        }
        let missing = match self.missing.or(missing) {
            Some(marker) => MissingRule::Marked(marker as f32),
            None => MissingRule::Unknown(Suspects::new(&forest, count)),
        };
        let mut model = Model::new(&features, None, vec![Classifier::Trees(forest)]);
        model.classes = classes;
        Ok(Loaded { model, missing })
    }

    fn trees_used(&self, imported: &xgboost::Imported) -> Result<usize> {
        let all = imported.forest.trees.len();
        let Some(best) = imported.best_trees else {
            ensure!(self.rounds != Some(Rounds::Best), "the model records no best round, so leave `rounds` out");
            return Ok(all);
        };
        match self.rounds {
            Some(Rounds::All) => Ok(all),
            None if best < all && !imported.from_scikit_learn => bail!(
                "the model stopped early, and was best with {best} of its {all} trees. Say `rounds: best` for the \
                 scores of XGBoost's `predict_proba`, or `rounds: all` for those of `Booster.predict`"
            ),
            _ => Ok(best),
        }
    }
}
