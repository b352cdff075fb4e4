//! `score`: applies a model to each row.

mod model_file;

use std::path::{Path, PathBuf};

use cutflow_learn::{Error, Model, Scorer, check_finite, is_usable};

use self::model_file::Loaded;
use super::inputs;
use cutflow_api::prelude::*;

/// Adds a model's score to each row. A higher score is more like a true row.
///
/// The score of trees or a network is a probability, or with `loss: squared_error` near -1 or +1. The score of rectangular cuts is
/// above 0 for the rows that pass them.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Score {
    /// In place of the input `model`, a file: a model that cutflow published as `.json`, or XGBoost's JSON.
    #[serde(skip_serializing)]
    model: Option<String>,
    /// For an XGBoost model, its inputs in order, as columns or expressions. By default, the columns that it names.
    features: Vec<Expr>,
    /// For an XGBoost model with several classes, the one whose probability is the score, counted from 0.
    class: Option<usize>,
    /// The name of the new column.
    #[serde(rename = "as")]
    name: String,
    /// For a model trained in folds, gives the mean of all its classifiers. This needs no event id, and is sound only
    /// for events that were not trained on.
    average: bool,
    /// Gives a null score, which passes no cut, to a row with a NaN, infinite or null feature. By default that is an error.
    /// An XGBoost model has its own way with a NaN or null.
    allow_missing: bool,
}

impl Default for Score {
    fn default() -> Self {
        Self {
            model: None,
            features: Vec::new(),
            class: None,
            name: "score".into(),
            average: false,
            allow_missing: false,
        }
    }
}

/// One part's rows, and for each feature its name, its unusable rows and the first of them.
type Gaps = (usize, Vec<(String, usize, usize)>);

impl Kind for Score {
    const NAME: &'static str = "score";
    const INPUTS: &'static [Port] = &[
        Port::table("table", "The rows to score."),
        Port::model("model", "From `train` or `optimise_cuts`.").optional(),
    ];
    const OUTPUTS: &'static [Port] = &[Port::table("table", "The rows with their score.")];

    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        let files = cutflow_api::paths::files(folder, self.model.as_slice(), "model")?;
        if files.len() > 1 {
            Err(Mistake::new("model", "this names several files, where one is wanted"))
        } else {
            Ok(files)
        }
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        let reads = match (plan.shape("model"), plan.files) {
            (Some(Shape::Model { reads }), []) => {
                plan.require(self.features.is_empty() && self.class.is_none(), "", model_file::ONLY_FOR_XGBOOST);
                reads.clone()
            }
            (None, [file]) => {
                match model_file::load(file, &self.features, self.class).and_then(|loaded| loaded.expressions()) {
                    Ok((features, id)) => {
                        features.iter().for_each(|feature| _ = plan.number("table", feature, "model"));
                        id
                    }
                    Err(error) => return plan.mistake("model", format_args!("{error:#}")),
                }
            }
            _ => {
                return plan
                    .mistake("", "give the model either as the input `model`, or as a file in the setting `model`");
            }
        };
        let schema = plan.schema("table");
        reads
            .iter()
            .filter(|column| !self.average || schema.has(column))
            .for_each(|column| _ = plan.read("table", column, ""));
        plan.require(!self.name.is_empty(), "as", "the column needs a name");
        plan.by_rows("table");
        plan.output("table", plan.schema("table").clone().with(&self.name, Type::F64));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let (Loaded { model, takes_missing }, scorer) = &*task.shared(|| {
            let loaded = match &task.files[..] {
                [file] => model_file::load(file, &self.features, self.class)?,
                _ => Loaded { model: Model::from_json(task.blob("model")?)?, takes_missing: false },
            };
            let scorer = Scorer::new(&loaded.model);
            Ok((loaded, scorer))
        })?;
        let expressions: Vec<Expr> =
            model.features.iter().map(|feature| Expr::parse(feature)).collect::<Result<_, _>>()?;
        let mut features = inputs::features(table, &expressions)?;
        let folds = model.folds.as_ref().filter(|_| !self.average);
        let events = folds.map(|folds| inputs::event_or_feature_hashes(table, &folds.event, &features)).transpose()?;
        let (mut valid, mut gaps) = (Vec::new(), Vec::new());
        for (name, values) in model.features.iter().zip(&mut features).filter(|_| !takes_missing) {
            if let Err(Error::NotFinite { name, count, first, .. }) = check_finite(name, values) {
                valid.resize(table.rows(), true);
                for (value, valid) in
                    values.to_mut().iter_mut().zip(&mut valid).filter(|(value, _)| !is_usable(**value))
                {
                    (*value, *valid) = (0.0, false);
                }
                gaps.push((name, count, first));
            }
        }
        let scores = scorer.score(&features, events.as_deref());
        out.pass("table", None, Frame::new(table.rows()).with(&self.name, Column::from(scores).with_valid(&valid)))?;
        out.partial::<Gaps>(&(table.rows(), gaps))
    }

    /// Only here are the count and the first row known for the whole table.
    fn merge(&self, partials: &Partials, _: &mut dyn Sink) -> Result<()> {
        let (mut rows, mut gap) = (0, None);
        for (part_rows, gaps) in partials.read::<Gaps>()? {
            for (name, count, first) in gaps {
                let known = gap.get_or_insert_with(|| (name.clone(), 0, rows + first));
                known.1 += if known.0 == name { count } else { 0 };
            }
            rows += part_rows;
        }
        match gap.filter(|_| !self.allow_missing) {
            Some((name, count, first)) => {
                bail!("{}, or say `allow_missing: true`", Error::NotFinite { name, count, rows, first })
            }
            None => Ok(()),
        }
    }
}
